//! Streams whose headers refer to entries that QPACK's own stream has yet to bring (RFC 9204 section 2.1.2).
//!
//! The receiver reads nothing more of such a stream until the entries come, and neither does the parser.

use std::collections::{BTreeMap, BTreeSet};

use super::qpack::BlockPrefix;
use crate::flow::stream::Chunk;
use crate::proto::Extent;
use crate::proto::quic::StreamId;

/// The most that waits on one side's streams. It is more than comes in a round trip on most paths.
const MAX_HELD_BYTES: usize = 8 << 20;

/// A block of headers that has not been decoded.
#[derive(Clone)]
pub(super) struct HeaderBlock {
    pub bytes: Vec<u8>,
    pub prefix: Option<BlockPrefix>,
    /// For a PUSH_PROMISE, the push that will answer it.
    pub push_id: Option<u64>,
    /// Its end was not captured, or not kept.
    pub is_cut: bool,
    pub extent: Extent,
}

impl HeaderBlock {
    pub(super) fn required_inserts(&self) -> u64 {
        self.prefix.map_or(0, |prefix| prefix.required_inserts)
    }
}

/// A chunk with a copy of its bytes.
#[derive(Clone)]
pub(super) struct HeldChunk {
    without_bytes: Chunk<'static>,
    bytes: Vec<u8>,
    /// It is the empty chunk that stands for the stream's end.
    pub is_end: bool,
}

impl HeldChunk {
    pub(super) fn chunk(&self) -> Chunk<'_> {
        Chunk { bytes: &self.bytes, ..self.without_bytes }
    }
}

/// A block that waits, with what has come after it.
#[derive(Clone)]
pub(super) struct BlockedStream {
    pub block: HeaderBlock,
    pub held: Vec<HeldChunk>,
    charged_bytes: usize,
}

/// One sender's blocked streams.
#[derive(Clone, Default)]
pub(super) struct BlockedStreams {
    streams: BTreeMap<StreamId, BlockedStream>,
    /// Each stream after the count of entries that it needs.
    by_need: BTreeSet<(u64, StreamId)>,
    pub held_bytes: usize,
}

impl BlockedStreams {
    pub(super) fn block(&mut self, id: StreamId, block: HeaderBlock) {
        let charged_bytes = size_of::<BlockedStream>() + block.bytes.len();
        self.held_bytes += charged_bytes;
        self.by_need.insert((block.required_inserts(), id));
        self.streams.insert(id, BlockedStream { block, held: Vec::new(), charged_bytes });
    }

    /// Keeps `chunk` if its stream is blocked, and says whether it is.
    #[inline]
    pub(super) fn hold(&mut self, id: StreamId, chunk: &Chunk, is_end: bool) -> bool {
        let Some(stream) = self.streams.get_mut(&id) else { return false };
        let Chunk { offset, bytes, missing, source, due, ready } = *chunk;
        let without_bytes = Chunk { offset, bytes: &[], missing, source, due, ready };
        stream.held.push(HeldChunk { without_bytes, bytes: bytes.to_vec(), is_end });
        let charged_bytes = size_of::<HeldChunk>() + bytes.len();
        stream.charged_bytes += charged_bytes;
        self.held_bytes += charged_bytes;
        true
    }

    /// The fewest entries that any of the streams needs, and that stream.
    pub(super) fn least_needy(&self) -> Option<(u64, StreamId)> {
        self.by_need.first().copied()
    }

    pub(super) fn contains(&self, id: StreamId) -> bool {
        self.streams.contains_key(&id)
    }

    pub(super) fn is_over_cap(&self) -> bool {
        self.held_bytes > MAX_HELD_BYTES
    }

    pub(super) fn take(&mut self, id: StreamId) -> Option<BlockedStream> {
        let stream = self.streams.remove(&id)?;
        self.by_need.remove(&(stream.block.required_inserts(), id));
        self.held_bytes -= stream.charged_bytes;
        Some(stream)
    }
}
