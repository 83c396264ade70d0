//! The rejects file: a row for each rejection, with its place, its cause and the record itself.

use std::fmt;

use feedlog_model::Message;
use feedlog_model::config::Type;
use feedlog_transform::{Reject, Value};
use serde::Serialize;

use crate::write::Column;

/// How many rejections a summary shows.
pub(crate) const SHOWN: usize = 5;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Rejected {
    pub feed: String,
    /// The file's name, or a live feed's URL.
    pub file: String,
    /// Where the record starts in its file.
    pub line: Option<u64>,
    /// `None` where the whole message is rejected.
    pub table: Option<String>,
    pub column: Option<String>,
    /// A word to group by, the same as a dead letter's.
    pub kind: &'static str,
    pub reason: String,
}

impl Rejected {
    pub(crate) fn new(message: &Message<'_>, table: Option<String>, reject: Reject) -> Self {
        Self {
            feed: message.context.feed.clone(),
            file: message.context.source.clone(),
            line: message.id.line(),
            table,
            column: reject.column,
            kind: reject.reason.as_str(),
            reason: reject.detail,
        }
    }

    pub(crate) fn columns() -> [Column; 8] {
        ["file", "line", "column", "reason", "kind", "feed", "table", "record"].map(|name| Column {
            name: name.into(),
            ty: if name == "line" { Type::Bigint } else { Type::Text },
            scale: None,
        })
    }

    pub(crate) fn row<'a>(&'a self, record: Option<&'a str>) -> [Value<'a>; 8] {
        [
            self.file.as_str().into(),
            self.line.map(|line| line as i64).into(),
            self.column.as_deref().into(),
            self.reason.as_str().into(),
            self.kind.into(),
            self.feed.as_str().into(),
            self.table.as_deref().into(),
            record.into(),
        ]
    }
}

impl fmt::Display for Rejected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = if self.file.is_empty() { &self.feed } else { &self.file };
        write!(f, "{}", place.escape_debug())?;
        if let Some(line) = self.line {
            write!(f, ", line {line}")?;
        }
        if let Some(column) = &self.column {
            write!(f, ", column {column:?}")?;
        }
        write!(f, ": {}", self.reason)
    }
}
