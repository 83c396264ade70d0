//! Tells a CSV file's delimiter, title rows and header from its first records.
//!
//! The feed's `csv:` settings always win. What they leave open is settled only on evidence; where the
//! file can be read two ways, the error names the setting that decides.

use super::{Dialect, Framer, Splitter, same_name};
use crate::CsvLayout;
use crate::config::Csv;

/// How many records decide the layout. Later ones never change it.
pub const SAMPLE_RECORDS: usize = 64;
const DELIMITERS: [u8; 4] = *b",;\t|";

/// How a file begins.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Beginning {
    pub layout: CsvLayout,
    /// Records that start on or before this line are titles or the header.
    pub last_header_line: u64,
    /// Those lines hold titles that no setting announced, or a header with none of the feed's `names`.
    pub skips_doubtful_rows: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Ambiguity {
    #[error("both {0:?} and {1:?} could separate the fields; say which with `csv: {{ delimiter: {1:?} }}`")]
    Delimiter(char, char),
    #[error(
        "line {line} could be data or column names; set `csv: {{ header: false, names: [...] }}` or \
         `csv: {{ header: true }}`, and `csv: {{ skip: N }}` if N lines stand above the table"
    )]
    Header { line: u64 },
    #[error(
        "the header on line {line} has `{name}` in another place than `csv.names`, and lacks `{missing}`; \
         make `csv.names` agree with the header, or remove it"
    )]
    Names { line: u64, name: String, missing: String },
    #[error(
        "the header on line {line} is not UTF-8; say what it is, as in `file: {{ encoding: windows-1252 }}`"
    )]
    Encoding { line: u64 },
}

/// One record of the sample, split with a candidate delimiter.
struct Row {
    line: u64,
    /// Empty if its quotes make no sense with this delimiter.
    cells: Vec<String>,
    is_padded: bool,
}

impl Row {
    /// Up to the last cell that is not empty, since spreadsheets pad every row to the widest.
    fn width(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    fn values(&self) -> usize {
        self.cells.iter().filter(|cell| is_value(cell)).count()
    }

    fn named(&self, names: &[String]) -> usize {
        self.cells.iter().filter(|cell| names.iter().any(|name| same_name(name, cell))).count()
    }

    /// Whether it has a word wherever the rows `below` hold numbers or times, and they hold some.
    fn labels(&self, below: &[Row]) -> bool {
        let has_value = |row: &Row, column: usize| row.cells.get(column).is_some_and(|cell| is_value(cell));
        self.values() == 0
            && self
                .cells
                .iter()
                .enumerate()
                .any(|(column, cell)| !is_missing(cell) && below.iter().any(|row| has_value(row, column)))
    }
}

/// Reads the layout from `sample`: whole lines from the start of a file, after any byte-order mark.
pub fn detect(sample: &[u8], settings: &Csv) -> Result<Beginning, Ambiguity> {
    let announced = announced_delimiter(sample);
    let skipped_lines = settings.skip.unwrap_or(0).max(u64::from(announced.is_some()));
    let delimiter = match settings.delimiter.map(|delimiter| delimiter.0).or(announced) {
        Some(delimiter) => delimiter,
        None => likeliest_delimiter(sample, skipped_lines, settings)?,
    };
    let rows = rows(sample, skipped_lines, delimiter);
    let may_have_titles = settings.skip.is_none() && settings.header != Some(false);
    let titles = if may_have_titles { count_titles(&rows) } else { 0 };
    let header = match rows[titles..].split_first() {
        Some((first, below)) => {
            settings.header.map_or_else(|| is_header(first, below, &settings.names), Ok)?.then_some(first)
        }
        None => None,
    };
    let table = &rows[header.map_or(0, |_| titles)..];
    let layout = CsvLayout {
        names: header.map_or(Ok(settings.names.clone()), |header| column_names(header, &settings.names))?,
        delimiter,
        trim: settings.trim.unwrap_or_else(|| table.iter().take(2).any(|row| row.is_padded)),
        decimal_comma: settings.decimal_comma,
    };
    let is_foreign = |header: &Row| {
        settings.header.is_none() && !settings.names.is_empty() && header.named(&settings.names) == 0
    };
    Ok(Beginning {
        layout,
        last_header_line: header.map_or(skipped_lines, |header| header.line),
        skips_doubtful_rows: header.is_some_and(|header| titles > 0 || is_foreign(header)),
    })
}

/// Excel's `sep=;` on the first line.
fn announced_delimiter(sample: &[u8]) -> Option<u8> {
    match sample.strip_prefix(b"sep=")? {
        [delimiter, b'\r' | b'\n', ..] if delimiter.is_ascii() && !b"\"\r\n".contains(delimiter) => {
            Some(*delimiter)
        }
        _ => None,
    }
}

fn rows(sample: &[u8], skipped_lines: u64, delimiter: u8) -> Vec<Row> {
    let mut rows = Vec::new();
    let mut splitter = Splitter::default();
    Framer::new(Some(delimiter), usize::MAX).frame(sample, true, |frame| {
        if frame.line > skipped_lines && rows.len() < SAMPLE_RECORDS {
            let record = String::from_utf8_lossy(&sample[frame.range]);
            let cells = splitter.split(&record, Dialect { delimiter, trim: true });
            let cells: Vec<String> = cells.iter().flat_map(|cells| cells.iter()).map(String::from).collect();
            let mut row = Row { line: frame.line, cells, is_padded: false };
            if let (Ok(untrimmed), 2..) =
                (splitter.split(&record, Dialect { delimiter, trim: false }), row.width())
            {
                row.is_padded = untrimmed.iter().take(row.width()).skip(1).all(|cell| cell.starts_with(' '));
            }
            rows.push(row);
        }
    });
    rows
}

/// The delimiter that gives the most rows the same number of fields.
fn likeliest_delimiter(sample: &[u8], skipped_lines: u64, settings: &Csv) -> Result<u8, Ambiguity> {
    let mut scored: Vec<_> = DELIMITERS
        .into_iter()
        .filter_map(|delimiter| {
            let rows = rows(sample, skipped_lines, delimiter);
            let fields = usual(&rows, |row| row.cells.len());
            let agreeing = rows.iter().filter(|row| row.cells.len() == fields).count();
            let is_decimal_mark = delimiter == b',' && settings.decimal_comma == Some(true);
            (fields > 1).then_some(((agreeing, fields == settings.names.len(), !is_decimal_mark), delimiter))
        })
        .collect();
    scored.sort_unstable();
    match scored[..] {
        [] if settings.decimal_comma == Some(true) => Ok(b';'),
        [] => Ok(b','),
        [.., (second, other), (best, delimiter)] if second == best => {
            Err(Ambiguity::Delimiter(other.into(), delimiter.into()))
        }
        [.., (_, delimiter)] => Ok(delimiter),
    }
}

/// The commonest measure in the later half of the rows, where titles no longer count.
fn usual(rows: &[Row], measure: impl Fn(&Row) -> usize) -> usize {
    let measures: Vec<usize> = rows[rows.len() / 2..].iter().map(measure).collect();
    let frequency = |measure: usize| measures.iter().filter(|&&other| other == measure).count();
    measures.iter().copied().max_by_key(|&measure| (frequency(measure), measure)).unwrap_or(0)
}

/// Rows are titles only above something that reads as a header, so that no data is taken for one.
fn count_titles(rows: &[Row]) -> usize {
    let width = usual(rows, Row::width);
    // A header may leave one column unnamed, as a data frame's index is.
    let Some(start) = rows.iter().position(|row| row.width() >= width && row.filled() + 1 >= width) else {
        return 0;
    };
    let (titles, header, below) = (&rows[..start], &rows[start], &rows[start + 1..]);
    let are_sparse = titles.iter().all(|title| title.filled() == 1 && title.values() == 0);
    let is_set_apart = titles.last().is_some_and(|title| title.line + 1 < header.line);
    let is_header = header.labels(below) || header.values() == 0 && (are_sparse || is_set_apart);
    if is_header { start } else { 0 }
}

fn is_header(first: &Row, below: &[Row], names: &[String]) -> Result<bool, Ambiguity> {
    match first.values() {
        _ if first.named(names) * 2 > first.filled() => Ok(true),
        _ if !names.is_empty() => Ok(first.labels(below) && first.cells.iter().all(|cell| !is_marker(cell))),
        0 if !first.cells.is_empty() => Ok(true),
        values if values > 0 && values == first.filled() => Ok(false),
        _ => Err(Ambiguity::Header { line: first.line }),
    }
}

/// A header that has all of `names` gives their order in this file. Otherwise `names` relabel it.
fn column_names(header: &Row, names: &[String]) -> Result<Vec<String>, Ambiguity> {
    let line = header.line;
    let found = &header.cells[..header.width()];
    let position = |name: &String| found.iter().position(|cell| same_name(cell, name));
    let Some(missing) = names.iter().find(|name| position(name).is_none()) else {
        let is_readable = !found.iter().any(|cell| cell.contains([char::REPLACEMENT_CHARACTER, '\0']));
        let names = found.iter().map(|cell| cell.trim().to_owned()).collect();
        return if is_readable { Ok(names) } else { Err(Ambiguity::Encoding { line }) };
    };
    match names.iter().enumerate().find(|&(place, name)| position(name).is_some_and(|at| at != place)) {
        Some((_, name)) => Err(Ambiguity::Names { line, name: name.clone(), missing: missing.clone() }),
        None => Ok(names.to_vec()),
    }
}

/// A number, date or time written in digits, which a column is seldom called.
fn is_value(cell: &str) -> bool {
    cell.trim_start_matches(['+', '-', '.']).starts_with(|c: char| c.is_ascii_digit())
        && cell.chars().all(|c| c.is_ascii_digit() || "+-.,:/ TZeE".contains(c))
}

fn is_missing(cell: &str) -> bool {
    cell.is_empty() || is_marker(cell)
}

/// What stands for a missing number in data, and never in a header.
fn is_marker(cell: &str) -> bool {
    ["n/a", "#n/a", "na", "nan", "null", "none", "-", "\\n"]
        .iter()
        .any(|marker| marker.eq_ignore_ascii_case(cell))
}
