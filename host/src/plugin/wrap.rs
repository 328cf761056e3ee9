//! Makes a component of a core module.

use anyhow::{Result, ensure};
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};
use wit_parser::{Resolve, SourceMap};

pub fn is_core_module(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\0asm\x01\0\0\0")
}

/// `wit` has the name and text of each file of the WIT package. A module that imports WASI
/// preview 1 gets the adapter, and one that carries no types gets those of what it exports.
pub fn wrap<'a>(mut module: Vec<u8>, wit: impl Iterator<Item = (&'a str, &'a str)>) -> Result<Vec<u8>> {
    let has = |text: &str| module.windows(text.len()).any(|window| window == text.as_bytes());
    if !has("component-type") {
        let (mut resolve, mut sources) = (Resolve::default(), SourceMap::new());
        wit.for_each(|(name, text)| sources.push_str(name, text));
        let package = resolve.push_group(sources.parse().map_err(|(_, error)| error)?)?;
        let names = resolve.packages[package].interfaces.keys().map(|name| format!("penstock:plugin/{name}@1.0.0"));
        let exports: String =
            names.filter(|name| has(&format!("{name}#"))).map(|name| format!("export {name};")).collect();
        ensure!(
            !exports.is_empty(),
            "it exports no function of penstock:plugin@1.0.0; generate its bindings from wit/"
        );
        let text =
            format!("package penstock:module; world module {{ include penstock:plugin/imports@1.0.0; {exports} }}");
        let own = resolve.push_str("module.wit", &text)?;
        let world = resolve.select_world(&[own], None)?;
        embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8)?;
    }
    ComponentEncoder::default()
        .module(&module)?
        .adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER)?
        .validate(true)
        .encode()
}
