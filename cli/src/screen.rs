//! Printing for people and for machines.

use std::io::{self, Write};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Text from a feed, with its control characters spelled out so that a terminal does not obey them.
pub fn harmless(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() { shown.extend(character.escape_default()) } else { shown.push(character) }
    }
    shown
}

/// The same for one line of JSON, which keeps its meaning. JSON itself escapes only the controls below a space.
pub fn harmless_json(json: &str) -> String {
    let mut shown = String::with_capacity(json.len());
    for character in json.chars() {
        match character.is_control() {
            true => shown += &format!("\\u{:04x}", u32::from(character)),
            false => shown.push(character),
        }
    }
    shown
}

/// `1 row`, `2 rows`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn print_json(value: &impl serde::Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "{}", harmless_json(&serde_json::to_string(value)?))
}

/// For a command whose exit code is a verdict, which must stand although its reader has gone.
pub fn unless_unread(printed: io::Result<()>) -> io::Result<()> {
    printed.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}

/// Prints aligned columns under a header.
pub fn print_table<H: AsRef<str>>(
    header: &[H],
    rows: impl IntoIterator<Item = Vec<String>>,
) -> io::Result<()> {
    writeln!(io::stdout(), "{}", table(header, rows))
}

/// Aligned columns under a header.
pub fn table<H: AsRef<str>>(header: &[H], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = comfy_table::Table::new();
    table
        .load_style(comfy_table::presets::NOTHING)
        .set_header(header.iter().map(|name| harmless(name.as_ref())));
    for row in rows {
        table.add_row(row.iter().map(|cell| harmless(cell)));
    }
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}

/// Shows, on a terminal, how far the reading of each feed's log has come. It is gone once it is dropped.
pub fn log_progress() -> impl Fn(&str, u64, u64) + Sync {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {human_pos}/{human_len} messages, {eta} left");
    let bar = ProgressBar::no_length()
        .with_style(style.expect("a valid template"))
        .with_finish(ProgressFinish::AndClear);
    move |feed, done, total| {
        bar.set_message(feed.to_owned());
        bar.set_length(total);
        bar.set_position(done);
    }
}
