//! The feeds that run on a timer: `poll`, `beacon`, and a program's own polled sources.

mod beacon;
mod poll;
mod polled;

use std::time::Duration;

use tokio::time::{Instant, Interval, MissedTickBehavior};

use crate::{Event, Link};
pub use beacon::{Beacon, Reading};
pub(crate) use poll::PollSource;
pub use polled::{Polled, Round, Scheduled};

/// Rounds on a fixed grid: a slow round skips the ones that it overran, so they neither drift nor overlap.
struct Rounds<'a> {
    link: &'a Link,
    grid: Interval,
    not_before: Instant,
    failing: bool,
}

impl<'a> Rounds<'a> {
    fn new(link: &'a Link, every: Duration) -> Self {
        let start = Instant::now();
        let mut grid = tokio::time::interval_at(start, every);
        grid.set_missed_tick_behavior(MissedTickBehavior::Skip);
        Self { link, grid, not_before: start, failing: false }
    }

    /// Waits for the next round, or returns false when the host is cancelled.
    async fn next(&mut self) -> bool {
        let due = async { while self.grid.tick().await < self.not_before {} };
        self.link.host.cancel.run_until_cancelled(due).await.is_some()
    }

    /// Notes how a round went. The next one starts no sooner than `pause` from now.
    fn ended(&mut self, failure: Option<String>, pause: Duration) {
        self.not_before = Instant::now() + pause;
        let was_failing = std::mem::replace(&mut self.failing, failure.is_some());
        match failure {
            Some(cause) => self.link.report(Event::Failing { subflow: 0, leg: 0, cause }),
            None if was_failing => self.link.report(Event::Recovered { subflow: 0, leg: 0 }),
            None => {}
        }
    }
}
