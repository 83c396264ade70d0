//! A place in a file, known by content. Both the hash and the stored position are stored formats.
//!
//! The running hash starts at zero. Each record that is not blank, titles and header too, replaces it
//! with `xxh3_128(hash ‖ xxh3_128(record))`, both big-endian. Line ends are left out, so a file keeps
//! its ids when its last line gets one.

use std::num::ParseIntError;

use feedlog_model::MessageId;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

/// A record's first line, and the running hash through that record.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "Stored", try_from = "Stored")]
pub(super) struct Mark {
    pub line: u64,
    pub hash: u128,
}

impl Mark {
    #[inline]
    pub fn absorb(&mut self, record_hash: u128) {
        let pair = [self.hash.to_be_bytes(), record_hash.to_be_bytes()];
        self.hash = xxh3_128(pair.as_flattened());
    }

    #[inline]
    pub fn id(self) -> MessageId {
        MessageId::file(self.line, self.hash)
    }
}

#[derive(Serialize, Deserialize)]
struct Stored {
    line: u64,
    hash: String,
}

impl From<Mark> for Stored {
    fn from(mark: Mark) -> Self {
        Self { line: mark.line, hash: format!("{:032x}", mark.hash) }
    }
}

impl TryFrom<Stored> for Mark {
    type Error = ParseIntError;

    fn try_from(stored: Stored) -> Result<Self, ParseIntError> {
        Ok(Self { line: stored.line, hash: u128::from_str_radix(&stored.hash, 16)? })
    }
}
