//! How a connection learns its initial sequence numbers, and what it takes from the handshake.

use serde::{Deserialize, Serialize};

use super::Connection;
use crate::base::units::{Moment, TimeDelta, Timestamp};
use crate::decode::tcp::{Flags, Tcp};
use crate::flow::{EventCount, Side};
use crate::tcp::ack::{AckTrigger, TimedAck};
use crate::tcp::handshake::HandshakeSamples;
use crate::tcp::loss::MIN_RTO;
use crate::tcp::{AnalysisFlags, Arrival, SegmentVerdict, Sender};

/// No stack retransmits a SYN this soon, so an identical SYN within this time is the network's duplicate.
const MIN_SYN_RETRY: TimeDelta = TimeDelta::millis(100);

/// The signs that a server did not take the ACK which completed the handshake.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct HalfOpen {
    /// The SYN-ACKs that it repeated after that ACK had passed.
    pub repeated_syn_acks: EventCount,
    pub last_syn_ack: Timestamp,
    /// The first retransmission of a FIN that a client sent before any data.
    pub repeated_fin: Option<Moment>,
}

impl Connection {
    /// Whether `side` is the server, and has sent nothing but its SYN-ACK.
    #[inline]
    pub(super) fn is_server_unheard(&self, side: Side) -> bool {
        !self.has_bare_ack_from(side)
            && self.senders[side].snd_max() <= 1
            && self.handshake.client() == Some(!side)
            && self.handshake.has_sent_syn(side)
    }

    /// Notes a SYN-ACK that comes after the handshake looked complete, unless it only crossed the client's ACK.
    fn on_repeated_syn_ack(&mut self, server: Side, at: Moment) {
        let Some(ack) = self.handshake.completed() else { return };
        let crossing_time = self.path.min_ack_leg(server).unwrap_or_default() + MIN_RTO;
        if self.is_server_unheard(server) && at.time - ack.time > crossing_time {
            let half_open = self.half_open.get_or_insert_default();
            half_open.repeated_syn_acks.add(1, [at.frame]);
            half_open.last_syn_ack = at.time;
        }
    }

    /// Notes a client's FIN to a server that has sent nothing but its SYN-ACK.
    #[cold]
    pub(super) fn on_fin_in_opening(&mut self, client: Side, at: Moment) {
        let sender = &self.senders[client];
        if sender.fin().is_some() && sender.unique_bytes() == 0 {
            self.half_open.get_or_insert_default().repeated_fin.get_or_insert(at);
        }
    }

    /// Sets the sequence numbers that the two directions' offsets count from, unless they are known.
    ///
    /// In a capture that starts in mid-stream, the first byte seen gets offset 1, as in Wireshark.
    #[inline]
    pub(super) fn learn_isns(&mut self, from: Side, tcp: &Tcp) {
        let is_syn = tcp.has(Flags::SYN);
        // A SYN with another ISN starts its direction afresh, since offsets from the old ISN mean nothing.
        if is_syn && self.senders[from].isn() != Some(tcp.seq) {
            self.senders[from] = Sender::default();
        }
        // Of several SYN-ACKs with different numbers, the one that the client acknowledges is the one that counts.
        if self.handshake.is_under_way()
            && tcp.has(Flags::ACK)
            && let Some(isn) = self.handshake.isn_acked_by(!from, tcp.ack)
            && self.senders[!from].isn() != Some(isn)
        {
            self.senders[!from] = Sender::default();
            self.senders[!from].learn_isn(isn);
            self.senders[!from].on_handshake(self.handshake.looks_like_linux(!from));
        }
        let own_isn = if is_syn { tcp.seq } else { tcp.seq.plus(-1) };
        self.senders[from].learn_isn(own_isn);
        if tcp.has(Flags::ACK) {
            self.senders[!from].learn_isn(tcp.ack.plus(-1));
        }
    }

    /// Handles a SYN, a SYN-ACK, or any segment that comes before the handshake is complete.
    #[inline(never)]
    pub(super) fn on_handshake_segment(&mut self, arrival: &Arrival, verdict: &mut SegmentVerdict) {
        let &Arrival { from, tcp, repeat_after, .. } = arrival;
        let samples = if tcp.has(Flags::SYN) {
            let is_repeated = self.handshake.has_sent_syn(from);
            if is_repeated && repeat_after.is_some_and(|elapsed| elapsed < MIN_SYN_RETRY) {
                verdict.flags |= AnalysisFlags::DUPLICATED;
                return;
            }
            verdict.flags.set(AnalysisFlags::RETRANSMISSION, is_repeated);
            if is_repeated {
                self.on_repeated_syn_ack(from, arrival.at);
            }
            self.on_syn(arrival)
        } else {
            let Some(ack) = verdict.ack else { return };
            let acks_only_syn = ack == 1;
            let follows_gap = verdict.start > self.senders[from].snd_max();
            self.handshake.on_ack(arrival, acks_only_syn, follows_gap)
        };
        self.on_handshake_samples(arrival, samples, verdict);
    }

    /// Records a SYN or a SYN-ACK, and tells both directions that the capture sees them from their start.
    fn on_syn(&mut self, arrival: &Arrival) -> HandshakeSamples {
        let samples = self.handshake.on_syn(arrival);
        for side in Side::BOTH {
            self.senders[side].on_handshake(self.handshake.looks_like_linux(side));
        }
        // A SYN-ACK shows that any reset before it refused only an earlier SYN.
        if arrival.tcp.has(Flags::ACK) {
            self.is_reset = false;
        }
        samples
    }

    /// Passes the handshake's times to the RTT estimator and to the segment's verdict.
    fn on_handshake_samples(
        &mut self,
        arrival: &Arrival,
        samples: HandshakeSamples,
        verdict: &mut SegmentVerdict,
    ) {
        if let Some(step) = samples.step {
            if step.is_unambiguous {
                let is_server = self.handshake.client() != Some(step.responder);
                self.path.on_handshake_step(step.responder, step.elapsed, is_server, arrival.at.time);
                if step.responder == arrival.from {
                    verdict.timed_ack = Some(TimedAck {
                        frame: step.start.frame,
                        elapsed: step.elapsed,
                        is_exact: true,
                        trigger: AckTrigger::Immediate,
                    });
                }
            } else {
                self.path.on_ambiguous_handshake_step(step.responder, step.elapsed);
            }
        }
        if let Some(bound) = samples.rtt_at_most {
            self.path.on_handshake_bound(bound);
        }
        verdict.round_trip = samples.rtt;
    }
}
