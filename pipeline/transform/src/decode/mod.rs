//! Decoders: each finds, in one pass over a message, the fields that the tables asked for.

pub(crate) mod csv;
pub(crate) mod fix;
pub(crate) mod json;
pub(crate) mod shape;
pub(crate) mod tree;

use crate::Value;
use crate::fault::{Fault, Reason};
use crate::read::Reader;

/// Where a decoder leaves a wanted field.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Field {
    /// How many arrays lie between the message and the field.
    pub level: usize,
    /// Its position among the fields wanted from an element of that level.
    pub slot: usize,
}

/// The fields that one row can see.
pub(crate) trait Fields<'a> {
    /// The field's text, where reading it needs nothing but that.
    fn plain(&self, _field: Field) -> Option<&'a str> {
        None
    }

    fn decimal_comma(&self) -> Option<bool> {
        None
    }

    /// A field that the message lacks is null.
    fn read(&self, field: Field, reader: &Reader) -> Result<Value<'a>, Fault>;

    /// The element's position in its array.
    fn index(&self) -> usize {
        0
    }

    /// The element's name, if it is a member of an object.
    fn key(&self) -> &'a str {
        ""
    }
}

/// A message with no fields: a `raw` one, or the row that a step emitted.
pub(crate) struct NoFields;

impl<'a> Fields<'a> for NoFields {
    fn read(&self, _: Field, _: &Reader) -> Result<Value<'a>, Fault> {
        Ok(Value::Null)
    }
}

#[inline(always)]
pub(crate) fn utf8<'a>(bytes: &'a [u8], remedy: &str) -> Result<&'a str, Fault> {
    simdutf8::basic::from_utf8(bytes).map_err(|_| not_utf8(bytes, remedy))
}

#[cold]
fn not_utf8(bytes: &[u8], remedy: &str) -> Fault {
    let valid = bytes.utf8_chunks().next().map_or(0, |chunk| chunk.valid().len());
    Fault::new(Reason::Malformed, format!("byte {} is not UTF-8{remedy}", valid + 1))
}
