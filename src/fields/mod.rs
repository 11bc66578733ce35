//! The registry of Wireshark-named fields, the walkers that find them in a frame, and the display filter.
//!
//! A field is defined once and serves the filter, columns, the tree, the hex highlight and the reference. Walkers
//! write to a sink, which keeps either a few wanted values or the whole tree.

mod collector;
mod crossing;
mod dissect;
mod dissected;
pub(crate) mod filter;
mod frame_parts;
mod meanings;
mod protocols;
pub(crate) mod registry;
mod summary;
mod tree;

pub(crate) use collector::FieldCollector;
pub(crate) use crossing::has_several_interfaces;
pub(crate) use dissect::{DATAGRAM_BUFFER, dissect, whole_datagram};
pub(crate) use dissected::Dissected;
pub(crate) use frame_parts::{FramePart, StackLayer, frame_parts};
pub(crate) use summary::Summary;
pub(crate) use tree::{DetailNode, DetailTree, write_line};

use crate::analysis::Annotations;
use crate::base::units::FlowId;
use crate::capture::Frame;
use crate::decode::{Packet, decode};
pub(crate) use crate::walker::{Field, FieldType, Value};

/// A frame with what the analysis learned about it: all that is needed to show it.
#[derive(Clone, Copy)]
pub(crate) struct AnnotatedFrame<'a> {
    pub frame: &'a Frame<'a>,
    pub annotations: &'a Annotations,
}

impl<'a> AnnotatedFrame<'a> {
    /// The same frame once for each packet in it, with that packet's annotations. Only an A-MSDU has several.
    pub(crate) fn packets(self) -> impl Iterator<Item = AnnotatedFrame<'a>> {
        self.annotations.of_each_packet().map(move |annotations| AnnotatedFrame { annotations, ..self })
    }

    /// Those of [`AnnotatedFrame::packets`] that belong to `flow`.
    pub(crate) fn packets_of(self, flow: FlowId) -> impl Iterator<Item = AnnotatedFrame<'a>> {
        self.packets().filter(move |packet| packet.annotations.is_in(flow))
    }

    /// Decodes the packet that the annotations are about.
    pub(crate) fn decode(self) -> Packet<'a> {
        let first = decode(self.frame);
        match self.annotations.later_subframe_start {
            0 => first,
            start => first.subframe_at(start),
        }
    }
}
