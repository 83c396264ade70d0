//! The benchmark: feedlog and its peers take turns on the same servers and data. See docs/performance.md.

mod append;
mod catalog;
mod commands;
mod figures;
mod jobs;
mod latency;
mod market;
mod outage;
mod quiet;
mod race;
mod report;
mod rig;
mod store;

use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Result, anyhow};
use clap::Parser;
use futures::FutureExt;

use crate::figures::Results;
use crate::rig::Rig;

/// The services' allocator, so that the ceilings that run in this process have it too.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Times feedlog beside its peers. It starts its own Kafka and Cassandra, unless FEEDLOG_TEST_KAFKA and
/// FEEDLOG_TEST_CQL name servers. A missed goal is a result; only a scenario that fails gives exit code 1.
#[derive(Parser)]
#[command(name = "bench/run", after_help = "Example:\n  bench/run --quick tcp 'job-*'")]
struct Args {
    /// Names of scenarios or groups, in which * matches anything [default: all but the group `long`]
    #[arg(value_name = "SCENARIO")]
    scenarios: Vec<String>,
    /// List the scenarios and run none
    #[arg(long)]
    list: bool,
    /// One round, at a tenth of the size: enough to see that all works, and too little to warm Java up
    #[arg(long)]
    quick: bool,
    /// Leave the peers out
    #[arg(long)]
    alone: bool,
    /// Measured rounds of each contender; the sweep takes three at most
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..), conflicts_with = "quick")]
    rounds: u8,
    /// Print for machines
    #[arg(long)]
    json: bool,
    /// Put the figures in docs/performance.json, and redraw the page's tables and chart from that
    #[arg(long, conflicts_with_all = ["quick", "alone"])]
    publish: bool,
    /// The folder of feedlog's binaries [default: this program's]
    #[arg(long, value_name = "DIR")]
    binaries: Option<PathBuf>,
    /// Only compile the Java peers, with every warning an error
    #[arg(long)]
    compile_peers: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    run(Args::parse()).await.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(2)
    })
}

async fn run(args: Args) -> Result<ExitCode> {
    if args.list {
        catalog::all().iter().for_each(|one| println!("{:24}{:14}{}", one.name, one.group, one.about));
        return Ok(ExitCode::SUCCESS);
    }
    let scenarios = catalog::pick(&args.scenarios)?;
    let binaries = match args.binaries {
        Some(folder) => std::path::absolute(folder)?,
        None => std::env::current_exe()?.with_file_name(""),
    };
    let rig = Rig::new(binaries, args.quick, args.alone, if args.quick { 1 } else { args.rounds.into() })?;
    if args.compile_peers {
        return rig.compile_peers().await.map(|_| ExitCode::SUCCESS);
    }

    let mut results = Results { machine: report::machine()?, outcomes: Vec::new() };
    let mut code = ExitCode::SUCCESS;
    for scenario in scenarios {
        let started = Instant::now();
        // The test harness fails by panicking, and one failure should not cost the rest of a long run.
        let outcome = AssertUnwindSafe(scenario.run(&rig)).catch_unwind().await;
        match outcome.unwrap_or_else(|_| Err(anyhow!("see above"))) {
            Ok(outcome) => {
                eprintln!("{}: done in {:.0?}", scenario.name, started.elapsed());
                results.outcomes.push(outcome);
                if args.publish {
                    report::publish(&results)?;
                }
            }
            Err(error) => {
                eprintln!("{}: failed: {error:#}", scenario.name);
                code = ExitCode::FAILURE;
            }
        }
    }
    println!("{}", if args.json { serde_json::to_string_pretty(&results)? } else { report::text(&results) });
    Ok(code)
}
