//! `penstock plugin build`.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;

use super::project::{Project, wit};
use super::{Shared, toolchain};
use crate::capability::files_under;
use crate::plugin::{is_core_module, wrap};

#[derive(Args)]
pub struct Build {
    /// The plugin's folder, or a core module
    #[arg(default_value = ".")]
    path: PathBuf,
    /// The file or the directory to write to [default: NAME.wasm in the folder, or over the module]
    #[arg(long, short, value_name = "PATH")]
    out: Option<PathBuf>,
}

impl Build {
    pub fn execute(self, shared: &Shared) -> Result<ExitCode> {
        let (bytes, usual) = if self.path.is_file() {
            (fs::read(&self.path)?, self.path)
        } else {
            let project = Project::open(&self.path)?;
            project.restore()?;
            (toolchain::compile(&project)?, project.component())
        };
        let out = match self.out {
            Some(file) if file.extension().is_some_and(|extension| extension == "wasm") => file,
            Some(folder) => folder.join(usual.file_name().unwrap_or_default()),
            None => usual,
        };
        finish(bytes, &out, shared)?;
        writeln!(io::stdout(), "{}", out.display())?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Builds, unless the component is newer than every source file.
pub fn refresh(project: &Project, shared: &Shared) -> Result<()> {
    let modified = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    let mut sources: Vec<_> = ["src", "sdk"].iter().flat_map(|name| files_under(&project.folder.join(name))).collect();
    sources.extend(project.folder.read_dir()?.flatten().map(|entry| entry.path()).filter(|path| path.is_file()));
    let built = modified(&project.component());
    if built.is_some() && sources.iter().all(|path| modified(path) <= built) {
        return Ok(());
    }
    project.restore()?;
    finish(toolchain::compile(project)?, &project.component(), shared)
}

/// Wraps it if need be, and checks that it loads, which also fills the cache of compiled code.
fn finish(mut bytes: Vec<u8>, out: &Path, shared: &Shared) -> Result<()> {
    if is_core_module(&bytes) {
        bytes = wrap(bytes, wit()).context("cannot make a component of the module")?;
    }
    let name = out.file_stem().unwrap_or_default().to_string_lossy();
    let plugin = shared.registry(None)?.compile(&name, &bytes).map_err(|problem| anyhow!(problem))?;
    ensure!(plugin.kinds().next().is_some(), "plugin `{name}` exports no deserializer, parser or sink");
    // A running process must never see half of the file.
    let staged = out.with_extension("wasm.new");
    fs::create_dir_all(out.with_file_name(""))
        .and_then(|()| fs::write(&staged, bytes))
        .and_then(|()| fs::rename(&staged, out))
        .with_context(|| format!("cannot write {}", out.display()))
}
