//! What both services need: Kafka settings and topics, shared records, metrics, health and shutdown.

pub mod admin;
pub mod guard;
pub mod health;
pub mod instance;
pub mod kafka;
mod logs;
pub mod metrics;
pub mod program;
pub mod records;
pub mod retry;
pub mod stats;
pub mod trust;
pub mod tuning;

pub use health::Health;
pub use kafka::{Kafka, KafkaError};
