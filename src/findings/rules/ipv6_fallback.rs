//! A connection opened only after the client had tried another address of the same service.
//!
//! From IPv6 to IPv4, that is this rule's own kind. Between other addresses, it is reported under the kind of the
//! first attempt's failure, as a delay and not as an error.

use super::prelude::*;
use super::{connection_refused, unanswered_syn, unreachable};
use crate::flow::BounceReason;
use crate::metrics::flow::AttemptFailure;

pub(super) static KIND: FindingKind = FindingKind {
    name: "ipv6_fallback",
    title: "Fallback from IPv6",
    about: About::Network,
    severity: Severity::Warning,
    blame: Blame::Unknown,
    repeat_noun: "connection",
};

/// The rule that reports `ipv6_fallback`.
#[derive(Clone, Default)]
pub(super) struct Ipv6Fallback;

impl Rule for Ipv6Fallback {
    fn on_flow(&mut self, flow: &FlowRecord, cases: &mut Cases) {
        let Some(obstacles) = flow.events.as_ref().and_then(|events| events.obstacles.as_ref()) else {
            return;
        };
        let Some(fallback) = &obstacles.fallback else { return };
        let (kind_of_failure, blame) = match fallback.failure {
            AttemptFailure::Silence | AttemptFailure::NoNeighbour => (&unanswered_syn::KIND, Blame::Unknown),
            AttemptFailure::Reset | AttemptFailure::Bounce(BounceReason::PortClosed) => {
                (&connection_refused::KIND, Blame::Server)
            }
            AttemptFailure::Bounce(_) => (&unreachable::KIND, Blame::Path),
        };
        let first = fallback.first_server;
        let was_sent = fallback.failure != AttemptFailure::NoNeighbour;
        let is_from_ipv6 = first.is_ipv6() && flow.server.ip.is_ipv4();
        let case = Case {
            severity: Severity::Warning,
            blame,
            server: Some(if was_sent { first.into() } else { first.ip().into() }),
            flow: Some(flow.id),
            period: Some(fallback.period),
            cost: Some(fallback.period.length()),
            ..Case::new(if is_from_ipv6 { &KIND } else { kind_of_failure }, &fallback.frames)
        };
        cases.add(case, |figures| {
            let name = flow.server.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
            let failure = match fallback.failure {
                AttemptFailure::Silence => format!("{first}{name} and had no answer"),
                AttemptFailure::Reset => format!("{first}{name} and was refused"),
                AttemptFailure::Bounce(reason) => format!("{first}{name} and got ICMP \"{}\"", reason.name()),
                AttemptFailure::NoNeighbour => {
                    format!("IPv6{name}, and had no reply to its neighbour solicitation for {}", first.ip())
                }
            };
            let delay = figures.duration("delay", fallback.period.length());
            let others = match fallback.attempts as u64 {
                0 | 1 => String::new(),
                attempts => format!(
                    ", after {} in all",
                    figures.counted("failed_attempts", attempts, "failed attempt")
                ),
            };
            Wording {
                text: format!(
                    "The client tried {failure}. It turned to {} {delay} later{others}, and connected.",
                    flow.server.address()
                ),
                advice: if is_from_ipv6 {
                    "Mend IPv6 to that server (curl -6), or remove its AAAA record."
                } else {
                    "Mend the first address, or remove it from the name's records."
                },
            }
        });
    }
}
