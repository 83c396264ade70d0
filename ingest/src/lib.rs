//! Appends feeds to Kafka and then acknowledges them.
//!
//! Each feed has its own queue, thread, producer and spool, so trouble with one feed or topic leaves the
//! others running.

mod append;
mod backfill;
mod captures;
mod gaps;
mod plan;
mod reload;
mod running;
mod service;
mod spool;
mod state;
mod supervise;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use feedlog_common::instance::Role;
use feedlog_common::stats::broadcasting;
use feedlog_common::{Health, Kafka};
use feedlog_feeds::FeedError;
pub use feedlog_feeds::{Share, Source};
use feedlog_model::problem::suggest;
use feedlog_model::{Pipeline, Problem, Problems};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub use append::Counts;
use append::Totals;
pub use reload::follow_file;
use service::Service;

/// The part of the health that fails until everything has been set going.
const STARTING: &str = "ingest";

#[derive(Debug, thiserror::Error)]
pub enum IngestError {
    #[error("the pipeline cannot be run")]
    Pipeline(#[from] Problems),
    #[error(transparent)]
    Kafka(#[from] feedlog_common::KafkaError),
    #[error("instance {instance} of {instances} does not exist; instances count from 0")]
    Share { instance: u32, instances: u32 },
    #[error("feed {feed}: {cause}")]
    Feed { feed: String, cause: FeedError },
    #[error(
        "feed {feed}: {count} messages reached neither Kafka nor the spool before the deadline (limits.drain)"
    )]
    Dropped { feed: String, count: usize },
    #[error("draining took longer than {0:?} (limits.drain)")]
    Late(Duration),
    #[error("cannot start a thread: {0}")]
    Thread(std::io::Error),
    #[error("a part of ingest panicked; this is a bug")]
    Panicked,
}

/// The ingest service, to be run inside any program.
pub struct Ingest {
    kafka: Kafka,
    health: Health,
    totals: Arc<Totals>,
    share: Share,
    spool_dir: PathBuf,
    own_sources: HashMap<String, Arc<dyn Source>>,
    reloaded: watch::Sender<Option<Kafka>>,
}

impl Ingest {
    pub fn new(pipeline: &Pipeline) -> Result<Self, Problems> {
        let state_dir = || dirs::state_dir().or_else(dirs::data_local_dir).unwrap_or_else(std::env::temp_dir);
        let health = Health::default();
        health.fail(STARTING, "starting");
        Ok(Self {
            kafka: Kafka::new(pipeline)?,
            health,
            totals: Arc::default(),
            share: Share { instance: 0, instances: 1 },
            spool_dir: pipeline
                .spool
                .dir
                .as_ref()
                .map_or_else(|| state_dir().join("feedlog"), |dir| pipeline.resolve(dir)),
            own_sources: HashMap::new(),
            reloaded: watch::Sender::default(),
        })
    }

    /// Takes only this instance's sub-flows and legs.
    pub fn share(self, share: Share) -> Result<Self, IngestError> {
        let Share { instance, instances } = share;
        if instance < instances {
            Ok(Self { share, ..self })
        } else {
            Err(IngestError::Share { instance, instances })
        }
    }

    /// Overrides the pipeline file's `spool.dir`.
    pub fn spool_dir(self, dir: impl Into<PathBuf>) -> Self {
        Self { spool_dir: dir.into(), ..self }
    }

    /// Fills a feed of the pipeline from the program's own source.
    pub fn source(mut self, feed: &str, source: Arc<dyn Source>) -> Result<Self, Problems> {
        self.check_own(feed)?;
        self.own_sources.insert(feed.to_owned(), source);
        Ok(self)
    }

    pub fn health(&self) -> Health {
        self.health.clone()
    }

    pub fn counts(&self) -> Counts {
        self.totals.counts()
    }

    /// Runs every feed until `stop`, then drains within `limits.drain`. It fails early only when every
    /// source fails from the start.
    pub async fn run(&self, stop: CancellationToken) -> Result<(), IngestError> {
        broadcasting(&self.kafka, Role::Ingest, &self.health, Service::new(self, &stop).serve()).await
    }

    /// Makes a running service restart the feeds that differ in `pipeline`, and leave the others alone. If
    /// it cannot run the new pipeline, it logs why and changes nothing.
    pub fn reload(&self, pipeline: &Pipeline) -> Result<(), Problems> {
        self.reloaded.send_replace(Some(Kafka::new(pipeline)?));
        Ok(())
    }

    /// Appends one source to a feed's topic, and returns when Kafka has all of it or after `stop`. With
    /// `resume`, the source goes on from its stored positions.
    pub async fn load(
        &self,
        feed: &str,
        source: Arc<dyn Source>,
        resume: bool,
        stop: CancellationToken,
    ) -> Result<(), IngestError> {
        self.check_own(feed)?;
        Service::new(self, &stop).load(feed, source, resume).await
    }

    /// Refuses a feed that does not exist or whose topic is someone else's.
    pub fn check_own(&self, feed: &str) -> Result<(), Problems> {
        let pipeline = self.kafka.pipeline();
        let message = match pipeline.feeds.get(feed) {
            Some(found) if found.kafka.is_none() => return Ok(()),
            Some(_) => format!("`{feed}` is someone else's topic, and feedlog does not write to it"),
            None => format!(
                "there is no feed `{feed}`; {}",
                suggest(feed, pipeline.feeds.keys().map(String::as_str))
            ),
        };
        Err(pipeline.problems(vec![Problem::new(["feeds"], message)]))
    }
}
