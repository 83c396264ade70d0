//! The parts of the manual that need servers, or programs of several packages.

mod reference;
mod tutorial;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

#[test]
fn the_embedded_sum_example_adds() {
    let example = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("examples/sum");
    let numbers = File::open(in_repository("examples/sum/numbers.csv")).unwrap();
    let output = Command::new(example).stdin(numbers).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "10,20,30\n30,40,70\n", "{output:?}");
}
