//! A resolver tried other names from its search list before the one that exists.

use super::prelude::*;
use crate::proto::dns::DnsTransaction;

pub(super) static KIND: FindingKind = FindingKind {
    name: "dns_search_list",
    title: "DNS search list",
    about: About::Network,
    severity: Severity::Warning,
    blame: Blame::Client,
    repeat_noun: "lookup",
};

/// The rule that reports `dns_search_list`.
#[derive(Clone, Default)]
pub(super) struct DnsSearchList;

impl Rule for DnsSearchList {
    fn on_transaction(&mut self, transaction: &dyn Transaction, cases: &mut Cases) {
        let Some(lookup) = transaction.downcast::<DnsTransaction>() else { return };
        let Some(search) = &lookup.search else { return };
        // If no name of the list has the record, no order of them would have been quicker.
        if lookup.answers.is_empty() {
            return;
        }
        let frames = [&search.frames[..], &lookup.frames].concat();
        let case = Case {
            flow: Some(lookup.flow),
            period: Some(Period::lasting(lookup.start - search.wait, search.wait)),
            cost: Some(search.wait),
            ..Case::new(&KIND, &frames)
        };
        cases.add(case, |figures| {
            let names = figures.counted("names", search.count.into(), "other name");
            let wait = figures.duration("wait", search.wait);
            Wording {
                text: format!(
                    "Before it found {}, {} tried {names} in vain, starting with {}. That took {wait}.",
                    lookup.name, lookup.client, search.first
                ),
                advice: "End the name with a dot, or lower ndots or shorten the search list in resolv.conf.",
            }
        });
    }
}
