//! Positions that wait for their messages to become durable.

use std::collections::VecDeque;

use crate::queue::{Closed, Receipt};

/// Past this many, the newest replaces the one before it: positions are cumulative, so that only delays
/// an acknowledgement.
const MAX_WAITING: usize = 64;

/// Cumulative positions, such as a line count or a file offset, each released when its receipt resolves.
#[derive(Debug)]
pub struct Pending<T> {
    waiting: VecDeque<(Receipt, T)>,
}

impl<T> Default for Pending<T> {
    fn default() -> Self {
        Pending { waiting: VecDeque::new() }
    }
}

impl<T> Pending<T> {
    pub fn push(&mut self, receipt: Receipt, position: T) {
        if self.waiting.len() == MAX_WAITING {
            self.waiting.pop_back();
        }
        self.waiting.push_back((receipt, position));
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    /// The latest position that became durable since the last call.
    pub fn take_durable(&mut self) -> Option<T> {
        std::iter::from_fn(|| self.waiting.pop_front_if(|(receipt, _)| receipt.is_durable()))
            .last()
            .map(|(_, position)| position)
    }

    /// Waits for a position to become durable, for ever if none is waiting. Cancel-safe.
    pub async fn next(&mut self) -> Result<T, Closed> {
        loop {
            if let Some(position) = self.take_durable() {
                return Ok(position);
            }
            match self.waiting.front_mut() {
                Some((receipt, _)) => receipt.durable().await?,
                None => std::future::pending().await,
            }
        }
    }
}
