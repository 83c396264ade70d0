//! Functions on text. Positions count characters from 1, and a part of a message stays borrowed.

use std::borrow::Cow;

use regex::{Regex, RegexBuilder};

use super::functions::Resolved;
use super::types::Checked;
use super::{Expr, Ty, Typed};
use crate::{Type, Value};

pub(super) fn call(name: &str, types: &[Ty], operands: Vec<Typed>) -> Resolved {
    use Ty::Is;
    use Type::{Bigint, Boolean, Text};
    let test = |operands, test: fn(&str, &str) -> bool| {
        Typed::call(Boolean, operands, move |values| Ok(test(text(values, 0), text(values, 1)).into()))
    };
    Some(Ok(match (name, &types[1..]) {
        ("lower", []) => Typed::call(Text, operands, |values| Ok(text(values, 0).to_lowercase().into())),
        ("upper", []) => Typed::call(Text, operands, |values| Ok(text(values, 0).to_uppercase().into())),
        ("length", []) => Typed::call(Bigint, operands, |values| Ok(length(text(values, 0)).into())),
        ("trim" | "ltrim" | "rtrim", [] | [Is(Text)]) => {
            let (start, end) = (name != "rtrim", name != "ltrim");
            part(operands, move |whole, values| {
                let cut =
                    |c: char| if values.len() == 1 { c.is_whitespace() } else { text(values, 1).contains(c) };
                let rest = if start { whole.trim_start_matches(cut) } else { whole };
                Some(if end { rest.trim_end_matches(cut) } else { rest })
            })
        }
        ("left", [Is(Bigint)]) => part(operands, |whole, values| {
            let count = number(values, 1);
            Some(characters(whole, 0, if count < 0 { length(whole) + count } else { count }))
        }),
        ("right", [Is(Bigint)]) => part(operands, |whole, values| {
            let count = number(values, 1);
            Some(characters(
                whole,
                if count < 0 { count.saturating_neg() } else { length(whole) - count },
                i64::MAX,
            ))
        }),
        ("substring", [Is(Bigint)] | [Is(Bigint), Is(Bigint)]) => part(operands, |whole, values| {
            let start = number(values, 1).saturating_sub(1);
            let count = values.get(2).and_then(Value::as_i64);
            Some(characters(whole, start, count.map_or(i64::MAX, |count| start.saturating_add(count))))
        }),
        ("split_part", [Is(Text), Is(Bigint)]) => part(operands, |whole, values| match number(values, 2) {
            0 => None,
            nth @ 1.. => whole.split(text(values, 1)).nth(nth as usize - 1),
            nth => whole.rsplit(text(values, 1)).nth(nth.unsigned_abs() as usize - 1),
        }),
        ("strpos", [Is(Text)]) => Typed::call(Bigint, operands, |values| {
            let whole = text(values, 0);
            Ok(whole.find(text(values, 1)).map_or(0, |at| length(&whole[..at]) + 1).into())
        }),
        ("replace", [Is(Text), Is(Text)]) => Typed::call(Text, operands, |values| match text(values, 1) {
            "" => Ok(values[0].clone()),
            old => Ok(text(values, 0).replace(old, text(values, 2)).into()),
        }),
        ("starts_with", [Is(Text)]) => test(operands, |whole, start| whole.starts_with(start)),
        ("ends_with", [Is(Text)]) => test(operands, |whole, end| whole.ends_with(end)),
        ("contains", [Is(Text)]) => test(operands, |whole, inner| whole.contains(inner)),
        ("regexp_extract" | "regexp_matches" | "regexp_replace", [Is(Text), ..]) => {
            return match Regex::new(operands[1].literal_text()?) {
                Ok(regex) => with_regex(name, regex, operands),
                Err(error) => Some(Err(error.to_string())),
            };
        }
        _ => return None,
    }))
}

fn with_regex(name: &str, regex: Regex, mut operands: Vec<Typed>) -> Resolved {
    let mut settings = Vec::new();
    for operand in operands.drain(1..).skip(1) {
        let Expr::Constant(value) = operand.expr else { return None };
        settings.push(value);
    }
    Some(Ok(match (name, settings.as_slice()) {
        ("regexp_matches", []) => matching(regex, operands),
        ("regexp_extract", [] | [Value::Bigint(_)]) => {
            let groups = regex.captures_len() as i64 - 1;
            let group = settings.first().and_then(Value::as_i64).unwrap_or(groups.min(1));
            if !(0..=groups).contains(&group) {
                return Some(Err(format!("the pattern has no group {group}")));
            }
            part(operands, move |whole, _| Some(regex.captures(whole)?.get(group as usize)?.as_str()))
        }
        ("regexp_replace", [Value::Text(new), flags @ ..]) if flags.is_empty() || flags == ["g".into()] => {
            // SQL writes a group as `\1`, and the library as `${1}`.
            let new = (0..10)
                .fold(new.replace('$', "$$"), |new, n| new.replace(&format!("\\{n}"), &format!("${{{n}}}")));
            let limit = usize::from(flags.is_empty());
            Typed::call(Type::Text, operands, move |values| {
                Ok(regex.replacen(text(values, 0), limit, &new).into_owned().into())
            })
        }
        _ => return None,
    }))
}

/// `LIKE`: the operands are the text, the pattern and an optional escape character.
pub(super) fn like(mut operands: Vec<Typed>, any_case: bool) -> Checked {
    let (Ty::Is(Type::Text), Some(pattern)) = (operands[0].ty, operands[1].literal_text()) else {
        return Err("LIKE takes text and a pattern in quotes".into());
    };
    let escape = operands.get(2).and_then(Typed::literal_text).and_then(|escape| escape.chars().next());
    let literally = |c: char| regex::escape(c.encode_utf8(&mut [0; 4]));
    let (mut regex, mut pattern) = (String::from("(?s)^"), pattern.chars());
    while let Some(c) = pattern.next() {
        regex += &match c {
            _ if Some(c) == escape => literally(pattern.next().unwrap_or(c)),
            '%' => ".*".into(),
            '_' => ".".into(),
            _ => literally(c),
        };
    }
    let regex = RegexBuilder::new(&(regex + "$")).case_insensitive(any_case).build();
    operands.truncate(1);
    Ok(matching(regex.map_err(|error| error.to_string())?, operands))
}

fn matching(regex: Regex, operands: Vec<Typed>) -> Typed {
    Typed::call(Type::Boolean, operands, move |values| Ok(regex.is_match(text(values, 0)).into()))
}

/// The text of all operands, one after another.
pub(super) fn join(operands: Vec<Typed>) -> Typed {
    Typed::call(Type::Text, operands, |values| {
        let mut joined = Vec::with_capacity(32);
        values.iter().for_each(|value| value.write_text(&mut joined));
        Ok(String::from_utf8(joined).unwrap_or_default().into())
    })
}

/// A function that picks a part of its first argument, or gives null.
fn part(
    operands: Vec<Typed>,
    pick: impl for<'t> Fn(&'t str, &[Value<'_>]) -> Option<&'t str> + Send + Sync + 'static,
) -> Typed {
    Typed::call(Type::Text, operands, move |values| match &values[0] {
        Value::Text(Cow::Borrowed(whole)) => Ok(pick(whole, values).into()),
        _ => Ok(pick(text(values, 0), values).map(str::to_owned).into()),
    })
}

pub(super) fn text<'v>(values: &'v [Value<'_>], position: usize) -> &'v str {
    values[position].as_str().unwrap_or_default()
}

fn number(values: &[Value<'_>], position: usize) -> i64 {
    values[position].as_i64().unwrap_or_default()
}

fn length(text: &str) -> i64 {
    text.chars().count() as i64
}

/// The characters from `start` up to `end`, counted from 0 and cut to those that exist.
fn characters(text: &str, start: i64, end: i64) -> &str {
    let offset =
        |position: i64| text.char_indices().nth(position.max(0) as usize).map_or(text.len(), |(at, _)| at);
    &text[offset(start)..offset(end.max(start))]
}
