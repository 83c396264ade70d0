//! `feedlog check`: every mistake in a pipeline file at once, and with `--connect`, whether its world answers.

mod feeds;
mod servers;

use std::io::{self, Write, stdout};
use std::process::ExitCode;

use feedlog_common::Kafka;
use feedlog_common::program::ConfigArgs;
use feedlog_model::{Pipeline, Problem, Problems};
use feedlog_processor::provision::Needs;
use feedlog_transform::Plan;
use futures::future::join_all;
use serde::Serialize;
use serde_json::json;

use crate::screen::{harmless, print_json, unless_unread};

#[derive(clap::Args)]
#[command(
    after_help = "It exits with 2 for a mistake in the file, and with 1 if --connect finds a failure.\n\n\
    Examples:\n  feedlog check\n  feedlog check --connect --strict --config production.yaml"
)]
pub struct Args {
    /// Also try Kafka, the database and each feed, and look at replication. It changes nothing
    #[arg(long)]
    connect: bool,
    /// Exit with 1 for a warning too, such as too few replicas
    #[arg(long, requires = "connect")]
    strict: bool,
    /// Print for machines
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    config: ConfigArgs,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Ok,
    Warning,
    Failed,
}

/// What trying one server or feed showed.
#[derive(Debug, Serialize)]
struct Finding {
    level: Level,
    subject: String,
    message: String,
}

impl Level {
    fn about(self, subject: &str, message: impl Into<String>) -> Finding {
        Finding { level: self, subject: subject.to_owned(), message: message.into() }
    }
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let file = &args.config.file;
    let pipeline = match Pipeline::examine(&file.text()?, &file.config, &mistakes) {
        Ok(pipeline) => args.config.amend(pipeline),
        Err(problems) => {
            unless_unread(print_problems(&problems, args.json))?;
            return Ok(ExitCode::from(2));
        }
    };
    let findings = if args.connect { connect(&pipeline).await } else { Vec::new() };
    let tolerated = if args.strict { Level::Ok } else { Level::Warning };
    let ok = findings.iter().all(|finding| finding.level <= tolerated);
    unless_unread(match args.json {
        true => print_json(&json!({ "ok": ok, "problems": [], "findings": findings })),
        false => print_findings(&pipeline, &findings),
    })?;
    Ok(ExitCode::from(u8::from(!ok)))
}

fn print_problems(problems: &Problems, as_json: bool) -> io::Result<()> {
    if !as_json {
        return problems.to_string().lines().try_for_each(|line| writeln!(stdout(), "{}", harmless(line)));
    }
    let list = problems.list.iter().map(|Problem { place, line, message }| {
        json!({ "line": line, "place": place.join("."), "message": message })
    });
    print_json(&json!({ "ok": false, "problems": Vec::from_iter(list), "findings": [] }))
}

fn print_findings(pipeline: &Pipeline, findings: &[Finding]) -> io::Result<()> {
    writeln!(stdout(), "{}: no mistakes", pipeline.file.display())?;
    findings.iter().try_for_each(|Finding { level, subject, message }| {
        let level = format!("{level:?}").to_lowercase();
        writeln!(stdout(), "{level:8} {subject}: {}", harmless(message))
    })
}

/// Whether the pipeline is only for `feedlog run`, and so needs no server.
fn is_job(pipeline: &Pipeline) -> bool {
    !pipeline.tables.is_empty() && pipeline.tables.values().all(|table| table.file.is_some())
}

/// What a job or a service would refuse at its start.
fn mistakes(pipeline: &Pipeline) -> Vec<Problem> {
    let mut problems = Kafka::new(pipeline).err().map_or(Vec::new(), |problems| problems.list);
    match Plan::schemas(pipeline) {
        Ok(schemas) => {
            if problems.is_empty()
                && !is_job(pipeline)
                && let Err(feedlog_processor::Error::Pipeline(stored)) = Needs::of(pipeline)
            {
                problems = stored.list;
            }
            problems.extend(feedlog_job::check(pipeline, &schemas));
        }
        Err(tables) => problems.extend(tables.list),
    }
    problems
}

async fn connect(pipeline: &Pipeline) -> Vec<Finding> {
    let servers = async { if is_job(pipeline) { Vec::new() } else { servers::try_both(pipeline).await } };
    let feeds = join_all(pipeline.feeds.keys().map(|name| feeds::try_feed(pipeline, name)));
    let (servers, feeds) = tokio::join!(servers, feeds);
    servers.into_iter().chain(feeds.into_iter().flatten()).collect()
}
