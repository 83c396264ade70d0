//! Real files from the folder that `FEEDLOG_SAMPLES` names.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use crate::{Folder, run_clean};

fn sample(name: &str) -> Option<PathBuf> {
    let path =
        std::env::var_os("FEEDLOG_SAMPLES").map(|samples| PathBuf::from(samples).join("csv").join(name));
    path.or_else(|| {
        eprintln!("skipped: FEEDLOG_SAMPLES is not set");
        None
    })
}

/// The sample's text, and the CSV that a job with these settings makes of it.
fn convert(name: &str, csv: &str, table: &str) -> Option<(String, String)> {
    let (path, folder) = (sample(name)?, Folder::with(&[]));
    let feed = format!("file: {path:?}, format: csv, csv: {{ {csv} }}");
    run_clean(folder.job(&format!(
        "feeds: {{ f: {{ {feed} }} }}\ntables: {{ t: {{ feed: f, file: out.csv, {table} }} }}"
    )));
    Some((fs::read_to_string(path).unwrap().replace('\r', ""), folder.read("out.csv")))
}

#[test]
fn csv_spectrum_gives_its_expected_rows() {
    let Some(spectrum) = sample("spectrum") else { return };
    let paths = fs::read_dir(spectrum).unwrap().map(|entry| entry.unwrap().path());
    let cases: Vec<_> = paths.filter(|path| path.extension().unwrap() == "csv").collect();
    assert_eq!(cases.len(), 11);
    for case in cases {
        let folder = Folder::with(&[("in", &fs::read_to_string(&case).unwrap())]);
        run_clean(folder.csv_job("rest: keep, file: out.jsonl"));
        let rows: Value =
            folder.read("out.jsonl").lines().map(|line| line.parse::<Value>().unwrap()).collect();
        let expected: Value = fs::read_to_string(case.with_extension("json")).unwrap().parse().unwrap();
        assert_eq!(rows, expected, "{case:?}");
    }
}

#[test]
fn daily_bars_come_back_digit_for_digit() {
    let columns =
        "Date: date, Open: decimal, High: decimal, Low: decimal, Close: decimal, Adj Close: decimal";
    let table = format!("columns: {{ {columns}, Volume: bigint }}");
    let Some((input, output)) = convert("yahoo-GOOGL-daily.csv", "", &table) else { return };
    assert!(output.trim_end() == input.trim_end());
}

#[test]
fn central_bank_rates_lose_their_padding() {
    let Some((input, output)) = convert("eurofxref.csv", "", "columns: { Date: date }, rest: keep") else {
        return;
    };
    assert_eq!(output, input.replace("13 April 2026", "2026-04-13").replace(", \n", "\n").replace(", ", ","));
}

#[test]
fn order_book_messages_need_only_their_names() {
    let names = "names: [seconds, kind, order, size, price, side]";
    let table = "columns: { seconds: { type: time, unit: s } }, rest: keep";
    let Some((input, output)) = convert("lobster-MSFT-messages.csv", names, table) else { return };
    assert_eq!(output.lines().nth(1), Some("09:59:59.954513652,1,46527655,200,308700,1"));
    let after_time = |line: &str| line.split_once(',').unwrap().1.to_owned();
    assert!(output.lines().skip(1).map(after_time).eq(input.lines().map(after_time)));
}
