//! Stored rows for the chart: each key's latest row, and one number column of one key over time.
//!
//! Only positions on the chart pass through floats. A value that is shown is the stored one, as text.

use std::sync::Arc;

use axum::extract::{RawQuery, State};
use feedlog_model::Pipeline;
use feedlog_processor::query::{Query, Row, TableReader};
use feedlog_transform::{Plan, TableSchema, Type, Value};
use serde::Serialize;
use serde_json::json;
use tokio::sync::{OnceCell, Semaphore};

use super::cached::Cached;
use super::reply::{Failure, Reply};
use super::{Console, Parameters};

const MOST_KEYS: usize = 200;
/// Of a window with more, the latest are charted.
const MOST_ROWS: usize = 50_000;
const BINS: i64 = 240;
const READS_AT_ONCE: usize = 2;
const MILLISECOND_NS: i64 = 1_000_000;

pub struct Charts {
    tables: Vec<Table>,
    reads: Semaphore,
}

struct Table {
    schema: TableSchema,
    reader: OnceCell<TableReader>,
    latest: Cached,
}

/// The rows of one stretch of time.
#[derive(Debug, PartialEq, Serialize)]
struct Bin {
    /// Its start in milliseconds since 1970, or in rows where the table has no time.
    at: i64,
    low: f64,
    high: f64,
    last: String,
}

/// Why a read ended early.
enum Halt {
    Enough,
    Failed(feedlog_processor::Error),
}

impl From<feedlog_processor::Error> for Halt {
    fn from(error: feedlog_processor::Error) -> Self {
        Self::Failed(error)
    }
}

impl Charts {
    pub fn new(pipeline: &Pipeline) -> anyhow::Result<Self> {
        let schemas = Plan::schemas(pipeline)?;
        let table = |schema| Table { schema, reader: OnceCell::new(), latest: Cached::default() };
        Ok(Self { tables: schemas.into_iter().map(table).collect(), reads: Semaphore::new(READS_AT_ONCE) })
    }

    fn table(&self, parameters: &Parameters) -> Result<&Table, Failure> {
        let name = parameters.text("table")?;
        let found = self.tables.iter().find(|table| table.schema.name == name);
        found.ok_or_else(|| Failure::refused(format!("the pipeline has no table {name:?}")))
    }
}

impl Table {
    /// The first `most` rows of a query.
    async fn read(&self, console: &Console, query: &Query, most: usize) -> Result<Vec<Row>, Failure> {
        let reader =
            self.reader.get_or_try_init(|| TableReader::open(console.kafka.pipeline(), &self.schema));
        let (reader, _turn, mut rows) = (reader.await?, console.charts.reads.acquire().await?, Vec::new());
        let keep = |row| {
            rows.push(row);
            if rows.len() < most { Ok(()) } else { Err(Halt::Enough) }
        };
        match reader.read(query, keep).await {
            Ok(()) | Err(Halt::Enough) => Ok(rows),
            Err(Halt::Failed(error)) => Err(error.into()),
        }
    }

    /// The columns that can be charted, with those that only identify a row last.
    fn numbers(&self) -> Vec<usize> {
        let TableSchema { columns, key, id, sequence, .. } = &self.schema;
        let is_number =
            |&column: &usize| matches!(columns[column].ty, Type::Bigint | Type::Decimal | Type::Double);
        let mut numbers: Vec<usize> = (0..columns.len()).filter(is_number).collect();
        numbers.sort_by_key(|&at| {
            key.contains(&at) || id.contains(&at) || sequence.is_some_and(|own| own.last() == at)
        });
        numbers
    }

    fn parse_key(&self, json: &str) -> Result<Row, Failure> {
        let parts = serde_json::from_str::<Vec<String>>(json)
            .ok()
            .filter(|parts| parts.len() == self.schema.key.len());
        let parts = parts
            .ok_or_else(|| Failure::refused("`key` must be a JSON list with a text for each key column"))?;
        let parse =
            |(part, &column): (&String, &usize)| match Value::parse(part, self.schema.columns[column].ty) {
                Ok(Value::Null) => Err(Failure::refused("a part of `key` has no value")),
                parsed => parsed.map(Value::into_owned).map_err(Failure::refused),
            };
        parts.iter().zip(&self.schema.key).map(parse).collect()
    }
}

/// The tables that have something to chart.
pub async fn tables(State(console): State<Arc<Console>>) -> Result<Reply, Failure> {
    let tables = console.charts.tables.iter().filter(|table| !table.numbers().is_empty()).map(|table| {
        let TableSchema { name, columns, time, .. } = &table.schema;
        let numbers: Vec<_> = table.numbers().into_iter().map(|column| &columns[column].name).collect();
        json!({ "name": name, "columns": numbers, "timed": time.is_some() })
    });
    Reply::of(&tables.collect::<Vec<_>>())
}

/// The first keys of `table`, each with the numbers of its latest row in the order of [`tables`].
pub async fn latest(State(console): State<Arc<Console>>, query: RawQuery) -> Result<Reply, Failure> {
    let table = console.charts.table(&Parameters::new(query))?;
    let work = async {
        let rows = table.read(&console, &Query { last: Some(1), ..Query::default() }, MOST_KEYS + 1).await?;
        let texts =
            |row: &Row, columns: &[usize]| Vec::from_iter(columns.iter().map(|&at| row[at].to_string()));
        let keys = (rows.iter().take(MOST_KEYS)).map(
            |row| json!({ "key": texts(row, &table.schema.key), "values": texts(row, &table.numbers()) }),
        );
        Reply::of(&json!({ "keys": keys.collect::<Vec<_>>(), "more": rows.len() > MOST_KEYS }))
    };
    table.latest.get(work).await
}

/// `column` of `key` in `table`, over the `window` milliseconds up to the key's latest row. With `since`,
/// only the bins from then on.
pub async fn series(State(console): State<Arc<Console>>, query: RawQuery) -> Result<Reply, Failure> {
    let parameters = Parameters::new(query);
    let (table, name) = (console.charts.table(&parameters)?, parameters.text("column")?);
    let column = table.schema.column(name).filter(|column| table.numbers().contains(column));
    let column =
        column.ok_or_else(|| Failure::refused(format!("the table has no number column {name:?}")))?;
    let keys = vec![table.parse_key(parameters.text("key")?)?];
    let mut query = Query { keys, last: Some(1), ..Query::default() };

    let time_ms = |row: &Row| table.schema.time_ns(row).map(|time_ns| time_ns.div_euclid(MILLISECOND_NS));
    let end_ms = table.read(&console, &query, 1).await?.first().and_then(time_ms);
    let window_ms = parameters.number("window")?.map(|window_ms| window_ms.max(BINS));
    if let Some((end_ms, window_ms)) = end_ms.zip(window_ms) {
        let from_ms = end_ms.saturating_sub(window_ms).max(parameters.number("since")?.unwrap_or(i64::MIN));
        query.from_ns = Some(from_ms.saturating_mul(MILLISECOND_NS));
    }
    query.last = Some(MOST_ROWS);
    let rows = table.read(&console, &query, MOST_ROWS).await?;
    let placed: Vec<_> =
        (0..).zip(&rows).map(|(index, row)| (time_ms(row).unwrap_or(index), &row[column])).collect();
    let extent = placed.first().zip(placed.last()).map_or(0, |(first, last)| last.0 - first.0);
    let width = (end_ms.and(window_ms).unwrap_or(extent) / BINS).max(1);
    Reply::of(&json!({ "bins": bins(&placed, width), "cut": rows.len() == MOST_ROWS }))
}

/// Bins begin at multiples of `width`, so that those of two answers line up.
fn bins(placed: &[(i64, &Value<'_>)], width: i64) -> Vec<Bin> {
    let bin = |rows: &[(i64, &Value<'_>)]| {
        let numbers =
            rows.iter().filter_map(|(_, value)| Some((value.as_f64().filter(|x| x.is_finite())?, value)));
        Some(Bin {
            at: rows[0].0.div_euclid(width) * width,
            low: numbers.clone().map(|(number, _)| number).reduce(f64::min)?,
            high: numbers.clone().map(|(number, _)| number).reduce(f64::max)?,
            last: numbers.clone().next_back()?.1.to_string(),
        })
    };
    placed.chunk_by(|a, b| a.0.div_euclid(width) == b.0.div_euclid(width)).filter_map(bin).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bin_keeps_the_extremes_and_the_exact_last_value_and_nulls_make_none() {
        let [spike, exact] =
            ["900", "1.000000000000000000001"].map(|text| Value::parse(text, Type::Decimal).unwrap());
        let placed = [(11, &spike), (12, &exact), (19, &Value::Null), (25, &Value::Null)];
        assert_eq!(bins(&placed, 10), [Bin { at: 10, low: 1.0, high: 900.0, last: exact.to_string() }]);
    }
}
