//! `feedlog query`: stored rows, in time order per key.

use std::process::ExitCode;

use feedlog_common::program::{ConfigArgs, Usage};
use feedlog_job::write::{Column, CsvOptions, Destination, Format, Writer};
use feedlog_processor::query::{Query, Row, TableReader};
use feedlog_transform::{Plan, TableSchema, Value};

use crate::options::{TimeRange, check_table};
use crate::screen::print_table;

/// A table for people is aligned, and so held in memory, this many rows at a time.
const PAGE_ROWS: usize = 1000;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  feedlog query trades --last 1\n  \
    feedlog query trades --key BTC-USD --from 2027-01-04 --to 2027-01-05 --format parquet > day.parquet")]
pub struct Args {
    table: String,
    /// Only this key; repeat it for several. With several key columns, put commas between their values
    #[arg(long, allow_hyphen_values = true)]
    key: Vec<String>,
    #[command(flatten)]
    range: TimeRange,
    /// Only the latest N rows of each key
    #[arg(long, value_name = "N")]
    last: Option<std::num::NonZeroUsize>,
    #[arg(long, value_enum, default_value = "table")]
    format: Output,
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
    let schemas = Plan::schemas(&pipeline).map_err(|problems| pipeline.problems(problems))?;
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
    let format = match if args.json { Output::Jsonl } else { args.format } {
        Output::Table => None,
        Output::Csv => Some(Format::Csv(CsvOptions {
            verbatim: pipeline.tables[&args.table].verbatim,
            ..Default::default()
        })),
        Output::Jsonl => Some(Format::JsonLines),
        Output::Parquet if std::io::IsTerminal::is_terminal(&std::io::stdout()) => {
            return Err(Usage("Parquet is not for a terminal; add `> FILE.parquet`".into()).into());
        }
        Output::Parquet => Some(Format::Parquet),
    };

    let reader = TableReader::open(&pipeline, schema).await?;
    match format {
        None => print(&reader, &query, schema).await?,
        Some(format) => {
            let mut writer =
                Writer::create(Destination::StandardOutput, format, &Column::of_table(&pipeline, schema))?;
            reader.read(&query, |row| anyhow::Ok(writer.write(&row)?)).await?;
            writer.finish()?;
        }
    }
    Ok(ExitCode::SUCCESS)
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
    Ok(print_table(&header, page)?)
}
