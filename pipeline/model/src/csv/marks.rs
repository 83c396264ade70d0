//! Finds the few bytes that give text its structure, 64 bytes at a time.
//!
//! Fields and lines are often only a few bytes long. A search that starts afresh for each one, as
//! `memchr` does, spends its time starting; here one bit mask serves every mark in a block.

use wide::u8x16;

const BLOCK_BYTES: usize = 64;
const LANE_BYTES: usize = 16;

/// The positions, in order, at which a text holds one of `N` bytes.
pub(super) struct Marks<'a, const N: usize> {
    text: &'a [u8],
    wanted: [u8; N],
    block_start: usize,
    unvisited: u64,
}

impl<'a, const N: usize> Marks<'a, N> {
    #[inline]
    pub(super) fn new(text: &'a [u8], from: usize, wanted: [u8; N]) -> Self {
        Self { text, wanted, block_start: from, unvisited: block_mask(&text[from..], wanted) }
    }
}

impl<const N: usize> Iterator for Marks<'_, N> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        while self.unvisited == 0 {
            self.block_start += BLOCK_BYTES;
            self.unvisited = block_mask(self.text.get(self.block_start..)?, self.wanted);
        }
        let position = self.block_start + self.unvisited.trailing_zeros() as usize;
        self.unvisited &= self.unvisited - 1;
        Some(position)
    }
}

/// How many bytes of `text` are a delimiter, a quote or a line end, any of which makes a field need quotes.
#[inline]
pub fn count_structural(text: &[u8], delimiter: u8) -> usize {
    let wanted = [delimiter, b'"', b'\n', b'\r'];
    text.chunks(BLOCK_BYTES).map(|block| block_mask(block, wanted).count_ones() as usize).sum()
}

/// Bit `i` is set where byte `i` of the first block of `text` is wanted.
#[inline(always)]
fn block_mask<const N: usize>(text: &[u8], wanted: [u8; N]) -> u64 {
    let block = &text[..text.len().min(BLOCK_BYTES)];
    let Some(last_lane) = block.last_chunk::<LANE_BYTES>() else { return short_mask(block, wanted) };
    // The last lane may overlap the one before it, which only sets the same bits twice.
    let mut mask = lane_mask(last_lane, wanted) << (block.len() - LANE_BYTES);
    for (index, lane) in block[..block.len() - 1].as_chunks::<LANE_BYTES>().0.iter().enumerate() {
        mask |= lane_mask(lane, wanted) << (index * LANE_BYTES);
    }
    mask
}

/// For less than a lane. A loop of a length that varies would cost a mispredicted branch.
#[inline(always)]
fn short_mask<const N: usize>(text: &[u8], wanted: [u8; N]) -> u64 {
    if let (Some(first), Some(last)) = (text.first_chunk(), text.last_chunk()) {
        let halves = u128::from(u64::from_le_bytes(*first)) | u128::from(u64::from_le_bytes(*last)) << 64;
        let mask = lane_mask(&halves.to_le_bytes(), wanted);
        return mask & 0xff | mask >> 8 << (text.len() - 8);
    }
    let is_wanted = |byte: u8| wanted.iter().fold(false, |found, &mark| found | (mark == byte));
    text.iter().rfold(0, |mask, &byte| mask << 1 | u64::from(is_wanted(byte)))
}

#[inline(always)]
fn lane_mask<const N: usize>(lane: &[u8; LANE_BYTES], wanted: [u8; N]) -> u64 {
    let lane = u8x16::from_array(*lane);
    let found = wanted.iter().fold(u8x16::splat(0), |found, &mark| found | lane.simd_eq(u8x16::splat(mark)));
    u64::from(found.to_bitmask())
}
