//! The ceiling for anything built on librdkafka: a loop over lines in memory, with no socket and no header.

use std::time::Duration;

use anyhow::Result;
use feedlog_integration_tests::Pipeline;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, BaseRecord};

/// Where the symbol stands in a message.
const KEY: std::ops::Range<usize> = 11..16;

pub struct BareLoop {
    producer: BaseProducer,
    topic: String,
}

impl BareLoop {
    pub fn new(pipeline: &Pipeline) -> Result<Self> {
        let mut settings = pipeline.servers.kafka_client();
        settings.set("acks", "all").set("enable.idempotence", "true").set("compression.type", "lz4");
        // Nothing is acknowledged to anyone, so only failures need a report.
        settings.set("linger.ms", "5").set("delivery.report.only.error", "true");
        Ok(Self { producer: settings.create()?, topic: pipeline.topic("ticks") })
    }

    pub fn send(&self, lines: &[u8]) -> Result<()> {
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', lines) {
            let line = &lines[std::mem::replace(&mut start, end + 1)..end];
            while let Err((error, _)) =
                self.producer.send(BaseRecord::to(&self.topic).key(&line[KEY]).payload(line))
            {
                match error {
                    KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull) => {
                        std::thread::sleep(Duration::from_millis(1));
                    }
                    other => return Err(other.into()),
                }
            }
        }
        Ok(())
    }
}
