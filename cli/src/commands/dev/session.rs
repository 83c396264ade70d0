//! Runs both services in this process, and stops them in the order that loses nothing: the demo's market,
//! then ingest, and the processor once it has stored all that is in Kafka.

use std::path::Path;
use std::time::{Duration, Instant};

use anstream::eprintln;
use feedlog_common::kafka::Offsets;
use feedlog_common::metrics::processor::{DEAD_LETTERS, STORED};
use feedlog_common::{Health, Kafka};
use feedlog_ingest::Ingest;
use feedlog_model::Pipeline;
use feedlog_processor::{Processor, query};
use feedlog_transform::{Plan, Steps};
use indicatif::{ProgressBar, ProgressFinish};
use serde::Serialize;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::demo::Demo;

const POLL: Duration = Duration::from_millis(100);
const REFRESH: Duration = Duration::from_millis(500);

/// What this run did.
#[derive(Debug, Default, Serialize)]
pub struct Totals {
    /// Ticks that the demo's exchange published.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sent: Option<u64>,
    pub received: u64,
    /// In the demo, the growth of the table as the database counts it. Otherwise, the writes that it confirmed.
    pub stored: u64,
    pub dead_letters: u64,
    /// Messages left in Kafka, because the processor stopped making progress.
    pub waiting: u64,
}

pub struct Session<'a> {
    pipeline: &'a Pipeline,
    demo: Option<&'a Demo>,
    ingest: Ingest,
    processor: Processor,
}

impl<'a> Session<'a> {
    pub fn new(pipeline: &'a Pipeline, demo: Option<&'a Demo>, dir: &Path) -> anyhow::Result<Self> {
        let ingest = Ingest::new(pipeline)?.spool_dir(dir.join("spool").join(&pipeline.name));
        Ok(Self { pipeline, demo, ingest, processor: Processor::new(pipeline, &Steps::default())? })
    }

    pub fn health(&self) -> Vec<Health> {
        vec![self.ingest.health(), self.processor.health()]
    }

    /// Calls `announce` once the tables exist, and records for `duration` or until `stop`.
    pub async fn run(
        &self,
        announce: impl FnOnce(),
        duration: Option<Duration>,
        stop: &CancellationToken,
    ) -> anyhow::Result<Totals> {
        let stop_processor = CancellationToken::new();
        let processing = async { anyhow::Ok(self.processor.run(stop_processor.clone()).await?) };
        let work = async {
            let _then_stop = stop_processor.drop_guard_ref();
            let Some(rows_before) = stop.run_until_cancelled(self.prepare()).await.transpose()? else {
                return Ok(Totals::default());
            };
            announce();
            let sent = self.capture(duration, stop).await?;
            let waiting = self.catch_up().await?;
            let stored = match self.demo {
                Some(_) => self.demo_rows().await?.saturating_sub(rows_before),
                None => self.confirmed_rows(),
            };
            let dead_letters =
                self.pipeline.feeds.keys().map(|feed| DEAD_LETTERS.with_label_values(&[feed]).get());
            let (received, dead_letters) = (self.ingest.counts().received, dead_letters.sum());
            Ok(Totals { sent, received, stored, dead_letters, waiting })
        };
        Ok(tokio::try_join!(processing, work)?.1)
    }

    /// Waits for the processor, and returns the rows that earlier runs of the demo left.
    async fn prepare(&self) -> anyhow::Result<u64> {
        while !self.processor.health().troubles().is_empty() {
            sleep(POLL).await;
        }
        if self.demo.is_none() {
            return Ok(0);
        }
        self.catch_up().await?;
        self.demo_rows().await
    }

    /// Runs ingest with a live line, and returns what the demo's exchange published.
    async fn capture(
        &self,
        duration: Option<Duration>,
        stop: &CancellationToken,
    ) -> anyhow::Result<Option<u64>> {
        let stop_ingest = CancellationToken::new();
        let ingesting = async { anyhow::Ok(self.ingest.run(stop_ingest.clone()).await?) };
        let control = async {
            let _then_stop = stop_ingest.drop_guard_ref();
            tokio::select! {
                () = sleep(duration.unwrap_or(Duration::MAX)) => {}
                () = stop.cancelled() => eprintln!("draining; interrupt again to quit at once"),
                failed = self.show_progress() => failed?,
            }
            let Some(demo) = self.demo else { return Ok(None) };
            let sent = demo.close()?;
            self.while_falling(async || Ok(sent.saturating_sub(self.ingest.counts().received))).await?;
            Ok(Some(sent))
        };
        Ok(tokio::try_join!(ingesting, control)?.1)
    }

    async fn show_progress(&self) -> anyhow::Result<()> {
        let line = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
        let mut earlier = (Instant::now(), 0);
        loop {
            self.demo.map(Demo::note_position).transpose()?;
            sleep(REFRESH).await;
            let counts = self.ingest.counts();
            let rate = (counts.received - earlier.1) as f64 / earlier.0.elapsed().as_secs_f64();
            earlier = (Instant::now(), counts.received);
            let (received, appended, stored) = (counts.received, counts.appended, self.confirmed_rows());
            line.set_message(format!(
                "received {received} ({rate:.0}/s), appended {appended}, stored {stored}"
            ));
        }
    }

    /// Waits for the processor to finish what is in Kafka, and returns what it did not.
    async fn catch_up(&self) -> anyhow::Result<u64> {
        let kafka = Kafka::new(self.pipeline)?;
        let schemas = Plan::schemas(self.pipeline)?;
        let feeds = feedlog_processor::feeds_filling(self.pipeline, &schemas, None);
        let feeds = feeds.iter().map(|feed| Offsets::of_feed(&kafka, feed)).collect::<Result<Vec<_>, _>>()?;
        self.while_falling(async || {
            let mut lag = 0;
            for feed in &feeds {
                lag += feed.all().await?.iter().map(|partition| partition.lag().cast_unsigned()).sum::<u64>();
            }
            Ok(lag)
        })
        .await
    }

    /// Waits until a backlog is gone, or has not shrunk for the length of the drain deadline.
    async fn while_falling(&self, backlog: impl AsyncFn() -> anyhow::Result<u64>) -> anyhow::Result<u64> {
        let (mut least, mut since) = (u64::MAX, Instant::now());
        loop {
            let now = backlog().await?;
            if now < least {
                (least, since) = (now, Instant::now());
            }
            if now == 0 || since.elapsed() > self.pipeline.limits.drain.0 {
                return Ok(now);
            }
            sleep(POLL).await;
        }
    }

    fn confirmed_rows(&self) -> u64 {
        self.pipeline.tables.keys().map(|table| STORED.with_label_values(&[table]).get()).sum()
    }

    async fn demo_rows(&self) -> anyhow::Result<u64> {
        Ok(query::count(self.pipeline, "trades").await?)
    }
}
