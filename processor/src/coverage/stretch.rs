//! Unbroken runs of sequence numbers, and their union. No I/O.
//!
//! Times guard the union: runs that share numbers and no time belong to different counts of the venue, so
//! they stay apart and one cannot hide a gap in the other.

/// How far a venue's clock may run against its numbers between neighbouring events.
const CLOCK_SLACK_MS: i64 = 1000;

/// One count of one key.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Series {
    /// The key's cells.
    pub key: Vec<u8>,
    pub epoch: i64,
}

/// From `min` to `max`, both included.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Span {
    pub min: i64,
    pub max: i64,
}

impl Span {
    pub const EMPTY: Self = Self { min: i64::MAX, max: i64::MIN };

    pub fn at(point: i64) -> Self {
        Self { min: point, max: point }
    }

    pub fn hull(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    pub fn meets(self, other: Self) -> bool {
        self.min <= other.max && other.min <= self.max
    }

    pub fn holds(self, other: Self) -> bool {
        self.min <= other.min && other.max <= self.max
    }
}

/// Sequence numbers that are all accounted for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stretch {
    pub numbers: Span,
    /// The times of its rows; all zero in a table without `time`.
    pub times_ms: Span,
    /// When its rows were received from a live connection. Nothing of this key was missed in between.
    pub live_ns: Span,
}

impl Stretch {
    pub fn length(&self) -> i64 {
        self.numbers.max.saturating_sub(self.numbers.min).saturating_add(1)
    }

    /// Grows by `other` if the two make one unbroken run.
    #[inline]
    pub fn absorb(&mut self, other: &Self) -> bool {
        let (low, high) =
            if self.numbers.min <= other.numbers.min { (&*self, other) } else { (other, &*self) };
        let joins = if low.numbers.meets(high.numbers) {
            low.times_ms.meets(high.times_ms) || low.is_restated_by(high) || high.is_restated_by(low)
        } else {
            low.numbers.max + 1 == high.numbers.min && low.times_ms.min <= high.times_ms.max + CLOCK_SLACK_MS
        };
        if joins {
            self.numbers = self.numbers.hull(other.numbers);
            self.times_ms = self.times_ms.hull(other.times_ms);
            self.live_ns = self.live_ns.hull(other.live_ns);
        }
        joins
    }

    /// A book's snapshot or keep-alive repeats the latest number at a later time, and is no new count.
    fn is_restated_by(&self, later: &Self) -> bool {
        self.numbers.max == later.numbers.min && self.times_ms.max < later.times_ms.min
    }

    /// Whether it says everything about the numbers that `other` says.
    pub fn holds(&self, other: &Self) -> bool {
        self.numbers.holds(other.numbers) && self.times_ms.holds(other.times_ms)
    }

    /// The fewest stretches that say the same, earliest first.
    pub fn union(mut stretches: Vec<Self>) -> Vec<Self> {
        stretches.sort_unstable();
        let (mut open, mut closed) = (Vec::<Self>::new(), Vec::new());
        for mut next in stretches {
            let first = next.numbers.min;
            closed.extend(open.extract_if(.., |run| run.numbers.max.saturating_add(1) < first));
            open.retain(|run| !next.absorb(run));
            open.push(next);
        }
        closed.append(&mut open);
        closed.sort_unstable_by_key(|run| (run.times_ms.min, run.numbers));
        closed
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Number `n` happens at `start_ms + n`.
    fn run(first: i64, last: i64, start_ms: i64) -> Stretch {
        let times_ms = Span { min: start_ms + first, max: start_ms + last };
        Stretch { numbers: Span { min: first, max: last }, times_ms, live_ns: Span::EMPTY }
    }

    #[test]
    fn a_second_count_hides_no_gap_and_fills_none() {
        let (before, after) = (run(1, 100, 0), [run(1, 10, 9000), run(20, 30, 9000)]);
        assert_eq!(Stretch::union(vec![after[1], before, after[0]]), [before, after[0], after[1]]);
        assert_eq!(Stretch::union(vec![run(50, 99, 0), run(1, 49, 9000)]).len(), 2);
    }

    #[test]
    fn a_later_repeat_of_the_last_number_is_the_same_count() {
        assert_eq!(Stretch::union(vec![run(1, 100, 0), run(100, 100, 9000), run(101, 120, 9000)]).len(), 1);
        assert_eq!(Stretch::union(vec![run(1, 100, 0), run(1, 1, 500)]).len(), 2);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn the_union_holds_exactly_the_numbers_given(parts in prop::collection::vec((0..200_i64, 0..9_i64), 0..60)) {
            let given: BTreeSet<i64> = parts.iter().flat_map(|&(first, more)| first..=first + more).collect();
            let union = Stretch::union(parts.iter().map(|&(first, more)| run(first, first + more, 0)).collect());
            let held: Vec<i64> = union.iter().flat_map(|run| run.numbers.min..=run.numbers.max).collect();
            prop_assert_eq!(held, Vec::from_iter(given));
            prop_assert!(union.windows(2).all(|pair| pair[0].numbers.max + 1 < pair[1].numbers.min));
        }
    }
}
