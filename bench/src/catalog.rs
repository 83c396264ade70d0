//! Every scenario, with its goals.

use anyhow::{Result, ensure};
use wildmatch::WildMatch;

use crate::append::{self, Recorder, Wire};
use crate::figures::Goal::{Below, Lead};
use crate::figures::Measure::{CpuUsPerMessage, MessagesPerSecond, P99Ms, PeakMib, Seconds};
use crate::figures::Role::{Ceiling, Peer};
use crate::figures::{Goal, Outcome};
use crate::jobs::Job;
use crate::market::{Content, Shape};
use crate::rig::Rig;
use crate::{commands, latency, outage, quiet, store};

/// The group that runs only when it is named.
const LONG: &str = "long";

#[derive(Clone, Copy)]
enum Work {
    Job(Job),
    Append(Wire, &'static [Recorder]),
    AppendAlone(Wire, Shape),
    Drain,
    Store,
    StoreAlone(Shape),
    SlowDatabase,
    Latency,
    Commands,
    Quiet,
    Backlog,
    Outage,
}

pub struct Scenario {
    pub name: &'static str,
    pub group: &'static str,
    pub about: &'static str,
    work: Work,
    goals: &'static [Goal],
}

const HALF_THE_TIME: &[Goal] = &[Lead(Seconds, 2.0, Peer)];
const INGEST: &[Goal] =
    &[Lead(MessagesPerSecond, 2.0, Peer), Lead(MessagesPerSecond, 0.7, Ceiling), Below(PeakMib, 64.0)];
const TCP: &[Goal] = &[INGEST[0], Lead(CpuUsPerMessage, 2.0, Peer), INGEST[1], INGEST[2]];
const STORE: &[Goal] = &[
    Lead(MessagesPerSecond, 2.0, Peer),
    Lead(CpuUsPerMessage, 5.0, Peer),
    Lead(MessagesPerSecond, 0.9, Ceiling),
];

#[rustfmt::skip]
pub fn all() -> Vec<Scenario> {
    use Recorder::{BareLoop, Camel, Netty, Python, QuickFixJ, Rsyslog};
    use Work::{Append, AppendAlone, StoreAlone};
    let plain = Shape::PLAIN;
    let bytes = |count| Shape { content: Content::Padded(count), ..plain };
    let keys = |keys, skewed| Shape { keys, skewed, ..plain };
    let partitions = |partitions| Shape { partitions, ..plain };
    let of = |content| Shape { content, ..plain };
    let lines = |shape| AppendAlone(Wire::Lines, shape);
    let none: &[Goal] = &[];
    [
        ("job-credit", "jobs", "3 million CSV rows cleaned", Work::Job(Job::Credit), HALF_THE_TIME),
        ("job-credit-sorted", "jobs", "the same, sorted", Work::Job(Job::CreditSorted), HALF_THE_TIME),
        ("job-sum", "jobs", "10 million pairs of numbers added", Work::Job(Job::Sum), HALF_THE_TIME),
        ("job-parquet", "jobs", "3 million JSON lines to Parquet", Work::Job(Job::Parquet), HALF_THE_TIME),
        ("tcp", "kafka", "lines on one connection", Append(Wire::Lines, &[Rsyslog, Camel, BareLoop]), TCP),
        ("websocket", "kafka", "text frames on one connection", Append(Wire::WebSocket, &[Netty, Python]), INGEST),
        ("http-single", "kafka", "one message a request", Append(Wire::HttpSingle, &[Camel]), INGEST),
        ("http-batch", "kafka", "1,000 lines a request", Append(Wire::HttpBatch, &[Camel]), INGEST),
        ("fix", "kafka", "incremental refreshes in one session", Append(Wire::Fix, &[QuickFixJ]), INGEST),
        ("store", "cql", "a backlog in Kafka to rows", Work::Store, STORE),
        ("latency", "end-to-end", "feed to readable row, at 20,000 a second", Work::Latency, &[Lead(P99Ms, 2.0, Peer)]),
        ("append-1kb", "sweep-kafka", "messages of 1 KB", lines(bytes(1000)), none),
        ("append-700kb", "sweep-kafka", "messages of 700 KB", lines(bytes(700_000)), none),
        ("append-1-key", "sweep-kafka", "one key", lines(keys(1, false)), none),
        ("append-10k-keys", "sweep-kafka", "10,000 keys", lines(keys(10_000, false)), none),
        ("append-10k-skewed", "sweep-kafka", "10,000 keys, skewed", lines(keys(10_000, true)), none),
        ("append-1-partition", "sweep-kafka", "one partition", lines(partitions(1)), none),
        ("append-100-partitions", "sweep-kafka", "100 partitions", lines(partitions(100)), none),
        ("append-tls", "sweep-kafka", "lines over TLS", AppendAlone(Wire::Tls, plain), none),
        ("spool-drain", "sweep-kafka", "a spool that an earlier run left", Work::Drain, none),
        ("store-1kb", "sweep-cql", "messages of 1 KB", StoreAlone(bytes(1000)), none),
        ("store-700kb", "sweep-cql", "messages of 700 KB", StoreAlone(bytes(700_000)), none),
        ("store-1-key", "sweep-cql", "one key", StoreAlone(keys(1, false)), none),
        ("store-100-skewed", "sweep-cql", "100 keys, skewed", StoreAlone(keys(100, true)), none),
        ("store-10k-keys", "sweep-cql", "10,000 keys", StoreAlone(keys(10_000, false)), none),
        ("store-10k-skewed", "sweep-cql", "10,000 keys, skewed", StoreAlone(keys(10_000, true)), none),
        ("store-1-partition", "sweep-cql", "one partition", StoreAlone(partitions(1)), none),
        ("store-100-partitions", "sweep-cql", "100 partitions", StoreAlone(partitions(100)), none),
        ("store-200-columns", "sweep-cql", "200 columns", StoreAlone(of(Content::Wide)), none),
        ("store-each", "sweep-cql", "ten rows a message, with `each`", StoreAlone(of(Content::Each)), none),
        ("store-expr", "sweep-cql", "two computed columns and `where`", StoreAlone(of(Content::Expr)), none),
        ("store-notify", "sweep-cql", "with `notify`", StoreAlone(of(Content::Notify)), none),
        ("store-fix", "sweep-cql", "FIX messages", StoreAlone(of(Content::Fix)), none),
        ("slow-database", "scaling", "more partitions and processors, 200 ms away", Work::SlowDatabase, none),
        ("commands", "tools", "load, replay, query and verify --deep", Work::Commands, none),
        ("quiet", "rest", "start-up, and CPU when idle and at 100 a second", Work::Quiet, none),
        ("backlog", LONG, "10 million messages wait for a processor", Work::Backlog, &[Below(PeakMib, 256.0)]),
        ("outage", LONG, "Kafka stops for 5 minutes at 50,000 a second", Work::Outage, &[Below(PeakMib, 128.0)]),
    ]
    .map(|(name, group, about, work, goals)| Scenario { name, group, about, work, goals })
    .into()
}

pub fn pick(patterns: &[String]) -> Result<Vec<Scenario>> {
    let fits = |pattern: &String, scenario: &Scenario| {
        [scenario.name, scenario.group].iter().any(|name| WildMatch::new(pattern).matches(name))
    };
    let mut scenarios = all();
    for pattern in patterns {
        ensure!(
            scenarios.iter().any(|one| fits(pattern, one)),
            "no scenario is called `{pattern}`; see --list"
        );
    }
    scenarios.retain(|scenario| match patterns {
        [] => scenario.group != LONG,
        _ => patterns.iter().any(|pattern| fits(pattern, scenario)),
    });
    Ok(scenarios)
}

impl Scenario {
    pub async fn run(&self, rig: &Rig) -> Result<Outcome> {
        let entries = match self.work {
            Work::Job(job) => job.run(rig),
            Work::Append(wire, rivals) => append::beside(rig, wire, rivals).await,
            Work::AppendAlone(wire, shape) => append::alone(rig, wire, shape).await,
            Work::Drain => outage::drain(rig).await,
            Work::Store => store::beside(rig).await,
            Work::StoreAlone(shape) => store::alone(rig, shape).await,
            Work::SlowDatabase => store::far_away(rig).await,
            Work::Latency => latency::run(rig).await,
            Work::Commands => commands::run(rig).await,
            Work::Quiet => quiet::run(rig).await,
            Work::Backlog => store::backlog(rig).await,
            Work::Outage => outage::run(rig).await,
        }?;
        let goals = self.goals.iter().filter_map(|goal| goal.judge(&entries)).collect();
        Ok(Outcome { scenario: self.name.into(), group: self.group.into(), entries, goals })
    }
}
