//! Reassembles one direction of a TCP connection into ordered bytes, each delivered once.
//!
//! Bytes that arrive in order are lent straight from their frame. Bytes beyond a hole are buffered until the hole is
//! filled or is known never to be, and the reader is then told how many bytes it will never see. Every offset here is
//! a relative sequence number, widened so that it does not wrap.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::base::limits;
use crate::base::units::{Moment, Timestamp};

/// What a buffered segment is charged besides its bytes, so that a flood of tiny ones also reaches the cap.
const SEGMENT_OVERHEAD_BYTES: usize = 96;

/// The next run of a stream: the new bytes of one segment, or a gap that the capture lacks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Chunk<'a> {
    /// The relative sequence number of the first byte.
    pub offset: i64,
    pub bytes: &'a [u8],
    /// How many bytes follow `bytes` on the wire and were not captured.
    pub missing: u64,
    /// The segment that carried the chunk, or `None` for a gap.
    pub source: Option<ChunkSource>,
    /// When the chunk would have been seen, had nothing been lost or reordered.
    pub due: Timestamp,
    /// The frame by which the chunk and everything before it had been seen.
    pub ready: Moment,
}

/// The segment that a [`Chunk`] came from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ChunkSource {
    /// The segment's frame and time.
    pub at: Moment,
    /// Where the chunk starts in the segment's payload.
    pub payload_offset: usize,
    /// The segment's relative ACK number: how much of the other direction its sender had received.
    pub ack: Option<i64>,
}

impl Chunk<'_> {
    /// The chunk's length, captured or not.
    pub(crate) fn wire_len(&self) -> u64 {
        self.bytes.len() as u64 + self.missing
    }

    /// Drops the first `count` bytes, captured or not.
    pub(crate) fn advance(&mut self, count: u64) {
        let count = count.min(self.wire_len());
        let captured_count = count.min(self.bytes.len() as u64);
        self.bytes = &self.bytes[captured_count as usize..];
        self.missing -= count - captured_count;
        self.offset += count as i64;
        if let Some(source) = &mut self.source {
            source.payload_offset += count as usize;
        }
    }

    /// Whether the chunk begins at the first byte of a segment's payload.
    pub(crate) fn starts_segment(&self) -> bool {
        self.source.is_some_and(|source| source.payload_offset == 0)
    }
}

/// The payload of a TCP segment, and its place in the stream.
#[derive(Clone, Copy)]
pub(crate) struct SegmentPayload<'a> {
    /// The relative sequence number of the first byte.
    pub offset: i64,
    /// The captured part of the payload.
    pub captured: &'a [u8],
    /// The payload's length on the wire.
    pub len: u32,
    pub at: Moment,
    /// The segment's relative ACK number.
    pub ack: Option<i64>,
}

/// A copy of a segment that arrived beyond a hole.
#[derive(Clone, Serialize, Deserialize)]
struct BufferedSegment {
    #[serde(with = "serde_bytes")]
    captured: Box<[u8]>,
    len: u32,
    at: Moment,
    ack: Option<i64>,
}

impl BufferedSegment {
    /// What the segment counts against the memory cap.
    fn charged_bytes(&self) -> usize {
        self.captured.len() + SEGMENT_OVERHEAD_BYTES
    }
}

/// Puts the segments of one direction in order.
///
/// Each method that can deliver chunks passes them to its `read`. Its `total_buffered` counts the bytes that all the
/// streams of a capture have buffered, which share one cap.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct StreamReassembler {
    /// The offset of the next byte to deliver. It is unknown until the SYN or the first data is seen.
    next_offset: Option<i64>,
    /// The segments beyond a hole, by offset.
    buffered: BTreeMap<i64, BufferedSegment>,
    /// The latest frame among all that has been delivered.
    latest_delivered: Moment,
}

impl StreamReassembler {
    /// Sets the offset of the stream's first byte, unless the stream has already started.
    pub(crate) fn start_at(&mut self, offset: i64) {
        self.next_offset.get_or_insert(offset);
    }

    /// The offset of the next byte to deliver, once the stream has started.
    pub(crate) fn position(&self) -> Option<i64> {
        self.next_offset
    }

    /// Whether any segment is buffered behind a hole.
    pub(crate) fn has_hole(&self) -> bool {
        !self.buffered.is_empty()
    }

    /// Receives a segment, and delivers whatever it puts in order. Returns whether it lay beyond a hole.
    ///
    /// If buffering it exceeds the shared cap, this stream gives up all of its holes.
    #[inline]
    pub(crate) fn on_segment(
        &mut self,
        segment: SegmentPayload,
        total_buffered: &mut usize,
        read: &mut impl FnMut(Chunk),
    ) -> bool {
        let next_offset = *self.next_offset.get_or_insert(segment.offset);
        if segment.offset <= next_offset {
            self.deliver(segment, read);
            if self.has_hole() {
                // The segment may have filled a hole. No hole is given up.
                self.skip_holes_to(i64::MIN, total_buffered, read);
            }
            return false;
        }
        self.buffer(segment, total_buffered);
        if *total_buffered > limits::REORDERED_BYTES {
            self.flush(total_buffered, read);
        }
        true
    }

    /// Gives up on every hole, and delivers all that is buffered.
    pub(crate) fn flush(&mut self, total_buffered: &mut usize, read: &mut impl FnMut(Chunk)) {
        self.skip_holes_to(i64::MAX, total_buffered, read);
    }

    /// Gives up on the holes that end at or below `give_up_to`, and delivers the buffered segments that are then in
    /// order.
    pub(crate) fn skip_holes_to(
        &mut self,
        give_up_to: i64,
        total_buffered: &mut usize,
        read: &mut impl FnMut(Chunk),
    ) {
        while let Some(first) = self.buffered.first_entry() {
            let offset = *first.key();
            let is_in_order = self.next_offset.is_some_and(|next_offset| offset <= next_offset);
            if !is_in_order && offset > give_up_to {
                break;
            }
            let buffered = first.remove();
            *total_buffered -= buffered.charged_bytes();
            let BufferedSegment { captured, len, at, ack } = buffered;
            self.skip_to(offset, at, read);
            self.deliver(SegmentPayload { offset, captured: &captured, len, at, ack }, read);
        }
    }

    /// Delivers a gap for any bytes before `offset` that are still awaited. The frame `at` shows that they existed.
    pub(crate) fn skip_to(&mut self, offset: i64, at: Moment, read: &mut impl FnMut(Chunk)) {
        let Some(gap_start) = self.next_offset else { return };
        if gap_start >= offset {
            return;
        }
        read(Chunk {
            offset: gap_start,
            bytes: &[],
            missing: (offset - gap_start) as u64,
            source: None,
            due: at.time,
            ready: self.advance_latest_delivered(at),
        });
        self.next_offset = Some(offset);
    }

    /// Copies a segment that lies beyond a hole, unless one at least as long is buffered at the same offset.
    fn buffer(&mut self, segment: SegmentPayload, total_buffered: &mut usize) {
        let SegmentPayload { offset, captured, len, at, ack } = segment;
        if self.buffered.get(&offset).is_some_and(|buffered| buffered.len >= len) {
            return;
        }
        let copy = BufferedSegment { captured: captured.into(), len, at, ack };
        *total_buffered += copy.charged_bytes();
        if let Some(replaced) = self.buffered.insert(offset, copy) {
            *total_buffered -= replaced.charged_bytes();
        }
    }

    /// Delivers the bytes of a segment that have not been delivered before. No hole may lie before the segment.
    #[inline]
    fn deliver(&mut self, segment: SegmentPayload, read: &mut impl FnMut(Chunk)) {
        let next_offset = self.next_offset.unwrap_or(segment.offset);
        let end = segment.offset + i64::from(segment.len);
        if end <= next_offset {
            return;
        }
        // A segment that fills a hole was due no later than the one that overtook it.
        let due = match self.buffered.first_key_value() {
            Some((_, overtaker)) => overtaker.at.time.min(segment.at.time),
            None => segment.at.time,
        };
        let mut chunk = Chunk {
            offset: segment.offset,
            bytes: segment.captured,
            missing: u64::from(segment.len) - segment.captured.len() as u64,
            source: Some(ChunkSource { at: segment.at, payload_offset: 0, ack: segment.ack }),
            due,
            ready: self.advance_latest_delivered(segment.at),
        };
        let already_delivered = next_offset - segment.offset;
        chunk.advance(already_delivered as u64);
        self.next_offset = Some(end);
        read(chunk);
    }

    /// Records that the frame `at` is being delivered, and returns the latest frame delivered so far.
    fn advance_latest_delivered(&mut self, at: Moment) -> Moment {
        if at.frame > self.latest_delivered.frame {
            self.latest_delivered = at;
        }
        self.latest_delivered
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    /// Checks the stream against a naive model, in which a byte is known if any segment covers it.
    fn check_against_model(starts_and_lens: &[(usize, usize)]) {
        let sent: Vec<u8> = (0..=255).collect();
        let stream_len = starts_and_lens.iter().map(|(start, len)| start + len).max().unwrap_or(0);
        let mut expected = vec![None; stream_len];
        let mut delivered = Vec::new();
        let mut read = |chunk: Chunk| {
            assert_eq!(chunk.offset, delivered.len() as i64);
            delivered.extend(chunk.bytes.iter().copied().map(Some));
            delivered.extend(std::iter::repeat_n(None, chunk.missing as usize));
        };
        let mut stream = StreamReassembler::default();
        let mut total_buffered = 0;
        stream.start_at(0);
        for &(start, len) in starts_and_lens {
            for offset in start..start + len {
                expected[offset] = Some(sent[offset]);
            }
            let segment = SegmentPayload {
                offset: start as i64,
                captured: &sent[start..start + len],
                len: len as u32,
                at: Moment::default(),
                ack: None,
            };
            stream.on_segment(segment, &mut total_buffered, &mut read);
        }
        stream.flush(&mut total_buffered, &mut read);
        assert_eq!(delivered, expected);
        assert_eq!(total_buffered, 0);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

        #[test]
        fn any_segments_deliver_each_known_byte_once_in_order(
            starts_and_lens in prop::collection::vec((0..200usize, 1..40usize), 0..40)
        ) {
            check_against_model(&starts_and_lens);
        }
    }
}
