//! The list of a table's columns: its own, those that only an input names, those of a range
//! `sequence`, and those that `rest: keep` passes through. Every input sees the same list, with the
//! stored columns first, so a row is the start of the values that are computed for it.

use feedlog_model::CsvLayout;
use feedlog_model::config::{Column, Sequence, Table};
use indexmap::IndexMap;

use super::{Mistakes, Place};
use crate::Type;

#[derive(Debug, Clone)]
pub(super) struct Declared {
    pub name: String,
    pub column: Column,
    pub place: Place,
    pub role: Role,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Named,
    /// Only another input has it.
    Absent,
    /// Passed through by `rest: keep`: the nth input column of its name.
    Kept(usize),
    /// This part of the key that a backfill asked for.
    Requested(usize),
}

impl Declared {
    pub fn is_stored(&self) -> bool {
        self.column.store != Some(false)
    }

    pub fn from(&self) -> &str {
        self.column.from.as_deref().unwrap_or(&self.name)
    }
}

pub(super) type Overrides<'c> = (Place, &'c IndexMap<String, Column>);

/// The columns as an input sees them that overrides none.
pub(super) fn columns<'c>(
    table: &Table,
    place: &Place,
    inputs: impl Iterator<Item = Overrides<'c>>,
) -> Vec<Declared> {
    let declared = |name: &str, column: &Column, place: &Place, role| Declared {
        name: name.to_owned(),
        column: column.clone(),
        place: place.at("columns").at(name),
        role,
    };
    let mut list: Vec<_> =
        table.columns.iter().map(|(name, column)| declared(name, column, place, Role::Named)).collect();
    for (place, overrides) in inputs {
        for (name, column) in overrides {
            if !list.iter().any(|known| known.name == *name) {
                let shared = Column { kind: column.kind, store: column.store, ..Column::default() };
                list.push(declared(name, &shared, &place, Role::Absent));
            }
        }
    }
    for (setting, path) in table.sequence.iter().flat_map(range_ends) {
        if !list.iter().any(|known| known.name == *path) {
            let from = Some(if path.starts_with(['$', '^']) { path.clone() } else { format!("$.{path}") });
            let column = Column { from, kind: Some(Type::Bigint), ..Column::default() };
            let place = place.at("sequence").at(setting);
            list.push(Declared { name: range_column(setting), column, place, role: Role::Named });
        }
    }
    list.sort_by_key(|declared| !declared.is_stored());
    list
}

/// The settings of a range sequence, each with the column or path that it names. None for a counter.
pub(super) fn range_ends(sequence: &Sequence) -> Vec<(&'static str, &String)> {
    match (&sequence.first, &sequence.prev) {
        (Some(first), _) => vec![("first", first), ("last", &sequence.last)],
        (None, Some(prev)) => vec![("prev", prev), ("last", &sequence.last)],
        (None, None) => Vec::new(),
    }
}

/// The column that stores an end of a range that was given as a path.
pub(super) fn range_column(setting: &str) -> String {
    format!("sequence_{setting}")
}

/// An input's column replaces the table's, but for the type and default where it gives none.
pub(super) fn overridden(
    shared: &[Declared],
    (place, overrides): Overrides<'_>,
    problems: &mut Mistakes,
) -> Vec<Declared> {
    let one = |shared: &Declared| {
        let Some(own) = overrides.get(&shared.name) else { return shared.clone() };
        let place = place.at("columns").at(&shared.name);
        let agrees = own.store.is_none_or(|store| store == shared.is_stored());
        problems.require(agrees, &place.at("store"), "a column is stored for all inputs or for none");
        let column = Column {
            kind: own.kind.or(shared.column.kind),
            default: own.default.clone().or_else(|| shared.column.default.clone()),
            store: shared.column.store,
            ..own.clone()
        };
        Declared { name: shared.name.clone(), column, place, role: Role::Named }
    };
    shared.iter().map(one).collect()
}

/// Adds the input columns that no column reads. Input order is kept, and computed columns follow.
pub(super) fn keep_rest(
    named: Vec<Declared>,
    names: &[String],
    place: &Place,
    problems: &mut Mistakes,
) -> Vec<Declared> {
    let layout = CsvLayout { names: names.to_vec(), delimiter: b',', trim: false, decimal_comma: None };
    let position =
        |declared: &Declared| layout.position(declared.from()).filter(|_| declared.column.expr.is_none());
    let mut placed: Vec<_> = named.into_iter().map(|declared| (position(&declared), declared)).collect();
    for (at, from) in names.iter().enumerate() {
        if placed.iter().any(|(position, _)| *position == Some(at)) {
            continue;
        }
        let nth = names[..at].iter().filter(|earlier| *earlier == from).count();
        let name = match (from.as_str(), nth) {
            ("", _) => format!("column_{}", at + 1),
            (_, 0) => from.clone(),
            _ => format!("{from}_{}", nth + 1),
        };
        if let Some((_, clash)) = placed.iter().find(|(_, declared)| declared.name == name) {
            let how = format!(
                "rename this one, or leave that out with a column `{{ from: {from:?}, store: false }}`"
            );
            problems.add(
                &clash.place,
                format!("the input has a column of this name, which `rest: keep` keeps; {how}"),
            );
        }
        let column = Column { from: Some(from.clone()), kind: Some(Type::Text), ..Column::default() };
        placed.push((Some(at), Declared { name, column, place: place.at("rest"), role: Role::Kept(nth) }));
    }
    placed.sort_by_key(|(position, declared)| (!declared.is_stored(), position.unwrap_or(usize::MAX)));
    placed.into_iter().map(|(_, declared)| declared).collect()
}
