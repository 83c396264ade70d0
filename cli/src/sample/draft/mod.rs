//! Drafts a pipeline file from a sample: its format, a table for each kind of message, the arrays to walk,
//! each column's type, and the table's key, time and sequence.
//!
//! A guess that could lose or misread data is never made silently. It is left out or marked `TODO`.

mod kinds;
mod names;
mod roles;
mod rows;
mod types;
mod write;

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use feedlog_common::program::Usage;
use feedlog_model::config::{Format, TextEncoding};
use feedlog_model::{CsvLayout, Message, Pipeline};

use super::tree::Tree;
use crate::options::Files;

/// A draft is made from a sample's beginning.
const MOST_MESSAGES: usize = 20_000;
const MOST_BYTES: usize = 16 << 20;
const PROBE: &str = "sample";

pub struct Request {
    pub file: PathBuf,
    pub format: Option<Format>,
    /// The feed's `csv` settings, as what stands between the braces of a YAML mapping.
    pub csv: Option<String>,
    pub encoding: Option<TextEncoding>,
}

/// What was read of a sample.
struct Sample {
    format: Format,
    layout: Option<CsvLayout>,
    messages: Vec<Tree>,
    /// Lines such as a bare `pong`.
    chatter: Vec<String>,
    unreadable: usize,
}

/// The text of a pipeline file whose feed reads `path`.
pub async fn draft(request: &Request, path: &Path) -> anyhow::Result<String> {
    let name = request.file.display();
    if !request.file.is_file() {
        return Err(Usage(format!("the sample {name} is not a file; save some messages in one first")).into());
    }
    let format = match request.format {
        Some(format) => format,
        None if request.csv.is_some() => Format::Csv,
        None => tell_format(request).await?,
    };
    let mut sample =
        Sample { format, layout: None, messages: Vec::new(), chatter: Vec::new(), unreadable: 0 };
    read(request, format, MOST_MESSAGES, |message| sample.add(message)).await.map_err(
        |error| match format {
            Format::Csv if !error.is::<feedlog_model::Problems>() => Usage(format!(
                "{error:#}\nhere, such settings are --csv '{{ KEY: VALUE }}' and --encoding NAME"
            ))
            .into(),
            _ => error,
        },
    )?;
    if sample.messages.len() <= sample.unreadable {
        let fix = match format {
            _ if sample.unreadable == 0 => "it holds no message",
            Format::Json => {
                "most lines are not JSON; put each message on one line, as `jq -c .` does, or give --format"
            }
            _ => "most of it cannot be read; give --format, or --encoding if it is not UTF-8",
        };
        return Err(Usage(format!("cannot draft a pipeline from {name}: {fix}")).into());
    }
    Ok(write::pipeline(request, path, &sample))
}

async fn tell_format(request: &Request) -> anyhow::Result<Format> {
    let (mut first, mut json, mut fix, mut all) = (None, 0, 0, 0);
    let look = |Message { bytes, .. }: &Message<'_>| {
        let is_json = matches!(bytes.trim_ascii_start().first(), Some(b'{' | b'['));
        let is_fix = bytes.windows(5).any(|start| start == b"8=FIX");
        first.get_or_insert(is_json && !is_fix);
        json += usize::from(is_json && serde_json::from_slice::<serde::de::IgnoredAny>(bytes).is_ok());
        fix += usize::from(is_fix);
        all += 1;
    };
    read(request, Format::Raw, 100, look).await?;
    Ok(match first {
        _ if 2 * json > all => Format::Json,
        _ if fix > 0 => Format::Fix,
        Some(true) => Format::Json,
        _ => Format::Csv,
    })
}

async fn read(
    request: &Request,
    format: Format,
    most: usize,
    mut take: impl FnMut(&Message<'_>),
) -> anyhow::Result<()> {
    let csv = request.csv.as_deref().unwrap_or_default();
    let settings =
        format!("feeds: {{ {PROBE}: {{ format: {}, csv: {{ {csv} }} }} }}", serde_json::json!(format));
    let pipeline = Pipeline::parse(&settings, "--csv")?;
    let source =
        Files { files: vec![request.file.clone()], encoding: request.encoding }.source(&pipeline, PROBE)?;
    let (mut count, mut bytes) = (0, 0);
    super::read(&pipeline, PROBE, source, |chunk| {
        Ok(chunk.messages().try_for_each(|message| {
            take(&message);
            (count, bytes) = (count + 1, bytes + message.bytes.len());
            if count < most && bytes < MOST_BYTES {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        }))
    })
    .await
}

impl Sample {
    fn add(&mut self, message: &Message<'_>) {
        let text = str::from_utf8(message.bytes).ok().filter(|_| message.context.refused.is_none());
        let tree = match (self.format, &message.context.csv, text) {
            (Format::Fix, ..) => Tree::fix(message.bytes),
            (_, Some(layout), Some(record)) => {
                self.layout.get_or_insert_with(|| layout.clone());
                Tree::csv(record, layout)
            }
            (.., Some(word)) if kinds::is_chatter(word.trim()) => {
                let is_new = !self.chatter.iter().any(|known| known == word.trim());
                return self.chatter.extend(is_new.then(|| word.trim().to_owned()));
            }
            (.., Some(json)) => Tree::json(json).ok().filter(|tree| !tree.fields().is_empty()),
            (.., None) => None,
        };
        self.unreadable += usize::from(tree.is_none());
        self.messages.extend(tree);
    }
}
