//! `feedlog tail`: a feed's messages or a table's rows as they arrive, without disturbing the processors.

use std::cell::Cell;
use std::io::{Write, stdout};
use std::num::NonZeroU64;
use std::process::ExitCode;

use anstream::eprintln;
use feedlog_common::Kafka;
use feedlog_common::program::{self, ConfigArgs, Usage};
use feedlog_model::problem::suggest;
use feedlog_model::{Message, Pipeline};
use feedlog_processor::tail::{Position, Rows, Tail};
use feedlog_processor::verify::Time;
use feedlog_transform::{JsonRows, Plan, Steps, TableSchema};
use futures::future::try_join_all;
use serde_json::json;

use crate::options::time_ns;
use crate::screen::{harmless, harmless_json};

#[derive(clap::Args)]
#[command(
    after_help = "Rows are derived from Kafka with this pipeline file, so they show before they are stored.\n\n\
    Examples:\n  feedlog tail coinbase\n  feedlog tail trades --from 5m -n 20 --json"
)]
pub struct Args {
    /// A feed, for its messages, or a table, for its rows [default: the only table, or the only feed]
    name: Option<String>,
    /// Show messages even for a table: those of its feeds
    #[arg(long)]
    raw: bool,
    /// Begin with what was received since then: 2027-01-04T09:30:00Z, or how long ago, such as 15m
    #[arg(long, value_name = "TIME", value_parser = time_ns)]
    from: Option<i64>,
    /// Exit after this many lines [default: until Ctrl-C]
    #[arg(long, short = 'n', value_name = "N")]
    count: Option<NonZeroU64>,
    /// Print for machines: a row, or a message with its envelope, as one line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    config: ConfigArgs,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let pipeline = args.config.load()?;
    let schemas = Plan::schemas(&pipeline)?;
    let (feeds, table) = choose(&pipeline, &schemas, &args)?;
    let (kafka, stop) = (Kafka::new(&pipeline)?, program::stop_on_signal()?);
    let out = Output { left: Cell::new(args.count.map_or(u64::MAX, u64::from)), json: args.json };
    let shape = table.map(|table| (&schemas[table], schemas[table].json_rows()));
    let follow = async |feed: &String| {
        let mut rows = table.map(|table| Rows::new(&kafka, &Steps::default(), table)).transpose()?;
        let mut tail = Tail::open(&kafka, feed, args.from).await?;
        tail.follow(|message, position| {
            match rows.as_mut().zip(shape.as_ref()) {
                Some((rows, shape)) => out.rows(rows, shape, message, position)?,
                None => out.message(message, position)?,
            }
            anyhow::Ok(out.left.get() > 0)
        })
        .await?;
        stop.cancel();
        anyhow::Ok(())
    };
    stop.run_until_cancelled(try_join_all(feeds.iter().map(follow))).await.transpose()?;
    Ok(ExitCode::SUCCESS)
}

/// The feeds to follow, and the position of the table whose rows are wanted.
fn choose(
    pipeline: &Pipeline,
    schemas: &[TableSchema],
    args: &Args,
) -> Result<(Vec<String>, Option<usize>), Usage> {
    let (tables, feeds) = (pipeline.tables.keys(), pipeline.feeds.keys());
    let names = tables.clone().chain(feeds.clone()).map(String::as_str);
    let only =
        (tables.len() == 1).then(|| tables.last()).or((feeds.len() == 1).then(|| feeds.last())).flatten();
    let Some(name) = args.name.as_ref().or(only) else {
        return Err(Usage(format!("name a table or a feed: {}", names.collect::<Vec<_>>().join(", "))));
    };
    match (pipeline.tables.get_index_of(name), pipeline.feeds.contains_key(name)) {
        (None, false) => {
            Err(Usage(format!("the pipeline has no table or feed `{name}`; {}", suggest(name, names))))
        }
        (table, true) if table.is_none() || args.raw => Ok((vec![name.clone()], None)),
        (table, _) => {
            Ok((feedlog_processor::feeds_filling(pipeline, schemas, Some(name)), table.filter(|_| !args.raw)))
        }
    }
}

struct Output {
    /// Lines still to print.
    left: Cell<u64>,
    json: bool,
}

impl Output {
    fn line(&self, text: &str) -> std::io::Result<()> {
        let Some(left) = self.left.get().checked_sub(1) else { return Ok(()) };
        self.left.set(left);
        writeln!(stdout(), "{text}")
    }

    fn message(
        &self,
        message: &Message<'_>,
        Position { partition, offset }: Position,
    ) -> std::io::Result<()> {
        let text = String::from_utf8_lossy(message.bytes);
        if !self.json {
            return self.line(&harmless(&text));
        }
        let (context, id, received) = (message.context, message.id.to_string(), Time(message.received_ns));
        let all = json!({
            "feed": context.feed, "partition": partition, "offset": offset, "id": id, "received": received,
            "refused": context.refused, "message": text,
        });
        self.line(&harmless_json(&all.to_string()))
    }

    fn rows(
        &self,
        rows: &mut Rows,
        (schema, json): &(&TableSchema, JsonRows),
        message: &Message<'_>,
        at: Position,
    ) -> std::io::Result<()> {
        let names = || schema.columns.iter().map(|column| &column.name);
        let mut lines = Vec::new();
        rows.of(message, |row| match row {
            Ok(values) if self.json => {
                let mut line = Vec::new();
                json.write(values, &mut line);
                lines.push(harmless_json(&String::from_utf8_lossy(&line)));
            }
            Ok(values) => {
                let cells: Vec<_> =
                    names().zip(values).map(|(name, value)| format!("{name}={value}")).collect();
                lines.push(harmless(&cells.join("  ")));
            }
            Err(reject) => {
                let place =
                    format!("{}, partition {}, offset {}", message.context.feed, at.partition, at.offset);
                eprintln!("rejected: {place}: {}", harmless(&reject.to_string()));
            }
        });
        lines.iter().try_for_each(|line| self.line(line))
    }
}
