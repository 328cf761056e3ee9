//! Reads everything but the topics: connections, stores and plugins.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::node::{Kind, Node};
use super::section::{Problems, Section, nearest};
use super::{
    Config, Connection, DeclaredColumn, Place, PluginSettings, PluginUse, Setting, SettingValue, Store, Target, topics,
    units,
};

/// The sink refuses longer names too, but only once it is connected.
const POSTGRES_NAME_BYTES: usize = 63;

/// What has been read by the time the topics are.
pub struct Context<'a> {
    pub problems: &'a Problems,
    folder: &'a Path,
    plugins: BTreeMap<String, PluginSettings>,
    connections: Vec<Connection>,
    /// Each connection's name, and its index in `connections`.
    connection_names: Vec<(&'a str, usize)>,
    stores: Vec<Store>,
}

pub fn config(root: &Node, folder: &Path, problems: &Problems) -> Config {
    let mut top = Section::new("the config", Some(root), problems);
    let mut context = Context {
        problems,
        folder,
        plugins: BTreeMap::new(),
        connections: Vec::new(),
        connection_names: Vec::new(),
        stores: Vec::new(),
    };
    for (name, node) in top.table("plugins").rest() {
        let settings = context.plugin(Section::new(name, Some(node), problems));
        context.plugins.insert(name.into(), settings);
    }
    for (name, node) in top.table("connections").rest() {
        context.add_connection(name, Section::new(name, Some(node), problems));
    }
    for (name, node) in top.table("stores").rest() {
        let store = context.read_store(name, Section::new(name, Some(node), problems));
        context.stores.push(store);
    }
    let topics = topics::read(&mut top, &context);
    Config {
        plugin_dir: top.text("plugin-dir").map(|path| folder.join(path)),
        memory_budget: top.parse("memory-budget", units::bytes).unwrap_or(192 << 20),
        connections: context.connections,
        topics,
        plugins: context.plugins,
    }
}

impl<'a> Context<'a> {
    fn plugin(&self, mut section: Section<'_>) -> PluginSettings {
        let defaults = PluginSettings::default();
        let digest = |text: &str| match text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            true => Ok(text.to_ascii_lowercase()),
            false => Err("must be 64 hexadecimal digits".into()),
        };
        PluginSettings {
            place: section.place(),
            memory: section.parse("memory", units::bytes).unwrap_or(defaults.memory),
            timeout: section.parse("timeout", units::duration).unwrap_or(defaults.timeout),
            sha256: section.parse("sha256", digest),
            options: self.settings(section.table("options").rest()),
        }
    }

    pub fn settings(&self, entries: Vec<(&str, &Node)>) -> Vec<Setting> {
        let setting = |(name, node): (&str, &Node)| {
            let value = match &node.kind {
                Kind::Text(text) => SettingValue::Text(text.clone()),
                Kind::Table(entries) if entries.len() == 1 && entries[0].0 == "file" => {
                    let path = self.folder.join(entries[0].1.scalar().unwrap_or_default());
                    let bytes = std::fs::read(&path).map_err(|error| {
                        self.problems.add(node.line, format!("cannot read {}: {error}", path.display()))
                    });
                    SettingValue::File(bytes.unwrap_or_default().into())
                }
                _ => SettingValue::Json(node.to_json()),
            };
            Setting { name: name.into(), place: self.problems.place(node.line), value }
        };
        entries.into_iter().map(setting).collect()
    }

    /// Reads `"NAME"` or `{ plugin = "NAME", OPTION = ... }`.
    pub fn plugin_use(&self, section: &mut Section<'_>, key: &'static str, default: &str) -> PluginUse {
        let node = section.node(key);
        let (name, options) = match node.map(|node| node.scalar()) {
            None => (default.into(), Vec::new()),
            Some(Some(name)) => (name.into(), Vec::new()),
            Some(None) => {
                let mut table = section.table(key);
                let name = table.text("plugin").unwrap_or_else(|| {
                    table.complain("plugin", format!("`{key}` needs `plugin = \"NAME\"` beside its options"));
                    default.into()
                });
                (name, self.settings(table.rest()))
            }
        };
        self.with_shared_options(PluginUse {
            name,
            place: self.problems.place(node.map_or(section.line, |node| node.line)),
            options,
        })
    }

    /// Adds the options of the plugin's own block, where this use does not set them.
    pub fn with_shared_options(&self, mut usage: PluginUse) -> PluginUse {
        for shared in self.plugins.get(&usage.name).map_or(&[][..], |settings| &settings.options) {
            if usage.options.iter().all(|own| own.name != shared.name) {
                usage.options.push(shared.clone());
            }
        }
        usage
    }

    fn add_connection(&mut self, name: &'a str, mut section: Section<'_>) {
        if section.node("url").is_none() {
            section.complain("url", format!("[connections.{name}] needs a `url`, such as \"sqlite:trades.db\""));
        }
        let url = section.parse("url", |url| target(url, self.folder));
        let (scheme, target) = url.unwrap_or((String::new(), Target::Folder(PathBuf::new())));
        let sink = self.plugin_use(&mut section, "sink", &scheme);
        let timeout = section.parse("timeout", units::duration).unwrap_or(Duration::from_secs(60));
        // One writer serves a SQLite file, however many names the config has for it.
        let same_file = |other: &Connection| {
            matches!(target, Target::Sqlite(_)) && other.target == target && other.sink.name == sink.name
        };
        let index = self.connections.iter().position(same_file).unwrap_or_else(|| {
            self.connections.push(Connection { name: name.into(), target, sink, timeout });
            self.connections.len() - 1
        });
        self.connection_names.push((name, index));
    }

    fn read_store(&self, name: &str, mut section: Section<'_>) -> Store {
        let columns: Vec<_> =
            section.table("columns").rest().into_iter().filter_map(|(name, node)| self.column(name, node)).collect();
        let key = section.names("key").or_else(|| (!columns.is_empty()).then(Vec::new));
        for part in key.iter().flatten().filter(|_| !columns.is_empty()) {
            if columns.iter().all(|column| column.name != *part) {
                let advice = nearest(part, columns.iter().map(|column| column.name.as_str()));
                section.complain(
                    "key",
                    format!("`key` names `{part}`, which is not one of the store's `columns`; {advice}"),
                );
            }
        }
        let named = section.parse("connection", |wanted| {
            match self.connection_names.iter().find(|(name, _)| *name == wanted) {
                Some((_, index)) => Ok(*index),
                None => Err(format!(
                    "names `{wanted}`, which is not in [connections]; {}",
                    nearest(wanted, self.connection_names.iter().map(|(name, _)| *name))
                )),
            }
        });
        let connection =
            if section.node("connection").is_some() { named } else { self.only_connection(name, section.line) };
        let table = section.text("table").unwrap_or_else(|| name.into());
        if ["penstock_checkpoints", "penstock_rejects"].iter().any(|own| own.eq_ignore_ascii_case(&table)) {
            section.complain("table", format!("{table} is Penstock's own table; choose another name"));
        }
        if connection.is_some_and(|index| matches!(self.connections[index].target, Target::Postgres(_))) {
            let names = table
                .split('.')
                .map(|part| part.trim_matches('"'))
                .chain(columns.iter().map(|column| column.name.as_str()));
            for long in names.filter(|name| name.len() > POSTGRES_NAME_BYTES) {
                section.complain(
                    "columns",
                    format!(
                        "the name {long} is longer than PostgreSQL's limit of {POSTGRES_NAME_BYTES} bytes; shorten it"
                    ),
                );
            }
        }
        Store {
            name: name.into(),
            place: section.place(),
            connection,
            table,
            columns,
            key,
            keep_missing: section
                .parse("missing", |text| units::choice(text, &[("null", false), ("keep", true)]))
                .unwrap_or(false),
            options: self.settings(section.table("options").rest()),
        }
    }

    fn column(&self, name: &str, node: &Node) -> Option<DeclaredColumn> {
        let words =
            node.scalar().unwrap_or_default().to_ascii_lowercase().split_whitespace().collect::<Vec<_>>().join(" ");
        let bare = words.strip_suffix(" not null");
        let column_type = bare
            .unwrap_or(&words)
            .parse()
            .map_err(|problem| self.problems.add(node.line, format!("column `{name}`: {problem}")));
        Some(DeclaredColumn {
            name: name.into(),
            column_type: column_type.unwrap_or(crate::schema::Scalar::Text.into()),
            required: bare.is_some(),
        })
    }

    fn only_connection(&self, store: &str, line: usize) -> Option<usize> {
        if self.connections.len() > 1 {
            self.problems.add(line, format!("there are several connections, so [stores.{store}] needs a `connection`"));
        }
        (self.connections.len() == 1).then_some(0)
    }

    /// The store that a topic names. One with no block is a table that has to exist.
    pub fn store(&self, name: &str, place: Place) -> Store {
        self.stores.iter().find(|store| store.name == name).cloned().unwrap_or_else(|| Store {
            name: name.into(),
            connection: self.only_connection(name, place.line),
            place,
            table: name.into(),
            ..Store::default()
        })
    }
}

/// The sink that a URL picks, and what it grants.
pub fn target(url: &str, folder: &Path) -> Result<(String, Target), String> {
    const FORMS: &str = "must look like sqlite:FILE, postgres://USER@HOST/DATABASE or SINK:FOLDER";
    let (scheme, rest) = url.trim().trim_start_matches("jdbc:").split_once(':').ok_or(FORMS)?;
    let scheme = scheme.to_ascii_lowercase();
    let path = || {
        let path = std::path::absolute(folder.join(rest.strip_prefix("//").unwrap_or(rest))).map_err(|_| FORMS)?;
        let in_real_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
        Ok::<_, &str>(path.canonicalize().ok().or_else(in_real_folder).unwrap_or(path))
    };
    Ok(match scheme.as_str() {
        "postgres" | "postgresql" => ("postgres".into(), Target::Postgres(format!("postgres:{rest}"))),
        _ if rest.is_empty() => return Err(FORMS.into()),
        "sqlite" if rest == ":memory:" => {
            return Err("must name a file, since a database in memory would be lost".into());
        }
        "sqlite" => (scheme, Target::Sqlite(path()?)),
        _ => (scheme, Target::Folder(path()?)),
    })
}
