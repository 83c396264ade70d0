//! `feedlog init`: writes a pipeline file, from a venue's preset or from sample messages.

mod preset;

use std::fs::OpenOptions;
use std::io::{ErrorKind, Write, stdout};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use feedlog_common::program::Usage;
use feedlog_model::config::{Format, TextEncoding};

use crate::options::encoding;
use crate::sample::draft::{Request, draft};

const DEFAULT_FILE: &str = "feedlog.yaml";

#[derive(clap::Args)]
#[command(
    override_usage = "feedlog init [OPTIONS] <PRESET> <SYMBOL>...\n       feedlog init [OPTIONS] --sample <FILE>",
    after_help = "Examples:\n  feedlog init coinbase BTC-USD ETH-USD\n  feedlog init --sample trades.jsonl"
)]
pub struct Args {
    /// The venue or protocol
    #[arg(required_unless_present = "sample", value_parser = PossibleValuesParser::new(preset::PRESETS.map(|(name, _)| name)))]
    preset: Option<String>,
    /// What to record, as the venue spells it: BTC-USD (coinbase), BTCUSDT (binance, bybit), BTC/USD (kraken),
    /// BTC-USDT (okx)
    #[arg(required_unless_present = "sample", value_name = "SYMBOL", value_delimiter = ',', value_parser = preset::symbol)]
    symbols: Vec<String>,
    /// Record order-book updates too (binance and okx)
    #[arg(long, conflicts_with = "sample")]
    book: bool,
    /// Instead of a preset, draft the file from these messages: JSON Lines, CSV or FIX, compressed or not
    #[arg(long, value_name = "FILE", conflicts_with = "preset")]
    sample: Option<PathBuf>,
    /// The sample's format [default: told from its first lines]
    #[arg(long, conflicts_with = "preset", value_parser = format())]
    format: Option<Format>,
    /// What cannot be told from a CSV sample, as the feed's `csv` key takes it: '{ header: false }'
    #[arg(long, value_name = "SETTINGS", conflicts_with = "preset")]
    csv: Option<String>,
    /// The sample's encoding, if it is not UTF-8
    #[arg(long, conflicts_with = "preset", value_parser = encoding)]
    encoding: Option<TextEncoding>,
    /// The file to write, or - for standard output
    #[arg(long, short, env = "FEEDLOG_CONFIG", default_value = DEFAULT_FILE, value_name = "FILE")]
    config: PathBuf,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
}

fn format() -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(["json", "csv", "fix"])
        .try_map(|name| serde_json::from_value::<Format>(name.into()))
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Args { config, format, csv, encoding, .. } = args;
    let (text, next) = match args.sample {
        Some(file) => {
            // Paths in a pipeline file start at its folder.
            let is_here = config.parent().is_none_or(|folder| folder.as_os_str().is_empty());
            let path = if is_here { file.clone() } else { std::path::absolute(&file)? };
            let test = format!("feedlog test {}", shell_words::quote(&file.to_string_lossy()));
            let csv = csv.map(|settings| settings.trim_matches(['{', '}', ' ', ',']).to_owned());
            let text = draft(&Request { file, format, csv, encoding }, &path).await?;
            let settle = match text.matches("# TODO:").count() {
                0 => String::new(),
                count => format!("settle what is marked TODO ({count}), and "),
            };
            (text, format!("{settle}see its rows with `{test}"))
        }
        None => {
            let text = preset::text(&args.preset.unwrap_or_default(), &args.symbols, args.book)?;
            (text, "record on this machine with `feedlog dev".into())
        }
    };
    if config == Path::new("-") {
        stdout().write_all(text.as_bytes())?;
        return Ok(ExitCode::SUCCESS);
    }
    let name = config.to_string_lossy();
    let file =
        OpenOptions::new().write(true).create(true).truncate(true).create_new(!args.force).open(&config);
    if file.as_ref().is_err_and(|error| error.kind() == ErrorKind::AlreadyExists) {
        return Err(Usage(format!(
            "{name} exists; replace it with --force, or name another file with --config"
        ))
        .into());
    }
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .with_context(|| format!("cannot write {name}"))?;
    let option =
        if name == DEFAULT_FILE { String::new() } else { format!(" --config {}", shell_words::quote(&name)) };
    writeln!(stdout(), "wrote {name}; {next}{option}`")?;
    Ok(ExitCode::SUCCESS)
}
