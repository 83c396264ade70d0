//! Sums, rates and quantiles of metrics over some instances. No I/O.

use feedlog_common::instance::Role;
use feedlog_common::stats::{Report, Sample};
use prometheus::core::Collector;
use serde::Serialize;

/// Two reports of one process, a few seconds apart. They are the same until it has reported twice.
#[derive(Debug, Clone, Copy)]
pub struct Span<'a> {
    pub first: &'a Report,
    pub last: &'a Report,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Latency {
    pub p50_seconds: f64,
    pub p99_seconds: f64,
}

#[derive(Debug, Clone)]
pub struct Figures<'a> {
    spans: Vec<Span<'a>>,
    /// Only the series whose label has this value.
    only: Option<(&'static str, &'a str)>,
}

impl<'a> Figures<'a> {
    pub fn new(spans: impl IntoIterator<Item = Span<'a>>) -> Self {
        Self { spans: spans.into_iter().collect(), only: None }
    }

    pub fn of_feed(&self, name: &'a str) -> Self {
        Self { only: Some(("feed", name)), ..self.clone() }
    }

    pub fn of_table(&self, name: &'a str) -> Self {
        Self { only: Some(("table", name)), ..self.clone() }
    }

    pub fn has(&self, role: Role) -> bool {
        self.spans.iter().any(|span| span.last.role == role)
    }

    pub fn sum(&self, metric: &dyn Collector) -> f64 {
        self.latest(metric).fold(0.0, |sum, value| sum + value)
    }

    /// [`Self::sum`] of a metric that counts whole things.
    pub fn count(&self, metric: &dyn Collector) -> u64 {
        self.sum(metric) as u64
    }

    pub fn max(&self, metric: &dyn Collector) -> Option<f64> {
        self.latest(metric).reduce(f64::max)
    }

    /// A counter's growth per second, each instance's by its own clock.
    pub fn rate(&self, metric: &dyn Collector) -> f64 {
        let rates = self.spans.iter().filter(|span| span.last.time_ms > span.first.time_ms).map(|span| {
            let total = |report| self.series(report, metric).map(|sample| sample.value).sum::<f64>();
            (total(span.last) - total(span.first)).max(0.0) * 1000.0
                / (span.last.time_ms - span.first.time_ms) as f64
        });
        rates.fold(0.0, |sum, rate| sum + rate)
    }

    /// Of what a histogram has observed lately. `None` where that is nothing.
    pub fn latency(&self, metric: &dyn Collector) -> Option<Latency> {
        let (mut total, mut buckets) = (0.0, Vec::<(f64, f64)>::new());
        for (report, sign) in self.spans.iter().flat_map(|span| [(span.last, 1.0), (span.first, -1.0)]) {
            for sample in self.series(report, metric) {
                total += sign * sample.value;
                if buckets.is_empty() {
                    buckets = sample.buckets.iter().map(|(bound, _)| (*bound, 0.0)).collect();
                }
                // By bound and not by position, since another release may have other bounds.
                for (bound, count) in &mut buckets {
                    let within = sample.buckets.iter().rfind(|(theirs, _)| theirs <= bound);
                    *count += sign * within.map_or(0.0, |(_, count)| *count as f64);
                }
            }
        }
        let at = |share: f64| quantile(&buckets, share * total);
        (total > 0.0).then(|| Latency { p50_seconds: at(0.5), p99_seconds: at(0.99) })
    }

    fn latest(&self, metric: &dyn Collector) -> impl Iterator<Item = f64> {
        self.spans.iter().flat_map(move |span| self.series(span.last, metric)).map(|sample| sample.value)
    }

    fn series(
        &self,
        report: &'a Report,
        metric: &dyn Collector,
    ) -> impl Iterator<Item = &'a Sample> + use<'a> {
        let only = self.only;
        report.samples(metric).iter().filter(move |sample| {
            only.is_none_or(|(label, value)| sample.labels.get(label).is_some_and(|own| own == value))
        })
    }
}

/// The value of the observation at `rank`, interpolated within its bucket as Prometheus does.
fn quantile(buckets: &[(f64, f64)], rank: f64) -> f64 {
    let (mut floor, mut below) = (0.0, 0.0);
    for &(bound, count) in buckets {
        if count >= rank {
            return floor + (bound - floor) * (rank - below) / (count - below);
        }
        (floor, below) = (bound, count);
    }
    floor
}

#[cfg(test)]
mod tests {
    use feedlog_common::metrics::processor::LATENCY;

    use super::*;

    fn report(total: f64, counts: [u64; 3]) -> Report {
        let sample = Sample {
            value: total,
            buckets: [1.0, 2.0, 4.0].into_iter().zip(counts).collect(),
            ..Sample::default()
        };
        let report = br#"{"version":1,"role":"processor","instance":"a","pid":1,"started_ms":0,"time_ms":0,
            "stopped":false,"troubles":[],"metrics":{}}"#;
        Report {
            metrics: [("feedlog_processor_latency_seconds".into(), vec![sample])].into(),
            ..Report::decode(report).unwrap()
        }
    }

    #[test]
    fn quantiles_are_of_recent_observations_and_stop_at_the_last_bound() {
        let first = &report(1000.0, [1000; 3]);
        let latency = |last: &Report| Figures::new([Span { first, last }]).latency(&*LATENCY);
        assert_eq!(latency(first), None);
        assert_eq!(
            latency(&report(1100.0, [1000, 1098, 1100])),
            Some(Latency { p50_seconds: 1.0 + 50.0 / 98.0, p99_seconds: 3.0 })
        );
        assert_eq!(latency(&report(1100.0, [1000; 3])), Some(Latency { p50_seconds: 4.0, p99_seconds: 4.0 }));
    }
}
