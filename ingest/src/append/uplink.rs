//! A feed's way to Kafka: a producer, or the attempt to get one. No call waits.

use std::time::Duration;

use feedlog_common::metrics::ingest::REBUILDS;
use feedlog_common::retry::persist;
use feedlog_common::{Health, Kafka};
use futures::FutureExt;
use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;

use super::producer::Producer;
use super::window::Window;

const REBUILD_PAUSE: Duration = Duration::from_secs(1);

enum Stage {
    Connecting(AbortOnDropHandle<Producer>),
    Ready(Box<Producer>),
}

pub struct Uplink {
    route: Route,
    stage: Stage,
}

#[derive(Clone)]
struct Route {
    kafka: Kafka,
    feed: String,
    health: Health,
    runtime: Handle,
}

impl Route {
    /// The parts of the health that say why there is no producer, and that there is none.
    fn parts(&self) -> [String; 2] {
        [format!("topic {}", self.kafka.feed_topic(&self.feed).name), format!("producer of {}", self.feed)]
    }

    fn connect(&self, pause: Duration, state: &str) -> Stage {
        let Self { kafka, feed, health, runtime } = self.clone();
        let [part, waiting] = self.parts();
        health.fail(&waiting, state);
        Stage::Connecting(AbortOnDropHandle::new(runtime.spawn(async move {
            tokio::time::sleep(pause).await;
            let producer = persist(&health, &part, || Producer::connect(&kafka, &feed)).await;
            health.pass(&waiting);
            producer
        })))
    }
}

impl Uplink {
    /// Must be called on the async runtime, which then does the connecting.
    pub fn new(kafka: &Kafka, feed: &str, health: &Health) -> Self {
        let route = Route {
            kafka: kafka.clone(),
            feed: feed.into(),
            health: health.clone(),
            runtime: Handle::current(),
        };
        Self { stage: route.connect(Duration::ZERO, "connecting"), route }
    }

    pub fn is_ready(&self) -> bool {
        matches!(self.stage, Stage::Ready(_))
    }

    /// Sends what the window has not sent, and marks in it what Kafka has confirmed.
    pub fn exchange(&mut self, window: &mut Window) {
        let outcome = match &mut self.stage {
            Stage::Connecting(task) => match task.now_or_never() {
                Some(Ok(producer)) => return self.stage = Stage::Ready(Box::new(producer)),
                Some(Err(error)) => Err(error.to_string()),
                None => Ok(()),
            },
            Stage::Ready(producer) => {
                producer.send(window.unsent());
                producer.poll(|number| window.confirm(number))
            }
        };
        if let Err(cause) = outcome {
            let feed = &self.route.feed;
            tracing::error!(%feed, "Kafka refused messages: {cause}; sending them again with a new producer");
            REBUILDS.with_label_values(&[feed]).inc();
            self.stage = self.route.connect(REBUILD_PAUSE, &cause);
            window.rewind();
        }
    }
}

impl Drop for Uplink {
    fn drop(&mut self) {
        if let Stage::Connecting(task) = &self.stage {
            task.abort();
        }
        self.route.parts().iter().for_each(|part| self.route.health.retire(part));
    }
}
