//! The pipeline at one moment. Its JSON form is what `feedlog status --json` prints. No I/O.
//!
//! Counts are of the instances that are running, since each of them started.

use feedlog_common::instance::Role;
use feedlog_common::metrics::{ingest, processor};
use feedlog_model::Pipeline;
use feedlog_model::config::Feed;
use feedlog_transform::TableSchema;
use serde::Serialize;

use super::figures::{Figures, Latency, Span};
use super::lag::{FeedLag, PartitionLag};
use super::ledger::Ledger;

#[derive(Debug, Clone, Serialize)]
pub struct Status {
    pub pipeline: String,
    /// Milliseconds since 1970.
    pub time_ms: i64,
    /// Everything that is not working, the instances' own troubles included.
    pub troubles: Vec<String>,
    #[serde(flatten)]
    pub flow: Flow,
    pub stored_per_second: f64,
    /// Of all ingest instances together.
    pub spool_capacity_bytes: u64,
    pub feeds: Vec<FeedStatus>,
    pub tables: Vec<TableStatus>,
    pub instances: Vec<InstanceStatus>,
}

/// The way of one feed's messages, or of all feeds'.
#[derive(Debug, Clone, Serialize)]
pub struct Flow {
    pub received: u64,
    pub received_per_second: f64,
    pub appended_per_second: f64,
    pub consumed_per_second: f64,
    pub connections: u64,
    pub reconnections: u64,
    pub spool_bytes: u64,
    pub lag_messages: i64,
    pub lag_seconds: f64,
    /// The processors' queues.
    pub queue_bytes: u64,
    pub queue_capacity_bytes: u64,
    pub dead_letters: u64,
    /// From receiving to storing.
    pub latency: Option<Latency>,
}

#[derive(Debug, Clone, Serialize)]
pub struct FeedStatus {
    pub name: String,
    pub kind: &'static str,
    #[serde(flatten)]
    pub flow: Flow,
    /// Since the last message. `None` before the first.
    pub silent_seconds: Option<f64>,
    pub capture_paused: bool,
    pub processing_paused: bool,
    /// When the first message that Kafka still holds was received.
    pub log_start_ms: Option<i64>,
    /// Empty for a feed that fills no table.
    pub partitions: Vec<PartitionLag>,
}

#[derive(Debug, Clone, Serialize)]
pub struct TableStatus {
    pub name: String,
    pub feeds: Vec<String>,
    pub stored: u64,
    pub stored_per_second: f64,
    /// `None` where no processor audits the table: it has no `sequence`, or none runs.
    pub open_gaps: Option<u64>,
}

#[derive(Debug, Clone, Serialize)]
pub struct InstanceStatus {
    pub name: String,
    pub component: Role,
    pub pid: u32,
    pub uptime_seconds: i64,
    /// It has stopped reporting without a farewell. Its figures are its last, and are in no total.
    pub silent: bool,
    pub troubles: Vec<String>,
    /// Received by ingest, or consumed by a processor.
    pub messages_per_second: f64,
    pub pool: Option<Pool>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Pool {
    pub partitions: u64,
    pub workers: u64,
    pub largest_workers: u64,
    pub active_tasks: u64,
    pub completed_tasks: u64,
    pub total_tasks: u64,
    pub queue_bytes: u64,
    pub queue_capacity_bytes: u64,
    pub largest_queue_bytes: u64,
}

impl Status {
    pub(super) fn new(
        pipeline: &Pipeline,
        schemas: &[TableSchema],
        ledger: &Ledger,
        lags: Vec<FeedLag>,
        mut troubles: Vec<String>,
        now_ms: i64,
    ) -> Self {
        let figures = ledger.figures(now_ms);
        let instances: Vec<_> = ledger
            .instances(now_ms)
            .into_iter()
            .map(|(span, silent)| InstanceStatus::new(span, silent))
            .collect();
        let has_source = |feed: &Feed| feed.kafka.is_none() && !feed.kinds().is_empty();
        if pipeline.feeds.values().any(has_source) && !figures.has(Role::Ingest) {
            troubles.push("no ingest instance is reporting".into());
        }
        if !schemas.is_empty() && !figures.has(Role::Processor) {
            troubles.push("no processor is reporting".into());
        }
        for FeedLag { feed, partitions, .. } in lags.iter().filter(|_| figures.has(Role::Processor)) {
            let is_read = figures.of_feed(feed).max(&*processor::QUEUE_CAPACITY).is_some();
            let are_all_ready = instances.iter().all(|instance| instance.troubles.is_empty());
            if !is_read && are_all_ready && partitions.iter().any(|partition| partition.lag_messages > 0) {
                troubles.push(format!(
                    "no processor reads the feed {feed}; restart them with this pipeline file"
                ));
            }
        }
        for InstanceStatus { name, silent, troubles: own, .. } in &instances {
            match silent {
                true => troubles.push(format!("{name} has stopped reporting")),
                false => troubles.extend(own.iter().map(|trouble| format!("{name}: {trouble}"))),
            }
        }
        let feeds = pipeline.feeds.iter().map(|(name, feed)| {
            FeedStatus::new(
                name,
                feed,
                &figures.of_feed(name),
                lags.iter().find(|lag| lag.feed == *name),
                now_ms,
            )
        });
        let tables = schemas.iter().map(|TableSchema { name, feeds, .. }| {
            let figures = figures.of_table(name);
            TableStatus {
                name: name.clone(),
                feeds: feeds.clone(),
                stored: figures.count(&*processor::STORED),
                stored_per_second: figures.rate(&*processor::STORED),
                open_gaps: figures.max(&*processor::OPEN_GAPS).map(|gaps| gaps as u64),
            }
        });
        Self {
            pipeline: pipeline.name.clone(),
            time_ms: now_ms,
            troubles,
            flow: Flow::new(&figures, lags.iter().flat_map(|lag| &lag.partitions)),
            stored_per_second: figures.rate(&*processor::STORED),
            spool_capacity_bytes: figures.count(&*ingest::SPOOL_CAPACITY),
            feeds: feeds.collect(),
            tables: tables.collect(),
            instances,
        }
    }
}

impl Flow {
    fn new<'a>(figures: &Figures<'_>, partitions: impl Iterator<Item = &'a PartitionLag> + Clone) -> Self {
        Self {
            received: figures.count(&*ingest::RECEIVED),
            received_per_second: figures.rate(&*ingest::RECEIVED),
            appended_per_second: figures.rate(&*ingest::APPENDED),
            consumed_per_second: figures.rate(&*processor::CONSUMED),
            connections: figures.count(&*ingest::CONNECTIONS),
            reconnections: figures.count(&*ingest::FAILURES),
            spool_bytes: figures.count(&*ingest::SPOOL),
            lag_messages: partitions.clone().map(|partition| partition.lag_messages).sum(),
            lag_seconds: partitions.map(|partition| partition.lag_seconds).fold(0.0, f64::max),
            queue_bytes: figures.count(&*processor::QUEUED),
            queue_capacity_bytes: figures.count(&*processor::QUEUE_CAPACITY),
            dead_letters: figures.count(&*processor::DEAD_LETTERS),
            latency: figures.latency(&*processor::LATENCY),
        }
    }
}

impl FeedStatus {
    fn new(name: &str, feed: &Feed, figures: &Figures<'_>, lag: Option<&FeedLag>, now_ms: i64) -> Self {
        let partitions = lag.map(|lag| lag.partitions.clone()).unwrap_or_default();
        let last_seconds = figures.max(&*ingest::LAST_RECEIVED).filter(|&last| last > 0.0);
        Self {
            name: name.to_owned(),
            kind: feed.kinds().first().copied().unwrap_or("load"),
            flow: Flow::new(figures, partitions.iter()),
            silent_seconds: last_seconds.map(|last| (now_ms as f64 / 1000.0 - last).max(0.0)),
            capture_paused: figures.count(&*ingest::PAUSED) > 0,
            processing_paused: figures.count(&*processor::PAUSED) > 0,
            log_start_ms: lag.and_then(|lag| lag.log_start_ms),
            partitions,
        }
    }
}

impl InstanceStatus {
    fn new(span: Span<'_>, silent: bool) -> Self {
        let (figures, report) = (Figures::new([span]), span.last);
        let pool = || Pool {
            partitions: figures.count(&*processor::PARTITIONS),
            workers: figures.count(&*processor::WORKERS),
            largest_workers: figures.count(&*processor::WORKERS_LARGEST),
            active_tasks: figures.count(&*processor::ACTIVE),
            completed_tasks: figures.count(&*processor::COMPLETED),
            total_tasks: figures.count(&*processor::TASKS),
            queue_bytes: figures.count(&*processor::QUEUED),
            queue_capacity_bytes: figures.count(&*processor::QUEUE_CAPACITY),
            largest_queue_bytes: figures.count(&*processor::QUEUE_LARGEST),
        };
        let (messages_per_second, pool) = match report.role {
            Role::Ingest => (figures.rate(&*ingest::RECEIVED), None),
            Role::Processor => (figures.rate(&*processor::CONSUMED), Some(pool())),
        };
        Self {
            name: report.instance.clone(),
            component: report.role,
            pid: report.pid,
            uptime_seconds: (report.time_ms - report.started_ms) / 1000,
            silent,
            troubles: report.troubles.clone(),
            messages_per_second,
            pool,
        }
    }
}
