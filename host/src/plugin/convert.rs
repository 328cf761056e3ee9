//! Converts between the host's types and the WIT package's. What comes in is checked here.

use penstock_cast::{Buffers, Layout, Values};

use super::bindings::types;
use crate::config::{Setting, SettingValue};
use crate::schema::{Checked, Checkpoint, ColumnBuilder, ColumnType, Fault, FaultKind, Scalar, Value, import};

const MAX_TEXT: usize = 1000;

/// A plugin's text made fit for a log line or a reject: short, and with no control character.
pub fn clipped(text: &str) -> String {
    let mut clean: String = text.chars().take(MAX_TEXT).map(|c| if c.is_control() { ' ' } else { c }).collect();
    clean.extend(text.chars().nth(MAX_TEXT).map(|_| '…'));
    clean
}

impl From<types::Error> for Fault {
    fn from(error: types::Error) -> Self {
        let kind = match error.kind {
            types::ErrorKind::Row => FaultKind::Row,
            types::ErrorKind::Retry => FaultKind::Retry,
            types::ErrorKind::Halt => FaultKind::Halt,
        };
        Self { kind, message: clipped(&error.message), code: clipped(&error.code) }
    }
}

impl From<Fault> for types::Error {
    fn from(fault: Fault) -> Self {
        let kind = match fault.kind {
            FaultKind::Row => types::ErrorKind::Row,
            FaultKind::Retry => types::ErrorKind::Retry,
            FaultKind::Halt => types::ErrorKind::Halt,
        };
        Self { kind, message: fault.message, code: fault.code }
    }
}

pub fn settings(settings: &[Setting]) -> Vec<types::Setting> {
    let value = |value: &SettingValue| match value {
        SettingValue::Text(text) => types::SettingValue::Text(text.clone()),
        SettingValue::Json(json) => types::SettingValue::Json(json.clone()),
        SettingValue::File(bytes) => types::SettingValue::File(bytes.to_vec()),
    };
    settings.iter().map(|setting| types::Setting { name: setting.name.clone(), value: value(&setting.value) }).collect()
}

pub fn data_type(column_type: ColumnType) -> types::DataType {
    let layout = match column_type.scalar.layout() {
        Layout::Bits => types::Layout::Bits,
        Layout::Int32 => types::Layout::Int32,
        Layout::Int64 => types::Layout::Int64,
        Layout::Int128 => types::Layout::Int128,
        Layout::Float32 => types::Layout::Float32,
        Layout::Float64 => types::Layout::Float64,
        Layout::Bytes => types::Layout::Bytes,
        Layout::Text => types::Layout::Text,
    };
    types::DataType { name: column_type.to_string(), layout, is_list: column_type.is_list }
}

pub fn array(buffers: Buffers) -> types::Array {
    let values = match buffers.values {
        Values::Bits(values) => types::Values::Bits(values),
        Values::Int32(values) => types::Values::Int32(values),
        Values::Int64(values) => types::Values::Int64(values),
        Values::Int128(values) => types::Values::Int128(values),
        Values::Float32(values) => types::Values::Float32(values),
        Values::Float64(values) => types::Values::Float64(values),
        Values::Bytes { offsets, data } => types::Values::Bytes(types::Blobs { offsets, data }),
        Values::Text { offsets, data } => types::Values::Text(types::Blobs { offsets, data }),
    };
    types::Array {
        values,
        validity: buffers.validity,
        list_offsets: buffers.list_offsets,
        element_validity: buffers.element_validity,
    }
}

/// Checks a column that a plugin returned, and casts it if it came as text.
pub fn column(column: types::Column, column_type: ColumnType, rows: usize) -> Result<Checked, String> {
    let absent = column.absent;
    let faults: Vec<_> = column.faults.into_iter().map(|fault| (fault.row, clipped(&fault.reason))).collect();
    let array = match column.cells {
        types::Cells::Typed(array) => array,
        types::Cells::Strings(strings) if strings.len() != rows => {
            return Err(format!("{} cells for {rows} rows", strings.len()));
        }
        types::Cells::Strings(strings) => {
            let mut builder = ColumnBuilder::new(column_type, rows);
            strings.iter().for_each(|text| builder.push(text.as_deref().map_or(Value::Null, Value::Text)));
            let cast = builder.finish();
            return import(
                Buffers { absent, faults: [faults, cast.faults.clone()].concat(), ..cast },
                column_type,
                rows,
            );
        }
    };
    let values = match array.values {
        types::Values::Bits(values) => Values::Bits(values),
        types::Values::Int32(values) => Values::Int32(values),
        types::Values::Int64(values) => Values::Int64(values),
        types::Values::Int128(values) => Values::Int128(values),
        types::Values::Float32(values) => Values::Float32(values),
        types::Values::Float64(values) => Values::Float64(values),
        types::Values::Bytes(types::Blobs { offsets, data }) => Values::Bytes { offsets, data },
        types::Values::Text(types::Blobs { offsets, data }) => Values::Text { offsets, data },
    };
    // A plugin that does not know a type may return it as text.
    let as_text = matches!(values, Values::Text { .. })
        && (column_type.scalar.layout() != Layout::Text || column_type.is_list)
        && array.list_offsets.is_empty();
    let buffers = Buffers {
        values,
        validity: array.validity,
        list_offsets: array.list_offsets,
        element_validity: array.element_validity,
        absent,
        faults,
    };
    if as_text {
        Ok(crate::schema::FieldCast::default().apply(&import(buffers, Scalar::Text.into(), rows)?, column_type))
    } else {
        import(buffers, column_type, rows)
    }
}

pub fn wire_checkpoint(checkpoint: &Checkpoint) -> types::Checkpoint {
    let Checkpoint { store, cluster, topic, partition, topic_id, offset, generation, state } = checkpoint.clone();
    types::Checkpoint { store, cluster, topic, partition, topic_id, offset, generation, state }
}

pub fn checkpoint(wire: types::Checkpoint) -> Checkpoint {
    let types::Checkpoint { store, cluster, topic, partition, topic_id, offset, generation, state } = wire;
    Checkpoint { store, cluster, topic, partition, topic_id, offset, generation, state }
}
