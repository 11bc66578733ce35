//! A NAT or a firewall forgot a connection while it idled, and silently dropped what came next.
//!
//! A server that went down meanwhile looks the same on that connection. Only a new connection tells the two apart, so
//! the rule holds its cases back until it has seen the others to the same host.

use std::net::IpAddr;

use foldhash::HashMap;

use super::prelude::*;
use super::{mtu_black_hole, packet_loss};
use crate::metrics::flow::ConnectionState;
use crate::tcp::Silence;

pub(super) static KIND: FindingKind = FindingKind {
    name: "idle_timeout",
    title: "Idle connection forgotten",
    about: About::Network,
    severity: Severity::Error,
    blame: Blame::Path,
    repeat_noun: "connection",
};

/// The shortest idle timeout that NATs and load balancers commonly have.
pub(super) const LONG_IDLE_TIME: TimeDelta = TimeDelta::secs(30);
/// A timeout can be set as low as this. To be believed, it takes a new connection that works.
const SHORT_IDLE_TIME: TimeDelta = TimeDelta::secs(3);
/// Bounds memory. When this many connections are held back, they are reported without waiting for more.
const MAX_PENDING: usize = 256;
/// Bounds memory. When this many servers are known, they are forgotten.
const MAX_SERVERS: usize = 1 << 14;

pub(super) const ADVICE: &str = "Send keep-alives more often than the middlebox's timeout (TCP_KEEPIDLE), or retire idle connections sooner.";

/// When the latest connections to one host began.
#[derive(Clone, Copy, Default)]
struct LatestAttempts {
    opened: Option<TimeDelta>,
    unanswered: Option<TimeDelta>,
}

/// The rule that reports `idle_timeout`.
#[derive(Clone, Default)]
pub(super) struct IdleTimeout {
    /// The flows that fell silent after idle time.
    pending: Vec<FlowRecord>,
    servers: HashMap<IpAddr, LatestAttempts>,
}

impl Rule for IdleTimeout {
    fn on_flow(&mut self, flow: &FlowRecord, cases: &mut Cases) {
        if FlowDirection::both(flow).into_iter().any(is_suspect) {
            self.pending.push(flow.clone());
        }
        if self.pending.len() >= MAX_PENDING {
            self.report_pending(cases);
        }
        self.note_attempt(flow, cases);
    }

    fn on_context(&mut self, record: &Record, cases: &mut Cases) {
        if let Record::Flow(flow) = record {
            self.note_attempt(flow, cases);
        }
    }

    fn on_end(&mut self, cases: &mut Cases) {
        self.report_pending(cases);
    }
}

impl IdleTimeout {
    /// Remembers whether `flow` reached its server.
    fn note_attempt(&mut self, flow: &FlowRecord, cases: &mut Cases) {
        if self.servers.len() >= MAX_SERVERS {
            self.report_pending(cases);
            self.servers.clear();
        }
        let start = Some(flow.start);
        if flow.state == Some(ConnectionState::Unanswered) {
            let latest = self.servers.entry(flow.server.ip).or_default();
            latest.unanswered = latest.unanswered.max(start);
        } else if flow.state.is_some() && flow.handshake_rtt.is_some() {
            let latest = self.servers.entry(flow.server.ip).or_default();
            latest.opened = latest.opened.max(start);
        }
    }

    fn report_pending(&mut self, cases: &mut Cases) {
        for flow in std::mem::take(&mut self.pending) {
            for direction in FlowDirection::both(&flow) {
                if is_suspect(direction) {
                    self.report(direction, cases);
                }
            }
        }
    }

    /// Reports a forgotten connection, or plain silence if the other connections do not bear that out.
    fn report(&self, direction: FlowDirection, cases: &mut Cases) {
        let Some((silence, idle)) = silence_after_idle_time(direction) else { return };
        let since = Some(direction.period_of(Some(silence.span)).start);
        let latest = self.servers.get(&direction.flow.server.ip).copied().unwrap_or_default();
        let was_unreachable = latest.unanswered >= since;
        let did_new_connection_open = latest.opened >= since;
        if !was_unreachable && (did_new_connection_open || idle >= LONG_IDLE_TIME) {
            add(direction, silence, idle, did_new_connection_open, cases);
        } else {
            packet_loss::report(direction, cases);
        }
    }
}

/// The silence that met the first data after an idle time, and the length of that time.
#[inline]
fn silence_after_idle_time(direction: FlowDirection) -> Option<(Silence, TimeDelta)> {
    let silence = direction.lasting_silence()?;
    let idle = silence.idle_before?;
    // Data that reached the receiver's host has passed every middlebox.
    let may_be_middlebox = !silence.is_after_work && !direction.ends_at_capture_host();
    let was_open = direction.metrics.drop_causes()?.opening.is_none();
    (idle >= SHORT_IDLE_TIME && may_be_middlebox && was_open).then_some((silence, idle))
}

/// Whether the direction fell silent after so long an idle time that this is the likeliest cause.
pub(super) fn follows_long_idle_time(direction: FlowDirection) -> bool {
    silence_after_idle_time(direction).is_some_and(|(_, idle)| idle >= LONG_IDLE_TIME)
}

/// Whether this rule decides what the direction's silence was.
#[inline]
pub(super) fn is_suspect(direction: FlowDirection) -> bool {
    silence_after_idle_time(direction).is_some() && mtu_black_hole::stuck_segment(direction).is_none()
}

fn add(
    direction: FlowDirection,
    silence: Silence,
    idle: TimeDelta,
    did_new_connection_open: bool,
    cases: &mut Cases,
) {
    let Some(stats) = direction.metrics.recovery_stats() else { return };
    let frames = packet_loss::possibly_lost_frames(stats);
    let waited = silence.span.length();
    let case = Case { cost: Some(waited), ..direction.case_within(&KIND, &frames, Some(silence.span)) };
    cases.add(case, |figures| {
        let idle = figures.duration("idle", idle);
        let waited = figures.duration("silence", waited);
        let resends = figures.counted("timeouts", stats.unanswered_timeouts, "resend");
        let diagnosis = if did_new_connection_open {
            "A new connection then opened, so a NAT or firewall had forgotten the old one"
        } else {
            "A NAT or firewall has probably forgotten the connection; a host that went away meanwhile would look \
             the same"
        };
        Wording {
            text: format!(
                "After {idle} of idle time, data {direction} drew no ACK for {waited}, through {resends}. \
                 {diagnosis}."
            ),
            advice: ADVICE,
        }
    });
}
