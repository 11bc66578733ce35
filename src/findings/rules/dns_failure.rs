//! A lookup got an error or no answer. That a name does not exist is only a note, since programs ask for such names
//! all the time.

use std::collections::BTreeMap;
use std::net::IpAddr;

use foldhash::HashSet;

use super::prelude::*;
use crate::findings::lookup_wording::{advice_for_path, case_of, describe_setback};
use crate::flow::BounceReason;
use crate::metrics::flow::ConnectionState;
use crate::proto::dns::{DnsTransaction, Fate, Purpose, Setback};
use crate::proto::transaction::Outcome;

pub(super) static KIND: FindingKind = FindingKind {
    name: "dns_failure",
    title: "DNS failure",
    about: About::Network,
    severity: Severity::Error,
    blame: Blame::Server,
    repeat_noun: "lookup",
};

/// A failure that programs carry on from matters only if they had to wait this long for it.
const LONG_WAIT: TimeDelta = TimeDelta::secs(2);
/// A client that drops this many questions without ever asking again is getting answers that the capture lacks.
const LOOKUPS_OF_CONTENT_CLIENT: u64 = 5;
/// The most servers of which it is remembered that they answer, and that they may not.
const MAX_SERVERS: usize = 1024;

const SILENCE_ADVICE: &str =
    "Check that the resolver is up and that port 53 is open to it (dig @SERVER NAME).";
const ERROR_ADVICE: &str = "Ask another resolver, and check the zone with dig +trace.";

/// The rule that reports `dns_failure`.
///
/// A lookup without an answer is judged at the end, by whether the capture would have shown one.
#[derive(Clone, Default)]
pub(super) struct DnsFailure {
    answering_servers: HashSet<IpAddr>,
    silent_servers: BTreeMap<IpAddr, Silence>,
    has_two_way_flow: bool,
    /// Some connection went well, and yet the capture has only one direction of it.
    has_one_way_connection: bool,
}

/// The lookups that one server left unanswered.
#[derive(Clone, Default)]
struct Silence {
    retried: Cases,
    /// A client that gets no answer asks again, so these are weaker evidence.
    asked_once: Cases,
    asked_once_count: u64,
}

impl Rule for DnsFailure {
    fn on_flow(&mut self, flow: &FlowRecord, _cases: &mut Cases) {
        let is_two_way = flow.client_to_server.volume.packets > 0 && flow.server_to_client.volume.packets > 0;
        self.has_two_way_flow |= is_two_way;
        self.has_one_way_connection |=
            !is_two_way && matches!(flow.state, Some(ConnectionState::Open | ConnectionState::Closed));
    }

    fn on_transaction(&mut self, transaction: &dyn Transaction, cases: &mut Cases) {
        let Some(lookup) = transaction.downcast::<DnsTransaction>() else { return };
        // Silence is an ordinary answer to multicast.
        if !lookup.is_unicast {
            return;
        }
        if lookup.rcode.is_some() && self.answering_servers.len() < MAX_SERVERS {
            self.answering_servers.insert(lookup.server);
        }
        match (lookup.outcome, lookup.rcode.as_deref(), &lookup.setback) {
            (Outcome::Rejected, Some(rcode), _) => add_rejection(lookup, rcode, cases),
            (Outcome::Unanswered, _, Some(setback)) if setback.fate == Fate::Silence => {
                self.add_silence(lookup, setback, cases)
            }
            (Outcome::Unanswered | Outcome::Error, _, Some(setback)) => add_failure(lookup, setback, cases),
            (Outcome::Error, Some(rcode), None) => add_error_without_query(lookup, rcode, cases),
            _ => {}
        }
    }

    fn on_end(&mut self, cases: &mut Cases) {
        let is_one_way = self.has_one_way_connection && !self.has_two_way_flow;
        for (server, silence) in std::mem::take(&mut self.silent_servers) {
            if is_one_way {
                let remark = " The capture has only one direction of its connections too.";
                cases.absorb_as_note(silence.retried, remark);
            } else {
                cases.absorb(silence.retried);
            }
            let is_client_content =
                !self.has_two_way_flow && silence.asked_once_count >= LOOKUPS_OF_CONTENT_CLIENT;
            if is_one_way || is_client_content || self.answering_servers.contains(&server) {
                let remark = " The client did not ask again, so the capture may have missed the answer.";
                cases.absorb_as_note(silence.asked_once, remark);
            } else {
                cases.absorb(silence.asked_once);
            }
        }
    }
}

impl DnsFailure {
    fn add_silence(&mut self, lookup: &DnsTransaction, setback: &Setback, cases: &mut Cases) {
        let server = setback.server.ip();
        if self.silent_servers.len() >= MAX_SERVERS && !self.silent_servers.contains_key(&server) {
            return add_failure(lookup, setback, cases);
        }
        let silence = self.silent_servers.entry(server).or_default();
        if lookup.retries > 0 || lookup.led_to_connection {
            add_failure(lookup, setback, &mut silence.retried);
        } else {
            silence.asked_once_count += 1;
            add_failure(lookup, setback, &mut silence.asked_once);
        }
    }
}

fn severity_of(lookup: &DnsTransaction) -> Severity {
    let was_long_wait = lookup.latency.is_some_and(|wait| wait >= LONG_WAIT);
    match lookup.purpose {
        // The client had the other type of address, so this only delayed it.
        Purpose::Program if lookup.led_to_connection => Severity::Warning,
        Purpose::Program | Purpose::ZoneTransfer | Purpose::Update => Severity::Error,
        Purpose::Iteration if was_long_wait => Severity::Error,
        Purpose::SearchStep | Purpose::Optional if was_long_wait => Severity::Warning,
        _ => Severity::Note,
    }
}

fn add_failure(lookup: &DnsTransaction, setback: &Setback, cases: &mut Cases) {
    let (blame, advice) = match (advice_for_path(setback), setback.fate) {
        (Some(advice), _) => (Blame::Path, advice),
        (None, Fate::Failed(_)) => (Blame::Server, ERROR_ADVICE),
        (None, Fate::Bounced(bounce)) if bounce.reason != BounceReason::PortClosed => {
            (Blame::Unknown, SILENCE_ADVICE)
        }
        (None, Fate::Malformed) => {
            (Blame::Server, "Ask another resolver, and look for a middlebox that rewrites DNS answers.")
        }
        (None, Fate::TooLate) => {
            (Blame::Server, "Check the resolver's load, and the servers that it asks in turn.")
        }
        (None, _) => (Blame::Server, SILENCE_ADVICE),
    };
    let case = Case { severity: severity_of(lookup), blame, cost: lookup.latency, ..case_of(&KIND, lookup) };
    cases.add(case, |figures| {
        let tries = figures.counted("tries", u64::from(lookup.retries) + 1, "try");
        let link = if setback.fate == Fate::Silence { "" } else { ". It failed" };
        let mut text = format!("{}{link} after {tries}", describe_setback(lookup, setback));
        if let Some(wait) = lookup.latency {
            text += &format!(" and {}", figures.duration("wait", wait));
        }
        if setback.other_servers > 0 {
            let others = figures.counted("other_servers", setback.other_servers as u64, "other server");
            text += &format!(", with no better result from {others}");
        }
        Wording { text: text + ".", advice }
    });
}

fn add_error_without_query(lookup: &DnsTransaction, rcode: &str, cases: &mut Cases) {
    cases.add(Case { severity: severity_of(lookup), ..case_of(&KIND, lookup) }, |_| Wording {
        text: format!("{} answered {} with {rcode}.", lookup.server, lookup.subject()),
        advice: ERROR_ADVICE,
    });
}

fn add_rejection(lookup: &DnsTransaction, rcode: &str, cases: &mut Cases) {
    // These names are the resolver's own guesses.
    if matches!(lookup.purpose, Purpose::SearchStep) {
        return;
    }
    let case = Case { severity: Severity::Note, ..Case::in_transaction(&KIND, &lookup.common()) };
    if rcode == "NXDOMAIN" && lookup.purpose != Purpose::Update {
        cases.add(Case { blame: Blame::Client, ..case }, |_| Wording {
            text: format!("{} answered that {} does not exist (NXDOMAIN).", lookup.server, lookup.name),
            advice: "Check the spelling and the resolver's search domains.",
        });
    } else {
        cases.add(Case { blame: Blame::Unknown, ..case }, |_| Wording {
            text: format!("{} declined {} with {rcode}.", lookup.server, lookup.subject()),
            advice: "Clients often go on with another request. If this one did not, read the server's log.",
        });
    }
}
