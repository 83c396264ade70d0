//! A table: which messages fill it, its columns and its identity.

use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::IntoDeserializer;

use super::{Limit, Period};
use crate::short_form;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Table {
    pub feed: Option<String>,
    pub inputs: Vec<Input>,
    #[serde(rename = "match")]
    pub matches: IndexMap<String, Vec<String>>,
    pub each: Vec<String>,
    pub columns: IndexMap<String, Column>,
    #[serde(rename = "where")]
    pub filter: Option<String>,
    pub key: Vec<String>,
    pub time: Option<String>,
    pub id: Vec<String>,
    pub order: Vec<String>,
    pub bucket: Option<Limit>,
    pub ttl: Option<Period>,
    pub notify: bool,
    /// Where `feedlog run` writes the table.
    pub file: Option<String>,
    pub header: Option<bool>,
    pub delimiter: Option<char>,
    pub sort: Vec<String>,
    /// Leave text that a spreadsheet would run as a formula as it is.
    pub verbatim: bool,
    pub rest: Rest,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Rest {
    #[default]
    Drop,
    Keep,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Input {
    pub feed: String,
    #[serde(default, rename = "match")]
    pub matches: IndexMap<String, Vec<String>>,
    #[serde(default)]
    pub each: Vec<String>,
    #[serde(default)]
    pub columns: IndexMap<String, Column>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(remote = "Self", deny_unknown_fields)]
pub struct Column {
    pub from: Option<String>,
    #[serde(rename = "type")]
    pub kind: Option<Type>,
    pub default: Option<String>,
    pub expr: Option<String>,
}

short_form!(Column, |text: String| {
    let kind: Result<_, crate::yaml::Error> = Type::deserialize(text.into_deserializer());
    kind.map(|kind| Column { kind: Some(kind), ..Column::default() })
});

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Type {
    Text,
    Bigint,
    Decimal,
    Double,
    Boolean,
    Timestamp,
    Date,
    Time,
    Uuid,
    Blob,
}
