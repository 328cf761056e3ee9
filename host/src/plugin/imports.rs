//! The host's side of the resources that it lends to plugins, and of their log.

use std::ops::Range;
use std::sync::Arc;

use wasmtime::Result;
use wasmtime::component::Resource;

use super::bindings::{log, messages, types};
use super::convert;
use super::instance::State;
use crate::kafka::Chunk;
use crate::schema::{Batch, ColumnBuilder};

pub struct LentBatch(pub Arc<Batch>);

/// Some messages of a chunk.
pub struct LentChunk {
    pub chunk: Arc<Chunk>,
    pub messages: Vec<u32>,
    /// Whether the payloads are the keys.
    pub keys: bool,
}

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

    fn header_values(&mut self, chunk: Resource<LentChunk>, name: String) -> Result<Vec<Option<Vec<u8>>>> {
        let values = self.each_message(&chunk, |chunk, message| Some(chunk.header(message, &name)??.to_vec()))?;
        Ok(if values.iter().any(Option::is_some) { values } else { Vec::new() })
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
