//! Compares the lines of `feedlog test --json` with a file of them.
//!
//! The order of lines and of fields does not count, nor do a rejection's place and wording. Values are
//! compared as they are spelled, so no digit is lost to a float.

use std::path::Path;

use feedlog_common::program::Usage;
use indexmap::IndexMap;

use super::tree::Tree;

const IGNORED: [&str; 4] = ["rejected.feed", "rejected.file", "rejected.line", "rejected.reason"];

type Content = Vec<(String, String)>;

/// For each content, one spelling of it and how many more times it is expected than it has come.
pub struct Expected(IndexMap<Content, (String, i64)>);

impl Expected {
    pub fn read(path: &Path) -> Result<Self, Usage> {
        let name = path.display();
        let text = std::fs::read_to_string(path).map_err(|error| {
            Usage(format!("cannot read {name}: {error}; `feedlog test --json` writes such a file"))
        })?;
        let mut expected = Self(IndexMap::new());
        for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
            if !line.trim().is_empty() {
                let wrong = |error| {
                    Usage(format!("{name}, line {number}: not a line of `feedlog test --json`: {error}"))
                };
                expected.count(line, 1).map_err(wrong)?;
            }
        }
        Ok(expected)
    }

    pub fn found(&mut self, line: &str) -> serde_json::Result<()> {
        self.count(line, -1)
    }

    fn count(&mut self, line: &str, times: i64) -> serde_json::Result<()> {
        let tree = Tree::json(line)?;
        let fields = tree.fields().into_iter().filter(|(path, _)| !IGNORED.contains(&path.as_str()));
        let mut content: Content =
            fields.filter_map(|(path, leaf)| Some((path, leaf.text()?.to_owned()))).collect();
        content.sort();
        self.0.entry(content).or_insert_with(|| (line.trim().to_owned(), 0)).1 += times;
        Ok(())
    }

    /// Each line that is `missing` or `unexpected`, as many times as it is.
    pub fn differences(&self) -> Vec<(&'static str, &str)> {
        let lines = self.0.values().flat_map(|(line, balance)| {
            let label = if *balance > 0 { "missing" } else { "unexpected" };
            std::iter::repeat_n((label, line.as_str()), balance.unsigned_abs() as usize)
        });
        lines.collect()
    }
}
