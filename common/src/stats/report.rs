//! One instance's figures at one moment: a stored format, in JSON.
//!
//! The figures are the Prometheus registry's, under the same names, so there is nothing to keep in step.

use std::collections::BTreeMap;

use prometheus::core::Collector;
use prometheus::proto::{Metric, MetricFamily, MetricType};
use serde::{Deserialize, Serialize};

use crate::KafkaError;
use crate::instance::Role;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub version: u32,
    pub role: Role,
    pub instance: String,
    /// Tells apart processes that share a name.
    pub pid: u32,
    /// Milliseconds since 1970 by the instance's clock, like `time_ms`. Its counters began then.
    pub started_ms: i64,
    pub time_ms: i64,
    /// The last report of an instance that is ending.
    pub stopped: bool,
    /// What `/readyz` says.
    pub troubles: Vec<String>,
    pub metrics: BTreeMap<String, Vec<Sample>>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// For a histogram, the number of observations.
    pub value: f64,
    /// A histogram's upper bounds, each with the number of observations up to it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub buckets: Vec<(f64, u64)>,
}

impl Report {
    pub const VERSION: u32 = 1;

    pub fn decode(bytes: &[u8]) -> Result<Self, KafkaError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let unusable = |why: String| KafkaError::Unusable(format!("a record of statistics {why}"));
        let damaged = |error: serde_json::Error| unusable(format!("is damaged: {error}"));
        let Versioned { version } = serde_json::from_slice(bytes).map_err(damaged)?;
        if version > Self::VERSION {
            return Err(unusable(format!("has format version {version}; upgrade feedlog")));
        }
        serde_json::from_slice(bytes).map_err(damaged)
    }

    /// The series of one of the metrics in [`crate::metrics`].
    pub fn samples(&self, metric: &dyn Collector) -> &[Sample] {
        metric.desc().first().and_then(|desc| self.metrics.get(&desc.fq_name)).map_or(&[], Vec::as_slice)
    }
}

/// A role's own metrics. `feedlog dev` has both roles in one registry.
pub(super) fn samples(role: Role, families: &[MetricFamily]) -> BTreeMap<String, Vec<Sample>> {
    let prefix = format!("feedlog_{}_", role.as_str());
    let of_family = |family: &MetricFamily| {
        let all = family.get_metric().iter().map(|metric| sample(family.get_field_type(), metric));
        // JSON has no way to write the others.
        (family.name().to_owned(), all.filter(|sample| sample.value.is_finite()).collect())
    };
    families.iter().filter(|family| family.name().starts_with(&prefix)).map(of_family).collect()
}

fn sample(kind: MetricType, metric: &Metric) -> Sample {
    let histogram = metric.get_histogram();
    Sample {
        labels: metric.get_label().iter().map(|pair| (pair.name().into(), pair.value().into())).collect(),
        value: match kind {
            MetricType::COUNTER => metric.get_counter().get_value(),
            MetricType::HISTOGRAM => histogram.get_sample_count() as f64,
            _ => metric.get_gauge().get_value(),
        },
        buckets: histogram.get_bucket().iter().map(|at| (at.upper_bound(), at.cumulative_count())).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::metrics::{ingest, processor};

    const VERSION_1: &str = r#"{"version":1,"role":"ingest","instance":"a","pid":9,"started_ms":1,"time_ms":2,
        "stopped":false,"troubles":[],"later":"skipped",
        "metrics":{"feedlog_ingest_received_messages_total":[{"labels":{"feed":"x"},"value":7.0}]}}"#;

    #[test]
    fn version_1_stays_readable_and_a_later_one_is_refused() {
        let report = Report::decode(VERSION_1.as_bytes()).unwrap();
        assert_eq!(report.samples(&*ingest::RECEIVED)[0].value, 7.0);
        let refusal = Report::decode(br#"{"version":2,"all":"different"}"#).unwrap_err().to_string();
        assert!(refusal.contains("upgrade feedlog"), "{refusal}");
    }

    #[test]
    fn a_role_reports_its_own_part_of_the_registry() {
        ingest::RECEIVED.with_label_values(&["own"]).inc();
        processor::LATENCY.with_label_values(&["own"]).observe(0.04);
        let metrics = samples(Role::Processor, &prometheus::gather());
        assert!(metrics.keys().all(|name| name.starts_with("feedlog_processor_")));
        let Sample { value, buckets, .. } = &metrics["feedlog_processor_latency_seconds"][0];
        assert_eq!((*value, buckets.iter().find(|(_, count)| *count > 0)), (1.0, Some(&(0.05, 1))));
    }
}
