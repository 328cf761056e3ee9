//! Picks a likely key. A wrong one would merge rows, so it takes some evidence.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use penstock_cast::loose_name;

use super::Sample;
use super::columns::{Column, add, identifier, spelled};
use super::format::Format;
use crate::plugin::{Anchor, FieldRequest, Projection};
use crate::schema::{Scalar, Step};

pub struct Key {
    pub columns: Vec<String>,
    pub reason: &'static str,
    /// The `key-deserializer`, unless the default reads the keys.
    pub format: Option<Format>,
}

/// For each row: its message, and some of its fields as text.
type Texts = Vec<(u32, Vec<Option<String>>)>;

impl Sample<'_> {
    /// May add columns for fields that only the message key has.
    pub fn key(&self, format: &Format, columns: &mut Vec<Column>) -> Result<Key> {
        let usual =
            if ["avro", "debezium-avro", "protobuf"].contains(&&*format.plugin) { &format.plugin } else { "json" };
        let special = self.key_format()?.filter(|found| found.plugin != usual.trim_start_matches("debezium-"));
        let key_format = special.clone().unwrap_or_else(|| Format::new(usual, ""));
        let paths: Vec<_> = columns.iter().map(|column| column.path.clone()).collect();
        let values = self.texts(format, false, &paths)?;
        let is_unique = |wanted: &[usize]| {
            let keys = values
                .iter()
                .map(|(_, cells)| wanted.iter().map(|&index| cells[index].as_ref()).collect::<Option<Vec<_>>>());
            keys.collect::<Option<BTreeSet<_>>>().is_some_and(|keys| keys.len() == values.len())
        };
        let is_id = |column: &Column| {
            let names_rows = |name: &str| ["id", "uuid", "guid", "key"].contains(&name);
            let is_plain = !column.column_type.is_list
                && !matches!(column.column_type.scalar, Scalar::Json | Scalar::Float32 | Scalar::Float64);
            is_plain && column.path.len() == 1 && column.name.rsplit('_').next().is_some_and(names_rows)
        };
        let ids: Vec<_> = (0..columns.len()).filter(|&index| is_id(&columns[index])).collect();
        let unique_id =
            ids.iter().copied().filter(|&index| is_unique(&[index])).min_by_key(|&index| columns[index].name != "id");

        let survey = self.survey(&key_format, true)?;
        let fields: Vec<_> = survey.fields.iter().filter(|field| field.path.len() <= 1).collect();
        let key_paths: Vec<_> = fields.iter().map(|field| field.path.clone()).collect();
        let keys: BTreeMap<_, _> = self.texts(&key_format, true, &key_paths)?.into_iter().collect();
        let all_keyed = !fields.is_empty()
            && values.iter().all(|(message, _)| keys.get(message).is_some_and(|key| key.iter().all(Option::is_some)));
        // The column that always holds what a field of the key does, and best one of its name.
        let twin = |field: usize| {
            let equal = (0..paths.len())
                .filter(|&index| values.iter().all(|(message, cells)| cells[index] == keys[message][field]));
            equal.min_by_key(|&index| {
                (
                    paths[index].last().map(|name| loose_name(name))
                        != key_paths[field].last().map(|name| loose_name(name)),
                    !ids.contains(&index),
                )
            })
        };
        let twins: Vec<_> = (0..fields.len()).filter(|_| all_keyed).map(twin).collect();
        let inside: Option<Vec<_>> = twins.iter().copied().collect::<Option<Vec<_>>>().filter(|_| all_keyed);
        let (is_debezium, has_tombstones) =
            (format.plugin.starts_with("debezium-"), self.messages.having(false).len() < self.messages.len());
        let reason = match &inside {
            _ if all_keyed && is_debezium => Some("The source table's key."),
            _ if all_keyed && has_tombstones => Some("The message key, since the topic has tombstones."),
            Some(inside) if is_unique(inside) && values.len() > 1 => {
                Some("The message key, which no two sampled rows share.")
            }
            Some(inside)
                if unique_id.is_none()
                    && inside.iter().any(|&index| columns[index].name == "id" || index == 0 && ids.contains(&0)) =>
            {
                Some("The message key. A later message replaces an earlier one; with `key = []` each is a row.")
            }
            _ => None,
        };
        if let Some(reason) = reason {
            let mut names = Vec::new();
            for (field, twin) in fields.iter().zip(twins) {
                // A tombstone's field is found by its own name, or else by the column's.
                let fits = |&index: &usize| {
                    field.path.is_empty()
                        || paths[index].last().map(|name| loose_name(name))
                            == field.path.last().map(|name| loose_name(name))
                };
                let name = identifier(field.path.first().map_or("key", String::as_str), "key");
                let from =
                    Some(format!("$key.{}", if field.path.is_empty() { "key".into() } else { spelled(&field.path) }));
                let column_type = field.column_type().unwrap_or(Scalar::Text.into());
                names.push(match twin.filter(fits) {
                    Some(index) => columns[index].name.clone(),
                    None => {
                        add(columns, Column { name, column_type, path: Vec::new(), from, filled: None }).name.clone()
                    }
                });
            }
            return Ok(Key { columns: names, reason, format: special });
        }
        let named_id = ids.iter().copied().find(|&index| is_debezium && columns[index].name == "id");
        let (index, reason) = match (named_id, unique_id.filter(|_| values.len() > 1)) {
            (Some(index), _) => {
                (Some(index), "A guess, since the events have no message key. It must be the source table's key.")
            }
            (_, Some(index)) => {
                (Some(index), "A guess: no two sampled rows share it. With `key = []` every message is a row.")
            }
            _ => (None, "No likely key, so every message adds a row. With one, a later message replaces an earlier."),
        };
        Ok(Key { columns: Vec::from_iter(index.map(|index| columns[index].name.clone())), reason, format: special })
    }

    fn key_format(&self) -> Result<Option<Format>> {
        let keys: Vec<_> = (0..self.messages.len()).filter_map(|message| self.messages.key(message)).collect();
        let is_binary = |key: &&[u8]| std::str::from_utf8(key).map_or(true, |text| text.contains(char::is_control));
        let serializer =
            [(8, "Long"), (4, "Integer")].into_iter().find(|(size, _)| keys.iter().all(|key| key.len() == *size));
        let number = serializer
            .filter(|_| keys.iter().any(is_binary))
            .map(|(_, name)| Format::new("raw", "").with("serializer", name));
        // A large long can pass for a schema id, which the registry then lacks.
        match self.registered(true) {
            Ok(Some(format))
                if self.survey(&format, true)?.rejects.is_empty() && (number.is_none() || format.plugin != "json") =>
            {
                Ok(Some(format))
            }
            Err(error) if number.is_none() => Err(error),
            _ => Ok(number),
        }
    }

    fn texts(&self, format: &Format, is_key: bool, paths: &[Vec<String>]) -> Result<Texts> {
        let field = |path: &Vec<String>| FieldRequest {
            name: spelled(path),
            anchor: Anchor::Row,
            path: path.iter().cloned().map(Step::Name).collect(),
            column_type: Scalar::Text.into(),
        };
        let projection = Projection { fields: paths.iter().map(field).collect(), ..Projection::default() };
        let decoded =
            self.decoder(format, is_key, vec![projection])?.decode(&self.messages, &self.messages.having(is_key))?;
        let table = &decoded.tables[0];
        let row = |(row, &message): (usize, &u32)| {
            (message, table.columns.iter().map(|checked| checked.column.text(row)).collect())
        };
        Ok(table.messages.iter().enumerate().map(row).collect())
    }
}
