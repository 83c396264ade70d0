//! How many database requests may be in flight: the tuned number, or fewer while the database struggles.

use std::time::{Duration, Instant};

use feedlog_common::metrics::processor::WRITES;
use feedlog_common::tuning::Tuning;
use parking_lot::Mutex;
use tokio::sync::watch;

use super::limit::Limit;

/// An answer that takes longer than this counts like a failure.
const SLOW: Duration = Duration::from_secs(2);
/// The limit moves once in this time, so that one hiccup, felt by every request, counts once.
const STEP: Duration = Duration::from_millis(250);

pub(super) struct Throttle {
    limit: Limit,
    tuning: watch::Receiver<Tuning>,
    moved: Mutex<Instant>,
}

impl Throttle {
    pub fn new(tuning: watch::Receiver<Tuning>) -> Self {
        let limit = Limit::new(tuning.borrow().processor.writes as usize);
        WRITES.with_label_values::<&str>(&[]).set(limit.size() as i64);
        Self { limit, tuning, moved: Mutex::new(Instant::now()) }
    }

    /// Makes a request when there is room for it.
    pub async fn admit<T, E>(&self, request: impl Future<Output = Result<T, E>>) -> Result<T, E> {
        let _permit = self.limit.enter().await;
        let started = Instant::now();
        let outcome = request.await;
        let mut moved = self.moved.lock();
        if moved.elapsed() >= STEP {
            *moved = Instant::now();
            let (size, most) = (self.limit.size(), self.tuning.borrow().processor.writes as usize);
            let struggles = outcome.is_err() || started.elapsed() > SLOW;
            self.resize(if struggles { size / 2 } else { size * 2 }.clamp(1, most));
        }
        outcome
    }

    pub fn resize(&self, size: usize) {
        self.limit.resize(size);
        WRITES.with_label_values::<&str>(&[]).set(size as i64);
    }
}
