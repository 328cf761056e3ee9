//! The host's side of the interfaces that plugins import.

use std::ops::Range;
use std::sync::Arc;

use wasmtime::Result;
use wasmtime::component::Resource;

use super::bindings::{files, log, messages, sql, types};
use super::convert;
use super::instance::State;
use crate::capability::{Files, Grant, Sql, SqlValue, TransactionState};
use crate::kafka::Chunk;
use crate::schema::{Batch, ColumnBuilder, Fault};

pub struct LentBatch(pub Arc<Batch>);

/// Some messages of a chunk.
pub struct LentChunk {
    pub chunk: Arc<Chunk>,
    pub messages: Vec<u32>,
    /// Whether the payloads are the keys.
    pub keys: bool,
}

type Answer<T> = Result<std::result::Result<T, types::Error>>;

impl types::Host for State {}

impl State {
    fn batch_range(
        &self,
        batch: &Resource<LentBatch>,
        field: u32,
        start: u32,
        count: u32,
    ) -> Result<(&Batch, Range<usize>)> {
        let batch = &self.table.get(batch)?.0;
        wasmtime::ensure!((field as usize) < batch.fields.len(), "the batch has no column {field}");
        Ok((batch, (start as usize).min(batch.rows.len())..(start as usize + count as usize).min(batch.rows.len())))
    }

    fn each_message<T>(&self, chunk: &Resource<LentChunk>, read: impl Fn(&Chunk, usize) -> T) -> Result<Vec<T>> {
        let lent = self.table.get(chunk)?;
        Ok(lent.messages.iter().map(|&message| read(&lent.chunk, message as usize)).collect())
    }

    fn sql<T>(&mut self, work: impl FnOnce(&mut dyn Sql) -> std::result::Result<T, Fault>) -> Answer<T> {
        self.waiting(|grant| {
            if let Grant::Sql(sql) = grant { work(sql.as_mut()) } else { Err(not_granted("sql")) }.map_err(Into::into)
        })
    }

    fn files<T>(&mut self, work: impl FnOnce(&Files) -> std::result::Result<T, Fault>) -> Answer<T> {
        self.waiting(|grant| {
            if let Grant::Files(files) = grant { work(files) } else { Err(not_granted("files")) }.map_err(Into::into)
        })
    }
}

fn not_granted(capability: &str) -> Fault {
    Fault::halt(format!(
        "the `{capability}` capability is not granted here; only a sink gets one, by its connection's `url`"
    ))
}

impl types::HostBatch for State {
    fn rows(&mut self, batch: Resource<LentBatch>) -> Result<u32> {
        Ok(self.table.get(&batch)?.0.rows.len() as u32)
    }

    fn fields(&mut self, batch: Resource<LentBatch>) -> Result<Vec<types::BatchField>> {
        let fields = self.table.get(&batch)?.0.fields.iter();
        Ok(fields
            .map(|field| types::BatchField {
                name: field.name.clone(),
                data_type: convert::data_type(field.column_type),
            })
            .collect())
    }

    fn read(&mut self, batch: Resource<LentBatch>, field: u32, start: u32, count: u32) -> Result<types::Array> {
        let (batch, rows) = self.batch_range(&batch, field, start, count)?;
        let mut builder = ColumnBuilder::new(batch.fields[field as usize].column_type, rows.len());
        rows.map(|row| batch.locate(row, field as usize)).for_each(|(column, row)| column.copy_row(row, &mut builder));
        Ok(convert::array(builder.finish()))
    }

    fn read_strings(
        &mut self,
        batch: Resource<LentBatch>,
        field: u32,
        start: u32,
        count: u32,
    ) -> Result<Vec<Option<String>>> {
        let (batch, rows) = self.batch_range(&batch, field, start, count)?;
        Ok(rows.map(|row| batch.locate(row, field as usize)).map(|(column, row)| column.text(row)).collect())
    }

    /// A guest only ever borrows one.
    fn drop(&mut self, _: Resource<LentBatch>) -> Result<()> {
        Ok(())
    }
}

impl messages::Host for State {}

impl messages::HostChunk for State {
    fn count(&mut self, chunk: Resource<LentChunk>) -> Result<u32> {
        Ok(self.table.get(&chunk)?.messages.len() as u32)
    }

    fn payloads(&mut self, chunk: Resource<LentChunk>) -> Result<types::Blobs> {
        let lent = self.table.get(&chunk)?;
        let (offsets, data) = lent.chunk.flat(&lent.messages, lent.keys);
        Ok(types::Blobs { offsets, data })
    }

    fn payload_list(&mut self, chunk: Resource<LentChunk>) -> Result<Vec<Vec<u8>>> {
        let read = if self.table.get(&chunk)?.keys { Chunk::key } else { Chunk::value };
        self.each_message(&chunk, |chunk, message| read(chunk, message).unwrap_or_default().to_vec())
    }

    fn topic(&mut self, chunk: Resource<LentChunk>) -> Result<String> {
        Ok(self.table.get(&chunk)?.chunk.topic.to_string())
    }

    fn keys(&mut self, chunk: Resource<LentChunk>) -> Result<Vec<Option<Vec<u8>>>> {
        self.each_message(&chunk, |chunk, message| chunk.key(message).map(<[u8]>::to_vec))
    }

    fn headers(&mut self, chunk: Resource<LentChunk>) -> Result<Vec<Vec<messages::Header>>> {
        let header = |(name, value): (&[u8], Option<&[u8]>)| messages::Header {
            name: String::from_utf8_lossy(name).into(),
            value: value.map(<[u8]>::to_vec),
        };
        self.each_message(&chunk, |chunk, message| chunk.headers(message).map(header).collect())
    }

    fn timestamps(&mut self, chunk: Resource<LentChunk>) -> Result<Vec<Option<i64>>> {
        self.each_message(&chunk, Chunk::timestamp)
    }

    /// A guest only ever borrows one.
    fn drop(&mut self, _: Resource<LentChunk>) -> Result<()> {
        Ok(())
    }
}

impl log::Host for State {
    fn write(&mut self, level: log::Level, message: String) -> Result<()> {
        let level = match level {
            log::Level::Debug => tracing::Level::DEBUG,
            log::Level::Info => tracing::Level::INFO,
            log::Level::Warn => tracing::Level::WARN,
            log::Level::Error => tracing::Level::ERROR,
        };
        self.log(level, &message);
        Ok(())
    }
}

fn parameters(values: Vec<sql::Value>) -> Vec<SqlValue> {
    let convert = |value| match value {
        sql::Value::Null => SqlValue::Null,
        sql::Value::Integer(value) => SqlValue::Integer(value),
        sql::Value::Real(value) => SqlValue::Real(value),
        sql::Value::Text(text) => SqlValue::Text(text),
        sql::Value::Blob(bytes) => SqlValue::Blob(bytes),
    };
    values.into_iter().map(convert).collect()
}

fn result_row(values: Vec<SqlValue>) -> Vec<sql::Value> {
    let convert = |value| match value {
        SqlValue::Null => sql::Value::Null,
        SqlValue::Integer(value) => sql::Value::Integer(value),
        SqlValue::Real(value) => sql::Value::Real(value),
        SqlValue::Text(text) => sql::Value::Text(text),
        SqlValue::Blob(bytes) => sql::Value::Blob(bytes),
    };
    values.into_iter().map(convert).collect()
}

impl sql::Host for State {
    fn dialect(&mut self) -> Answer<String> {
        self.sql(|sql| Ok(sql.dialect().into()))
    }

    fn execute(&mut self, statement: String, values: Vec<sql::Value>) -> Answer<u64> {
        self.sql(|sql| sql.execute(&statement, &parameters(values)))
    }

    fn query(&mut self, statement: String, values: Vec<sql::Value>) -> Answer<Vec<Vec<sql::Value>>> {
        self.sql(|sql| Ok(sql.query(&statement, &parameters(values))?.into_iter().map(result_row).collect()))
    }

    fn load(&mut self, statement: String, rows: Resource<LentBatch>, wire_types: Vec<String>) -> Answer<u64> {
        let rows = self.table.get(&rows)?.0.clone();
        self.sql(|sql| sql.load(&statement, &rows, &wire_types))
    }

    fn load_each(&mut self, statements: Vec<String>, rows: Resource<LentBatch>) -> Answer<Vec<(u32, types::Error)>> {
        let rows = self.table.get(&rows)?.0.clone();
        self.sql(|sql| {
            Ok(sql.load_each(&statements, &rows)?.into_iter().map(|(row, fault)| (row, fault.into())).collect())
        })
    }

    fn transaction(&mut self) -> Answer<sql::TransactionState> {
        self.sql(|sql| {
            Ok(match sql.transaction()? {
                TransactionState::Closed => sql::TransactionState::Closed,
                TransactionState::Open => sql::TransactionState::Open,
                TransactionState::Failing => sql::TransactionState::Failing,
            })
        })
    }
}

impl files::Host for State {
    fn entries(&mut self, folder: String) -> Answer<Vec<String>> {
        self.files(|files| files.entries(&folder))
    }

    fn size(&mut self, path: String) -> Answer<Option<u64>> {
        self.files(|files| files.size(&path))
    }

    fn read(&mut self, path: String, start: u64, count: u32) -> Answer<Vec<u8>> {
        self.files(|files| files.read(&path, start, count))
    }

    fn append(&mut self, path: String, data: Vec<u8>) -> Answer<()> {
        self.files(|files| files.append(&path, &data))
    }

    fn sync(&mut self, path: String) -> Answer<()> {
        self.files(|files| files.sync(&path))
    }

    fn create_new(&mut self, path: String, data: Vec<u8>) -> Answer<bool> {
        self.files(|files| files.create_new(&path, &data))
    }

    fn rename(&mut self, source: String, target: String) -> Answer<bool> {
        self.files(|files| files.rename(&source, &target))
    }

    fn remove(&mut self, path: String) -> Answer<bool> {
        self.files(|files| files.remove(&path))
    }
}
