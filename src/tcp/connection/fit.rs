//! Whether a segment belongs to a connection, and whether it could have been seen before, by its numbers alone.

use super::Connection;
use crate::decode::tcp::{Flags, Tcp};
use crate::flow::Side;
use crate::tcp::{Sender, Verdict};

/// A segment of this connection lies within this of what has been seen, in at least one of its two numbers. It is
/// twice the largest window that Linux grants by default, and a random pair of numbers is as near once in 500.
const NEAR: i64 = 1 << 26;
/// A client that has no answer yet has sent at most an initial window, even with Fast Open.
const MOST_SENT_BEFORE_ANSWER: i64 = 1 << 16;
/// This many strays in a row are a new connection whose handshake the capture missed.
const STRAYS_OF_NEW_CONNECTION: u8 = 3;

/// How a segment's numbers relate to a connection between the same ports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    Belongs,
    /// It is left over from another connection, or from a handshake that came to nothing.
    Stray,
    /// It is the start of another connection.
    Supersedes,
}

impl Connection {
    #[inline]
    pub fn fit(&self, from: Side, tcp: &Tcp) -> Fit {
        if tcp.has(Flags::SYN) {
            return self.fit_of_syn(from, tcp);
        }
        if self.handshake.is_syn_sent() && self.is_from_time_wait(from, tcp) {
            return Fit::Stray;
        }
        let is_far = |sender: &Sender, seq| {
            sender.isn().is_some() && (sender.board().offset(seq) - sender.board().front()).abs() > NEAR
        };
        let is_foreign = is_far(&self.senders[from], tcp.seq)
            && (!tcp.has(Flags::ACK) || is_far(&self.senders[!from], tcp.ack));
        match () {
            _ if !is_foreign => Fit::Belongs,
            // Some stacks refuse a SYN with a reset whose numbers are zero.
            _ if tcp.has(Flags::RST) && self.handshake.is_syn_sent() => Fit::Belongs,
            _ if tcp.payload_len > 0 && self.strays_in_a_row + 1 >= STRAYS_OF_NEW_CONNECTION => {
                Fit::Supersedes
            }
            _ => Fit::Stray,
        }
    }

    /// Whether the numbers of `tcp` show it to be this connection's, where its VLAN or VNI does not.
    pub fn claims(&self, from: Side, tcp: &Tcp) -> bool {
        let is_near = |sender: &Sender, seq| {
            sender.isn().map(|_| (sender.board().offset(seq) - sender.board().front()).abs() <= NEAR / 4)
        };
        if tcp.has(Flags::SYN) {
            let answers = tcp.has(Flags::ACK) && self.handshake.isn_acked_by(!from, tcp.ack).is_some();
            return answers || self.senders[from].isn() == Some(tcp.seq);
        }
        let seq = is_near(&self.senders[from], tcp.seq);
        let ack = is_near(&self.senders[!from], tcp.ack).filter(|_| tcp.has(Flags::ACK));
        seq.or(ack).is_some() && seq != Some(false) && ack != Some(false)
    }

    fn fit_of_syn(&self, from: Side, tcp: &Tcp) -> Fit {
        let has_carried_data = self.senders.0.iter().any(|sender| sender.unique_bytes() > 0);
        let is_new_number = self.senders[from].isn().is_some_and(|isn| isn != tcp.seq);
        if !tcp.has(Flags::ACK) {
            let is_over = has_carried_data && (self.is_reset || self.is_closed());
            return if is_new_number || is_over { Fit::Supersedes } else { Fit::Belongs };
        }
        if !is_new_number {
            return Fit::Belongs;
        }
        // A server that keeps no state answers each copy of a SYN with another number (RFC 4987 section 3.6).
        let answers_same_syn = self.senders[!from].isn().is_none_or(|isn| tcp.ack.since(isn) == 1);
        match () {
            _ if !answers_same_syn || self.handshake.client().is_none() => Fit::Supersedes,
            _ if self.handshake.is_under_way() => Fit::Belongs,
            _ => Fit::Stray,
        }
    }

    /// A server that still holds these ports answers a SYN with an ACK of the old connection, and the client resets
    /// that (RFC 9293 section 3.5.1).
    fn is_from_time_wait(&self, from: Side, tcp: &Tcp) -> bool {
        let Some(client) = self.handshake.client() else { return false };
        let is_sent = |seq| (0..=MOST_SENT_BEFORE_ANSWER).contains(&self.senders[client].board().offset(seq));
        if from == client {
            tcp.has(Flags::RST) && !is_sent(tcp.seq)
        } else {
            tcp.has(Flags::ACK) && !tcp.has(Flags::RST) && !is_sent(tcp.ack)
        }
    }

    /// Takes a segment that does not belong, and gives its numbers relative to the connection's.
    pub fn on_stray(&mut self, from: Side, tcp: &Tcp) -> Verdict {
        self.strays_in_a_row = self.strays_in_a_row.saturating_add(1).min(STRAYS_OF_NEW_CONNECTION);
        self.handshake.on_other_answer(from);
        self.locate(from, tcp)
    }

    /// Whether all the data of `tcp` lies below the highest byte seen.
    pub fn has_passed(&self, from: Side, tcp: &Tcp) -> bool {
        let sender = &self.senders[from];
        tcp.payload_len > 0 && sender.board().offset(tcp.seq) + i64::from(tcp.payload_len) <= sender.snd_max()
    }

    /// Whether `tcp` sends or acknowledges something that no segment has before, and so can be a copy of none.
    #[inline]
    pub fn is_news(&self, from: Side, tcp: &Tcp) -> bool {
        let (own, peer) = (self.senders[from].board(), self.senders[!from].board());
        // The byte of a window probe is not counted as sent.
        let sends_more = || tcp.payload_len > 1 && own.offset(tcp.seq) >= own.snd_max();
        let acks_more = || peer.snd_una().is_some_and(|snd_una| peer.offset(tcp.ack) > snd_una);
        let is_plain =
            tcp.has(Flags::ACK) && !tcp.has(Flags::SYN | Flags::RST) && !self.handshake.is_under_way();
        is_plain && if tcp.payload_len > 0 { sends_more() } else { acks_more() }
    }
}
