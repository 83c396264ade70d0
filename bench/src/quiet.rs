//! What the services cost when little happens: starting on existing topics and tables, idling, and a trickle.

use std::time::Duration;

use anyhow::{Context, Result};
use feedlog_integration_tests::cpu_seconds;
use tokio::time::{Instant, sleep_until};

use crate::append::{Recorder, Wire};
use crate::figures::{Entry, Measure, Role, Samples};
use crate::market::{Market, Shape};
use crate::race::{Pace, until_counted};
use crate::rig::Rig;
use crate::store::{Writer, create_tables};

const SERVICES: [&str; 2] = ["ingest", "processor"];

pub async fn run(rig: &Rig) -> Result<Vec<Entry>> {
    let (pipeline, shape, mut entries) = (rig.pipeline().await?, Shape::PLAIN, Vec::new());
    pipeline.rewrite(
        &shape.pipeline_file(&format!("tcp: {{ listen: '{}' }}", feedlog_integration_tests::free_address())),
    );
    create_tables(rig, &pipeline).await?;
    for service in SERVICES {
        let mut samples = Samples::default();
        for _ in 0..Pace::sweep(rig).rounds {
            let started = Instant::now();
            let program = rig.service(&pipeline, &format!("feedlog-{service}")).await;
            samples.add(Measure::Seconds, started.elapsed().as_secs_f64());
            program.terminate().await;
        }
        entries.push(samples.entry(&format!("{service}, start to ready"), Role::Feedlog));
    }

    let (ingest, mut sender) = Recorder::Feedlog.start(rig, &pipeline, Wire::Lines, shape).await?;
    let processors = Writer::Feedlog.start(rig, &pipeline, shape, &pipeline.servers.cql, 1).await?;
    let programs = [ingest.as_ref().context("ingest is a program")?, &processors[0]];
    let (mut market, length, mut total) = (Market::new(shape), rig.seconds(10.0), 0);
    for (state, per_second) in [("at 100 a second", 100), ("idle", 0)] {
        let (before, started) = (programs.map(|program| cpu_seconds(program.pid())), Instant::now());
        let count = (length * per_second).as_secs() as u32;
        for sent in 0..count {
            sleep_until(started + Duration::from_secs(1) * sent / per_second).await;
            sender.send(&Wire::Lines.frame([market.message().1].into_iter()), 1).await?;
        }
        sleep_until(started + length).await;
        for ((service, program), before) in SERVICES.iter().zip(programs).zip(before) {
            let (mut samples, used) = (Samples::default(), cpu_seconds(program.pid()) - before);
            samples
                .add(Measure::CpuPercent, 100.0 * used / length.as_secs_f64())
                .add_peak(program.peak_memory_bytes());
            entries.push(samples.entry(&format!("{service}, {state}"), Role::Feedlog));
        }
        total += u64::from(count);
        until_counted(total, async || Ok(Writer::Feedlog.finished(&processors).await)).await?;
    }
    drop((ingest, processors));
    rig.discard(pipeline).await?;
    Ok(entries)
}
