//! The processor as a whole: start-up, a consumer for each feed, and the drain.

use std::time::Duration;

use feedlog_common::Health;
use feedlog_common::retry::persist;
use feedlog_model::{Pipeline, Problem};
use feedlog_transform::Steps;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::Error;
use crate::consume::Feed;
use crate::cql::Verdict;
use crate::store::{Blueprint, Store};

/// Consumes a pipeline's feeds from Kafka and stores their rows.
pub struct Processor {
    blueprint: Blueprint,
    /// The feeds that fill a table.
    feeds: Vec<String>,
    health: Health,
}

impl Processor {
    /// Checks the pipeline. It connects to nothing.
    pub fn new(pipeline: &Pipeline, steps: &Steps) -> Result<Self, Error> {
        let blueprint = Blueprint::new(pipeline, steps)?;
        let feeds = crate::feeds_filling(pipeline, blueprint.plan.tables(), None);
        if feeds.is_empty() {
            return Err(pipeline
                .problems(vec![Problem::new(["tables"], "a processor needs at least one table")])
                .into());
        }
        let health = Health::default();
        for feed in &feeds {
            health.fail(&Feed::part(feed), "not yet in its consumer group");
        }
        Ok(Self { blueprint, feeds, health })
    }

    /// It has no troubles once the tables exist and the groups are joined.
    pub fn health(&self) -> Health {
        self.health.clone()
    }

    /// Works until `stop`, waiting out any outage, and then drains within `limits.drain`.
    pub async fn run(&self, stop: CancellationToken) -> Result<(), Error> {
        let opening = persist(&self.health, "start-up", || async {
            match Store::open(&self.blueprint, &self.health).await {
                Err(error @ Error::Kafka(_)) => Err(error),
                Err(Error::Cql(error)) if error.verdict == Verdict::Retry => Err(error.into()),
                settled => Ok(settled),
            }
        });
        let Some(store) = stop.run_until_cancelled(opening).await.transpose()? else { return Ok(()) };
        let pipeline = store.kafka.pipeline();

        let stop = stop.child_token();
        let _stop_on_drop = stop.clone().drop_guard();
        let (fatal, mut failed) = mpsc::channel(1);
        let mut consumers = JoinSet::new();
        for name in &self.feeds {
            // A share each, so that a feed that is stuck leaves room for the others.
            let feed = Feed::new(
                &store,
                name,
                pipeline.processor.queue.0.div_ceil(self.feeds.len()),
                fatal.clone(),
            )?;
            let stop = stop.clone();
            consumers.spawn_blocking(move || feed.consume(&stop));
        }
        let outcome = tokio::select! {
            () = stop.cancelled() => Ok(()),
            Some(error) = failed.recv() => Err(error),
            Some(ended) = consumers.join_next() => ended.unwrap_or_else(|panic| Err(Error::Other(panic.to_string()))),
        };
        stop.cancel();
        let deadline: Duration = pipeline.limits.drain.0;
        if tokio::time::timeout(deadline, async { while consumers.join_next().await.is_some() {} })
            .await
            .is_err()
        {
            tracing::warn!(
                "stopped before the last commit; the next processor repeats that work, and nothing is lost"
            );
        }
        outcome.and(failed.try_recv().map_or(Ok(()), Err))
    }
}
