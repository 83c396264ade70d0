//! Arithmetic and comparison: which types they take and give, and what they compute.

use sqlparser::ast::BinaryOperator;

use super::types::{Checked, unify};
use super::{Expr, Settings, Ty, Typed};
use crate::fault::{Fault, Reason};
use crate::read::{Reader, Zone, civil_date, out_of_time_range};
use crate::value::DAY_NS;
use crate::value::arithmetic::division_by_zero;
use crate::{Type, Value};

/// The digits that a division keeps where the column has no `scale`.
const DEFAULT_SCALE: u32 = 18;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Remainder,
    /// With the column's `scale`. Without one, zeros at the end are dropped.
    Divide(Option<u32>),
}

impl Arithmetic {
    /// Both values are numbers.
    #[inline(always)]
    pub fn apply(self, left: &Value<'_>, right: &Value<'_>) -> Result<Value<'static>, Fault> {
        let (Value::Bigint(l), Value::Bigint(r)) = (left, right) else { return self.apply_wide(left, right) };
        match (self.on_bigints(*l, *r), self) {
            (Some(result), _) => Ok(Value::Bigint(result)),
            (None, Self::Divide(_)) => self.apply_wide(left, right),
            (None, Self::Remainder) => Err(division_by_zero()),
            (None, _) => Err(bigint_overflow()),
        }
    }

    /// The result, if it is a bigint.
    #[inline(always)]
    pub fn on_bigints(self, left: i64, right: i64) -> Option<i64> {
        match self {
            Self::Add => left.checked_add(right),
            Self::Subtract => left.checked_sub(right),
            Self::Multiply => left.checked_mul(right),
            Self::Remainder => (right != 0).then(|| left.wrapping_rem(right)),
            Self::Divide(_) => None,
        }
    }

    fn apply_wide(self, left: &Value<'_>, right: &Value<'_>) -> Result<Value<'static>, Fault> {
        if let (Some(left), Some(right)) = (left.as_decimal(), right.as_decimal()) {
            return Ok(Value::Decimal(match self {
                Self::Add => left.add(&right)?,
                Self::Subtract => left.sub(&right)?,
                Self::Multiply => left.mul(&right)?,
                Self::Remainder => left.rem(&right)?,
                Self::Divide(Some(scale)) => left.div(&right, scale)?,
                Self::Divide(None) => left.div(&right, DEFAULT_SCALE)?.normalized(),
            }));
        }
        let (left, right) = (left.as_f64().unwrap_or(f64::NAN), right.as_f64().unwrap_or(f64::NAN));
        finite(match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Remainder | Self::Divide(_) if right == 0.0 => return Err(division_by_zero()),
            Self::Remainder => left % right,
            Self::Divide(_) => left / right,
        })
    }
}

pub(super) fn finite(number: f64) -> Result<Value<'static>, Fault> {
    let not_finite = || Fault::new(Reason::OutOfRange, "the result is not a finite number");
    number.is_finite().then_some(Value::Double(number)).ok_or_else(not_finite)
}

pub(super) fn bigint_overflow() -> Fault {
    Fault::new(Reason::OutOfRange, "the result does not fit a bigint; CAST an operand to decimal")
}

pub(super) fn binary(left: Typed, operator: &BinaryOperator, right: Typed, settings: &Settings) -> Checked {
    let compare = |holds, left, right| compare(holds, left, right, &settings.zone);
    let logic = |decided_by, left: Typed, right: Typed| {
        let sides = Box::new([left.boolean()?, right.boolean()?]);
        Ok(Typed::new(Expr::Logic { decided_by, sides }, Type::Boolean))
    };
    let arithmetic = match operator {
        BinaryOperator::Plus => Arithmetic::Add,
        BinaryOperator::Minus => Arithmetic::Subtract,
        BinaryOperator::Multiply => Arithmetic::Multiply,
        BinaryOperator::Modulo => Arithmetic::Remainder,
        BinaryOperator::Divide => Arithmetic::Divide(settings.scale),
        BinaryOperator::Lt => return compare([true, false, false], left, right),
        BinaryOperator::LtEq => return compare([true, true, false], left, right),
        BinaryOperator::Eq => return compare([false, true, false], left, right),
        BinaryOperator::NotEq => return compare([true, false, true], left, right),
        BinaryOperator::GtEq => return compare([false, true, true], left, right),
        BinaryOperator::Gt => return compare([false, false, true], left, right),
        BinaryOperator::And => return logic(false, left, right),
        BinaryOperator::Or => return logic(true, left, right),
        BinaryOperator::StringConcat => return Ok(super::text_functions::join(vec![left, right])),
        other => return Err(format!("the operator `{other}` is not supported")),
    };
    let (left_ty, right_ty) = (left.ty, right.ty);
    let result = match number_type(arithmetic, left_ty, right_ty) {
        Some(ty) => Some(Typed::new(Expr::Arithmetic(arithmetic, Box::new([left.expr, right.expr])), ty)),
        None => on_times(arithmetic, left, right, &settings.zone),
    };
    result.ok_or_else(|| {
        let text = Ty::Is(Type::Text);
        let hint = if left_ty == text || right_ty == text {
            "; give the column a `type`, or join text with `||`"
        } else {
            ""
        };
        format!("`{operator}` does not take a {left_ty} and a {right_ty}{hint}")
    })
}

fn compare(holds: [bool; 3], left: Typed, right: Typed, zone: &Zone) -> Checked {
    let exact = |typed: &Typed| matches!(typed.ty, Ty::Is(Type::Bigint | Type::Decimal));
    let sides = if exact(&left) && exact(&right) {
        vec![left.expr, right.expr]
    } else {
        unify(vec![left, right], zone)?.0
    };
    let sides = sides.try_into().map_err(|_| "a comparison has two sides")?;
    Ok(Typed::new(Expr::Compare(holds, sides), Type::Boolean))
}

fn number_type(operator: Arithmetic, left: Ty, right: Ty) -> Option<Type> {
    const WIDENING: [Type; 3] = [Type::Bigint, Type::Decimal, Type::Double];
    let width =
        |ty| if ty == Ty::Null { Some(0) } else { WIDENING.iter().position(|known| ty == Ty::Is(*known)) };
    let least = usize::from(matches!(operator, Arithmetic::Divide(_)));
    Some(WIDENING[width(left)?.max(width(right)?).max(least)])
}

/// The nanoseconds of a timestamp, time or interval; the days of a date.
pub(super) fn ticks(value: &Value<'_>) -> i64 {
    match value {
        Value::Timestamp(ticks) | Value::Time(ticks) | Value::Bigint(ticks) => *ticks,
        Value::Date(days) => (*days).into(),
        _ => 0,
    }
}

fn on_times(operator: Arithmetic, left: Typed, right: Typed, zone: &Zone) -> Option<Typed> {
    use Arithmetic::{Add, Multiply, Subtract};
    use Ty::{Interval, Is};
    use Type::{Bigint, Date, Decimal, Time, Timestamp};
    let shift = move |values: &[Value<'_>]| {
        let (left, right) = (ticks(&values[0]), ticks(&values[1]));
        if operator == Add { left.checked_add(right) } else { left.checked_sub(right) }
            .ok_or_else(out_of_time_range)
    };
    let out_of_range = |what: &str| Fault::new(Reason::OutOfRange, format!("the result is not {what}"));
    Some(match (left.ty, operator, right.ty) {
        (Is(Time) | Is(Bigint), Add, Is(Date))
        | (Interval, Add, Is(Timestamp | Date | Time))
        | (Interval, Multiply, Is(Bigint | Decimal)) => return on_times(operator, right, left, zone),
        (Is(Date), Add, Is(Time)) => {
            let zone = zone.clone();
            Typed::call(Timestamp, [left, right], move |values| {
                zone.instant(ticks(&values[0]) as i32, ticks(&values[1])).map(Value::Timestamp)
            })
        }
        (Is(Date), Add | Subtract, Is(Bigint)) => Typed::call(Date, [left, right], move |values| {
            let days = i32::try_from(shift(values)?).ok();
            let days = days.filter(|days| civil_date(*days).is_some_and(|date| date.year() >= 1000));
            days.map(Value::Date).ok_or_else(|| out_of_range("a date between the years 1000 and 9999"))
        }),
        (Is(Date), Add | Subtract, Interval) => {
            let midnight = left.cast(Reader::new(Timestamp, zone.clone()), false).ok()?;
            return on_times(operator, midnight, right, zone);
        }
        (Is(Timestamp), Add | Subtract, Interval) => {
            Typed::call(Timestamp, [left, right], move |values| shift(values).map(Value::Timestamp))
        }
        (Is(Time), Add | Subtract, Interval) => Typed::call(Time, [left, right], move |values| {
            let ns = Some(shift(values)?).filter(|ns| (0..DAY_NS).contains(ns));
            ns.map(Value::Time).ok_or_else(|| out_of_range("a time of the same day"))
        }),
        (Is(Date), Subtract, Is(Date)) => {
            Typed::call(Bigint, [left, right], move |values| shift(values).map(Value::Bigint))
        }
        (Is(Timestamp), Subtract, Is(Timestamp))
        | (Is(Time), Subtract, Is(Time))
        | (Interval, Add | Subtract, Interval) => {
            Typed::call(Interval, [left, right], move |values| shift(values).map(Value::Bigint))
        }
        (Is(Bigint | Decimal), Multiply, Interval) => Typed::call(Interval, [left, right], move |values| {
            let ns = Multiply.apply(&values[0], &values[1])?.as_decimal().and_then(|ns| ns.to_i64());
            ns.map(Value::Bigint)
                .ok_or_else(|| out_of_range("a whole number of nanoseconds that fits an interval"))
        }),
        _ => return None,
    })
}
