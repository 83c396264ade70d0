//! Rows with their sort keys, in one buffer, and the sort of such a buffer.
//!
//! A record is the lengths of its key and its row, four bytes each, then both. It looks the same on disk.

use std::ops::Range;

const HEADER_BYTES: usize = 8;
/// How much of a key is sorted by at once. An entry is that, above the record's offset.
const PREFIX_BYTES: usize = 12;
const OFFSET_BITS: u32 = 32;

#[derive(Debug, Clone, Copy)]
pub(super) struct Record<'a> {
    pub whole: &'a [u8],
    key_bytes: usize,
}

impl<'a> Record<'a> {
    /// The record with which `bytes` starts, if all of it is there.
    #[inline]
    pub fn first(bytes: &'a [u8]) -> Option<Self> {
        let (key_bytes, row_bytes) = lengths(bytes)?;
        Some(Self { whole: bytes.get(..HEADER_BYTES + key_bytes + row_bytes)?, key_bytes })
    }

    /// The whole records with which `bytes` starts.
    #[inline]
    pub fn all(mut bytes: &'a [u8]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || Self::first(bytes).inspect(|record| bytes = &bytes[record.whole.len()..]))
    }

    #[inline]
    pub fn key(self) -> &'a [u8] {
        &self.whole[HEADER_BYTES..][..self.key_bytes]
    }

    #[inline]
    pub fn row(self) -> &'a [u8] {
        &self.whole[HEADER_BYTES + self.key_bytes..]
    }
}

#[inline]
fn lengths(bytes: &[u8]) -> Option<(usize, usize)> {
    let header = u64::from_le_bytes(*bytes.first_chunk()?);
    Some((header as u32 as usize, (header >> 32) as usize))
}

/// Records of under 4 GiB in all, with unique keys of which none is the beginning of another.
#[derive(Default)]
pub(super) struct Records {
    data: Vec<u8>,
    entries: Vec<u128>,
}

impl Records {
    /// Makes room once: growing would copy, and hold both copies for a while. Untouched room costs nothing.
    pub fn with_capacity(bytes: usize) -> Self {
        let most_records = bytes / (size_of::<u128>() + HEADER_BYTES);
        Self { data: Vec::with_capacity(bytes), entries: Vec::with_capacity(most_records) }
    }

    pub fn data_bytes(&self) -> usize {
        self.data.len()
    }

    pub fn memory_bytes(&self) -> usize {
        self.data.len() + size_of_val(&self.entries[..])
    }

    /// Adds the record that `write_key` and `write_row` append, or nothing if the row fails.
    #[inline]
    pub fn push<E>(
        &mut self,
        write_key: impl FnOnce(&mut Vec<u8>),
        write_row: impl FnOnce(&mut Vec<u8>) -> Result<(), E>,
    ) -> Result<(), E> {
        let start = self.data.len();
        self.data.extend_from_slice(&[0; HEADER_BYTES]);
        write_key(&mut self.data);
        let key_end = self.data.len();
        write_row(&mut self.data).inspect_err(|_| self.data.truncate(start))?;
        let key_bytes = key_end - start - HEADER_BYTES;
        let header = key_bytes as u64 | ((self.data.len() - key_end) as u64) << 32;
        self.data[start..][..HEADER_BYTES].copy_from_slice(&header.to_le_bytes());
        self.entries.push(entry(&self.data, start, 0));
        Ok(())
    }

    /// Adds whole records without looking at them. [`Self::index`] must follow.
    pub fn extend(&mut self, records: &[u8]) {
        self.data.extend_from_slice(records);
    }

    pub fn index(&mut self) {
        let mut offset = 0;
        self.entries.clear();
        for record in Record::all(&self.data) {
            self.entries.push(entry(&self.data, offset, 0));
            offset += record.whole.len();
        }
    }

    /// Sorts by the first bytes of each key, and then each group of equals by the next, and so on. The
    /// comparisons never leave the entries, and a record is visited once for each round that it needs.
    pub fn sorted(&mut self) -> impl Iterator<Item = Record<'_>> {
        let mut unsorted: Vec<(Range<usize>, usize)> = vec![(0..self.entries.len(), 0)];
        while let Some((range, depth)) = unsorted.pop() {
            let mut start = range.start;
            let entries = &mut self.entries[range];
            if depth > 0 {
                entries.iter_mut().for_each(|old| *old = entry(&self.data, *old as u32 as usize, depth));
            }
            entries.sort_unstable();
            for equals in entries.chunk_by(|a, b| a >> OFFSET_BITS == b >> OFFSET_BITS) {
                // Equal keys could come only from a damaged file, and must not make this endless.
                let key_bytes = || lengths(&self.data[equals[0] as u32 as usize..]).map_or(0, |(key, _)| key);
                if equals.len() > 1 && depth + PREFIX_BYTES < key_bytes() {
                    unsorted.push((start..start + equals.len(), depth + PREFIX_BYTES));
                }
                start += equals.len();
            }
        }
        self.entries.iter().filter_map(|&entry| Record::first(&self.data[entry as u32 as usize..]))
    }

    pub fn clear(&mut self) {
        self.data.clear();
        self.entries.clear();
    }
}

/// The entry of the record at `offset`, for its key from byte `depth` on. Bytes past the key's end may be
/// anything, since two keys always differ before either ends.
#[inline]
fn entry(data: &[u8], offset: usize, depth: usize) -> u128 {
    let rest = data.get(offset + HEADER_BYTES + depth..).unwrap_or_default();
    let prefix = rest.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; 16];
        padded[..rest.len()].copy_from_slice(rest);
        padded
    });
    u128::from_be_bytes(prefix) >> OFFSET_BITS << OFFSET_BITS | offset as u128
}
