//! `feedlog init`: writes a pipeline file from a preset.
//!
//! A preset is a pipeline file with two additions. `<<…>>` is repeated, quoted, for each symbol, with
//! `SYMBOL`, `symbol` or `Symbol` standing for it in upper case, in lower case or as given. The lines
//! from `#<book` to `#>` are written only with `--book`.

use std::fs::OpenOptions;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use clap::builder::PossibleValuesParser;
use feedlog_common::program::Usage;

const PRESETS: [(&str, &str); 6] = [
    ("coinbase", include_str!("../../presets/coinbase.yaml")),
    ("binance", include_str!("../../presets/binance.yaml")),
    ("kraken", include_str!("../../presets/kraken.yaml")),
    ("okx", include_str!("../../presets/okx.yaml")),
    ("bybit", include_str!("../../presets/bybit.yaml")),
    ("fix", include_str!("../../presets/fix.yaml")),
];
const BOOK_START: &str = "#<book";
const BOOK_END: &str = "#>";
const DEFAULT_FILE: &str = "feedlog.yaml";

#[derive(clap::Args)]
pub struct Args {
    /// The venue or protocol
    #[arg(value_parser = PossibleValuesParser::new(PRESETS.map(|(name, _)| name)))]
    preset: String,
    /// What to record, as the venue spells it: BTC-USD (coinbase), BTCUSDT (binance, bybit), BTC/USD (kraken),
    /// BTC-USDT (okx)
    #[arg(required = true, value_name = "SYMBOL", value_delimiter = ',', value_parser = symbol)]
    symbols: Vec<String>,
    /// Record order-book updates too (binance and okx)
    #[arg(long)]
    book: bool,
    /// The file to write, or - for standard output
    #[arg(long, short, env = "FEEDLOG_CONFIG", default_value = DEFAULT_FILE, value_name = "FILE")]
    config: PathBuf,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (_, preset) = PRESETS.iter().find(|(name, _)| *name == args.preset).context("no such preset")?;
    if args.book && !preset.contains(BOOK_START) {
        let with_book: Vec<_> = PRESETS.iter().filter(|(_, text)| text.contains(BOOK_START)).map(|(name, _)| *name).collect();
        return Err(Usage(format!("--book is for the presets {}", with_book.join(" and "))).into());
    }
    let text = fill(preset, &args.symbols, args.book);
    if args.config == Path::new("-") {
        std::io::stdout().write_all(text.as_bytes())?;
        return Ok(ExitCode::SUCCESS);
    }
    let name = args.config.to_string_lossy();
    let file = OpenOptions::new().write(true).create(true).truncate(true).create_new(!args.force).open(&args.config);
    if file.as_ref().is_err_and(|error| error.kind() == ErrorKind::AlreadyExists) {
        return Err(Usage(format!("{name} exists; replace it with --force, or name another file with --config")).into());
    }
    file.and_then(|mut file| file.write_all(text.as_bytes())).with_context(|| format!("cannot write {name}"))?;
    let option = if name == DEFAULT_FILE { String::new() } else { format!(" --config {}", shell_words::quote(&name)) };
    println!("wrote {name}; record on this machine with `feedlog dev{option}`");
    Ok(ExitCode::SUCCESS)
}

fn symbol(text: &str) -> Result<String, &'static str> {
    let fits = !text.trim().is_empty() && !text.contains(char::is_control);
    fits.then(|| text.trim().to_owned()).ok_or("a symbol cannot be empty or hold a control character")
}

fn fill(preset: &str, symbols: &[String], book: bool) -> String {
    let (mut text, mut in_book) = (String::new(), false);
    for line in preset.lines() {
        if line == BOOK_START || line == BOOK_END {
            in_book = line == BOOK_START;
        } else if book || !in_book {
            let list = line.split_once("<<").and_then(|(before, rest)| Some((before, rest.split_once(">>")?)));
            match list {
                Some((before, (pattern, after))) => text.extend([before, &spell_out(pattern, symbols), after]),
                None => text += line,
            }
            text.push('\n');
        }
    }
    text
}

/// The elements of a YAML list, each once. A JSON string is a YAML one, and `$${` is a literal `${`.
fn spell_out(pattern: &str, symbols: &[String]) -> String {
    let mut elements: Vec<String> = Vec::new();
    for symbol in symbols {
        let cases = [("SYMBOL", symbol.to_uppercase()), ("symbol", symbol.to_lowercase()), ("Symbol", symbol.clone())];
        let filled = cases.iter().find(|(mark, _)| pattern.contains(mark)).map(|(mark, case)| pattern.replace(mark, case));
        let element = serde_json::Value::from(filled).to_string().replace("${", "$${");
        if !elements.contains(&element) {
            elements.push(element);
        }
    }
    elements.join(", ")
}
