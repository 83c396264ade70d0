//! A dead letter's Kafka record: a stored format.
//!
//! The value is the message's bytes and the `feedlog` header its envelope, so it can be processed again as
//! it is. The key is its id, and the `feedlog-dead-letter` header is a [`Note`] in JSON.

use std::sync::Arc;

use feedlog_common::kafka::Outgoing;
use feedlog_model::id::hash_parts;
use feedlog_model::{Message, header};
use feedlog_transform::{Reject, element};
use serde::{Deserialize, Serialize};

use crate::store::Store;

pub(crate) const HEADER: &str = "feedlog-dead-letter";
pub(crate) const VERSION: u32 = 1;
/// The kind of a row that is well formed and more than the database or Kafka takes.
const UNFIT: &str = "unfit";
/// Each dead letter holds the whole message, so a large one with many bad elements gets only as many as fit
/// in this. The last says how many more there are, and a redrive tries them all.
const COPIES_BYTES: usize = 4 << 20;
const DETAIL_BYTES: usize = 2000;

/// Where a message stands in the log.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub topic: String,
    pub partition: i32,
    pub offset: i64,
}

/// Why a message, or one row of it, is not stored.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    pub version: u32,
    pub feed: String,
    pub message_id: String,
    /// The file or URL. Two files that begin alike share their first ids, and may still give different rows.
    pub source: String,
    /// Nanoseconds since 1970.
    pub received_ns: i64,
    /// `None` where the whole message is at fault.
    pub table: Option<String>,
    /// The path of the element within the message.
    pub element: String,
    pub column: Option<String>,
    /// One word, to group by.
    pub kind: String,
    pub reason: String,
    /// Further elements of this message that failed for this table and have no dead letter of their own.
    pub more: usize,
    pub origin: Place,
}

impl Note {
    /// What tells its message from the others of the feed.
    pub(crate) fn message(&self) -> (&str, &str) {
        (&self.message_id, &self.source)
    }
}

/// A dead letter to be.
#[derive(Debug, Clone)]
pub(crate) struct Failure {
    /// The position of the message among the records.
    pub message: usize,
    pub table: Option<usize>,
    element: Vec<u8>,
    column: Option<String>,
    kind: &'static str,
    pub detail: String,
}

impl Failure {
    pub fn rejected(message: usize, Reject { table, element, column, reason, detail }: Reject) -> Self {
        Self { message, table, element, column, kind: reason.as_str(), detail }
    }

    pub fn unfit(message: usize, table: usize, element: &[u8], detail: String) -> Self {
        Self { message, table: Some(table), element: element.to_vec(), column: None, kind: UNFIT, detail }
    }

    pub fn is_unfit(&self) -> bool {
        self.kind == UNFIT
    }
}

/// The dead letters for one message's failures in one table.
pub(crate) fn records(
    store: &Store,
    message: &Message<'_>,
    origin: &Place,
    failures: &[Failure],
) -> Vec<Outgoing> {
    let topic: Arc<str> = store.kafka.dead_letter_topic().name.into();
    let envelope = header::Encoder::new(message.context).encode(message.id, message.received_ns).to_vec();
    let count = (COPIES_BYTES / (message.bytes.len() + envelope.len())).clamp(1, failures.len());
    let record = |(position, failure): (usize, &Failure)| {
        let table = failure.table.map(|table| store.tables[table].layout.schema.name.clone());
        let feed = message.context.feed.clone();
        let identity = [
            feed.as_bytes(),
            message.id.as_bytes(),
            message.context.source.as_bytes(),
            table.as_deref().unwrap_or("").as_bytes(),
            &failure.element,
        ];
        let key = format!("{:032x}", hash_parts(&identity)).into_bytes();
        let note = Note {
            version: VERSION,
            feed,
            message_id: message.id.to_string(),
            source: message.context.source.clone(),
            received_ns: message.received_ns,
            table,
            element: element::describe(&failure.element),
            column: failure.column.clone(),
            kind: failure.kind.to_owned(),
            reason: failure.detail[..failure.detail.floor_char_boundary(DETAIL_BYTES)].to_owned(),
            more: if position + 1 == count { failures.len() - count } else { 0 },
            origin: origin.clone(),
        };
        let note = serde_json::to_vec(&note).expect("a note is plain data");
        let headers = vec![(header::NAME, envelope.clone()), (HEADER, note)];
        Outgoing { topic: topic.clone(), key, value: Some(message.bytes.to_vec()), headers }
    };
    failures[..count].iter().enumerate().map(record).collect()
}
