//! What the database takes from a client that has nothing to do: no Kafka, no parsing, and full batches.
//!
//! Plain, it is the ceiling for feedlog's table. Packed, it shows what a layout that `cqlsh` could not read
//! would give: the same values, with many events in the blob of one row.

use anyhow::Result;
use feedlog_integration_tests::Pipeline;
use futures::{StreamExt, TryStreamExt, stream};
use scylla::client::session::Session;
use scylla::statement::batch::{Batch, BatchType};
use scylla::statement::prepared::PreparedStatement;
use scylla::value::{CqlDecimal, CqlTimestamp, CqlValue};

use crate::market::{Market, START_US, Shape, Trade, symbol};

/// The processor's defaults: about 40 KiB a batch, and 32 of them in flight.
const BATCH_ROWS: usize = 360;
const IN_FLIGHT: usize = 32;
const PACKED_EVENTS: usize = 100;

type Row = Vec<CqlValue>;

pub struct ReadyMade {
    market: Market,
    keys: usize,
    packs: bool,
    insert: PreparedStatement,
    batches: Vec<Vec<Row>>,
}

fn primary_key(trade: &Trade) -> Row {
    let [bucket, time] = [START_US, trade.time_us].map(|us| CqlValue::Timestamp(CqlTimestamp(us / 1000)));
    vec![CqlValue::Text(symbol(trade.key)), bucket, time, CqlValue::BigInt(trade.id)]
}

fn plain(trade: &Trade) -> Row {
    let decimal = |units: i64, scale| {
        CqlValue::Decimal(CqlDecimal::from_signed_be_bytes_slice_and_exponent(
            &units.to_be_bytes()[5..],
            scale,
        ))
    };
    let (time_ns, side) = (CqlValue::BigInt(trade.time_us * 1000), CqlValue::Text(trade.side.into()));
    [primary_key(trade), vec![time_ns, side, decimal(trade.price_e2, 2), decimal(trade.size_e4, 4)]].concat()
}

fn packed(trades: &[Trade]) -> Row {
    let numbers = trades.iter().flat_map(|trade| {
        [trade.id, trade.time_us * 1000, (trade.side == "buy").into(), trade.price_e2, trade.size_e4]
    });
    let blob = CqlValue::Blob(numbers.flat_map(i64::to_be_bytes).collect());
    [primary_key(&trades[0]), vec![CqlValue::BigInt(trades.len() as i64), blob]].concat()
}

impl ReadyMade {
    pub async fn new(pipeline: &Pipeline, shape: Shape, packs: bool) -> Result<Self> {
        let (session, keyspace, key) =
            (pipeline.session().await, &pipeline.name, "symbol, bucket, time, trade_id");
        let insert = if packs {
            let columns =
                "symbol text, bucket timestamp, time timestamp, trade_id bigint, events bigint, data blob";
            let table =
                format!("{keyspace}.packed ({columns}, PRIMARY KEY ((symbol, bucket), time, trade_id))");
            session.query_unpaged(format!("CREATE TABLE {table}"), ()).await?;
            format!("INSERT INTO {keyspace}.packed ({key}, events, data) VALUES (?, ?, ?, ?, ?, ?)")
        } else {
            format!(
                "INSERT INTO {keyspace}.trades ({key}, time_ns, side, price, size) VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
            )
        };
        let (market, insert) = (Market::new(shape), session.prepare(insert).await?);
        Ok(Self { market, keys: shape.keys, packs, insert, batches: Vec::new() })
    }

    pub fn prepare(&mut self, count: u64) {
        let mut waiting: Vec<Vec<Trade>> = (0..self.keys).map(|_| Vec::new()).collect();
        let packs = self.packs;
        let rows = |trades: &[Trade]| match packs {
            true => trades.chunks(PACKED_EVENTS).map(packed).collect(),
            false => trades.iter().map(plain).collect(),
        };
        let full = if packs { 10 * PACKED_EVENTS } else { BATCH_ROWS };
        self.batches.clear();
        for trade in (0..count).map(|_| self.market.trade()) {
            let trades = &mut waiting[trade.key];
            trades.push(trade);
            if trades.len() == full {
                self.batches.push(rows(&std::mem::take(trades)));
            }
        }
        self.batches.extend(waiting.iter().filter(|trades| !trades.is_empty()).map(|trades| rows(trades)));
    }

    pub async fn write(&self, session: &Session) -> Result<()> {
        let writes = stream::iter(&self.batches).map(async |rows| {
            let batch =
                Batch::new_with_statements(BatchType::Unlogged, vec![self.insert.clone().into(); rows.len()]);
            session.batch(&batch, rows).await.map(drop)
        });
        Ok(writes.buffer_unordered(IN_FLIGHT).try_collect().await?)
    }
}
