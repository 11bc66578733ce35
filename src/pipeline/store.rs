//! The sink that keeps frames in a [`Store`], so that they can be shown after the reading.

use std::ops::ControlFlow;

use super::FrameSink;
use crate::analysis::Analysis;
use crate::base::units::FlowId;
use crate::capture::{Frame, Source, SourceInfo};
use crate::store::{Store, StoreWriter};

/// What [`StoreSink::for_charts`] keeps of a segment of bulk data: room for the headers, even inside a tunnel.
const HEADER_BYTES: usize = 320;
/// The most frames that [`StoreSink::for_flow`] keeps. One that stands alone among other flows' takes about 100 bytes
/// of memory, so this needs no more than [`StoreSink::MAX_CHART_FRAMES`] does.
const MAX_FLOW_FRAMES: u32 = 1_000_000;

/// Appends each frame and its annotations to a store. Readers see the frames batch by batch.
pub(crate) struct StoreSink {
    writer: StoreWriter,
    /// The frames of any other flow, or of none, are left out.
    only_flow: Option<FlowId>,
    /// How many more frames may be kept.
    frames_left: u32,
    /// The most bytes to keep of a TCP segment that completes no message.
    max_bulk_bytes: usize,
}

impl StoreSink {
    /// The most frames that [`StoreSink::for_charts`] keeps. The store's index takes 40 bytes of memory for each.
    pub(crate) const MAX_CHART_FRAMES: u32 = 4_000_000;

    /// Keeps every frame of `source`, whole.
    pub(crate) fn whole_frames(source: &Source) -> StoreSink {
        StoreSink::keeping_all(StoreWriter::new(source.plain_file()))
    }

    /// Keeps whole frames of live input, and drops the oldest to stay near `disk_bytes`.
    pub(crate) fn newest_frames(disk_bytes: u64) -> StoreSink {
        StoreSink::keeping_all(StoreWriter::bounded(disk_bytes))
    }

    /// Keeps what charts and worksheets look at: the first [`StoreSink::MAX_CHART_FRAMES`] frames, with bulk data cut
    /// off. They look closely at a few flows, but which ones is known only at the end, and a pipe cannot be read twice.
    pub(crate) fn for_charts(source: &Source) -> StoreSink {
        StoreSink {
            frames_left: StoreSink::MAX_CHART_FRAMES,
            max_bulk_bytes: HEADER_BYTES,
            ..StoreSink::whole_frames(source)
        }
    }

    /// Keeps what the charts of one flow look at, wherever in the capture that flow is.
    pub(crate) fn for_flow(source: &Source, flow: FlowId) -> StoreSink {
        StoreSink { only_flow: Some(flow), frames_left: MAX_FLOW_FRAMES, ..StoreSink::for_charts(source) }
    }

    fn keeping_all(writer: StoreWriter) -> StoreSink {
        StoreSink { writer, only_flow: None, frames_left: u32::MAX, max_bulk_bytes: usize::MAX }
    }

    /// A handle for reading the frames, during the reading or after it.
    pub(crate) fn store(&self) -> Store {
        self.writer.store()
    }
}

impl FrameSink for StoreSink {
    #[inline]
    fn on_frame(&mut self, frame: &Frame, analysis: &Analysis) -> anyhow::Result<ControlFlow<()>> {
        let annotations = analysis.annotations();
        let is_wanted =
            self.only_flow.is_none_or(|id| annotations.of_each_packet().any(|packet| packet.is_in(id)));
        if is_wanted && self.frames_left > 0 {
            self.frames_left -= 1;
            self.writer.skip_to(annotations.number)?;
            let is_bulk = annotations.tcp.is_some()
                && annotations.messages.is_empty()
                && annotations.datagram.is_none()
                && annotations.later_subframes.is_empty();
            let kept_len = if is_bulk { frame.data.len().min(self.max_bulk_bytes) } else { frame.data.len() };
            self.writer.append(&Frame { data: &frame.data[..kept_len], ..*frame }, analysis)?;
        }
        Ok(ControlFlow::Continue(()))
    }

    fn on_batch_end(&mut self, _: &SourceInfo) -> anyhow::Result<()> {
        Ok(self.writer.commit()?)
    }
}
