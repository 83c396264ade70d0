//! The system under test, under load, and how each fault is done to it and undone.

use std::time::{Duration, Instant};

use feedlog_integration_tests::{
    Config, Exchange, Pipeline, Program, Proxy, Servers, TRADES_TABLE, Ticks, resumable_feed,
    unacknowledged_feed, until,
};
use feedlog_sandbox::{Sandbox, Server};

use super::disk::Disk;
use super::liars;
use super::schedule::{DatabaseFault, KafkaFault, Schedule, ServiceFault, Step};

const PARTITIONS: usize = 4;
/// What ingest logs when its spool takes no more.
const SPOOL_FULL: &str = "the feed will stop being read";
const SPOOL_FREE: &str = "the spool takes messages again";

#[derive(Clone, Copy, PartialEq)]
pub enum Lie {
    None,
    EarlyAcknowledgements,
    EarlyCommits,
}

/// An exchange, and the feed and table of the same name that record it.
pub struct Market {
    pub name: &'static str,
    pub ticks: Ticks,
    pub exchange: Exchange,
}

pub struct Rig {
    ingest: Vec<Program>,
    processors: Vec<Program>,
    pub surroundings: Surroundings,
}

/// All but the services.
pub struct Surroundings {
    /// Resends what was not acknowledged, and forgets the rest.
    pub acknowledged: Market,
    /// Never resends.
    pub live: Market,
    pub pipeline: Pipeline,
    pub lie: Lie,
    cql: Proxy,
    disk: Option<Disk>,
}

impl Rig {
    /// Starts one ingest and two processors, with each market publishing `rate` ticks a second.
    pub async fn start(servers: Servers, seed: u64, rate: u64, lie: Lie) -> Self {
        let market = async |name, seed, resume| {
            // Few enough symbols for each to fill batches.
            let ticks = Ticks::new(seed, (rate / 100) as u32, rate);
            let exchange =
                Exchange::start(Config { resume, buffer: rate * 2, ..Config::ticks(&ticks) }).await;
            Market { name, ticks, exchange: exchange.unwrap() }
        };
        let (acknowledged, live) =
            (market("acknowledged", seed, true).await, market("live", !seed, false).await);
        let (mut source, mut database) = (acknowledged.exchange.address(), servers.cql.clone());
        match lie {
            Lie::None => {}
            Lie::EarlyAcknowledgements => source = liars::early_acknowledgements(source).await,
            Lie::EarlyCommits => database = liars::early_commits(database.parse().unwrap()).await.to_string(),
        }
        let cql = Proxy::tcp(&database).await;

        let mut pipeline = Pipeline::on(servers.clone(), "");
        let disk = Disk::mount(pipeline.dir()).await;
        let spool = match &disk {
            Some(disk) => format!("dir: '{}/spool'", disk.path.display()),
            None => {
                eprintln!(
                    "no user namespaces here: the spool will reach its size cap instead of filling a disk"
                );
                "max_size: 1MiB".into()
            }
        };
        let yaml = format!(
            "spool: {{ {spool} }}\nlimits: {{ drain: 3s }}\nfeeds:\n  \
               acknowledged: {{ partitions: {PARTITIONS}, {} }}\n  \
               live: {{ partitions: {PARTITIONS}, queue: 256KiB, {} }}\ntables:\n  \
               acknowledged: {{ feed: acknowledged, {TRADES_TABLE} }}\n  \
               live: {{ feed: live, {TRADES_TABLE} }}\n",
            resumable_feed(&format!("ws://{source}")),
            unacknowledged_feed(&live.exchange.url()),
        );
        pipeline.reroute(Servers { cql: cql.address(), ..servers }, &yaml);
        let processors = vec![pipeline.processor(), pipeline.processor().ready().await];
        let ingest = vec![pipeline.ingest()];
        let surroundings = Surroundings { acknowledged, live, pipeline, lie, cql, disk };
        let rig = Self { ingest, processors, surroundings };
        // Nothing can know of ticks that were lost before a symbol's first row.
        rig.surroundings.wait_until_flowing().await;
        rig
    }

    /// Runs the schedule, and returns with every fault undone. Faults of servers need the `sandbox`.
    pub async fn endure(&mut self, schedule: &Schedule, sandbox: Option<&mut Sandbox>) {
        let (start, around) = (Instant::now(), &self.surroundings);
        let cut_exchanges = || around.markets().iter().for_each(|market| market.exchange.cut());
        let ingest = async {
            for step in &schedule.ingest {
                step.begin("ingest", start).await;
                strike_service(step, &mut self.ingest, || around.pipeline.ingest(), cut_exchanges).await;
            }
        };
        let processors = async {
            for step in &schedule.processors {
                step.begin("processor", start).await;
                strike_service(
                    step,
                    &mut self.processors,
                    || around.pipeline.processor(),
                    || around.cql.cut(),
                )
                .await;
            }
        };
        let servers = async {
            let Some(Sandbox { brokers, database, .. }) = sandbox else { return };
            let database = async {
                for step in &schedule.database {
                    step.begin("database", start).await;
                    strike_server(step, database, step.fault == DatabaseFault::Kill).await;
                }
            };
            tokio::join!(database, around.strike_kafka(&schedule.kafka, brokers, start));
        };
        tokio::join!(ingest, processors, servers);
        self.ingest.iter_mut().chain(&mut self.processors).for_each(assert_running);
    }
}

impl Surroundings {
    pub fn markets(&self) -> [&Market; 2] {
        [&self.acknowledged, &self.live]
    }

    async fn strike_kafka(&self, steps: &[Step<KafkaFault>], brokers: &mut [Server], start: Instant) {
        let mut partitions = [PARTITIONS; 2];
        for step in steps {
            step.begin("kafka", start).await;
            match step.fault {
                KafkaFault::KillBroker | KafkaFault::FreezeBroker => {
                    let broker = &mut brokers[step.target % brokers.len()];
                    strike_server(step, broker, step.fault == KafkaFault::KillBroker).await;
                }
                KafkaFault::FreezeCluster => {
                    brokers.iter_mut().for_each(Server::freeze);
                    step.hold().await;
                    brokers.iter_mut().for_each(Server::thaw);
                }
                KafkaFault::FillSpoolDisk => {
                    let ended = self.full_spool_alarms().ended;
                    brokers.iter_mut().for_each(Server::freeze);
                    until("ingest reports that its spool is full", async || {
                        self.disk.iter().for_each(Disk::fill);
                        self.full_spool_alarms().raised > ended
                    })
                    .await;
                    step.hold().await;
                    self.disk.iter().for_each(Disk::free);
                    brokers.iter_mut().for_each(Server::thaw);
                }
                KafkaFault::AddPartition => {
                    let (topic, total) =
                        (self.markets()[step.target % 2].name, &mut partitions[step.target % 2]);
                    until("a partition is added", async || {
                        // A request that timed out may have been carried out, so each try asks for one more.
                        *total += 1;
                        self.pipeline.add_partitions(topic, *total).await
                    })
                    .await;
                }
            }
        }
    }

    /// Counted in the logs, which outlast the instances that the other lane kills. An alarm is logged once,
    /// and may still stand from an earlier fault.
    fn full_spool_alarms(&self) -> Alarms {
        let files = self.pipeline.dir().read_dir().unwrap().map(|entry| entry.unwrap().path());
        let is_ingests = |name: &str| name.starts_with("feedlog-ingest") && name.ends_with(".log");
        let mut paths: Vec<_> =
            files.filter(|path| is_ingests(&path.file_name().unwrap().to_string_lossy())).collect();
        paths.sort_by_key(|path| path.metadata().unwrap().modified().unwrap());
        let logs: Vec<_> = paths.iter().map(|path| std::fs::read_to_string(path).unwrap()).collect();
        let raised = logs.iter().map(|log| log.matches(SPOOL_FULL).count()).sum();
        let standing =
            |log: &String| log.matches(SPOOL_FULL).count().saturating_sub(log.matches(SPOOL_FREE).count());
        Alarms { raised, ended: raised - logs.last().map_or(0, standing) }
    }
}

struct Alarms {
    raised: usize,
    ended: usize,
}

async fn strike_service(
    step: &Step<ServiceFault>,
    instances: &mut Vec<Program>,
    start: impl Fn() -> Program,
    cut: impl Fn(),
) {
    instances.iter_mut().for_each(assert_running);
    let index = step.target % instances.len();
    match step.fault {
        ServiceFault::CutConnections => return cut(),
        ServiceFault::Freeze => {
            instances[index].freeze();
            step.hold().await;
            return instances[index].thaw();
        }
        ServiceFault::FreezeAndKill => {
            instances[index].freeze();
            step.hold().await;
            instances.remove(index).kill();
        }
        ServiceFault::Kill => {
            instances.remove(index).kill();
            step.hold().await;
        }
        ServiceFault::Stop => {
            // It may well fail to drain while a server is down, but it must end.
            let stopped = tokio::time::timeout(Duration::from_secs(60), instances.remove(index).terminate());
            stopped.await.expect("a service outlived its drain deadline by far");
        }
    }
    instances.insert(index, start());
}

async fn strike_server<Fault: std::fmt::Debug>(step: &Step<Fault>, server: &mut Server, kill: bool) {
    server.check().unwrap();
    if kill {
        server.kill();
    } else {
        server.freeze();
    }
    step.hold().await;
    server.thaw();
    server.start().await.unwrap();
}

fn assert_running(service: &mut Program) {
    assert_eq!(service.status(), None, "a service ended on its own");
}
