//! Functions on times. Local dates and times are those of the column's `zone`.

use feedlog_model::config::{Column, Unit};
use jiff::fmt::strtime;
use sqlparser::ast;

use super::functions::Resolved;
use super::operators::ticks;
use super::types::Checked;
use super::{Expr, Ty, Typed};
use crate::fault::{Fault, Reason};
use crate::read::{Reader, Zone, civil_date, days_since_1970, out_of_time_range, weekday_from_monday};
use crate::value::{DAY_NS, SECOND_NS};
use crate::{Decimal, Type, Value};

pub(super) const NAMES: [&str; 8] =
    ["date_trunc", "date_part", "strftime", "strptime", "to_timestamp", "epoch", "epoch_ms", "epoch_ns"];

const HOUR_NS: i64 = 3600 * SECOND_NS;

/// The nanoseconds of a unit whose length is fixed.
fn unit_ns(unit: &str) -> Option<i64> {
    Some(match unit.to_lowercase().trim_end_matches('s') {
        "nanosecond" => 1,
        "microsecond" => 1_000,
        "millisecond" => 1_000_000,
        "second" => SECOND_NS,
        "minute" => 60 * SECOND_NS,
        "hour" => HOUR_NS,
        "day" => DAY_NS,
        "week" => 7 * DAY_NS,
        _ => return None,
    })
}

/// `INTERVAL '90 minutes'`, `INTERVAL '1.5' HOUR` or `INTERVAL 1 DAY`.
pub(super) fn interval(interval: &ast::Interval) -> Checked {
    let unit = interval.leading_field.as_ref().map(ToString::to_string).unwrap_or_default();
    let text = format!("{} {unit}", interval.value.to_string().trim_matches('\''));
    let ns = match text.split_whitespace().collect::<Vec<_>>()[..] {
        [count, unit] if interval.last_field.is_none() => count
            .parse::<Decimal>()
            .ok()
            .zip(unit_ns(unit))
            .and_then(|(count, ns)| count.mul(&ns.into()).ok()?.to_i64()),
        _ => None,
    };
    let how = "write a number and a unit from nanoseconds to weeks, like INTERVAL '90 minutes'";
    let ns = ns.ok_or_else(|| format!("`{interval}` is not supported; {how}"))?;
    Ok(Typed::new(Expr::Constant(Value::Bigint(ns)), Ty::Interval))
}

pub(super) fn call(name: &str, types: &[Ty], mut operands: Vec<Typed>, zone: &Zone) -> Resolved {
    use Ty::{Interval, Is};
    use Type::{Bigint, Date, Decimal as Exact, Text, Time, Timestamp};
    let zone = zone.clone();
    let timestamp = |operand: Typed| operand.cast(Reader::new(Timestamp, zone.clone()), false).ok();
    let read = |operand: Typed, column| {
        let reader = Reader::of_column(Timestamp, zone.clone(), &column).map_err(|(_, why)| why)?;
        operand.cast(reader, false)
    };
    match (name, types) {
        ("to_timestamp", [Is(Bigint | Exact)]) => {
            Some(read(operands.pop()?, Column { unit: Some(Unit::S), ..Column::default() }))
        }
        ("strptime", [Is(Text), Is(Text)]) => {
            let format = Some(operands.pop()?.literal_text()?.to_owned());
            Some(read(operands.pop()?, Column { format, ..Column::default() }))
        }
        ("strftime", [Is(Timestamp | Date), Is(Text)]) => {
            let format = operands.pop()?.literal_text()?.to_owned();
            let rules = zone.rules();
            let write =
                move |ns| strtime::format(&format, &Zone::timestamp(ns).to_zoned_datetime(rules.clone()));
            if let Err(error) = write(0) {
                return Some(Err(error.to_string()));
            }
            Some(Ok(Typed::call(Text, [timestamp(operands.pop()?)?], move |values| {
                write(ticks(&values[0]))
                    .map(Value::from)
                    .map_err(|error| Fault::new(Reason::BadValue, error.to_string()))
            })))
        }
        ("epoch" | "epoch_ms" | "epoch_ns", [ty @ (Is(Timestamp | Date | Time) | Interval)]) => {
            let operand = if *ty == Is(Date) { timestamp(operands.pop()?)? } else { operands.pop()? };
            let divisor = if name == "epoch_ms" { 1_000_000 } else { 1 };
            Some(Ok(match name {
                "epoch" => Typed::call(Exact, [operand], |values| {
                    Ok(Decimal::new(ticks(&values[0]).into(), 9).normalized().into())
                }),
                _ => Typed::call(Bigint, [operand], move |values| {
                    Ok(ticks(&values[0]).div_euclid(divisor).into())
                }),
            }))
        }
        ("date_trunc", [Is(Text), Is(Timestamp | Date)]) => {
            let operand = timestamp(operands.pop()?)?;
            Some(truncate(&operands[0].literal_text()?.to_lowercase(), operand, zone))
        }
        ("date_part", [Is(Text), Is(Timestamp | Date | Time)]) => {
            let operand = operands.pop()?;
            Some(part(&operands[0].literal_text()?.to_lowercase(), operand, zone))
        }
        _ => None,
    }
}

fn truncate(unit: &str, operand: Typed, zone: Zone) -> Checked {
    if let Some(step @ ..=HOUR_NS) = unit_ns(unit) {
        return Ok(Typed::call(Type::Timestamp, [operand], move |values| {
            let ns = ticks(&values[0]);
            ns.checked_sub(zone.local(ns).1 % step).map(Value::Timestamp).ok_or_else(out_of_time_range)
        }));
    }
    let first_day: fn(i32) -> Option<i32> = match unit {
        "day" => Some,
        "week" => |days| Some(days - weekday_from_monday(days)),
        "month" => |days| Some(days_since_1970(civil_date(days)?.first_of_month())),
        "year" => |days| Some(days_since_1970(civil_date(days)?.first_of_year())),
        _ => return Err(format!("`{unit}` is not a unit from millisecond to year")),
    };
    Ok(Typed::call(Type::Timestamp, [operand], move |values| {
        let days = first_day(zone.local(ticks(&values[0])).0).ok_or_else(out_of_time_range)?;
        zone.instant(days, 0).map(Value::Timestamp)
    }))
}

fn part(unit: &str, operand: Typed, zone: Zone) -> Checked {
    let has_date = operand.ty != Ty::Is(Type::Time);
    let pick: fn(i32, i64) -> Option<i64> = match unit {
        "year" if has_date => |days, _| Some(civil_date(days)?.year().into()),
        "month" if has_date => |days, _| Some(civil_date(days)?.month().into()),
        "day" if has_date => |days, _| Some(civil_date(days)?.day().into()),
        "dow" if has_date => |days, _| Some(((weekday_from_monday(days) + 1) % 7).into()),
        "hour" => |_, ns| Some(ns / HOUR_NS),
        "minute" => |_, ns| Some(ns / SECOND_NS / 60 % 60),
        "second" => |_, ns| Some(ns / SECOND_NS % 60),
        _ => {
            let units = "year, month, day and dow of a date, or hour, minute and second";
            return Err(format!("`{unit}` is not a part of a {}; there are {units}", operand.ty));
        }
    };
    Ok(Typed::call(Type::Bigint, [operand], move |values| {
        let (days, ns) = match values[0] {
            Value::Timestamp(ns) => zone.local(ns),
            Value::Date(days) => (days, 0),
            ref time => (0, ticks(time)),
        };
        Ok(pick(days, ns).into())
    }))
}
