//! Whether a service is alive, and whether it is doing its job.
//!
//! Liveness depends on the service's own loops only, so that an outage of Kafka or the database never gets
//! it restarted. Readiness lists everything that is wrong.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

#[derive(Debug, Clone, Default)]
pub struct Health(Arc<Mutex<Parts>>);

#[derive(Debug, Default)]
struct Parts {
    troubles: BTreeMap<String, String>,
    deadlines: BTreeMap<String, Instant>,
}

impl Health {
    /// Marks `part` as not working. Returns whether it was working until now.
    pub fn fail(&self, part: &str, reason: impl Display) -> bool {
        self.0.lock().troubles.insert(part.to_owned(), reason.to_string()).is_none()
    }

    /// Marks `part` as working. Returns whether it was failing until now.
    pub fn pass(&self, part: &str) -> bool {
        self.0.lock().troubles.remove(part).is_some()
    }

    /// A loop's promise to call this again `within` that time.
    pub fn beat(&self, part: &str, within: Duration) {
        self.0.lock().deadlines.insert(part.to_owned(), Instant::now() + within);
    }

    /// Forgets a part that has ended on purpose.
    pub fn retire(&self, part: &str) {
        let mut parts = self.0.lock();
        parts.deadlines.remove(part);
        parts.troubles.remove(part);
    }

    /// A line for each loop that missed its deadline.
    pub fn stuck(&self) -> Vec<String> {
        let (parts, now) = (self.0.lock(), Instant::now());
        parts
            .deadlines
            .iter()
            .filter(|(_, due)| **due < now)
            .map(|(part, _)| format!("{part}: stuck"))
            .collect()
    }

    /// A line for each part that is stuck or not working.
    pub fn troubles(&self) -> Vec<String> {
        let mut lines = self.stuck();
        lines.extend(self.0.lock().troubles.iter().map(|(part, reason)| format!("{part}: {reason}")));
        lines
    }
}
