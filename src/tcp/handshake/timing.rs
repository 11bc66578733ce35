//! Times the handshake's two steps: from the SYN to the SYN-ACK, and from the SYN-ACK to the client's ACK.
//!
//! The first step is the leg to the server, and the second is the leg to the client.

use serde::{Deserialize, Serialize};

use super::Handshake;
use crate::base::units::{Moment, TimeDelta};
use crate::decode::tcp::{Flags, Tcp};
use crate::flow::Side;
use crate::tcp::segment::Arrival;

/// If one step took this many times as long as the other, the shorter adds too little to matter, whatever it waited
/// for.
const NEGLIGIBLE_STEP_RATIO: i64 = 8;
/// A server that waits this long for the ACK has retransmitted its SYN-ACK. RFC 6298 section 2.1 asks for 1 s, and its
/// predecessor for 3 s.
const MAX_INITIAL_RTO: TimeDelta = TimeDelta::secs(3);

/// The time from a SYN or SYN-ACK to the segment that answered it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(in crate::tcp) struct HandshakeStep {
    /// The host that answered.
    pub responder: Side,
    /// The SYN or SYN-ACK that was answered.
    pub start: Moment,
    pub elapsed: TimeDelta,
    /// No other transmission of it could be the one that was answered (Karn's rule).
    pub is_unambiguous: bool,
}

/// What one segment of the handshake measured.
#[derive(Default)]
pub(in crate::tcp) struct HandshakeSamples {
    /// The step that it completed.
    pub step: Option<HandshakeStep>,
    /// A sample of the whole RTT.
    pub rtt: Option<TimeDelta>,
    /// An upper bound on the whole RTT.
    pub rtt_at_most: Option<TimeDelta>,
}

fn is_bare(tcp: &Tcp) -> bool {
    tcp.payload_len == 0 && !tcp.has(Flags::FIN)
}

impl Handshake {
    /// Times `reply` from the other side's SYN or SYN-ACK: the one whose timestamp it echoes, or else the last.
    fn time_reply(&self, reply: &Arrival) -> Option<HandshakeStep> {
        let initiator = !reply.from;
        let (start, is_unambiguous) = match self.only_echoed_syn(reply) {
            Some(start) => (start, true),
            None => {
                // The last try is the only candidate if each one before it was rejected. There are as many of those as
                // there are retries.
                let rejected = if self.client == Some(initiator) { self.rejected_syns.into() } else { 0 };
                let is_only_candidate = self.retries[initiator].len() <= rejected;
                (self.syns_from(initiator).next_back()?.at, is_only_candidate)
            }
        };
        let elapsed = reply.at.time - start.time;
        (elapsed >= TimeDelta::ZERO).then_some(HandshakeStep {
            responder: reply.from,
            start,
            elapsed,
            is_unambiguous,
        })
    }

    /// The SYN or SYN-ACK whose timestamp `reply` echoes, if exactly one has that timestamp.
    fn only_echoed_syn(&self, reply: &Arrival) -> Option<Moment> {
        let echo = reply.tcp.options.timestamps?.echo;
        let mut echoed = self.syns_from(!reply.from).filter(|syn| syn.timestamp == Some(echo));
        let first = echoed.next()?;
        echoed.next().is_none().then_some(first.at)
    }

    /// Measures the server's step when `arrival`, a side's first SYN or SYN-ACK, completes the pair.
    pub(super) fn time_first_syn(&mut self, arrival: &Arrival, client: Side) -> HandshakeSamples {
        let &Arrival { from, tcp, at, .. } = arrival;
        if from != client && tcp.has(Flags::ACK) {
            self.server_step = self.time_reply(arrival);
            self.refused = None;
        } else if from == client
            && self.completed.is_none()
            && let Some(syn_ack) = self.first_syns[!client]
        {
            // Two queues of a network card, or the two ports of a tap, can store the SYN-ACK ahead of its SYN.
            let elapsed = syn_ack.at.time - at.time;
            let step = HandshakeStep { responder: !client, start: at, elapsed, is_unambiguous: true };
            self.server_step = (elapsed >= TimeDelta::ZERO).then_some(step);
        } else {
            return HandshakeSamples::default();
        }
        HandshakeSamples { step: self.server_step, ..HandshakeSamples::default() }
    }

    /// Handles an ACK that comes while the handshake is under way. The client's first one completes it.
    ///
    /// That may not be the handshake's own ACK, if the capture missed it. `acks_only_syn` means that it acknowledges
    /// nothing beyond the SYN-ACK, and `follows_gap` that earlier data from the client is missing.
    pub(in crate::tcp) fn on_ack(
        &mut self,
        arrival: &Arrival,
        acks_only_syn: bool,
        follows_gap: bool,
    ) -> HandshakeSamples {
        let &Arrival { from, tcp, at, .. } = arrival;
        if self.client != Some(from) {
            return HandshakeSamples::default();
        }
        self.completed = Some(at);
        let looks_like_handshake_ack = acks_only_syn && !follows_gap && is_bare(tcp);
        let (Some(syn), Some(client_step)) = (self.first_syn(), self.time_reply(arrival)) else {
            return self.time_incomplete_handshake(arrival, looks_like_handshake_ack);
        };
        let Some(server_step) = self.server_step.or_else(|| instant_server_step(syn, client_step)) else {
            return HandshakeSamples::default();
        };
        let since_first_syn = at.time - syn.time;
        let rtt_at_most = (since_first_syn > TimeDelta::ZERO).then_some(since_first_syn);

        // Data, a FIN or a very late ACK may have waited for the application. It will do only if it came so quickly
        // that any such wait is negligible.
        let is_late = client_step.elapsed >= MAX_INITIAL_RTO;
        let is_negligible =
            acks_only_syn && client_step.elapsed * NEGLIGIBLE_STEP_RATIO < server_step.elapsed;
        let is_usable = (looks_like_handshake_ack && !is_late) || is_negligible;
        if !is_usable {
            if is_late {
                self.completed = Some(client_step.start);
            }
            return HandshakeSamples { rtt_at_most, ..HandshakeSamples::default() };
        }
        let rtt = server_step.elapsed + client_step.elapsed;
        self.rtt = Some(rtt);
        let is_unambiguous = server_step.is_unambiguous && client_step.is_unambiguous;
        HandshakeSamples { step: Some(client_step), rtt: is_unambiguous.then_some(rtt), rtt_at_most }
    }

    /// Measures what it can from the client's first ACK, when the capture lacks the SYN or the SYN-ACK.
    fn time_incomplete_handshake(
        &mut self,
        arrival: &Arrival,
        looks_like_handshake_ack: bool,
    ) -> HandshakeSamples {
        let client = arrival.from;
        let mut samples = HandshakeSamples::default();
        if self.has_sent_syn(!client) {
            if looks_like_handshake_ack {
                samples.step = self.time_reply(arrival).filter(|step| step.elapsed < MAX_INITIAL_RTO);
            }
            return samples;
        }
        // Without the SYN-ACK, the client's ACK still passes one whole round trip after its SYN.
        let time_since = |syn: Moment| {
            let elapsed = arrival.at.time - syn.time;
            (elapsed >= TimeDelta::ZERO).then_some(elapsed)
        };
        if looks_like_handshake_ack {
            let last_syn = self.syn_moments(client).last();
            self.rtt = last_syn.and_then(time_since).filter(|&rtt| rtt < MAX_INITIAL_RTO);
        }
        if self.retries[client].is_empty() {
            samples.rtt = self.rtt;
        }
        samples.rtt_at_most = self.first_syn().and_then(time_since);
        samples
    }
}

/// A server's step of no time, for a `syn` that the capture stamped just after its own SYN-ACK.
///
/// The two passed at practically the same moment if the client's step took far longer than they are apart.
fn instant_server_step(syn: Moment, client_step: HandshakeStep) -> Option<HandshakeStep> {
    let apart = syn.time - client_step.start.time;
    (apart * NEGLIGIBLE_STEP_RATIO < client_step.elapsed).then_some(HandshakeStep {
        responder: !client_step.responder,
        start: syn,
        elapsed: TimeDelta::ZERO,
        is_unambiguous: true,
    })
}
