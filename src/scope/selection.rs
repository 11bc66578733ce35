//! What a filter has picked out of a capture: whole flows, and single frames that belong to none.

use roaring::RoaringBitmap;

use crate::base::units::{FlowId, FrameNo};
use crate::fields::AnnotatedFrame;
use crate::fields::filter::Filter;
use crate::metrics::frame::FrameFigures;

/// The flows that have a matching frame, and the matching frames outside any flow.
#[derive(Clone, Debug, Default)]
pub(crate) struct Selection {
    flows: RoaringBitmap,
    lone_frames: RoaringBitmap,
}

impl Selection {
    /// Adds a frame that has passed the filter, with the flow that it belongs to.
    pub(crate) fn add(&mut self, frame: FrameNo, flow: Option<FlowId>) {
        match flow {
            Some(flow) => self.flows.insert(flow.0),
            None => self.lone_frames.insert(frame.0),
        };
    }

    /// Tries `filter` on each packet of a frame, unless its flow is selected already.
    pub(crate) fn try_frame(&mut self, filter: &mut Filter, frame: AnnotatedFrame) {
        for packet in frame.packets() {
            let flow = packet.annotations.flow.map(|flow| flow.id);
            if !flow.is_some_and(|flow| self.has_flow(flow)) && filter.matches(packet) {
                self.add(frame.annotations.number, flow);
            }
        }
    }

    pub(crate) fn has_flow(&self, flow: FlowId) -> bool {
        self.flows.contains(flow.0)
    }

    /// Whether any of `frames` matched, and belongs to no flow.
    pub(super) fn has_any_lone_frame(&self, frames: &[FrameNo]) -> bool {
        frames.iter().any(|frame| self.lone_frames.contains(frame.0))
    }

    /// Whether `frame` is in a selected flow, or is selected alone.
    pub(crate) fn has_frame(&self, frame: &FrameFigures) -> bool {
        match frame.flow {
            Some(flow) => self.has_flow(flow),
            None => self.lone_frames.contains(frame.number.0),
        }
    }
}
