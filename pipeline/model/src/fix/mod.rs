//! FIX's tag=value encoding, as it is on the wire and in log files. It needs no dictionary.

mod fields;
mod frame;

pub use fields::{Field, Fields, Malformed, fields, find, number};
pub use frame::{Flaw, Framer, checksum, flaw};

/// What ends a field on the wire. Log files often have `|` in its place.
pub const SOH: u8 = 1;
