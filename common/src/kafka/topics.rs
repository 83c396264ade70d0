//! The pipeline's topics: their names, and creating them safely from many replicas at once.

use std::time::{Duration, Instant};

use rdkafka::admin::{
    AdminClient, AdminOptions, AlterConfig, ConfigSource, NewPartitions, NewTopic, ResourceSpecifier,
    TopicReplication,
};
use rdkafka::client::DefaultClientContext;
use rdkafka::error::{KafkaError as ClientError, RDKafkaErrorCode as Code};

use super::{Client, Kafka, KafkaError, PATIENCE, TIMED_OUT};

/// A topic as feedlog would create it.
#[derive(Debug, Clone)]
pub struct Topic {
    pub name: String,
    pub partitions: u32,
    keep: Keep,
}

#[derive(Debug, Clone, Copy)]
enum Keep {
    /// `None` is forever.
    For(Option<Duration>),
    /// The latest record of each key, forever.
    Latest,
    /// For a quarter of an hour.
    Briefly,
}

type Admin = Client<AdminClient<DefaultClientContext>>;

impl Kafka {
    /// The topic that holds a feed of the pipeline. For a `kafka` feed that is someone else's.
    pub fn feed_topic(&self, name: &str) -> Topic {
        let feed = &self.pipeline().feeds[name];
        let own = || self.prefixed(name);
        let name = feed.kafka.as_ref().map_or_else(own, |foreign| foreign.topic.clone());
        Topic { name, partitions: feed.partitions, keep: Keep::For(feed.retention.0) }
    }

    /// The consumer group of a feed's processors.
    pub fn group(&self, feed: &str) -> String {
        self.prefixed(feed)
    }

    /// Where a table's stored rows are announced. It is sized like `feed`'s topic.
    pub fn stored_topic(&self, table: &str, feed: &str) -> Topic {
        Topic { name: self.prefixed(&format!("{table}.stored")), ..self.feed_topic(feed) }
    }

    pub fn dead_letter_topic(&self) -> Topic {
        Topic { name: self.prefixed("_dead-letters"), partitions: 1, keep: Keep::Latest }
    }

    pub fn state_topic(&self) -> Topic {
        Topic { name: self.prefixed("_state"), partitions: 1, keep: Keep::Latest }
    }

    pub fn stats_topic(&self) -> Topic {
        Topic { name: self.prefixed("_stats"), partitions: 1, keep: Keep::Briefly }
    }

    fn prefixed(&self, name: &str) -> String {
        format!("{}.{name}", self.pipeline().name)
    }

    /// The topics of the pipeline's own feeds, and the state topic.
    pub fn ingest_topics(&self) -> Vec<Topic> {
        let own = self.pipeline().feeds.iter().filter(|(_, feed)| feed.kafka.is_none());
        own.map(|(name, _)| self.feed_topic(name)).chain([self.state_topic()]).collect()
    }

    /// Creates the topics that are missing and adds partitions to those that have too few.
    ///
    /// Returns each topic's number of partitions. One that exists needs no right to alter it.
    pub async fn ensure_topics(&self, topics: &[Topic]) -> Result<Vec<u32>, KafkaError> {
        let admin = Client::new(self.client(&[], &[]).create().map_err(self.failed("take our settings"))?);
        futures::future::try_join_all(topics.iter().map(|topic| self.ensure(&admin, topic))).await
    }

    async fn ensure(&self, admin: &Admin, topic: &Topic) -> Result<u32, KafkaError> {
        let (name, deadline) = (&topic.name, Instant::now() + 4 * PATIENCE);
        let options =
            AdminOptions::new().request_timeout(Some(2 * PATIENCE)).operation_timeout(Some(PATIENCE));
        // A change shows in the brokers' metadata a moment after it is confirmed, so look until it does.
        while Instant::now() < deadline {
            let asked = name.clone();
            let metadata = admin.ask(move |admin| admin.inner().fetch_metadata(Some(&asked), PATIENCE));
            let metadata = self.answer(metadata).await?;
            let refusal = metadata.topics().first().and_then(|found| found.error()).map(Code::from);
            if let Some(code @ Code::TopicAuthorizationFailed) = refusal {
                return Err(self.failed(format!("describe {name}"))(ClientError::MetadataFetch(code)));
            }
            let (brokers, partitions) = (
                metadata.brokers().len(),
                metadata.topics().first().map_or(0, |found| found.partitions().len()),
            );
            let outcomes = if partitions == 0 {
                let replicas = brokers.clamp(1, 3);
                let config = self.topic_config(topic, replicas);
                let replication = TopicReplication::Fixed(replicas as i32);
                let new = NewTopic::new(name, topic.partitions as i32, replication);
                let new = config.iter().fold(new, |new, (key, value)| new.set(key, value));
                admin.create_topics([&new], &options).await
            } else if partitions < topic.partitions as usize {
                admin
                    .create_partitions([&NewPartitions::new(name, topic.partitions as usize)], &options)
                    .await
            } else {
                if let Err(error) = self.raise_limits(admin, topic, &options).await {
                    tracing::warn!("cannot bring the retention and size limit of {name} up to date: {error}");
                }
                return Ok(partitions as u32);
            };
            let failed = self.failed(format!("create the topic {name} with {} partitions", topic.partitions));
            match outcomes.map(|mut outcomes| outcomes.pop()) {
                Ok(Some(Ok(_))) => tracing::info!("the topic {name} now has {} partitions", topic.partitions),
                // Another replica was quicker.
                Ok(None | Some(Err((_, Code::TopicAlreadyExists | Code::InvalidPartitions)))) => {}
                Ok(Some(Err((_, Code::TopicAuthorizationFailed)))) if partitions > 0 => {
                    tracing::warn!(
                        "the topic {name} has {partitions} partitions, not {}; an administrator adds them with `feedlog provision`",
                        topic.partitions
                    );
                    return Ok(partitions as u32);
                }
                Ok(Some(Err((_, code)))) => return Err(failed(ClientError::AdminOp(code))),
                Err(error) => return Err(failed(error)),
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Err(self.failed(format!("create the topic {name}"))(TIMED_OUT))
    }

    /// Raises a topic's retention and record size to the pipeline's. Lowering them would delete or refuse
    /// messages, so that is left to an administrator.
    async fn raise_limits(
        &self,
        admin: &Admin,
        topic: &Topic,
        options: &AdminOptions,
    ) -> Result<(), ClientError> {
        let resource = ResourceSpecifier::Topic(&topic.name);
        let described = admin.describe_configs([&resource], options).await?;
        let Some(Ok(current)) = described.first() else { return Ok(()) };
        // Kafka writes "no limit" as -1.
        let limit = |text: &str| text.parse::<u64>().unwrap_or(u64::MAX);
        let mut raised = self.topic_config(topic, 1);
        raised.retain(|(key, wanted)| {
            let now = current.get(key).and_then(|entry| entry.value.as_deref());
            if *key == "cleanup.policy"
                && let Some(now) = now.filter(|now| now != wanted)
            {
                tracing::warn!(
                    "the topic {} has {key}={now} and will lose records; set it to {wanted}",
                    topic.name
                );
            }
            matches!(*key, "retention.ms" | "max.message.bytes")
                && now.is_some_and(|now| limit(now) < limit(wanted))
        });
        if raised.is_empty() {
            return Ok(());
        }
        // This request replaces all of the topic's own settings, so the others are sent again.
        let own = current.entries.iter().filter(|entry| entry.source == ConfigSource::DynamicTopic);
        let own = own.filter_map(|entry| Some((entry.name.as_str(), entry.value.as_deref()?)));
        let all = own.chain(raised.iter().map(|(key, value)| (*key, value.as_str())));
        let change = all.fold(AlterConfig::new(resource), |change, (key, value)| change.set(key, value));
        match admin.alter_configs([&change], options).await?.pop() {
            Some(Err((_, code))) => Err(ClientError::AdminOp(code)),
            Some(Ok(_)) | None => Ok(()),
        }
    }

    /// The settings that a topic with this many replicas is created with.
    pub fn topic_config(&self, topic: &Topic, replicas: usize) -> Vec<(&'static str, String)> {
        let mut config = vec![
            ("min.insync.replicas", replicas.min(2).to_string()),
            ("unclean.leader.election.enable", "false".into()),
            ("max.message.bytes", self.record_limit_bytes().to_string()),
            ("message.timestamp.type", "CreateTime".into()),
            ("retention.bytes", "-1".into()),
        ];
        match topic.keep {
            Keep::For(retention) => config.extend([
                ("cleanup.policy", "delete".into()),
                ("retention.ms", retention.map_or("-1".into(), |time| time.as_millis().to_string())),
            ]),
            // Only closed segments are deleted.
            Keep::Briefly => config.extend([
                ("cleanup.policy", "delete".into()),
                ("retention.ms", "900000".into()),
                ("segment.ms", "600000".into()),
            ]),
            // Only closed segments are compacted, and commands read these topics whole.
            Keep::Latest => config.extend([
                ("cleanup.policy", "compact".into()),
                ("segment.ms", "600000".into()),
                ("segment.bytes", (2 * self.record_limit_bytes()).to_string()),
                ("min.cleanable.dirty.ratio", "0.2".into()),
            ]),
        }
        config
    }
}
