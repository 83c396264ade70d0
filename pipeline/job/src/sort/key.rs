//! Sort keys: bytes that compare as their rows do.
//!
//! No key is the beginning of another, so the keys of several columns can be joined, and a descending
//! column is its key inverted. Nulls come last in both directions.

use feedlog_transform::{Decimal, Value};

const NEGATIVE: u8 = 1;
const ZERO: u8 = 2;
const PRESENT: u8 = 3;
const NULL: u8 = 0xff;

/// One entry of a table's `sort`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct SortColumn {
    pub position: usize,
    pub is_descending: bool,
}

/// A row's place in the input. It ends every key, which makes keys unique and the sort stable.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Place {
    pub chunk: u64,
    pub row: u64,
}

#[inline]
pub(super) fn write(columns: &[SortColumn], row: &[Value<'_>], place: Place, out: &mut Vec<u8>) {
    for column in columns {
        let (value, start) = (&row[column.position], out.len());
        write_value(value, out);
        if column.is_descending && !value.is_null() {
            invert(&mut out[start..]);
        }
    }
    write_integer(place.chunk as i64, out);
    write_integer(place.row as i64, out);
}

/// The values of one column have one type. Only a null's key starts with 0xff, and none starts with 0.
#[inline]
fn write_value(value: &Value<'_>, out: &mut Vec<u8>) {
    match value {
        Value::Null => out.push(NULL),
        Value::Bigint(number) | Value::Timestamp(number) | Value::Time(number) => write_integer(*number, out),
        Value::Date(days) => write_integer((*days).into(), out),
        Value::Boolean(truth) => write_integer((*truth).into(), out),
        Value::Decimal(number) => write_decimal(number, out),
        Value::Double(number) => {
            // Adding zero makes -0 equal to 0; the rest is `f64::total_cmp`.
            let bits = (number + 0.0).to_bits() as i64;
            write_integer(if bits < 0 { bits ^ i64::MAX } else { bits }, out);
        }
        Value::Text(text) => write_bytes(text.as_bytes(), out),
        Value::Uuid(bytes) => write_bytes(bytes, out),
        Value::Blob(bytes) => write_bytes(bytes, out),
    }
}

/// A byte for the sign and length, and then only the bytes that matter.
#[inline]
fn write_integer(number: i64, out: &mut Vec<u8>) {
    let length = 8 - (number ^ (number >> 63)).leading_zeros() as u8 / 8;
    let mut key = [if number < 0 { 0x7f - length } else { 0x80 + length }; 9];
    key[1..].copy_from_slice(&(number as u64).unbounded_shl(64 - 8 * u32::from(length)).to_be_bytes());
    // A copy of fixed size and a cut is faster than a copy of the right size.
    let end = out.len() + 1 + usize::from(length);
    out.extend_from_slice(&key);
    out.truncate(end);
}

/// A zero byte becomes 0, 0xff, and 0, 0 ends the key.
fn write_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    out.push(PRESENT);
    for piece in bytes.split_inclusive(|&byte| byte == 0) {
        out.extend_from_slice(piece);
        if piece.ends_with(&[0]) {
            out.push(0xff);
        }
    }
    out.extend_from_slice(&[0, 0]);
}

/// The sign, the place of the first digit, and the digits in pairs without trailing zeros.
fn write_decimal(number: &Decimal, out: &mut Vec<u8>) {
    if number.is_zero() {
        return out.push(ZERO);
    }
    let (mut short, mut long) = (itoa::Buffer::new(), Vec::new());
    let digits = match number.unscaled().map(|unscaled| u64::try_from(unscaled.unsigned_abs())) {
        Some(Ok(unscaled)) => short.format(unscaled).as_bytes(),
        _ => {
            number.write_text(&mut long);
            long.retain(u8::is_ascii_digit);
            &long[long.iter().take_while(|&&digit| digit == b'0').count()..]
        }
    };
    out.push(if number.is_negative() { NEGATIVE } else { PRESENT });
    let start = out.len();
    write_integer(digits.len() as i64 - i64::from(number.scale()), out);
    let significant = digits.iter().rposition(|&digit| digit != b'0').map_or(0, |last| last + 1);
    // Each byte is a pair's value doubled, plus one if more follow.
    let pair = |pair: &[u8]| ((pair[0] - b'0') * 10 + pair.get(1).map_or(0, |digit| digit - b'0')) * 2 + 1;
    out.extend(digits[..significant].chunks(2).map(pair));
    if let Some(last) = out.last_mut() {
        *last -= 1;
    }
    if number.is_negative() {
        invert(&mut out[start..]);
    }
}

fn invert(key: &mut [u8]) {
    key.iter_mut().for_each(|byte| *byte = !*byte);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn pair<S: Strategy<Value = Value<'static>> + Clone>(
        value: S,
    ) -> impl Strategy<Value = [Value<'static>; 2]> {
        prop::array::uniform2(prop_oneof![9 => value, 1 => Just(Value::Null)])
    }

    fn values_of_one_type() -> impl Strategy<Value = [Value<'static>; 2]> {
        let decimal = |pattern: &'static str| pattern.prop_map(|text| Value::Decimal(text.parse().unwrap()));
        prop_oneof![
            pair((any::<i64>(), 0..64).prop_map(|(number, shift)| Value::Bigint(number >> shift))),
            pair(prop::num::f64::ANY.prop_map(Value::Double)),
            pair("[a\\x00é]{0,3}".prop_map(Value::from)),
            pair(decimal("-?[019]{1,3}\\.[019]{0,3}0")),
            pair(decimal("-?1\\.0{18,45}[019]{1,3}(e-?[01])?")),
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn keys_compare_as_values_do([left, right] in values_of_one_type(), is_descending: bool) {
            let key = |value: &Value, row| {
                let mut key = Vec::new();
                let column = SortColumn { position: 0, is_descending };
                write(&[column], std::slice::from_ref(value), Place { chunk: 0, row }, &mut key);
                key
            };
            let is_reversed = is_descending && !left.is_null() && !right.is_null();
            let by_value = if is_reversed { right.cmp(&left) } else { left.cmp(&right) };
            prop_assert_eq!(key(&left, 1).cmp(&key(&right, 300)), by_value.then(1.cmp(&300)));
        }
    }
}
