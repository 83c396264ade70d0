//! The workers: how many partitions are worked on at once, over all feeds.
//!
//! A task is one round of one partition, and a partition has one task at a time, so the pool's size never
//! affects order. It grows while a queue stays full and every worker is busy, and shrinks when they are not.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use feedlog_common::metrics::processor::{ACTIVE, COMPLETED, TASKS, WORKERS, WORKERS_LARGEST};
use feedlog_model::config::Processor;

use crate::store::{Limit, Store};

const TICK: Duration = Duration::from_millis(250);
/// Ticks with workers to spare before the pool shrinks.
const IDLE_TICKS: u32 = 8;
const NO_LABELS: &[&str] = &[];

pub(crate) struct Pool {
    workers: Limit,
    /// Whether a queue was full since the last tick.
    pressed: AtomicBool,
}

impl Pool {
    pub fn new(settings: &Processor) -> Self {
        Self { workers: Limit::new(settings.workers_core as usize), pressed: AtomicBool::new(false) }
    }

    /// Waits for a worker, which is held until the result is dropped.
    pub(super) async fn worker(&self) -> impl Send {
        TASKS.with_label_values(NO_LABELS).inc();
        let permit = self.workers.enter().await;
        scopeguard::guard(permit, |_| COMPLETED.with_label_values(NO_LABELS).inc())
    }

    pub(super) fn note_full_queue(&self) {
        self.pressed.store(true, Ordering::Relaxed);
    }

    /// Sizes the pool for as long as it is polled.
    pub async fn govern(&self, store: &Store) -> ! {
        let (mut idle_ticks, mut was_pressed, mut writes) = (0, false, store.settings().writes);
        loop {
            let settings = store.settings();
            if std::mem::replace(&mut writes, settings.writes) != settings.writes {
                store.allow_writes(writes as usize);
            }
            let (size, active) = (self.workers.size(), self.workers.in_use());
            let is_pressed = self.pressed.swap(false, Ordering::Relaxed) && active >= size;
            idle_ticks = if active < size { idle_ticks + 1 } else { 0 };
            let wanted = match (
                std::mem::replace(&mut was_pressed, is_pressed) && is_pressed,
                idle_ticks >= IDLE_TICKS,
            ) {
                (true, _) => size * 2,
                (false, true) => (size / 2).max(active + 1),
                (false, false) => size,
            };
            let size = wanted.max(settings.workers_core as usize).min(settings.workers_max as usize);
            self.workers.resize(size);

            WORKERS.with_label_values(NO_LABELS).set(size as i64);
            ACTIVE.with_label_values(NO_LABELS).set(active as i64);
            let largest = WORKERS_LARGEST.with_label_values(NO_LABELS);
            largest.set(largest.get().max(size as i64));
            tokio::time::sleep(TICK).await;
        }
    }
}
