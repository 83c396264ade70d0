//! `feedlog query`: stored rows, in time order per key.

use std::io::{IsTerminal, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anstream::eprintln;
use anyhow::Context;
use feedlog_common::program::{self, ConfigArgs, Usage};
use feedlog_job::write::{Column, CsvOptions, Destination, Format, Writer};
use feedlog_processor::query::{Query, Row, TableReader};
use feedlog_transform::{Plan, TableSchema, Value};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::options::{TimeRange, check_table};
use crate::screen::{counted, print_table};

/// A table for people is aligned, and so held in memory, this many rows at a time.
const PAGE_ROWS: usize = 1000;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  feedlog query trades --last 1\n  \
    feedlog query trades --key BTC-USD --from 2027-01-04 --to 2027-01-05 --output day.parquet")]
pub struct Args {
    /// The table, as the pipeline file names it
    table: String,
    /// Only this key; repeat it for several. With several key columns, put commas between their values
    #[arg(long, allow_hyphen_values = true)]
    key: Vec<String>,
    #[command(flatten)]
    range: TimeRange,
    /// Only the latest N rows of each key
    #[arg(long, value_name = "N")]
    last: Option<std::num::NonZeroUsize>,
    /// Write this file, which appears only once it is whole
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// How to write the rows [default: by the ending of --output, else table]
    #[arg(long, value_enum)]
    format: Option<Output>,
    /// The same as --format jsonl
    #[arg(long, conflicts_with = "format")]
    json: bool,
    #[command(flatten)]
    config: ConfigArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    Table,
    Csv,
    Jsonl,
    Parquet,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let pipeline = args.config.load()?;
    check_table(&pipeline, Some(&args.table))?;
    let schemas = Plan::schemas(&pipeline)?;
    let schema = &schemas[pipeline.tables.get_index_of(&args.table).unwrap_or_default()];
    let (from_ns, to_ns) = args.range.checked()?;
    if schema.time.is_none() && from_ns.or(to_ns).is_some() {
        return Err(Usage(format!(
            "the table {} has no `time`, so --from and --to cannot be used",
            schema.name
        ))
        .into());
    }
    let keys = args.key.iter().map(|key| parse_key(schema, key)).collect::<Result<_, _>>()?;
    let query = Query { keys, from_ns, to_ns, last: args.last.map(usize::from) };
    let mut format = args.file_format()?;
    if let Some(Format::Csv(options)) = &mut format {
        options.verbatim = pipeline.tables[&args.table].verbatim;
    }

    let reader = TableReader::open(&pipeline, schema).await?;
    match format {
        None => print(&reader, &query, schema).await?,
        Some(format) => {
            export(&reader, &query, args.output, format, &Column::of_table(&pipeline, schema)).await?
        }
    }
    Ok(ExitCode::SUCCESS)
}

impl Args {
    /// `None` is a table for people.
    fn file_format(&self) -> Result<Option<Format>, Usage> {
        let asked = if self.json { Some(Output::Jsonl) } else { self.format };
        match (asked, &self.output) {
            (None | Some(Output::Table), None) => Ok(None),
            (Some(Output::Table), Some(_)) => Err(Usage("--output writes csv, jsonl or parquet".into())),
            (None, Some(path)) => Format::of_file(path)
                .map(Some)
                .ok_or_else(|| Usage("name the file .csv, .tsv, .jsonl or .parquet, or add --format".into())),
            (Some(Output::Parquet), None) if stdout().is_terminal() => {
                Err(Usage("Parquet is not for a terminal; add --output FILE.parquet".into()))
            }
            (Some(Output::Parquet), _) => Ok(Some(Format::Parquet)),
            (Some(Output::Csv), _) => Ok(Some(Format::Csv(CsvOptions::default()))),
            (Some(Output::Jsonl), _) => Ok(Some(Format::JsonLines)),
        }
    }
}

async fn export(
    reader: &TableReader,
    query: &Query,
    file: Option<PathBuf>,
    format: Format,
    columns: &[Column],
) -> anyhow::Result<()> {
    // Standard output may end on the same terminal, through a pager.
    let progress = if file.is_some() { ProgressBar::no_length() } else { ProgressBar::hidden() }
        .with_style(ProgressStyle::with_template("{spinner} {human_pos} rows")?)
        .with_finish(ProgressFinish::AndClear);
    let destination = file.clone().map_or(Destination::StandardOutput, Destination::File);
    let mut writer = Writer::create(destination, format, columns)?;
    let write = |row: Row| {
        progress.inc(1);
        anyhow::Ok(writer.write(&row)?)
    };
    let Some(file) = file else {
        reader.read(query, write).await?;
        return Ok(writer.finish()?);
    };
    // Ending in good order is what removes the unfinished file.
    let read = program::stop_on_signal()?.run_until_cancelled_owned(reader.read(query, write)).await;
    read.with_context(|| format!("interrupted; {} was not written", file.display()))??;
    writer.finish()?;
    progress.finish_and_clear();
    eprintln!("wrote {} to {}", counted(progress.position(), "row"), file.display());
    Ok(())
}

fn parse_key(schema: &TableSchema, text: &str) -> Result<Row, Usage> {
    if schema.key.is_empty() {
        return Err(Usage(format!("the table {} has no `key`, so --key cannot be used", schema.name)));
    }
    let parse = |(part, &column): (&str, &usize)| {
        let column = &schema.columns[column];
        match Value::parse(part, column.ty) {
            Ok(Value::Null) => Err(Usage(format!("--key has no value for {}", column.name))),
            Ok(value) => Ok(value.into_owned()),
            Err(fault) => Err(Usage(format!("--key, for {}: {fault}", column.name))),
        }
    };
    text.splitn(schema.key.len(), ',').zip(&schema.key).map(parse).collect()
}

async fn print(reader: &TableReader, query: &Query, schema: &TableSchema) -> anyhow::Result<()> {
    let header: Vec<&str> = schema.columns.iter().map(|column| column.name.as_str()).collect();
    let mut page = Vec::new();
    let add = |row: Row| {
        if page.len() == PAGE_ROWS {
            print_table(&header, page.drain(..))?;
        }
        page.push(row.iter().map(Value::to_string).collect());
        anyhow::Ok(())
    };
    reader.read(query, add).await?;
    if page.is_empty() && !query.keys.is_empty() {
        eprintln!("no rows; `feedlog query {} --last 1` shows the keys that have some", schema.name);
    }
    Ok(print_table(&header, page)?)
}
