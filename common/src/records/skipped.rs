//! Numbered messages that a counterparty did not deliver and never will.

use serde::{Deserialize, Serialize};

use crate::kafka::Record;

/// Messages `first` to `last` of a FIX session, both included. Whether they held data, nobody can tell us.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skipped {
    pub feed: String,
    /// When this count started from 1. All times are nanoseconds since 1970, by the ingest host's clock.
    pub epoch: i64,
    pub first: u64,
    /// `None` where a reset ended the count, so that it is not known how far it had come.
    pub last: Option<u64>,
    /// The last time that nothing was missing, if there was one.
    pub from_ns: Option<i64>,
    /// When they were given up.
    pub to_ns: i64,
}

impl Record for Skipped {
    const KIND: &'static str = "skipped";

    fn key(&self) -> String {
        format!("{}/{}/{}", self.feed, self.epoch, self.first)
    }
}
