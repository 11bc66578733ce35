//! One direction's sequence space: what was sent, and what the receiver has acknowledged (RFC 9293 section 3.3.1).
//!
//! This file holds the state and records what is sent. `acks` applies ACKs and SACKs to it.

mod acks;

use std::collections::VecDeque;
use std::ops::Range;

use serde::{Deserialize, Serialize};

pub(super) use self::acks::AckProgress;
use crate::base::limits;
use crate::base::units::Moment;
use crate::decode::tcp::Seq;
use crate::flow::TimeSpan;

/// The queue's first capacity. Most directions only ever have a request or two outstanding.
const INITIAL_CAPACITY: usize = 2;
/// A sender that outgrows [`INITIAL_CAPACITY`] is likely to send an initial window of ten segments, and then twenty.
const MIN_CAPACITY_GROWTH: usize = 30;

/// The first sighting of a range of bytes, kept until it is acknowledged.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct SentSegment {
    pub start: i64,
    pub len: u32,
    pub at: Moment,
    /// These bytes have been sent more than once, so their ACK is ambiguous.
    pub is_retransmitted: bool,
    pub is_sacked: bool,
    /// The receiver may discard it without any loss: it ran past the window, or came with a Fast Open SYN.
    pub may_be_refused: bool,
}

impl SentSegment {
    pub(crate) fn end(&self) -> i64 {
        self.start + i64::from(self.len)
    }
}

/// The sender's sequence state, as the capture point sees it. Every position is an offset.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Scoreboard {
    isn: Option<Seq>,
    /// Where the capture's view of the stream starts. Without a handshake, it is unknown until data is seen.
    first_seen: Option<i64>,
    /// `first_seen` will not move again: the handshake set it, or it has been corrected once.
    is_start_final: bool,
    /// The highest SACK edge beyond `snd_max`. In mid-stream, the bytes below it were first sent before the capture.
    highest_unseen_sack: i64,
    /// The offset after the highest byte seen.
    snd_max: i64,
    /// The highest cumulative ACK.
    snd_una: Option<i64>,
    /// The first cumulative ACK seen.
    first_ack: i64,
    /// The offset after the highest byte known to have arrived, by ACKs, SACKs or duplicate ACKs. It is `snd.fack` in
    /// the Forward Acknowledgment algorithm.
    snd_fack: i64,
    /// The right edge of the receiver's window, if its scale is known.
    window_edge: Option<i64>,
    fin: Option<i64>,
    /// The last ACK covered exactly one unseen byte, which is most likely a FIN that the capture missed.
    acked_unseen_fin: bool,
    /// The duplicate ACKs since `snd_una` last advanced.
    duplicate_acks: u32,
    /// The segments that are not cumulatively acknowledged, in order of `start`.
    unacked: VecDeque<SentSegment>,
    /// `unacked` reached its cap, and its oldest entries were dropped.
    has_overflowed: bool,
    largest_acked_len: u32,
    last_new_ack: Option<Moment>,
}

impl Scoreboard {
    pub(crate) fn isn(&self) -> Option<Seq> {
        self.isn
    }

    /// Where the capture's view of the stream starts; `None` in mid-stream until data is seen.
    pub(crate) fn first_seen(&self) -> Option<i64> {
        self.first_seen
    }

    /// Whether [`Scoreboard::first_seen`] is only a guess, because the capture missed the handshake.
    pub(crate) fn is_start_tentative(&self) -> bool {
        !self.is_start_final
    }

    /// The offset after the highest byte seen.
    pub(crate) fn snd_max(&self) -> i64 {
        self.snd_max
    }

    /// The highest cumulative ACK.
    pub(crate) fn snd_una(&self) -> Option<i64> {
        self.snd_una
    }

    /// The offset from which nothing is known to be acknowledged: `snd_una`, or `i64::MIN` before the first ACK.
    pub(crate) fn unacked_from(&self) -> i64 {
        self.snd_una.unwrap_or(i64::MIN)
    }

    /// The offset after the highest byte known to have arrived. It is above `snd_una` while the receiver has a hole.
    pub(crate) fn snd_fack(&self) -> i64 {
        self.snd_fack
    }

    /// The first cumulative ACK seen; 0 before there is one.
    pub(crate) fn first_ack(&self) -> i64 {
        self.first_ack
    }

    /// The right edge of the receiver's window, if its scale is known.
    pub(crate) fn window_edge(&self) -> Option<i64> {
        self.window_edge
    }

    /// The offset of the FIN, if one was sent.
    pub(crate) fn fin(&self) -> Option<i64> {
        self.fin
    }

    /// The duplicate ACKs since `snd_una` last advanced.
    pub(crate) fn duplicate_acks(&self) -> u32 {
        self.duplicate_acks
    }

    /// The most bytes of one frame that were acknowledged or SACKed without a retransmission.
    pub(crate) fn largest_acked_len(&self) -> u32 {
        self.largest_acked_len
    }

    /// The last ACK that acknowledged new data.
    pub(crate) fn last_new_ack(&self) -> Option<Moment> {
        self.last_new_ack
    }

    /// The higher of `snd_max` and `snd_una`. An ACK is ahead when the capture has missed data.
    #[inline]
    pub(crate) fn highest_offset(&self) -> i64 {
        self.snd_max.max(self.snd_una.unwrap_or(0))
    }

    /// Converts a 32-bit sequence number to the offset that is nearest to [`Scoreboard::highest_offset`].
    #[inline]
    pub(crate) fn offset(&self, seq: Seq) -> i64 {
        let reference = self.highest_offset();
        let reference_seq = self.isn.unwrap_or(seq).plus(reference);
        reference + seq.since(reference_seq)
    }

    #[inline]
    pub(crate) fn is_all_acked(&self) -> bool {
        self.snd_una >= Some(self.snd_max)
    }

    /// The offset after the last acknowledged byte of data. Unlike `snd_una`, it does not count a FIN.
    pub(crate) fn acked_data_end(&self) -> Option<i64> {
        let snd_una = self.snd_una?;
        Some(match self.fin {
            Some(fin) => snd_una.min(fin),
            None => snd_una - i64::from(self.acked_unseen_fin),
        })
    }

    /// Whether segments were forgotten that ACKs could have been matched with. Without ACKs, nothing is lost by it.
    pub(crate) fn has_overflowed(&self) -> bool {
        self.has_overflowed && self.snd_una > Some(self.first_ack)
    }

    /// The length of the frame that first carried the byte at `offset`, while that is unacknowledged.
    pub(crate) fn first_sent_len_at(&self, offset: i64) -> Option<u32> {
        let sent = self.unacked.get(self.first_index_beyond(offset))?;
        (sent.start <= offset).then_some(sent.len)
    }

    /// When the oldest and the newest of the unacknowledged segments were first sent.
    pub(crate) fn unacked_span(&self) -> Option<TimeSpan> {
        Some(TimeSpan::new(self.unacked.front()?.at.time, self.unacked.back()?.at.time))
    }

    /// The segment that has `offset` strictly inside it, if it was sent only once.
    pub(crate) fn segment_split_at(&self, offset: i64) -> Option<&SentSegment> {
        let sent = self.unacked.get(self.first_index_beyond(offset))?;
        (sent.start < offset && !sent.is_retransmitted).then_some(sent)
    }

    /// The index of the first unacknowledged segment that ends beyond `offset`.
    fn first_index_beyond(&self, offset: i64) -> usize {
        self.unacked.partition_point(|sent| sent.end() <= offset)
    }

    /// Sets the sequence number that offsets count from, unless it is known.
    #[inline]
    pub(crate) fn learn_isn(&mut self, isn: Seq) {
        self.isn.get_or_insert(isn);
    }

    /// Starts the capture's view of the stream at `offset`, unless it has started.
    pub(crate) fn start_at(&mut self, offset: i64) {
        if self.first_seen.is_none() {
            self.first_seen = Some(offset);
            self.snd_max = offset;
            self.snd_fack = self.snd_fack.max(offset);
        }
    }

    /// Moves the start of the view to `offset`, because all that was seen so far was retransmitted.
    pub(crate) fn restart_at(&mut self, offset: i64) {
        self.unacked.clear();
        self.first_seen = Some(offset);
        self.snd_max = offset;
        self.is_start_final = true;
    }

    /// Starts the view at the first byte after the SYN.
    pub(crate) fn on_handshake(&mut self) {
        self.start_at(1);
        self.is_start_final = true;
    }

    pub(crate) fn on_fin(&mut self, offset: i64) {
        self.fin = Some(offset);
    }

    pub(crate) fn on_window(&mut self, right_edge: Option<i64>) {
        self.window_edge = right_edge;
    }

    /// Moves `snd_max` to `offset` without recording a segment for the bytes between.
    pub(crate) fn skip_to(&mut self, offset: i64) {
        self.snd_max = offset;
    }

    /// Records the first sighting of the bytes from `snd_max` to `end`.
    #[inline]
    pub(crate) fn on_sent(&mut self, end: i64, at: Moment, is_retransmission: bool) {
        if self.unacked.len() == limits::UNACKNOWLEDGED_SEGMENTS {
            self.unacked.pop_front();
            self.has_overflowed = true;
        }
        if self.unacked.len() == self.unacked.capacity() {
            let len = self.unacked.len();
            let growth = if len == 0 { INITIAL_CAPACITY } else { len.max(MIN_CAPACITY_GROWTH) };
            self.unacked.reserve_exact(growth);
        }
        let was_sent_before_capture = self.snd_max < self.highest_unseen_sack && self.is_start_tentative();
        self.unacked.push_back(SentSegment {
            start: self.snd_max,
            len: (end - self.snd_max) as u32,
            at,
            is_retransmitted: is_retransmission || was_sent_before_capture,
            is_sacked: false,
            // A FIN may lie one place past the edge.
            may_be_refused: self.window_edge.is_some_and(|edge| end > edge + 1),
        });
        self.snd_max = end;
    }

    /// Notes that everything outstanding came with a SYN. A server may decline such data (RFC 7413).
    pub(crate) fn on_syn_data(&mut self) {
        for sent in &mut self.unacked {
            sent.may_be_refused = true;
        }
    }

    /// Yields the unacknowledged segments that overlap `range` as they were. Each is marked as retransmitted only when
    /// it is yielded.
    pub(crate) fn mark_retransmitted(&mut self, range: Range<i64>) -> impl Iterator<Item = SentSegment> {
        let first = self.first_index_beyond(range.start);
        let overlapping = self.unacked.range_mut(first..).take_while(move |sent| sent.start < range.end);
        overlapping.map(move |sent| {
            let before = *sent;
            // A refused segment stays unmarked until its end has been sent again, so that no part counts as a loss.
            sent.is_retransmitted |= sent.end() <= range.end || !sent.may_be_refused;
            before
        })
    }

    /// Frees the spare capacity of the queue of unacknowledged segments.
    pub(crate) fn shrink(&mut self) {
        self.unacked.shrink_to_fit();
    }
}
