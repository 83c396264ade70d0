//! Fills serde types from a [`Node`]. A single value stands for a list of one, and errors carry their place.

use std::fmt::Display;

use serde::de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, Visitor};

use super::{Content, Node};
use crate::problem::{Problem, suggest};

impl Node {
    pub(super) fn read<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        T::deserialize(self).map_err(|Error(problem)| problem)
    }

    fn scalar<T: std::str::FromStr>(&self, expected: &str) -> Result<T, Error> {
        match &self.content {
            Content::Scalar { text, .. } => text.parse().map_err(|_| self.mismatch(expected)),
            _ => Err(self.mismatch(expected)),
        }
    }

    fn mismatch(&self, expected: &str) -> Error {
        let found = match &self.content {
            Content::Null => "nothing".to_owned(),
            Content::Scalar { written, .. } => format!("`{written}`"),
            Content::List(_) => "a list".to_owned(),
            Content::Map(_) => "keys and values (text that starts with `{` needs quotes)".to_owned(),
        };
        de::Error::custom(format!("expected {expected}, found {found}"))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{}", .0.message)]
pub(crate) struct Error(Problem);

impl Error {
    fn under(mut self, key: impl Display) -> Self {
        self.0.place.insert(0, key.to_string());
        self
    }
}

impl de::Error for Error {
    fn custom<T: Display>(message: T) -> Self {
        Self(Problem { place: Vec::new(), line: None, message: message.to_string() })
    }

    fn unknown_field(key: &str, valid: &'static [&'static str]) -> Self {
        Self::custom(format!("unknown key `{key}`; {}", suggest(key, valid.iter().copied())))
    }

    fn unknown_variant(value: &str, valid: &'static [&'static str]) -> Self {
        Self::custom(format!("unknown value `{value}`; {}", suggest(value, valid.iter().copied())))
    }

    fn missing_field(key: &'static str) -> Self {
        Self::custom(format!("`{key}` is missing"))
    }
}

macro_rules! scalars {
    ($($method:ident $visit:ident $expected:literal;)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            visitor.$visit(self.scalar($expected)?)
        }
    )*};
}

impl<'de> de::Deserializer<'de> for &Node {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.content {
            Content::Null => visitor.visit_unit(),
            Content::Scalar { text, .. } => visitor.visit_str(text),
            Content::List(_) => self.deserialize_seq(visitor),
            Content::Map(_) => self.deserialize_map(visitor),
        }
    }

    scalars! {
        deserialize_bool visit_bool "true or false";
        deserialize_u8 visit_u8 "a whole number from 0 to 255";
        deserialize_u16 visit_u16 "a whole number from 0 to 65535";
        deserialize_u32 visit_u32 "a whole number, 0 or more";
        deserialize_u64 visit_u64 "a whole number, 0 or more";
        deserialize_i16 visit_i16 "a small whole number";
        deserialize_i32 visit_i32 "a whole number";
        deserialize_i64 visit_i64 "a whole number";
        deserialize_f64 visit_f64 "a number";
        deserialize_char visit_char "one character";
        deserialize_str visit_string "text";
        deserialize_string visit_string "text";
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.content {
            Content::Null => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let (items, listed) = match &self.content {
            Content::Null => (&[][..], false),
            Content::List(items) => (items.as_slice(), true),
            _ => (std::slice::from_ref(self), false),
        };
        visitor.visit_seq(Items { items: items.iter().enumerate(), listed })
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.content {
            Content::Null => visitor.visit_map(Entries(&[])),
            Content::Map(entries) => visitor.visit_map(Entries(entries)),
            _ => Err(self.mismatch("keys and values")),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Error> {
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Error> {
        visitor.visit_enum(self.scalar::<String>("a word")?.into_deserializer())
    }

    serde::forward_to_deserialize_any! {
        i8 i128 u128 f32 bytes byte_buf unit unit_struct tuple tuple_struct identifier ignored_any
    }
}

struct Items<'a> {
    items: std::iter::Enumerate<std::slice::Iter<'a, Node>>,
    /// Whether the file has a list here, so that a position is part of an error's place.
    listed: bool,
}

impl<'de> de::SeqAccess<'de> for Items<'_> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, Error> {
        let Some((position, item)) = self.items.next() else { return Ok(None) };
        seed.deserialize(item)
            .map(Some)
            .map_err(|error| if self.listed { error.under(position) } else { error })
    }
}

struct Entries<'a>(&'a [(String, Node)]);

impl<'de> de::MapAccess<'de> for Entries<'_> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, Error> {
        let Some((key, value)) = self.0.first() else { return Ok(None) };
        let node =
            Node { line: value.line, content: Content::Scalar { text: key.clone(), written: key.clone() } };
        seed.deserialize(&node).map(Some).map_err(|error| error.under(key))
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Error> {
        let (key, value) =
            self.0.split_off_first().ok_or_else(|| de::Error::custom("a value without a key"))?;
        seed.deserialize(value).map_err(|error| error.under(key))
    }
}
