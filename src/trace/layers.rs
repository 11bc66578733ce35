//! Takes a frame apart for a drawing of its layers.

use std::ops::Range;

use crate::base::text::counted;
use crate::fields::{AnnotatedFrame, DATAGRAM_BUFFER, DetailNode, Dissected, FramePart, StackLayer, Summary};
use crate::view::{Bar, CutRow, FrameAnatomy, LayerBox, LayerField, LayerName, LayerRole};

/// Long lists, such as a message's headers, are cut to this many fields.
const MAX_FIELDS: usize = 24;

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
    let frame = Dissected::of(view);
    let name_of = |part: &FramePart| LayerName { name: part.name.to_string(), role: role_of(part.layer) };
    let bar = Bar {
        label: "The whole frame".to_owned(),
        parts: frame.parts.iter().map(|part| Some(part.range.len() as f64)).collect(),
    };
    FrameAnatomy {
        summary,
        whole: CutRow { bar, layers: frame.parts.iter().map(name_of).collect() },
        boxes: frame.layers().map(|index| layer_box(&frame, index)).collect(),
    }
}

/// The box of the layer at `index` in the tree.
fn layer_box(frame: &Dissected, index: usize) -> LayerBox {
    let layer = &frame.tree.nodes[index];
    let part = frame.part_of(layer);
    let role = part.map_or(LayerRole::Payload, |part| role_of(part.layer));

    let mut fields = Vec::new();
    for (node, bytes) in drawn_fields(frame, index) {
        fields.push(LayerField {
            text: node.text.clone(),
            meaning: frame.tree.meaning_of(node),
            bytes,
            next_layer: frame.next_layer_named_by(node, layer).map(str::to_owned),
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
        size: size(frame, layer),
        header: header.filter(holds_every_field),
        fields,
        omitted_fields,
    }
}

/// The fields of the layer at `index` that hold bytes, each with those bytes. Their parts are left out, but
/// each of TCP's options is a field.
fn drawn_fields(frame: &Dissected, index: usize) -> Vec<(&DetailNode, Range<usize>)> {
    let layer = &frame.tree.nodes[index];
    let mut fields = Vec::new();
    let mut is_in_options = false;
    let mut last_end = layer.range.start;
    for node in frame.tree.descendants(index) {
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

/// How many bytes a layer has and where they are, as in "20 bytes, at 14–33".
fn size(frame: &Dissected, layer: &DetailNode) -> String {
    if layer.range.is_empty() {
        return String::new();
    }
    let size = counted(layer.range.len() as u64, "byte");
    let place = format!("{size}, at {}–{}", layer.range.start, layer.range.end - 1);
    match frame.tree.buffers[layer.buffer].name {
        _ if layer.buffer == Dissected::FRAME_BUFFER => place,
        DATAGRAM_BUFFER => format!("{place} of the reassembled bytes"),
        origin => format!("{place} of the {} bytes", origin.to_lowercase()),
    }
}
