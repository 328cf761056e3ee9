//! Reads and checks the config file. `docs/configuration.md` lists the keys.

mod expand;
mod fields;
mod model;
mod node;
mod pattern;
mod read;
mod registry;
mod section;
mod stores;
mod topics;
mod units;

use std::fmt;
use std::path::Path;

pub use self::model::*;
pub use self::pattern::Pattern;
pub use self::read::target;
pub use self::section::nearest;

/// A config that cannot be used: one line for each thing that is wrong with it.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.join("\n"))]
pub struct Invalid(pub Vec<String>);

impl Invalid {
    pub fn at(place: &Place, problem: impl fmt::Display) -> Self {
        Self(vec![format!("{place}: {problem}")])
    }
}

impl Config {
    pub fn load(path: &Path) -> Result<Self, Invalid> {
        let unreadable = |why: String| Invalid(vec![format!("cannot read the config {}: {why}", path.display())]);
        let bytes = std::fs::read(path).map_err(|error| unreadable(error.to_string()))?;
        let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        Self::parse(&text.ok_or_else(|| unreadable("it is not UTF-8; save it as UTF-8".into()))?, path)
    }

    /// `path` names the text in errors, and its folder is where relative paths start.
    pub fn parse(text: &str, path: &Path) -> Result<Self, Invalid> {
        let problems = section::Problems::new(path);
        let folder = path.parent().unwrap_or(Path::new(""));
        let mut root = node::from_toml(text).map_err(|(line, problem)| Invalid::at(&problems.place(line), problem))?;
        expand::expand(&mut root, folder, &problems);
        problems.finish()?;
        let config = read::config(&root, folder, &problems);
        problems.finish().map(|()| config)
    }
}
