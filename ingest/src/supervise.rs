//! Keeps each feed's source running, whatever becomes of the others.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use feedlog_common::Health;
use feedlog_common::metrics::ingest::FAILURES;
use feedlog_feeds::{FeedError, Host, Outlet, Source};

use crate::IngestError;
use crate::observer::feed_part;

const RESTART_AFTER: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Supervisor {
    host: Host,
    health: Health,
    /// Sources that are not waiting for a restart.
    sound: Arc<AtomicUsize>,
}

impl Supervisor {
    pub fn new(host: &Host, health: &Health, sources: usize) -> Self {
        Self { host: host.clone(), health: health.clone(), sound: Arc::new(AtomicUsize::new(sources)) }
    }

    /// Runs a source until it ends, starting it again after a failure. When every source has failed, the
    /// service is of no use, and the error is returned.
    pub async fn keep(&self, feed: &str, source: Arc<dyn Source>, outlet: Outlet) -> Result<(), IngestError> {
        let part = feed_part(feed);
        loop {
            let cause = match self.host.run(feed, source.clone(), outlet.clone()).await {
                // The appender is gone, and says why.
                Ok(()) | Err(FeedError::Closed(_)) => return Ok(()),
                Err(cause) => cause,
            };
            FAILURES.with_label_values(&[feed]).inc();
            self.health.fail(&part, &cause);
            if self.sound.fetch_sub(1, SeqCst) == 1 {
                return Err(IngestError::Feed { feed: feed.into(), cause });
            }
            tracing::error!(%feed, "{cause}; starting the feed again in {RESTART_AFTER:?}");
            if self.host.cancel.run_until_cancelled(tokio::time::sleep(RESTART_AFTER)).await.is_none() {
                return Ok(());
            }
            self.sound.fetch_add(1, SeqCst);
            self.health.pass(&part);
        }
    }
}
