//! Gives each check a new store, and reads it back by a connection of its own.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::capability::{Access, Grant, Sql, SqlValue};
use crate::config::{Config, Connection, DeclaredColumn, Store};
use crate::plugin::{Kind, Plugin, Registry, Sink};
use crate::schema::{
    Action, Batch, Checked, Checkpoint, CheckpointMove, ColumnBuilder, ColumnType, Outcome, Refusal, Scalar, Shape,
    Value,
};

/// Cells as text, where `NULL` is null.
pub type Rows<'a> = &'a [&'a [&'a str]];

pub struct Subject {
    plugin: Arc<Plugin>,
    connection: Connection,
}

impl Subject {
    pub fn new(url: &str, plugin: Option<&Path>) -> Result<Self> {
        let literal = |text: &str| toml::Value::from(text.replace("${", "$${")).to_string();
        let mut text = format!("topics.unused = {{}}\nconnections.subject.url = {}\n", literal(url));
        if let Some(name) = plugin.and_then(Path::file_stem) {
            text += &format!("connections.subject.sink = {}\n", literal(&name.to_string_lossy()));
        }
        let mut config = Config::parse(&text, Path::new("conformance"))?;
        config.plugin_dir = plugin
            .map(|file| file.canonicalize().map(|file| file.with_file_name("")))
            .transpose()
            .context("cannot find the plugin")?;
        let plugin = Registry::new(&config, None)?.get(&config.connections[0].sink, Kind::Sink)?;
        let subject = Self { plugin, connection: config.connections.remove(0) };
        subject.reader().map(|_| subject)
    }

    pub fn sink(&self) -> Result<Sink> {
        Ok(Sink::open(&self.plugin, &self.connection, Access::Write)?)
    }

    fn reader(&self) -> Result<Box<dyn Sql>> {
        match Grant::open(&self.connection, Access::Write)? {
            Grant::Sql(sql) => Ok(sql),
            _ => bail!("the checks read rows back with SQL, so they need a sqlite: or postgres:// URL"),
        }
    }

    /// A new store with one checkpoint, at offset 0. Its first column is `id`.
    pub fn rig(&self, columns: &[(&str, &str)], keyed: bool) -> Result<Rig> {
        let declare = |&(name, spelled): &(&str, &str)| {
            let bare = spelled.strip_suffix(" not null");
            Ok(DeclaredColumn {
                name: name.into(),
                column_type: bare.unwrap_or(spelled).parse().map_err(|why| anyhow!("{why}"))?,
                required: bare.is_some(),
            })
        };
        let name = format!("conformance_{:016x}", fastrand::u64(..));
        let store = Store {
            table: name.clone(),
            name,
            columns: [("id", "int64")].iter().chain(columns).map(declare).collect::<Result<_>>()?,
            key: Some(if keyed { vec!["id".into()] } else { Vec::new() }),
            ..Store::default()
        };
        let mut sink = self.sink()?;
        ensure!(sink.describe(&store)?.is_none(), "`describe` found a store that does not exist");
        let shape = sink.prepare(&store)?;
        let at = Checkpoint {
            store: shape.id.clone(),
            cluster: "c".into(),
            topic: "t".into(),
            topic_id: "i".into(),
            ..Checkpoint::default()
        };
        sink.claim(std::slice::from_ref(&at))?;
        Ok(Rig { sink, reader: self.reader()?, store, shape, at })
    }
}

pub struct Rig {
    pub sink: Sink,
    pub reader: Box<dyn Sql>,
    pub store: Store,
    pub shape: Shape,
    /// The checkpoint as last committed.
    pub at: Checkpoint,
}

impl Rig {
    /// The move from the checkpoint to the next offset.
    pub fn step(&self) -> CheckpointMove {
        CheckpointMove {
            from_offset: self.at.offset,
            from_generation: self.at.generation,
            to: Checkpoint { offset: self.at.offset + 1, ..self.at.clone() },
        }
    }

    pub fn begin(&mut self) -> Result<()> {
        ensure!(self.sink.begin(&[self.step()])? == Outcome::Done, "`begin` found a current checkpoint stale");
        Ok(())
    }

    pub fn commit(&mut self) -> Result<()> {
        ensure!(self.sink.commit()? == Outcome::Done, "`commit` found a current checkpoint stale");
        self.at.offset += 1;
        Ok(())
    }

    /// A batch of the named columns.
    pub fn batch(&self, names: &[&str], rows: Rows<'_>) -> Result<Arc<Batch>> {
        let column = |(index, name): (usize, &&str)| {
            let stored = self
                .shape
                .columns
                .iter()
                .find(|column| column.name == *name)
                .with_context(|| format!("the shape lacks `{name}`"))?;
            let mut builder = ColumnBuilder::new(stored.column_type, rows.len());
            rows.iter().for_each(|row| builder.push(cell(row[index])));
            Ok((name.to_string(), builder))
        };
        Ok(Arc::new(Batch::built(names.iter().enumerate().map(column).collect::<Result<Vec<_>>>()?)))
    }

    pub fn write(&mut self, action: &Action, names: &[&str], rows: Rows<'_>, careful: bool) -> Result<Vec<Refusal>> {
        Ok(self.sink.write(&self.store.name, action, &self.batch(names, rows)?, careful)?)
    }

    /// One whole transaction.
    pub fn apply(&mut self, action: &Action, names: &[&str], rows: Rows<'_>) -> Result<()> {
        self.begin()?;
        let refused = self.write(action, names, rows, false)?;
        ensure!(refused.is_empty(), "good rows were refused: {refused:?}");
        self.commit()
    }

    pub fn expect_checkpoint(&mut self) -> Result<()> {
        let found = self.sink.checkpoints(&self.shape.id)?;
        ensure!(found == std::slice::from_ref(&self.at), "the checkpoints are {found:?}, not {:?}", self.at);
        Ok(())
    }

    /// Compares the committed rows, by `id`, and the checkpoint.
    pub fn expect(&mut self, rows: Rows<'_>) -> Result<()> {
        let columns = &self.store.columns;
        let select = |column: &DeclaredColumn| match self.reader.dialect() {
            "postgres" if column.column_type == Scalar::Json.into() => format!("{}::text", column.name),
            "postgres" if column.column_type != Scalar::Bytes.into() => format!("to_json({}) #>> '{{}}'", column.name),
            _ => column.name.clone(),
        };
        let query = format!(
            "SELECT {} FROM {} ORDER BY id",
            columns.iter().map(select).collect::<Vec<_>>().join(", "),
            self.store.table
        );
        let stored = |row: &Vec<SqlValue>| {
            row.iter()
                .zip(columns)
                .map(|(value, column)| canonical(sql_value(value), column.column_type))
                .collect::<Vec<_>>()
        };
        let given = |row: &&[&str]| {
            row.iter().zip(columns).map(|(text, column)| canonical(cell(text), column.column_type)).collect::<Vec<_>>()
        };
        let (found, expected): (Vec<_>, Vec<_>) =
            (self.reader.query(&query, &[])?.iter().map(stored).collect(), rows.iter().map(given).collect());
        ensure!(found == expected, "the store holds {found:?}, not {expected:?}");
        self.expect_checkpoint()
    }
}

fn cell(text: &str) -> Value<'_> {
    if text == "NULL" { Value::Null } else { Value::Text(text) }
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
fn canonical(value: Value<'_>, column_type: ColumnType) -> Option<String> {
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
