//! One librdkafka producer, used and polled by one thread, and how a message becomes a record.
//!
//! It is idempotent and gapless: within a partition nothing is written behind a message that failed. So any
//! error ends it, and its successor sends whatever is unconfirmed, in order.

use std::sync::Arc;
use std::time::Duration;

use feedlog_common::kafka::Client;
use feedlog_common::{Kafka, KafkaError};
use feedlog_feeds::refusal;
use feedlog_model::id::hash_parts;
use feedlog_model::key::{FieldReader, Pick};
use feedlog_model::{Chunk, Context, header};
use parking_lot::Mutex;
use rdkafka::ClientContext;
use rdkafka::error::{KafkaError as ClientError, RDKafkaErrorCode as Code};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer as _, ProducerContext};

/// A longer key is cut to this. Equal keys still meet in one partition, and a record still fits its limit.
const LONGEST_KEY_BYTES: usize = 1024;

#[derive(Default)]
struct Reports {
    confirmed: Vec<usize>,
    failure: Option<ClientError>,
}

#[derive(Default)]
struct Reporter(Mutex<Reports>);

impl ClientContext for Reporter {}

impl ProducerContext for Reporter {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult<'_>, number: usize) {
        let mut reports = self.0.lock();
        match result {
            Ok(_) => reports.confirmed.push(number),
            Err((error, _)) => drop(reports.failure.get_or_insert_with(|| error.clone())),
        }
    }
}

/// What the records of one context share.
struct Shared {
    context: Arc<Context>,
    header: header::Encoder,
    /// Where messages without a key go, so that each sub-flow and file keeps its order.
    partition: i32,
}

pub struct Producer {
    client: Client<BaseProducer<Reporter>>,
    topic: String,
    partitions: u32,
    key: Option<FieldReader>,
    shared: Option<Shared>,
}

impl Producer {
    /// Creates the feed's topic if it is missing.
    pub async fn connect(kafka: &Kafka, name: &str) -> Result<Self, KafkaError> {
        let (feed, topic) = (&kafka.pipeline().feeds[name], kafka.feed_topic(name));
        let key = feed.key.as_ref().map(|key| FieldReader::new(key, feed.format, Pick::First));
        let partitions = kafka.ensure_topics(std::slice::from_ref(&topic)).await?[0];
        let client: BaseProducer<_> = (kafka.producer().set("enable.gapless.guarantee", "true"))
            .create_with_context(Reporter::default())
            .map_err(kafka.failed("take our settings"))?;
        let client = Client::new(client);
        // Knowing the topic now spares the first message the wait.
        let asked = topic.name.clone();
        let known = client.ask(move |client| {
            client.client().fetch_metadata(Some(&asked), feedlog_common::kafka::PATIENCE).map(drop)
        });
        known.await.map_err(kafka.failed("answer"))?;
        Ok(Self {
            client,
            topic: topic.name,
            partitions,
            key: key.transpose().map_err(KafkaError::Unusable)?,
            shared: None,
        })
    }

    /// Hands over one message, to be reported under `number`. False means that it must be offered again.
    #[inline]
    pub fn send(&mut self, chunk: &Chunk, index: usize, number: usize) -> bool {
        match self.produce(chunk, index, number) {
            Ok(()) => true,
            Err(ClientError::MessageProduction(Code::QueueFull)) => false,
            // The message is within its limit, so its CSV column names are what can never fit.
            Err(ClientError::MessageProduction(Code::MessageSizeTooLarge)) if chunk.context.csv.is_some() => {
                let (message, context) =
                    (chunk.message(index), Context { csv: None, ..Context::clone(&chunk.context) });
                let reason = "the record and its column names are too large for Kafka (limits.message)";
                self.send(
                    &refusal(&context, message.id, message.received_ns, message.bytes, reason.into()),
                    0,
                    number,
                )
            }
            Err(error) => {
                self.client.context().0.lock().failure.get_or_insert(error);
                false
            }
        }
    }

    #[inline]
    fn produce(&mut self, chunk: &Chunk, index: usize, number: usize) -> Result<(), ClientError> {
        let context = &chunk.context;
        self.shared.take_if(|shared| !Arc::ptr_eq(&shared.context, context));
        let shared = self.shared.get_or_insert_with(|| {
            let spread = hash_parts(&[context.source.as_bytes()]) as u32;
            let partition = (spread.wrapping_add(context.subflow) % self.partitions) as i32;
            Shared { context: context.clone(), header: header::Encoder::new(context), partition }
        });
        let message = chunk.message(index);
        let key = self.key.as_mut().and_then(|key| key.read(message.bytes, context.csv.as_ref()));
        let header =
            Header { key: header::NAME, value: Some(shared.header.encode(message.id, message.received_ns)) };
        let record = BaseRecord {
            topic: &self.topic,
            partition: key.is_none().then_some(shared.partition),
            payload: Some(message.bytes),
            key: key.map(|key| &key[..key.len().min(LONGEST_KEY_BYTES)]),
            timestamp: Some(message.received_ns / 1_000_000),
            headers: Some(OwnedHeaders::new_with_capacity(1).insert(header)),
            delivery_opaque: number,
        };
        self.client.send(record).map_err(|(error, _)| error)
    }

    /// Passes on every confirmation that has come. After an error, this producer must be replaced.
    pub fn poll(&mut self, mut confirm: impl FnMut(usize)) -> Result<(), String> {
        loop {
            // Without a timeout, one call serves one event.
            self.client.poll(Duration::ZERO);
            let mut reports = self.client.context().0.lock();
            if !reports.confirmed.is_empty() {
                reports.confirmed.drain(..).for_each(&mut confirm);
                continue;
            }
            let fatal = self.client.client().fatal_error().map(|(_, reason)| reason);
            return fatal.or_else(|| reports.failure.as_ref().map(ToString::to_string)).map_or(Ok(()), Err);
        }
    }
}

impl Drop for Producer {
    /// What is still queued must not be written behind its successor's back.
    fn drop(&mut self) {
        self.client.purge(rdkafka::producer::PurgeConfig::default().queue().inflight().non_blocking());
    }
}
