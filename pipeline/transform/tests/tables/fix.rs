//! FIX messages: tags, groups with no dictionary, and what is garbled.

use feedlog_model::fix;

use crate::harness::{Run, check, mistakes, one_table, sample};
use crate::recordings::{count, expected, sum};

pub fn fix_table(settings: &str) -> String {
    one_table(settings).replace("f: {}", "f: { format: fix }")
}

/// The body, whose fields end with SOH, between a right header and trailer.
pub fn sealed(body: &[u8]) -> Vec<u8> {
    let summed = [format!("8=FIX.4.4\x019={}\x01", body.len()).as_bytes(), body].concat();
    [&summed, format!("10={:03}\x01", fix::checksum(&summed)).as_bytes()].concat()
}

fn message(body: &str) -> Vec<u8> {
    sealed(body.replace('|', "\x01").as_bytes())
}

#[test]
fn each_entry_has_its_own_tags_and_sees_those_of_the_message() {
    let mut run = Run::new(&fix_table(
        "match: { 35: W }, each: 268, columns: { s: { from: $.55 }, kind: { from: 269 }, p: { from: 270, type: decimal }, \
         n: { from: ^.268, type: bigint }, second: { from: $.268.1.269 }, sum: { from: 10 } }",
    ));
    let output = run.send(message("35=W|55=A|268=3|269=0|270=1.5|269=1|269=2|270=3|"));
    assert_eq!(output.lines(), ["A,0,1.5,3,1,null", "A,1,null,3,1,null", "A,2,3,3,1,null"]);
    assert_eq!(output.paths(), ["0.0.0", "0.0.1", "0.0.2"]);
    let output = run.send_all([message("35=W|268=0|55=A|"), message("35=0|"), message("35=W|55=A|")]);
    assert_eq!((output.rows.len(), output.rejects.len(), output.unwanted.len()), (0, 0, 3));
}

#[test]
fn groups_nest() {
    let mut run =
        Run::new(&fix_table("each: 552.*.453, columns: { side: { from: ^.54 }, party: { from: 448 } }"));
    let output = run.send(message("35=AE|552=2|54=1|453=2|448=a|452=1|448=b|452=3|54=2|453=1|448=c|"));
    assert_eq!(output.lines(), ["1,a", "1,b", "2,c"]);
}

#[test]
fn a_garbled_message_is_rejected_whole() {
    let mut run = Run::new(&fix_table("each: 268, columns: { p: { from: 270 } }"));
    check(
        &[
            ("268=2|270=1|", "malformed: announces 2 entries and has 1"),
            ("268=1|270=1|270=2|", "malformed: announces 1 entries and has 2"),
            ("268=999999999999999999|", "malformed: has 0"),
            ("268=x|270=1|", "malformed: no count"),
            ("268=1|270=1|junk|", "malformed: expected a tag"),
        ],
        |body| run.send(message(body)).only(),
    );
    let log = String::from_utf8(message("268=1|270=1|")).unwrap().replace('\x01', "|");
    check(
        &[
            (&log, "1"),
            (&log.replace("270=1", "270=2"), "malformed: CheckSum"),
            (&log[..25], "malformed: BodyLength"),
            ("{}", "malformed: tag 8"),
        ],
        |text| run.send(text).only(),
    );
}

#[test]
fn a_data_field_is_bytes_and_leaves_its_neighbours_text() {
    let mut run = Run::new(&fix_table("columns: { data: { from: 96, type: blob }, s: { from: 55 } }"));
    assert_eq!(run.send(sealed(b"95=7\x0196=\xff\x0155=no\x0155=A\x01")).only(), "0xff0135353d6e6f,A");
}

#[test]
fn a_resent_message_keeps_its_time() {
    let mut run =
        Run::new(&fix_table("columns: { time: { from: 52, type: timestamp }, written: { from: 52 } }"));
    let output = run
        .send_all(["52=20260413-10:00:00|", "43=Y|52=20260413-11:00:00|122=20260413-10:00:00|"].map(message));
    assert_eq!(
        output.lines(),
        ["2026-04-13T10:00:00Z,20260413-10:00:00", "2026-04-13T10:00:00Z,20260413-11:00:00"]
    );
}

#[test]
fn a_field_is_named_by_its_number() {
    assert!(mistakes(&fix_table("columns: { symbol: text }")).contains("`symbol` is not a FIX tag"));
}

#[test]
fn the_johannesburg_recording_gives_its_counts_and_exact_sum() {
    let file = "fix/jse-indices-fixt11.fix";
    let Some(log) = sample(file) else { return };
    let mut messages = Vec::new();
    fix::Framer::new(1 << 20).frame(&log, true, |frame, _| messages.push(&log[frame.range]));
    let table = "match: { 35: X }, each: 268, time: time, key: index, columns: { value: { from: 270, type: decimal }, \
                 index: { from: 55 }, time: { from: $.52, type: timestamp }, clock: { from: 273, type: time } }";
    let output = Run::new(&fix_table(table)).send_all(&messages);
    assert_eq!(output.rejects, []);
    assert_eq!(count(messages.len()), expected(file, "messages"));
    assert_eq!(count(messages.len() - output.unwanted.len()), expected(file, "incremental_refreshes"));
    assert_eq!(count(output.rows.len()), expected(file, "entries"));
    assert_eq!(
        count(output.rows.iter().filter(|row| !row.1[0].is_null()).count()),
        expected(file, "entries_with_tag_270")
    );
    assert_eq!(sum(&output, 0), expected(file, "sum_tag_270"));
}
