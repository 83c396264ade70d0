//! Messages to stored rows. Live processing, replay, repair and redrive all go through here.
//!
//! The order of work is rows, then notifications and dead letters, then coverage. Whoever commits an offset
//! does so after all three.

mod limit;
mod reread;
mod round;
mod rows;
mod sizes;
mod throttle;
mod worker;

use std::sync::Arc;
use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use feedlog_common::kafka::{Publisher, State};
use feedlog_common::tuning::Tuning;
use feedlog_common::{Health, Kafka};
use feedlog_model::config::Processor;
use feedlog_model::{Pipeline, Problem};
use feedlog_transform::{Plan, Steps, TableSchema};
use scylla::statement::prepared::PreparedStatement;
use tokio::sync::watch;

pub(crate) use limit::Limit;
pub(crate) use reread::Reread;
pub(crate) use round::{Partition, Round, Rules, Tally};
pub(crate) use worker::Worker;

use crate::Error;
use crate::cql::{Database, Directory, Layout, Ranges, Table, Verdict};

/// A pipeline that is checked as far as it can be without servers.
#[derive(Clone)]
pub(crate) struct Blueprint {
    pub kafka: Kafka,
    pub plan: Arc<Plan>,
    pub layouts: Vec<Layout>,
}

impl Blueprint {
    pub fn new(pipeline: &Pipeline, steps: &Steps) -> Result<Self, Error> {
        let plan = Plan::compile(pipeline, steps)?;
        let layouts = layouts(pipeline, plan.tables())?;
        Ok(Self { kafka: Kafka::new(pipeline)?, plan: Arc::new(plan), layouts })
    }

    pub async fn ensure_topics(&self) -> Result<(), Error> {
        self.kafka.ensure_topics(&topics(&self.kafka, self.plan.tables())).await?;
        Ok(())
    }
}

/// The feeds' topics and those that processing writes to.
pub(crate) fn topics(kafka: &Kafka, schemas: &[TableSchema]) -> Vec<feedlog_common::kafka::Topic> {
    let stored = schemas.iter().filter_map(|table| stored_topic(kafka, table));
    kafka.ingest_topics().into_iter().chain([kafka.dead_letter_topic()]).chain(stored).collect()
}

pub(crate) fn layouts(pipeline: &Pipeline, schemas: &[TableSchema]) -> Result<Vec<Layout>, Error> {
    let mut problems: Vec<Problem> = Vec::new();
    let layouts = schemas
        .iter()
        .filter_map(|schema| Layout::new(schema).map_err(|problem| problems.push(problem)).ok());
    let layouts = layouts.collect();
    if problems.is_empty() { Ok(layouts) } else { Err(pipeline.problems(problems).into()) }
}

fn stored_topic(kafka: &Kafka, table: &TableSchema) -> Option<feedlog_common::kafka::Topic> {
    // A table that only steps write to has no feed of its own.
    let feed = table.feeds.first().or(kafka.pipeline().feeds.keys().next())?;
    table.notify.then(|| kafka.stored_topic(&table.name, feed))
}

/// What all workers of a process share.
pub(crate) struct Store {
    pub kafka: Kafka,
    pub health: Health,
    pub plan: Arc<Plan>,
    pub database: Database,
    /// In the plan's order, as are `inserts` and `stored_topics`.
    pub tables: Vec<Table>,
    pub ranges: Ranges,
    pub state: State,
    pub publisher: Publisher,
    inserts: Vec<PreparedStatement>,
    stored_topics: Vec<Option<Arc<str>>>,
    directory: Directory,
    pub tuning: watch::Receiver<Tuning>,
    throttle: throttle::Throttle,
    sizes: sizes::Sizes,
}

impl Store {
    /// For a command: a server that does not answer is an error, and is not waited for.
    pub async fn connect(pipeline: &Pipeline, steps: &Steps) -> Result<Arc<Self>, Error> {
        let (_, tuning) = watch::channel(Tuning::of_file(pipeline));
        Self::open(&Blueprint::new(pipeline, steps)?, &Health::default(), tuning).await
    }

    /// The processor's settings as they are tuned now.
    pub fn settings(&self) -> Processor {
        self.tuning.borrow().processor.clone()
    }

    pub fn allow_writes(&self, in_flight: usize) {
        self.throttle.resize(in_flight);
    }

    /// Connects, and creates the topics and tables that are missing.
    pub async fn open(
        blueprint: &Blueprint,
        health: &Health,
        tuning: watch::Receiver<Tuning>,
    ) -> Result<Arc<Self>, Error> {
        // A table that another replica is creating is half visible for a moment, and looks missing or wrong.
        let may_pass = |error: &Error| match error {
            Error::Cql(error) => error.verdict != Verdict::Retry,
            Error::Pipeline(_) | Error::Other(_) => true,
            Error::Kafka(_) | Error::Step(_) | Error::Header(_) => false,
        };
        let pauses = ConstantBuilder::new().with_delay(Duration::from_secs(1)).with_max_times(3);
        (|| Box::pin(Self::try_open(blueprint, health, tuning.clone()))).retry(pauses).when(may_pass).await
    }

    async fn try_open(
        blueprint: &Blueprint,
        health: &Health,
        tuning: watch::Receiver<Tuning>,
    ) -> Result<Arc<Self>, Error> {
        let Blueprint { kafka, plan, layouts } = blueprint.clone();
        let pipeline = kafka.pipeline();
        let migrated = async {
            let database = Database::connect(pipeline).await?;
            database.migrate(pipeline, &layouts).await.map(|tables| (database, tables))
        };
        let ((database, tables), ()) = tokio::try_join!(migrated, blueprint.ensure_topics())?;
        let inserts = tables.iter().map(|table| database.prepare(table.insert(&database)));
        let stored_topics = plan.tables().iter().map(|table| Some(stored_topic(&kafka, table)?.name.into()));
        Ok(Arc::new(Self {
            inserts: futures::future::try_join_all(inserts).await?,
            stored_topics: stored_topics.collect(),
            directory: Directory::new(&database).await?,
            ranges: Ranges::new(&database).await?,
            throttle: throttle::Throttle::new(tuning.clone()),
            sizes: Default::default(),
            tuning,
            state: State::new(&kafka),
            publisher: Publisher::new(&kafka),
            health: health.clone(),
            kafka,
            plan,
            database,
            tables,
        }))
    }
}
