//! Puts the counterparty's messages in order. It does no I/O.
//!
//! Every number is passed exactly once: its message is released, it is known to be administrative, or it
//! is reported as skipped. Messages behind a gap are held rather than dropped, since a market-data venue
//! that is asked for them again will only gap-fill them.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

/// What does not fit is asked for again.
const MAX_HELD_BYTES: usize = 16 << 20;
const HELD_OVERHEAD_BYTES: usize = 96;

/// What a numbered message comes to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Payload<Bytes> {
    Data(Bytes),
    /// The beginning of a message that is over the limit.
    Oversize(Bytes),
    /// An administrative message, which has been acted on already.
    Spent,
    /// The numbers from this message's own up to `next` will not come.
    GapFill {
        next: u64,
    },
}

impl<Bytes> Payload<Bytes> {
    fn map<'a, Other>(&'a self, change: impl FnOnce(&'a Bytes) -> Other) -> Payload<Other> {
        match self {
            Self::Data(bytes) => Payload::Data(change(bytes)),
            Self::Oversize(bytes) => Payload::Oversize(change(bytes)),
            Self::Spent => Payload::Spent,
            Self::GapFill { next } => Payload::GapFill { next: *next },
        }
    }
}

fn weight_bytes(payload: &Payload<Box<[u8]>>) -> usize {
    match payload {
        Payload::Data(bytes) | Payload::Oversize(bytes) => bytes.len() + HELD_OVERHEAD_BYTES,
        Payload::Spent | Payload::GapFill { .. } => HELD_OVERHEAD_BYTES,
    }
}

/// What comes out, in the order of the numbers.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Released<'a> {
    Data(u64, &'a [u8]),
    Oversize(u64, &'a [u8]),
    Skipped(RangeInclusive<u64>),
}

#[derive(Debug)]
pub(super) struct Inbound {
    next: u64,
    /// The highest number seen, held or not.
    highest: u64,
    held: BTreeMap<u64, Payload<Box<[u8]>>>,
    held_bytes: usize,
}

impl Inbound {
    pub fn new(next: u64) -> Self {
        Self { next, highest: next.saturating_sub(1), held: BTreeMap::new(), held_bytes: 0 }
    }

    pub fn next(&self) -> u64 {
        self.next
    }

    /// The lowest number that a new message may have.
    pub fn unseen(&self) -> u64 {
        self.next.max(self.highest + 1)
    }

    pub fn has_gap(&self) -> bool {
        self.highest >= self.next
    }

    /// Takes a message whose number is not below [`Self::next`].
    #[inline]
    pub fn accept(&mut self, number: u64, payload: Payload<&[u8]>, release: &mut impl FnMut(Released<'_>)) {
        self.highest = self.highest.max(number);
        if number > self.next {
            return self.hold(number, payload);
        }
        let fill_to = self.pass(payload, release);
        if fill_to > self.next || !self.held.is_empty() {
            self.skip_to(fill_to, release);
        }
    }

    /// Gives up on the numbers below `fill_to` that are not held, and releases all that is then in order.
    pub fn skip_to(&mut self, mut fill_to: u64, release: &mut impl FnMut(Released<'_>)) {
        loop {
            let first_held = self.held.keys().next().copied().unwrap_or(u64::MAX);
            let missing = self.next..first_held.min(fill_to);
            if !missing.is_empty() {
                self.next = missing.end;
                release(Released::Skipped(missing.start..=missing.end - 1));
            }
            let Some(entry) = self.held.first_entry().filter(|entry| *entry.key() == self.next) else {
                return;
            };
            let payload = entry.remove();
            self.held_bytes -= weight_bytes(&payload);
            fill_to = fill_to.max(self.pass(payload.map(|bytes| &**bytes), release));
        }
    }

    /// Passes the message numbered [`Self::next`]. Returns the end of its gap-fill, if it is one, or 0.
    #[inline]
    fn pass(&mut self, payload: Payload<&[u8]>, release: &mut impl FnMut(Released<'_>)) -> u64 {
        match payload {
            Payload::Data(bytes) => release(Released::Data(self.next, bytes)),
            Payload::Oversize(head) => release(Released::Oversize(self.next, head)),
            Payload::Spent => {}
            Payload::GapFill { next } => return next,
        }
        self.next += 1;
        0
    }

    #[cold]
    fn hold(&mut self, number: u64, payload: Payload<&[u8]>) {
        let is_free = self.held.get(&number).is_none_or(|held| matches!(held, Payload::GapFill { .. }));
        if is_free && self.held_bytes < MAX_HELD_BYTES {
            let payload = payload.map(|bytes| Box::from(*bytes));
            self.held_bytes += weight_bytes(&payload);
            self.held_bytes -= self.held.insert(number, payload).as_ref().map_or(0, weight_bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn in_any_order_each_number_is_passed_once_and_no_message_is_skipped() {
        for seed in 0..300 {
            let mut random = StdRng::seed_from_u64(seed);
            let (mut inbound, mut arrived, mut passed) = (Inbound::new(1), BTreeSet::new(), Vec::new());
            let mut release = |released: Released<'_>| match released {
                Released::Data(number, _) | Released::Oversize(number, _) => passed.push((number, true)),
                Released::Skipped(range) => passed.extend(range.map(|number| (number, false))),
            };
            for _ in 0..100 {
                let number = inbound.next() + random.random_range(0..5);
                if random.random_ratio(1, 5) {
                    inbound.accept(
                        number,
                        Payload::GapFill { next: number + random.random_range(1..9) },
                        &mut release,
                    );
                } else {
                    arrived.insert(number);
                    inbound.accept(number, Payload::Data(b""), &mut release);
                }
            }
            inbound.skip_to(inbound.unseen(), &mut release);
            let expected: Vec<_> =
                (1..inbound.next()).map(|number| (number, arrived.contains(&number))).collect();
            assert_eq!((passed, inbound.held_bytes), (expected, 0), "seed {seed}");
        }
    }

    #[test]
    fn what_cannot_be_held_stays_a_gap() {
        let (mut inbound, large) = (Inbound::new(1), vec![0; 1 << 20]);
        for number in (2..=40).chain([1]) {
            inbound.accept(number, Payload::Data(&large), &mut |_| ());
            assert!(inbound.held_bytes <= MAX_HELD_BYTES + large.len());
        }
        assert_eq!((inbound.next(), inbound.has_gap()), (18, true));
    }
}
