//! Fills the placeholders of texts and URLs. A value is escaped for the place where it lands.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// `@` and `!` are harmless after the host, and venues use them in stream names.
const IN_URL: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~').remove(b'@').remove(b'!');

/// `value` as one part of a URL's path or query.
pub fn url_part(value: &str) -> String {
    utf8_percent_encode(value, IN_URL).to_string()
}

/// A URL as logs and stored records may show it: without credentials, query and fragment.
pub fn public_url(url: &url::Url) -> String {
    format!("{}://{}", url.scheme(), &url[url::Position::BeforeHost..url::Position::AfterPath])
}

/// `value` as the inside of a JSON string.
pub(crate) fn json_part(value: &str) -> String {
    let quoted = serde_json::Value::from(value).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// Replaces each `{name}` that `value` knows. What it puts in is not looked at again.
pub fn fill(template: &str, value: impl Fn(&str) -> Option<String>) -> String {
    let mut parts = template.split('{');
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match part.split_once('}').and_then(|(name, rest)| Some((value(name)?, rest))) {
            Some((value, rest)) => text.extend([&value, rest]),
            None => text.extend(["{", part]),
        }
    }
    text
}

/// What `{position}` and, one further for a whole number, `{next}` stand for in a text.
pub(crate) fn position_part(name: &str, position: &str) -> Option<String> {
    match (name, position.parse::<u64>()) {
        ("next", Ok(number)) => Some(number.saturating_add(1).to_string()),
        ("position" | "next", _) => Some(json_part(position)),
        _ => None,
    }
}

/// The texts that `template` stands for: one for each symbol if it says `{symbol}`, else one.
///
/// `{symbols}` is a JSON array; its elements where the template has the brackets; and the symbols joined by
/// `separator` inside a quoted text or a template that is not JSON.
pub(crate) fn with_symbols(template: &str, symbols: &[String], separator: &str) -> Vec<String> {
    let escaped: Vec<String> = symbols.iter().map(|symbol| json_part(symbol)).collect();
    if template.contains("{symbol}") {
        return escaped.iter().map(|symbol| template.replace("{symbol}", symbol)).collect();
    }
    let elements = format!("\"{}\"", escaped.join("\",\""));
    let mut parts = template.split("{symbols}");
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let quoted = (text.matches('"').count() - text.matches("\\\"").count()) % 2 == 1;
        match text.trim_end().chars().last() {
            Some('[' | ',') if !quoted => text += &elements,
            Some(':') if !quoted => text += &format!("[{elements}]"),
            _ => text += &escaped.join(separator),
        }
        text += part;
    }
    vec![text]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_take_the_shape_of_their_place() {
        let fill = |template| with_symbols(template, &["A".into(), "B\"".into()], ",");
        assert_eq!(fill(r#"{"ids": {symbols}}"#), [r#"{"ids": ["A","B\""]}"#]);
        assert_eq!(fill(r#"{"ids":[{symbols}]}"#), [r#"{"ids":["A","B\""]}"#]);
        assert_eq!(fill(r#"{"ids":"t:{symbols}"}"#), [r#"{"ids":"t:A,B\""}"#]);
        assert_eq!(fill(r#"{"id":"{symbol}"}"#), [r#"{"id":"A"}"#, r#"{"id":"B\""}"#]);
    }

    #[test]
    fn a_position_stays_text() {
        let with_position = |template, position| fill(template, |name| position_part(name, position));
        assert_eq!(with_position(r#"{"after":{position},"from":{next}}"#, "7"), r#"{"after":7,"from":8}"#);
        assert_eq!(with_position(r#""{position}""#, r#"a","{next}"#), r#""a\",\"{next}""#);
    }

    #[test]
    fn a_url_shows_no_secret_and_takes_no_structure() {
        let url = "wss://me:pw@example.test:9443/ws?key=secret#x".parse().unwrap();
        assert_eq!(public_url(&url), "wss://example.test:9443/ws");
        assert_eq!(url_part("a&b=c/d"), "a%26b%3Dc%2Fd");
    }
}
