//! The tuning controls. They do what `feedlog tune` does, through the same checks.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{RawQuery, State};
use axum::http::{HeaderMap, StatusCode, header};
use feedlog_common::kafka::PATIENCE;
use feedlog_common::tuning::{KNOBS, PAUSED, Setting, TuneError, Tuner, Tuning};
use feedlog_common::{Kafka, KafkaError};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::reply::{Failure, Reply};
use super::{Console, Parameters};

pub struct Controls {
    tuner: Mutex<Tuner>,
    read_only: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Change {
    Set(Vec<Setting>),
    /// Every setting of one knob in one scope.
    Reset {
        knob: String,
        feed: Option<String>,
        instance: Option<String>,
    },
}

impl Controls {
    pub fn new(kafka: &Kafka, read_only: bool) -> Result<Self, KafkaError> {
        Ok(Self { tuner: Mutex::new(Tuner::new(kafka)?), read_only })
    }
}

/// Every knob with its value for `instance`, or for all.
pub async fn list(State(console): State<Arc<Console>>, query: RawQuery) -> Result<Reply, Failure> {
    let (pipeline, parameters) = (console.kafka.pipeline(), Parameters::new(query));
    let (instance, mut tuner) = (parameters.text("instance").ok(), console.controls.tuner.lock().await);
    let settings = tuner.list().await?;
    let (tuning, mut controls) = (Tuning::resolve(pipeline, &settings, instance), Vec::new());
    for knob in KNOBS {
        let feeds =
            if knob.per_feed { pipeline.feeds.keys().cloned().map(Some).collect() } else { vec![None] };
        for feed in feeds {
            let own = settings.iter().filter(|setting| setting.knob == knob.name && setting.feed == feed);
            let pause =
                Setting { knob: knob.name.into(), feed: feed.clone(), instance: None, value: PAUSED.into() };
            controls.push(json!({
                "knob": knob.name, "help": knob.help, "range": knob.range, "feed": feed,
                "value": tuning.value(knob.name, feed.as_deref()),
                "tuned": own.collect::<Vec<_>>(), "cost": tuner.cost(&pause),
            }));
        }
    }
    Reply::of(&json!({ "controls": controls, "read_only": console.controls.read_only }))
}

pub async fn change(
    State(console): State<Arc<Console>>,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Reply, Failure> {
    if console.controls.read_only {
        return Err(Failure(StatusCode::FORBIDDEN, "this console is read-only".into()));
    }
    // No form on another page can send this type, whatever the browser leaves out of its request.
    if headers.get(header::CONTENT_TYPE).is_none_or(|kind| kind != "application/json") {
        return Err(Failure(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "send `Content-Type: application/json`".into(),
        ));
    }
    let change: Change = serde_json::from_slice(&body).map_err(Failure::refused)?;
    let mut tuner = console.controls.tuner.lock().await;
    let work = async {
        match change {
            Change::Set(settings) => tuner.set(&settings).await,
            Change::Reset { knob, feed, instance } => {
                let is_meant =
                    |own: &Setting| own.knob == knob && own.feed == feed && own.instance == instance;
                Ok(tuner.reset(is_meant).await.map(drop)?)
            }
        }
    };
    match timeout(3 * PATIENCE, work).await {
        Ok(Ok(())) => Reply::of(&json!({})),
        Ok(Err(TuneError::Refused(why))) => Err(Failure::refused(why)),
        Ok(Err(TuneError::Kafka(error))) => Err(error.into()),
        Err(_) => Err(Failure(
            StatusCode::GATEWAY_TIMEOUT,
            "Kafka has not confirmed the change; it may still take effect".into(),
        )),
    }
}
