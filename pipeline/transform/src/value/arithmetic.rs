//! Arithmetic on decimals. Sums, products and remainders are exact; only `div` and `round` round.
//!
//! Each operation tries machine integers and falls back to big ones, with the same result.

use bigdecimal::num_bigint::BigInt;
use bigdecimal::num_traits::Signed;

use super::decimal::{Decimal, MAX_DIGITS, big_power, product, shifted, too_many_digits};
use crate::fault::{Fault, Reason};

/// Which way to go when digits are dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    /// To the nearest, and a tie to the even neighbour.
    HalfEven,
    /// To the nearest, and a tie away from zero, as SQL's `round` does.
    HalfUp,
    /// Towards zero.
    Down,
    Floor,
    Ceiling,
}

impl Decimal {
    #[inline]
    pub fn add(&self, other: &Self) -> Result<Self, Fault> {
        self.combine(other, i128::checked_add, |left, right| left + right)
    }

    #[inline]
    pub fn sub(&self, other: &Self) -> Result<Self, Fault> {
        self.combine(other, i128::checked_sub, |left, right| left - right)
    }

    /// The remainder, with the sign of `self`.
    pub fn rem(&self, other: &Self) -> Result<Self, Fault> {
        if other.is_zero() {
            return Err(division_by_zero());
        }
        self.combine(other, i128::checked_rem, |left, right| left % right)
    }

    #[inline]
    pub fn mul(&self, other: &Self) -> Result<Self, Fault> {
        let scale = self.scale() + other.scale();
        match self.unscaled().zip(other.unscaled()).and_then(|(left, right)| product(left, right)) {
            Some(unscaled) if scale <= MAX_DIGITS => Ok(Self::new(unscaled, scale)),
            _ => Self::from_big(self.big().as_ref() * other.big().as_ref(), scale.into()),
        }
    }

    /// The quotient to `scale` digits after the point, rounded half to even.
    pub fn div(&self, other: &Self, scale: u32) -> Result<Self, Fault> {
        if other.is_zero() {
            return Err(division_by_zero());
        }
        self.quotient(other, scale.into(), Rounding::HalfEven)
    }

    /// Keeps at most `places` digits after the point. Negative places round to tens, hundreds and so on.
    pub fn round(&self, places: i32, rounding: Rounding) -> Result<Self, Fault> {
        if i64::from(places) >= self.scale().into() {
            return Ok(self.clone());
        }
        self.quotient(&Self::from(1), places.into(), rounding)
    }

    /// The same value without zeros at the end of its fraction: one spelling for equal numbers.
    pub fn normalized(&self) -> Self {
        let mut scale = self.scale();
        if let Some(mut unscaled) = self.unscaled() {
            while scale > 0 && unscaled % 10 == 0 {
                (unscaled, scale) = (unscaled / 10, scale - 1);
            }
            return Self::new(unscaled, scale);
        }
        let zeros = self.big().to_string().bytes().rev().take_while(|digit| *digit == b'0').count() as u32;
        self.round(scale.saturating_sub(zeros) as i32, Rounding::Down).unwrap_or_else(|_| self.clone())
    }

    #[inline]
    fn combine(
        &self,
        other: &Self,
        small: impl Fn(i128, i128) -> Option<i128>,
        big: impl Fn(BigInt, BigInt) -> BigInt,
    ) -> Result<Self, Fault> {
        let scale = self.scale().max(other.scale());
        match self.aligned(other).and_then(|(left, right)| small(left, right)) {
            Some(unscaled) => Ok(Self::new(unscaled, scale)),
            None => Self::from_big(big(self.big_at(scale), other.big_at(scale)), scale.into()),
        }
    }

    fn quotient(&self, divisor: &Self, scale: i64, rounding: Rounding) -> Result<Self, Fault> {
        if scale.unsigned_abs() > MAX_DIGITS.into() {
            return Err(too_many_digits());
        }
        let shift = scale + i64::from(divisor.scale()) - i64::from(self.scale());
        let (up, down) = (shift.max(0) as u32, (-shift).max(0) as u32);
        // The most negative integer has no absolute value.
        let small = |number: &Self, places| shifted(number.unscaled()?, places).filter(|n| *n != i128::MIN);
        if let (Some(left), Some(right), Ok(scale)) =
            (small(self, up), small(divisor, down), scale.try_into())
        {
            return Ok(Self::new(divide(left, right, rounding), scale));
        }
        let (left, right) = (self.big().as_ref() * big_power(up), divisor.big().as_ref() * big_power(down));
        Self::from_big(divide(left, right, rounding), scale)
    }
}

fn divide<N: Signed + Ord + Clone>(left: N, right: N, rounding: Rounding) -> N {
    let negative = left.is_negative() != right.is_negative();
    let quotient = left.clone() / right.clone();
    let below = (left - quotient.clone() * right.clone()).abs();
    if below.is_zero() {
        return quotient;
    }
    let above = right.abs() - below.clone();
    let odd = || !(quotient.clone() % (N::one() + N::one())).is_zero();
    let away_from_zero = match rounding {
        Rounding::HalfEven => below > above || (below == above && odd()),
        Rounding::HalfUp => below >= above,
        Rounding::Down => false,
        Rounding::Floor => negative,
        Rounding::Ceiling => !negative,
    };
    match (away_from_zero, negative) {
        (false, _) => quotient,
        (true, false) => quotient + N::one(),
        (true, true) => quotient - N::one(),
    }
}

pub(crate) fn division_by_zero() -> Fault {
    Fault::new(Reason::Arithmetic, "division by zero; `x / nullif(y, 0)` gives null instead")
}
