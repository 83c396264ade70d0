//! This process's membership of a feed's group: the partitions it owns, each with its lane.

use std::sync::Arc;
use std::time::Duration;

use feedlog_common::metrics::processor::PARTITIONS;
use foldhash::HashMap;
use parking_lot::Mutex;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, Rebalance};
use rdkafka::error::KafkaError;
use rdkafka::{ClientContext, Message, Offset, Statistics, TopicPartitionList};
use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;

use super::inbox::Inbox;
use super::{Feed, lane};

/// How long a rebalance waits for rounds under way. What is cut short, the next owner does again.
const HAND_OVER: Duration = Duration::from_secs(2);

struct Owned {
    inbox: Arc<Inbox>,
    task: AbortOnDropHandle<()>,
    /// The offset last given to the client to commit.
    stored: Option<i64>,
}

pub(super) struct Member {
    feed: Arc<Feed>,
    part: String,
    /// Whether the topic is the pipeline's own.
    ours: bool,
    runtime: Handle,
    owned: Mutex<HashMap<i32, Owned>>,
}

impl Member {
    pub fn new(feed: &Arc<Feed>) -> Self {
        let ours = feed.store.kafka.pipeline().feeds[&feed.name].kafka.is_none();
        let (part, runtime) = (Feed::part(&feed.name), Handle::current());
        Self { feed: feed.clone(), part, ours, runtime, owned: Mutex::default() }
    }

    /// Waits for a record, and hands it and those that are ready behind it to their lanes.
    pub fn poll(&self, consumer: &BaseConsumer<Self>, mut wait: Duration, limit_bytes: usize) {
        for _ in 0..256 {
            match consumer.poll(std::mem::take(&mut wait)) {
                None => return,
                Some(Ok(record)) => {
                    if let Some(owned) = self.owned.lock().get(&record.partition()) {
                        owned.inbox.push(&record, self.ours);
                    }
                    if self.feed.queued_bytes() >= limit_bytes {
                        return;
                    }
                }
                Some(Err(error)) => return self.trouble(&error),
            }
        }
    }

    pub fn inboxes(&self) -> Vec<Arc<Inbox>> {
        self.owned.lock().values().map(|owned| owned.inbox.clone()).collect()
    }

    /// Gives the client the offsets that the lanes have finished. It commits them shortly.
    pub fn store_offsets(&self, consumer: &BaseConsumer<Self>) {
        let mut owned = self.owned.lock();
        // A transaction's marker takes an offset and is no record, so only the position shows it.
        if !self.ours
            && let Ok(positions) = consumer.position()
        {
            for element in positions.elements() {
                if let (Some(owned), Offset::Offset(next)) =
                    (owned.get(&element.partition()), element.offset())
                {
                    owned.inbox.pass(next);
                }
            }
        }
        self.store(consumer, owned.iter_mut());
    }

    fn store<'a>(
        &self,
        consumer: &BaseConsumer<Self>,
        lanes: impl Iterator<Item = (&'a i32, &'a mut Owned)>,
    ) {
        for (&partition, owned) in lanes {
            let Some(finished) = owned.inbox.finished().filter(|&next| Some(next) != owned.stored) else {
                continue;
            };
            let mut list = TopicPartitionList::new();
            let listed =
                list.add_partition_offset(self.feed.offsets.topic(), partition, Offset::Offset(finished));
            // It fails where the partition is no longer ours, and then nothing may be committed.
            if listed.and_then(|()| consumer.store_offsets(&list)).is_ok() {
                owned.stored = Some(finished);
            }
        }
    }

    pub fn release_all(&self, consumer: &BaseConsumer<Self>, patience: Duration) {
        let all = std::mem::take(&mut *self.owned.lock());
        self.release(consumer, all, patience);
    }

    fn release(&self, consumer: &BaseConsumer<Self>, mut lanes: HashMap<i32, Owned>, patience: Duration) {
        lanes.values().for_each(|owned| owned.inbox.close());
        let ended = futures::future::join_all(lanes.values_mut().map(|owned| &mut owned.task));
        if self.runtime.block_on(async { tokio::time::timeout(patience, ended).await }).is_err() {
            tracing::info!("{}: leaving unfinished writes to the partitions' next owner", self.part);
        }
        self.store(consumer, lanes.iter_mut());
    }

    fn trouble(&self, error: &KafkaError) {
        let brokers = self.feed.store.kafka.brokers();
        if self.feed.store.health.fail(&self.part, format!("Kafka at {brokers}: {error}")) {
            tracing::warn!("{}: Kafka at {brokers}: {error}; trying until it works", self.part);
        }
    }
}

impl ClientContext for Member {
    /// [`Member::poll`] gets the same errors, and reports them once.
    fn error(&self, _: KafkaError, _: &str) {}

    fn stats(&self, statistics: Statistics) {
        let is_member =
            statistics.cgrp.is_some_and(|group| group.state == "up" && group.join_state == "steady");
        if is_member {
            self.feed.store.health.pass(&self.part);
        }
    }
}

impl ConsumerContext for Member {
    fn pre_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        match rebalance {
            Rebalance::Assign(assigned) => {
                for partition in assigned.elements().iter().map(|element| element.partition()) {
                    let inbox = Arc::new(Inbox::new(partition, self.feed.queued.clone()));
                    let task = AbortOnDropHandle::new(
                        self.runtime.spawn(lane::run(self.feed.clone(), inbox.clone())),
                    );
                    self.owned.lock().insert(partition, Owned { inbox, task, stored: None });
                }
                self.feed.store.health.pass(&self.part);
            }
            Rebalance::Revoke(revoked) => {
                let revoked: Vec<i32> =
                    revoked.elements().iter().map(|element| element.partition()).collect();
                let lanes =
                    self.owned.lock().extract_if(|partition, _| revoked.contains(partition)).collect();
                self.release(
                    consumer,
                    lanes,
                    if consumer.assignment_lost() { Duration::ZERO } else { HAND_OVER },
                );
            }
            Rebalance::Error(error) => {
                self.trouble(error);
                self.release_all(consumer, Duration::ZERO);
            }
        }
        let count = self.owned.lock().len();
        PARTITIONS.with_label_values(&[&self.feed.name]).set(count as i64);
        tracing::info!("{}: this processor has {count} partitions", self.part);
    }

    fn post_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        // A pause outlives the assignment in which it was made.
        if let Rebalance::Assign(assigned) = rebalance
            && let Err(error) = consumer.resume(assigned)
        {
            self.trouble(&error);
        }
    }
}
