//! A frame's layers and their fields, as a drawing shows them.

use std::ops::Range;

use super::CutRow;

/// The place of a layer in the textbook stack, which decides its colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LayerRole {
    Link,
    Network,
    Transport,
    /// What the innermost header carries.
    Payload,
}

impl LayerRole {
    /// From the outermost.
    pub(crate) const ALL: [LayerRole; 4] =
        [LayerRole::Link, LayerRole::Network, LayerRole::Transport, LayerRole::Payload];

    /// Its name in lab files, which is a released format.
    pub(crate) fn name(self) -> &'static str {
        match self {
            LayerRole::Link => "link",
            LayerRole::Network => "network",
            LayerRole::Transport => "transport",
            LayerRole::Payload => "payload",
        }
    }

    /// Its name in a legend.
    pub(crate) fn label(self) -> &'static str {
        match self {
            LayerRole::Link => "Link layer",
            LayerRole::Network => "Network layer",
            LayerRole::Transport => "Transport layer",
            LayerRole::Payload => "Payload",
        }
    }
}

/// Says which layer some bytes are.
#[derive(Clone, Debug)]
pub(crate) struct LayerName {
    /// Its protocol, such as "IPv4".
    pub name: String,
    pub role: LayerRole,
}

/// One frame taken apart.
#[derive(Clone, Debug)]
pub(crate) struct FrameAnatomy {
    /// Who sent what to whom, in one line.
    pub summary: String,
    /// The frame's bytes on the wire, cut into its layers.
    pub whole: CutRow,
    /// From the outermost layer.
    pub boxes: Vec<LayerBox>,
}

/// One layer of a frame.
#[derive(Clone, Debug)]
pub(crate) struct LayerBox {
    /// Its protocol, and the gist of its fields.
    pub title: String,
    /// What the protocol is for, in a sentence.
    pub meaning: &'static str,
    pub role: LayerRole,
    /// How many bytes it has, and where they are. It may be empty.
    pub size: String,
    /// Its bytes in the frame, if it is a header that holds all of `fields`.
    pub header: Option<Range<usize>>,
    pub fields: Vec<LayerField>,
    /// How many more fields it has.
    pub omitted_fields: usize,
}

/// One field of a [`LayerBox`].
#[derive(Clone, Debug)]
pub(crate) struct LayerField {
    /// Its name and its value.
    pub text: String,
    /// What it is for, in a sentence.
    pub meaning: &'static str,
    /// The bytes that hold it, which other fields may share. The range is never empty.
    pub bytes: Range<usize>,
    /// The protocol that it names as the next layer, if it is that field.
    pub next_layer: Option<String>,
}

impl LayerField {
    /// Its first and its last byte, such as "12–13".
    pub(crate) fn offsets(&self) -> String {
        match self.bytes.len() {
            1 => self.bytes.start.to_string(),
            _ => format!("{}–{}", self.bytes.start, self.bytes.end - 1),
        }
    }
}
