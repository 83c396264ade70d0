//! `feedlog sandbox`: local Kafka and CQL servers, until interrupted.

use std::path::PathBuf;
use std::process::ExitCode;

use anstream::{eprintln, println};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use feedlog_common::program;
use feedlog_sandbox::{Backend, CQL_IMAGE, KAFKA_IMAGE, Options, Sandbox};
use serde_json::json;
use tokio_util::sync::CancellationToken;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  feedlog sandbox --brokers 3 --json")]
pub struct Args {
    #[command(flatten)]
    servers: ServerArgs,
    /// When ready, print the addresses as one line of JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct ServerArgs {
    /// Where the servers keep their data and logs from one run to the next
    #[arg(long, default_value = ".feedlog")]
    pub dir: PathBuf,
    /// Kafka brokers. With three, topics have three replicas
    #[arg(long, default_value = "1", value_parser = PossibleValuesParser::new(["1", "3"]).try_map(|n| n.parse::<usize>()))]
    brokers: usize,
    /// Kafka and Cassandra on Java, or Kafka and ScyllaDB in containers [default: java where it can run]
    #[arg(long, env = "FEEDLOG_BACKEND", value_parser = PossibleValuesParser::new(["java", "containers"]).try_map(|name| name.parse::<Backend>()))]
    backend: Option<Backend>,
    /// Kafka's image, for containers
    #[arg(long, env = "FEEDLOG_KAFKA_IMAGE", default_value = KAFKA_IMAGE, value_name = "IMAGE")]
    kafka_image: String,
    /// The database's image, for containers
    #[arg(long, env = "FEEDLOG_CQL_IMAGE", default_value = CQL_IMAGE, value_name = "IMAGE")]
    cql_image: String,
}

impl ServerArgs {
    /// `None` if the user interrupts the start.
    pub async fn start(&self, stop: &CancellationToken) -> anyhow::Result<Option<Sandbox>> {
        let options = Options {
            brokers: self.brokers,
            backend: self.backend,
            kafka_image: self.kafka_image.clone(),
            cql_image: self.cql_image.clone(),
            progress: true,
            ..Options::new(&self.dir)
        };
        Ok(stop.run_until_cancelled(Sandbox::start(options)).await.transpose()?)
    }
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let stop = program::stop_on_signal()?;
    let Some(mut sandbox) = args.servers.start(&stop).await? else { return Ok(ExitCode::SUCCESS) };
    if args.json {
        println!("{{\"kafka\":{},\"cql\":{}}}", json!(sandbox.kafka()), json!(sandbox.cql()));
    } else {
        println!("KAFKA_BROKERS={}\nCQL_NODES={}", sandbox.kafka(), sandbox.cql());
        eprintln!("ready; Ctrl-C stops the servers and keeps their data");
    }
    let failure = stop.run_until_cancelled(sandbox.failure()).await;
    sandbox.stop().await;
    failure.map_or(Ok(ExitCode::SUCCESS), |error| Err(error.into()))
}
