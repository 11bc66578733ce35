//! Builds the ladder of a flow.

use std::ops::Range;

use super::{FlowTrace, TracedFrame};
use crate::base::units::{FrameNo, TimeDelta};
use crate::tcp::AnalysisFlags;
use crate::view::{Arrow, ArrowKind, Ladder, Rung};

/// A pause is worth a remark when it is a real part of the flow's life: one in this many.
const NOTABLE_PAUSE_PARTS: i64 = 50;
/// A shorter pause than this gets no remark, however short the flow.
const SHORTEST_NOTABLE_PAUSE: TimeDelta = TimeDelta::millis(1);

impl FlowTrace {
    /// The ladder of the frames at `indexes` in `frames`. Its cost follows that range, not the flow's length.
    pub(crate) fn ladder(&self, indexes: Range<usize>) -> Ladder {
        let rungs = indexes.filter_map(|index| self.arrow(index)).map(Rung::Arrow);
        self.ladder_of(rungs.collect())
    }

    /// The ladder of a trace that holds only some of `all_frames`. It says how many it omits, and where.
    pub(crate) fn ladder_with_omissions(&self, all_frames: &[FrameNo]) -> Ladder {
        let mut rungs = Vec::new();
        let mut next_position = 0;
        for (index, frame) in self.frames.iter().enumerate() {
            let Some(mut arrow) = self.arrow(index) else { break };
            let position = all_frames.partition_point(|&number| number < frame.number);
            if position > next_position {
                rungs.push(Rung::Omitted(position - next_position));
                // The time since the last arrow was not a pause.
                arrow.pause = None;
            }
            rungs.push(Rung::Arrow(arrow));
            next_position = position + 1;
        }
        self.ladder_of(rungs)
    }

    fn ladder_of(&self, rungs: Vec<Rung>) -> Ladder {
        Ladder {
            client: self.endpoints[self.client].to_string(),
            server: self.endpoints[!self.client].to_string(),
            rungs,
            capture: Default::default(),
        }
    }

    fn arrow(&self, index: usize) -> Option<Arrow> {
        let frame = self.frames.get(index)?;
        Some(Arrow {
            frame: Some(frame.number),
            time: frame.time,
            from_client: frame.from == self.client,
            label: frame.label(),
            kind: arrow_kind(frame),
            is_bare: frame.is_bare(),
            is_lost: frame.analysis_flags().contains(AnalysisFlags::LOST),
            verdicts: frame.analysis_flags().labels().collect(),
            pause: self.notable_pause_before(index),
        })
    }

    fn notable_pause_before(&self, index: usize) -> Option<TimeDelta> {
        let pause = self.frames.get(index)?.time - self.frames.get(index.checked_sub(1)?)?.time;
        let lifetime = self.frames.last()?.time - self.frames.first()?.time;
        let least = (lifetime / NOTABLE_PAUSE_PARTS).max(SHORTEST_NOTABLE_PAUSE);
        (pause >= least).then_some(pause)
    }
}

fn arrow_kind(frame: &TracedFrame) -> ArrowKind {
    let flags = frame.analysis_flags();
    if flags.intersects(AnalysisFlags::SERIOUS_TROUBLE) {
        ArrowKind::Error
    } else if flags.intersects(AnalysisFlags::TROUBLE) {
        ArrowKind::Warning
    } else if frame.is_icmp_error || frame.is_reset() {
        ArrowKind::Error
    } else if frame.is_control() {
        ArrowKind::Control
    } else {
        ArrowKind::Ordinary
    }
}
