//! A SYN got no answer. That is an error if the connection never opened, and a warning if a retransmission opened it.
//!
//! The rule holds each troubled attempt back until it has seen the other connections to the same server. Those whose
//! cause they reveal go to `accept_queue_full` or `host_drop`.

use super::prelude::*;
use super::{accept_queue_full, host_drop, mtu_black_hole, packet_loss};
use crate::base::units::Timestamp;
use crate::findings::attempt_causes::{Cause, History};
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

const RETRY_ADVICE: &str =
    "Look for loss on the path, or a full listen queue at the server (nstat TcpExtListenDrops).";

/// Bounds memory. When this many attempts are held back, they are reported without waiting for more.
const MAX_PENDING: usize = 2048;
/// A client's second retry comes this long after its first (RFC 6298). A capture that ends sooner shows no failure.
const WAIT_FOR_SECOND_RETRY: TimeDelta = TimeDelta::secs(2);

/// The rule that reports `unanswered_syn`.
#[derive(Clone, Default)]
pub(super) struct UnansweredSyn {
    /// The flows that were slow to open or never did.
    pending: Vec<FlowRecord>,
    history: History,
    /// The time of the capture's last frame, once that is known.
    capture_end: Option<Timestamp>,
}

impl Rule for UnansweredSyn {
    fn on_flow(&mut self, flow: &FlowRecord, cases: &mut Cases) {
        if flow.state.is_none() {
            return;
        }
        self.history.on_flow(flow);
        if troubled_attempt(flow).is_some() {
            self.pending.push(flow.clone());
        }
        if self.pending.len() >= MAX_PENDING {
            self.report_pending(cases);
        }
    }

    fn on_context(&mut self, record: &Record, _cases: &mut Cases) {
        if let Record::Flow(flow) = record
            && flow.state.is_some()
        {
            self.history.on_flow(flow);
        }
    }

    fn on_totals(&mut self, totals: &CaptureTotals, _cases: &mut Cases) {
        self.capture_end = totals.time_range.map(|(_, latest)| latest);
    }

    fn on_end(&mut self, cases: &mut Cases) {
        self.report_pending(cases);
    }
}

impl UnansweredSyn {
    fn report_pending(&mut self, cases: &mut Cases) {
        let attempts: Vec<_> = self.pending.iter().filter_map(troubled_attempt).collect();
        for (attempt, cause) in attempts.iter().zip(self.history.causes(&attempts)) {
            if matches!(cause, Cause::AcceptQueue | Cause::ServerHost)
                && attempt.opening.is_some()
                && let Some(stats) = attempt.flow.client_to_server.recovery_stats()
            {
                // A flow with a stalled opening has had no other drops.
                cases.not_lost.lost += stats.lost_at_least();
                cases.not_lost.undecided += stats.undecided.count;
            }
            // Without a full queue to explain it, that was a spare connection, for which nobody waited.
            if cause != Cause::AcceptQueue
                && attempt.opening.is_some_and(|opening| opening.repeated_fin.is_some())
            {
                continue;
            }
            match cause {
                Cause::AcceptQueue => accept_queue_full::add(attempt, cases),
                Cause::ServerHost => host_drop::add_at_server(attempt, cases),
                Cause::ClientHost => host_drop::add_at_client(attempt, cases),
                Cause::Scan | Cause::Abandoned => add_expected_silence(attempt, cause, cases),
                Cause::Path => self.add_unexplained(attempt, Blame::Path, cases),
                Cause::Unknown => self.add_unexplained(attempt, Blame::Unknown, cases),
            }
        }
        self.pending.clear();
    }

    /// Reports an attempt that neither an accept queue nor the capturing host explains.
    fn add_unexplained(&self, attempt: &ConnectionAttempt, blame: Blame, cases: &mut Cases) {
        if attempt.is_unanswered() {
            add_never_answered(attempt, self.is_cut_short(attempt), cases);
        } else if attempt.opening.is_some_and(|opening| opening.is_proven || opening.data.segments.count == 0)
        {
            add_lost_ack(attempt, blame, cases);
        } else if let Some(delay) = attempt.handshake_delay() {
            add_retried(attempt, delay, blame, cases);
        }
        let [from_client, _] = FlowDirection::both(attempt.flow);
        if decides_on(from_client) {
            packet_loss::report(from_client, cases);
        }
    }

    /// Whether the capture ended while the client's first retry could still have been followed by one that worked.
    fn is_cut_short(&self, attempt: &ConnectionAttempt) -> bool {
        let [_, retry] = attempt.events.syns[..] else { return false };
        self.capture_end.is_some_and(|end| end - retry.time < WAIT_FOR_SECOND_RETRY)
    }
}

/// The flow's attempt to connect, if it was slow or failed and was not refused.
#[inline]
fn troubled_attempt(flow: &FlowRecord) -> Option<ConnectionAttempt<'_>> {
    let mut attempt = ConnectionAttempt::of(flow)?;
    // A refusal is an answer, and has a rule of its own.
    if attempt.rejection.is_some() || flow.state == Some(ConnectionState::Refused) {
        return None;
    }
    let [from_client, _] = FlowDirection::both(flow);
    if mtu_black_hole::stuck_segment(from_client).is_some() {
        attempt.opening = None;
    }
    let is_troubled =
        attempt.is_unanswered() || attempt.opening.is_some() || attempt.handshake_delay().is_some();
    is_troubled.then_some(attempt)
}

/// Whether this rule decides what the direction's drops were, because they all came as the connection opened.
pub(super) fn decides_on(direction: FlowDirection) -> bool {
    direction.is_from_client()
        && troubled_attempt(direction.flow).is_some_and(|attempt| attempt.opening.is_some())
}

fn add_never_answered(attempt: &ConnectionAttempt, is_cut_short: bool, cases: &mut Cases) {
    let frames = attempt.frames();
    let mut case = attempt.delay_case(&KIND, &frames);
    if is_cut_short {
        case.severity = Severity::Warning;
    }
    cases.add(case, |figures| {
        let client = attempt.flow.client.ip;
        let server = &attempt.flow.server;
        let syns = figures.counted("syns", attempt.events.syns.len() as u64, "SYN");
        let period = match attempt.syn_retry_time() {
            Some(time) => format!(" over {}", figures.duration("retry_time", time)),
            None => String::new(),
        };
        let result = if is_cut_short { "had no answer when the capture ended" } else { "no answer is in the capture" };
        Wording {
            text: format!(
                "{client} sent {syns} to {server}{period} and {result}. It cannot show whether the SYN or the \
                 answer was dropped."
            ),
            advice: "Capture at the server too. Look for a firewall that drops, a host that is down, or a full \
                     listen queue.",
        }
    });
}

/// Notes a SYN whose sender did not need an answer.
fn add_expected_silence(attempt: &ConnectionAttempt, cause: Cause, cases: &mut Cases) {
    let frames = attempt.frames();
    cases.add(Case { severity: Severity::Note, ..attempt.case(&KIND, &frames) }, |_| {
        let FlowRecord { client, server, .. } = attempt.flow;
        let reason = if cause == Cause::Scan {
            "It tried many of that host's ports, as a scan does"
        } else {
            "It did not try again, so it had lost interest or was probing, or the capture lacks the answer"
        };
        Wording {
            text: format!("No answer to the SYN from {} to {server} is in the capture. {reason}.", client.ip),
            advice: "If that connection was needed, look for a firewall that drops, or a host that is down.",
        }
    });
}

/// Reports a handshake that needed its SYN or its SYN-ACK again.
fn add_retried(attempt: &ConnectionAttempt, delay: TimeDelta, blame: Blame, cases: &mut Cases) {
    let frames = attempt.frames();
    let has_opened = attempt.events.handshake_end.is_some();
    let case = Case {
        severity: if has_opened { Severity::Warning } else { Severity::Error },
        blame,
        cost: Some(delay),
        period: attempt.handshake_span().map(|span| attempt.flow.period_of(span)),
        ..attempt.case(&KIND, &frames)
    };
    cases.add(case, |figures| {
        let client = attempt.flow.client.ip;
        let server = &attempt.flow.server;
        let syns = figures.counted("syns", attempt.events.syns.len() as u64, "SYN");
        let syn_acks = figures.counted("syn_acks", attempt.events.syn_acks.len() as u64, "SYN-ACK");
        let delay = figures.duration("delay", delay);
        if attempt.events.was_syn_rejected {
            Wording {
                text: format!("{server} turned down the first SYN from {client}, and took a later one. That cost {delay}."),
                advice: "Look for a service that was just starting, or a port that was reused while the server still \
                         held its last connection.",
            }
        } else if has_opened && attempt.events.syn_acks.is_empty() {
            Wording {
                text: format!("Connecting from {client} to {server} took {syns}, which cost {delay}."),
                advice: RETRY_ADVICE,
            }
        } else if has_opened {
            Wording {
                text: format!("Connecting from {client} to {server} took {syns} and {syn_acks}, which cost {delay}."),
                advice: RETRY_ADVICE,
            }
        } else {
            Wording {
                text: format!(
                    "{client} sent {syns} to {server} over {delay}. The server sent {syn_acks}, but none got \
                     through, and the connection never opened."
                ),
                advice: "Look at the route back to the client, and for a firewall on it that never saw the SYN.",
            }
        }
    });
}

/// Reports a server that was to speak first, and did not get the handshake's ACK.
fn add_lost_ack(attempt: &ConnectionAttempt, blame: Blame, cases: &mut Cases) {
    let frames = attempt.frames();
    cases.add(Case { blame, ..attempt.delay_case(&KIND, &frames) }, |figures| {
        let FlowRecord { client, server, .. } = attempt.flow;
        let result = attempt.describe_result(figures);
        Wording {
            text: format!(
                "{server} repeated its SYN-ACK, as it had not taken the ACK from {}. {result}.",
                client.ip
            ),
            advice: RETRY_ADVICE,
        }
    });
}
