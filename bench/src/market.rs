//! The made-up trades that every contender gets, and the pipeline file that describes them.

use std::io::Write;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

/// A whole hour, so that a run's rows share a bucket. In microseconds since 1970.
pub const START_US: i64 = 1_800_000_000_000_000;
const STEP_US: i64 = 20;
/// With the table's six, 200 columns.
const EXTRA_COLUMNS: u32 = 194;
const LEVELS: u64 = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Content {
    /// A trade as JSON, in about 100 bytes.
    Trade,
    /// With a text of random digits that brings it to this many bytes.
    Padded(usize),
    Wide,
    Each,
    Expr,
    Notify,
    Fix,
}

#[derive(Debug, Clone, Copy)]
pub struct Shape {
    pub content: Content,
    pub keys: usize,
    /// Whether the n-th key is about n times rarer than the first.
    pub skewed: bool,
    pub partitions: i32,
}

impl Shape {
    pub const PLAIN: Self = Self { content: Content::Trade, keys: 100, skewed: false, partitions: 12 };

    pub fn rows_per_message(self) -> u64 {
        if self.content == Content::Each { LEVELS } else { 1 }
    }

    /// About a megabyte of messages.
    pub fn block_messages(self) -> u64 {
        match self.content {
            Content::Padded(bytes) => 1_000_000_u64.div_ceil(bytes as u64),
            Content::Wide => 500,
            Content::Each => 2000,
            Content::Trade | Content::Expr | Content::Notify | Content::Fix => 10_000,
        }
    }

    /// The feed `ticks`, which comes from `source`, and its table `trades`.
    pub fn pipeline_file(self, source: &str) -> String {
        let head = "symbol: text, trade_id: bigint, time: { type: timestamp, unit: us }, side: text";
        let trade = format!("{head}, price: decimal, size: decimal");
        let (columns, options) = match self.content {
            Content::Trade => (trade, ""),
            Content::Padded(_) => (trade + ", note: text", ""),
            Content::Wide => ((0..EXTRA_COLUMNS).fold(trade, |all, n| format!("{all}, c{n}: bigint")), ""),
            Content::Each => (
                "symbol: { from: $.symbol }, trade_id: { from: $.trade_id, type: bigint }, \
                time: { from: $.time, type: timestamp, unit: us }, \
                price: { from: '0', type: decimal }, size: { from: '1', type: decimal }"
                    .into(),
                "each: levels, sequence: { first: trade_id, last: trade_id },",
            ),
            Content::Expr => (
                trade
                    + ", notional: { expr: price * size }, \
                signed: { expr: \"CASE WHEN side = 'buy' THEN size ELSE -size END\" }",
                "where: size > 0,",
            ),
            Content::Notify => (trade, "notify: true,"),
            Content::Fix => (
                "symbol: { from: '55' }, trade_id: { from: '278', type: bigint }, side: { from: '54' }, \
                time: { from: '60', type: timestamp, unit: us }, \
                price: { from: '270', type: decimal }, size: { from: '271', type: decimal }"
                    .into(),
                "",
            ),
        };
        let key = if self.content == Content::Fix { "format: fix, key: '55'" } else { "key: symbol" };
        let sequence = if self.content == Content::Each { "" } else { "sequence: trade_id," };
        format!(
            "feeds: {{ ticks: {{ {source}, {key}, partitions: {} }} }}\n\
            tables: {{ trades: {{ feed: ticks, key: symbol, time: time, {sequence} {options} columns: {{ {columns} }} }} }}\n",
            self.partitions
        )
    }
}

pub struct Trade {
    pub key: usize,
    /// Counts up from 1 for each key.
    pub id: i64,
    pub time_us: i64,
    pub side: &'static str,
    pub price_e2: i64,
    pub size_e4: i64,
}

pub fn symbol(key: usize) -> String {
    format!("S{key:04}")
}

/// The same trades every time.
pub struct Market {
    shape: Shape,
    random: SmallRng,
    last_ids: Vec<i64>,
    count: i64,
}

impl Market {
    pub fn new(shape: Shape) -> Self {
        Self { shape, random: SmallRng::seed_from_u64(1), last_ids: vec![0; shape.keys], count: 0 }
    }

    pub fn trade(&mut self) -> Trade {
        let Shape { keys, skewed, .. } = self.shape;
        let share: f64 = self.random.random();
        let key = if skewed { (keys as f64 + 1.0).powf(share) - 1.0 } else { share * keys as f64 } as usize;
        self.last_ids[key] += 1;
        self.count += 1;
        Trade {
            key,
            id: self.last_ids[key],
            time_us: START_US + self.count * STEP_US,
            side: if self.random.random() { "buy" } else { "sell" },
            price_e2: self.random.random_range(400_000..410_000),
            size_e4: self.random.random_range(1..10_000),
        }
    }

    /// The next trade and its message.
    pub fn message(&mut self) -> (Trade, Vec<u8>) {
        let trade = self.trade();
        let Trade { key, id, time_us, side, price_e2, size_e4 } = trade;
        let (symbol, price) = (symbol(key), format!("{}.{:02}", price_e2 / 100, price_e2 % 100));
        if self.shape.content == Content::Fix {
            let entry = format!("279=0|269=2|278={id}|55={symbol}|270={price}|271=0.{size_e4:04}|54={side}");
            // The Logon has the first number.
            return (trade, fix_message('X', self.count + 1, &format!("262=1|268=1|{entry}|60={time_us}|")));
        }
        let mut text = format!(
            r#"{{"symbol":"{symbol}","trade_id":{id},"time":{time_us},"side":"{side}","price":"{price}","size":"0.{size_e4:04}""#
        );
        match self.shape.content {
            Content::Padded(bytes) => {
                text += r#","note":""#;
                while text.len() < bytes {
                    text += &format!("{:016x}", self.random.random::<u64>());
                }
                text.truncate(bytes - 2);
                text.push('"');
            }
            Content::Wide => {
                text.extend(
                    (0..EXTRA_COLUMNS).map(|n| format!(r#","c{n}":{}"#, self.random.random::<u16>())),
                );
            }
            Content::Each => {
                let levels = (0..LEVELS).map(|level| format!(r#"["{price}{level}","{level}.{size_e4:04}"]"#));
                text += &format!(r#","levels":[{}]"#, levels.collect::<Vec<_>>().join(","));
            }
            Content::Trade | Content::Expr | Content::Notify | Content::Fix => {}
        }
        text.push('}');
        (trade, text.into_bytes())
    }

    /// The next messages, each with a line end.
    pub fn write_lines(&mut self, out: &mut impl Write, count: u64) -> std::io::Result<()> {
        (0..count).try_for_each(|_| out.write_all(&self.message().1).and_then(|()| out.write_all(b"\n")))
    }
}

/// A FIX 4.4 message from VENUE to CLIENT. `fields` has `|` for the separator.
pub fn fix_message(kind: char, number: i64, fields: &str) -> Vec<u8> {
    let body = format!("35={kind}|34={number}|49=VENUE|52=20270115-08:00:00.000|56=CLIENT|{fields}");
    let mut message = format!("8=FIX.4.4|9={}|{body}", body.len()).replace('|', "\x01");
    message += &format!("10={:03}\x01", message.bytes().fold(0, u8::wrapping_add));
    message.into_bytes()
}
