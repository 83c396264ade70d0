//! The coverage record's table: a stored format.
//!
//! A stretch is written with its length as the write timestamp, so a late writer cannot shorten it, and
//! deleting it at that timestamp spares any longer version.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use scylla::serialize::row::SerializeRow;
use scylla::statement::prepared::PreparedStatement;

use super::{CqlError, Database, SHARDS, Table, shard};
use crate::coverage::{Series, Span, Stretch};

/// ScyllaDB refuses a write timestamp that lies over three days ahead. As microseconds, this is in 2005.
const LATEST_TIMESTAMP: i64 = 1 << 50;

pub(crate) struct Ranges {
    database: Database,
    insert: PreparedStatement,
    delete: PreparedStatement,
    select: PreparedStatement,
}

impl Ranges {
    pub const TABLE: (&str, &str) = (
        "feedlog_coverage",
        "(table_ref text, shard int, key blob, epoch bigint, first bigint, first_ms bigint, last bigint, \
          last_ms bigint, live_from_ns bigint, live_to_ns bigint, \
          PRIMARY KEY ((table_ref, shard), key, epoch, first, first_ms))",
    );

    pub async fn new(database: &Database) -> Result<Self, CqlError> {
        const STRETCH: &str = "key, epoch, first, first_ms, last, last_ms, live_from_ns, live_to_ns";
        const SHARD: &str = "table_ref = ? AND shard = ?";
        let name = database.name(Self::TABLE.0);
        let (insert, delete, select) = tokio::try_join!(
            database.prepare(format!(
                "INSERT INTO {name} (table_ref, shard, {STRETCH}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) USING TIMESTAMP ?"
            )),
            database.prepare(format!(
                "DELETE FROM {name} USING TIMESTAMP ? WHERE {SHARD} AND key = ? AND epoch = ? AND first = ? AND first_ms = ?"
            )),
            database.prepare(format!("SELECT {STRETCH} FROM {name} WHERE {SHARD}")),
        )?;
        Ok(Self { database: database.clone(), insert, delete, select })
    }

    pub async fn write(&self, table: &Table, stretches: &[(Series, Stretch)]) -> Result<(), CqlError> {
        let rows = stretches.iter().map(|(Series { key, epoch }, stretch)| {
            let (Stretch { numbers, times_ms, live_ns }, shard) = (stretch, shard(key));
            // Of two cells with one timestamp the greater wins, so the longer stretch still does.
            let (name, length) = (&table.reference, stretch.length().min(LATEST_TIMESTAMP));
            let row = (
                name,
                shard,
                key,
                epoch,
                numbers.min,
                times_ms.min,
                numbers.max,
                times_ms.max,
                live_ns.min,
                live_ns.max,
                length,
            );
            (shard, row)
        });
        self.by_shard(&self.insert, rows.collect()).await
    }

    pub async fn delete(&self, table: &Table, stretches: &[(Series, Stretch)]) -> Result<(), CqlError> {
        // At the latest timestamp, a deletion would take the longer versions too.
        let short = stretches.iter().filter(|(_, stretch)| stretch.length() < LATEST_TIMESTAMP);
        let rows = short.map(|(Series { key, epoch }, stretch)| {
            let (first, first_ms, shard) = (stretch.numbers.min, stretch.times_ms.min, shard(key));
            (shard, (stretch.length(), &table.reference, shard, key, epoch, first, first_ms))
        });
        self.by_shard(&self.delete, rows.collect()).await
    }

    async fn by_shard<R>(&self, statement: &PreparedStatement, rows: Vec<(i32, R)>) -> Result<(), CqlError>
    where
        R: SerializeRow,
    {
        let mut shards = BTreeMap::<i32, Vec<R>>::new();
        rows.into_iter().for_each(|(shard, row)| shards.entry(shard).or_default().push(row));
        let batches = shards.values().flat_map(|rows| rows.chunks(100));
        let writes: Vec<_> = batches.map(|rows| self.database.write(statement, rows)).collect();
        stream::iter(writes).buffer_unordered(SHARDS as usize).try_collect().await
    }

    /// Every stretch as it is stored, unmerged.
    pub async fn read(&self, table: &Table) -> Result<BTreeMap<Series, Vec<Stretch>>, CqlError> {
        let shards = (0..SHARDS).map(|shard| self.database.read_all(&self.select, (&table.reference, shard)));
        let mut all = BTreeMap::<Series, Vec<Stretch>>::new();
        for row in futures::future::try_join_all(shards).await?.into_iter().flatten() {
            let (key, epoch, first, first_ms, last, last_ms, live_from_ns, live_to_ns) = row;
            all.entry(Series { key, epoch }).or_default().push(Stretch {
                numbers: Span { min: first, max: last },
                times_ms: Span { min: first_ms, max: last_ms },
                live_ns: Span { min: live_from_ns, max: live_to_ns },
            });
        }
        Ok(all)
    }
}
