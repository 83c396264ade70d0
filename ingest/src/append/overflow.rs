//! A feed's spool as the appender sees it: there when it can be, and an alarm when it cannot.
//!
//! A spool that cannot be opened or written never stops the feed from starting. It is tried again, and
//! meanwhile the feed makes do with memory and then waits.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use feedlog_common::Health;
use feedlog_common::metrics::ingest::{SPOOL, SPOOL_DAMAGE, SPOOL_FULL};

use crate::spool::{Quota, Spool, SpoolError};

const RETRY_AFTER: Duration = Duration::from_millis(100);
/// The alarm ends after this long without a failure, so that a spool at its limit does not flap.
const CALM_AFTER: Duration = Duration::from_secs(2);

pub struct Overflow {
    feed: String,
    folder: PathBuf,
    quota: Quota,
    health: Health,
    pub spool: Option<Spool>,
    failed_at: Option<Instant>,
}

impl Overflow {
    pub fn new(feed: &str, folder: PathBuf, quota: Quota, health: &Health) -> Self {
        let mut overflow =
            Self { feed: feed.into(), folder, quota, health: health.clone(), spool: None, failed_at: None };
        overflow.tidy(true);
        overflow
    }

    fn part(&self) -> String {
        format!("spool of {}", self.feed)
    }

    /// Runs a write, unless there is no spool or one has just failed.
    pub fn write<T>(&mut self, write: impl FnOnce(&mut Spool) -> Result<T, SpoolError>) -> Option<T> {
        let spool =
            self.spool.as_mut().filter(|_| self.failed_at.is_none_or(|at| at.elapsed() > RETRY_AFTER))?;
        write(spool).map_err(|error| self.fail(&error)).ok()
    }

    /// Lets the next write be tried at once.
    pub fn forgive(&mut self) {
        self.failed_at = None;
    }

    fn fail(&mut self, error: &SpoolError) {
        self.failed_at = Some(Instant::now());
        let reason = format!("cannot use {}: {error}", self.folder.display());
        if self.health.fail(&self.part(), &reason) {
            tracing::error!(feed = %self.feed, "spool: {reason}; while Kafka is away, the feed will stop being read");
        }
    }

    /// Housekeeping, a few times a second. A spool may hold older messages, so it is opened only when
    /// `nothing_waits` in memory.
    pub fn tidy(&mut self, nothing_waits: bool) {
        if self.spool.is_none() && nothing_waits {
            let opened = Spool::open(&self.folder, &self.feed, self.quota.clone());
            self.spool = opened.map_err(|error| self.fail(&error)).ok();
            if let Some(spool) = self.spool.as_ref().filter(|spool| spool.has_unread()) {
                tracing::info!(feed = %self.feed, "appending {} bytes that an earlier run spooled", spool.size_bytes());
            }
        }
        if self.spool.is_some() && self.failed_at.take_if(|at| at.elapsed() > CALM_AFTER).is_some() {
            self.health.pass(&self.part());
            tracing::info!(feed = %self.feed, "the spool takes messages again");
        }
        SPOOL_FULL.with_label_values(&[&self.feed]).set(self.failed_at.is_some().into());
        if let Some(spool) = &mut self.spool {
            spool.tidy();
            SPOOL.with_label_values(&[&self.feed]).set(spool.size_bytes().cast_signed());
            SPOOL_DAMAGE.with_label_values(&[&self.feed]).inc_by(spool.take_damages());
        }
    }
}

impl Drop for Overflow {
    fn drop(&mut self) {
        self.health.retire(&self.part());
    }
}
