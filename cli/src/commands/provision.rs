//! `feedlog provision`: creates or prints a pipeline's topics and tables, so that the services need no right to.

use std::io::{Write, stdout};
use std::process::ExitCode;

use feedlog_common::program::ConfigArgs;
use feedlog_processor::provision::Needs;
use serde_json::json;

use crate::screen::print_json;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  feedlog provision\n  feedlog provision --print --only cql | cqlsh")]
pub struct Args {
    /// Connect to nothing, and print kafka-topics.sh commands and CQL instead
    #[arg(long)]
    print: bool,
    /// Leave the other server alone
    #[arg(long, value_enum)]
    only: Option<Part>,
    /// The copies of each topic and row in what is printed
    #[arg(long, default_value_t = 3, requires = "print", value_parser = clap::value_parser!(u32).range(1..=99))]
    replicas: u32,
    /// Print as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    config: ConfigArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    Kafka,
    Cql,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let pipeline = args.config.load()?;
    let mut needs = Needs::of(&pipeline)?;
    let with_cql = args.only != Some(Part::Kafka);
    if args.only == Some(Part::Cql) {
        needs.topics.clear();
    }
    if args.print {
        let statements = if with_cql { needs.statements(args.replicas) } else { Vec::new() };
        print(&args, &needs, &statements)?;
        return Ok(ExitCode::SUCCESS);
    }
    if !needs.topics.is_empty() {
        needs.create_topics().await?;
    }
    let (topics, tables) = (needs.topics.len(), if with_cql { needs.create_tables().await? } else { 0 });
    match args.json {
        true => print_json(&json!({ "topics": topics, "tables": tables }))?,
        false => writeln!(stdout(), "{} is ready: {topics} topic(s), {tables} table(s)", pipeline.name)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn print(args: &Args, Needs { kafka, topics, .. }: &Needs, statements: &[String]) -> std::io::Result<()> {
    let replicas = args.replicas as usize;
    let topics =
        topics.iter().map(|topic| (&topic.name, topic.partitions, kafka.topic_config(topic, replicas)));
    if args.json {
        let topics = topics.map(|(name, partitions, config)| {
            let config: std::collections::BTreeMap<_, _> = config.into_iter().collect();
            json!({ "name": name, "partitions": partitions, "replicas": replicas, "config": config })
        });
        return print_json(&json!({ "topics": topics.collect::<Vec<_>>(), "cql": statements }));
    }
    let (mut out, brokers) = (stdout().lock(), shell_words::quote(kafka.brokers()));
    for (name, partitions, config) in topics {
        writeln!(out, "kafka-topics.sh --bootstrap-server {brokers} \"$@\" --create --if-not-exists \\")?;
        write!(out, "  --topic {name} --partitions {partitions} --replication-factor {replicas}")?;
        config.iter().try_for_each(|(key, value)| write!(out, " \\\n  --config {key}={value}"))?;
        writeln!(out, "\n")?;
    }
    statements.iter().try_for_each(|statement| writeln!(out, "{statement};"))
}
