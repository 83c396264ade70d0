//! The latest reports of each instance, and the throughput and latency of each second past. No I/O.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use feedlog_common::instance::Role;
use feedlog_common::metrics::{ingest, processor};
use feedlog_common::stats::Report;
use serde::Serialize;

use super::HISTORY;
use super::figures::{Figures, Latency, Span};

/// How long an instance that fell silent stays listed.
pub const REMEMBER: Duration = Duration::from_secs(60);
/// Several missed reports, with room for clocks that differ a little.
const SILENT_AFTER_MS: i64 = 5000;
/// Rates and quantiles are taken between the first and the last of this many reports.
const WINDOW_REPORTS: usize = 4;
const SECOND_MS: i64 = 1000;

/// One second on the charts. A figure is `None` where no instance reported it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Point {
    pub time_ms: i64,
    pub received_per_second: Option<f64>,
    pub stored_per_second: Option<f64>,
    pub latency: Option<Latency>,
}

#[derive(Debug, Default)]
pub struct Ledger {
    /// By process, so that a restart begins its counters anew. None is empty.
    reports: BTreeMap<(Role, String, u32, i64), VecDeque<Report>>,
    history: VecDeque<Point>,
}

impl Ledger {
    pub fn add(&mut self, report: Report, now_ms: i64) {
        // An instance whose clock is ahead must not carry the history into the future.
        self.advance(report.time_ms.min(now_ms));
        let process = (report.role, report.instance.clone(), report.pid, report.started_ms);
        if report.stopped {
            self.reports.remove(&process);
            return;
        }
        let reports = self.reports.entry(process).or_default();
        if reports.len() == WINDOW_REPORTS {
            reports.pop_front();
        }
        reports.push_back(report);
    }

    /// Closes the seconds up to `time_ms`.
    pub fn advance(&mut self, time_ms: i64) {
        let last_ms = time_ms - time_ms.rem_euclid(SECOND_MS);
        let earliest_ms = last_ms - HISTORY.as_millis() as i64;
        let first_ms =
            self.history.back().map_or(last_ms, |point| point.time_ms + SECOND_MS).max(earliest_ms);
        for time_ms in (first_ms..=last_ms).step_by(SECOND_MS as usize) {
            let figures = self.figures(time_ms);
            let point = Point {
                time_ms,
                received_per_second: figures.has(Role::Ingest).then(|| figures.rate(&*ingest::RECEIVED)),
                stored_per_second: figures.has(Role::Processor).then(|| figures.rate(&*processor::STORED)),
                latency: figures.latency(&*processor::LATENCY),
            };
            self.history.push_back(point);
        }
        self.history.retain(|point| point.time_ms >= earliest_ms);
        let forgotten_ms = time_ms - REMEMBER.as_millis() as i64;
        self.reports.retain(|_, reports| reports.back().is_some_and(|last| last.time_ms >= forgotten_ms));
    }

    pub fn history(&self) -> impl Iterator<Item = &Point> {
        self.history.iter()
    }

    /// Each instance, with whether it has fallen silent. One that has come back under its name is left out.
    pub fn instances(&self, now_ms: i64) -> Vec<(Span<'_>, bool)> {
        let spans =
            self.reports.values().filter_map(|all| Some(Span { first: all.front()?, last: all.back()? }));
        let all: Vec<_> = spans.map(|span| (span, now_ms - span.last.time_ms > SILENT_AFTER_MS)).collect();
        let has_successor = |gone: &Report| {
            all.iter().any(|(Span { last, .. }, _)| {
                (last.role, &last.instance) == (gone.role, &gone.instance) && last.started_ms > gone.time_ms
            })
        };
        all.iter().filter(|(span, _)| !has_successor(span.last)).copied().collect()
    }

    /// The figures of the instances that are reporting.
    pub fn figures(&self, now_ms: i64) -> Figures<'_> {
        Figures::new(self.instances(now_ms).into_iter().filter(|(_, silent)| !silent).map(|(span, _)| span))
    }
}

#[cfg(test)]
mod tests {
    use feedlog_common::stats::Sample;

    use super::*;

    /// An ingest instance's report at `second`, having received `count` messages since second `started`.
    fn report(name: &str, started: i64, second: i64, count: f64) -> Report {
        let sample =
            Sample { labels: [("feed".into(), "x".into())].into(), value: count, buckets: Vec::new() };
        Report {
            version: Report::VERSION,
            role: Role::Ingest,
            instance: name.into(),
            pid: 1,
            started_ms: started * 1000,
            time_ms: second * 1000,
            stopped: false,
            troubles: Vec::new(),
            metrics: [("feedlog_ingest_received_messages_total".into(), vec![sample])].into(),
        }
    }

    fn ledger(reports: impl IntoIterator<Item = Report>) -> Ledger {
        let mut ledger = Ledger::default();
        reports.into_iter().for_each(|report| ledger.add(report, i64::MAX));
        ledger
    }

    #[test]
    fn rates_add_up_over_instances_and_a_restart_gives_no_spike() {
        let both = (1..=9)
            .flat_map(|at| [report("a", 0, at, 100.0 * at as f64), report("b", 0, at, 10.0 * at as f64)]);
        let mut ledger = ledger(both);
        assert_eq!(ledger.figures(9000).rate(&*ingest::RECEIVED), 110.0);
        assert_eq!(ledger.figures(9000).of_feed("y").rate(&*ingest::RECEIVED), 0.0);
        ledger.add(report("a", 10, 10, 0.0), 10_000);
        ledger.add(report("a", 10, 11, 50.0), 11_000);
        assert_eq!(ledger.figures(11_000).rate(&*ingest::RECEIVED), 60.0);
        assert_eq!(ledger.instances(11_000).len(), 2);
    }

    #[test]
    fn an_instance_that_dies_is_silent_and_then_forgotten_and_one_that_stops_is_gone_at_once() {
        let farewell = Report { stopped: true, ..report("stops", 0, 2, 1.0) };
        let mut ledger = ledger([report("dies", 0, 1, 5.0), report("stops", 0, 1, 1.0), farewell]);
        let silent =
            |ledger: &Ledger, now_ms| Vec::from_iter(ledger.instances(now_ms).iter().map(|one| one.1));
        assert_eq!((silent(&ledger, 2000), silent(&ledger, 7000)), (vec![false], vec![true]));
        assert_eq!(ledger.figures(7000).sum(&*ingest::RECEIVED), 0.0);
        ledger.advance(62_000);
        assert!(ledger.instances(62_000).is_empty());
    }

    #[test]
    fn the_history_is_bounded_and_has_holes_where_nothing_reported() {
        let mut ledger = ledger((1..=1000).map(|at| report("a", 0, at, 7.0 * at as f64)));
        ledger.advance(1_010_000);
        let rates: Vec<_> = ledger.history().map(|point| point.received_per_second).collect();
        assert_eq!((rates.len(), rates[0], rates[300]), (301, Some(7.0), None));
    }
}
