//! A WebSocket session was closed with a code that reports a fault, or lost its connection without a Close frame.
//!
//! A client that leaves without a Close is no failure: that is what a closed laptop or a killed program does.

use super::connection_reset;
use super::prelude::*;
use crate::findings::failure::{
    FORGERY_ADVICE, advice_unless_proxied, blame_for, describe_forgery, sender_name,
};
use crate::proto::transaction::{Cause, Interruption, LEAST_TIMEOUT, Outcome};
use crate::proto::websocket::{CloseCode, INTERNAL_ERROR, WebSocketTransaction};

pub(super) static KIND: FindingKind = FindingKind {
    name: "websocket_failure",
    title: "WebSocket failed",
    about: About::Network,
    severity: Severity::Error,
    blame: Blame::Server,
    repeat_noun: "session",
};

/// What a browser reports for a session that had no Close frame. Such ends are listed apart from others by it.
const ABNORMAL_CLOSURE: u64 = 1006;
/// Proxies and load balancers let a connection idle for at least this long.
const SHORTEST_IDLE_TIMEOUT: TimeDelta = TimeDelta::secs(10);

/// The rule that reports `websocket_failure`.
#[derive(Clone, Default)]
pub(super) struct WebSocketFailure;

impl Rule for WebSocketFailure {
    fn on_transaction(&mut self, transaction: &dyn Transaction, cases: &mut Cases) {
        let Some(session) = transaction.downcast::<WebSocketTransaction>() else { return };
        if let Some(end) = &session.abrupt_end {
            add_abrupt_end(session, end, cases);
        } else if let Some(code) = session.close_code
            && matches!(session.outcome, Outcome::Error | Outcome::Rejected)
        {
            add_close(session, CloseCode(code), cases);
        }
    }
}

/// A case at the moment when `session` ended.
fn case_at_end<'a>(kind: &'static FindingKind, session: &'a WebSocketTransaction) -> Case<'a> {
    let period = Period::lasting(session.start + session.duration, TimeDelta::ZERO);
    Case { period: Some(period), ..Case::in_transaction(kind, &session.common()) }
}

fn add_close(session: &WebSocketTransaction, code: CloseCode, cases: &mut Cases) {
    let is_from_client = session.closed_by == Some("client");
    let is_rejected = session.outcome == Outcome::Rejected;
    // Libraries close with an internal error when their pings time out, which is no fault of their own.
    let pong_wait = session.pong_wait.filter(|&wait| code == INTERNAL_ERROR && wait >= LEAST_TIMEOUT);
    let blame = match is_from_client {
        _ if pong_wait.is_some() => Blame::Unknown,
        true if code == INTERNAL_ERROR => Blame::Client,
        // The client complains of what the server sent, rightly or not.
        true => Blame::Unknown,
        false if is_rejected => Blame::Client,
        false => Blame::Server,
    };
    let case = Case {
        severity: if is_rejected { Severity::Note } else { Severity::Error },
        blame,
        variant: code.0.into(),
        ..case_at_end(&KIND, session)
    };
    cases.add(case, |figures| {
        let server = session.server;
        let closer = if is_from_client { format!("The client of {server}") } else { server.to_string() };
        let lasted = figures.duration("duration", session.duration);
        let reason =
            session.close_reason.as_ref().map(|reason| format!(", saying \"{reason}\"")).unwrap_or_default();
        let mut text = format!("{closer} closed a WebSocket after {lasted} with the code {code}{reason}.");
        let mut advice = "Look in the logs of the side that closed, at the time of the last frame.";
        if let Some(wait) = pong_wait {
            text += &format!(" Its ping had had no pong for {}.", figures.duration("pong_wait", wait));
            advice =
                "Check whether the other side's program was blocked, or the path had stopped delivering.";
        }
        Wording { text, advice }
    });
}

fn add_abrupt_end(session: &WebSocketTransaction, end: &Interruption, cases: &mut Cases) {
    let (kind, verb) = match end.cause {
        Cause::Closed => (&KIND, "closed"),
        Cause::Reset | Cause::ForgedReset { .. } | Cause::Aborted { by_client: false, .. } => {
            (connection_reset::kind_of(end), "reset")
        }
        // The client left, or a TLS alert has a finding of its own.
        _ => return,
    };
    let case = Case { blame: blame_for(end), variant: ABNORMAL_CLOSURE, ..case_at_end(kind, session) };
    cases.add(case, |figures| {
        let lasted = figures.duration("duration", session.duration);
        if let Cause::ForgedReset { as_client, evidence } = end.cause {
            let proof = describe_forgery(as_client, evidence, figures);
            let text = format!("A middlebox reset a WebSocket to {} after {lasted}. {proof}", session.server);
            return Wording { text, advice: FORGERY_ADVICE };
        }
        let mut text = format!(
            "{} {verb} a WebSocket after {lasted} without a Close frame, which a browser reports as code 1006.",
            sender_name(&session.server, end),
        );
        let mut advice = "Look in the server's logs for a crash or a restart at that time.";
        if end.waited >= SHORTEST_IDLE_TIMEOUT {
            text += &format!(" The session had been idle for {}.", figures.duration("idle", end.waited));
            advice = "If that is the timeout of a proxy or a load balancer, raise it, or send pings more often than that.";
        }
        Wording { text, advice: advice_unless_proxied(end, advice) }
    });
}
