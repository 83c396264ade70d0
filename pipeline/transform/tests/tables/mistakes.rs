//! What a pipeline file is refused for, and what counts as a change to a primary key.

use feedlog_transform::Plan;

use crate::harness::{mistakes, one_table, pipeline};

const COLUMNS: &str =
    "s: text, n: bigint, time: timestamp, at: { from: $received }, h: { type: text, store: false }";

#[test]
fn each_mistake_names_its_place_and_cause() {
    for (settings, place, cause) in [
        ("key: symbol", "key", "there is no column `symbol`"),
        ("key: h", "key", "must be stored"),
        ("time: s", "time", "`s` is a text, and must be a timestamp"),
        ("key: time, time: time", "key", "cannot also be in `key`"),
        ("sequence: s", "sequence", "must be a bigint"),
        ("sequence: { first: n, prev: n, last: n }", "sequence", "not both"),
        ("time: at, sequence: n", "time", "second row"),
        ("key: at, id: n", "key", "second row"),
        ("ttl: 1d", "ttl", "needs a `time`"),
        ("bucket: 1d", "bucket", "need a `time`"),
        ("resets: daily", "resets", "has none"),
        ("sequence: n, resets: daily", "resets", "need a `time`"),
        ("sequence: n, time: time, resets: { weekly: someday }", "resets", "sunday 17:00"),
        ("backfill: { url: 'http://x/' }", "backfill", "has none"),
        ("each: d, sequence: { first: n, last: n }", "sequence", "describes the message"),
        ("each: [d, d.*]", "each", "given twice"),
        ("where: n", "where", "true or false"),
        ("match: { a.*.b: 1 }", "match.a.*.b", "walk them with `each`"),
        ("rest: keep", "rest", "format: csv"),
        ("step: enrich", "step", "no step `enrich`"),
        ("inputs: { feed: f }", "inputs", "replaces `feed`"),
    ] {
        let message = mistakes(&one_table(&format!("columns: {{ {COLUMNS} }}, {settings}")));
        assert!(
            message.contains(&format!("tables.t.{place}: ")) && message.contains(cause),
            "{settings}: {message}"
        );
    }
}

#[test]
fn a_mistake_in_a_column_hides_none_in_the_key_and_invents_none() {
    let columns = "s: text, v: { expr: 'nope + 1' }, at: { from: $received }, n: { expr: v }";
    let message = mistakes(&one_table(&format!("columns: {{ {columns} }}, key: sym, time: at, sequence: n")));
    assert!(message.contains("tables.t.columns.v.expr: ") && message.contains("tables.t.key: "), "{message}");
    assert_eq!(message.matches("tables.t.").count(), 2, "{message}");
}

#[test]
fn a_setting_that_would_do_nothing_is_a_mistake() {
    for (column, place, cause) in [
        ("type: decimal, default: abc", ".default", "not a number"),
        ("type: decimal, unit: ms", ".unit", "no meaning"),
        ("type: double, scale: 2", ".scale", "no meaning"),
        ("type: timestamp, zone: Mars/Olympus", ".zone", "not a known time zone"),
        ("type: date, format: dd/MM/yyyy", ".format", "strftime"),
        ("from: a, expr: '1'", ".from", "not both"),
        ("from: $recieved", ".from", "did you mean `$received`?"),
        ("from: $received, type: bigint", ".type", "is a timestamp"),
        ("from: $index", ".from", "needs `each`"),
        ("from: ^.a", ".from", "above the message"),
    ] {
        let message = mistakes(&one_table(&format!("columns: {{ v: {{ {column} }} }}")));
        assert!(
            message.contains(&format!("tables.t.columns.v{place}: ")) && message.contains(cause),
            "{column}: {message}"
        );
    }
}

#[test]
fn every_mistake_is_listed_once_with_its_line() {
    let message = mistakes(
        "feeds: { ticks: {} }
tables:
  a:
    feed: tick
    columns: { n: bigint }
  b:
    feed: ticks
    each: [x, y]
    columns:
      n: { expr: nope }
      twice: { expr: n * 2 }",
    );
    let lines: Vec<_> = message.lines().collect();
    assert_eq!(lines.len(), 2, "{message}");
    assert_eq!(lines[0], "test.yaml, line 4, tables.a.feed: there is no feed `tick`; did you mean `ticks`?");
    assert!(lines[1].starts_with("test.yaml, line 10, tables.b.columns.n.expr: there is no column `nope`"));
}

#[test]
fn tables_that_would_double_or_overwrite_rows_are_refused() {
    let with_feed =
        |feed: &str, table: &str| mistakes(&one_table(table).replace("f: {}", &format!("f: {{ {feed} }}")));
    let late = "columns: { at: { from: $received, store: false }, time: { expr: \"date_trunc('second', at)\" } }, time: time";
    assert!(with_feed("file: { path: x }", late).contains("the feed `f` can deliver a message again"));
    assert!(
        with_feed("legs: 2, websocket: { url: 'ws://x/' }", "columns: { n: bigint }")
            .contains("give the table `id` or `sequence`")
    );
    assert!(
        with_feed("", "each: d, columns: { n: { from: $.n, type: bigint } }, sequence: n")
            .contains("overwrite each other")
    );
    assert!(with_feed("format: raw", "columns: { n: bigint }").contains("from: $raw"));
    let two_types = "feeds: { f: {} }\ntables: { t: { inputs: { feed: f, columns: { n: text } }, columns: { n: bigint } } }";
    assert!(mistakes(two_types).contains("a column has one type"));
}

#[test]
fn the_fingerprint_follows_the_primary_key_and_nothing_else() {
    let table = "each: data, key: s, time: time, sequence: n, columns: { s: { expr: upper(raw) }, raw: { from: $.s, store: false }, \
                 time: { type: timestamp, unit: ms }, n: bigint, p: decimal }";
    let fingerprint =
        |table: &str| Plan::schemas(&pipeline(&one_table(table))).unwrap().remove(0).fingerprints;
    let stored = "key [s]; time [time]; id [n]; bucket 3600s; each $.data.* {raw text from $.s, s text expr upper(raw), \
                  time timestamp from $.data.*.time unit 'ms', n bigint from $.data.*.n}";
    assert_eq!(fingerprint(table), [("f".to_owned(), stored.to_owned())]);
    let same = |old, new| fingerprint(&table.replace(old, new)) == fingerprint(table);
    for (old, new) in [
        ("p: decimal", "p: { from: px, type: decimal }, q: text"),
        ("$.s", "^.s"),
        ("upper(raw)", "upper( raw )"),
        ("key:", "bucket: 60m, where: p > 0, key:"),
    ] {
        assert!(same(old, new), "{new}");
    }
    for (old, new) in [
        ("$.s", "$.t"),
        ("upper", "lower"),
        ("unit: ms", "unit: us"),
        ("each: data", "each: rows"),
        ("key:", "bucket: 1d, key:"),
        ("sequence: n", "order: n"),
    ] {
        assert!(!same(old, new), "{new}");
    }
}
