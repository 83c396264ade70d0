//! Consumes one feed in its consumer group: partitions in parallel, each in order.
//!
//! One thread polls Kafka and hands records to a [`lane`] per partition. A lane lives and dies with its
//! assignment, and only this thread stores offsets, so a write that finishes late commits nothing.

mod breaker;
mod inbox;
mod lag;
mod lane;
mod member;
mod pool;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::{Duration, Instant};

use feedlog_common::kafka::Offsets;
use feedlog_common::metrics::processor::{PAUSED, QUEUE_CAPACITY, QUEUE_LARGEST, QUEUED};
use rdkafka::consumer::{BaseConsumer, Consumer};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use self::breaker::Breaker;
use self::member::Member;
pub(crate) use self::pool::Pool;
use crate::Error;
use crate::store::Store;

/// How often finished offsets are stored and health is reported.
const TICK: Duration = Duration::from_millis(100);
/// A full queue stops the polling for this long before the partitions are paused. Pausing throws away what
/// was prefetched, and is needed only so that a long stall does not cost the place in the group.
const PAUSE_AFTER: Duration = Duration::from_secs(2);

/// What the thread and the lanes of one feed share.
pub(crate) struct Feed {
    name: String,
    store: Arc<Store>,
    offsets: Offsets,
    breaker: Breaker,
    /// Bytes consumed and not yet stored.
    queued: Arc<AtomicUsize>,
    /// How many feeds share the queue's memory. Each has its part, so one that is stuck leaves room for the rest.
    feeds: usize,
    pool: Arc<Pool>,
    /// Ends the whole processor.
    fatal: mpsc::Sender<Error>,
}

impl Feed {
    pub fn new(
        store: &Arc<Store>,
        pool: &Arc<Pool>,
        name: &str,
        feeds: usize,
        fatal: mpsc::Sender<Error>,
    ) -> Result<Self, Error> {
        feedlog_common::metrics::processor::begin(name);
        Ok(Self {
            name: name.to_owned(),
            store: store.clone(),
            offsets: Offsets::of_feed(&store.kafka, name)?,
            breaker: Breaker::default(),
            queued: Arc::default(),
            feeds,
            pool: pool.clone(),
            fatal,
        })
    }

    /// The feed's name in health reports.
    pub fn part(name: &str) -> String {
        format!("feed {name}")
    }

    fn queued_bytes(&self) -> usize {
        self.queued.load(std::sync::atomic::Ordering::Relaxed)
    }

    fn report_queue(&self, limit_bytes: usize) {
        let (labels, queued) = ([&self.name], self.queued_bytes() as i64);
        QUEUED.with_label_values(&labels).set(queued);
        QUEUE_CAPACITY.with_label_values(&labels).set(limit_bytes as i64);
        let largest = QUEUE_LARGEST.with_label_values(&labels);
        largest.set(largest.get().max(queued));
        PAUSED
            .with_label_values(&labels)
            .set(self.store.tuning.borrow().processing_paused.contains(&self.name).into());
    }

    /// Blocks until `stop`, and then finishes the rounds under way, commits and leaves the group.
    pub fn consume(self, stop: &CancellationToken) -> Result<(), Error> {
        let feed = Arc::new(self);
        let (kafka, health, part) = (&feed.store.kafka, &feed.store.health, Self::part(&feed.name));
        let mut config = kafka.consumer(&kafka.group(&feed.name));
        config.set("statistics.interval.ms", "1000");
        let consumer: BaseConsumer<Member> =
            config.create_with_context(Member::new(&feed)).map_err(kafka.failed("take our settings"))?;
        consumer.subscribe(&[feed.offsets.topic()]).map_err(kafka.failed("let us join the group"))?;
        let member = consumer.context();
        let _lag = AbortOnDropHandle::new(tokio::spawn(lag::report(feed.clone(), member.clone())));

        let (mut full_since, mut paused) = (None, false);
        while !stop.is_cancelled() {
            let (tick_end, limit_bytes) =
                (Instant::now() + TICK, feed.store.settings().queue.0.div_ceil(feed.feeds));
            while Instant::now() < tick_end {
                if feed.queued_bytes() < limit_bytes {
                    full_since = None;
                    if std::mem::take(&mut paused) {
                        consumer
                            .assignment()
                            .and_then(|all| consumer.resume(&all))
                            .map_err(kafka.failed("resume"))?;
                    }
                    member.poll(&consumer, TICK / 2, limit_bytes);
                    continue;
                }
                feed.pool.note_full_queue();
                if full_since.get_or_insert_with(Instant::now).elapsed() < PAUSE_AFTER {
                    std::thread::sleep(Duration::from_millis(2));
                } else {
                    // Again each time, since a rebalance may have brought new partitions.
                    consumer
                        .assignment()
                        .and_then(|all| consumer.pause(&all))
                        .map_err(kafka.failed("pause"))?;
                    paused = true;
                    member.poll(&consumer, TICK / 2, limit_bytes);
                }
            }
            member.store_offsets(&consumer);
            feed.report_queue(limit_bytes);
            health.beat(&part, Duration::from_secs(120));
        }
        member.release_all(&consumer, kafka.pipeline().limits.drain.0.mul_f32(0.7));
        health.retire(&part);
        // Closing commits the stored offsets and leaves the group.
        drop(consumer);
        Ok(())
    }
}
