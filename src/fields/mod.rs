//! The registry of Wireshark-named fields, the walkers that find them in a frame, and the display filter.
//!
//! A field is defined once and serves the filter, columns, the tree, the hex highlight and the reference. Walkers
//! write to a sink, which keeps either a few wanted values or the whole tree.

mod collector;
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
pub(crate) use dissect::{DATAGRAM_BUFFER, whole_datagram};
pub(crate) use dissected::Dissected;
pub(crate) use frame_parts::{FramePart, StackLayer, frame_parts};
pub(crate) use summary::Summary;
pub(crate) use tree::{DetailNode, DetailTree};

use crate::analysis::Annotations;
use crate::capture::Frame;
pub(crate) use crate::walker::{Field, FieldType, Value};

/// A frame with what the analysis learned about it: all that is needed to show it.
#[derive(Clone, Copy)]
pub(crate) struct AnnotatedFrame<'a> {
    pub frame: &'a Frame<'a>,
    pub annotations: &'a Annotations,
}
