//! The selected frame: its tree of fields and its bytes, with one selection that links the two.
//!
//! A frame has one or more *buffers* of bytes. The first is the frame as it was captured; the others hold what was
//! reassembled or decrypted at it. Each node of the tree is a range in one buffer.

mod draw;

use std::collections::HashMap;
use std::ops::Range;

use super::hex::HexPane;
use super::{BYTES, TREE};
use crate::base::units::FrameNo;
use crate::fields::{DetailNode, DetailTree, FramePart, StackLayer, Value, frame_parts};
use crate::store;
use crate::tui::capture::Capture;
use crate::tui::keys::{Action, Motion};
use crate::tui::rows::FrameSet;
use crate::tui::search::Needle;
use crate::tui::views::Link;
use crate::tui::widgets::Cursor;

/// The index of the buffer that holds the frame as it was captured.
const WIRE_BUFFER: usize = 0;
/// The index of the node that describes the frame as a whole.
const FRAME_NODE: usize = 0;
/// How the names end of the fields whose value is another frame's number, such as `dns.response_in`.
const FRAME_FIELD_ENDINGS: [&str; 6] = ["_in", "_to", "_frame", ".copy_of", ".segment", ".fragment"];

/// Which frame a tree was built from, and when. Later frames add to what is known of it.
#[derive(Clone, Copy, PartialEq)]
struct Loaded {
    frame: FrameNo,
    capture_version: u64,
}

/// Where a search's needle is in the frame.
#[derive(PartialEq)]
struct NeedleMatch {
    buffer: usize,
    range: Range<usize>,
}

/// The state of the panes under the packet list.
#[derive(Default)]
pub(crate) struct Detail {
    loaded: Option<Loaded>,
    tree: DetailTree,
    /// The frame's bytes, divided by layer.
    parts: Vec<FramePart>,
    /// The nodes that the user opened (`true`) or closed, by field name, so that this holds from frame to frame.
    user_folds: HashMap<&'static str, bool>,
    /// The index of the selected node in the tree.
    node: usize,
    /// The name of the field that the user last selected, which is looked for in each new frame.
    preferred_field: Option<&'static str>,
    tree_cursor: Cursor,
    /// The index of the buffer that the keys act on.
    buffer: usize,
    /// The offset of the selected byte in that buffer.
    byte: usize,
    needle_match: Option<NeedleMatch>,
    wire_pane: HexPane,
    /// Shows whichever other buffer is on the screen.
    other_pane: HexPane,
}

/// The frame that a field such as `dns.response_in` refers to.
fn linked_frame(node: &DetailNode) -> Option<FrameNo> {
    let Value::Int(number) = node.value else { return None };
    // A field with bytes of its own comes from the packet, and so is no frame number of ours.
    let is_link =
        node.range.is_empty() && FRAME_FIELD_ENDINGS.iter().any(|end| node.field.name.ends_with(end));
    if is_link { u32::try_from(number).ok().map(FrameNo) } else { None }
}

impl Detail {
    /// Shows `frame`, reading it from the store unless it is loaded and up to date.
    pub(crate) fn load(
        &mut self,
        frame: FrameNo,
        capture: &Capture,
        needle: Option<&Needle>,
    ) -> Result<(), store::Error> {
        let wanted = Loaded { frame, capture_version: capture.status.version };
        let is_new_frame = self.loaded.is_none_or(|loaded| loaded.frame != frame);
        if self.loaded != Some(wanted) {
            // If the frame cannot be read, the last one must not stay in its place.
            self.loaded = None;
            self.tree = DetailTree::default();
            capture.store().get(frame)?.with_view(|view| {
                self.tree = DetailTree::of(view);
                self.parts = frame_parts(view);
            });
            self.loaded = Some(wanted);
            self.node = self.node.min(self.tree.nodes.len().saturating_sub(1));
        }
        if is_new_frame {
            let is_preferred =
                |&index: &usize| Some(self.tree.nodes[index].field.name) == self.preferred_field;
            let preferred = self.visible_nodes().into_iter().find(is_preferred);
            self.select_node(preferred.unwrap_or(FRAME_NODE));
            self.needle_match = None;
        }
        self.mark_needle(needle);
        Ok(())
    }

    /// Finds `needle` in the frame. A new match also becomes the selected byte, so that it scrolls into view.
    fn mark_needle(&mut self, needle: Option<&Needle>) {
        let found = needle.and_then(|needle| {
            let mut buffers = self.tree.buffers.iter().enumerate();
            buffers.find_map(|(index, buffer)| {
                Some(NeedleMatch { buffer: index, range: needle.find(&buffer.bytes)? })
            })
        });
        if found != self.needle_match
            && let Some(found) = &found
        {
            self.buffer = found.buffer;
            self.byte = found.range.start;
        }
        self.needle_match = found;
    }

    /// The place in the protocol stack of a top-level node.
    fn role(&self, layer: &DetailNode) -> StackLayer {
        // These are known by name, because in a reassembled datagram they are in no part of the frame.
        if matches!(layer.field.name, "tcp" | "udp" | "icmp" | "icmpv6") {
            return StackLayer::Transport;
        }
        if layer.buffer != WIRE_BUFFER || layer.range.is_empty() {
            return StackLayer::Payload;
        }
        let part = self.parts.iter().find(|part| part.range.start == layer.range.start);
        part.map_or(StackLayer::Payload, |part| part.layer)
    }

    /// Whether a node's children are shown.
    fn is_open(&self, index: usize) -> bool {
        let name = self.tree.nodes[index].field.name;
        self.user_folds.get(name).copied().unwrap_or_else(|| self.is_open_by_default(index))
    }

    /// The application's layers start open, or else the innermost header. Inside a layer, only the TCP analysis does.
    fn is_open_by_default(&self, index: usize) -> bool {
        let node = &self.tree.nodes[index];
        if node.depth > 0 {
            return node.field.name == "tcp.analysis";
        }
        if index == FRAME_NODE || matches!(node.field.name, "data" | "process") {
            return false;
        }
        let is_protocol_layer = |later: &DetailNode| later.depth == 0 && later.field.name != "data";
        self.role(node) == StackLayer::Payload || !self.tree.nodes[index + 1..].iter().any(is_protocol_layer)
    }

    fn set_open(&mut self, index: usize, is_open: bool) {
        self.user_folds.insert(self.tree.nodes[index].field.name, is_open);
    }

    /// The indices of the nodes that are inside no closed node, in order.
    fn visible_nodes(&self) -> Vec<usize> {
        let mut visible = Vec::new();
        let mut index = 0;
        while index < self.tree.nodes.len() {
            visible.push(index);
            let hidden_count = if self.is_open(index) { 0 } else { self.tree.descendants(index).len() };
            index += 1 + hidden_count;
        }
        visible
    }

    fn parent(&self, index: usize) -> Option<usize> {
        self.tree.nodes[..index].iter().rposition(|node| node.depth < self.tree.nodes[index].depth)
    }

    /// Selects a node, and its first byte.
    fn select_node(&mut self, index: usize) {
        self.node = index;
        if let Some(node) = self.tree.nodes.get(index) {
            self.buffer = node.buffer;
            self.byte = node.range.start;
        }
    }

    /// Selects a byte and the narrowest field that holds it, and opens the tree down to that field.
    fn select_byte(&mut self, buffer: usize, offset: usize) {
        let Some(len) = self.tree.buffers.get(buffer).map(|buffer| buffer.bytes.len()) else { return };
        self.buffer = buffer;
        self.byte = offset.min(len.saturating_sub(1));
        let nodes = self.tree.nodes.iter().enumerate();
        let holders = nodes.filter(|(_, node)| node.buffer == buffer && node.range.contains(&self.byte));
        let Some((mut index, _)) = holders.min_by_key(|(_, node)| node.range.len()) else { return };
        self.node = index;
        while let Some(parent) = self.parent(index) {
            self.set_open(parent, true);
            index = parent;
        }
    }

    /// Whether the frame has bytes that were reassembled or decrypted, besides its own.
    pub(crate) fn has_other_buffers(&self) -> bool {
        self.tree.buffers.len() > 1
    }

    /// A display filter for frames in which the selected field has the same value.
    pub(crate) fn field_as_filter(&self) -> Option<String> {
        self.tree.nodes.get(self.node).map(DetailNode::as_filter)
    }

    fn move_in_tree(&mut self, motion: Motion) {
        let visible = self.visible_nodes();
        self.tree_cursor.at = visible.partition_point(|&index| index < self.node);
        self.tree_cursor.move_by(motion, visible.len());
        self.select_node(visible[self.tree_cursor.at]);
    }

    fn move_in_bytes(&mut self, motion: Motion) {
        let Some(buffer) = self.tree.buffers.get(self.buffer) else { return };
        let pane = if self.buffer == WIRE_BUFFER { &mut self.wire_pane } else { &mut self.other_pane };
        let offset = pane.move_from(self.byte, motion, buffer.bytes.len());
        self.select_byte(self.buffer, offset);
    }

    /// Does `action` in the pane that has the `focus`. Returns a link if the action leads to another frame.
    pub(crate) fn on_action(&mut self, action: Action, focus: usize) -> Option<Link> {
        let node = self.tree.nodes.get(self.node)?;
        let is_open = self.is_open(self.node);
        let has_children = !self.tree.descendants(self.node).is_empty();
        match (action, focus) {
            (Action::Bytes, _) => self.select_byte((self.buffer + 1) % self.tree.buffers.len().max(1), 0),
            (Action::Pick(pane @ BYTES.., offset), _) => self.select_byte(pane - BYTES, offset),
            (Action::Left, BYTES) => self.select_byte(self.buffer, self.byte.saturating_sub(1)),
            (Action::Right, BYTES) => self.select_byte(self.buffer, self.byte + 1),
            (Action::Move(motion), BYTES) => self.move_in_bytes(motion),
            (Action::Move(motion), TREE) => self.move_in_tree(motion),
            // The first click on a node selects it, and the second opens or closes it.
            (Action::Pick(TREE, index), _) if index != self.node => {
                self.select_node(index.min(self.tree.nodes.len() - 1));
            }
            (Action::Enter, TREE) if let Some(frame) = linked_frame(node) => {
                return Some(Link::Packets(FrameSet::All, Some(frame)));
            }
            (Action::Enter | Action::Pick(..), TREE) => self.set_open(self.node, !is_open),
            (Action::Right, TREE) => self.set_open(self.node, true),
            (Action::Left, TREE) if has_children && is_open => self.set_open(self.node, false),
            (Action::Left, TREE) => self.select_node(self.parent(self.node).unwrap_or(self.node)),
            _ => return None,
        }
        self.preferred_field = Some(self.tree.nodes[self.node].field.name);
        None
    }
}
