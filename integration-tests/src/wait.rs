//! Waiting for a condition. Deadlines only turn a hang into a failure, so they are generous.

use std::time::{Duration, Instant};

pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

/// Polls until the condition holds, and fails the test with `what` if it does not come to.
pub async fn until(what: &str, condition: impl AsyncFnMut() -> bool) {
    within(PATIENCE, what, condition).await;
}

pub async fn within(deadline: Duration, what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let started = Instant::now();
    loop {
        let asked = Instant::now();
        if condition().await {
            return;
        }
        assert!(started.elapsed() < deadline, "waited {deadline:?} in vain until {what}");
        // A costly condition is asked less often, so that it does not starve what it waits for.
        let pause = (asked.elapsed() * 2).clamp(Duration::from_millis(50), Duration::from_secs(2));
        tokio::time::sleep(pause).await;
    }
}
