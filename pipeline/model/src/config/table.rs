//! A table: which messages fill it, its columns and its identity.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};

use super::{Delimiter, Limit, Period, Secret};
use crate::short_form;

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Table {
    /// The feed whose messages fill the table.
    pub feed: Option<String>,
    /// Replaces `feed` where sources of different shape fill one table.
    pub inputs: Vec<Input>,
    /// Fields of the whole message, with the values that they may have. `*` stands for any text, and `null` for a missing field.
    #[serde(rename = "match")]
    pub matches: IndexMap<String, Vec<String>>,
    /// Paths of arrays, or the count tag of a FIX group. Each element makes a row.
    pub each: Vec<String>,
    /// The columns, by name and in order.
    pub columns: IndexMap<String, Column>,
    /// An SQL condition that a row must meet.
    #[serde(rename = "where")]
    pub filter: Option<String>,
    /// The columns that rows are looked up by.
    pub key: Vec<String>,
    /// The timestamp or date column that orders the rows of a key.
    pub time: Option<String>,
    /// The columns that tell events apart within a key and a millisecond: `sequence` by default, else the message's id.
    pub id: Vec<String>,
    /// Numbers that count up by one per key. They identify rows and show gaps.
    pub sequence: Option<Sequence>,
    /// When the venue starts counting again.
    pub resets: Option<Resets>,
    /// Where missing sequence numbers can be fetched.
    pub backfill: Option<Backfill>,
    /// `reconnect` subscribes again after a gap, so that the venue sends a fresh snapshot.
    pub on_gap: Option<OnGap>,
    /// Columns that order the rows of one instant in `feedlog query`.
    pub order: Vec<String>,
    /// The span of time in one CQL partition: `1h` by default, or `none`.
    pub bucket: Option<Limit>,
    /// A row expires at its time plus this.
    pub ttl: Option<Period>,
    /// Publishes each stored row to the topic `NAME.TABLE.stored`.
    pub notify: bool,
    /// The name of a step, registered by an embedding program, that takes this table's rows.
    pub step: Option<String>,
    /// Where `feedlog run` writes the table.
    pub file: Option<String>,
    /// `false` leaves the names out of a CSV file.
    pub header: Option<bool>,
    /// The sign between the fields of a CSV file, or `tab`.
    pub delimiter: Option<Delimiter>,
    /// The columns that order the file. A `-` in front reverses one.
    pub sort: Vec<String>,
    /// Leave text that a spreadsheet would run as a formula as it is.
    pub verbatim: bool,
    /// `keep` passes the CSV columns that are not named through to the file, as text.
    pub rest: Rest,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Rest {
    #[default]
    Drop,
    Keep,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Input {
    /// The feed that this input reads.
    pub feed: String,
    /// Replaces the table's.
    #[serde(default, rename = "match")]
    pub matches: IndexMap<String, Vec<String>>,
    /// Replaces the table's.
    #[serde(default)]
    pub each: Vec<String>,
    /// These replace the table's of the same name, but keep their `type` and `default`.
    #[serde(default)]
    pub columns: IndexMap<String, Column>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(remote = "Self", deny_unknown_fields)]
#[schemars(!remote, extend("short" = "type"))]
pub struct Column {
    /// A JSON path, a FIX tag, a CSV column or a `$` field. The column's name by default.
    pub from: Option<String>,
    /// `text` by default, or the type of `expr`.
    #[serde(rename = "type")]
    pub kind: Option<Type>,
    /// Stands in for a missing value. `null` says that a CSV file may lack the column.
    #[serde(default, deserialize_with = "null_as_empty")]
    pub default: Option<String>,
    /// An SQL expression over the other columns, instead of `from`.
    pub expr: Option<String>,
    /// What a number counts when it stands for a timestamp, date or time.
    pub unit: Option<Unit>,
    /// A strftime pattern, or for a blob `hex` or `base64`.
    pub format: Option<String>,
    /// Where local times are local: a name or an offset.
    pub zone: Option<String>,
    /// The mark between groups of three digits.
    pub thousands: Option<char>,
    /// The digits after the point that a division keeps.
    pub scale: Option<u32>,
    /// False for a helper column.
    pub store: Option<bool>,
}

fn null_as_empty<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Option::deserialize(deserializer).map(|text| Some(text.unwrap_or_default()))
}

short_form!(Column, |text: String| {
    let kind: Result<_, crate::yaml::Error> = Type::deserialize(text.into_deserializer());
    kind.map(|kind| Column { kind: Some(kind), ..Column::default() })
});

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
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

impl Type {
    /// The name in pipeline files, which is also CQL's.
    pub fn name(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Bigint => "bigint",
            Self::Decimal => "decimal",
            Self::Double => "double",
            Self::Boolean => "boolean",
            Self::Timestamp => "timestamp",
            Self::Date => "date",
            Self::Time => "time",
            Self::Uuid => "uuid",
            Self::Blob => "blob",
        }
    }
}

impl std::fmt::Display for Type {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    S,
    Ms,
    Us,
    Ns,
}

/// A column that counts up by one per key, or the range of numbers that a whole message stands for.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(remote = "Self", deny_unknown_fields)]
#[schemars(!remote, extend("short" = "last"))]
pub struct Sequence {
    /// The column or path of the first number that the message stands for.
    pub first: Option<String>,
    /// The last number of the message before.
    pub prev: Option<String>,
    /// The column or path of the last number that the message stands for.
    pub last: String,
}

short_form!(Sequence, |last| Ok::<_, String>(Sequence { first: None, prev: None, last }));

/// When a venue starts counting again.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(remote = "Self", default, deny_unknown_fields)]
#[schemars(!remote, extend("short" = "column"))]
pub struct Resets {
    /// A time of day.
    pub daily: Option<String>,
    /// A day and a time of day, such as `sunday 17:00`.
    pub weekly: Option<String>,
    /// Single occasions.
    pub at: Vec<String>,
    /// Where these times are local: a name or an offset. UTC by default.
    pub zone: Option<String>,
    /// A column, such as a session's id, whose value changes with each reset.
    pub column: Option<String>,
}

short_form!(Resets, |text: String| Ok::<_, String>(match text.as_str() {
    "daily" => Resets { daily: Some("00:00".into()), ..Resets::default() },
    _ => Resets { column: Some(text), ..Resets::default() },
}));

/// What a gap in a table's sequence sets off.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnGap {
    /// The feed subscribes again, so that the venue sends a fresh snapshot.
    Reconnect,
}

/// Where missing sequence numbers can be fetched, and how the JSON reply becomes rows.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Backfill {
    /// A template for one page.
    pub url: Secret,
    /// Sent with every request.
    #[serde(default)]
    pub headers: IndexMap<String, Secret>,
    /// The most numbers that one request may ask for.
    pub page: Option<u32>,
    /// The shortest time between two requests.
    pub every: Option<Period>,
    /// The feed whose topic carries the replies: the table's first by default.
    pub feed: Option<String>,
    /// Fields that the reply must have.
    #[serde(default, rename = "match")]
    pub matches: IndexMap<String, Vec<String>>,
    /// Paths of the reply's arrays of rows.
    #[serde(default)]
    pub each: Vec<String>,
    /// These override the table's. A key column that is not here takes the key that was asked for.
    #[serde(default)]
    pub columns: IndexMap<String, Column>,
}

impl Table {
    pub fn reads(&self, feed: &str) -> bool {
        self.feed.as_deref() == Some(feed) || self.inputs.iter().any(|input| input.feed == feed)
    }

    /// The feed whose topic carries this table's backfill replies, if it has any.
    pub fn backfill_feed(&self) -> Option<&str> {
        let first = self.feed.as_deref().or(self.inputs.first().map(|input| input.feed.as_str()));
        self.backfill.as_ref()?.feed.as_deref().or(first)
    }
}
