//! Publishes records in order and waits until Kafka has confirmed them all.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rdkafka::error::{KafkaError as ClientError, RDKafkaErrorCode};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{FutureProducer, FutureRecord, Producer};

use super::{Client, Kafka, KafkaError};

#[derive(Debug, Clone)]
pub struct Outgoing {
    pub topic: Arc<str>,
    pub key: Vec<u8>,
    /// `None` deletes the key from a compacted topic.
    pub value: Option<Vec<u8>>,
    pub headers: Vec<(&'static str, Vec<u8>)>,
}

/// Cheap to clone; clones share one producer.
#[derive(Clone)]
pub struct Publisher {
    kafka: Kafka,
    producer: Arc<Mutex<Option<Client<FutureProducer>>>>,
}

impl Publisher {
    /// Connects at the first use.
    pub fn new(kafka: &Kafka) -> Self {
        Self { kafka: kafka.clone(), producer: Arc::default() }
    }

    /// Waits for as long as Kafka is away. After an error, any of the records may have been written.
    pub async fn publish(&self, records: &[Outgoing]) -> Result<(), KafkaError> {
        if records.is_empty() {
            return Ok(());
        }
        let producer = self.producer()?;
        let failed = |record: &Outgoing, error| {
            // After a fatal error, the records' own reports say only that they were purged.
            let fatal = producer.client().fatal_error().map(|(code, _)| ClientError::MessageProduction(code));
            self.kafka.failed(format!("take a record for {}", record.topic))(fatal.unwrap_or(error))
        };
        let mut reports = Vec::with_capacity(records.len());
        for record in records {
            let mut pending = to_client_record(record);
            reports.push(loop {
                match producer.send_result(pending) {
                    Ok(report) => break report,
                    Err((ClientError::MessageProduction(RDKafkaErrorCode::QueueFull), back)) => {
                        pending = back
                    }
                    Err((error, _)) => return Err(failed(record, error)),
                }
                tokio::time::sleep(Duration::from_millis(10)).await;
            });
        }
        // Last first: by the time it is confirmed most others are, so the task wakes up only a few times.
        for (record, report) in records.iter().zip(reports).rev() {
            match report.await {
                Ok(Ok(_)) => {}
                Ok(Err((error, _))) => return Err(failed(record, error)),
                Err(_) => return Err(failed(record, ClientError::Canceled)),
            }
        }
        Ok(())
    }

    /// The shared producer, made anew after an error that it cannot recover from.
    fn producer(&self) -> Result<Client<FutureProducer>, KafkaError> {
        let mut current = self.producer.lock();
        if let Some(producer) = current.as_ref().filter(|producer| producer.client().fatal_error().is_none())
        {
            return Ok(producer.clone());
        }
        let producer = self.kafka.producer().create().map_err(self.kafka.failed("take our settings"))?;
        Ok(current.insert(Client::new(producer)).clone())
    }
}

fn to_client_record(record: &Outgoing) -> FutureRecord<'_, [u8], [u8]> {
    let mut out = FutureRecord::to(&record.topic).key(record.key.as_slice());
    out.payload = record.value.as_deref();
    for (key, value) in &record.headers {
        let headers = out.headers.take().unwrap_or_else(OwnedHeaders::new);
        out.headers = Some(headers.insert(Header { key, value: Some(value) }));
    }
    out
}
