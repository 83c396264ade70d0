//! What has left the queue and is not yet confirmed. It does no I/O.
//!
//! Messages are numbered in order. Kafka confirms them out of order, across partitions, and an entry leaves
//! only when its own messages and all before them are confirmed.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::{Duration, Instant};

use feedlog_feeds::{Item, Parcel};
use feedlog_model::Chunk;

use crate::spool::Cursor;

/// What librdkafka and the window hold for a message besides its bytes.
const MESSAGE_OVERHEAD_BYTES: usize = 512;

pub struct Entry {
    pub parcel: Parcel,
    /// The point after it in the spool, if it is there too.
    pub spooled: Option<Cursor>,
    numbers: Range<usize>,
}

impl Entry {
    fn size_bytes(&self) -> usize {
        self.parcel.item.size_bytes() + self.numbers.len() * MESSAGE_OVERHEAD_BYTES
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Unsent,
    Sent,
    Confirmed,
}

/// A message that the producer has still to take.
pub struct Unsent<'a> {
    pub chunk: &'a Chunk,
    pub index: usize,
    pub number: usize,
    stage: &'a mut Stage,
}

impl Unsent<'_> {
    pub fn mark_sent(self) {
        *self.stage = Stage::Sent;
    }
}

pub struct Window {
    capacity_bytes: usize,
    size_bytes: usize,
    entries: VecDeque<Entry>,
    /// Every message before this one is confirmed.
    first: usize,
    /// Of the messages from `first` on.
    stages: VecDeque<Stage>,
    /// No message before this one is unsent.
    unsent: usize,
    /// The last time that the window was empty or moved on.
    moved_at: Instant,
}

impl Window {
    pub fn new(capacity_bytes: usize) -> Self {
        let (entries, stages) = Default::default();
        Self { capacity_bytes, size_bytes: 0, entries, first: 0, stages, unsent: 0, moved_at: Instant::now() }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn has_room(&self) -> bool {
        self.size_bytes < self.capacity_bytes
    }

    pub fn size_bytes(&self) -> usize {
        self.size_bytes
    }

    /// How long the oldest entry has been the oldest.
    pub fn stall(&self) -> Duration {
        if self.is_empty() { Duration::ZERO } else { self.moved_at.elapsed() }
    }

    pub fn push(&mut self, parcel: Parcel, spooled: Option<Cursor>) {
        if self.is_empty() {
            self.moved_at = Instant::now();
        }
        let count = if let Item::Messages(chunk) = &parcel.item { chunk.len() } else { 0 };
        let start = self.first + self.stages.len();
        self.stages.resize(self.stages.len() + count, Stage::Unsent);
        let entry = Entry { parcel, spooled, numbers: start..start + count };
        self.size_bytes += entry.size_bytes();
        self.entries.push_back(entry);
    }

    /// The entries that are in memory only. They are always the newest.
    pub fn unspooled(&mut self) -> impl Iterator<Item = &mut Entry> {
        let start = self.entries.partition_point(|entry| entry.spooled.is_some());
        self.entries.range_mut(start..)
    }

    /// Oldest first. Those that are not marked as sent come again.
    pub fn unsent(&mut self) -> impl Iterator<Item = Unsent<'_>> {
        let passed =
            self.stages.range(self.unsent - self.first..).take_while(|stage| **stage != Stage::Unsent);
        self.unsent += passed.count();
        let from = self.unsent;
        let entries = self.entries.range(self.entries.partition_point(|entry| entry.numbers.end <= from)..);
        let chunks = entries.filter_map(|entry| match &entry.parcel.item {
            Item::Messages(chunk) => Some((chunk, &entry.numbers)),
            Item::Captured(_) | Item::Barrier => None,
        });
        let messages = chunks.flat_map(move |(chunk, numbers)| {
            (numbers.start.max(from)..numbers.end).map(move |number| (chunk, number - numbers.start, number))
        });
        (messages.zip(self.stages.range_mut(from - self.first..)))
            .filter(|(_, stage)| **stage == Stage::Unsent)
            .map(|((chunk, index, number), stage)| Unsent { chunk, index, number, stage })
    }

    /// Makes every unconfirmed message unsent again, for a new producer.
    pub fn rewind(&mut self) {
        self.stages
            .iter_mut()
            .filter(|stage| **stage == Stage::Sent)
            .for_each(|stage| *stage = Stage::Unsent);
        self.unsent = self.first;
    }

    pub fn confirm(&mut self, number: usize) {
        if let Some(stage) = number.checked_sub(self.first).and_then(|index| self.stages.get_mut(index)) {
            *stage = Stage::Confirmed;
        }
    }

    /// The oldest entry, if it is wholly confirmed.
    pub fn pop(&mut self) -> Option<Entry> {
        let prefix = self.stages.iter().take_while(|stage| **stage == Stage::Confirmed).count();
        self.stages.drain(..prefix);
        self.first += prefix;
        self.unsent = self.unsent.max(self.first);
        let entry = self.entries.pop_front_if(|entry| entry.numbers.end <= self.first)?;
        self.size_bytes -= entry.size_bytes();
        self.moved_at = Instant::now();
        Some(entry)
    }
}

#[cfg(test)]
mod tests {
    use feedlog_feeds::Ticket;
    use feedlog_model::MessageId;

    use super::*;

    fn window(counts: &[usize]) -> Window {
        let mut window = Window::new(1 << 20);
        for (ticket, &count) in (1..).zip(counts) {
            let mut chunk = Chunk::new(Default::default(), 0);
            (0..count).for_each(|_| chunk.push(MessageId::minted(0, 0), b"m"));
            window.push(Parcel { ticket: Ticket(ticket), item: Item::Messages(chunk) }, None);
        }
        window
    }

    fn sent(window: &mut Window, room: usize) -> Vec<(usize, usize)> {
        let send = |message: Unsent<'_>| {
            let place = (message.index, message.number);
            message.mark_sent();
            place
        };
        window.unsent().take(room).map(send).collect()
    }

    fn popped(window: &mut Window) -> Vec<u64> {
        std::iter::from_fn(|| window.pop()).map(|entry| entry.parcel.ticket.0).collect()
    }

    #[test]
    fn nothing_leaves_before_all_that_is_ahead_of_it() {
        let mut window = window(&[2, 0, 1]);
        assert_eq!(sent(&mut window, 9), [(0, 0), (1, 1), (0, 2)]);
        window.confirm(2);
        window.confirm(0);
        assert_eq!(popped(&mut window), [0; 0]);
        window.confirm(1);
        assert_eq!(popped(&mut window), [1, 2, 3]);
        assert_eq!(window.size_bytes(), 0);
    }

    #[test]
    fn a_message_that_was_passed_over_is_offered_again() {
        let mut window = window(&[2, 0, 3]);
        window.unsent().filter(|message| message.number % 2 == 0).for_each(Unsent::mark_sent);
        assert_eq!(sent(&mut window, 9), [(1, 1), (1, 3)]);
        assert_eq!(sent(&mut window, 9), []);
    }

    #[test]
    fn a_new_producer_gets_exactly_the_unconfirmed_messages() {
        let mut window = window(&[3, 2]);
        assert_eq!(sent(&mut window, 2), [(0, 0), (1, 1)]);
        assert_eq!(sent(&mut window, 2), [(2, 2), (0, 3)]);
        window.confirm(0);
        window.confirm(2);
        assert_eq!(popped(&mut window), [0; 0]);
        window.rewind();
        assert_eq!(sent(&mut window, 9), [(1, 1), (0, 3), (1, 4)]);
    }
}
