//! What a scenario measured, and how that stands against its goals. This is also the JSON output.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    MessagesPerSecond,
    Seconds,
    P50Ms,
    P99Ms,
    CpuSeconds,
    /// The contender's own processes.
    CpuUsPerMessage,
    /// Everything else on the machine: the servers, the load generator and the kernel's own threads.
    OtherCpuUsPerMessage,
    CpuPercent,
    SpoolMib,
    PeakMib,
}

impl Measure {
    pub fn heading(self) -> &'static str {
        match self {
            Self::MessagesPerSecond => "messages/s",
            Self::Seconds => "seconds",
            Self::P50Ms => "p50 ms",
            Self::P99Ms => "p99 ms",
            Self::CpuSeconds => "CPU seconds",
            Self::CpuUsPerMessage => "own CPU µs",
            Self::OtherCpuUsPerMessage => "other CPU µs",
            Self::CpuPercent => "% of a core",
            Self::SpoolMib => "spool MiB",
            Self::PeakMib => "peak MiB",
        }
    }

    /// How many times better `ours` is than `theirs`.
    fn lead(self, ours: f64, theirs: f64) -> f64 {
        if self == Self::MessagesPerSecond { ours / theirs } else { theirs / ours }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Spread {
    pub median: f64,
    pub min: f64,
    pub max: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Feedlog,
    Peer,
    /// What the library or the server can do when nothing else is asked of the client.
    Ceiling,
    /// Shown for what it tells, and part of no goal.
    Aside,
}

/// One contender's figures.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Entry {
    pub name: String,
    pub role: Role,
    pub figures: BTreeMap<Measure, Spread>,
}

/// Every round's value of each measure.
#[derive(Default)]
pub struct Samples(BTreeMap<Measure, Vec<f64>>);

impl Samples {
    pub fn add(&mut self, measure: Measure, value: f64) -> &mut Self {
        self.0.entry(measure).or_default().push(value);
        self
    }

    pub fn add_peak(&mut self, bytes: u64) -> &mut Self {
        self.add(Measure::PeakMib, bytes as f64 / f64::from(1 << 20))
    }

    pub fn entry(&mut self, name: &str, role: Role) -> Entry {
        let spreads = self.0.iter_mut().map(|(measure, values)| {
            let [min, median, max] = [0.0, 0.5, 1.0].map(|share| rounded(quantile(values, share)));
            (*measure, Spread { median, min, max })
        });
        Entry { name: name.into(), role, figures: spreads.collect() }
    }
}

/// The value that this share of `values` does not exceed.
pub fn quantile(values: &mut [f64], share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * share).round() as usize]
}

/// Three significant digits, which is more than one run repeats of another.
fn rounded(value: f64) -> f64 {
    format!("{value:.2e}").parse().unwrap_or(value)
}

#[derive(Debug, Clone, Copy)]
pub enum Goal {
    /// This many times better than the best contender of that role.
    Lead(Measure, f64, Role),
    Below(Measure, f64),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Verdict {
    pub measure: Measure,
    /// The contender to beat. Without one, `wanted` and `reached` are values of the measure, and not ratios.
    pub against: Option<String>,
    pub wanted: f64,
    pub reached: f64,
    pub met: bool,
}

impl Goal {
    /// `None` if the rival did not run.
    pub fn judge(self, entries: &[Entry]) -> Option<Verdict> {
        let (Self::Lead(measure, wanted, _) | Self::Below(measure, wanted)) = self;
        let medians = |role| {
            let of_role = entries.iter().filter(move |entry| entry.role == role);
            of_role.filter_map(|entry| Some((entry.figures.get(&measure)?.median, &entry.name)))
        };
        let (ours, _) = medians(Role::Feedlog).next()?;
        let Self::Lead(.., role) = self else {
            return Some(Verdict { measure, against: None, wanted, reached: ours, met: ours < wanted });
        };
        let leads = medians(role).map(|(theirs, name)| (measure.lead(ours, theirs), name));
        let (lead, name) = leads.filter(|(lead, _)| lead.is_finite()).min_by(|a, b| a.0.total_cmp(&b.0))?;
        let against = Some(name.clone());
        Some(Verdict { measure, against, wanted, reached: rounded(lead), met: lead >= wanted })
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Outcome {
    pub scenario: String,
    /// Scenarios of one group share a table.
    pub group: String,
    pub entries: Vec<Entry>,
    pub goals: Vec<Verdict>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Results {
    pub machine: String,
    pub outcomes: Vec<Outcome>,
}

#[cfg(test)]
mod tests {
    use super::Measure::{MessagesPerSecond, Seconds};
    use super::*;

    fn entries(measure: Measure) -> Vec<Entry> {
        let contenders = [("us", Role::Feedlog, 6.0), ("low", Role::Peer, 2.0), ("high", Role::Peer, 12.0)];
        let entry = |(name, role, median): (&str, Role, f64)| {
            Samples::default().add(measure, 99.0).add(measure, median).add(measure, 1.0).entry(name, role)
        };
        contenders.map(entry).into()
    }

    #[test]
    fn a_goal_is_held_against_the_best_rivals_median_whichever_way_is_better() {
        for (measure, best, reached) in [(MessagesPerSecond, "high", 0.5), (Seconds, "low", 0.333)] {
            let verdict = Goal::Lead(measure, 2.0, Role::Peer).judge(&entries(measure)).unwrap();
            assert_eq!((verdict.against.unwrap().as_str(), verdict.reached), (best, reached));
            assert!(!verdict.met);
        }
    }

    #[test]
    fn a_goal_without_its_rival_has_no_verdict() {
        assert!(Goal::Lead(Seconds, 2.0, Role::Ceiling).judge(&entries(Seconds)).is_none());
        assert!(Goal::Below(Seconds, 7.0).judge(&entries(Seconds)).unwrap().met);
    }
}
