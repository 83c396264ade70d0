//! The simulated exchange's ticks: how to record them, and the oracle that judges the table.
//!
//! The oracle knows only the exchange's seed and what the database returns to a plain driver.

use futures::TryStreamExt;
use scylla::value::{CqlDecimal, CqlTimestamp};

use crate::{Pipeline, Ticks};

/// A table's settings, to put after `NAME: { feed: FEED, ` and close with `}`.
pub const TRADES_TABLE: &str = "match: { type: trade }, key: symbol, time: time, sequence: trade_id, \
    columns: { symbol: text, time: { type: timestamp, unit: ns }, trade_id: bigint, position: bigint, \
    side: text, price: decimal, size: decimal }";

/// A feed's source, for an exchange that offers resume.
pub fn resumable_feed(url: &str) -> String {
    format!(
        r#"key: symbol, websocket: {{ url: "{url}", subscribe: '{{"op":"subscribe"}}', position: position,
        ack: '{{"op":"ack","position":{{position}}}}', resume: '{{"op":"subscribe","after":{{position}}}}' }}"#
    )
}

/// A feed's source that loses what is published while it is away.
pub fn unacknowledged_feed(url: &str) -> String {
    format!(r#"key: symbol, websocket: {{ url: "{url}", subscribe: '{{"op":"subscribe"}}' }}"#)
}

/// How a table differs from the market. All lists hold positions.
#[derive(Debug, Default)]
pub struct Audit {
    pub rows: u64,
    pub missing: Vec<u64>,
    pub duplicated: Vec<u64>,
    /// Rows with any value other than the tick's, or of a tick that was never published.
    pub altered: Vec<u64>,
}

impl Audit {
    /// Fails unless every row is a tick's only row, with its exact values.
    #[track_caller]
    pub fn assert_faithful(&self) {
        assert_none("duplicated", &self.duplicated);
        assert_none("altered", &self.altered);
    }

    /// Fails unless that is so and no tick is missing.
    #[track_caller]
    pub fn assert_complete(&self) {
        self.assert_faithful();
        assert_none("missing", &self.missing);
    }
}

#[track_caller]
fn assert_none(fault: &str, positions: &[u64]) {
    let first = &positions[..positions.len().min(10)];
    assert!(positions.is_empty(), "{} ticks are {fault}, the first at {first:?}", positions.len());
}

type Row = (i64, String, i64, CqlTimestamp, i64, String, CqlDecimal, CqlDecimal);

impl Pipeline {
    /// Compares every cell of a [`TRADES_TABLE`] with the ticks up to position `last`.
    pub async fn audit(&self, table: &str, ticks: &Ticks, last: u64) -> Audit {
        let columns = "position, symbol, trade_id, time, time_ns, side, price, size";
        let query = format!("SELECT {columns} FROM {}.{table}", self.name);
        let mut rows =
            self.session().await.query_iter(query, ()).await.unwrap().rows_stream::<Row>().unwrap();
        let (mut audit, mut seen) = (Audit::default(), vec![false; last as usize + 1]);
        while let Some((position, symbol, trade_id, time, time_ns, side, price, size)) =
            rows.try_next().await.unwrap()
        {
            audit.rows += 1;
            let position = position.cast_unsigned();
            if !(1..=last).contains(&position) {
                audit.altered.push(position);
                continue;
            }
            if std::mem::replace(&mut seen[position as usize], true) {
                audit.duplicated.push(position);
            }
            let tick = ticks.at(position);
            let exact = ticks.symbol(&symbol) == Some(tick.symbol)
                && trade_id.cast_unsigned() == tick.trade_id
                && (time.0, time_ns) == (tick.time_ns / 1_000_000, tick.time_ns)
                && side == tick.side
                && equals(&price, tick.price_e2, 2)
                && equals(&size, tick.size_e8, 8);
            if !exact {
                audit.altered.push(position);
            }
        }
        audit.missing = (ticks.past + 1..=last).filter(|position| !seen[*position as usize]).collect();
        audit
    }
}

/// Whether a decimal is `units` times ten to the minus `scale`, at whatever scale it is stored.
fn equals(decimal: &CqlDecimal, units: u64, scale: u32) -> bool {
    let (bytes, stored_scale) = decimal.as_signed_be_bytes_slice_and_exponent();
    let (true, Ok(stored_scale @ 0..=18)) =
        (bytes.len() <= 8 && bytes[0] < 0x80, u32::try_from(stored_scale))
    else {
        return false;
    };
    let stored = bytes.iter().fold(0, |sum, byte| sum << 8 | u128::from(*byte));
    stored * 10u128.pow(scale) == u128::from(units) * 10u128.pow(stored_scale)
}
