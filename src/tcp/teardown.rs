//! Records how a connection ended: each side's FIN, the first reset, and whether a middlebox forged that reset.

use serde::{Deserialize, Serialize};

use super::{Arrival, Connection, SegmentVerdict};
use crate::base::units::{Moment, TimeDelta, Timestamp};
use crate::decode::tcp::Flags;
use crate::flow::{INITIAL_TTLS, Pair, Side};

/// On a shorter leg than this, scheduling delays are as large as the leg, so a quick reset proves nothing.
const MIN_LEG_TO_OUTRUN: TimeDelta = TimeDelta::millis(5);
/// Data that follows its sender's last by this long begins a new message.
const NEW_MESSAGE_GAP: TimeDelta = TimeDelta::secs(1);

/// A side's first FIN.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Fin {
    pub at: Moment,
    /// How much of the other direction its sender had received.
    pub ack: i64,
    /// It advertised a zero window.
    pub has_zero_window: bool,
    /// When the other side had last sent data, if all of that had been acknowledged.
    pub peer_silent_since: Option<Timestamp>,
}

/// What shows that a reset did not come from the host whose address it bears.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Forgery {
    /// It crossed another number of routers than that host's packets did. A route that changes just then fools this.
    Ttl { reset: u8, usual: u8 },
    /// It answered data in less than half of the round trip to that host.
    TooSoon { leg: TimeDelta },
}

/// A connection's first reset.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Reset {
    /// The side whose address it bears.
    pub from: Side,
    pub at: Moment,
    pub forgery: Option<Forgery>,
    /// Its sequence number, as an offset.
    pub seq: i64,
    /// A socket that closes gives its reset an ACK number. A reset for an unknown connection has none.
    pub ack: Option<i64>,
    /// The other side sent a reset too.
    pub is_mutual: bool,
}

/// What one side's packets have shown.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct SideState {
    /// The least and the greatest TTL of its packets other than resets.
    ttls: Option<(u8, u8)>,
    /// The payload length of its latest data.
    last_len: u32,
    /// The offset after the furthest data that was captured.
    data_end: i64,
    /// How long the connection had carried no data when its latest message began.
    idle_before_message: TimeDelta,
    fin: Option<Fin>,
}

/// Follows the end of one connection.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Teardown {
    sides: Pair<SideState>,
    reset: Option<Box<Reset>>,
}

/// How many routers a packet has crossed, if it left with one of the usual TTLs.
fn hops(ttl: u8) -> u8 {
    INITIAL_TTLS.into_iter().find(|&initial| ttl <= initial).map_or(0, |initial| initial - ttl)
}

impl Teardown {
    /// Notes the data in a segment. Call this before `tcp` has seen the segment.
    #[inline]
    pub(crate) fn before_segment(&mut self, arrival: &Arrival, tcp: &Connection) {
        let &Arrival { from, tcp: header, at, .. } = arrival;
        if header.payload_len == 0 || header.has(Flags::RST) {
            return;
        }
        let sender = tcp.sender(from);
        if sender.offset(header.seq) < sender.snd_max() {
            return;
        }
        let own = sender.last_data().map(|last| last.time);
        let peer = tcp.sender(!from).last_data().map(|last| last.time);
        let side = &mut self.sides[from];
        side.last_len = header.payload_len;
        if let Some(latest) = own.max(peer)
            && (peer > own || at.time - latest >= NEW_MESSAGE_GAP)
        {
            side.idle_before_message = at.time - latest;
        }
    }

    /// Notes a segment's TTL, FIN or reset, after `tcp` has given its verdict.
    #[inline]
    pub(crate) fn on_segment(&mut self, arrival: &Arrival, verdict: &SegmentVerdict, tcp: &Connection) {
        let &Arrival { from, ip, tcp: header, at, .. } = arrival;
        if header.has(Flags::RST) {
            return self.on_reset(arrival, verdict, tcp);
        }
        let peer_end = self.data_end(!from);
        let side = &mut self.sides[from];
        if verdict.has_data {
            side.data_end = side.data_end.max(verdict.start + i64::from(header.payload_len));
        }
        let (least, greatest) = side.ttls.unwrap_or((ip.ttl, ip.ttl));
        side.ttls = Some((least.min(ip.ttl), greatest.max(ip.ttl)));
        if header.has(Flags::FIN) && side.fin.is_none() {
            let peer = tcp.sender(!from);
            let peer_silent_since =
                peer.last_data().filter(|_| peer.snd_una() == Some(peer_end)).map(|last| last.time);
            let ack = verdict.ack.unwrap_or_default();
            side.fin = Some(Fin { at, ack, has_zero_window: header.window == 0, peer_silent_since });
        }
        if self.reset.is_some() && !tcp.is_reset() {
            // The reset refused only an earlier SYN.
            self.reset = None;
        }
    }

    #[cold]
    fn on_reset(&mut self, arrival: &Arrival, verdict: &SegmentVerdict, tcp: &Connection) {
        let &Arrival { from, at, .. } = arrival;
        if let Some(first) = &mut self.reset {
            first.is_mutual |= first.from != from;
            return;
        }
        let forgery = self.forged_ttl(from, arrival.ip.ttl).or_else(|| self.outran_host(from, at, tcp));
        let &SegmentVerdict { start: seq, ack, .. } = verdict;
        self.reset = Some(Box::new(Reset { from, at, forgery, seq, ack, is_mutual: false }));
    }

    /// Some stacks start their resets from another TTL than their data, so the hops are compared.
    fn forged_ttl(&self, from: Side, ttl: u8) -> Option<Forgery> {
        let (least, greatest) = self.sides[from].ttls?;
        let is_usual = (least..=greatest).contains(&ttl) || [least, greatest].map(hops).contains(&hops(ttl));
        (!is_usual).then_some(Forgery::Ttl { reset: ttl, usual: least })
    }

    /// Whether a reset came right behind a message that broke a long silence, sooner than its host could answer.
    /// That the host itself sent a reset at that very moment is too unlikely.
    fn outran_host(&self, from: Side, at: Moment, tcp: &Connection) -> Option<Forgery> {
        let leg = tcp.path().min_leg(from)?;
        let after = at.time - tcp.sender(!from).last_data()?.time;
        let is_reply = self.sides[!from].idle_before_message > leg * 100 && self.sides[from].fin.is_none();
        let is_one_segment = tcp.sender(!from).in_flight() == Some(self.sides[!from].last_len.into());
        let is_too_soon = leg >= MIN_LEG_TO_OUTRUN && after * 2 < leg;
        (is_reply && is_one_segment && is_too_soon).then_some(Forgery::TooSoon { leg })
    }

    /// Whether either side has sent a FIN or a reset.
    #[inline]
    pub(crate) fn has_begun(&self) -> bool {
        self.reset.is_some() || self.sides.0.iter().any(|side| side.fin.is_some())
    }

    pub(crate) fn fin(&self, from: Side) -> Option<Fin> {
        self.sides[from].fin
    }

    pub(crate) fn reset(&self) -> Option<Reset> {
        self.reset.as_deref().copied()
    }

    /// Whether the capture has any packet from `side`.
    pub(crate) fn has_heard_from(&self, side: Side) -> bool {
        self.sides[side].ttls.is_some() || self.reset().is_some_and(|reset| reset.from == side)
    }

    /// The offset after the furthest data from `side` that was captured. The SYN takes offset 0, so it is at least 1.
    pub(crate) fn data_end(&self, side: Side) -> i64 {
        self.sides[side].data_end.max(1)
    }

    /// The payload length of the latest new data from `side`.
    pub(crate) fn last_len(&self, side: Side) -> u32 {
        self.sides[side].last_len
    }

    /// How long the connection had carried no data when the latest message from `side` began.
    pub(crate) fn idle_before_message(&self, side: Side) -> TimeDelta {
        self.sides[side].idle_before_message
    }
}
