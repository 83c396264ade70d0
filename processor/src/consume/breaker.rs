//! Pauses a feed while nearly all its messages fail, so that a bad deploy does not divert the whole topic.
//!
//! A long run of failures only raises the question. The newest messages of the topic answer it: if some of
//! them are good, it was a burst, and it is dead-lettered like any other failure.

use std::time::Duration;

use feedlog_common::metrics::processor::HALTED;
use feedlog_model::now_ns;
use parking_lot::Mutex;

use super::Feed;
use crate::Error;
use crate::store::{Reread, Round, Rules, Tally};

/// "Nearly all" is more than this many failures for each good message.
const FAILURES_PER_GOOD: u64 = 50;
/// How many of each partition's newest messages are tried.
const SAMPLE: i64 = 100;

#[derive(Default)]
pub(super) struct Breaker {
    run: Mutex<Run>,
    /// Held by the one lane that is looking.
    looking: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Run {
    /// Failures that good messages have not made up for.
    excess: u64,
    /// When the first of them was received.
    since_ns: i64,
    /// Failures received before this are known to be a burst.
    burst_until_ns: i64,
}

impl Feed {
    /// Counts a round in, and says whether it has to wait.
    pub(super) fn is_suspect(&self, round: &Round) -> bool {
        let (Tally { good, failed, .. }, mut run) = (round.tally, self.breaker.run.lock());
        if run.excess == 0 {
            run.since_ns = round.oldest_ns.unwrap_or(0);
        }
        let most = self.store.kafka.pipeline().processor.halt_after.saturating_mul(2);
        run.excess = (run.excess + failed).saturating_sub(good * FAILURES_PER_GOOD).min(most);
        drop(run);
        self.suspect_since(round).is_some()
    }

    /// When the run of failures began, if it is long enough and `round` is a part of it.
    fn suspect_since(&self, round: &Round) -> Option<i64> {
        let (limit, run) = (self.store.kafka.pipeline().processor.halt_after, self.breaker.run.lock());
        let is_new = round.tally.failed > 0 && round.oldest_ns > Some(run.burst_until_ns);
        (is_new && (1..=run.excess).contains(&limit)).then_some(run.since_ns)
    }

    pub(super) async fn wait_until_cleared(&self, round: &Round) -> Result<(), Error> {
        let _looking = self.breaker.looking.lock().await;
        let (health, part) = (&self.store.health, format!("processing of {}", self.name));
        let _halted = scopeguard::guard((), |()| {
            HALTED.with_label_values(&[&self.name]).set(0);
            health.pass(&part);
        });
        while let Some(since_ns) = self.suspect_since(round) {
            let looked_ns = now_ns();
            match self.sample(since_ns).await {
                Ok(Tally { good, failed, .. }) if good > 0 && good * FAILURES_PER_GOOD >= failed => {
                    *self.breaker.run.lock() = Run { burst_until_ns: looked_ns, ..Run::default() };
                    break;
                }
                Ok(_) | Err(Error::Kafka(_)) => {}
                Err(error) => return Err(error),
            }
            let example = round.failures.first().map_or("", |failure| &failure.detail);
            let reason = format!(
                "paused, because nearly every message fails (such as: {example}). Nothing is lost. Fix the pipeline \
                 file and restart, or set `processor.halt_after: 0` to dead-letter them all. It goes on by itself \
                 when good messages arrive"
            );
            HALTED.with_label_values(&[&self.name]).set(1);
            if health.fail(&part, &reason) {
                tracing::error!("{part}: {reason}");
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        Ok(())
    }

    /// Tries the newest messages that were received since the failures began, and writes nothing.
    async fn sample(&self, since_ns: i64) -> Result<Tally, Error> {
        let rules = Rules { received_ns: since_ns..i64::MAX, notify: false, ..Rules::rewrite() };
        let mut reread = Reread::new(&self.store, &self.name, rules)?;
        let logs = reread.reader.logs().await?.into_iter();
        let newest = logs.map(|(partition, log)| (partition, log.start.max(log.end - SAMPLE)..log.end));
        let (mut rounds, mut sum) = (reread.rounds(newest)?, Tally::default());
        while let Some(Round { tally, .. }) = rounds.next().await? {
            sum.good += tally.good;
            sum.failed += tally.failed;
        }
        drop(rounds);
        reread.close().await.map(|()| sum)
    }
}
