//! Losses that are on record, and an operator's word that one is known.

use serde::{Deserialize, Serialize};

use crate::kafka::Record;

/// Retention deleted offsets `first` to `last`, both included, before they were consumed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Overrun {
    pub feed: String,
    pub partition: i32,
    pub first: i64,
    pub last: i64,
}

impl Record for Overrun {
    const KIND: &'static str = "overrun";

    fn key(&self) -> String {
        format!("{}/{}/{}", self.feed, self.partition, self.first)
    }
}

/// A stretch of something that is or may be missing.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Loss {
    /// What the numbers count: a key's sequence, a feed's time in nanoseconds, or a partition's offsets.
    pub scope: String,
    pub first: i64,
    pub last: i64,
}

/// A loss that stays listed and no longer alarms.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Accepted {
    pub loss: Loss,
    pub note: String,
    /// Nanoseconds since 1970.
    pub accepted_ns: i64,
}

impl Accepted {
    pub fn covers(&self, loss: &Loss) -> bool {
        self.loss.scope == loss.scope && self.loss.first <= loss.first && loss.last <= self.loss.last
    }
}

impl Record for Accepted {
    const KIND: &'static str = "accepted";

    fn key(&self) -> String {
        format!("{}/{}/{}", self.loss.scope, self.loss.first, self.loss.last)
    }
}
