//! What all subscribers share: one clock that says how many messages exist, and the counts.
//!
//! The clock starts with the first subscription and then runs whoever listens.

use std::collections::HashMap;
use std::fmt::Write;
use std::time::Instant;

use parking_lot::Mutex;
use serde::Serialize;
use tokio_tungstenite::tungstenite::Utf8Bytes;
use tokio_util::sync::CancellationToken;

use super::{Config, Content, Symbol};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    /// The position of the market's latest message, whether or not anyone heard it.
    pub published: u64,
    /// Market messages written to sockets, all subscribers together.
    pub sent: u64,
    /// The highest position that a subscriber has acknowledged.
    pub acknowledged: u64,
    /// Subscriptions cancelled because their buffer overflowed.
    pub cancelled: u64,
    /// Subscriptions ever made.
    pub subscriptions: u64,
    /// Subscriptions open now.
    pub subscribers: u64,
    /// Requests for history.
    pub history_requests: u64,
}

/// The symbols of a subscription, sorted; none means all.
pub(super) type Selection = Vec<Symbol>;

pub(super) struct Market {
    pub config: Config,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    opened: Option<Instant>,
    /// The position after which nothing more is published.
    last: u64,
    counts: Counts,
    acknowledged: HashMap<Selection, u64>,
    /// Cancelled to cut the connections made so far.
    connections: CancellationToken,
}

impl Market {
    pub fn new(config: Config) -> Self {
        let available = match &config.content {
            Content::Ticks(_) => u64::MAX,
            Content::Recording { frames, .. } => frames.len() as u64,
        };
        let last = config.content.past().saturating_add(config.limit.unwrap_or(u64::MAX)).min(available);
        Self { config, state: Mutex::new(State { last, ..State::default() }) }
    }

    /// The position of the latest message.
    pub fn head(&self) -> u64 {
        let (content, state) = (&self.config.content, self.state.lock());
        let elapsed_ns = state.opened.map_or(0, |opened| opened.elapsed().as_nanos());
        let due = elapsed_ns * u128::from(content.rate()) / 1_000_000_000 + u128::from(content.past());
        due.min(state.last.into()) as u64
    }

    pub fn close(&self) -> u64 {
        let head = self.head();
        self.state.lock().last = head;
        head
    }

    /// Opens the market if need be, and returns the position that a new subscription follows.
    pub fn subscribe(&self, selection: &Selection, after: Option<u64>) -> u64 {
        let head = self.head();
        let mut state = self.state.lock();
        state.opened.get_or_insert_with(Instant::now);
        state.counts.subscriptions += 1;
        state.counts.subscribers += 1;
        if !self.config.resume {
            return head;
        }
        // What was acknowledged is forgotten, so an early acknowledgement loses data for good.
        let acknowledged = state.acknowledged.get(selection).copied().unwrap_or(0);
        after.unwrap_or(self.config.content.past()).max(acknowledged)
    }

    pub fn acknowledge(&self, selection: &Selection, position: u64) {
        let mut state = self.state.lock();
        state.counts.acknowledged = position.max(state.counts.acknowledged);
        if self.config.resume {
            let known = state.acknowledged.entry(selection.clone()).or_default();
            *known = position.max(*known);
        }
    }

    /// The message at a position, if it belongs to the selection.
    pub fn frame(&self, position: u64, selection: &Selection) -> Option<Utf8Bytes> {
        match &self.config.content {
            Content::Ticks(ticks) => {
                let wanted =
                    selection.is_empty() || selection.binary_search(&ticks.symbol_at(position)).is_ok();
                wanted.then(|| {
                    let mut text = String::with_capacity(192);
                    // Writing to a string cannot fail.
                    let _ = write!(text, "{}", ticks.at(position));
                    text.into()
                })
            }
            Content::Recording { frames, .. } => Some(frames[position as usize - 1].as_str().into()),
        }
    }

    pub fn count(&self, change: impl FnOnce(&mut Counts)) {
        change(&mut self.state.lock().counts);
    }

    pub fn counts(&self) -> Counts {
        let published = self.head();
        Counts { published, ..self.state.lock().counts }
    }

    pub fn connection_token(&self) -> CancellationToken {
        self.state.lock().connections.clone()
    }

    pub fn cut(&self) {
        std::mem::take(&mut self.state.lock().connections).cancel();
    }
}
