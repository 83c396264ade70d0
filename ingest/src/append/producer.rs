//! One librdkafka producer, used and polled by one thread.
//!
//! It is idempotent and gapless: within a partition nothing is written behind a message that failed. So any
//! error ends it, and its successor sends whatever is unconfirmed, in order.

use std::time::Duration;

use feedlog_common::kafka::Client;
use feedlog_common::{Kafka, KafkaError};
use feedlog_feeds::refusal;
use feedlog_model::key::{FieldReader, Pick};
use feedlog_model::{Chunk, Context, header};
use parking_lot::Mutex;
use rdkafka::ClientContext;
use rdkafka::error::{KafkaError as ClientError, RDKafkaErrorCode as Code};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer as _, ProducerContext};

use super::label::{Label, Labeller};
use super::window::Unsent;

/// One call sends no further message once the keys and headers are this large.
const LABELS_BYTES: usize = 1 << 20;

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

pub struct Producer {
    client: Client<BaseProducer<Reporter>>,
    topic: String,
    labels: Labeller,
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
        let labels = Labeller::new(partitions, key.transpose().map_err(KafkaError::Unusable)?);
        Ok(Self { client, topic: topic.name, labels })
    }

    /// Hands over messages until the client takes no more.
    ///
    /// They go partition by partition, each in its order. librdkafka walks a partition's messages several
    /// times, which is far quicker where they lie side by side in memory, and its batches fill up sooner.
    pub fn send<'a>(&mut self, mut messages: impl Iterator<Item = Unsent<'a>>) {
        self.labels.clear();
        let mut labelled = Vec::new();
        while self.labels.size_bytes() < LABELS_BYTES
            && let Some(message) = messages.next()
        {
            labelled.push((self.labels.label(message.chunk, message.index), message));
        }
        labelled.sort_by_key(|(label, _)| label.partition);
        for (label, message) in labelled {
            if !self.offer(message.chunk, message.index, &label, message.number) {
                return;
            }
            message.mark_sent();
        }
    }

    /// Hands over one message, to be reported under `number`. False means that it must be offered again.
    #[inline]
    fn offer(&mut self, chunk: &Chunk, index: usize, label: &Label, number: usize) -> bool {
        let (message, key) = (chunk.message(index), self.labels.key(label));
        let header = Header { key: header::NAME, value: Some(self.labels.header(label)) };
        let record = BaseRecord {
            topic: &self.topic,
            partition: key.is_none().then_some(label.partition.cast_signed()),
            payload: Some(message.bytes),
            key,
            timestamp: Some(message.received_ns / 1_000_000),
            headers: Some(OwnedHeaders::new_with_capacity(1).insert(header)),
            delivery_opaque: number,
        };
        match self.client.send(record).map_err(|(error, _)| error) {
            Ok(()) => true,
            Err(ClientError::MessageProduction(Code::QueueFull)) => false,
            // The message is within its limit, so its CSV column names are what can never fit.
            Err(ClientError::MessageProduction(Code::MessageSizeTooLarge)) if chunk.context.csv.is_some() => {
                let context = Context { csv: None, ..Context::clone(&chunk.context) };
                let reason = "the record and its column names are too large for Kafka (limits.message)";
                let refused =
                    refusal(&context, message.id, message.received_ns, message.bytes, reason.into());
                let label = self.labels.label(&refused, 0);
                self.offer(&refused, 0, &label, number)
            }
            Err(error) => {
                self.client.context().0.lock().failure.get_or_insert(error);
                false
            }
        }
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
