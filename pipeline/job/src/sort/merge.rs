//! Merges sorted runs on many threads.
//!
//! One thread at a time cuts the next range of keys out of all runs, which is only copying. It then sorts
//! that range while the others cut theirs, and the results are passed on in the order of cutting.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use parking_lot::Mutex;

use super::records::{Record, Records};
use crate::ordered::InOrder;

/// What the buffers of all runs hold together, and so the most that one range has.
const RANGE_BYTES: usize = 2 << 20;
const MIN_READ_BYTES: usize = 8 << 10;

/// The part of a run that has not been cut yet.
struct Cursor {
    unread: Range<u64>,
    buffer: Vec<u8>,
    /// Where the last whole record in the buffer starts.
    last: usize,
}

impl Cursor {
    /// Reads on until the buffer has `wanted` bytes and a whole record, or the run ends.
    fn fill(&mut self, file: &File, mut wanted: usize) -> io::Result<()> {
        while !self.unread.is_empty() {
            let start = self.buffer.len();
            let bytes = (wanted.saturating_sub(start) as u64).min(self.unread.end - self.unread.start);
            self.buffer.resize(start + bytes as usize, 0);
            file.read_exact_at(&mut self.buffer[start..], self.unread.start)?;
            self.unread.start += bytes;
            if Record::first(&self.buffer).is_some() {
                break;
            }
            wanted *= 2;
        }
        let mut end = self.last;
        for record in Record::all(&self.buffer[self.last..]) {
            self.last = end;
            end += record.whole.len();
        }
        Ok(())
    }

    /// The key above which this run may have records that are not in its buffer.
    fn horizon(&self) -> Option<&[u8]> {
        Record::first(&self.buffer[self.last..]).filter(|_| !self.unread.is_empty()).map(Record::key)
    }

    fn cut(&mut self, through: Option<&[u8]>, range: &mut Records) {
        let within =
            Record::all(&self.buffer).take_while(|record| through.is_none_or(|key| record.key() <= key));
        let bytes = within.map(|record| record.whole.len()).sum();
        range.extend(&self.buffer[..bytes]);
        self.buffer.drain(..bytes);
        self.last = self.last.saturating_sub(bytes);
    }
}

struct Cutter<'a> {
    file: &'a File,
    cursors: Vec<Cursor>,
    read_bytes: usize,
    next_number: u64,
}

impl Cutter<'_> {
    /// Fills `range` with the records that come next, and returns its number.
    fn next(&mut self, range: &mut Records) -> io::Result<Option<u64>> {
        range.clear();
        for cursor in &mut self.cursors {
            if cursor.buffer.len() < self.read_bytes / 2 || Record::first(&cursor.buffer).is_none() {
                cursor.fill(self.file, self.read_bytes)?;
            }
        }
        let through = self.cursors.iter().filter_map(Cursor::horizon).min().map(<[u8]>::to_vec);
        self.cursors.iter_mut().for_each(|cursor| cursor.cut(through.as_deref(), range));
        self.next_number += 1;
        Ok((range.data_bytes() > 0).then_some(self.next_number - 1))
    }
}

/// Calls `prepare` on any thread with each range of the merged runs, and `pass_on` with its results in order.
pub(super) fn merge<T: Send, E: From<io::Error> + Send>(
    file: &File,
    runs: &[Range<u64>],
    threads: usize,
    prepare: impl Fn(&mut Records) -> T + Sync,
    pass_on: impl Fn(T) -> Result<(), E> + Sync,
) -> Result<(), E> {
    let cursors =
        runs.iter().map(|run| Cursor { unread: run.clone(), buffer: Vec::new(), last: 0 }).collect();
    let read_bytes = (RANGE_BYTES / runs.len().max(1)).max(MIN_READ_BYTES);
    let cutter = Mutex::new(Cutter { file, cursors, read_bytes, next_number: 0 });
    let results = InOrder::new();
    results.run(threads, || {
        let mut range = Records::default();
        while !results.is_abandoned() {
            let Some(number) = cutter.lock().next(&mut range)? else { break };
            range.index();
            let bytes = range.data_bytes();
            results.submit(number, prepare(&mut range), bytes, &pass_on)?;
        }
        Ok(())
    })
}
