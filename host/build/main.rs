//! Makes what the binary embeds.

mod kits;
mod plugins;

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result};

fn main() -> Result<()> {
    let root = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).parent().context("no workspace")?.to_owned();
    let out = PathBuf::from(env::var("OUT_DIR")?);
    kits::gather(&root, &out)?;
    plugins::build(&root, &out)
}
