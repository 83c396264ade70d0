//! Takes one feed's records through the steps, a round at a time.

use std::sync::Arc;

use feedlog_common::kafka::Outgoing;
use feedlog_common::metrics::processor::{DEAD_LETTERS, SKIPPED};
use feedlog_common::retry::persist;
use feedlog_model::now_ns;
use feedlog_transform::{JsonRows, TableSchema, Transformer};

use super::Store;
use super::round::{Collector, Round, Rules};
use crate::Error;
use crate::coverage::Tracker;
use crate::dead_letter::{self, Failure, Place};
use crate::recent::Recent;
use crate::records::{Opener, Records};

/// A round takes no further message once its rows are this large.
const ROUND_BYTES: usize = 2 << 20;
/// How far apart, in rows of one partition, two legs may be for the second write to be saved.
const COPY_WINDOW_ROWS: usize = 14_000;

pub(crate) struct Worker {
    store: Arc<Store>,
    feed: String,
    pub rules: Rules,
    opener: Opener,
    transformer: Transformer,
    json: Vec<JsonRows>,
    finished: Option<Recent>,
    /// One for each table.
    coverage: Vec<Tracker>,
}

impl Worker {
    pub fn new(store: &Arc<Store>, feed: &str, rules: Rules) -> Result<Self, Error> {
        let pipeline = store.kafka.pipeline();
        let expects_copies = rules.rewrite_ns.is_none() && pipeline.has_copies(feed);
        Ok(Self {
            store: store.clone(),
            feed: feed.to_owned(),
            rules,
            opener: Opener::new(pipeline, feed, store.kafka.feed_topic(feed).name),
            transformer: Transformer::new(store.plan.clone())?,
            json: store.plan.tables().iter().map(TableSchema::json_rows).collect(),
            finished: expects_copies.then(|| Recent::new(COPY_WINDOW_ROWS)),
            coverage: store.tables.iter().map(|_| Tracker::default()).collect(),
        })
    }

    /// Transforms records from position `from` on, as many as make one round. Nothing is written.
    pub fn derive(&mut self, records: &Records, from: usize) -> Result<Round, Error> {
        let bytes = Vec::with_capacity(records.weight_bytes().min(ROUND_BYTES));
        let mut round = Round { messages: from..from, bytes, ..Round::default() };
        let (now_ns, is_live) = (now_ns(), self.store.kafka.pipeline().feeds[&self.feed].can_miss());
        while round.messages.end < records.len() && round.bytes.len() < ROUND_BYTES {
            let index = round.messages.end;
            round.messages.end += 1;
            let message = self.opener.open(records, index)?;
            if !self.rules.received_ns.contains(&message.received_ns) {
                continue;
            }
            let failures = round.failures.len();
            let mut collector = Collector {
                store: &self.store,
                rules: &self.rules,
                json: &self.json,
                finished: self.finished.as_mut(),
                is_live,
                now_ns,
                start: round.bytes.len(),
                round: &mut round,
                message: &message,
                index,
                gave_rows: false,
            };
            self.transformer.apply(&message, &mut collector);
            let (gave_rows, failed) = (collector.gave_rows, round.failures.len() > failures);
            round.tally.messages += 1;
            round.tally.failed += u64::from(failed);
            round.tally.good += u64::from(gave_rows && !failed);
            round.oldest_ns = Some(round.oldest_ns.unwrap_or(i64::MAX).min(message.received_ns));
        }
        Ok(round)
    }

    /// Stores a round's rows, and then publishes its notifications and dead letters. It waits out any outage.
    ///
    /// Returns the dead letters.
    pub async fn finish(&mut self, mut round: Round, records: &Records) -> Result<Vec<Outgoing>, Error> {
        let store = self.store.clone();
        let (mut unfit_rows, mut unfit) = (Vec::new(), Vec::new());
        for (table, row, detail) in store.write_rows(&round).await {
            unfit_rows.push(row.cells.start);
            unfit.push(Failure::unfit(row.message, table, &round.bytes[row.element.clone()], detail));
        }
        round.failures.append(&mut unfit);
        round.failures.sort_by_key(|failure| (failure.message, failure.table));

        let stored = round.notifications.into_iter().filter(|(row, _)| !unfit_rows.contains(row));
        let mut outgoing: Vec<Outgoing> = stored.map(|(_, notification)| notification).collect();
        let notifications = outgoing.len();
        let topic = self.opener.topic().to_owned();
        for failures in round.failures.chunk_by(|a, b| (a.message, a.table) == (b.message, b.table)) {
            let (partition, offset) = records.origin(failures[0].message);
            let message = self.opener.open(records, failures[0].message)?;
            let place = Place { topic: topic.clone(), partition, offset };
            outgoing.extend(dead_letter::records(&store, &message, &place, failures));
        }
        persist(&store.health, "publishing", || store.publisher.publish(&outgoing)).await;
        DEAD_LETTERS.with_label_values(&[&self.feed]).inc_by((outgoing.len() - notifications) as u64);
        for same in round.skipped.chunk_by(|a, b| a == b) {
            let (table, why) = same[0];
            SKIPPED
                .with_label_values(&[store.tables[table].layout.schema.name.as_str(), why])
                .inc_by(same.len() as u64);
        }

        // The transform knows which of its own rejections leave a number uncovered, but not of ours.
        round.failures.retain(Failure::is_unfit);
        for cover in &round.covers {
            let place = (cover.message, Some(cover.table));
            if round
                .failures
                .binary_search_by_key(&place, |failure| (failure.message, failure.table))
                .is_err()
            {
                self.coverage[cover.table].add(&round.bytes[cover.key.clone()], cover.epoch, cover.stretch);
            }
        }
        Ok(outgoing.split_off(notifications))
    }

    /// Records the coverage of all finished rounds. After this their offsets may be committed.
    pub async fn checkpoint(&mut self) {
        let store = &self.store;
        for (table, tracker) in store.tables.iter().zip(&mut self.coverage) {
            let changes = tracker.take_changes();
            persist(&store.health, "database", || store.ranges.write(table, &changes)).await;
        }
    }

    /// Tears the users' steps down.
    pub fn close(self) -> Result<(), Error> {
        Ok(self.transformer.finish()?)
    }
}
