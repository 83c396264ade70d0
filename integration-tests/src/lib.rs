//! Runs the built binaries against real Kafka and Cassandra. It uses none of the product's libraries.
//!
//! Tests share one sandbox and keep apart by pipeline name. A test that needs an outage puts a [`Proxy`]
//! in its own pipeline's way, or starts [`OwnServers`] to freeze and kill.
#![expect(clippy::unwrap_used, reason = "in a test harness, a panic is the way to fail")]

mod cql;
mod http;
mod java;
mod kafka;
mod pipeline;
mod program;
mod proxy;
mod quickfixj;
mod servers;
mod terminal;
mod ticks;
mod wait;

use std::path::PathBuf;

pub use feedlog_sandbox::exchange::{Config, Content, Exchange, Ticks};
pub use http::{Reply, get, get_with, post};
pub use java::compile_java;
pub use kafka::Record;
pub use pipeline::Pipeline;
pub use program::{Output, Program, cpu_seconds};
pub use proxy::Proxy;
pub use quickfixj::QuickFixJ;
pub use servers::{OwnServers, Servers, free_address};
pub use terminal::Terminal;
pub use ticks::{Audit, TRADES_TABLE, resumable_feed, unacknowledged_feed};
pub use wait::{until, within};

/// A recorded sample under FEEDLOG_SAMPLES. Without that variable it says that the test is skipped.
pub fn sample(path: &str) -> Option<PathBuf> {
    let folder = std::env::var_os("FEEDLOG_SAMPLES");
    if folder.is_none() {
        // Written past the test runner's capture, so that a skip is seen.
        let notice = format!("skipped: set FEEDLOG_SAMPLES to test with {path}\n");
        std::io::Write::write_all(&mut std::io::stderr(), notice.as_bytes()).unwrap();
    }
    Some(PathBuf::from(folder?).join(path))
}
