//! Where Kafka and the database are, and how the services use them.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{ClusterTls, Period, Sasl, Secret, Size};

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Kafka {
    /// `HOST:PORT` of some brokers: a list, or one text with commas.
    pub brokers: Vec<String>,
    /// Encrypts connections, and verifies the brokers' certificates.
    pub tls: Option<ClusterTls>,
    /// Signs in with a user name and password.
    pub sasl: Option<Sasl>,
    /// Extra librdkafka settings for every client. One that breaks a promise is refused.
    pub settings: IndexMap<String, Secret>,
}

impl Default for Kafka {
    fn default() -> Self {
        Self { brokers: vec!["localhost:9092".into()], tls: None, sasl: None, settings: IndexMap::new() }
    }
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Cql {
    /// `HOST:PORT` of some nodes: a list, or one text with commas.
    pub nodes: Vec<String>,
    /// The pipeline's name by default.
    pub keyspace: Option<String>,
    /// The data centre in which quorums are counted. It is needed only where there are several.
    pub datacenter: Option<String>,
    /// Copies per data centre in a keyspace that feedlog creates: 3, or what a smaller cluster allows.
    pub replicas: Option<u32>,
    /// Encrypts connections, and verifies the nodes' certificates.
    pub tls: Option<ClusterTls>,
    /// The role to sign in as.
    pub username: Option<String>,
    /// Write `${VAR}` or `${file:PATH}` to keep it out of the file.
    pub password: Option<Secret>,
}

impl Default for Cql {
    fn default() -> Self {
        Self {
            nodes: vec!["localhost:9042".into()],
            keyspace: None,
            datacenter: None,
            replicas: None,
            tls: None,
            username: None,
            password: None,
        }
    }
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// The largest message, after decompression.
    pub message: Size,
    /// How long a service may take to drain after SIGTERM.
    pub drain: Period,
}

impl Default for Limits {
    fn default() -> Self {
        Self { message: Size::mib(8), drain: Period::seconds(20) }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Processor {
    /// Partitions worked on at once, at the least.
    pub workers_core: u32,
    /// And at the most, while the queue stays full.
    pub workers_max: u32,
    /// Memory for messages that are consumed and not yet stored, over all partitions.
    pub queue: Size,
    /// The largest batch of rows sent to the database at once.
    pub batch: Size,
    /// How long a partition gathers messages before it writes a batch that is not full.
    pub batch_wait: Period,
    /// Database requests in flight.
    pub writes: u32,
    /// A feed is paused once this many of its messages have failed with hardly a good one. 0 never pauses.
    pub halt_after: u64,
}

impl Default for Processor {
    fn default() -> Self {
        Self {
            workers_core: 8,
            workers_max: 64,
            queue: Size::mib(32),
            batch: Size(40 << 10),
            batch_wait: Period::millis(5),
            writes: 32,
            halt_after: 1000,
        }
    }
}

impl Processor {
    /// The ranges of the settings, in words.
    pub const COUNTS: &str = "1 to 1024";
    pub const QUEUES: &str = "64KiB to 4GiB";
    /// Well under the 1 MiB at which ScyllaDB may refuse a batch.
    pub const BATCHES: &str = "1B to 512KiB";
    pub const WAITS: &str = "1ms to 5s";

    /// Each key whose value is out of its range, with that range.
    pub fn out_of_range(&self) -> Vec<(&'static str, &'static str)> {
        let is_count = |count| (1..=1024).contains(&count);
        let waits = Period::millis(1)..=Period::seconds(5);
        let checks = [
            ("workers_core", Self::COUNTS, is_count(self.workers_core)),
            ("workers_max", Self::COUNTS, is_count(self.workers_max)),
            ("queue", Self::QUEUES, (Size(64 << 10)..=Size::mib(4096)).contains(&self.queue)),
            ("batch", Self::BATCHES, self.batch <= Size(512 << 10)),
            ("batch_wait", Self::WAITS, waits.contains(&self.batch_wait)),
            ("writes", Self::COUNTS, is_count(self.writes)),
        ];
        checks.into_iter().filter(|(.., fits)| !fits).map(|(key, range, _)| (key, range)).collect()
    }

    pub fn check_pool(&self) -> Result<(), String> {
        let Self { workers_core: core, workers_max: most, .. } = self;
        if core <= most {
            Ok(())
        } else {
            Err(format!("`workers_core` ({core}) cannot be above `workers_max` ({most})"))
        }
    }
}
