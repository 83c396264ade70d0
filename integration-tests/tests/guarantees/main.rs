//! The product's guarantees, a file each, tested on the built binaries and real servers.
#![cfg(test)]

mod appending;
mod backlog;
mod bad_messages;
mod checking;
mod cluster;
mod completeness;
mod crashes;
mod dev;
mod fault_suite;
mod fetching;
mod files;
mod fix;
mod frozen_database;
mod harness;
mod legs;
mod manual;
mod own_code;
mod presets;
mod reading;
mod recordings;
mod reloading;
mod schema;
mod second_chances;
mod secured;
mod spool;
mod stored_formats;
mod trades;
mod watching;
mod wide_ranges;
