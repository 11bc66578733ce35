//! Follows a TCP connection and gives a verdict on each segment.
//!
//! It needs no handshake, no second direction and no particular capture point. A verdict that later packets
//! overturn is corrected with a [`Revision`].

mod acks;
mod black_hole;
mod data;
mod handshake;
mod holes;
mod marks;
mod order;
mod path;
mod resends;
mod sender;
mod sizes;
mod tally;
mod unseen;

pub use acks::Timed;
pub use black_hole::Stuck;
pub use handshake::Handshake;
pub use marks::{Marks, Revision};
pub use path::Path;
pub use sender::Sender;
pub use tally::{Events, Trouble};

use self::acks::Ack;
use self::data::Piece;
use self::order::Postmark;
use super::{Pair, Side};
use crate::decode::Ip;
use crate::decode::tcp::{Flags, Seq, Tcp};
use crate::units::{FrameNo, Moment, Span, Timestamp};

/// What a segment meant.
#[derive(Clone, Copy, Debug, Default)]
pub struct Verdict {
    pub marks: Marks,
    /// The offset of its first byte of data.
    pub start: i64,
    /// Whether its payload belongs to the stream, as a keep-alive's or a reset's does not.
    pub has_data: bool,
    /// The offset that it acknowledges in the other direction.
    pub ack: Option<i64>,
    /// Which duplicate it is, and of which frame's ACK.
    pub duplicate_ack: Option<(u32, FrameNo)>,
    pub timed: Option<Timed>,
    /// A sample of the whole path's round trip.
    pub round_trip: Option<Span>,
}

/// What a side last sent, and the windows it has offered.
#[derive(Clone, Copy, Debug, Default)]
pub struct Voice {
    last: Option<Spoken>,
    duplicates: u32,
    /// The peer's `next` when this side last spoke.
    heard_to: i64,
    last_time: Option<Timestamp>,
    /// The smallest and largest, in bytes, where the scale is known.
    pub windows: Option<(u32, u32)>,
    pub ttl: u8,
    uses_sack: bool,
}

#[derive(Clone, Copy, Debug)]
struct Spoken {
    ack: Seq,
    window: u16,
    marks: Marks,
    /// The first frame with this ACK number.
    frame: FrameNo,
}

#[derive(Clone, Debug, Default)]
pub struct Connection {
    pub handshake: Handshake,
    pub senders: Pair<Sender>,
    pub voices: Pair<Voice>,
    pub path: Path,
    pub reset: Option<(Side, Moment)>,
}

impl Connection {
    /// Whether `tcp` opens another connection between the same ports.
    #[inline]
    pub fn is_superseded_by(&self, from: Side, tcp: &Tcp) -> bool {
        if !tcp.has(Flags::SYN) {
            return false;
        }
        let carried_data = self.senders.0.iter().any(|sender| sender.unique_bytes > 0);
        let is_new_number = self.senders[from].base.is_some_and(|base| base != tcp.seq);
        if !tcp.has(Flags::ACK) {
            return is_new_number || (carried_data && self.has_ended());
        }
        // A server that kept no state answers a resent SYN with a new number.
        let answers_same_syn = self.senders[!from].base.is_none_or(|base| tcp.ack.since(base) == 1);
        is_new_number && (carried_data || !answers_same_syn)
    }

    /// Gives back the room of queues that have emptied.
    pub fn shrink(&mut self) {
        self.senders.0.iter_mut().for_each(|sender| sender.flight.shrink_to_fit());
    }

    pub fn has_ended(&self) -> bool {
        self.reset.is_some() || self.senders.0.iter().all(|sender| sender.fin.is_some())
    }

    #[inline]
    pub fn observe(
        &mut self,
        from: Side,
        (ip, tcp): (&Ip, &Tcp),
        at: Moment,
        repeat_after: Option<Span>,
        revisions: &mut Vec<Revision>,
    ) -> Verdict {
        self.anchor(from, tcp, ip);
        let start = self.senders[from].offset(tcp.seq) + i64::from(tcp.has(Flags::SYN));
        let ack = tcp.has(Flags::ACK).then(|| self.senders[!from].offset(tcp.ack));
        let mut verdict = Verdict { start, ack, ..Verdict::default() };
        if tcp.has(Flags::RST) {
            self.handshake.note_reset(from, at);
            self.reset.get_or_insert((from, at));
            return verdict;
        }
        if tcp.has(Flags::SYN) || !self.handshake.is_settled() {
            self.shake_hands(from, tcp, at, repeat_after, &mut verdict);
        }
        if let Some(stamps) = tcp.options.stamps.filter(|_| ack.is_some()) {
            let is_bare_ack = tcp.payload_len == 0 && !tcp.has(Flags::SYN | Flags::FIN);
            self.path.note_stamps(from, stamps, is_bare_ack, self.senders[from].sizes.was_last_full, at.time);
        }
        self.take_data(from, (ip, tcp), at, repeat_after, &mut verdict, revisions);
        if let Some(offset) = ack {
            self.take_ack(from, tcp, offset, at, &mut verdict, revisions);
        }
        if let Some(sample) = verdict.round_trip {
            self.path.note_round_trip(sample);
        }
        verdict
    }

    /// Fixes where each direction's offsets count from. In mid-stream the first byte seen is 1, as in Wireshark.
    #[inline]
    fn anchor(&mut self, from: Side, tcp: &Tcp, ip: &Ip) {
        let (own, peer) = self.senders.split(from);
        let is_syn = tcp.has(Flags::SYN);
        if is_syn && own.base != Some(tcp.seq) {
            *own = Sender::default();
        }
        own.base.get_or_insert(tcp.seq.plus(i64::from(is_syn) - 1));
        if tcp.has(Flags::ACK) {
            peer.base.get_or_insert(tcp.ack.plus(-1));
        }
        if is_syn {
            own.ids.is_linux_server = tcp.has(Flags::ACK) && ip.id == 0 && ip.src.is_ipv4();
            // The answer to a SYN starts the other stream too, whether or not it is captured.
            for sender in [own, peer].into_iter().filter(|sender| sender.floor.is_none()) {
                (sender.floor, sender.next, sender.delivered) = (Some(1), 1, 1);
            }
            self.reset = self.reset.filter(|_| !tcp.has(Flags::ACK));
        }
        self.voices[from].ttl = ip.ttl;
    }

    fn shake_hands(
        &mut self,
        from: Side,
        tcp: &Tcp,
        at: Moment,
        repeat_after: Option<Span>,
        verdict: &mut Verdict,
    ) {
        let step = if !tcp.has(Flags::SYN) {
            let Some(ack) = verdict.ack else { return };
            self.handshake.note_ack(from, tcp, ack == 1, verdict.start > self.senders[from].next, at)
        } else if repeat_after.is_some_and(|after| after < Span::millis(100)) {
            // No stack resends a SYN this soon.
            verdict.marks |= Marks::DUPLICATED;
            return;
        } else {
            let (is_retry, step) = self.handshake.note_syn(from, tcp, at);
            verdict.marks.set(Marks::RETRANSMISSION, is_retry);
            step
        };
        if let Some(leg) = step.leg.filter(|leg| leg.is_certain) {
            self.path.note_leg(from, leg.after);
            verdict.timed = Some(Timed { frame: leg.to.frame, after: leg.after, is_exact: true });
        }
        verdict.round_trip = step.round_trip;
    }

    /// Recognises segments that ask for an ACK and carry nothing of the stream.
    #[inline]
    fn probe_kind(&self, from: Side, tcp: &Tcp, start: i64) -> Option<Marks> {
        let own = &self.senders[from];
        if tcp.payload_len > 1 || tcp.has(Flags::SYN | Flags::FIN) {
            return None;
        }
        let next = if own.floor.is_some() { own.next } else { own.acked? };
        let is_idle = own.acked.is_none_or(|acked| acked >= next);
        match (next - start, tcp.payload_len, own.is_window_closed()) {
            (0, 1, true) | (1, 0, true) => Some(Marks::WINDOW_PROBE),
            (1, 0, _) if own.fin.is_none() => Some(Marks::KEEP_ALIVE),
            (1, 1, _) if is_idle => Some(Marks::KEEP_ALIVE),
            _ => None,
        }
    }

    #[inline]
    fn take_data(
        &mut self,
        from: Side,
        (ip, tcp): (&Ip, &Tcp),
        at: Moment,
        repeat_after: Option<Span>,
        verdict: &mut Verdict,
        revisions: &mut Vec<Revision>,
    ) {
        let probe = self.probe_kind(from, tcp, verdict.start);
        let (own, peer) = self.senders.split(from);
        let voice = &mut self.voices[from];
        let owes_no_ack = std::mem::replace(&mut voice.heard_to, peer.next) == peer.next;
        let silence = voice.last_time.replace(at.time).map(|last| at.time - last);
        if let Some(probe) = probe {
            own.ids.observe(ip.id, 1);
            verdict.marks |= probe;
            if probe == Marks::WINDOW_PROBE && tcp.payload_len == 1 {
                (own.repair().probe_byte, verdict.has_data) = (true, true);
            }
            return;
        }
        let (len, offers) = (tcp.payload_len, &self.handshake.offers);
        let segments =
            if len > 0 { own.sizes.observe(tcp, ip, offers[from], offers[!from], at.frame) } else { 1 };
        let data_end = verdict.start + i64::from(len);
        let piece = Piece {
            from,
            start: verdict.start,
            end: data_end + i64::from(tcp.has(Flags::FIN)),
            data_len: len,
            at,
            postmark: Postmark { ip_id: ip.id, stamps: tcp.options.stamps },
            repeat_after,
            skipped_ids: own.ids.observe(ip.id, segments),
            // Windows, which starts from a TTL of 128, may share one counter among connections.
            owes_no_ack: owes_no_ack && ip.ttl <= 64,
            silence,
            path: &self.path,
        };
        if tcp.has(Flags::FIN) {
            own.fin = Some(data_end);
        }
        if !tcp.has(Flags::SYN) || own.next == piece.start {
            verdict.marks |= own.place(&piece, revisions);
        }
        if tcp.has(Flags::SYN) {
            // A server may decline the data of a Fast Open SYN, and its resend is then no loss.
            own.flight.iter_mut().for_each(|sent| sent.overran = true);
        }
        if len == 0 {
            return;
        }
        verdict.has_data = true;
        verdict.marks.set(Marks::OFFLOADED, segments > 1);
        verdict.marks.set(Marks::WINDOW_FULL, own.window_edge == Some(data_end));
        own.first_data.get_or_insert(at.time);
        if !verdict.marks.intersects(Marks::NEEDLESS | Marks::DUPLICATED) {
            own.note_release(&piece);
            own.last_data = Some(at);
        }
        if let Some(repair) = &mut peer.repair {
            repair.delayed_ack = None;
        }
    }

    /// Names a segment that has no data by how it differs from the one before it.
    #[inline]
    fn judge_bare_ack(&self, from: Side, tcp: &Tcp) -> Marks {
        let Some(last) = self.voices[from].last.filter(|last| last.ack == tcp.ack) else {
            return Marks::empty();
        };
        let provoked_by = self.voices[!from].last.map_or(Marks::empty(), |last| last.marks);
        let has_sack = tcp.options.has_sack();
        match () {
            _ if tcp.window != last.window && !has_sack && tcp.window != 0 => Marks::WINDOW_UPDATE,
            _ if provoked_by.contains(Marks::WINDOW_PROBE) => Marks::WINDOW_PROBE_ACK,
            _ if provoked_by.contains(Marks::KEEP_ALIVE) => Marks::KEEP_ALIVE_ACK,
            _ if tcp.window != 0 => Marks::DUPLICATE_ACK,
            _ => Marks::empty(),
        }
    }

    #[inline]
    fn take_ack(
        &mut self,
        from: Side,
        tcp: &Tcp,
        offset: i64,
        at: Moment,
        verdict: &mut Verdict,
        revisions: &mut Vec<Revision>,
    ) {
        let is_control = tcp.has(Flags::SYN | Flags::FIN);
        if tcp.payload_len == 0
            && !is_control
            && !verdict.marks.intersects(Marks::KEEP_ALIVE | Marks::WINDOW_PROBE)
        {
            verdict.marks |= self.judge_bare_ack(from, tcp);
        }
        verdict.marks.set(Marks::ZERO_WINDOW, tcp.window == 0 && !is_control);

        let is_duplicate = verdict.marks.contains(Marks::DUPLICATE_ACK);
        let voice = &mut self.voices[from];
        let same_ack = voice.last.filter(|last| last.ack == tcp.ack);
        let frame = same_ack.map_or(at.frame, |last| last.frame);
        voice.duplicates =
            if same_ack.is_some() { voice.duplicates.saturating_add(is_duplicate.into()) } else { 0 };
        verdict.duplicate_ack = is_duplicate.then_some((voice.duplicates, frame));
        voice.last = Some(Spoken { ack: tcp.ack, window: tcp.window, marks: verdict.marks, frame });
        voice.uses_sack |= tcp.options.has_sack();
        let shift = if tcp.has(Flags::SYN) { Some(0) } else { self.handshake.window_shift(from) };
        let window = shift.map(|shift| u32::from(tcp.window) << shift);
        if let Some(window) = window {
            voice.windows = Some(
                voice.windows.map_or((window, window), |(low, high)| (low.min(window), high.max(window))),
            );
        }

        let uses_sack = voice.uses_sack || self.handshake.agreed(|offer| offer.sack) == Some(true);
        let peer = &mut self.senders[!from];
        if Some(offset) >= peer.acked {
            let is_closed = verdict.marks.contains(Marks::ZERO_WINDOW) && peer.fin.is_none();
            peer.note_window(window.map(|window| offset + i64::from(window)), is_closed, at);
        }
        let is_duplicate = is_duplicate && !peer.is_all_acked();
        let ack = Ack { from, offset, tcp, at, is_duplicate, uses_sack, path: &self.path };
        if let Some(timed) = peer.acknowledge(&ack, &mut verdict.marks, revisions) {
            self.path.note_leg(from, timed.after);
            verdict.timed = Some(timed);
            let other_leg =
                self.path.leg_now(!from, at.time).or_else(|| self.is_beside(!from).then_some(Span::ZERO));
            let own_leg = self.path.leg(from).unwrap_or_default();
            // Without timestamps the other leg is an old reading, which makes no new sample if it is most of the path.
            let other_leg = other_leg
                .filter(|&other| tcp.options.stamps.is_some() || other <= own_leg.max(Span::micros(50)) * 4);
            verdict.round_trip = verdict.round_trip.or(other_leg.map(|other| other + timed.after));
        }
    }

    /// Whether `host`'s packets have crossed no router while its peer's have, so that its leg is next to nothing.
    fn is_beside(&self, host: Side) -> bool {
        let is_fresh = |side: Side| matches!(self.voices[side].ttl, 64 | 128 | 255);
        is_fresh(host) && !is_fresh(!host)
    }
}
