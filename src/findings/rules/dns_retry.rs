//! A lookup was answered only after its query timed out and was sent again.

use super::prelude::*;
use crate::proto::dns::DnsTransaction;

pub(super) static KIND: FindingKind = FindingKind {
    name: "dns_retry",
    title: "DNS retry",
    about: About::Network,
    severity: Severity::Warning,
    blame: Blame::Unknown,
    repeat_noun: "lookup",
};

/// The rule that reports `dns_retry`.
#[derive(Clone, Default)]
pub(super) struct DnsRetry;

impl Rule for DnsRetry {
    fn on_transaction(&mut self, transaction: &dyn Transaction, cases: &mut Cases) {
        let Some(lookup) = transaction.downcast::<DnsTransaction>() else { return };
        // Multicast queries are repeated by design.
        if !lookup.is_unicast || !has_timed_out(lookup) {
            return;
        }
        let Some(latency) = lookup.latency else { return };
        let case = Case::in_transaction(&KIND, &lookup.common());
        cases.add(Case { cost: Some(lookup.retry_wait), ..case }, |figures| {
            let tries = figures.counted("tries", u64::from(lookup.retries) + 1, "try");
            let latency = figures.duration("latency", latency);
            let retry_wait = figures.duration("retry_wait", lookup.retry_wait);
            Wording {
                text: format!(
                    "Looking up {} ({}) at {} took {tries} and {latency}, of which {retry_wait} went by before \
                     the last try.",
                    lookup.name, lookup.kind, lookup.server
                ),
                advice: "Look for loss on the way to the resolver, or a first server in resolv.conf that is down.",
            }
        });
    }
}

/// Whether the client repeated its query for lack of an answer. Repeating it over TCP after a truncated answer does
/// not count.
pub(super) fn has_timed_out(lookup: &DnsTransaction) -> bool {
    let retries_over_tcp = u32::from(lookup.truncated);
    lookup.retries > retries_over_tcp
}
