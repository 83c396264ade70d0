//! Message ids: a stored format, found in Kafka headers and in primary keys.
//!
//! An id is a kind byte and big-endian fields, so ids of one connection or file sort in arrival order.
//! Each kind has a fixed length, so an id followed by an element's path is still unambiguous.

use std::fmt;
use std::str::FromStr;

use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

const MINTED: u8 = 1;
const FILE: u8 = 2;
const REQUEST: u8 = 3;
const SESSION: u8 = 4;
const TOPIC: u8 = 5;
const LONGEST: usize = 25;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MessageId {
    bytes: [u8; LONGEST],
    len: u8,
}

impl MessageId {
    #[inline]
    fn new(kind: u8, fields: &[&[u8]]) -> Self {
        let mut id = Self { bytes: [0; LONGEST], len: 1 };
        id.bytes[0] = kind;
        for field in fields {
            id.bytes[usize::from(id.len)..][..field.len()].copy_from_slice(field);
            id.len += field.len() as u8;
        }
        id
    }

    /// For a message that has no identity of its own.
    #[inline]
    pub fn minted(startup: u64, counter: u64) -> Self {
        Self::new(MINTED, &[&startup.to_be_bytes(), &counter.to_be_bytes()])
    }

    /// `record` is the line on which it starts. `hash` covers the file's bytes up to and including this record.
    #[inline]
    pub fn file(record: u64, hash: u128) -> Self {
        Self::new(FILE, &[&record.to_be_bytes(), &hash.to_be_bytes()])
    }

    /// `hash` is [`hash_parts`] of the feed, the idempotency key and the body.
    #[inline]
    pub fn request(hash: u128, line: u64) -> Self {
        Self::new(REQUEST, &[&hash.to_be_bytes(), &line.to_be_bytes()])
    }

    /// For a source that numbers its messages. `session` is a hash of what names the session.
    #[inline]
    pub fn session(session: u64, epoch: u64, position: u64) -> Self {
        Self::new(SESSION, &[&session.to_be_bytes(), &epoch.to_be_bytes(), &position.to_be_bytes()])
    }

    /// For a record that someone else wrote.
    pub fn topic(topic: &str, partition: i32, offset: i64) -> Self {
        Self::new(
            TOPIC,
            &[&xxh3_64(topic.as_bytes()).to_be_bytes(), &partition.to_be_bytes(), &offset.to_be_bytes()],
        )
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (&kind, fields) = bytes.split_first()?;
        (bytes.len() <= LONGEST).then(|| Self::new(kind, &[fields]))
    }

    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..usize::from(self.len)]
    }

    /// The line on which a record of a file starts.
    pub fn line(&self) -> Option<u64> {
        let (&kind, fields) = self.as_bytes().split_first()?;
        fields.first_chunk().filter(|_| kind == FILE).map(|line| u64::from_be_bytes(*line))
    }

    pub fn is_minted(&self) -> bool {
        self.bytes[0] == MINTED
    }
}

/// A 128-bit XXH3 of several parts, each after its length, so that moving a boundary changes the hash.
pub fn hash_parts(parts: &[&[u8]]) -> u128 {
    let mut hasher = Xxh3Default::new();
    for part in parts {
        hasher.update(&(part.len() as u64).to_be_bytes());
        hasher.update(part);
    }
    hasher.digest128()
}

impl fmt::Display for MessageId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.as_bytes()))
    }
}

impl fmt::Debug for MessageId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for MessageId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let id = hex::decode(text).ok().and_then(|bytes| Self::from_bytes(&bytes));
        id.ok_or_else(|| format!("`{text}` is not a message id"))
    }
}

/// Hands out minted ids in order. Each connection has its own.
#[derive(Debug)]
pub struct Minter {
    startup: u64,
    next: u64,
}

impl Minter {
    /// `startup` must be random.
    pub fn new(startup: u64) -> Self {
        Self { startup, next: 0 }
    }

    #[inline]
    pub fn mint(&mut self) -> MessageId {
        self.next += 1;
        MessageId::minted(self.startup, self.next)
    }
}
