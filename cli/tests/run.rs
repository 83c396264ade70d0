//! `feedlog run` as a user calls it, with the two examples as they are documented.
#![cfg(test)]

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

fn example(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples").join(name)
}

fn run(pipeline: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_feedlog"));
    command.args(["run", "--config"]).arg(pipeline).env_remove("INPUT");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// A copy of an example's pipeline file, so that rejects stay out of the source tree.
fn copy_of(name: &str, folder: &TempDir) -> PathBuf {
    let copy = folder.path().join("feedlog.yaml");
    fs::copy(example(name).join("feedlog.yaml"), &copy).unwrap();
    copy
}

fn ends(child: Child) -> (Option<i32>, String, String) {
    let output = child.wait_with_output().unwrap();
    (
        output.status.code(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

#[test]
fn the_sum_example() {
    let outcome = ends(run(&example("sum/feedlog.yaml")).spawn().unwrap());
    assert_eq!(outcome, (Some(0), "10,20,30\n30,40,70\n".into(), String::new()));
}

#[test]
fn the_credit_example() {
    let folder = TempDir::new().unwrap();
    let input = folder.path().join("credit.csv");
    assert!(
        Command::new(example("credit/generate"))
            .stdout(File::create(&input).unwrap())
            .status()
            .unwrap()
            .success()
    );
    let (code, output, log) =
        ends(run(&copy_of("credit", &folder)).args(["--threads", "4"]).spawn().unwrap());
    assert_eq!((code, log.as_str()), (Some(0), ""));

    let input =
        fs::read_to_string(input).unwrap().replacen("Rating", "AccountRating", 1).replace(",\n", ",0\n");
    let mut expected: Vec<&str> = input.lines().collect();
    assert_eq!(expected.len(), 1_000_001);
    let cents = |line: &&str| line.rsplit(',').next().unwrap().replace('.', "").parse::<u32>().unwrap();
    expected[1..].sort_by_cached_key(cents);
    assert!(output.lines().eq(expected));
}

#[test]
fn rejected_rows_make_the_exit_code_1_and_a_wrong_pipeline_2() {
    let folder = TempDir::new().unwrap();
    let pipeline = copy_of("sum", &folder);
    let mut child = run(&pipeline).env("INPUT", "-").spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"1, 2\nthree, 4\n5, 6").unwrap();
    let (code, output, log) = ends(child);
    assert_eq!((code, output.as_str()), (Some(1), "1,2,3\n5,6,11\n"));
    assert!(log.starts_with("stdin, line 2, column \"a\": ") && log.contains("feedlog.rejects.csv"), "{log}");

    fs::write(&pipeline, fs::read_to_string(&pipeline).unwrap().replace("\"-\"", "out.xls")).unwrap();
    let (code, _, log) = ends(run(&pipeline).spawn().unwrap());
    assert!(code == Some(2) && log.contains("line 15, tables.sums.file"), "{log}");
}

#[test]
fn a_reader_that_leaves_early_is_no_error() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("numbers.csv"), "1, 2\n".repeat(500_000)).unwrap();
    let mut child = run(&copy_of("sum", &folder)).spawn().unwrap();
    assert_eq!(BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap(), "1,2,3");
    assert_eq!(ends(child), (Some(0), String::new(), String::new()));
}

#[test]
fn lines_of_an_open_pipe_come_out_at_once_and_ctrl_c_ends_the_job() {
    let folder = TempDir::new().unwrap();
    let mut child = run(&copy_of("sum", &folder)).env("INPUT", "-").spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    for (line, sum) in [("1, 2\n", "1,2,3"), ("3, 4\n", "3,4,7")] {
        input.write_all(line.as_bytes()).unwrap();
        assert_eq!(lines.next().unwrap().unwrap(), sum);
    }
    assert!(Command::new("kill").args(["-INT", &child.id().to_string()]).status().unwrap().success());
    assert_eq!(ends(child), (Some(0), String::new(), String::new()));
}

#[test]
fn a_pipe_with_only_a_header_gives_all_its_columns() {
    let folder = TempDir::new().unwrap();
    let mut child = run(&copy_of("credit", &folder)).env("INPUT", "-").spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"Rating,Age,Balance\n").unwrap();
    assert_eq!(ends(child), (Some(0), "AccountRating,Age,Balance\n".into(), String::new()));
}
