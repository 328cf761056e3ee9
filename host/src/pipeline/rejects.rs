//! The rows of `penstock_rejects`. `docs/guarantees.md` describes the columns.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::kafka::Chunk;
use crate::plugin::Reject;
use crate::schema::{Batch, Cell, ColumnBuilder, Scalar};

const COLUMNS: [(&str, Scalar); 14] = [
    ("pipeline", Scalar::Text),
    ("stores", Scalar::Text),
    ("cluster", Scalar::Text),
    ("topic", Scalar::Text),
    ("topic_id", Scalar::Text),
    ("partition", Scalar::Int32),
    ("offset", Scalar::Int64),
    ("timestamp", Scalar::Timestamp),
    ("key", Scalar::Bytes),
    ("value", Scalar::Bytes),
    ("headers", Scalar::Text),
    ("field", Scalar::Text),
    ("reason", Scalar::Text),
    ("rejected_at", Scalar::Timestamp),
];

pub struct RejectRows<'a> {
    pipeline: &'a str,
    cluster: &'a str,
    topic_id: &'a str,
    now: i64,
    columns: [ColumnBuilder; COLUMNS.len()],
}

impl<'a> RejectRows<'a> {
    pub fn new(pipeline: &'a str, cluster: &'a str, topic_id: &'a str) -> Self {
        let columns = COLUMNS.map(|(_, scalar)| ColumnBuilder::new(scalar.into(), 0));
        Self { pipeline, cluster, topic_id, now: jiff::Timestamp::now().as_microsecond(), columns }
    }

    /// `stores` are the ids of the stores that lack the message.
    pub fn push(&mut self, chunk: &Chunk, message: usize, mut stores: Vec<&str>, reject: &Reject) {
        stores.sort_unstable();
        let header = |(name, value): (&[u8], Option<&[u8]>)| serde_json::json!({ "name": String::from_utf8_lossy(name), "value": value.map(|bytes| BASE64_STANDARD.encode(bytes)) });
        let headers = serde_json::Value::from_iter(chunk.headers(message).map(header)).to_string();
        let stores = serde_json::Value::from(stores).to_string();
        // The reject itself has to fit any store.
        let (field, reason) =
            (reject.field.as_ref().map(|field| field.replace('\0', " ")), reject.reason.replace('\0', " "));
        let timestamp = chunk.timestamp(message).and_then(|millis| millis.checked_mul(1000));
        let cells = [
            Cell::Text(self.pipeline),
            Cell::Text(&stores),
            Cell::Text(self.cluster),
            Cell::Text(&chunk.topic),
            Cell::Text(self.topic_id),
            Cell::Int32(chunk.partition),
            Cell::Int64(chunk.offsets()[message]),
            timestamp.filter(|micros| penstock_cast::time::MICROS.contains(micros)).map_or(Cell::Null, Cell::Int64),
            chunk.key(message).map_or(Cell::Null, Cell::Bytes),
            chunk.value(message).map_or(Cell::Null, Cell::Bytes),
            Cell::Text(&headers),
            field.as_deref().map_or(Cell::Null, Cell::Text),
            Cell::Text(&reason),
            Cell::Int64(self.now),
        ];
        self.columns.iter_mut().zip(cells).for_each(|(column, cell)| column.push_cell(cell));
    }

    pub fn finish(self) -> Batch {
        Batch::built(COLUMNS.iter().map(|(name, _)| name.to_string()).zip(self.columns))
    }
}
