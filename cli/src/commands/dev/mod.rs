//! `feedlog dev`: the servers and both services on this machine, in one command.
//!
//! Whatever the pipeline file says, it uses the sandbox's servers and a spool in the sandbox's folder, so
//! that trying out a production file touches nothing of production's.

mod browser;
mod demo;
mod session;

use std::net::SocketAddr;
use std::num::NonZeroU64;
use std::path::Path;
use std::process::ExitCode;

use anstream::println;
use feedlog_common::admin;
use feedlog_common::program::{self, FileArgs, address};
use feedlog_model::Pipeline;
use feedlog_model::config::Period;
use feedlog_sandbox::Sandbox;
use feedlog_transform::{Plan, Steps};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use self::demo::Demo;
use self::session::{Session, Totals};
use super::sandbox::ServerArgs;
use crate::console::{self, Access};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  feedlog dev\n  feedlog dev --config market.yaml --for 30s --no-open")]
pub struct Args {
    #[command(flatten)]
    config: FileArgs,
    #[command(flatten)]
    servers: ServerArgs,
    /// Stop after recording for this long, such as 30s [default: until Ctrl-C]
    #[arg(long = "for", value_name = "TIME")]
    duration: Option<Period>,
    /// The demo's ticks a second
    #[arg(long, default_value = "1000")]
    rate: NonZeroU64,
    /// The console's port on 127.0.0.1 [default: 7878, or any free port if that one is taken]
    #[arg(long, value_name = "PORT")]
    console_port: Option<u16>,
    /// Do not open the console in a browser
    #[arg(long)]
    no_open: bool,
    /// Serve both services' /metrics, /healthz and /readyz here
    #[arg(long, value_name = "HOST:PORT", value_parser = address)]
    admin: Option<SocketAddr>,
    /// Print the addresses when ready, and the totals at the end, each as one line of JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let stop = program::stop_on_signal()?;
    let file = &args.config.config;
    let own = (file != Path::new("feedlog.yaml") || file.exists()).then(|| args.config.load()).transpose()?;
    if let Some(pipeline) = &own {
        // A mistake should not cost a start of the servers.
        Plan::compile(pipeline, &Steps::default())?;
    }
    let Some(mut sandbox) = args.servers.start(&stop).await? else { return Ok(ExitCode::SUCCESS) };
    let outcome = record(&args, own, &mut sandbox, &stop).await;
    sandbox.stop().await;
    outcome
}

async fn record(
    args: &Args,
    own: Option<Pipeline>,
    sandbox: &mut Sandbox,
    stop: &CancellationToken,
) -> anyhow::Result<ExitCode> {
    let (kafka, cql) = (sandbox.kafka(), sandbox.cql());
    let (demo, pipeline) = match own {
        Some(mut pipeline) => {
            pipeline.point_at(Some(&kafka), Some(&cql));
            (None, pipeline)
        }
        None => {
            let (demo, pipeline) = Demo::start(&args.servers.dir, args.rate.get(), sandbox).await?;
            (Some(demo), pipeline)
        }
    };
    let listen = args.console_port.map(|port| SocketAddr::from(([127, 0, 0, 1], port)));
    let console = console::serve(&pipeline, listen, Access::default()).await?;
    let announce = || match args.json {
        true => {
            println!("{}", json!({ "kafka": kafka, "cql": cql, "console": console, "config": pipeline.file }))
        }
        false => {
            print_welcome(&pipeline, demo.as_ref(), &kafka, &cql, &console);
            if !args.no_open {
                browser::open(&console);
            }
        }
    };
    let session = Session::new(&pipeline, demo.as_ref(), &args.servers.dir)?;
    admin::serve_all(args.admin, session.health()).await?;
    let totals = tokio::select! {
        totals = session.run(announce, args.duration.map(|period| period.0), stop) => totals?,
        failure = sandbox.failure() => return Err(failure.into()),
    };

    if args.json {
        println!("{}", json!(totals));
    } else {
        print_totals(&totals);
    }
    let Totals { sent, received, stored, waiting, .. } = totals;
    anyhow::ensure!(
        waiting == 0,
        "{waiting} messages are in Kafka and not yet stored; the next run goes on with them"
    );
    anyhow::ensure!(sent.is_none_or(|sent| [received, stored] == [sent; 2]), "the counts differ");
    Ok(ExitCode::SUCCESS)
}

fn print_welcome(pipeline: &Pipeline, demo: Option<&Demo>, kafka: &str, cql: &str, console: &str) {
    let file = pipeline.file.display().to_string();
    println!("Console    {console}\nKafka      {kafka}\nDatabase   {cql}");
    match demo {
        Some(demo) => println!("Exchange   {} (simulated)\nPipeline   {file} (a demo)", demo.exchange.url()),
        None => println!("Pipeline   {file}"),
    }
    if let Some(table) = pipeline.tables.keys().next() {
        // As the user called it: after `cargo run` it is not on PATH.
        let program = std::env::args_os().next().unwrap_or_default().display().to_string();
        let mut words = vec![program.as_str(), "query", table, "--last", "1", "--config", &file];
        words.extend(demo.is_none().then_some(["--kafka", kafka, "--cql", cql]).into_iter().flatten());
        println!("\nIn another terminal:\n  {}\n", shell_words::join(words));
    }
}

fn print_totals(Totals { sent, received, stored, dead_letters, .. }: &Totals) {
    match sent {
        Some(sent) => println!("sent {sent}, received {received}, stored {stored}"),
        None => println!("received {received} messages, stored {stored} rows, dead-lettered {dead_letters}"),
    }
}
