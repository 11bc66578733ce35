//! A lookup was answered only after a query had timed out or failed, and another had been sent.

use super::prelude::*;
use crate::findings::lookup_wording::{advice_for_path, case_of, describe_setback};
use crate::proto::dns::{DnsTransaction, Fate, Purpose};
use crate::proto::transaction::Outcome;

pub(super) static KIND: FindingKind = FindingKind {
    name: "dns_retry",
    title: "DNS retry",
    about: About::Network,
    severity: Severity::Warning,
    blame: Blame::Unknown,
    repeat_noun: "lookup",
};

/// A recursive resolver tries a zone's servers in turn, some of which are always lame or slow. That matters only once
/// it takes as long as a client waits before it asks again.
const ORDINARY_ITERATION: TimeDelta = TimeDelta::secs(2);

/// The rule that reports `dns_retry`.
#[derive(Clone, Default)]
pub(super) struct DnsRetry;

impl Rule for DnsRetry {
    fn on_transaction(&mut self, transaction: &dyn Transaction, cases: &mut Cases) {
        let Some(lookup) = transaction.downcast::<DnsTransaction>() else { return };
        let Some(setback) = &lookup.setback else { return };
        let Some(latency) = lookup.response_time() else { return };
        if !matches!(lookup.outcome, Outcome::Ok | Outcome::Rejected) || lookup.retries == 0 {
            return;
        }
        let is_other_server = setback.server.ip() != lookup.server;
        let path_advice = advice_for_path(setback);
        let (blame, advice) = if let Some(advice) = path_advice {
            (Blame::Path, advice)
        } else if is_other_server {
            (
                Blame::Server,
                "Mend that server, or take it out of the client's list of resolvers (resolv.conf).",
            )
        } else if setback.fate == Fate::Silence {
            (
                Blame::Unknown,
                "Look for loss on the way to the resolver, or for a resolver that is overloaded.",
            )
        } else {
            (Blame::Server, "Read the resolver's log for that moment.")
        };
        let is_routine = match lookup.purpose {
            Purpose::Iteration => setback.wait < ORDINARY_ITERATION,
            Purpose::Notify | Purpose::Background => true,
            _ => false,
        };
        let case = Case {
            severity: if is_routine { Severity::Note } else { Severity::Warning },
            blame,
            period: Some(Period::lasting(lookup.start, setback.wait)),
            cost: Some(setback.wait),
            ..case_of(&KIND, lookup)
        };
        cases.add(case, |figures| {
            let tries = figures.counted("tries", u64::from(lookup.retries) + 1, "try");
            let latency = figures.duration("latency", latency);
            let retry_wait = figures.duration("retry_wait", setback.wait);
            let text = if is_other_server || setback.fate != Fate::Silence {
                format!(
                    "{}. After {retry_wait} the client asked {}, which answered, so it took {tries} and {latency}.",
                    describe_setback(lookup, setback),
                    lookup.server
                )
            } else {
                format!(
                    "At {}, {} took {tries} and {latency}, of which {retry_wait} went by before the last try.",
                    lookup.server,
                    lookup.subject()
                )
            };
            Wording { text, advice }
        });
    }
}
