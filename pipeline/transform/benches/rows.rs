//! Time per message on one thread, from bytes to typed rows: `cargo bench -p feedlog-transform [CASE]`.

use std::hint::black_box;
use std::sync::Arc;
use std::time::Instant;

use feedlog_model::{Context, CsvLayout, Message, MessageId, Pipeline};
use feedlog_transform::{Covered, Plan, Reject, RestColumns, Sink, Steps, Transformer, Value};

const MESSAGES: u64 = 10_000;
const ROUNDS: usize = 100;

struct Case {
    name: &'static str,
    format: &'static str,
    header: &'static [&'static str],
    table: &'static str,
    message: fn(u64) -> String,
}

const CASES: &[Case] = &[
    Case {
        name: "sum",
        format: "csv",
        header: &["a", "b"],
        table: "columns: { a: bigint, b: bigint, sum: { expr: a + b } }",
        message: |n| format!("{}, {}", n % 1_000_000, n / 7 % 1_000_000),
    },
    Case {
        name: "credit",
        format: "csv",
        header: &["Id", "Name", "Income", "Limit", "Rating", "Age", "Balance"],
        table: "rest: keep, columns: { AccountRating: { from: Rating }, Balance: { type: decimal, default: 0 } }",
        message: |n| format!("{},Customer {},14.891,3606,283,34,{}.25", n % 3_000_000, n % 999, n % 2000),
    },
    Case {
        name: "trade",
        format: "json",
        header: &[],
        table: "match: { type: [match, last_match] }, where: size > 0, key: product_id, time: time, sequence: trade_id, \
                columns: { product_id: text, time: timestamp, trade_id: bigint, side: text, price: decimal, \
                size: decimal, notional: { expr: price * size } }",
        message: |n| {
            format!(
                r#"{{"type":"match","trade_id":{},"side":"sell","size":"0.{:04}1","price":"{}.75","product_id":"BTC-USD","time":"2021-04-17T16:43:30.{:06}Z"}}"#,
                n % 10_000_000,
                n % 10_000,
                n % 60_000,
                n % 1_000_000
            )
        },
    },
];

struct Discard;

impl Sink for Discard {
    fn row(&mut self, _: usize, values: &[Value<'_>], element: &[u8]) {
        black_box((values, element));
    }

    fn reject(&mut self, reject: Reject) {
        panic!("{reject}");
    }

    fn covered(&mut self, covered: Covered<'_>) {
        black_box(covered);
    }
}

fn main() {
    let only = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    for case in CASES.iter().filter(|case| only.as_ref().is_none_or(|name| name == case.name)) {
        let yaml = format!(
            "feeds: {{ f: {{ format: {} }} }}\ntables: {{ t: {{ feed: f, {} }} }}",
            case.format, case.table
        );
        let pipeline = Pipeline::parse(&yaml, case.name).expect("a valid pipeline");
        let names: Vec<String> = case.header.iter().map(ToString::to_string).collect();
        let rest = RestColumns::from([("f".into(), names.clone())]);
        let plan = Plan::compile_with_rest(&pipeline, &Steps::new(), &rest).expect("a valid table");
        let mut transformer = Transformer::new(Arc::new(plan)).expect("no steps");
        let csv = Some(CsvLayout { names, delimiter: b',', trim: case.name == "sum", decimal_comma: None });
        let context = Context { feed: "f".into(), csv, ..Context::default() };
        let messages: Vec<String> =
            (0..MESSAGES).map(|n| (case.message)(n.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 8)).collect();
        let (mut batch, id) = (transformer.batch(&context), MessageId::minted(0, 0));
        let mut round = || {
            let start = Instant::now();
            for message in &messages {
                batch.apply(
                    &Message { bytes: message.as_bytes(), id, received_ns: 0, context: &context },
                    &mut Discard,
                );
            }
            start.elapsed().as_nanos() / u128::from(MESSAGES)
        };
        let mut times: Vec<u128> = (0..ROUNDS).map(|_| round()).collect();
        times.sort_unstable();
        let (best, median) = (times[0], times[ROUNDS / 2]);
        println!("{:8} {:4} bytes  median {median:4} ns  best {best:4} ns", case.name, messages[1].len());
    }
}
