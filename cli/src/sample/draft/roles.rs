//! Names and types a table's columns, and tells which are its key, time and sequence.
//!
//! A sequence becomes the rows' identity, so one is chosen only if no two different rows of the sample share it.

use std::collections::{BTreeMap, HashMap};

use feedlog_model::config::Format;
use feedlog_transform::{Type, Value};

use super::names::{self, has_word};
use super::rows::{Field, Rows};
use super::types::{self, Guess};

/// The likeliest first.
const KEYS: &str = "symbol product_id inst_id instrument instrument_name instrument_id ticker sym pair market isin \
    security_id";
const TIMES: &str = "time timestamp ts transact_time trade_time datetime event_time sending_time";
/// Fewer steps than this may be chance.
const LEAST_STEPS: usize = 5;

pub struct Column<'a> {
    pub name: String,
    pub field: Field<'a>,
    pub guess: Guess,
}

pub enum Sequence {
    Counter(usize),
    /// `first` or `prev`, that column, and the last number's.
    Range(&'static str, usize, usize),
}

/// Every `usize` is a position in `columns`.
pub struct Table<'a> {
    pub each: Vec<String>,
    pub columns: Vec<Column<'a>>,
    pub key: Option<usize>,
    pub time: Option<usize>,
    pub sequence: Option<Sequence>,
    /// A column that might serve as `id`.
    pub id: Option<usize>,
    /// For each row, which message it comes from.
    messages: Vec<usize>,
}

impl<'a> Table<'a> {
    pub fn new(Rows { each, fields, messages }: Rows<'a>, format: Format) -> Self {
        let columns = columns(fields, &each, format);
        let mut table = Self { each, columns, key: None, time: None, sequence: None, id: None, messages };
        table.key = table.likeliest(KEYS, |column| matches!(column.guess.ty, Type::Text | Type::Bigint));
        let of_type =
            |ty| table.usable().find(|(_, column)| column.guess.ty == ty).map(|(position, _)| position);
        let named = table.likeliest(TIMES, |column| column.guess.ty == Type::Timestamp);
        table.time = named.or(of_type(Type::Timestamp)).or(of_type(Type::Date));
        table.sequence = table.counter().or_else(|| table.range());
        let is_id =
            |column: &Column<'_>| has_word(&column.name, "id") && has_word(&column.name, "trade exec match");
        let id = table.usable().find(|(position, column)| is_id(column) && table.is_unique(*position));
        table.id = id.map(|(position, _)| position);
        table
    }

    /// The columns that nearly every row has. The others would make dead letters of good rows.
    pub fn usable(&self) -> impl Iterator<Item = (usize, &Column<'a>)> {
        self.columns.iter().enumerate().filter(|(_, column)| 10 * column.gaps() <= self.messages.len())
    }

    fn likeliest(&self, names: &str, fits: impl Fn(&Column<'_>) -> bool) -> Option<usize> {
        let named = |name| self.usable().find(|(_, column)| column.name == name && fits(column));
        names.split(' ').find_map(named).map(|(position, _)| position)
    }

    fn value(&self, column: usize, row: usize) -> Option<&'a str> {
        self.columns[column].field.values[row]
    }

    fn key_of(&self, row: usize) -> Option<&'a str> {
        self.key.and_then(|key| self.value(key, row))
    }

    fn is_unique(&self, column: usize) -> bool {
        let mut seen = HashMap::new();
        (0..self.messages.len()).all(|row| {
            let first = *seen.entry((self.key_of(row), self.value(column, row))).or_insert(row);
            (0..self.columns.len()).all(|other| self.value(other, first) == self.value(other, row))
        })
    }

    /// The whole-number columns that every row has. FIX's own count also numbers heartbeats.
    fn counts(&self) -> impl Iterator<Item = usize> {
        let is_count = |column: &Column<'_>| {
            column.guess.ty == Type::Bigint && column.gaps() == 0 && column.name != "message_number"
        };
        (0..self.columns.len())
            .filter(move |&column| is_count(&self.columns[column]) && self.key != Some(column))
    }

    /// Whether, per key and in the order of `last`, `first` is mostly the `last` before it plus `step`.
    fn follows(&self, first: usize, last: usize, step: i64) -> bool {
        let number = |column, row| Value::parse(self.value(column, row)?, Type::Bigint).ok()?.as_i64();
        let entry = |row| Some(((self.key_of(row), number(last, row)?), number(first, row)?));
        let ranges: Vec<_> =
            (0..self.messages.len()).filter_map(entry).collect::<BTreeMap<_, _>>().into_iter().collect();
        let steps = ranges.windows(2).filter(|pair| pair[0].0.0 == pair[1].0.0);
        let steps: Vec<bool> = steps.map(|pair| pair[0].0.1.checked_add(step) == Some(pair[1].1)).collect();
        let even = steps.iter().filter(|even| **even).count();
        even >= LEAST_STEPS && 10 * even >= 8 * steps.len()
    }

    fn is_of_message(&self, column: usize) -> bool {
        self.each.is_empty() || !self.columns[column].field.prefix.is_empty()
    }

    fn counter(&self) -> Option<Sequence> {
        let of_rows = self.counts().filter(|&column| self.columns[column].field.prefix.is_empty());
        of_rows
            .into_iter()
            .find(|&column| self.follows(column, column, 1) && self.is_unique(column))
            .map(Sequence::Counter)
    }

    fn range(&self) -> Option<Sequence> {
        if !self.key.iter().chain(&self.time).all(|column| self.is_of_message(*column)) {
            return None;
        }
        let ends: Vec<usize> = self.counts().filter(|&column| self.is_of_message(column)).take(12).collect();
        let names_one_message = |last: &usize| {
            let mut seen = HashMap::new();
            let mut rows = self.messages.iter().enumerate();
            rows.all(|(row, message)| {
                *seen.entry((self.key_of(row), self.value(*last, row))).or_insert(message) == message
            })
        };
        ends.iter().copied().filter(names_one_message).find_map(|last| {
            let start = |(key, step)| {
                let first = ends.iter().find(|&&first| first != last && self.follows(first, last, step));
                let alone = (step == 1 && self.follows(last, last, 1)).then_some(&last);
                first.or(alone).map(|&first| Sequence::Range(key, first, last))
            };
            [("first", 1), ("prev", 0)].into_iter().find_map(start)
        })
    }
}

impl Column<'_> {
    /// How many rows lack it.
    pub fn gaps(&self) -> usize {
        self.field.values.iter().filter(|value| value.is_none_or(|text| text.trim().is_empty())).count()
    }
}

fn columns<'a>(fields: Vec<Field<'a>>, each: &[String], format: Format) -> Vec<Column<'a>> {
    let is_book = each.iter().any(|path| matches!(names::last_step(path), "bids" | "asks" | "b" | "a"));
    let mut columns: Vec<Column<'a>> = Vec::new();
    for field in fields {
        let name = match (format, field.path.as_str()) {
            (Format::Fix, tag) => names::fix_column(tag),
            (Format::Json, "0") if is_book => "price".into(),
            (Format::Json, "1") if is_book => "size".into(),
            (Format::Json, path) => names::json_column(path),
            (_, name) => names::column(name),
        };
        if columns.iter().any(|known| known.name == name && known.field.values == field.values) {
            continue;
        }
        let guess = match format {
            Format::Fix if names::is_fix_text(&field.path) => Guess::of(Type::Text),
            _ => types::guess(&name, &field.values, format == Format::Fix),
        };
        let name = names::unique(&name, |name| is_taken(&columns, name));
        columns.push(Column { name, field, guess });
    }
    columns
}

/// A stored table has columns of its own: `bucket`, `row_id`, and `NAME_ns` beside each timestamp.
pub fn is_taken(columns: &[Column<'_>], name: &str) -> bool {
    let stem = |name: &str| name.strip_suffix("_ns").unwrap_or(name).to_owned();
    matches!(name, "bucket" | "row_id") || columns.iter().any(|column| stem(&column.name) == stem(name))
}
