//! A time server did not answer, or gave no usable time.
//!
//! A client asks several servers and needs only one, so this is a note unless none of them served it.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};

use foldhash::HashSet;

use super::prelude::*;
use crate::base::units::FlowId;
use crate::flow::EventCount;
use crate::proto::ntp::NtpExchange;
use crate::proto::transaction::Outcome;

pub(super) static KIND: FindingKind = FindingKind {
    name: "ntp_failure",
    title: "Time server failed",
    about: About::Network,
    severity: Severity::Error,
    blame: Blame::Server,
    repeat_noun: "request",
};

/// A client with no time after this many requests to one server has not just been unlucky. It is chrony's opening burst.
const MIN_FAILURES_FOR_AN_ERROR: u64 = 4;
/// Bounds memory at a busy server: the most clients that are remembered, and the most kinds of failure.
const MAX_CLIENTS: usize = 65_536;
const MAX_TALLIES: usize = 1024;

/// How a request failed.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Unanswered,
    Unsynchronized,
    /// The server sent a kiss-of-death with this code.
    Kiss(String),
}

#[derive(Clone)]
struct Tally {
    requests: EventCount,
    flow: FlowId,
    period: Period,
}

/// The rule that reports `ntp_failure`.
#[derive(Clone, Default)]
pub(super) struct NtpFailure {
    /// The clients that got the time from some server.
    served: HashSet<IpAddr>,
    failures: BTreeMap<(IpAddr, SocketAddr, Fault), Tally>,
}

impl Rule for NtpFailure {
    fn on_transaction(&mut self, transaction: &dyn Transaction, _: &mut Cases) {
        let Some(exchange) = transaction.downcast::<NtpExchange>() else { return };
        let fault = match (exchange.outcome, &exchange.kiss_code) {
            (Outcome::Ok, _) if self.served.len() < MAX_CLIENTS => {
                self.served.insert(exchange.client);
                return;
            }
            (Outcome::Unanswered, _) => Fault::Unanswered,
            (Outcome::Rejected, Some(code)) => Fault::Kiss(code.clone()),
            (Outcome::Error, _) => Fault::Unsynchronized,
            _ => return,
        };
        let key = (exchange.client, exchange.server, fault);
        if self.failures.len() >= MAX_TALLIES && !self.failures.contains_key(&key) {
            return;
        }
        let period = exchange.common().period();
        let new = Tally { requests: EventCount::default(), flow: exchange.flow, period };
        let tally = self.failures.entry(key).or_insert(new);
        tally.requests.add(1, exchange.frames.iter().copied());
        tally.period = tally.period.joined(period);
    }

    fn on_end(&mut self, cases: &mut Cases) {
        for ((client, server, fault), tally) in std::mem::take(&mut self.failures) {
            let requests = tally.requests.count;
            let may_be_served = self.served.contains(&client) || self.served.len() >= MAX_CLIENTS;
            let is_error = !may_be_served && requests >= MIN_FAILURES_FOR_AN_ERROR;
            let case = Case {
                severity: if is_error { Severity::Error } else { Severity::Note },
                blame: match &fault {
                    Fault::Unanswered => Blame::Unknown,
                    Fault::Kiss(code) if code == "RATE" => Blame::Client,
                    Fault::Kiss(_) | Fault::Unsynchronized => Blame::Server,
                },
                server: Some(server.into()),
                flow: Some(tally.flow),
                period: Some(tally.period),
                magnitude: requests,
                count: requests,
                ..Case::new(&KIND, &tally.requests.frames)
            };
            cases.add(case, |figures| {
                let requests =
                    format!("{} from {client}", figures.counted("requests", requests, "NTP request"));
                let mut wording = describe(server, &requests, &fault);
                if !may_be_served {
                    wording.text += " The capture shows no server giving that client the time.";
                }
                wording
            });
        }
    }
}

fn describe(server: SocketAddr, requests: &str, fault: &Fault) -> Wording {
    match fault {
        Fault::Unanswered => Wording {
            text: format!("The capture has no answer from {server} to {requests}."),
            advice: "Check that the server is up, and that no firewall drops UDP port 123.",
        },
        Fault::Unsynchronized => Wording {
            text: format!("{server} answered {requests} by saying that its own clock is not synchronized."),
            advice: "Look at that server's own sources of time.",
        },
        Fault::Kiss(code) => Wording {
            text: format!("{server} refused {requests} with the kiss-of-death {code}."),
            advice: if code == "RATE" {
                "The client asks too often. Raise its polling interval."
            } else {
                "The server does not serve this client. Look at its access rules, or use another server."
            },
        },
    }
}
