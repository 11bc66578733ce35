//! Puts the pieces of each stream that one side sends in order.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::base::limits::OPEN_STREAMS;
use crate::base::units::Moment;
use crate::flow::stream::{Chunk, ChunkSource, SegmentPayload, StreamReassembler};
use crate::proto::quic::frame::{StreamFrame, StreamId};

/// How many streams are known by name to be over. Below the highest that was forgotten, all are taken to be.
const ENDED_STREAMS_KEPT: usize = 1024;
/// The most bytes that wait behind one side's holes: twice the window that browsers grant a connection.
const MAX_HELD_BYTES: usize = 32 << 20;
/// The most holes of one stream that are known to be the capture's, while an earlier one waits to be filled.
const MAX_MISSED_HOLES: usize = 1024;
/// Streams are of four types, each of which is numbered in order.
const STREAM_TYPES: usize = 4;

/// What comes next on a stream.
pub(super) enum Delivery<'a> {
    Data(Chunk<'a>),
    /// All of it has been delivered. The chunk is empty.
    End(Chunk<'a>),
}

/// The frame that gave a stream's length.
#[derive(Clone, Copy)]
struct Fin {
    len: i64,
    at: Moment,
}

#[derive(Clone, Default)]
struct OpenStream {
    reassembler: StreamReassembler,
    fin: Option<Fin>,
    /// The starts and ends of holes that will never be filled, because the receiver has their bytes.
    missed: BTreeMap<i64, i64>,
    /// The frame by which all that was delivered had been seen.
    ready: Moment,
}

/// What has become of a stream that is not over.
#[derive(Clone, Copy, Default)]
pub(super) struct Remains {
    /// Some of its bytes were sent and have not been seen.
    pub has_hole: bool,
    /// Its last bytes have been seen.
    pub has_fin: bool,
}

/// The streams of one sender.
#[derive(Clone, Default)]
pub(super) struct Reassembly {
    /// They are boxed, since a node of the map has room for eleven.
    open: BTreeMap<StreamId, Box<OpenStream>>,
    ended: BTreeSet<StreamId>,
    highest_forgotten: [Option<StreamId>; STREAM_TYPES],
    held_bytes: usize,
}

fn type_of(id: StreamId) -> usize {
    (id.0 % STREAM_TYPES as u64) as usize
}

impl Reassembly {
    pub(super) fn buffered_bytes(&self) -> usize {
        self.held_bytes + self.open.len() * size_of::<OpenStream>()
    }

    pub(super) fn remains_of(&self, id: StreamId) -> Remains {
        let Some(stream) = self.open.get(&id) else { return Remains::default() };
        Remains {
            has_hole: stream.reassembler.has_hole() || stream.fin.is_some(),
            has_fin: stream.fin.is_some(),
        }
    }

    /// Whether a stream is over, so that a piece of it can only be a retransmission.
    pub(super) fn is_over(&self, id: StreamId) -> bool {
        let is_forgotten = Some(id) <= self.highest_forgotten[type_of(id)];
        !self.open.contains_key(&id) && (is_forgotten || self.ended.contains(&id))
    }

    /// The stream to give up, if more are open than the cap. Those that run one way may last as long as the connection.
    pub(super) fn excess(&self) -> Option<StreamId> {
        if self.open.len() <= OPEN_STREAMS {
            return None;
        }
        const LASTING_STREAMS: usize = 8;
        let mut ids = self.open.keys().copied();
        ids.by_ref().take(LASTING_STREAMS).find(|id| id.is_bidirectional()).or_else(|| ids.next())
    }

    /// Takes a piece of a stream that is not over, and delivers what it puts in order. Says whether holes were given
    /// up for want of room.
    #[inline]
    pub(super) fn on_frame(
        &mut self,
        frame: &StreamFrame,
        at: Moment,
        deliver: &mut impl FnMut(Delivery),
    ) -> bool {
        let stream = self.open.entry(frame.id).or_default();
        let captured = frame.data.bytes();
        // An offset has 62 bits, so it fits.
        let offset = frame.offset as i64;
        stream.reassembler.start_at(0);
        if frame.is_fin {
            stream.fin.get_or_insert(Fin { len: offset + captured.len() as i64, at });
        }
        let mut read = |mut chunk: Chunk| {
            if let Some(source) = chunk.source.as_mut().filter(|source| source.at == at) {
                // Messages are found again by their place in the packet's plaintext.
                source.payload_offset += frame.data.position();
            }
            stream.ready = chunk.ready;
            deliver(Delivery::Data(chunk));
        };
        if !captured.is_empty() {
            let segment = SegmentPayload { offset, captured, len: captured.len() as u32, at, ack: None };
            stream.reassembler.on_segment(segment, &mut self.held_bytes, &mut read);
        }
        let is_over_cap = self.held_bytes > MAX_HELD_BYTES;
        if is_over_cap {
            stream.reassembler.flush(&mut self.held_bytes, &mut read);
        }
        if stream.advance(&mut self.held_bytes, deliver) {
            self.end(frame.id);
        }
        is_over_cap
    }

    /// Gives up on bytes that the receiver has and the capture lacks, and delivers what waited behind them.
    pub(super) fn on_missed(&mut self, id: StreamId, bytes: Range<u64>, deliver: &mut impl FnMut(Delivery)) {
        let Some(stream) = self.open.get_mut(&id) else { return };
        if stream.missed.len() < MAX_MISSED_HOLES {
            stream.missed.insert(bytes.start as i64, bytes.end as i64);
        }
        if stream.advance(&mut self.held_bytes, deliver) {
            self.end(id);
        }
    }

    /// Reads no more of a stream.
    pub(super) fn end(&mut self, id: StreamId) {
        if let Some(mut stream) = self.open.remove(&id) {
            stream.reassembler.flush(&mut self.held_bytes, &mut |_| {});
        }
        self.ended.insert(id);
        if self.ended.len() > ENDED_STREAMS_KEPT
            && let Some(lowest) = self.ended.pop_first()
        {
            let highest = &mut self.highest_forgotten[type_of(lowest)];
            *highest = Some(lowest).max(*highest);
        }
    }
}

impl OpenStream {
    /// Steps over the missed holes that are next, and delivers the stream's end if that is. Says whether it was.
    #[inline]
    fn advance(&mut self, held_bytes: &mut usize, deliver: &mut impl FnMut(Delivery)) -> bool {
        let mut read = |chunk: Chunk| {
            self.ready = chunk.ready;
            deliver(Delivery::Data(chunk));
        };
        while let Some(next) = self.missed.first_entry()
            && Some(*next.key()) <= self.reassembler.position()
        {
            let end = next.remove();
            self.reassembler.skip_holes_to(end, held_bytes, &mut read);
            if let Some(fin) = self.fin.filter(|fin| fin.len == end) {
                self.reassembler.skip_to(end, fin.at, &mut read);
            }
        }

        let Some(Fin { len, at }) = self.fin.filter(|fin| self.reassembler.position() >= Some(fin.len))
        else {
            return false;
        };
        // A FIN that came with data, or before some, adds no segment to its message.
        let is_last = at.frame > self.ready.frame;
        let source = is_last.then_some(ChunkSource { at, payload_offset: 0, ack: None });
        let ready = if is_last { at } else { self.ready };
        deliver(Delivery::End(Chunk { offset: len, bytes: &[], missing: 0, source, due: at.time, ready }));
        true
    }
}
