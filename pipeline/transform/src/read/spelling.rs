//! The spellings of dates and times that can mean only one thing.
//!
//! A date has its year first, or its month in letters. The calendar is not consulted here.

use crate::value::SECOND_NS;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
pub(crate) const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// What a text says. A part that it leaves out is `None`.
#[derive(Debug, Default)]
pub(super) struct Spelled {
    /// Year, month and day.
    pub date: Option<[u32; 3]>,
    pub ns_since_midnight: Option<i64>,
    pub offset_seconds: Option<i32>,
    /// There were digits other than zero past the nanosecond.
    pub too_fine: bool,
}

/// Reads a date with an optional time, or a time alone; a time may have an offset.
#[inline]
pub(super) fn parse(text: &str) -> Option<Spelled> {
    let mut rest = Rest(text.as_bytes());
    let mut spelled = Spelled { date: rest.date(), ..Spelled::default() };
    if spelled.date.is_none() {
        rest = Rest(text.as_bytes());
    } else if rest.0.is_empty() {
        return Some(spelled);
    } else {
        rest.one_of(b"T t-_,")?;
        rest.spaces();
    }
    (spelled.ns_since_midnight, spelled.too_fine) = rest.time().map(|(ns, too_fine)| (Some(ns), too_fine))?;
    if !rest.0.is_empty() {
        spelled.offset_seconds = Some(rest.offset()?);
    }
    rest.0.is_empty().then_some(spelled)
}

/// The date and the nanoseconds since midnight of `2021-04-17T16:43:30.244075Z`, read by position.
#[inline]
pub(super) fn rfc_3339_utc(text: &[u8]) -> Option<([u32; 3], i64)> {
    const LAYOUT: &[u8; 19] = b"0000-00-00T00:00:00";
    let (head, [fraction @ .., b'Z']) = text.split_first_chunk::<19>()? else { return None };
    let digits: [u8; 19] = std::array::from_fn(|at| head[at] ^ LAYOUT[at]);
    let fits = (0..19).fold(true, |fits, at| fits & (digits[at] <= if LAYOUT[at] == b'0' { 9 } else { 0 }));
    let two = |at: usize| u32::from(digits[at]) * 10 + u32::from(digits[at + 1]);
    let mut rest = Rest(fraction);
    let fraction = if rest.one_of(b".").is_some() { rest.nanoseconds()? } else { 0 };
    let ns = since_midnight(two(11), two(14), two(17), fraction).filter(|_| fits && rest.0.is_empty())?;
    Some(([two(0) * 100 + two(2), two(5), two(8)], ns))
}

#[inline(always)]
fn since_midnight(hour: u32, minute: u32, second: u32, nanosecond: u32) -> Option<i64> {
    let ns = i64::from(hour * 3600 + minute * 60 + second) * SECOND_NS + i64::from(nanosecond);
    (hour < 24 && minute < 60 && second < 60).then_some(ns)
}

/// Reads an offset alone, such as `+05:30` or `UTC-5`.
pub(super) fn offset(text: &str) -> Option<i32> {
    let mut rest = Rest(text.as_bytes());
    rest.offset().filter(|_| rest.0.is_empty())
}

/// For a date such as `01/02/2026`, the formats that read it day first and month first.
pub(super) fn day_or_month_first(text: &str) -> Option<[String; 2]> {
    let mut rest = Rest(text.as_bytes());
    rest.number(1, 2)?;
    let mark = rest.one_of(b"/.-")?;
    rest.number(1, 2)?;
    rest.one_of(&[mark])?;
    let year = if rest.number(2, 4)? < 100 { "%y" } else { "%Y" };
    let time = ["", " %H:%M", " %H:%M:%S"][text.matches(':').count().min(2)];
    let mark = char::from(mark);
    Some([format!("%d{mark}%m{mark}{year}{time}"), format!("%m{mark}%d{mark}{year}{time}")])
}

/// The text that is not yet read.
#[derive(Clone, Copy)]
struct Rest<'a>(&'a [u8]);

impl Rest<'_> {
    #[inline(always)]
    fn one_of(&mut self, bytes: &[u8]) -> Option<u8> {
        let (first, rest) =
            self.0.split_first().filter(|(first, _)| bytes.iter().any(|byte| byte == *first))?;
        self.0 = rest;
        Some(*first)
    }

    #[inline(always)]
    fn spaces(&mut self) {
        while self.one_of(b" ").is_some() {}
    }

    #[inline(always)]
    fn number(&mut self, fewest: usize, most: usize) -> Option<u32> {
        let (mut number, mut count) = (0, 0);
        while count < most
            && let Some(digit @ b'0'..=b'9') = self.0.get(count)
        {
            (number, count) = (number * 10 + u32::from(digit - b'0'), count + 1);
        }
        (count >= fewest).then(|| self.0 = &self.0[count..]).map(|()| number)
    }

    /// Takes one of `words`, or at least its first three letters, and gives its position from 1.
    fn word(&mut self, words: &[&str]) -> Option<u32> {
        let (letters, rest) =
            self.0.split_at(self.0.iter().take_while(|byte| byte.is_ascii_alphabetic()).count());
        let begins = |word: &&str| {
            letters.len() >= word.len().min(3)
                && word
                    .as_bytes()
                    .get(..letters.len())
                    .is_some_and(|start| start.eq_ignore_ascii_case(letters))
        };
        let position = words.iter().position(begins)?;
        self.0 = rest;
        Some(position as u32 + 1)
    }

    #[inline(always)]
    fn date(&mut self) -> Option<[u32; 3]> {
        let Some(year) = self.number(4, 4) else { return self.date_in_words() };
        let Some(mark) = self.one_of(b"-/.") else {
            return Some([year, self.number(2, 2)?, self.number(2, 2)?]);
        };
        let month = self.number(1, 2).or_else(|| self.word(&MONTHS))?;
        self.one_of(&[mark])?;
        Some([year, month, self.number(1, 2)?])
    }

    /// `13 April 2026`, `13-Apr-2026`, `13APR2026` or `April 13th, 2026`, after an optional weekday.
    fn date_in_words(&mut self) -> Option<[u32; 3]> {
        let gap = |rest: &mut Self| while rest.one_of(b" ,.-/").is_some() {};
        if self.word(&WEEKDAYS).is_some() {
            gap(self);
        }
        let month_first = self.word(&MONTHS).inspect(|_| gap(self));
        let day = self.number(1, 2)?;
        self.word(&["st", "nd", "rd", "th"]);
        gap(self);
        let month = month_first.or_else(|| self.word(&MONTHS))?;
        gap(self);
        Some([self.number(4, 4)?, month, day])
    }

    #[inline(always)]
    fn time(&mut self) -> Option<(i64, bool)> {
        let before = self.0.len();
        let mut hour = self.number(1, 2)?;
        let (minute, second) = if self.one_of(b":").is_some() {
            (self.number(2, 2)?, if self.one_of(b":").is_some() { Some(self.number(2, 2)?) } else { None })
        } else if before - self.0.len() == 2 {
            (self.number(2, 2)?, Some(self.number(2, 2)?))
        } else {
            return None;
        };
        let (mut fraction, mut too_fine) = (0, false);
        if second.is_some() && self.one_of(b".,").is_some() {
            fraction = self.nanoseconds()?;
            while let Some(digit) = self.number(1, 1) {
                too_fine |= digit != 0;
            }
        }
        self.spaces();
        if !matches!(self.0, [] | [b'Z'])
            && let Some(half) = self.word(&["am", "pm"])
        {
            hour = (1..=12).contains(&hour).then_some(hour % 12 + 12 * (half - 1))?;
            self.spaces();
        }
        Some((since_midnight(hour, minute, second.unwrap_or(0), fraction)?, too_fine))
    }

    /// The digits of a fraction of a second, nine at most.
    #[inline(always)]
    fn nanoseconds(&mut self) -> Option<u32> {
        let before = self.0.len();
        Some(self.number(1, 9)? * 10u32.pow((9 - (before - self.0.len())) as u32))
    }

    #[inline(always)]
    fn offset(&mut self) -> Option<i32> {
        if self.one_of(b"Zz").is_some() || (self.word(&["utc", "gmt"]).is_some() && self.0.is_empty()) {
            return Some(0);
        }
        let sign = if self.one_of(b"+-")? == b'-' { -1 } else { 1 };
        let hours = self.number(1, 2)?;
        let minutes = if self.one_of(b":").is_some() || !self.0.is_empty() { self.number(2, 2)? } else { 0 };
        (hours < 24 && minutes < 60).then_some(sign * (hours * 3600 + minutes * 60) as i32)
    }
}
