//! Between the polling thread and one lane: records one way, the finished offset the other.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use rdkafka::Message;
use rdkafka::message::BorrowedMessage;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::records::Records;

/// Records that count against the feed's queue until they are dropped.
pub(super) struct Parcel {
    pub records: Records,
    /// The offset after them, and after any markers that follow them.
    pub next_offset: i64,
    /// The timestamp of the first.
    first_ms: Option<i64>,
    queued: Arc<AtomicUsize>,
}

impl Drop for Parcel {
    fn drop(&mut self) {
        self.queued.fetch_sub(self.records.weight_bytes(), Ordering::Relaxed);
    }
}

pub(super) struct Inbox {
    pub partition: i32,
    queued: Arc<AtomicUsize>,
    waiting: Mutex<Waiting>,
    arrived: Notify,
    closed: CancellationToken,
    finished: Mutex<Option<i64>>,
}

#[derive(Default)]
struct Waiting {
    parcels: VecDeque<Parcel>,
    /// The first timestamp of the parcel that the lane is working on.
    taken_ms: Option<i64>,
    next_offset: i64,
}

impl Inbox {
    pub fn new(partition: i32, queued: Arc<AtomicUsize>) -> Self {
        let (arrived, closed) = (Notify::new(), CancellationToken::new());
        Self { partition, queued, waiting: Mutex::default(), arrived, closed, finished: Mutex::new(None) }
    }

    pub fn push(&self, record: &BorrowedMessage<'_>, ours: bool) {
        self.extend(&mut self.waiting.lock(), record.offset() + 1, |Parcel { records, first_ms, .. }| {
            if first_ms.is_none() {
                *first_ms = record.timestamp().to_millis();
            }
            let before = records.weight_bytes();
            records.push(record, ours);
            self.queued.fetch_add(records.weight_bytes() - before, Ordering::Relaxed);
        });
    }

    /// Notes that there is no further record before `next_offset`.
    pub fn pass(&self, next_offset: i64) {
        let mut waiting = self.waiting.lock();
        if next_offset > waiting.next_offset {
            self.extend(&mut waiting, next_offset, |_| {});
        }
    }

    fn extend(&self, waiting: &mut Waiting, next_offset: i64, add: impl FnOnce(&mut Parcel)) {
        // Offsets go back only where the log was cut or made anew. A parcel never spans that.
        let goes_on = next_offset > std::mem::replace(&mut waiting.next_offset, next_offset);
        let parcel = match waiting.parcels.back_mut() {
            Some(parcel) if goes_on && !parcel.records.is_full() => parcel,
            _ => {
                self.arrived.notify_one();
                let (records, queued) = (Records::default(), self.queued.clone());
                waiting.parcels.push_back_mut(Parcel { records, next_offset, first_ms: None, queued })
            }
        };
        add(parcel);
        parcel.next_offset = next_offset;
    }

    /// Waits until there is a parcel, and says whether it is still being filled.
    pub async fn wait(&self) -> bool {
        self.waiting.lock().taken_ms = None;
        loop {
            match self.waiting.lock().parcels.len() {
                0 => {}
                count => return count == 1,
            }
            self.arrived.notified().await;
        }
    }

    pub fn take(&self) -> Option<Parcel> {
        let mut waiting = self.waiting.lock();
        let parcel = waiting.parcels.pop_front()?;
        waiting.taken_ms = parcel.first_ms;
        Some(parcel)
    }

    /// The timestamp of the oldest record that is not yet stored.
    pub fn oldest_ms(&self) -> Option<i64> {
        let waiting = self.waiting.lock();
        waiting.taken_ms.or_else(|| waiting.parcels.front()?.first_ms)
    }

    /// Asks the lane to finish its round and end.
    pub fn close(&self) {
        self.closed.cancel();
    }

    pub fn closed(&self) -> &CancellationToken {
        &self.closed
    }

    /// Everything before `next_offset` may be committed.
    pub fn finish(&self, next_offset: i64) {
        *self.finished.lock() = Some(next_offset);
    }

    pub fn finished(&self) -> Option<i64> {
        *self.finished.lock()
    }
}
