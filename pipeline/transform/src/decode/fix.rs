//! Finds the wanted tags of a FIX message, and the entries of its repeating groups, with no dictionary.
//!
//! The field after a group's count begins every entry, and the last entry runs to the trailer. A tag
//! is its first occurrence in the message or entry, so what one table reads never depends on which
//! groups another walks.

use std::ops::Range;

use feedlog_model::fix;

use super::shape::{Node, ROOT, Shape};
use super::tree::{Cell, Element, Kind, Tree};
use crate::fault::{Fault, Reason};

/// Stands for OrigSendingTime where a resent message has it, and else for SendingTime. No tag is this large.
pub(crate) const FIRST_SENT: usize = usize::MAX;
const SENDING_TIME: u32 = 52;
const ORIG_SENDING_TIME: u32 = 122;
/// SignatureLength, Signature and CheckSum.
const TRAILER: [u32; 3] = [93, 89, 10];

/// One field of the current message.
#[derive(Debug, Clone)]
pub(crate) struct Tagged {
    tag: u32,
    value: Range<u32>,
}

pub(crate) fn decode<'a>(
    bytes: &'a [u8],
    shape: &Shape,
    fields: &mut Vec<Tagged>,
    tree: &'a mut Tree,
) -> Result<Element<'a>, Fault> {
    let bytes = bytes.trim_ascii_end();
    let garbled =
        |why: &dyn std::fmt::Display| Fault::new(Reason::Malformed, format!("a garbled FIX message: {why}"));
    if let Some(flaw) = fix::flaw(bytes) {
        return Err(garbled(&flaw));
    }
    fields.clear();
    for field in fix::fields(bytes) {
        let fix::Field { tag, value } = field.map_err(|error| garbled(&error))?;
        let start = (value.as_ptr().addr() - bytes.as_ptr().addr()) as u32;
        fields.push(Tagged { tag, value: start..start + value.len() as u32 });
    }
    tree.reset(shape);
    Scan { bytes, shape, tree }.part(&shape.nodes[ROOT], ROOT, fields)?;
    Ok(Element::message(tree, bytes, simdutf8::basic::from_utf8(bytes).unwrap_or_default()))
}

struct Scan<'s> {
    bytes: &'s [u8],
    shape: &'s Shape,
    tree: &'s mut Tree,
}

impl Scan<'_> {
    /// Notes the wanted tags of the message or of one entry.
    fn part(&mut self, node: &Node, scope: usize, fields: &[Tagged]) -> Result<(), Fault> {
        let first = |tag: u32| fields.iter().position(|field| field.tag == tag);
        for child in &node.children {
            let found = match child.number {
                Some(FIRST_SENT) => first(ORIG_SENDING_TIME).or_else(|| first(SENDING_TIME)),
                number => number.and_then(|tag| first(tag.try_into().ok()?)),
            };
            let Some(at) = found else { continue };
            let node = &self.shape.nodes[child.node];
            let is_group = node.every.is_some() || !node.children.is_empty();
            let Range { start, end } = fields[at].value;
            *self.tree.cell_mut(scope, node.slot) =
                Cell { kind: if is_group { Kind::Array } else { Kind::Text }, start, end };
            if is_group {
                self.group(node, scope, &fields[at], &fields[at + 1..])?;
            }
        }
        Ok(())
    }

    fn group(&mut self, node: &Node, scope: usize, count: &Tagged, rest: &[Tagged]) -> Result<(), Fault> {
        let declared = fix::number(&self.bytes[count.value.start as usize..count.value.end as usize]);
        let trailer = rest.iter().rev().take_while(|field| TRAILER.contains(&field.tag)).count();
        let rest = if declared == Some(0) { &[] } else { &rest[..rest.len() - trailer] };
        let mut found = 0;
        for entry in rest.chunk_by(|_, next| next.tag != rest[0].tag) {
            if let Some(child) = node.children.iter().find(|child| child.number == Some(found)) {
                self.part(&self.shape.nodes[child.node], scope, entry)?;
            }
            if let Some(every) = node.every {
                let element = self.tree.open(self.shape, every, scope, found);
                self.part(&self.shape.nodes[every], element, entry)?;
            }
            found += 1;
        }
        let complaint = match declared {
            Some(declared) if declared == found as u64 => return Ok(()),
            Some(declared) => format!("group {} announces {declared} entries and has {found}", count.tag),
            None => format!("tag {} is read as a group, and holds no count", count.tag),
        };
        Err(Fault::new(Reason::Malformed, complaint))
    }
}
