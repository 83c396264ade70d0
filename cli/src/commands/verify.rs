//! `feedlog verify`: what is missing.

use std::io::{Write, stdout};
use std::process::ExitCode;

use feedlog_common::program::ConfigArgs;
use feedlog_model::config::Period;
use feedlog_processor::verify::{
    Backfill, Behind, Blind, Comparison, Gap, Kind, Overrun, Report, Skipped, Verify,
};
use feedlog_transform::Steps;

use crate::options::{TimeRange, check_table};
use crate::screen::{counted, harmless, log_progress, print_json, unless_unread};

#[derive(clap::Args)]
#[command(after_help = "It exits with 0 if all is complete, and with 1 if not.\n\n\
    Examples:\n  feedlog verify\n  feedlog verify --deep --repair --from 1h\n  \
    feedlog verify --accept blind --to 2027-01-04T06:00:00Z --note \"venue maintenance\"")]
pub struct Args {
    /// Only this table and its feeds
    #[arg(long)]
    table: Option<String>,
    #[command(flatten)]
    range: TimeRange,
    /// Derive the rows from the log again and compare them with the tables
    #[arg(long)]
    deep: bool,
    /// Compare as --deep does, and write what is missing or different
    #[arg(long)]
    repair: bool,
    /// Record the findings of these kinds as known losses: they stay listed and stop alarming
    #[arg(long, value_enum, value_delimiter = ',', value_name = "KIND")]
    accept: Vec<Accept>,
    /// Why they are accepted
    #[arg(long, requires = "accept")]
    note: Option<String>,
    /// How long the processors get to reach the end of the log
    #[arg(long, default_value = "5s")]
    wait: Period,
    /// Print for machines
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    config: ConfigArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Accept {
    All,
    Gaps,
    Unknown,
    Blind,
    Overruns,
    Skipped,
}

impl Accept {
    fn kinds(&self) -> &'static [Kind] {
        match self {
            Self::All => &[Kind::Gaps, Kind::Unknown, Kind::Blind, Kind::Overruns, Kind::Skipped],
            Self::Gaps => &[Kind::Gaps],
            Self::Unknown => &[Kind::Unknown],
            Self::Blind => &[Kind::Blind],
            Self::Overruns => &[Kind::Overruns],
            Self::Skipped => &[Kind::Skipped],
        }
    }
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let pipeline = args.config.load()?;
    check_table(&pipeline, args.table.as_deref())?;
    let (from_ns, to_ns) = args.range.checked()?;
    let accept = args.accept.iter().flat_map(Accept::kinds).copied().collect();
    let Args { table, deep, repair, wait: Period(wait), note, .. } = args;
    let verify = Verify { table, from_ns, to_ns, wait, deep, repair, accept, note: note.unwrap_or_default() };
    let report = verify.run(&pipeline, &Steps::default(), &log_progress()).await?;
    unless_unread(if args.json { print_json(&report) } else { print(&report) })?;
    Ok(ExitCode::from(u8::from(!report.complete)))
}

fn print(report: &Report) -> std::io::Result<()> {
    let mut out = stdout().lock();
    for (label, text) in findings(report) {
        writeln!(out, "{label:12} {}", harmless(&text))?;
    }
    writeln!(out, "{}", verdict(report))
}

fn findings(report: &Report) -> Vec<(&'static str, String)> {
    let mark = |accepted: &bool| if *accepted { " (accepted)" } else { "" };
    let mut lines = Vec::new();
    for Gap { table, key, first, last, from, to, backfill, accepted, .. } in &report.gaps {
        let between = from.zip(*to).map_or(String::new(), |(from, to)| format!(", between {from} and {to}"));
        let backfill = match backfill {
            None => "",
            Some(Backfill::Requested) => "; backfill is requested",
            Some(Backfill::Unavailable) => "; the venue does not have them",
        };
        let numbers = if first == last { first.to_string() } else { format!("{first} to {last}") };
        lines.push(("gap", format!("{table} {key}: {numbers}{between}{backfill}{}", mark(accepted))));
    }
    for Gap { table, key, first, last, to, accepted, .. } in &report.unknown {
        let at = to.map_or(String::new(), |to| format!(" at {to}"));
        let text = format!(
            "{table} {key}: the count went from {first} back to {last}{at}, and `resets` does not say so"
        );
        lines.push(("unknown", text + mark(accepted)));
    }
    for Blind { feed, from, to, ongoing, accepted } in &report.blind {
        let until = if *ongoing { "now".into() } else { to.to_string() };
        lines.push(("blind", format!("{feed}: not captured from {from} to {until}{}", mark(accepted))));
    }
    for feed in &report.never_captured {
        lines.push(("blind", format!("{feed}: there is no record that it was ever captured")));
    }
    for Overrun { feed, partition, first, last, accepted } in &report.overruns {
        let text =
            format!("{feed}: retention deleted offsets {first} to {last} of partition {partition} unread");
        lines.push(("overrun", text + mark(accepted)));
    }
    for Skipped { feed, first, last, from, to, accepted, .. } in &report.skipped {
        let what = match last {
            Some(last) => format!("the counterparty gap-filled messages {first} to {last}"),
            None => format!("a reset destroyed any messages from {first} on"),
        };
        let when = from.map_or(format!("before {to}"), |from| format!("between {from} and {to}"));
        lines.push(("skipped", format!("{feed}: {what}, {when}{}", mark(accepted))));
    }
    for Behind { feed, messages } in &report.behind {
        lines.push((
            "behind",
            format!("{feed}: {messages} messages are in Kafka and not yet stored; does a processor run with this pipeline file?"),
        ));
    }
    if report.dead_letters > 0 {
        lines.push(("dead letters", format!("{} waiting; see `feedlog dlq list`", report.dead_letters)));
    }
    if !report.cleared.is_empty() {
        lines.push((
            "cleared",
            format!(
                "{}, in which the sequences show that nothing was missed",
                counted(report.cleared.len() as u64, "blind interval")
            ),
        ));
    }
    if let Some(Comparison { rows, missing, different, repaired, examples }) = &report.deep {
        lines.extend(examples.iter().map(|example| ("row", example.clone())));
        lines.push((
            "compared",
            format!("{rows} rows: {missing} missing, {different} different, {repaired} repaired"),
        ));
    }
    lines
}

fn verdict(report: &Report) -> String {
    let listed = report.gaps.len()
        + report.unknown.len()
        + report.blind.len()
        + report.overruns.len()
        + report.skipped.len();
    match (report.complete, report.complete_through) {
        (true, Some(time)) if listed > 0 => {
            format!("complete through {time}, apart from the accepted losses")
        }
        (true, Some(time)) => format!("complete through {time}"),
        (false, Some(time)) => format!("NOT complete; all is accounted for only through {time}"),
        (_, None) => "NOT complete".into(),
    }
}
