//! What a table's coverage record leaves open. No I/O.

use std::collections::BTreeMap;

use feedlog_common::records::{BackfillRequest, Loss};

use super::{Series, Span, Stretch};
use crate::cql::cell::MILLISECOND_NS;
use crate::cql::{CqlError, Table};

/// Sequence numbers of one key that cannot be vouched for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Gap {
    pub table: String,
    /// The values of the key columns, as text.
    pub key: Vec<String>,
    pub epoch: i64,
    /// The first and last missing number. Where the count starts over, the numbers before and after that.
    pub first: i64,
    pub last: i64,
    /// The times of the rows on either side, in a table with `time`.
    pub between_ns: Option<(i64, i64)>,
    /// The numbers went back while time went on, and `resets` does not say so. What is missing is unknown.
    pub starts_over: bool,
    scope: String,
}

impl Gap {
    pub fn loss(&self) -> Loss {
        Loss { scope: self.scope.clone(), first: self.first, last: self.last }
    }

    pub fn request(&self) -> BackfillRequest {
        let Self { table, key, epoch, first, last, .. } = self.clone();
        BackfillRequest { table, key, epoch, first, last }
    }

    pub fn is_within(&self, request: &BackfillRequest) -> bool {
        (request.first <= self.first && self.last <= request.last)
            && (&self.table, &self.key, self.epoch) == (&request.table, &request.key, request.epoch)
    }
}

/// A table's coverage record, merged.
#[derive(Debug)]
pub(crate) struct Survey {
    pub merged: BTreeMap<Series, Vec<Stretch>>,
    /// Without those whose rows would have expired by now.
    pub gaps: Vec<Gap>,
}

impl Survey {
    pub fn new(
        table: &Table,
        stored: &BTreeMap<Series, Vec<Stretch>>,
        now_ns: i64,
    ) -> Result<Self, CqlError> {
        let schema = &table.layout.schema;
        let expired_ns = schema.ttl.map_or(i64::MIN, |ttl| now_ns - ttl.as_nanos() as i64);
        let merged: BTreeMap<_, _> = stored
            .iter()
            .map(|(series, stretches)| (series.clone(), Stretch::union(stretches.clone())))
            .collect();
        let mut gaps = Vec::new();
        for (series, stretches) in merged.iter().filter(|(_, stretches)| stretches.len() > 1) {
            let key = table.layout.key_texts(&series.key)?;
            for [before, after] in stretches.array_windows() {
                let ns = |ms: i64| ms.saturating_mul(MILLISECOND_NS);
                let between_ns = schema.time.map(|_| (ns(before.times_ms.max), ns(after.times_ms.min)));
                if between_ns.is_some_and(|(_, until_ns)| until_ns < expired_ns) {
                    continue;
                }
                let (end, start) = (before.numbers.max, after.numbers.min);
                let starts_over = start <= end.saturating_add(1);
                let (first, last) = if starts_over { (end, start) } else { (end + 1, start - 1) };
                let kind = if starts_over { format!("restart-{}", after.times_ms.min) } else { "gap".into() };
                let scope = format!("{kind}/{}/{}/{}", table.reference, serde_json::json!(key), series.epoch);
                let (table, key, epoch) = (schema.name.clone(), key.clone(), series.epoch);
                gaps.push(Gap { table, key, epoch, first, last, between_ns, starts_over, scope });
            }
        }
        Ok(Self { merged, gaps })
    }

    /// Whether an unbroken run of every live key spans `blind_ns`, and there are at least `expected` such keys.
    pub fn proves_empty(&self, blind_ns: Span, expected: usize) -> bool {
        let mut spanned = BTreeMap::<&[u8], bool>::new();
        for (series, stretches) in &self.merged {
            for stretch in stretches.iter().filter(|stretch| stretch.live_ns != Span::EMPTY) {
                *spanned.entry(&series.key).or_default() |= stretch.live_ns.holds(blind_ns);
            }
        }
        spanned.len() >= expected.max(1) && spanned.into_values().all(|spanned| spanned)
    }
}
