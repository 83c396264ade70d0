//! The processor as a whole: start-up, a consumer for each feed, and the drain.

use std::sync::Arc;

use feedlog_common::instance::Role;
use feedlog_common::retry::persist;
use feedlog_common::stats::broadcasting;
use feedlog_common::{Health, tuning};
use feedlog_model::{Pipeline, Problem};
use feedlog_transform::Steps;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::Error;
use crate::consume::{Feed, Pool};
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
        broadcasting(&self.blueprint.kafka, Role::Processor, &self.health, self.work(stop)).await
    }

    async fn work(&self, stop: CancellationToken) -> Result<(), Error> {
        let stop = stop.child_token();
        let _stop_on_drop = stop.clone().drop_guard();
        let mut tuning = tuning::follow(&self.blueprint.kafka, Role::Processor, stop.clone())?;
        let opening = persist(&self.health, "start-up", || async {
            match Store::open(&self.blueprint, &self.health, tuning.clone()).await {
                Err(error @ Error::Kafka(_)) => Err(error),
                Err(Error::Cql(error)) if error.verdict == Verdict::Retry => Err(error.into()),
                settled => Ok(settled),
            }
        });
        let Some(store) = stop.run_until_cancelled(opening).await.transpose()? else { return Ok(()) };
        // A feed that was paused must not run for a moment after a restart. This ends at a stop too.
        if tuning.wait_for(|tuning| tuning.is_loaded).await.is_err() {
            return Ok(());
        }
        store.allow_writes(store.settings().writes as usize);

        let (pipeline, pool) = (store.kafka.pipeline(), Arc::new(Pool::new(&store.settings())));
        let (fatal, mut failed) = mpsc::channel(1);
        let mut consumers = JoinSet::new();
        for name in &self.feeds {
            let feed = Feed::new(&store, &pool, name, self.feeds.len(), fatal.clone())?;
            let stop = stop.clone();
            consumers.spawn_blocking(move || feed.consume(&stop));
        }
        let outcome = tokio::select! {
            () = stop.cancelled() => Ok(()),
            never = pool.govern(&store) => never,
            Some(error) = failed.recv() => Err(error),
            Some(ended) = consumers.join_next() => ended.unwrap_or_else(|panic| Err(Error::Other(panic.to_string()))),
        };
        stop.cancel();
        let deadline = pipeline.limits.drain.0;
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
