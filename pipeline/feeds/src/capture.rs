//! The intervals in which a feed that cannot resend was listening. Blind time is their complement.
//!
//! An interval errs on the short side. It runs from one sign of life to a later one, never to "now", because
//! a dead connection looks like a quiet one. Pongs carry it through a quiet market, but if the connection
//! then fails, it is cut back to the last message. And after the reader was held up, what it reads is old and the
//! source may already have given up on it, so nothing is vouched for until it has read freely for a while.

use feedlog_model::Context;

const SECOND_NS: i64 = 1_000_000_000;
/// How often a growing interval is reported.
const REPORT_NS: i64 = SECOND_NS;
/// A reader that was away for this long is not believed for [`PROBATION_NS`].
const HICCUP_NS: i64 = SECOND_NS / 2;
/// A reader that was away for this long also starts a new interval.
const STALL_NS: i64 = 2 * SECOND_NS;
const PROBATION_NS: i64 = SECOND_NS;

/// An interval of one sub-flow, in nanoseconds since 1970 by this host's clock. A later capture with the
/// same start supersedes it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Capture {
    pub subflow: u32,
    pub leg: u32,
    pub from_ns: i64,
    pub to_ns: i64,
}

/// Tracks the current interval of one connection. It does no I/O.
#[derive(Debug)]
pub(crate) struct Capturing {
    subflow: u32,
    leg: u32,
    wanted: bool,
    span_ns: Option<(i64, i64)>,
    heard_ns: i64,
    reported_ns: i64,
    awake_ns: i64,
    doubt_until_ns: i64,
}

impl Capturing {
    /// How often the reader must call [`Capturing::advance`] when nothing arrives.
    pub const TICK: std::time::Duration = std::time::Duration::from_millis(200);

    /// Reports nothing unless intervals are `wanted`.
    pub fn new(context: &Context, wanted: bool, now_ns: i64) -> Self {
        let Context { subflow, leg, .. } = *context;
        Capturing {
            subflow,
            leg,
            wanted,
            span_ns: None,
            heard_ns: 0,
            reported_ns: 0,
            awake_ns: now_ns,
            doubt_until_ns: 0,
        }
    }

    /// Whether the reader has been held up since it last called [`Capturing::advance`].
    pub fn away(&self, now_ns: i64) -> bool {
        now_ns - self.awake_ns > HICCUP_NS
    }

    /// Notes that the reader is awake and whether it `heard` the source. Returns what is due to be reported.
    pub fn advance(&mut self, now_ns: i64, heard: bool) -> Option<Capture> {
        let away_ns = now_ns.abs_diff(std::mem::replace(&mut self.awake_ns, now_ns));
        if away_ns > HICCUP_NS.unsigned_abs() {
            self.doubt_until_ns = now_ns + PROBATION_NS;
        }
        if away_ns > STALL_NS.unsigned_abs() {
            return self.end();
        }
        if self.wanted && heard && now_ns >= self.doubt_until_ns {
            let (_, to_ns) = self.span_ns.get_or_insert((now_ns, now_ns));
            *to_ns = now_ns.max(*to_ns);
            self.heard_ns = now_ns;
        }
        let (_, to_ns) = self.span_ns?;
        (to_ns != self.reported_ns && now_ns - self.reported_ns >= REPORT_NS).then(|| self.report())?
    }

    /// Like [`Capturing::advance`], for a sign of life that is no message.
    pub fn note_alive(&mut self, now_ns: i64) -> Option<Capture> {
        let heard_ns = self.heard_ns;
        let due = self.advance(now_ns, true);
        self.heard_ns = heard_ns;
        due
    }

    /// Takes back what only [`Capturing::note_alive`] vouched for.
    pub fn retract(&mut self) {
        if let Some((from_ns, to_ns)) = &mut self.span_ns {
            *to_ns = self.heard_ns.clamp(*from_ns, *to_ns);
        }
    }

    pub fn end(&mut self) -> Option<Capture> {
        let last = self.report();
        self.span_ns = None;
        last
    }

    fn report(&mut self) -> Option<Capture> {
        let (from_ns, to_ns) = self.span_ns?;
        self.reported_ns = to_ns;
        Some(Capture { subflow: self.subflow, leg: self.leg, from_ns, to_ns })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: i64 = 1_000_000;

    /// The final intervals, in milliseconds, of a reader that is awake at these times.
    fn intervals(wakes: impl IntoIterator<Item = (i64, bool)>) -> Vec<(i64, i64)> {
        let mut capturing = Capturing::new(&Context::default(), true, 10_000 * MS);
        let mut reports: Vec<_> =
            wakes.into_iter().filter_map(|(ms, heard)| capturing.advance(ms * MS, heard)).collect();
        reports.extend(capturing.end());
        let latest: std::collections::BTreeMap<_, _> =
            reports.iter().map(|capture| (capture.from_ns / MS, capture.to_ns / MS)).collect();
        latest.into_iter().collect()
    }

    fn awake(from_ms: i64, to_ms: i64, heard: bool) -> impl Iterator<Item = (i64, bool)> {
        (from_ms..=to_ms).step_by(100).map(move |ms| (ms, heard))
    }

    #[test]
    fn silence_is_not_vouched_for() {
        let wakes = awake(10_100, 13_000, true).chain(awake(13_100, 19_000, false));
        assert_eq!(intervals(wakes), [(10_100, 13_000)]);
    }

    #[test]
    fn a_stall_splits_the_interval() {
        let wakes = awake(10_100, 13_000, true).chain(awake(20_000, 23_000, true));
        assert_eq!(intervals(wakes), [(10_100, 13_000), (21_000, 23_000)]);
    }

    #[test]
    fn a_hiccup_counts_only_if_the_connection_survives_it() {
        let until = |end_ms| intervals(awake(10_100, 13_000, true).chain(awake(14_000, end_ms, true)));
        assert_eq!(until(14_300), [(10_100, 13_000)]);
        assert_eq!(until(16_000), [(10_100, 16_000)]);
    }
}
