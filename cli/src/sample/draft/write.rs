//! Spells a draft as a commented pipeline file.

use std::path::Path;

use feedlog_model::config::Format;
use feedlog_transform::Type;

use super::kinds::{self, Kind};
use super::roles::{self, Column, Sequence, Table};
use super::{Request, Sample, names, rows, types};
use crate::screen::counted;
use crate::yaml::{Page, list, scalar};

pub(super) fn pipeline(request: &Request, path: &Path, sample: &Sample) -> String {
    let file = request.file.file_name().unwrap_or_default().to_string_lossy();
    let (feed, format) = (names::table(&file), sample.format);
    let kinds = kinds::sort(&sample.messages, format);
    // With only one kind in sight, a `match` might drop data that the sample happens to lack.
    let matched = kinds.label.as_ref().filter(|_| kinds.wanted.len() + kinds.left_out.len() > 1);
    let tables = kinds.wanted.iter().map(|kind| {
        let mut rows = rows::of(&kind.messages);
        rows.fields.retain(|field| {
            let is_label = matched == Some(&field.path) && field.prefix.is_empty() == rows.each.is_empty();
            !(is_label && kind.labels.len() == 1)
        });
        Table::new(rows, format)
    });
    let tables: Vec<Table<'_>> = tables.collect();

    let mut page = Page::default();
    let read = counted(sample.messages.len() as u64, "message");
    page.line(0, "", &format!("Drafted from {read} of {file}. TODO marks what could not be told."));
    if sample.unreadable > 0 {
        let unreadable = counted(sample.unreadable as u64, "other");
        page.line(0, "", &format!("TODO: {unreadable} could not be read; `feedlog test` says why."));
    }
    page.line(0, "name: market", "the prefix of topics, and the keyspace");
    page.line(0, "\nfeeds:", "");
    page.line(1, &format!("{feed}:"), "");
    write_feed(&mut page, request, path, sample, &tables);
    page.line(0, "\ntables:", "");
    let mut taken: Vec<String> = Vec::new();
    for (kind, table) in kinds.wanted.iter().zip(&tables) {
        let name = match kind
            .labels
            .first()
            .copied()
            .flatten()
            .filter(|_| matched.is_some() || kind.labels.len() == 1)
        {
            Some(label) if format == Format::Fix => names::fix_table(label),
            Some(label) => names::table(label),
            None => feed.clone(),
        };
        let name = names::unique(&name, |name| taken.iter().any(|known| known == name));
        page.0.extend((!taken.is_empty()).then_some('\n'));
        page.line(1, &format!("{name}:"), &format!("{} of the messages", kind.messages.len()));
        page.line(2, &format!("feed: {feed}"), "");
        if let Some(label) = matched {
            page.line(2, &format!("match: {{ {}: {} }}", scalar(label), labels(kind)), "");
        }
        write_columns(&mut page, table, format);
        write_identity(&mut page, table);
        taken.push(name);
    }
    if let Some(label) = matched.filter(|_| !kinds.left_out.is_empty()) {
        let left_out =
            kinds.left_out.iter().map(|kind| format!("{} ({})", labels(kind), kind.messages.len()));
        page.0.push('\n');
        page.line(
            0,
            "",
            &format!(
                "No table takes the messages whose {label} is {}.",
                left_out.collect::<Vec<_>>().join(", ")
            ),
        );
    }
    page.0
}

/// Labels that differ only after a dot, as topics with a symbol do, become one pattern.
fn labels(kind: &Kind<'_>) -> String {
    let mut patterns: Vec<String> = Vec::new();
    for label in &kind.labels {
        let pattern = match label.map(|label| (label, label.split_once('.'))) {
            Some((_, Some((stem, _)))) if kind.labels.len() > 1 => scalar(&format!("{stem}.*")),
            Some((label, _)) => scalar(label),
            None => "null".into(),
        };
        patterns.extend((!patterns.contains(&pattern)).then_some(pattern));
    }
    list(patterns)
}

fn write_feed(page: &mut Page, request: &Request, path: &Path, sample: &Sample, tables: &[Table<'_>]) {
    let path = scalar(&path.to_string_lossy());
    let file = match request.encoding {
        Some(encoding) => format!("{{ path: {path}, encoding: {} }}", encoding.0.name()),
        None => path,
    };
    let live = match sample.format {
        Format::Json => "to record live, replace this with `websocket`, `tcp` or `http`",
        Format::Fix => "to record live, replace this with `fix`",
        Format::Csv | Format::Raw => "or a pattern, such as data/*.csv",
    };
    page.line(2, &format!("file: {file}"), live);
    page.line(2, &format!("format: {}", serde_json::json!(sample.format).as_str().unwrap_or_default()), "");
    let given = request.csv.as_deref();
    let mut csv = Vec::from_iter(given.filter(|given| !given.is_empty()));
    let has_comma = tables.iter().flat_map(|table| &table.columns).any(|column| column.guess.decimal_comma);
    let is_nameless = sample.layout.as_ref().is_some_and(|layout| layout.names.is_empty());
    for (holds, key, setting) in
        [(is_nameless, "header", "header: false"), (has_comma, "decimal_comma", "decimal_comma: true")]
    {
        let is_open = sample.format == Format::Csv && !given.is_some_and(|given| given.contains(key));
        csv.extend((holds && is_open).then_some(setting));
    }
    if !csv.is_empty() {
        let todo =
            if is_nameless { "TODO: there is no header, so give the columns below their names" } else { "" };
        page.line(2, &format!("csv: {{ {} }}", csv.join(", ")), todo);
    }
    if !sample.chatter.is_empty() {
        page.line(2, &format!("ignore: {}", list(sample.chatter.iter().map(|word| scalar(word)))), "");
    }
    let key = tables.first().filter(|_| sample.format != Format::Csv).and_then(|table| {
        let field = &table.columns[table.key?].field;
        (table.each.is_empty() || field.prefix == "$.").then_some(&field.path)
    });
    if let Some(key) = key {
        page.line(2, &format!("key: {}", scalar(key)), "messages with one key stay in order");
    }
}

fn write_columns(page: &mut Page, table: &Table<'_>, format: Format) {
    if !table.each.is_empty() {
        page.line(
            2,
            &format!("each: {}", list(table.each.iter().map(|path| scalar(path)))),
            "a row for each element",
        );
    }
    let is_cut = table.columns.len() + 1 >= rows::MOST_FIELDS;
    page.line(2, "columns:", if is_cut { "TODO: there may be more fields than a draft holds" } else { "" });
    if table.each.len() > 1 {
        let name = names::unique("side", |name| roles::is_taken(&table.columns, name));
        page.line(3, &format!("{name}: {{ from: $each }}"), "the array's name");
    }
    for column in &table.columns {
        let Column { name, field, guess } = column;
        let from = match (format, field.prefix) {
            (Format::Csv, _) => field.path.replace("\\.", "."),
            (_, "") if field.path.starts_with('$') && table.each.is_empty() => format!("$.{}", field.path),
            (_, prefix) => format!("{prefix}{}", field.path),
        };
        let is_implied = from == *name || format == Format::Csv && from.to_lowercase() == *name;
        let mut settings = Vec::from_iter((!is_implied).then(|| format!("from: {}", scalar(&from))));
        settings.push(format!("type: {}", guess.ty));
        settings.extend(guess.setting.iter().map(|(key, value)| format!("{key}: {}", scalar(value))));
        let form =
            if settings.len() == 1 { guess.ty.to_string() } else { format!("{{ {} }}", settings.join(", ")) };
        let example = || {
            field
                .values
                .iter()
                .flatten()
                .find(|text| !text.is_empty())
                .map(|text| text.chars().take(36).collect())
        };
        let comment = guess.doubt.as_ref().map(|doubt| format!("TODO: {doubt}")).or_else(example);
        page.line(3, &format!("{}: {form}", scalar(name)), &comment.unwrap_or_default());
    }
}

fn write_identity(page: &mut Page, table: &Table<'_>) {
    let name = |column: usize| scalar(&table.columns[column].name);
    let role = |page: &mut Page, key: &str, column: usize, meaning: &str| match table.columns[column].gaps() {
        0 => page.line(2, &format!("{key}: {}", name(column)), meaning),
        gaps => page.line(
            2,
            &format!("{key}: {}", name(column)),
            &format!("TODO: missing in {}, which would be rejected", counted(gaps as u64, "row")),
        ),
    };
    let date = table.time.filter(|time| table.columns[*time].guess.ty == Type::Date);
    let clock = date.and(table.usable().find(|(_, column)| column.guess.ty == Type::Time));
    let joined = date.zip(clock).map(|(date, (_, clock))| {
        let joined = names::unique("timestamp", |name| roles::is_taken(&table.columns, name));
        let sum = format!("'\"{}\" + \"{}\"'", table.columns[date].name, clock.name);
        page.line(3, &format!("{joined}: {{ expr: {sum} }}"), &format!("TODO: {}", types::NO_ZONE));
        joined
    });
    match table.key {
        Some(key) => role(page, "key", key, "rows are looked up by this"),
        None => page.line(2, "", "TODO: name the column that rows are looked up by, as in `key: symbol`"),
    }
    match (joined, table.time) {
        (Some(joined), _) => page.line(2, &format!("time: {joined}"), ""),
        (None, Some(time)) => {
            role(page, "time", time, "");
            date.iter()
                .for_each(|_| page.line(2, "bucket: 365d", "the span of time that is stored together"));
        }
        (None, None) => page.line(
            2,
            "",
            "TODO: name the timestamp or date column that orders the rows, as in `time: time`",
        ),
    }
    match (&table.sequence, table.id) {
        (Some(Sequence::Counter(column)), _) => {
            role(page, "sequence", *column, "counts up by one: it is the row's identity, and shows gaps");
        }
        (Some(Sequence::Range(key, first, last)), _) => {
            let range = format!("sequence: {{ {key}: {}, last: {} }}", name(*first), name(*last));
            page.line(2, &range, "each message's numbers follow on from the one before");
        }
        (None, Some(id)) => {
            page.line(
                2,
                "",
                &format!(
                    "TODO: `id: {}` makes a repeat harmless, if it is always as unique as here",
                    name(id)
                ),
            );
        }
        (None, None) => page.line(
            2,
            "",
            "No column counts up by one, so each message is a new event and gaps cannot be seen.",
        ),
    }
}
