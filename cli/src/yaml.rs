//! Writes commented YAML. Users' text is quoted, so it can add no structure.

use crate::screen::harmless;

/// Where a comment starts, if the line leaves room.
const COMMENT_COLUMN: usize = 62;

#[derive(Default)]
pub struct Page(pub String);

impl Page {
    /// An empty `comment` is left out. So is an empty `text`, which leaves a line of comment.
    pub fn line(&mut self, depth: usize, text: &str, comment: &str) {
        let text = format!("{}{text}", "  ".repeat(depth));
        self.0 += &match (text.trim().is_empty(), harmless(comment).replace(['\u{2028}', '\u{2029}'], " ")) {
            (_, comment) if comment.is_empty() => format!("{text}\n"),
            (true, comment) => format!("{text}# {comment}\n"),
            (false, comment) => format!("{text:COMMENT_COLUMN$}  # {comment}\n"),
        };
    }
}

/// A YAML scalar that reads back as `text`.
pub fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(|c: char| c.is_alphanumeric() || "$^/".contains(c))
        && text.chars().all(|c| c.is_alphanumeric() || "$^/._-*".contains(c))
        && text != "null";
    if is_plain { text.to_owned() } else { quoted(text) }
}

/// A JSON string is a YAML one, and `$${` is a literal `${`.
pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace("${", "$${")
}

pub fn list(items: impl IntoIterator<Item = String>) -> String {
    match &items.into_iter().collect::<Vec<_>>()[..] {
        [one] => one.clone(),
        all => format!("[{}]", all.join(", ")),
    }
}
