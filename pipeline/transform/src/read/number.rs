//! Numbers as people write them. A comma or a point that could mean two things is refused.

use super::Reader;
use crate::fault::{Fault, Reason};
use crate::{Decimal, Type, Value};

/// Reads `[-]digits` that are too few to overflow.
#[inline(always)]
pub(super) fn short_integer(text: &[u8]) -> Option<i64> {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    let number = match digits.len() {
        4..=8 => four_to_eight_digits(digits)?,
        12..=16 => {
            let (high, low) = digits.split_at(digits.len() - 8);
            four_to_eight_digits(high)? * 100_000_000 + four_to_eight_digits(low)?
        }
        1..=18 => {
            let digit = |byte: &u8| Some(byte.wrapping_sub(b'0')).filter(|digit| *digit <= 9);
            digits.iter().try_fold(0, |number, byte| Some(number * 10 + i64::from(digit(byte)?)))?
        }
        _ => return None,
    };
    Some(if digits.len() < text.len() { -number } else { number })
}

/// Reads all digits at once, as the bytes of one word, so that their count causes no branch.
#[inline(always)]
fn four_to_eight_digits(text: &[u8]) -> Option<i64> {
    let half = |bytes: &[u8; 4]| u64::from(u32::from_le_bytes(*bytes) ^ 0x3030_3030);
    // The halves overlap, and what lies before the first digit is zeros.
    let digits = half(text.first_chunk()?) << (64 - 8 * text.len()) | half(text.last_chunk()?) << 32;
    if (digits | digits.wrapping_add(0x0606_0606_0606_0606)) & 0xf0f0_f0f0_f0f0_f0f0 != 0 {
        return None;
    }
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    Some(((fours * 10_000 + (fours >> 32)) & 0xffff_ffff) as i64)
}

pub(super) fn read(
    text: &str,
    reader: &Reader,
    decimal_comma: Option<bool>,
) -> Result<Value<'static>, Fault> {
    let decimal_comma = reader.thousands.and_then(|mark| ",.".find(mark)).map(|at| at == 1).or(decimal_comma);
    if reader.thousands.is_none() && decimal_comma != Some(true) && !text.contains(',') {
        return plain(text, text, reader.ty);
    }
    plain(&without_separators(text, reader.thousands, decimal_comma)?, text, reader.ty)
}

/// Reads a number with no separator but a decimal point. `written` is what an error shows.
pub(super) fn plain(text: &str, written: &str, ty: Type) -> Result<Value<'static>, Fault> {
    let fault = |reason, complaint| Fault::about(reason, written, complaint);
    if ty == Type::Double {
        // Rust also reads `inf` and `nan`, which have no digit.
        let number = text.parse::<f64>().ok().filter(|_| text.bytes().any(|byte| byte.is_ascii_digit()));
        let number = number.ok_or_else(|| fault(Reason::BadValue, "is not a number"))?;
        let vanished = number == 0.0 && !text.parse::<Decimal>().is_ok_and(|exact| exact.is_zero());
        return if number.is_finite() && !vanished {
            Ok(Value::Double(number))
        } else {
            Err(fault(Reason::OutOfRange, "does not fit a double; make the column a decimal"))
        };
    }
    let number: Decimal = text.parse().map_err(|cause: Fault| match cause.reason() {
        Reason::BadValue => fault(Reason::BadValue, "is not a number"),
        reason => Fault::about(reason, written, format_args!("does not fit: {cause}")),
    })?;
    match ty {
        Type::Bigint => number.to_i64().map(Value::Bigint).ok_or_else(|| {
            fault(Reason::OutOfRange, "is not a whole number that fits a bigint; make the column a decimal")
        }),
        _ => Ok(Value::Decimal(number)),
    }
}

/// Removes the marks between thousands and makes the decimal mark a point.
fn without_separators(
    text: &str,
    thousands: Option<char>,
    decimal_comma: Option<bool>,
) -> Result<String, Fault> {
    let spelled = |comma: bool| {
        let (decimal, group) = if comma { (',', '.') } else { ('.', ',') };
        respell(text, decimal, thousands.unwrap_or(group)).filter(|plain| plain.parse::<f64>().is_ok())
    };
    let ambiguous = |complaint| Err(Fault::about(Reason::Ambiguous, text, complaint));
    let only_mark = |mark| text.contains(mark) && text.matches([',', '.']).count() == 1;
    let plain = match decimal_comma {
        Some(true) if thousands != Some('.') && only_mark('.') && text.parse::<f64>().is_ok() => {
            return ambiguous(
                "has a point although `decimal_comma` is true; if the point separates thousands, \
                 set `thousands: \".\"` on the column",
            );
        }
        Some(comma) => spelled(comma),
        None => match (spelled(false), spelled(true)) {
            (Some(plain), _) if !only_mark(',') => Some(plain),
            (None, None) => None,
            _ => {
                return ambiguous(
                    "has a comma that may mark decimals or thousands; set `csv: { decimal_comma: true }` \
                     on the feed, or `thousands: \",\"` or `thousands: \".\"` on the column",
                );
            }
        },
    };
    plain.ok_or_else(|| Fault::about(Reason::BadValue, text, "is not a number"))
}

/// `None` unless the marks stand where they should: groups of three, or India's of two before the last.
fn respell(text: &str, decimal: char, group: char) -> Option<String> {
    let (whole, fraction) =
        text.split_once(decimal).map_or((text, None), |(whole, rest)| (whole, Some(rest)));
    // Spreadsheets group with spaces that do not break.
    let is_group = |mark: char| mark == group || (group == ' ' && matches!(mark, '\u{a0}' | '\u{202f}'));
    if let Some((leading, last)) = whole.trim_start_matches(['+', '-']).rsplit_once(is_group) {
        let mut groups = leading.split(is_group);
        let first_fits =
            groups.next().is_some_and(|first| matches!(first.len(), 1..=3) && !first.starts_with('0'));
        if !first_fits || last.len() != 3 || !groups.all(|group| matches!(group.len(), 2 | 3)) {
            return None;
        }
    }
    let mut plain = whole.replace(is_group, "");
    if plain.contains('.') {
        return None;
    }
    plain.extend(fraction.into_iter().flat_map(|fraction| [".", fraction]));
    Some(plain)
}
