//! The list of functions, and those on numbers and on any type.

use std::cmp::Ordering;

use feedlog_model::problem::suggest;
use sqlparser::ast::BinaryOperator;

use super::operators::{self, Arithmetic, finite};
use super::types::{Checked, unify};
use super::{Expr, Settings, Ty, Typed, text_functions, time_functions};
use crate::{Decimal, Fault, MAX_DIGITS, Rounding, Type, Value};

/// How each function is called, as errors show it. Brackets mark what may be left out.
const USAGES: [&str; 44] = [
    "coalesce(value, ...)",
    "ifnull(value, other)",
    "nullif(value, unwanted)",
    "if(condition, then, otherwise)",
    "least(value, ...)",
    "greatest(value, ...)",
    "abs(number)",
    "sign(number)",
    "mod(number, number)",
    "round(number[, bigint])",
    "trunc(number[, bigint])",
    "floor(number[, bigint])",
    "ceil(number[, bigint])",
    "sqrt(number)",
    "ln(number)",
    "exp(number)",
    "power(number, number)",
    "lower(text)",
    "upper(text)",
    "length(text)",
    "trim(text[, text])",
    "ltrim(text[, text])",
    "rtrim(text[, text])",
    "left(text, bigint)",
    "right(text, bigint)",
    "substring(text, bigint[, bigint])",
    "strpos(text, text)",
    "replace(text, text, text)",
    "split_part(text, text, bigint)",
    "starts_with(text, text)",
    "ends_with(text, text)",
    "contains(text, text)",
    "concat(value, ...)",
    "regexp_extract(text, 'pattern'[, group])",
    "regexp_matches(text, 'pattern')",
    "regexp_replace(text, 'pattern', 'replacement'[, 'g'])",
    "date_trunc('unit', timestamp)",
    "date_part('unit', timestamp)",
    "strftime(timestamp, 'format')",
    "strptime(text, 'format')",
    "to_timestamp(seconds)",
    "epoch(timestamp or interval)",
    "epoch_ms(timestamp or interval)",
    "epoch_ns(timestamp or interval)",
];

/// A function's answer to its arguments: `None` if they do not fit, or it is not this module's.
pub(super) type Resolved = Option<Checked>;

pub(super) fn call(name: &str, operands: Vec<Typed>, settings: &Settings) -> Checked {
    let names = USAGES.map(|usage| usage.split('(').next().unwrap_or(usage));
    let Some(known) = names.iter().position(|known| *known == name) else {
        return Err(format!("there is no function `{name}`; {}", suggest(name, names)));
    };
    let types: Vec<Ty> = operands.iter().map(|operand| operand.ty).collect();
    let resolved = if time_functions::NAMES.contains(&name) {
        time_functions::call(name, &types, operands, &settings.zone)
    } else if types.first() == Some(&Ty::Is(Type::Text)) && !is_general(name) {
        text_functions::call(name, &types, operands)
    } else {
        general(name, &types, operands, settings)
    };
    resolved.unwrap_or_else(|| {
        let given: Vec<String> = types.iter().map(Ty::to_string).collect();
        Err(format!("the call is {}, and this is {name}({})", USAGES[known], given.join(", ")))
    })
}

fn is_general(name: &str) -> bool {
    matches!(name, "coalesce" | "ifnull" | "least" | "greatest" | "concat")
}

fn general(name: &str, types: &[Ty], operands: Vec<Typed>, settings: &Settings) -> Resolved {
    use Ty::Is;
    use Type::{Bigint, Decimal, Double};
    let zero = Value::Bigint(0);
    Some(Ok(match (name, types) {
        ("coalesce", [_, ..]) | ("ifnull", [_, _]) => {
            return Some(
                unify(operands, &settings.zone).map(|(all, ty)| Typed::new(Expr::Coalesce(all), ty)),
            );
        }
        ("least" | "greatest", [_, ..]) => {
            let wanted = if name == "least" { Ordering::Less } else { Ordering::Greater };
            let unified = unify(operands, &settings.zone);
            return Some(unified.map(|(all, ty)| Typed::new(Expr::Extreme(wanted, all), ty)));
        }
        ("concat", [_, ..]) => {
            let or_empty = |operand: Typed| Expr::Coalesce(vec![operand.expr, Expr::Constant("".into())]);
            text_functions::join(
                operands.into_iter().map(|operand| Typed::new(or_empty(operand), Type::Text)).collect(),
            )
        }
        ("mod", [_, _]) => {
            let [left, right] = operands.try_into().ok()?;
            return Some(operators::binary(left, &BinaryOperator::Modulo, right, settings));
        }
        ("abs", [Is(ty @ (Bigint | Decimal | Double))]) => {
            Typed::call(*ty, operands, move |values| match &values[0] {
                Value::Double(number) => Ok(Value::Double(number.abs())),
                number if *number < zero => Arithmetic::Subtract.apply(&zero, number),
                number => Ok(number.clone()),
            })
        }
        ("sign", [Is(ty @ (Bigint | Decimal | Double))]) => {
            let zero = if *ty == Double { Value::Double(0.0) } else { zero };
            Typed::call(Bigint, operands, move |values| Ok(Value::Bigint(values[0].cmp(&zero) as i64)))
        }
        (
            "round" | "trunc" | "floor" | "ceil",
            [Is(ty @ (Bigint | Decimal | Double))] | [Is(ty @ (Bigint | Decimal | Double)), Is(Bigint)],
        ) => {
            let rounding = match name {
                "round" => Rounding::HalfUp,
                "trunc" => Rounding::Down,
                "floor" => Rounding::Floor,
                _ => Rounding::Ceiling,
            };
            Typed::call(*ty, operands, move |values| round(values, rounding))
        }
        ("sqrt" | "ln" | "exp", [Is(Bigint | Decimal | Double)]) => {
            let function = match name {
                "sqrt" => f64::sqrt,
                "ln" => f64::ln,
                _ => f64::exp,
            };
            Typed::call(Double, operands, move |values| finite(function(double(&values[0]))))
        }
        ("power", [Is(Bigint | Decimal | Double), Is(Bigint | Decimal | Double)]) => {
            Typed::call(Double, operands, |values| finite(double(&values[0]).powf(double(&values[1]))))
        }
        _ => return None,
    }))
}

fn double(value: &Value<'_>) -> f64 {
    value.as_f64().unwrap_or(f64::NAN)
}

/// A double is rounded by its shortest decimal spelling, so that 2.675 gives 2.68, as it reads.
fn round(values: &[Value<'_>], rounding: Rounding) -> Result<Value<'static>, Fault> {
    let most = i64::from(MAX_DIGITS);
    let places = values.get(1).and_then(Value::as_i64).unwrap_or(0).clamp(-most, most) as i32;
    let exact = values[0].as_decimal().map_or_else(|| values[0].to_string().parse::<Decimal>(), Ok)?;
    let rounded = exact.round(places, rounding)?;
    match values[0] {
        Value::Bigint(_) => rounded.to_i64().map(Value::Bigint).ok_or_else(operators::bigint_overflow),
        Value::Double(_) => finite(rounded.to_f64()),
        _ => Ok(Value::Decimal(rounded)),
    }
}
