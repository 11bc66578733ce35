//! How a connection passes a segment to the direction in which it travels.

use super::Connection;
use crate::decode::tcp::Flags;
use crate::tcp::fraction::Fraction;
use crate::tcp::segment::Segment;
use crate::tcp::send_order::SendOrder;
use crate::tcp::sender::PacketSpacing;
use crate::tcp::{AnalysisFlags, Arrival, FlowClock, Revision, SegmentVerdict};

/// The ACK that a segment triggers passes the capture point one leg after it. Jitter may shorten that to this much.
const EARLIEST_ACK_OF_LEG: Fraction = Fraction(9, 10);

impl Connection {
    /// Places any segment but a reset or a probe in its sender's stream. A bare ACK is an empty segment there.
    ///
    /// Returns whether its IP id shows that the capture has missed no packet since the sender's previous one.
    #[inline]
    pub(super) fn on_data(
        &mut self,
        arrival: &Arrival,
        clock: &FlowClock,
        verdict: &mut SegmentVerdict,
        revisions: &mut Vec<Revision>,
    ) -> bool {
        let &Arrival { from, ip, tcp, at, repeat_after, is_link_retry } = arrival;
        let spacing = self.senders[from].on_packet(arrival, self.handshake.offered_mss(from));
        let skipped_ids_are_data = spacing.skipped_ids > 0 && self.skipped_ids_are_data(arrival, &spacing);
        let is_in_opening = self.is_server_unheard(!from);
        if is_in_opening && tcp.has(Flags::FIN) {
            self.on_fin_in_opening(from, at);
        }

        let (sender, peer) = self.senders.split(from);
        let data_end = verdict.start + i64::from(tcp.payload_len);
        let segment = Segment {
            from,
            start: verdict.start,
            end: data_end + i64::from(tcp.has(Flags::FIN)),
            data_len: tcp.payload_len,
            is_pushed: tcp.has(Flags::PSH),
            is_in_opening,
            at,
            order: SendOrder { ip_id: ip.id, timestamps: tcp.options.timestamps },
            repeat_after,
            is_link_retry,
            skipped_ids: spacing.skipped_ids,
            skipped_ids_are_data,
            since_previous: spacing.previous_packet.map(|previous| at.time - previous),
            peer_last_data: peer.last_data().map(|at| at.time),
            path: &self.path,
        };
        let has_new_data = data_end > sender.snd_max() || sender.scoreboard().first_seen().is_none();
        if !tcp.has(Flags::SYN) {
            verdict.flags |= sender.on_segment(&segment, || clock.timestamp_tick(from), revisions);
        } else if sender.snd_max() == segment.start {
            // A SYN may carry data (Fast Open). If that data has been seen before, the handshake has flagged the SYN as
            // a retransmission and there is nothing to add.
            verdict.flags |= sender.on_segment(&segment, || None, revisions);
            sender.on_syn_data();
        }

        if tcp.payload_len > 0 {
            verdict.has_data = true;
            let fills_window = sender.scoreboard().window_edge() == Some(data_end);
            verdict.flags.set(AnalysisFlags::WINDOW_FULL, fills_window);
            verdict.flags.set(AnalysisFlags::OFFLOADED, spacing.wire_segments > 1);
            peer.on_peer_data();
            if has_new_data {
                let acks_all = verdict.ack >= Some(peer.snd_max());
                let follows_loss = verdict.flags.follows_loss();
                verdict.turn_start = self.turns.on_new_data(from, acks_all, follows_loss, at.time);
            } else if !verdict.flags.is_redundant() {
                self.turns.on_retransmission(from, at.time);
            }
        }
        spacing.skipped_ids == 0 && ip.id != 0 && sender.has_rising_ids()
    }

    /// Whether the IP ids skipped before this segment must have been those of data, and not of bare ACKs.
    ///
    /// They must if the sender had nothing to acknowledge: its ACK number is unchanged, and the peer has sent nothing
    /// that would draw a duplicate ACK. A window update that was lost fools this.
    fn skipped_ids_are_data(&self, arrival: &Arrival, spacing: &PacketSpacing) -> bool {
        let &Arrival { from, tcp, at, .. } = arrival;
        let Some(previous_packet) = spacing.previous_packet else { return false };
        if spacing.is_previous_count_unsure {
            return false;
        }
        let peer = &self.senders[!from];
        // A capture with no bare ACK may have been filtered, unless it simply holds only one direction.
        let is_one_direction = !peer.has_sent_packet() && self.handshake.client().is_some();
        if !is_one_direction && !self.has_any_bare_ack() {
            return false;
        }
        let leg = self.path.current_ack_leg(from, at.time).unwrap_or_default();
        let answered_up_to = previous_packet - EARLIEST_ACK_OF_LEG.of(leg);
        peer.needs_no_ack_since(answered_up_to) && self.receivers[from].has_same_ack_number(tcp)
    }
}
