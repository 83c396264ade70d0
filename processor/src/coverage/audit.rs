//! Watches one table's coverage record: counts its gaps, asks for backfill, and keeps the record small.
//!
//! The processor that owns the first partition of the table's first feed does this. Two at once do no harm.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use feedlog_common::kafka::{Record, StateView};
use feedlog_common::metrics::processor::OPEN_GAPS;
use feedlog_common::records::{Accepted, BackfillAnswer, BackfillRequest};
use feedlog_model::now_ns;

use super::{Gap, Series, Stretch, Survey};
use crate::Error;
use crate::cql::Table;
use crate::store::Store;

/// Also how long a late message has to close a gap before the venue is asked.
const EVERY: Duration = Duration::from_secs(2);

/// Runs until it is dropped.
pub(crate) async fn audit(store: Arc<Store>, table: usize) {
    let table = &store.tables[table];
    let name = table.layout.schema.name.as_str();
    // The figure must leave with the job, or two processors would report it.
    let _gauge = scopeguard::guard((), |()| drop(OPEN_GAPS.remove_label_values(&[name])));
    let mut auditor = Auditor { store: &store, table, state: None, seen: BTreeSet::new() };
    loop {
        let started = Instant::now();
        if let Err(error) = auditor.round().await {
            tracing::debug!("cannot audit {name} now: {error}");
        }
        // However many keys there are, this stays a small share of the database's work.
        tokio::time::sleep((started.elapsed() * 8).clamp(EVERY, 10 * EVERY)).await;
    }
}

struct Auditor<'a> {
    store: &'a Store,
    table: &'a Table,
    state: Option<StateView>,
    /// The gaps of the round before, by their request's key.
    seen: BTreeSet<String>,
}

impl Auditor<'_> {
    async fn round(&mut self) -> Result<(), Error> {
        let name = &self.table.layout.schema.name;
        let stored = self.store.ranges.read(self.table).await?;
        let survey = Survey::new(self.table, &stored, now_ns())?;
        let state = match &mut self.state {
            Some(state) => state,
            none => none.insert(StateView::new(&self.store.kafka)?),
        };
        state.refresh().await?;
        let accepted = state.all::<Accepted>()?;
        let is_open = |gap: &&Gap| {
            let loss = gap.loss();
            !accepted.iter().any(|known| known.covers(&loss))
        };
        OPEN_GAPS.with_label_values(&[name]).set(survey.gaps.iter().filter(is_open).count() as i64);
        let table = &self.store.kafka.pipeline().tables[name];
        if table.backfill.is_some() || table.on_gap.is_some() {
            let mut requests = state.all::<BackfillRequest>()?;
            requests.retain(|request| request.table == *name);
            self.ask_for(&survey.gaps, requests).await?;
        }
        self.compact(&stored, &survey).await
    }

    /// A request stays for as long as any of it is missing, so the venue is asked once.
    async fn ask_for(&mut self, gaps: &[Gap], mut requests: Vec<BackfillRequest>) -> Result<(), Error> {
        let gaps: Vec<&Gap> = gaps.iter().filter(|gap| !gap.starts_over).collect();
        let unasked = gaps.iter().filter(|gap| !requests.iter().any(|request| gap.is_within(request)));
        let mut wanted: Vec<_> = unasked.map(|gap| gap.request()).collect();
        let seen_before = std::mem::replace(&mut self.seen, wanted.iter().map(Record::key).collect());
        wanted.retain(|request| seen_before.contains(&request.key()));
        self.store.state.put(&wanted).await?;

        requests.retain(|request| !gaps.iter().any(|gap| gap.is_within(request)));
        self.store.state.delete(&requests).await?;
        let answers: Vec<_> =
            requests.into_iter().map(|request| BackfillAnswer { request, answered_ns: 0 }).collect();
        Ok(self.store.state.delete(&answers).await?)
    }

    /// Replaces the pieces that restarts and rebalances leave with their union. The pieces go a round after
    /// the union is stored, so that a reader in between finds one or the other.
    async fn compact(&self, stored: &BTreeMap<Series, Vec<Stretch>>, survey: &Survey) -> Result<(), Error> {
        let (mut unions, mut pieces) = (Vec::new(), Vec::new());
        for (series, rows) in
            stored.iter().filter(|(series, rows)| rows.len() > survey.merged[*series].len() + 1)
        {
            let mut widest: Option<&Stretch> = None;
            // Rows come ordered by their first number, so what holds a piece comes before it.
            for row in rows {
                match widest {
                    Some(wide) if wide.holds(row) && wide.live_ns.holds(row.live_ns) => {
                        pieces.push((series.clone(), *row))
                    }
                    Some(wide) if wide.numbers.max > row.numbers.max => {}
                    _ => widest = Some(row),
                }
            }
            let is_new =
                |union: &&Stretch| rows.binary_search_by_key(&union.numbers, |row| row.numbers).is_err();
            unions.extend(survey.merged[series].iter().filter(is_new).map(|union| (series.clone(), *union)));
        }
        self.store.ranges.write(self.table, &unions).await?;
        Ok(self.store.ranges.delete(self.table, &pieces).await?)
    }
}
