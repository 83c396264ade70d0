//! `feedlog-ingest`: the service that appends feeds to Kafka.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use feedlog_common::admin;
use feedlog_common::instance::{Role, set_ordinal};
use feedlog_common::program::{self, ServiceArgs, Usage};
use feedlog_ingest::{Ingest, Share, follow_file};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Buffers of many sizes pass through quickly, and the allocator's own delay keeps up to 25 MiB of freed ones.
const KEEP_FREED_MS: std::ffi::c_long = 2;

/// Appends a pipeline's feeds to Kafka, and acknowledges only what Kafka has confirmed.
#[derive(Parser)]
#[command(
    name = "feedlog-ingest",
    version,
    after_help = "Example:\n  feedlog-ingest --config feedlog.yaml --admin 127.0.0.1:9100"
)]
struct Args {
    #[command(flatten)]
    service: ServiceArgs,
    /// Which of the instances this is, from 0. It decides which sub-flows and legs it holds
    #[arg(long, env = "FEEDLOG_INSTANCE", default_value_t = 0, value_name = "I")]
    instance: u32,
    /// How many instances share the pipeline
    #[arg(long, env = "FEEDLOG_INSTANCES", default_value_t = 1, value_name = "N")]
    instances: u32,
    /// Where to spool while Kafka is away [default: spool.dir, else the platform's state folder]
    #[arg(long, env = "FEEDLOG_SPOOL_DIR", value_name = "DIR")]
    spool_dir: Option<PathBuf>,
}

fn main() -> ExitCode {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, KEEP_FREED_MS);
    let Args { service, instance, instances, spool_dir } = Args::parse();
    program::main("info", async {
        let stop = program::stop_on_signal()?;
        let ingest = Ingest::new(&service.config.load()?)?;
        let mut ingest =
            ingest.share(Share { instance, instances }).map_err(|error| Usage(error.to_string()))?;
        if instances > 1 {
            set_ordinal(instance);
        }
        if let Some(dir) = spool_dir {
            ingest = ingest.spool_dir(dir);
        }
        let reloading = follow_file(&ingest, &service.config)?;
        admin::serve(service.admin, ingest.health()).await?;
        tracing::info!("started as {}", Role::Ingest.instance_name());
        let outcome = tokio::select! {
            outcome = ingest.run(stop) => outcome,
            never = reloading => match never {},
        };
        let counts = ingest.counts();
        tracing::info!("stopped; received {} messages and appended {}", counts.received, counts.appended);
        Ok(outcome.map(|()| ExitCode::SUCCESS)?)
    })
}
