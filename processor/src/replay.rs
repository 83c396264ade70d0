//! Processes a range of the log again, while live processing goes on.

use feedlog_common::kafka::Offsets;
use feedlog_model::Pipeline;
use feedlog_transform::Steps;
use serde::Serialize;

use crate::cql::cell::MILLISECOND_NS;
use crate::store::{Reread, Rules, Store};
use crate::{Error, Progress};

#[derive(Debug, Clone, Default)]
pub struct Replay {
    /// Only this feed, or only this table.
    pub feed: Option<String>,
    pub table: Option<String>,
    /// Receive times in nanoseconds since 1970. `from_ns` is included and `to_ns` is not.
    pub from_ns: Option<i64>,
    pub to_ns: Option<i64>,
    /// Leave out the notifications of tables that have `notify`.
    pub silent: bool,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Replayed {
    pub messages: u64,
    pub rows: u64,
    pub dead_letters: u64,
    /// The feeds of which retention may have deleted a part of the range.
    pub cut_by_retention: Vec<String>,
}

impl Replay {
    pub async fn run(
        &self,
        pipeline: &Pipeline,
        steps: &Steps,
        progress: Progress<'_>,
    ) -> Result<Replayed, Error> {
        let store = Store::connect(pipeline, steps).await?;
        let schemas = store.plan.tables();
        let table =
            self.table.as_ref().and_then(|name| schemas.iter().position(|schema| schema.name == *name));
        let received_ns = self.from_ns.unwrap_or(i64::MIN)..self.to_ns.unwrap_or(i64::MAX);
        let rules = Rules { table, received_ns, notify: !self.silent, ..Rules::rewrite() };
        let mut feeds = crate::feeds_filling(pipeline, schemas, self.table.as_deref());
        feeds.retain(|feed| self.feed.as_ref().is_none_or(|only| only == feed));

        let mut replayed = Replayed::default();
        for feed in feeds {
            let offsets = Offsets::of_feed(&store.kafka, &feed)?;
            let partitions = offsets.partitions().await?;
            let logs = offsets.logs(&partitions).await?;
            // A spool drains late, so a time bounds only where to begin: every later record has to be seen.
            let starts =
                offsets.at_time(&partitions, rules.received_ns.start.div_euclid(MILLISECOND_NS)).await?;
            if logs
                .iter()
                .zip(&starts)
                .any(|(log, start)| log.start > 0 && start.unwrap_or(log.end) == log.start)
            {
                replayed.cut_by_retention.push(feed.clone());
            }
            let ranges = logs.into_iter().zip(starts).map(|(log, start)| start.unwrap_or(log.end)..log.end);

            let mut reread = Reread::new(&store, &feed, rules.clone())?;
            let mut rounds = reread.rounds(partitions.into_iter().zip(ranges))?;
            let total = rounds.remaining();
            while let Some(round) = rounds.next().await? {
                replayed.messages += round.tally.messages;
                replayed.rows +=
                    round.partitions.values().map(|partition| partition.rows.len() as u64).sum::<u64>();
                replayed.dead_letters += rounds.finish(round).await? as u64;
                progress(&feed, total - rounds.remaining(), total);
            }
            drop(rounds);
            reread.close().await?;
        }
        Ok(replayed)
    }
}
