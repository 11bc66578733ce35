//! A reset cut off a request or its answer: a TCP reset from the server or a middlebox, or HTTP/2's own.
//!
//! A reset that cuts nothing off is no failure. Health checks and many programs end their connections with one.

use super::idle_timeout::{self, LONG_IDLE_TIME};
use super::prelude::*;
use crate::findings::failure::{
    FORGERY_ADVICE, Failure, advice_unless_proxied, blame_for, describe_forgery, is_proxys_doing,
    request_name, sender_name,
};
use crate::proto::transaction::{Cause, Interruption, LEAST_TIMEOUT, StaleConnection};

pub(super) static KIND: FindingKind = FindingKind {
    name: "connection_reset",
    title: "Connection reset",
    about: About::Network,
    severity: Severity::Error,
    blame: Blame::Server,
    repeat_noun: "request",
};

/// The rule that reports `connection_reset`.
#[derive(Clone, Default)]
pub(super) struct ConnectionReset;

impl Rule for ConnectionReset {
    fn on_transaction(&mut self, transaction: &dyn Transaction, cases: &mut Cases) {
        let Some(failure) = Failure::of(transaction) else { return };
        let interruption = failure.interruption;
        if !is_reset(interruption) {
            return;
        }
        cases.add(
            Case { variant: variant(interruption), ..failure.case(kind_of(interruption)) },
            |figures| {
                let request = request_name(transaction);
                let moment = if interruption.has_answer_begun {
                    format!("after {} to {request}", failure.progress(figures))
                } else {
                    format!(
                        "{} after {request}, before any answer",
                        figures.duration("wait", interruption.waited)
                    )
                };
                describe(&transaction.common().server.to_string(), &moment, interruption, figures)
            },
        );
    }

    fn on_flow(&mut self, flow: &FlowRecord, cases: &mut Cases) {
        let Some(interruption) = flow.cut_off() else {
            return;
        };
        if !is_reset(interruption) {
            return;
        }
        let frames = [interruption.at.frame];
        let case = Case {
            blame: blame_for(interruption),
            variant: variant(interruption),
            ..Case::in_flow(kind_of(interruption), flow, &frames)
        };
        cases.add(case, |figures| {
            let moment = if interruption.has_answer_begun {
                let sent = figures.bytes("received", flow.server_to_client.unique_bytes);
                format!("in the middle of a transfer, after {sent} from the server")
            } else {
                let wait = figures.duration("wait", interruption.waited);
                format!("{wait} after the client's last message, which got no answer")
            };
            describe(&flow.server.to_string(), &moment, interruption, figures)
        });
    }
}

/// A FIN that crosses a request is the same race as a reset, even if the capture lacks the reset that follows it.
pub(super) fn is_reset(interruption: &Interruption) -> bool {
    match interruption.cause {
        Cause::Reset | Cause::ForgedReset { .. } | Cause::Aborted { .. } => true,
        Cause::Closed => interruption.stale.is_some(),
        _ => false,
    }
}

/// Whether a middlebox answered the first data after a long idle time with a reset, in place of dropping it silently.
fn was_forgotten_on_path(interruption: &Interruption) -> bool {
    matches!(interruption.cause, Cause::ForgedReset { .. })
        && interruption.idle >= Some(LONG_IDLE_TIME)
        && interruption.waited < LEAST_TIMEOUT
}

pub(super) fn kind_of(interruption: &Interruption) -> &'static FindingKind {
    if was_forgotten_on_path(interruption) { &idle_timeout::KIND } else { &KIND }
}

/// A race, an aborted stream and any other reset call for different remedies, so they are listed apart.
fn variant(interruption: &Interruption) -> u64 {
    match interruption.cause {
        Cause::Aborted { .. } => 2,
        _ => u64::from(interruption.stale == Some(StaleConnection::Race)),
    }
}

/// Says who reset the connection to `server` at the `moment` described, and what the circumstances show.
fn describe(server: &str, moment: &str, interruption: &Interruption, figures: &mut Figures) -> Wording {
    let verb = if interruption.cause == Cause::Closed { "closed" } else { "reset" };
    let idle = interruption.idle.unwrap_or_default();
    let mut text = match (&interruption.cause, interruption.stale) {
        (_, Some(StaleConnection::ClosedBefore(before))) => {
            let before = figures.duration("closed_before", before);
            return Wording {
                text: format!(
                    "The client used a connection that {server} had closed {before} earlier. It failed {moment}."
                ),
                advice: "Make the client's pool drop closed connections, or keep them for less time than the server does.",
            };
        }
        _ if is_proxys_doing(interruption) => {
            format!("{} {verb} the connection {moment}.", sender_name(&server, interruption))
        }
        (_, Some(StaleConnection::Race)) => {
            let idle = figures.duration("idle", idle);
            return Wording {
                text: format!(
                    "{server} {verb} the connection {moment}. It had been idle for {idle}, so the server had most \
                     likely just dropped it when the client used it again: a keep-alive race."
                ),
                advice: "Make the client's idle timeout shorter than the server's keep-alive timeout.",
            };
        }
        (_, Some(StaleConnection::Forgotten)) => {
            let idle = figures.duration("idle", idle);
            return Wording {
                text: format!(
                    "{server} reset the connection {moment}. It had been idle for {idle}, and the server's side no \
                     longer knew it."
                ),
                advice: "Check whether the server restarted, or a load balancer in front of it dropped the idle \
                         connection. TCP keep-alives prevent the second.",
            };
        }
        _ if interruption.cause == Cause::PORT_CLOSED => {
            format!("{server} fell silent {moment}, and its host said with ICMP that the port is closed.")
        }
        (Cause::Aborted { by_client, message, code }, _) => {
            let sender = if *by_client { format!("The client of {server}") } else { server.to_owned() };
            return Wording {
                text: format!("{sender} sent {message} with the error {code} {moment}."),
                advice: "Look for that error in the logs of both sides. A proxy sends one when its own upstream fails.",
            };
        }
        (&Cause::ForgedReset { as_client, evidence }, _) => {
            let proof = describe_forgery(as_client, evidence, figures);
            format!("A middlebox reset the connection to {server} {moment}. {proof}")
        }
        _ => format!("{server} reset the connection {moment}."),
    };
    if idle >= LEAST_TIMEOUT {
        text += &format!(
            " The connection had been idle for {} before the request.",
            figures.duration("idle", idle)
        );
    }
    let advice = match interruption.cause {
        _ if was_forgotten_on_path(interruption) => idle_timeout::ADVICE,
        Cause::ForgedReset { .. } => FORGERY_ADVICE,
        _ => "Look in the server's logs for a crash, a restart, a timeout or a limit at that time.",
    };
    Wording { text, advice: advice_unless_proxied(interruption, advice) }
}
