//! Reads given ranges of a topic, without joining a group or committing.

use std::collections::HashMap;
use std::ops::Range;

use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError as ClientError, RDKafkaErrorCode as Code};
use rdkafka::message::BorrowedMessage;
use rdkafka::{Message, Offset, TopicPartitionList};

use super::{Kafka, KafkaError, Offsets, PATIENCE, TIMED_OUT};

pub struct Reader(pub(super) Offsets);

impl Reader {
    pub fn new(kafka: &Kafka, topic: String) -> Result<Self, KafkaError> {
        Offsets::new(kafka, topic, &kafka.group("_reader")).map(Self)
    }

    /// Each partition with the offsets that it holds now.
    pub async fn logs(&self) -> Result<Vec<(i32, Range<i64>)>, KafkaError> {
        let partitions = self.0.partitions().await?;
        let logs = self.0.logs(&partitions).await?;
        Ok(partitions.into_iter().zip(logs).collect())
    }

    pub fn scan(
        &mut self,
        ranges: impl IntoIterator<Item = (i32, Range<i64>)>,
    ) -> Result<Scan<'_>, KafkaError> {
        let Offsets { kafka, topic, client } = &self.0;
        let ranges: HashMap<_, _> = ranges.into_iter().filter(|(_, range)| !range.is_empty()).collect();
        let mut list = TopicPartitionList::new();
        (ranges.iter())
            .try_for_each(|(&partition, range)| {
                list.add_partition_offset(topic, partition, Offset::Offset(range.start))
            })
            .and_then(|()| client.assign(&list))
            .map_err(kafka.failed(format!("let us read {topic}")))?;
        Ok(Scan { source: &self.0, ranges })
    }
}

/// The records of some ranges, each partition's in order.
pub struct Scan<'a> {
    source: &'a Offsets,
    /// What is still to come.
    ranges: HashMap<i32, Range<i64>>,
}

impl<'a> Scan<'a> {
    /// The next record, or `None` once every range is read.
    pub async fn next(&mut self) -> Result<Option<BorrowedMessage<'a>>, KafkaError> {
        let Offsets { kafka, topic, client } = self.source;
        let mut last_error = TIMED_OUT;
        let next = async {
            while !self.ranges.is_empty() {
                match client.recv().await {
                    Ok(record) => {
                        let Some(range) = self.ranges.get_mut(&record.partition()) else { continue };
                        let wanted = range.contains(&record.offset());
                        range.start = range.start.max(record.offset() + 1);
                        if range.is_empty() {
                            self.ranges.remove(&record.partition());
                        }
                        if wanted {
                            return Ok(Some(record));
                        }
                    }
                    // Offsets have holes, so a range's last one may never come.
                    Err(ClientError::PartitionEOF(partition)) => drop(self.ranges.remove(&partition)),
                    Err(error @ ClientError::MessageConsumption(Code::TopicAuthorizationFailed)) => {
                        return Err(error);
                    }
                    Err(error) => last_error = error,
                }
            }
            Ok(None)
        };
        let next = tokio::time::timeout(6 * PATIENCE, next).await;
        next.unwrap_or(Err(last_error))
            .map_err(|error| kafka.failed(format!("send the records of {topic}"))(error))
    }

    /// How many offsets are still to come.
    pub fn remaining(&self) -> u64 {
        self.ranges.values().map(|range| range.end.abs_diff(range.start)).sum()
    }
}

impl Drop for Scan<'_> {
    fn drop(&mut self) {
        // This only stops the prefetching; the next scan assigns anew in any case.
        let _ = self.source.client.unassign();
    }
}
