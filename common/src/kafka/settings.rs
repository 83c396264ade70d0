//! Client settings. Those that the promises rest on cannot be overridden.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use feedlog_model::{Pipeline, Problem, Problems};
use rdkafka::ClientConfig;
use rdkafka::producer::BaseProducer;

/// Room in a record for its key and headers, beyond the largest message.
const RECORD_OVERHEAD_BYTES: usize = 1 << 20;

type Settings = &'static [(&'static str, &'static str)];

const PRODUCER_FIXED: Settings = &[
    ("acks", "all"),
    ("enable.idempotence", "true"),
    // A message that times out may be in the log all the same, and the next one would overtake it.
    ("message.timeout.ms", "0"),
    // Where the Java client puts the key.
    ("partitioner", "murmur2_random"),
    ("delivery.report.only.error", "false"),
];
const PRODUCER_DEFAULTS: Settings =
    &[("compression.type", "lz4"), ("linger.ms", "5"), ("queue.buffering.max.kbytes", "131072")];

const CONSUMER_FIXED: Settings = &[
    ("enable.auto.offset.store", "false"),
    // The processor compares the offsets it gets with those it expects, and records what retention deleted.
    ("auto.offset.reset", "earliest"),
    ("check.crcs", "true"),
    ("isolation.level", "read_committed"),
    ("partition.assignment.strategy", "cooperative-sticky"),
];
const CONSUMER_DEFAULTS: Settings = &[
    ("fetch.queue.backoff.ms", "10"),
    ("fetch.wait.max.ms", "100"),
    ("fetch.error.backoff.ms", "100"),
    // These count compressed bytes, and a fetch is unpacked whole.
    ("fetch.max.bytes", "2097152"),
    ("max.partition.fetch.bytes", "524288"),
    ("queued.max.messages.kbytes", "8192"),
    ("queued.min.messages", "30000"),
    ("session.timeout.ms", "10000"),
    ("heartbeat.interval.ms", "1000"),
    ("auto.commit.interval.ms", "200"),
    // How soon added partitions are noticed.
    ("topic.metadata.refresh.interval.ms", "10000"),
];

/// Other names for the fixed settings, and settings that feedlog chooses per client.
const RESERVED: &[&str] = &[
    "request.required.acks",
    "delivery.timeout.ms",
    "retries",
    "message.send.max.retries",
    "enable.gapless.guarantee",
    "transactional.id",
    "message.max.bytes",
    "allow.auto.create.topics",
    "bootstrap.servers",
    "metadata.broker.list",
    "group.id",
    "group.protocol",
    "enable.auto.commit",
    "auto.commit.enable",
    "enable.partition.eof",
];

/// The way to a pipeline's cluster. It holds no connection, and is cheap to clone.
#[derive(Clone)]
pub struct Kafka {
    pipeline: Arc<Pipeline>,
    brokers: String,
    /// The settings for TLS and SASL, the password among them.
    security: Arc<[(&'static str, String)]>,
    /// Whether the brokers have answered since they last refused us.
    pub(super) was_admitted: Arc<AtomicBool>,
}

impl fmt::Debug for Kafka {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kafka at {}", self.brokers)
    }
}

impl Kafka {
    /// Refuses extra settings that librdkafka does not know or that would break a promise.
    pub fn new(pipeline: &Pipeline) -> Result<Self, Problems> {
        let problems: Vec<Problem> = (pipeline.kafka.settings.iter())
            .filter_map(|(key, value)| {
                Some(Problem::new(["kafka", "settings", key], refusal(key, value.expose())?))
            })
            .collect();
        if !problems.is_empty() {
            return Err(pipeline.problems(problems));
        }
        let kafka = Self {
            pipeline: Arc::new(pipeline.clone()),
            brokers: pipeline.kafka.brokers.join(","),
            security: super::security::settings(pipeline)?.into(),
            was_admitted: Arc::default(),
        };
        // A key that does not fit its certificate shows only when a client is made. This one has no broker.
        if pipeline.kafka.encryption().is_some_and(|tls| tls.key.is_some())
            && let Err(error) = kafka.client(&[], &[]).remove("bootstrap.servers").create::<BaseProducer>()
        {
            return Err(pipeline.problems(vec![Problem::new(["kafka", "tls"], error.to_string())]));
        }
        Ok(kafka)
    }

    pub fn pipeline(&self) -> &Arc<Pipeline> {
        &self.pipeline
    }

    pub fn brokers(&self) -> &str {
        &self.brokers
    }

    /// The largest record that our producers and topics take.
    pub fn record_limit_bytes(&self) -> usize {
        self.pipeline.limits.message.0 + RECORD_OVERHEAD_BYTES
    }

    /// An idempotent producer that waits for every in-sync replica, without a time limit.
    pub fn producer(&self) -> ClientConfig {
        let mut config = self.client(PRODUCER_DEFAULTS, PRODUCER_FIXED);
        config.set("message.max.bytes", self.record_limit_bytes().to_string());
        config
    }

    /// A consumer that commits only the offsets that it is told to store.
    pub fn consumer(&self, group: &str) -> ClientConfig {
        let mut config = self.client(CONSUMER_DEFAULTS, CONSUMER_FIXED);
        config.set("group.id", group);
        config
    }

    pub(super) fn client(&self, defaults: Settings, fixed: Settings) -> ClientConfig {
        let mut config = ClientConfig::new();
        config
            .set("bootstrap.servers", &self.brokers)
            .set("client.id", format!("feedlog.{}", self.pipeline.name))
            .set("allow.auto.create.topics", "false")
            .set("socket.nagle.disable", "true")
            .set("socket.keepalive.enable", "true")
            .set("reconnect.backoff.max.ms", "1000")
            .set("enable.metrics.push", "false");
        let extra = self.pipeline.kafka.settings.iter().map(|(key, value)| (key.as_str(), value.expose()));
        let security = self.security.iter().map(|(key, value)| (*key, value.as_str()));
        for (key, value) in defaults.iter().copied().chain(security).chain(extra).chain(fixed.iter().copied())
        {
            config.set(key, value);
        }
        config
    }
}

fn refusal(key: &str, value: &str) -> Option<String> {
    // librdkafka takes a topic-level setting with this prefix too.
    let bare = key.strip_prefix("topic.").unwrap_or(key);
    let mut fixed = PRODUCER_FIXED.iter().chain(CONSUMER_FIXED);
    match fixed.find(|(name, _)| *name == bare) {
        Some((_, ours)) if *ours == value => None,
        Some((_, ours)) => {
            Some(format!("`{key}` must stay `{ours}`, or messages could be lost or misplaced"))
        }
        None if RESERVED.contains(&bare) => Some(format!("feedlog sets `{key}` itself; remove it")),
        // The library's own message would show the value, which may be a password.
        None => (ClientConfig::new().set(key, value).create_native_config().is_err())
            .then(|| format!("librdkafka does not take `{key}`, or not with this value")),
    }
}

#[cfg(test)]
mod tests {
    use super::refusal;

    #[test]
    fn a_setting_that_breaks_a_promise_is_refused_under_any_name() {
        for (key, value) in
            [("acks", "1"), ("topic.acks", "1"), ("request.required.acks", "0"), ("retries", "0")]
        {
            assert!(refusal(key, value).is_some(), "{key}");
        }
        assert_eq!(refusal("acks", "all"), None);
        assert_eq!(refusal("linger.ms", "20"), None);
    }

    #[test]
    fn a_refusal_never_shows_the_value() {
        assert!(!refusal("sasl.pasword", "hunter2").unwrap().contains("hunter2"));
    }
}
