//! The types of expressions, and how operands are brought to a common one.

use std::fmt;

use super::Expr;
use crate::read::{Reader, Zone};
use crate::{Fault, Type, Value};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ty {
    /// A bare `NULL`, which fits any type.
    Null,
    /// A length of time, held as bigint nanoseconds. No column has this type.
    Interval,
    Is(Type),
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Null => "null",
            Self::Interval => "interval",
            Self::Is(ty) => ty.name(),
        })
    }
}

impl From<Type> for Ty {
    fn from(ty: Type) -> Self {
        Self::Is(ty)
    }
}

/// A checked expression. Its values are null or of its type.
pub(crate) struct Typed {
    pub expr: Expr,
    pub ty: Ty,
}

/// An expression, or what is wrong with it.
pub(super) type Checked = Result<Typed, String>;

impl Typed {
    pub(super) fn new(expr: Expr, ty: impl Into<Ty>) -> Self {
        Self { expr, ty: ty.into() }
    }

    pub(super) fn constant(value: Value<'static>) -> Self {
        Self { ty: value.ty().map_or(Ty::Null, Ty::Is), expr: Expr::Constant(value) }
    }

    pub(super) fn call(
        ty: impl Into<Ty>,
        operands: impl IntoIterator<Item = Typed>,
        function: impl for<'a> Fn(&[Value<'a>]) -> Result<Value<'a>, Fault> + Send + Sync + 'static,
    ) -> Self {
        Self::new(
            Expr::Call(Box::new(function), operands.into_iter().map(|operand| operand.expr).collect()),
            ty,
        )
    }

    pub(super) fn literal_text(&self) -> Option<&str> {
        if let Expr::Constant(value) = &self.expr { value.as_str() } else { None }
    }

    /// Converts to the reader's type. With `or_null`, a value that does not convert is null.
    pub fn cast(self, reader: Reader, or_null: bool) -> Checked {
        let to = reader.ty;
        match (self.ty, &self.expr) {
            (Ty::Null, _) => Ok(Self::new(self.expr, to)),
            (Ty::Is(from), _) if from == to => Ok(self),
            (Ty::Is(from), Expr::Constant(value)) if reader.converts_from(from) && !or_null => Ok(Self::new(
                Expr::Constant(reader.convert(value.clone()).map_err(|fault| fault.to_string())?),
                to,
            )),
            (Ty::Is(from), _) if reader.converts_from(from) => Ok(Self::call(to, [self], move |values| {
                reader
                    .convert(values[0].clone())
                    .or_else(|fault| if or_null { Ok(Value::Null) } else { Err(fault) })
            })),
            (Ty::Interval, _) => Err("an interval must become a number with `epoch` or `epoch_ms`".into()),
            (from, _) => Err(format!("a {from} cannot become a {to}")),
        }
    }

    pub fn boolean(self) -> Result<Expr, String> {
        match self.ty {
            Ty::Null | Ty::Is(Type::Boolean) => Ok(self.expr),
            other => Err(format!("a condition must be true or false, and this is a {other}")),
        }
    }
}

/// Brings operands to one type. Numbers widen, a date becomes a timestamp, and a quoted literal is
/// read as a time or UUID if the others are one.
pub(super) fn unify(operands: Vec<Typed>, zone: &Zone) -> Result<(Vec<Expr>, Ty), String> {
    use Type::{Bigint, Date, Decimal, Double, Text, Time, Timestamp, Uuid};
    let (literals, others): (Vec<_>, Vec<_>) =
        operands.iter().partition(|operand| operand.literal_text().is_some());
    let mut common = Ty::Null;
    for operand in others.into_iter().chain(literals) {
        common = match (common, operand.ty) {
            (Ty::Null, ty) | (ty, Ty::Null) => ty,
            (left, right) if left == right => left,
            (Ty::Is(Bigint | Decimal), Ty::Is(Bigint | Decimal)) => Ty::Is(Decimal),
            (Ty::Is(Bigint | Decimal | Double), Ty::Is(Bigint | Decimal | Double)) => Ty::Is(Double),
            (Ty::Is(Date | Timestamp), Ty::Is(Date | Timestamp)) => Ty::Is(Timestamp),
            (Ty::Is(Timestamp | Date | Time | Uuid), Ty::Is(Text)) if operand.literal_text().is_some() => {
                common
            }
            (left, right) => return Err(format!("a {left} and a {right} do not go together; use CAST")),
        };
    }
    let convert = |operand: Typed| match common {
        Ty::Is(ty) => operand.cast(Reader::new(ty, zone.clone()), false).map(|typed| typed.expr),
        Ty::Null | Ty::Interval => Ok(operand.expr),
    };
    Ok((operands.into_iter().map(convert).collect::<Result<_, _>>()?, common))
}
