//! Keeps one feed's source running, unless it is paused, and turns what happens to it into metrics and health.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use feedlog_common::Health;
use feedlog_common::metrics::ingest::{CONNECTIONS, FAILURES, PAUSED, REJECTED};
use feedlog_common::tuning::Tuning;
use feedlog_feeds::{Event, FeedError, Link, Observer, Source};
use feedlog_model::config::Feed;
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::IngestError;

const RESTART_AFTER: Duration = Duration::from_secs(5);

pub struct Supervisor {
    link: Link,
    troubles: Arc<Troubles>,
    tuning: watch::Receiver<Tuning>,
}

impl Supervisor {
    pub fn new(mut link: Link, feed: &Feed, health: &Health, tuning: watch::Receiver<Tuning>) -> Self {
        let troubles = Arc::new(Troubles { health: health.clone(), parts: Mutex::default() });
        if feed.http.is_some() || feed.tcp.as_ref().is_some_and(|tcp| tcp.listen.is_some()) {
            troubles.fail(whole(&link.feed), "not listening yet");
        }
        link.host.observer = troubles.clone();
        Self { link, troubles, tuning }
    }

    /// Runs the source until it ends, starting it again after a failure. `hopes` counts the sources that
    /// have not failed straight from the start: when none is left the service is of no use, and fails.
    pub async fn keep(
        mut self,
        source: Arc<dyn Source>,
        hopes: Option<Arc<AtomicUsize>>,
    ) -> Result<(), IngestError> {
        let (feed, cancel, begun) = (self.link.feed.clone(), self.link.host.cancel.clone(), Instant::now());
        while cancel.run_until_cancelled(self.wait_out_pause()).await.is_some() {
            let Link { outlet, host, .. } = self.link.child();
            let mut running = std::pin::pin!(host.run(&feed, source.clone(), outlet));
            let outcome = tokio::select! {
                outcome = &mut running => outcome,
                () = self.until_paused(true) => {
                    host.cancel.cancel();
                    let _ = running.await;
                    continue;
                }
            };
            self.troubles.clear();
            let cause = match outcome {
                // With `Closed`, the appender is gone and says why.
                Ok(()) | Err(FeedError::Closed(_)) => break,
                Err(cause) => cause,
            };
            FAILURES.with_label_values(&[&feed]).inc();
            if begun.elapsed() < RESTART_AFTER
                && hopes.as_ref().is_some_and(|hopes| hopes.fetch_sub(1, SeqCst) == 1)
            {
                return Err(IngestError::Feed { feed: feed.clone(), cause });
            }
            tracing::error!(%feed, "{cause}; starting the feed again in {RESTART_AFTER:?}");
            self.troubles.fail(whole(&feed), &cause.to_string());
            cancel.run_until_cancelled(tokio::time::sleep(RESTART_AFTER)).await;
            self.troubles.clear();
        }
        Ok(())
    }

    async fn wait_out_pause(&mut self) {
        let feed = self.link.feed.clone();
        let paused = PAUSED.with_label_values(&[&feed]);
        if self.tuning.borrow().capture_paused.contains(&feed) {
            tracing::warn!(%feed, "capture is paused; `feedlog tune` resumes it");
            self.troubles.clear();
            paused.set(1);
            self.until_paused(false).await;
            tracing::info!(%feed, "capture is resumed");
        }
        paused.set(0);
    }

    async fn until_paused(&mut self, wanted: bool) {
        let feed = &self.link.feed;
        if self.tuning.wait_for(|tuning| tuning.capture_paused.contains(feed) == wanted).await.is_err() {
            std::future::pending().await
        }
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        self.troubles.clear();
    }
}

/// The parts of the service's health that one feed has failed.
struct Troubles {
    health: Health,
    parts: Mutex<HashSet<String>>,
}

fn whole(feed: &str) -> String {
    format!("feed {feed}")
}

impl Troubles {
    fn fail(&self, part: String, reason: &str) {
        self.health.fail(&part, reason);
        self.parts.lock().insert(part);
    }

    fn clear(&self) {
        self.parts.lock().drain().for_each(|part| self.health.retire(&part));
    }
}

impl Observer for Troubles {
    fn observe(&self, feed: &str, event: &Event) {
        let flow = |subflow, leg| format!("feed {feed}, sub-flow {subflow}, leg {leg}");
        match event {
            Event::Listening(_) => self.health.retire(&whole(feed)),
            Event::Connected => CONNECTIONS.with_label_values(&[feed]).inc(),
            Event::Disconnected => CONNECTIONS.with_label_values(&[feed]).dec(),
            Event::Failing { subflow, leg, cause } => {
                FAILURES.with_label_values(&[feed]).inc();
                self.fail(flow(subflow, leg), cause);
            }
            Event::Recovered { subflow, leg } => {
                if self.health.pass(&flow(subflow, leg)) {
                    tracing::info!(%feed, subflow, leg, "messages arrive again");
                }
            }
            Event::Rejected { .. } => REJECTED.with_label_values(&[feed]).inc(),
        }
    }
}
