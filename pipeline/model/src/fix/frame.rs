//! Cuts a connection's bytes or a log file into messages.
//!
//! A message starts at a BeginString and ends where its BodyLength says. If no CheckSum field is there, it
//! ends at the first one, or before the next BeginString, so one bad length takes no other message along.
//! Text between messages, such as a log's timestamps, is skipped. The work is linear in the input.

use memchr::memmem;

use super::{SOH, number};
use crate::csv::Frame;

const START: &[u8] = b"8=FIX";
/// `8=FIXT.1.1` and its delimiter, and the same for `|10=123|`: what may be cut off at a buffer's end.
const LONGEST_MARK_BYTES: usize = 11;
/// `10=123`
const TRAILER_BYTES: usize = 6;

/// Why a message is garbled.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    #[error("it does not start with a FIX version (tag 8)")]
    Start,
    #[error("its BodyLength (tag 9) does not lead to its CheckSum (tag 10)")]
    Length,
    #[error("its CheckSum (tag 10) is {stated:03}, and its bytes sum to {actual:03}")]
    Checksum { stated: u64, actual: u8 },
}

/// Why bytes could not be read as what was looked for.
enum Miss {
    Wrong,
    /// More bytes may settle it.
    Short,
}

#[inline]
pub fn checksum(bytes: &[u8]) -> u8 {
    bytes.iter().fold(0, |sum, byte| sum.wrapping_add(*byte))
}

/// What is wrong with bytes that should be exactly one message.
pub fn flaw(message: &[u8]) -> Option<Flaw> {
    let Ok(version) = version(message) else { return Some(Flaw::Start) };
    match measure(message, version, usize::MAX, true) {
        Ok((length, flaw)) if length == message.len() => flaw,
        _ => Some(Flaw::Length),
    }
}

/// The length of the BeginString field at the start of `text`, with its delimiter.
#[inline]
fn version(text: &[u8]) -> Result<usize, Miss> {
    let Some(rest) = text.strip_prefix(START) else { return Err(Miss::Wrong) };
    let most = LONGEST_MARK_BYTES - START.len() - 1;
    let length = rest.iter().take(most).take_while(|byte| matches!(byte, b'T' | b'.' | b'0'..=b'9')).count();
    match rest.get(length) {
        Some(&SOH | b'|') if length > 1 => Ok(START.len() + length + 1),
        Some(_) => Err(Miss::Wrong),
        None => Err(Miss::Short),
    }
}

/// The length of the CheckSum field at the start of `text`, and its value. In a log, a line's last field may
/// lack its delimiter.
#[inline]
fn trailer(text: &[u8], delimiter: u8, at_end: bool) -> Result<(usize, u64), Miss> {
    let field = text.get(..TRAILER_BYTES).ok_or(Miss::Short)?;
    let stated = field.strip_prefix(b"10=").and_then(number).ok_or(Miss::Wrong)?;
    match text.get(TRAILER_BYTES) {
        Some(next) if *next == delimiter => Ok((TRAILER_BYTES + 1, stated)),
        Some(b'\r' | b'\n') => Ok((TRAILER_BYTES, stated)),
        None if at_end => Ok((TRAILER_BYTES, stated)),
        None => Err(Miss::Short),
        Some(_) => Err(Miss::Wrong),
    }
}

/// The length of the message at the start of `text` by its BodyLength, and whether its sum is wrong.
#[inline]
fn measure(text: &[u8], version: usize, limit: usize, at_end: bool) -> Result<(usize, Option<Flaw>), Miss> {
    const LONGEST_FIELD_BYTES: usize = 21;
    let (delimiter, rest) = (text[version - 1], &text[version..]);
    let Some(field) = rest.iter().take(LONGEST_FIELD_BYTES).position(|byte| *byte == delimiter) else {
        return Err(if rest.len() < LONGEST_FIELD_BYTES { Miss::Short } else { Miss::Wrong });
    };
    let body = rest[..field].strip_prefix(b"9=").and_then(number).ok_or(Miss::Wrong)?;
    let end = usize::try_from(body + (version + field + 1) as u64).map_err(|_| Miss::Wrong)?;
    if end.saturating_add(TRAILER_BYTES) > limit {
        return Err(Miss::Wrong);
    }
    let (summed, rest) = text.split_at_checked(end).ok_or(Miss::Short)?;
    let (length, stated) = trailer(rest, delimiter, at_end)?;
    if summed.last() != Some(&delimiter) {
        return Err(Miss::Wrong);
    }
    let mut actual = checksum(summed);
    if delimiter != SOH && u64::from(actual) != stated {
        // The sum was taken on the wire, before each SOH was replaced.
        let replaced = memchr::memchr_iter(delimiter, summed).count() as u8;
        actual = actual.wrapping_sub(replaced.wrapping_mul(delimiter - SOH));
    }
    Ok((end + length, (u64::from(actual) != stated).then_some(Flaw::Checksum { stated, actual })))
}

/// A message whose length is of no use, and whose end is being looked for.
#[derive(Debug, Clone, Copy)]
struct Runaway {
    delimiter: u8,
    /// How many of its bytes that are not yet emitted are known not to be its end.
    searched: usize,
}

/// The state between one buffer and the next.
#[derive(Debug, Clone)]
pub struct Framer {
    max_message_bytes: usize,
    messages: u64,
    runaway: Option<Runaway>,
}

impl Framer {
    pub fn new(max_message_bytes: usize) -> Self {
        Self { max_message_bytes, messages: 0, runaway: None }
    }

    /// Emits each message of `text` with its flaw, and returns how many bytes it is done with. The next
    /// call's text must start with the rest, which is hardly longer than the limit.
    ///
    /// A frame's `line` counts messages, from 1. A message over the limit may come in pieces.
    pub fn frame(&mut self, text: &[u8], at_end: bool, mut emit: impl FnMut(Frame, Option<Flaw>)) -> usize {
        let mut start = 0;
        loop {
            let rest = &text[start..];
            let (length, flaw) = if let Some(runaway) = &mut self.runaway {
                let Some(length) = runaway.find_end(rest, at_end) else {
                    if runaway.searched > self.max_message_bytes {
                        let range = start..start + std::mem::take(&mut runaway.searched);
                        start = range.end;
                        emit(
                            Frame { range, line: self.messages + 1, ends_record: false },
                            Some(Flaw::Length),
                        );
                    }
                    return start;
                };
                self.runaway = None;
                (length, Some(Flaw::Length))
            } else {
                let version = match version(rest) {
                    Ok(version) => version,
                    Err(Miss::Short) if !at_end => return start,
                    Err(_) => {
                        match rest.get(1..).and_then(|later| memmem::find(later, START)) {
                            Some(found) => start += found + 1,
                            None if at_end => return text.len(),
                            None => return start.max(text.len().saturating_sub(START.len())),
                        }
                        continue;
                    }
                };
                match measure(rest, version, self.max_message_bytes, at_end) {
                    Ok(measured) => measured,
                    Err(Miss::Short) if !at_end => return start,
                    Err(_) => {
                        self.runaway = Some(Runaway { delimiter: rest[version - 1], searched: version - 1 });
                        continue;
                    }
                }
            };
            self.messages += 1;
            emit(Frame { range: start..start + length, line: self.messages, ends_record: true }, flaw);
            start += length;
        }
    }
}

impl Runaway {
    fn find_end(&mut self, text: &[u8], at_end: bool) -> Option<usize> {
        let from = self.searched;
        for at in memchr::memchr2_iter(self.delimiter, START[0], &text[from..]).map(|found| from + found) {
            if text[at] != self.delimiter {
                if version(&text[at..]).is_ok() {
                    return Some(at);
                }
            } else if let Ok((length, _)) = trailer(&text[at + 1..], self.delimiter, at_end) {
                return Some(at + 1 + length);
            }
        }
        self.searched = from.max(text.len().saturating_sub(LONGEST_MARK_BYTES));
        at_end.then_some(text.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GOOD: &str = "8=FIX.4.1|9=49|35=0|34=2|49=BANZAI|52=20121105-23:24:37|56=EXEC|10=228|";

    /// The messages, which must be the same wherever the text is cut into buffers.
    fn frames(text: &str, limit: usize) -> Vec<(String, Option<Flaw>)> {
        let in_steps = |step: usize| {
            let (mut framer, mut buffer, mut message) = (Framer::new(limit), Vec::new(), String::new());
            let mut found = Vec::new();
            for piece in text.as_bytes().chunks(step).chain([&[][..]]) {
                buffer.extend_from_slice(piece);
                let done = framer.frame(&buffer, piece.is_empty(), |frame, flaw| {
                    message.push_str(str::from_utf8(&buffer[frame.range]).unwrap());
                    assert_eq!(frame.line, found.len() as u64 + 1);
                    found.extend(frame.ends_record.then(|| (std::mem::take(&mut message), flaw)));
                });
                buffer.drain(..done);
                assert!(buffer.len() <= limit + LONGEST_MARK_BYTES);
            }
            found
        };
        let whole = in_steps(text.len());
        (1..text.len()).for_each(|step| assert_eq!(in_steps(step), whole, "in steps of {step}"));
        whole
    }

    #[test]
    fn reads_the_wire_and_logs() {
        let (wire, bare) = (GOOD.replace('|', "\x01"), GOOD.trim_end_matches('|'));
        let text = format!("{wire}{wire}\n12:08 58=FIX up: {GOOD}\r\n{bare}\n{bare}");
        assert_eq!(frames(&text, 100), [&wire, &wire, GOOD, bare, bare].map(|text| (text.to_owned(), None)));
    }

    #[test]
    fn a_garbled_message_takes_no_other_along() {
        for (garbled, expected) in [
            (GOOD.replace("9=49", "9=30"), Flaw::Length),
            (GOOD.replace("9=49", "9=90"), Flaw::Length),
            (GOOD.replace("9=49", "9=999999999999999999"), Flaw::Length),
            (GOOD.replace("9=49|", ""), Flaw::Length),
            (GOOD[..40].to_owned(), Flaw::Length),
            (GOOD.replace("34=2", "34=3"), Flaw::Checksum { stated: 228, actual: 229 }),
        ] {
            assert_eq!(flaw(garbled.as_bytes()), Some(expected));
            let (good, bad) = ((GOOD.to_owned(), None), (garbled.clone(), Some(expected)));
            assert_eq!(frames(&format!("{garbled}{GOOD}{garbled}"), 200), [bad.clone(), good, bad]);
        }
        assert_eq!((flaw(GOOD.as_bytes()), flaw(b"{}")), (None, Some(Flaw::Start)));
    }

    #[test]
    fn a_message_over_the_limit_is_not_held() {
        let large = format!("8=FIX.4.4|9=304|58={}|10=000|", "8".repeat(300));
        assert_eq!(
            frames(&format!("{large}{GOOD}"), 100),
            [(large, Some(Flaw::Length)), (GOOD.into(), None)]
        );
    }
}
