//! Reads one flow from the store in a background task, for the views that draw it.

use std::ops::{ControlFlow, Range};

use crate::base::units::{FlowId, FrameNo};
use crate::store::Store;
use crate::trace::FlowTrace;
use crate::tui::rows::frame_chunks;
use crate::tui::task::{Progress, error_message};

/// A longer flow is shown in part, since each redraw of its charts goes through every point.
const MAX_FRAMES: usize = 200_000;
/// How much of that part comes before the frame that the flow was opened from.
const FRAMES_BEFORE: usize = MAX_FRAMES / 4;

/// The frames of `flow` among those in `held`. They are found a stride at a time, because the thread that reads the
/// capture must wait while the store is searched.
pub(crate) fn frames_of(store: &Store, flow: FlowId, held: Range<u32>) -> Vec<FrameNo> {
    frame_chunks(held).flat_map(|stride| store.frames_of(flow, stride)).collect()
}

/// Reads the part of a flow's `frames` that is around `near`. Gives its trace, and how many frames that leaves out.
pub(crate) fn read_trace(
    store: &Store,
    flow: FlowId,
    frames: &[FrameNo],
    near: FrameNo,
    progress: &Progress,
) -> Result<(FlowTrace, usize), String> {
    let position = frames.partition_point(|&frame| frame < near);
    let start = position.saturating_sub(FRAMES_BEFORE).min(frames.len().saturating_sub(MAX_FRAMES));
    let wanted = &frames[start..frames.len().min(start + MAX_FRAMES)];
    let mut trace = FlowTrace::default();
    let outcome = store.try_visit_frames(wanted, |view| {
        view.packets_of(flow).for_each(|packet| trace.on_frame(packet));
        let goes_on = progress.report(trace.frames.len(), wanted.len());
        if goes_on { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    outcome.map_err(error_message)?;
    Ok((trace, frames.len() - wanted.len()))
}
