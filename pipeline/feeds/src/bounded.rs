//! A message that arrives in pieces, of which no more than the limit is ever held.

use crate::REFUSED_HEAD_BYTES;

/// A buffer that grew past this is given back once its message is done.
const KEPT_CAPACITY_BYTES: usize = 256 << 10;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Whole<'a> {
    Message(&'a [u8]),
    /// The beginning of a message that is over the limit.
    Oversize(&'a [u8]),
}

#[derive(Debug)]
pub(crate) struct Pieces {
    limit_bytes: usize,
    bytes: Vec<u8>,
    oversize: bool,
}

impl Pieces {
    pub fn new(limit_bytes: usize) -> Self {
        Self { limit_bytes, bytes: Vec::new(), oversize: false }
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    pub fn add(&mut self, piece: &[u8]) {
        self.oversize |= self.bytes.len() + piece.len() > self.limit_bytes;
        if self.oversize {
            self.bytes.extend(piece.iter().take(REFUSED_HEAD_BYTES.saturating_sub(self.bytes.len())));
            self.bytes.truncate(REFUSED_HEAD_BYTES);
        } else {
            self.bytes.extend_from_slice(piece);
        }
    }

    /// Ends the message with its `last` piece. A message of one piece is not copied.
    #[inline]
    pub fn finish(&mut self, last: &[u8], emit: impl FnOnce(Whole<'_>)) {
        if self.bytes.is_empty() && last.len() <= self.limit_bytes {
            return emit(Whole::Message(last));
        }
        self.add(last);
        emit(if self.oversize { Whole::Oversize(&self.bytes) } else { Whole::Message(&self.bytes) });
        self.bytes.clear();
        self.bytes.shrink_to(KEPT_CAPACITY_BYTES);
        self.oversize = false;
    }
}
