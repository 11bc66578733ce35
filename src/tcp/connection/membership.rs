//! Decides from sequence numbers whether a segment belongs to a connection that has its addresses and ports.
//!
//! Ports are reused, so a segment may also be left over from an earlier connection or start a new one. A new connection
//! whose handshake was missed, and whose numbers happen to lie near the old one's, is taken for the old one.

use super::Connection;
use crate::decode::tcp::{Flags, Seq, Tcp};
use crate::flow::Side;
use crate::tcp::{SegmentVerdict, Sender};

/// A segment of this connection has its sequence or ACK number within this many bytes of what has been seen. That is
/// twice the largest window that Linux grants by default.
const MAX_DISTANCE_BYTES: i64 = 1 << 26;
/// A segment in another VLAN or VNI must be nearer, since tenants may use the same addresses and ports at once.
const MAX_DISTANCE_ACROSS_TENANTS_BYTES: i64 = MAX_DISTANCE_BYTES / 4;
/// A client that has no answer yet has sent at most an initial window, even with Fast Open.
const MAX_BYTES_IN_SYN_SENT: i64 = 1 << 16;
/// This many strays in a row are a new connection whose handshake the capture missed.
const STRAYS_OF_NEW_CONNECTION: u8 = 3;

/// How a segment relates to a connection that has the same addresses and ports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Membership {
    /// It is part of this connection.
    Belongs,
    /// It is left over from another connection, or from a handshake that came to nothing.
    Stray,
    /// It starts a new connection, which replaces this one.
    NewConnection,
}

/// How many bytes `seq` lies from the furthest point of `sender`'s stream; `None` if nothing is known of that stream.
#[inline]
fn distance(sender: &Sender, seq: Seq) -> Option<i64> {
    sender.isn()?;
    Some((sender.offset(seq) - sender.highest_offset()).abs())
}

impl Connection {
    /// Decides whether the segment belongs to this connection.
    #[inline]
    pub(crate) fn membership(&self, from: Side, tcp: &Tcp) -> Membership {
        if tcp.has(Flags::SYN) {
            return self.membership_of_syn(from, tcp);
        }
        if self.handshake.is_syn_sent() && self.is_from_time_wait(from, tcp) {
            return Membership::Stray;
        }
        let is_far = |side: Side, seq| distance(&self.senders[side], seq) > Some(MAX_DISTANCE_BYTES);
        let is_foreign = is_far(from, tcp.seq) && (!tcp.has(Flags::ACK) || is_far(!from, tcp.ack));
        if !is_foreign {
            return Membership::Belongs;
        }
        if tcp.has(Flags::RST) && self.handshake.is_syn_sent() {
            // Some stacks refuse a SYN with a reset whose numbers are zero.
            Membership::Belongs
        } else if tcp.payload_len > 0 && self.strays_in_a_row + 1 >= STRAYS_OF_NEW_CONNECTION {
            Membership::NewConnection
        } else {
            Membership::Stray
        }
    }

    /// Whether a segment from another VLAN or VNI is this connection's, as its sequence and ACK numbers show.
    pub(crate) fn matches_across_tenants(&self, from: Side, tcp: &Tcp) -> bool {
        if tcp.has(Flags::SYN) {
            let answers_syn = tcp.has(Flags::ACK) && self.handshake.isn_acked_by(!from, tcp.ack).is_some();
            return answers_syn || self.senders[from].isn() == Some(tcp.seq);
        }
        let seq_distance = distance(&self.senders[from], tcp.seq);
        let ack_distance = if tcp.has(Flags::ACK) { distance(&self.senders[!from], tcp.ack) } else { None };
        // At least one distance must be known, and each that is known must be small.
        seq_distance.max(ack_distance).is_some_and(|bytes| bytes <= MAX_DISTANCE_ACROSS_TENANTS_BYTES)
    }

    fn membership_of_syn(&self, from: Side, tcp: &Tcp) -> Membership {
        let has_new_isn = self.senders[from].isn().is_some_and(|isn| isn != tcp.seq);
        if !tcp.has(Flags::ACK) {
            let has_carried_data = self.senders.0.iter().any(|sender| sender.unique_bytes() > 0);
            let is_over = has_carried_data && (self.is_reset || self.is_closed());
            return if has_new_isn || is_over { Membership::NewConnection } else { Membership::Belongs };
        }
        if !has_new_isn {
            return Membership::Belongs;
        }
        // A server with SYN cookies may answer each copy of one SYN with a different ISN (RFC 4987 section 3.6).
        let answers_same_syn = self.senders[!from].isn().is_none_or(|isn| tcp.ack.since(isn) == 1);
        if !answers_same_syn || self.handshake.client().is_none() {
            Membership::NewConnection
        } else if self.handshake.is_under_way() {
            Membership::Belongs
        } else {
            Membership::Stray
        }
    }

    /// Whether the segment is part of the exchange that clears an old connection from these ports.
    ///
    /// A server that still holds the old connection answers a SYN with an ACK of that connection, and the client
    /// resets it (RFC 9293 section 3.5.1).
    fn is_from_time_wait(&self, from: Side, tcp: &Tcp) -> bool {
        let Some(client) = self.handshake.client() else { return false };
        let could_be_sent = |seq| (0..=MAX_BYTES_IN_SYN_SENT).contains(&self.senders[client].offset(seq));
        if from == client {
            tcp.has(Flags::RST) && !could_be_sent(tcp.seq)
        } else {
            tcp.has(Flags::ACK) && !tcp.has(Flags::RST) && !could_be_sent(tcp.ack)
        }
    }

    /// Notes a segment that does not belong, and returns a verdict that has only its offsets.
    pub(crate) fn on_stray(&mut self, from: Side, tcp: &Tcp) -> SegmentVerdict {
        self.strays_in_a_row = self.strays_in_a_row.saturating_add(1).min(STRAYS_OF_NEW_CONNECTION);
        self.handshake.on_rejection(from);
        self.verdict_with_offsets(from, tcp)
    }

    /// Whether the segment has data, all of which lies below the highest byte seen.
    pub(crate) fn has_only_old_data(&self, from: Side, tcp: &Tcp) -> bool {
        let sender = &self.senders[from];
        tcp.payload_len > 0 && sender.offset(tcp.seq) + i64::from(tcp.payload_len) <= sender.snd_max()
    }

    /// Whether the segment sends or acknowledges something for the first time, so that it cannot be a copy.
    #[inline]
    pub(crate) fn is_advanced_by(&self, from: Side, tcp: &Tcp) -> bool {
        if !tcp.has(Flags::ACK) || tcp.has(Flags::SYN | Flags::RST) || self.handshake.is_under_way() {
            return false;
        }
        if tcp.payload_len > 0 {
            let sender = &self.senders[from];
            // A single byte may be a window probe, which is repeated without ever moving `snd_max`.
            tcp.payload_len > 1 && sender.offset(tcp.seq) >= sender.snd_max()
        } else {
            let is_first_fin = tcp.has(Flags::FIN) && self.senders[from].fin().is_none();
            let peer = &self.senders[!from];
            is_first_fin || peer.snd_una().is_some_and(|snd_una| peer.offset(tcp.ack) > snd_una)
        }
    }
}
