//! Gathers the files that `penstock plugin new` copies, and generates the C and Go bindings.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use wit_bindgen_core::wit_parser::Resolve;
use wit_bindgen_core::{Files, WorldGenerator};

/// Writes `kits.rs`: each file's name, as `plugins/kits/README.md` lays them out, and its bytes.
pub fn gather(root: &Path, out: &Path) -> Result<()> {
    let generated = out.join("bindings");
    fs::remove_dir_all(&generated).ok();
    for kind in ["deserializer", "parser", "sink"] {
        let c = wit_bindgen_c::Opts {
            no_object_file: true,
            no_sig_flattening: true,
            rename_world: Some("wit".into()),
            ..Default::default()
        };
        let go = wit_bindgen_go::Opts {
            format: wit_bindgen_go::Format::False,
            pkg_name: Some("penstock/bindings".into()),
            ..Default::default()
        };
        for (language, generator) in [("c", c.build()), ("go", go.build())] {
            generate(root, kind, generator, &generated.join(format!("{language}/{kind}/sdk/bindings")))?;
        }
    }
    let mut files = Vec::new();
    for (from, to) in [
        ("plugins/kits", ""),
        ("wit", "any/any/wit"),
        ("plugins/sdk/src", "rust/any/sdk/sdk/src"),
        ("plugins/sdk/Cargo.toml", "rust/any/sdk/sdk/Cargo.toml"),
        ("plugins/cast/src", "rust/any/sdk/cast/src"),
        ("plugins/cast/Cargo.toml", "rust/any/sdk/cast/Cargo.toml"),
    ] {
        list(&root.join(from), to.into(), &mut files)?;
    }
    list(&generated, PathBuf::new(), &mut files)?;
    files.sort();
    let entries: String = files.iter().map(|(name, path)| format!("({name:?}, include_bytes!({path:?})),")).collect();
    Ok(fs::write(out.join("kits.rs"), format!("&[{entries}]"))?)
}

fn generate(root: &Path, kind: &str, mut generator: Box<dyn WorldGenerator>, folder: &Path) -> Result<()> {
    let (mut resolve, mut files) = (Resolve::default(), Files::default());
    let (package, _) = resolve.push_path(root.join("wit"))?;
    let world = resolve.select_world(&[package], Some(&format!("kit-{kind}")))?;
    generator.generate(&mut resolve, world, &mut files)?;
    for (name, bytes) in files.iter() {
        // The Go kit has a runtime of its own; `sdk/wit/runtime` says why.
        let text = std::str::from_utf8(bytes)?.replace("go.bytecodealliance.org/pkg/wit/", "penstock/wit/");
        let path = folder.join(name);
        fs::create_dir_all(path.with_file_name(""))?;
        fs::write(path, text)?;
    }
    Ok(())
}

fn list(path: &Path, name: PathBuf, files: &mut Vec<(PathBuf, PathBuf)>) -> Result<()> {
    if path.is_file() {
        files.push((name, path.into()));
        return Ok(());
    }
    fs::read_dir(path)?.try_for_each(|entry| {
        let entry = entry?;
        list(&entry.path(), name.join(entry.file_name()), files)
    })
}
