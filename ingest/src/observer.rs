//! Turns what happens to feeds into metrics and health.

use feedlog_common::Health;
use feedlog_common::metrics::ingest::{CONNECTIONS, FAILURES, REJECTED};
use feedlog_feeds::{Event, Observer};

pub struct Watch(pub Health);

/// The part of the service's health that stands for a feed as a whole.
pub fn feed_part(feed: &str) -> String {
    format!("feed {feed}")
}

impl Observer for Watch {
    fn observe(&self, feed: &str, event: &Event) {
        let flow = |subflow, leg| format!("feed {feed}, sub-flow {subflow}, leg {leg}");
        match event {
            Event::Listening(_) => drop(self.0.pass(&feed_part(feed))),
            Event::Connected => CONNECTIONS.with_label_values(&[feed]).inc(),
            Event::Disconnected => CONNECTIONS.with_label_values(&[feed]).dec(),
            Event::Failing { subflow, leg, cause } => {
                FAILURES.with_label_values(&[feed]).inc();
                self.0.fail(&flow(subflow, leg), cause);
            }
            Event::Recovered { subflow, leg } => {
                if self.0.pass(&flow(subflow, leg)) {
                    tracing::info!(%feed, subflow, leg, "messages arrive again");
                }
            }
            Event::Rejected { .. } => REJECTED.with_label_values(&[feed]).inc(),
        }
    }
}
