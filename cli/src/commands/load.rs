//! `feedlog load`: appends files to a feed's topic, and exits when Kafka has them.

use std::process::ExitCode;
use std::time::Duration;

use anstream::{eprintln, println};
use anyhow::Context;
use feedlog_common::Kafka;
use feedlog_common::program::{self, ConfigArgs};
use feedlog_ingest::{Counts, Ingest};
use indicatif::{ProgressBar, ProgressStyle};

use crate::options::Files;
use crate::screen::counted;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  feedlog load history 'vendor/*.csv.gz'")]
pub struct Args {
    #[command(flatten)]
    config: ConfigArgs,
    /// The feed whose topic and format the files take
    feed: String,
    #[command(flatten)]
    files: Files,
    /// Append even what was loaded before. It has the same ids, so it adds no row
    #[arg(long)]
    again: bool,
    /// Print the counts as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let pipeline = args.config.load()?;
    let ingest = Ingest::new(&pipeline)?;
    ingest.check_own(&args.feed)?;
    let source = args.files.source(&pipeline, &args.feed)?;
    let found = source.find()?;

    // The service would wait for Kafka; someone at a terminal wants to hear that it is not there.
    let kafka = Kafka::new(&pipeline)?;
    let topic = kafka.feed_topic(&args.feed);
    kafka.ensure_topics(std::slice::from_ref(&topic)).await?;

    let total_bytes = found.iter().filter_map(|file| file.metadata.as_ref()).map(|file| file.len()).sum();
    let style = ProgressStyle::with_template("{bar:30} {bytes}/{total_bytes}, {eta} left")?;
    let bar = ProgressBar::new(total_bytes).with_style(style);
    let show_progress = async {
        loop {
            tokio::time::sleep(Duration::from_millis(200)).await;
            bar.set_position(source.read_bytes());
        }
    };
    let outcome = tokio::select! {
        outcome = ingest.load(&args.feed, source.clone(), !args.again, program::stop_on_signal()?) => outcome,
        never = show_progress => never,
    };
    bar.finish_and_clear();

    let Counts { received, appended, refused } = ingest.counts();
    let unfinished = || format!("stopped after {appended} messages; the same command goes on from there");
    outcome.with_context(unfinished)?;
    anyhow::ensure!(source.has_read_all() && appended == received, unfinished());
    if args.json {
        println!("{}", serde_json::json!({ "topic": topic.name, "appended": appended, "refused": refused }));
    } else if appended == 0 && !args.again {
        println!("appended nothing to {}: there is no record that was not loaded before", topic.name);
    } else {
        println!("appended {} to {}", counted(appended, "message"), topic.name);
    }
    if refused > 0 {
        eprintln!(
            "{refused} of them could not be taken whole and will be dead letters; see `feedlog dlq list`"
        );
    }
    Ok(ExitCode::from(u8::from(refused > 0)))
}
