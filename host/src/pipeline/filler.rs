//! Fills one store's columns from decoded fields, keys, metadata and field parsers, and checks them.

use super::plan::{Input, Omit, StorePlan};
use super::publisher::Flaw;
use crate::config::Metadata;
use crate::kafka::Chunk;
use crate::plugin::{Decoded, DecodedTable, Parser, Reject};
use crate::schema::{
    Batch, Cell, Checked, Column, ColumnBuilder, ColumnType, Fault, FieldCast, RowAction, Scalar, Table, Value,
};

pub struct Filler<'a> {
    pub chunk: &'a Chunk,
    pub plan: &'a StorePlan,
    /// The store's index in the plan.
    pub index: usize,
    pub parsers: &'a mut [Parser],
    pub flaws: &'a mut Vec<Flaw>,
}

/// What the rows of one table are filled from.
struct Sources<'a> {
    messages: &'a [u32],
    fields: &'a [Checked],
    keys: Option<&'a DecodedTable>,
}

impl Filler<'_> {
    fn blame(&mut self, message: u32, field: Option<&str>, reason: String) {
        self.flaws.push(Flaw {
            message,
            store: Some(self.index),
            reject: Reject { field: field.map(str::to_owned), reason },
        });
    }

    pub fn blame_keys(&mut self, keys: &Decoded) {
        for (message, Reject { field, reason }) in &keys.rejects {
            self.blame(*message, field.as_deref(), format!("in the message key: {reason}; check `key-deserializer`"));
        }
    }

    pub fn fill_tombstones(&mut self, mut decoded: DecodedTable, tombstones: &[u32]) -> Result<Table, Fault> {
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

    pub fn fill(
        &mut self,
        decoded: DecodedTable,
        keys: Option<&DecodedTable>,
        is_tombstone: bool,
    ) -> Result<Table, Fault> {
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
        let (sources, store) = (Sources { messages: &messages, fields: &fields, keys }, self.plan);
        let mut table = Table { columns: Vec::new(), messages: Vec::new(), actions };
        let mut all_faults = Vec::new();
        for (index, (plan, stored)) in store.columns.iter().zip(&store.shape.columns).enumerate() {
            let (input, in_key) =
                (if is_tombstone { &plan.tombstone } else { &plan.value }, store.shape.key.contains(&index));
            let mut filtered = Vec::new();
            let Checked { column, mut faults } =
                self.column(input, stored.column_type, &plan.cast, &sources, &mut filtered)?;
            stored.limits.iter().for_each(|limit| limit.check(&column, &mut faults));
            if (in_key || stored.required) && column.null_count() > 0 {
                let fault = |row| Some((row as u32, null_fault(&column, row, plan.omit, in_key, is_tombstone)?.into()));
                faults.extend((0..messages.len()).filter_map(fault));
            }
            // A row that deletes needs only its key.
            faults.retain(|(row, _)| in_key || !table.deletes(*row as usize));
            filtered.retain(|row| in_key || !table.deletes(*row));
            for row in filtered {
                table.actions.resize(messages.len(), RowAction::Write);
                table.actions[row] = RowAction::Skip;
            }
            all_faults.extend(faults.into_iter().map(|(row, reason)| (row as usize, &stored.name, reason)));
            table.columns.push(column);
        }
        for (row, column, reason) in all_faults.into_iter().filter(|(row, ..)| table.applies(*row, true)) {
            let reason = if is_tombstone { format!("in the tombstone's key: {reason}") } else { reason };
            self.blame(messages[row], Some(column), reason);
        }
        Ok(Table { messages, ..table })
    }

    /// Adds to `filtered` the rows that a parser leaves out.
    fn column(
        &mut self,
        input: &Input,
        column_type: ColumnType,
        cast: &FieldCast,
        sources: &Sources<'_>,
        filtered: &mut Vec<usize>,
    ) -> Result<Checked, Fault> {
        let uncast = match (input, sources.keys) {
            (Input::Decoded(field), _) => sources.fields[*field].clone(),
            (Input::Key(field), Some(keys)) => by_message(keys, *field, sources.messages),
            (Input::Parsed(parser, inputs), _) => {
                let (mut columns, mut faults) = (Vec::new(), Vec::new());
                for (_, input_type, input) in inputs {
                    let checked = self.column(input, *input_type, &FieldCast::default(), sources, filtered)?;
                    columns.push(checked.column);
                    faults.extend(checked.faults);
                }
                let named = inputs.iter().map(|(name, ..)| name.clone()).zip(columns.iter().cloned());
                let (parsed, left_out) =
                    self.parsers[*parser].parse(&Batch::of(named.collect(), sources.messages.len()))?;
                // A parser sees an input that could not be read as null, and must not hide it.
                filtered.extend(left_out.into_iter().filter(|&row| faults.iter().all(|(bad, _)| *bad as usize != row)));
                faults.extend(parsed.faults);
                Checked { column: parsed.column.absent_with(&columns), faults }
            }
            (Input::Metadata(metadata), _) => return Ok(self.metadata(metadata, cast, column_type, sources.messages)),
            (Input::Nothing | Input::Key(_), _) => {
                let mut builder = ColumnBuilder::new(column_type, sources.messages.len());
                sources.messages.iter().for_each(|_| builder.push_absent());
                return Ok(builder.into());
            }
        };
        Ok(if cast.is_plain() { uncast } else { cast.apply(&uncast, column_type) })
    }

    fn metadata(&self, metadata: &Metadata, cast: &FieldCast, column_type: ColumnType, messages: &[u32]) -> Checked {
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
                Some(value) => cast.push(value, &mut builder),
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
