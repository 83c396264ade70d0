//! `feedlog test`: the rows and rejections that sample messages give, with no servers.

use std::io::{Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use feedlog_common::program::{FileArgs, Usage};
use feedlog_model::Pipeline;
use feedlog_transform::{JsonRows, TableSchema, Value};
use serde_json::json;
use serde_json::value::RawValue;

use crate::options::{Files, check_feed};
use crate::sample::expected::Expected;
use crate::sample::trial::{Clash, Counts, Outcome, Trial};
use crate::screen::{counted, harmless, print_json, print_table, unless_unread};

#[derive(clap::Args)]
#[command(
    after_help = "It exits with 1 if there is no row, a rejection, or two different rows with one identity. With \
    --expect,\nrows and rejections are a fault only where they differ from the file's. $received is 2000-01-01 here.\n\n\
    Examples:\n  feedlog test sample.jsonl\n  feedlog test sample.jsonl --json > expected.jsonl\n  \
    feedlog test sample.jsonl --expect expected.jsonl"
)]
pub struct Args {
    #[command(flatten)]
    files: Files,
    /// The feed that the messages are from [default: the only feed]
    #[arg(long)]
    feed: Option<String>,
    /// Compare with a file that --json wrote
    #[arg(long, value_name = "FILE")]
    expect: Option<PathBuf>,
    /// How many of each table's rows, and of each kind of fault, to show
    #[arg(long, short = 'n', value_name = "N", default_value_t = 10)]
    show: usize,
    /// Print every row, rejection and clash as a line of JSON; the rest goes to standard error
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    config: FileArgs,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let pipeline = args.config.load()?;
    let feed = choose_feed(&pipeline, args.feed.as_deref())?;
    let mut expected = args.expect.as_deref().map(Expected::read).transpose()?;
    let trial = Trial::new(&pipeline, feed, args.files.source(&pipeline, feed)?)?;
    let tables = trial.plan.tables();
    let mut shown = Shown { most: args.show, rows: vec![Vec::new(); tables.len()], ..Shown::default() };
    let json: Vec<_> = tables.iter().map(TableSchema::json_rows).collect();
    let take = |outcome: Outcome| {
        if args.json || expected.is_some() {
            let line = json_line(&outcome, tables, &json)?;
            expected.iter_mut().try_for_each(|expected| expected.found(line.get()))?;
            args.json.then(|| print_json(&line)).transpose()?;
        }
        shown.add(outcome);
        Ok(())
    };
    let counts = trial.run(take).await?;

    let mut lines = Vec::new();
    if !args.json {
        unless_unread(shown.print_rows(tables, feed, &counts))?;
        lines.extend(shown.rejected.into_iter().chain(shown.clashes));
    }
    let differences = expected.as_ref().map(Expected::differences);
    let listed = differences.iter().flatten().take(args.show);
    lines.extend(listed.map(|(label, line)| format!("{label}: {line}")));
    lines.push(summary(&counts));
    lines.extend(differences.as_ref().zip(args.expect).map(|(differences, file)| match differences.len() {
        0 => format!("the same as {}", file.display()),
        count => format!("differences from {}: {count}", file.display()),
    }));
    let mut out: Box<dyn Write> = if args.json { Box::new(std::io::stderr()) } else { Box::new(stdout()) };
    unless_unread(lines.iter().try_for_each(|line| writeln!(out, "{}", harmless(line))))?;

    let is_clean = counts.rejected == 0 && counts.rows.iter().any(|rows| *rows > 0);
    let passes = counts.clashes == 0 && differences.map_or(is_clean, |differences| differences.is_empty());
    Ok(ExitCode::from(u8::from(!passes)))
}

fn choose_feed<'a>(pipeline: &'a Pipeline, named: Option<&'a str>) -> Result<&'a str, Usage> {
    check_feed(pipeline, named)?;
    match (named, &pipeline.feeds.keys().map(String::as_str).collect::<Vec<_>>()[..]) {
        (Some(feed), _) | (None, &[feed]) => Ok(feed),
        (None, all) => {
            Err(Usage(format!("say with --feed which feed the messages are from: {}", all.join(", "))))
        }
    }
}

fn json_line(outcome: &Outcome, tables: &[TableSchema], json: &[JsonRows]) -> anyhow::Result<Box<RawValue>> {
    Ok(RawValue::from_string(match outcome {
        Outcome::Row { table, values } => {
            let (name, mut row) = (&tables[*table].name, Vec::new());
            json[*table].write(values, &mut row);
            format!(r#"{{"table":{},"row":{}}}"#, json!(name), String::from_utf8(row)?.trim_end())
        }
        Outcome::Rejected(rejected) => json!({ "rejected": rejected }).to_string(),
        Outcome::Clash(clash) => json!({ "clash": clash }).to_string(),
    })?)
}

fn summary(counts: &Counts) -> String {
    let Counts { messages, rows, repeats, unmatched, rejected, clashes } = counts;
    let mut text = format!(
        "{} gave {}, {rejected} rejected",
        counted(*messages, "message"),
        counted(rows.iter().sum(), "row")
    );
    let notes = [
        (unmatched, "messages that no table takes"),
        (repeats, "repeats, which add no stored row"),
        (clashes, "rows that would overwrite a different one"),
    ];
    text.extend(
        notes.iter().filter(|(count, _)| **count > 0).map(|(count, what)| format!("; {what}: {count}")),
    );
    text
}

/// The first few of everything.
#[derive(Default)]
struct Shown {
    most: usize,
    /// By table.
    rows: Vec<Vec<Vec<String>>>,
    rejected: Vec<String>,
    clashes: Vec<String>,
}

impl Shown {
    fn add(&mut self, outcome: Outcome) {
        match outcome {
            Outcome::Row { table, values } if self.rows[table].len() < self.most => {
                self.rows[table].push(values.iter().map(Value::to_string).collect());
            }
            Outcome::Rejected(rejected) if self.rejected.len() < self.most => {
                let table = rejected.table.as_ref().map_or(String::new(), |table| format!(" by {table}"));
                self.rejected.push(format!("rejected{table}: {rejected}"));
            }
            Outcome::Clash(Clash { table, lines, identity, columns }) if self.clashes.len() < self.most => {
                let [first, second] = lines.map(Option::unwrap_or_default);
                self.clashes.push(format!(
                    "clash in {table}: lines {first} and {second} share the identity {} and differ in {}; \
                     add what tells them apart to `id`",
                    identity.join(" "),
                    columns.join(", ")
                ));
            }
            _ => {}
        }
    }

    fn print_rows(&mut self, tables: &[TableSchema], feed: &str, counts: &Counts) -> std::io::Result<()> {
        for ((schema, rows), count) in tables.iter().zip(self.rows.drain(..)).zip(&counts.rows) {
            if schema.feeds.iter().any(|filling| filling == feed) {
                writeln!(stdout(), "{}: {}", schema.name, counted(*count, "row"))?;
                if !rows.is_empty() {
                    print_table(&Vec::from_iter(schema.columns.iter().map(|column| &column.name)), rows)?;
                }
                writeln!(stdout())?;
            }
        }
        Ok(())
    }
}
