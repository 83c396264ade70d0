//! One module per command.

pub mod run;
pub mod sandbox;
pub mod simulate;
