//! `feedlog replay`: processes a range of the log again.

use std::io::Write;
use std::process::ExitCode;

use feedlog_common::program::{ConfigArgs, Usage};
use feedlog_processor::replay::{Replay, Replayed};
use feedlog_transform::{Plan, Steps};

use crate::options::{TimeRange, check_feed, check_table};
use crate::screen::{counted, log_progress, print_json};

#[derive(clap::Args)]
#[command(after_help = "--from and --to are the times at which messages were received.\n\n\
    Example:\n  feedlog replay --table trades --from 2h")]
pub struct Args {
    /// Only this feed
    #[arg(long)]
    feed: Option<String>,
    /// Only this table
    #[arg(long)]
    table: Option<String>,
    #[command(flatten)]
    range: TimeRange,
    /// Do not announce the rows again where a table has `notify`
    #[arg(long)]
    no_notify: bool,
    /// Print for machines
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    config: ConfigArgs,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let pipeline = args.config.load()?;
    check_feed(&pipeline, args.feed.as_deref())?;
    check_table(&pipeline, args.table.as_deref())?;
    if let Some(feed) = &args.feed {
        let schemas = Plan::schemas(&pipeline)?;
        if !feedlog_processor::feeds_filling(&pipeline, &schemas, args.table.as_deref()).contains(feed) {
            let table = args.table.as_deref().unwrap_or("any table");
            return Err(Usage(format!("the feed {feed} does not fill {table}")).into());
        }
    }
    let (from_ns, to_ns) = args.range.checked()?;
    let replay = Replay { feed: args.feed, table: args.table, from_ns, to_ns, silent: args.no_notify };
    let replayed = replay.run(&pipeline, &Steps::default(), &log_progress()).await?;

    let Replayed { messages, rows, dead_letters, cut_by_retention } = &replayed;
    for feed in cut_by_retention {
        tracing::warn!(
            "feed {feed}: the log may no longer reach back as far as was asked, because of its retention"
        );
    }
    if args.json {
        print_json(&replayed)?;
    } else {
        writeln!(
            std::io::stdout(),
            "replayed {}: {}, {}",
            counted(*messages, "message"),
            counted(*rows, "row"),
            counted(*dead_letters, "dead letter")
        )?;
    }
    Ok(ExitCode::from(u8::from(*dead_letters > 0)))
}
