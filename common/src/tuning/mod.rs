//! Settings that change while the services run. They live in the state topic, so they survive restarts.

mod tuner;

use std::collections::BTreeSet;
use std::time::Duration;

use feedlog_model::Pipeline;
use feedlog_model::config::Processor;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub use self::tuner::{TuneError, Tuner};
use crate::instance::Role;
use crate::kafka::{Record, StateView};
use crate::{Kafka, KafkaError};

const LOOK_EVERY: Duration = Duration::from_millis(500);
const LEVELS: [&str; 5] = ["error", "warn", "info", "debug", "trace"];

/// The values of the knobs `capture` and `processing`.
pub const RUNNING: &str = "running";
pub const PAUSED: &str = "paused";

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Knob {
    pub name: &'static str,
    pub help: &'static str,
    /// The values that it takes, in words.
    pub range: &'static str,
    /// Whether a setting of it names a feed.
    pub per_feed: bool,
}

const fn knob(name: &'static str, range: &'static str, help: &'static str) -> Knob {
    Knob { name, help, range, per_feed: false }
}

pub const KNOBS: &[Knob] = &[
    knob("workers_core", Processor::COUNTS, "partitions that a processor works on at once, at the least"),
    knob("workers_max", Processor::COUNTS, "and at the most, while its queue stays full"),
    knob("queue", Processor::QUEUES, "memory for messages that are consumed and not yet stored"),
    knob("batch", Processor::BATCHES, "the largest batch of rows sent to the database"),
    knob("batch_wait", Processor::WAITS, "how long a partition gathers messages for a batch"),
    knob("writes", Processor::COUNTS, "database requests in flight"),
    knob("log", "error, warn, info, debug or trace", "the level of both services' logs"),
    Knob { per_feed: true, ..knob("capture", "running or paused", "whether ingest reads the feed") },
    Knob { per_feed: true, ..knob("processing", "running or paused", "whether processors store the feed") },
];

/// One knob's value: a stored format.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Setting {
    pub knob: String,
    pub feed: Option<String>,
    /// `None` is every instance. A setting for one instance wins over it.
    pub instance: Option<String>,
    pub value: String,
}

impl Record for Setting {
    const KIND: &'static str = "setting";

    fn key(&self) -> String {
        let [feed, instance] = [&self.feed, &self.instance].map(|name| name.as_deref().unwrap_or(""));
        format!("{}/{feed}/{instance}", self.knob)
    }
}

/// What holds for one instance: the pipeline file, with the settings on top.
#[derive(Debug, Clone, PartialEq)]
pub struct Tuning {
    pub processor: Processor,
    pub log: Option<String>,
    /// The feeds whose capture, or whose processing, is paused.
    pub capture_paused: BTreeSet<String>,
    pub processing_paused: BTreeSet<String>,
    /// False until the settings have been read once.
    pub is_loaded: bool,
}

impl Tuning {
    pub fn of_file(pipeline: &Pipeline) -> Self {
        let (capture_paused, processing_paused) = Default::default();
        Self {
            processor: pipeline.processor.clone(),
            log: None,
            capture_paused,
            processing_paused,
            is_loaded: false,
        }
    }

    /// A setting that this release does not know or take is passed over, so that it cannot stop a service.
    pub fn resolve(pipeline: &Pipeline, settings: &[Setting], instance: Option<&str>) -> Self {
        let mut tuning = Self { is_loaded: true, ..Self::of_file(pipeline) };
        for scope in [None, instance] {
            for setting in settings.iter().filter(|setting| setting.instance.as_deref() == scope) {
                tuning = tuning.with(setting).unwrap_or(tuning);
            }
        }
        tuning
    }

    /// `None` where the value is not one that the knob takes.
    fn with(&self, Setting { knob, feed, value, .. }: &Setting) -> Option<Self> {
        let mut next = self.clone();
        let switch = |paused: &mut BTreeSet<String>| match value.as_str() {
            PAUSED => Some(paused.insert(feed.clone()?)),
            RUNNING => Some(paused.remove(feed.as_ref()?)),
            _ => None,
        };
        match knob.as_str() {
            "workers_core" => next.processor.workers_core = value.parse().ok()?,
            "workers_max" => next.processor.workers_max = value.parse().ok()?,
            "queue" => next.processor.queue = value.parse().ok()?,
            "batch" => next.processor.batch = value.parse().ok()?,
            "batch_wait" => next.processor.batch_wait = value.parse().ok()?,
            "writes" => next.processor.writes = value.parse().ok()?,
            "log" => next.log = Some(LEVELS.into_iter().find(|level| level == value)?.to_owned()),
            "capture" => _ = switch(&mut next.capture_paused)?,
            "processing" => _ = switch(&mut next.processing_paused)?,
            _ => return None,
        }
        next.processor.out_of_range().is_empty().then_some(next)
    }

    /// A knob's value as a setting would spell it.
    pub fn value(&self, knob: &str, feed: Option<&str>) -> Option<String> {
        let state =
            |paused: &BTreeSet<String>| Some(if paused.contains(feed?) { PAUSED } else { RUNNING }.into());
        match knob {
            "workers_core" => Some(self.processor.workers_core.to_string()),
            "workers_max" => Some(self.processor.workers_max.to_string()),
            "queue" => Some(self.processor.queue.to_string()),
            "batch" => Some(self.processor.batch.to_string()),
            "batch_wait" => Some(self.processor.batch_wait.to_string()),
            "writes" => Some(self.processor.writes.to_string()),
            "log" => Some(self.log.clone().unwrap_or("info".into())),
            "capture" => state(&self.capture_paused),
            "processing" => state(&self.processing_paused),
            _ => None,
        }
    }
}

/// Follows this instance's settings until `stop`, and applies the log level. While Kafka is away the last
/// values hold.
pub fn follow(
    kafka: &Kafka,
    role: Role,
    stop: CancellationToken,
) -> Result<watch::Receiver<Tuning>, KafkaError> {
    let (pipeline, name) = (kafka.pipeline().clone(), role.instance_name());
    let (sender, receiver) = watch::channel(Tuning::of_file(&pipeline));
    let mut state = StateView::new(kafka)?;
    tokio::spawn(stop.run_until_cancelled_owned(async move {
        loop {
            match state.refresh().await.and_then(|()| state.all()) {
                Ok(settings) => {
                    let (now, before) =
                        (Tuning::resolve(&pipeline, &settings, Some(&name)), sender.borrow().clone());
                    if now.log != before.log {
                        crate::logs::set_level(now.log.as_deref());
                    }
                    if now != before {
                        tracing::debug!("the settings are now {now:?}");
                        sender.send_replace(now);
                    }
                }
                Err(error) => tracing::debug!("cannot read the settings now: {error}"),
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }));
    Ok(receiver)
}
