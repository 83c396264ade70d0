//! Pulls one field out of a message, as text: its key, its position or a cursor.
//!
//! It reads no further than the field and judges nothing else. A message without the field, or one that
//! does not parse that far, simply has none; rejecting it is the processor's job.

use jiter::{Jiter, Peek};

use crate::config::Format;
use crate::csv::Splitter;
use crate::path::Step;
use crate::{CsvLayout, Path};

/// Which element a `*` in the path stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pick {
    First,
    Last,
}

#[derive(Debug, Clone)]
pub struct FieldReader {
    name: String,
    /// `None` for CSV, where the name is taken literally.
    path: Option<Path>,
    /// For FIX, where the first field with this tag counts.
    tag: Option<u32>,
    pick: Pick,
    splitter: Splitter,
    unescaped: String,
}

impl FieldReader {
    pub fn new(field: &str, format: Format, pick: Pick) -> Result<Self, String> {
        let path = (format != Format::Csv).then(|| field.parse()).transpose()?;
        let tag = (format == Format::Fix).then(|| field.parse()).transpose();
        Ok(Self {
            name: field.to_owned(),
            path,
            tag: tag.map_err(|_| format!("`{field}` is not a FIX tag number"))?,
            pick,
            splitter: Splitter::default(),
            unescaped: String::new(),
        })
    }

    /// A string's content, or a number or boolean as it is written. `csv` is the record's layout.
    pub fn read<'a>(&'a mut self, message: &'a [u8], csv: Option<&CsvLayout>) -> Option<&'a [u8]> {
        if let Some(tag) = self.tag {
            return crate::fix::find(message, tag);
        }
        let Some(path) = &self.path else {
            let layout = csv?;
            let index = layout.position(&self.name).or_else(|| self.name.parse().ok())?;
            let fields = self.splitter.split(str::from_utf8(message).ok()?, layout.dialect()).ok()?;
            return fields.get(index).map(str::as_bytes).filter(|field| !field.is_empty());
        };
        let value = path.steps.iter().try_fold(message, |json, step| descend(json, step, self.pick))?;
        let mut jiter = Jiter::new(value);
        match jiter.peek().ok()? {
            Peek::String => {
                self.unescaped.clear();
                self.unescaped.push_str(jiter.known_str().ok()?);
                Some(self.unescaped.as_bytes())
            }
            Peek::Null | Peek::Array | Peek::Object => None,
            scalar => {
                let start = jiter.current_index();
                jiter.known_skip(scalar).ok()?;
                Some(&value[start..jiter.current_index()])
            }
        }
    }
}

/// The text from where the step's value begins.
fn descend<'a>(json: &'a [u8], step: &Step, pick: Pick) -> Option<&'a [u8]> {
    let mut jiter = Jiter::new(json);
    let wanted = match (jiter.peek().ok()?, step) {
        (Peek::Object, Step::Field { name, .. }) => {
            let mut found = jiter.known_object().ok()?? == name;
            while !found {
                jiter.next_skip().ok()?;
                found = jiter.next_key().ok()?? == name;
            }
            return Some(&json[jiter.current_index()..]);
        }
        (Peek::Array, Step::Field { position, .. }) => Some((*position)?),
        (Peek::Array, Step::Every) => (pick == Pick::First).then_some(0),
        _ => return None,
    };
    let mut element = jiter.known_array().ok()??;
    for index in 0.. {
        let here = &json[jiter.current_index()..];
        if wanted == Some(index) {
            return Some(here);
        }
        jiter.known_skip(element).ok()?;
        match jiter.array_step().ok()? {
            Some(next) => element = next,
            None => return wanted.is_none().then_some(here),
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn json(path: &str, pick: Pick, message: &str) -> Option<String> {
        let mut reader = FieldReader::new(path, Format::Json, pick).unwrap();
        reader.read(message.as_bytes(), None).map(|field| String::from_utf8(field.to_vec()).unwrap())
    }

    #[test]
    fn finds_fields_as_they_are_written() {
        let message = r#"{"e":1, "E": 1.10, "data":[{"s":"a\u00e9"}, {"s":"b"} ], "n":null, "ok": true}"#;
        for (path, pick, expected) in [
            ("E", Pick::First, Some("1.10")),
            ("ok", Pick::First, Some("true")),
            ("data.1.s", Pick::First, Some("b")),
            ("data.*.s", Pick::First, Some("aé")),
            ("$.data.*.s", Pick::Last, Some("b")),
            ("data.2.s", Pick::First, None),
            ("data", Pick::First, None),
            ("n", Pick::First, None),
        ] {
            assert_eq!(json(path, pick, message).as_deref(), expected, "{path}");
        }
    }

    #[test]
    fn a_broken_or_bottomless_message_has_no_field() {
        assert_eq!(json("s", Pick::First, r#"{"a":tru"#), None);
        assert_eq!(json("s", Pick::First, &format!(r#"{{"a":{}"#, "[".repeat(100_000))), None);
    }

    #[test]
    fn finds_a_csv_column_by_name() {
        let names = vec!["a.b".into(), "Symbol".into()];
        let layout = CsvLayout { names, delimiter: b';', trim: false, decimal_comma: None };
        let mut reader = FieldReader::new("symbol", Format::Csv, Pick::First).unwrap();
        assert_eq!(reader.read(br#""1;2";"X""Y""#, Some(&layout)), Some(&br#"X"Y"#[..]));
    }
}
