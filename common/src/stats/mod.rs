//! The statistics broadcast: each instance publishes its metrics and troubles once a second.
//!
//! At most one report is on its way at a time, so while Kafka is down nothing waits and nothing grows.

mod report;

use std::sync::Arc;
use std::time::Duration;

use feedlog_model::now_ns;
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

pub use report::{Report, Sample};

use crate::instance::Role;
use crate::kafka::{Outgoing, PATIENCE, Publisher};
use crate::{Health, Kafka, KafkaError};

/// The time between two reports of an instance.
pub const EVERY: Duration = Duration::from_secs(1);
/// How long the last report may delay the exit. Without it, viewers show the instance as silent for a while.
const FAREWELL: Duration = Duration::from_millis(500);

/// Runs a service's `work`, and broadcasts until it ends.
pub async fn broadcasting<T>(kafka: &Kafka, role: Role, health: &Health, work: impl Future<Output = T>) -> T {
    let broadcast = Broadcast {
        kafka: kafka.clone(),
        publisher: Publisher::new(kafka),
        topic: kafka.stats_topic().name.into(),
        role,
        instance: role.instance_name(),
        health: health.clone(),
        started_ms: now_ms(),
    };
    let ended = CancellationToken::new();
    let task = AbortOnDropHandle::new(tokio::spawn(broadcast.run(ended.clone())));
    let outcome = work.await;
    ended.cancel();
    let _ = timeout(FAREWELL, task).await;
    outcome
}

/// Milliseconds since 1970.
pub fn now_ms() -> i64 {
    now_ns() / 1_000_000
}

struct Broadcast {
    kafka: Kafka,
    publisher: Publisher,
    topic: Arc<str>,
    role: Role,
    instance: String,
    health: Health,
    started_ms: i64,
}

impl Broadcast {
    async fn run(self, ended: CancellationToken) {
        let mut has_warned = false;
        while let Err(error) = self.report_until(&ended).await {
            // Not a trouble of the service: it records just as well without being watched.
            if !std::mem::replace(&mut has_warned, true) {
                tracing::warn!("statistics are not broadcast: {error}; trying until it works");
            }
            if ended.run_until_cancelled(sleep(PATIENCE)).await.is_none() {
                return;
            }
        }
    }

    async fn report_until(&self, ended: &CancellationToken) -> Result<(), KafkaError> {
        self.kafka.ensure_topics(&[self.kafka.stats_topic()]).await?;
        let mut ticks = interval(EVERY);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let stopped = ended.run_until_cancelled(ticks.tick()).await.is_none();
            self.publish(stopped).await?;
            if stopped {
                return Ok(());
            }
        }
    }

    async fn publish(&self, stopped: bool) -> Result<(), KafkaError> {
        let report = Report {
            version: Report::VERSION,
            role: self.role,
            instance: self.instance.clone(),
            pid: std::process::id(),
            started_ms: self.started_ms,
            time_ms: now_ms(),
            stopped,
            troubles: self.health.troubles(),
            metrics: report::samples(self.role, &prometheus::gather()),
        };
        let value = serde_json::to_vec(&report).map_err(|error| KafkaError::Unusable(error.to_string()))?;
        let key = self.instance.clone().into_bytes();
        let record = Outgoing { topic: self.topic.clone(), key, value: Some(value), headers: Vec::new() };
        self.publisher.publish(&[record]).await
    }
}
