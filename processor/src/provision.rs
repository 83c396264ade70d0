//! The topics and tables that a pipeline needs, for an administrator who creates them before the services start.

use feedlog_common::Kafka;
use feedlog_common::kafka::Topic;
use feedlog_model::Pipeline;
use feedlog_transform::Plan;

use crate::Error;
use crate::cql::{self, Database, Layout};
use crate::store::{layouts, topics};

pub struct Needs {
    pub kafka: Kafka,
    pub topics: Vec<Topic>,
    layouts: Vec<Layout>,
}

impl Needs {
    /// It connects to nothing.
    pub fn of(pipeline: &Pipeline) -> Result<Self, Error> {
        let schemas = Plan::schemas(pipeline)?;
        let kafka = Kafka::new(pipeline)?;
        let topics = [topics(&kafka, &schemas), vec![kafka.stats_topic()]].concat();
        Ok(Self { kafka, topics, layouts: layouts(pipeline, &schemas)? })
    }

    /// The CQL for an empty cluster; none for a pipeline without tables. `cql.replicas` overrides `replicas`.
    pub fn statements(&self, replicas: u32) -> Vec<String> {
        if self.layouts.is_empty() {
            return Vec::new();
        }
        let pipeline = self.kafka.pipeline();
        let (datacenter, replicas) =
            (pipeline.cql.datacenter.as_deref(), pipeline.cql.replicas.unwrap_or(replicas));
        cql::statements(&pipeline.keyspace(), datacenter, replicas, &self.layouts)
    }

    /// Does what the services would do at start-up, and fails where a topic stays too small.
    pub async fn create_topics(&self) -> Result<(), Error> {
        let counts = self.kafka.ensure_topics(&self.topics).await?;
        match self.topics.iter().zip(counts).find(|(topic, count)| *count < topic.partitions) {
            Some((topic, _)) => {
                Err(Error::Other(format!("adding partitions to {} needs the right Alter", topic.name)))
            }
            None => Ok(()),
        }
    }

    /// Does what a processor would do at start-up, new columns included. Returns the number of tables.
    pub async fn create_tables(&self) -> Result<usize, Error> {
        if self.layouts.is_empty() {
            return Ok(0);
        }
        let pipeline = self.kafka.pipeline();
        Ok(Database::connect(pipeline).await?.migrate(pipeline, &self.layouts).await?.len())
    }
}
