//! The product's guarantees, a file each, tested on the built binaries and real servers.
#![cfg(test)]

mod harness;
mod bad_messages;
mod crashes;
mod dev;
mod fault_suite;
mod files;
mod fix;
mod frozen_database;
mod checking;
mod manual;
mod own_code;
mod stored_formats;
mod recordings;
mod appending;
mod fetching;
mod spool;
mod backlog;
mod completeness;
mod legs;
mod reading;
mod schema;
mod second_chances;
mod secured;
mod wide_ranges;
mod trades;
mod reloading;
mod watching;
mod presets;
mod cluster;
