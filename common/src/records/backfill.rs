//! Asking a venue for missing rows. The processor writes requests and ingest answers them.

use serde::{Deserialize, Serialize};

use crate::kafka::Record;

/// Sequence numbers `first` to `last`, both included, are missing. It is deleted when they no longer are.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct BackfillRequest {
    pub table: String,
    /// The values of the table's key columns, as text.
    pub key: Vec<String>,
    pub epoch: i64,
    pub first: i64,
    pub last: i64,
}

impl Record for BackfillRequest {
    const KIND: &'static str = "backfill-request";

    fn key(&self) -> String {
        format!("{}/{}/{}/{}/{}", self.table, serde_json::json!(self.key), self.epoch, self.first, self.last)
    }
}

/// Kafka has all that the venue gave for a request. What is missing after that, the venue does not have.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct BackfillAnswer {
    pub request: BackfillRequest,
    /// Nanoseconds since 1970.
    pub answered_ns: i64,
}

impl Record for BackfillAnswer {
    const KIND: &'static str = "backfill-answer";

    fn key(&self) -> String {
        self.request.key()
    }
}
