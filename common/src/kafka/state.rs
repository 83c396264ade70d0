//! Small records that outlive any process, in a compacted topic: a stored format.
//!
//! A record's key is `KIND/KEY` and its value is `{"version":1,"record":{…}}`. The latest of a key counts.

use std::collections::BTreeMap;
use std::sync::Arc;

use rdkafka::Message;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{Kafka, KafkaError, Outgoing, Publisher, Reader};

const VERSION: u32 = 1;

/// Something kept in the state topic.
pub trait Record: Serialize + DeserializeOwned {
    const KIND: &'static str;

    /// What tells it from the others of its kind.
    fn key(&self) -> String;
}

#[derive(Serialize, Deserialize)]
struct Versioned<R> {
    version: u32,
    record: R,
}

fn full_key<R: Record>(key: &str) -> String {
    format!("{}/{key}", R::KIND)
}

/// Writes state. Cheap to clone.
#[derive(Clone)]
pub struct State {
    publisher: Publisher,
    topic: Arc<str>,
}

impl State {
    pub fn new(kafka: &Kafka) -> Self {
        Self { publisher: Publisher::new(kafka), topic: kafka.state_topic().name.into() }
    }

    /// Returns once Kafka has confirmed the records, and waits for as long as Kafka is away.
    pub async fn put<R: Record>(&self, records: &[R]) -> Result<(), KafkaError> {
        let encode = |record: &R| {
            let value = serde_json::to_vec(&Versioned { version: VERSION, record });
            Ok(self.outgoing(record, Some(value.map_err(|error| KafkaError::Unusable(error.to_string()))?)))
        };
        let outgoing = records.iter().map(encode).collect::<Result<Vec<_>, KafkaError>>()?;
        self.publisher.publish(&outgoing).await
    }

    pub async fn delete<R: Record>(&self, records: &[R]) -> Result<(), KafkaError> {
        let outgoing: Vec<_> = records.iter().map(|record| self.outgoing(record, None)).collect();
        self.publisher.publish(&outgoing).await
    }

    fn outgoing<R: Record>(&self, record: &R, value: Option<Vec<u8>>) -> Outgoing {
        let key = full_key::<R>(&record.key()).into_bytes();
        Outgoing { topic: self.topic.clone(), key, value, headers: Vec::new() }
    }
}

/// The state as it was at the last [`StateView::refresh`].
pub struct StateView {
    reader: Reader,
    next_offset: i64,
    values: BTreeMap<String, Vec<u8>>,
}

impl StateView {
    /// Empty until it is refreshed.
    pub fn new(kafka: &Kafka) -> Result<Self, KafkaError> {
        Ok(Self {
            reader: Reader::new(kafka, kafka.state_topic().name)?,
            next_offset: 0,
            values: BTreeMap::new(),
        })
    }

    /// Reads everything that was confirmed before this call. Only what is new is fetched.
    pub async fn refresh(&mut self) -> Result<(), KafkaError> {
        let logs = self.reader.logs().await?;
        let [(partition, log)] = logs.as_slice() else {
            return Err(KafkaError::Unusable("the state topic must have exactly one partition".into()));
        };
        let mut scan = self.reader.scan([(*partition, self.next_offset.max(log.start)..log.end)])?;
        while let Some(record) = scan.next().await? {
            let key = String::from_utf8_lossy(record.key().unwrap_or_default()).into_owned();
            match record.payload() {
                Some(value) => self.values.insert(key, value.to_vec()),
                None => self.values.remove(&key),
            };
            self.next_offset = record.offset() + 1;
        }
        Ok(())
    }

    pub fn get<R: Record>(&self, key: &str) -> Result<Option<R>, KafkaError> {
        self.values.get_key_value(&full_key::<R>(key)).map(decode).transpose()
    }

    /// Every record of a kind, in the order of their keys.
    pub fn all<R: Record>(&self) -> Result<Vec<R>, KafkaError> {
        let prefix = full_key::<R>("");
        self.values
            .range(prefix.clone()..)
            .take_while(|(key, _)| key.starts_with(&prefix))
            .map(decode)
            .collect()
    }
}

fn decode<R: Record>((key, value): (&String, &Vec<u8>)) -> Result<R, KafkaError> {
    let unusable = |why: String| KafkaError::Unusable(format!("the state record {key} {why}"));
    let damaged = |error: serde_json::Error| unusable(format!("is damaged: {error}"));
    let Versioned::<&RawValue> { version, record } = serde_json::from_slice(value).map_err(damaged)?;
    if version > VERSION {
        return Err(unusable(format!("has format version {version}; upgrade feedlog")));
    }
    serde_json::from_str(record.get()).map_err(damaged)
}
