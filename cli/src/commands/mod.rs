//! One module per command.

pub mod console;
pub mod dev;
pub mod init;
pub mod load;
pub mod run;
pub mod sandbox;
pub mod simulate;
pub mod dlq;
pub mod query;
pub mod replay;
pub mod status;
pub mod tail;
pub mod top;
pub mod tune;
pub mod verify;
