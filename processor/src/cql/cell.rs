//! Cells as the CQL protocol carries them: a 4-byte length, then that many bytes.
//!
//! Rows are kept in this form from the moment they are derived, so that a batch is a list of byte ranges.

use bytes::Bytes;
use feedlog_transform::{Decimal, Type, Value};
use scylla::deserialize::row::{ColumnIterator, DeserializeRow};
use scylla::deserialize::{DeserializationError, TypeCheckError};
use scylla::frame::response::result::ColumnSpec;
use scylla::serialize::SerializationError;
use scylla::serialize::row::{RowSerializationContext, SerializeRow};
use scylla::serialize::writers::RowWriter;

pub const NULL: [u8; 4] = (-1_i32).to_be_bytes();
/// Leaves the cell as it is, where a null would write a tombstone.
pub const UNSET: [u8; 4] = (-2_i32).to_be_bytes();
pub const MILLISECOND_NS: i64 = 1_000_000;
/// CQL counts dates from 2^31 days before 1970.
const DATE_OFFSET: u32 = 1 << 31;

pub fn type_name(ty: Type) -> &'static str {
    match ty {
        Type::Text => "text",
        Type::Bigint => "bigint",
        Type::Decimal => "decimal",
        Type::Double => "double",
        Type::Boolean => "boolean",
        Type::Timestamp => "timestamp",
        Type::Date => "date",
        Type::Time => "time",
        Type::Uuid => "uuid",
        Type::Blob => "blob",
    }
}

#[inline]
pub fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    out.extend_from_slice(&(bytes.len() as u32).to_be_bytes());
    out.extend_from_slice(bytes);
}

/// Writes a cell whose length is not known beforehand.
#[inline]
pub fn put_with(out: &mut Vec<u8>, fill: impl FnOnce(&mut Vec<u8>)) {
    out.extend_from_slice(&[0; 4]);
    let start = out.len();
    fill(out);
    let length = (out.len() - start) as u32;
    out[start - 4..start].copy_from_slice(&length.to_be_bytes());
}

/// A timestamp loses its finer digits here; they go in a cell of their own.
#[inline]
pub fn put(out: &mut Vec<u8>, value: &Value<'_>) {
    match value {
        Value::Null => out.extend_from_slice(&NULL),
        Value::Text(text) => put_bytes(out, text.as_bytes()),
        Value::Bigint(number) | Value::Time(number) => put_bytes(out, &number.to_be_bytes()),
        Value::Decimal(number) => put_with(out, |out| {
            out.extend_from_slice(&number.scale().to_be_bytes());
            number.write_be_bytes(out);
        }),
        Value::Double(number) => put_bytes(out, &number.to_be_bytes()),
        Value::Boolean(truth) => put_bytes(out, &[u8::from(*truth)]),
        Value::Timestamp(ns) => put_bytes(out, &ns.div_euclid(MILLISECOND_NS).to_be_bytes()),
        Value::Date(days) => put_bytes(out, &DATE_OFFSET.wrapping_add_signed(*days).to_be_bytes()),
        Value::Uuid(bytes) => put_bytes(out, bytes),
        Value::Blob(bytes) => put_bytes(out, bytes),
    }
}

/// `None` where the bytes are not of that type.
pub fn get(bytes: &[u8], ty: Type) -> Option<Value<'static>> {
    let number = || bytes.try_into().ok().map(i64::from_be_bytes);
    Some(match ty {
        Type::Text => Value::from(String::from_utf8(bytes.to_vec()).ok()?),
        Type::Bigint => Value::Bigint(number()?),
        Type::Decimal => {
            let (scale, unscaled) = bytes.split_first_chunk()?;
            Value::Decimal(Decimal::from_be_bytes(unscaled, i32::from_be_bytes(*scale)).ok()?)
        }
        Type::Double => Value::Double(f64::from_be_bytes(bytes.try_into().ok()?)),
        Type::Boolean => Value::Boolean(*bytes.first()? != 0),
        Type::Timestamp => Value::Timestamp(number()?.saturating_mul(MILLISECOND_NS)),
        Type::Date => {
            Value::Date(u32::from_be_bytes(bytes.try_into().ok()?).wrapping_sub(DATE_OFFSET) as i32)
        }
        Type::Time => Value::Time(number()?),
        Type::Uuid => Value::Uuid(bytes.try_into().ok()?),
        Type::Blob => Value::Blob(bytes.to_vec().into()),
    })
}

/// Cells one after another, ready to be bound to a statement.
#[derive(Debug, Clone, Copy)]
pub struct Cells<'a>(pub &'a [u8]);

impl<'a> Iterator for Cells<'a> {
    /// A cell's bytes, or the marker that stands in their place: [`NULL`] or [`UNSET`].
    type Item = Result<&'a [u8], [u8; 4]>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let (length, rest) = self.0.split_first_chunk()?;
        let Ok(size) = usize::try_from(i32::from_be_bytes(*length)) else {
            self.0 = rest;
            return Some(Err(*length));
        };
        let (bytes, rest) = rest.split_at_checked(size)?;
        self.0 = rest;
        Some(Ok(bytes))
    }
}

impl SerializeRow for Cells<'_> {
    fn serialize(
        &self,
        _: &RowSerializationContext<'_>,
        out: &mut RowWriter<'_>,
    ) -> Result<(), SerializationError> {
        for cell in *self {
            match cell {
                Ok(bytes) => out.make_cell_writer().set_value(bytes).map_err(SerializationError::new)?,
                Err(UNSET) => out.make_cell_writer().set_unset(),
                Err(_) => out.make_cell_writer().set_null(),
            };
        }
        Ok(())
    }

    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// A row as the database sent it.
#[derive(Debug)]
pub struct RawRow(Vec<Option<Bytes>>);

impl RawRow {
    pub fn cells(&self) -> impl Iterator<Item = Option<&[u8]>> {
        self.0.iter().map(Option::as_deref)
    }
}

impl<'frame, 'metadata> DeserializeRow<'frame, 'metadata> for RawRow {
    fn type_check(_: &[ColumnSpec<'_>]) -> Result<(), TypeCheckError> {
        Ok(())
    }

    fn deserialize(row: ColumnIterator<'frame, 'metadata>) -> Result<Self, DeserializationError> {
        row.map(|column| Ok(column?.slice.map(|slice| slice.to_bytes()))).collect::<Result<_, _>>().map(Self)
    }
}
