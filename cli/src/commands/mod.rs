//! One module per command.

pub mod dev;
pub mod load;
pub mod run;
pub mod sandbox;
pub mod simulate;
pub mod dlq;
pub mod query;
pub mod replay;
pub mod tune;
pub mod verify;
