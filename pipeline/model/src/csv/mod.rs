//! CSV without I/O: where records end, what their fields are, and how a file is laid out.

mod detect;
mod frame;
mod marks;
mod split;

pub use detect::{Ambiguity, Beginning, SAMPLE_RECORDS, detect};
pub use frame::{Frame, Framer};
pub use marks::count_structural;
pub use split::{Fields, SplitError, Splitter};

use crate::CsvLayout;
use crate::config::{Feed, Format};

/// How the fields of a record are told apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Dialect {
    /// An ASCII character other than a quote or a line end.
    pub delimiter: u8,
    /// Spaces around an unquoted field are padding, as in `10, 20`.
    pub trim: bool,
}

impl Default for Dialect {
    fn default() -> Self {
        Self { delimiter: b',', trim: false }
    }
}

impl Feed {
    /// The layout of CSV records that come one at a time, with no file to tell it from.
    pub fn declared_csv(&self) -> Option<CsvLayout> {
        (self.format == Format::Csv).then(|| CsvLayout {
            names: self.csv.names.clone(),
            delimiter: self.csv.delimiter.unwrap_or_default().0,
            trim: self.csv.trim.unwrap_or(true),
            decimal_comma: self.csv.decimal_comma,
        })
    }
}

impl CsvLayout {
    #[inline]
    pub fn dialect(&self) -> Dialect {
        Dialect { delimiter: self.delimiter, trim: self.trim }
    }

    /// The position of the column called `name`. An exact match wins over one in another letter case.
    pub fn position(&self, name: &str) -> Option<usize> {
        let exact = self.names.iter().position(|known| known == name);
        exact.or_else(|| self.names.iter().position(|known| same_name(known, name)))
    }
}

fn same_name(a: &str, b: &str) -> bool {
    a.trim().chars().flat_map(char::to_lowercase).eq(b.trim().chars().flat_map(char::to_lowercase))
}
