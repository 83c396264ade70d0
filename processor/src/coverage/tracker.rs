//! One worker's coverage since its last checkpoint. No I/O.

use foldhash::HashMap;

use super::{Series, Stretch};

/// Past this many idle keys they are forgotten. Each then starts a new stretch, which the audit merges.
const IDLE_KEYS: usize = 20_000;

#[derive(Debug, Default)]
struct Runs {
    stretches: Vec<Stretch>,
    changed: bool,
}

/// The coverage of one table.
#[derive(Debug)]
pub(crate) struct Tracker {
    series: HashMap<Series, Runs>,
    /// Reused for look-ups, so that a known key costs no allocation.
    probe: Series,
}

impl Default for Tracker {
    fn default() -> Self {
        Self { series: HashMap::default(), probe: Series { key: Vec::new(), epoch: 0 } }
    }
}

impl Tracker {
    /// Call this only for rows that are finished.
    pub fn add(&mut self, key: &[u8], epoch: i64, stretch: Stretch) {
        key.clone_into(&mut self.probe.key);
        self.probe.epoch = epoch;
        let runs = match self.series.get_mut(&self.probe) {
            Some(runs) => runs,
            None => self.series.entry(self.probe.clone()).or_default(),
        };
        runs.changed = true;
        // Legs take turns, each continuing its own place in the count.
        if !runs.stretches.iter_mut().rev().take(4).any(|run| run.absorb(&stretch)) {
            runs.stretches.push(stretch);
        }
    }

    /// What has to be written. Each key's latest stretch stays, so that its row goes on growing.
    pub fn take_changes(&mut self) -> Vec<(Series, Stretch)> {
        if self.series.values().filter(|runs| !runs.changed).count() > IDLE_KEYS {
            self.series.retain(|_, runs| runs.changed);
        }
        let mut changes = Vec::new();
        for (series, runs) in self.series.iter_mut().filter(|(_, runs)| runs.changed) {
            let union = Stretch::union(std::mem::take(runs).stretches);
            runs.stretches.extend(union.last());
            changes.extend(union.into_iter().map(|stretch| (series.clone(), stretch)));
        }
        changes
    }
}
