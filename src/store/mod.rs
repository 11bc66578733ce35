//! Lets any frame be shown again without running the analysis again.
//!
//! Memory holds an index of 40 bytes a frame. Each frame's annotations go to a temporary *spool file*, and so do
//! its bytes unless the capture is a plain file that can be read again. Spool files have no name, so none outlives
//! the process. One writer appends while any number of [`Store`] handles read.

mod reader;
mod writer;

use std::borrow::Cow;
use std::collections::{BTreeSet, VecDeque};
use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::RwLock;
use serde::{Deserialize, Serialize};

pub(crate) use reader::StoredFrame;
pub(crate) use writer::StoreWriter;

use crate::analysis::Annotations;
use crate::base::spool::SpoolError;
use crate::base::units::{FlowId, FrameNo, Timestamp};
use crate::capture::FrameMeta;
use crate::metrics::frame::{FrameFigures, FrameRole, Measures};
use crate::tcp::AnalysisFlags;

/// Why a frame could not be stored or read back.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Spool(#[from] SpoolError),
    #[error("the capture file has changed since it was opened; open it again")]
    FileChanged(#[source] std::io::Error),
    #[error("frame {0} is not in the capture")]
    NoFrame(FrameNo),
}

// An `IndexedFrame` marks what is absent with these values, because `Option`s would take it past 40 bytes.
const NO_FLOW: u32 = u32::MAX;
const NO_FRAME: FrameNo = FrameNo(0);

/// What the index holds in memory about one frame.
///
/// It includes every annotation that a later frame can amend, so that spool files are never rewritten.
#[derive(Clone, Copy, Debug)]
pub(crate) struct IndexedFrame {
    pub time: Timestamp,
    pub analysis_flags: AnalysisFlags,
    pub wire_len: u32,
    /// The id of the frame's flow, or [`NO_FLOW`].
    flow: u32,
    /// The offset in the spool file at which this frame ends and the next one starts.
    spool_end: u32,
    /// The frame that answers this one, or [`NO_FRAME`].
    answered_in: FrameNo,
    /// The frame that completes the IP datagram that this one is a fragment of, or [`NO_FRAME`].
    reassembled_in: FrameNo,
    role: FrameRole,
    measures: Measures,
}

const _: () = assert!(size_of::<IndexedFrame>() == 40);

impl IndexedFrame {
    /// The TCP or UDP flow that the frame belongs to.
    pub(crate) fn flow(&self) -> Option<FlowId> {
        (self.flow != NO_FLOW).then_some(FlowId(self.flow))
    }
}

/// What a spool file holds for each frame. The frame's bytes follow it, unless they are in the capture file.
#[derive(Serialize, Deserialize)]
struct SpoolRecord<'a> {
    meta: FrameMeta,
    captured_len: u32,
    /// Where the frame's bytes start in the capture file, or `None` if they follow this record.
    file_offset: Option<u64>,
    comments: Cow<'a, [String]>,
    annotations: Cow<'a, Annotations>,
}

/// A spool file with the index of the consecutive frames in it. A bounded store discards a whole one at a time.
///
/// Where frames were skipped, each run of consecutive ones has its own, and several share a file.
struct SpoolFile {
    first_frame: u32,
    /// The offset in the file at which the first frame starts.
    start: u32,
    entries: Vec<IndexedFrame>,
    file: Arc<File>,
}

impl SpoolFile {
    /// The number after that of its last frame.
    fn end_frame(&self) -> u32 {
        self.first_frame + self.entries.len() as u32
    }
}

/// Every frame that the store holds.
#[derive(Default)]
struct Index {
    /// The time of the first frame that was stored, which may have been discarded since.
    start: Option<Timestamp>,
    /// Oldest first. No frames are missing between them, unless the writer skipped some.
    spools: VecDeque<SpoolFile>,
    /// The flows that an A-MSDU has packets of, besides the one that its entry names.
    further_flows: BTreeSet<(FlowId, FrameNo)>,
}

/// Where a frame's entry is in the [`Index`].
#[derive(Clone, Copy)]
struct IndexPosition {
    spool: usize,
    entry: usize,
}

impl Index {
    fn locate(&self, frame: FrameNo) -> Option<IndexPosition> {
        let spool = self.spools.partition_point(|spool| spool.first_frame <= frame.0).checked_sub(1)?;
        let entry = (frame.0 - self.spools[spool].first_frame) as usize;
        (entry < self.spools[spool].entries.len()).then_some(IndexPosition { spool, entry })
    }

    fn entry_mut(&mut self, frame: FrameNo) -> Option<&mut IndexedFrame> {
        let position = self.locate(frame)?;
        Some(&mut self.spools[position.spool].entries[position.entry])
    }
}

/// A handle for reading the frames stored so far. Clones share them, and may be used from any thread.
#[derive(Clone)]
pub(crate) struct Store {
    index: Arc<RwLock<Index>>,
    /// The capture file, if frames' bytes are read from it instead of being spooled.
    capture: Option<Arc<File>>,
}

impl Store {
    /// The numbers of the frames held. The range starts above 1 once old frames have been discarded.
    pub(crate) fn frames(&self) -> Range<u32> {
        let index = self.index.read();
        match (index.spools.front(), index.spools.back()) {
            (Some(oldest), Some(newest)) => oldest.first_frame..newest.end_frame(),
            _ => 1..1,
        }
    }

    /// The time of the first frame that was stored.
    pub(crate) fn start(&self) -> Option<Timestamp> {
        self.index.read().start
    }

    /// What is known of `frame` without reading a file, or `None` if it is not held.
    pub(crate) fn entry(&self, frame: FrameNo) -> Option<IndexedFrame> {
        let index = self.index.read();
        let position = index.locate(frame)?;
        Some(index.spools[position.spool].entries[position.entry])
    }

    /// The frames in `range` whose entries pass `test`. The writer is locked out meanwhile, so keep `test` quick.
    pub(crate) fn select(
        &self,
        range: Range<u32>,
        mut test: impl FnMut(&IndexedFrame) -> bool,
    ) -> Vec<FrameNo> {
        let mut selected = Vec::new();
        self.visit_entries(range, |number, entry| {
            if test(entry) {
                selected.push(number);
            }
        });
        selected
    }

    /// The figures of the frames in `range` that are held, in order.
    pub(crate) fn figures(&self, range: Range<u32>) -> Vec<FrameFigures> {
        let mut figures = Vec::with_capacity(range.len());
        self.visit_entries(range, |number, entry| {
            let &IndexedFrame { time, wire_len, role, analysis_flags: flags, measures, .. } = entry;
            figures.push(FrameFigures {
                number,
                time,
                wire_len,
                flow: entry.flow(),
                role,
                flags,
                measures,
                is_match: false,
            });
        });
        figures
    }

    /// Visits the entries of `range` that are held. The writer is locked out meanwhile.
    fn visit_entries(&self, range: Range<u32>, mut visit: impl FnMut(FrameNo, &IndexedFrame)) {
        for spool in &self.index.read().spools {
            let first = range.start.max(spool.first_frame);
            let entries = spool.entries.iter().skip((first - spool.first_frame) as usize);
            for (number, entry) in (first..range.end).zip(entries) {
                visit(FrameNo(number), entry);
            }
        }
    }

    /// The first frame that came at `time` or later, or the end of those held. Frames must be in order of time, as
    /// live ones are.
    pub(crate) fn first_frame_from(&self, time: Timestamp) -> u32 {
        let index = self.index.read();
        let mut first = 1;
        for spool in &index.spools {
            let earlier = spool.entries.partition_point(|entry| entry.time < time);
            first = spool.first_frame + earlier as u32;
            if earlier < spool.entries.len() {
                break;
            }
        }
        first
    }

    /// The frames in `range` that belong to `flow`.
    pub(crate) fn frames_of(&self, flow: FlowId, range: Range<u32>) -> Vec<FrameNo> {
        let mut frames = self.select(range.clone(), |entry| entry.flow() == Some(flow));
        let index = self.index.read();
        let further = index.further_flows.range((flow, FrameNo(range.start))..);
        frames.extend(
            further.take_while(|&&place| place < (flow, FrameNo(range.end))).map(|&(_, frame)| frame),
        );
        frames.sort();
        frames
    }
}
