//! Why the processor, or a command built on it, cannot go on.

use feedlog_common::KafkaError;
use feedlog_model::Problems;
use feedlog_model::header::HeaderError;
use feedlog_transform::StepFailure;

use crate::cql::CqlError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The source is kept so that a command can tell a wrong pipeline file from a failure.
    #[error("the pipeline file cannot be used")]
    Pipeline(#[from] Problems),
    #[error(transparent)]
    Kafka(#[from] KafkaError),
    #[error(transparent)]
    Cql(#[from] CqlError),
    #[error(transparent)]
    Step(#[from] StepFailure),
    #[error(transparent)]
    Header(#[from] HeaderError),
    #[error("{0}")]
    Other(String),
}
