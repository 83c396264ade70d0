//! The thread that takes one feed from its queue to Kafka.
//!
//! Parcels keep their order along queue, spool and window. While Kafka keeps up they go straight to the
//! window. When it does not, the window is copied to the spool, new parcels are written behind it, and the
//! window refills from there until the spool is read to its end. A ticket is confirmed, and a capture
//! interval passed on, only as it leaves the window, which is when Kafka has it and all before it.

mod label;
mod meter;
mod overflow;
mod producer;
mod uplink;
mod window;

use std::time::{Duration, Instant};

use feedlog_feeds::{Capture, Confirmer, Empty, Inlet, Item, Parcel};
use tokio_util::sync::CancellationToken;

pub use meter::{Counts, Meter, Totals};
pub use overflow::Overflow;
pub use uplink::Uplink;
use window::Window;

use crate::captures::Recorder;
use crate::spool::Spool;

const WINDOW_BYTES: usize = 12 << 20;
/// How much is taken in before the producer gets its turn.
const TURN_BYTES: usize = 256 << 10;
/// After this long without a confirmation, what is in memory is also written to the spool.
const SPILL_AFTER: Duration = Duration::from_secs(1);
/// How often confirmations are looked for while they are likely.
const LOOK_EVERY: Duration = Duration::from_millis(1);
const TIDY_EVERY: Duration = Duration::from_millis(250);
/// At shutdown, a Kafka that has been silent for this long is not waited for if the spool has everything.
const LEAVE_TO_SPOOL_AFTER: Duration = Duration::from_secs(3);

/// How the appender is stopped, and how it stops its source.
pub struct Ending {
    pub stop: CancellationToken,
    /// How long after `stop` Kafka is waited for.
    pub patience: Duration,
    /// Fired by the appender when no more receipts will resolve.
    pub abandon: CancellationToken,
}

pub struct Appender {
    feed: String,
    inlet: Inlet,
    confirmer: Confirmer,
    /// Taken from the queue, and waiting for room.
    held: Option<Parcel>,
    window: Window,
    overflow: Option<Overflow>,
    uplink: Uplink,
    meter: Meter,
    captures: Recorder,
}

impl Appender {
    pub fn new(
        feed: &str,
        inlet: Inlet,
        uplink: Uplink,
        overflow: Option<Overflow>,
        meter: Meter,
        captures: Recorder,
    ) -> Self {
        let (confirmer, window) = (inlet.confirmer(), Window::new(WINDOW_BYTES));
        Self { feed: feed.into(), inlet, confirmer, held: None, window, overflow, uplink, meter, captures }
    }

    /// Runs until the feed has ended and Kafka has everything, or `ending` says so. Returns how many
    /// received messages are neither confirmed nor spooled.
    pub fn run(mut self, ending: &Ending) -> usize {
        let _abandon = ending.abandon.clone().drop_guard();
        let (mut tidied_at, mut stopped_at) = (Instant::now(), None);
        let mut busy = false;
        loop {
            let wait = self.pause(busy);
            let finished = self.take_in(wait);
            busy = self.refill();
            self.uplink.exchange(&mut self.window);
            // Without a producer not even a barrier passes: a feed may be asking whether Kafka is there.
            busy |= self.uplink.is_ready() && self.retire();
            if finished && self.window.is_empty() && !self.has_unread() {
                break;
            }
            if tidied_at.elapsed() >= TIDY_EVERY {
                tidied_at = Instant::now();
                self.tidy();
                if ending.stop.is_cancelled()
                    && self.gives_up(stopped_at.get_or_insert(tidied_at).elapsed(), ending)
                {
                    break;
                }
            }
        }
        ending.abandon.cancel();
        self.close()
    }

    /// Confirmations cannot wake this thread, so it looks for them often while they are likely.
    fn pause(&self, busy: bool) -> Duration {
        match self.window.stall() {
            _ if busy => Duration::ZERO,
            _ if self.window.is_empty() => TIDY_EVERY,
            stall if stall < TIDY_EVERY => LOOK_EVERY,
            _ => Duration::from_millis(10),
        }
    }

    fn spool(&mut self) -> Option<&mut Spool> {
        self.overflow.as_mut()?.spool.as_mut()
    }

    fn has_unread(&mut self) -> bool {
        self.spool().is_some_and(|spool| spool.has_unread())
    }

    fn next_parcel(&mut self, wait: Duration) -> Result<Parcel, Empty> {
        self.held.take().map(Ok).unwrap_or_else(|| {
            let parcel = self.inlet.recv_timeout(wait)?;
            if let Item::Messages(chunk) = &parcel.item {
                self.meter.received(chunk);
            }
            Ok(parcel)
        })
    }

    /// Moves a turn's worth of parcels on from the queue. Returns whether the queue has ended.
    fn take_in(&mut self, mut wait: Duration) -> bool {
        // The next look is near, and being woken for each small parcel until then costs more than the parcel.
        if wait == LOOK_EVERY && self.held.is_none() && self.inlet.queued_bytes() == 0 {
            std::thread::sleep(std::mem::take(&mut wait));
        }
        let mut taken_bytes = 0;
        // Emptying the queue comes first: it is what keeps the source from waiting.
        while taken_bytes < TURN_BYTES || (self.has_unread() && taken_bytes < self.inlet.capacity_bytes()) {
            let parcel = match self.next_parcel(wait) {
                Ok(parcel) => parcel,
                Err(Empty::TimedOut) => return false,
                Err(Empty::Finished) => {
                    if !self.window.is_empty() {
                        std::thread::sleep(wait);
                    }
                    return true;
                }
            };
            taken_bytes += parcel.item.size_bytes();
            let crowded =
                !self.window.has_room() && self.inlet.queued_bytes() > self.inlet.capacity_bytes() / 2;
            let unread = self.has_unread();
            if !((unread || crowded || self.window.stall() > SPILL_AFTER) && self.divert(&parcel)) {
                if unread || !self.window.has_room() {
                    self.held = Some(parcel);
                    std::thread::sleep(wait);
                    return false;
                }
                self.window.push(parcel, None);
            }
            wait = Duration::ZERO;
        }
        false
    }

    /// Writes the parcel to the spool, behind all that is in the window.
    fn divert(&mut self, parcel: &Parcel) -> bool {
        self.spill()
            && self
                .overflow
                .as_mut()
                .and_then(|overflow| overflow.write(|spool| spool.push(parcel)))
                .is_some()
    }

    /// Copies to the spool what is only in the window. Returns whether all of it is there now.
    fn spill(&mut self) -> bool {
        let Some(overflow) = &mut self.overflow else { return false };
        self.window.unspooled().all(|entry| {
            entry.spooled = overflow.write(|spool| spool.push_read(&entry.parcel));
            entry.spooled.is_some()
        })
    }

    /// Reads a turn's worth from the spool into the window. Returns whether it read anything.
    fn refill(&mut self) -> bool {
        let mut read_bytes = 0;
        while self.window.has_room()
            && read_bytes < TURN_BYTES
            && let Some((parcel, cursor)) = self.spool().and_then(Spool::pop)
        {
            read_bytes += parcel.item.size_bytes();
            self.window.push(parcel, Some(cursor));
        }
        read_bytes > 0
    }

    /// Acts on what has left the window. Returns whether anything had.
    fn retire(&mut self) -> bool {
        let mut last = None;
        while let Some(entry) = self.window.pop() {
            let mut whole_since_ns = 0;
            if let Some(spool) = self.spool() {
                entry.spooled.inspect(|cursor| spool.confirm(*cursor));
                whole_since_ns = entry.spooled.map_or(spool.whole_since_ns(), |cursor| cursor.whole_since_ns);
            }
            match entry.parcel.item {
                Item::Messages(chunk) => self.meter.appended(&chunk),
                Item::Captured(capture) => {
                    self.captures.note(Capture { from_ns: capture.from_ns.max(whole_since_ns), ..capture });
                }
                Item::Barrier => {}
            }
            last = last.max(Some(entry.parcel.ticket));
        }
        last.inspect(|ticket| self.confirmer.confirm_through(*ticket)).is_some()
    }

    fn tidy(&mut self) {
        if self.window.stall() > SPILL_AFTER {
            self.spill();
        }
        let nothing_waits = self.window.is_empty();
        if let Some(spool) = self.spool().filter(|_| nothing_waits) {
            spool.confirm_all_read();
        }
        if let Some(overflow) = &mut self.overflow {
            overflow.tidy(nothing_waits);
        }
        self.meter.report(self.inlet.queued_bytes() + self.window.size_bytes(), self.window.stall());
    }

    fn gives_up(&mut self, stopping: Duration, ending: &Ending) -> bool {
        let hopeless = stopping.min(self.window.stall()) >= LEAVE_TO_SPOOL_AFTER;
        stopping >= ending.patience || (hopeless && self.held.is_none() && self.spill())
    }

    /// Leaves to the spool what Kafka has not confirmed, and counts what it could not take.
    fn close(mut self) -> usize {
        let count = |parcel: &Parcel| if let Item::Messages(chunk) = &parcel.item { chunk.len() } else { 0 };
        self.overflow.iter_mut().for_each(Overflow::forgive);
        let mut whole = self.spill();
        let mut dropped: usize = self.window.unspooled().map(|entry| count(&entry.parcel)).sum();
        while let Ok(parcel) = self.next_parcel(TIDY_EVERY) {
            // Nothing may follow a dropped parcel, or a capture interval would vouch for it.
            whole = whole && self.divert(&parcel);
            dropped += if whole { 0 } else { count(&parcel) };
        }
        self.tidy();
        if let Some(spool) = self.overflow.as_mut().and_then(|overflow| overflow.spool.take()) {
            let (feed, size_bytes) = (&self.feed, spool.size_bytes());
            match spool.close() {
                Ok(()) if size_bytes == 0 => {}
                Ok(()) => tracing::warn!(%feed, "{size_bytes} bytes wait in the spool for the next start"),
                Err(error) => tracing::error!(%feed, "cannot sync the spool: {error}"),
            }
        }
        dropped
    }
}
