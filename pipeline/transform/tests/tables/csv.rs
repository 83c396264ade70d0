//! CSV records, read by the names in their layout.

use feedlog_model::CsvLayout;
use feedlog_transform::{Plan, RestColumns, Steps};

use crate::harness::{Run, check, one_table, pipeline};

pub fn csv_table(settings: &str) -> String {
    one_table(settings).replace("f: {}", "f: { format: csv }")
}

pub fn layout(header: &str) -> Option<CsvLayout> {
    let names = header.split_terminator(',').map(String::from).collect();
    Some(CsvLayout { names, delimiter: b',', trim: true, decimal_comma: None })
}

fn send(run: &mut Run, header: &str, record: &str) -> String {
    run.context.csv = layout(header);
    run.send(record).only()
}

#[test]
fn names_match_in_any_order_and_case() {
    let mut run = Run::new(&csv_table(
        "columns: { close: { from: Adj. Close, type: decimal }, a: bigint, note: { default: null } }",
    ));
    assert_eq!(send(&mut run, "a,Adj. Close,note", "1, 2.50,\"x,\"\"y\"\"\""), "2.50,1,x,\"y\"");
    assert_eq!(send(&mut run, " adj. close ,other,A", "N/A,z,3"), "null,3,null");
    assert_eq!(send(&mut run, "A,a,Adj. Close", "1,2,3"), "3,2,null");
    assert!(send(&mut run, "a,Adj Close", "1,2").contains("is not in the header; did you mean `Adj Close`?"));
    assert!(send(&mut run, "a,a,Adj. Close", "1,2,3").contains("in the header twice"));
}

#[test]
fn a_file_without_names_is_read_by_position() {
    let sum =
        "columns: { a: { from: '0', type: bigint }, b: { from: '1', type: bigint }, sum: { expr: a + b } }";
    assert_eq!(send(&mut Run::new(&csv_table(sum)), "", "10, 20"), "10,20,30");
    let mut named = Run::new(&csv_table("columns: { a: bigint }"));
    assert!(named.send("1").only().contains("csv: { names"));
    assert!(send(&mut named, "", "1").contains("csv: { names"));
}

#[test]
fn a_record_that_may_have_shifted_is_rejected() {
    let mut run = Run::new(&csv_table("columns: { a: decimal, b: decimal }"));
    let cases = [
        ("1,2,,", "1,2"),
        ("1,234,5", "malformed: expected 2 fields and found 3"),
        ("1", "malformed: found 1"),
        ("1,\"2", "malformed: never closes"),
        ("\"1,234\",5", "ambiguous: decimal_comma"),
    ];
    check(&cases, |record| send(&mut run, "a,b", record));
    assert!(run.send(b"1,\xe9").only().contains("encoding: windows-1252"));
}

#[test]
fn decimal_comma_settles_the_comma() {
    let mut run = Run::new(&csv_table("columns: { v: decimal }"));
    let mut with = |decimal_comma, cases: &[(&str, &str)]| {
        run.context.csv = layout("v").map(|layout| CsvLayout {
            delimiter: b';',
            decimal_comma: Some(decimal_comma),
            ..layout
        });
        check(cases, |record| run.send(record).only());
    };
    with(
        true,
        &[
            ("1,234", "1.234"),
            ("-1.234,5", "-1234.5"),
            ("1.234.567", "1234567"),
            ("7", "7"),
            ("1.234", "ambiguous: thousands"),
        ],
    );
    with(false, &[("1,234", "1234"), ("1.234", "1.234"), ("1,5", "bad_value: not a number")]);
}

#[test]
fn rest_keeps_input_order_and_computed_columns_follow() {
    let table = csv_table(
        "rest: keep, columns: { owed: { expr: -Balance }, AccountRating: { from: Rating }, \
         Balance: { type: decimal, default: 0 }, secret: { store: false } }",
    );
    let header = ",Name,rating,secret,Balance,Name";
    let rest = RestColumns::from([("f".into(), layout(header).unwrap().names)]);
    let mut run = Run::of(Plan::compile_with_rest(&pipeline(&table), &Steps::new(), &rest).unwrap());
    assert_eq!(run.column_names(), ["column_1", "Name", "AccountRating", "Balance", "Name_2", "owed"]);
    assert_eq!(send(&mut run, header, "007,,A,x,,N/A"), "007,,A,0,N/A,0");
    assert_eq!(send(&mut run, "Balance,NAME,Rating", "1.5,Ann,B"), ",Ann,B,1.5,,-1.5");
    assert!(send(&mut run, "Balance,Rating,New", "1,B,x").contains("`rest: keep` cannot keep it"));
}
