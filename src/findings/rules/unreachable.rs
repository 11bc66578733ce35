//! ICMP said that the server's host or network cannot be reached.

use super::prelude::*;
use crate::decode::icmp::IcmpKind;
use crate::findings::connection_attempt::ConnectionAttempt;

pub(super) static KIND: FindingKind = FindingKind {
    name: "unreachable",
    title: "Unreachable",
    about: About::Network,
    severity: Severity::Error,
    blame: Blame::Path,
    repeat_noun: "flow",
};

/// The rule that reports `unreachable`.
#[derive(Clone, Default)]
pub(super) struct Unreachable;

impl Rule for Unreachable {
    fn on_flow(&mut self, flow: &FlowRecord, cases: &mut Cases) {
        let Some(attempt) = ConnectionAttempt::of(flow) else { return };
        let Some(error) = attempt.rejection else { return };
        if error.meaning != IcmpKind::Unreachable {
            return;
        }
        cases.add(attempt.case(&KIND, &attempt.frames()), |_| Wording {
            text: format!("{} told {} that {} cannot be reached.", error.from, flow.client.ip, flow.server),
            advice: "Check the routes and firewall rules of the host that sent the error.",
        });
    }
}
