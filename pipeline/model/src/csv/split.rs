//! Splits one CSV record into its fields, without allocating once warm.
//!
//! Quoting follows RFC 4180, with two leniencies that cannot change a value: spaces may stand around
//! a quoted field, and a quote inside an unquoted field is an ordinary character.

use super::Dialect;
use super::marks::Marks;

/// A record whose quotes leave its fields in doubt. Fields count from 1.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum SplitError {
    #[error("field {field} opens a quote and never closes it")]
    UnclosedQuote { field: usize },
    #[error("field {field} has text after its closing quote; a quote inside quotes is written twice")]
    TextAfterQuote { field: usize },
}

/// Reusable room for splitting records. Keep one per thread.
#[derive(Debug, Default, Clone)]
pub struct Splitter {
    spans: Vec<Span>,
    unescaped: String,
}

/// Where a field's text lies. Positions past the record's end continue in `Splitter::unescaped`.
#[derive(Debug, Clone, Copy)]
struct Span {
    start: usize,
    end: usize,
}

/// The fields of one record, with their quotes removed.
#[derive(Debug, Clone, Copy)]
pub struct Fields<'a> {
    record: &'a str,
    spans: &'a [Span],
    unescaped: &'a str,
}

impl Splitter {
    /// Splits `record`, which has no line end. An empty record has one empty field.
    #[inline]
    pub fn split<'a>(&'a mut self, record: &'a str, dialect: Dialect) -> Result<Fields<'a>, SplitError> {
        self.spans.clear();
        self.unescaped.clear();
        let bytes = record.as_bytes();
        let mut marks = Marks::new(bytes, 0, [dialect.delimiter, b'"']);
        let mut start = 0;
        while start <= bytes.len() {
            let at = marks.next().unwrap_or(bytes.len());
            if bytes.get(at) != Some(&b'"') {
                self.push_unquoted(bytes, Span { start, end: at }, dialect);
                start = at + 1;
            } else if bytes[start..at].iter().rev().all(|&byte| byte == b' ') {
                start = self.push_quoted(record, at + 1, &mut marks, dialect)? + 1;
            }
        }
        Ok(Fields { record, spans: &self.spans, unescaped: &self.unescaped })
    }

    #[inline(always)]
    fn push_unquoted(&mut self, bytes: &[u8], mut span: Span, dialect: Dialect) {
        if dialect.trim {
            while span.start < span.end && bytes[span.start] == b' ' {
                span.start += 1;
            }
            while span.start < span.end && bytes[span.end - 1] == b' ' {
                span.end -= 1;
            }
        }
        self.spans.push(span);
    }

    /// Takes the field whose text begins at `start`, and returns where its delimiter is.
    #[inline(always)]
    fn push_quoted(
        &mut self,
        record: &str,
        start: usize,
        marks: &mut Marks<'_, 2>,
        dialect: Dialect,
    ) -> Result<usize, SplitError> {
        let bytes = record.as_bytes();
        let field = self.spans.len() + 1;
        let mut has_doubled_quote = false;
        let end = loop {
            let quote = marks.find(|&at| bytes[at] == b'"').ok_or(SplitError::UnclosedQuote { field })?;
            if bytes.get(quote + 1) != Some(&b'"') {
                break quote;
            }
            has_doubled_quote = true;
            marks.next();
        };
        let next = marks.next().unwrap_or(bytes.len());
        let ends_field = bytes.get(next).is_none_or(|&byte| byte == dialect.delimiter);
        if !ends_field || bytes[end + 1..next].iter().any(|&byte| byte != b' ') {
            return Err(SplitError::TextAfterQuote { field });
        }
        let span = Span { start, end };
        let span = if has_doubled_quote { self.unescape(record, span) } else { span };
        self.spans.push(span);
        Ok(next)
    }

    fn unescape(&mut self, record: &str, span: Span) -> Span {
        let base = record.len() + 1;
        let start = base + self.unescaped.len();
        // Every quote here is one of a pair, so each second piece is the pair's second quote.
        self.unescaped.extend(record[span.start..span.end].split_inclusive('"').step_by(2));
        Span { start, end: base + self.unescaped.len() }
    }
}

impl<'a> Fields<'a> {
    /// How many fields there are: at least one.
    #[inline]
    pub fn count(&self) -> usize {
        self.spans.len()
    }

    /// The field at `index`, counting from 0.
    #[inline]
    pub fn get(&self, index: usize) -> Option<&'a str> {
        self.spans.get(index).map(|span| self.text(*span))
    }

    #[inline]
    pub fn iter(self) -> impl DoubleEndedIterator<Item = &'a str> + ExactSizeIterator {
        self.spans.iter().map(move |span| self.text(*span))
    }

    #[inline(always)]
    fn text(&self, span: Span) -> &'a str {
        let base = self.record.len() + 1;
        match span.start.checked_sub(base) {
            None => &self.record[span.start..span.end],
            Some(start) => &self.unescaped[start..span.end - base],
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn split(record: &str, dialect: Dialect) -> Result<Vec<String>, SplitError> {
        Ok(Splitter::default().split(record, dialect)?.iter().map(String::from).collect())
    }

    #[test]
    fn spaces_are_kept_unless_the_dialect_trims_them() {
        let record = r#"a , b, " c " ,5" nail,"#;
        assert_eq!(split(record, Dialect::default()).unwrap(), ["a ", " b", " c ", "5\" nail", ""]);
        let trimming = Dialect { trim: true, ..Dialect::default() };
        assert_eq!(split(record, trimming).unwrap(), ["a", "b", " c ", "5\" nail", ""]);
    }

    #[test]
    fn doubtful_quotes_name_their_field() {
        assert_eq!(split(r#"a,"b,c"#, Dialect::default()), Err(SplitError::UnclosedQuote { field: 2 }));
        for record in [r#""a"b,c"#, r#""a" "b",c"#] {
            assert_eq!(split(record, Dialect::default()), Err(SplitError::TextAfterQuote { field: 1 }));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn written_fields_come_back(
            fields in prop::collection::vec(("[a-cé ,\"\n]{0,20}", any::<bool>()), 1..20),
        ) {
            let written: Vec<String> = fields
                .iter()
                .map(|(text, quote)| match *quote || text.contains([',', '"']) {
                    true => format!("\"{}\"", text.replace('"', "\"\"")),
                    false => text.clone(),
                })
                .collect();
            let texts: Vec<String> = fields.into_iter().map(|(text, _)| text).collect();
            prop_assert_eq!(split(&written.join(","), Dialect::default()), Ok(texts));
        }
    }
}
