//! An output appears whole or not at all, and every row that is not in it is accounted for.

use std::sync::Arc;
use std::time::Duration;

use feedlog_job::JobError;
use feedlog_job::feeds::{Round, Scheduled};
use tokio_util::sync::CancellationToken;

use crate::{Folder, explain, run_clean};

const NUMBERS: &str = "columns: { a: bigint, b: bigint }, file: out.csv";

#[test]
fn a_rejected_row_is_listed_with_its_place_and_leaves_its_neighbours_alone() {
    let folder = Folder::with(&[("in.csv", "a,b\n1,2\n\n3,four\n5,\"6\n7,8\n9,10,11\n")]);
    let summary = folder.csv_job(NUMBERS).run().unwrap();
    assert_eq!(folder.read("out.csv"), "a,b\n1,2\n7,8\n");
    assert_eq!(
        (summary.progress.rejected, summary.rejects_file),
        (3, Some(folder.path("feedlog.rejects.csv")))
    );
    let rejects = folder.read("feedlog.rejects.csv");
    let lines: Vec<_> = rejects.lines().collect();
    assert_eq!(lines[0], "file,line,column,reason,kind,feed,table,record");
    assert!(
        lines[1].starts_with("in.csv,4,b,") && lines[1].ends_with(",bad_value,f,t,\"3,four\""),
        "{rejects}"
    );
    assert!(lines[2].starts_with("in.csv,5,,") && lines[3].starts_with("in.csv,7,,"), "{rejects}");

    std::fs::write(folder.path("in.csv"), "a,b\n").unwrap();
    run_clean(folder.csv_job(NUMBERS));
    assert_eq!(folder.read("out.csv"), "a,b\n");
    assert_eq!(folder.names(), ["in.csv", "out.csv"], "the rejects of the earlier run are gone");
}

#[test]
fn a_failure_leaves_the_earlier_output_as_it_was() {
    let folder = Folder::with(&[("in1", "a,b\n1,2\n"), ("in2", "x,2020\ny,1\n"), ("out.csv", "earlier")]);
    let error = explain(&folder.csv_job(NUMBERS).run().unwrap_err());
    assert!(error.contains("in2") && error.contains("header: true"), "{error}");
    assert_eq!((folder.read("out.csv").as_str(), folder.names().len()), ("earlier", 3));
}

#[test]
fn a_job_over_files_that_is_stopped_writes_nothing() {
    let folder = Folder::with(&[("in", &format!("a,b\n{}", "1,2\n".repeat(3_000_000)))]);
    let stop = CancellationToken::new();
    let job = folder.csv_job(NUMBERS).stop_on(&stop).on_progress(move |progress| {
        if progress.rows > 0 {
            stop.cancel();
        }
    });
    assert!(matches!(job.run(), Err(JobError::Stopped)));
    assert_eq!(folder.names(), ["in"]);
}

#[test]
fn a_recording_outlasts_a_failure_under_its_temporary_name() {
    let folder = Folder::with(&[]);
    let job = folder
        .job("feeds: { f: {} }\ntables: { t: { feed: f, columns: { n: bigint }, step: s, file: out.csv } }");
    let source = Scheduled::new(Duration::from_millis(1), |round: &mut Round| {
        round.emit(r#"{"n":1}"#);
        round.finish();
        Ok(())
    });
    let steps = feedlog_job::transform::Steps::new().with("s", || Ok(crate::embedding::FailsToFinish));
    let Err(JobError::Partial { files, source }) =
        job.source("f", Arc::new(source)).steps(steps).threads(1).run()
    else {
        panic!("the job must fail");
    };
    assert!(matches!(*source, JobError::Step(_)));
    assert_eq!(std::fs::read_to_string(&files[0]).unwrap(), "n\n1\n");
    assert!(!folder.path("out.csv").exists());
}

#[test]
fn a_wrong_output_is_refused_before_anything_is_written() {
    let folder = Folder::with(&[("in.csv", "a,b\n1,2\n")]);
    for (table, complaint) in [
        ("columns: { a: bigint }", "no table has a `file`"),
        ("columns: { a: bigint }, file: out.xlsx", "must end in .csv"),
        ("columns: { a: bigint }, file: ./in.csv", "is also an input"),
        ("columns: { amount: bigint }, file: out.csv, sort: -amuont", "did you mean `amount`"),
        ("rest: keep, file: out.csv, sort: c", "no column `c`"),
        ("rest: keep, file: out.csv }, u: { feed: f, rest: keep, file: out.csv", "`t` is written to"),
    ] {
        let error = folder.csv_job(table).run().unwrap_err();
        assert!(
            matches!(error, JobError::Pipeline(_)) && explain(&error).contains(complaint),
            "{}",
            explain(&error)
        );
        assert_eq!(folder.names(), ["in.csv"]);
    }
}
