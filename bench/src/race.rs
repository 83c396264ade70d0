//! Contenders take turns, so that whatever else slows the machine slows them all.
//!
//! All are started and warmed up first, and wait idle between their rounds. Each gets as many messages as
//! it can take in a round's time, and the clock stops when the server has the last of them.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use feedlog_integration_tests::{Program, cpu_seconds};

use crate::figures::{Entry, Measure, Role, Samples};
use crate::rig::{PATIENCE, Rig};

pub trait Contender {
    fn name(&self) -> (String, Role);

    /// Its processes. With none, it runs in this one.
    fn programs(&self) -> &[Program];

    /// Whether it has a compiler to warm up.
    fn is_java(&self) -> bool;

    /// Gets about `wanted` messages ready, off the clock, and returns how many.
    async fn prepare(&mut self, wanted: u64) -> Result<u64>;

    /// Takes what was prepared to the server.
    async fn deliver(&mut self) -> Result<()>;

    /// Checks that the server holds all that was delivered, and cleans up.
    async fn finish(self, rig: &Rig) -> Result<()>;
}

#[derive(Clone, Copy)]
pub struct Pace {
    pub rounds: usize,
    pub round: Duration,
}

impl Pace {
    pub fn beside_peers(rig: &Rig) -> Self {
        Self { rounds: rig.rounds, round: rig.seconds(2.0) }
    }

    pub fn sweep(rig: &Rig) -> Self {
        Self { rounds: rig.rounds.min(3), round: rig.seconds(1.0) }
    }
}

/// CPU time that the whole machine has used.
fn machine_cpu_seconds() -> Result<f64> {
    let stat = std::fs::read_to_string("/proc/stat")?;
    let ticks: Vec<f64> =
        stat.split_whitespace().skip(1).take(7).map(str::parse).collect::<Result<_, _>>()?;
    // The fourth and fifth are idle time and waiting for a disk.
    Ok((ticks.iter().sum::<f64>() - ticks[3] - ticks[4]) / 100.0)
}

fn own_cpu_seconds(contender: &impl Contender) -> f64 {
    match contender.programs() {
        [] => cpu_seconds(std::process::id()),
        programs => programs.iter().map(|program| cpu_seconds(program.pid())).sum(),
    }
}

/// Waits, for a few seconds at most, until the servers have done what the last round left them to do, such as
/// flushing and compacting. The next contender would be charged for it.
pub async fn settle() -> Result<()> {
    const LOOK: Duration = Duration::from_millis(100);
    for _ in 0..30 {
        let before = machine_cpu_seconds()?;
        tokio::time::sleep(LOOK).await;
        if machine_cpu_seconds()? - before < LOOK.as_secs_f64() / 3.0 {
            break;
        }
    }
    Ok(())
}

/// Times the delivery of `count` messages, and returns the seconds that it took.
pub async fn round(contender: &mut impl Contender, count: u64, samples: &mut Samples) -> Result<f64> {
    let (own_before, all_before, started) =
        (own_cpu_seconds(contender), machine_cpu_seconds()?, Instant::now());
    contender.deliver().await?;
    let (seconds, own) = (started.elapsed().as_secs_f64(), own_cpu_seconds(contender) - own_before);
    let (other, count) = (machine_cpu_seconds()? - all_before - own, count as f64);
    samples.add(Measure::MessagesPerSecond, count / seconds).add(Measure::CpuUsPerMessage, own * 1e6 / count);
    samples.add(Measure::OtherCpuUsPerMessage, other.max(0.0) * 1e6 / count);
    Ok(seconds)
}

/// Delivers a round, and returns how many messages would have filled its time.
async fn sized_round(
    contender: &mut impl Contender,
    wanted: u64,
    pace: Pace,
    samples: &mut Samples,
) -> Result<u64> {
    let count = contender.prepare(wanted).await?;
    let seconds = round(contender, count, samples).await?;
    Ok((count as f64 * pace.round.as_secs_f64() / seconds).ceil() as u64)
}

pub async fn race<C: Contender>(rig: &Rig, pace: Pace, contenders: Vec<C>) -> Result<Vec<Entry>> {
    let mut field = Vec::new();
    for mut contender in contenders {
        let warm_up = if contender.is_java() { rig.seconds(12.0) } else { pace.round };
        let mut wanted = sized_round(&mut contender, 1, pace, &mut Samples::default()).await?;
        let started = Instant::now();
        while started.elapsed() < warm_up {
            wanted = sized_round(&mut contender, wanted, pace, &mut Samples::default()).await?;
        }
        field.push((contender, wanted, Samples::default()));
    }
    for _ in 0..pace.rounds {
        for (contender, wanted, samples) in &mut field {
            settle().await?;
            *wanted = sized_round(contender, *wanted, pace, samples).await?;
        }
    }
    let mut entries = Vec::new();
    for (contender, _, samples) in field {
        entries.push(conclude(rig, contender, samples).await?);
    }
    Ok(entries)
}

pub async fn conclude(rig: &Rig, contender: impl Contender, mut samples: Samples) -> Result<Entry> {
    if let Some(bytes) = contender.programs().iter().map(Program::peak_memory_bytes).max() {
        samples.add_peak(bytes);
    }
    let (name, role) = contender.name();
    contender.finish(rig).await?;
    Ok(samples.entry(&name, role))
}

/// Waits until `count` gives exactly `total`. Asking costs CPU, so it asks often only near the end.
pub async fn until_counted(total: u64, mut count: impl AsyncFnMut() -> Result<u64>) -> Result<()> {
    let (mut last, mut moved_at) = (count().await?, Instant::now());
    let mut pause = 0.005;
    while last < total {
        tokio::time::sleep(Duration::from_secs_f64(pause)).await;
        let now = count().await?;
        if now > last {
            let seconds_left =
                moved_at.elapsed().as_secs_f64() * total.saturating_sub(now) as f64 / (now - last) as f64;
            (last, moved_at, pause) = (now, Instant::now(), (seconds_left / 4.0).clamp(0.005, 0.1));
        }
        ensure!(moved_at.elapsed() < PATIENCE, "{last} of {total} arrived, and then no more");
    }
    ensure!(last == total, "{last} arrived where {total} were sent");
    Ok(())
}
