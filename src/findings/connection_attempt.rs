//! The start of a flow that did not open cleanly, as the rules about reaching a server see it.

use std::sync::LazyLock;

use super::case::Case;
use super::{Figures, FindingKind, Severity};
use crate::base::units::{FrameNo, Moment, Period, TimeDelta};
use crate::flow::Bounce;
use crate::flow::TimeSpan;
use crate::metrics::flow::{ConnectionState, FlowEvents, FlowRecord};
use crate::tcp::StalledOpening;

/// A delay that is this many times shorter than the handshake's round trip is lost in its jitter.
const NEGLIGIBLE_RTT_TO_DELAY_RATIO: i64 = 10;

/// The events of a flow that has none.
static NO_EVENTS: LazyLock<FlowEvents> = LazyLock::new(FlowEvents::default);

/// A client's attempt to reach a server over TCP or UDP.
pub(super) struct ConnectionAttempt<'a> {
    pub flow: &'a FlowRecord,
    pub events: &'a FlowEvents,
    /// The ICMP error that came back in place of any packet from the server.
    pub rejection: Option<Bounce>,
    /// The client's wait for the server to take the connection up, after a handshake that looked complete.
    pub opening: Option<&'a StalledOpening>,
}

impl<'a> ConnectionAttempt<'a> {
    /// `None` for a flow in which nothing unusual happened, and for a traceroute probe, which is meant to fail.
    #[inline]
    pub(crate) fn of(flow: &'a FlowRecord) -> Option<ConnectionAttempt<'a>> {
        let opening = flow.client_to_server.drop_causes().and_then(|causes| causes.opening.as_ref());
        let events = match flow.events.as_deref() {
            Some(events) => events,
            None if opening.is_some() => &NO_EVENTS,
            None => return None,
        };
        if events.is_probe {
            return None;
        }
        let bounces = events.obstacles.as_ref().and_then(|obstacles| obstacles.bounces.as_ref());
        let rejection = bounces
            .filter(|bounces| bounces.about_client && flow.server_to_client.volume.packets == 0)
            .map(|bounces| bounces.latest);
        Some(ConnectionAttempt { flow, events, rejection, opening })
    }

    /// The frames of the handshake, and any ICMP rejection with the packet that drew it.
    pub(crate) fn frames(&self) -> Vec<FrameNo> {
        let handshake =
            self.events.syns.iter().chain(&self.events.syn_acks).chain(&self.events.handshake_end);
        let mut frames: Vec<FrameNo> = handshake.map(|moment| moment.frame).collect();
        if let Some(error) = self.rejection {
            frames.extend([self.flow.first_frame, error.at.frame]);
        }
        if let Some(opening) = self.opening {
            frames.extend(opening.data.segments.frames.iter().chain(&opening.repeated_syn_acks.frames));
            frames.extend(opening.repeated_fin);
        }
        frames
    }

    /// A case in this flow, which is grouped with others at the same server.
    pub(crate) fn case<'f>(&self, kind: &'static FindingKind, frames: &'f [FrameNo]) -> Case<'f> {
        Case::in_flow(kind, self.flow, frames)
    }

    /// The time from the first SYN to the last, if the SYN was retransmitted.
    pub(crate) fn syn_retry_time(&self) -> Option<TimeDelta> {
        retry_time(&self.events.syns)
    }

    /// The time from the first SYN-ACK to the last, if the SYN-ACK was retransmitted.
    pub(crate) fn syn_ack_retry_time(&self) -> Option<TimeDelta> {
        retry_time(&self.events.syn_acks)
    }

    /// Whether the client sent a SYN, and nothing at all came back.
    pub(crate) fn is_unanswered(&self) -> bool {
        self.flow.state == Some(ConnectionState::Unanswered) && !self.events.syns.is_empty()
    }

    /// Whether the client went on repeating its SYN after a SYN-ACK had passed, and so did not get that.
    pub(crate) fn missed_syn_ack(&self) -> bool {
        let Some(syn_ack) = self.events.syn_acks.first() else { return false };
        self.events.syns.iter().skip(1).any(|syn| syn.time > syn_ack.time)
    }

    /// How many SYNs had to be repeated, or were the last, because nothing had answered them.
    pub(crate) fn ignored_syns(&self) -> u64 {
        let syns = &self.events.syns;
        if self.events.was_syn_rejected {
            return 0;
        }
        match self.events.syn_acks.first() {
            Some(syn_ack) => syns.iter().skip(1).filter(|retry| retry.time <= syn_ack.time).count() as u64,
            None if self.is_unanswered() => syns.len() as u64,
            // The handshake ended, so the capture lacks the server's packets.
            None => 0,
        }
    }

    /// Whether the connection never became usable.
    pub(crate) fn has_failed(&self) -> bool {
        match self.opening {
            Some(opening) => !opening.was_accepted,
            None => self.is_unanswered() || (self.missed_syn_ack() && self.events.handshake_end.is_none()),
        }
    }

    /// The time that retransmitted SYNs or SYN-ACKs added to the handshake, unless it is negligible.
    pub(crate) fn handshake_delay(&self) -> Option<TimeDelta> {
        let Some(handshake_end) = self.events.handshake_end else {
            return self.syn_retry_time().filter(|_| self.has_failed());
        };
        let handshake_rtt = self.flow.handshake_rtt;
        let mut delay = self.syn_retry_time().max(self.syn_ack_retry_time())?;
        // On a path slower than the first timeout, the SYN is retransmitted while its answer is on the way. That costs
        // nothing, so the delay is at most what the handshake took beyond one round trip.
        if let Some(first_syn) = self.events.syns.first()
            && let Some(rtt) = handshake_rtt
        {
            let handshake_time = handshake_end.time - first_syn.time;
            delay = delay.min(handshake_time - rtt);
        }
        (delay * NEGLIGIBLE_RTT_TO_DELAY_RATIO > handshake_rtt.unwrap_or_default()).then_some(delay)
    }

    /// The time from the first packet of the handshake to the last, if any was repeated or went unanswered.
    pub(crate) fn handshake_span(&self) -> Option<TimeSpan> {
        let mut span = None;
        for moment in self.events.syns.iter().chain(&self.events.syn_acks) {
            TimeSpan::new(moment.time, moment.time).add_to(&mut span);
        }
        span
    }

    /// All the time that the client lost, in the handshake and after it.
    fn delay(&self) -> Option<TimeDelta> {
        let Some(opening) = self.opening else { return self.handshake_delay() };
        Some(self.handshake_delay().unwrap_or_default() + opening.span.length())
    }

    /// The period in which the client waited, in the handshake and after it.
    pub(crate) fn period(&self) -> Period {
        let mut span = self.handshake_span();
        if let Some(opening) = self.opening {
            opening.span.add_to(&mut span);
        }
        span.map_or(self.flow.period(), |span| self.flow.period_of(span))
    }

    /// A case for all of the client's wait. It is an error if the connection failed.
    pub(crate) fn delay_case<'f>(&self, kind: &'static FindingKind, frames: &'f [FrameNo]) -> Case<'f> {
        Case {
            severity: if self.has_failed() { Severity::Error } else { Severity::Warning },
            cost: self.delay(),
            period: Some(self.period()),
            ..self.case(kind, frames)
        }
    }

    /// Lists the client's packets that the server did not take, as in "2 SYNs and 3 data segments".
    pub(crate) fn describe_ignored_packets(&self, figures: &mut Figures) -> String {
        let mut parts = Vec::new();
        if self.ignored_syns() > 0 {
            parts.push(figures.counted("syns", self.ignored_syns(), "SYN"));
        }
        if let Some(opening) = self.opening {
            if opening.data.segments.count > 0 {
                parts.push(figures.counted("segments", opening.data.segments.count, "data segment"));
            } else if opening.repeated_fin.is_some() {
                parts.push("the handshake's ACK".to_owned());
            } else {
                parts.push(figures.counted("acks", opening.repeated_syn_acks.count, "ACK"));
            }
        }
        parts.join(" and ")
    }

    /// Says what became of the attempt.
    pub(crate) fn describe_result(&self, figures: &mut Figures) -> String {
        let Some(delay) = self.delay() else { return "The connection never opened".to_owned() };
        let delay = figures.duration("delay", delay);
        if self.has_failed() {
            format!("The client tried in vain for {delay}")
        } else {
            format!("That delayed the connection by {delay}")
        }
    }
}

fn retry_time(tries: &[Moment]) -> Option<TimeDelta> {
    match tries {
        [first, .., last] => Some(last.time - first.time),
        _ => None,
    }
}
