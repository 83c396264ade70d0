//! An answer that is costly to work out, shared by all who ask while it is fresh.

use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use super::reply::{Failure, Reply};

const FRESH_AT_LEAST: Duration = Duration::from_secs(1);
const FRESH_AT_MOST: Duration = Duration::from_secs(60);
/// An answer is kept for this many times as long as it took, so it stays a small share of the servers' work.
const REST_FACTOR: u32 = 5;

#[derive(Default)]
pub struct Cached(Mutex<Option<(Instant, Result<Reply, Failure>)>>);

impl Cached {
    pub async fn get(&self, work: impl Future<Output = Result<Reply, Failure>>) -> Result<Reply, Failure> {
        let mut kept = self.0.lock().await;
        if let Some((_, answer)) = kept.as_ref().filter(|(stale_at, _)| Instant::now() < *stale_at) {
            return answer.clone();
        }
        let started = Instant::now();
        let answer = work.await;
        // A failure is slow because it waited, and the server may be back at any moment.
        let rest = if answer.is_ok() { started.elapsed() * REST_FACTOR } else { Duration::ZERO };
        *kept = Some((Instant::now() + rest.clamp(FRESH_AT_LEAST, FRESH_AT_MOST), answer.clone()));
        answer
    }
}
