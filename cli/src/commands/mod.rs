//! One module per command.

pub mod check;
pub mod completions;
pub mod console;
pub mod dev;
pub mod init;
pub mod load;
pub mod run;
pub mod sandbox;
pub mod simulate;
pub mod dlq;
pub mod provision;
pub mod query;
pub mod replay;
pub mod status;
pub mod schema;
pub mod tail;
pub mod test;
pub mod top;
pub mod tune;
pub mod verify;
