//! The state topic, made when it is first needed, and feeds' positions in it.

use std::collections::HashMap;

use feedlog_common::kafka::{State, StateView};
use feedlog_common::records::{self, Position};
use feedlog_common::retry::persist;
use feedlog_common::{Health, Kafka, KafkaError};
use feedlog_feeds::{FeedError, Positions, Skipped};
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

pub struct StateTopic {
    kafka: Kafka,
    health: Health,
    writer: OnceCell<State>,
    /// Read once: a position has one writer, and from then on that is this process.
    positions: OnceCell<Mutex<HashMap<String, String>>>,
}

impl StateTopic {
    pub fn new(kafka: &Kafka, health: &Health) -> Self {
        Self {
            kafka: kafka.clone(),
            health: health.clone(),
            writer: OnceCell::new(),
            positions: OnceCell::new(),
        }
    }

    /// Waits until the topic exists.
    pub async fn writer(&self) -> &State {
        let create = async || {
            let topics = [self.kafka.state_topic()];
            persist(&self.health, &format!("topic {}", topics[0].name), || self.kafka.ensure_topics(&topics))
                .await;
            State::new(&self.kafka)
        };
        self.writer.get_or_init(create).await
    }

    async fn positions(&self) -> Result<&Mutex<HashMap<String, String>>, KafkaError> {
        let read = async || {
            let mut view = StateView::new(&self.kafka)?;
            view.refresh().await.map(|()| view)
        };
        let load = async || {
            self.writer().await;
            let stored = persist(&self.health, "reading positions", read).await.all::<Position>()?;
            Ok(Mutex::new(stored.into_iter().map(|Position { name, value }| (name, value)).collect()))
        };
        self.positions.get_or_try_init(load).await
    }
}

impl Positions for StateTopic {
    fn load<'a>(&'a self, name: &'a str) -> BoxFuture<'a, Result<Option<Vec<u8>>, FeedError>> {
        Box::pin(async move {
            let positions = self.positions().await.map_err(FeedError::other)?;
            Ok(positions.lock().get(name).map(|value| value.clone().into_bytes()))
        })
    }

    fn record_skipped<'a>(
        &'a self,
        feed: &'a str,
        ranges: &'a [Skipped],
    ) -> BoxFuture<'a, Result<(), FeedError>> {
        Box::pin(async move {
            let record = |&Skipped { epoch, first, last, from_ns, to_ns }| records::Skipped {
                feed: feed.into(),
                epoch,
                first,
                last,
                from_ns,
                to_ns,
            };
            let (records, state): (Vec<_>, _) = (ranges.iter().map(record).collect(), self.writer().await);
            persist(&self.health, "storing skipped ranges", || state.put(&records)).await;
            Ok(())
        })
    }

    fn save<'a>(&'a self, name: &'a str, value: Vec<u8>) -> BoxFuture<'a, Result<(), FeedError>> {
        Box::pin(async move {
            let record =
                [Position { name: name.into(), value: String::from_utf8(value).map_err(FeedError::other)? }];
            let state = self.writer().await;
            persist(&self.health, "storing positions", || state.put(&record)).await;
            if let (Some(positions), [Position { name, value }]) = (self.positions.get(), record) {
                positions.lock().insert(name, value);
            }
            Ok(())
        })
    }
}
