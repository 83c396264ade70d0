//! `feedlog test`: rows, rejections, clashes, and the comparison with an expected file.

use crate::Folder;

const PIPELINE: &str = "feeds: { ticks: { websocket: 'ws://127.0.0.1:1' } }
tables:
  trades:
    feed: ticks
    match: { type: trade }
    columns: { symbol: text, n: bigint, price: decimal }
    key: symbol
    id: n
";

fn trade(n: u32, price: &str) -> String {
    format!("{{\"type\":\"trade\",\"symbol\":\"A\",\"n\":{n},\"price\":{price}}}\n")
}

fn with_messages(messages: &[String]) -> Folder {
    Folder::with(&[("feedlog.yaml", PIPELINE), ("a.jsonl", &messages.concat())])
}

#[test]
fn it_shows_rows_and_counts_repeats_and_unwanted_messages() {
    let folder = with_messages(&[trade(1, "1.50"), trade(1, "1.50"), "{\"type\":\"pong\"}\n".into()]);
    let summary = "3 messages gave 2 rows, 0 rejected; messages that no table takes: 1; repeats, which add no stored row: 1";
    folder.call("test a.jsonl").is(0, &["symbol  n  price\nA       1  1.50\n", summary]);
}

#[test]
fn a_rejection_a_clash_and_no_row_at_all_are_findings() {
    let rejected = with_messages(&[trade(1, "1"), trade(2, r#""\u001b[2J""#)]).call("test a.jsonl");
    assert!(!rejected.is(1, &["rejected by trades", "line 2, column \"price\""]).contains('\x1b'));
    let clash = "lines 1 and 3 share the identity symbol=A n=1 and differ in price";
    with_messages(&[trade(1, "1"), trade(2, "1"), trade(1, "2")]).call("test a.jsonl").is(1, &[clash]);
    with_messages(&["{}".into()]).call("test a.jsonl").is(1, &["1 message gave 0 rows"]);
}

#[test]
fn the_expected_file_ignores_order_and_notices_the_last_digit() {
    let (exact, bad) = ("0.10000000000000000001", "\"x\"");
    let folder = with_messages(&[trade(1, exact), trade(2, bad), trade(3, "3")]);
    folder.write("expected.jsonl", folder.call("test a.jsonl --json").is(1, &[exact]));
    let compare = |messages: &[String]| {
        folder.write("b.jsonl", messages.concat());
        folder.call("test b.jsonl --expect expected.jsonl")
    };
    compare(&[trade(3, "3"), trade(1, exact), trade(2, bad)]).is(0, &["the same as expected.jsonl"]);
    compare(&[trade(1, "0.10000000000000000002"), trade(2, bad), trade(3, "3")])
        .is(1, &["missing: ", "unexpected: ", "differences from expected.jsonl: 2"]);
    compare(&[trade(1, exact), trade(3, "3")]).is(1, &["missing: {\"rejected\""]);
}

#[test]
fn wrong_calls_name_their_fix() {
    let folder = with_messages(&[trade(1, "1")]);
    folder.call("test absent.jsonl").is(2, &["no file matches"]);
    folder.call("test a.jsonl --feed tick").is(2, &["did you mean `ticks`?"]);
    folder.call("test a.jsonl --expect feedlog.yaml").is(2, &["line 1: not a line of `feedlog test --json`"]);
    folder.write("feedlog.yaml", PIPELINE.replace("feeds: {", "feeds: { other: {},"));
    folder.call("test a.jsonl").is(2, &["--feed", "other, ticks"]);
}
