//! One direction of a connection: passes each of its segments to that direction's estimators.
//!
//! This file handles the data, `acks` handles the ACKs that come back, and `queries` reads the results.

mod acks;
mod queries;

use serde::{Deserialize, Serialize};

use super::flags::{AnalysisFlags, Revision};
use super::loss::{LossTracker, SenderContext, TailLossBound};
use super::scoreboard::Scoreboard;
use super::segment::{Arrival, Segment};
use super::send_order::{IpIds, SendStamp};
use super::sizes::{OfferedMss, SegmentSizes};
use super::stalls::{StallTracker, defies_nagle};
use crate::base::units::{Moment, TimeDelta, Timestamp};
use crate::decode::tcp::{Flags, Seq, Tcp};

/// A capture that starts during fast recovery is taken to see at most this many retransmissions before new data.
const MAX_LEADING_RETRANSMISSIONS: u64 = 4;

/// How a packet follows its sender's previous one, in time and in IP ids.
pub(super) struct PacketSpacing {
    /// The wire segments that this packet stands for, each of which takes an IP id.
    pub wire_segments: u32,
    /// How many IP ids were skipped before it. It is negative if the packet was overtaken.
    pub skipped_ids: i32,
    /// The previous frame was offloaded, and may have held more wire segments than were counted.
    pub is_previous_count_unsure: bool,
    pub previous_packet: Option<Timestamp>,
}

/// The state of the data that one side sends.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Sender {
    scoreboard: Scoreboard,
    sizes: SegmentSizes,
    ip_ids: IpIds,
    /// Allocated at the first sign of loss or reordering, which most directions never show.
    loss: Option<Box<LossTracker>>,
    /// Allocated at the first zero window or delayed ACK.
    stalls: Option<Box<StallTracker>>,
    tail_loss: TailLossBound,
    /// A one-byte window probe is outstanding. Its byte counts as data only if the receiver acknowledges it.
    has_probe_byte: bool,
    /// The last frame was offloaded, and its count of wire segments is a guess.
    is_last_count_unsure: bool,
    /// The payload length of the last segment that advanced `snd_max`.
    last_new_len: u32,
    /// How often it sent a small segment that Nagle's algorithm would have held back.
    unheld_writes: u16,
    unique_bytes: u64,
    last_packet: Option<Timestamp>,
    first_data: Option<SendStamp>,
    /// The last segment with data that the receiver did not have yet.
    last_data: Option<Moment>,
}

impl Sender {
    /// Sets the sequence number that offsets count from, unless it is known.
    #[inline]
    pub(super) fn learn_isn(&mut self, isn: Seq) {
        self.scoreboard.learn_isn(isn);
    }

    /// Notes a SYN or SYN-ACK of either side, which shows that the capture sees this stream from its start.
    pub(super) fn on_handshake(&mut self, is_linux: bool) {
        self.scoreboard.on_handshake();
        if is_linux {
            self.ip_ids.mark_linux();
        }
    }

    /// Notes that everything sent so far came with a SYN.
    pub(super) fn on_syn_data(&mut self) {
        self.scoreboard.on_syn_data();
    }

    /// Notes that the other side has sent data.
    #[inline]
    pub(super) fn on_peer_data(&mut self) {
        if let Some(stalls) = &mut self.stalls {
            stalls.on_peer_data();
        }
    }

    /// Frees the spare capacity of the queue of unacknowledged segments.
    pub(super) fn shrink(&mut self) {
        self.scoreboard.shrink();
    }

    /// Returns `KEEP_ALIVE` or `WINDOW_PROBE` if the segment at offset `start` is sent only to draw an ACK.
    ///
    /// A keep-alive starts one byte before `snd_nxt` and has no data or one byte (RFC 9293 section 3.8.4). A window
    /// probe is sent into a zero window, with one new byte (section 3.8.6.1) or, by Linux, like an empty keep-alive.
    /// A spurious retransmission of a one-byte write passes for a keep-alive.
    #[inline]
    pub(super) fn probe_flag(&self, tcp: &Tcp, start: i64) -> Option<AnalysisFlags> {
        if tcp.payload_len > 1 || tcp.has(Flags::SYN | Flags::FIN) {
            return None;
        }
        let snd_nxt = if self.scoreboard.first_seen().is_some() { self.snd_max() } else { self.snd_una()? };
        let is_all_acked = self.snd_una().is_none_or(|snd_una| snd_una >= snd_nxt);
        let bytes_behind = snd_nxt - start;
        match (bytes_behind, tcp.payload_len) {
            (0, 1) | (1, 0) if self.is_window_closed() => Some(AnalysisFlags::WINDOW_PROBE),
            (1, 0) if self.fin().is_none() => Some(AnalysisFlags::KEEP_ALIVE),
            (1, 1) if is_all_acked => Some(AnalysisFlags::KEEP_ALIVE),
            _ => None,
        }
    }

    /// Notes a keep-alive or a window probe. `has_new_byte` means that it is a window probe with one byte of data.
    pub(super) fn on_probe(&mut self, arrival: &Arrival, has_new_byte: bool) {
        let wire_segments = 1;
        self.ip_ids.on_packet(arrival.ip.id, wire_segments);
        self.last_packet = Some(arrival.at.time);
        self.has_probe_byte |= has_new_byte;
        if let Some(stalls) = &mut self.stalls {
            stalls.on_window_needed();
        }
    }

    /// Notes the size and the IP id of any packet but a probe. Call this before [`Sender::on_segment`].
    #[inline]
    pub(super) fn on_packet(&mut self, arrival: &Arrival, offered: OfferedMss) -> PacketSpacing {
        let &Arrival { ip, tcp, at, .. } = arrival;
        if self.sizes.is_inferring_mss()
            && let Some(step) = self.ip_ids.step_to(ip.id)
        {
            self.sizes.on_id_step(step);
        }
        let wire_segments =
            if tcp.payload_len > 0 { self.sizes.on_data(ip, tcp, offered, at.frame) } else { 1 };
        let spacing = PacketSpacing {
            wire_segments,
            skipped_ids: self.ip_ids.on_packet(ip.id, wire_segments),
            is_previous_count_unsure: self.is_last_count_unsure,
            previous_packet: self.last_packet,
        };
        // An offloaded frame's count is sure only if the frame is a whole number of segments of a confirmed MSS.
        self.is_last_count_unsure = wire_segments > 1 && !(self.was_last_full() && self.mss().is_some());
        self.last_packet = Some(at.time);
        spacing
    }

    /// Places a segment in the stream, and returns its flags.
    ///
    /// `timestamp_tick` gives the tick of the sender's timestamp clock. Only loss detection calls it.
    #[inline]
    pub(super) fn on_segment(
        &mut self,
        segment: &Segment,
        timestamp_tick: impl FnOnce() -> Option<TimeDelta>,
        revisions: &mut Vec<Revision>,
    ) -> AnalysisFlags {
        if segment.start == segment.end && self.scoreboard.first_seen().is_none() {
            return AnalysisFlags::empty();
        }
        self.scoreboard.start_at(segment.start);
        if segment.start > self.snd_max() && self.capture_began_with_retransmissions() {
            self.scoreboard.restart_at(segment.start);
            self.first_data = None;
        }
        let unique_bytes_before = self.unique_bytes;
        let flags = self.classify(segment, timestamp_tick, revisions);
        if segment.end > self.snd_max() {
            if flags.is_empty()
                && defies_nagle(segment, self.last_new_len, &self.scoreboard, self.effective_mss())
            {
                self.unheld_writes = self.unheld_writes.saturating_add(1);
            }
            self.unique_bytes += (segment.data().end - self.snd_max()).max(0) as u64;
            self.last_new_len = segment.data_len;
            self.scoreboard.on_sent(segment.end, segment.at, flags.contains(AnalysisFlags::RETRANSMISSION));
        }
        if segment.has_fin() {
            self.scoreboard.on_fin(segment.data().end);
        }
        if segment.data_len > 0 {
            self.time_data(segment, flags, self.unique_bytes > unique_bytes_before);
        }
        flags
    }

    /// Whether all that the capture has seen so far was probably retransmitted.
    ///
    /// A gap after it is then the rest of a flight that left before the capture began, and no loss. That is assumed
    /// if the capture missed the handshake, has seen only a few segments, and the receiver is still waiting for the
    /// first of them. A real loss among the first segments of such a capture is missed.
    fn capture_began_with_retransmissions(&self) -> bool {
        let has_seen_little =
            self.unique_bytes <= MAX_LEADING_RETRANSMISSIONS * u64::from(self.effective_mss());
        let is_first_unacked = self.snd_una().is_some() && self.snd_una() <= self.scoreboard.first_seen();
        self.scoreboard.is_start_tentative() && has_seen_little && is_first_unacked
    }

    /// Returns the segment's flags. Bare ACKs and data in order take the fast path, past loss detection.
    #[inline]
    fn classify(
        &mut self,
        segment: &Segment,
        timestamp_tick: impl FnOnce() -> Option<TimeDelta>,
        revisions: &mut Vec<Revision>,
    ) -> AnalysisFlags {
        let is_empty = segment.start == segment.end;
        let is_in_order = segment.start == self.snd_max() && self.snd_una() <= Some(segment.start);
        if is_empty && (is_in_order || segment.start < self.snd_max()) {
            return AnalysisFlags::empty();
        }
        if !is_in_order || segment.skipped_ids > 0 {
            return self.detect_loss(segment, timestamp_tick(), revisions);
        }
        match &mut self.loss {
            Some(loss) if segment.data_len > 0 => loss.on_data_in_order(),
            _ => AnalysisFlags::empty(),
        }
    }

    /// Classifies a segment that is not simply the next one, by its sequence number or by its IP id.
    #[inline(never)]
    fn detect_loss(
        &mut self,
        segment: &Segment,
        timestamp_tick: Option<TimeDelta>,
        revisions: &mut Vec<Revision>,
    ) -> AnalysisFlags {
        let is_old = segment.start < self.snd_max();
        let loss = self.loss.get_or_insert_default();
        let mut context = SenderContext {
            scoreboard: &mut self.scoreboard,
            ip_ids: &mut self.ip_ids,
            mss: self.sizes.effective_mss(),
            largest_len: self.sizes.payload_range().map_or(0, |payloads| payloads.max),
            first_data: self.first_data,
            last_new_len: self.last_new_len,
            timestamp_tick,
            revisions,
        };
        if !is_old {
            return loss.on_segment_ahead(segment, &mut context);
        }
        let outcome = loss.on_segment_behind(segment, &mut context);
        self.unique_bytes += outcome.new_bytes;
        outcome.flags
    }

    /// Passes a data segment's time to the estimators that look at pauses.
    #[inline]
    fn time_data(&mut self, segment: &Segment, flags: AnalysisFlags, has_new_bytes: bool) {
        self.first_data.get_or_insert(segment.stamp());
        let was_window_closed = self.stalls.as_mut().is_some_and(|stalls| stalls.take_was_window_closed());
        let last_data_either_way = self.last_data.map(|at| at.time).max(segment.peer_last_data);
        if has_new_bytes
            && !was_window_closed
            && let Some(last_data) = last_data_either_way
        {
            self.tail_loss.on_new_data(
                segment,
                segment.at.time - last_data,
                flags.follows_loss(),
                &self.ip_ids,
            );
        }
        if !flags.is_redundant() {
            self.last_data = Some(segment.at);
            if let Some(stalls) = &mut self.stalls {
                stalls.on_data(segment, self.sizes.effective_mss());
            }
        }
    }
}
