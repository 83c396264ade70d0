//! Consumes Kafka partitions and stores their rows in ScyllaDB or Cassandra, and reads and checks what is stored.

mod consume;
mod coverage;
mod cql;
mod dead_letter;
pub mod dlq;
mod error;
pub mod provision;
pub mod query;
mod recent;
mod records;
pub mod replay;
mod service;
mod store;
pub mod tail;
pub mod verify;

use feedlog_model::Pipeline;
use feedlog_transform::TableSchema;

pub use cql::{CqlError, Survey, survey};
pub use error::Error;
pub use service::Processor;

/// Told, now and then, a feed's name, how many of its messages are done, and how many there are.
pub type Progress<'a> = &'a (dyn Fn(&str, u64, u64) + Sync);

/// The feeds that fill `table`, or any table, in the pipeline file's order.
pub fn feeds_filling(pipeline: &Pipeline, schemas: &[TableSchema], table: Option<&str>) -> Vec<String> {
    // A step may write to any table, from any feed.
    let has_step = |schema: &TableSchema| pipeline.tables[&schema.name].step.is_some();
    let matters = |schema: &&TableSchema| table.is_none_or(|name| name == schema.name) || has_step(schema);
    let fills = |feed: &&String| schemas.iter().filter(matters).any(|schema| schema.feeds.contains(feed));
    pipeline.feeds.keys().filter(fills).cloned().collect()
}
