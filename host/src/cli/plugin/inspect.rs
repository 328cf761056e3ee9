//! `penstock plugin list` and `penstock plugin inspect`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::Shared;
use super::project::Project;
use crate::cli::output::print_table;
use crate::config::Invalid;
use crate::plugin::{Kind, Plugin, Registry};

#[derive(Args)]
pub struct List {
    /// A plugin directory
    #[arg(long, value_name = "DIR")]
    plugins: Option<PathBuf>,
    /// Print a JSON object for each
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
pub struct Inspect {
    /// A plugin's name, its .wasm file or its folder
    #[arg(default_value = ".")]
    plugin: String,
    #[command(flatten)]
    place: List,
}

struct Found {
    plugin: Arc<Plugin>,
    /// Its file, or `built in`.
    source: String,
}

impl Found {
    fn named(registry: &Registry, name: &str) -> Result<Self, String> {
        let source = registry.file(name).map_or("built in".into(), |path| path.display().to_string());
        Ok(Self { plugin: registry.load(name)?, source })
    }

    fn kinds(&self) -> Vec<&'static str> {
        self.plugin.kinds().map(Kind::name).collect()
    }

    fn version_and_description(&self) -> [String; 2] {
        self.plugin.about.clone().map(|about| [about.version, about.description]).unwrap_or_default()
    }

    fn json(&self) -> serde_json::Value {
        let (plugin, about) = (&self.plugin, self.plugin.about.as_ref());
        let options = about.map(|about| {
            about
                .options
                .iter()
                .map(|(name, description)| json!({ "name": name, "description": description }))
                .collect::<Vec<_>>()
        });
        json!({
            "name": plugin.name, "source": self.source, "kinds": self.kinds(), "version": about.map(|about| &about.version),
            "description": about.map(|about| &about.description), "options": options, "interfaces": plugin.exports,
            "capabilities": plugin.wants, "sha256": plugin.sha256,
        })
    }
}

impl List {
    pub fn execute(self, shared: &Shared) -> Result<ExitCode> {
        let registry = shared.registry(self.plugins)?;
        let (mut rows, mut problems) = (Vec::new(), Vec::new());
        for name in registry.names() {
            match Found::named(&registry, &name) {
                Err(problem) => problems.push(problem),
                Ok(found) if self.json => writeln!(io::stdout(), "{}", found.json())?,
                Ok(found) => {
                    let [version, description] = found.version_and_description();
                    rows.push(vec![name, found.kinds().join(", "), version, found.source, description]);
                }
            }
        }
        if !self.json {
            print_table(&["NAME", "KINDS", "VERSION", "SOURCE", "DESCRIPTION"], &rows)?;
        }
        problems.iter().for_each(|problem| eprintln!("warning: {problem}"));
        Ok(ExitCode::SUCCESS)
    }
}

impl Inspect {
    pub fn execute(self, shared: &Shared) -> Result<ExitCode> {
        let (registry, path) = (shared.registry(self.place.plugins)?, Path::new(&self.plugin));
        let file = match path.join("plugin.toml").exists() || self.plugin == "." {
            true => Some(Project::open(path)?.component()),
            false => (path.is_file() || self.plugin.ends_with(".wasm")).then(|| path.to_owned()),
        };
        let read = |file: PathBuf| {
            let source = file.display().to_string();
            let bytes = std::fs::read(&file).map_err(|error| format!("cannot read {source}: {error}"))?;
            Ok(Found {
                plugin: registry.compile(&file.file_stem().unwrap_or_default().to_string_lossy(), &bytes)?,
                source,
            })
        };
        let found =
            file.map_or_else(|| Found::named(&registry, &self.plugin), read).map_err(|why| Invalid(vec![why]))?;
        let (plugin, mut out) = (&found.plugin, io::stdout());
        if self.place.json {
            writeln!(out, "{}", found.json())?;
            return Ok(ExitCode::SUCCESS);
        }
        let [version, description] = found.version_and_description();
        for (label, value) in [
            ("name", plugin.name.clone()),
            ("description", description),
            ("version", version),
            ("kinds", found.kinds().join(", ")),
            ("interfaces", plugin.exports.join(", ")),
            ("capabilities", plugin.wants.join(", ")),
            ("source", found.source.clone()),
            ("sha256", plugin.sha256.clone()),
        ] {
            writeln!(out, "{label:<14}{}", if value.is_empty() { "none" } else { &value })?;
        }
        match plugin.about.as_ref().map(|about| &about.options) {
            None => writeln!(out, "options       not declared")?,
            Some(options) if options.is_empty() => writeln!(out, "options       none")?,
            Some(options) => {
                writeln!(out, "options")?;
                options.iter().try_for_each(|(name, description)| writeln!(out, "  {name:<11} {description}"))?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
