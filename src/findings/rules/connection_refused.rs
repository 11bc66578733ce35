//! The port is closed: a reset answered a SYN, or ICMP said "port unreachable".

use super::prelude::*;
use crate::findings::connection_attempt::ConnectionAttempt;
use crate::findings::rejection::{Rejection, severity_of_failure_at};
use crate::findings::scans::Scans;
use crate::flow::BounceReason;
use crate::metrics::FlowlessFailures;
use crate::metrics::flow::ConnectionState;

pub(super) static KIND: FindingKind = FindingKind {
    name: "connection_refused",
    title: "Connection refused",
    about: About::Network,
    severity: Severity::Error,
    blame: Blame::Server,
    repeat_noun: "attempt",
};

/// The rule that reports `connection_refused`.
#[derive(Clone, Default)]
pub(super) struct ConnectionRefused {
    scans: Scans,
}

impl Rule for ConnectionRefused {
    fn on_flow(&mut self, flow: &FlowRecord, cases: &mut Cases) {
        let Some(attempt) = ConnectionAttempt::of(flow) else { return };
        if flow.state == Some(ConnectionState::Refused) {
            self.add_reset(&attempt, cases);
        } else if let Some(rejection) = Rejection::in_flow(flow) {
            self.add_if_port_closed(&rejection, cases);
        } else if attempt.is_unanswered() {
            self.scans.on_silence(flow.client.ip, flow.server.address().into());
        }
    }

    fn on_transaction(&mut self, transaction: &dyn Transaction, cases: &mut Cases) {
        if let Some(rejection) = transaction.downcast().and_then(Rejection::of_lookup) {
            self.add_if_port_closed(&rejection, cases);
        }
    }

    fn on_flowless(&mut self, failures: &FlowlessFailures, cases: &mut Cases) {
        for rejection in Rejection::all_alone(failures) {
            self.add_if_port_closed(&rejection, cases);
        }
    }

    fn on_end(&mut self, cases: &mut Cases) {
        self.scans.release(cases);
    }
}

impl ConnectionRefused {
    fn add_if_port_closed(&mut self, rejection: &Rejection, cases: &mut Cases) {
        let Rejection { bounce, sender, target, protocol, .. } = *rejection;
        if bounce.reason != BounceReason::PortClosed {
            return;
        }
        self.scans.add(sender, rejection.case(&KIND), cases, |_| {
            if let Some(wording) = rejection.own_firewall_wording() {
                return wording;
            }
            let claim = match target.port {
                Some(port) => format!("{} port {port} is closed on {}", protocol.name(), target.ip),
                None => format!("{} takes no {} (port unreachable)", target.ip, protocol.name()),
            };
            Wording {
                text: format!(
                    "{} answered {sender} with ICMP that {claim}.{}",
                    bounce.from,
                    rejection.sequel()
                ),
                advice: if rejection.is_target_client {
                    "Check whether the client had given up, and how long the server took to answer."
                } else {
                    "Check that the service is running and listens on that address (ss -lnp), or look for a \
                     firewall's reject rule."
                },
            }
        });
    }

    fn add_reset(&mut self, attempt: &ConnectionAttempt, cases: &mut Cases) {
        let FlowRecord { client, server, .. } = attempt.flow;
        let frames = attempt.frames();
        let case = Case {
            severity: severity_of_failure_at(server.port),
            cost: attempt.syn_retry_time(),
            ..attempt.case(&KIND, &frames)
        };
        self.scans.add(client.ip, case, cases, |_| Wording {
            text: format!(
                "{server} answered the SYN from {} with a reset: nothing listens on that port, or a firewall \
                 rejects it.",
                client.ip
            ),
            advice: "Check that the service is running and listens on that address (ss -ltnp).",
        });
    }
}
