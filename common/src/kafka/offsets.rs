//! Where a topic's partitions begin and end, and how far a group has committed.

use std::ops::Range;

use rdkafka::consumer::{Consumer, StreamConsumer};
use rdkafka::error::{KafkaError as ClientError, RDKafkaErrorCode};
use rdkafka::{Offset, TopicPartitionList};

use super::{Client, Kafka, KafkaError, PATIENCE};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PartitionOffsets {
    pub partition: i32,
    /// The offsets that the log still holds.
    pub log: Range<i64>,
    /// The next offset that the group will consume: 0 where it has committed nothing.
    pub committed: i64,
}

impl PartitionOffsets {
    pub fn lag(&self) -> i64 {
        (self.log.end - self.committed.max(self.log.start)).max(0)
    }
}

/// Asks about one topic and one group, without joining the group.
#[derive(Clone)]
pub struct Offsets {
    pub(super) kafka: Kafka,
    pub(super) topic: String,
    pub(super) client: Client<StreamConsumer>,
}

impl Offsets {
    /// For a feed's topic and its processors' group.
    pub fn of_feed(kafka: &Kafka, feed: &str) -> Result<Self, KafkaError> {
        Self::new(kafka, kafka.feed_topic(feed).name, &kafka.group(feed))
    }

    pub(super) fn new(kafka: &Kafka, topic: String, group: &str) -> Result<Self, KafkaError> {
        let mut config = kafka.consumer(group);
        config.set("enable.auto.commit", "false").set("enable.partition.eof", "true");
        // A question waits behind an open fetch on the same connection.
        config.set("fetch.wait.max.ms", "10");
        let client = Client::new(config.create().map_err(kafka.failed("take our settings"))?);
        Ok(Self { kafka: kafka.clone(), topic, client })
    }

    pub fn topic(&self) -> &str {
        &self.topic
    }

    pub async fn partitions(&self) -> Result<Vec<i32>, KafkaError> {
        let topic = self.topic.clone();
        let metadata = self.client.ask(move |client| client.fetch_metadata(Some(&topic), PATIENCE));
        let metadata = self.kafka.answer(metadata).await?;
        let found = metadata.topics().first().ok_or_else(|| KafkaError::NoTopic(self.topic.clone()))?;
        match found.error().map(RDKafkaErrorCode::from) {
            None => Ok((0..found.partitions().len() as i32).collect()),
            Some(RDKafkaErrorCode::UnknownTopicOrPartition) => Err(KafkaError::NoTopic(self.topic.clone())),
            Some(code) => {
                Err(self.kafka.failed(format!("describe {}", self.topic))(ClientError::MetadataFetch(code)))
            }
        }
    }

    /// The offsets that each of `partitions` holds.
    pub async fn logs(&self, partitions: &[i32]) -> Result<Vec<Range<i64>>, KafkaError> {
        let starts = self.look_up(partitions, Offset::Beginning).await?;
        let ends = self.look_up(partitions, Offset::End).await?;
        Ok(starts.into_iter().zip(ends).map(|(start, end)| start.unwrap_or(0)..end.unwrap_or(0)).collect())
    }

    /// For each of `partitions`, the first record stamped at or after a time, if there is one.
    pub async fn at_time(&self, partitions: &[i32], time_ms: i64) -> Result<Vec<Option<i64>>, KafkaError> {
        self.look_up(partitions, Offset::Offset(time_ms.max(0))).await
    }

    /// The next offset that the group will consume in each of `partitions`.
    pub async fn committed(&self, partitions: &[i32]) -> Result<Vec<i64>, KafkaError> {
        let ask = |client: &StreamConsumer, list| client.committed_offsets(list, PATIENCE);
        let offsets = self.ask_each(partitions, Offset::Invalid, ask).await?;
        Ok(offsets.into_iter().map(|offset| offset.unwrap_or(0)).collect())
    }

    /// Every partition. The commit is read last, so a log start beyond it means that records were lost.
    pub async fn all(&self) -> Result<Vec<PartitionOffsets>, KafkaError> {
        let partitions = self.partitions().await?;
        let (logs, committed) = (self.logs(&partitions).await?, self.committed(&partitions).await?);
        let all = partitions.into_iter().zip(logs).zip(committed);
        Ok(all.map(|((partition, log), committed)| PartitionOffsets { partition, log, committed }).collect())
    }

    async fn look_up(&self, partitions: &[i32], time: Offset) -> Result<Vec<Option<i64>>, KafkaError> {
        self.ask_each(partitions, time, |client, list| client.offsets_for_times(list, PATIENCE)).await
    }

    async fn ask_each(
        &self,
        partitions: &[i32],
        argument: Offset,
        ask: fn(&StreamConsumer, TopicPartitionList) -> Result<TopicPartitionList, ClientError>,
    ) -> Result<Vec<Option<i64>>, KafkaError> {
        if partitions.is_empty() {
            return Ok(Vec::new());
        }
        let (topic, partitions) = (self.topic.clone(), partitions.to_vec());
        let answers = self.client.ask(move |client| {
            let mut list = TopicPartitionList::new();
            for &partition in &partitions {
                list.add_partition_offset(&topic, partition, argument)?;
            }
            let list = ask(client, list)?;
            let answer = |&partition: &i32| {
                let element = list.find_partition(&topic, partition).ok_or(ClientError::NoMessageReceived)?;
                element.error().map(|()| element.offset().to_raw().filter(|&offset| offset >= 0))
            };
            partitions.iter().map(answer).collect()
        });
        answers.await.map_err(self.kafka.failed(format!("give the offsets of {}", self.topic)))
    }
}
