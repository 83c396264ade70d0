//! A small trades pipeline whose messages the tests write straight into Kafka.

use feedlog_integration_tests::{Pipeline, Program, until};
use serde_json::Value;

/// A pipeline file with the feed `t` and the table `trades`. `more` adds to the table, and `columns` to those.
pub fn file(partitions: u32, more: &str, columns: &str) -> String {
    format!(
        "feeds: {{ t: {{ partitions: {partitions} }} }}\n\
         tables: {{ trades: {{ feed: t, key: symbol, time: time, {more} \
         columns: {{ symbol: text, time: {{ type: timestamp, unit: s }}, n: bigint, {columns} }} }} }}\n"
    )
}

/// Trade `n` of a symbol, `n` seconds after 2027-01-01T00:00:00Z.
pub fn trade(symbol: &str, n: i64) -> String {
    trade_at(symbol, n, n, r#""1.50""#)
}

pub fn trade_at(symbol: &str, n: i64, second: i64, price: &str) -> String {
    format!(r#"{{"symbol":"{symbol}","time":{},"n":{n},"price":{price}}}"#, 1_798_761_600 + second)
}

pub async fn start(yaml: &str) -> (Pipeline, Program) {
    let pipeline = Pipeline::new(yaml).await;
    let processor = pipeline.processor().ready().await;
    (pipeline, processor)
}

/// Appends to the first partition, and waits until all of it is committed.
pub async fn process(pipeline: &Pipeline, messages: impl IntoIterator<Item: AsRef<[u8]>>) {
    pipeline.produce("t", 0, messages).await;
    committed(pipeline).await;
}

pub async fn committed(pipeline: &Pipeline) {
    until("all is committed", async || pipeline.lag("t").await == Some(0)).await;
}

/// The report, after checking that the exit code agrees with it.
pub async fn verify(pipeline: &Pipeline, arguments: &[&str]) -> Value {
    let output = pipeline.cli(&[&["verify", "--json"], arguments].concat()).await;
    let report = output.json();
    assert_eq!(output.code, Some(i32::from(report["complete"] != true)), "{report}");
    report
}

/// One field of each entry of a list.
pub fn each(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|entry| entry[field].clone()).collect()
}
