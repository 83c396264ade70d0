//! Why a message or one of its rows was rejected: a kind to group by, and a sentence to act on.

use std::fmt;

/// The kind of a rejection. Its name is stored with dead letters, so names never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Reason {
    /// The feed refused the message, and only a record of that arrived.
    Refused,
    /// The bytes are not in the feed's format.
    Malformed,
    /// JSON nested past the limit.
    TooDeep,
    /// The message lacks the structure that the table reads: an array, or a CSV column.
    Shape,
    /// A key, time, id or sequence is null.
    Missing,
    /// A value is not of its column's type.
    BadValue,
    /// A value can be read in two ways, and no setting says which.
    Ambiguous,
    /// A value would have to be rounded or cut to fit.
    OutOfRange,
    /// A division by zero.
    Arithmetic,
    /// A second copy of the message would not get the same primary key.
    Identity,
    /// A step returned an error.
    Step,
    /// A step panicked.
    Panic,
}

impl Reason {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Refused => "refused",
            Self::Malformed => "malformed",
            Self::TooDeep => "too_deep",
            Self::Shape => "shape",
            Self::Missing => "missing",
            Self::BadValue => "bad_value",
            Self::Ambiguous => "ambiguous",
            Self::OutOfRange => "out_of_range",
            Self::Arithmetic => "arithmetic",
            Self::Identity => "identity",
            Self::Step => "step",
            Self::Panic => "panic",
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// A value or message that cannot be used. Boxed, so that a `Result` is no larger than its value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.1)]
pub struct Fault(Box<(Reason, String)>);

impl Fault {
    #[cold]
    pub(crate) fn new(reason: Reason, detail: impl Into<String>) -> Self {
        Self(Box::new((reason, detail.into())))
    }

    /// A fault that shows the offending text, escaped for terminals and cut to a readable length.
    #[cold]
    pub(crate) fn about(reason: Reason, text: &str, complaint: impl fmt::Display) -> Self {
        let shown = &text[..text.floor_char_boundary(60)];
        let more = if shown.len() < text.len() { "…" } else { "" };
        Self::new(reason, format!("{shown:?}{more} {complaint}"))
    }

    pub fn reason(&self) -> Reason {
        self.0.0
    }

    pub fn detail(&self) -> &str {
        &self.0.1
    }
}
