//! Records taken from Kafka, and the messages in them.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use feedlog_common::KafkaError;
use feedlog_common::kafka::Scan;
use feedlog_model::header::{self, Decoder, HeaderError};
use feedlog_model::{Context, Message, MessageId, Pipeline};
use rdkafka::message::{BorrowedMessage, Headers, Message as _};

use crate::cql::cell::MILLISECOND_NS;

/// Enough for full batches over many keys, and little enough to redo after a crash.
const FULL_BYTES: usize = 1 << 20;

/// Copies of one feed's records, in one buffer.
#[derive(Debug, Default)]
pub(crate) struct Records {
    data: Vec<u8>,
    entries: Vec<Entry>,
}

#[derive(Debug)]
struct Entry {
    partition: i32,
    offset: i64,
    timestamp_ms: i64,
    /// Empty where the record has none.
    header: Range<u32>,
    value: Range<u32>,
}

/// The value of a record's header.
pub(crate) fn header_of<'a>(record: &'a BorrowedMessage<'_>, name: &str) -> Option<&'a [u8]> {
    let headers = record.headers()?;
    // The client library panics on a name that is not UTF-8, and any producer can write one.
    let get = |index| catch_unwind(AssertUnwindSafe(|| headers.try_get(index))).ok().flatten();
    (0..headers.count()).filter_map(get).find(|header| header.key == name)?.value
}

impl Records {
    /// The next records of a scan, as many as make a batch. `None` at its end.
    pub async fn take(scan: &mut Scan<'_>, ours: bool) -> Result<Option<Self>, KafkaError> {
        let mut records = Self::default();
        while !records.is_full()
            && let Some(record) = scan.next().await?
        {
            records.push(&record, ours);
        }
        Ok((records.len() > 0).then_some(records))
    }

    /// `ours` says that the record's header is to be believed. In someone else's topic it is not.
    pub fn push(&mut self, record: &BorrowedMessage<'_>, ours: bool) {
        self.push_as(record, ours, record.partition(), record.offset());
    }

    /// Adds a record that first stood elsewhere, as a dead letter did.
    pub fn push_as(&mut self, record: &BorrowedMessage<'_>, ours: bool, partition: i32, offset: i64) {
        let header = ours.then(|| header_of(record, header::NAME)).flatten();
        // Our header has the receive time, and asking for the record's costs a call.
        let timestamp_ms = if header.is_some() { 0 } else { record.timestamp().to_millis().unwrap_or(0) };
        let [header, value] = [header, record.payload()].map(|bytes| {
            let start = self.data.len() as u32;
            self.data.extend_from_slice(bytes.unwrap_or_default());
            start..self.data.len() as u32
        });
        self.entries.push(Entry { partition, offset, timestamp_ms, header, value });
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn weight_bytes(&self) -> usize {
        self.data.len() + self.entries.len() * size_of::<Entry>()
    }

    pub fn is_full(&self) -> bool {
        self.weight_bytes() >= FULL_BYTES
    }

    pub fn offset(&self, index: usize) -> i64 {
        self.entries[index].offset
    }

    /// The partition and offset of a record.
    pub fn origin(&self, index: usize) -> (i32, i64) {
        (self.entries[index].partition, self.offset(index))
    }

    fn bytes(&self, span: &Range<u32>) -> &[u8] {
        &self.data[span.start as usize..span.end as usize]
    }
}

/// Turns one feed's records into messages.
#[derive(Debug)]
pub(crate) struct Opener {
    topic: String,
    decoder: Decoder,
    /// For a record without our header, and for one that cannot be taken.
    plain: Arc<Context>,
    refused: Context,
    limit_bytes: usize,
}

impl Opener {
    /// How much of a refused message its dead letter keeps. The whole of it stays at its offset.
    const KEPT_BYTES: usize = 1024;

    pub fn new(pipeline: &Pipeline, feed: &str, topic: String) -> Self {
        let csv = pipeline.feeds[feed].declared_csv();
        let plain =
            Arc::new(Context { feed: feed.to_owned(), source: topic.clone(), csv, ..Context::default() });
        let (decoder, limit_bytes) = (Decoder::new(feed), pipeline.limits.message.0);
        Self { topic, decoder, refused: Context::default(), plain, limit_bytes }
    }

    pub fn topic(&self) -> &str {
        &self.topic
    }

    /// Fails only on a record from a later release, which is no fault of the message.
    #[inline]
    pub fn open<'a>(&'a mut self, records: &'a Records, index: usize) -> Result<Message<'a>, HeaderError> {
        let entry = &records.entries[index];
        let mut bytes = records.bytes(&entry.value);
        let mut refusal = None;
        let decoded =
            match (!entry.header.is_empty()).then(|| self.decoder.decode(records.bytes(&entry.header))) {
                Some(Err(newer @ HeaderError::Newer(_))) => return Err(newer),
                Some(Err(damaged @ HeaderError::Damaged)) => {
                    refusal = Some(damaged.to_string());
                    None
                }
                Some(Ok(decoded)) => Some(decoded),
                None => None,
            };
        let (id, received_ns, context) = decoded.unwrap_or_else(|| {
            let id = MessageId::topic(&self.topic, entry.partition, entry.offset);
            (id, entry.timestamp_ms.saturating_mul(MILLISECOND_NS), &self.plain)
        });
        if bytes.len() > self.limit_bytes {
            let (size, limit) = (bytes.len(), self.limit_bytes);
            refusal = Some(format!("the message has {size} bytes, and `limits.message` allows {limit}"));
            bytes = &bytes[..Self::KEPT_BYTES.min(limit)];
        }
        if refusal.is_some() {
            self.refused = Context { refused: refusal, ..Context::clone(context) };
            return Ok(Message { bytes, id, received_ns, context: &self.refused });
        }
        Ok(Message { bytes, id, received_ns, context })
    }
}
