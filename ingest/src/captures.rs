//! Writes capture intervals to the state topic, once the appender has seen their messages confirmed.
//!
//! An interval that a crash keeps from being written counts as blind, which is the safe side.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use feedlog_common::kafka::Record;
use feedlog_common::retry::persist;
use feedlog_common::{Health, records};
use feedlog_feeds::Capture;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::state::StateTopic;

const WRITE_EVERY: Duration = Duration::from_millis(250);
/// Only a feed that keeps reconnecting while the state topic alone is away comes near this.
const MAX_UNWRITTEN: usize = 100_000;

#[derive(Clone, Default)]
pub struct Captures {
    unwritten: Arc<Mutex<HashMap<String, records::Capture>>>,
}

/// One feed's way to note its intervals.
pub struct Recorder {
    captures: Captures,
    feed: String,
    subflows: u32,
}

impl Recorder {
    pub fn note(&self, Capture { subflow, leg, from_ns, to_ns }: Capture) {
        let record = records::Capture {
            feed: self.feed.clone(),
            subflow,
            subflows: self.subflows,
            leg,
            from_ns,
            to_ns,
        };
        let mut unwritten = self.captures.unwritten.lock();
        if from_ns <= to_ns && unwritten.len() < MAX_UNWRITTEN {
            unwritten.insert(record.key(), record);
        }
    }
}

impl Captures {
    pub fn recorder(&self, feed: &str, subflows: u32) -> Recorder {
        Recorder { captures: self.clone(), feed: feed.into(), subflows }
    }

    /// Writes what is noted, until `done` fires and then once more.
    pub async fn write(&self, state: &StateTopic, health: &Health, done: &CancellationToken) {
        loop {
            let last = done.run_until_cancelled(tokio::time::sleep(WRITE_EVERY)).await.is_none();
            let batch: Vec<_> = self.unwritten.lock().drain().map(|(_, record)| record).collect();
            if !batch.is_empty() {
                let state = state.writer().await;
                persist(health, "capture intervals", || state.put(&batch)).await;
            }
            if last {
                return;
            }
        }
    }
}
