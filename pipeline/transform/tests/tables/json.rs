//! JSON and raw messages: paths, `match`, `each`, inputs, and what is rejected.

use feedlog_model::MessageId;
use feedlog_transform::{Reason, Unwanted, element};
use proptest::prelude::*;

use crate::harness::{Run, check, seeded};

#[test]
fn paths_reach_fields_and_positions() {
    let mut run = Run::table(
        "columns: { p: { from: data.p, type: decimal }, first: { from: l.1.0 }, dotted: { from: 'a\\.b' }, \
         whole: { from: l }, E: bigint, e: text, flag: boolean, gone: { from: data.x.y } }",
    );
    let message = r#"{"e":"caf\u00e9\n","\u0045":7,"data":{"p":0.12379999458789825,"x":3},"l":[0, ["b"]],"a.b":1.50,"flag":true}"#;
    assert_eq!(run.send(message).only(), "0.12379999458789825,b,1.50,[0, [\"b\"]],7,café\n,true,null");
}

#[test]
fn a_message_that_does_not_parse_is_one_reject_without_a_table() {
    let mut run = Run::table("each: data, columns: { a: bigint }");
    let nested = |depth: usize| {
        format!(r#"{{"data":[{{"a":1}}],"x":{}{}}}"#, "[".repeat(depth - 1), "]".repeat(depth - 1))
    };
    check(
        &[
            (r#"{"data":[{"a":1},{"a":2}"#, "malformed: not valid JSON"),
            (r#"{"data":[{"a":1}]} junk"#, "malformed: at byte 20"),
            (r#"{"data":[{"a":1}],"x":tru}"#, "malformed: JSON"),
            (r#"{"data":[{"a":1}],"x":01}"#, "malformed: JSON"),
            (r#"{"data":[{"a":NaN}]}"#, "malformed: JSON"),
            (r#"{"data":[{"a":1}],"data":[{"a":2}]}"#, "malformed: already used"),
            ("pong", "malformed: JSON"),
            ("\u{feff} {\"data\":[{\"a\":1}]}\r\n", "1"),
            (&nested(128), "1"),
            (&nested(129), "too_deep: 128"),
            (&"[".repeat(1_000_000), "too_deep: 128"),
        ],
        |message| {
            let output = run.send(message);
            assert!(output.rejects.iter().all(|reject| reject.table.is_none()));
            output.only()
        },
    );
    assert_eq!(run.send(b"{\"x\":\"\xff\"}").only(), "malformed: byte 7 is not UTF-8, so this is not JSON");
    run.context.refused = Some("larger than 8MiB".into());
    assert_eq!(run.send(r#"{"data":[{"a":1}]}"#).only(), "refused: larger than 8MiB");
}

#[test]
fn keep_alives_and_other_channels_are_unwanted() {
    let mut run = Run::new(
        "feeds: { f: { ignore: [pong, 'hello *'] } }
tables:
  t: { feed: f, match: { arg.channel: [trades, 'book.*.raw'], ok: true, event: null }, columns: { n: bigint } }",
    );
    let output = run.send_all([
        "pong\n",
        "hello there",
        " ",
        r#"{"arg":{"channel":"trades"},"ok":true,"n":1}"#,
        r#"{"arg":{"channel":"book.BTC.raw"},"ok":true,"n":2}"#,
        r#"{"arg":{"channel":"trades2"},"ok":true,"n":"junk"}"#,
        r#"{"arg":{"channel":"trades"},"ok":true,"event":"subscribe"}"#,
        "[]",
    ]);
    assert_eq!((output.lines(), output.rejects), (vec!["1".into(), "2".into()], vec![]));
    assert_eq!(output.unwanted, [[Unwanted::Ignored; 3], [Unwanted::NoMatch; 3]].concat());
}

#[test]
fn each_walks_several_nested_arrays() {
    let mut run = Run::table(
        "each: [data.*.bids, data.*.asks], columns: { s: { from: $.arg.s }, ts: { from: ^.ts }, top: { from: ^.^.n }, \
         side: { from: $each }, level: { from: $index }, price: { from: '0', type: decimal }, best: { from: $.data.0.ts } }",
    );
    let output = run.send(r#"{"data":[{"asks":[["3"]],"bids":[["1"],["2"]],"ts":10},{"bids":[["4"]],"ts":11}],"arg":{"s":"A"},"n":9}"#);
    assert_eq!(
        output.lines(),
        ["A,10,9,bids,0,1,10", "A,10,9,bids,1,2,10", "A,11,9,bids,0,4,10", "A,10,9,asks,0,3,10"]
    );
    assert_eq!(output.paths(), ["0.0.0.0", "0.0.0.1", "0.0.1.0", "0.1.0.0"]);
}

#[test]
fn a_star_walks_the_message_itself_or_an_object() {
    assert_eq!(Run::table("each: '*', columns: { n: { from: . } }").send("[5,6]").lines(), ["5", "6"]);
    let mut rates = Run::table(
        "each: rates.*, columns: { name: { from: $key }, rate: { from: ., type: decimal }, base: { from: ^.base } }",
    );
    assert_eq!(
        rates.send(r#"{"rates":{"USD":1.10,"J\u0050Y":186},"base":"EUR"}"#).lines(),
        ["USD,1.10,EUR", "JPY,186,EUR"]
    );
}

#[test]
fn each_without_an_array_is_unwanted_or_rejected() {
    let mut run = Run::table("each: data, columns: { a: bigint }");
    let output = run.send_all(["{}", r#"{"data":[]}"#, r#"{"data":null}"#]);
    assert_eq!((output.unwanted, output.rejects), (vec![Unwanted::NoElements { table: 0 }; 3], vec![]));
    check(
        &[(r#"{"data":{"a":{"a":1}}}"#, "shape: found an object"), (r#"{"data":5}"#, "shape: `$.data`")],
        |m| run.send(m).only(),
    );
}

#[test]
fn a_bad_element_leaves_its_siblings_alone() {
    let mut run = Run::table("each: data, columns: { s: text, p: decimal }, key: s");
    let output = run.send(r#"{"data":[{"s":"A","p":1},{"s":"A","p":"x"},{"s":"","p":3},{"s":"B"}]}"#);
    assert_eq!(output.lines(), ["A,1", "B,null"]);
    let rejects: Vec<_> = output
        .rejects
        .iter()
        .map(|it| (it.table, element::describe(&it.element), it.column.as_deref(), it.reason))
        .collect();
    assert_eq!(
        rejects,
        [
            (Some(0), "0.0.1".into(), Some("p"), Reason::BadValue),
            (Some(0), "0.0.2".into(), Some("s"), Reason::Missing)
        ]
    );
}

#[test]
fn identical_elements_get_different_paths_and_the_same_ones_on_replay() {
    let mut run = Run::table("each: '*', columns: { p: decimal }");
    let message = format!("[{}]", vec![r#"{"p":1}"#; 1000].join(","));
    let (first, again) = (run.send(&message), run.send(&message));
    assert_eq!(first.rows.len(), 1000);
    assert!(first.rows.is_sorted_by(|a, b| a.2 < b.2));
    assert_eq!(first.rows, again.rows);
}

#[test]
fn inputs_override_columns_and_never_share_a_path() {
    let mut run = Run::new(
        "feeds: { f: {}, history: {} }
tables:
  t:
    inputs:
      - { feed: f }
      - { feed: history, each: rows, columns: { time: { from: '0' }, size: { from: '1' }, vendor: { expr: \"'x'\" } } }
      - { feed: f, match: { both: true }, columns: { size: { from: other } } }
    columns: { time: { type: timestamp, unit: s }, size: { type: decimal, default: 0 }, twice: { expr: size * 2 }, from: { from: $feed } }",
    );
    let live = run.send(r#"{"time":1700000000,"size":1.5,"both":true}"#);
    assert_eq!(live.lines(), ["2023-11-14T22:13:20Z,1.5,3.0,f,null", "2023-11-14T22:13:20Z,0,0,f,null"]);
    assert_eq!(live.paths(), ["0", "1"]);
    run.context.feed = "history".into();
    assert_eq!(run.send(r#"{"rows":[["2020-01-01","2"]]}"#).only(), "2020-01-01T00:00:00Z,2,4,history,x");
    assert_eq!(run.transformer.plan().tables()[0].feeds, ["f", "history"]);
}

#[test]
fn a_raw_message_has_only_its_envelope() {
    let mut run = Run::new(
        "feeds: { f: { format: raw } }
tables:
  t: { feed: f, columns: { bytes: { from: $raw, type: blob }, at: { from: $received }, host: { from: $host }, id: { from: $id } } }
  errors: { feed: f, match: { $raw: 'ERROR *' }, columns: { line: { from: $raw } } }",
    );
    let output = run.send(b"\xff\x00");
    assert_eq!(
        output.lines(),
        ["0xff00,2023-11-14T22:13:20.000000001Z,box,0100000000000000010000000000000002"]
    );
    assert_eq!(
        output.rejects.iter().map(|it| (it.table, it.reason)).collect::<Vec<_>>(),
        [(Some(1), Reason::Malformed)]
    );
    assert_eq!(run.send("ERROR {").lines()[1], "ERROR {");
}

#[test]
fn the_receive_time_is_a_key_only_for_a_minted_id() {
    let mut run = Run::table("columns: { at: { from: $received } }, time: at");
    assert_eq!(run.send("{}").only(), "2023-11-14T22:13:20.000000001Z");
    run.id = MessageId::request(1, 0);
    assert!(run.send("{}").only().starts_with("identity: "));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_damaged_message_is_malformed_exactly_when_it_is_not_json(at in 0usize..90, cut in 0usize..4, insert in r#"[\[\]{},:"0-9e. -]{0,2}"#) {
        let mut message = r#"{"data":[{"p":"1.5","q":[1,{"r":null}]},{"p":-2e1,"z":false}],"skipped":{"k":[true,"v",0.5]}}"#.to_owned();
        message.replace_range(at..at + cut, &insert);
        let output = Run::table("each: data, columns: { p: decimal, r: { from: q.1.r } }").send(&message);
        let malformed = output.rejects.iter().any(|reject| reject.reason == Reason::Malformed);
        prop_assert_eq!(malformed, serde_json::from_str::<&serde_json::value::RawValue>(&message).is_err(), "{}", message);
        prop_assert!(output.rows.len() + output.rejects.len() + output.unwanted.len() > 0);
    }
}
