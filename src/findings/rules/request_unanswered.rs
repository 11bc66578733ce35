//! A server had a request, and the answer never came or never went on.
//!
//! A request that TCP did not deliver is not the server program's fault, and the rules about loss report it.

use super::connection_reset::is_reset;
use super::prelude::*;
use crate::findings::failure::{Failure, advice_unless_proxied, blame_for, request_name, sender_name};
use crate::proto::transaction::Cause;
use crate::proto::websocket::WebSocketTransaction;

pub(super) static KIND: FindingKind = FindingKind {
    name: "request_unanswered",
    title: "Request unanswered",
    about: About::Network,
    severity: Severity::Error,
    blame: Blame::Server,
    repeat_noun: "request",
};

const STUCK_ADVICE: &str = "Look at what the server was doing with that request, and at what it waits for. A long \
                            poll that does not name its wait looks the same.";

/// The rule that reports `request_unanswered`.
#[derive(Clone, Default)]
pub(super) struct RequestUnanswered;

impl Rule for RequestUnanswered {
    fn on_transaction(&mut self, transaction: &dyn Transaction, cases: &mut Cases) {
        if let Some(session) = transaction.downcast() {
            return add_websocket_message(session, cases);
        }
        let Some(failure) = Failure::of(transaction) else { return };
        let interruption = failure.interruption;
        let (severity, cost) = match interruption.cause {
            Cause::GaveUp | Cause::Hung => (Severity::Error, Some(interruption.waited)),
            // The call's outcome is that it was cancelled, which is no failure.
            Cause::Expired { .. } => (Severity::Warning, Some(interruption.waited)),
            Cause::Closed | Cause::StreamEnded
                if !interruption.has_answer_begun && !is_reset(interruption) =>
            {
                (Severity::Error, None)
            }
            // Clients send such a request again on a new connection.
            Cause::Declined => (Severity::Note, None),
            _ => return,
        };
        let mut case = Case { severity, cost, ..failure.case(&KIND) };
        if matches!(interruption.cause, Cause::Expired { .. }) && !was_mostly_server_time(transaction) {
            case.blame = Blame::Unknown;
        }
        cases.add(case, |figures| describe(&failure, figures));
    }

    fn on_flow(&mut self, flow: &FlowRecord, cases: &mut Cases) {
        let cut_off = flow.cut_off();
        let Some(interruption) = cut_off.filter(|interruption| interruption.cause == Cause::GaveUp) else {
            return;
        };
        let frames = [interruption.at.frame];
        // Only the turns suggest that the client was waiting, so this is no proven failure.
        let case = Case {
            severity: Severity::Warning,
            blame: blame_for(interruption),
            cost: Some(interruption.waited),
            ..Case::in_flow(&KIND, flow, &frames)
        };
        cases.add(case, |figures| {
            let wait = figures.duration("wait", interruption.waited);
            let text = format!(
                "{} acknowledged the client's last message in flow {}, and then sent no answer for {wait}, until the \
                 client closed. Judging by the flow's turns, that was a request.",
                sender_name(&flow.server, interruption), flow.id
            );
            Wording { text, advice: advice_unless_proxied(interruption, STUCK_ADVICE) }
        });
    }
}

fn add_websocket_message(session: &WebSocketTransaction, cases: &mut Cases) {
    let Some(message) = &session.unanswered else { return };
    let left = session.start + session.duration;
    // Only the turns suggest that the client was waiting, so this is no proven failure.
    let case = Case {
        severity: Severity::Warning,
        cost: Some(message.waited),
        frames: &message.frames,
        period: Some(Period::lasting(left - message.waited, message.waited)),
        ..Case::in_transaction(&KIND, &session.common())
    };
    cases.add(case, |figures| {
        let wait = figures.duration("wait", message.waited);
        let text = format!(
            "{} acknowledged the client's last WebSocket message, and then sent no answer for {wait}, until the \
             client closed. It had answered each message before.",
            session.server
        );
        Wording { text, advice: "Look at what the server was doing with that message. One that expects no answer looks the same." }
    });
}

/// Whether the server took most of a request's time. A deadline may also be too short for the path.
fn was_mostly_server_time(transaction: &dyn Transaction) -> bool {
    let Some(timing) = transaction.common().timing else { return false };
    let Some(network) = timing.network else { return false };
    transaction.interruption().is_some_and(|interruption| interruption.waited > network * 2)
}

fn describe(failure: &Failure, figures: &mut Figures) -> Wording {
    let interruption = failure.interruption;
    let server = failure.sender_name();
    let request = request_name(failure.transaction);
    if interruption.cause == Cause::Declined {
        return Wording {
            text: format!("{server} closed the connection in good order before it came to {request}."),
            advice: "Clients usually send such a request again. Servers limit the requests on one connection.",
        };
    }
    let wait = figures.duration("wait", interruption.waited);
    if let Cause::Expired { deadline } = interruption.cause {
        let end = match deadline {
            Some(deadline) => format!(
                "The call was cancelled at its deadline of {}",
                figures.duration("deadline", deadline)
            ),
            None => "The client then cancelled the call".to_owned(),
        };
        return Wording {
            text: format!("{server} sent no message in answer to {request} for {wait}. {end}."),
            advice: "Look at what the server was doing with that call, and at whether its deadline is too short. A \
                     stream that had no news looks the same.",
        };
    }
    if matches!(interruption.cause, Cause::Closed | Cause::StreamEnded) {
        return Wording {
            text: format!("{server} {} {wait} after {request}, without an answer.", failure.closing()),
            advice: advice_unless_proxied(
                interruption,
                "Look in the server's logs for a crash, a timeout, or a rule that drops such requests.",
            ),
        };
    }
    let silence = if interruption.has_answer_begun {
        format!("{server} sent {} to {request}, and then nothing for {wait}", failure.progress(figures))
    } else {
        format!("{server} acknowledged {request}, and then sent no answer for {wait}")
    };
    let end = if interruption.cause == Cause::Hung {
        "It was still open when the capture ended"
    } else {
        "The client gave up"
    };
    Wording { text: format!("{silence}. {end}."), advice: advice_unless_proxied(interruption, STUCK_ADVICE) }
}
