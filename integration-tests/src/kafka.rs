//! Reads and writes a pipeline's topics with a plain client. A topic is named without the pipeline's prefix.

use std::time::{Duration, Instant};

use futures::future::join_all;
use rdkafka::admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::message::{BorrowedMessage, Headers};
use rdkafka::producer::{FutureProducer, FutureRecord};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use tokio::task::spawn_blocking;

use crate::wait::PATIENCE;
use crate::{Pipeline, Servers, until};

#[derive(Clone, Debug)]
pub struct Record {
    pub partition: i32,
    pub offset: i64,
    pub key: Option<Vec<u8>>,
    /// Empty for a tombstone.
    pub value: Vec<u8>,
    pub headers: Vec<(String, Vec<u8>)>,
}

impl Record {
    pub fn text(&self) -> &str {
        std::str::from_utf8(&self.value).unwrap()
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_slice(&self.value).unwrap()
    }

    fn copy(message: &BorrowedMessage<'_>) -> Self {
        let headers = message.headers().into_iter().flat_map(Headers::iter);
        Self {
            partition: message.partition(),
            offset: message.offset(),
            key: message.key().map(Vec::from),
            value: message.payload().unwrap_or_default().into(),
            headers: headers
                .map(|header| (header.key.into(), header.value.unwrap_or_default().into()))
                .collect(),
        }
    }
}

impl Servers {
    /// Settings to build any Kafka client from.
    pub fn kafka_client(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &self.kafka).set("message.max.bytes", "67108864");
        config
    }

    pub fn kafka_admin(&self) -> AdminClient<DefaultClientContext> {
        self.kafka_client().create().unwrap()
    }
}

impl Pipeline {
    /// The topic's full name.
    pub fn topic(&self, topic: &str) -> String {
        format!("{}.{topic}", self.name)
    }

    /// All that the topic holds, by partition and offset; nothing if it does not exist.
    pub async fn records(&self, topic: &str) -> Vec<Record> {
        let mut records = self.scan(topic, Vec::new(), |all, message| all.push(Record::copy(message))).await;
        records.sort_by_key(|record| (record.partition, record.offset));
        records
    }

    /// Waits until the topic has at least `count` records, and returns all that it has.
    pub async fn wait_for_records(&self, topic: &str, count: usize) -> Vec<Record> {
        let mut records = Vec::new();
        until(&format!("topic {topic} has {count} records"), async || {
            records = self.records(topic).await;
            records.len() >= count
        })
        .await;
        records
    }

    /// Folds over a topic that may be too large to keep, each partition in order.
    pub async fn scan<State: Send + 'static>(
        &self,
        topic: &str,
        mut state: State,
        mut visit: impl FnMut(&mut State, &BorrowedMessage<'_>) + Send + 'static,
    ) -> State {
        let (mut config, topic) = (self.servers.kafka_client(), self.topic(topic));
        config
            .set("group.id", "tests")
            .set("enable.auto.commit", "false")
            .set("enable.partition.eof", "true");
        config.set("fetch.wait.max.ms", "10").set("fetch.queue.backoff.ms", "10");
        let read = move || {
            let consumer: BaseConsumer = config.create().unwrap();
            let metadata = consumer.fetch_metadata(Some(&topic), PATIENCE).unwrap();
            let mut unfinished: Vec<_> = metadata.topics()[0].partitions().iter().map(|p| p.id()).collect();
            let mut assignment = TopicPartitionList::new();
            for partition in &unfinished {
                assignment.add_partition_offset(&topic, *partition, Offset::Beginning).unwrap();
            }
            consumer.assign(&assignment).unwrap();
            let mut progress = Instant::now();
            while !unfinished.is_empty() {
                match consumer.poll(Duration::from_millis(100)) {
                    Some(Ok(message)) => {
                        visit(&mut state, &message);
                        progress = Instant::now();
                    }
                    Some(Err(KafkaError::PartitionEOF(done))) => unfinished.retain(|id| *id != done),
                    other => assert!(progress.elapsed() < PATIENCE, "cannot read {topic}: {other:?}"),
                }
            }
            state
        };
        spawn_blocking(read).await.unwrap()
    }

    /// How many of a feed's records its processors have not committed, or `None` if Kafka cannot say.
    pub async fn lag(&self, feed: &str) -> Option<i64> {
        let (mut config, topic) = (self.servers.kafka_client(), self.topic(feed));
        config.set("group.id", &topic).set("enable.auto.commit", "false");
        let ask = move || {
            let (consumer, wait): (BaseConsumer, _) = (config.create().unwrap(), Duration::from_secs(10));
            let mut partitions = TopicPartitionList::new();
            for partition in consumer.fetch_metadata(Some(&topic), wait).ok()?.topics()[0].partitions() {
                partitions.add_partition(&topic, partition.id());
            }
            let committed = consumer.committed_offsets(partitions, wait).ok()?;
            let lags = committed.elements().into_iter().map(|element| {
                let (_, end) = consumer.fetch_watermarks(&topic, element.partition(), wait).ok()?;
                Some(end - element.offset().to_raw()?.max(0))
            });
            lags.sum::<Option<i64>>().filter(|_| committed.count() > 0)
        };
        spawn_blocking(ask).await.unwrap()
    }

    pub async fn create_topic(&self, topic: &str, partitions: i32) {
        let name = self.topic(topic);
        let topic = NewTopic::new(&name, partitions, TopicReplication::Fixed(-1));
        let results = self.servers.kafka_admin().create_topics([&topic], &AdminOptions::new()).await.unwrap();
        results[0].as_ref().unwrap();
    }

    /// Raises the topic's partition count to `total`, and says whether Kafka confirmed it.
    pub async fn add_partitions(&self, topic: &str, total: usize) -> bool {
        let name = self.topic(topic);
        let options = AdminOptions::new().request_timeout(Some(Duration::from_secs(20)));
        let results =
            self.servers.kafka_admin().create_partitions([&NewPartitions::new(&name, total)], &options).await;
        results.is_ok_and(|results| results[0].is_ok())
    }

    /// Appends values to one partition in order, with no key and no header, as someone else's producer.
    pub async fn produce(&self, topic: &str, partition: i32, values: impl IntoIterator<Item: AsRef<[u8]>>) {
        let producer: FutureProducer =
            self.servers.kafka_client().set("enable.idempotence", "true").create().unwrap();
        let topic = self.topic(topic);
        let reports = values.into_iter().map(|value| {
            let record = FutureRecord::<(), _>::to(&topic).partition(partition).payload(value.as_ref());
            producer.send_result(record).map_err(|(error, _)| error).unwrap()
        });
        for report in join_all(reports).await {
            report.unwrap().map_err(|(error, _)| error).unwrap();
        }
    }
}

pub(crate) async fn delete_topics(servers: &Servers, pipeline: &str) {
    let admin = servers.kafka_admin();
    let Ok(metadata) = admin.inner().fetch_metadata(None, PATIENCE) else { return };
    let names = metadata.topics().iter().map(|topic| topic.name());
    let own: Vec<_> = names.filter(|name| name.starts_with(pipeline)).collect();
    let _ = admin.delete_topics(&own, &AdminOptions::new()).await;
}
