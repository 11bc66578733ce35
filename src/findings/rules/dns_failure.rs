//! A lookup got an error or no answer. NXDOMAIN is only a note, because search domains cause it all the time.

use super::dns_retry::has_timed_out;
use super::prelude::*;
use crate::proto::dns::DnsTransaction;

pub(super) static KIND: FindingKind = FindingKind {
    name: "dns_failure",
    title: "DNS failure",
    about: About::Network,
    severity: Severity::Error,
    blame: Blame::Server,
    repeat_noun: "lookup",
};

/// Most resolvers have tried again after this long. A younger query may have been answered after the capture ended.
const ANSWER_DEADLINE: TimeDelta = TimeDelta::secs(2);

/// The rule that reports `dns_failure`.
#[derive(Clone, Default)]
pub(super) struct DnsFailure;

impl Rule for DnsFailure {
    fn on_transaction(&mut self, transaction: &dyn Transaction, cases: &mut Cases) {
        let Some(lookup) = transaction.downcast::<DnsTransaction>() else { return };
        // Silence is an ordinary answer to multicast.
        if !lookup.is_unicast {
            return;
        }
        match lookup.rcode.as_deref() {
            None if lookup.retries > 0 || lookup.age > ANSWER_DEADLINE => add_no_answer(lookup, cases),
            None | Some("NOERROR") => {}
            Some("NXDOMAIN") => add_no_such_name(lookup, cases),
            Some(rcode) => add_error(lookup, rcode, cases),
        }
    }
}

fn case_of(lookup: &DnsTransaction) -> Case<'_> {
    Case::in_transaction(&KIND, &lookup.common())
}

fn add_no_answer(lookup: &DnsTransaction, cases: &mut Cases) {
    let cost = has_timed_out(lookup).then_some(lookup.retry_wait);
    cases.add(Case { cost, ..case_of(lookup) }, |figures| {
        let tries = figures.counted("tries", u64::from(lookup.retries) + 1, "try");
        Wording {
            text: format!(
                "The capture holds no answer from {} to the lookup of {} ({}) after {tries}.",
                lookup.server, lookup.name, lookup.kind
            ),
            advice: "Check that the resolver is up and that port 53 is open to it (dig @SERVER NAME).",
        }
    });
}

fn add_no_such_name(lookup: &DnsTransaction, cases: &mut Cases) {
    cases.add(Case { severity: Severity::Note, ..case_of(lookup) }, |_| Wording {
        text: format!("{} answered that {} does not exist (NXDOMAIN).", lookup.server, lookup.name),
        advice: "Check the spelling and the resolver's search domains.",
    });
}

fn add_error(lookup: &DnsTransaction, rcode: &str, cases: &mut Cases) {
    cases.add(Case { cost: lookup.latency, ..case_of(lookup) }, |_| Wording {
        text: format!(
            "{} answered the lookup of {} ({}) with {rcode}.",
            lookup.server, lookup.name, lookup.kind
        ),
        advice: "Ask another resolver, and check the zone with dig +trace.",
    });
}
