//! A program with a step and a polled source of its own, which run unchanged with and without servers.
//!
//! ```text
//! cargo run --example ledger -- job --config cli/examples/ledger/feedlog.yaml
//! ```
//!
//! `ingest` and `processor` in place of `job` run the same pipeline through Kafka into the database.

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Context;
use clap::{Parser, ValueEnum};
use feedlog_common::program::{self, ConfigArgs};
use feedlog_ingest::Ingest;
use feedlog_job::feeds::{Beacon, Round, Scheduled, Source};
use feedlog_job::transform::{Emitter, Row, Step, StepError, Steps};
use feedlog_job::{Job, Pipeline};
use feedlog_processor::Processor;

/// Books each fill twice, as a ledger does. Each worker has its own.
#[derive(Default)]
struct Post {
    fills: u64,
}

impl Step for Post {
    fn row(&mut self, row: Row<'_>, out: &mut Emitter<'_>) -> Result<(), StepError> {
        self.fills += 1;
        // `fill` is not named, so it is taken from the row.
        for (account, column) in [("cash", "cost"), ("shares", "size")] {
            out.emit("postings", [("account", account.into()), ("amount", row.get(column)?.clone())])?;
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<(), StepError> {
        eprintln!("a worker posted {} fills", self.fills);
        Ok(())
    }
}

/// The pipeline's beacon, with a number on each message.
fn numbered_fills(pipeline: &Pipeline) -> anyhow::Result<Arc<dyn Source>> {
    let settings = pipeline.feeds.get("fills").and_then(|feed| feed.beacon.as_ref());
    let settings = settings.context("the pipeline needs a beacon called `fills`")?;
    let (mut beacon, last, mut fill) = (Beacon::new(settings), settings.count, 0);
    Ok(Arc::new(Scheduled::new(settings.every.0, move |round: &mut Round| {
        fill += 1;
        if Some(fill) == last {
            round.finish();
        }
        let mut reading = beacon.read()?;
        reading.set("fill", fill)?;
        round.emit_json(&reading)
    })))
}

#[derive(Parser)]
struct Args {
    role: Role,
    #[command(flatten)]
    config: ConfigArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum Role {
    Job,
    Ingest,
    Processor,
}

fn main() -> ExitCode {
    let Args { role, config } = Args::parse();
    program::main("warn", async {
        let (pipeline, stop) = (config.load()?, program::stop_on_signal()?);
        let (source, steps) = (numbered_fills(&pipeline)?, Steps::new().with("post", || Ok(Post::default())));
        match role {
            Role::Job => {
                let running =
                    Job::new(pipeline).source("fills", source).steps(steps).stop_on(&stop).spawn()?;
                let summary = running.finished().await?;
                anyhow::ensure!(summary.progress.rejected == 0, "{} rejected", summary.progress.rejected);
            }
            Role::Ingest => Ingest::new(&pipeline)?.source("fills", source)?.run(stop).await?,
            Role::Processor => Processor::new(&pipeline, &steps)?.run(stop).await?,
        }
        Ok(ExitCode::SUCCESS)
    })
}
