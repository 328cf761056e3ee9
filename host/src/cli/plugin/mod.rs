//! `penstock plugin`: the plugin author's loop.

mod build;
mod inspect;
mod project;
mod test;
mod toolchain;

use std::process::ExitCode;

use clap::Subcommand;

use super::Shared;

#[derive(Subcommand)]
pub enum PluginCommand {
    /// Make a folder with a working plugin, its tests, the SDK and the WIT
    New(project::New),
    /// Compile a plugin's folder, or wrap a core module, into a component
    Build(build::Build),
    /// List the built-in plugins, and those of a directory
    List(inspect::List),
    /// Show a plugin's kinds, version, options, capabilities and sha256
    Inspect(inspect::Inspect),
    /// Run a plugin's tests; for a sink, the conformance suite
    Test(test::Test),
}

impl PluginCommand {
    pub(super) fn execute(self, shared: &Shared) -> anyhow::Result<ExitCode> {
        match self {
            Self::New(command) => command.execute(),
            Self::Build(command) => command.execute(shared),
            Self::List(command) => command.execute(shared),
            Self::Inspect(command) => command.execute(shared),
            Self::Test(command) => command.execute(shared),
        }
    }
}
