//! What a decoder found in one nested message: positions in its bytes, so nothing is copied.

use super::shape::{ROOT, Shape};
use super::{Field, Fields, json, utf8};
use crate::read::Reader;
use crate::{Fault, Value, element};

/// Room beyond this, left by one huge message, is given back.
const KEPT_CELLS: usize = 1 << 16;

/// Reused from message to message.
#[derive(Debug, Default)]
pub(crate) struct Tree {
    /// The message, and then the walked elements in the order in which they begin.
    pub scopes: Vec<Scope>,
    pub cells: Vec<Cell>,
    /// The names of the walked members of objects, one after another.
    pub keys: String,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Scope {
    /// The node of the shape at which it starts.
    pub node: u32,
    pub parent: u32,
    pub level: u32,
    pub index: u32,
    pub first_cell: u32,
    /// Where its name ends in `keys`. It starts where that of the scope before ends.
    pub key_end: u32,
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Cell {
    pub kind: Kind,
    pub start: u32,
    pub end: u32,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Kind {
    #[default]
    Missing,
    Null,
    Text,
    /// A JSON string with escapes, quotes included.
    Escaped,
    Number,
    Array,
    Object,
}

impl Tree {
    #[inline]
    pub fn reset(&mut self, shape: &Shape) {
        if self.cells.capacity() > KEPT_CELLS {
            *self = Self::default();
        }
        self.scopes.clear();
        self.cells.clear();
        self.keys.clear();
        self.open(shape, ROOT, 0, 0);
    }

    /// Starts the scope of an element, and gives its position.
    #[inline]
    pub fn open(&mut self, shape: &Shape, node: usize, parent: usize, index: usize) -> usize {
        self.scopes.push(Scope {
            node: node as u32,
            parent: parent as u32,
            level: shape.nodes[node].level as u32,
            index: index as u32,
            first_cell: self.cells.len() as u32,
            key_end: self.keys.len() as u32,
        });
        self.cells.resize(self.cells.len() + shape.nodes[node].slots, Cell::default());
        self.scopes.len() - 1
    }

    #[inline(always)]
    pub fn cell_mut(&mut self, scope: usize, slot: usize) -> &mut Cell {
        &mut self.cells[self.scopes[scope].first_cell as usize + slot]
    }
}

/// A tree and the message that it describes, seen from one scope.
#[derive(Clone, Copy)]
pub(crate) struct Element<'a> {
    tree: &'a Tree,
    bytes: &'a [u8],
    /// The same bytes, or empty if they are not all UTF-8.
    text: &'a str,
    scope: usize,
}

impl<'a> Element<'a> {
    #[inline]
    pub fn message(tree: &'a Tree, bytes: &'a [u8], text: &'a str) -> Self {
        Self { tree, bytes, text, scope: ROOT }
    }

    /// Every scope of the message that starts at this node of the shape.
    #[inline]
    pub fn all(self, node: usize) -> impl Iterator<Item = Self> {
        let scopes = if node == ROOT { &self.tree.scopes[..1] } else { &self.tree.scopes[..] };
        let found = scopes.iter().enumerate().filter(move |(_, scope)| scope.node as usize == node);
        found.map(move |(scope, _)| Self { scope, ..self })
    }

    #[inline(always)]
    pub fn cell(&self, field: Field) -> Cell {
        let mut scope = &self.tree.scopes[self.scope];
        while scope.level as usize > field.level {
            scope = &self.tree.scopes[scope.parent as usize];
        }
        self.tree.cells[scope.first_cell as usize + field.slot]
    }

    /// Appends the index in each array on the way here.
    pub fn push_indices(&self, path: &mut Vec<u8>) {
        if self.scope != ROOT {
            let scope = &self.tree.scopes[self.scope];
            Self { scope: scope.parent as usize, ..*self }.push_indices(path);
            element::push(path, scope.index as usize);
        }
    }
}

impl<'a> Fields<'a> for Element<'a> {
    #[inline(always)]
    fn plain(&self, field: Field) -> Option<&'a str> {
        let Cell { kind: Kind::Text | Kind::Number, start, end } = self.cell(field) else { return None };
        self.text.get(start as usize..end as usize)
    }

    fn read(&self, field: Field, reader: &Reader) -> Result<Value<'a>, Fault> {
        let Cell { kind, start, end } = self.cell(field);
        let range = start as usize..end as usize;
        let Some(text) = self.text.get(range.clone()) else {
            return match &self.bytes[range] {
                bytes if reader.takes_bytes() && !bytes.is_empty() => Ok(Value::Blob(bytes.into())),
                bytes => reader.read(utf8(bytes, "; make the column a blob")?),
            };
        };
        match kind {
            Kind::Missing | Kind::Null => Ok(Value::Null),
            Kind::Number if reader.thousands.is_some() => reader.read_number(text),
            Kind::Escaped => reader.read_owned(json::unescape(text)?),
            Kind::Text | Kind::Number | Kind::Array | Kind::Object => reader.read_field(text, None),
        }
    }

    fn index(&self) -> usize {
        self.tree.scopes[self.scope].index as usize
    }

    fn key(&self) -> &'a str {
        let end = |scope: usize| self.tree.scopes[scope].key_end as usize;
        &self.tree.keys[end(self.scope.saturating_sub(1))..end(self.scope)]
    }
}
