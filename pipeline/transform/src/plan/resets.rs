//! Which of a venue's counts a sequence number belongs to. The epoch is stored with coverage, and is
//! a function of the row alone, so that every processor and every replay agrees on it.

use feedlog_model::config::Resets;
use jiff::tz::Offset;
use xxhash_rust::xxh3::xxh3_64;

use crate::read::{Reader, WEEKDAYS, Zone, weekday_from_monday};
use crate::value::{DAY_NS, SECOND_NS};
use crate::{Type, Value};

#[derive(Debug, Default)]
pub(crate) enum Epochs {
    #[default]
    One,
    Column(usize),
    /// At a local time of each day, or of one day of the week, counted from Monday.
    Recurring {
        weekday: Option<i32>,
        ns_since_midnight: i64,
        zone: Zone,
    },
    /// Sorted.
    At(Vec<i64>),
}

impl Epochs {
    pub(super) fn compile(
        resets: &Resets,
        column: impl Fn(&str) -> Result<usize, String>,
    ) -> Result<Self, String> {
        let zone = Zone::parse(resets.zone.as_deref())?;
        let read = |ty, text: &str| match Reader::new(ty, zone.clone()).read(text) {
            Ok(Value::Time(ns) | Value::Timestamp(ns)) => Ok(ns),
            _ => Err(format!("`{text}` is not a {ty}")),
        };
        let recurring = |weekday, time| {
            Ok(Self::Recurring { weekday, ns_since_midnight: read(Type::Time, time)?, zone: zone.clone() })
        };
        match (&resets.daily, &resets.weekly, &resets.column, resets.at.as_slice()) {
            (Some(time), None, None, []) => recurring(None, time),
            (None, Some(text), None, []) => {
                let (day, time) = text.split_once(' ').unwrap_or((text, "00:00"));
                let weekday =
                    WEEKDAYS.iter().position(|name| day.len() >= 3 && name.starts_with(&day.to_lowercase()));
                let weekday = weekday.ok_or_else(|| format!("write `{text}` like \"sunday 17:00\""))?;
                recurring(Some(weekday as i32), time)
            }
            (None, None, Some(name), []) => column(name).map(Self::Column),
            (None, None, None, [_, ..]) => {
                let mut times =
                    resets.at.iter().map(|at| read(Type::Timestamp, at)).collect::<Result<Vec<_>, _>>()?;
                times.sort_unstable();
                Ok(Self::At(times))
            }
            _ => Err("give one of `daily`, `weekly`, `at` and `column`".into()),
        }
    }

    pub fn column(&self) -> Option<usize> {
        if let Self::Column(column) = self { Some(*column) } else { None }
    }

    #[inline]
    pub fn of(&self, row: &[Value<'_>], time_ns: i64) -> i64 {
        match self {
            Self::One => 0,
            Self::Column(column) => match &row[*column] {
                Value::Bigint(number) => *number,
                Value::Decimal(number) => xxh3_64(number.normalized().to_string().as_bytes()) as i64,
                Value::Text(text) => xxh3_64(text.as_bytes()) as i64,
                other => xxh3_64(other.to_string().as_bytes()) as i64,
            },
            Self::At(times) => {
                times[..times.partition_point(|at| *at <= time_ns)].last().map_or(0, |at| at / SECOND_NS)
            }
            Self::Recurring { weekday, ns_since_midnight, zone } => {
                let today = zone.local(time_ns).0;
                let days = (today - 7..=today)
                    .rev()
                    .filter(|day| weekday.is_none_or(|on| weekday_from_monday(*day) == on));
                // Where daylight saving skips or repeats the time, the reset is the later or the first one.
                let second = |day: i32| {
                    let local = i64::from(day).checked_mul(DAY_NS)?.checked_add(*ns_since_midnight)?;
                    zone.rules()
                        .to_timestamp(Offset::UTC.to_datetime(Zone::timestamp(local)))
                        .ok()
                        .map(|at| at.as_second())
                };
                days.filter_map(second).find(|reset| *reset <= time_ns.div_euclid(SECOND_NS)).unwrap_or(0)
            }
        }
    }
}
