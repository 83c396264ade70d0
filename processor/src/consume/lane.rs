//! One partition, for as long as it is ours: a round at a time, in order, with a checkpoint now and then.
//!
//! An offset is reported as finished only after the rows, notifications, dead letters and coverage of
//! everything before it.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use feedlog_common::metrics::processor::{CONSUMED, LATENCY, OVERRUN, UNWANTED};
use feedlog_common::records::Overrun;
use feedlog_common::retry::persist;
use feedlog_model::now_ns;
use futures::FutureExt;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};

use super::Feed;
use super::inbox::Inbox;
use crate::Error;
use crate::coverage::audit;
use crate::store::{Rules, Worker};

/// The least time between checkpoints. It grows where they are costly, as with very many keys.
const CHECKPOINT: Duration = Duration::from_millis(400);

pub(super) async fn run(feed: Arc<Feed>, inbox: Arc<Inbox>) {
    let mut audits = JoinSet::new();
    for (position, table) in feed.store.plan.tables().iter().enumerate() {
        if inbox.partition == 0 && table.sequence.is_some() && table.feeds.first() == Some(&feed.name) {
            audits.spawn(audit(feed.store.clone(), position));
        }
    }
    let work = async {
        let worker = Worker::new(&feed.store, &feed.name, Rules::LIVE)?;
        Lane { feed: &feed, inbox: &inbox, worker, next_offset: 0 }.work().await
    };
    // A partition that nobody works on must not look healthy.
    let outcome = AssertUnwindSafe(work).catch_unwind().await;
    if let Err(error) = outcome.unwrap_or_else(|_| Err(Error::Other("a worker panicked".into()))) {
        // Only the first error is needed.
        let _ = feed.fatal.try_send(error);
    }
}

struct Lane<'a> {
    feed: &'a Feed,
    inbox: &'a Inbox,
    worker: Worker,
    /// Everything before this is stored, though perhaps not yet covered.
    next_offset: i64,
}

impl Lane<'_> {
    async fn work(mut self) -> Result<(), Error> {
        let (feed, inbox) = (self.feed, self.inbox);
        if inbox.closed().run_until_cancelled(self.begin()).await.is_none() {
            return self.worker.close();
        }
        inbox.finish(self.next_offset);
        let (mut due, mut tuning) = (Instant::now(), feed.store.tuning.clone());
        while !inbox.closed().is_cancelled() {
            let unsaved = inbox.finished() != Some(self.next_offset);
            if unsaved && due <= Instant::now() {
                let started = Instant::now();
                self.checkpoint().await;
                due = Instant::now() + (started.elapsed() * 10).clamp(CHECKPOINT, 5 * CHECKPOINT);
                continue;
            }
            let is_paused = tuning.borrow_and_update().processing_paused.contains(&feed.name);
            tokio::select! {
                filling = inbox.wait(), if !is_paused => {
                    if filling {
                        inbox.closed().run_until_cancelled(sleep(feed.store.settings().batch_wait.0)).await;
                    }
                    self.process().await?;
                }
                Ok(()) = tuning.changed() => {}
                () = sleep_until(due), if unsaved => {}
                () = inbox.closed().cancelled() => {}
            }
        }
        self.checkpoint().await;
        self.worker.close()
    }

    /// Finds where the group left off. A partition with no commit starts at zero.
    async fn begin(&mut self) {
        let (feed, partition) = (self.feed, [self.inbox.partition]);
        self.next_offset =
            persist(&feed.store.health, "offsets", || feed.offsets.committed(&partition)).await[0];
    }

    async fn checkpoint(&mut self) {
        self.worker.checkpoint().await;
        self.inbox.finish(self.next_offset);
    }

    /// Works through the next parcel. It is taken only once there is a worker, so it fills meanwhile.
    async fn process(&mut self) -> Result<(), Error> {
        let (feed, closed) = (self.feed, self.inbox.closed());
        let Some(mut _worker) = closed.run_until_cancelled(feed.pool.worker()).await else { return Ok(()) };
        let Some(parcel) = self.inbox.take() else { return Ok(()) };
        let records = &parcel.records;
        // Offsets have holes. Only the log's start tells one that retention made from a harmless one.
        let mut expected = self.next_offset;
        let mut holes = Vec::new();
        for offset in (0..records.len()).map(|index| records.offset(index)).chain([parcel.next_offset]) {
            holes.extend((offset > expected).then_some(expected..offset));
            expected = offset + 1;
        }
        self.record_lost(holes).await;

        let mut next = 0;
        while next < records.len() {
            let round = self.worker.derive(records, next)?;
            if feed.is_suspect(&round) {
                // Other feeds need the worker while this one waits.
                drop(_worker);
                let cleared = async {
                    feed.wait_until_cleared(&round).await?;
                    Ok::<_, Error>(feed.pool.worker().await)
                };
                let Some(worker) = closed.run_until_cancelled(cleared).await else { return Ok(()) };
                _worker = worker?;
            }
            let (tally, oldest_ns) = (round.tally, round.oldest_ns);
            next = round.messages.end;
            self.worker.finish(round, records).await?;
            self.next_offset = records.offset(next - 1) + 1;

            let labels = [&feed.name];
            CONSUMED.with_label_values(&labels).inc_by(tally.messages);
            UNWANTED.with_label_values(&labels).inc_by(tally.unwanted);
            let latency_ns = oldest_ns.map_or(0, |oldest_ns| now_ns() - oldest_ns);
            LATENCY.with_label_values(&labels).observe(latency_ns.max(0) as f64 / 1e9);
        }
        self.next_offset = parcel.next_offset;
        Ok(())
    }

    /// Records the parts of `holes` that lie before the log's start.
    async fn record_lost(&mut self, holes: Vec<std::ops::Range<i64>>) {
        if holes.is_empty() {
            return;
        }
        let (feed, partition) = (self.feed, self.inbox.partition);
        let (health, asked) = (&feed.store.health, [partition]);
        let log_start = persist(health, "offsets", || feed.offsets.logs(&asked)).await[0].start;
        for hole in holes.into_iter().filter(|hole| hole.start < log_start) {
            let (first, last) = (hole.start, hole.end.min(log_start) - 1);
            let overrun = [Overrun { feed: feed.name.clone(), partition, first, last }];
            persist(health, "publishing", || feed.store.state.put(&overrun)).await;
            OVERRUN.with_label_values(&[&feed.name]).inc_by((last - first + 1) as u64);
            tracing::error!(
                "feed {}: retention deleted offsets {first} to {last} of partition {partition} before they were stored",
                feed.name
            );
        }
    }
}
