//! Reads stored rows in time order per key, a page at a time across buckets.
//!
//! The database orders rows by millisecond and id. The rows of one millisecond are held back and ordered here:
//! by the finer digits, then the table's `order`, then id.

use feedlog_model::Pipeline;
use feedlog_transform::{Plan, TableSchema, Type, Value};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use scylla::statement::prepared::PreparedStatement;

use crate::Error;
use crate::cql::cell::{self, Cells, MILLISECOND_NS, RawRow};
use crate::cql::{CqlError, Database, Directory, Layout, Table};

/// How many buckets or keys are asked for ahead of the one being read.
const AHEAD: usize = 8;

/// A value for each of the table's stored columns.
pub type Row = Vec<Value<'static>>;

#[derive(Debug, Clone, Default)]
pub struct Query {
    /// Each holds values for the table's key columns, or for the first few. None at all means every key.
    pub keys: Vec<Row>,
    /// Nanoseconds since 1970. `from_ns` is included and `to_ns` is not.
    pub from_ns: Option<i64>,
    pub to_ns: Option<i64>,
    /// Only the latest rows of each key.
    pub last: Option<usize>,
}

pub struct TableReader {
    database: Database,
    directory: Directory,
    table: Table,
}

/// The number of rows in a table. It reads them all.
pub async fn count(pipeline: &Pipeline, table: &str) -> Result<u64, Error> {
    let schemas = Plan::schemas(pipeline)?;
    let schema = schemas.iter().find(|schema| schema.name == table);
    let reader =
        TableReader::open(pipeline, schema.ok_or(Error::Other(format!("there is no table {table}")))?)
            .await?;
    let everything = Query::default();
    let rows = reader.rows(&everything).await?;
    Ok(rows.try_fold(0, async |count, rows| Ok(count + rows.len() as u64)).await?)
}

impl TableReader {
    pub async fn open(pipeline: &Pipeline, schema: &TableSchema) -> Result<Self, Error> {
        let layout = Layout::new(schema).map_err(|problem| pipeline.problems(vec![problem]))?;
        let database = Database::connect(pipeline).await?;
        let table = database.open(pipeline, &layout).await?;
        Ok(Self { directory: Directory::new(&database).await?, database, table })
    }

    /// Calls `emit` with each row, key after key.
    pub async fn read<E: From<Error>>(
        &self,
        query: &Query,
        mut emit: impl FnMut(Row) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut rows = self.rows(query).await?;
        while let Some(rows) = rows.try_next().await.map_err(Error::from)? {
            rows.into_iter().try_for_each(&mut emit)?;
        }
        Ok(())
    }

    async fn rows<'a>(
        &'a self,
        query: &'a Query,
    ) -> Result<BoxStream<'a, Result<Vec<Row>, CqlError>>, Error> {
        let keys = stream::iter(self.keys(query).await?);
        let select =
            self.database.prepare(self.table.select_between(&self.database, query.last.is_some())).await?;
        if let Some(count) = query.last {
            let latest = keys.map(move |key| self.latest(query, select.clone(), key, count));
            return Ok(latest.buffered(4 * AHEAD).boxed());
        }
        let buckets = keys.map(move |key| self.partitions(query, key)).buffered(AHEAD);
        let partitions = buckets.map_ok(|partitions| stream::iter(partitions).map(Ok)).try_flatten();
        let pages = partitions.map_ok(move |partition| self.instants(query, select.clone(), partition));
        Ok(pages.try_buffered(AHEAD).try_flatten().boxed())
    }

    /// The cells of the wanted keys, in the order of their values.
    async fn keys(&self, query: &Query) -> Result<Vec<Vec<u8>>, CqlError> {
        let layout = &self.table.layout;
        let encode = |key: &Row| {
            let mut cells = Vec::new();
            layout.put_key(&mut cells, key);
            cells
        };
        let wanted: Vec<Vec<u8>> = query.keys.iter().map(encode).collect();
        let are_whole =
            !wanted.is_empty() && query.keys.iter().all(|key| key.len() == layout.schema.key.len());
        let mut keys = if are_whole { wanted.clone() } else { self.directory.keys(&self.table).await? };
        keys.retain(|key| wanted.is_empty() || wanted.iter().any(|start| key.starts_with(start)));
        let keys = keys.into_iter().map(|key| Ok((layout.key_values(&key)?, key)));
        let mut keys = keys.collect::<Result<Vec<_>, CqlError>>()?;
        keys.sort_unstable();
        keys.dedup();
        Ok(keys.into_iter().map(|(_, key)| key).collect())
    }

    /// The cells of each partition key that may hold wanted rows of `key`, earliest first.
    async fn partitions(&self, query: &Query, key: Vec<u8>) -> Result<Vec<Vec<u8>>, CqlError> {
        let bucket_ms = |time_ns| self.table.layout.bucket_ms(Some(time_ns));
        let within = query.from_ns.map_or(i64::MIN, bucket_ms)..=query.to_ns.map_or(i64::MAX, bucket_ms);
        let partition = |start_ms: i64| {
            let mut cells = key.clone();
            cell::put_bytes(&mut cells, &start_ms.to_be_bytes());
            cells
        };
        Ok(self.directory.buckets(&self.table, &key, &within).await?.into_iter().map(partition).collect())
    }

    async fn latest(
        &self,
        query: &Query,
        select: PreparedStatement,
        key: Vec<u8>,
        count: usize,
    ) -> Result<Vec<Row>, CqlError> {
        let (mut instants, mut found) = (Vec::new(), 0);
        let mut select = select;
        select.set_page_size(count.saturating_add(16).min(2000) as i32);
        let mut partitions = self.partitions(query, key).await?;
        while found < count
            && let Some(partition) = partitions.pop()
        {
            let mut newest_first = self.instants(query, select.clone(), partition).await?;
            while found < count
                && let Some(rows) = newest_first.try_next().await?
            {
                found += rows.len();
                instants.push(rows);
            }
        }
        Ok(instants.into_iter().rev().flatten().skip(found.saturating_sub(count)).collect())
    }

    /// A partition's wanted rows, a millisecond at a time, each millisecond's in rising order.
    async fn instants<'a>(
        &'a self,
        query: &'a Query,
        select: PreparedStatement,
        mut values: Vec<u8>,
    ) -> Result<BoxStream<'a, Result<Vec<Row>, CqlError>>, CqlError> {
        let (layout, schema) = (&self.table.layout, &self.table.layout.schema);
        let (from_ns, to_ns) = (query.from_ns.unwrap_or(i64::MIN), query.to_ns.unwrap_or(i64::MAX));
        if let Some(time) = layout.clustering_time() {
            for bound_ns in [from_ns, to_ns] {
                let days = bound_ns.div_euclid(86_400_000 * MILLISECOND_NS) as i32;
                cell::put(
                    &mut values,
                    &if time.ty == Type::Date { Value::Date(days) } else { Value::Timestamp(bound_ns) },
                );
            }
        }
        let stored = self.database.read::<RawRow>(&select, Cells(&values)).await?;
        let rows = stored.map(move |row| layout.values(row?.cells())).try_filter(move |row| {
            std::future::ready(schema.time_ns(row).is_none_or(|time_ns| (from_ns..to_ns).contains(&time_ns)))
        });
        let millisecond =
            move |row: &Row| schema.time_ns(row).map(|time_ns| time_ns.div_euclid(MILLISECOND_NS));
        // Where nothing but the id orders rows, the database's order stands and nothing is held back.
        let reorders = !schema.order.is_empty()
            || schema.time.is_some_and(|time| schema.columns[time].ty == Type::Timestamp);
        let instants =
            stream::try_unfold((rows.fuse().boxed(), None), move |(mut rows, mut next)| async move {
                let mut instant: Vec<Row> = Option::take(&mut next).into_iter().collect();
                while next.is_none()
                    && let Some(row) = rows.try_next().await?
                {
                    match instant.first() {
                        Some(first) if !reorders || millisecond(first) != millisecond(&row) => {
                            next = Some(row)
                        }
                        _ => instant.push(row),
                    }
                }
                if query.last.is_some() {
                    instant.reverse();
                }
                let order = || schema.time.iter().chain(&schema.order);
                instant
                    .sort_by(|a, b| order().map(|&column| &a[column]).cmp(order().map(|&column| &b[column])));
                Ok((!instant.is_empty()).then_some((instant, (rows, next))))
            });
        Ok(instants.boxed())
    }
}
