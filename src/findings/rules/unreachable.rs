//! ICMP said that a host or network cannot be reached.

use super::prelude::*;
use crate::findings::rejection::Rejection;
use crate::findings::scans::Scans;
use crate::flow::BounceReason;
use crate::metrics::FlowlessFailures;

pub(super) static KIND: FindingKind = FindingKind {
    name: "unreachable",
    title: "Unreachable",
    about: About::Network,
    severity: Severity::Error,
    blame: Blame::Path,
    repeat_noun: "attempt",
};

/// The rule that reports `unreachable`.
#[derive(Clone, Default)]
pub(super) struct Unreachable {
    scans: Scans,
}

impl Rule for Unreachable {
    fn on_flow(&mut self, flow: &FlowRecord, cases: &mut Cases) {
        if let Some(rejection) = Rejection::in_flow(flow) {
            self.add(&rejection, cases);
        }
    }

    fn on_transaction(&mut self, transaction: &dyn Transaction, cases: &mut Cases) {
        if let Some(rejection) = transaction.downcast().and_then(Rejection::of_lookup) {
            self.add(&rejection, cases);
        }
    }

    fn on_flowless(&mut self, failures: &FlowlessFailures, cases: &mut Cases) {
        for rejection in Rejection::all_alone(failures) {
            self.add(&rejection, cases);
        }
    }

    fn on_end(&mut self, cases: &mut Cases) {
        self.scans.release(cases);
    }
}

impl Unreachable {
    fn add(&mut self, rejection: &Rejection, cases: &mut Cases) {
        let Rejection { bounce, sender, protocol, .. } = *rejection;
        let advice = match bounce.reason {
            // This has a rule of its own.
            BounceReason::PortClosed => return,
            BounceReason::HostSilent => {
                "Check that the host is up and on the link of the one that sent the error."
            }
            BounceReason::Prohibited => "Check the firewall rules of the host that sent the error.",
            BounceReason::HopLimitExceeded => "Look for a routing loop (traceroute).",
            _ => "Check the routes and firewall rules of the host that sent the error.",
        };
        self.scans.add(sender, rejection.case(&KIND), cases, |_| Wording {
            text: format!(
                "{} told {sender} that {} cannot be reached by {} ({}).{}",
                bounce.from,
                rejection.target_text(),
                protocol.name(),
                bounce.reason.name(),
                rejection.sequel()
            ),
            advice,
        });
    }
}
