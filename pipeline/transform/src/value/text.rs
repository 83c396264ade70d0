//! The canonical text of a value, and rows as JSON: what every file, terminal and notification shows.

use std::fmt;

use super::{DAY_NS, SECOND_NS, Value};
use crate::read::civil_date;

impl Value<'_> {
    /// Appends the value as UTF-8: nothing for null, plain decimals, RFC 3339 times in UTC with
    /// 0, 3, 6 or 9 digits of fraction, and blobs as `0x` and hex.
    #[inline]
    pub fn write_text(&self, out: &mut Vec<u8>) {
        match self {
            Self::Null => {}
            Self::Text(text) => out.extend_from_slice(text.as_bytes()),
            Self::Bigint(number) => out.extend_from_slice(itoa::Buffer::new().format(*number).as_bytes()),
            Self::Decimal(number) => number.write_text(out),
            Self::Double(number) => out.extend_from_slice(zmij::Buffer::new().format(*number).as_bytes()),
            Self::Boolean(truth) => out.extend_from_slice(if *truth { b"true" } else { b"false" }),
            Self::Timestamp(ns) => {
                write_date(ns.div_euclid(DAY_NS) as i32, out);
                out.push(b'T');
                write_time(ns.rem_euclid(DAY_NS), out);
                out.push(b'Z');
            }
            Self::Date(days) => write_date(*days, out),
            Self::Time(ns) => write_time(*ns, out),
            Self::Uuid(bytes) => {
                let uuid = uuid::Uuid::from_bytes(*bytes).hyphenated();
                out.extend_from_slice(uuid.encode_lower(&mut uuid::Uuid::encode_buffer()).as_bytes());
            }
            Self::Blob(bytes) => {
                out.extend_from_slice(b"0x");
                out.extend_from_slice(hex::encode(bytes).as_bytes());
            }
        }
    }

    /// Appends the value as JSON. Numbers keep every digit; the other types are their text, quoted.
    pub fn write_json(&self, out: &mut Vec<u8>) {
        match self {
            Self::Null => out.extend_from_slice(b"null"),
            Self::Text(text) => write_json_string(text, out),
            Self::Bigint(_) | Self::Decimal(_) | Self::Boolean(_) => self.write_text(out),
            Self::Double(number) if number.is_finite() => self.write_text(out),
            _ => {
                out.push(b'"');
                self.write_text(out);
                out.push(b'"');
            }
        }
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = Vec::new();
        self.write_text(&mut text);
        f.pad(&String::from_utf8_lossy(&text))
    }
}

/// Writes rows as JSON objects, with the column names escaped once.
#[derive(Clone, Debug)]
pub struct JsonRows {
    /// What goes before each value: `"name":`, after a comma for all but the first.
    prefixes: Vec<Vec<u8>>,
}

impl JsonRows {
    pub fn new(names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let prefixes = names.into_iter().enumerate().map(|(position, name)| {
            let mut prefix = if position == 0 { Vec::new() } else { vec![b','] };
            write_json_string(name.as_ref(), &mut prefix);
            prefix.push(b':');
            prefix
        });
        Self { prefixes: prefixes.collect() }
    }

    /// Appends one object, with no line break after it.
    pub fn write(&self, row: &[Value<'_>], out: &mut Vec<u8>) {
        out.push(b'{');
        for (prefix, value) in self.prefixes.iter().zip(row) {
            out.extend_from_slice(prefix);
            value.write_json(out);
        }
        out.push(b'}');
    }
}

fn write_json_string(text: &str, out: &mut Vec<u8>) {
    serde_json::to_writer(out, text).expect("writing text to memory cannot fail");
}

fn write_date(days: i32, out: &mut Vec<u8>) {
    match civil_date(days) {
        Some(date) if date.year() >= 0 => {
            let mut text = *b"0000-00-00";
            fill(&mut text[..4], date.year() as u32);
            fill(&mut text[5..7], date.month() as u32);
            fill(&mut text[8..], date.day() as u32);
            out.extend_from_slice(&text);
        }
        // Only a row written by another program can hold such a date. cqlsh shows the days too.
        _ => Value::Bigint(days.into()).write_text(out),
    }
}

fn write_time(ns: i64, out: &mut Vec<u8>) {
    let (seconds, fraction) = ((ns / SECOND_NS) as u32, (ns % SECOND_NS) as u32);
    let mut text = *b"00:00:00.000000000";
    fill(&mut text[..2], seconds / 3600);
    fill(&mut text[3..5], seconds / 60 % 60);
    fill(&mut text[6..8], seconds % 60);
    fill(&mut text[9..], fraction);
    let length = match fraction {
        0 => 8,
        _ if fraction % 1_000_000 == 0 => 12,
        _ if fraction % 1_000 == 0 => 15,
        _ => 18,
    };
    out.extend_from_slice(&text[..length]);
}

#[inline]
fn fill(digits: &mut [u8], mut number: u32) {
    for digit in digits.iter_mut().rev() {
        *digit = b'0' + (number % 10) as u8;
        number /= 10;
    }
}
