//! Blind time, as the complement of what the legs captured. No I/O.

use std::collections::BTreeMap;
use std::ops::Range;

use feedlog_common::records::Capture;
use rangemap::RangeSet;

/// When every sub-flow of a feed had a live leg.
#[derive(Debug)]
pub(super) struct Captured(RangeSet<i64>);

impl Captured {
    pub fn new<'a>(captures: impl IntoIterator<Item = &'a Capture>) -> Self {
        // Symbols are dealt anew when the number of sub-flows changes, so each number is a case of its own.
        let mut cases = BTreeMap::<u32, BTreeMap<u32, RangeSet<i64>>>::new();
        for capture in captures.into_iter().filter(|capture| capture.from_ns < capture.to_ns) {
            let subflow = cases.entry(capture.subflows).or_default().entry(capture.subflow).or_default();
            subflow.insert(capture.from_ns..capture.to_ns);
        }
        let whole = cases.into_iter().filter(|(count, subflows)| subflows.len() >= *count as usize);
        Self(
            whole
                .filter_map(|(_, subflows)| subflows.into_values().reduce(|a, b| &a & &b))
                .flatten()
                .collect(),
        )
    }

    /// From when the recording began to the last moment that is on record. `None` where it never began.
    pub fn extent(&self) -> Option<Range<i64>> {
        Some(self.0.first()?.start..self.0.last()?.end)
    }

    pub fn blind(&self) -> Vec<Range<i64>> {
        self.extent().map_or(Vec::new(), |extent| self.0.gaps(&extent).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn captured(intervals: &[(u32, u32, u32, Range<i64>)]) -> Captured {
        let capture = |(subflow, subflows, leg, time): (u32, u32, u32, Range<i64>)| Capture {
            feed: "f".into(),
            subflow,
            subflows,
            leg,
            from_ns: time.start,
            to_ns: time.end,
        };
        Captured::new(&intervals.iter().cloned().map(capture).collect::<Vec<_>>())
    }

    #[test]
    fn one_leg_is_enough() {
        let legs = captured(&[(0, 1, 0, 0..10), (0, 1, 1, 5..30), (0, 1, 0, 20..40), (0, 1, 1, 45..50)]);
        assert_eq!(legs.blind(), vec![40..45; 1]);
    }

    #[test]
    fn every_subflow_is_needed() {
        let subflows = captured(&[(0, 2, 0, 0..50), (1, 2, 0, 1..10), (1, 2, 0, 20..40), (0, 1, 0, 60..70)]);
        assert_eq!(subflows.blind(), [10..20, 40..60]);
        assert_eq!(captured(&[(0, 2, 0, 0..50)]).extent(), None);
    }
}
