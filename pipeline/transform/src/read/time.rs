//! Timestamps, dates and times of day: from counts, from a `format`, or from a plain spelling.
//!
//! A count needs its unit, a local time must name exactly one instant, and no digit is dropped.

use feedlog_model::config::Unit;
use jiff::fmt::strtime;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use jiff::{Timestamp, civil};

use super::spelling::{self, Spelled};
use super::{Reader, number};
use crate::fault::{Fault, Reason};
use crate::value::{DAY_NS, SECOND_NS};
use crate::{Decimal, Type, Value};

/// A date of this century, counted in a coarser unit than the declared one, lands before this.
const EARLY_1970_NS: i64 = 60 * DAY_NS;

/// Where local times are local. The default is UTC.
#[derive(Debug, Clone, Default)]
pub(crate) struct Zone(Option<TimeZone>);

impl Zone {
    pub const UTC: Self = Self(None);

    pub fn parse(text: Option<&str>) -> Result<Self, String> {
        let Some(text) = text else { return Ok(Self::default()) };
        let zone = match spelling::offset(text) {
            Some(seconds) => Offset::from_seconds(seconds).map(TimeZone::fixed),
            None => TimeZone::get(text),
        };
        let unknown =
            |_| format!("`{text}` is not a known time zone; write it like America/New_York or \"+05:30\"");
        zone.map(|zone| Self(Some(zone))).map_err(unknown)
    }

    pub fn rules(&self) -> TimeZone {
        self.0.clone().unwrap_or(TimeZone::UTC)
    }

    /// The instant at which clocks here show this date and time.
    pub fn instant(&self, days: i32, ns_since_midnight: i64) -> Result<i64, Fault> {
        let Some(zone) = &self.0 else { return at_offset(days, ns_since_midnight, 0) };
        let local = utc(at_offset(days, ns_since_midnight, 0)?);
        let what = match zone.to_ambiguous_timestamp(local).offset() {
            AmbiguousOffset::Unambiguous { offset } => {
                return at_offset(days, ns_since_midnight, offset.seconds());
            }
            AmbiguousOffset::Gap { .. } => "never happens",
            AmbiguousOffset::Fold { .. } => "happens twice",
        };
        let name = zone.iana_name().unwrap_or("this zone");
        let why =
            "because of daylight saving, so it is ambiguous; give the time an offset, or `zone` a fixed one";
        Err(Fault::new(Reason::Ambiguous, format!("{local} {what} in {name} {why}")))
    }

    /// The date and time that clocks here show at an instant.
    pub fn local(&self, ns: i64) -> (i32, i64) {
        let offset = self.0.as_ref().map_or(0, |zone| zone.to_offset(Self::timestamp(ns)).seconds());
        let time = ns.rem_euclid(DAY_NS) + i64::from(offset) * SECOND_NS;
        ((ns.div_euclid(DAY_NS) + time.div_euclid(DAY_NS)) as i32, time.rem_euclid(DAY_NS))
    }

    pub fn timestamp(ns: i64) -> Timestamp {
        Timestamp::from_nanosecond(ns.into()).expect("jiff's years span those of 64-bit nanoseconds")
    }
}

fn utc(ns: i64) -> civil::DateTime {
    Offset::UTC.to_datetime(Zone::timestamp(ns))
}

#[inline]
pub(crate) fn days_since_1970(date: civil::Date) -> i32 {
    (date.duration_since(civil::date(1970, 1, 1)).as_secs() / 86_400) as i32
}

pub(crate) fn civil_date(days: i32) -> Option<civil::Date> {
    Timestamp::from_second(i64::from(days) * 86_400)
        .ok()
        .map(|midnight| Offset::UTC.to_datetime(midnight).date())
}

/// 0 for a Monday, up to 6. The first day of 1970 was a Thursday.
pub(crate) fn weekday_from_monday(days: i32) -> i32 {
    (days + 3).rem_euclid(7)
}

fn ns_since_midnight(time: civil::Time) -> i64 {
    time.duration_since(civil::Time::midnight()).as_nanos() as i64
}

pub(crate) fn out_of_time_range() -> Fault {
    Fault::new(Reason::OutOfRange, "a timestamp must lie between the years 1678 and 2261")
}

#[inline]
fn at_offset(days: i32, ns_since_midnight: i64, offset_seconds: i32) -> Result<i64, Fault> {
    let seconds = i128::from(days) * 86_400 - i128::from(offset_seconds);
    (seconds * i128::from(SECOND_NS) + i128::from(ns_since_midnight))
        .try_into()
        .map_err(|_| out_of_time_range())
}

pub(super) fn check_format(format: &str) -> Result<(), String> {
    if !format.contains('%') {
        return Err(format!("`{format}` is not a strftime pattern; write it like \"%d/%m/%Y %H:%M:%S\""));
    }
    let sample = Timestamp::UNIX_EPOCH.to_zoned_datetime(TimeZone::UTC);
    strtime::format(format, &sample).map(drop).map_err(|error| format!("`{format}` cannot be used: {error}"))
}

/// A whole count, or RFC 3339 in UTC, where nothing about it calls for an error.
#[inline]
pub(super) fn usual_timestamp(text: &[u8], reader: &Reader) -> Option<i64> {
    if let Some(unit) = reader.unit {
        // Nanoseconds of this century have one digit more than always fits.
        let (last, leading) = text.split_last().filter(|(last, _)| last.is_ascii_digit())?;
        let count = number::short_integer(leading)?.checked_mul(10)?.checked_add((last - b'0').into())?;
        return count.checked_mul(10_i64.pow(digits_and_name(unit).0)).filter(|ns| *ns >= EARLY_1970_NS);
    }
    let ([year, month, day], ns) = spelling::rfc_3339_utc(text).filter(|_| reader.format.is_none())?;
    let date = civil::Date::new(year as i16, month as i8, day as i8).ok()?;
    i64::from(days_since_1970(date)).checked_mul(DAY_NS)?.checked_add(ns)
}

#[inline]
fn digits_and_name(unit: Unit) -> (u32, &'static str) {
    match unit {
        Unit::S => (9, "s"),
        Unit::Ms => (6, "ms"),
        Unit::Us => (3, "us"),
        Unit::Ns => (0, "ns"),
    }
}

pub(super) fn read(
    text: &str,
    reader: &Reader,
    decimal_comma: Option<bool>,
) -> Result<Value<'static>, Fault> {
    if let Some(unit) = reader.unit
        && let Some(count) = count(text, decimal_comma)
    {
        return counted(text, &count, unit, reader);
    }
    let spelled = match &reader.format {
        Some(format) => formatted(text, format, reader.ty)?,
        None => spelling::parse(text)
            // Eight digits may be a date, and six a time, but as a timestamp either may as well be a count.
            .filter(|spelled| {
                reader.ty != Type::Timestamp
                    || text.len() > 8
                    || (spelled.date.is_some() && count(text, None).is_none())
            })
            .filter(|_| reader.ty != Type::Time || count(text, decimal_comma).is_none())
            .ok_or_else(|| unreadable(text, reader.ty))?,
    };
    let fault = |reason, complaint| Fault::about(reason, text, complaint);
    if spelled.too_fine {
        return Err(fault(Reason::OutOfRange, "is finer than a nanosecond"));
    }
    let days = |[year, month, day]: [u32; 3]| match civil::Date::new(year as i16, month as i8, day as i8) {
        Ok(date) if year >= 1000 => Ok(days_since_1970(date)),
        Ok(_) => Err(fault(Reason::OutOfRange, "is before the year 1000; a format reads two digits with %y")),
        Err(_) => Err(fault(Reason::BadValue, "is not a day of the calendar")),
    };
    match (reader.ty, spelled.date, spelled.ns_since_midnight, spelled.offset_seconds) {
        (Type::Timestamp, Some(date), time, offset) => {
            let (days, time) = (days(date)?, time.unwrap_or(0));
            let ns = offset
                .map_or_else(|| reader.zone.instant(days, time), |offset| at_offset(days, time, offset));
            ns.map(Value::Timestamp)
        }
        (Type::Date, Some(date), None | Some(0), _) => days(date).map(Value::Date),
        (Type::Date, Some(_), ..) => {
            Err(fault(Reason::OutOfRange, "has a time of day; make the column a timestamp"))
        }
        (Type::Time, None, Some(time), None | Some(0)) => Ok(Value::Time(time)),
        (Type::Time, ..) => {
            Err(fault(Reason::BadValue, "is not a time of day alone, without date or offset"))
        }
        _ => Err(fault(
            Reason::BadValue,
            "has no date; read it as a `time`, and add a date to it in an `expr`",
        )),
    }
}

#[inline]
fn count(text: &str, decimal_comma: Option<bool>) -> Option<Decimal> {
    if let Some(count) = number::short_integer(text.as_bytes()) {
        return Some(count.into());
    }
    if decimal_comma == Some(true) { text.replace(',', ".").parse().ok() } else { text.parse().ok() }
}

fn counted(text: &str, count: &Decimal, unit: Unit, reader: &Reader) -> Result<Value<'static>, Fault> {
    let (digits, name) = digits_and_name(unit);
    let fault = |what| Fault::about(Reason::OutOfRange, text, format_args!("in {name} {what}; check `unit`"));
    let ns = match count.unscaled_at(digits).map(i64::try_from) {
        Some(Ok(ns)) => ns,
        None if count.normalized().scale() > digits => return Err(fault("is finer than a nanosecond")),
        _ => return Err(fault("is not a time between the years 1678 and 2261")),
    };
    let looks_coarser = || ns < EARLY_1970_NS && *count >= Decimal::from(946_684_800);
    match reader.ty {
        Type::Time if (0..DAY_NS).contains(&ns) => Ok(Value::Time(ns)),
        Type::Time => Err(fault("is not a time of day")),
        _ if looks_coarser() => Err(fault("is early in 1970, so it probably counts in another unit")),
        Type::Date => match reader.zone.local(ns) {
            (days, 0) => Ok(Value::Date(days)),
            _ => Err(fault("is not a midnight, so the column should be a timestamp")),
        },
        _ => Ok(Value::Timestamp(ns)),
    }
}

fn formatted(text: &str, format: &str, ty: Type) -> Result<Spelled, Fault> {
    let parse = || {
        let parts = strtime::parse(format, text)?;
        let (local, offset_seconds) = if parts.timestamp().is_some() || parts.iana_time_zone().is_some() {
            (
                Some(Offset::UTC.to_datetime(
                    parts.to_timestamp().or_else(|_| parts.to_zoned_datetime().map(|at| at.timestamp()))?,
                )),
                Some(0),
            )
        } else {
            (None, parts.offset().map(Offset::seconds))
        };
        let (date, time) = match local {
            Some(local) => (Some(local.date()), Some(local.time())),
            None if ty == Type::Time => (None, Some(parts.to_time()?)),
            None => (Some(parts.to_date()?), parts.hour().map(|_| parts.to_time()).transpose()?),
        };
        let date = date.map(|date| [date.year().max(0) as u32, date.month() as u32, date.day() as u32]);
        Ok(Spelled { date, ns_since_midnight: time.map(ns_since_midnight), offset_seconds, too_fine: false })
    };
    parse().map_err(|error: jiff::Error| {
        let error = error.to_string();
        let cause: String = error.chars().take(200).filter(|c| !c.is_control()).collect();
        Fault::about(Reason::BadValue, text, format_args!("does not fit the format {format:?}: {cause}"))
    })
}

#[cold]
fn unreadable(text: &str, ty: Type) -> Fault {
    if text.parse::<Decimal>().is_ok() {
        let how =
            "is a bare number; say what it counts with `unit: s`, `ms`, `us` or `ns`, or give a `format`";
        Fault::about(Reason::Ambiguous, text, how)
    } else if let Some([day_first, month_first]) = spelling::day_or_month_first(text) {
        let how = format!("set `format: \"{day_first}\"` or `format: \"{month_first}\"` on the column");
        Fault::about(Reason::Ambiguous, text, format_args!("may have its day or its month first; {how}"))
    } else {
        Fault::about(
            Reason::BadValue,
            text,
            format_args!("is not a {ty} in a known spelling; give its `format`"),
        )
    }
}
