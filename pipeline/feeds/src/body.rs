//! Cuts an HTTP body into messages: one, JSON Lines, or CSV records.

use std::sync::Arc;

use feedlog_model::config::{Csv, Feed, Format};
use feedlog_model::csv::{Ambiguity, Framer, detect};
use feedlog_model::{Context, MessageId, now_ns};

use crate::batch::Batch;
use crate::{Closed, Link, READ_BYTES, Receipt};

/// How much of a CSV body decides its layout.
const SAMPLE_BYTES: usize = 256 << 10;

/// What a feed's settings say about its bodies.
#[derive(Debug, Clone)]
pub(crate) struct BodyFormat {
    csv: Option<Csv>,
}

impl BodyFormat {
    pub fn of(feed: &Feed) -> Self {
        Self { csv: (feed.format == Format::Csv).then(|| feed.csv.clone()) }
    }

    /// Whether a body of this `Content-Type` holds many messages.
    pub fn is_many(&self, content_type: &str) -> bool {
        let essence = content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
        self.csv.is_some()
            || essence.ends_with("ndjson")
            || essence.ends_with("jsonl")
            || essence.ends_with("jsonlines")
    }

    pub fn cut<'a>(
        &self,
        bytes: &'a [u8],
        many: bool,
        context: &Arc<Context>,
    ) -> Result<Body<'a>, Ambiguity> {
        let mut body = Body { bytes, many, last_header_line: 0, context: context.clone() };
        if many {
            body.bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        }
        if let Some(csv) = &self.csv {
            let whole_lines =
                body.bytes.get(..SAMPLE_BYTES).and_then(|sample| memchr::memrchr(b'\n', sample));
            let beginning = detect(&body.bytes[..whole_lines.unwrap_or(body.bytes.len())], csv)?;
            body.last_header_line = beginning.last_header_line;
            body.context = Arc::new(Context { csv: Some(beginning.layout), ..Context::clone(context) });
        }
        Ok(body)
    }
}

pub(crate) struct Body<'a> {
    bytes: &'a [u8],
    many: bool,
    last_header_line: u64,
    pub context: Arc<Context>,
}

pub(crate) struct Record<'a> {
    /// Only the beginning, if it is oversize.
    pub bytes: &'a [u8],
    /// From 1.
    pub line: u64,
    pub oversize: bool,
}

impl<'a> Body<'a> {
    /// The records, a read's worth at a time, so that a body of tiny ones needs no large index.
    pub fn records(&self, limit_bytes: usize) -> impl Iterator<Item = Vec<Record<'a>>> + use<'a> {
        let Self { bytes, many, last_header_line, .. } = *self;
        let mut framer = Framer::new(self.context.csv.as_ref().map(|layout| layout.delimiter), limit_bytes);
        let (mut done, mut end, mut continued) = (0, 0, false);
        std::iter::from_fn(move || {
            if end == bytes.len() {
                return None;
            } else if !many {
                end = bytes.len();
                return Some(vec![Record { bytes, line: 1, oversize: bytes.len() > limit_bytes }]);
            }
            end = bytes.len().min(end + READ_BYTES.max(end - done));
            let (text, mut records) = (&bytes[done..end], Vec::new());
            done += framer.frame(text, end == bytes.len(), |frame| {
                let oversize = !frame.ends_record || frame.range.len() > limit_bytes;
                if !std::mem::replace(&mut continued, !frame.ends_record) && frame.line > last_header_line {
                    records.push(Record { bytes: &text[frame.range], line: frame.line, oversize });
                }
            });
            Some(records)
        })
    }

    /// Sends every record under the `id` of its line, and returns the receipt that covers them.
    pub async fn send(
        &self,
        link: &Link,
        mut id: impl FnMut(u64) -> MessageId,
    ) -> Result<Option<Receipt>, Closed> {
        let (received_ns, mut receipt) = (now_ns(), None);
        for records in self.records(link.host.max_message_bytes) {
            let mut batch =
                Batch::new(&self.context, received_ns, records.iter().map(|record| record.bytes.len()).sum());
            for Record { bytes, line, oversize } in records {
                match oversize {
                    true => batch.refuse(id(line), bytes, link.too_large()),
                    false => batch.push(id(line), bytes),
                }
            }
            receipt = batch.send(&link.outlet).await?.or(receipt);
        }
        Ok(receipt)
    }
}
