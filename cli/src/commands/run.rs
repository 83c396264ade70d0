//! `feedlog run`: feeds straight to files in one process, with no servers.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anstream::{eprintln, println};
use feedlog_common::program::{self, FileArgs};
use feedlog_job::{Job, JobError, Progress, Summary};
use feedlog_model::config::Period;
use indicatif::{HumanCount, ProgressBar, ProgressStyle};

const MOST_THREADS: i64 = 256;

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  feedlog run\n  feedlog run --config live.yaml --for 8h")]
pub struct Args {
    #[command(flatten)]
    config: FileArgs,
    /// Worker threads [default: one per core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=MOST_THREADS))]
    threads: Option<u16>,
    /// Stop the live feeds after this long, such as 30s or 8h
    #[arg(long = "for", value_name = "TIME")]
    duration: Option<Period>,
    /// Where rejected rows go [default: feedlog.rejects.csv, beside feedlog.yaml]
    #[arg(long, value_name = "FILE")]
    rejects: Option<PathBuf>,
    /// Print the summary as JSON, on standard output unless a table is written there
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let pipeline = args.config.load()?;
    let prints_rows = pipeline.tables.values().any(|table| table.file.as_deref() == Some("-"));
    let stop = program::stop_on_signal()?;
    let bar = progress_bar(prints_rows);
    let mut job = Job::new(pipeline).stop_on(&stop).on_progress(show_on(bar.clone()));
    if let Some(threads) = args.threads {
        job = job.threads(threads.into());
    }
    if let Some(path) = args.rejects {
        job = job.rejects_file(path);
    }
    if let Some(Period(duration)) = args.duration {
        tokio::spawn(async move {
            tokio::time::sleep(duration).await;
            stop.cancel();
        });
    }
    let outcome = job.spawn()?.finished().await;
    bar.finish_and_clear();
    let summary = outcome.map_err(|error| match error {
        JobError::Pipeline(problems) => anyhow::Error::from(problems),
        other => other.into(),
    })?;
    match (args.json, prints_rows) {
        (true, false) => println!("{}", serde_json::to_string(&summary)?),
        (true, true) => eprintln!("{}", serde_json::to_string(&summary)?),
        (false, _) => tell(&summary, !bar.is_hidden()),
    }
    Ok(if summary.progress.rejected == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Hidden unless standard error is a terminal that the rows do not go to.
fn progress_bar(prints_rows: bool) -> ProgressBar {
    if !std::io::stderr().is_terminal() || prints_rows && std::io::stdout().is_terminal() {
        return ProgressBar::hidden();
    }
    let bar = ProgressBar::no_length().with_style(style("{spinner} {elapsed} {msg}"));
    bar.enable_steady_tick(Duration::from_millis(100));
    bar
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the templates are constants")
}

fn show_on(bar: ProgressBar) -> impl Fn(Progress) {
    move |progress| {
        if bar.is_hidden() {
            return;
        }
        if let (Some(total_bytes), None) = (progress.total_bytes, bar.length()) {
            bar.set_length(total_bytes);
            bar.set_style(style("{wide_bar} {percent:>3}% {bytes_per_sec}, {eta} left, {msg}"));
        }
        bar.set_position(progress.read_bytes);
        let doing = if progress.is_sorting { ", sorting" } else { "" };
        bar.set_message(format!(
            "{} rows, {} rejected{doing}",
            HumanCount(progress.rows),
            HumanCount(progress.rejected)
        ));
    }
}

/// A script hears only of rejections; a person also hears what was written.
fn tell(summary: &Summary, is_watched: bool) {
    for (table, rows) in summary.tables.iter().filter(|_| is_watched) {
        eprintln!("{table}: {} rows", HumanCount(*rows));
    }
    if let Some(file) = &summary.rejects_file {
        summary.first_rejected.iter().for_each(|rejected| eprintln!("{rejected}"));
        eprintln!("{} rejected; all are in {}", HumanCount(summary.progress.rejected), file.display());
    }
}
