//! The one header of a Kafka record: a stored format.
//!
//! A version byte is followed by fields, each a tag byte, a varint length and that many bytes. A reader
//! skips tags that it does not know. The id and the receive time come first; the rest is the context,
//! which a writer encodes and a reader decodes once for all the messages that share it.

use std::sync::Arc;

use integer_encoding::VarInt;

use crate::{Context, CsvLayout, MessageId, Origin};

/// The header's name.
pub const NAME: &str = "feedlog";
const VERSION: u8 = 1;

const ID: u8 = 1;
const RECEIVED: u8 = 2;
const HOST: u8 = 3;
const SOURCE: u8 = 4;
const SUBFLOW: u8 = 5;
const LEG: u8 = 6;
const LOAD: u8 = 7;
const BACKFILL_TABLE: u8 = 8;
const BACKFILL_KEY: u8 = 9;
const CSV_DIALECT: u8 = 10;
const CSV_NAME: u8 = 11;
const REFUSED: u8 = 12;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum HeaderError {
    #[error("the record has format version {0}, which is newer than this release reads; upgrade feedlog")]
    Newer(u8),
    #[error("the record's `feedlog` header is damaged")]
    Damaged,
}

fn put(out: &mut Vec<u8>, tag: u8, value: &[u8]) {
    let mut length = [0; 10];
    let used = value.len().encode_var(&mut length);
    out.push(tag);
    out.extend_from_slice(&length[..used]);
    out.extend_from_slice(value);
}

fn take<'a>(rest: &mut &'a [u8]) -> Option<(u8, &'a [u8])> {
    let (&tag, after) = rest.split_first()?;
    let (length, used) = usize::decode_var(after)?;
    let (value, after) = after[used..].split_at_checked(length)?;
    *rest = after;
    Some((tag, value))
}

/// Writes the headers of messages that share a context. The feed's name is left out: the topic says it.
#[derive(Debug)]
pub struct Encoder {
    context: Vec<u8>,
    header: Vec<u8>,
}

impl Encoder {
    pub fn new(context: &Context) -> Self {
        let mut out = Vec::new();
        for (tag, text) in [(HOST, &context.host), (SOURCE, &context.source)] {
            if !text.is_empty() {
                put(&mut out, tag, text.as_bytes());
            }
        }
        for (tag, number) in [(SUBFLOW, context.subflow), (LEG, context.leg)] {
            if number != 0 {
                put(&mut out, tag, &number.to_be_bytes());
            }
        }
        match &context.origin {
            Origin::Live => {}
            Origin::Load => put(&mut out, LOAD, &[]),
            Origin::Backfill { table, key } => {
                put(&mut out, BACKFILL_TABLE, table.as_bytes());
                key.iter().for_each(|part| put(&mut out, BACKFILL_KEY, part.as_bytes()));
            }
        }
        if let Some(csv) = &context.csv {
            let decimal_comma = csv.decimal_comma.map_or(0, |comma| 1 + u8::from(comma));
            put(&mut out, CSV_DIALECT, &[csv.delimiter, decimal_comma, csv.trim.into()]);
            csv.names.iter().for_each(|name| put(&mut out, CSV_NAME, name.as_bytes()));
        }
        if let Some(reason) = &context.refused {
            put(&mut out, REFUSED, reason.as_bytes());
        }
        Self { context: out, header: Vec::new() }
    }

    pub fn encode(&mut self, id: MessageId, received_ns: i64) -> &[u8] {
        self.header.clear();
        self.header.push(VERSION);
        put(&mut self.header, ID, id.as_bytes());
        put(&mut self.header, RECEIVED, &received_ns.to_be_bytes());
        self.header.extend_from_slice(&self.context);
        &self.header
    }
}

/// Reads the headers of one feed's records.
#[derive(Debug)]
pub struct Decoder {
    feed: String,
    /// The latest contexts with their encoding, since legs and sub-flows take turns in a partition.
    recent: Vec<(Vec<u8>, Arc<Context>)>,
}

impl Decoder {
    const RECENT: usize = 8;

    pub fn new(feed: &str) -> Self {
        Self { feed: feed.to_owned(), recent: Vec::new() }
    }

    /// The id, the receive time in nanoseconds and the context.
    pub fn decode(&mut self, header: &[u8]) -> Result<(MessageId, i64, &Arc<Context>), HeaderError> {
        match header.split_first() {
            Some((&VERSION, fields)) => self.decode_fields(fields).ok_or(HeaderError::Damaged),
            Some((&version, _)) if version > VERSION => Err(HeaderError::Newer(version)),
            _ => Err(HeaderError::Damaged),
        }
    }

    fn decode_fields(&mut self, mut rest: &[u8]) -> Option<(MessageId, i64, &Arc<Context>)> {
        let ((ID, id), (RECEIVED, received)) = (take(&mut rest)?, take(&mut rest)?) else { return None };
        let known = self.recent.iter().position(|(encoded, _)| encoded == rest);
        if known.is_none() {
            let context = Arc::new(decode_context(&self.feed, rest)?);
            self.recent.truncate(Self::RECENT - 1);
            self.recent.insert(0, (rest.to_vec(), context));
        }
        let (_, context) = &self.recent[known.unwrap_or(0)];
        Some((MessageId::from_bytes(id)?, i64::from_be_bytes(received.try_into().ok()?), context))
    }
}

fn decode_context(feed: &str, mut rest: &[u8]) -> Option<Context> {
    let mut context = Context { feed: feed.to_owned(), ..Context::default() };
    while !rest.is_empty() {
        let (tag, value) = take(&mut rest)?;
        let text = || String::from_utf8(value.to_vec()).ok();
        let number = || value.try_into().ok().map(u32::from_be_bytes);
        match tag {
            HOST => context.host = text()?,
            SOURCE => context.source = text()?,
            SUBFLOW => context.subflow = number()?,
            LEG => context.leg = number()?,
            LOAD => context.origin = Origin::Load,
            BACKFILL_TABLE => context.origin = Origin::Backfill { table: text()?, key: Vec::new() },
            BACKFILL_KEY => match &mut context.origin {
                Origin::Backfill { key, .. } => key.push(text()?),
                Origin::Live | Origin::Load => return None,
            },
            CSV_DIALECT => {
                let &[delimiter, comma, trim, ..] = value else { return None };
                let decimal_comma = (comma != 0).then_some(comma == 2);
                context.csv =
                    Some(CsvLayout { names: Vec::new(), delimiter, trim: trim != 0, decimal_comma });
            }
            CSV_NAME => context.csv.as_mut()?.names.push(text()?),
            REFUSED => context.refused = Some(text()?),
            _ => {}
        }
    }
    Some(context)
}
