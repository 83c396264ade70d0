//! The paths that a feed's tables want, merged into one tree for the decoder to follow.
//!
//! The message is a scope, and so is each element of an array that some `each` walks. Every node of
//! the tree has a slot in its scope, where the decoder notes what it found there.

use feedlog_model::path::Step;

use super::Field;

pub(crate) const ROOT: usize = 0;

#[derive(Debug)]
pub(crate) struct Shape {
    pub nodes: Vec<Node>,
}

#[derive(Debug, Default)]
pub(crate) struct Node {
    pub children: Vec<Child>,
    /// The node of each element, if this one is walked.
    pub every: Option<usize>,
    /// The node at which this one's scope starts. It names the kind of scope.
    pub scope: usize,
    pub level: usize,
    pub slot: usize,
    /// For a node that starts a scope, how many slots that has.
    pub slots: usize,
}

#[derive(Debug)]
pub(crate) struct Child {
    pub name: Box<str>,
    /// The name as a number: an array position, or a FIX tag.
    pub number: Option<usize>,
    pub node: usize,
}

impl Default for Shape {
    fn default() -> Self {
        Self { nodes: vec![Node { slots: 1, ..Node::default() }] }
    }
}

impl Shape {
    /// The node at the end of a path from the message, added if it is new.
    pub fn want(&mut self, path: &[Step]) -> usize {
        path.iter().fold(ROOT, |parent, step| self.child(parent, step))
    }

    pub fn field(&self, node: usize) -> Field {
        Field { level: self.nodes[node].level, slot: self.nodes[node].slot }
    }

    fn child(&mut self, parent: usize, step: &Step) -> usize {
        let (new, Node { scope, level, .. }) = (self.nodes.len(), &self.nodes[parent]);
        let (scope, level) = (*scope, *level);
        match step {
            Step::Every => {
                if let Some(known) = self.nodes[parent].every {
                    return known;
                }
                self.nodes[parent].every = Some(new);
                self.nodes.push(Node { scope: new, level: level + 1, slots: 1, ..Node::default() });
            }
            Step::Field { name, position } => {
                if let Some(known) = self.nodes[parent].children.iter().find(|child| *child.name == **name) {
                    return known.node;
                }
                self.nodes[parent].children.push(Child {
                    name: name.as_str().into(),
                    number: *position,
                    node: new,
                });
                self.nodes.push(Node { scope, level, slot: self.nodes[scope].slots, ..Node::default() });
                self.nodes[scope].slots += 1;
            }
        }
        new
    }
}
