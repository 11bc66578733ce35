//! A SYN got no answer. That is an error if the connection never opened, and a warning if a retransmission opened it.

use super::prelude::*;
use crate::findings::connection_attempt::ConnectionAttempt;
use crate::metrics::flow::ConnectionState;

pub(super) static KIND: FindingKind = FindingKind {
    name: "unanswered_syn",
    title: "Unanswered SYN",
    about: About::Network,
    severity: Severity::Error,
    blame: Blame::Unknown,
    repeat_noun: "attempt",
};

/// A delay that is this many times shorter than the handshake's round trip is lost in its jitter.
const NEGLIGIBLE_RTT_TO_DELAY_RATIO: i64 = 10;

/// The rule that reports `unanswered_syn`.
#[derive(Clone, Default)]
pub(super) struct UnansweredSyn;

impl Rule for UnansweredSyn {
    fn on_flow(&mut self, flow: &FlowRecord, cases: &mut Cases) {
        let Some(attempt) = ConnectionAttempt::of(flow) else { return };
        // A refusal is an answer, and has a rule of its own.
        if attempt.rejection.is_some() || flow.state == Some(ConnectionState::Refused) {
            return;
        }
        if flow.state == Some(ConnectionState::Unanswered) && !attempt.events.syns.is_empty() {
            add_never_answered(&attempt, cases);
        } else if let Some(delay) = delay_from_retries(&attempt) {
            add_answered_late(&attempt, delay, cases);
        }
    }
}

fn add_never_answered(attempt: &ConnectionAttempt, cases: &mut Cases) {
    let retry_time = attempt.syn_retry_time();
    let frames = attempt.frames();
    cases.add(Case { cost: retry_time, ..attempt.case(&KIND, &frames) }, |figures| {
        let client = attempt.flow.client.ip;
        let server = &attempt.flow.server;
        let syns = figures.counted("syns", attempt.events.syns.len() as u64, "SYN");
        let period = match retry_time {
            Some(time) => format!(" over {}", figures.duration("retry_time", time)),
            None => String::new(),
        };
        Wording {
            text: format!(
                "{client} sent {syns} to {server}{period} and no answer is in the capture. It cannot show \
                 whether the SYN or the answer was dropped."
            ),
            advice: "Capture at the server too. Look for a firewall that drops, a host that is down, or a full \
                     listen queue.",
        }
    });
}

/// The time that retransmitted SYNs or SYN-ACKs added to a handshake that did end, unless it is negligible.
fn delay_from_retries(attempt: &ConnectionAttempt) -> Option<TimeDelta> {
    let handshake_end = attempt.events.handshake_end?;
    let handshake_rtt = attempt.flow.handshake_rtt;
    let mut delay = attempt.syn_retry_time().max(attempt.syn_ack_retry_time())?;
    // On a path slower than the first timeout, the SYN is retransmitted while its answer is on the way. That costs
    // nothing, so the delay is at most what the handshake took beyond one round trip.
    if let Some(first_syn) = attempt.events.syns.first()
        && let Some(rtt) = handshake_rtt
    {
        let handshake_time = handshake_end.time - first_syn.time;
        delay = delay.min(handshake_time - rtt);
    }
    (delay * NEGLIGIBLE_RTT_TO_DELAY_RATIO > handshake_rtt.unwrap_or_default()).then_some(delay)
}

fn add_answered_late(attempt: &ConnectionAttempt, delay: TimeDelta, cases: &mut Cases) {
    let frames = attempt.frames();
    let case = Case { severity: Severity::Warning, cost: Some(delay), ..attempt.case(&KIND, &frames) };
    cases.add(case, |figures| {
        let client = attempt.flow.client.ip;
        let server = &attempt.flow.server;
        let syns = figures.counted("syns", attempt.events.syns.len() as u64, "SYN");
        let syn_acks = figures.counted("syn_acks", attempt.events.syn_acks.len() as u64, "SYN-ACK");
        let delay = figures.duration("delay", delay);
        Wording {
            text: format!("Connecting from {client} to {server} took {syns} and {syn_acks}, which cost {delay}."),
            advice: "Look for loss on the path, or a full listen queue at the server (nstat TcpExtListenDrops).",
        }
    });
}
