//! What a sandbox is asked to be.

use std::path::PathBuf;

use super::Backend;

pub const KAFKA_IMAGE: &str = "apache/kafka:4.4.0";
pub const CQL_IMAGE: &str = "scylladb/scylla:2026.1";

#[derive(Clone, Debug)]
pub struct Options {
    /// Holds the servers' settings and logs, and their data or the name of its volumes.
    pub dir: PathBuf,
    /// 1 or 3.
    pub brokers: usize,
    /// `None` is the one that the folder was made with, or else whichever this machine can run.
    pub backend: Option<Backend>,
    /// It must take the environment variables of `apache/kafka`.
    pub kafka_image: String,
    /// It must take the arguments of `scylladb/scylla`.
    pub cql_image: String,
    /// Whether containers keep their data, in volumes, for the next start in this folder.
    pub keep_data: bool,
    /// Shows the download and the start on standard error.
    pub progress: bool,
    /// Turns off Java's optimising compiler, which costs a run of a few minutes more than it saves.
    pub short_lived: bool,
    pub extra: Extra,
}

/// More settings for the servers of [`Backend::Java`].
#[derive(Clone, Debug, Default)]
pub struct Extra {
    /// Lines that override `server.properties`. `{port}` and `{controller_port}` stand for the broker's.
    pub kafka: String,
    /// Arguments of `kafka-storage format`.
    pub kafka_format: Vec<String>,
    /// Lines added to `cassandra.yaml`.
    pub cassandra: String,
}

impl Options {
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self {
            dir: dir.into(),
            brokers: 1,
            backend: None,
            kafka_image: KAFKA_IMAGE.into(),
            cql_image: CQL_IMAGE.into(),
            keep_data: true,
            progress: false,
            short_lived: false,
            extra: Extra::default(),
        }
    }
}
