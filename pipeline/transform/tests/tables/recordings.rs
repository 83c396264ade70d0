//! Real venues' messages, against counts and sums that were worked out by other means.

use feedlog_transform::{Decimal, Value};

use crate::csv::{csv_table, layout};
use crate::harness::{Output, Run, sample};

fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii_end).filter(|line| !line.is_empty())
}

pub fn expected(file: &str, figure: &str) -> Decimal {
    let all: serde_json::Value =
        serde_json::from_slice(&sample("expected.json").expect("samples")).expect("JSON");
    all[file][figure].to_string().trim_matches('"').parse().expect(figure)
}

pub fn sum(output: &Output, column: usize) -> Decimal {
    let numbers = output.rows.iter().filter_map(|(_, values, _)| values[column].as_decimal());
    numbers.fold(0.into(), |sum: Decimal, number| sum.add(&number).expect("a sum"))
}

pub fn count(count: usize) -> Decimal {
    (count as i64).into()
}

#[test]
fn trades_give_the_expected_counts_and_exact_sums() {
    for (venue, select, [symbol, time, id, price, size]) in [
        (
            "coinbase",
            "match: { type: [match, last_match] }",
            ["product_id", "time", "trade_id", "price", "size"],
        ),
        ("okx", "match: { arg.channel: trades }, each: data", ["instId", "ts", "tradeId", "px", "sz"]),
        ("binance", "match: { stream: '*@aggTrade' }", ["data.s", "data.T", "data.a", "data.p", "data.q"]),
        (
            "bitmex",
            "match: { table: trade }, each: data",
            ["symbol", "timestamp", "trdMatchID", "price", "size"],
        ),
    ] {
        let file = format!("websocket/{venue}.jsonl");
        let Some(frames) = sample(&file) else { return };
        let output = Run::table(&format!(
            "{select}, key: symbol, time: time, id: id, columns: {{ price: {{ from: {price}, type: decimal }}, \
             notional: {{ expr: price * size }}, size: {{ from: {size}, type: decimal }}, symbol: {{ from: {symbol} }}, \
             time: {{ from: {time}, type: timestamp, unit: ms }}, id: {{ from: {id} }} }}"
        ))
        .send_all(lines(&frames));
        assert_eq!(output.rejects, []);
        assert_eq!(count(output.rows.len()), expected(&file, "trades"));
        assert_eq!(sum(&output, 0), expected(&file, "sum_price"));
        assert_eq!(sum(&output, 1), expected(&file, "sum_price_times_size"));
    }
}

#[test]
fn depth_updates_give_a_row_per_level_and_a_range_per_message() {
    let file = "websocket/binance-depth.jsonl";
    let Some(frames) = sample(file) else { return };
    let output = Run::table(
        "match: { data.e: depthUpdate }, each: [data.b, data.a], key: symbol, time: time, sequence: { first: ^.U, last: ^.u }, \
         columns: { side: { from: $each }, symbol: { from: ^.s }, time: { from: ^.E, type: timestamp, unit: ms } }",
    )
    .send_all(lines(&frames));
    let levels =
        |side| count(output.rows.iter().filter(|(_, values, _)| values[0] == Value::from(side)).count());
    assert_eq!((levels("b"), levels("a")), (expected(file, "bid_levels"), expected(file, "ask_levels")));
    assert_eq!(count(output.covered.len()), expected(file, "depth_updates"));
}

#[test]
fn seconds_after_midnight_and_a_date_in_the_file_name_make_a_timestamp() {
    let Some(records) = sample("csv/lobster-MSFT-messages.csv") else { return };
    let mut run = Run::new(&csv_table(
        "columns: { clock: { type: time, unit: s, store: false }, raw: { from: price, type: bigint, store: false }, \
         time: { expr: \"CAST(regexp_extract($source, '[0-9-]{10}') AS date) + clock\", zone: America/New_York }, \
         price: { expr: raw / 10000 } }",
    ));
    run.context.csv = layout("clock,type,order,size,price,direction");
    let output = run.send_all(lines(&records));
    assert_eq!(output.rows.len(), lines(&records).count());
    assert_eq!(output.lines()[0], "2012-06-21T13:59:59.954513652Z,30.87");
}
