//! Turns a chunk into a table for each store, and a flaw for each message that cannot be loaded.

use std::sync::Arc;

use super::plan::{ColumnPlan, Input, Omit, Plan, StorePlan};
use crate::config::Metadata;
use crate::kafka::Chunk;
use crate::plugin::{Decoded, DecodedTable, Decoder, Reject};
use crate::schema::{Cell, Checked, Column, ColumnBuilder, ColumnType, Fault, RowAction, Scalar, Table, Value};

/// Why a message cannot be loaded into one store, or into any.
#[derive(Debug)]
pub struct Flaw {
    pub message: u32,
    pub store: Option<usize>,
    pub reject: Reject,
}

/// One store's rows of a chunk. They include those of flawed messages.
#[derive(Default)]
pub struct StoreRows {
    pub values: Arc<Table>,
    pub tombstones: Arc<Table>,
}

pub struct Published {
    pub chunk: Arc<Chunk>,
    /// In the order of the plan's stores.
    pub stores: Vec<StoreRows>,
    /// In the order of the messages.
    pub flaws: Vec<Flaw>,
    pub unused_fields: Vec<String>,
    pub header_lines: u64,
}

impl Published {
    pub fn bytes(&self) -> usize {
        let tables: usize = self.stores.iter().map(|rows| rows.values.bytes() + rows.tombstones.bytes()).sum();
        self.chunk.bytes()
            + tables
            + self.flaws.iter().map(|flaw| size_of::<Flaw>() + flaw.reject.reason.len()).sum::<usize>()
    }
}

/// Holds the plugin instances that one thread needs.
pub struct Publisher {
    plan: Arc<Plan>,
    values: Decoder,
    keys: Decoder,
    tombstones: Decoder,
}

impl Publisher {
    pub fn new(plan: Arc<Plan>) -> Self {
        let [values, keys, tombstones] =
            [&plan.values, &plan.keys, &plan.tombstones].map(|request| Decoder::new(request.clone()));
        Self { plan, values, keys, tombstones }
    }

    pub fn publish(&mut self, chunk: Arc<Chunk>) -> Result<Published, Fault> {
        let (present, null): (Vec<u32>, Vec<u32>) =
            (0..chunk.len() as u32).partition(|&message| chunk.value(message as usize).is_some());
        let with_keys = |messages: &[u32]| {
            messages.iter().copied().filter(|&message| chunk.key(message as usize).is_some()).collect::<Vec<_>>()
        };
        let values = self.values.decode(&chunk, &present)?;
        let keys = if self.plan.keys.projections.is_empty() {
            Decoded::default()
        } else {
            self.keys.decode(&chunk, &with_keys(&present))?
        };
        let has_tombstones = !null.is_empty() && !self.plan.tombstones.projections.is_empty();
        let mut tombstones =
            if has_tombstones { self.tombstones.decode(&chunk, &with_keys(&null))? } else { Decoded::default() };

        let mut flaws: Vec<_> =
            values.rejects.into_iter().map(|(message, reject)| Flaw { message, store: None, reject }).collect();
        let mut stores = Vec::new();
        for (index, (plan, table)) in self.plan.stores.iter().zip(values.tables).enumerate() {
            let mut filler = Filler { chunk: &chunk, plan, index, flaws: &mut flaws };
            let key_table = plan.key_projection.map(|projection| &keys.tables[projection]);
            key_table.inspect(|_| filler.blame_keys(&keys));
            let mut rows = StoreRows { values: Arc::new(filler.fill(table, key_table, false)), ..StoreRows::default() };
            if let Some(projection) = plan.tombstone_projection.filter(|_| has_tombstones) {
                filler.blame_keys(&tombstones);
                rows.tombstones =
                    Arc::new(filler.fill_tombstones(std::mem::take(&mut tombstones.tables[projection]), &null));
            }
            stores.push(rows);
        }
        flaws.sort_by_key(|flaw| flaw.message);
        Ok(Published { chunk, stores, flaws, unused_fields: values.unused_fields, header_lines: values.header_lines })
    }
}

/// Fills one store's columns.
struct Filler<'a> {
    chunk: &'a Chunk,
    plan: &'a StorePlan,
    index: usize,
    flaws: &'a mut Vec<Flaw>,
}

impl Filler<'_> {
    fn blame(&mut self, message: u32, field: Option<&str>, reason: String) {
        self.flaws.push(Flaw {
            message,
            store: Some(self.index),
            reject: Reject { field: field.map(str::to_owned), reason },
        });
    }

    fn blame_keys(&mut self, keys: &Decoded) {
        for (message, Reject { field, reason }) in &keys.rejects {
            self.blame(*message, field.as_deref(), format!("in the message key: {reason}; check `key-deserializer`"));
        }
    }

    fn fill_tombstones(&mut self, mut decoded: DecodedTable, tombstones: &[u32]) -> Table {
        for &message in tombstones.iter().filter(|message| decoded.messages.binary_search(message).is_err()) {
            self.blame(
                message,
                None,
                "the value is null, which deletes a row, but the message has no key to say which".into(),
            );
        }
        decoded.actions = vec![RowAction::Delete; decoded.messages.len()];
        self.fill(decoded, None, true)
    }

    fn fill(&mut self, decoded: DecodedTable, keys: Option<&DecodedTable>, is_tombstone: bool) -> Table {
        let DecodedTable { messages, actions, columns: fields } = decoded;
        if !is_tombstone && !fields.is_empty() && fields.iter().all(|field| field.column.absent_count() > 0) {
            for row in (0..messages.len()).filter(|&row| fields.iter().all(|field| field.column.is_absent(row))) {
                let wanted = self.plan.source_fields.join(", ");
                self.blame(
                    messages[row],
                    None,
                    format!(
                        "the message has none of the fields of store `{}` ({wanted}); map them with `from`",
                        self.plan.store.name
                    ),
                );
            }
        }
        let mut table = Table { columns: Vec::new(), messages, actions };
        for (index, (plan, stored)) in self.plan.columns.iter().zip(&self.plan.shape.columns).enumerate() {
            let cast = |source: Checked| {
                if plan.cast.is_plain() { source } else { plan.cast.apply(&source, stored.column_type) }
            };
            let Checked { column, mut faults } = match (if is_tombstone { &plan.tombstone } else { &plan.value }, keys)
            {
                (Input::Decoded(field), _) => cast(fields[*field].clone()),
                (Input::Key(field), Some(keys)) => cast(by_message(keys, *field, &table.messages)),
                (Input::Metadata(metadata), _) => self.metadata(metadata, plan, stored.column_type, &table.messages),
                (Input::Nothing | Input::Key(_), _) => {
                    let mut builder = ColumnBuilder::new(stored.column_type, table.rows());
                    (0..table.rows()).for_each(|_| builder.push_absent());
                    builder.into()
                }
            };
            stored.limits.iter().for_each(|limit| limit.check(&column, &mut faults));
            let in_key = self.plan.shape.key.contains(&index);
            if (in_key || stored.required) && column.null_count() > 0 {
                faults.extend((0..table.rows()).filter_map(|row| {
                    Some((row as u32, null_fault(&column, row, plan.omit, in_key, is_tombstone)?.into()))
                }));
            }
            // A row that deletes needs only its key.
            for (row, reason) in faults.into_iter().filter(|(row, _)| in_key || !table.deletes(*row as usize)) {
                let reason = if is_tombstone { format!("in the tombstone's key: {reason}") } else { reason };
                self.blame(table.messages[row as usize], Some(&stored.name), reason);
            }
            table.columns.push(column);
        }
        table
    }

    fn metadata(&self, metadata: &Metadata, plan: &ColumnPlan, column_type: ColumnType, messages: &[u32]) -> Checked {
        let (chunk, mut builder, mut text) =
            (self.chunk, ColumnBuilder::new(column_type, messages.len()), String::new());
        let mut first_row = 0;
        for (row, &message) in messages.iter().enumerate() {
            first_row = if messages[first_row] == message { first_row } else { row };
            let message = message as usize;
            let value = match metadata {
                Metadata::Key => Some(chunk.key(message).map_or(Value::Null, Value::Bytes)),
                Metadata::Header(wanted) => {
                    let found = chunk.headers(message).filter(|(name, _)| *name == wanted.as_bytes()).last();
                    found.map(|(_, value)| value.map_or(Value::Null, Value::Bytes))
                }
                Metadata::Topic => Some(Value::String(&chunk.topic)),
                Metadata::Partition => Some(Value::Int(chunk.partition.into())),
                Metadata::Offset => Some(Value::Int(chunk.offsets()[message])),
                Metadata::Index => Some(Value::Int((row - first_row) as i64)),
                Metadata::Timestamp => Some(match (chunk.timestamp(message), column_type.scalar) {
                    (None, _) => Value::Null,
                    (Some(millis), Scalar::Timestamp) if !column_type.is_list => {
                        builder.push_cell(Cell::Int64(millis.saturating_mul(1000).clamp(i64::MIN + 1, i64::MAX - 1)));
                        continue;
                    }
                    (Some(millis), Scalar::Text | Scalar::Date) => {
                        text.clear();
                        Cell::Int64(millis.saturating_mul(1000)).write_text(Scalar::Timestamp, &mut text);
                        Value::Text(&text)
                    }
                    (Some(millis), _) => Value::Int(millis),
                }),
            };
            match value {
                Some(value) => plan.cast.push(value, &mut builder),
                None => builder.push_absent(),
            }
        }
        builder.into()
    }
}

/// Why a row of a required column cannot be stored, if it is null.
fn null_fault(column: &Column, row: usize, omit: Omit, in_key: bool, is_tombstone: bool) -> Option<&'static str> {
    match (column.is_absent(row), in_key) {
        _ if !column.is_null(row) => None,
        (true, _) if is_tombstone => Some("there is no such field; check `key-deserializer`"),
        (true, _) if omit != Omit::Never => None,
        (true, true) => Some(MISSING_KEY),
        (true, false) => Some("the message lacks this field, and the column is `not null`"),
        (false, true) => Some("the value is null, and the column is part of the key"),
        (false, false) => Some("the value is null, and the column is `not null`"),
    }
}

pub const MISSING_KEY: &str = "the message lacks this field, and the column is part of the key";

/// For each row, a field of its message's key.
fn by_message(keys: &DecodedTable, field: usize, messages: &[u32]) -> Checked {
    let source = &keys.columns[field];
    let mut builder = ColumnBuilder::new(source.column.column_type(), messages.len());
    let faults: std::collections::BTreeMap<_, _> =
        source.faults.iter().rev().map(|(row, reason)| (*row as usize, reason)).collect();
    for message in messages {
        match keys.messages.binary_search(message) {
            Ok(row) if let Some(reason) = faults.get(&row) => {
                builder.push_fault(format!("in the message key: {reason}"))
            }
            Ok(row) => source.column.copy_row(row, &mut builder),
            Err(_) => builder.push_absent(),
        }
    }
    builder.into()
}
