//! Turns the records into a report, and works out the time through which all is accounted for. No I/O.

use feedlog_common::kafka::PartitionOffsets;
use feedlog_common::records::{self, Accepted, BackfillAnswer, BackfillRequest, Capture, Loss};
use feedlog_model::Pipeline;

use super::blind::Captured;
use super::report::*;
use super::{Kind, Verify};
use crate::coverage::{Span, Survey};
use crate::cql::Table;
use crate::dlq::Letter;

/// A live leg renews its interval about once a second. After this long without, the feed counts as blind.
const CAPTURE_GRACE_NS: i64 = 5_000_000_000;

pub(super) struct Findings<'a> {
    options: &'a Verify,
    window_ns: Span,
    known: Vec<Accepted>,
    newly_accepted: Vec<Accepted>,
    now_ns: i64,
    report: Report,
}

impl<'a> Findings<'a> {
    pub fn new(options: &'a Verify, known: Vec<Accepted>, now_ns: i64) -> Self {
        let window_ns =
            Span { min: options.from_ns.unwrap_or(i64::MIN), max: options.to_ns.unwrap_or(i64::MAX) };
        let report = Report { complete_through: Some(Time(now_ns.min(window_ns.max))), ..Report::default() };
        Self { options, window_ns, known, newly_accepted: Vec::new(), now_ns, report }
    }

    /// Nothing from `time_ns` on can be vouched for; with `None`, nothing at all.
    fn doubt(&mut self, time_ns: Option<i64>) {
        self.report.complete_through = self.report.complete_through.min(time_ns.map(Time));
    }

    /// Returns whether the loss is accepted, now or from before. If not, it casts doubt from `since_ns` on.
    fn weigh(&mut self, kind: Kind, loss: Loss, since_ns: Option<i64>) -> bool {
        if self.known.iter().any(|known| known.covers(&loss)) {
            return true;
        }
        let accepts = self.options.accept.contains(&kind);
        if accepts {
            self.newly_accepted.push(Accepted {
                loss,
                note: self.options.note.clone(),
                accepted_ns: self.now_ns,
            });
        } else {
            self.doubt(since_ns);
        }
        accepts
    }

    pub fn gaps(&mut self, survey: &Survey, requests: &[BackfillRequest], answers: &[BackfillAnswer]) {
        for gap in &survey.gaps {
            let (from_ns, to_ns) = gap.between_ns.unzip();
            if gap.between_ns.is_some_and(|(a, b)| !self.window_ns.meets(Span::at(a).hull(Span::at(b)))) {
                continue;
            }
            let answered = answers.iter().any(|answer| gap.is_within(&answer.request));
            let requested = requests.iter().any(|request| gap.is_within(request));
            let found = Gap {
                table: gap.table.clone(),
                key: gap.key.join(","),
                epoch: gap.epoch,
                first: gap.first,
                last: gap.last,
                from: from_ns.map(Time),
                to: to_ns.map(Time),
                backfill: answered
                    .then_some(Backfill::Unavailable)
                    .or(requested.then_some(Backfill::Requested)),
                accepted: self.weigh(
                    if gap.starts_over { Kind::Unknown } else { Kind::Gaps },
                    gap.loss(),
                    from_ns,
                ),
            };
            if gap.starts_over { &mut self.report.unknown } else { &mut self.report.gaps }.push(found);
        }
    }

    pub fn offsets(
        &mut self,
        feed: &str,
        partitions: &[PartitionOffsets],
        behind: i64,
        recorded: &[records::Overrun],
    ) {
        if behind > 0 {
            // A spool drains late, so what is still to be processed may be of any time.
            self.doubt(None);
            self.report.behind.push(Behind { feed: feed.to_owned(), messages: behind });
        }
        let recorded = recorded.iter().filter(|overrun| overrun.feed == feed);
        let mut lost: Vec<_> =
            recorded.map(|overrun| (overrun.partition, overrun.first, overrun.last)).collect();
        // A processor records an overrun only when it gets to it.
        let passed = partitions.iter().filter(|offsets| offsets.committed < offsets.log.start);
        lost.extend(passed.map(|offsets| (offsets.partition, offsets.committed, offsets.log.start - 1)));
        lost.sort_unstable_by_key(|&(partition, first, last)| (partition, first, std::cmp::Reverse(last)));
        lost.dedup_by_key(|&mut (partition, first, _)| (partition, first));
        for (partition, first, last) in lost {
            let accepted = self.weigh(
                Kind::Overruns,
                Loss { scope: format!("overrun/{feed}/{partition}"), first, last },
                None,
            );
            self.report.overruns.push(Overrun { feed: feed.to_owned(), partition, first, last, accepted });
        }
    }

    pub fn skipped(&mut self, feed: &str, recorded: &[records::Skipped]) {
        let mut ranges: Vec<_> = recorded.iter().filter(|range| range.feed == feed).collect();
        ranges.sort_unstable_by_key(|range| (range.epoch, range.first));
        for &records::Skipped { epoch, first, last, from_ns, to_ns, .. } in ranges {
            if !self.window_ns.meets(Span { min: from_ns.unwrap_or(i64::MIN), max: to_ns }) {
                continue;
            }
            let scope = format!("skipped/{feed}/{epoch}");
            let loss =
                Loss { scope, first: first.cast_signed(), last: last.map_or(i64::MAX, u64::cast_signed) };
            let accepted = self.weigh(Kind::Skipped, loss, from_ns);
            let (epoch, from, to) = (Time(epoch), from_ns.map(Time), Time(to_ns));
            self.report.skipped.push(Skipped {
                feed: feed.to_owned(),
                epoch,
                first,
                last,
                from,
                to,
                accepted,
            });
        }
    }

    pub fn blind(
        &mut self,
        pipeline: &Pipeline,
        feed: &str,
        captures: &[Capture],
        surveys: &[(&Table, Survey)],
    ) {
        let captured = Captured::new(captures.iter().filter(|capture| capture.feed == feed));
        let Some(extent) = captured.extent() else {
            self.doubt(None);
            return self.report.never_captured.push(feed.to_owned());
        };
        let mut intervals = captured.blind();
        // Time before the recording began is blind only to someone who asks about it.
        intervals.splice(
            ..0,
            self.options
                .from_ns
                .filter(|&from_ns| from_ns < extent.start)
                .map(|from_ns| from_ns..extent.start),
        );
        // A quiet FIX session shows that it is alive only with each heartbeat.
        let fix = pipeline.feeds[feed].fix.as_ref();
        let quiet_ns = fix.map_or(0, |fix| 2 * fix.heartbeat.0.as_nanos() as i64);
        if extent.end + CAPTURE_GRACE_NS + quiet_ns < self.now_ns {
            intervals.push(extent.end..self.now_ns);
        }
        self.doubt(Some(extent.end));

        let symbols = pipeline.feeds[feed].websocket.as_ref().map_or(0, |websocket| websocket.symbols.len());
        let symbols = fix.map_or(symbols, |fix| fix.symbols.len());
        // A table with no feed of its own may be filled from this one by a step.
        let is_filled = |table: &Table| {
            table.layout.schema.feeds.is_empty() || table.layout.schema.feeds.iter().any(|own| own == feed)
        };
        let filled: Vec<_> = surveys.iter().filter(|(table, _)| is_filled(table)).collect();
        for interval in intervals {
            let span = Span { min: interval.start, max: interval.end };
            let has_expired = |table: &Table| {
                table.layout.schema.ttl.is_some_and(|ttl| span.max + (ttl.as_nanos() as i64) < self.now_ns)
            };
            if !span.meets(self.window_ns) || filled.iter().all(|(table, _)| has_expired(table)) {
                continue;
            }
            let (from, to, ongoing) = (Time(span.min), Time(span.max), interval.start == extent.end);
            let mut blind = Blind { feed: feed.to_owned(), from, to, ongoing, accepted: false };
            if filled.iter().all(|(table, survey)| has_expired(table) || survey.proves_empty(span, symbols)) {
                self.report.cleared.push(blind);
            } else {
                let loss = Loss { scope: format!("blind/{feed}"), first: span.min, last: span.max };
                blind.accepted = self.weigh(Kind::Blind, loss, Some(span.min));
                self.report.blind.push(blind);
            }
        }
    }

    pub fn dead_letters<'l>(&mut self, letters: impl Iterator<Item = &'l Letter>) {
        for received_ns in letters.map(|letter| letter.note.received_ns) {
            if self.window_ns.holds(Span::at(received_ns)) {
                self.report.dead_letters += 1;
                self.doubt(Some(received_ns));
            }
        }
    }

    /// The report, and the losses that are accepted from now on.
    pub fn conclude(mut self, deep: Option<Comparison>) -> (Report, Vec<Accepted>) {
        if deep.as_ref().is_some_and(|comparison| !comparison.is_whole()) {
            self.doubt(None);
        }
        self.report.deep = deep;
        self.report.complete = self.report.is_complete();
        (self.report, self.newly_accepted)
    }
}
