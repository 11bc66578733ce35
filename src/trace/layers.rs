//! Takes a frame apart for a drawing of its layers.

use std::ops::Range;

use crate::base::text::counted;
use crate::decode::NextLayer;
use crate::fields::{
    AnnotatedFrame, DATAGRAM_BUFFER, DetailNode, DetailTree, FramePart, StackLayer, Summary, frame_parts,
};
use crate::view::{Bar, CutRow, FrameAnatomy, LayerBox, LayerField, LayerName, LayerRole};

/// Long lists, such as a message's headers, are cut to this many fields.
const MAX_FIELDS: usize = 24;
/// The tree's first buffer holds the frame's own bytes. The others hold reassembled or decrypted ones.
const FRAME_BUFFER: usize = 0;

/// The role by which a drawing colours `layer`.
pub(crate) fn role_of(layer: StackLayer) -> LayerRole {
    match layer {
        StackLayer::Link | StackLayer::Trailer => LayerRole::Link,
        StackLayer::Network => LayerRole::Network,
        StackLayer::Transport => LayerRole::Transport,
        StackLayer::Payload => LayerRole::Payload,
    }
}

/// The layers of a frame, with their fields.
pub(crate) fn anatomy(view: AnnotatedFrame) -> FrameAnatomy {
    let Summary { source, destination, protocol, info, .. } = Summary::of(view);
    let mut summary = format!("{source} → {destination}, {protocol} {info}");
    if view.frame.data.len() < view.frame.meta.wire_len as usize {
        summary += &format!(" (the capture kept only the first {} bytes)", view.frame.data.len());
    }
    let frame = Dissected {
        tree: DetailTree::of(view),
        parts: frame_parts(view),
        is_from_server: view.annotations.flow.is_some_and(|flow| !flow.from_client),
    };
    // The first node describes the frame as a whole, and is no layer.
    let layers = frame.tree.nodes.iter().enumerate().skip(1).filter(|(_, node)| node.depth == 0);
    let name_of = |part: &FramePart| LayerName { name: part.name.to_string(), role: role_of(part.layer) };
    let bar = Bar {
        label: "The whole frame".to_owned(),
        parts: frame.parts.iter().map(|part| Some(part.range.len() as f64)).collect(),
    };
    FrameAnatomy {
        summary,
        whole: CutRow { bar, layers: frame.parts.iter().map(name_of).collect() },
        boxes: layers.map(|(index, _)| frame.layer_box(index)).collect(),
    }
}

/// A frame's fields, and its bytes divided by layer.
struct Dissected {
    tree: DetailTree,
    parts: Vec<FramePart>,
    is_from_server: bool,
}

impl Dissected {
    /// The box of the layer at `index` in the tree.
    fn layer_box(&self, index: usize) -> LayerBox {
        let layer = &self.tree.nodes[index];
        // A layer that was reassembled or decrypted is no part of the frame's own bytes.
        let is_in_frame = layer.buffer == FRAME_BUFFER && !layer.range.is_empty();
        let part_index =
            self.parts.iter().position(|part| is_in_frame && part.range.start == layer.range.start);
        let part = part_index.map(|index| &self.parts[index]);
        let role = part.map_or(LayerRole::Payload, |part| role_of(part.layer));
        let next_part = part_index.and_then(|index| self.parts.get(index + 1));
        let next_layer = next_part.filter(|part| is_protocol(part));

        let mut fields = Vec::new();
        for (node, bytes) in self.drawn_fields(index) {
            let named = next_layer.filter(|_| self.names_next_layer(node, role));
            fields.push(LayerField {
                text: node.text.clone(),
                meaning: node.field.meaning,
                bytes,
                next_layer: named.map(|part| part.name.to_string()),
            });
        }
        let omitted_fields = fields.len().saturating_sub(MAX_FIELDS);
        fields.truncate(MAX_FIELDS);

        let header = part.filter(|part| part.layer != StackLayer::Payload).map(|part| part.range.clone());
        let holds_every_field = |header: &Range<usize>| {
            omitted_fields == 0 && fields.iter().all(|field| field.bytes.end <= header.end)
        };
        LayerBox {
            title: layer.text.clone(),
            meaning: layer.field.meaning,
            role,
            size: self.size(layer),
            header: header.filter(holds_every_field),
            fields,
            omitted_fields,
        }
    }

    /// The fields of the layer at `index` that hold bytes, each with those bytes. Their parts are left out, but
    /// each of TCP's options is a field.
    fn drawn_fields(&self, index: usize) -> Vec<(&DetailNode, Range<usize>)> {
        let layer = &self.tree.nodes[index];
        let mut fields = Vec::new();
        let mut is_in_options = false;
        let mut last_end = layer.range.start;
        for node in self.tree.descendants(index) {
            if node.depth == 1 {
                is_in_options = node.field.name == "tcp.options";
            }
            let drawn_depth = if is_in_options { 2 } else { 1 };
            // A raw sequence or ACK number has the same bytes as the relative one, which is shown.
            let is_raw_number = node.field.name.ends_with("_raw");
            if node.depth == drawn_depth
                && node.buffer == layer.buffer
                && !node.range.is_empty()
                && !is_raw_number
            {
                // The tree gives some options only the bytes of their value, which follow their kind and length.
                let start = if is_in_options { last_end.min(node.range.start) } else { node.range.start };
                fields.push((node, start..node.range.end));
                last_end = node.range.end;
            }
        }
        fields
    }

    /// Whether `node`, in a layer with this `role`, is the field that says which protocol the layer carries.
    fn names_next_layer(&self, node: &DetailNode, role: LayerRole) -> bool {
        // Only the server's port names a protocol.
        if role == LayerRole::Transport && self.is_from_server {
            node.field.name.ends_with(".srcport")
        } else {
            node.field.is_next_layer_selector
        }
    }

    /// How many bytes a layer has and where they are, as in "20 bytes, at 14–33".
    fn size(&self, layer: &DetailNode) -> String {
        if layer.range.is_empty() {
            return String::new();
        }
        let size = counted(layer.range.len() as u64, "byte");
        let place = format!("{size}, at {}–{}", layer.range.start, layer.range.end - 1);
        match self.tree.buffers[layer.buffer].name {
            _ if layer.buffer == FRAME_BUFFER => place,
            DATAGRAM_BUFFER => format!("{place} of the reassembled bytes"),
            origin => format!("{place} of the {} bytes", origin.to_lowercase()),
        }
    }
}

/// Whether `part` is a protocol, which a field of the part before it could name.
fn is_protocol(part: &FramePart) -> bool {
    part.layer != StackLayer::Trailer && part.name != NextLayer::Payload.name()
}
