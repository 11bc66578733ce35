//! Frames in one reusable buffer, as they pass from the reading thread to the caller.

use std::ops::Range;

use super::frame_files::FileRun;
use super::info::InfoUpdate;
use super::{Frame, FrameMeta, HostNote};
use crate::base::units::TimeDelta;

/// Large enough that passing a batch between threads costs nothing, and small enough to stay in the processor's cache.
pub(super) const BATCH_BYTES: usize = 256 * 1024;
const CACHE_LINE_BYTES: u32 = 64;
/// The headers of this many frames are still in the cache when the analysis comes to the last of them.
const PREFETCHED_FRAMES: usize = 64;

/// Where one frame lies in its batch.
#[derive(Debug)]
struct FrameEntry {
    meta: FrameMeta,
    /// A range of the batch's buffer.
    data: Range<u32>,
    /// A range of the batch's comments.
    comments: Range<u32>,
}

/// What a batch's buffer holds. It is apart from the buffer so that a parser can read one while it adds to the other.
#[derive(Debug, Default)]
pub(super) struct BatchContents {
    frames: Vec<FrameEntry>,
    /// The comments of all the frames, in order.
    pub comments: Vec<String>,
    /// What was learned about the source along with these frames.
    pub updates: Vec<InfoUpdate>,
    /// Which file each frame is from, if several are merged.
    pub file_runs: Vec<FileRun>,
}

impl BatchContents {
    /// Adds the frame that lies at `start` in the buffer. It gets the comments pushed since the frame before it.
    #[inline]
    pub(crate) fn add_frame(&mut self, mut meta: FrameMeta, start: usize, captured_len: usize) {
        // Some writers leave the wire length at zero, or forget a header that they added.
        meta.wire_len = meta.wire_len.max(captured_len as u32);
        let first_comment = self.frames.last().map_or(0, |previous| previous.comments.end);
        self.frames.push(FrameEntry {
            meta,
            data: start as u32..(start + captured_len) as u32,
            comments: first_comment..self.comments.len() as u32,
        });
    }

    pub(crate) fn frame_count(&self) -> usize {
        self.frames.len()
    }
}

/// A stretch in which live input has had no frames.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Silence {
    /// How long it has lasted.
    pub time: TimeDelta,
    /// No frames were captured meanwhile. That is not known of a pipe, whose writer may be holding them back.
    pub is_certain: bool,
}

/// Consecutive frames of a source, and what the analysis needs to know along with them.
#[derive(Debug, Default)]
pub(crate) struct Batch {
    /// Lines of key logs and secrets blocks that are new since the last batch.
    pub tls_secrets: Vec<u8>,
    /// Later batches may bring the secrets for these frames.
    pub expects_secrets: bool,
    /// Present in the empty batches that live input gives while no frames come.
    pub silence: Option<Silence>,
    /// The most flows that an analysis of the source may keep open, if the user has set that.
    pub max_flows: Option<usize>,
    /// What the capturing host says about each frame, if the source is an interface that takes notes.
    pub notes: Vec<HostNote>,
    /// The frames' bytes. It keeps its length between uses, so that it is zeroed only once.
    pub(super) buffer: Vec<u8>,
    pub(super) contents: BatchContents,
    /// Where the buffer starts in the file, if that is a single uncompressed one.
    pub(super) file_offset: Option<u64>,
}

impl Batch {
    /// The frames, in the source's order.
    #[inline]
    pub(crate) fn frames(&self) -> impl ExactSizeIterator<Item = Frame<'_>> {
        self.contents.frames.iter().enumerate().map(|(index, entry)| {
            if index.is_multiple_of(PREFETCHED_FRAMES) {
                self.prefetch_headers(index);
            }
            self.frame_at(entry)
        })
    }

    /// The number of frames.
    pub(crate) fn len(&self) -> usize {
        self.contents.frame_count()
    }

    /// Whether there are no frames. The batch may still carry secrets or a silence.
    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(super) fn get(&self, index: usize) -> Option<Frame<'_>> {
        self.contents.frames.get(index).map(|entry| self.frame_at(entry))
    }

    /// Pulls the headers of the frames from `first` on into this core's cache, by reading a byte of their first two lines.
    ///
    /// Loads in a tight loop overlap, whereas the same misses would each stall if taken one at a time while decoding.
    #[inline(never)]
    fn prefetch_headers(&self, first: usize) {
        let byte_at = |offset: u32| self.buffer.get(offset as usize).copied().unwrap_or(0);
        let mut combined = 0;
        for entry in self.contents.frames[first..].iter().take(PREFETCHED_FRAMES) {
            combined ^= byte_at(entry.data.start) ^ byte_at(entry.data.start + CACHE_LINE_BYTES);
        }
        std::hint::black_box(combined);
    }

    /// Empties the batch for reuse, and keeps its memory.
    pub(super) fn clear(&mut self) {
        self.contents.frames.clear();
        self.contents.comments.clear();
        self.contents.updates.clear();
        self.contents.file_runs.clear();
        self.notes.clear();
        self.file_offset = None;
    }

    /// Makes the buffer at least `len` bytes long.
    pub(super) fn grow_to(&mut self, len: usize) {
        if self.buffer.len() < len {
            self.buffer.resize(len, 0);
        }
    }

    /// Appends a copy of a frame whose bytes lie elsewhere.
    pub(super) fn push_copy(&mut self, frame: &Frame<'_>) {
        let start = self.used_bytes();
        let end = start + frame.data.len();
        self.grow_to(end);
        self.buffer[start..end].copy_from_slice(frame.data);
        self.contents.comments.extend_from_slice(frame.comments);
        self.contents.add_frame(frame.meta, start, frame.data.len());
    }

    /// Whether enough frames have been copied in for the batch to be passed on.
    pub(super) fn is_full(&self) -> bool {
        self.used_bytes() + self.len() * size_of::<FrameEntry>() >= BATCH_BYTES
    }

    fn used_bytes(&self) -> usize {
        self.contents.frames.last().map_or(0, |last| last.data.end as usize)
    }

    #[inline]
    fn frame_at(&self, entry: &FrameEntry) -> Frame<'_> {
        let widen = |range: &Range<u32>| range.start as usize..range.end as usize;
        Frame {
            meta: entry.meta,
            data: &self.buffer[widen(&entry.data)],
            comments: &self.contents.comments[widen(&entry.comments)],
            file_offset: self.file_offset.map(|buffer_start| buffer_start + u64::from(entry.data.start)),
        }
    }
}
