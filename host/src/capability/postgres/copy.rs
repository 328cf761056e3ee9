//! Encodes a batch in the binary format of COPY.

use bytes::{BufMut, BytesMut};
use tokio_postgres::types::Type;

use crate::schema::{Batch, Cell, Column, Fault, Field, Scalar};

pub const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
pub const TRAILER: &[u8] = b"\xff\xff";

/// From 1970 to PostgreSQL's epoch, 2000.
const EPOCH_DAYS: i32 = 10_957;
const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * 86_400_000_000;

#[derive(Clone, Copy)]
enum Encoding {
    /// The value's own layout, big-endian.
    Plain,
    Int2,
    Date,
    Timestamp,
    Numeric,
    Jsonb,
    /// The text form of any type.
    Text,
}

/// How one column is sent.
pub struct Wire {
    encoding: Encoding,
    /// For an array, the type of its elements.
    element: Option<u32>,
}

impl Wire {
    pub fn new(name: &str, field: &Field) -> Result<Self, Fault> {
        let base = name.strip_suffix("[]");
        let found = match (base.unwrap_or(name), field.column_type.scalar) {
            ("text", _) => Some((Encoding::Text, Type::TEXT)),
            ("varchar", _) => Some((Encoding::Text, Type::VARCHAR)),
            ("bpchar", _) => Some((Encoding::Text, Type::BPCHAR)),
            _ if base.is_some() != field.column_type.is_list => None,
            ("bool", Scalar::Bool) => Some((Encoding::Plain, Type::BOOL)),
            ("int2", Scalar::Int32) => Some((Encoding::Int2, Type::INT2)),
            ("int4", Scalar::Int32) => Some((Encoding::Plain, Type::INT4)),
            ("int8", Scalar::Int64) => Some((Encoding::Plain, Type::INT8)),
            ("float4", Scalar::Float32) => Some((Encoding::Plain, Type::FLOAT4)),
            ("float8", Scalar::Float64) => Some((Encoding::Plain, Type::FLOAT8)),
            ("numeric", Scalar::Decimal { .. } | Scalar::AnyDecimal) => Some((Encoding::Numeric, Type::NUMERIC)),
            ("bytea", Scalar::Bytes) => Some((Encoding::Plain, Type::BYTEA)),
            ("uuid", Scalar::Uuid) => Some((Encoding::Plain, Type::UUID)),
            ("json", Scalar::Json) => Some((Encoding::Plain, Type::JSON)),
            ("jsonb", Scalar::Json) => Some((Encoding::Jsonb, Type::JSONB)),
            ("date", Scalar::Date) => Some((Encoding::Date, Type::DATE)),
            ("time", Scalar::Time) => Some((Encoding::Plain, Type::TIME)),
            ("timestamp", Scalar::Timestamp) => Some((Encoding::Timestamp, Type::TIMESTAMP)),
            ("timestamptz", Scalar::Timestamp) => Some((Encoding::Timestamp, Type::TIMESTAMPTZ)),
            _ => None,
        };
        match found.filter(|_| base.is_none() || field.column_type.is_list) {
            Some((encoding, element)) => Ok(Self { encoding, element: base.map(|_| element.oid()) }),
            None => Err(Fault::halt(format!(
                "column `{}` of type {} cannot be sent as {name}",
                field.name, field.column_type
            ))),
        }
    }
}

#[derive(Default)]
pub struct Encoder {
    pub out: BytesMut,
    text: String,
}

impl Encoder {
    pub fn row(&mut self, batch: &Batch, row: usize, wires: &[Wire]) -> Result<(), Fault> {
        self.out.put_i16(wires.len() as i16);
        for (field, wire) in wires.iter().enumerate() {
            let (column, row) = batch.locate(row, field);
            match wire.element {
                _ if column.is_null(row) => self.out.put_i32(-1),
                Some(element) => self.array(column, row, wire.encoding, element)?,
                None if column.column_type().is_list => {
                    sized(&mut self.out, column.text(row).unwrap_or_default().as_bytes())
                }
                None => self.cell(column.cell(row), column.column_type().scalar, wire.encoding)?,
            }
        }
        Ok(())
    }

    fn array(&mut self, column: &Column, row: usize, encoding: Encoding, element: u32) -> Result<(), Fault> {
        let (start, slots) = (self.out.len(), column.slots(row));
        let has_nulls = slots.clone().any(|slot| column.cell(slot) == Cell::Null);
        // The length, to be filled in; dimensions; null flag; element type; size; lower bound.
        [0, 1, has_nulls.into(), element, slots.len() as u32, 1].into_iter().for_each(|word| self.out.put_u32(word));
        for slot in slots {
            self.cell(column.cell(slot), column.column_type().scalar, encoding)?;
        }
        let length = (self.out.len() - start - 4) as u32;
        self.out[start..start + 4].copy_from_slice(&length.to_be_bytes());
        Ok(())
    }

    #[inline(always)]
    fn cell(&mut self, cell: Cell<'_>, scalar: Scalar, encoding: Encoding) -> Result<(), Fault> {
        let out = &mut self.out;
        match (cell, encoding) {
            (Cell::Null, _) => out.put_i32(-1),
            (Cell::Text(text), Encoding::Text | Encoding::Plain) => sized(out, text.as_bytes()),
            (Cell::Text(text), Encoding::Jsonb) => {
                out.put_u32(text.len() as u32 + 1);
                out.put_u8(1);
                out.put_slice(text.as_bytes());
            }
            (Cell::Bool(value), Encoding::Plain) => sized(out, &[value.into()]),
            (Cell::Int32(value), Encoding::Int2) => {
                sized(
                    out,
                    &i16::try_from(value)
                        .map_err(|_| Fault::row(format!("{value} is out of range for smallint")))?
                        .to_be_bytes(),
                );
            }
            (Cell::Int32(days @ (i32::MIN | i32::MAX)), Encoding::Date) | (Cell::Int32(days), Encoding::Plain) => {
                sized(out, &days.to_be_bytes())
            }
            (Cell::Int32(days), Encoding::Date) => sized(out, &days.saturating_sub(EPOCH_DAYS).to_be_bytes()),
            (Cell::Int64(value @ (i64::MIN | i64::MAX)), Encoding::Timestamp)
            | (Cell::Int64(value), Encoding::Plain) => sized(out, &value.to_be_bytes()),
            (Cell::Int64(micros), Encoding::Timestamp) => {
                sized(out, &micros.saturating_sub(EPOCH_MICROS).to_be_bytes())
            }
            (Cell::Float32(value), Encoding::Plain) => sized(out, &value.to_be_bytes()),
            (Cell::Float64(value), Encoding::Plain) => sized(out, &value.to_be_bytes()),
            (Cell::Bytes(bytes), Encoding::Plain) => sized(out, bytes),
            _ => {
                self.text.clear();
                cell.write_text(scalar, &mut self.text);
                if matches!(encoding, Encoding::Numeric) {
                    numeric(out, &self.text)
                } else {
                    sized(out, self.text.as_bytes())
                }
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn sized(out: &mut BytesMut, bytes: &[u8]) {
    out.put_u32(bytes.len() as u32);
    out.put_slice(bytes);
}

/// A plain decimal as base-10,000 digits, aligned at the point. The server strips zeros at the ends.
fn numeric(out: &mut BytesMut, text: &str) {
    let unsigned = text.strip_prefix('-');
    let digits = unsigned.unwrap_or(text);
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let (before, after) = (whole.len().div_ceil(4), fraction.len().div_ceil(4));
    out.put_u32(8 + 2 * (before + after) as u32);
    out.put_u16((before + after) as u16);
    out.put_i16(before as i16 - 1);
    out.put_u16(if unsigned.is_some() { 0x4000 } else { 0 });
    out.put_u16(fraction.len() as u16);
    let group = |digits: &[u8]| digits.iter().fold(0, |value, digit| value * 10 + u16::from(digit - b'0'));
    whole.as_bytes().rchunks(4).rev().for_each(|digits| out.put_u16(group(digits)));
    fraction.as_bytes().chunks(4).for_each(|digits| out.put_u16(group(digits) * 10u16.pow(4 - digits.len() as u32)));
}
