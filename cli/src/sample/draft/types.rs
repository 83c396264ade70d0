//! Tells a column's type from its values. What needs no setting is tried with the transform's own reader.

use feedlog_transform::{Type, Value};
use jiff::fmt::strtime;

use super::names::has_word;

const TIME_WORDS: &str = "time timestamp ts t date datetime epoch at";
/// These may be whole throughout a sample and still have fractions later.
const AMOUNT_WORDS: &str =
    "price px size sz qty quantity amount volume vol bid ask open high low close fee rate";
/// From 1990 to 2100.
const LIKELY_SECONDS: std::ops::Range<f64> = 6.3e8..4.1e9;
const UNITS: [(&str, f64); 4] = [("s", 1.0), ("ms", 1e3), ("us", 1e6), ("ns", 1e9)];
const DATES: [&str; 6] = ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y", "%d-%b-%Y"];
const CLOCKS: [&str; 5] = ["", " %H:%M", " %H:%M:%S%.f", " %I:%M %p", " %I:%M:%S %p"];

pub struct Guess {
    pub ty: Type,
    /// A key of the column, with its value.
    pub setting: Option<(&'static str, String)>,
    /// The feed needs `decimal_comma`.
    pub decimal_comma: bool,
    pub doubt: Option<String>,
}

impl Guess {
    pub fn of(ty: Type) -> Self {
        Self { ty, setting: None, decimal_comma: false, doubt: None }
    }

    fn with(self, key: &'static str, value: impl Into<String>) -> Self {
        Self { setting: Some((key, value.into())), ..self }
    }

    pub fn doubting(self, doubt: impl Into<String>) -> Self {
        Self { doubt: Some(doubt.into()), ..self }
    }
}

pub const NO_ZONE: &str = "the times have no offset, so they are read as UTC; add `zone` if they are local";

/// `is_utc` says that the format itself puts times in UTC.
pub fn guess(name: &str, values: &[Option<&str>], is_utc: bool) -> Guess {
    let is_value = |text: &&str| !matches!(Value::parse(text, Type::Bigint), Ok(Value::Null));
    let mut values: Vec<&str> = values.iter().flatten().map(|text| text.trim()).filter(is_value).collect();
    values.dedup();
    if values.is_empty() {
        return Guess::of(Type::Text).doubting("the sample has no value to tell the type from");
    }
    let all = |holds: &dyn Fn(&str) -> bool| values.iter().all(|text| holds(text));
    let all_are = |ty| all(&|text| is(text, ty));
    let has_offset = |text: &str| {
        text.ends_with(['Z', 'z'])
            || text.ends_with("UTC")
            || text.ends_with("GMT")
            || text.split_once(':').is_some_and(|(_, clock)| clock.contains(['+', '-']))
    };
    if all(&|text| text.len() > 1) && all_are(Type::Boolean) {
        Guess::of(Type::Boolean)
    } else if all(&|text| text.contains('-')) && all_are(Type::Uuid) {
        Guess::of(Type::Uuid)
    } else if all(&|text| !text.contains(':'))
        && all_are(Type::Date)
        && (has_word(name, "date day") || !all_are(Type::Bigint))
    {
        Guess::of(Type::Date)
    } else if all_are(Type::Decimal) {
        number(name, &values)
    } else if all_are(Type::Timestamp) {
        let guess = Guess::of(Type::Timestamp);
        if is_utc || all(&has_offset) { guess } else { guess.doubting(NO_ZONE) }
    } else if all_are(Type::Time) {
        Guess::of(Type::Time)
    } else {
        patterned(&values).or_else(|| grouped(&values)).unwrap_or_else(|| text(name, &values))
    }
}

fn is(text: &str, ty: Type) -> bool {
    Value::parse(text, ty).is_ok()
}

fn number(name: &str, values: &[&str]) -> Guess {
    // A code such as 007 would lose its zeros.
    if values.iter().any(|text| matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..])) {
        return Guess::of(Type::Text);
    }
    let counts_in = |(_, per_second): &(&str, f64)| {
        values
            .iter()
            .all(|text| text.parse().is_ok_and(|count: f64| LIKELY_SECONDS.contains(&(count / per_second))))
    };
    // Some exports write every number with a point, an id too.
    let is_count = has_word(name, "id seq sequence");
    let is_whole = |text: &&str| (is_count || !text.contains(['.', 'e', 'E'])) && is(text, Type::Bigint);
    let plain = if values.iter().all(is_whole) && !has_word(name, AMOUNT_WORDS) {
        Type::Bigint
    } else {
        Type::Decimal
    };
    match UNITS.into_iter().find(counts_in) {
        Some((unit, _)) if has_word(name, TIME_WORDS) => Guess::of(Type::Timestamp).with("unit", unit),
        // Plain counters reach the range of seconds too often for that to mean anything.
        Some((unit, _)) if unit != "s" && !has_word(name, "id") => {
            Guess::of(plain).doubting(format!("if this is a time, write `type: timestamp, unit: {unit}`"))
        }
        None if has_word(name, "time timestamp ts date datetime") => Guess::of(plain)
            .doubting("this is no count since 1970; for one since midnight, write `type: time` and `unit`"),
        _ => Guess::of(plain),
    }
}

/// Dates and times that need a `format`.
fn patterned(values: &[&str]) -> Option<Guess> {
    let dates = DATES.into_iter().flat_map(|date| [date.to_owned(), date.replace("%Y", "%y")]);
    let patterns = dates.flat_map(|date| CLOCKS.map(|clock| format!("{date}{clock}")));
    let reads = |pattern: &String, text: &str| {
        strtime::parse(pattern, text)
            .and_then(|parsed| parsed.to_date())
            .is_ok_and(|date| date.year() >= 1000)
    };
    let fitting: Vec<String> =
        patterns.filter(|pattern| values.iter().all(|text| reads(pattern, text))).collect();
    let ty = if fitting.first()?.contains(' ') { Type::Timestamp } else { Type::Date };
    Some(match &fitting[..] {
        [one, other, ..] => Guess::of(Type::Text).doubting(format!(
            "day or month first? Write `type: {ty}` with `format: \"{one}\"` or `format: \"{other}\"`"
        )),
        _ if ty == Type::Timestamp => Guess::of(ty).with("format", &fitting[0]).doubting(NO_ZONE),
        _ => Guess::of(ty).with("format", &fitting[0]),
    })
}

/// Numbers with a decimal comma, or with marks between their thousands.
fn grouped(values: &[&str]) -> Option<Guess> {
    let fits = |thousands: char, point: char| {
        values.iter().all(|text| {
            let (whole, fraction) = text.split_once(point).unwrap_or((text, "0"));
            let is_grouped = whole.split(thousands).skip(1).all(|group| group.len() == 3)
                && !whole.trim_start_matches('-').starts_with(&format!("0{thousands}"));
            is_grouped && is(&format!("{}.{fraction}", whole.replace(thousands, "")), Type::Decimal)
        })
    };
    let decimal = Guess::of(Type::Decimal);
    match (fits(',', '.'), fits('.', ',')) {
        (true, true) => Some(decimal.doubting(
            "add `thousands: \",\"` if the comma parts thousands, or `csv: { decimal_comma: true }` to the feed",
        )),
        (true, false) => Some(decimal.with("thousands", ",")),
        (false, true) => Some(Guess { decimal_comma: true, ..decimal }),
        (false, false) => {
            let marks = ['\'', '’', ' ', '\u{a0}', '\u{202f}'].into_iter().flat_map(|mark| [(mark, '.'), (mark, ',')]);
            let (mark, point) = marks.into_iter().find(|(mark, point)| fits(*mark, *point))?;
            Some(Guess { decimal_comma: point == ',', ..decimal.with("thousands", mark) })
        }
    }
}

/// Says so where a few values spoil a type that the others have, or an amount is not a number.
fn text(name: &str, values: &[&str]) -> Guess {
    // In a tie the last wins, and every date is a timestamp too.
    let fitting = |ty: &Type| values.iter().filter(|text| is(text, *ty)).count();
    if let Some(ty) = [Type::Timestamp, Type::Date, Type::Decimal].into_iter().max_by_key(fitting) {
        let others: Vec<_> = values.iter().filter(|text| !is(text, ty)).collect();
        if let Some(other) = others.first().filter(|_| 2 * others.len() < values.len()) {
            let other: String = other.chars().take(40).collect();
            return Guess::of(Type::Text).doubting(format!("most values are a {ty}, but {other:?} is not"));
        }
    }
    if has_word(name, AMOUNT_WORDS) && values.iter().all(|text| text.contains(char::is_numeric)) {
        return Guess::of(Type::Text)
            .doubting("these are no plain numbers; an `expr` can cut off a sign or a unit");
    }
    Guess::of(Type::Text)
}
