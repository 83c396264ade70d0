//! Which keys and buckets a table has: a stored format. An entry is written before its partition's rows.

use std::ops::RangeInclusive;

use parking_lot::Mutex;
use scylla::statement::prepared::PreparedStatement;
use scylla::value::CqlTimestamp;

use super::{CqlError, Database, SHARDS, Table, shard};
use crate::recent::Recent;

pub(crate) struct Directory {
    database: Database,
    insert_key: PreparedStatement,
    insert_bucket: PreparedStatement,
    select_keys: PreparedStatement,
    select_buckets: PreparedStatement,
    /// Hashes of the partitions that this process has entered.
    entered: Mutex<Recent>,
}

impl Directory {
    pub const KEYS: (&str, &str) =
        ("feedlog_keys", "(table_ref text, shard int, key blob, PRIMARY KEY ((table_ref, shard), key))");
    pub const BUCKETS: (&str, &str) = (
        "feedlog_buckets",
        "(table_ref text, key blob, bucket timestamp, PRIMARY KEY ((table_ref, key), bucket))",
    );

    pub async fn new(database: &Database) -> Result<Self, CqlError> {
        let (keys, buckets) = (database.name(Self::KEYS.0), database.name(Self::BUCKETS.0));
        let (insert_key, insert_bucket, select_keys, select_buckets) = tokio::try_join!(
            database.prepare(format!("INSERT INTO {keys} (table_ref, shard, key) VALUES (?, ?, ?)")),
            database.prepare(format!("INSERT INTO {buckets} (table_ref, key, bucket) VALUES (?, ?, ?)")),
            database.prepare(format!("SELECT key FROM {keys} WHERE table_ref = ? AND shard = ?")),
            database.prepare(format!(
                "SELECT bucket FROM {buckets} WHERE table_ref = ? AND key = ? AND bucket >= ? AND bucket <= ?"
            )),
        )?;
        let entered = Mutex::new(Recent::new(100_000));
        Ok(Self {
            database: database.clone(),
            insert_key,
            insert_bucket,
            select_keys,
            select_buckets,
            entered,
        })
    }

    /// Enters the partition that `hash` stands for, unless this process has done so already.
    pub async fn enter(&self, table: &Table, hash: u128, key: &[u8], bucket_ms: i64) -> Result<(), CqlError> {
        if self.entered.lock().contains(hash) {
            return Ok(());
        }
        let key_entry = [(&table.reference, shard(key), key)];
        let bucket_entry = [(&table.reference, key, CqlTimestamp(bucket_ms))];
        tokio::try_join!(
            self.database.write(&self.insert_key, &key_entry),
            self.database.write(&self.insert_bucket, &bucket_entry)
        )?;
        self.entered.lock().insert(hash);
        Ok(())
    }

    /// Every key, as its cells, in no particular order.
    pub async fn keys(&self, table: &Table) -> Result<Vec<Vec<u8>>, CqlError> {
        let shards =
            (0..SHARDS).map(|shard| self.database.read_all(&self.select_keys, (&table.reference, shard)));
        Ok(futures::future::try_join_all(shards).await?.into_iter().flatten().map(|(key,)| key).collect())
    }

    /// The starts of a key's buckets within a range of milliseconds, earliest first.
    pub async fn buckets(
        &self,
        table: &Table,
        key: &[u8],
        within: &RangeInclusive<i64>,
    ) -> Result<Vec<i64>, CqlError> {
        let values = (&table.reference, key, CqlTimestamp(*within.start()), CqlTimestamp(*within.end()));
        let rows = self.database.read_all(&self.select_buckets, values).await?;
        Ok(rows.into_iter().map(|(CqlTimestamp(start),)| start).collect())
    }
}
