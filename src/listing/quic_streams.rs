//! Puts each stream of a decrypted QUIC flow in order, for a [`super::follow::Follower`].

use std::collections::BTreeMap;

use super::follow::FlowData;
use crate::base::units::{FrameNo, Moment};
use crate::fields::AnnotatedFrame;
use crate::flow::stream::{Chunk, SegmentPayload, StreamReassembler};
use crate::flow::{Pair, Side};

/// The most streams of one side that are remembered, so that none of their bytes is given twice.
const MAX_STREAMS: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct StreamKey {
    epoch: FrameNo,
    stream: u64,
}

#[derive(Default)]
pub(super) struct QuicStreams {
    streams: Pair<BTreeMap<StreamKey, StreamReassembler>>,
    /// Bytes that wait behind holes, in all streams.
    held_bytes: usize,
}

/// Adapts `on_data` to receive the chunks of one direction of a stream.
fn chunk_reader(from: Side, key: StreamKey, on_data: &mut impl FnMut(FlowData)) -> impl FnMut(Chunk) {
    move |chunk| {
        let Chunk { offset, bytes, missing, source, .. } = chunk;
        let frame = source.map(|source| source.at.frame);
        on_data(FlowData { from, stream: Some(key.stream), offset: offset as u64, bytes, missing, frame });
    }
}

impl QuicStreams {
    pub(super) fn has_any(&self) -> bool {
        self.streams.0.iter().any(|streams| !streams.is_empty())
    }

    /// Receives the flow's next frame, and passes to `on_data` the bytes that are then in order.
    pub(super) fn on_frame(&mut self, view: AnnotatedFrame, on_data: &mut impl FnMut(FlowData)) {
        let plaintext = &view.annotations.plaintext;
        let at = Moment { frame: view.annotations.number, time: view.frame.meta.time.unwrap_or_default() };
        for piece in &plaintext.stream_pieces {
            let key = StreamKey { epoch: piece.place.epoch, stream: piece.place.stream };
            let streams = &mut self.streams[piece.from];
            let stream = streams.entry(key).or_default();
            stream.start_at(0);
            let captured = plaintext.bytes.get(piece.range.clone()).unwrap_or_default();
            let offset = piece.place.offset as i64;
            let segment = SegmentPayload { offset, captured, len: captured.len() as u32, at, ack: None };
            stream.on_segment(segment, &mut self.held_bytes, &mut chunk_reader(piece.from, key, on_data));
            if streams.len() > MAX_STREAMS
                && let Some((key, mut oldest)) = streams.pop_first()
            {
                oldest.flush(&mut self.held_bytes, &mut chunk_reader(piece.from, key, on_data));
            }
        }
    }

    /// Gives what is still held behind holes.
    pub(super) fn finish(mut self, on_data: &mut impl FnMut(FlowData)) {
        for from in Side::BOTH {
            for (&key, stream) in &mut self.streams[from] {
                stream.flush(&mut self.held_bytes, &mut chunk_reader(from, key, on_data));
            }
        }
    }
}
