//! Sorts a table of any size in bounded memory.
//!
//! Each thread collects encoded rows with their keys, and spills them as a sorted run whenever its share
//! of memory is full. A key ends with the row's place in the input, so the result does not depend on which
//! thread had which row. The spill file has no name: however the process ends, nothing is left behind.

mod key;
mod merge;
mod records;

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use feedlog_transform::Value;
use parking_lot::Mutex;

pub(crate) use self::key::{Place, SortColumn};
use self::records::{Record, Records};
use crate::write::{Block, Encoding, Unfit};

const WRITE_BYTES: usize = 128 << 10;
/// Each run in a merge has a buffer that holds at least one record. More runs take several passes.
const MAX_MERGED_RUNS: usize = 512;
const MERGE_BUFFER_BYTES: usize = 32 << 20;
/// Cutting is serial, so more threads than this would only hold memory.
const MAX_MERGE_THREADS: usize = 8;

pub(crate) struct Sorter {
    columns: Vec<SortColumn>,
    folder: PathBuf,
    file: File,
    spilled: Mutex<Spilled>,
}

#[derive(Default)]
struct Spilled {
    runs: Vec<Range<u64>>,
    largest_record_bytes: usize,
}

/// One thread's rows that are not in a run yet.
pub(crate) struct Unsorted {
    records: Records,
    limit_bytes: usize,
}

impl Unsorted {
    pub fn new(limit_bytes: usize) -> Self {
        Self { records: Records::with_capacity(limit_bytes + limit_bytes / 4), limit_bytes }
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.records.memory_bytes() >= self.limit_bytes
    }
}

impl Sorter {
    /// Its temporary files go in `folder`.
    pub fn new(columns: Vec<SortColumn>, folder: PathBuf) -> io::Result<Self> {
        std::fs::create_dir_all(&folder)?;
        Ok(Self { columns, file: tempfile::tempfile_in(&folder)?, folder, spilled: Mutex::default() })
    }

    #[inline]
    pub fn push(
        &self,
        unsorted: &mut Unsorted,
        encoding: &Encoding,
        row: &[Value<'_>],
        place: Place,
    ) -> Result<(), Box<Unfit>> {
        unsorted
            .records
            .push(|out| key::write(&self.columns, row, place, out), |out| encoding.encode(row, out))
    }

    /// Writes the rows as one run, and leaves `unsorted` empty.
    pub fn spill(&self, unsorted: &mut Unsorted) -> io::Result<()> {
        let mut offset = {
            let runs = &mut self.spilled.lock().runs;
            let start = runs.last().map_or(0, |run| run.end);
            runs.push(start..start + unsorted.records.data_bytes() as u64);
            start
        };
        let (mut block, mut largest_bytes) = (Vec::with_capacity(2 * WRITE_BYTES), 0);
        let mut sorted = unsorted.records.sorted().peekable();
        while let Some(record) = sorted.next() {
            block.extend_from_slice(record.whole);
            largest_bytes = largest_bytes.max(record.whole.len());
            if block.len() >= WRITE_BYTES || sorted.peek().is_none() {
                self.file.write_all_at(&block, offset)?;
                offset += block.len() as u64;
                block.clear();
            }
        }
        drop(sorted);
        unsorted.records.clear();
        let mut spilled = self.spilled.lock();
        spilled.largest_record_bytes = spilled.largest_record_bytes.max(largest_bytes);
        Ok(())
    }

    /// Gives `pass_on` every spilled row, in order. It gives up when `is_cancelled` says so.
    pub fn finish(
        self,
        threads: usize,
        encoding: &Encoding,
        is_cancelled: impl Fn() -> bool + Sync,
        pass_on: impl Fn(Block) -> io::Result<()> + Sync,
    ) -> io::Result<()> {
        let Spilled { mut runs, largest_record_bytes } = self.spilled.into_inner();
        let most_runs = (MERGE_BUFFER_BYTES / largest_record_bytes.max(1)).clamp(2, MAX_MERGED_RUNS);
        let threads = threads.min(MAX_MERGE_THREADS);
        let go_on = || if is_cancelled() { Err(io::Error::other("the sort was stopped")) } else { Ok(()) };
        let mut file = self.file;
        while runs.len() > most_runs {
            let merged = tempfile::tempfile_in(&self.folder)?;
            for group in runs.chunks(most_runs) {
                let append = |records: Vec<u8>| go_on().and_then(|()| (&merged).write_all(&records));
                merge::merge(&file, group, threads, |range| gather(range, |record| record.whole), append)?;
            }
            // Runs lie end to end, so each merged run takes the place of its group.
            runs = runs.chunks(most_runs).map(|group| group[0].start..group[group.len() - 1].end).collect();
            file = merged;
        }
        let pack = |range: &mut Records| encoding.pack(gather(range, |record| record.row()));
        merge::merge(&file, &runs, threads, pack, |block| go_on().and_then(|()| pass_on(block)))
    }
}

fn gather(records: &mut Records, part: impl for<'a> Fn(Record<'a>) -> &'a [u8]) -> Vec<u8> {
    let mut gathered = Vec::with_capacity(records.data_bytes());
    records.sorted().for_each(|record| gathered.extend_from_slice(part(record)));
    gathered
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::write::{CsvOptions, Format};

    #[test]
    fn more_runs_than_one_merge_takes_come_out_sorted_and_stable() {
        let encoding = Encoding::new(Format::Csv(CsvOptions::default()), &[]);
        let by_text = vec![SortColumn { position: 0, is_descending: false }];
        let sorter = Sorter::new(by_text, std::env::temp_dir()).unwrap();
        // Keys that share more than a prefix, and one row that is larger than a read.
        let text = |n: u64| format!("{}{}", "x".repeat(if n == 77 { 50_000 } else { 30 }), n * 7919 % 101);
        let mut unsorted = Unsorted::new(1000);
        for n in 0..20_000 {
            let row = [text(n).into(), Value::Bigint(n as i64)];
            sorter.push(&mut unsorted, &encoding, &row, Place { chunk: n / 300, row: n % 300 }).unwrap();
            if unsorted.is_full() {
                sorter.spill(&mut unsorted).unwrap();
            }
        }
        sorter.spill(&mut unsorted).unwrap();
        assert!(sorter.spilled.lock().runs.len() > 2 * MAX_MERGED_RUNS);

        let output = Mutex::new(Vec::new());
        let collect = |block| {
            let Block::Rows(rows) = block else { unreachable!() };
            output.lock().write_all(&rows)
        };
        sorter.finish(3, &encoding, || false, collect).unwrap();
        let mut expected: Vec<_> = (0..20_000).map(|n| (text(n), n)).collect();
        expected.sort();
        let expected: String = expected.iter().map(|(text, n)| format!("{text},{n}\n")).collect();
        assert!(output.into_inner() == expected.as_bytes());
    }
}
