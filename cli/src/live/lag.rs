//! A feed's lag by Kafka's own offsets, which show it also when no processor runs.

use std::collections::HashMap;

use feedlog_common::kafka::{Offsets, Reader};
use feedlog_common::stats::now_ms;
use feedlog_common::{Kafka, KafkaError};
use rdkafka::Message;
use serde::Serialize;

#[derive(Debug, Clone, Serialize)]
pub struct PartitionLag {
    pub partition: i32,
    /// Messages in the log that are not yet committed.
    pub lag_messages: i64,
    /// The age of the first of them.
    pub lag_seconds: f64,
}

#[derive(Debug, Clone)]
pub struct FeedLag {
    pub feed: String,
    pub partitions: Vec<PartitionLag>,
    /// When the first message that the log still holds was received.
    pub log_start_ms: Option<i64>,
}

pub struct LagProbe {
    feed: String,
    offsets: Offsets,
    reader: Reader,
    /// By partition, the offset last asked about and its record's time, so that a backlog that stands still
    /// is not fetched again and again.
    waiting: Stamps,
    first: Stamps,
}

type Stamps = HashMap<i32, (i64, Option<i64>)>;

impl LagProbe {
    pub fn new(kafka: &Kafka, feed: &str) -> Result<Self, KafkaError> {
        let (offsets, reader) =
            (Offsets::of_feed(kafka, feed)?, Reader::new(kafka, kafka.feed_topic(feed).name)?);
        Ok(Self { feed: feed.to_owned(), offsets, reader, waiting: Stamps::new(), first: Stamps::new() })
    }

    pub async fn measure(&mut self) -> Result<FeedLag, KafkaError> {
        let (all, now_ms) = (self.offsets.all().await?, now_ms());
        let behind = all.iter().filter(|at| at.lag() > 0).map(|at| (at.partition, at.log.end - at.lag()));
        stamp(&mut self.reader, &mut self.waiting, behind.collect()).await?;
        let filled = all.iter().filter(|at| !at.log.is_empty()).map(|at| (at.partition, at.log.start));
        stamp(&mut self.reader, &mut self.first, filled.collect()).await?;

        let partitions = all.iter().map(|at| {
            let oldest_ms = self.waiting.get(&at.partition).and_then(|(_, time_ms)| *time_ms);
            let lag_seconds = oldest_ms.map_or(0.0, |oldest_ms| (now_ms - oldest_ms).max(0) as f64 / 1000.0);
            PartitionLag { partition: at.partition, lag_messages: at.lag(), lag_seconds }
        });
        let log_start_ms = self.first.values().filter_map(|(_, time_ms)| *time_ms).min();
        Ok(FeedLag { feed: self.feed.clone(), partitions: partitions.collect(), log_start_ms })
    }
}

/// Makes `stamps` hold the times of the records at `wanted`, an offset per partition.
async fn stamp(
    reader: &mut Reader,
    stamps: &mut Stamps,
    mut wanted: HashMap<i32, i64>,
) -> Result<(), KafkaError> {
    stamps.retain(|partition, (offset, _)| wanted.get(partition) == Some(offset));
    wanted.retain(|partition, _| !stamps.contains_key(partition));
    let mut scan = reader.scan(wanted.iter().map(|(&partition, &offset)| (partition, offset..offset + 1)))?;
    while let Some(record) = scan.next().await? {
        stamps.insert(record.partition(), (record.offset(), record.timestamp().to_millis()));
    }
    // A transaction's marker takes an offset and is no record.
    for (partition, offset) in wanted {
        stamps.entry(partition).or_insert((offset, None));
    }
    Ok(())
}
