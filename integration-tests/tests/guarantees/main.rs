//! The product's guarantees, a file each, tested on the built binaries and real servers.
#![cfg(test)]

mod harness;
