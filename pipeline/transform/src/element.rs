//! An element's path: where in its message a row came from. A stored format, found in primary keys
//! and in the ids of dead letters.
//!
//! A path is a list of numbers, written so that the bytes sort as the numbers do:
//!
//! | row | numbers |
//! | --- | --- |
//! | of a whole message | the input's position among the table's inputs from that feed |
//! | of an element | that, the position in the `each` list, and the index in each array on the way |
//! | emitted by a step | the byte `FF`, the name of the step's table, the byte `00`, the path of the row that the step was given, and the count of its earlier emits for that row |
//!
//! A number below 240 is one byte. A larger one is `F0` plus its length in bytes, then those bytes,
//! big-endian. First bytes `F9` to `FE` are left for later versions.

const FIRST_LONG: u8 = 0xf0;
const EMITTED: u8 = 0xff;

#[inline]
pub(crate) fn push(path: &mut Vec<u8>, number: usize) {
    if number < usize::from(FIRST_LONG) {
        path.push(number as u8);
    } else {
        let bytes = (number as u64).to_be_bytes();
        let used = &bytes[(number as u64).leading_zeros() as usize / 8..];
        path.push(FIRST_LONG + used.len() as u8);
        path.extend_from_slice(used);
    }
}

pub(crate) fn emitted(path: &mut Vec<u8>, table: &str, source: &[u8], order: usize) {
    path.clear();
    path.push(EMITTED);
    path.extend_from_slice(table.as_bytes());
    path.push(0);
    path.extend_from_slice(source);
    push(path, order);
}

/// The path for people to read, such as `0.1.17`, or `trades:0.2` for a row that a step emitted.
pub fn describe(mut path: &[u8]) -> String {
    let mut text = String::new();
    if let Some(rest) = path.strip_prefix(&[EMITTED]) {
        let table = rest.split(|byte| *byte == 0).next().unwrap_or_default();
        text = format!("{}:", table.escape_ascii());
        path = rest.get(table.len() + 1..).unwrap_or_default();
    }
    let mut numbers = Vec::new();
    while let Some((&first, rest)) = path.split_first() {
        let (long, rest) = rest.split_at(usize::from(first.saturating_sub(FIRST_LONG)).min(rest.len()));
        let number = long.iter().fold(0u64, |number, byte| number << 8 | u64::from(*byte));
        numbers.push(if long.is_empty() { first.to_string() } else { number.to_string() });
        path = rest;
    }
    text + &numbers.join(".")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(numbers: &[usize]) -> Vec<u8> {
        let mut path = Vec::new();
        numbers.iter().for_each(|number| push(&mut path, *number));
        path
    }

    #[test]
    fn the_stored_bytes_never_change() {
        assert_eq!(path(&[0, 239, 240, 65_536]), [0, 0xef, 0xf1, 0xf0, 0xf3, 1, 0, 0]);
        let mut bytes = Vec::new();
        emitted(&mut bytes, "t", &path(&[0, 300]), 2);
        assert_eq!(bytes, [0xff, b't', 0, 0, 0xf2, 1, 44, 2]);
        assert_eq!(describe(&bytes), "t:0.300.2");
    }

    #[test]
    fn bytes_sort_as_numbers_do() {
        assert!((0..70_000).map(|index| path(&[0, index, 1])).is_sorted_by(|a, b| a < b));
    }
}
