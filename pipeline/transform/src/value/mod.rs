//! The typed value of one cell, and the one order that sorts cells everywhere.

pub(crate) mod arithmetic;
mod decimal;
mod text;

use std::borrow::Cow;
use std::cmp::Ordering;

pub use arithmetic::Rounding;
pub use decimal::{Decimal, MAX_DIGITS};
pub use text::JsonRows;

use crate::Type;
use crate::fault::Fault;
use crate::read::Reader;

pub(crate) const SECOND_NS: i64 = 1_000_000_000;
pub(crate) const DAY_NS: i64 = 86_400 * SECOND_NS;

/// One cell. Text and bytes borrow from the message where they can.
///
/// The order is total: bigints and decimals together by value, text and bytes by their bytes, and
/// null after everything.
#[derive(Clone, Debug, Default)]
pub enum Value<'a> {
    #[default]
    Null,
    Text(Cow<'a, str>),
    Bigint(i64),
    Decimal(Decimal),
    Double(f64),
    Boolean(bool),
    /// Nanoseconds since 1970-01-01T00:00:00Z.
    Timestamp(i64),
    /// Days since 1970-01-01.
    Date(i32),
    /// Nanoseconds since midnight.
    Time(i64),
    Uuid([u8; 16]),
    Blob(Cow<'a, [u8]>),
}

impl<'a> Value<'a> {
    /// Reads text as a column of this type with no other setting would. It reads back whatever
    /// [`Self::write_text`] wrote; empty text is null.
    pub fn parse(text: &'a str, ty: Type) -> Result<Self, Fault> {
        Reader::canonical(ty).read(text)
    }

    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// The type, which a null does not have.
    pub fn ty(&self) -> Option<Type> {
        Some(match self {
            Self::Null => return None,
            Self::Text(_) => Type::Text,
            Self::Bigint(_) => Type::Bigint,
            Self::Decimal(_) => Type::Decimal,
            Self::Double(_) => Type::Double,
            Self::Boolean(_) => Type::Boolean,
            Self::Timestamp(_) => Type::Timestamp,
            Self::Date(_) => Type::Date,
            Self::Time(_) => Type::Time,
            Self::Uuid(_) => Type::Uuid,
            Self::Blob(_) => Type::Blob,
        })
    }

    #[inline]
    pub fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    #[inline]
    pub fn as_i64(&self) -> Option<i64> {
        if let Self::Bigint(number) = self { Some(*number) } else { None }
    }

    /// A decimal, or a bigint as one.
    #[inline]
    pub fn as_decimal(&self) -> Option<Decimal> {
        match self {
            Self::Decimal(number) => Some(number.clone()),
            Self::Bigint(number) => Some((*number).into()),
            _ => None,
        }
    }

    /// Any number, as the nearest double.
    pub fn as_f64(&self) -> Option<f64> {
        match self {
            Self::Double(number) => Some(*number),
            Self::Bigint(number) => Some(*number as f64),
            Self::Decimal(number) => Some(number.to_f64()),
            _ => None,
        }
    }

    /// The same value, borrowing this one's text or bytes.
    #[inline]
    pub fn borrowed(&self) -> Value<'_> {
        match self {
            Self::Text(text) => Value::Text(Cow::Borrowed(text)),
            Self::Blob(bytes) => Value::Blob(Cow::Borrowed(bytes)),
            other => other.clone(),
        }
    }

    /// The same value, free of the message that it came from.
    pub fn into_owned(self) -> Value<'static> {
        match self {
            Self::Null => Value::Null,
            Self::Text(text) => Value::Text(text.into_owned().into()),
            Self::Bigint(number) => Value::Bigint(number),
            Self::Decimal(number) => Value::Decimal(number),
            Self::Double(number) => Value::Double(number),
            Self::Boolean(truth) => Value::Boolean(truth),
            Self::Timestamp(ns) => Value::Timestamp(ns),
            Self::Date(days) => Value::Date(days),
            Self::Time(ns) => Value::Time(ns),
            Self::Uuid(bytes) => Value::Uuid(bytes),
            Self::Blob(bytes) => Value::Blob(bytes.into_owned().into()),
        }
    }

    /// An assignment that writes in place. A plain one builds the value on the stack first, in case
    /// dropping the old one unwinds, and copying it from there stalls the processor.
    #[inline(always)]
    pub(crate) fn set(&mut self, value: Self) {
        if !self.is_null() {
            *self = Self::Null;
        }
        std::mem::forget(std::mem::replace(self, value));
    }

    /// Orders values that cannot be compared. Doubles stand apart from the exact numbers, because
    /// comparing through a rounding would not be transitive.
    fn rank(&self) -> u8 {
        match self {
            Self::Boolean(_) => 0,
            Self::Bigint(_) | Self::Decimal(_) => 1,
            Self::Double(_) => 2,
            Self::Timestamp(_) => 3,
            Self::Date(_) => 4,
            Self::Time(_) => 5,
            Self::Text(_) => 6,
            Self::Uuid(_) => 7,
            Self::Blob(_) => 8,
            Self::Null => 9,
        }
    }
}

impl Ord for Value<'_> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Text(left), Self::Text(right)) => left.cmp(right),
            (Self::Bigint(left), Self::Bigint(right))
            | (Self::Timestamp(left), Self::Timestamp(right))
            | (Self::Time(left), Self::Time(right)) => left.cmp(right),
            (Self::Decimal(left), Self::Decimal(right)) => left.cmp(right),
            (Self::Decimal(left), Self::Bigint(right)) => left.cmp(&(*right).into()),
            (Self::Bigint(left), Self::Decimal(right)) => Decimal::from(*left).cmp(right),
            // Adding zero makes -0 equal to 0.
            (Self::Double(left), Self::Double(right)) => (left + 0.0).total_cmp(&(right + 0.0)),
            (Self::Boolean(left), Self::Boolean(right)) => left.cmp(right),
            (Self::Date(left), Self::Date(right)) => left.cmp(right),
            (Self::Uuid(left), Self::Uuid(right)) => left.cmp(right),
            (Self::Blob(left), Self::Blob(right)) => left.cmp(right),
            _ => self.rank().cmp(&other.rank()),
        }
    }
}

impl PartialOrd for Value<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Value<'_> {}

macro_rules! value_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl<'a> From<$source> for Value<'a> {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

value_from!(&'a str => Text, String => Text, i64 => Bigint, Decimal => Decimal, f64 => Double, bool => Boolean);

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
