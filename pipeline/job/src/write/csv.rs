//! Rows as CSV: RFC 4180 with LF line ends, and text that a spreadsheet would run made inert.
//!
//! A row is first written as if no field needed care, and checked in one pass afterwards. Only a row that
//! fails the check is written again, field by field.

use feedlog_model::csv::count_structural;
use feedlog_transform::Value;

use super::Column;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CsvOptions {
    pub header: bool,
    pub delimiter: u8,
    /// Leave text that a spreadsheet would run as a formula as it is.
    pub verbatim: bool,
}

impl Default for CsvOptions {
    fn default() -> Self {
        Self { header: true, delimiter: b',', verbatim: false }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct CsvRows {
    options: CsvOptions,
    header: Vec<u8>,
}

impl CsvRows {
    pub fn new(options: CsvOptions, columns: &[Column]) -> Self {
        let mut header = Vec::new();
        if options.header && !columns.is_empty() {
            let names: Vec<Value> = columns.iter().map(|column| column.name.as_str().into()).collect();
            Self { options, header: Vec::new() }.encode(&names, &mut header);
        }
        Self { options, header }
    }

    pub fn header(&self) -> &[u8] {
        &self.header
    }

    #[inline]
    pub fn encode(&self, row: &[Value<'_>], out: &mut Vec<u8>) {
        let start = out.len();
        let mut needs_care = false;
        for value in row {
            match value {
                Value::Text(text) => {
                    needs_care |= text.as_bytes().first().is_some_and(|&first| may_start_formula(first));
                    out.extend_from_slice(text.as_bytes());
                }
                other => other.write_text(out),
            }
            out.push(self.options.delimiter);
        }
        let written = &out[start..];
        if needs_care || written.len() < 2 || count_structural(written, self.options.delimiter) != row.len() {
            out.truncate(start);
            self.encode_with_care(row, out);
        }
        if let Some(last_delimiter) = out.last_mut() {
            *last_delimiter = b'\n';
        }
    }

    #[inline(never)]
    fn encode_with_care(&self, row: &[Value<'_>], out: &mut Vec<u8>) {
        for value in row {
            let start = out.len();
            if !self.options.verbatim && value.as_str().is_some_and(is_formula) {
                out.push(b'\'');
            }
            value.write_text(out);
            // Alone on its line, an empty field would read as no row at all.
            let is_blank_line = row.len() == 1 && out[start..].trim_ascii().is_empty();
            if is_blank_line || count_structural(&out[start..], self.options.delimiter) > 0 {
                quote(out, start);
            }
            out.push(self.options.delimiter);
        }
        if row.is_empty() {
            out.push(self.options.delimiter);
        }
    }
}

/// Puts `out[start..]` in quotes and doubles those within, in place.
fn quote(out: &mut Vec<u8>, start: usize) {
    let end = out.len();
    let quotes = out[start..].iter().filter(|&&byte| byte == b'"').count();
    out.resize(end + quotes + 2, b'"');
    if quotes == 0 {
        out.copy_within(start..end, start + 1);
    } else {
        let mut to = out.len() - 1;
        for from in (start..end).rev() {
            let byte = out[from];
            let copies = if byte == b'"' { 2 } else { 1 };
            out[to - copies..to].fill(byte);
            to -= copies;
        }
    }
    out[start] = b'"';
}

#[inline]
fn may_start_formula(first: u8) -> bool {
    const STARTS: u128 = 1 << b'=' | 1 << b'+' | 1 << b'-' | 1 << b'@' | 1 << b'\t' | 1 << b'\r' | 1 << b' ';
    first < 128 && STARTS >> first & 1 == 1
}

/// Some spreadsheets trim a field before they look at it.
fn is_formula(text: &str) -> bool {
    match text.trim_start_matches(' ').as_bytes() {
        [b'+' | b'-', rest @ ..] => !is_unsigned_number(rest),
        [first, ..] => may_start_formula(*first),
        [] => false,
    }
}

/// With either decimal mark, and perhaps an exponent. A lone sign, as for a missing value, counts too.
fn is_unsigned_number(text: &[u8]) -> bool {
    let mantissa = text.iter().take_while(|byte| byte.is_ascii_digit() || b".,".contains(byte)).count();
    match &text[mantissa..] {
        [] => true,
        [b'e' | b'E', b'+' | b'-', digits @ ..] | [b'e' | b'E', digits @ ..] => {
            mantissa > 0 && digits.iter().all(u8::is_ascii_digit)
        }
        _ => false,
    }
}
