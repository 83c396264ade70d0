//! Ids for the messages of a source that numbers them, so that a message sent again is the same message.
//!
//! With `resume`, an id is session, epoch and position. A position that runs backwards means that the source
//! has started counting again, and needs a new epoch. Without `resume` we cannot tell that from a resend,
//! so the message's hash stands in for the epoch. In doubt a message gets a fresh id: a second row can be
//! seen and removed, and an overwritten one cannot.

use feedlog_model::MessageId;
use serde::{Deserialize, Serialize};

/// A message's place in its stream. As JSON it is a stored format.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Mark {
    pub epoch: u64,
    pub position: String,
    /// XXH3 of the message, to recognise it when a source resumes with it.
    pub hash: u64,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Known(MessageId),
    /// The position does not identify the message.
    Unknown,
    /// A resend of what is already on its way.
    Seen,
    /// Store a new epoch, call [`Numbering::begin_epoch`] and ask again.
    Reset,
}

#[derive(Debug)]
pub(super) struct Numbering {
    session: u64,
    /// `None` without `resume`.
    epoch: Option<u64>,
    /// No position on this connection may be lower.
    floor: u64,
    /// The source was asked to resume, and has not yet passed `last`.
    catching_up: bool,
    /// The position and hash of the newest message that was passed on.
    last: Option<(u64, u64)>,
}

impl Numbering {
    pub fn new(session: u64, epoch: Option<u64>) -> Self {
        Self { session, epoch, floor: 0, catching_up: false, last: None }
    }

    pub fn epoch(&self) -> u64 {
        self.epoch.unwrap_or_default()
    }

    pub fn begin_epoch(&mut self, epoch: u64) {
        *self = Self::new(self.session, Some(epoch));
    }

    /// A connection begins, with a request to resume after `resumed` if there is one.
    pub fn connect(&mut self, resumed: Option<&Mark>) {
        let resumed = resumed.and_then(|mark| Some((mark.position.parse().ok()?, mark.hash)));
        self.floor = resumed.map_or(0, |(position, _)| position);
        self.catching_up = resumed.is_some();
        self.last = resumed.map(|resumed| self.last.unwrap_or(resumed));
    }

    #[inline]
    pub fn judge(&mut self, position: u64, hash: u64) -> Verdict {
        if self.epoch.is_some() && position < self.floor {
            return Verdict::Reset;
        }
        self.floor = position;
        if let Some((last, last_hash)) = self.last {
            if self.catching_up && (position < last || (position, hash) == (last, last_hash)) {
                self.catching_up = position < last;
                return Verdict::Seen;
            }
            if position == last {
                return Verdict::Unknown;
            }
        }
        self.catching_up = false;
        self.last = Some((position, hash));
        Verdict::Known(match self.epoch {
            Some(epoch) => MessageId::session(self.session, epoch, position),
            None => MessageId::session(self.session, position, hash),
        })
    }
}
