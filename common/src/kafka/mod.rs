//! The pipeline's Kafka cluster: safe client settings, topics, and reading and publishing outside the hot path.

mod follow;
mod offsets;
mod publisher;
mod reader;
mod security;
mod settings;
mod state;
mod survey;
mod topics;

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use rdkafka::error::{KafkaError as ClientError, RDKafkaErrorCode};

pub use follow::Follower;
pub use offsets::{Offsets, PartitionOffsets};
pub use publisher::{Outgoing, Publisher};
pub use reader::{Reader, Scan};
pub use settings::Kafka;
pub use state::{Record, State, StateView};
pub use survey::{Protection, Survey};
pub use topics::Topic;

/// How long one question to the cluster may take.
pub const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
pub enum KafkaError {
    #[error("Kafka at {brokers} did not {what}: {cause}{}", remedy(.cause))]
    Failed { brokers: String, what: String, cause: Box<ClientError> },
    #[error("Kafka at {brokers} did not answer: {cause}")]
    Unreachable { brokers: String, cause: String },
    #[error("the topic {0} does not exist; it is created when a service starts")]
    NoTopic(String),
    #[error("{0}")]
    Unusable(String),
}

fn remedy(cause: &ClientError) -> &'static str {
    let code = if let ClientError::AdminOp(code) = cause { Some(*code) } else { cause.rdkafka_error_code() };
    match code {
        Some(RDKafkaErrorCode::TopicAuthorizationFailed) => {
            "; this user lacks a right on the topic: have an administrator run `feedlog provision` and grant it"
        }
        // An idempotent producer hears this when it may write to no topic at all.
        Some(RDKafkaErrorCode::ClusterAuthorizationFailed) => "; this user lacks the right to write",
        Some(RDKafkaErrorCode::GroupAuthorizationFailed) => "; this user lacks a right on the consumer group",
        _ => "",
    }
}

impl Kafka {
    /// For `map_err`: names the cluster and what was asked of it.
    pub fn failed(&self, what: impl Into<String>) -> impl FnOnce(ClientError) -> KafkaError {
        let (brokers, what) = (self.brokers().to_owned(), what.into());
        move |cause| KafkaError::Failed { brokers, what, cause: Box::new(cause) }
    }
}

const TIMED_OUT: ClientError = ClientError::Global(RDKafkaErrorCode::OperationTimedOut);

/// A shared client that closes on a thread of its own, since closing can hang while the brokers are gone.
pub struct Client<T: Send + Sync + 'static>(Option<Arc<T>>);

impl<T: Send + Sync + 'static> Client<T> {
    pub fn new(client: T) -> Self {
        Self(Some(Arc::new(client)))
    }

    /// Makes a call that blocks, away from the async threads.
    pub async fn ask<R: Send + 'static>(
        &self,
        call: impl FnOnce(&T) -> Result<R, ClientError> + Send + 'static,
    ) -> Result<R, ClientError> {
        let client = self.clone();
        tokio::task::spawn_blocking(move || call(&client)).await.unwrap_or(Err(ClientError::Canceled))
    }
}

impl<T: Send + Sync + 'static> Clone for Client<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Send + Sync + 'static> Deref for Client<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("only drop takes the client")
    }
}

impl<T: Send + Sync + 'static> Drop for Client<T> {
    fn drop(&mut self) {
        if let Some(client) = self.0.take().and_then(Arc::into_inner) {
            std::thread::spawn(move || drop(client));
        }
    }
}
