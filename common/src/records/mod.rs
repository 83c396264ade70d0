//! What the services and commands tell each other through the state topic. These are stored formats.

mod backfill;
mod capture;
mod loss;
mod position;
mod skipped;

pub use backfill::{BackfillAnswer, BackfillRequest};
pub use capture::Capture;
pub use loss::{Accepted, Loss, Overrun};
pub use position::Position;
pub use skipped::Skipped;
