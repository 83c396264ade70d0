//! Says what is missing, from the records that ingest and the processors keep. It reads no row unless asked.
//!
//! The order of reading makes the answer safe: capture intervals first, then the log's end, which therefore
//! includes all that they promise, and coverage and dead letters only once the processors have passed that end.

mod blind;
mod deep;
mod findings;
mod report;

use std::time::{Duration, Instant};

use feedlog_common::Kafka;
use feedlog_common::kafka::{Offsets, PartitionOffsets, State, StateView};
use feedlog_common::records::{Accepted, BackfillRequest};
use feedlog_model::{Pipeline, now_ns};
use feedlog_transform::{Plan, Steps};
use futures::future::try_join_all;

use self::findings::Findings;
pub use self::report::*;
use crate::coverage::Survey;
use crate::cql::{Database, Ranges, Table};
use crate::dlq::{DeadLetters, Letter};
use crate::store::layouts;
use crate::{Error, Progress};

#[derive(Debug, Clone, Default)]
pub struct Verify {
    /// Only this table and its feeds.
    pub table: Option<String>,
    /// Only findings that touch this time, in nanoseconds since 1970.
    pub from_ns: Option<i64>,
    pub to_ns: Option<i64>,
    /// How long the processors get to reach the end of the log.
    pub wait: Duration,
    /// Derive the rows from the log again and compare them with the tables.
    pub deep: bool,
    /// Write what that comparison finds missing or different.
    pub repair: bool,
    /// Record the findings of these kinds as known losses, with `note`.
    pub accept: Vec<Kind>,
    pub note: String,
}

/// A kind of loss that can be accepted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Gaps,
    Unknown,
    Blind,
    Overruns,
    Skipped,
}

impl Verify {
    /// `steps` are needed only for a deep comparison.
    pub async fn run(
        &self,
        pipeline: &Pipeline,
        steps: &Steps,
        progress: Progress<'_>,
    ) -> Result<Report, Error> {
        let schemas = Plan::schemas(pipeline)?;
        let (kafka, mut layouts) = (Kafka::new(pipeline)?, layouts(pipeline, &schemas)?);
        layouts.retain(|layout| self.table.as_ref().is_none_or(|only| *only == layout.schema.name));
        let feeds = crate::feeds_filling(pipeline, &schemas, self.table.as_deref());
        let started_ns = now_ns();

        let mut state = StateView::new(&kafka)?;
        let (database, (captures, answers, logs)) =
            tokio::try_join!(async { Ok(Database::connect(pipeline).await?) }, async {
                state.refresh().await?;
                let (captures, answers) = (state.all()?, state.all()?);
                let logs = try_join_all(feeds.iter().map(|feed| self.await_processors(&kafka, feed))).await?;
                Ok::<_, Error>((captures, answers, logs))
            })?;
        let tables = try_join_all(layouts.iter().map(|layout| database.open(pipeline, layout))).await?;
        let deep = match self.deep || self.repair {
            true => Some(deep::compare(self, pipeline, steps, feeds.iter().zip(&logs), progress).await?),
            false => None,
        };

        let ranges = Ranges::new(&database).await?;
        let surveys = try_join_all(tables.iter().map(async |table| {
            Ok::<_, Error>((table, Survey::new(table, &ranges.read(table).await?, started_ns)?))
        }));
        let (surveys, dead_letters, ()) =
            tokio::try_join!(surveys, DeadLetters::read(&kafka), async { Ok(state.refresh().await?) })?;

        let mut requests = state.all::<BackfillRequest>()?;
        // Those of a table with only `on_gap` ask for a new connection, which brings nothing back.
        requests.retain(|request| {
            pipeline.tables.get(&request.table).is_some_and(|table| table.backfill.is_some())
        });
        let (known, overruns, skipped) = (state.all::<Accepted>()?, state.all()?, state.all()?);
        let judge = |only: Option<&str>, surveys: &[(&Table, Survey)]| {
            let (mut findings, own) = (
                Findings::new(self, known.clone(), started_ns),
                crate::feeds_filling(pipeline, &schemas, only),
            );
            for (_, survey) in surveys {
                findings.gaps(survey, &requests, &answers);
            }
            for (feed, (partitions, behind)) in feeds.iter().zip(&logs).filter(|(feed, _)| own.contains(feed))
            {
                findings.offsets(feed, partitions, *behind, &overruns);
                findings.skipped(feed, &skipped);
                if pipeline.feeds[feed].can_miss() {
                    findings.blind(pipeline, feed, &captures, surveys);
                }
            }
            findings.dead_letters(dead_letters.letters.iter().filter(|Letter { note, .. }| {
                only.is_none_or(|only| {
                    note.table.as_ref().map_or(own.contains(&note.feed), |table| table == only)
                })
            }));
            findings.conclude(deep.clone())
        };
        let (mut report, accepted) = judge(self.table.as_deref(), &surveys);
        for one @ (table, _) in &surveys {
            let name = &table.layout.schema.name;
            let (alone, _) = judge(Some(name), std::slice::from_ref(one));
            report.tables_complete_through.insert(name.clone(), alone.complete_through);
        }
        State::new(&kafka).put(&accepted).await?;
        Ok(report)
    }

    /// Notes a feed's end offsets and waits for its processors. Also gives how many messages they are short.
    async fn await_processors(
        &self,
        kafka: &Kafka,
        feed: &str,
    ) -> Result<(Vec<PartitionOffsets>, i64), Error> {
        let (offsets, deadline) = (Offsets::of_feed(kafka, feed)?, Instant::now() + self.wait);
        let mut partitions = offsets.all().await?;
        let numbers: Vec<i32> = partitions.iter().map(|partition| partition.partition).collect();
        loop {
            let behind = partitions.iter().map(PartitionOffsets::lag).sum();
            if behind == 0 || Instant::now() >= deadline {
                return Ok((partitions, behind));
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
            for (partition, committed) in partitions.iter_mut().zip(offsets.committed(&numbers).await?) {
                partition.committed = committed;
            }
        }
    }
}
