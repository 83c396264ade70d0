//! What a table's rows look like to whoever stores them.

use std::time::Duration;

use crate::value::DAY_NS;
use crate::{JsonRows, Type, Value};

/// A compiled table. Every `usize` here is a position in `columns`, and so in each row.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TableSchema {
    pub name: String,
    /// The stored columns. Helper columns are not here.
    pub columns: Vec<ColumnSchema>,
    /// Never null in a row; nor are `time`, `id` and the sequence's columns.
    pub key: Vec<usize>,
    /// A timestamp or a date: see [`Self::time_ns`].
    pub time: Option<usize>,
    /// Without any column that is already in `key` or is `time`.
    pub id: Vec<usize>,
    pub identity: Identity,
    pub order: Vec<usize>,
    pub sequence: Option<SequenceColumns>,
    /// `None` for one bucket per key, as in every table without `time`.
    pub bucket: Option<Duration>,
    pub ttl: Option<Duration>,
    pub notify: bool,
    /// The feeds that fill the table directly, each once.
    pub feeds: Vec<String>,
    /// For each input, its name and a canonical text of everything that feeds the primary key. If the
    /// text under a name changes, a replay would store the same events a second time.
    pub fingerprints: Vec<(String, String)>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ColumnSchema {
    pub name: String,
    pub ty: Type,
}

/// What tells apart the events of one key and time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Identity {
    /// The `id` columns.
    Columns,
    /// The `id` columns, which all rows of a message share, and then the element's path.
    ColumnsAndElement,
    /// The message's id and then the element's path. `id` is empty.
    Message,
}

/// The bigint columns that hold a table's sequence.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SequenceColumns {
    /// Each row has its own number.
    Counter(usize),
    /// The message stands for `first` to `last`.
    Range { first: usize, last: usize },
    /// The message stands for everything after `prev`, up to `last`.
    Chain { prev: usize, last: usize },
}

impl SequenceColumns {
    /// The column of the row's, or its message's, highest number.
    pub fn last(self) -> usize {
        match self {
            Self::Counter(last) | Self::Range { last, .. } | Self::Chain { last, .. } => last,
        }
    }

    pub(crate) fn both(self) -> [usize; 2] {
        match self {
            Self::Counter(only) => [only, only],
            Self::Range { first: other, last } | Self::Chain { prev: other, last } => [other, last],
        }
    }
}

impl TableSchema {
    /// Writes this table's rows as lines of JSON.
    pub fn json_rows(&self) -> JsonRows {
        JsonRows::new(self.columns.iter().map(|column| &column.name))
    }

    /// The position of the column with this name.
    pub fn column(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.name == name)
    }

    /// The row's time in nanoseconds since 1970; a date counts from its midnight in UTC.
    #[inline]
    pub fn time_ns(&self, row: &[Value<'_>]) -> Option<i64> {
        match row[self.time?] {
            Value::Timestamp(ns) => Some(ns),
            Value::Date(days) => i64::from(days).checked_mul(DAY_NS),
            _ => None,
        }
    }
}
