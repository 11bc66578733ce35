//! One direction of a connection: hands its segments, and the ACKs of them, to that direction's estimators.

use std::ops::Range;

use super::flags::{AnalysisFlags, Revision};
use super::loss::{BlackHole, Recovery, RecoveryStats, Silences, Stream};
use super::scoreboard::Scoreboard;
use super::segment::{Ack, Arrival, Segment, TimedAck, Trigger};
use super::send_order::{IpIds, SendOrder};
use super::sizes::{OfferedMss, Sizes};
use super::stalls::{DelayedAck, StallStats, Stalls};
use crate::decode::tcp::{Flags, Seq, Tcp};
use crate::flow::Events;
use crate::units::{Moment, Span, Timestamp};

/// No window is this large (RFC 7323 section 2.3), so an ACK this far ahead is of some other connection.
const MAX_WINDOW: i64 = 1 << 30;
/// A SACK block further than this from its ACK has been left behind by a middlebox that shifts sequence numbers.
const MAX_SACK_DISTANCE: i64 = 1 << 24;

/// Fast recovery retransmits no more than this before it sends new data (RFC 6937).
const FEW_SEGMENTS: u64 = 4;

/// What a packet showed before its place in the stream is looked at.
pub(super) struct Sighted {
    /// The segments on the wire that it stands for.
    pub segments: u32,
    pub skipped_ids: i32,
    /// The frame before it may have stood for more segments than were counted, each with an id.
    pub follows_uneven_frame: bool,
    /// The sender's packet before it.
    pub previous: Option<Timestamp>,
}

#[derive(Clone, Debug, Default)]
pub struct Sender {
    board: Scoreboard,
    sizes: Sizes,
    ids: IpIds,
    recovery: Option<Box<Recovery>>,
    stalls: Option<Box<Stalls>>,
    silences: Silences,
    /// A one-byte window probe is data only if the receiver takes it.
    has_probe_byte: bool,
    was_last_uneven: bool,
    /// Of the last segment with new data.
    last_len: u32,
    unique_bytes: u64,
    last_packet: Option<Timestamp>,
    first_data: Option<(Moment, SendOrder)>,
    last_data: Option<Moment>,
}

impl Sender {
    pub fn isn(&self) -> Option<Seq> {
        self.board.isn()
    }

    /// The highest cumulative ACK.
    pub fn snd_una(&self) -> Option<i64> {
        self.board.snd_una()
    }

    /// Where its FIN lies.
    pub fn fin(&self) -> Option<i64> {
        self.board.fin()
    }

    pub fn is_fin_acked(&self) -> bool {
        self.fin().is_some() && self.snd_una() > self.fin()
    }

    /// The end of the highest bytes seen.
    pub fn snd_max(&self) -> i64 {
        self.board.snd_max()
    }

    /// The furthest that either end has shown the stream to have come.
    pub fn front(&self) -> i64 {
        self.board.front()
    }

    /// The highest byte known to have arrived, SACKs and duplicate ACKs included.
    pub fn delivered(&self) -> i64 {
        self.board.delivered()
    }

    pub fn in_flight(&self) -> Option<i64> {
        self.snd_una().map(|snd_una| (self.snd_max() - snd_una).max(0))
    }

    /// Where the acknowledged data ends, a FIN's place left out.
    pub fn acked_data_end(&self) -> Option<i64> {
        self.board.acked_data_end()
    }

    /// Distinct bytes that were acknowledged while the capture ran.
    pub fn acked_bytes(&self) -> Option<u64> {
        let start = self.board.first_seen().unwrap_or(self.board.first_ack());
        Some((self.acked_data_end()? - start).max(0) as u64)
    }

    pub fn unique_bytes(&self) -> u64 {
        self.unique_bytes
    }

    pub fn first_data(&self) -> Option<Timestamp> {
        self.first_data.map(|(at, _)| at.time)
    }

    /// The last segment with data that the receiver needed.
    pub fn last_data(&self) -> Option<Moment> {
        self.last_data
    }

    /// The last ACK that took new data.
    pub fn last_progress(&self) -> Option<Moment> {
        self.board.last_progress()
    }

    /// The payload of a full segment, where the capture shows it.
    pub fn mss(&self) -> Option<u32> {
        self.sizes.mss()
    }

    /// The best guess at a full segment's payload; never 0.
    pub fn effective_mss(&self) -> u32 {
        self.sizes.effective_mss()
    }

    /// The smallest and the largest payload of a frame.
    pub fn size_range(&self) -> Option<(u32, u32)> {
        self.sizes.range()
    }

    pub fn was_last_full(&self) -> bool {
        self.sizes.was_last_full()
    }

    /// The frames that stand for several segments, and the segments that the wire carried for all frames.
    pub fn wire_segments(&self) -> (Events, u64) {
        self.sizes.wire_segments()
    }

    /// The segments that were or may have been lost, so far.
    #[inline]
    pub fn losses(&self) -> u64 {
        self.recovery.as_ref().map_or(0, |recovery| recovery.losses(&self.ids))
    }

    /// `None` for a direction that had no holes, retransmissions or duplicate ACKs.
    pub(super) fn recovery(&self) -> Option<RecoveryStats> {
        Some(self.recovery.as_ref()?.stats(&self.board, &self.ids))
    }

    pub(super) fn hidden_drops(&self) -> u32 {
        self.silences.hidden_drops()
    }

    /// Whether any of its data has come late or again.
    #[inline]
    pub(super) fn is_recovering(&self) -> bool {
        self.recovery.as_ref().is_some_and(|recovery| recovery.ambiguous_below() > 0)
    }

    pub(super) fn has_open_holes(&self) -> bool {
        self.recovery.as_ref().is_some_and(|recovery| recovery.has_open_holes(&self.board))
    }

    pub fn stalls(&self, now: Timestamp) -> Option<StallStats> {
        self.stalls.as_ref()?.stats(now)
    }

    pub fn black_hole(&self, now: Timestamp) -> Option<BlackHole> {
        self.recovery.as_ref()?.black_hole(&self.board, &self.sizes, now)
    }

    #[inline]
    pub fn is_window_closed(&self) -> bool {
        self.stalls.as_ref().is_some_and(|stalls| stalls.is_window_closed())
    }

    /// Whether it had more holes or unacknowledged segments than are tracked.
    pub fn has_overflowed(&self) -> bool {
        self.board.has_overflowed()
            || self.recovery.as_ref().is_some_and(|recovery| recovery.has_overflowed())
    }

    /// Bytes that were acknowledged and never seen.
    pub fn missed(&self) -> Events {
        let Some(acked) = self.acked_data_end() else { return Events::default() };
        let mut missed = self.recovery.as_ref().map(|recovery| recovery.missed(acked)).unwrap_or_default();
        let seen_to = match self.board.first_seen() {
            Some(_) => self.snd_max(),
            None if self.last_packet.is_none() => self.board.first_ack(),
            // These were in flight when the capture began.
            None => acked,
        };
        if acked > seen_to {
            missed.add((acked - seen_to) as u64, self.last_progress().map(|at| at.frame));
        }
        missed
    }

    #[inline]
    pub(super) fn board(&self) -> &Scoreboard {
        &self.board
    }

    pub(super) fn has_spoken(&self) -> bool {
        self.last_packet.is_some()
    }

    pub(super) fn counts_packets(&self) -> bool {
        self.ids.count_packets()
    }

    pub(super) fn has_rising_ids(&self) -> bool {
        self.ids.are_rising()
    }

    /// Whether it has sent nothing since `time` that a receiver answers out of turn, and all of it is acknowledged.
    #[inline]
    pub(super) fn is_settled_since(&self, time: Timestamp) -> bool {
        let last_disorder = self.recovery.as_ref().and_then(|recovery| recovery.last_disorder());
        self.board.is_all_acked() && last_disorder < Some(time)
    }

    #[inline]
    pub(super) fn anchor(&mut self, isn: Seq) {
        self.board.anchor(isn);
    }

    /// A SYN or its answer starts the stream, whether or not this side's part of the handshake is captured.
    pub(super) fn on_handshake(&mut self, is_linux: bool) {
        self.board.on_handshake();
        if is_linux {
            self.ids.on_linux();
        }
    }

    pub(super) fn shrink(&mut self) {
        self.board.shrink();
    }

    /// Recognises a segment that asks for an ACK and carries nothing of the stream (RFC 9293 sections 3.8.4 and 3.8.6).
    #[inline]
    pub(super) fn probe_kind(&self, tcp: &Tcp, start: i64) -> Option<AnalysisFlags> {
        if tcp.payload_len > 1 || tcp.has(Flags::SYN | Flags::FIN) {
            return None;
        }
        let snd_nxt = if self.board.first_seen().is_some() { self.snd_max() } else { self.snd_una()? };
        let is_idle = self.snd_una().is_none_or(|snd_una| snd_una >= snd_nxt);
        match (snd_nxt - start, tcp.payload_len, self.is_window_closed()) {
            (0, 1, true) | (1, 0, true) => Some(AnalysisFlags::WINDOW_PROBE),
            (1, 0, _) if self.fin().is_none() => Some(AnalysisFlags::KEEP_ALIVE),
            (1, 1, _) if is_idle => Some(AnalysisFlags::KEEP_ALIVE),
            _ => None,
        }
    }

    pub(super) fn on_probe(&mut self, arrival: &Arrival, carries_byte: bool) {
        self.ids.on_packet(arrival.ip.id, 1);
        self.last_packet = Some(arrival.at.time);
        self.has_probe_byte |= carries_byte;
    }

    /// Takes the size and the IP id of any packet but a probe.
    #[inline]
    pub(super) fn on_packet(
        &mut self,
        &Arrival { ip, tcp, at, .. }: &Arrival,
        offered: OfferedMss,
    ) -> Sighted {
        if self.sizes.is_inferring()
            && let Some(step) = self.ids.step_to(ip.id)
        {
            self.sizes.on_id_step(step);
        }
        let segments = if tcp.payload_len > 0 { self.sizes.on_data(ip, tcp, offered, at.frame) } else { 1 };
        let is_uneven = segments > 1 && !(self.sizes.was_last_full() && self.mss().is_some());
        Sighted {
            segments,
            skipped_ids: self.ids.on_packet(ip.id, segments),
            follows_uneven_frame: std::mem::replace(&mut self.was_last_uneven, is_uneven),
            previous: self.last_packet.replace(at.time),
        }
    }

    /// Places a segment in the stream. `tick` gives that of the sender's timestamp clock.
    #[inline]
    pub(super) fn on_segment(
        &mut self,
        segment: &Segment,
        tick: impl FnOnce() -> Option<Span>,
        revisions: &mut Vec<Revision>,
    ) -> AnalysisFlags {
        let is_empty = segment.start == segment.end;
        if is_empty && self.board.first_seen().is_none() {
            return AnalysisFlags::empty();
        }
        self.board.begin_at(segment.start);
        if segment.start > self.snd_max() && self.began_with_retransmissions() {
            self.board.begin_again_at(segment.start);
            self.first_data = None;
        }
        let was_blocked =
            segment.data_len > 0 && self.stalls.as_mut().is_some_and(|stalls| stalls.take_was_closed());
        let unseen_before = self.unique_bytes;
        let is_next = segment.start == self.snd_max() && self.snd_una() <= Some(segment.start);
        let flags = if is_empty && (is_next || segment.start < self.snd_max()) {
            AnalysisFlags::empty()
        } else if is_next && segment.skipped_ids <= 0 {
            let recovery = self.recovery.as_mut().filter(|_| segment.data_len > 0);
            recovery.map_or(AnalysisFlags::empty(), |recovery| recovery.on_data_in_order())
        } else {
            self.recover(segment, tick(), revisions)
        };
        if segment.end > self.snd_max() {
            self.unique_bytes += (segment.data().end - self.snd_max()).max(0) as u64;
            self.last_len = segment.data_len;
            self.board.on_sent(segment.end, segment.at, flags.contains(AnalysisFlags::RETRANSMISSION));
        }
        if segment.end > segment.data().end {
            self.board.on_fin(segment.data().end);
        }
        if segment.data_len > 0 {
            self.first_data.get_or_insert((segment.at, segment.order));
            let last_data = self.last_data.map(|at| at.time).max(segment.peer_data);
            if let Some(last_data) = last_data.filter(|_| self.unique_bytes > unseen_before && !was_blocked) {
                let known = flags.intersects(AnalysisFlags::RETRANSMISSION | AnalysisFlags::AFTER_GAP).into();
                self.silences.on_data(segment, segment.at.time - last_data, known, &self.ids);
            }
            if !flags.intersects(AnalysisFlags::SPURIOUS | AnalysisFlags::DUPLICATED) {
                self.last_data = Some(segment.at);
                if let Some(stalls) = &mut self.stalls {
                    stalls.on_data(segment, self.sizes.effective_mss());
                }
            }
        }
        flags
    }

    /// Whether a gap is more likely the rest of a flight that left before the capture began: the capture joined late, has
    /// seen only a few segments, and the receiver was still waiting for the first.
    fn began_with_retransmissions(&self) -> bool {
        let is_few = self.unique_bytes <= FEW_SEGMENTS * u64::from(self.effective_mss());
        let is_awaited = self.snd_una().is_some() && self.snd_una() <= self.board.first_seen();
        self.board.is_joined_late() && is_few && is_awaited
    }

    #[inline(never)]
    fn recover(
        &mut self,
        segment: &Segment,
        tick: Option<Span>,
        revisions: &mut Vec<Revision>,
    ) -> AnalysisFlags {
        let is_below = segment.start < self.snd_max();
        let recovery = self.recovery.get_or_insert_default();
        let mut stream = Stream {
            board: &mut self.board,
            sizes: &self.sizes,
            ids: &mut self.ids,
            first: self.first_data,
            last_len: self.last_len,
            tick,
            revisions,
        };
        if !is_below {
            return recovery.on_jump(segment, &mut stream);
        }
        let revisit = recovery.on_revisit(segment, &mut stream);
        self.unique_bytes += revisit.new_bytes;
        revisit.flags
    }

    pub(super) fn on_syn_data(&mut self) {
        self.board.on_syn_data();
    }

    #[inline]
    pub(super) fn on_peer_data(&mut self) {
        if let Some(stalls) = &mut self.stalls {
            stalls.on_peer_data();
        }
    }

    /// Follows the window that the receiver offers this direction.
    #[inline]
    pub(super) fn on_window(&mut self, edge: Option<i64>, is_zero: bool, at: Moment) {
        self.board.on_window(edge);
        if (is_zero && self.fin().is_none()) != self.is_window_closed() {
            self.stalls.get_or_insert_default().on_window_change(at);
        }
    }

    /// Takes an ACK of this direction, and adds to its `flags`.
    #[inline]
    pub(super) fn on_ack(
        &mut self,
        ack: &Ack,
        flags: &mut AnalysisFlags,
        revisions: &mut Vec<Revision>,
    ) -> Option<TimedAck> {
        if ack.offset - self.board.front() > MAX_WINDOW {
            return None;
        }
        if ack.is_duplicate || ack.tcp.options.has_sack() {
            self.recovery.get_or_insert_default();
        }
        if let Some(recovery) = &mut self.recovery {
            recovery.on_ack(ack, &self.board);
        }
        let mut timed = None;
        if Some(ack.offset) > self.snd_una() {
            timed = self.on_progress(ack, flags, revisions);
        } else if ack.is_duplicate {
            self.board.on_duplicate_ack(ack, self.sizes.effective_mss());
        }
        if ack.tcp.options.has_sack() {
            timed = self.on_sacks(ack, revisions).or(timed);
        }
        timed.filter(|timed| timed.after >= Span::ZERO)
    }

    #[inline]
    fn on_progress(
        &mut self,
        ack: &Ack,
        flags: &mut AnalysisFlags,
        revisions: &mut Vec<Revision>,
    ) -> Option<TimedAck> {
        if ack.offset > self.snd_max() && self.board.first_seen().is_some() {
            if ack.offset == self.snd_max() + 1 && std::mem::take(&mut self.has_probe_byte) {
                self.board.skip_to(ack.offset);
                self.unique_bytes += 1;
            } else {
                self.recovery.get_or_insert_default().on_ack_of_unseen_data(ack.at);
                *flags |= AnalysisFlags::ACKS_UNSEEN;
            }
        }
        self.learn_mss_from(ack.offset);
        let mss = self.effective_mss();
        let duplicate_acks = self.board.duplicate_acks();
        let ambiguous_below = self.recovery.as_ref().map_or(i64::MIN, |recovery| recovery.ambiguous_below());
        let progress = self.board.on_progress(ack, ambiguous_below, mss);
        if let Some(recovery) = &mut self.recovery {
            recovery.on_progress(ack, &progress, duplicate_acks, revisions);
        }
        let (sent, timed) = progress.answered?;
        let is_last_and_small = ack.offset == self.snd_max() && sent.len < mss;
        if is_last_and_small
            && ack.offset - progress.from < 2 * i64::from(mss)
            && let Some(delayed) = DelayedAck::recognise(&sent, ack)
        {
            self.stalls.get_or_insert_default().on_delayed_ack(delayed);
        }
        Some(timed)
    }

    /// An ACK's edge inside a frame shows where a card cut that frame.
    #[inline]
    fn learn_mss_from(&mut self, edge: i64) {
        if self.sizes.is_inferring()
            && let Some(sent) = self.board.cut_by(edge)
        {
            self.sizes.on_partial_ack((edge - sent.start) as u32);
        }
    }

    /// The data that a D-SACK reports.
    fn duplicate_range(&self, ack: &Ack) -> Option<Range<i64>> {
        let (left, right) = ack.tcp.options.sack_blocks().next()?;
        // With nothing outstanding, even a block with the wrong numbers can only be about the latest data.
        if (self.board.offset(right) - ack.offset).abs() > MAX_SACK_DISTANCE && self.board.is_all_acked() {
            return Some(ack.offset - right.since(left)..ack.offset);
        }
        ack.tcp.duplicate_sack().map(|(left, right)| self.board.offset(left)..self.board.offset(right))
    }

    #[inline(never)]
    fn on_sacks(&mut self, ack: &Ack, revisions: &mut Vec<Revision>) -> Option<TimedAck> {
        let duplicate = self.duplicate_range(ack);
        let recovery = self.recovery.get_or_insert_default();
        let mut blocks = ack.tcp.options.sack_blocks().enumerate();
        if let Some(range) = duplicate {
            recovery.on_dsack(ack, range, &self.board, revisions);
            blocks.next();
        }
        let mut timed = None;
        for (index, (left, right)) in blocks {
            let block = self.board.offset(left)..self.board.offset(right);
            if block.end > self.board.snd_max() {
                self.board.on_sack_of_unseen(block.end);
                continue;
            }
            let highest = self.board.on_sack(block.clone());
            // The first block holds the segment that provoked the ACK (RFC 2018 section 4).
            if index == 0 {
                recovery.on_sack(ack, block, revisions);
                let is_bare = ack.tcp.payload_len == 0;
                timed = highest.map(|sent| TimedAck {
                    frame: sent.at.frame,
                    after: ack.at.time - sent.at.time,
                    is_exact: false,
                    trigger: if is_bare { Trigger::Immediate } else { Trigger::Piggybacked },
                });
            }
        }
        timed
    }
}
