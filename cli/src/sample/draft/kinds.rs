//! Sorts a sample's messages into kinds, by the field that says what a message is.

use std::collections::BTreeSet;

use feedlog_model::config::Format;
use feedlog_transform::{Type, Value};
use indexmap::IndexMap;

use super::names::last_step;
use crate::sample::tree::Tree;

/// What venues call that field, the most telling first.
const LABELS: [&str; 10] =
    ["channel", "table", "topic", "e", "type", "event", "msg_type", "kind", "op", "method"];
const FIX_LABEL: &str = "35";
const CHATTER: [&str; 13] = [
    "ack",
    "error",
    "heartbeat",
    "hello",
    "info",
    "ping",
    "pong",
    "status",
    "subscribe",
    "subscribed",
    "subscriptions",
    "unsubscribe",
    "welcome",
];
const FIX_SESSION: [&str; 7] = ["0", "1", "2", "3", "4", "5", "A"];
/// A field with more values than this is data.
const MOST_LABELS: usize = 64;
const MOST_TABLES: usize = 8;

#[derive(Default)]
pub struct Kind<'a> {
    /// The values of the labelling field, the most frequent first. `None` stands for its absence.
    pub labels: Vec<Option<&'a str>>,
    pub messages: Vec<&'a Tree>,
}

pub struct Kinds<'a> {
    /// The path of the labelling field, if there is one.
    pub label: Option<String>,
    /// The largest first.
    pub wanted: Vec<Kind<'a>>,
    pub left_out: Vec<Kind<'a>>,
}

pub fn is_chatter(word: &str) -> bool {
    CHATTER.iter().any(|known| known.eq_ignore_ascii_case(word))
}

pub fn sort(messages: &[Tree], format: Format) -> Kinds<'_> {
    let whole = || vec![Kind { labels: Vec::new(), messages: messages.iter().collect() }];
    let Some((label, labels)) = labelling(messages, format) else {
        return Kinds { label: None, wanted: whole(), left_out: Vec::new() };
    };
    let mut groups: IndexMap<Option<&str>, Vec<usize>> = IndexMap::new();
    labels.iter().enumerate().for_each(|(position, label)| groups.entry(*label).or_default().push(position));
    groups.sort_by(|_, a, _, b| b.len().cmp(&a.len()));

    // Labels whose messages have the same fields, such as `match` and `last_match`, are one kind.
    let mut merged: IndexMap<_, (Vec<Option<&str>>, Vec<usize>)> = IndexMap::new();
    for (label, positions) in groups {
        let is_data = match label {
            Some(label) if format == Format::Fix => !FIX_SESSION.contains(&label),
            Some(label) => !is_chatter(label),
            None => has_numbers(&messages[positions[0]]),
        };
        let shape: BTreeSet<String> =
            positions.iter().take(100).flat_map(|position| paths(&messages[*position])).collect();
        let kind = merged.entry((is_data, shape)).or_default();
        kind.0.push(label);
        kind.1.extend(positions);
    }
    let (mut wanted, mut left_out) = (Vec::new(), Vec::new());
    for ((is_data, _), (labels, mut positions)) in merged {
        positions.sort_unstable();
        let kind =
            Kind { labels, messages: positions.into_iter().map(|position| &messages[position]).collect() };
        if is_data && wanted.len() < MOST_TABLES { wanted.push(kind) } else { left_out.push(kind) }
    }
    if wanted.is_empty() {
        return Kinds { label: None, wanted: whole(), left_out: Vec::new() };
    }
    Kinds { label: Some(label), wanted, left_out }
}

/// The likeliest labelling field, with its value in each message.
fn labelling(messages: &[Tree], format: Format) -> Option<(String, Vec<Option<&str>>)> {
    let rank = |path: &str| match format {
        Format::Json => LABELS.iter().position(|name| *name == last_step(path)),
        Format::Fix => (path == FIX_LABEL).then_some(0),
        Format::Csv | Format::Raw => None,
    };
    let mut candidates: IndexMap<String, Vec<Option<&str>>> = IndexMap::new();
    for (position, message) in messages.iter().enumerate() {
        for (path, leaf) in message.fields() {
            if let Tree::Scalar(text) = leaf
                && rank(&path).is_some()
                && (candidates.len() < MOST_LABELS || candidates.contains_key(&path))
            {
                candidates.entry(path).or_insert_with(|| vec![None; messages.len()])[position] = Some(text);
            }
        }
    }
    let covered = |labels: &[Option<&str>]| labels.iter().flatten().count();
    let is_fit = |labels: &[Option<&str>]| {
        let distinct: BTreeSet<_> = labels.iter().flatten().collect();
        let are_words =
            format == Format::Fix || distinct.iter().all(|label| label.contains(char::is_alphabetic));
        are_words && distinct.len() <= MOST_LABELS
    };
    let fit = candidates.into_iter().filter(|(_, labels)| is_fit(labels));
    fit.min_by_key(|(path, labels)| (messages.len() - covered(labels), rank(path)))
}

/// The paths of a message's fields, and of those in the first element of each array.
fn paths(message: &Tree) -> Vec<String> {
    let with_inner = |(path, leaf): (String, &Tree)| {
        let inner = leaf.records().and_then(<[_]>::first).map(paths).unwrap_or_default();
        let inner: Vec<_> = inner.into_iter().map(|inner| format!("{path}.*.{inner}")).collect();
        inner.into_iter().chain([path])
    };
    message.fields().into_iter().flat_map(with_inner).collect()
}

/// Data has numbers. The answer to a request has an id at most.
fn has_numbers(message: &Tree) -> bool {
    let weight = |(_, leaf): &(String, &Tree)| match leaf.records() {
        Some([first, ..]) if has_numbers(first) => 2,
        _ => usize::from(
            leaf.text()
                .is_some_and(|text| matches!(Value::parse(text, Type::Decimal), Ok(Value::Decimal(_)))),
        ),
    };
    message.fields().iter().map(weight).sum::<usize>() >= 2
}
