//! Pipeline files for venues.
//!
//! A preset is a pipeline file with two additions. `<<…>>` is repeated, quoted, for each symbol, with
//! `SYMBOL`, `symbol` or `Symbol` standing for it in upper case, in lower case or as given. The lines
//! from `#<book` to `#>` are written only with `--book`.

use feedlog_common::program::Usage;

use crate::yaml::quoted;

pub const PRESETS: [(&str, &str); 6] = [
    ("coinbase", include_str!("../../../presets/coinbase.yaml")),
    ("binance", include_str!("../../../presets/binance.yaml")),
    ("kraken", include_str!("../../../presets/kraken.yaml")),
    ("okx", include_str!("../../../presets/okx.yaml")),
    ("bybit", include_str!("../../../presets/bybit.yaml")),
    ("fix", include_str!("../../../presets/fix.yaml")),
];
const BOOK_START: &str = "#<book";
const BOOK_END: &str = "#>";

pub fn text(name: &str, symbols: &[String], book: bool) -> Result<String, Usage> {
    let fitting = PRESETS.iter().filter(|(_, text)| !book || text.contains(BOOK_START));
    match fitting.clone().find(|(known, _)| *known == name) {
        Some((_, preset)) => Ok(fill(preset, symbols, book)),
        None => {
            let with_book: Vec<_> = fitting.map(|(name, _)| *name).collect();
            Err(Usage(format!("--book is for the presets {}", with_book.join(" and "))))
        }
    }
}

pub fn symbol(text: &str) -> Result<String, &'static str> {
    let fits = !text.trim().is_empty() && !text.contains(char::is_control);
    fits.then(|| text.trim().to_owned()).ok_or("a symbol cannot be empty or hold a control character")
}

fn fill(preset: &str, symbols: &[String], book: bool) -> String {
    let (mut text, mut in_book) = (String::new(), false);
    for line in preset.lines() {
        if line == BOOK_START || line == BOOK_END {
            in_book = line == BOOK_START;
        } else if book || !in_book {
            let list =
                line.split_once("<<").and_then(|(before, rest)| Some((before, rest.split_once(">>")?)));
            match list {
                Some((before, (pattern, after))) => {
                    text.extend([before, &spell_out(pattern, symbols), after])
                }
                None => text += line,
            }
            text.push('\n');
        }
    }
    text
}

/// The elements of a YAML list, each once.
fn spell_out(pattern: &str, symbols: &[String]) -> String {
    let mut elements: Vec<String> = Vec::new();
    for symbol in symbols {
        let cases = [
            ("SYMBOL", symbol.to_uppercase()),
            ("symbol", symbol.to_lowercase()),
            ("Symbol", symbol.clone()),
        ];
        let marked = cases.iter().find(|(mark, _)| pattern.contains(mark));
        let element = quoted(&marked.map_or(pattern.to_owned(), |(mark, case)| pattern.replace(mark, case)));
        if !elements.contains(&element) {
            elements.push(element);
        }
    }
    elements.join(", ")
}
