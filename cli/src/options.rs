//! Arguments that several commands share.

use std::path::PathBuf;
use std::sync::Arc;

use feedlog_common::program::Usage;
use feedlog_feeds::file::{FileSource, STANDARD_INPUT};
use feedlog_model::config::{FileFeed, Period, TextEncoding};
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

#[derive(Debug, clap::Args)]
pub struct Files {
    /// Files or globs, compressed or not, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// The encoding of files that are not UTF-8, if not the feed's
    #[arg(long, value_parser = encoding)]
    pub encoding: Option<TextEncoding>,
}

impl Files {
    /// Reads them in a feed's format. A name that matches no file is a wrong call.
    pub fn source(&self, pipeline: &Pipeline, feed: &str) -> anyhow::Result<Arc<FileSource>> {
        let feed = &pipeline.feeds[feed];
        // Paths in the pipeline file start at its folder, but these start where the user stands.
        let anchor = |path: &PathBuf| match path.to_str() {
            Some(STANDARD_INPUT) => Ok(STANDARD_INPUT.to_owned()),
            _ => std::path::absolute(path).map(|path| path.to_string_lossy().into_owned()),
        };
        let settings = FileFeed {
            path: self.files.iter().map(anchor).collect::<Result<_, _>>()?,
            watch: false,
            encoding: self.encoding.or(feed.file.as_ref().and_then(|file| file.encoding)),
        };
        let source = FileSource::new(pipeline, feed, settings);
        source.find().map_err(|error| Usage(error.to_string()))?;
        Ok(Arc::new(source))
    }
}

pub fn encoding(label: &str) -> Result<TextEncoding, String> {
    label.to_owned().try_into()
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
