//! Sample messages through the one transform, and a watch for different rows that would be stored as one.
//!
//! The receive time and host are fixed, so that the outcome is the same on every machine.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::hash::{BuildHasher, RandomState};
use std::ops::ControlFlow;
use std::sync::Arc;

use feedlog_feeds::file::FileSource;
use feedlog_job::Rejected;
use feedlog_model::config::Rest;
use feedlog_model::{Context, Message, Minter, Pipeline};
use feedlog_transform::{
    Identity, Plan, Reject, RestColumns, Sink, Steps, TableSchema, Transformer, Unwanted, Value,
};
use serde::Serialize;

/// 2000-01-01T00:00:00Z.
const RECEIVED_NS: i64 = 946_684_800_000_000_000;
const HOST: &str = "test";
/// Bounds the memory. Later rows are still compared with these.
const MOST_IDENTITIES: usize = 1_000_000;

pub enum Outcome {
    Row { table: usize, values: Vec<Value<'static>> },
    Rejected(Rejected),
    Clash(Clash),
}

/// Two rows with one primary key. The database would keep one of them.
#[derive(Debug, Serialize)]
pub struct Clash {
    pub table: String,
    /// The lines that they come from.
    pub lines: [Option<u64>; 2],
    /// What they agree in, as `NAME=VALUE`.
    pub identity: Vec<String>,
    /// The columns that differ.
    pub columns: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Counts {
    pub messages: u64,
    /// By table.
    pub rows: Vec<u64>,
    /// Rows that equal an earlier one of the same identity.
    pub repeats: u64,
    /// Messages that no table's `match` took.
    pub unmatched: u64,
    pub rejected: u64,
    pub clashes: u64,
}

pub struct Trial<'a> {
    pipeline: &'a Pipeline,
    feed: &'a str,
    source: Arc<FileSource>,
    pub plan: Arc<Plan>,
}

impl<'a> Trial<'a> {
    pub fn new(pipeline: &'a Pipeline, feed: &'a str, source: Arc<FileSource>) -> anyhow::Result<Self> {
        let mut rest = RestColumns::new();
        if pipeline.tables.values().any(|table| table.rest == Rest::Keep && table.reads(feed)) {
            rest.extend(source.column_names()?.into_iter().next().map(|names| (feed.to_owned(), names)));
        }
        let plan = Plan::compile_with_rest(pipeline, &Steps::default(), &rest);
        let plan = Arc::new(plan?);
        Ok(Self { pipeline, feed, source, plan })
    }

    pub async fn run(&self, mut take: impl FnMut(Outcome) -> anyhow::Result<()>) -> anyhow::Result<Counts> {
        let mut transformer = Transformer::new(self.plan.clone())?;
        let mut judge = Judge::new(self.plan.tables());
        // A live message would get a minted id, which some tables insist on.
        let settings = &self.pipeline.feeds[self.feed];
        let mut minter = (!settings.kinds().is_empty() && settings.mints_ids() || settings.http.is_some())
            .then(|| Minter::new(0));
        super::read(self.pipeline, self.feed, self.source.clone(), |chunk| {
            let context = Context { host: HOST.into(), ..Context::clone(&chunk.context) };
            judge.context = context.clone();
            for Message { bytes, id, .. } in chunk.messages() {
                judge.line = id.line();
                judge.counts.messages += 1;
                let id = minter.as_mut().map_or(id, Minter::mint);
                transformer
                    .apply(&Message { bytes, id, received_ns: RECEIVED_NS, context: &context }, &mut judge);
                judge.outcomes.drain(..).try_for_each(&mut take)?;
            }
            Ok(ControlFlow::Continue(()))
        })
        .await?;
        Ok(judge.counts)
    }
}

/// The first row of an identity: its line, and a hash of each value.
type Seen = (Option<u64>, Vec<u64>);

#[derive(Default)]
struct Judge<'a> {
    tables: &'a [TableSchema],
    /// Of the current message.
    context: Context,
    line: Option<u64>,
    outcomes: Vec<Outcome>,
    counts: Counts,
    /// By table, identity and element.
    seen: HashMap<(usize, Vec<String>, Vec<u8>), Seen>,
    hasher: RandomState,
}

impl<'a> Judge<'a> {
    fn new(tables: &'a [TableSchema]) -> Self {
        Self {
            tables,
            counts: Counts { rows: vec![0; tables.len()], ..Counts::default() },
            ..Self::default()
        }
    }

    fn compare(&mut self, table: usize, values: &[Value<'_>], element: &[u8]) {
        let schema = &self.tables[table];
        let element = match schema.identity {
            Identity::Message => return,
            Identity::Columns => Vec::new(),
            Identity::ColumnsAndElement => element.to_vec(),
        };
        let spell = |column: usize| {
            let name = &schema.columns[column].name;
            match values[column] {
                // The primary key holds only the millisecond of `time`.
                Value::Timestamp(ns) if schema.time == Some(column) => {
                    format!("{name}={}", Value::Timestamp(ns - ns.rem_euclid(1_000_000)))
                }
                ref value => format!("{name}={value}"),
            }
        };
        let identity = schema.key.iter().chain(&schema.time).chain(&schema.id).copied().map(spell).collect();
        let hashes: Vec<u64> = values.iter().map(|value| self.hasher.hash_one(value.to_string())).collect();
        let has_room = self.seen.len() < MOST_IDENTITIES;
        match self.seen.entry((table, identity, element)) {
            Entry::Vacant(vacant) if has_room => _ = vacant.insert((self.line, hashes)),
            Entry::Vacant(_) => {}
            Entry::Occupied(first) if first.get().1 == hashes => self.counts.repeats += 1,
            Entry::Occupied(first) => {
                let (line, earlier) = first.get();
                let differing = (0..hashes.len()).filter(|&column| earlier[column] != hashes[column]);
                self.counts.clashes += 1;
                self.outcomes.push(Outcome::Clash(Clash {
                    table: schema.name.clone(),
                    lines: [*line, self.line],
                    identity: first.key().1.clone(),
                    columns: differing.map(|column| schema.columns[column].name.clone()).collect(),
                }));
            }
        }
    }
}

impl Sink for Judge<'_> {
    fn row(&mut self, table: usize, values: &[Value<'_>], element: &[u8]) {
        self.counts.rows[table] += 1;
        let owned = values.iter().map(|value| value.borrowed().into_owned()).collect();
        self.outcomes.push(Outcome::Row { table, values: owned });
        self.compare(table, values, element);
    }

    fn reject(&mut self, reject: Reject) {
        self.counts.rejected += 1;
        self.outcomes.push(Outcome::Rejected(Rejected {
            feed: self.context.feed.clone(),
            file: self.context.source.clone(),
            line: self.line,
            table: reject.table.map(|table| self.tables[table].name.clone()),
            column: reject.column,
            kind: reject.reason.as_str(),
            reason: reject.detail,
        }));
    }

    fn unwanted(&mut self, why: Unwanted) {
        self.counts.unmatched += u64::from(why == Unwanted::NoMatch);
    }
}
