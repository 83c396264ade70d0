//! Rows on their way to Parquet pages.
//!
//! An encoded row has, for each column, a byte that says whether there is a value, and then the value in
//! Parquet's plain encoding. That form can be sorted and cut anywhere, and becomes pages by copying alone.

use std::sync::Arc;

use bytes::Bytes;
use feedlog_model::config::Type;
use feedlog_transform::{Decimal, Value};
use integer_encoding::VarInt;
use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::errors::ParquetError;
use parquet::schema::types;

use crate::write::{Column, Unfit};

/// The widest decimal that common readers keep exact.
const PRECISION: u32 = 38;
const DEFAULT_SCALE: u32 = 18;

#[derive(Debug, Clone)]
pub(crate) struct ParquetRows {
    columns: Vec<Column>,
}

/// One compressed page for each column.
pub(crate) struct Pages {
    pub(super) rows: usize,
    pub(super) columns: Vec<Page>,
}

pub(super) struct Page {
    pub compressed: Bytes,
    pub uncompressed_bytes: usize,
    pub nulls: u64,
    pub bounds: Bounds,
}

/// The least and greatest value of an integer, date or time column, by which readers skip row groups.
#[derive(Debug, Clone, Copy)]
pub(super) struct Bounds(i64, i64);

impl Bounds {
    pub const EMPTY: Self = Self(i64::MAX, i64::MIN);

    pub fn union(self, other: Self) -> Self {
        Self(self.0.min(other.0), self.1.max(other.1))
    }

    pub fn get(self) -> Option<(i64, i64)> {
        (self.0 <= self.1).then_some((self.0, self.1))
    }

    fn of(values: impl Iterator<Item = i64>) -> Self {
        values.fold(Self::EMPTY, |bounds, value| bounds.union(Self(value, value)))
    }
}

impl Pages {
    pub fn bytes(&self) -> usize {
        self.columns.iter().map(|page| page.compressed.len() + size_of::<Page>()).sum()
    }
}

fn scale(column: &Column) -> u32 {
    column.scale.unwrap_or(DEFAULT_SCALE).min(PRECISION)
}

impl ParquetRows {
    pub fn new(columns: &[Column]) -> Self {
        Self { columns: columns.to_vec() }
    }

    pub(super) fn schema(&self) -> Result<types::Type, ParquetError> {
        let fields = self.columns.iter().map(|column| field(column).map(Arc::new));
        types::Type::group_type_builder("schema").with_fields(fields.collect::<Result<_, _>>()?).build()
    }

    pub fn encode(&self, row: &[Value<'_>], out: &mut Vec<u8>) -> Result<(), Box<Unfit>> {
        let start = out.len();
        let put_bytes = |bytes: &[u8], out: &mut Vec<u8>| {
            out.extend_from_slice(&(bytes.len() as u32).to_le_bytes());
            out.extend_from_slice(bytes);
        };
        for (position, column) in self.columns.iter().enumerate() {
            let value = row.get(position).unwrap_or(&Value::Null);
            out.push(u8::from(!value.is_null()));
            match (value, column.ty) {
                (Value::Null, _) => {}
                (Value::Text(text), Type::Text) => put_bytes(text.as_bytes(), out),
                (Value::Blob(bytes), Type::Blob) => put_bytes(bytes, out),
                (Value::Bigint(number), Type::Bigint)
                | (Value::Timestamp(number), Type::Timestamp)
                | (Value::Time(number), Type::Time) => out.extend_from_slice(&number.to_le_bytes()),
                (Value::Double(number), Type::Double) => out.extend_from_slice(&number.to_le_bytes()),
                (Value::Boolean(truth), Type::Boolean) => out.push(u8::from(*truth)),
                (Value::Date(days), Type::Date) => out.extend_from_slice(&days.to_le_bytes()),
                (Value::Uuid(bytes), Type::Uuid) => out.extend_from_slice(bytes),
                (Value::Decimal(number), Type::Decimal) if let Some(digits) = digits(number, column) => {
                    out.extend_from_slice(&digits.to_be_bytes());
                }
                _ => {
                    out.truncate(start);
                    return Err(unfit(value, column));
                }
            }
        }
        Ok(())
    }

    /// `encoded` is whole rows from [`Self::encode`].
    pub fn pack(&self, mut encoded: &[u8]) -> Pages {
        let share = encoded.len() / self.columns.len().max(1);
        let mut columns: Vec<_> =
            self.columns.iter().map(|column| PageBuilder::new(column.ty, share)).collect();
        let mut rows = 0;
        while !encoded.is_empty() {
            for column in &mut columns {
                encoded = column.take(encoded, rows);
            }
            rows += 1;
        }
        let mut compressor = snap::raw::Encoder::new();
        Pages {
            rows,
            columns: columns.into_iter().map(|column| column.finish(rows, &mut compressor)).collect(),
        }
    }
}

#[inline]
fn digits(number: &Decimal, column: &Column) -> Option<i128> {
    number.unscaled_at(scale(column)).filter(|digits| digits.unsigned_abs() < 10_u128.pow(PRECISION))
}

#[cold]
fn unfit(value: &Value<'_>, column: &Column) -> Box<Unfit> {
    let (after, before) = (scale(column), PRECISION - scale(column));
    let detail = match (value, column.ty) {
        (Value::Decimal(number), Type::Decimal) => format!(
            "{number} does not fit this Parquet column, which has {before} digits before the point and \
             {after} after; set the column's `scale`, or write CSV or JSON Lines"
        ),
        _ => format!("the value is not of the column's type, {:?}", column.ty),
    };
    Box::new(Unfit { column: column.name.clone(), detail })
}

fn field(column: &Column) -> Result<types::Type, ParquetError> {
    let (physical, logical) = match column.ty {
        Type::Text => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        Type::Blob => (Physical::BYTE_ARRAY, None),
        Type::Bigint => (Physical::INT64, None),
        Type::Double => (Physical::DOUBLE, None),
        Type::Boolean => (Physical::BOOLEAN, None),
        Type::Timestamp => (Physical::INT64, Some(LogicalType::timestamp(true, TimeUnit::NANOS))),
        Type::Date => (Physical::INT32, Some(LogicalType::Date)),
        Type::Time => (Physical::INT64, Some(LogicalType::time(false, TimeUnit::NANOS))),
        Type::Uuid => (Physical::FIXED_LEN_BYTE_ARRAY, Some(LogicalType::Uuid)),
        Type::Decimal => (
            Physical::FIXED_LEN_BYTE_ARRAY,
            Some(LogicalType::decimal(scale(column) as i32, PRECISION as i32)),
        ),
    };
    let field = types::Type::primitive_type_builder(&column.name, physical)
        .with_repetition(Repetition::OPTIONAL)
        .with_logical_type(logical);
    match column.ty {
        Type::Decimal => {
            field.with_length(16).with_precision(PRECISION as i32).with_scale(scale(column) as i32)
        }
        Type::Uuid => field.with_length(16),
        _ => field,
    }
    .build()
}

struct PageBuilder {
    ty: Type,
    values: Vec<u8>,
    null_rows: Vec<usize>,
}

impl PageBuilder {
    fn new(ty: Type, capacity: usize) -> Self {
        Self { ty, values: Vec::with_capacity(capacity), null_rows: Vec::new() }
    }

    /// Takes this column's cell from the front of `encoded`, and returns the rest.
    #[inline]
    fn take<'a>(&mut self, encoded: &'a [u8], row: usize) -> &'a [u8] {
        let cell = &encoded[1..];
        if encoded[0] == 0 {
            self.null_rows.push(row);
            return cell;
        }
        match self.ty {
            Type::Boolean => self.copy(cell, 1),
            Type::Date => self.copy(cell, 4),
            Type::Bigint | Type::Double | Type::Timestamp | Type::Time => self.copy(cell, 8),
            Type::Decimal | Type::Uuid => self.copy(cell, 16),
            Type::Text | Type::Blob => {
                self.copy(cell, 4 + u32::from_le_bytes([cell[0], cell[1], cell[2], cell[3]]) as usize)
            }
        }
    }

    #[inline(always)]
    fn copy<'a>(&mut self, cell: &'a [u8], bytes: usize) -> &'a [u8] {
        let (value, rest) = cell.split_at(bytes);
        self.values.extend_from_slice(value);
        rest
    }

    fn finish(self, rows: usize, compressor: &mut snap::raw::Encoder) -> Page {
        let bounds = match self.ty {
            Type::Bigint | Type::Timestamp | Type::Time => {
                Bounds::of(self.values.as_chunks().0.iter().map(|value| i64::from_le_bytes(*value)))
            }
            Type::Date => {
                Bounds::of(self.values.as_chunks().0.iter().map(|value| i32::from_le_bytes(*value).into()))
            }
            _ => Bounds::EMPTY,
        };
        let mut page = self.definition_levels(rows);
        if self.ty == Type::Boolean {
            let bits = |eight: &[u8]| eight.iter().rfold(0, |byte, bit| byte << 1 | bit);
            page.extend(self.values.chunks(8).map(bits));
        } else {
            page.extend_from_slice(&self.values);
        }
        let compressed = compressor.compress_vec(&page).expect("a page is far below Snappy's limit of 4 GiB");
        // A copy of the exact size, because a row group holds on to its pages.
        let compressed = Bytes::copy_from_slice(&compressed);
        Page { compressed, uncompressed_bytes: page.len(), nulls: self.null_rows.len() as u64, bounds }
    }

    /// Which rows have a value: the length of what follows, then one run, or one bit for each row.
    fn definition_levels(&self, rows: usize) -> Vec<u8> {
        let (header, bytes) = match self.null_rows.is_empty() {
            true => (rows << 1, vec![1]),
            false => {
                let mut bits = vec![0xff; rows.div_ceil(8)];
                self.null_rows.iter().for_each(|row| bits[row / 8] &= !(1 << (row % 8)));
                (bits.len() << 1 | 1, bits)
            }
        };
        let header = header.encode_var_vec();
        [&((header.len() + bytes.len()) as u32).to_le_bytes()[..], &header, &bytes].concat()
    }
}
