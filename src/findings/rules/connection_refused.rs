//! The port is closed: a reset answered a SYN, or ICMP said "port unreachable".

use super::prelude::*;
use crate::decode::icmp::IcmpKind;
use crate::findings::connection_attempt::ConnectionAttempt;
use crate::metrics::flow::{ConnectionState, IcmpError};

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
pub(super) struct ConnectionRefused;

impl Rule for ConnectionRefused {
    fn on_flow(&mut self, flow: &FlowRecord, cases: &mut Cases) {
        let Some(attempt) = ConnectionAttempt::of(flow) else { return };
        match attempt.rejection {
            Some(error) if error.meaning == IcmpKind::PortUnreachable => {
                add_icmp_refusal(&attempt, error, cases)
            }
            None if flow.state == Some(ConnectionState::Refused) => add_reset(&attempt, cases),
            _ => {}
        }
    }
}

fn add_icmp_refusal(attempt: &ConnectionAttempt, error: IcmpError, cases: &mut Cases) {
    let FlowRecord { client, server, protocol, .. } = attempt.flow;
    cases.add(attempt.case(&KIND, &attempt.frames()), |_| Wording {
        text: format!(
            "{} answered {} with ICMP that {protocol} port {} is closed on {}.",
            error.from, client.ip, server.port, server.ip
        ),
        advice: "Check that the service is running and listens on that address (ss -lnp), or look for a \
                 firewall's reject rule.",
    });
}

fn add_reset(attempt: &ConnectionAttempt, cases: &mut Cases) {
    let FlowRecord { client, server, .. } = attempt.flow;
    let frames = attempt.frames();
    let case = Case { cost: attempt.syn_retry_time(), ..attempt.case(&KIND, &frames) };
    cases.add(case, |_| Wording {
        text: format!(
            "{server} answered the SYN from {} with a reset: nothing listens on that port, or a firewall \
             rejects it.",
            client.ip
        ),
        advice: "Check that the service is running and listens on that address (ss -ltnp).",
    });
}
