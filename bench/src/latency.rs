//! From a WebSocket frame to a row that a plain driver can read, at a steady rate.
//!
//! Frames leave on a fixed schedule, and a delay counts from the scheduled time, so a chain that holds the
//! sender back is charged for it. A reader asks for one key's latest row every few milliseconds. Each
//! message of that key is a sample, which ends with the first answer that includes it.

use std::collections::VecDeque;
use std::time::Duration;

use anyhow::{Result, ensure};
use feedlog_integration_tests::{Pipeline, Program, cpu_seconds};
use scylla::value::CqlTimestamp;
use tokio::time::{Instant, sleep, sleep_until};

use crate::append::{Recorder, Sender, Wire};
use crate::figures::{Entry, Measure, Role, Samples, quantile};
use crate::market::{Market, START_US, Shape, symbol};
use crate::race::{settle, until_counted};
use crate::rig::{PATIENCE, Rig};
use crate::store::{Writer, create_tables, sum_over};

const MESSAGES_PER_MS: u64 = 20;
const WATCHED_KEY: usize = 0;
const ASK_AFTER: Duration = Duration::from_millis(2);

struct Chain {
    writer: Writer,
    recorder: Option<Program>,
    writers: Vec<Program>,
    sender: Sender,
    market: Market,
    total: u64,
    pipeline: Pipeline,
}

impl Chain {
    async fn start(rig: &Rig, recorder: Recorder, writer: Writer) -> Result<Self> {
        let (pipeline, shape) = (rig.pipeline().await?, Shape::PLAIN);
        let (recorder, sender) = recorder.start(rig, &pipeline, Wire::WebSocket, shape).await?;
        create_tables(rig, &pipeline).await?;
        let writers = writer.start(rig, &pipeline, shape, &pipeline.servers.cql, 1).await?;
        Ok(Self { writer, recorder, writers, sender, market: Market::new(shape), total: 0, pipeline })
    }

    fn cpu_seconds(&self) -> f64 {
        self.recorder.iter().chain(&self.writers).map(|program| cpu_seconds(program.pid())).sum()
    }

    async fn round(&mut self, length: Duration, samples: &mut Samples) -> Result<()> {
        let (mut ticks, mut watched) = (Vec::new(), VecDeque::new());
        for at in (0..length.as_millis() as u64).map(Duration::from_millis) {
            let messages = (0..MESSAGES_PER_MS).map(|_| {
                let (trade, message) = self.market.message();
                watched.extend((trade.key == WATCHED_KEY).then_some((trade.id, at)));
                message
            });
            ticks.push((at, Wire::WebSocket.frame(messages)));
        }
        let session = self.pipeline.session().await;
        let latest = "WHERE symbol = ? AND bucket = ? ORDER BY time DESC LIMIT 1";
        let latest =
            session.prepare(format!("SELECT trade_id FROM {}.trades {latest}", self.pipeline.name)).await?;
        let key = (symbol(WATCHED_KEY), CqlTimestamp(START_US / 1000));

        let (cpu_before, started, mut delays_ms) = (self.cpu_seconds(), Instant::now(), Vec::new());
        let send = async {
            for (at, frames) in &ticks {
                sleep_until(started + *at).await;
                self.sender.send(frames, 1).await?;
            }
            anyhow::Ok(())
        };
        let read = async {
            while !watched.is_empty() {
                sleep(ASK_AFTER).await;
                let answer = session.execute_unpaged(&latest, &key).await?.into_rows_result()?;
                let (readable,) = answer.maybe_first_row::<(i64,)>()?.unwrap_or_default();
                while let Some((_, at)) = watched.pop_front_if(|(id, _)| *id <= readable) {
                    delays_ms.push((started + at).elapsed().as_secs_f64() * 1e3);
                }
                ensure!(started.elapsed() < PATIENCE, "{} rows never became readable", watched.len());
            }
            Ok(())
        };
        tokio::try_join!(send, read)?;
        let count = ticks.len() as u64 * MESSAGES_PER_MS;
        self.total += count;
        until_counted(self.total, async || Ok(self.writer.finished(&self.writers).await)).await?;
        samples
            .add(Measure::P50Ms, quantile(&mut delays_ms, 0.5))
            .add(Measure::P99Ms, quantile(&mut delays_ms, 0.99));
        samples.add(Measure::CpuUsPerMessage, (self.cpu_seconds() - cpu_before) * 1e6 / count as f64);
        Ok(())
    }
}

pub async fn run(rig: &Rig) -> Result<Vec<Entry>> {
    let chains = [
        ("feedlog", Role::Feedlog, Recorder::Feedlog, Writer::Feedlog, 5.0),
        ("Java with Netty, Java consumer", Role::Peer, Recorder::Netty, Writer::Java, 25.0),
    ];
    let mut field = Vec::new();
    for (name, role, recorder, writer, warm_up_s) in chains.into_iter().take(if rig.alone { 1 } else { 2 }) {
        let mut chain = Chain::start(rig, recorder, writer).await?;
        chain.round(rig.seconds(warm_up_s), &mut Samples::default()).await?;
        field.push((name, role, chain, Samples::default()));
    }
    for _ in 0..rig.rounds {
        for (.., chain, samples) in &mut field {
            settle().await?;
            chain.round(rig.seconds(4.0), samples).await?;
        }
    }
    let mut entries = Vec::new();
    for (name, role, Chain { recorder, writers, total, pipeline, .. }, mut samples) in field {
        samples
            .add_peak(recorder.into_iter().chain(writers).map(|program| program.peak_memory_bytes()).sum());
        let found = sum_over(&pipeline, "trades", "COUNT(*)").await?;
        ensure!(found == total, "{name} stored {found} of {total} rows");
        rig.discard(pipeline).await?;
        entries.push(samples.entry(name, role));
    }
    Ok(entries)
}
