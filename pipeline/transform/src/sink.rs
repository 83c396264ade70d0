//! Where the results of a message go.
//!
//! Every message causes at least one call of `row`, `reject` or `unwanted`. A table is named by its
//! position in [`crate::Plan::tables`], which is its position in the pipeline file.

use std::fmt;

use crate::{Fault, Reason, Value};

/// Takes the results of [`crate::Transformer::apply`], in the message's order.
pub trait Sink {
    /// One row, with a value or null for each stored column. `element` is unique among the rows
    /// and rejections that this message gives this table; see [`crate::element`].
    fn row(&mut self, table: usize, values: &[Value<'_>], element: &[u8]);

    /// A row, or a whole message, that cannot be stored. Its siblings still arrive.
    fn reject(&mut self, reject: Reject);

    /// Something that the pipeline file says to leave out.
    fn unwanted(&mut self, _why: Unwanted) {}

    /// Sequence numbers that are accounted for once this message's rows are stored.
    fn covered(&mut self, _covered: Covered<'_>) {}
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reject {
    /// `None` where the whole message is rejected, for every table.
    pub table: Option<usize>,
    /// Empty for a whole message.
    pub element: Vec<u8>,
    pub column: Option<String>,
    pub reason: Reason,
    /// The cause and, where there is one, the setting that settles it. Quoted input is escaped.
    pub detail: String,
}

impl Reject {
    pub(crate) fn message(fault: Fault) -> Self {
        let (reason, detail) = (fault.reason(), fault.detail().to_owned());
        Self { table: None, element: Vec::new(), column: None, reason, detail }
    }

    pub(crate) fn row(table: usize, element: &[u8], column: Option<&str>, fault: Fault) -> Self {
        let column = column.map(str::to_owned);
        Self { table: Some(table), element: element.to_owned(), column, ..Self::message(fault) }
    }
}

impl fmt::Display for Reject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.column {
            Some(column) => write!(f, "column {column:?}: {}", self.detail),
            None => f.write_str(&self.detail),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unwanted {
    /// A blank message, or one that the feed's `ignore` lists.
    Ignored,
    /// No table's `match` took the message.
    NoMatch,
    /// The message has no element where this table's `each` looks.
    NoElements { table: usize },
    /// This table's `where` dropped a row, or its step emitted nothing for one.
    Where { table: usize },
}

/// The numbers `first..=last` of one key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Covered<'a> {
    pub table: usize,
    /// The values of the table's key columns.
    pub key: &'a [Value<'a>],
    /// Which count of the venue these numbers belong to: 0 without `resets`, else the second since
    /// 1970 of the reset before the row's time, or a number that stands for the `resets` column's value.
    pub epoch: i64,
    pub first: i64,
    pub last: i64,
    /// `None` in a table without `time`.
    pub time_ns: Option<i64>,
}
