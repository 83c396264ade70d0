//! Writes a round's rows: unlogged batches of one CQL partition each, tried until the database takes them.

use feedlog_common::metrics::processor::{RETRIES, STORED};
use feedlog_common::retry::persist;
use futures::{StreamExt, stream};

use super::Store;
use super::round::{Partition, Round, Row};
use crate::cql::cell::Cells;
use crate::cql::{CqlError, Verdict};

/// Batches of one round that are under way or waiting for their turn.
const MOST_BATCHES: usize = 256;

/// A row that the database will never take, with its table and the database's words.
pub(super) type Unfit<'a> = (usize, &'a Row, String);

impl Store {
    /// Returns when every row is stored or is known to be unfit.
    pub(super) async fn write_rows<'a>(&self, round: &'a Round) -> Vec<Unfit<'a>> {
        let settings = self.settings();
        let mut batches = Vec::new();
        for (&hash, partition) in &round.partitions {
            let mut rest = partition.rows.as_slice();
            while !rest.is_empty() {
                let mut bytes = 0;
                let fitting = rest.iter().take_while(|row| {
                    bytes += row.cells.len();
                    bytes <= settings.batch.0
                });
                // The protocol counts a batch's statements in 16 bits.
                let (batch, later) = rest.split_at(fitting.count().clamp(1, u16::MAX.into()));
                batches.push((hash, partition, batch));
                rest = later;
            }
        }
        let writes = stream::iter(0..batches.len()).map(|position| {
            let (hash, partition, rows) = batches[position];
            self.write_batch(&round.bytes, hash, partition, rows)
        });
        writes.buffer_unordered(MOST_BATCHES).concat().await
    }

    async fn write_batch<'a>(
        &self,
        bytes: &[u8],
        hash: u128,
        partition: &Partition,
        rows: &'a [Row],
    ) -> Vec<Unfit<'a>> {
        let table = &self.tables[partition.table];
        let (mut parts, mut unfit) = (vec![rows], Vec::new());

        while let Some(rows) = parts.pop() {
            let key = &bytes[rows[0].cells.start..][..rows[0].marks.key];
            let cells: Vec<Cells<'_>> = rows.iter().map(|row| Cells(&bytes[row.cells.clone()])).collect();
            let refusal = self.until_answered(|| async {
                self.directory.enter(table, hash, key, partition.bucket_ms).await?;
                self.database.write(&self.inserts[partition.table], &cells).await
            });
            match (refusal.await, rows) {
                (None, _) => {
                    let name = &table.layout.schema.name;
                    STORED.with_label_values(&[name]).inc_by(rows.len() as u64);
                    self.sizes.add(
                        name,
                        hash,
                        rows.iter().map(|row| row.cells.len() - row.marks.partition).sum(),
                    );
                }
                (Some(error), [row]) => unfit.push((partition.table, row, error.to_string())),
                (Some(_), _) => parts.extend(rows.chunks(rows.len().div_ceil(2))),
            }
        }
        unfit
    }

    /// Repeats a write until it is done, or until it is found unfit, which is returned.
    async fn until_answered<F>(&self, write: impl Fn() -> F) -> Option<CqlError>
    where
        F: Future<Output = Result<(), CqlError>>,
    {
        persist(&self.health, "database", || async {
            match self.throttle.admit(write()).await {
                Ok(()) => Ok(None),
                Err(error) => match error.verdict {
                    Verdict::Unfit => Ok(Some(error)),
                    Verdict::Retry | Verdict::Stop => {
                        RETRIES.with_label_values::<&str>(&[]).inc();
                        Err(error)
                    }
                },
            }
        })
        .await
    }
}
