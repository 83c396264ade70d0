//! SQL expressions over a row's columns: parsed by `sqlparser`, type-checked once, then evaluated.
//!
//! Null follows SQL: it spreads through operators and functions, and `AND` and `OR` have three values.

mod compile;
mod functions;
mod operators;
mod text_functions;
mod time_functions;
mod types;

use std::cmp::Ordering;

use smallvec::SmallVec;

pub(crate) use compile::{Columns, Settings, compile};
pub(crate) use types::{Ty, Typed};

use crate::{Fault, Value};

/// The body of a function. It is not called if an argument is null.
type Function = Box<dyn for<'a> Fn(&[Value<'a>]) -> Result<Value<'a>, Fault> + Send + Sync>;

pub(crate) enum Expr {
    Column(usize),
    Constant(Value<'static>),
    Arithmetic(operators::Arithmetic, Box<[Expr; 2]>),
    /// Whether it holds when the left side is less, equal and greater.
    Compare([bool; 3], Box<[Expr; 2]>),
    /// `AND`, which a false side decides, or `OR`, which a true one does.
    Logic {
        decided_by: bool,
        sides: Box<[Expr; 2]>,
    },
    IsNull(Box<Expr>),
    /// The tested value, and then the list.
    In(Vec<Expr>),
    Case {
        arms: Vec<(Expr, Expr)>,
        otherwise: Box<Expr>,
    },
    Coalesce(Vec<Expr>),
    /// The least or the greatest of the values that are not null.
    Extreme(Ordering, Vec<Expr>),
    Call(Function, Vec<Expr>),
}

impl Expr {
    pub fn eval<'a>(&'a self, row: &[Value<'a>]) -> Result<Value<'a>, Fault> {
        Ok(match self {
            Self::Column(column) => row[*column].clone(),
            Self::Constant(value) => value.borrowed(),
            Self::Arithmetic(operator, sides) => return with_both(sides, row, |l, r| operator.apply(l, r)),
            Self::Compare(holds, sides) => {
                return with_both(sides, row, |l, r| {
                    Ok(Value::Boolean(holds[(l.cmp(r) as i8 + 1) as usize]))
                });
            }
            Self::Logic { decided_by, sides } => {
                let left = sides[0].truth(row)?;
                let right = if left == Some(*decided_by) { left } else { sides[1].truth(row)? };
                if right == Some(*decided_by) { right.into() } else { left.and(right).into() }
            }
            Self::IsNull(operand) => Value::Boolean(operand.eval(row)?.is_null()),
            Self::In(operands) => {
                let tested = operands[0].eval(row)?;
                let mut unknown = tested.is_null();
                for candidate in &operands[1..] {
                    match candidate.eval(row)? {
                        Value::Null => unknown = true,
                        value if value.cmp(&tested) == Ordering::Equal => return Ok(Value::Boolean(true)),
                        _ => {}
                    }
                }
                (!unknown).then_some(false).into()
            }
            Self::Case { arms, otherwise } => {
                for (condition, result) in arms {
                    if condition.truth(row)? == Some(true) {
                        return result.eval(row);
                    }
                }
                return otherwise.eval(row);
            }
            Self::Coalesce(operands) => {
                let mut values = operands.iter().map(|operand| operand.eval(row));
                return values.find(|value| !matches!(value, Ok(Value::Null))).unwrap_or(Ok(Value::Null));
            }
            Self::Extreme(wanted, operands) => {
                let mut best = Value::Null;
                for operand in operands {
                    let value = operand.eval(row)?;
                    if best.is_null() || (!value.is_null() && value.cmp(&best) == *wanted) {
                        best = value;
                    }
                }
                best
            }
            Self::Call(function, operands) => {
                let mut arguments = SmallVec::<[Value<'a>; 3]>::new();
                for operand in operands {
                    match operand.eval(row)? {
                        Value::Null => return Ok(Value::Null),
                        value => arguments.push(value),
                    }
                }
                return function(&arguments);
            }
        })
    }

    /// The result of one operator on two bigints, unless it is null or an error.
    #[inline(always)]
    pub fn usual_bigint<'a>(&'a self, row: &[Value<'a>]) -> Option<i64> {
        let Self::Arithmetic(operator, sides) = self else { return None };
        operator.on_bigints(sides[0].in_place(row)?.as_i64()?, sides[1].in_place(row)?.as_i64()?)
    }

    #[inline]
    pub fn truth<'a>(&'a self, row: &[Value<'a>]) -> Result<Option<bool>, Fault> {
        Ok(if let Value::Boolean(truth) = self.eval(row)? { Some(truth) } else { None })
    }

    /// The value of a column or constant, which needs no copy.
    #[inline(always)]
    fn in_place<'r, 'a>(&'a self, row: &'r [Value<'a>]) -> Option<&'r Value<'a>> {
        match self {
            Self::Column(column) => Some(&row[*column]),
            Self::Constant(value) => Some(value),
            _ => None,
        }
    }
}

#[inline(always)]
fn with_both<'a>(
    [left, right]: &'a [Expr; 2],
    row: &[Value<'a>],
    operator: impl Fn(&Value<'a>, &Value<'a>) -> Result<Value<'a>, Fault>,
) -> Result<Value<'a>, Fault> {
    let apply = |left: &Value<'a>, right: &Value<'a>| {
        if left.is_null() || right.is_null() { Ok(Value::Null) } else { operator(left, right) }
    };
    match (left.in_place(row), right.in_place(row)) {
        (Some(left), Some(right)) => apply(left, right),
        _ => apply(&left.eval(row)?, &right.eval(row)?),
    }
}
