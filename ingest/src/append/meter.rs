//! One feed's counts, metrics and stall alarm.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use feedlog_common::Health;
use feedlog_common::metrics::ingest::{
    APPEND_TIME, APPENDED, FAILURES, LAST_RECEIVED, QUEUED, RECEIVED, REFUSED, STALL,
};
use feedlog_model::{Chunk, now_ns};
use prometheus::{Gauge, Histogram, IntCounter};

/// The producer never times out, so this is what tells an operator that Kafka is away.
const ALARM_AFTER: Duration = Duration::from_secs(5);
const LOOP_DEADLINE: Duration = Duration::from_secs(60);

/// Messages of all feeds since the start. Those that an earlier run spooled count as appended only.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts {
    pub received: u64,
    pub appended: u64,
    /// Of the received, those of which only a refusal record was kept.
    pub refused: u64,
}

#[derive(Debug, Default)]
pub struct Totals {
    received: AtomicU64,
    appended: AtomicU64,
    refused: AtomicU64,
}

impl Totals {
    pub fn counts(&self) -> Counts {
        let [appended, refused, received] =
            [&self.appended, &self.refused, &self.received].map(|count| count.load(Relaxed));
        Counts { received, appended, refused }
    }
}

pub struct Meter {
    feed: String,
    part: String,
    health: Health,
    totals: Arc<Totals>,
    received: IntCounter,
    appended: IntCounter,
    refused: IntCounter,
    last_received: Gauge,
    append_time: Histogram,
}

impl Meter {
    pub fn new(feed: &str, health: &Health, totals: Arc<Totals>) -> Self {
        FAILURES.with_label_values(&[feed]);
        Self {
            feed: feed.into(),
            part: format!("appending {feed}"),
            health: health.clone(),
            totals,
            received: RECEIVED.with_label_values(&[feed]),
            appended: APPENDED.with_label_values(&[feed]),
            refused: REFUSED.with_label_values(&[feed]),
            last_received: LAST_RECEIVED.with_label_values(&[feed]),
            append_time: APPEND_TIME.with_label_values(&[feed]),
        }
    }

    pub fn received(&self, chunk: &Chunk) {
        let count = chunk.len() as u64;
        self.received.inc_by(count);
        self.totals.received.fetch_add(count, Relaxed);
        self.last_received.set(chunk.received_ns as f64 / 1e9);
        if chunk.context.refused.is_some() {
            self.refused.inc_by(count);
            self.totals.refused.fetch_add(count, Relaxed);
        }
    }

    pub fn appended(&self, chunk: &Chunk) {
        self.appended.inc_by(chunk.len() as u64);
        self.totals.appended.fetch_add(chunk.len() as u64, Relaxed);
        self.append_time.observe((now_ns() - chunk.received_ns) as f64 / 1e9);
    }

    pub fn report(&self, queued_bytes: usize, stall: Duration) {
        let feed = &self.feed;
        self.health.beat(&self.part, LOOP_DEADLINE);
        QUEUED.with_label_values(&[feed]).set(queued_bytes as i64);
        STALL.with_label_values(&[feed]).set(stall.as_secs_f64());
        if stall < ALARM_AFTER {
            if self.health.pass(&self.part) {
                tracing::info!(%feed, "Kafka confirms messages again");
            }
        } else if self
            .health
            .fail(&self.part, format!("Kafka has confirmed nothing for {} s", stall.as_secs()))
        {
            tracing::warn!(%feed, "Kafka has confirmed nothing for {} s; check the brokers", stall.as_secs());
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        // After a panic the missed beat is what gets the service restarted.
        if !std::thread::panicking() {
            self.health.retire(&self.part);
        }
    }
}
