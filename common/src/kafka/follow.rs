//! Follows a topic as it grows, without joining a group or committing.

use std::collections::HashMap;

use super::{Kafka, KafkaError, Reader, Scan};

pub struct Follower {
    reader: Reader,
    /// Where the next scan begins. A partition that was added since is read from its start.
    next: HashMap<i32, i64>,
}

impl Follower {
    /// Begins at the first record stamped at or after `from_ms`, or else at the end.
    pub async fn new(kafka: &Kafka, topic: String, from_ms: Option<i64>) -> Result<Self, KafkaError> {
        let reader = Reader::new(kafka, topic)?;
        let mut next: HashMap<i32, i64> =
            reader.logs().await?.into_iter().map(|(partition, log)| (partition, log.end)).collect();
        if let Some(from_ms) = from_ms {
            let partitions: Vec<i32> = next.keys().copied().collect();
            let starts = reader.0.at_time(&partitions, from_ms).await?;
            next.extend(
                partitions.into_iter().zip(starts).filter_map(|(partition, at)| Some((partition, at?))),
            );
        }
        Ok(Self { reader, next })
    }

    /// The records that came since the last call. What is left unread of them is skipped.
    pub async fn news(&mut self) -> Result<Scan<'_>, KafkaError> {
        let mut ranges = self.reader.logs().await?;
        for (partition, log) in &mut ranges {
            log.start = log.start.max(self.next.insert(*partition, log.end).unwrap_or(0));
        }
        self.reader.scan(ranges)
    }
}
