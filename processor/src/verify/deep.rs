//! Derives the rows from the log again and compares them with the tables, cell by cell.
//!
//! Copies of an event may differ, and a stored cell is right if it matches any of them. So a first pass finds
//! the suspects, a second lets every copy speak for them, and a third repairs those that are left.

use std::ops::Range;
use std::sync::Arc;

use feedlog_common::kafka::PartitionOffsets;
use feedlog_model::Pipeline;
use feedlog_transform::{Steps, Type, Value};
use foldhash::{HashMap, HashSet};
use futures::{StreamExt, TryStreamExt, stream};
use scylla::statement::prepared::PreparedStatement;
use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::{Comparison, Verify};
use crate::cql::cell::{self, Cells, RawRow};
use crate::cql::{CqlError, Layout};
use crate::store::{Partition, Reread, Round, Rules, Store};
use crate::{Error, Progress};

/// It bounds the memory. Damage beyond it is a job for a replay.
const MOST_SUSPECTS: usize = 1_000_000;
const EXAMPLES: usize = 20;

#[derive(Clone, Copy, PartialEq)]
enum Pass {
    Find,
    Confirm,
    Repair,
}

struct Suspect {
    table: usize,
    primary_key: Box<[u8]>,
    /// The cells that no copy has matched. `None` where the row is missing.
    unmatched: Option<Vec<usize>>,
}

struct Comparer {
    store: Arc<Store>,
    /// One for each table.
    selects: Vec<PreparedStatement>,
    suspects: HashMap<u128, Suspect>,
    rows: u64,
}

pub(super) async fn compare<'a>(
    options: &Verify,
    pipeline: &Pipeline,
    steps: &Steps,
    feeds: impl Iterator<Item = (&'a String, &'a (Vec<PartitionOffsets>, i64))> + Clone,
    progress: Progress<'_>,
) -> Result<Comparison, Error> {
    let store = Store::connect(pipeline, steps).await?;
    let selects = store.tables.iter().map(|table| {
        let text = match table.layout.clustering_time() {
            Some(_) => table.select_between(&store.database, false),
            None => table.select(&store.database, table.layout.primary_len),
        };
        store.database.prepare(text)
    });
    let selects = futures::future::try_join_all(selects).await?;
    let table = store.plan.tables().iter().position(|schema| Some(&schema.name) == options.table.as_ref());
    let received_ns = options.from_ns.unwrap_or(i64::MIN)..options.to_ns.unwrap_or(i64::MAX);
    let rewrite = Rules { table, ..Rules::rewrite() };

    let mut comparer = Comparer { store, selects, suspects: HashMap::default(), rows: 0 };
    for pass in [Pass::Find, Pass::Confirm, Pass::Repair] {
        let (needed, received_ns) = match pass {
            Pass::Find => (true, received_ns.clone()),
            Pass::Confirm => (
                comparer.suspects.values().any(|suspect| suspect.unmatched.is_some()),
                rewrite.received_ns.clone(),
            ),
            Pass::Repair => (options.repair && !comparer.suspects.is_empty(), received_ns.clone()),
        };
        let rules = Rules { received_ns, notify: pass == Pass::Repair, ..rewrite.clone() };
        for (feed, (partitions, _)) in feeds.clone().filter(|_| needed) {
            let processed =
                partitions.iter().map(|at| (at.partition, at.log.start..at.log.end.min(at.committed)));
            comparer.pass(pass, feed, rules.clone(), processed.collect(), progress).await?;
        }
    }
    comparer.conclude(options.repair)
}

impl Comparer {
    async fn pass(
        &mut self,
        pass: Pass,
        feed: &str,
        rules: Rules,
        ranges: Vec<(i32, Range<i64>)>,
        progress: Progress<'_>,
    ) -> Result<(), Error> {
        let mut reread = Reread::new(&self.store, feed, rules)?;
        let mut rounds = reread.rounds(ranges)?;
        let total = rounds.remaining();
        while let Some(mut round) = rounds.next().await? {
            if pass != Pass::Find {
                self.keep_suspects(&mut round);
            }
            if pass == Pass::Repair {
                rounds.finish(round).await?;
            } else {
                self.judge(pass, &round).await?;
            }
            progress(feed, total - rounds.remaining(), total);
        }
        drop(rounds);
        reread.close().await
    }

    fn keep_suspects(&self, round: &mut Round) {
        let mut kept = HashSet::default();
        for Partition { table, rows, .. } in round.partitions.values_mut() {
            let layout = &self.store.tables[*table].layout;
            rows.retain(|row| {
                self.suspects.contains_key(&identity(
                    layout,
                    *table,
                    derived(&round.bytes[row.cells.clone()]),
                ))
            });
            kept.extend(rows.iter().map(|row| row.cells.start));
        }
        round.partitions.retain(|_, partition| !partition.rows.is_empty());
        round.notifications.retain(|(row, _)| kept.contains(row));
        // These are dead letters already, or were dropped on purpose.
        round.failures.clear();
    }

    async fn judge(&mut self, pass: Pass, round: &Round) -> Result<(), Error> {
        let reads: Vec<_> =
            round.partitions.values().map(|partition| self.stored(&round.bytes, partition)).collect();
        let stored: Vec<_> = stream::iter(reads).buffered(16).try_collect().await?;
        for (Partition { table, rows, .. }, stored) in round.partitions.values().zip(stored) {
            let layout = &self.store.tables[*table].layout;
            for row in rows {
                let cells = &round.bytes[row.cells.clone()];
                let id = identity(layout, *table, derived(cells));
                let unmatched = stored.get(&id).map(|stored| {
                    let pairs = stored.cells().zip(derived(cells)).enumerate().skip(layout.primary_len);
                    pairs
                        .filter(|(_, (stored, derived))| stored != derived)
                        .map(|(column, _)| column)
                        .collect::<Vec<_>>()
                });
                self.rows += u64::from(pass == Pass::Find);
                if let Some(suspect) = self.suspects.get_mut(&id) {
                    if let (Some(before), Some(now)) = (&mut suspect.unmatched, &unmatched) {
                        before.retain(|column| now.contains(column));
                        if before.is_empty() {
                            self.suspects.remove(&id);
                        }
                    }
                } else if pass == Pass::Find && unmatched.as_ref().is_none_or(|columns| !columns.is_empty()) {
                    self.suspects.insert(
                        id,
                        Suspect { table: *table, primary_key: cells[..row.marks.primary].into(), unmatched },
                    );
                }
            }
        }
        if self.suspects.len() > MOST_SUSPECTS {
            let remedy = "`feedlog replay` writes them all, and --from and --to narrow the comparison";
            return Err(Error::Other(format!(
                "more than {MOST_SUSPECTS} rows are missing or different; {remedy}"
            )));
        }
        Ok(())
    }

    /// The stored rows that `partition`'s rows should be among.
    async fn stored(&self, bytes: &[u8], partition: &Partition) -> Result<HashMap<u128, RawRow>, CqlError> {
        let Partition { table, rows, .. } = partition;
        let layout = &self.store.tables[*table].layout;
        let primary_keys = rows.iter().map(|row| &bytes[row.cells.start..][..row.marks.primary]);
        let wanted: HashSet<u128> =
            primary_keys.clone().map(|key| identity(layout, *table, derived(key))).collect();
        let questions: Vec<Vec<u8>> = match layout.clustering_time() {
            Some(time) => {
                let times =
                    primary_keys.filter_map(|key| cell::get(derived(key).nth(layout.key_len + 1)??, time.ty));
                let mut values = bytes[rows[0].cells.start..][..rows[0].marks.partition].to_vec();
                [times.clone().min(), times.max()]
                    .iter()
                    .flatten()
                    .for_each(|time| cell::put(&mut values, time));
                vec![values]
            }
            None => primary_keys.map(<[u8]>::to_vec).collect(),
        };
        let answers = stream::iter(questions).map(|values| async move {
            self.store.database.read::<RawRow>(&self.selects[*table], Cells(&values)).await
        });
        let found = answers
            .buffer_unordered(16)
            .try_flatten()
            .map_ok(|row| (identity(layout, *table, row.cells()), row));
        found.try_filter(|(id, _)| std::future::ready(wanted.contains(id))).try_collect().await
    }

    fn conclude(self, repaired: bool) -> Result<Comparison, Error> {
        let missing = self.suspects.values().filter(|suspect| suspect.unmatched.is_none()).count() as u64;
        let all = self.suspects.len() as u64;
        let mut suspects: Vec<&Suspect> = self.suspects.values().collect();
        suspects.sort_unstable_by_key(|suspect| (suspect.table, &suspect.primary_key));
        let describe = |suspect: &Suspect| {
            let layout = &self.store.tables[suspect.table].layout;
            let named = layout.schema.columns.iter().zip(layout.values(derived(&suspect.primary_key))?);
            let key: Vec<_> = named
                .filter(|(_, value)| !value.is_null())
                .map(|(column, value)| format!("{}={value}", column.name))
                .collect();
            let finding = suspect.unmatched.as_ref().map_or("is missing".into(), |columns| {
                let names: Vec<&str> =
                    columns.iter().map(|&column| layout.columns[column].name.as_str()).collect();
                format!("differs in {}", names.join(", "))
            });
            Ok(format!("{} ({}) {finding}", layout.schema.name, key.join(", ")))
        };
        let examples = suspects.into_iter().take(EXAMPLES).map(describe).collect::<Result<_, CqlError>>()?;
        Ok(Comparison {
            rows: self.rows,
            missing,
            different: all - missing,
            repaired: if repaired { all } else { 0 },
            examples,
        })
    }
}

fn derived(cells: &[u8]) -> impl Iterator<Item = Option<&[u8]>> + Clone {
    Cells(cells).map(Result::ok)
}

/// A hash of the table and of a row's primary key, equal wherever the database takes two keys as one.
fn identity<'a>(layout: &Layout, table: usize, cells: impl Iterator<Item = Option<&'a [u8]>>) -> u128 {
    let mut key = Vec::with_capacity(64);
    for (column, bytes) in
        layout.columns[..layout.primary_len].iter().zip(cells.map(Option::unwrap_or_default))
    {
        match (column.ty == Type::Decimal).then(|| cell::get(bytes, column.ty)) {
            Some(Some(Value::Decimal(number))) => cell::put(&mut key, &Value::Decimal(number.normalized())),
            _ => cell::put_bytes(&mut key, bytes),
        }
    }
    xxh3_128_with_seed(&key, table as u64)
}
