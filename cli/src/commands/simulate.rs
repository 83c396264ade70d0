//! `feedlog simulate`: the simulated exchange, until interrupted.

use std::net::SocketAddr;
use std::num::{NonZeroU32, NonZeroU64};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::process::ExitCode;

use anstream::{eprintln, println};
use feedlog_common::program::{self, Usage, address};
use feedlog_sandbox::exchange::{Config, Content, Counts, Exchange, Ticks};
use serde_json::json;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  feedlog simulate --rate 5000")]
pub struct Args {
    /// The WebSocket's address. Port 0 takes a free one
    #[arg(long, default_value = "127.0.0.1:9001", value_name = "HOST:PORT", value_parser = address)]
    listen: SocketAddr,
    /// The address of /trades and /counts [default: the WebSocket's port plus one]
    #[arg(long, value_name = "HOST:PORT", value_parser = address)]
    rest: Option<SocketAddr>,
    /// Messages a second
    #[arg(long, default_value = "1000")]
    rate: NonZeroU64,
    /// Publish this many messages and then stay silent
    #[arg(long, value_name = "N")]
    count: Option<u64>,
    /// Messages held for a slow subscriber before it is cancelled
    #[arg(long, default_value_t = 100_000, value_name = "N")]
    buffer: u64,
    /// Play this file, one frame a line, instead of generating ticks
    #[arg(long, value_name = "FILE", conflicts_with_all = ["symbols", "seed", "resume", "missing_history"])]
    recording: Option<PathBuf>,
    /// How many symbols trade
    #[arg(long, default_value = "8", value_name = "N")]
    symbols: NonZeroU32,
    /// Decides the prices, sizes and order of the ticks
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Keep ticks until they are acknowledged, and let a subscription resume after a position
    #[arg(long)]
    resume: bool,
    /// Trade ids that /trades does not have
    #[arg(long, value_name = "FIRST-LAST", value_parser = range)]
    missing_history: Option<RangeInclusive<u64>>,
    /// Print the addresses when ready, and the counts at the end, each as one line of JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let stop = program::stop_on_signal()?;
    let rate = args.rate.get();
    let content = match &args.recording {
        Some(path) => {
            let text = std::fs::read_to_string(path)
                .map_err(|error| Usage(format!("cannot read the recording {}: {error}", path.display())))?;
            let frames = text.lines().filter(|line| !line.is_empty()).map(String::from).collect();
            Content::Recording { frames, rate }
        }
        None => Content::Ticks(Ticks::new(args.seed, args.symbols.get(), rate)),
    };
    let next_port = if args.listen.port() == 0 { 0 } else { args.listen.port().wrapping_add(1) };
    let config = Config {
        limit: args.count,
        buffer: args.buffer,
        resume: args.resume,
        missing_history: args.missing_history,
        listen: args.listen,
        rest_listen: args.rest.unwrap_or(SocketAddr::new(args.listen.ip(), next_port)),
        ..Config::new(content)
    };
    let exchange = Exchange::start(config).await?;
    if args.json {
        println!("{}", json!({ "websocket": exchange.url(), "rest": exchange.rest_url() }));
    } else {
        println!("WebSocket  {}\nREST       {}", exchange.url(), exchange.rest_url());
        match args.recording {
            Some(_) => eprintln!("the recording plays from the first connection on"),
            None => eprintln!(r#"the market opens with the first {{"op":"subscribe"}}"#),
        }
    }

    stop.cancelled().await;
    let counts @ Counts { published, sent, acknowledged, cancelled, .. } = exchange.counts();
    if args.json {
        println!("{}", json!(counts));
    } else {
        println!("published {published}, sent {sent}, acknowledged {acknowledged}, cancelled {cancelled}");
    }
    Ok(ExitCode::SUCCESS)
}

fn range(text: &str) -> Result<RangeInclusive<u64>, &'static str> {
    let range = text.split_once('-').and_then(|(first, last)| Some(first.parse().ok()?..=last.parse().ok()?));
    range.filter(|range| !range.is_empty()).ok_or("expected two trade ids in order, such as 100-199")
}
