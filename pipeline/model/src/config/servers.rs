//! Where Kafka and the database are, and how the services use them.

use indexmap::IndexMap;
use serde::Deserialize;

use super::{Period, Secret, Size};

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Kafka {
    /// `HOST:PORT` of some brokers: a list, or one text with commas.
    pub brokers: Vec<String>,
    /// Extra librdkafka settings for every client. One that breaks a promise is refused.
    pub settings: IndexMap<String, Secret>,
}

impl Default for Kafka {
    fn default() -> Self {
        Self { brokers: vec!["localhost:9092".into()], settings: IndexMap::new() }
    }
}

#[derive(Debug, Clone, Deserialize)]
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
}

impl Default for Cql {
    fn default() -> Self {
        Self { nodes: vec!["localhost:9042".into()], keyspace: None, datacenter: None, replicas: None }
    }
}

#[derive(Debug, Clone, Deserialize)]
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

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Processor {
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
        Self { queue: Size::mib(32), batch: Size(40 << 10), batch_wait: Period::millis(5), writes: 32, halt_after: 1000 }
    }
}
