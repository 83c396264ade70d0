//! Settings for reading files.

use encoding_rs::Encoding;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Format;
use super::feed::Check;
use crate::short_form;

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(remote = "Self", default, deny_unknown_fields)]
#[schemars(!remote, extend("short" = "path"))]
pub struct FileFeed {
    /// Globs, or `-` for standard input.
    pub path: Vec<String>,
    /// Keep reading as the files grow and new ones appear.
    pub watch: bool,
    /// For files without a byte-order mark that are not UTF-8.
    pub encoding: Option<TextEncoding>,
}

short_form!(FileFeed, |path| Ok::<_, String>(FileFeed { path: vec![path], ..FileFeed::default() }));

impl FileFeed {
    pub(super) fn check(&self, format: Format, check: &mut Check<'_>) {
        check.require(
            !self.path.is_empty(),
            "file",
            "`path` must name a file, a glob, or `-` for standard input",
        );
        let reads_standard_input = self.path.iter().any(|path| path == "-");
        check.require(!self.watch || !reads_standard_input, "file.watch", "standard input cannot be watched");
        let is_csv = |path: &String| {
            let path = path.to_lowercase();
            let path = [".gz", ".zst", ".zip"].iter().find_map(|end| path.strip_suffix(end)).unwrap_or(&path);
            path.ends_with(".csv") || path.ends_with(".tsv")
        };
        let reads_csv_as_json = format == Format::Json && self.path.iter().any(is_csv);
        check.require(
            !reads_csv_as_json,
            "file",
            "a feed reads JSON unless told otherwise; add `format: csv`",
        );
    }
}

/// An encoding, by any label that browsers know it by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct TextEncoding(pub &'static Encoding);

impl TryFrom<String> for TextEncoding {
    type Error = String;

    fn try_from(label: String) -> Result<Self, String> {
        Encoding::for_label_no_replacement(label.as_bytes()).map(Self).ok_or_else(|| {
            format!("`{label}` is not an encoding; write it like windows-1252, utf-16le or shift_jis")
        })
    }
}

/// What cannot be told from a CSV file itself.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Csv {
    /// Whether the first row names the columns.
    pub header: Option<bool>,
    /// The columns of files that have no header.
    pub names: Vec<String>,
    /// The sign between fields, or `tab`.
    pub delimiter: Option<Delimiter>,
    /// Whether `1,234` is a little over one.
    pub decimal_comma: Option<bool>,
    /// How many lines stand above the table.
    pub skip: Option<u64>,
    /// Whether spaces around an unquoted field are padding.
    pub trim: Option<bool>,
}

/// The ASCII character between fields.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Delimiter(pub u8);

impl TryFrom<String> for Delimiter {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.as_bytes() {
            b"tab" | b"\\t" => Ok(Self(b'\t')),
            &[byte] if !b"\"\r\n".contains(&byte) && !byte.is_ascii_alphanumeric() => Ok(Self(byte)),
            _ => Err(format!("{text:?} cannot separate fields; use one ASCII sign, such as \";\", or `tab`")),
        }
    }
}

impl Default for Delimiter {
    fn default() -> Self {
        Self(b',')
    }
}
