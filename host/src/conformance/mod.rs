//! Checks that a sink keeps the contract of `wit/sink.wit`.
//!
//! ```no_run
//! for check in penstock::conformance::check_sink("sqlite:scratch.db", Some("my-sink.wasm".as_ref()))? {
//!     println!("{}: {}", check.name, check.failure.as_deref().unwrap_or("ok"));
//! }
//! # Ok::<(), Box<dyn std::error::Error + Send + Sync>>(())
//! ```

mod checks;
mod rig;

use std::path::Path;

/// The result of one check.
#[derive(Debug)]
#[non_exhaustive]
pub struct Check {
    pub name: &'static str,
    /// What went wrong, if anything did.
    pub failure: Option<String>,
}

/// Runs every check against a `sqlite:` or `postgres://` URL, with the sink in this `.wasm` file
/// or else the built-in one. It leaves tables behind, so give it a scratch database.
///
/// An error means that the checks could not start.
pub fn check_sink(url: &str, plugin: Option<&Path>) -> Result<Vec<Check>, Box<dyn std::error::Error + Send + Sync>> {
    let subject = rig::Subject::new(url, plugin)?;
    let run = |&(name, check): &checks::Named| Check {
        name,
        failure: check(&subject).err().map(|error| format!("{error:#}")),
    };
    Ok(checks::ALL.iter().map(run).collect())
}
