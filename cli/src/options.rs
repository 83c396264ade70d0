//! Arguments that several commands share.

use feedlog_common::program::Usage;
use feedlog_model::config::Period;
use feedlog_model::problem::suggest;
use feedlog_model::{Pipeline, now_ns};
use feedlog_transform::{Type, Value};

#[derive(Debug, Clone, clap::Args)]
pub struct TimeRange {
    /// From this time on: 2027-01-04T09:30:00Z, a date, or how long ago, such as 15m
    #[arg(long, value_name = "TIME", value_parser = time_ns)]
    pub from: Option<i64>,
    /// Up to this time, which is not included
    #[arg(long, value_name = "TIME", value_parser = time_ns)]
    pub to: Option<i64>,
}

impl TimeRange {
    pub fn checked(&self) -> Result<(Option<i64>, Option<i64>), Usage> {
        match (self.from, self.to) {
            (Some(from), Some(to)) if from >= to => Err(Usage("--from must be earlier than --to".into())),
            range => Ok(range),
        }
    }
}

pub fn time_ns(text: &str) -> Result<i64, String> {
    match (Value::parse(text, Type::Timestamp), text.parse()) {
        (Ok(Value::Timestamp(ns)), _) => Ok(ns),
        (_, Ok(Period(ago))) => Ok(now_ns() - ago.as_nanos() as i64),
        _ => Err("write it like 2027-01-04T09:30:00Z, 2027-01-04 or 15m".into()),
    }
}

/// Refuses a table's name, if one is given, that the pipeline does not have.
pub fn check_table(pipeline: &Pipeline, name: Option<&str>) -> Result<(), Usage> {
    check("table", name, pipeline.tables.keys())
}

pub fn check_feed(pipeline: &Pipeline, name: Option<&str>) -> Result<(), Usage> {
    check("feed", name, pipeline.feeds.keys())
}

fn check<'a>(
    kind: &str,
    name: Option<&str>,
    valid: impl Iterator<Item = &'a String> + Clone,
) -> Result<(), Usage> {
    match name {
        Some(name) if !valid.clone().any(|known| known == name) => Err(Usage(format!(
            "the pipeline has no {kind} `{name}`; {}",
            suggest(name, valid.map(String::as_str))
        ))),
        _ => Ok(()),
    }
}
