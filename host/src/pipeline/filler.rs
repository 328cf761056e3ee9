//! Fills one store's columns from decoded fields, keys, metadata and field parsers, and checks them.

use penstock_cast::Temporal;
use penstock_cast::time::Unit;

use super::plan::{Condition, Input, Omit, StorePlan};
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

/// What a table's rows are.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Values,
    Tombstones,
    /// Each says which rows its message replaces.
    Scopes,
}

/// What the rows of one table are filled from.
struct Sources<'a> {
    table: &'a Table,
    fields: &'a [Checked],
    keys: Option<&'a DecodedTable>,
}

impl Filler<'_> {
    fn blame(&mut self, message: u32, field: Option<&str>, reason: String) {
        self.flaws.push(Flaw {
            message,
            store: Some(self.index),
            reject: Reject { field: field.map(str::to_owned), reason },
            halts: false,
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
        self.fill(decoded, None, Role::Tombstones)
    }

    /// A row that deletes for each message that gave `values` none, and is meant for this store.
    /// The rows that a message does give say for themselves what they replace.
    pub fn fill_scopes(
        &mut self,
        mut decoded: DecodedTable,
        keys: Option<&DecodedTable>,
        values: &Table,
    ) -> Result<Table, Fault> {
        let lacks_array = |row| self.plan.array_probe.is_some_and(|probe| decoded.columns[probe].column.is_absent(row));
        let action = |(row, &message): (usize, &u32)| match decoded.actions.get(row) {
            _ if values.rows_of(message).any(|row| values.applies(row, true)) => RowAction::Skip,
            Some(RowAction::Patch) if lacks_array(row) => RowAction::Skip,
            None | Some(RowAction::Write) if self.plan.store.keep_missing && lacks_array(row) => RowAction::Skip,
            Some(RowAction::Delete) => RowAction::Delete,
            // `where` does not apply to a delete, so it becomes one only afterwards.
            _ => RowAction::Write,
        };
        decoded.actions = decoded.messages.iter().enumerate().map(action).collect();
        let mut table = self.fill(decoded, keys, Role::Scopes)?;
        table
            .actions
            .iter_mut()
            .filter(|action| **action == RowAction::Write)
            .for_each(|action| *action = RowAction::Delete);
        Ok(table)
    }

    pub fn fill(&mut self, decoded: DecodedTable, keys: Option<&DecodedTable>, role: Role) -> Result<Table, Fault> {
        let DecodedTable { messages, actions, columns: fields } = decoded;
        let (mut table, store) = (Table { columns: Vec::new(), messages, actions }, self.plan);
        let mut filtered = Vec::new();
        for condition in &store.conditions {
            self.apply(condition, &Sources { table: &table, fields: &fields, keys }, role, &mut filtered)?;
        }
        filtered.drain(..).for_each(|row| table.set_action(row, RowAction::Skip));
        if role == Role::Values {
            self.check_rows(&table, &fields);
        }
        let mut all_faults = Vec::new();
        for (index, (plan, stored)) in store.columns.iter().zip(&store.shape.columns).enumerate() {
            let input = match role {
                Role::Values => &plan.value,
                Role::Tombstones => &plan.tombstone,
                Role::Scopes => &plan.scope,
            };
            let sources = Sources { table: &table, fields: &fields, keys };
            let Checked { column, mut faults } =
                self.column(input, stored.column_type, &plan.cast, &sources, &mut filtered)?;
            stored.limits.iter().for_each(|limit| limit.check(&column, &mut faults));
            if let Some(need) = self.need(index).filter(|_| column.null_count() > 0) {
                let fault =
                    |row| Some((row as u32, null_fault(&column, row, table.action(row), plan.omit, need, role)?));
                faults.extend((0..table.rows()).filter_map(fault));
            }
            // A row that deletes needs only what identifies it.
            let matters = |row: usize| match table.action(row) {
                RowAction::Truncate => false,
                action => store.identity.contains(&index) || action != RowAction::Delete && role != Role::Scopes,
            };
            faults.retain(|(row, _)| matters(*row as usize));
            filtered.retain(|row| matters(*row));
            filtered.drain(..).for_each(|row| table.set_action(row, RowAction::Skip));
            all_faults.extend(faults.into_iter().map(|(row, reason)| (row as usize, &stored.name, reason)));
            table.columns.push(column);
        }
        for (row, column, reason) in all_faults.into_iter().filter(|(row, ..)| table.applies(*row, true)) {
            let reason = if role == Role::Tombstones { format!("in the tombstone's key: {reason}") } else { reason };
            self.blame(table.messages[row], Some(column), reason);
        }
        Ok(table)
    }

    /// Why a column cannot be null, if it cannot.
    fn need(&self, column: usize) -> Option<&'static str> {
        match self.plan {
            plan if plan.shape.key.contains(&column) => Some(IN_KEY),
            plan if plan.identity.contains(&column) => Some("part of `replace-by`"),
            plan if plan.version == Some(column) => Some("the store's `version`"),
            plan => plan.shape.columns[column].required.then_some("`not null`"),
        }
    }

    /// Adds to `filtered` the rows that do not meet the condition.
    fn apply(
        &mut self,
        condition: &Condition,
        sources: &Sources<'_>,
        role: Role,
        filtered: &mut Vec<usize>,
    ) -> Result<(), Fault> {
        let inputs = match role {
            Role::Values => &condition.value[..],
            Role::Tombstones => std::slice::from_ref(&condition.tombstone),
            Role::Scopes => std::slice::from_ref(&condition.scope),
        };
        let mut columns = Vec::new();
        for input in inputs {
            columns.push(self.column(input, Scalar::Text.into(), &FieldCast::default(), sources, filtered)?.column);
        }
        let from_value = matches!(inputs[0], Input::Decoded(_));
        for row in 0..sources.table.rows() {
            let found = columns.iter().find(|column| !column.is_absent(row)).map(|column| column.cell(row));
            let passes = match (found, sources.table.action(row)) {
                // A delete carries no more than its key, so it goes to every store that may have the row.
                (_, RowAction::Truncate) | (None, RowAction::Delete) => true,
                (_, RowAction::Delete) if from_value => true,
                (Some(Cell::Text(text)), _) => condition.allowed.iter().any(|allowed| allowed == text),
                // The condition is on the elements, of which there are none.
                (None, _) => role == Role::Scopes && condition.value.len() > 1,
                (Some(_), _) => false,
            };
            filtered.extend((!passes).then_some(row));
        }
        Ok(())
    }

    /// Blames rows that have none of the store's fields, or that it cannot complete.
    fn check_rows(&mut self, table: &Table, fields: &[Checked]) {
        let plan = self.plan;
        let own: Vec<_> = plan
            .columns
            .iter()
            .flat_map(|column| column.value.decoded_fields())
            .map(|field| &fields[field].column)
            .collect();
        let lacking = own.iter().filter(|column| column.absent_count() > 0).count();
        let cannot_keep = plan.shape.key.is_empty() || plan.replaces();
        if lacking == 0 || lacking < own.len() && (table.actions.is_empty() || !cannot_keep) {
            return;
        }
        for row in 0..table.rows() {
            let (name, absent) = (&plan.store.name, own.iter().filter(|column| column.is_absent(row)).count());
            let reason = match table.action(row) {
                RowAction::Skip | RowAction::Truncate => continue,
                _ if absent == own.len() => {
                    let wanted = plan.source_fields.join(", ");
                    format!("the message has none of the fields of store `{name}` ({wanted}); map them with `from`")
                }
                RowAction::Patch if absent > 0 && cannot_keep => {
                    format!("{LEFT_OUT}, and store `{name}` has no row to keep it from")
                }
                _ => continue,
            };
            self.blame(table.messages[row], None, reason);
        }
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
            (Input::Key(field), Some(keys)) => by_message(keys, *field, &sources.table.messages),
            (Input::Parsed(parser, inputs), _) => {
                let (mut columns, mut faults) = (Vec::new(), Vec::new());
                for (_, input_type, input) in inputs {
                    let checked = self.column(input, *input_type, &FieldCast::default(), sources, filtered)?;
                    columns.push(checked.column);
                    faults.extend(checked.faults);
                }
                let named = inputs.iter().map(|(name, ..)| name.clone()).zip(columns.iter().cloned());
                let (parsed, left_out) =
                    self.parsers[*parser].parse(&Batch::of(named.collect(), sources.table.rows()))?;
                let is_partial = |row: &usize| {
                    sources.table.action(*row) == RowAction::Patch
                        && (1..columns.len()).contains(&columns.iter().filter(|column| column.is_absent(*row)).count())
                };
                let partial = (0..sources.table.actions.len()).filter(is_partial);
                faults.extend(partial.map(|row| (row as u32, format!("{LEFT_OUT}, and the parser needs it"))));
                // A parser sees an input that could not be read as null, and must not hide it.
                filtered.extend(left_out.into_iter().filter(|&row| faults.iter().all(|(bad, _)| *bad as usize != row)));
                faults.extend(parsed.faults);
                Checked { column: parsed.column.absent_with(&columns), faults }
            }
            (Input::Metadata(metadata), _) => {
                return Ok(self.metadata(metadata, cast, column_type, &sources.table.messages));
            }
            (Input::Deleted, _) => return Ok(self.deleted(column_type, sources.table)),
            (Input::Nothing | Input::Key(_), _) => {
                let mut builder = ColumnBuilder::new(column_type, sources.table.rows());
                sources.table.messages.iter().for_each(|_| builder.push_absent());
                return Ok(builder.into());
            }
        };
        Ok(if cast.is_plain() { uncast } else { cast.apply(&uncast, column_type) })
    }

    fn deleted(&self, column_type: ColumnType, table: &Table) -> Checked {
        let mut builder = ColumnBuilder::new(column_type, table.rows());
        for (row, &message) in table.messages.iter().enumerate() {
            let when =
                || self.chunk.timestamp(message as usize).unwrap_or_else(|| jiff::Timestamp::now().as_millisecond());
            builder.push(match (column_type.scalar, table.deletes(row)) {
                (Scalar::Timestamp, true) => Value::Temporal(Temporal::Timestamp, when(), Unit::Millis),
                (Scalar::Timestamp, false) => Value::Null,
                (_, deleted) => Value::Int(deleted.into()),
            });
        }
        builder.into()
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
                Metadata::Header(name) => {
                    chunk.header(message, name).map(|value| value.map_or(Value::Null, Value::Bytes))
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

/// Why a row cannot be stored, if it is null in a column that has this need.
fn null_fault(column: &Column, row: usize, action: RowAction, omit: Omit, need: &str, role: Role) -> Option<String> {
    match (column.is_absent(row), role) {
        _ if !column.is_null(row) => None,
        (true, Role::Tombstones) => Some("there is no such field; check `key-deserializer`".into()),
        (true, Role::Scopes) => {
            Some("the message has no element, so its `replace-by` columns need a `from` such as \"$value.id\"".into())
        }
        (true, _) if omit != Omit::Never || action == RowAction::Patch && need == "`not null`" => None,
        (true, _) => Some(format!("the message lacks this field, and the column is {need}")),
        (false, _) => Some(format!("the value is null, and the column is {need}")),
    }
}

const IN_KEY: &str = "part of the key";
const LEFT_OUT: &str =
    "the event leaves out an unchanged value (REPLICA IDENTITY FULL on the source table would include it)";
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
