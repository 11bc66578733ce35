//! Reads stored frames back. Consecutive frames are read as a batch, with one read of the spool file and one of the
//! capture file.

use std::io;
use std::ops::{ControlFlow, Range};
use std::os::unix::fs::FileExt;

use super::{Error, IndexedFrame, NO_FRAME, SpoolRecord, Store};
use crate::analysis::Annotations;
use crate::base::spool::SpoolError;
use crate::base::units::{FlowId, FrameNo};
use crate::capture::{Frame, FrameMeta};
use crate::fields::AnnotatedFrame;

// A batch ends at whichever of these it reaches first. They make the cost of a read small beside that of its
// frames, and keep a reader that stops early from having read much in vain.
const BATCH_BYTES: u64 = 512 << 10;
const BATCH_FRAMES: usize = 2048;

/// A frame and its annotations, owned, so that it can be kept after a read.
#[derive(Clone, Debug)]
pub(crate) struct StoredFrame {
    pub meta: FrameMeta,
    pub data: Vec<u8>,
    pub comments: Vec<String>,
    pub annotations: Annotations,
}

impl StoredFrame {
    /// Copies a borrowed frame.
    pub(crate) fn of(AnnotatedFrame { frame, annotations }: AnnotatedFrame) -> StoredFrame {
        StoredFrame {
            meta: frame.meta,
            data: frame.data.to_vec(),
            comments: frame.comments.to_vec(),
            annotations: annotations.clone(),
        }
    }

    /// Lends the frame to `show` in the borrowed form that fields and trees are read from.
    pub(crate) fn with_view<T>(&self, show: impl FnOnce(AnnotatedFrame) -> T) -> T {
        let frame = Frame { meta: self.meta, data: &self.data, comments: &self.comments, file_offset: None };
        show(AnnotatedFrame { frame: &frame, annotations: &self.annotations })
    }
}

/// A frame decoded from a spool file.
struct SpooledFrame<'a> {
    record: SpoolRecord<'static>,
    /// The frame's bytes, or nothing if they are in the capture file.
    data: &'a [u8],
}

impl<'a> SpooledFrame<'a> {
    /// Decodes the frame at the start of `bytes`, and advances `bytes` past it.
    fn decode(bytes: &mut &'a [u8], entry: &IndexedFrame) -> Result<SpooledFrame<'a>, Error> {
        let damaged = || SpoolError(io::ErrorKind::InvalidData.into());
        let (mut record, rest) = postcard::take_from_bytes::<SpoolRecord>(bytes).map_err(|_| damaged())?;
        apply_amendments(entry, record.annotations.to_mut());
        let data_len = if record.file_offset.is_some() { 0 } else { record.captured_len as usize };
        let (data, rest) = rest.split_at_checked(data_len).ok_or_else(damaged)?;
        *bytes = rest;
        Ok(SpooledFrame { record, data })
    }

    /// Where the frame's bytes are in the capture file, unless they were spooled.
    fn range_in_capture(&self) -> Option<Range<u64>> {
        let start = self.record.file_offset?;
        Some(start..start + u64::from(self.record.captured_len))
    }
}

/// Updates spooled annotations with what later frames revealed, which only the index holds.
fn apply_amendments(entry: &IndexedFrame, annotations: &mut Annotations) {
    let known = |frame: FrameNo| (frame != NO_FRAME).then_some(frame);
    annotations.answered_in = known(entry.answered_in);
    annotations.reassembled_in = known(entry.reassembled_in);
    // The entry has the flags of all the frame's packets together. A flag that was added goes to the first that has any.
    let spooled = annotations.analysis_flags_of_frame();
    let mut added = entry.analysis_flags - spooled;
    let mut amend = |packet: &mut Annotations| {
        let Some(flags) = packet.analysis_flags_mut() else { return };
        let is_amended = spooled.is_empty() || !flags.is_empty();
        *flags &= entry.analysis_flags;
        if is_amended {
            *flags |= std::mem::take(&mut added);
        }
    };
    amend(annotations);
    for subframe in &mut annotations.later_subframes {
        amend(subframe);
    }
}

/// Adapts a visitor that never stops early to the methods that take one which may.
fn never_breaking(mut visit: impl FnMut(AnnotatedFrame)) -> impl FnMut(AnnotatedFrame) -> ControlFlow<()> {
    move |view| {
        visit(view);
        ControlFlow::Continue(())
    }
}

impl Store {
    /// Reads one frame.
    pub(crate) fn get(&self, frame: FrameNo) -> Result<StoredFrame, Error> {
        let range = frame.0..frame.0.saturating_add(1);
        let found = self.try_visit_range(range, |view| ControlFlow::Break(StoredFrame::of(view)))?;
        found.ok_or(Error::NoFrame(frame))
    }

    /// Visits the frames of `range` that are held, in order. If `visit` breaks, returns the value it broke with.
    pub(crate) fn try_visit_range<B>(
        &self,
        range: Range<u32>,
        mut visit: impl FnMut(AnnotatedFrame) -> ControlFlow<B>,
    ) -> Result<Option<B>, Error> {
        let mut next_frame = range.start;
        let mut spool_bytes = Vec::new();
        let mut capture_bytes = Vec::new();
        loop {
            // A bounded store may have discarded frames since the last batch.
            next_frame = next_frame.max(self.frames().start);
            let entries = self.read_spool(next_frame..range.end, &mut spool_bytes)?;
            if entries.is_empty() {
                return Ok(None);
            }
            next_frame += entries.len() as u32;

            let mut undecoded = &spool_bytes[..];
            let mut batch = Vec::with_capacity(entries.len());
            for entry in &entries {
                batch.push(SpooledFrame::decode(&mut undecoded, entry)?);
            }
            let capture_offset = self.read_capture(&batch, &mut capture_bytes)?;

            for spooled in &batch {
                let data = match spooled.range_in_capture() {
                    Some(Range { start, end }) => {
                        &capture_bytes[(start - capture_offset) as usize..(end - capture_offset) as usize]
                    }
                    None => spooled.data,
                };
                let SpoolRecord { meta, file_offset, comments, annotations, .. } = &spooled.record;
                let frame = Frame { meta: *meta, data, comments, file_offset: *file_offset };
                if let ControlFlow::Break(result) = visit(AnnotatedFrame { frame: &frame, annotations }) {
                    return Ok(Some(result));
                }
            }
        }
    }

    /// Visits `frames`, which must be in ascending order. If `visit` breaks, returns the value it broke with.
    pub(crate) fn try_visit_frames<B>(
        &self,
        frames: &[FrameNo],
        mut visit: impl FnMut(AnnotatedFrame) -> ControlFlow<B>,
    ) -> Result<Option<B>, Error> {
        for consecutive in frames.chunk_by(|a, b| a.0 + 1 == b.0) {
            let first = consecutive[0].0;
            if let Some(result) = self.try_visit_range(first..first + consecutive.len() as u32, &mut visit)? {
                return Ok(Some(result));
            }
        }
        Ok(None)
    }

    /// Visits every frame of `range` that is held, in order.
    pub(crate) fn visit_range(
        &self,
        range: Range<u32>,
        visit: impl FnMut(AnnotatedFrame),
    ) -> Result<(), Error> {
        self.try_visit_range(range, never_breaking(visit))?;
        Ok(())
    }

    /// Visits all of `frames`, which must be in ascending order.
    pub(crate) fn visit_frames(
        &self,
        frames: &[FrameNo],
        visit: impl FnMut(AnnotatedFrame),
    ) -> Result<(), Error> {
        self.try_visit_frames(frames, never_breaking(visit))?;
        Ok(())
    }

    /// Visits the packets of `flow` in `frames`, which must be in ascending order. An A-MSDU may hold several.
    pub(crate) fn visit_packets(
        &self,
        flow: FlowId,
        frames: &[FrameNo],
        mut visit: impl FnMut(AnnotatedFrame),
    ) -> Result<(), Error> {
        self.visit_frames(frames, |frame| frame.packets_of(flow).for_each(&mut visit))
    }

    /// Reads the first batch of `range` from its spool file into `buffer`, and returns the batch's index entries.
    fn read_spool(&self, range: Range<u32>, buffer: &mut Vec<u8>) -> Result<Vec<IndexedFrame>, Error> {
        let index = self.index.read();
        let Some(position) = index.locate(FrameNo(range.start)) else { return Ok(Vec::new()) };
        let spool = &index.spools[position.spool];
        let (earlier, onward) = spool.entries.split_at(position.entry);

        let mut entries = Vec::new();
        let mut batch_bytes = 0;
        for entry in onward.iter().take(range.len().min(BATCH_FRAMES)) {
            entries.push(*entry);
            batch_bytes += u64::from(entry.wire_len);
            if batch_bytes >= BATCH_BYTES {
                break;
            }
        }
        let start = earlier.last().map_or(spool.start, |previous| previous.spool_end);
        let end = entries.last().map_or(start, |last| last.spool_end);
        let file = spool.file.clone();
        // The writer must not wait for the disk.
        drop(index);

        buffer.resize((end - start) as usize, 0);
        file.read_exact_at(buffer, start.into()).map_err(SpoolError)?;
        Ok(entries)
    }

    /// Reads the part of the capture file that covers `batch` into `buffer`, and returns that part's offset.
    fn read_capture(&self, batch: &[SpooledFrame], buffer: &mut Vec<u8>) -> Result<u64, Error> {
        let Some(capture) = &self.capture else { return Ok(0) };
        let ranges = batch.iter().filter_map(SpooledFrame::range_in_capture);
        let covering = ranges.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default();
        buffer.resize((covering.end - covering.start) as usize, 0);
        capture.read_exact_at(buffer, covering.start).map_err(Error::FileChanged)?;
        Ok(covering.start)
    }
}
