//! Waiting out a dependency's outage.

use std::fmt::Display;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};

use crate::Health;

/// Tries `attempt` until it succeeds, with jittered back-off. Meanwhile `part` is reported as failing.
pub async fn persist<T, E: Display, F: Future<Output = Result<T, E>>>(
    health: &Health,
    part: &str,
    mut attempt: impl FnMut() -> F,
) -> T {
    const LONGEST: Duration = Duration::from_secs(2);
    let mut pauses = None;
    loop {
        match attempt().await {
            Ok(value) => {
                if pauses.is_some() && health.pass(part) {
                    tracing::info!("{part} works again");
                }
                return value;
            }
            Err(error) => {
                if health.fail(part, &error) {
                    tracing::warn!("{part}: {error}; trying until it works");
                }
            }
        }
        let pauses = pauses.get_or_insert_with(|| {
            let builder = ExponentialBuilder::new().with_min_delay(Duration::from_millis(50));
            builder.with_max_delay(LONGEST).with_jitter().without_max_times().build()
        });
        tokio::time::sleep(pauses.next().unwrap_or(LONGEST)).await;
    }
}
