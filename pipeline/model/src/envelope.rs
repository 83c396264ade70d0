//! A message and what is known about where it came from.

use std::time::{SystemTime, UNIX_EPOCH};

use crate::MessageId;

/// One message, borrowed from a [`crate::Chunk`] or a Kafka record.
#[derive(Debug, Clone, Copy)]
pub struct Message<'a> {
    /// The feed's bytes, untouched.
    pub bytes: &'a [u8],
    pub id: MessageId,
    /// Nanoseconds since 1970, by the clock of the host that received it.
    pub received_ns: i64,
    pub context: &'a Context,
}

/// What the messages of one connection or file share.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Context {
    pub feed: String,
    /// The host that received them.
    pub host: String,
    /// A file's name, or a URL without credentials and query.
    pub source: String,
    /// Which of the feed's connections, from 0.
    pub subflow: u32,
    /// Which copy of the subscription, from 0.
    pub leg: u32,
    pub origin: Origin,
    pub csv: Option<CsvLayout>,
    /// Why the message was refused. Its bytes are then only its beginning.
    pub refused: Option<String>,
}

/// How a message entered the log.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Origin {
    #[default]
    Live,
    /// From `feedlog load`.
    Load,
    /// A venue's reply to a request for missing rows of this table, whose key has these values as text.
    Backfill { table: String, key: Vec<String> },
}

/// What is needed to read one CSV record without its file.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct CsvLayout {
    /// Empty where the file has no header and the feed names no columns.
    pub names: Vec<String>,
    pub delimiter: u8,
    /// Spaces around an unquoted field are padding.
    pub trim: bool,
    /// `None` where nothing has settled it.
    pub decimal_comma: Option<bool>,
}

/// Nanoseconds since 1970.
pub fn now_ns() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as i64)
}
