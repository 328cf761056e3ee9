//! Logs, counts and the progress display.

mod progress;
mod stats;
mod throttle;

use std::io::IsTerminal;

use tracing_subscriber::EnvFilter;

pub use self::progress::{Progress, grouped};
pub use self::stats::{Counts, Stats};
pub use self::throttle::Throttle;

/// Sends logs to stderr, filtered by `PENSTOCK_LOG` or else at this level.
pub fn start_logging(level: &str) {
    let filter =
        EnvFilter::try_from_env("PENSTOCK_LOG").unwrap_or_else(|_| EnvFilter::new(format!("penstock={level}")));
    let colour = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_target(false)
        .with_ansi(colour)
        .with_writer(|| progress::Stderr)
        .init();
}
