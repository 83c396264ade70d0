//! The running pipeline as `status`, `top` and the console see it: the instances' broadcasts, and the lag
//! that Kafka's own offsets show. It needs no address but Kafka's, and writes nothing.

mod figures;
mod lag;
mod ledger;
mod status;
pub mod text;

use std::time::Duration;

use feedlog_common::kafka::{Follower, PATIENCE};
use feedlog_common::stats::{EVERY, Report, now_ms};
use feedlog_common::{Kafka, KafkaError};
use feedlog_model::Pipeline;
use feedlog_transform::{Plan, TableSchema};
use futures::future::join_all;
use rdkafka::Message;
use serde::Serialize;
use tokio::sync::watch;
use tokio::time::{MissedTickBehavior, interval, timeout};

use self::lag::LagProbe;
use self::ledger::Ledger;
pub use self::ledger::{Point, REMEMBER};
pub use self::status::Status;

/// How far back the charts reach.
const HISTORY: Duration = Duration::from_secs(300);

pub struct Watcher {
    kafka: Kafka,
    schemas: Vec<TableSchema>,
    /// One for each feed that fills a table.
    probes: Vec<LagProbe>,
    follower: Option<Follower>,
    history: Duration,
    ledger: Ledger,
}

/// What a live viewer shows.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Picture {
    /// The last that is known. It is out of date while there is an `error`.
    pub status: Option<Status>,
    pub history: Vec<Point>,
    pub error: Option<String>,
}

impl Watcher {
    /// Its first look goes back by `history`.
    pub fn new(pipeline: &Pipeline, history: Duration) -> anyhow::Result<Self> {
        let kafka = Kafka::new(pipeline)?;
        let schemas = Plan::schemas(pipeline)?;
        let consumed = feedlog_processor::feeds_filling(pipeline, &schemas, None);
        let probes = consumed.iter().map(|feed| LagProbe::new(&kafka, feed)).collect::<Result<_, _>>()?;
        Ok(Self { kafka, schemas, probes, follower: None, history, ledger: Ledger::default() })
    }

    /// Looks once a second, for as long as the returned receiver or a clone of it lives.
    pub fn spawn(pipeline: &Pipeline) -> anyhow::Result<watch::Receiver<Picture>> {
        let (mut watcher, (sender, receiver)) =
            (Self::new(pipeline, HISTORY)?, watch::channel(Picture::default()));
        tokio::spawn(async move {
            let mut ticks = interval(EVERY);
            ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
            while !sender.is_closed() {
                ticks.tick().await;
                match watcher.look().await {
                    Ok(status) => {
                        let history = watcher.ledger.history().copied().collect();
                        sender.send_replace(Picture { status: Some(status), history, error: None });
                    }
                    Err(error) => sender.send_modify(|picture| picture.error = Some(error.to_string())),
                }
            }
        });
        Ok(receiver)
    }

    pub async fn look(&mut self) -> Result<Status, KafkaError> {
        let Self { kafka, follower, ledger, probes, history, .. } = self;
        let lags = join_all(probes.iter_mut().map(LagProbe::measure));
        let looking = async { tokio::join!(listen(kafka, follower, *history, ledger), lags) };
        let too_slow =
            |_| KafkaError::Unusable(format!("Kafka at {} is too slow to answer", kafka.brokers()));
        let (mut troubles, lags) = timeout(3 * PATIENCE, looking)
            .await
            .map_err(too_slow)
            .and_then(|(heard, lags)| Ok((heard?, lags)))?;
        // One topic that is missing or unreadable hides nothing of the others.
        let lags =
            lags.into_iter().filter_map(|lag| lag.map_err(|error| troubles.push(error.to_string())).ok());
        let (lags, now_ms) = (lags.collect(), now_ms());
        ledger.advance(now_ms);
        Ok(Status::new(self.kafka.pipeline(), &self.schemas, &self.ledger, lags, troubles, now_ms))
    }
}

/// Adds the new reports to the ledger. Returns why some could not be read, if so.
async fn listen(
    kafka: &Kafka,
    follower: &mut Option<Follower>,
    history: Duration,
    ledger: &mut Ledger,
) -> Result<Vec<String>, KafkaError> {
    let from_ms = now_ms() - history.as_millis() as i64;
    let follower = match follower {
        Some(follower) => follower,
        none => match Follower::new(kafka, kafka.stats_topic().name, Some(from_ms)).await {
            Err(KafkaError::NoTopic(_)) => return Ok(Vec::new()),
            opened => none.insert(opened?),
        },
    };
    let (mut scan, mut unreadable) = (follower.news().await?, None);
    while let Some(record) = scan.next().await? {
        match Report::decode(record.payload().unwrap_or_default()) {
            Ok(report) => ledger.add(report, now_ms()),
            Err(error) => unreadable = Some(error.to_string()),
        }
    }
    Ok(unreadable.into_iter().collect())
}
