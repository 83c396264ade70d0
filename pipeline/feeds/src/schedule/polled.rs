//! A program's own source, called at a fixed rate. It runs unchanged in a job and in ingest.

use std::sync::Arc;
use std::time::Duration;

use feedlog_model::{Minter, now_ns};
use futures::future::BoxFuture;
use parking_lot::Mutex;
use serde::Serialize;

use super::Rounds;
use crate::batch::Batch;
use crate::{Abilities, BoxError, FeedError, Link, Source};

/// Something to ask for messages at a fixed rate. A closure over a [`Round`] is one.
pub trait Polled: Send + 'static {
    /// It may block. An error or a panic fails this round only, and what it had emitted is kept.
    fn poll(&mut self, round: &mut Round) -> Result<(), BoxError>;
}

impl<F: FnMut(&mut Round) -> Result<(), BoxError> + Send + 'static> Polled for F {
    fn poll(&mut self, round: &mut Round) -> Result<(), BoxError> {
        self(round)
    }
}

/// Takes the messages of one round. They share its receive time.
pub struct Round {
    batch: Batch,
    minter: Minter,
    link: Link,
    finished: bool,
}

impl Round {
    pub fn emit(&mut self, message: impl AsRef<[u8]>) {
        let message = message.as_ref();
        match message.len() > self.link.host.max_message_bytes {
            true => self.batch.refuse(self.minter.mint(), message, self.link.too_large()),
            false => self.batch.push(self.minter.mint(), message),
        }
    }

    pub fn emit_json(&mut self, message: &impl Serialize) -> Result<(), BoxError> {
        self.emit(serde_json::to_vec(message)?);
        Ok(())
    }

    /// Ends the feed after this round.
    pub fn finish(&mut self) {
        self.finished = true;
    }
}

/// Makes a [`Source`] of a [`Polled`].
pub struct Scheduled<P> {
    every: Duration,
    polled: Mutex<P>,
}

impl<P: Polled> Scheduled<P> {
    /// `every` is at least a millisecond.
    pub fn new(every: Duration, polled: P) -> Self {
        Self { every: every.max(Duration::from_millis(1)), polled: Mutex::new(polled) }
    }

    fn poll(&self, round: &mut Round) -> Result<(), BoxError> {
        let polling = std::panic::AssertUnwindSafe(|| self.polled.lock().poll(round));
        std::panic::catch_unwind(polling).unwrap_or_else(|_| Err(FeedError::Panicked.into()))
    }
}

impl<P: Polled> Source for Scheduled<P> {
    fn abilities(&self) -> Abilities {
        Abilities::FLEETING
    }

    fn run(self: Arc<Self>, link: Link) -> BoxFuture<'static, Result<(), FeedError>> {
        Box::pin(async move {
            let context = Arc::new(link.context(""));
            let batch = || Batch::new(&context, now_ns(), 0);
            let minter = Minter::new(rand::random());
            let mut round = Round { batch: batch(), minter, link: link.clone(), finished: false };
            let mut rounds = Rounds::new(&link, self.every);
            while !round.finished && rounds.next().await {
                round.batch = batch();
                let source = self.clone();
                let polling = tokio::task::spawn_blocking(move || (source.poll(&mut round), round));
                let outcome;
                (outcome, round) = polling.await.map_err(|_| FeedError::Panicked)?;
                round.batch.send(&link.outlet).await?;
                rounds.ended(outcome.err().map(|error| error.to_string()), Duration::ZERO);
            }
            Ok(())
        })
    }
}
