//! Cuts a stream of text into records: lines, which in CSV may have line breaks inside quotes.
//!
//! The records do not depend on how the stream was cut into buffers. A quote that stays open to the
//! end of the stream, or for more than the size limit, is taken for a mistake: its line is a record
//! (which the splitter refuses), so one stray quote does not take the lines after it along.

use std::ops::Range;

use super::marks::Marks;

/// A record, or a piece of one that is over the size limit, without its line end.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Frame {
    pub range: Range<usize>,
    /// The line on which the record starts, from 1.
    pub line: u64,
    /// False for every piece of an oversize record but its last.
    pub ends_record: bool,
}

/// The state between one buffer and the next. LF, CRLF and CR all end a line.
#[derive(Debug, Clone)]
pub struct Framer {
    /// `None` where quotes mean nothing, as in JSON Lines.
    delimiter: Option<u8>,
    max_record_bytes: usize,
    line: u64,
    after_cr: bool,
    within_oversize_record: bool,
    /// Records that start before this position are single lines. Without it, a file of lines that
    /// each leave a quote open would be searched to the limit once per line.
    unquoted_until: usize,
}

impl Framer {
    /// Frames CSV with this `delimiter`, or plain lines without one.
    pub fn new(delimiter: Option<u8>, max_record_bytes: usize) -> Self {
        Self {
            delimiter,
            max_record_bytes,
            line: 1,
            after_cr: false,
            within_oversize_record: false,
            unquoted_until: 0,
        }
    }

    /// Emits each record of `text` that is not blank, and returns how many bytes it is done with.
    /// The next call's text must start with the rest, which is no longer than the limit.
    pub fn frame(&mut self, text: &[u8], at_end: bool, mut emit: impl FnMut(Frame)) -> usize {
        let mut start = 0;
        while !self.frame_whole_records(text, &mut start, at_end, &mut emit) {
            self.unquoted_until = start.saturating_add(self.max_record_bytes).saturating_add(1);
        }
        if at_end {
            self.finish_record(text, start..text.len(), &mut emit);
            start = text.len();
        } else if text.len() - start > self.max_record_bytes {
            emit(Frame { range: start..text.len(), line: self.line, ends_record: false });
            self.within_oversize_record = true;
            start = text.len();
        }
        if start > 0 {
            self.after_cr = text[start - 1] == b'\r';
        }
        self.unquoted_until = self.unquoted_until.saturating_sub(start);
        start
    }

    /// Moves `start` past each record that has a line end. Returns false at a runaway quote.
    #[inline]
    fn frame_whole_records(
        &mut self,
        text: &[u8],
        start: &mut usize,
        at_end: bool,
        emit: &mut impl FnMut(Frame),
    ) -> bool {
        let quote = if self.delimiter.is_some() { b'"' } else { b'\n' };
        let mut in_quotes = false;
        let mut after_closing_quote = usize::MAX;
        let mut quoted_breaks = 0;
        for at in Marks::new(text, *start, [b'\n', b'\r', quote]) {
            if text[at] == b'"' {
                if in_quotes {
                    after_closing_quote = at + 1;
                }
                in_quotes = !in_quotes
                    && *start >= self.unquoted_until
                    && !self.within_oversize_record
                    && (at == after_closing_quote || self.ends_at_field_start(&text[*start..at]));
                continue;
            }
            let after_cr = if at == 0 { self.after_cr } else { text[at - 1] == b'\r' };
            let new_lines = u64::from(!(after_cr && text[at] == b'\n'));
            if (in_quotes || quoted_breaks > 0) && at - *start > self.max_record_bytes {
                return false;
            }
            if in_quotes {
                quoted_breaks += new_lines;
                continue;
            }
            self.finish_record(text, *start..at, emit);
            self.line += std::mem::take(&mut quoted_breaks) + new_lines;
            *start = at + 1;
        }
        let is_oversize = text.len() - *start > self.max_record_bytes;
        !(in_quotes && at_end || (in_quotes || quoted_breaks > 0) && is_oversize)
    }

    fn ends_at_field_start(&self, before: &[u8]) -> bool {
        let is_delimiter = |byte: u8| Some(byte) == self.delimiter;
        before
            .iter()
            .rfind(|&&byte| byte != b' ' || is_delimiter(byte))
            .is_none_or(|&byte| is_delimiter(byte))
    }

    #[inline(always)]
    fn finish_record(&mut self, text: &[u8], range: Range<usize>, emit: &mut impl FnMut(Frame)) {
        // Spreadsheets save an empty row as bare delimiters.
        let is_filler = |&byte: &u8| byte == b' ' || byte == b'\t' || Some(byte) == self.delimiter;
        let is_blank = range.len() <= self.max_record_bytes && text[range.clone()].iter().all(is_filler);
        if std::mem::take(&mut self.within_oversize_record) || !is_blank {
            emit(Frame { range, line: self.line, ends_record: true });
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// The line and text of each record, when `text` arrives `step` bytes at a time.
    fn records(text: &str, max_record_bytes: usize, step: usize) -> Vec<(u64, String)> {
        let mut framer = Framer::new(Some(b','), max_record_bytes);
        let (mut records, mut record, mut buffer) = (Vec::new(), String::new(), Vec::new());
        for arrived in text.as_bytes().chunks(step).map(Some).chain([None]) {
            buffer.extend(arrived.unwrap_or_default());
            let done = framer.frame(&buffer, arrived.is_none(), |frame| {
                record += str::from_utf8(&buffer[frame.range]).unwrap();
                if frame.ends_record {
                    records.push((frame.line, std::mem::take(&mut record)));
                }
            });
            buffer.drain(..done);
            assert!(buffer.len() <= max_record_bytes);
        }
        records
    }

    fn assert_records(text: &str, max_record_bytes: usize, expected: &[(u64, &str)]) {
        let expected: Vec<_> = expected.iter().map(|&(line, text)| (line, text.to_owned())).collect();
        assert_eq!(records(text, max_record_bytes, 1000), expected);
    }

    #[test]
    fn lines_are_counted_through_quotes_blank_rows_and_every_line_end() {
        let text = "a,b\r\n\r\n1, \"x\"\"\r\ny\"\r , ,\n5\" nail,2\n3,4";
        assert_records(text, 100, &[(1, "a,b"), (3, "1, \"x\"\"\r\ny\""), (6, "5\" nail,2"), (7, "3,4")]);
    }

    #[test]
    fn a_stray_quote_costs_only_its_own_line() {
        assert_records("1,\"a\n2,b\n3,c\n", 100, &[(1, "1,\"a"), (2, "2,b"), (3, "3,c")]);
        let past_the_limit = "1,\"a\n2,b\n3,c\n4,\"d\ne\"\n";
        assert_records(past_the_limit, 9, &[(1, "1,\"a"), (2, "2,b"), (3, "3,c"), (4, "4,\"d\ne\"")]);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000,
            rng_seed: RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn records_do_not_depend_on_where_buffers_end(
            text in "[a-f ,\"\r\n]{0,200}",
            max_record_bytes in 1..60usize,
            step in 1..80usize,
        ) {
            prop_assert_eq!(records(&text, max_record_bytes, step), records(&text, max_record_bytes, 1000));
        }
    }
}
