//! A table's primary key and sequence, and the rules that keep each event one row: two copies of an
//! event must get the same key, and two events never may.

use std::time::Duration;

use feedlog_model::config::{Feed, Limit, Table};
use feedlog_model::problem::suggest;

use super::declare::{self, Declared};
use super::{Epochs, Input, Mapping, Mistakes, Place};
use crate::{ColumnSchema, Identity, SequenceColumns, TableSchema, Type};

const DEFAULT_BUCKET: Duration = Duration::from_secs(3600);

/// The schema, with no feeds or fingerprints yet.
pub(super) fn schema(
    (name, table): (&str, &Table),
    columns: Vec<ColumnSchema>,
    declared: &[Declared],
    place: &Place,
    problems: &mut Mistakes,
) -> (TableSchema, Epochs) {
    let find = |name: &str, types: &[Type]| match columns.iter().position(|column| column.name == name) {
        Some(found) if types.is_empty() || types.contains(&columns[found].ty) => Ok(found),
        Some(found) => Err(format!("`{name}` is a {}, and must be a {}", columns[found].ty, types[0])),
        None if declared.iter().any(|helper| helper.name == name) => {
            Err(format!("`{name}` has `store: false`, and must be stored to be used here"))
        }
        None => Err(format!(
            "there is no column `{name}`; {}",
            suggest(name, columns.iter().map(|c| c.name.as_str()))
        )),
    };
    let mut list = |setting: &str, names: &[String], types: &[Type]| {
        let mut found = Vec::new();
        for column in names.iter().filter_map(|name| problems.check(&place.at(setting), find(name, types))) {
            found.extend((!found.contains(&column)).then_some(column));
        }
        found
    };
    let key = list("key", &table.key, &[]);
    let time = list("time", table.time.as_slice(), &[Type::Timestamp, Type::Date]).pop();
    let mut id = list("id", &table.id, &[]);
    let order = list("order", &table.order, &[]);
    let sequence = table.sequence.as_ref().and_then(|sequence| {
        let mut end = |(setting, name): (&str, &String)| {
            let is_column = setting.is_empty() || declared.iter().any(|known| known.name == *name);
            list(
                "sequence",
                &[if is_column { name.clone() } else { declare::range_column(setting) }],
                &[Type::Bigint],
            )
            .pop()
        };
        Some(match declare::range_ends(sequence)[..] {
            [first @ ("first", _), last] => SequenceColumns::Range { first: end(first)?, last: end(last)? },
            [prev, last] => SequenceColumns::Chain { prev: end(prev)?, last: end(last)? },
            _ => SequenceColumns::Counter(end(("", &sequence.last))?),
        })
    });
    let epochs = table.resets.as_ref().map(|resets| Epochs::compile(resets, |name| find(name, &[])));
    let epochs = epochs.and_then(|epochs| problems.check(&place.at("resets"), epochs)).unwrap_or_default();

    let identity = match sequence {
        _ if !table.id.is_empty() => Identity::Columns,
        None => Identity::Message,
        Some(sequence) => {
            id.extend(epochs.column().into_iter().chain([sequence.last()]));
            if matches!(sequence, SequenceColumns::Counter(_)) {
                Identity::Columns
            } else {
                Identity::ColumnsAndElement
            }
        }
    };
    id.retain(|column| !key.contains(column) && time != Some(*column));
    let bucket = time.and(table.bucket.map_or(Some(DEFAULT_BUCKET), |Limit(bucket)| bucket));

    let mut require = |holds, setting, message| problems.require(holds, &place.at(setting), message);
    let (timed, counted) = (table.time.is_some(), table.sequence.is_some());
    require(time.is_none_or(|time| !key.contains(&time)), "key", "the `time` column cannot also be in `key`");
    require(
        sequence.is_none_or(|s| !key.contains(&s.last())),
        "key",
        "the `sequence` column cannot also be in `key`",
    );
    let one_start =
        table.sequence.as_ref().is_none_or(|sequence| sequence.first.is_none() || sequence.prev.is_none());
    require(one_start, "sequence", "give `first` or `prev`, not both");
    require(
        timed || table.bucket.is_none_or(|Limit(bucket)| bucket.is_none()),
        "bucket",
        "buckets need a `time` column",
    );
    require(
        bucket.is_none_or(|bucket| bucket.subsec_nanos() == 0),
        "bucket",
        "a bucket is a whole number of seconds",
    );
    require(
        timed || table.ttl.is_none(),
        "ttl",
        "a row expires at its time plus `ttl`, so the table needs a `time`",
    );
    require(
        counted || table.resets.is_none(),
        "resets",
        "`resets` is about a `sequence`, and the table has none",
    );
    require(
        counted || table.backfill.is_none(),
        "backfill",
        "gaps are found by `sequence`, and the table has none",
    );
    let by_clock = matches!(epochs, Epochs::Recurring { .. } | Epochs::At(_));
    require(timed || !by_clock, "resets", "resets by the clock need a `time` column");

    let (ttl, notify) = (table.ttl.map(|ttl| ttl.0), table.notify);
    let (name, feeds, fingerprints) = (name.to_owned(), Vec::new(), Vec::new());
    let schema = TableSchema {
        name,
        columns,
        key,
        time,
        id,
        identity,
        order,
        sequence,
        bucket,
        ttl,
        notify,
        feeds,
        fingerprints,
    };
    (schema, epochs)
}

/// Finds the mistakes in the key of a table whose columns have mistakes of their own.
pub(super) fn check(
    (name, table): (&str, &Table),
    declared: &[Declared],
    place: &Place,
    problems: &mut Mistakes,
) {
    let column = |Declared { name, column, .. }: &Declared| {
        // A type that is still to be worked out is taken to be the one that `time` or `sequence` needs.
        let needed = if table.time.as_ref() == Some(name) { Type::Timestamp } else { Type::Bigint };
        ColumnSchema { name: name.clone(), ty: column.kind.unwrap_or(needed) }
    };
    let columns = declared.iter().filter(|declared| declared.is_stored()).map(column).collect();
    schema((name, table), columns, declared, place, problems);
}

fn primary_key(schema: &TableSchema) -> impl Iterator<Item = usize> {
    schema.key.iter().chain(&schema.time).chain(&schema.id).copied()
}

/// The columns that say what a row covers. None without a sequence.
fn coverage(schema: &TableSchema, epochs: &Epochs) -> Vec<usize> {
    let of = |sequence: SequenceColumns| {
        schema.key.iter().copied().chain(schema.time).chain(sequence.both()).chain(epochs.column()).collect()
    };
    schema.sequence.map(of).unwrap_or_default()
}

/// Tells a mapping what the key asks of its rows.
pub(super) fn bind(mapping: &mut Mapping, schema: &TableSchema, epochs: &Epochs) {
    let coverage = coverage(schema, epochs);
    mapping.required = primary_key(schema).chain(coverage.iter().copied()).collect();
    mapping.required.sort_unstable();
    mapping.required.dedup();
    mapping.coverage = mapping.order(coverage);
    mapping.needs_minted_id = primary_key(schema).any(|column| mapping.columns[column].varies_by_copy);
}

/// Binds an input's mappings, and checks that their rows keep the rules.
pub(super) fn bind_input(
    input: &mut Input,
    (feed_name, feed): (&str, &Feed),
    (schema, epochs): (&TableSchema, &Epochs),
    place: &Place,
    problems: &mut Mistakes,
) {
    let mut ranges = Vec::new();
    for walk in &mut input.walks {
        bind(&mut walk.mapping, schema, epochs);
        let columns = &walk.mapping.columns;
        let deepest = walk.nodes.len() - 1;
        let of_element = |column: &usize| deepest > 0 && columns[*column].level == deepest;
        // An HTTP message's id is minted unless its sender gives an Idempotency-Key, which is checked per message.
        let minted = schema.identity == Identity::Message && (feed.mints_ids() || feed.http.is_some());
        for column in primary_key(schema).filter(|column| columns[*column].varies_by_copy && !minted) {
            let setting = if schema.time == Some(column) {
                "time"
            } else if schema.key.contains(&column) {
                "key"
            } else {
                "id"
            };
            let why = match schema.identity {
                Identity::Message => format!("the feed `{feed_name}` can deliver a message again"),
                _ => "the table has `id` or `sequence` to recognise a second copy".to_owned(),
            };
            let name = &columns[column].name;
            let message = format!(
                "`{name}` depends on `$received` or `$host`, but {why}, and that copy would become a second row; \
                 take `{setting}` from the message itself"
            );
            problems.add(&place.at(setting), message);
        }
        if schema.identity == Identity::Columns
            && deepest > 0
            && !primary_key(schema).any(|column| of_element(&column))
        {
            let message = format!(
                "no `key`, `time` or `id` column is read from the elements of `{}`, so they would overwrite each other; \
                 for a number that the whole message shares, write `sequence: {{ first: NAME, last: NAME }}` and no `id`",
                walk.canonical
            );
            problems.add(&place.at("each"), message);
        }
        if matches!(schema.sequence, None | Some(SequenceColumns::Counter(_))) {
            continue;
        }
        let coverage = coverage(schema, epochs);
        if let Some(column) = coverage.iter().find(|column| of_element(column)) {
            let name = &columns[*column].name;
            let message = format!(
                "a range describes the message, so `{name}` must be read with `$.` or `^.`, not from an element"
            );
            problems.add(&place.at("sequence"), message);
        }
        // Walks that read one range report it once.
        let range = describe(&walk.mapping, coverage.iter().copied());
        if !ranges.contains(&range) {
            walk.range_node = coverage.iter().map(|column| walk.nodes[columns[*column].level]).max();
            ranges.push(range);
        }
    }
}

/// A stored format: what is written here for an unchanged table must never change.
pub(super) fn fingerprint<'m>(
    schema: &TableSchema,
    mappings: impl Iterator<Item = (&'m str, &'m Mapping)>,
) -> String {
    let names = |columns: &[usize]| {
        columns.iter().map(|c| schema.columns[*c].name.as_str()).collect::<Vec<_>>().join(", ")
    };
    let identity = match schema.identity {
        Identity::Columns => "",
        Identity::ColumnsAndElement => " and element",
        Identity::Message => " message and element",
    };
    let bucket = schema.bucket.map_or("none".to_owned(), |bucket| format!("{}s", bucket.as_secs()));
    let (key, time, id) = (names(&schema.key), names(schema.time.as_slice()), names(&schema.id));
    let mut text = format!("key [{key}]; time [{time}]; id [{id}]{identity}; bucket {bucket}");
    for (element, mapping) in mappings {
        text += &format!("; each {element} {{{}}}", describe(mapping, primary_key(schema)));
    }
    text
}

fn describe(mapping: &Mapping, columns: impl Iterator<Item = usize>) -> String {
    let all = mapping.order(columns);
    all.iter().map(|column| mapping.columns[*column].canonical.as_str()).collect::<Vec<_>>().join(", ")
}
