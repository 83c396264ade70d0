//! The record of which sequence numbers are stored, and the gaps that it leaves.

mod audit;
mod gaps;
mod stretch;
mod tracker;

pub(crate) use audit::audit;
pub(crate) use gaps::{Gap, Survey};
pub(crate) use stretch::{Series, Span, Stretch};
pub(crate) use tracker::Tracker;
