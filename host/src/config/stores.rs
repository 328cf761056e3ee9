//! Reads the `[stores]` blocks.

use super::node::Node;
use super::pattern::is_own_table;
use super::read::Context;
use super::section::{Section, nearest};
use super::{DeclaredColumn, Place, Store, Target, units};

/// The sink refuses longer names too, but only once it is connected.
const POSTGRES_NAME_BYTES: usize = 63;

impl Context<'_> {
    pub fn read_store(&self, name: &str, mut section: Section<'_>) -> Store {
        let columns: Vec<_> =
            section.table("columns").rest().into_iter().filter_map(|(name, node)| self.column(name, node)).collect();
        let key = section.names("key").or_else(|| (!columns.is_empty()).then(Vec::new));
        let replace_by = section.names("replace-by").unwrap_or_default();
        let (version, soft_delete) = (section.text("version"), section.text("soft-delete"));
        let named = [
            ("key", key.as_deref().unwrap_or_default()),
            ("replace-by", &replace_by),
            ("version", version.as_slice()),
            ("soft-delete", soft_delete.as_slice()),
        ];
        let names = || columns.iter().map(|column| column.name.as_str());
        for (setting, parts) in named.into_iter().filter(|_| !columns.is_empty()) {
            for part in parts.iter().filter(|part| names().all(|name| name != *part)) {
                let advice = nearest(part, names());
                section.complain(
                    setting,
                    format!("`{setting}` names `{part}`, which is not one of the store's `columns`; {advice}"),
                );
            }
        }
        for (setting, _) in named[2..].iter().filter(|(_, parts)| !parts.is_empty() && !replace_by.is_empty()) {
            section.complain(
                setting,
                format!("`{setting}` acts on one row, and `replace-by` on several; keep one of them"),
            );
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
        if is_own_table(&table) {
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
            replace_by,
            version,
            soft_delete,
            is_derived: false,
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
