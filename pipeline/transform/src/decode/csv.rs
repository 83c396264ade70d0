//! Finds the wanted columns of a CSV record by the names in its layout.
//!
//! A record must have as many fields as its header. One with more or fewer has probably shifted, and
//! reading it would put values in the wrong columns.

use feedlog_model::CsvLayout;
use feedlog_model::csv::{self, Splitter};
use feedlog_model::problem::suggest;

use super::{Field, Fields, utf8};
use crate::Value;
use crate::fault::{Fault, Reason};
use crate::read::Reader;

/// A column that some table reads. Its position in the feed's list is its field's slot.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Wanted {
    pub name: String,
    /// Which of the columns with this name. `None` where there must be only one.
    pub nth: Option<usize>,
    /// Whether a file may lack it.
    pub optional: bool,
}

/// Where one layout has the wanted columns.
#[derive(Debug)]
pub(crate) struct Binding {
    pub layout: CsvLayout,
    positions: Vec<Result<Option<usize>, Fault>>,
    /// A column that `rest: keep` would lose, because the output has no place for it.
    unkept: Option<Fault>,
}

impl Binding {
    pub fn new(layout: &CsvLayout, wanted: &[Wanted], keeps_rest: bool) -> Self {
        let positions: Vec<_> = wanted.iter().map(|wanted| position(layout, wanted)).collect();
        let mut names = layout.names.iter().enumerate();
        let unkept =
            names.find(|(at, _)| keeps_rest && !positions.contains(&Ok(Some(*at)))).map(|(_, name)| {
                Fault::about(
                    Reason::Shape,
                    name,
                    "is a column that the first files lacked, so `rest: keep` cannot keep it",
                )
            });
        Self { layout: layout.clone(), positions, unkept }
    }

    #[inline(always)]
    pub fn decode<'a>(&'a self, bytes: &'a [u8], splitter: &'a mut Splitter) -> Result<Record<'a>, Fault> {
        let text = utf8(bytes, "; name the file's encoding, as in `file: { encoding: windows-1252 }`")?;
        let fields = splitter.split(text, self.layout.dialect());
        let fields = fields.map_err(|error| Fault::new(Reason::Malformed, error.to_string()))?;
        if fields.count() != self.layout.names.len() || self.unkept.is_some() {
            self.check(fields)?;
        }
        Ok(Record { fields, binding: self })
    }

    fn check(&self, fields: csv::Fields<'_>) -> Result<(), Fault> {
        let (count, expected) = (fields.count(), self.layout.names.len());
        if expected > 0
            && (count < expected || fields.iter().skip(expected).any(|extra| !extra.trim().is_empty()))
        {
            let hint = if count > expected { "; a value that holds the delimiter needs quotes" } else { "" };
            let complaint = format!("expected {expected} fields and found {count}{hint}");
            return Err(Fault::new(Reason::Malformed, complaint));
        }
        self.unkept.clone().map_or(Ok(()), Err)
    }
}

fn position(layout: &CsvLayout, wanted: &Wanted) -> Result<Option<usize>, Fault> {
    let fault = |reason, complaint: String| Err(Fault::about(reason, &wanted.name, complaint));
    if layout.names.is_empty() {
        let how = "name the columns with `csv: { names: [...] }`, or read them by position with `from: 0`";
        let nameless = |_| fault(Reason::Shape, format!("cannot be found in a file with no header; {how}"));
        return wanted.name.parse().map(Some).or_else(nameless);
    }
    let Some(first) = layout.position(&wanted.name) else {
        if wanted.optional {
            return Ok(None);
        }
        let names: Vec<String> =
            layout.names.iter().take(40).map(|name| name.escape_debug().take(60).collect()).collect();
        let nearest = suggest(&wanted.name, names.iter().map(String::as_str));
        return fault(
            Reason::Shape,
            format!("is not in the header; {nearest} (with a `default`, a file may lack it)"),
        );
    };
    let mut same = (first..layout.names.len()).filter(|at| layout.names[*at] == layout.names[first]);
    match wanted.nth {
        Some(nth) => Ok(same.nth(nth)),
        None if same.count() == 1 => Ok(Some(first)),
        None => fault(
            Reason::Ambiguous,
            "is in the header twice; rename the columns with `csv: { names: [...] }`".into(),
        ),
    }
}

pub(crate) struct Record<'a> {
    fields: csv::Fields<'a>,
    binding: &'a Binding,
}

impl<'a> Fields<'a> for Record<'a> {
    #[inline(always)]
    fn plain(&self, field: Field) -> Option<&'a str> {
        let Ok(Some(position)) = self.binding.positions[field.slot] else { return None };
        self.fields.get(position)
    }

    #[inline(always)]
    fn decimal_comma(&self) -> Option<bool> {
        self.binding.layout.decimal_comma
    }

    fn read(&self, field: Field, reader: &Reader) -> Result<Value<'a>, Fault> {
        match &self.binding.positions[field.slot] {
            Ok(position) => {
                let text = position.and_then(|position| self.fields.get(position)).unwrap_or_default();
                reader.read_field(text, self.binding.layout.decimal_comma)
            }
            Err(fault) => Err(fault.clone()),
        }
    }
}
