//! A bounded memory of things already done.

use foldhash::HashSet;

/// Remembers at least the latest `capacity` hashes, and at most twice as many.
#[derive(Debug)]
pub(crate) struct Recent {
    young: HashSet<u128>,
    old: HashSet<u128>,
    capacity: usize,
}

impl Recent {
    pub fn new(capacity: usize) -> Self {
        Self { young: HashSet::default(), old: HashSet::default(), capacity }
    }

    pub fn contains(&self, hash: u128) -> bool {
        self.young.contains(&hash) || self.old.contains(&hash)
    }

    pub fn insert(&mut self, hash: u128) {
        if self.young.len() >= self.capacity {
            std::mem::swap(&mut self.young, &mut self.old);
            self.young.clear();
        }
        self.young.insert(hash);
    }
}
