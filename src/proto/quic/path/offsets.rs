//! How far each of one sender's streams has come, which tells new data from data that is sent again.
//!
//! The highest offsets of all streams add up to the *position* of the connection, which is what flow control limits
//! (RFC 9000 section 4.1). It plays the part of TCP's sequence number.

use std::collections::{BTreeMap, VecDeque};

use foldhash::HashMap;

use super::content::{Channel, Piece};
use crate::base::limits::{HOLES, OPEN_STREAMS};
use crate::base::units::Timestamp;
use crate::proto::quic::frame::StreamId;

/// A stream is remembered until this many later ones have ended, in case its data is sent again.
const ENDED_STREAMS_KEPT: usize = 1024;
/// HTTP/3's one-way streams for settings and header tables seldom grow beyond this.
const LARGEST_CONTROL_STREAM: u64 = 16 << 10;
/// No honest sender jumps this far in one stream. The cap keeps the sum over all streams from overflowing.
const MAX_JUMP: u64 = 1 << 30;

/// Names a hole by its channel and the offset after its last byte.
pub(super) type HoleId = (Channel, u64);

/// Bytes that the capture has not seen, although it has seen later ones.
#[derive(Clone, Copy, Debug)]
pub(super) struct Hole {
    start: u64,
    /// The number of the packet that showed it.
    pub shown_by: u64,
    pub opened: Timestamp,
    /// Packets before it are missing. Otherwise the sender has only sent its bytes out of order.
    pub is_loss: bool,
}

/// A hole that a piece has just shown.
#[derive(Clone, Copy, Debug)]
pub(super) struct NewHole {
    pub id: HoleId,
    pub bytes: u64,
    /// The number of the channel's packet before it.
    pub after_packet: Option<u64>,
}

/// What one piece adds to its channel.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct PieceVerdict {
    /// Where it starts in the connection's position. That is exact only for new data, or with a single stream.
    pub position: i64,
    /// The bytes that lie beyond all that was seen.
    pub new_bytes: u64,
    /// Some of its bytes had been seen.
    pub is_repeat: bool,
    pub opened: Option<NewHole>,
    /// The first hole that it fills, in whole or in part.
    pub filled: Option<Hole>,
    /// It ends exactly at a limit of flow control.
    pub reaches_limit: bool,
}

#[derive(Clone, Copy, Default)]
struct Progress {
    end: u64,
    last_packet: Option<u64>,
    limits: Limits,
    has_ended: bool,
}

/// The two highest limits that the receiver has given. The sender may not have heard of the latest yet.
#[derive(Clone, Copy, Default)]
struct Limits {
    latest: u64,
    previous: u64,
}

impl Limits {
    fn raise(&mut self, limit: u64) {
        if limit > self.latest {
            self.previous = std::mem::replace(&mut self.latest, limit);
        }
    }

    fn is_at(&self, offset: u64) -> bool {
        offset > 0 && (offset == self.latest || offset == self.previous)
    }
}

/// The channels of one sender.
#[derive(Clone, Default)]
pub(super) struct Offsets {
    channels: HashMap<Channel, Progress>,
    /// The streams that have ended and are still remembered, oldest first.
    ended: VecDeque<StreamId>,
    holes: BTreeMap<HoleId, Hole>,
    position: u64,
    unique_bytes: u64,
    connection_limits: Limits,
    /// The stream of the latest new data, other than control streams.
    current: Option<StreamId>,
    /// More streams or holes were open than are tracked.
    pub has_overflowed: bool,
}

impl Offsets {
    pub(super) fn position(&self) -> i64 {
        self.position as i64
    }

    /// The bytes of streams that were seen, each counted once.
    pub(super) fn unique_bytes(&self) -> u64 {
        self.unique_bytes
    }

    /// Notes that no missing packet explains a hole.
    pub(super) fn excuse(&mut self, id: HoleId) {
        if let Some(hole) = self.holes.get_mut(&id) {
            hole.is_loss = false;
        }
    }

    /// Stops waiting for a hole, and gives the bytes that were still missing from it.
    pub(super) fn close(&mut self, id: HoleId) -> u64 {
        self.holes.remove(&id).map_or(0, |hole| id.1 - hole.start)
    }

    /// The position up to which flow control lets the current stream go; `None` if the limits are unknown.
    pub(super) fn window_edge(&self) -> Option<i64> {
        let stream = self.channels.get(&Channel::Stream(self.current?))?;
        let by_stream = self.position + stream.limits.latest.checked_sub(stream.end)?;
        let by_connection = Some(self.connection_limits.latest).filter(|&limit| limit >= self.position)?;
        Some(by_stream.min(by_connection) as i64)
    }

    /// Takes the receiver's limit for one stream, or with no `id` for all together.
    pub(super) fn on_limit(&mut self, id: Option<StreamId>, limit: u64) {
        match id {
            None => self.connection_limits.raise(limit),
            Some(id) => {
                if let Some(stream) = self.progress_mut(Channel::Stream(id)) {
                    stream.limits.raise(limit);
                }
            }
        }
    }

    fn progress_mut(&mut self, channel: Channel) -> Option<&mut Progress> {
        let is_full = self.channels.len() >= OPEN_STREAMS + ENDED_STREAMS_KEPT;
        if is_full && !self.channels.contains_key(&channel) {
            self.has_overflowed = true;
            return None;
        }
        Some(self.channels.entry(channel).or_default())
    }

    /// Takes a piece of the packet `number`. `first_limit` is the receiver's limit for a new stream of its type.
    #[inline]
    pub(super) fn on_piece(
        &mut self,
        piece: &Piece,
        number: u64,
        first_limit: u64,
        now: Timestamp,
    ) -> PieceVerdict {
        let mut verdict = PieceVerdict { position: self.position(), ..PieceVerdict::default() };
        let Some(progress) = self.progress_mut(piece.channel) else { return verdict };
        if piece.start > progress.end + MAX_JUMP {
            return verdict;
        }
        let before = *progress;
        progress.limits.raise(first_limit);
        if piece.end() > before.end {
            progress.end = piece.end();
            progress.last_packet = Some(number);
            verdict.reaches_limit = progress.limits.is_at(piece.end());
        }
        verdict.position += piece.start as i64 - before.end as i64;
        verdict.new_bytes = piece.end().saturating_sub(piece.start.max(before.end));

        let mut filled_bytes = 0;
        if piece.start > before.end {
            verdict.opened = self.open_hole(
                piece,
                &before,
                Hole { start: before.end, shown_by: number, opened: now, is_loss: true },
            );
        } else if piece.start < before.end {
            filled_bytes = self.fill_holes(piece, &mut verdict);
            verdict.is_repeat = filled_bytes + verdict.new_bytes < u64::from(piece.len);
        }
        if let Channel::Stream(id) = piece.channel {
            self.unique_bytes += verdict.new_bytes + filled_bytes;
            if verdict.new_bytes > 0 {
                self.position =
                    self.position.saturating_add(piece.end() - before.end).min(i64::MAX as u64 / 4);
                if id.is_bidirectional() || piece.end() > LARGEST_CONTROL_STREAM {
                    self.current = Some(id);
                }
                verdict.reaches_limit |= self.connection_limits.is_at(self.position);
            }
            if piece.is_fin {
                self.on_stream_end(id);
            }
        }
        verdict
    }

    fn open_hole(&mut self, piece: &Piece, before: &Progress, hole: Hole) -> Option<NewHole> {
        if self.holes.len() >= HOLES {
            self.has_overflowed = true;
            return None;
        }
        // A piece with nothing but a FIN has not moved its stream on, so its hole may be open already.
        let id = (piece.channel, piece.start);
        let is_new = self.holes.insert(id, hole).is_none();
        is_new.then_some(NewHole { id, bytes: piece.start - before.end, after_packet: before.last_packet })
    }

    /// Takes the bytes of `piece` out of the holes, and gives how many those were.
    fn fill_holes(&mut self, piece: &Piece, verdict: &mut PieceVerdict) -> u64 {
        let mut filled_bytes = 0;
        while let Some((&(channel, end), &hole)) = self.holes.range((piece.channel, piece.start + 1)..).next()
            && channel == piece.channel
            && hole.start < piece.end()
            && piece.len > 0
        {
            verdict.filled.get_or_insert(hole);
            filled_bytes += end.min(piece.end()) - hole.start.max(piece.start);
            self.holes.remove(&(channel, end));
            if hole.start < piece.start {
                self.holes.insert((channel, piece.start), hole);
            }
            if piece.end() < end {
                self.holes.insert((channel, end), Hole { start: piece.end(), ..hole });
            }
        }
        filled_bytes
    }

    /// The sender has given a stream up, so its holes will never be filled.
    pub(super) fn on_reset(&mut self, id: StreamId) {
        self.close_all(Channel::Stream(id));
        self.on_stream_end(id);
    }

    fn close_all(&mut self, channel: Channel) {
        self.holes.extract_if((channel, 0)..=(channel, u64::MAX), |_, _| true).for_each(drop);
    }

    fn on_stream_end(&mut self, id: StreamId) {
        let Some(stream) = self.channels.get_mut(&Channel::Stream(id)) else { return };
        if std::mem::replace(&mut stream.has_ended, true) {
            return;
        }
        self.ended.push_back(id);
        if self.ended.len() > ENDED_STREAMS_KEPT
            && let Some(oldest) = self.ended.pop_front()
        {
            self.channels.remove(&Channel::Stream(oldest));
            self.close_all(Channel::Stream(oldest));
        }
    }
}
