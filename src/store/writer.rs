//! Appends frames to a store, and corrects earlier ones with the amendments that later frames bring.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;

use super::{Error, Index, IndexedFrame, NO_FLOW, NO_FRAME, SpoolFile, SpoolRecord, Store};
use crate::analysis::{Amendment, Analysis};
use crate::base::background::drop_in_background;
use crate::base::spool::SpoolError;
use crate::base::units::{FlowId, FrameNo};
use crate::capture::Frame;

/// A spool file is full at this size, which keeps offsets into it well inside a `u32`.
const MAX_SPOOL_BYTES: u64 = 256 << 20;
/// A spool file is full at this many frames, whose index entries take 20 MiB.
const MAX_SPOOL_FRAMES: usize = 1 << 19;
/// A bounded store keeps this many spool files, so it discards an eighth of itself at a time.
const BOUNDED_SPOOL_COUNT: usize = 8;

/// The spool file that is being filled, and how much has been committed to it.
struct OpenSpool {
    file: Arc<File>,
    bytes: u64,
    frames: usize,
}

/// What has been appended since the last commit. Readers cannot see it yet.
#[derive(Default)]
struct Uncommitted {
    spool_bytes: Vec<u8>,
    entries: Vec<IndexedFrame>,
    amendments: Vec<(FrameNo, Amendment)>,
    further_flows: Vec<(FlowId, FrameNo)>,
}

/// Fills a [`Store`]. Frames are appended one at a time, and readers see them at the next commit.
pub(crate) struct StoreWriter {
    store: Store,
    max_spool_bytes: u64,
    max_spools: usize,
    /// `None` until a commit needs a new file.
    open: Option<OpenSpool>,
    /// The number of the first uncommitted frame.
    next_frame: u32,
    uncommitted: Uncommitted,
}

impl StoreWriter {
    /// Makes a store that keeps every frame. If the source is a plain file, pass it as `capture`, and frames' bytes
    /// are read from there instead of being copied.
    pub(crate) fn new(capture: Option<File>) -> StoreWriter {
        StoreWriter {
            store: Store { index: Arc::default(), capture: capture.map(Arc::new) },
            max_spool_bytes: MAX_SPOOL_BYTES,
            max_spools: usize::MAX,
            open: None,
            next_frame: 1,
            uncommitted: Uncommitted::default(),
        }
    }

    /// Makes a store for live input, which discards its oldest frames to stay near `disk_bytes` and within about
    /// four million frames.
    pub(crate) fn bounded(disk_bytes: u64) -> StoreWriter {
        let max_spool_bytes = (disk_bytes / BOUNDED_SPOOL_COUNT as u64).min(MAX_SPOOL_BYTES);
        StoreWriter { max_spool_bytes, max_spools: BOUNDED_SPOOL_COUNT, ..StoreWriter::new(None) }
    }

    /// A handle for reading what this writer commits.
    pub(crate) fn store(&self) -> Store {
        self.store.clone()
    }

    /// Leaves out the frames from the last one appended up to `frame`, which must be appended next. A store with such
    /// gaps is for reading frames by their numbers, since a visit of a range ends at a gap. It must not be bounded.
    pub(crate) fn skip_to(&mut self, frame: FrameNo) -> Result<(), Error> {
        let expected = self.next_frame.saturating_add(self.uncommitted.entries.len() as u32);
        if frame.0 > expected {
            self.commit()?;
            self.next_frame = frame.0;
        }
        Ok(())
    }

    /// Adds the frame that `analysis` has just observed. The analysis must be one that makes annotations.
    pub(crate) fn append(&mut self, frame: &Frame, analysis: &Analysis) -> Result<(), Error> {
        let annotations = analysis.annotations();
        let file_offset = if self.store.capture.is_some() { frame.file_offset } else { None };
        let record = SpoolRecord {
            meta: frame.meta,
            captured_len: frame.data.len() as u32,
            file_offset,
            comments: Cow::Borrowed(frame.comments),
            annotations: Cow::Borrowed(annotations),
        };
        let uncommitted = &mut self.uncommitted;
        postcard::to_io(&record, &mut uncommitted.spool_bytes)
            .map_err(|error| SpoolError(io::Error::other(error)))?;
        if file_offset.is_none() {
            uncommitted.spool_bytes.extend_from_slice(frame.data);
        }

        let committed_bytes = self.open.as_ref().map_or(0, |open| open.bytes);
        let spool_end = committed_bytes + uncommitted.spool_bytes.len() as u64;
        uncommitted.entries.push(IndexedFrame {
            time: frame.meta.time.unwrap_or_default(),
            analysis_flags: annotations.analysis_flags_of_frame(),
            wire_len: frame.meta.wire_len,
            flow: annotations.flow.map_or(NO_FLOW, |flow| flow.id.0),
            spool_end: spool_end as u32,
            answered_in: NO_FRAME,
            reassembled_in: NO_FRAME,
            role: annotations.role(),
            measures: annotations.measures,
        });
        uncommitted.amendments.extend(analysis.amendments());
        for flow in annotations.later_subframes.iter().filter_map(|subframe| subframe.flow) {
            if !annotations.is_in(flow.id) {
                uncommitted.further_flows.push((flow.id, annotations.number));
            }
        }

        let committed_frames = self.open.as_ref().map_or(0, |open| open.frames);
        let spool_frames = committed_frames + uncommitted.entries.len();
        if spool_end >= self.max_spool_bytes || spool_frames >= MAX_SPOOL_FRAMES {
            self.commit()?;
            self.open = None;
        }
        Ok(())
    }

    /// Writes out what has been appended, and makes it visible to readers.
    pub(crate) fn commit(&mut self) -> Result<(), Error> {
        let Uncommitted { spool_bytes, entries, amendments, further_flows } = &mut self.uncommitted;
        if entries.is_empty() {
            return Ok(());
        }
        let open = match &mut self.open {
            Some(open) => open,
            None => {
                let file = Arc::new(tempfile::tempfile().map_err(SpoolError)?);
                self.open.insert(OpenSpool { file, bytes: 0, frames: 0 })
            }
        };
        open.file.as_ref().write_all(spool_bytes).map_err(SpoolError)?;

        let mut index = self.store.index.write();
        index.start = index.start.or(entries.first().map(|first| first.time));
        let follows_gap = index.spools.back().is_some_and(|newest| newest.end_frame() != self.next_frame);
        if open.frames == 0 || follows_gap {
            let spool = SpoolFile {
                first_frame: self.next_frame,
                start: open.bytes as u32,
                entries: Vec::with_capacity(entries.len()),
                file: open.file.clone(),
            };
            index.add_spool(spool, self.max_spools);
        }
        open.bytes += spool_bytes.len() as u64;
        open.frames += entries.len();
        self.next_frame = self.next_frame.saturating_add(entries.len() as u32);
        spool_bytes.clear();
        if let Some(newest) = index.spools.back_mut() {
            newest.entries.append(entries);
        }
        index.further_flows.extend(further_flows.drain(..));
        for (frame, amendment) in amendments.drain(..) {
            // A bounded store may have discarded the frame.
            if let Some(entry) = index.entry_mut(frame) {
                entry.amend(amendment);
            }
        }
        Ok(())
    }
}

impl Index {
    /// Adds `spool` as the newest, and discards the oldest if that makes more than `max_spools`.
    fn add_spool(&mut self, spool: SpoolFile, max_spools: usize) {
        if let Some(full) = self.spools.back_mut() {
            full.entries.shrink_to_fit();
        }
        self.spools.push_back(spool);
        if self.spools.len() > max_spools {
            drop_in_background(self.spools.pop_front());
            let oldest = self.spools.front().map_or(0, |spool| spool.first_frame);
            self.further_flows.retain(|(_, frame)| frame.0 >= oldest);
        }
    }
}

impl IndexedFrame {
    fn amend(&mut self, amendment: Amendment) {
        match amendment {
            Amendment::Flag { flag, is_set } => self.analysis_flags.set(flag, is_set),
            Amendment::AnsweredIn(frame) => self.answered_in = frame,
            Amendment::ReassembledIn(frame) => self.reassembled_in = frame,
        }
    }
}
