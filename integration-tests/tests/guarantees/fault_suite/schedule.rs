//! Which fault strikes when. A seed decides it all, so a failing schedule can be run again.
//!
//! Each part of the system has a lane of faults that follow one another. The lanes run side by side, so
//! faults of different parts overlap.

use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ServiceFault {
    Kill,
    Freeze,
    /// Messages pile up in its sockets, and then it dies.
    FreezeAndKill,
    /// SIGTERM, whatever else is broken at the time.
    Stop,
    /// Ingest's connections to the exchanges, or the processors' to the database.
    CutConnections,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DatabaseFault {
    Kill,
    Freeze,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum KafkaFault {
    KillBroker,
    FreezeBroker,
    /// All brokers freeze, so that ingest spools.
    FreezeCluster,
    /// The same, with no room on the spool's disk.
    FillSpoolDisk,
    AddPartition,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step<Fault> {
    pub fault: Fault,
    /// Since the start of the run. A step is late if its lane is still recovering from the one before.
    pub at: Duration,
    pub lasts: Duration,
    /// Chooses among brokers, processors or topics.
    pub target: usize,
}

impl<Fault: std::fmt::Debug> Step<Fault> {
    /// Waits for the step's time, and logs it.
    pub async fn begin(&self, lane: &str, start: Instant) {
        tokio::time::sleep_until((start + self.at).into()).await;
        let Self { fault, lasts, target, .. } = self;
        eprintln!(
            "{:7.1}s {lane}: {fault:?} for {lasts:.1?}, target {target}",
            start.elapsed().as_secs_f64()
        );
    }

    pub async fn hold(&self) {
        tokio::time::sleep(self.lasts).await;
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct Schedule {
    pub ingest: Vec<Step<ServiceFault>>,
    pub processors: Vec<Step<ServiceFault>>,
    pub database: Vec<Step<DatabaseFault>>,
    pub kafka: Vec<Step<KafkaFault>>,
}

impl Schedule {
    /// Every kind of fault `rounds` times, shuffled and spread over `span`, each lasting up to `longest`.
    pub fn new(seed: u64, rounds: usize, span: Duration, longest: Duration) -> Self {
        use {KafkaFault as K, ServiceFault as S};
        let mut lanes = Lanes { random: StdRng::seed_from_u64(seed), rounds, span, longest };
        let service = [S::Kill, S::Freeze, S::FreezeAndKill, S::Stop, S::CutConnections];
        Self {
            ingest: lanes.lane(&service),
            processors: lanes.lane(&service),
            database: lanes.lane(&[DatabaseFault::Kill, DatabaseFault::Freeze]),
            kafka: lanes.lane(&[
                K::KillBroker,
                K::FreezeBroker,
                K::FreezeCluster,
                K::FillSpoolDisk,
                K::AddPartition,
            ]),
        }
    }

    pub fn faults(&self) -> usize {
        self.ingest.len() + self.processors.len() + self.database.len() + self.kafka.len()
    }
}

struct Lanes {
    random: StdRng,
    rounds: usize,
    span: Duration,
    longest: Duration,
}

impl Lanes {
    fn lane<Fault: Copy>(&mut self, kinds: &[Fault]) -> Vec<Step<Fault>> {
        let mut faults = kinds.repeat(self.rounds);
        faults.shuffle(&mut self.random);
        let slot = self.span / faults.len() as u32;
        let step = |(fault, index)| Step {
            fault,
            at: slot * index + slot.mul_f64(self.random.random_range(0.0..0.5)),
            // Mostly brief, and now and then long enough for sessions and leaderships to expire.
            lasts: self.longest.mul_f64(self.random.random_range(0.2..1.0f64).powi(2)),
            target: self.random.random_range(0..6),
        };
        faults.into_iter().zip(0..).map(step).collect()
    }
}
