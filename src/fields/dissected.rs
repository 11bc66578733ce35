//! A frame's fields together with its bytes divided by layer, for whatever shows one layer inside another.

use super::{AnnotatedFrame, DetailNode, DetailTree, FramePart, StackLayer, frame_parts};
use crate::decode::NextLayer;

/// A frame that has been taken apart.
pub(crate) struct Dissected {
    pub tree: DetailTree,
    pub parts: Vec<FramePart>,
    is_from_server: bool,
}

impl Dissected {
    /// The tree's first buffer holds the frame's own bytes. The others hold reassembled or decrypted ones.
    pub(crate) const FRAME_BUFFER: usize = 0;

    pub(crate) fn of(view: AnnotatedFrame) -> Dissected {
        Dissected {
            tree: DetailTree::of(view),
            parts: frame_parts(view),
            is_from_server: view.annotations.flow.is_some_and(|flow| !flow.from_client),
        }
    }

    /// The index in the tree of each layer, from the outermost.
    pub(crate) fn layers(&self) -> impl Iterator<Item = usize> {
        // The first node describes the frame as a whole, and is no layer.
        (1..self.tree.nodes.len()).filter(|&index| self.tree.nodes[index].depth == 0)
    }

    /// The part at which `layer` starts. A layer that was reassembled or decrypted has none.
    pub(crate) fn part_of(&self, layer: &DetailNode) -> Option<&FramePart> {
        self.parts.get(self.part_index(layer)?)
    }

    /// The protocol that `field` names, if it is the field of `layer` that says what comes next.
    pub(crate) fn next_layer_named_by(&self, field: &DetailNode, layer: &DetailNode) -> Option<&str> {
        let index = self.part_index(layer)?;
        let next = self.parts.get(index + 1)?;
        let is_protocol = next.layer != StackLayer::Trailer && next.name != NextLayer::Payload.name();
        // Only the server's port names a protocol.
        let names_it = if self.parts[index].layer == StackLayer::Transport && self.is_from_server {
            field.field.name.ends_with(".srcport")
        } else {
            field.field.is_next_layer_selector
        };
        (is_protocol && names_it).then_some(&next.name)
    }

    fn part_index(&self, layer: &DetailNode) -> Option<usize> {
        if layer.buffer != Self::FRAME_BUFFER || layer.range.is_empty() {
            return None;
        }
        self.parts.iter().position(|part| part.range.start == layer.range.start)
    }
}
