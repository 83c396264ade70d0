//! Users' steps: their life cycle, what they emit, and what their failures cost.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use feedlog_transform::{Emitter, Plan, Reason, Row, Step, StepError, Steps, Transformer, Unwanted};

use crate::harness::{Run, pipeline};

const PIPELINE: &str = "feeds: { f: {} }
tables:
  plain: { feed: f, columns: { raw: { from: '0.n' } } }
  orders: { feed: f, each: '*', step: split, columns: { s: text, n: bigint }, key: s, sequence: n }
  lots: { columns: { s: text, lot: decimal, twice: { expr: lot * 2 }, note: { default: none }, host: { from: $host } }, where: lot < 3 }";

fn split(row: Row<'_>, out: &mut Emitter<'_>) -> Result<(), StepError> {
    let count = row.get("n")?.as_i64().unwrap_or(0);
    for lot in 1..=count.min(3) {
        out.emit("lots", [("lot", lot.into())])?;
    }
    match count {
        0 => Ok(()),
        13 => Err("unlucky".into()),
        14 => out.emit("lot", []),
        15 => out.emit("lots", [("twice", 1.into())]),
        16 => out.emit("orders", [("n", "many".into())]),
        99 => panic!("too many"),
        _ => out.keep(),
    }
}

fn run() -> Run {
    Run::with_steps(PIPELINE, &Steps::new().with_fn("split", split))
}

#[test]
fn emitted_rows_are_completed_by_their_table_and_named_by_emit_order() {
    let output = run().send(r#"[{"s":"A","n":3},{"s":"B","n":0},{"s":"C","n":1}]"#);
    assert_eq!(output.lines(), ["3", "A,1,2,none,box", "A,2,4,none,box", "A,3", "C,1,2,none,box", "C,1"]);
    assert_eq!(
        output.paths(),
        ["0", "orders:0.0.0.0", "orders:0.0.0.1", "orders:0.0.0.3", "orders:0.0.2.0", "orders:0.0.2.1"]
    );
    assert_eq!(output.unwanted, [Unwanted::Where { table: 2 }, Unwanted::Where { table: 1 }]);
    assert!(output.covered.contains(&"B@0 0..0".to_owned()));
}

#[test]
fn an_error_rejects_its_row_and_withdraws_what_it_emitted() {
    for (n, cause) in
        [(13, "unlucky"), (14, "did you mean `lots`?"), (15, "no column `twice` that a step can set")]
    {
        let output = run().send(format!(r#"[{{"s":"A","n":1}},{{"s":"B","n":{n}}}]"#));
        assert_eq!(output.lines(), ["1", "A,1,2,none,box", "A,1"]);
        assert!(
            matches!(&output.rejects[..], [it] if it.reason == Reason::Step && it.detail.contains(cause)),
            "{output:?}"
        );
        assert!(output.covered.iter().all(|covered| covered.starts_with('A')));
    }
    let output = run().send(r#"[{"s":"A","n":16}]"#);
    assert_eq!(
        (output.rows.len(), output.rejects[0].column.as_deref(), output.covered.len()),
        (3, Some("n"), 0)
    );
}

#[test]
fn a_panic_rejects_its_message_and_none_of_it_escapes() {
    let mut run = run();
    let output = run.send(r#"[{"s":"A","n":1},{"s":"B","n":99}]"#);
    assert_eq!(output.only(), "panic: a step panicked: \"too many\"");
    assert_eq!((output.rejects[0].table, output.covered.len(), output.unwanted.len()), (None, 0, 0));
    assert_eq!(run.send(r#"[{"s":"A","n":1}]"#).rows.len(), 3);
}

#[test]
fn each_worker_sets_up_and_tears_down_once() {
    struct Counted(Arc<AtomicUsize>);
    impl Step for Counted {
        fn row(&mut self, _: Row<'_>, out: &mut Emitter<'_>) -> Result<(), StepError> {
            out.keep()
        }

        fn finish(&mut self) -> Result<(), StepError> {
            self.0.fetch_sub(1, Relaxed);
            Err("cannot flush".into())
        }
    }
    let live = Arc::new(AtomicUsize::new(0));
    let counter = live.clone();
    let steps = Steps::new().with("split", move || {
        assert!(counter.load(Relaxed) < 2, "no licence left");
        counter.fetch_add(1, Relaxed);
        Ok(Counted(counter.clone()))
    });
    let plan = Arc::new(Plan::compile(&pipeline(PIPELINE), &steps).unwrap());
    let (first, second) = (Transformer::new(plan.clone()).unwrap(), Transformer::new(plan.clone()).unwrap());
    let third = Transformer::new(plan).err().unwrap();
    assert_eq!(third.to_string(), "the step `split` failed to start: it panicked: no licence left");
    let finished = std::thread::spawn(|| first.finish()).join().unwrap();
    assert_eq!(finished.unwrap_err().to_string(), "the step `split` failed to finish: cannot flush");
    assert_eq!(live.load(Relaxed), 1);
    drop(second);
    assert_eq!(live.load(Relaxed), 0);
}
