//! Picks the columns for the fields that a sample has.

use penstock_cast::loose_name;

use super::format::Format;
use crate::plugin::{FoundField, FoundType, Survey};
use crate::schema::{ColumnType, Scalar};

/// Nested objects stay whole, as `json`, where their members would make more columns than this.
const MAX_COLUMNS: usize = 200;
/// PostgreSQL's limit, less room for a number.
const MAX_NAME: usize = 58;

pub struct Column {
    pub name: String,
    pub column_type: ColumnType,
    /// The member names that lead to its field. Empty if it has no field of the value.
    pub path: Vec<String>,
    /// The channel's `from`, unless the name is enough.
    pub from: Option<String>,
    /// The number of sampled rows that have a value for it.
    pub filled: Option<u64>,
}

/// A name in snake case that needs no quotes in TOML or, unless it is a keyword, in SQL.
pub fn identifier(text: &str, fallback: &str) -> String {
    let (mut name, mut previous) = (String::new(), '_');
    for character in text.chars().map(|character| if character.is_ascii_alphanumeric() { character } else { '_' }) {
        let starts_word =
            character.is_ascii_uppercase() && (previous.is_ascii_lowercase() || previous.is_ascii_digit());
        name.extend((starts_word || character == '_' && previous != '_').then_some('_'));
        name.extend((character != '_').then(|| character.to_ascii_lowercase()));
        previous = character;
    }
    let mut name = match name.trim_end_matches('_') {
        "" => fallback.into(),
        name if name.starts_with(|first: char| first.is_ascii_digit())
            || name.starts_with("sqlite_")
            || name.starts_with("penstock_") =>
        {
            format!("{fallback}_{name}")
        }
        name => name.to_owned(),
    };
    name.truncate(MAX_NAME);
    name
}

/// The path as a `from` spells it.
pub fn spelled(path: &[String]) -> String {
    let step = |(index, name): (usize, &String)| match name.is_empty() || name.contains(['.', '[', '$']) {
        true if name.contains('"') => format!("['{name}']"),
        true => format!("[\"{name}\"]"),
        false => format!("{}{name}", if index > 0 { "." } else { "" }),
    };
    path.iter().enumerate().map(step).collect()
}

/// Adds a column, under a name that no other has.
pub fn add(columns: &mut Vec<Column>, mut column: Column) -> &mut Column {
    let usual = column.name.clone();
    for number in 2.. {
        if columns.iter().all(|other| loose_name(&other.name) != loose_name(&column.name)) {
            break;
        }
        column.name = format!("{usual}_{number}");
    }
    columns.push_mut(column)
}

pub fn choose(survey: &Survey, format: &Format) -> Vec<Column> {
    let mut taken: Vec<&FoundField> = survey.fields.iter().filter(|field| field.path.len() == 1).collect();
    // A mirror keeps the source's columns.
    let mut index = if format.plugin.starts_with("debezium-") { taken.len() } else { 0 };
    while let Some(&object) = taken.get(index) {
        let members: Vec<_> = survey
            .fields
            .iter()
            .filter(|field| field.path.split_last().is_some_and(|(_, parent)| parent == object.path))
            .collect();
        // The members of a map come and go, and those of a record are mostly there.
        let is_record = members.iter().all(|member| member.declared)
            || 3 * members.iter().map(|member| member.filled).sum::<u64>() >= object.filled * members.len() as u64;
        if object.found == FoundType::Object
            && !members.is_empty()
            && is_record
            && taken.len() + members.len() <= MAX_COLUMNS
        {
            taken.splice(index..=index, members);
        } else {
            index += 1;
        }
    }
    let mut columns = Vec::new();
    for field in &taken {
        let (name, path) = (identifier(&field.path.join("_"), "field"), field.path.clone());
        let column_type = field.column_type().unwrap_or(Scalar::Text.into());
        let column = add(&mut columns, Column { name, column_type, path, from: None, filled: Some(field.filled) });
        let fitting = survey
            .fields
            .iter()
            .filter(|other| matches!(&other.path[..], [name] if loose_name(name) == loose_name(&column.name)));
        if !fitting.map(|other| &other.path).eq([&field.path]) {
            column.from = Some(spelled(&field.path));
        }
    }
    if columns.is_empty() {
        let column_type = survey.fields.first().and_then(FoundField::column_type).unwrap_or(Scalar::Text.into());
        columns.push(Column { name: "value".into(), column_type, path: Vec::new(), from: None, filled: None });
    }
    columns
}
