//! What `verify` found. Its JSON form is what `feedlog verify --json` prints.

use std::collections::BTreeMap;

use feedlog_transform::Value;
use serde::{Serialize, Serializer};

/// Nanoseconds since 1970, shown in RFC 3339.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub i64);

impl std::fmt::Display for Time {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        Value::Timestamp(self.0).fmt(f)
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Report {
    /// Nothing is missing, unknown or waiting, apart from losses that were accepted.
    pub complete: bool,
    /// All that was received before this time is accounted for. `None` where no such time is known.
    pub complete_through: Option<Time>,
    /// The same for each table alone.
    pub tables_complete_through: BTreeMap<String, Option<Time>>,
    pub gaps: Vec<Gap>,
    /// Places where a count starts over without `resets`: from `first` it went to `last`.
    pub unknown: Vec<Gap>,
    pub blind: Vec<Blind>,
    /// Blind intervals in which, as the sequences prove, nothing was missed.
    pub cleared: Vec<Blind>,
    /// Feeds that cannot resend and have no record of ever being captured.
    pub never_captured: Vec<String>,
    pub overruns: Vec<Overrun>,
    /// What FIX counterparties gap-filled, or a reset destroyed. It may have been heartbeats only.
    pub skipped: Vec<Skipped>,
    /// Feeds whose processors have not reached the end of the log.
    pub behind: Vec<Behind>,
    pub dead_letters: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deep: Option<Comparison>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Gap {
    pub table: String,
    /// The values of the key columns, with commas between.
    pub key: String,
    pub epoch: i64,
    pub first: i64,
    pub last: i64,
    /// The times of the rows on either side.
    pub from: Option<Time>,
    pub to: Option<Time>,
    pub backfill: Option<Backfill>,
    pub accepted: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Backfill {
    Requested,
    /// The venue answered and did not have it.
    Unavailable,
}

#[derive(Debug, Clone, Serialize)]
pub struct Blind {
    pub feed: String,
    pub from: Time,
    pub to: Time,
    /// The feed is still not being captured.
    pub ongoing: bool,
    pub accepted: bool,
}

#[derive(Debug, Clone, Serialize)]
pub struct Overrun {
    pub feed: String,
    pub partition: i32,
    pub first: i64,
    pub last: i64,
    pub accepted: bool,
}

#[derive(Debug, Clone, Serialize)]
pub struct Skipped {
    pub feed: String,
    /// When this count started from 1.
    pub epoch: Time,
    pub first: u64,
    /// `None` where a reset ended the count.
    pub last: Option<u64>,
    /// The last time that nothing was missing, and when they were given up.
    pub from: Option<Time>,
    pub to: Time,
    pub accepted: bool,
}

#[derive(Debug, Clone, Serialize)]
pub struct Behind {
    pub feed: String,
    pub messages: i64,
}

/// The log's rows, compared with the tables.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Comparison {
    /// Rows derived from the log, copies included.
    pub rows: u64,
    pub missing: u64,
    pub different: u64,
    pub repaired: u64,
    /// The first few of those missing or different.
    pub examples: Vec<String>,
}

impl Report {
    pub(super) fn is_complete(&self) -> bool {
        self.gaps.iter().chain(&self.unknown).all(|gap| gap.accepted)
            && self.blind.iter().all(|blind| blind.accepted)
            && self.overruns.iter().all(|overrun| overrun.accepted)
            && self.skipped.iter().all(|skipped| skipped.accepted)
            && self.never_captured.is_empty()
            && self.behind.is_empty()
            && self.dead_letters == 0
            && self.deep.as_ref().is_none_or(Comparison::is_whole)
    }
}

impl Comparison {
    pub(super) fn is_whole(&self) -> bool {
        self.missing + self.different == self.repaired
    }
}
