//! The product's guarantees, a file each, tested on the built binaries and real servers.
#![cfg(test)]

mod harness;
mod bad_messages;
mod crashes;
mod dev;
mod fault_suite;
mod frozen_database;
mod recordings;
