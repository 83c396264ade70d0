//! The rows, notifications, rejections and coverage that some messages give. No I/O.

use std::ops::Range;

use feedlog_common::kafka::Outgoing;
use feedlog_model::{Message, Origin};
use feedlog_transform::{Covered, JsonRows, Reject, Sink, Unwanted, Value};
use indexmap::IndexMap;
use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::Store;
use crate::coverage::{Span, Stretch};
use crate::cql::cell::{self, MILLISECOND_NS};
use crate::cql::{Marks, Nulls};
use crate::dead_letter::Failure;
use crate::recent::Recent;

/// Both databases stop a key at 64 KiB, and the directory adds the table's name to it.
const PRIMARY_KEY_LIMIT_BYTES: usize = 60_000;
/// What one message may unfold into. `each` with `$raw` would otherwise grow with the square of its size.
const MESSAGE_ROWS_LIMIT_BYTES: usize = 128 << 20;
/// The longest that either database lets a row live.
const TTL_LIMIT_S: i64 = 20 * 365 * 86_400;

/// What sets replay, repair and redrive apart from live processing.
#[derive(Debug, Clone)]
pub(crate) struct Rules {
    /// When the rewrite began. Its writes carry that time, so that they win over any live write of the
    /// same message, and a null clears what was stored.
    pub rewrite_ns: Option<i64>,
    /// Only this table.
    pub table: Option<usize>,
    /// Only messages received in this time.
    pub received_ns: Range<i64>,
    pub notify: bool,
}

impl Rules {
    pub const LIVE: Self =
        Self { rewrite_ns: None, table: None, received_ns: i64::MIN..i64::MAX, notify: true };

    pub fn rewrite() -> Self {
        Self { rewrite_ns: Some(feedlog_model::now_ns()), ..Self::LIVE }
    }
}

/// What became of some messages.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Tally {
    pub messages: u64,
    /// Messages with rows and no rejection.
    pub good: u64,
    /// Messages with a rejection.
    pub failed: u64,
    pub unwanted: u64,
}

#[derive(Debug, Clone)]
pub(crate) struct Row {
    /// The position of its message among the records.
    pub message: usize,
    /// Where it lies in [`Round::bytes`]: the table's cells, and then the write's timestamp and TTL.
    pub cells: Range<usize>,
    pub marks: Marks,
    /// Where its element's path lies in [`Round::bytes`].
    pub element: Range<usize>,
}

/// The rows of one CQL partition.
#[derive(Debug)]
pub(crate) struct Partition {
    pub table: usize,
    pub bucket_ms: i64,
    pub rows: Vec<Row>,
}

#[derive(Debug)]
pub(crate) struct Cover {
    pub message: usize,
    pub table: usize,
    /// Where the key's cells lie in [`Round::bytes`].
    pub key: Range<usize>,
    pub epoch: i64,
    pub stretch: Stretch,
}

#[derive(Debug, Default)]
pub(crate) struct Round {
    /// Which of the records it came from.
    pub messages: Range<usize>,
    pub bytes: Vec<u8>,
    /// By a hash of table and partition key.
    pub partitions: IndexMap<u128, Partition, foldhash::fast::RandomState>,
    /// Each with the start of its row's cells.
    pub notifications: Vec<(usize, Outgoing)>,
    pub failures: Vec<Failure>,
    pub covers: Vec<Cover>,
    /// Each table with why a row of it was not written.
    pub skipped: Vec<(usize, &'static str)>,
    pub tally: Tally,
    pub oldest_ns: Option<i64>,
}

/// Adds one message's results to a round.
pub(super) struct Collector<'a> {
    pub store: &'a Store,
    pub rules: &'a Rules,
    /// One for each table.
    pub json: &'a [JsonRows],
    /// The primary keys of this assignment, where copies are expected.
    pub finished: Option<&'a mut Recent>,
    /// Whether the feed's messages come as they happen, so that their receive times say something.
    pub is_live: bool,
    pub now_ns: i64,
    pub round: &'a mut Round,
    pub message: &'a Message<'a>,
    pub index: usize,
    /// The length of the round's bytes before this message.
    pub start: usize,
    pub gave_rows: bool,
}

impl Collector<'_> {
    fn wants(&self, table: usize) -> bool {
        self.rules.table.is_none_or(|only| only == table)
    }

    fn fail(&mut self, table: usize, element: &[u8], detail: String) {
        self.round.failures.push(Failure::unfit(self.index, table, element, detail));
    }

    /// Appends a row's cells. `Ok(None)` is a row that need not be written.
    fn encode(
        &mut self,
        table: usize,
        values: &[Value<'_>],
        element: &[u8],
    ) -> Result<Option<Marks>, String> {
        let (layout, out) = (&self.store.tables[table].layout, &mut self.round.bytes);
        let start = out.len();
        if start - self.start > MESSAGE_ROWS_LIMIT_BYTES {
            return Err(format!(
                "the message unfolds into more than {} MiB of rows",
                MESSAGE_ROWS_LIMIT_BYTES >> 20
            ));
        }
        let nulls = if self.rules.rewrite_ns.is_some() { Nulls::Clear } else { Nulls::Skip };
        let marks = layout.put_row(out, values, self.message.id, element, nulls);
        if marks.primary > PRIMARY_KEY_LIMIT_BYTES {
            return Err(format!(
                "key and id have {} bytes, and {PRIMARY_KEY_LIMIT_BYTES} fit",
                marks.primary
            ));
        }
        let received_us = self.message.received_ns / 1000;
        let written_us = self.rules.rewrite_ns.map_or(received_us, |ns| (ns / 1000).max(received_us + 1));
        cell::put_bytes(out, &written_us.to_be_bytes());
        if let Some(ttl) = layout.schema.ttl {
            let time_ns = layout.schema.time_ns(values).unwrap_or(self.message.received_ns);
            let left_s = ttl.as_secs() as i64 - self.now_ns.saturating_sub(time_ns).div_euclid(1_000_000_000);
            if left_s <= 0 {
                self.round.skipped.push((table, "expired"));
                return Ok(None);
            } else if left_s > TTL_LIMIT_S {
                return Err("the row's time plus `ttl` is more than 20 years from now".into());
            }
            cell::put_bytes(out, &(left_s as i32).to_be_bytes());
        }
        if let Some(finished) = &mut self.finished {
            let hash = xxh3_128_with_seed(&out[start..][..marks.primary], table as u64);
            if finished.contains(hash) {
                self.round.skipped.push((table, "copy"));
                return Ok(None);
            }
            // No later round begins before this one is finished.
            finished.insert(hash);
        }
        Ok(Some(marks))
    }

    fn notify(&mut self, table: usize, values: &[Value<'_>], element: &[u8], row_start: usize) {
        let Some(topic) = self.store.stored_topics[table].as_ref().filter(|_| self.rules.notify) else {
            return;
        };
        let (mut key, mut value) = (Vec::new(), Vec::with_capacity(256));
        for (position, &column) in self.store.tables[table].layout.schema.key.iter().enumerate() {
            key.extend((position > 0).then_some(b','));
            values[column].write_text(&mut key);
        }
        self.json[table].write(values, &mut value);
        value.truncate(value.trim_ascii_end().len());
        // The rest of the room in a record is for the key and Kafka's own framing.
        if value.len() + (256 << 10) > self.store.kafka.record_limit_bytes() {
            let detail =
                format!("the row is stored, but its notification of {} bytes is too large", value.len());
            return self.fail(table, element, detail);
        }
        let outgoing = Outgoing { topic: topic.clone(), key, value: Some(value), headers: Vec::new() };
        self.round.notifications.push((row_start, outgoing));
    }
}

impl Sink for Collector<'_> {
    fn row(&mut self, table: usize, values: &[Value<'_>], element: &[u8]) {
        if !self.wants(table) {
            return;
        }
        self.gave_rows = true;
        let start = self.round.bytes.len();
        let marks = match self.encode(table, values, element) {
            Ok(Some(marks)) => marks,
            Ok(None) => return self.round.bytes.truncate(start),
            Err(detail) => {
                self.round.bytes.truncate(start);
                return self.fail(table, element, detail);
            }
        };
        let Round { bytes, partitions, .. } = &mut *self.round;
        let end = bytes.len();
        bytes.extend_from_slice(element);
        let hash = xxh3_128_with_seed(&bytes[start..][..marks.partition], table as u64);
        let partition = partitions.entry(hash).or_insert_with(|| {
            let layout = &self.store.tables[table].layout;
            Partition { table, bucket_ms: layout.bucket_ms(layout.schema.time_ns(values)), rows: Vec::new() }
        });
        partition.rows.push(Row { message: self.index, cells: start..end, marks, element: end..bytes.len() });
        self.notify(table, values, element, start);
    }

    fn reject(&mut self, reject: Reject) {
        if reject.table.is_none_or(|table| self.wants(table)) {
            self.round.failures.push(Failure::rejected(self.index, reject));
        }
    }

    fn unwanted(&mut self, _: Unwanted) {
        self.round.tally.unwanted += 1;
    }

    fn covered(&mut self, Covered { table, key, epoch, first, last, time_ns }: Covered<'_>) {
        if !self.wants(table) {
            return;
        }
        let start = self.round.bytes.len();
        self.store.tables[table].layout.put_key(&mut self.round.bytes, key);
        let is_live = self.is_live && self.message.context.origin == Origin::Live;
        let stretch = Stretch {
            numbers: Span { min: first, max: last },
            times_ms: Span::at(time_ns.unwrap_or(0).div_euclid(MILLISECOND_NS)),
            live_ns: if is_live { Span::at(self.message.received_ns) } else { Span::EMPTY },
        };
        let key = start..self.round.bytes.len();
        // A row that `where` dropped was never checked for the size of its key.
        if key.len() <= PRIMARY_KEY_LIMIT_BYTES {
            self.round.covers.push(Cover { message: self.index, table, key, epoch, stretch });
        }
    }
}
