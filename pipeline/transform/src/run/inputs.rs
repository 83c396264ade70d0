//! Offers a decoded message to each input of its route, and walks the elements of those that match.

use feedlog_model::Message;

use super::row::{self, Maker};
use crate::decode::Fields;
use crate::decode::tree::{Element, Kind};
use crate::fault::{Fault, Reason};
use crate::plan::{Input, Route, Source, Walk};
use crate::read::Reader;
use crate::{Plan, Reject, Sink, Unwanted, Value};

/// Lends the room for one row, whose values may borrow from the message. All but a wide row fits the stack.
#[inline(always)]
pub(super) fn with_cells<'a, T>(columns: usize, work: impl FnOnce(&mut [Value<'a>]) -> T) -> T {
    let (mut four, mut eight, mut sixteen, mut many);
    work(match columns {
        ..=4 => {
            four = [const { Value::Null }; 4];
            &mut four[..columns]
        }
        5..=8 => {
            eight = [const { Value::Null }; 8];
            &mut eight[..columns]
        }
        9..=16 => {
            sixteen = [const { Value::Null }; 16];
            &mut sixteen[..columns]
        }
        _ => {
            many = vec![Value::Null; columns];
            &mut many
        }
    })
}

#[derive(Clone, Copy)]
pub(super) struct Job<'a> {
    pub plan: &'a Plan,
    pub route: &'a Route,
    pub message: &'a Message<'a>,
}

impl<'a> Job<'a> {
    /// For a message that has no elements.
    #[inline(always)]
    pub fn flat(self, fields: &impl Fields<'a>, sink: &mut impl Sink) {
        self.offer(fields, sink, |input, sink| {
            let walk = &input.walks[0];
            let maker = self.maker(input, walk);
            with_cells(walk.mapping.columns.len(), |values| {
                if maker.make(fields, values, &walk.path, sink) && walk.range_node.is_some() {
                    maker.cover_without_row(fields, values, sink);
                }
            });
        });
    }

    #[inline]
    pub fn nested(self, message: Element<'a>, path: &mut Vec<u8>, sink: &mut impl Sink) {
        self.offer(&message, sink, |input, sink| {
            let columns = input.walks[0].mapping.columns.len();
            with_cells(columns, |values| self.walk(input, message, values, path, sink));
        });
    }

    #[inline(always)]
    fn offer<S: Sink>(self, fields: &impl Fields<'a>, sink: &mut S, mut take: impl FnMut(&'a Input, &mut S)) {
        let mut wanted = false;
        for input in &self.route.inputs {
            match if input.conditions.is_empty() { Ok(true) } else { self.matches(input, fields) } {
                Ok(false) => continue,
                Ok(true) => take(input, sink),
                Err(fault) => sink.reject(Reject::row(input.table, &input.walks[0].path, None, fault)),
            }
            wanted = true;
        }
        if !wanted {
            sink.unwanted(Unwanted::NoMatch);
        }
    }

    fn matches(self, input: &'a Input, fields: &impl Fields<'a>) -> Result<bool, Fault> {
        for (source, patterns) in &input.conditions {
            let any_fits = |text: &str| patterns.iter().any(|pattern| pattern.fits(text));
            let plain = if let Source::Field(field) = source { fields.plain(*field) } else { None };
            let fits = match plain {
                Some(text) if !text.is_empty() => any_fits(text),
                _ => row::read(source, Reader::TEXT, fields, self.message)?
                    .as_str()
                    .map_or(patterns.is_empty(), any_fits),
            };
            if !fits {
                return Ok(false);
            }
        }
        Ok(true)
    }

    #[inline]
    fn walk(
        self,
        input: &'a Input,
        message: Element<'a>,
        values: &mut [Value<'a>],
        path: &mut Vec<u8>,
        sink: &mut impl Sink,
    ) {
        let (mut any, mut whole) = (false, true);
        for walk in &input.walks {
            if let Err(fault) = check_arrays(walk, message) {
                sink.reject(Reject::row(input.table, &walk.path, None, fault));
                (any, whole) = (true, false);
            }
            for element in message.all(walk.node) {
                if element.is_in(walk) {
                    path.clone_from(&walk.path);
                    element.push_indices(path);
                    whole &= self.maker(input, walk).make(&element, values, path, sink);
                    any = true;
                }
            }
        }
        if !any {
            sink.unwanted(Unwanted::NoElements { table: input.table });
        }
        // A range with a rejected row in it stays a gap until that row is redriven.
        for walk in input.walks.iter().filter(|_| whole) {
            for holder in walk.range_node.into_iter().flat_map(|node| message.all(node)) {
                self.maker(input, walk).cover_without_row(&holder, values, sink);
            }
        }
    }

    #[inline(always)]
    fn maker(self, input: &Input, walk: &'a Walk) -> Maker<'a> {
        Maker { plan: self.plan, table: input.table, mapping: &walk.mapping, message: self.message }
    }
}

impl Element<'_> {
    /// The decoder walks an object's members too, which only a written `*` asks for.
    #[inline]
    fn is_in(&self, walk: &Walk) -> bool {
        walk.arrays.last().is_none_or(|array| array.or_object || self.cell(array.field).kind == Kind::Array)
    }
}

/// An array that is missing or null has no elements, but anything else in its place is a fault.
#[inline]
fn check_arrays(walk: &Walk, message: Element<'_>) -> Result<(), Fault> {
    for array in &walk.arrays {
        for holder in message.all(array.holder) {
            let found = match holder.cell(array.field).kind {
                Kind::Missing | Kind::Null | Kind::Array => continue,
                Kind::Object if array.or_object => continue,
                Kind::Object => "an object; end the path with `.*` to walk its members",
                Kind::Text | Kind::Escaped | Kind::Number => "a single value",
            };
            return Err(Fault::new(
                Reason::Shape,
                format!("`each` needs an array at `{}`, and found {found}", array.name),
            ));
        }
    }
    Ok(())
}
