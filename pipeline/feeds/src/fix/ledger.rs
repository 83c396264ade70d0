//! Keeps a session's place and its skipped ranges in the host's store.
//!
//! A skipped range is stored before any place that is past it. Outbound numbers are stored ahead of their
//! use, a block at a time, so that heartbeats go on while the store is away; after a crash the counterparty
//! asks for the rest of the block and gets a gap-fill.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::place::Place;
use crate::{FeedError, Link, Positions, Skipped};

/// Twice this is stored ahead whenever less than this is left.
const OUTBOUND_MARGIN: u64 = 500;
/// What is durable and not yet noted as such is asked for again after a crash.
const SAVE_EVERY: Duration = Duration::from_millis(200);
/// Past this many unsaved ranges, the last one grows instead.
const MAX_UNSAVED_RANGES: usize = 10_000;

struct Books {
    wanted: Place,
    /// The epoch and outbound number that the store has.
    reserved: (i64, u64),
    /// In order. Those being written come first.
    unsaved: Vec<Skipped>,
}

pub(super) struct Ledger {
    feed: String,
    name: String,
    positions: Arc<dyn Positions>,
    books: Mutex<Books>,
    changed: Notify,
    /// Writes take turns, so that none overtakes a newer one.
    turn: tokio::sync::Mutex<()>,
}

impl Ledger {
    pub fn new(link: &Link, name: String, place: Place) -> Self {
        Self {
            feed: link.feed.clone(),
            name,
            positions: link.host.positions.clone(),
            books: Mutex::new(Books { wanted: place, reserved: (0, 0), unsaved: Vec::new() }),
            changed: Notify::new(),
            turn: tokio::sync::Mutex::default(),
        }
    }

    pub fn note_skipped(&self, skipped: Skipped) {
        let Skipped { first, last, .. } = skipped;
        match last {
            Some(last) => {
                tracing::warn!(feed = %self.feed, "the counterparty skipped messages {first} to {last}")
            }
            None => tracing::warn!(feed = %self.feed, "a reset destroyed any messages from {first} on"),
        }
        let unsaved = &mut self.books.lock().unsaved;
        let is_full = unsaved.len() >= MAX_UNSAVED_RANGES;
        match unsaved.last_mut().filter(|newest| is_full && newest.epoch == skipped.epoch) {
            Some(newest) => *newest = Skipped { last, to_ns: skipped.to_ns, ..*newest },
            None => unsaved.push(skipped),
        }
        self.changed.notify_one();
    }

    pub fn has_unsaved_ranges(&self) -> bool {
        !self.books.lock().unsaved.is_empty()
    }

    /// Every message before `place` is durable.
    pub fn note_durable(&self, place: Place) {
        let wanted = &mut self.books.lock().wanted;
        if place.epoch == wanted.epoch {
            *wanted = Place { outbound: wanted.outbound, ..place };
            self.changed.notify_one();
        }
    }

    /// Stores a place as it is. Every message before it must be durable.
    pub async fn settle(&self, place: Place) -> Result<(), FeedError> {
        self.books.lock().wanted = place;
        self.save().await
    }

    /// Returns when the store vouches for all outbound numbers below `next`, which is mostly at once.
    pub async fn reserve(&self, next: u64) -> Result<(), FeedError> {
        let is_reserved = {
            let Books { wanted, reserved, .. } = &mut *self.books.lock();
            if wanted.outbound < next + OUTBOUND_MARGIN {
                wanted.outbound = next + 2 * OUTBOUND_MARGIN;
                self.changed.notify_one();
            }
            reserved.0 == wanted.epoch && reserved.1 >= next
        };
        if is_reserved { Ok(()) } else { self.save().await }
    }

    /// Saves changes for as long as it is polled.
    pub async fn keep(&self) -> FeedError {
        loop {
            self.changed.notified().await;
            if let Err(error) = self.save().await {
                return error;
            }
            tokio::time::sleep(SAVE_EVERY).await;
        }
    }

    async fn save(&self) -> Result<(), FeedError> {
        let _turn = self.turn.lock().await;
        let (place, ranges) = {
            let books = self.books.lock();
            (books.wanted.clone(), books.unsaved.clone())
        };
        if !ranges.is_empty() {
            self.positions.record_skipped(&self.feed, &ranges).await?;
            let unsaved = &mut self.books.lock().unsaved;
            let unchanged = unsaved.iter().zip(&ranges).take_while(|(now, saved)| now == saved).count();
            unsaved.drain(..unchanged);
        }
        self.positions.save_json(&self.name, &place).await?;
        self.books.lock().reserved = (place.epoch, place.outbound);
        Ok(())
    }
}
