//! Finds the arrays whose elements are a kind's rows, and gathers each field's values over those rows.

use indexmap::IndexMap;

use crate::sample::tree::Tree;

const MOST_ROWS: usize = 50_000;
/// More fields than this are the keys of a map, or more than anyone wants in a draft.
pub const MOST_FIELDS: usize = 200;
/// As in `data.*.bids`.
const MOST_LEVELS: usize = 2;

pub struct Rows<'a> {
    pub each: Vec<String>,
    pub fields: Vec<Field<'a>>,
    /// For each row, which message it comes from.
    pub messages: Vec<usize>,
}

pub struct Field<'a> {
    /// `$.` or `^.` where it stands outside the element.
    pub prefix: &'static str,
    pub path: String,
    /// One for each row.
    pub values: Vec<Option<&'a str>>,
}

/// A message's number, and the message and the elements that lead to one row.
type Chain<'a> = (usize, Vec<&'a Tree>);

pub fn of<'a>(messages: &[&'a Tree]) -> Rows<'a> {
    let mut chains: Vec<Chain<'a>> = messages.iter().map(|message| vec![*message]).enumerate().collect();
    let mut levels: Vec<Vec<String>> = Vec::new();
    while levels.len() < MOST_LEVELS && levels.iter().all(|level| level.len() == 1) {
        let level = choose_arrays(&chains);
        if level.is_empty() {
            break;
        }
        let descend = |(number, chain): &Chain<'a>| {
            let walked = arrays(chain).into_iter().filter(|(path, _)| level.contains(path));
            let elements = walked.flat_map(|(_, elements)| elements);
            elements.map(|element| (*number, [&chain[..], &[element]].concat())).collect::<Vec<_>>()
        };
        chains = chains.iter().flat_map(descend).take(MOST_ROWS).collect();
        levels.push(level);
    }
    let mut fields = Vec::new();
    for depth in (0..=levels.len()).rev() {
        let prefix = match depth {
            _ if depth == levels.len() => "",
            0 => "$.",
            _ => "^.",
        };
        // An array of rows is no column, and a message that is such an array has no other fields.
        let is_walked =
            |path: &String| levels.get(depth).is_some_and(|level| level.contains(path) || level[0] == "*");
        let found =
            gather(&chains, depth, depth < levels.len()).into_iter().filter(|(path, _)| !is_walked(path));
        fields.extend(found.map(|(path, values)| Field { prefix, path, values }));
    }
    let each = match &levels[..] {
        [outer, inner] => inner.iter().map(|path| nested(&outer[0], path)).collect(),
        _ => levels.concat(),
    };
    Rows { each, fields, messages: chains.iter().map(|(number, _)| *number).collect() }
}

fn nested(outer: &str, inner: &str) -> String {
    if outer == "*" { format!("*.{inner}") } else { format!("{outer}.*.{inner}") }
}

/// The arrays of records in what a chain ends with. `*` is a message that is one itself.
fn arrays<'a>(chain: &[&'a Tree]) -> Vec<(String, &'a [Tree])> {
    match chain {
        [message] if message.records().is_some() => {
            Vec::from_iter(message.records().map(|all| ("*".into(), all)))
        }
        [.., last] => {
            last.fields().into_iter().filter_map(|(path, leaf)| Some((path, leaf.records()?))).collect()
        }
        [] => Vec::new(),
    }
}

/// The fullest array that most messages have, and those beside it whose elements look alike.
fn choose_arrays(chains: &[Chain<'_>]) -> Vec<String> {
    #[derive(Default)]
    struct Tally {
        holders: usize,
        elements: usize,
        shape: Option<Vec<String>>,
    }
    let mut tallies: IndexMap<String, Tally> = IndexMap::new();
    for (path, elements) in chains.iter().flat_map(|(_, chain)| arrays(chain)) {
        let tally = tallies.entry(path).or_default();
        (tally.holders, tally.elements) = (tally.holders + 1, tally.elements + elements.len());
        if let (None, Some(first)) = (&tally.shape, elements.first()) {
            tally.shape = Some(first.fields().into_iter().map(|(path, _)| path).collect());
        }
    }
    let common = tallies.values().filter(|tally| 2 * tally.holders >= chains.len());
    let fullest = common.max_by_key(|tally| tally.elements).and_then(|tally| tally.shape.as_ref());
    let alike = tallies.iter().filter(|(_, tally)| {
        fullest.is_some_and(|shape| !shape.is_empty()) && tally.shape.as_ref() == fullest
    });
    alike.map(|(path, _)| path.clone()).collect()
}

/// The values of the fields at one depth of the chains. Outside the element, a field that only some messages
/// have describes those messages, as a snapshot's list of types does, and is left out.
fn gather<'a>(chains: &[Chain<'a>], depth: usize, is_outer: bool) -> IndexMap<String, Vec<Option<&'a str>>> {
    let mut fields: IndexMap<String, (usize, Vec<Option<&'a str>>)> = IndexMap::new();
    let (mut start, mut holders) = (0, 0);
    for run in chains.chunk_by(|a, b| std::ptr::eq(a.1[depth], b.1[depth])) {
        for (path, leaf) in run[0].1[depth].fields() {
            if fields.len() < MOST_FIELDS || fields.contains_key(&path) {
                let (count, values) = fields.entry(path).or_insert_with(|| (0, vec![None; chains.len()]));
                values[start..start + run.len()].fill(leaf.text());
                *count += 1;
            }
        }
        (start, holders) = (start + run.len(), holders + 1);
    }
    let kept = fields.into_iter().filter(|(_, (count, _))| !is_outer || 10 * count >= 9 * holders);
    kept.map(|(path, (_, values))| (path, values)).collect()
}
