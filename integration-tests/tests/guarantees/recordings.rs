//! Real venues' recordings, played over a WebSocket, arrive untouched in Kafka and exact in the table.

use std::collections::BTreeSet;
use std::fs;

use bigdecimal::BigDecimal;
use feedlog_integration_tests::{Config, Content, Exchange, Pipeline, sample};
use serde_json::Value;

/// Plays a recording into table `trades`, and returns its pipeline with what the samples expect of it.
async fn record(venue: &str, key: &str, table: &str, rows: fn(&Value) -> u64) -> Option<(Pipeline, Value)> {
    let name = format!("websocket/{venue}.jsonl");
    let mut frames: Vec<_> = fs::read_to_string(sample(&name)?).unwrap().lines().map(String::from).collect();
    let expected: Value = serde_json::from_slice(&fs::read(sample("expected.json")?).unwrap()).unwrap();
    let expected = expected[&name].clone();
    assert_eq!(expected["frames"], frames.len());

    let recording = Content::Recording { frames: frames.clone(), rate: 5_000 };
    let exchange = Exchange::start(Config::new(recording)).await.unwrap();
    let pipeline = Pipeline::new(&format!(
        "feeds: {{ venue: {{ websocket: '{}', key: {key}, partitions: 3 }} }}\n\
         tables: {{ trades: {{ feed: venue, key: symbol, time: time, {table} }} }}",
        exchange.url()
    ))
    .await;
    let (ingest, processor) = (pipeline.ingest(), pipeline.processor());

    let records = pipeline.wait_for_records("venue", frames.len()).await;
    let mut values: Vec<_> = records.iter().map(|record| record.text()).collect();
    values.sort_unstable();
    frames.sort_unstable();
    assert!(values == frames, "Kafka does not hold exactly the frames that were sent");

    pipeline.wait_for_rows("trades", rows(&expected)).await;
    ingest.terminate().await.success();
    processor.terminate().await.success();
    let dead_letters = pipeline.records("_dead-letters").await;
    assert!(dead_letters.is_empty(), "{:?}", dead_letters[0].text());
    Some((pipeline, expected))
}

async fn check_trades(venue: &str, key: &str, table: &str) {
    let trades = |expected: &Value| expected["distinct_trades"].as_u64().unwrap();
    let Some((pipeline, expected)) = record(venue, key, table, trades).await else { return };
    let columns = "symbol, CAST(price AS text), CAST(notional AS text)";
    let rows: Vec<(String, String, String)> = pipeline.select(columns, "trades").await;
    let number = |text: &str| text.parse::<BigDecimal>().unwrap();
    let sum = |name: &str| number(expected[name].as_str().unwrap());

    assert_eq!(expected["trades"], rows.len());
    assert_eq!(expected["symbols"], rows.iter().map(|row| &row.0).collect::<BTreeSet<_>>().len());
    assert_eq!(rows.iter().map(|row| number(&row.1)).sum::<BigDecimal>(), sum("sum_price"));
    assert_eq!(rows.iter().map(|row| number(&row.2)).sum::<BigDecimal>(), sum("sum_price_times_size"));
}

#[tokio::test]
async fn coinbase_trades_give_the_exact_sums() {
    let table = "match: { type: [match, last_match] }, sequence: trade_id, columns: {
        symbol: { from: product_id, type: text }, time: timestamp, trade_id: bigint,
        price: decimal, size: decimal, notional: { expr: price * size } }";
    check_trades("coinbase", "product_id", table).await;
}

#[tokio::test]
async fn okx_trades_give_the_exact_sums() {
    let table = "match: { arg.channel: trades }, each: data, sequence: trade_id, columns: {
        symbol: { from: instId, type: text }, time: { from: ts, type: timestamp, unit: ms },
        trade_id: { from: tradeId, type: bigint }, price: { from: px, type: decimal },
        size: { from: sz, type: decimal }, notional: { expr: price * size } }";
    check_trades("okx", "arg.instId", table).await;
}

#[tokio::test]
async fn binance_trades_give_the_exact_sums() {
    let table = "match: { data.e: aggTrade }, sequence: trade_id, columns: {
        symbol: { from: data.s, type: text }, time: { from: data.T, type: timestamp, unit: ms },
        trade_id: { from: data.a, type: bigint }, price: { from: data.p, type: decimal },
        size: { from: data.q, type: decimal }, notional: { expr: price * size } }";
    check_trades("binance", "data.s", table).await;
}

/// Its prices are JSON numbers, and one frame has 709 kB.
#[tokio::test]
async fn bitmex_trades_give_the_exact_sums() {
    let table = "match: { table: trade }, each: data, id: trade_id, columns: {
        symbol: text, time: { from: timestamp, type: timestamp }, trade_id: { from: trdMatchID, type: uuid },
        price: decimal, size: decimal, notional: { expr: price * size } }";
    check_trades("bitmex", "table", table).await;
}

#[tokio::test]
async fn binance_book_updates_give_a_row_for_each_level() {
    let table = "match: { data.e: depthUpdate }, each: [data.b, data.a], sequence: { first: first, last: last },
        columns: { symbol: { from: $.data.s, type: text }, time: { from: $.data.E, type: timestamp, unit: ms },
        first: { from: $.data.U, type: bigint }, last: { from: $.data.u, type: bigint },
        side: { from: $each, type: text }, price: { from: '0', type: decimal }, size: { from: '1', type: decimal } }";
    let levels = |all: &Value| all["bid_levels"].as_u64().unwrap() + all["ask_levels"].as_u64().unwrap();
    let Some((pipeline, expected)) = record("binance-depth", "data.s", table, levels).await else { return };
    let sides: Vec<(String,)> = pipeline.select("side", "trades").await;
    assert_eq!(expected["bid_levels"], sides.iter().filter(|(side,)| side == "b").count());
    assert_eq!(expected["ask_levels"], sides.iter().filter(|(side,)| side == "a").count());
}
