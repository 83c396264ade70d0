//! Which sequence numbers a message accounts for, and which count they belong to.

use feedlog_model::Origin;
use feedlog_transform::{Identity, Reason};

use crate::harness::{Run, check};

const COUNTED: &str = "columns: { s: text, n: bigint, p: decimal, time: timestamp }, key: s, sequence: n";

#[test]
fn a_dropped_row_is_no_gap_and_a_rejected_one_is() {
    let mut run = Run::table(&format!("{COUNTED}, each: '*', where: p > 0"));
    let output = run.send(r#"[{"s":"A","n":1,"p":1},{"s":"A","n":2,"p":0},{"s":"A","n":3,"p":1,"time":"x"},{"n":4,"p":0},{"s":"B","n":9,"p":1}]"#);
    assert_eq!((output.rows.len(), output.rejects.len()), (2, 1));
    assert_eq!(output.covered, ["A@0 1..1", "A@0 2..2", "B@0 9..9"]);
    let schema = &run.transformer.plan().tables()[0];
    assert_eq!((schema.identity, schema.id.as_slice()), (Identity::Columns, &[1][..]));
}

#[test]
fn a_range_is_covered_once_even_with_no_rows() {
    let mut run = Run::table(
        "each: [data.b, data.a], columns: { s: { from: ^.s }, p: { from: '0', type: decimal } }, key: s, \
         sequence: { first: data.U, last: data.u }",
    );
    assert_eq!(run.column_names(), ["s", "p", "sequence_first", "sequence_last"]);
    assert_eq!(run.transformer.plan().tables()[0].identity, Identity::ColumnsAndElement);
    let output = run.send_all([
        r#"{"data":{"s":"A","U":1,"u":3,"b":[["1"],["2"]],"a":[["3"]]}}"#,
        r#"{"data":{"s":"A","U":4,"u":4,"b":[],"a":[]}}"#,
        r#"{"data":{"s":"A","U":5,"u":6,"b":[["junk"]],"a":[["4"]]}}"#,
        r#"{"data":{"s":"A","U":9,"u":8,"b":[["5"]]}}"#,
        r#"{"result":null,"id":1}"#,
    ]);
    assert_eq!(output.lines(), ["A,1,1,3", "A,2,1,3", "A,3,1,3", "A,4,5,6"]);
    assert_eq!(output.covered, ["A@0 1..3", "A@0 4..4"]);
    assert_eq!(output.rejects.iter().map(|it| it.reason).collect::<Vec<_>>(), [Reason::BadValue; 2]);
}

#[test]
fn a_snapshot_in_a_chain_does_not_close_the_gap_before_it() {
    let mut run = Run::table(
        "each: [data.*.bids, data.*.asks], sequence: { prev: p, last: u }, \
         columns: { p: { from: ^.prev, type: bigint }, u: { from: ^.seq, type: bigint } }",
    );
    let output = run.send(r#"{"data":[{"prev":-1,"seq":10,"bids":[1]},{"prev":10,"seq":15},{"prev":15,"seq":15},{"prev":15,"seq":3}]}"#);
    assert_eq!(output.covered, ["@0 10..10", "@0 11..15", "@0 15..15", "@0 3..3"]);
}

#[test]
fn the_epoch_is_the_reset_before_the_row() {
    let epochs = |resets: &str, cases: &[(&str, &str)]| {
        let mut run = Run::table(&format!("{COUNTED}, time: time, resets: {resets}"));
        check(cases, |time| {
            let covered = run.send(format!(r#"{{"s":"A","n":1,"time":"{time}"}}"#)).covered.concat();
            let second = covered.trim_start_matches("A@").trim_end_matches(" 1..1").parse().unwrap();
            jiff::Timestamp::from_second(second).unwrap().to_string()
        });
    };
    epochs(
        "daily",
        &[("2021-03-14T23:59:59.9Z", "2021-03-14T00:00:00Z"), ("2021-03-15", "2021-03-15T00:00:00Z")],
    );
    epochs(
        "{ daily: '17:00', zone: America/New_York }",
        &[("2021-03-14T20:59:59Z", "2021-03-13T22:00:00Z"), ("2021-03-14T21:00:00Z", "2021-03-14T21:00:00Z")],
    );
    epochs(
        "{ weekly: 'sunday 17:00' }",
        &[("2021-03-14T16:00:00Z", "2021-03-07T17:00:00Z"), ("2021-03-15", "2021-03-14T17:00:00Z")],
    );
    epochs(
        "{ at: [2021-06-01, 2021-01-01] }",
        &[("2020-01-01", "1970-01-01T00:00:00Z"), ("2021-05-01", "2021-01-01T00:00:00Z")],
    );
}

#[test]
fn a_session_column_joins_the_identity() {
    let mut run = Run::table("columns: { n: bigint, session: text }, sequence: n, resets: session");
    assert_eq!(run.transformer.plan().tables()[0].id, [1, 0]);
    let covered =
        run.send_all(["a", "b", "a"].map(|session| format!(r#"{{"n":1,"session":"{session}"}}"#))).covered;
    assert_ne!(covered[0], covered[1]);
    // XXH3 of "a": the epoch is stored, so it never changes.
    assert_eq!([&covered[0], &covered[2]], [&format!("@{} 1..1", 0xe6c6_32b6_1e96_4e1f_u64 as i64); 2]);
}

#[test]
fn a_backfill_reply_fills_only_its_table_under_the_key_that_was_asked_for() {
    let mut run = Run::new(&format!(
        "feeds: {{ f: {{}} }}
tables:
  all: {{ feed: f, columns: {{ raw: {{ from: $raw }} }} }}
  t: {{ feed: f, match: {{ type: trade }}, {COUNTED}, backfill: {{ url: 'http://x/', each: '*', columns: {{ n: {{ from: id }} }} }} }}"
    ));
    run.context.origin = Origin::Backfill { table: "t".into(), key: vec!["BTC".into()] };
    let output = run.send(r#"[{"id":8,"p":1},{"id":7,"p":2}]"#);
    assert_eq!(output.lines(), ["BTC,8,1,null", "BTC,7,2,null"]);
    assert_eq!(output.covered, ["BTC@0 8..8", "BTC@0 7..7"]);
}
