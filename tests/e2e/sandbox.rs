//! Plugins from a directory, and their limits.

use crate::support::{Dialect, Scene, install_plugin};

fn unruly(lines: &str) -> Scene {
    let scene = Scene::new(Dialect::Sqlite, 1);
    install_plugin("unruly", &scene.folder.path("plugins/unruly.wasm"), |_| {});
    scene.configure(&format!(
        "plugin-dir = 'plugins'\nstores.t.columns.id = 'int64'\ntopics.t.deserializer = 'unruly'\n{lines}"
    ));
    scene
}

fn numbers(range: std::ops::Range<i32>) -> impl Iterator<Item = String> {
    range.map(|id| id.to_string())
}

#[test]
fn a_poison_message_costs_itself_alone() {
    let scene = unruly("plugins.unruly = { memory = '32MiB', timeout = '500ms' }");
    let poisons = ["panic", "loop", "hoard", "recurse", "sql", "shout"];
    scene.produce(
        (0..)
            .zip(poisons)
            .flat_map(|(index, poison)| numbers(index * 5000..index * 5000 + 5000).chain([poison.into()])),
    );
    let log = scene.catch_up().succeeds().log;
    scene.db.expect_ids("t", 0..30_000);
    let reasons = scene.db.query(r#"SELECT CAST(value AS TEXT), reason FROM penstock_rejects ORDER BY "offset""#);
    let expected = [
        "panic|plugin `unruly` failed",
        "loop|plugin `unruly` ran longer than its `timeout` of 500ms",
        "hoard|plugin `unruly` needs more than its `memory` of 32 MiB",
        "recurse|plugin `unruly` failed",
        "sql|the `sql` capability is not granted",
    ];
    assert!(
        reasons.len() == 5 && reasons.iter().zip(expected).all(|(found, start)| found.starts_with(start)),
        "{reasons:#?}"
    );
    assert!((1..=200).contains(&log.matches("noise").count()));
}

#[test]
fn a_plugin_that_fails_on_everything_halts_its_topic() {
    for (poison, text) in [("panic", "max-reject-ratio"), ("loop", "5 messages in a row")] {
        let scene = unruly("plugins.unruly.timeout = '200ms'");
        scene.produce(vec![poison; 2000]);
        scene.catch_up().exits(1, &["plugin `unruly`", text]);
        assert!(scene.rejected_offsets().len() <= 500);
    }
}

#[test]
fn a_file_overrides_a_built_in_and_is_checked_when_loaded() {
    let scene = Scene::new(Dialect::Sqlite, 1);
    install_plugin("unruly", &scene.folder.path("mine/json.wasm"), |_| {});
    scene.produce(numbers(0..10));
    scene.folder.run("run c.toml --until-caught-up --plugins mine").succeeds();
    scene.db.expect_ids("t", 0..10);

    let component = std::fs::read(scene.folder.path("mine/json.wasm")).unwrap();
    let mut later = component.clone();
    for at in (0..later.len()).filter(|&at| component[at..].starts_with(b"@1.0.0")) {
        later[at + 1] = b'2';
    }
    for (bytes, text) in [
        (&later[..], "version 2.0.0"),
        (b"\0asm\x01\0\0\0", "core module"),
        (b"nonsense", "not a WebAssembly component"),
    ] {
        scene.folder.write("mine/json.wasm", bytes);
        scene.folder.run("check c.toml --plugins mine").exits(2, &[text]);
    }
    scene.configure(&format!("plugins.json.sha256 = '{}'", "0".repeat(64)));
    scene.folder.run("check c.toml").exits(2, &["has sha256", "pins 0000"]);
}

#[test]
fn a_value_that_traps_a_parser_costs_its_message_alone() {
    let scene = unruly("");
    scene.configure("plugin-dir = 'plugins'\nstores.t.columns.id = 'int64'\ntopics.t = { deserializer = 'raw', channels = [{ fields.id.parser = 'unruly' }] }");
    scene.produce(numbers(0..700).chain(["panic".into(), "filter".into()]).chain(numbers(700..1000)));
    assert_eq!(scene.load()["filtered"], 1);
    scene.db.expect_ids("t", 0..1000);
    assert_eq!(scene.db.query(r#"SELECT "offset", field FROM penstock_rejects"#), ["700|id"]);
}
