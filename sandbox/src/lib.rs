//! Real Kafka and CQL servers on this machine, and a simulated exchange to record.
//!
//! Nothing here uses the rest of feedlog, so tests can hold the product against it.

mod error;
pub mod exchange;
mod process;
mod servers;

pub use error::Error;
pub use process::Process;
pub use servers::{Backend, CQL_IMAGE, Extra, KAFKA_IMAGE, Options, Sandbox, Server, free_port, java_with};
