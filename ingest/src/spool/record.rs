//! One record of a spool segment: a stored format. Numbers are little-endian.
//!
//! A record is the marker, the body's length (u32), a CRC-32 and the body. The CRC also covers the record's
//! place, so bytes inside a message can never pass for a record when a reader searches past damage.

use feedlog_feeds::{Capture, Item, Parcel, Ticket};
use feedlog_model::{Chunk, MessageId, header};

use super::Place;

pub const MARKER: [u8; 4] = *b"\xF5SPL";
pub const HEAD_BYTES: usize = 12;
const VERSION: u8 = 1;

const BARRIER: u8 = 0;
const MESSAGES: u8 = 1;
const CAPTURED: u8 = 2;

/// Replaces `out` with a record that [`seal`] must still complete.
pub fn encode(out: &mut Vec<u8>, number: u64, parcel: &Parcel) {
    out.clear();
    out.extend(MARKER);
    out.resize(HEAD_BYTES, 0);
    out.push(VERSION);
    out.extend(number.to_le_bytes());
    out.extend(parcel.ticket.0.to_le_bytes());
    match &parcel.item {
        Item::Barrier => out.push(BARRIER),
        Item::Captured(Capture { subflow, leg, from_ns, to_ns }) => {
            out.push(CAPTURED);
            out.extend([subflow.to_le_bytes(), leg.to_le_bytes()].as_flattened());
            out.extend([from_ns.to_le_bytes(), to_ns.to_le_bytes()].as_flattened());
        }
        Item::Messages(chunk) => {
            out.push(MESSAGES);
            // The Kafka header's codec carries the context and the time; its id is not used.
            put(out, header::Encoder::new(&chunk.context).encode(MessageId::minted(0, 0), chunk.received_ns));
            for message in chunk.messages() {
                put(out, message.id.as_bytes());
                put(out, message.bytes);
            }
        }
    }
}

fn put(out: &mut Vec<u8>, bytes: &[u8]) {
    out.extend_from_slice(&(bytes.len() as u32).to_le_bytes());
    out.extend_from_slice(bytes);
}

/// Fills in the length and the checksum of a record that will be written at `place`.
pub fn seal(record: &mut [u8], place: Place) {
    let (head, body) = record.split_at_mut(HEAD_BYTES);
    head[4..8].copy_from_slice(&(body.len() as u32).to_le_bytes());
    head[8..].copy_from_slice(&checksum(body, place).to_le_bytes());
}

fn checksum(body: &[u8], place: Place) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update([place.segment.to_le_bytes(), place.offset.to_le_bytes()].as_flattened());
    hasher.update(body);
    hasher.finalize()
}

/// The size of the whole record that `bytes` claims to begin.
pub fn claimed_bytes(bytes: &[u8]) -> Option<usize> {
    Some(HEAD_BYTES + u32::from_le_bytes(*bytes.strip_prefix(&MARKER)?.first_chunk()?) as usize)
}

/// Whether `bytes` begins with a record that was written at `place`.
pub fn is_intact(bytes: &[u8], place: Place) -> bool {
    let body = claimed_bytes(bytes).and_then(|size| bytes.get(HEAD_BYTES..size));
    body.is_some_and(|body| bytes[8..HEAD_BYTES] == checksum(body, place).to_le_bytes())
}

/// The number and content of an intact record, unless it is of a later version.
pub fn decode(record: Vec<u8>, headers: &mut header::Decoder) -> Option<(u64, Parcel)> {
    let mut fields = Fields { bytes: &record, at: HEAD_BYTES };
    if fields.array()? != [VERSION] {
        return None;
    }
    let (number, ticket) = (u64::from_le_bytes(fields.array()?), Ticket(u64::from_le_bytes(fields.array()?)));
    let item = match fields.array()? {
        [BARRIER] => Item::Barrier,
        [CAPTURED] => Item::Captured(Capture {
            subflow: u32::from_le_bytes(fields.array()?),
            leg: u32::from_le_bytes(fields.array()?),
            from_ns: i64::from_le_bytes(fields.array()?),
            to_ns: i64::from_le_bytes(fields.array()?),
        }),
        [MESSAGES] => {
            let (_, received_ns, context) = headers.decode(&record[fields.span()?]).ok()?;
            let mut chunk = Chunk::new(context.clone(), received_ns);
            while fields.at < record.len() {
                chunk.mark(MessageId::from_bytes(&record[fields.span()?])?, fields.span()?);
            }
            Item::Messages(chunk.with_data(record))
        }
        _ => return None,
    };
    Some((number, Parcel { ticket, item }))
}

struct Fields<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl Fields<'_> {
    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let array = *self.bytes[self.at..].first_chunk()?;
        self.at += N;
        Some(array)
    }

    /// Where the next field that [`put`] wrote lies.
    fn span(&mut self) -> Option<std::ops::Range<usize>> {
        let length = u32::from_le_bytes(self.array()?) as usize;
        let span = self.at..self.at + length;
        self.bytes.get(span.clone())?;
        self.at = span.end;
        Some(span)
    }
}
