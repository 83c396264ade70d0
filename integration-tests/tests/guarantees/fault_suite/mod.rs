//! Under a seeded storm of faults no acknowledged message is lost, no row is doubled or altered, and
//! `feedlog verify` lists exactly what an unacknowledged feed missed.

mod disk;
mod liars;
mod rig;
mod schedule;
mod verdict;

use std::time::Duration;

use feedlog_integration_tests::{OwnServers, Servers, within};

use self::rig::{Lie, Rig};
use self::schedule::{Schedule, ServiceFault, Step};
use self::verdict::Violations;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name)
        .map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} is not a number")))
}

/// Does every kind of fault `rounds` times to a cluster of three brokers, over at least `messages`.
async fn storm(rounds: u64, messages: u64, rate: u64, longest: Duration) {
    let seed = setting("FEEDLOG_FAULT_SEED", 1);
    let span = Duration::from_secs(messages.div_ceil(2 * rate));
    let schedule = Schedule::new(seed, rounds as usize, span, longest);
    eprintln!("seed {seed}: {} faults and {messages} messages in about {span:?}", schedule.faults());

    let mut servers = OwnServers::start(3).await;
    let mut rig = Rig::start(Servers::of(&servers), seed, rate, Lie::None).await;
    rig.endure(&schedule, Some(&mut servers)).await;
    let published = || rig.surroundings.markets().map(|market| market.exchange.counts().published);
    within(span, "enough is published", async || published().iter().sum::<u64>() >= messages).await;
    assert_eq!(rig.surroundings.judge().await, Violations::default(), "with FEEDLOG_FAULT_SEED={seed}");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn short_run() {
    storm(1, 50_000, 500, Duration::from_secs(4)).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "takes 15 minutes: run integration-tests/long-run"]
async fn long_run() {
    let rounds = setting("FEEDLOG_FAULT_ROUNDS", 12);
    storm(rounds, rounds * 850_000, 6_000, Duration::from_secs(14)).await;
}

/// Kills ingest, or both processors, behind a proxy that lies.
async fn violations_with(lie: Lie) -> Violations {
    let step = |fault, target| Step { fault, target, at: Duration::ZERO, lasts: Duration::from_millis(500) };
    let mut schedule = Schedule::default();
    match lie {
        Lie::EarlyCommits => {
            schedule.processors = vec![step(ServiceFault::Kill, 0), step(ServiceFault::Kill, 1)]
        }
        _ => schedule.ingest = vec![step(ServiceFault::FreezeAndKill, 0)],
    }
    let mut rig = Rig::start(Servers::shared().await, 1, 400, lie).await;
    rig.endure(&schedule, None).await;
    rig.surroundings.judge().await
}

#[tokio::test]
async fn the_suite_fails_when_acknowledgements_are_sent_early() {
    assert_ne!(violations_with(Lie::EarlyAcknowledgements).await.acknowledged_and_lost, 0);
}

#[tokio::test]
async fn the_suite_fails_when_offsets_are_committed_early() {
    assert_ne!(violations_with(Lie::EarlyCommits).await.acknowledged_and_lost, 0);
}
