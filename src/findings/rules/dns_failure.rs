//! A lookup got an error or no answer. That a name does not exist is only a note, since programs ask for such names
//! all the time.

use std::collections::BTreeMap;
use std::net::IpAddr;

use foldhash::HashSet;

use super::prelude::*;
use crate::findings::lookup_wording::{advice_for_path, case_of, describe_setback};
use crate::flow::BounceReason;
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

/// The rule that reports `dns_failure`.
///
/// A client that gets no answer asks again. If it does not, the capture may have missed the answer, so such lookups
/// are judged at the end, by what else the capture shows of their server.
#[derive(Clone, Default)]
pub(super) struct DnsFailure {
    answering_servers: HashSet<IpAddr>,
    asked_once: BTreeMap<IpAddr, AskedOnce>,
}

/// The lookups that one server left unanswered, and that were not tried again.
#[derive(Clone, Default)]
struct AskedOnce {
    cases: Cases,
    count: u64,
}

impl Rule for DnsFailure {
    fn on_transaction(&mut self, transaction: &dyn Transaction, cases: &mut Cases) {
        let Some(lookup) = transaction.downcast::<DnsTransaction>() else { return };
        // Silence is an ordinary answer to multicast.
        if !lookup.is_unicast {
            return;
        }
        if lookup.rcode.is_some() && self.answering_servers.len() < MAX_SERVERS {
            self.answering_servers.insert(lookup.server);
        }
        let is_asked_once = lookup.retries == 0 && !lookup.led_to_connection;
        match (lookup.outcome, lookup.rcode.as_deref(), &lookup.setback) {
            (Outcome::Rejected, Some(rcode), _) => add_rejection(lookup, rcode, cases),
            (Outcome::Unanswered, _, Some(setback)) if is_asked_once && setback.fate == Fate::Silence => {
                self.add_asked_once(lookup, setback, cases)
            }
            (Outcome::Unanswered | Outcome::Error, _, Some(setback)) => add_failure(lookup, setback, cases),
            (Outcome::Error, Some(rcode), None) => add_error_without_query(lookup, rcode, cases),
            _ => {}
        }
    }

    fn on_end(&mut self, cases: &mut Cases) {
        for (server, asked_once) in std::mem::take(&mut self.asked_once) {
            if self.answering_servers.contains(&server) || asked_once.count >= LOOKUPS_OF_CONTENT_CLIENT {
                let remark = " The client did not ask again, so the capture may have missed the answer.";
                cases.absorb_as_note(asked_once.cases, remark);
            } else {
                cases.absorb(asked_once.cases);
            }
        }
    }
}

impl DnsFailure {
    fn add_asked_once(&mut self, lookup: &DnsTransaction, setback: &Setback, cases: &mut Cases) {
        let server = setback.server.ip();
        if self.asked_once.len() >= MAX_SERVERS && !self.asked_once.contains_key(&server) {
            return add_failure(lookup, setback, cases);
        }
        let asked_once = self.asked_once.entry(server).or_default();
        asked_once.count += 1;
        add_failure(lookup, setback, &mut asked_once.cases);
    }
}

fn severity_of(lookup: &DnsTransaction) -> Severity {
    let was_long_wait = lookup.latency.is_some_and(|wait| wait >= LONG_WAIT);
    match lookup.purpose {
        // The client had the other type of address, so this only delayed it.
        Purpose::Program if lookup.led_to_connection => Severity::Warning,
        Purpose::Program | Purpose::ZoneTransfer | Purpose::Update => Severity::Error,
        Purpose::Iteration if was_long_wait => Severity::Error,
        Purpose::SearchStep | Purpose::Reverse if was_long_wait => Severity::Warning,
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

const SILENCE_ADVICE: &str =
    "Check that the resolver is up and that port 53 is open to it (dig @SERVER NAME).";
const ERROR_ADVICE: &str = "Ask another resolver, and check the zone with dig +trace.";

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
