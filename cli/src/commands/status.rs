//! `feedlog status`: the running pipeline, once.

use std::io::{Write, stdout};
use std::process::ExitCode;

use feedlog_common::program::ConfigArgs;

use crate::live::{REMEMBER, Watcher, text};
use crate::screen::{print_json, unless_unread};

#[derive(clap::Args)]
#[command(
    after_help = "It needs only Kafka, and exits with 0 whenever Kafka answers, unless --check is given.\n\n\
    Examples:\n  feedlog status\n  feedlog status --json | jq .lag_seconds"
)]
pub struct Args {
    /// Exit with 1 if there is any trouble
    #[arg(long)]
    check: bool,
    /// Print for machines
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    config: ConfigArgs,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let status = Watcher::new(&args.config.load()?, REMEMBER)?.look().await?;
    unless_unread(if args.json {
        print_json(&status)
    } else {
        let mut lines = text::verdict(&status).into_iter().chain(text::tables(&status));
        lines.try_for_each(|(_, line)| writeln!(stdout(), "{line}"))
    })?;
    Ok(ExitCode::from(u8::from(args.check && !status.troubles.is_empty())))
}
