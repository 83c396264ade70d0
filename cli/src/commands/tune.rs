//! `feedlog tune`: changes the running services, with no restart.

use std::io::{Write, stdout};
use std::process::ExitCode;

use anstream::eprintln;
use feedlog_common::Kafka;
use feedlog_common::program::{ConfigArgs, Usage};
use feedlog_common::tuning::{KNOBS, Knob, PAUSED, RUNNING, Setting, TuneError, Tuner, Tuning};
use feedlog_model::Pipeline;
use serde_json::json;

use crate::live::{REMEMBER, Watcher};
use crate::screen::{print_json, print_table};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  feedlog tune list\n  feedlog tune set workers_max=128 writes=256\n  \
    feedlog tune pause processing coinbase\n  feedlog tune reset")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Only this instance, as `feedlog status` names it
    #[arg(long, global = true, value_name = "NAME")]
    instance: Option<String>,
    /// Print for machines
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    config: ConfigArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show every setting with its value and range (the default)
    #[command(after_help = "Example:\n  feedlog tune list")]
    List,
    /// Change settings
    #[command(after_help = "Example:\n  feedlog tune set workers_max=128 writes=256")]
    Set {
        /// The new values; `feedlog tune list` has the names
        #[arg(required = true, value_name = "NAME=VALUE", value_parser = assignment)]
        settings: Vec<(String, String)>,
    },
    /// Stop reading a feed, or stop storing it
    #[command(after_help = "Example:\n  feedlog tune pause processing coinbase")]
    Pause(Stage),
    /// Undo a pause
    #[command(after_help = "Example:\n  feedlog tune resume processing coinbase")]
    Resume(Stage),
    /// Go back to the pipeline file's values, for the named settings or for all
    #[command(after_help = "Example:\n  feedlog tune reset writes")]
    Reset {
        /// The settings [default: all]
        names: Vec<String>,
    },
}

#[derive(clap::Args)]
struct Stage {
    /// Reading by ingest, or storing by the processors
    #[arg(value_parser = ["capture", "processing"])]
    stage: String,
    /// The feed, as the pipeline file names it
    feed: String,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("write it like writes=64")
}

pub async fn run(Args { action, instance, json, config }: Args) -> anyhow::Result<ExitCode> {
    let pipeline = config.load()?;
    let mut tuner = Tuner::new(&Kafka::new(&pipeline)?)?;
    let setting = |knob, feed, value| Setting { knob, feed, instance: instance.clone(), value };
    let changes = match action.unwrap_or(Action::List) {
        Action::List => Vec::new(),
        Action::Set { settings } => {
            settings.into_iter().map(|(knob, value)| setting(knob, None, value)).collect()
        }
        Action::Pause(Stage { stage, feed }) => vec![setting(stage, Some(feed), PAUSED.into())],
        Action::Resume(Stage { stage, feed }) => vec![setting(stage, Some(feed), RUNNING.into())],
        Action::Reset { names } => {
            names.iter().try_for_each(|name| Knob::named(name).map(drop)).map_err(Usage)?;
            let is_named = |setting: &Setting| names.is_empty() || names.contains(&setting.knob);
            tuner
                .reset(|setting| is_named(setting) && (instance.is_none() || instance == setting.instance))
                .await?;
            Vec::new()
        }
    };
    match tuner.set(&changes).await {
        Err(TuneError::Refused(why)) => return Err(Usage(why).into()),
        outcome => outcome?,
    }
    if let Some(name) = instance.as_deref().filter(|_| !changes.is_empty()) {
        warn_unless_running(&pipeline, name).await?;
    }
    let (settings, costs) = (tuner.list().await?, changes.iter().filter_map(|change| tuner.cost(change)));
    let tuning = Tuning::resolve(&pipeline, &settings, instance.as_deref());
    if json {
        let values =
            KNOBS.iter().filter_map(|knob| Some((knob.name.into(), tuning.value(knob.name, None)?.into())));
        let (values, costs) = (values.collect::<serde_json::Map<_, _>>(), costs.collect::<Vec<_>>());
        print_json(&json!({ "values": values, "settings": settings, "costs": costs }))?;
    } else {
        list(&pipeline, &tuning, &settings)?;
        costs.into_iter().try_for_each(|cost| writeln!(stdout(), "\n{cost}"))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// A setting may wait for its instance, but a misspelt name would change nothing and look like success.
async fn warn_unless_running(pipeline: &Pipeline, name: &str) -> anyhow::Result<()> {
    let Ok(status) = Watcher::new(pipeline, REMEMBER)?.look().await else { return Ok(()) };
    if status.instances.iter().all(|instance| instance.name != name) {
        eprintln!("warning: no running instance is called `{name}`; `feedlog status` lists their names");
    }
    Ok(())
}

fn list(pipeline: &Pipeline, tuning: &Tuning, settings: &[Setting]) -> std::io::Result<()> {
    let mut rows = Vec::new();
    for Knob { name, help, range, per_feed } in KNOBS {
        let feeds = if *per_feed {
            pipeline.feeds.keys().map(|feed| Some(feed.as_str())).collect()
        } else {
            vec![None]
        };
        for feed in feeds {
            let own =
                settings.iter().filter(|setting| setting.knob == *name && setting.feed.as_deref() == feed);
            let tuned =
                own.map(|own| format!("{} on {}", own.value, own.instance.as_deref().unwrap_or("all")));
            let (label, value) =
                (format!("{name} {}", feed.unwrap_or("")), tuning.value(name, feed).unwrap_or_default());
            rows.push(vec![
                label,
                value,
                tuned.collect::<Vec<_>>().join(", "),
                (*range).into(),
                (*help).into(),
            ]);
        }
    }
    print_table(&["setting", "value", "tuned", "range", "meaning"], rows)
}
