//! How a table's rows lie in CQL: a stored format.
//!
//! `PRIMARY KEY ((key…, bucket), time, id…)`. A timestamp column has `NAME_ns` beside it, which is in the
//! primary key only where the timestamp is part of `key` or `id`, so that it tells events apart.

use std::time::Duration;

use feedlog_model::{MessageId, Problem};
use feedlog_transform::{Identity, TableSchema, Type, Value};

use super::cell::{self, Cells, MILLISECOND_NS};
use super::{CqlError, quote};

/// Cassandra 5 stores no expiry after January 2038 unless it is set up for that.
const LONGEST_TTL: Duration = Duration::from_secs(10 * 366 * 86_400);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Source {
    Column(usize),
    Nanoseconds(usize),
    Bucket,
    RowId,
}

/// A column of the CQL table.
#[derive(Debug, Clone)]
pub(crate) struct Physical {
    pub name: String,
    pub ty: Type,
    source: Source,
}

#[derive(Debug, Clone)]
pub(crate) struct Layout {
    pub schema: TableSchema,
    /// The key's cells, the bucket, the clustering columns, and then the rest.
    pub columns: Vec<Physical>,
    /// How many of `columns` hold the key. The bucket comes next.
    pub key_len: usize,
    /// How many of `columns` make the primary key.
    pub primary_len: usize,
}

/// What a null does to a cell that is stored already.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Nulls {
    Skip,
    Clear,
}

/// Where the parts of an encoded row end, counted from its start.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Marks {
    pub key: usize,
    pub partition: usize,
    pub primary: usize,
}

impl Layout {
    pub fn new(schema: &TableSchema) -> Result<Self, Problem> {
        let exact = |&column: &usize| {
            let finer = (schema.columns[column].ty == Type::Timestamp).then_some(Source::Nanoseconds(column));
            [Source::Column(column)].into_iter().chain(finer)
        };
        let mut sources: Vec<Source> = Vec::new();
        let mut add = |more: &mut dyn Iterator<Item = Source>| {
            for source in more {
                if !sources.contains(&source) {
                    sources.push(source);
                }
            }
            sources.len()
        };
        let key_len = add(&mut schema.key.iter().flat_map(exact));
        add(&mut [Source::Bucket].into_iter().chain(schema.time.map(Source::Column)));
        let row_id = (schema.identity != Identity::Columns).then_some(Source::RowId);
        let primary_len = add(&mut schema.id.iter().flat_map(exact).chain(row_id));
        add(&mut (0..schema.columns.len()).flat_map(|column| exact(&column)));

        let physical = |source| {
            let (name, ty) = match source {
                Source::Column(column) => (schema.columns[column].name.clone(), schema.columns[column].ty),
                Source::Nanoseconds(column) => (format!("{}_ns", schema.columns[column].name), Type::Bigint),
                Source::Bucket => ("bucket".into(), Type::Timestamp),
                Source::RowId => ("row_id".into(), Type::Blob),
            };
            Physical { name, ty, source }
        };
        let columns = sources.into_iter().map(physical).collect();
        let layout = Self { schema: schema.clone(), columns, key_len, primary_len };
        layout.check().map(|()| layout)
    }

    fn check(&self) -> Result<(), Problem> {
        let table = self.schema.name.as_str();
        let mut added = self.columns.iter().filter(|column| !matches!(column.source, Source::Column(_)));
        if let Some(Physical { name, .. }) = added.find(|column| self.schema.column(&column.name).is_some()) {
            let message =
                format!("feedlog keeps a column `{name}` of its own in this table; give yours another name");
            return Err(Problem::new(["tables", table, "columns", name], message));
        }
        if table.contains('-') || table.starts_with("feedlog_") {
            let message = "the name of a stored table cannot have a `-` or start with `feedlog_`";
            return Err(Problem::new(["tables", table], message));
        }
        if self.schema.ttl.is_some_and(|ttl| ttl > LONGEST_TTL) {
            return Err(Problem::new(
                ["tables", table, "ttl"],
                "`ttl` may be 10 years at most; leave it out to keep rows",
            ));
        }
        Ok(())
    }

    /// The quoted names of some of `columns`, with commas between.
    pub fn names(columns: &[Physical]) -> String {
        columns.iter().map(|column| quote(&column.name)).collect::<Vec<_>>().join(", ")
    }

    pub fn partition_key(&self) -> &[Physical] {
        &self.columns[..=self.key_len]
    }

    pub fn clustering(&self) -> &[Physical] {
        &self.columns[self.key_len + 1..self.primary_len]
    }

    /// The time column, where it orders the rows of a partition.
    pub fn clustering_time(&self) -> Option<&Physical> {
        self.clustering().first().filter(|first| Some(first.source) == self.schema.time.map(Source::Column))
    }

    /// The start of the bucket that holds a time, in milliseconds.
    pub fn bucket_ms(&self, time_ns: Option<i64>) -> i64 {
        let (Some(time_ns), Some(bucket)) = (time_ns, self.schema.bucket) else { return 0 };
        let time_ms = time_ns.div_euclid(MILLISECOND_NS);
        time_ms - time_ms.rem_euclid((bucket.as_millis() as i64).max(1))
    }

    /// Appends the cells of a key, given the values of the table's key columns.
    pub fn put_key<'a>(&self, out: &mut Vec<u8>, key: impl IntoIterator<Item = &'a Value<'a>>) {
        for value in key {
            match value {
                // A partition key is compared by its bytes, and 1.0 is the same key as 1.00.
                Value::Decimal(number) => cell::put(out, &Value::Decimal(number.normalized())),
                Value::Timestamp(ns) => {
                    [value, &Value::Bigint(*ns)].iter().for_each(|value| cell::put(out, value))
                }
                _ => cell::put(out, value),
            }
        }
    }

    /// Appends a cell for each of `columns`.
    #[inline]
    pub fn put_row(
        &self,
        out: &mut Vec<u8>,
        row: &[Value<'_>],
        id: MessageId,
        element: &[u8],
        nulls: Nulls,
    ) -> Marks {
        let start = out.len();
        self.put_key(out, self.schema.key.iter().map(|&column| &row[column]));
        let key = out.len() - start;
        cell::put_bytes(out, &self.bucket_ms(self.schema.time_ns(row)).to_be_bytes());
        let mut marks = Marks { key, partition: out.len() - start, primary: out.len() - start };
        for (position, column) in self.columns.iter().enumerate().skip(self.key_len + 1) {
            match column.source {
                Source::Column(column) | Source::Nanoseconds(column) if row[column].is_null() => {
                    out.extend_from_slice(if nulls == Nulls::Skip { &cell::UNSET } else { &cell::NULL });
                }
                Source::Nanoseconds(column) if let Value::Timestamp(ns) = row[column] => {
                    cell::put_bytes(out, &ns.to_be_bytes());
                }
                Source::Column(column) | Source::Nanoseconds(column) => cell::put(out, &row[column]),
                Source::RowId | Source::Bucket => cell::put_with(out, |out| {
                    if self.schema.identity == Identity::Message {
                        out.extend_from_slice(id.as_bytes());
                    }
                    out.extend_from_slice(element);
                }),
            }
            if position + 1 == self.primary_len {
                marks.primary = out.len() - start;
            }
        }
        marks
    }

    /// The table's values, from cells in the order of `columns`. Columns past the last cell are null.
    pub fn values<'a>(
        &self,
        cells: impl Iterator<Item = Option<&'a [u8]>>,
    ) -> Result<Vec<Value<'static>>, CqlError> {
        let mut row = vec![Value::Null; self.schema.columns.len()];
        for (column, bytes) in self.columns.iter().zip(cells) {
            let (Some(bytes), Source::Column(position) | Source::Nanoseconds(position)) =
                (bytes, column.source)
            else {
                continue;
            };
            // A timestamp's finer cell always comes after it.
            row[position] = match (cell::get(bytes, column.ty), column.source) {
                (Some(Value::Bigint(ns)), Source::Nanoseconds(_)) => Value::Timestamp(ns),
                (Some(value), _) => value,
                (None, _) => {
                    let (table, name) = (&self.schema.name, &column.name);
                    return Err(CqlError::refused(format!(
                        "{table}.{name} holds a value that feedlog cannot read"
                    )));
                }
            };
        }
        Ok(row)
    }

    /// The values of the key columns, from what [`Self::put_key`] wrote.
    pub fn key_values(&self, key: &[u8]) -> Result<Vec<Value<'static>>, CqlError> {
        let mut row = self.values(Cells(key).map(Result::ok))?;
        Ok(self.schema.key.iter().map(|&column| std::mem::take(&mut row[column])).collect())
    }

    /// The values of the key columns as text.
    pub fn key_texts(&self, key: &[u8]) -> Result<Vec<String>, CqlError> {
        Ok(self.key_values(key)?.iter().map(Value::to_string).collect())
    }
}
