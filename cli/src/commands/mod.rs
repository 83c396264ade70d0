//! One module per command.

pub mod check;
pub mod completions;
pub mod console;
pub mod dev;
pub mod dlq;
pub mod init;
pub mod load;
pub mod provision;
pub mod query;
pub mod replay;
pub mod run;
pub mod sandbox;
pub mod schema;
pub mod simulate;
pub mod status;
pub mod tail;
pub mod test;
pub mod top;
pub mod tune;
pub mod verify;
