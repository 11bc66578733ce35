//! The three-way handshake: who opened the connection, what each side offered, and how far it got.
//!
//! This file records the SYNs and reads their options. `timing` measures the two steps.

mod timing;

use serde::{Deserialize, Serialize};
use thin_vec::ThinVec;

pub(super) use self::timing::HandshakeSamples;
use self::timing::HandshakeStep;
use super::segment::Arrival;
use super::sizes::OfferedMss;
use crate::base::units::{Moment, TimeDelta};
use crate::decode::tcp::{Flags, Seq};
use crate::flow::{Pair, Side};

/// The retransmitted SYNs or SYN-ACKs that are kept for each side. Linux gives up after seven SYNs by default.
const MAX_KEPT_RETRIES: usize = 16;
const LINUX_INITIAL_TTL: u8 = 64;

/// What a side offered in its latest SYN or SYN-ACK.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct SynOptions {
    mss: Option<u16>,
    window_shift: Option<u8>,
    sack_permitted: bool,
    /// It has any of the flags with which ECN is negotiated.
    offers_ecn: bool,
    /// A snap length cut the options short, so one that is absent may still have been offered.
    is_truncated: bool,
    looks_like_linux: bool,
}

impl SynOptions {
    fn of(arrival: &Arrival) -> SynOptions {
        let &Arrival { ip, tcp, .. } = arrival;
        let options = &tcp.options;
        // Of common stacks, only Linux puts the window scale last. Its SYN-ACK has IP id 0.
        let has_linux_ip_id = !tcp.has(Flags::ACK) || ip.id == 0;
        SynOptions {
            mss: options.mss.filter(|&mss| mss > 0),
            window_shift: options.window_shift,
            sack_permitted: options.sack_permitted,
            offers_ecn: tcp.has(Flags::ECE | Flags::CWR | Flags::AE),
            is_truncated: options.is_truncated,
            looks_like_linux: options.ends_with_window_scale
                && ip.ttl <= LINUX_INITIAL_TTL
                && has_linux_ip_id,
        }
    }
}

/// One transmission of a SYN or a SYN-ACK.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct SentSyn {
    at: Moment,
    isn: Seq,
    timestamp: Option<u32>,
}

/// What the capture shows of a connection's handshake. Any part of it may be missing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Handshake {
    client: Option<Side>,
    options: Pair<Option<SynOptions>>,
    /// Each side's first SYN or SYN-ACK. It is kept apart from the retries so that most handshakes allocate nothing.
    first_syns: Pair<Option<SentSyn>>,
    retries: Pair<ThinVec<SentSyn>>,
    /// From the SYN to the SYN-ACK that answered it.
    server_step: Option<HandshakeStep>,
    completed: Option<Moment>,
    refused: Option<Moment>,
    rtt: Option<TimeDelta>,
    /// How many SYNs drew a reset or an old connection's ACK, and so cannot be the one that a SYN-ACK answers.
    rejected_syns: u8,
}

impl Handshake {
    /// The side that opened the connection, if a SYN or SYN-ACK was seen.
    pub(crate) fn client(&self) -> Option<Side> {
        self.client
    }

    /// The client's first ACK or, if that came too late to be the handshake's own, the SYN-ACK that it acknowledges.
    pub(crate) fn completed(&self) -> Option<Moment> {
        self.completed
    }

    /// The first reset that answered a SYN, unless a SYN-ACK followed it.
    pub(crate) fn refused(&self) -> Option<Moment> {
        self.refused
    }

    /// The time from the SYN that was answered to the client's ACK, less any wait for a retransmitted SYN-ACK.
    pub(crate) fn rtt(&self) -> Option<TimeDelta> {
        self.rtt
    }

    /// When `side` sent each of its SYNs or SYN-ACKs.
    pub(crate) fn syn_moments(&self, side: Side) -> impl Iterator<Item = Moment> {
        self.syns_from(side).map(|syn| syn.at)
    }

    fn syns_from(&self, side: Side) -> impl DoubleEndedIterator<Item = &SentSyn> {
        self.first_syns[side].iter().chain(&self.retries[side])
    }

    /// The client's first SYN.
    pub(crate) fn first_syn(&self) -> Option<Moment> {
        self.first_syns[self.client?].map(|syn| syn.at)
    }

    /// Whether a SYN drew a reset or an old connection's ACK.
    pub(crate) fn was_syn_rejected(&self) -> bool {
        self.rejected_syns > 0
    }

    /// Whether `side` has sent a SYN or a SYN-ACK.
    pub(super) fn has_sent_syn(&self, side: Side) -> bool {
        self.first_syns[side].is_some()
    }

    /// Whether a SYN or SYN-ACK was seen, and the client has yet to acknowledge anything.
    #[inline]
    pub(crate) fn is_under_way(&self) -> bool {
        self.client.is_some() && self.completed.is_none()
    }

    /// Whether the client has sent a SYN and has had no SYN-ACK, which is RFC 9293's SYN-SENT state.
    pub(super) fn is_syn_sent(&self) -> bool {
        self.client.is_some_and(|client| self.completed.is_none() && !self.has_sent_syn(!client))
    }

    /// The initial sequence number that `ack` acknowledges, among those that `side` has sent.
    pub(super) fn isn_acked_by(&self, side: Side, ack: Seq) -> Option<Seq> {
        self.syns_from(side).map(|syn| syn.isn).find(|&isn| ack.since(isn) == 1)
    }

    /// The scale of the windows that `side` advertises, as a shift; `None` if the capture does not show it.
    ///
    /// Windows are scaled only if both sides offer the option (RFC 7323 section 2.2).
    #[inline]
    pub(crate) fn window_shift(&self, side: Side) -> Option<u8> {
        let has_declined = |options: &SynOptions| options.window_shift.is_none() && !options.is_truncated;
        if self.options.0.iter().flatten().any(has_declined) {
            return Some(0);
        }
        self.options[side]?.window_shift
    }

    /// Whether the SYN-ACK permits SACK, which it does only if the SYN did too.
    #[inline]
    pub(crate) fn agreed_on_sack(&self) -> bool {
        let Some(client) = self.client else { return false };
        self.options[!client].is_some_and(|options| options.sack_permitted)
    }

    /// Whether either side's SYN or SYN-ACK shows that the connection does not use ECN.
    pub(super) fn has_declined_ecn(&self) -> bool {
        self.options.0.iter().flatten().any(|options| !options.offers_ecn)
    }

    /// The two MSS options, as `sender` sees them.
    #[inline]
    pub(super) fn offered_mss(&self, sender: Side) -> OfferedMss {
        let offered_by = |side: Side| self.options[side].and_then(|options| options.mss);
        OfferedMss { own: offered_by(sender), peer: offered_by(!sender) }
    }

    /// Whether `side`'s SYN or SYN-ACK looked like Linux's. A middlebox that rewrites options can hide that.
    ///
    /// It matters because Linux keeps an IP id counter for each connection, and reports duplicates with D-SACKs.
    pub(super) fn looks_like_linux(&self, side: Side) -> bool {
        self.options[side].is_some_and(|options| options.looks_like_linux)
    }

    /// Records a SYN or a SYN-ACK, and returns what it measures.
    pub(super) fn on_syn(&mut self, arrival: &Arrival) -> HandshakeSamples {
        let &Arrival { from, tcp, at, .. } = arrival;
        self.options[from] = Some(SynOptions::of(arrival));
        let client = *self.client.get_or_insert(if tcp.has(Flags::ACK) { !from } else { from });
        let timestamp = tcp.options.timestamps.map(|timestamps| timestamps.value);
        let syn = SentSyn { at, isn: tcp.seq, timestamp };
        if self.has_sent_syn(from) {
            if self.completed.is_none() && self.retries[from].len() < MAX_KEPT_RETRIES {
                self.retries[from].push(syn);
            }
            return HandshakeSamples::default();
        }
        self.first_syns[from] = Some(syn);
        self.time_first_syn(arrival, client)
    }

    /// Notes a reset, which refuses the connection if it answers a SYN.
    pub(super) fn on_reset(&mut self, from: Side, at: Moment) {
        if self.is_awaiting_syn_ack_from(from) {
            self.refused.get_or_insert(at);
        }
        self.on_rejection(from);
    }

    /// Notes that `from` has sent a reset or a stray segment, which may be its answer to the SYNs so far.
    pub(super) fn on_rejection(&mut self, from: Side) {
        if self.is_awaiting_syn_ack_from(from) {
            self.rejected_syns = self.syns_from(!from).count() as u8;
        }
    }

    fn is_awaiting_syn_ack_from(&self, side: Side) -> bool {
        self.client == Some(!side) && self.is_syn_sent()
    }
}
