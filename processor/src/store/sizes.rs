//! An estimate of the largest CQL partition, from what this process has written to each.

use feedlog_common::metrics::processor::LARGEST_PARTITION;
use foldhash::HashMap;
use parking_lot::Mutex;

/// Past this many, the smaller partitions are forgotten.
const TRACKED: usize = 50_000;

#[derive(Default)]
pub(super) struct Sizes(Mutex<HashMap<u128, usize>>);

impl Sizes {
    pub fn add(&self, table: &str, partition: u128, bytes: usize) {
        let mut sizes = self.0.lock();
        if sizes.len() >= TRACKED {
            let mut all: Vec<usize> = sizes.values().copied().collect();
            let (_, &mut median, _) = all.select_nth_unstable(TRACKED / 2);
            sizes.retain(|_, size| *size > median);
        }
        let size = sizes.entry(partition).or_default();
        *size += bytes;
        let largest = LARGEST_PARTITION.with_label_values(&[table]);
        largest.set(largest.get().max(*size as i64));
    }
}
