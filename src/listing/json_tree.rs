//! `-T json`: every field of a frame, nested as tshark nests them.
//!
//! A field with both a value and children gives two keys, `NAME` and `NAME_tree`. A key that repeats becomes a list, as
//! with tshark's `--no-duplicate-keys`. Keys come in the order of the detail tree.

use std::io::{self, Write};
use std::ops::Range;

use foldhash::HashMap;

use crate::base::json::write_value;
use crate::fields::{AnnotatedFrame, Field, FieldType, Value, dissect};
use crate::walker::writer::{FieldOccurrence, FieldSink};

/// Writes the fields of frames as JSON. It keeps its buffers from one to the next.
#[derive(Default)]
pub(super) struct JsonTree {
    /// The frame's fields in the order of the detail tree.
    nodes: Vec<Node>,
    /// The text of all their values.
    values: String,
    /// The members of each object that is being written, from the outermost on.
    members: Vec<Member>,
    /// For the object whose members are being listed, the place of the first one with each key.
    first_with_key: HashMap<Key, usize>,
}

struct Node {
    field: &'static Field,
    depth: u8,
    /// A range of [`JsonTree::values`].
    value: Range<usize>,
    /// The value is text from the packet. No other kind has anything to escape.
    is_text: bool,
}

/// The address of a field, and whether the key is that of its `_tree`.
type Key = (usize, bool);

/// One value of a key: a node's own, or the object of its descendants.
#[derive(Clone)]
struct Member {
    node: usize,
    /// The indices of the nodes in its object. Empty if it is a string.
    descendants: Range<usize>,
    has_tree_suffix: bool,
    /// The place of the first member that has the same key.
    group: usize,
}

impl FieldSink for JsonTree {
    fn on_field(&mut self, FieldOccurrence { field, depth, value, .. }: FieldOccurrence) {
        let start = self.values.len();
        let is_text = match &value {
            Value::Text(text) if field.field_type != FieldType::Protocol => {
                self.values.push_str(text);
                true
            }
            _ => {
                // Writing to a `String` cannot fail.
                let _ = value.write(&mut self.values, field);
                false
            }
        };
        self.nodes.push(Node { field, depth, value: start..self.values.len(), is_text });
    }
}

impl JsonTree {
    /// Writes the object that holds the layers of a frame.
    pub(super) fn write(&mut self, out: &mut impl Write, view: AnnotatedFrame) -> io::Result<()> {
        self.nodes.clear();
        self.values.clear();
        dissect(view, self);
        self.write_object(out, 0..self.nodes.len())
    }

    fn write_object(&mut self, out: &mut impl Write, nodes: Range<usize>) -> io::Result<()> {
        let members = self.list_members(nodes);
        out.write_all(b"{")?;
        let mut next = members.start;
        while next < members.end {
            let group = self.members[next].group;
            let count =
                self.members[next..members.end].iter().take_while(|member| member.group == group).count();
            if next > members.start {
                out.write_all(b",")?;
            }
            self.write_key_and_values(out, next..next + count)?;
            next += count;
        }
        self.members.truncate(members.start);
        out.write_all(b"}")
    }

    /// Adds the members of the object that `nodes` make, with those of one key together, and gives their places.
    fn list_members(&mut self, mut nodes: Range<usize>) -> Range<usize> {
        let start = self.members.len();
        self.first_with_key.clear();
        while let Some(node) = nodes.next() {
            let &Node { field, depth, .. } = &self.nodes[node];
            let count = self.nodes[nodes.clone()].iter().take_while(|later| later.depth > depth).count();
            let descendants = nodes.start..nodes.start + count;
            nodes.start = descendants.end;

            let has_value = !matches!(field.field_type, FieldType::Protocol | FieldType::Presence);
            if has_value || descendants.is_empty() {
                self.add_member(node, 0..0, false);
            }
            if !descendants.is_empty() {
                self.add_member(node, descendants, has_value);
            }
        }
        self.members[start..].sort_by_key(|member| member.group);
        start..self.members.len()
    }

    fn add_member(&mut self, node: usize, descendants: Range<usize>, has_tree_suffix: bool) {
        let key = (std::ptr::from_ref(self.nodes[node].field).addr(), has_tree_suffix);
        let group = *self.first_with_key.entry(key).or_insert(self.members.len());
        self.members.push(Member { node, descendants, has_tree_suffix, group });
    }

    /// Writes `members`, which all have the same key.
    fn write_key_and_values(&mut self, out: &mut impl Write, members: Range<usize>) -> io::Result<()> {
        let first = &self.members[members.start];
        out.write_all(b"\"")?;
        out.write_all(self.nodes[first.node].field.name.as_bytes())?;
        if first.has_tree_suffix {
            out.write_all(b"_tree")?;
        }
        out.write_all(b"\":")?;
        if members.len() == 1 {
            return self.write_member(out, members.start);
        }
        for place in members.clone() {
            out.write_all(if place == members.start { b"[" } else { b"," })?;
            self.write_member(out, place)?;
        }
        out.write_all(b"]")
    }

    fn write_member(&mut self, out: &mut impl Write, place: usize) -> io::Result<()> {
        let Member { node, descendants, .. } = self.members[place].clone();
        if !descendants.is_empty() {
            return self.write_object(out, descendants);
        }
        let node = &self.nodes[node];
        let value = &self.values[node.value.clone()];
        if node.is_text {
            return write_value(out, value);
        }
        out.write_all(b"\"")?;
        out.write_all(value.as_bytes())?;
        out.write_all(b"\"")
    }
}
