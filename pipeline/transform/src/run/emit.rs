//! Hands rows to users' steps, and holds back all that comes of a message until its last step has
//! returned, so that a panic leaves nothing of it behind.

use std::ops::Range;

use feedlog_model::Message;
use feedlog_model::problem::suggest;

use super::inputs::with_cells;
use super::row::Maker;
use crate::decode::NoFields;
use crate::fault::{Fault, Reason};
use crate::plan::Source;
use crate::{Covered, Plan, Reject, Row, SequenceColumns, Sink, Step, StepError, Unwanted, Value, element};

/// Where a step puts its rows.
pub struct Emitter<'e> {
    plan: &'e Plan,
    row: Row<'e>,
    element: &'e [u8],
    emitted: usize,
    held: &'e mut Held,
}

impl Emitter<'_> {
    /// Adds a row to any table, the step's own included.
    ///
    /// A column that `values` does not name takes the value of the step's row under the same name,
    /// if there is one. The table's types, defaults, expressions and `where` then apply as to any row,
    /// and one that fails them is rejected alone. An unknown table or column is an error.
    pub fn emit<'v>(
        &mut self,
        table: &str,
        values: impl IntoIterator<Item = (&'v str, Value<'v>)>,
    ) -> Result<(), StepError> {
        let Self { plan, row, .. } = *self;
        let tables = || plan.tables().iter().map(|schema| schema.name.as_str());
        let target = plan
            .table(table)
            .ok_or_else(|| format!("there is no table `{table}`; {}", suggest(table, tables())))?;
        let mapping = &plan.tables[target].emitted;
        let maker = Maker { plan, table: target, mapping, message: row.message };
        let mut path = std::mem::take(&mut self.held.emitted_path);
        let outcome = with_cells(mapping.columns.len(), |cells| {
            let given = || {
                mapping
                    .columns
                    .iter()
                    .enumerate()
                    .filter(|(_, column)| matches!(column.source, Source::Given))
            };
            for (position, column) in given() {
                cells[position] =
                    row.table.column(&column.name).map_or(Value::Null, |at| row.values[at].borrowed());
            }
            for (name, value) in values {
                let unknown = || {
                    let nearest = suggest(name, given().map(|(_, column)| column.name.as_str()));
                    format!("the table `{table}` has no column `{name}` that a step can set; {nearest}")
                };
                cells[given().find(|(_, column)| column.name == name).ok_or_else(unknown)?.0] = value;
            }
            element::emitted(&mut path, &row.table.name, self.element, self.emitted);
            self.emitted += 1;
            let has_range =
                !matches!(plan.tables()[target].sequence, None | Some(SequenceColumns::Counter(_)));
            // The range of the step's own table is reported once its whole message is through.
            if maker.make(&NoFields, cells, &path, self.held) && has_range && table != row.table.name {
                maker.cover_without_row(&NoFields, cells, self.held);
            }
            Ok(())
        });
        self.held.emitted_path = path;
        outcome
    }

    /// Stores the step's row as it is.
    pub fn keep(&mut self) -> Result<(), StepError> {
        self.emit(&self.row.table.name, [])
    }
}

/// A sink that sends the rows of tables with a step through it, and holds the rest.
pub(super) struct Stepping<'s> {
    plan: &'s Plan,
    steps: &'s mut [Option<Box<dyn Step>>],
    held: &'s mut Held,
    message: &'s Message<'s>,
    /// The tables for which a step failed on this message. Their later numbers stay a gap.
    failed: Vec<usize>,
}

impl<'s> Stepping<'s> {
    pub fn new(
        plan: &'s Plan,
        steps: &'s mut [Option<Box<dyn Step>>],
        held: &'s mut Held,
        message: &'s Message<'s>,
    ) -> Self {
        Self { plan, steps, held, message, failed: Vec::new() }
    }
}

impl Sink for Stepping<'_> {
    fn row(&mut self, table: usize, values: &[Value<'_>], element: &[u8]) {
        let Some(step) = &mut self.steps[table] else { return self.held.row(table, values, element) };
        let before = self.held.events.len();
        let row = Row { table: &self.plan.tables()[table], values, message: self.message };
        let mut out = Emitter { plan: self.plan, row, element, emitted: 0, held: self.held };
        match step.row(row, &mut out) {
            Ok(()) if out.emitted == 0 => self.held.unwanted(Unwanted::Where { table }),
            Ok(()) => {}
            Err(error) => {
                self.held.events.truncate(before);
                let fault = Fault::new(Reason::Step, error.to_string().replace(char::is_control, " "));
                self.held.reject(Reject::row(table, element, None, fault));
            }
        }
        if self.held.events[before..]
            .iter()
            .any(|event| matches!(event, Event::Reject(it) if it.table == Some(table)))
        {
            self.failed.push(table);
        }
    }

    fn reject(&mut self, reject: Reject) {
        self.held.reject(reject);
    }

    fn unwanted(&mut self, why: Unwanted) {
        self.held.unwanted(why);
    }

    fn covered(&mut self, covered: Covered<'_>) {
        if !self.failed.contains(&covered.table) {
            self.held.covered(covered);
        }
    }
}

/// What has come of the current message so far.
#[derive(Default)]
pub(super) struct Held {
    events: Vec<Event>,
    values: Vec<Value<'static>>,
    paths: Vec<u8>,
    emitted_path: Vec<u8>,
}

enum Event {
    Row { table: usize, values: Range<usize>, path: Range<usize> },
    Reject(Reject),
    Unwanted(Unwanted),
    Covered { key: Range<usize>, rest: Covered<'static> },
}

impl Held {
    pub fn clear(&mut self) {
        self.events.clear();
        self.values.clear();
        self.paths.clear();
    }

    pub fn release(&mut self, sink: &mut impl Sink) {
        for event in self.events.drain(..) {
            match event {
                Event::Row { table, values, path } => {
                    sink.row(table, &self.values[values], &self.paths[path])
                }
                Event::Reject(reject) => sink.reject(reject),
                Event::Unwanted(why) => sink.unwanted(why),
                Event::Covered { key, rest } => sink.covered(Covered { key: &self.values[key], ..rest }),
            }
        }
    }

    fn hold(&mut self, values: &[Value<'_>]) -> Range<usize> {
        self.values.extend(values.iter().map(|value| value.clone().into_owned()));
        self.values.len() - values.len()..self.values.len()
    }
}

impl Sink for Held {
    fn row(&mut self, table: usize, values: &[Value<'_>], element: &[u8]) {
        self.paths.extend_from_slice(element);
        let (values, path) = (self.hold(values), self.paths.len() - element.len()..self.paths.len());
        self.events.push(Event::Row { table, values, path });
    }

    fn reject(&mut self, reject: Reject) {
        self.events.push(Event::Reject(reject));
    }

    fn unwanted(&mut self, why: Unwanted) {
        self.events.push(Event::Unwanted(why));
    }

    fn covered(&mut self, Covered { table, key, epoch, first, last, time_ns }: Covered<'_>) {
        let key = self.hold(key);
        self.events
            .push(Event::Covered { key, rest: Covered { table, key: &[], epoch, first, last, time_ns } });
    }
}
