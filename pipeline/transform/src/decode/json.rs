//! Finds the wanted paths of a JSON message in one pass, and checks all of it on the way.
//!
//! A number is only located here, never evaluated, so its column decides how to read its digits.

use feedlog_model::MAX_JSON_DEPTH;
use jiter::{Jiter, JiterError, Peek};

use super::shape::{Node, ROOT, Shape};
use super::tree::{Cell, Element, Kind, Tree};
use super::utf8;
use crate::fault::{Fault, Reason};

pub(crate) fn decode<'a>(bytes: &'a [u8], shape: &Shape, tree: &'a mut Tree) -> Result<Element<'a>, Fault> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let text = utf8(bytes, ", so this is not JSON")?;
    tree.reset(shape);
    let mut scan = Scan { json: Jiter::new(bytes), shape, tree };
    let first = scan.json.peek()?;
    scan.value(first, ROOT, ROOT, 0)?;
    scan.json.finish()?;
    Ok(Element::message(tree, bytes, text))
}

/// The text of a JSON string that still has its quotes.
pub(super) fn unescape(quoted: &str) -> Result<String, Fault> {
    Ok(Jiter::new(quoted.as_bytes()).next_str()?.to_owned())
}

impl From<JiterError> for Fault {
    #[cold]
    fn from(error: JiterError) -> Self {
        Self::new(
            Reason::Malformed,
            format!("not valid JSON: {} at byte {}", error.error_type, error.index + 1),
        )
    }
}

struct Scan<'s> {
    json: Jiter<'s>,
    shape: &'s Shape,
    tree: &'s mut Tree,
}

impl Scan<'_> {
    /// Takes the value that `peek` begins, notes it in its node's slot, and follows the node's paths.
    #[inline(always)]
    fn value(&mut self, peek: Peek, node: usize, scope: usize, depth: usize) -> Result<(), Fault> {
        let node = &self.shape.nodes[node];
        let start = self.json.current_index();
        // Two values under one name would give two elements one path, and one would be lost.
        if self.tree.cell_mut(scope, node.slot).kind != Kind::Missing {
            return Err(repeated(start));
        }
        let (kind, quotes) = match peek {
            Peek::String => {
                let length = self.json.known_str()?.len();
                if self.json.current_index() - start == length + 2 {
                    (Kind::Text, 1)
                } else {
                    (Kind::Escaped, 0)
                }
            }
            Peek::Object => self.object(node, scope, deeper(depth)?).map(|()| (Kind::Object, 0))?,
            Peek::Array => self.array(node, scope, deeper(depth)?).map(|()| (Kind::Array, 0))?,
            Peek::Null => self.json.known_null().map(|()| (Kind::Null, 0))?,
            Peek::True | Peek::False => self.json.known_bool(peek).map(|_| (Kind::Text, 0))?,
            _ => self.number(peek).map(|()| (Kind::Number, 0))?,
        };
        let (start, end) = (start as u32 + quotes, self.json.current_index() as u32 - quotes);
        *self.tree.cell_mut(scope, node.slot) = Cell { kind, start, end };
        Ok(())
    }

    fn object(&mut self, node: &Node, scope: usize, depth: usize) -> Result<(), Fault> {
        let mut key = self.json.known_object()?;
        let mut index = 0;
        while let Some(name) = key {
            let named = node.children.iter().find(|child| same(&child.name, name)).map(|child| child.node);
            if node.every.is_some() {
                self.tree.keys.push_str(name);
            }
            let peek = self.json.peek()?;
            self.member(peek, named, node.every.map(|every| (every, index)), scope, depth)?;
            (key, index) = (self.json.next_key()?, index + 1);
        }
        Ok(())
    }

    fn array(&mut self, node: &Node, scope: usize, depth: usize) -> Result<(), Fault> {
        let mut next = self.json.known_array()?;
        let mut index = 0;
        while let Some(peek) = next {
            let named =
                node.children.iter().find(|child| child.number == Some(index)).map(|child| child.node);
            self.member(peek, named, node.every.map(|every| (every, index)), scope, depth)?;
            (next, index) = (self.json.array_step()?, index + 1);
        }
        Ok(())
    }

    /// Takes a member that is wanted by its name, as an element of a walk, as both or not at all.
    #[inline(always)]
    fn member(
        &mut self,
        peek: Peek,
        named: Option<usize>,
        walked: Option<(usize, usize)>,
        scope: usize,
        depth: usize,
    ) -> Result<(), Fault> {
        match (named, walked) {
            (None, None) => self.skip(peek, depth),
            (Some(node), None) => self.value(peek, node, scope, depth),
            (named, Some((every, index))) => {
                let element = self.tree.open(self.shape, every, scope, index);
                if let Some(node) = named {
                    let again = self.json.clone();
                    self.value_apart(peek, node, scope, depth)?;
                    self.json = again;
                }
                self.value_apart(peek, every, element, depth)
            }
        }
    }

    fn value_apart(&mut self, peek: Peek, node: usize, scope: usize, depth: usize) -> Result<(), Fault> {
        self.value(peek, node, scope, depth)
    }

    #[inline(always)]
    fn skip(&mut self, peek: Peek, depth: usize) -> Result<(), Fault> {
        match peek {
            Peek::String => Ok(self.json.known_bytes().map(drop)?),
            // The library skips by a depth limit of its own.
            Peek::Object => self.object(&Node::default(), ROOT, deeper(depth)?),
            Peek::Array => self.array(&Node::default(), ROOT, deeper(depth)?),
            Peek::Null => Ok(self.json.known_null()?),
            Peek::True | Peek::False => Ok(self.json.known_bool(peek).map(drop)?),
            _ => self.number(peek),
        }
    }

    #[inline(always)]
    fn number(&mut self, peek: Peek) -> Result<(), Fault> {
        Ok(self.json.known_number_bytes(peek).map(drop)?)
    }
}

/// Most names differ in length or first letter, which spares the call that compares them whole.
#[inline(always)]
fn same(left: &str, right: &str) -> bool {
    left.len() == right.len()
        && left.as_bytes().first() == right.as_bytes().first()
        && (left.len() == 1 || left == right)
}

#[inline(always)]
fn deeper(depth: usize) -> Result<usize, Fault> {
    let too_deep = || Fault::new(Reason::TooDeep, format!("JSON nests deeper than {MAX_JSON_DEPTH} levels"));
    (depth < MAX_JSON_DEPTH).then_some(depth + 1).ok_or_else(too_deep)
}

#[cold]
fn repeated(at: usize) -> Fault {
    Fault::new(
        Reason::Malformed,
        format!("the value at byte {} has a name that its object already used", at + 1),
    )
}
