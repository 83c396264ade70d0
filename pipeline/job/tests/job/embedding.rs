//! A program's own steps and sources, and a job in the background.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use feedlog_job::feeds::{Beacon, Round, Scheduled};
use feedlog_job::transform::{Emitter, Row, Step, StepError, Steps};

use crate::Folder;

pub struct FailsToFinish;

impl Step for FailsToFinish {
    fn row(&mut self, row: Row<'_>, out: &mut Emitter<'_>) -> Result<(), StepError> {
        out.emit("t", [("n", row.get("n")?.clone())])
    }

    fn finish(&mut self) -> Result<(), StepError> {
        Err("cannot finish".into())
    }
}

struct Route(Arc<AtomicUsize>);

impl Step for Route {
    fn row(&mut self, row: Row<'_>, out: &mut Emitter<'_>) -> Result<(), StepError> {
        let n = row.get("n")?.as_i64().unwrap();
        out.emit(if n % 2 == 0 { "even" } else { "odd" }, [("n", n.into())])?;
        assert_ne!(n, 3, "a panic after an emit");
        Ok(())
    }

    fn finish(&mut self) -> Result<(), StepError> {
        self.0.fetch_add(1, Relaxed);
        Ok(())
    }
}

#[test]
fn a_step_is_set_up_per_worker_and_its_panic_rejects_one_message() {
    let folder = Folder::with(&[("in", "n\n1\n2\n3\n4\n5\n")]);
    let job = folder.job(
        "
        feeds: { f: { file: in, format: csv } }
        tables:
          numbers: { feed: f, columns: { n: bigint }, step: route }
          even: { columns: { n: bigint }, file: even.csv }
          odd: { columns: { n: bigint }, file: odd.csv }
        ",
    );
    let finished = Arc::new(AtomicUsize::new(0));
    let counter = finished.clone();
    let summary =
        job.steps(Steps::new().with("route", move || Ok(Route(counter.clone())))).threads(3).run().unwrap();
    assert_eq!([folder.read("even.csv"), folder.read("odd.csv")], ["n\n2\n4\n", "n\n1\n5\n"]);
    let rejected: Vec<_> =
        summary.first_rejected.iter().map(|rejected| (rejected.line, rejected.kind)).collect();
    assert_eq!((rejected, finished.load(Relaxed)), (vec![(Some(4), "panic")], 3));
}

#[tokio::test]
async fn a_background_job_reports_progress_and_keeps_every_message_when_stopped() {
    let folder = Folder::with(&[]);
    let job = folder
        .job("feeds: { f: {} }\ntables: { t: { feed: f, columns: { n: bigint }, sort: -n, file: out.csv } }");
    let (mut beacon, polls) = (Beacon::default(), Arc::new(AtomicUsize::new(0)));
    let counter = polls.clone();
    let source = Scheduled::new(Duration::from_millis(1), move |round: &mut Round| {
        let mut reading = beacon.read()?;
        reading.set("n", counter.fetch_add(1, Relaxed))?;
        round.emit_json(&reading)
    });
    let (rows, mut rows_so_far) = tokio::sync::watch::channel(0);
    let job = job.source("f", Arc::new(source)).on_progress(move |progress| _ = rows.send(progress.rows));
    let running = job.spawn().unwrap();
    rows_so_far.wait_for(|&rows| rows >= 20).await.unwrap();
    assert!(running.progress().rows >= 20 && !running.is_finished() && !folder.path("out.csv").exists());
    running.stop();
    let summary = running.finished().await.unwrap();
    let expected: String = (0..polls.load(Relaxed)).rev().map(|n| format!("{n}\n")).collect();
    assert_eq!((folder.read("out.csv"), summary.progress.total_bytes), (format!("n\n{expected}"), None));
}
