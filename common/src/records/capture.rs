//! When a feed that cannot resend was being captured. Blind time is what these leave uncovered.

use serde::{Deserialize, Serialize};

use crate::kafka::Record;

/// One leg of one sub-flow was subscribed for this whole interval, and Kafka has all that it received in it.
///
/// Ingest writes it again with a later end about once a second, so a crash needs no farewell.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Capture {
    pub feed: String,
    pub subflow: u32,
    /// How many sub-flows the feed had then.
    pub subflows: u32,
    pub leg: u32,
    /// Nanoseconds since 1970, by the ingest host's clock.
    pub from_ns: i64,
    pub to_ns: i64,
}

impl Record for Capture {
    const KIND: &'static str = "capture";

    fn key(&self) -> String {
        format!("{}/{}/{}/{}", self.feed, self.subflow, self.leg, self.from_ns)
    }
}
