//! Exact decimal numbers: an integer and a count of digits after the point.
//!
//! The integer is an `i128` whenever it fits, so ordinary prices never allocate. The scale is kept
//! as written (`1.50` stays `1.50`) and is never negative. Digits on either side of the point are
//! capped, so that `1e999999999` costs nothing to refuse.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{Signed, ToPrimitive};

use crate::fault::{Fault, Reason};

/// The most digits that a decimal may have on each side of its point.
pub const MAX_DIGITS: u32 = 1000;

const POWERS_OF_TEN: [i128; 39] = {
    let mut powers = [1; 39];
    let mut i = 1;
    while i < powers.len() {
        powers[i] = powers[i - 1] * 10;
        i += 1;
    }
    powers
};

/// An exact decimal. Equality and order are by value: `1.5` equals `1.50`.
#[derive(Clone)]
pub struct Decimal(Repr);

#[derive(Clone)]
enum Repr {
    /// In halves, because the alignment of an `i128` would make every `Value` half as large again.
    Small {
        low: u64,
        high: i64,
        scale: u32,
    },
    Big {
        unscaled: Box<BigInt>,
        scale: u32,
    },
}

impl Decimal {
    /// `unscaled / 10^scale`.
    #[inline]
    pub fn new(unscaled: i128, scale: u32) -> Self {
        Self(Repr::Small { low: unscaled as u64, high: (unscaled >> 64) as i64, scale })
    }

    /// The number of digits after the point.
    #[inline]
    pub fn scale(&self) -> u32 {
        match self.0 {
            Repr::Small { scale, .. } | Repr::Big { scale, .. } => scale,
        }
    }

    /// The digits as an integer, if they fit.
    #[inline]
    pub fn unscaled(&self) -> Option<i128> {
        match self.0 {
            Repr::Small { low, high, .. } => Some(i128::from(high) << 64 | i128::from(low)),
            Repr::Big { .. } => None,
        }
    }

    /// The value times `10^scale`, if that is a whole number and fits.
    #[inline]
    pub fn unscaled_at(&self, scale: u32) -> Option<i128> {
        match (self.unscaled(), scale.checked_sub(self.scale())) {
            (Some(unscaled), Some(0)) => Some(unscaled),
            (Some(unscaled), Some(more)) if more < 39 => shifted(unscaled, more),
            _ => {
                let cut = self.round(scale as i32, super::Rounding::Down).ok().filter(|cut| cut == self)?;
                let padded = cut.unscaled().and_then(|unscaled| shifted(unscaled, scale - cut.scale()));
                padded.or_else(|| cut.big_at(scale).to_i128())
            }
        }
    }

    /// The value, if it is a whole number that fits.
    pub fn to_i64(&self) -> Option<i64> {
        self.unscaled_at(0)?.try_into().ok()
    }

    /// The nearest double; infinite past a double's range.
    pub fn to_f64(&self) -> f64 {
        self.to_string().parse().unwrap_or(f64::NAN)
    }

    /// Reads CQL's form: big-endian two's-complement digits, and a scale.
    pub fn from_be_bytes(unscaled: &[u8], scale: i32) -> Result<Self, Fault> {
        if let (Some(fill), Ok(scale @ ..=MAX_DIGITS)) =
            (16usize.checked_sub(unscaled.len()), scale.try_into())
        {
            let mut bytes = [if unscaled.first().is_some_and(|byte| *byte >= 0x80) { 0xff } else { 0 }; 16];
            bytes[fill..].copy_from_slice(unscaled);
            return Ok(Self::new(i128::from_be_bytes(bytes), scale));
        }
        Self::from_big(BigInt::from_signed_bytes_be(unscaled), scale.into())
    }

    /// Appends the digits in CQL's form, the shortest big-endian two's complement. See [`Self::scale`].
    pub fn write_be_bytes(&self, out: &mut Vec<u8>) {
        match self.unscaled() {
            Some(unscaled) => {
                let sign_bits = (unscaled ^ (unscaled >> 127)).leading_zeros() as usize;
                out.extend_from_slice(&unscaled.to_be_bytes()[(sign_bits - 1) / 8..]);
            }
            None => out.extend_from_slice(&self.big().to_signed_bytes_be()),
        }
    }

    /// Appends the number in plain notation, with all the digits of its scale.
    pub fn write_text(&self, out: &mut Vec<u8>) {
        let scale = self.scale() as usize;
        match self.unscaled().map(i64::try_from) {
            Some(Ok(unscaled)) => write_with_point(itoa::Buffer::new().format(unscaled), scale, out),
            Some(Err(_)) => {
                write_with_point(itoa::Buffer::new().format(self.unscaled().unwrap_or(0)), scale, out)
            }
            None => write_with_point(&self.big().to_string(), scale, out),
        }
    }

    pub fn is_zero(&self) -> bool {
        self.unscaled() == Some(0)
    }

    pub fn is_negative(&self) -> bool {
        self.unscaled().map_or_else(|| self.big().is_negative(), i128::is_negative)
    }

    /// Reads `[sign]digits[.digits]` of up to 19 characters, which is nearly every number in a feed.
    #[inline]
    pub(crate) fn parse_short(text: &[u8]) -> Option<Self> {
        let (negative, digits) = match text {
            [b'-', digits @ ..] => (true, digits),
            digits => (false, digits),
        };
        if digits.len() > 19 || matches!(digits, [] | [b'.']) {
            return None;
        }
        let (mut unscaled, mut scale) = (0u64, None);
        for (at, &byte) in digits.iter().enumerate() {
            match byte {
                b'0'..=b'9' => unscaled = unscaled * 10 + u64::from(byte - b'0'),
                b'.' if scale.is_none() => scale = Some((digits.len() - at - 1) as u32),
                _ => return None,
            }
        }
        let unscaled = i128::from(unscaled);
        Some(Self::new(if negative { -unscaled } else { unscaled }, scale.unwrap_or(0)))
    }

    fn parse_long(text: &str) -> Result<Self, Fault> {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = unsigned(mantissa).split_once('.').unwrap_or((unsigned(mantissa), ""));
        let digits = || whole.bytes().chain(fraction.bytes());
        if digits().next().is_none()
            || unsigned(exponent).is_empty()
            || !digits().chain(unsigned(exponent).bytes()).all(|byte| byte.is_ascii_digit())
        {
            return Err(Fault::about(Reason::BadValue, text, "is not a number"));
        }
        let count = whole.len() + fraction.len();
        let exponent = exponent.parse::<i32>().ok().filter(|_| count <= 2 * MAX_DIGITS as usize);
        let scale = fraction.len() as i64 - i64::from(exponent.ok_or_else(too_many_digits)?);
        let sign = if mantissa.starts_with('-') { -1 } else { 1 };
        if let (..=38, Ok(scale @ ..=MAX_DIGITS)) = (count, scale.try_into()) {
            return Ok(Self::new(sign * digits().fold(0, |n, byte| n * 10 + i128::from(byte - b'0')), scale));
        }
        let unscaled = BigInt::parse_bytes(&digits().collect::<Vec<_>>(), 10).unwrap_or_default();
        Self::from_big(unscaled * sign, scale)
    }

    pub(super) fn from_big(mut unscaled: BigInt, scale: i64) -> Result<Self, Fault> {
        if scale.unsigned_abs() > MAX_DIGITS.into() {
            return Err(too_many_digits());
        }
        if scale < 0 {
            unscaled *= big_power(-scale as u32);
        }
        let scale = scale.max(0) as u32;
        if let Some(unscaled) = unscaled.to_i128() {
            return Ok(Self::new(unscaled, scale));
        }
        // A digit takes more than three bits, so the costly comparison is rarely reached.
        let limit = MAX_DIGITS + scale;
        if unscaled.bits() > u64::from(limit) * 3 && unscaled.abs() >= big_power(limit) {
            return Err(too_many_digits());
        }
        Ok(Self(Repr::Big { unscaled: Box::new(unscaled), scale }))
    }

    pub(super) fn big(&self) -> Cow<'_, BigInt> {
        match &self.0 {
            Repr::Big { unscaled, .. } => Cow::Borrowed(unscaled),
            Repr::Small { .. } => Cow::Owned(self.unscaled().unwrap_or(0).into()),
        }
    }

    /// The digits at a scale that is at least this number's own.
    pub(super) fn big_at(&self, scale: u32) -> BigInt {
        self.big().as_ref() * big_power(scale - self.scale())
    }

    /// Both numbers' digits at the larger scale, if they fit.
    #[inline]
    pub(super) fn aligned(&self, other: &Self) -> Option<(i128, i128)> {
        let (left, right) = (self.unscaled()?, other.unscaled()?);
        match self.scale().cmp(&other.scale()) {
            Ordering::Equal => Some((left, right)),
            Ordering::Less => Some((shifted(left, other.scale() - self.scale())?, right)),
            Ordering::Greater => Some((left, shifted(right, self.scale() - other.scale())?)),
        }
    }
}

/// `value * 10^places`, if it fits.
#[inline]
pub(super) fn shifted(value: i128, places: u32) -> Option<i128> {
    product(value, *POWERS_OF_TEN.get(places as usize)?)
}

/// A checked product that spares 64-bit factors the overflow check, which costs more than the product.
#[inline]
pub(super) fn product(left: i128, right: i128) -> Option<i128> {
    match (i64::try_from(left), i64::try_from(right)) {
        (Ok(left), Ok(right)) => Some(i128::from(left) * i128::from(right)),
        _ => left.checked_mul(right),
    }
}

pub(super) fn big_power(exponent: u32) -> BigInt {
    BigInt::from(10).pow(exponent)
}

pub(super) fn too_many_digits() -> Fault {
    Fault::new(Reason::OutOfRange, format!("a decimal holds {MAX_DIGITS} digits on each side of its point"))
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['+', '-']).unwrap_or(text)
}

#[inline]
fn write_with_point(integer: &str, scale: usize, out: &mut Vec<u8>) {
    let integer = integer.as_bytes();
    let sign = usize::from(integer[0] == b'-');
    let digits = integer.len() - sign;
    if scale == 0 {
        out.extend_from_slice(integer);
    } else if digits > scale {
        let (whole, fraction) = integer.split_at(integer.len() - scale);
        out.extend_from_slice(whole);
        out.push(b'.');
        out.extend_from_slice(fraction);
    } else {
        out.extend_from_slice(&b"-0."[1 - sign..]);
        out.resize(out.len() + scale - digits, b'0');
        out.extend_from_slice(&integer[sign..]);
    }
}

impl From<i64> for Decimal {
    #[inline]
    fn from(value: i64) -> Self {
        Self::new(value.into(), 0)
    }
}

impl FromStr for Decimal {
    type Err = Fault;

    fn from_str(text: &str) -> Result<Self, Fault> {
        Self::parse_short(text.as_bytes()).map_or_else(|| Self::parse_long(text), Ok)
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = Vec::new();
        self.write_text(&mut text);
        f.pad(&String::from_utf8_lossy(&text))
    }
}

impl fmt::Debug for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Ord for Decimal {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        if let Some((left, right)) = self.aligned(other) {
            return left.cmp(&right);
        }
        let scale = self.scale().max(other.scale());
        self.big_at(scale).cmp(&other.big_at(scale))
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Decimal {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Decimal {}
