//! Reads a store back without its sink: by SQL, or by decoding its files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};

use crate::capability::{Access, Grant, Sql, SqlValue, files_under};
use crate::config::{Connection, DeclaredColumn, Setting, Store, Target};
use crate::kafka::{Chunk, Record};
use crate::plugin::{Anchor, Decoder, FieldRequest, Projection, Registry, Request};
use crate::schema::{Checked, ColumnBuilder, ColumnType, Scalar, Step, Value};

pub enum Reader<'a> {
    Sql(Box<dyn Sql>),
    Files(PathBuf, &'a Registry),
}

/// A store's rows, by `id`, with each cell in its `canonical` spelling.
pub struct Stored {
    pub rows: Vec<Vec<Option<String>>>,
    /// False for CSV, where null and the empty text are one.
    pub has_nulls: bool,
}

impl<'a> Reader<'a> {
    pub fn open(connection: &Connection, registry: &'a Registry) -> Result<Self> {
        match (&connection.target, Grant::open(connection, Access::Write)?) {
            (Target::Folder(path), _) => Ok(Self::Files(path.clone(), registry)),
            (_, Grant::Sql(sql)) => Ok(Self::Sql(sql)),
            _ => bail!("this kind of connection cannot be read back"),
        }
    }

    pub fn drop_store(&mut self, store: &Store) -> Result<()> {
        match self {
            Self::Sql(sql) => Ok(sql.execute(&format!("DROP TABLE {}", store.table), &[]).map(drop)?),
            Self::Files(folder, _) => Ok(std::fs::remove_dir_all(folder.join(&store.table))?),
        }
    }

    /// `None` if its files are in a format that is not known.
    pub fn rows(&mut self, store: &Store) -> Result<Option<Stored>> {
        match self {
            Self::Sql(sql) => query(sql.as_mut(), store).map(|rows| Some(Stored { rows, has_nulls: true })),
            Self::Files(folder, registry) => decode(&folder.join(&store.table), store, registry),
        }
    }
}

fn query(sql: &mut dyn Sql, store: &Store) -> Result<Vec<Vec<Option<String>>>> {
    let select = |column: &DeclaredColumn| match sql.dialect() {
        "postgres" if column.column_type == Scalar::Json.into() => format!("{}::text", column.name),
        "postgres" if column.column_type != Scalar::Bytes.into() => format!("to_json({}) #>> '{{}}'", column.name),
        _ => column.name.clone(),
    };
    let selected: Vec<_> = store.columns.iter().map(select).collect();
    let rows = sql.query(&format!("SELECT {} FROM {} ORDER BY id", selected.join(", "), store.table), &[])?;
    let cell = |(value, column): (&SqlValue, &DeclaredColumn)| canonical(sql_value(value), column.column_type);
    Ok(rows.iter().map(|row| row.iter().zip(&store.columns).map(cell).collect()).collect())
}

fn decode(folder: &Path, store: &Store, registry: &Registry) -> Result<Option<Stored>> {
    let field = |column: &DeclaredColumn| FieldRequest {
        name: column.name.clone(),
        anchor: Anchor::Row,
        path: vec![Step::Name(column.name.clone())],
        column_type: column.column_type,
    };
    let mut stored = Stored { rows: Vec::new(), has_nulls: true };
    for path in files_under(folder) {
        let format = match path.extension().and_then(|extension| extension.to_str()) {
            Some("csv" | "tsv") => "csv",
            Some("json" | "jsonl" | "ndjson") => "json",
            _ => return Ok(None),
        };
        stored.has_nulls = format == "json";
        let request = Request {
            options: Vec::from_iter((!stored.has_nulls).then(|| Setting::json("null-values", vec![""]))),
            source_fields: store.columns.iter().map(|column| column.name.clone()).collect(),
            projections: vec![Projection {
                fields: store.columns.iter().map(field).collect(),
                ..Projection::default()
            }],
            ..registry.built_in(format).and_then(|plugin| Request::new(plugin, registry)).map_err(|why| anyhow!(why))?
        };
        let mut chunk = Chunk::default();
        chunk.push(&Record { value: Some(&std::fs::read(&path)?), ..Record::default() });
        let decoded = Decoder::new(Arc::new(request)).decode(&Arc::new(chunk), &[0])?;
        let columns = &decoded.tables[0].columns;
        let faults = columns.iter().flat_map(|column| &column.faults).map(|(_, reason)| reason);
        if let Some(reason) = decoded.rejects.iter().map(|(_, reject)| &reject.reason).chain(faults).next() {
            bail!("{} cannot be read: {reason}", path.display());
        }
        let cell =
            |Checked { column, .. }: &Checked, row| canonical(Value::Text(&column.text(row)?), column.column_type());
        let rows = 0..decoded.tables[0].messages.len();
        stored.rows.extend(rows.map(|row| columns.iter().map(|column| cell(column, row)).collect::<Vec<_>>()));
    }
    stored.rows.sort_by(|one, other| one[0].cmp(&other[0]));
    Ok(Some(stored))
}

fn sql_value(value: &SqlValue) -> Value<'_> {
    match value {
        SqlValue::Null => Value::Null,
        SqlValue::Integer(value) => Value::Int(*value),
        SqlValue::Real(value) => Value::Float(*value),
        SqlValue::Text(text) => Value::Text(text),
        SqlValue::Blob(bytes) => Value::Bytes(bytes),
    }
}

/// One spelling for each value, or the reason that it is none.
pub fn canonical(value: Value<'_>, column_type: ColumnType) -> Option<String> {
    let mut builder = ColumnBuilder::new(column_type, 1);
    builder.push(value);
    let Checked { column, mut faults } = builder.into();
    let text = faults.pop().map(|(_, reason)| reason).or_else(|| column.text(0))?;
    Some(
        serde_json::from_str::<serde_json::Value>(&text)
            .ok()
            .filter(|_| column_type.scalar == Scalar::Json)
            .map_or(text, |json| json.to_string()),
    )
}
