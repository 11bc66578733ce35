//! Collects one message from the chunks that carry it.

use crate::base::units::FrameNo;
use crate::flow::stream::{Chunk, ChunkSource};

/// The most frames listed for one message: more than the largest HTTP head needs at any usual segment size.
const MAX_FRAMES: usize = 1024;

/// The bytes of one message so far, with the frames that they came from.
#[derive(Clone, Debug, Default)]
pub(crate) struct MessageBuffer {
    /// The message up to its first byte that was not captured.
    pub bytes: Vec<u8>,
    /// How many bytes of it were sent so far, captured or not.
    pub wire_len: u64,
    /// The segment in which it began.
    pub first: Option<ChunkSource>,
    /// The frames after the first that carried a part of it.
    pub later_frames: Vec<FrameNo>,
}

impl MessageBuffer {
    /// Whether the capture lacks some of the message.
    pub(crate) fn is_cut(&self) -> bool {
        self.wire_len > self.bytes.len() as u64
    }

    /// The frame in which the message began, and up to [`MAX_FRAMES`] later ones that carried a part of it.
    pub(crate) fn frames(&self) -> impl Iterator<Item = FrameNo> {
        let first = self.first.map(|source| source.at.frame);
        first.into_iter().chain(self.later_frames.iter().copied())
    }

    /// Moves up to `count` bytes out of `chunk` and into the message.
    pub(crate) fn append(&mut self, chunk: &mut Chunk, count: u64) {
        let count = count.min(chunk.wire_len());
        if !self.is_cut() {
            let captured = chunk.bytes.len().min(count as usize);
            self.bytes.extend_from_slice(&chunk.bytes[..captured]);
        }
        match chunk.source {
            Some(source) if self.wire_len == 0 => self.first = Some(source),
            Some(source) if count > 0 => self.add_frame(source.at.frame),
            _ => {}
        }
        self.wire_len += count;
        chunk.advance(count);
    }

    /// Keeps the first `count` bytes of `chunk`, which lie at `position` in the message, as far as they are among
    /// its first `most_kept`. What is kept must be a prefix, so once a byte is left out no later one is kept.
    #[inline]
    pub(crate) fn append_prefix(&mut self, mut chunk: Chunk, position: u64, count: u64, most_kept: u64) {
        if self.wire_len == position {
            self.append(&mut chunk, count.min(most_kept.saturating_sub(position)));
        }
    }

    /// Lists `frame` as one that carried a part of the message.
    pub(crate) fn add_frame(&mut self, frame: FrameNo) {
        let last = self.later_frames.last().copied().or(self.first.map(|source| source.at.frame));
        if last != Some(frame) && self.later_frames.len() < MAX_FRAMES {
            self.later_frames.push(frame);
        }
    }

    /// Moves bytes out of `chunk` until the message is `len` long, and returns whether it is.
    pub(crate) fn fill_to(&mut self, chunk: &mut Chunk, len: u64) -> bool {
        self.append(chunk, len.saturating_sub(self.wire_len));
        self.wire_len >= len
    }

    /// Empties it for the next message, and keeps its memory.
    pub(crate) fn clear(&mut self) {
        self.bytes.clear();
        self.later_frames.clear();
        self.wire_len = 0;
        self.first = None;
    }
}
