//! Settings for reading files.

use encoding_rs::Encoding;
use serde::Deserialize;

use crate::short_form;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(remote = "Self", default, deny_unknown_fields)]
pub struct FileFeed {
    /// Globs, or `-` for standard input.
    pub path: Vec<String>,
    /// Keep reading as the files grow and new ones appear.
    pub watch: bool,
    /// For files without a byte-order mark that are not UTF-8.
    pub encoding: Option<TextEncoding>,
}

short_form!(FileFeed, |path| Ok::<_, String>(FileFeed { path: vec![path], ..FileFeed::default() }));

/// An encoding, by any label that browsers know it by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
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
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Csv {
    pub header: Option<bool>,
    /// The columns of files that have no header.
    pub names: Vec<String>,
    pub delimiter: Option<Delimiter>,
    pub decimal_comma: Option<bool>,
    /// How many lines stand above the table.
    pub skip: Option<u64>,
    /// Whether spaces around an unquoted field are padding.
    pub trim: Option<bool>,
}

/// The ASCII character between fields.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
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
