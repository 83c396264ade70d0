//! `feedlog dlq`: the dead letters.

use std::collections::BTreeMap;
use std::io::{Write, stdout};
use std::process::ExitCode;

use feedlog_common::Kafka;
use feedlog_common::program::{ConfigArgs, Usage};
use feedlog_model::Pipeline;
use feedlog_processor::dlq::{DeadLetters, Letter, Note, Redriven};
use feedlog_processor::verify::Time;
use feedlog_transform::Steps;
use serde_json::json;

use crate::options::{check_feed, check_table};
use crate::screen::{counted, harmless, log_progress, print_json, print_table};

/// How much of an id is shown. Any unambiguous start of an id names it.
const SHORT_ID: usize = 12;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  feedlog dlq list\n  feedlog dlq show 3fa85f64\n  \
    feedlog dlq redrive --table trades\n  feedlog dlq drop --kind malformed")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// Print for machines
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    config: ConfigArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Count the dead letters, grouped by reason
    #[command(after_help = "Example:\n  feedlog dlq list --table trades")]
    List(Choice),
    /// Show dead letters with their messages
    #[command(after_help = "Example:\n  feedlog dlq show 3fa85f64")]
    Show(Choice),
    /// Process their messages again with today's pipeline file, and delete those that now succeed
    #[command(after_help = "Example:\n  feedlog dlq redrive --table trades")]
    Redrive(Choice),
    /// Delete dead letters without storing them
    #[command(after_help = "Example:\n  feedlog dlq drop --kind malformed")]
    Drop(Choice),
}

#[derive(clap::Args)]
struct Choice {
    /// Only these dead letters. The start of an id is enough
    ids: Vec<String>,
    /// Only those of this feed
    #[arg(long)]
    feed: Option<String>,
    /// Only those of this table
    #[arg(long)]
    table: Option<String>,
    /// Only those of this kind, as `dlq list` shows it
    #[arg(long)]
    kind: Option<String>,
    /// All of them. Only `drop` needs to be told so
    #[arg(long)]
    all: bool,
}

impl Choice {
    fn apply(&self, pipeline: &Pipeline, letters: &[Letter]) -> Result<Vec<Letter>, Usage> {
        // A misspelt name must not pass for "no dead letters". One that has left the file may still have some.
        let notes = || letters.iter().map(|letter| &letter.note);
        check_feed(pipeline, self.feed.as_deref().filter(|feed| notes().all(|note| note.feed != *feed)))?;
        check_table(
            pipeline,
            self.table.as_deref().filter(|_| notes().all(|note| note.table != self.table)),
        )?;
        for id in &self.ids {
            match letters.iter().filter(|letter| letter.id.starts_with(id)).count() {
                1 => {}
                0 => return Err(Usage(format!("there is no dead letter {id}; see `feedlog dlq list`"))),
                count => {
                    return Err(Usage(format!("{count} dead letters start with {id}; give more of the id")));
                }
            }
        }
        let is_chosen = |Letter { id, note, .. }: &&Letter| {
            (self.ids.is_empty() || self.ids.iter().any(|start| id.starts_with(start)))
                && self.feed.as_ref().is_none_or(|feed| *feed == note.feed)
                && (self.table.is_none() || self.table == note.table)
                && self.kind.as_ref().is_none_or(|kind| *kind == note.kind)
        };
        Ok(letters.iter().filter(is_chosen).cloned().collect())
    }

    fn is_blank(&self) -> bool {
        !self.all
            && self.ids.is_empty()
            && [&self.feed, &self.table, &self.kind].iter().all(|only| only.is_none())
    }
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (Action::List(choice) | Action::Show(choice) | Action::Redrive(choice) | Action::Drop(choice)) =
        &args.action;
    if matches!(args.action, Action::Drop(_)) && choice.is_blank() {
        return Err(
            Usage("say which dead letters to drop: ids, --feed, --table, --kind or --all".into()).into()
        );
    }
    let pipeline = args.config.load()?;
    let mut waiting = DeadLetters::read(&Kafka::new(&pipeline)?).await?;
    let chosen = choice.apply(&pipeline, &waiting.letters)?;
    match args.action {
        Action::List(_) => list(&chosen, args.json)?,
        Action::Show(_) if chosen.is_empty() && !args.json => list(&chosen, false)?,
        Action::Show(_) => {
            waiting
                .each_message(&chosen, |letter, message| anyhow::Ok(show(letter, message, args.json)?))
                .await?
        }
        Action::Redrive(_) => {
            let redriven = waiting.redrive(&chosen, &Steps::default(), &log_progress()).await?;
            let Redriven { resolved, still_failing } = redriven;
            match args.json {
                true => print_json(&redriven)?,
                false => writeln!(
                    stdout(),
                    "{} resolved, {still_failing} still failing",
                    counted(resolved, "dead letter")
                )?,
            }
            return Ok(ExitCode::from(u8::from(still_failing > 0)));
        }
        Action::Drop(_) => {
            waiting.delete(&chosen).await?;
            match args.json {
                true => print_json(&json!({ "dropped": chosen.len() }))?,
                false => writeln!(stdout(), "dropped {}", counted(chosen.len() as u64, "dead letter"))?,
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn list(letters: &[Letter], as_json: bool) -> std::io::Result<()> {
    let mut groups = BTreeMap::<_, Vec<&Letter>>::new();
    for letter @ Letter { note, .. } in letters {
        groups.entry((&note.feed, &note.table, &note.column, &note.kind)).or_default().push(letter);
    }
    if as_json {
        let groups = groups.iter().map(|((feed, table, column, kind), letters)| {
            let ids: Vec<&str> = letters.iter().map(|letter| letter.id.as_str()).collect();
            let (count, reason) = (ids.len(), &letters[0].note.reason);
            json!({ "feed": feed, "table": table, "column": column, "kind": kind, "count": count, "reason": reason, "ids": ids })
        });
        return print_json(&json!({ "count": letters.len(), "groups": groups.collect::<Vec<_>>() }));
    }
    if letters.is_empty() {
        return writeln!(stdout(), "no dead letters");
    }
    let rows = groups.into_values().map(|letters| {
        let Letter { id, note, .. } = letters[0].clone();
        let [table, column] = [note.table, note.column].map(|name| name.unwrap_or("-".into()));
        vec![
            letters.len().to_string(),
            note.feed,
            table,
            column,
            note.kind,
            id.chars().take(SHORT_ID).collect(),
            note.reason,
        ]
    });
    print_table(&["count", "feed", "table", "column", "kind", "first", "its reason"], rows)
}

fn show(letter: &Letter, message: &[u8], as_json: bool) -> std::io::Result<()> {
    let message = String::from_utf8_lossy(message);
    if as_json {
        let mut all = json!(letter);
        all["message"] = json!(message);
        return print_json(&all);
    }
    let Note { feed, table, element, column, kind, reason, more, origin, received_ns, source, .. } =
        &letter.note;
    let lines = [
        ("id", Some(letter.id.clone())),
        ("feed", Some(feed.clone())),
        ("source", Some(source.clone())),
        ("received", Some(Time(*received_ns).to_string())),
        (
            "origin",
            Some(format!("{}, partition {}, offset {}", origin.topic, origin.partition, origin.offset)),
        ),
        ("table", table.as_ref().map(|table| format!("{table}, element {element}"))),
        ("column", column.clone()),
        ("reason", Some(format!("{kind}: {reason}"))),
        ("also", (*more > 0).then(|| format!("{more} further elements of this message"))),
        ("message", Some(message.into_owned())),
    ];
    let mut out = stdout().lock();
    for (label, text) in lines.iter().filter_map(|(label, text)| Some((label, text.as_ref()?))) {
        writeln!(out, "{label:9} {}", harmless(text))?;
    }
    writeln!(out)
}
