//! A resolver answered, but took long enough to matter.

use std::collections::BTreeMap;
use std::net::IpAddr;

use foldhash::HashMap;

use super::prelude::*;
use crate::proto::dns::{DnsTransaction, Purpose};
use crate::proto::transaction::Outcome;

pub(super) static KIND: FindingKind = FindingKind {
    name: "dns_slow",
    title: "Slow DNS",
    about: About::Network,
    severity: Severity::Warning,
    blame: Blame::Server,
    repeat_noun: "lookup",
};

/// A resolver that has nothing cached asks three or four servers in turn, which can take this long.
const ORDINARY_RECURSION: TimeDelta = TimeDelta::millis(500);
/// An answer that takes this long is slow whatever else the capture shows. Windows has asked again by then.
const ALWAYS_SLOW: TimeDelta = TimeDelta::secs(1);
/// A resolver is slow by habit if at least this many of its answers were slow, and most of them. It takes more than the
/// A and AAAA of one name.
const SLOW_ANSWERS_OF_HABIT: u64 = 3;
/// The most resolvers whose habits are followed.
const MAX_RESOLVERS: usize = 1024;

/// The rule that reports `dns_slow`.
#[derive(Clone, Default)]
pub(super) struct DnsSlow {
    /// How many quick answers each resolver gave.
    quick_answers: HashMap<IpAddr, u64>,
    /// Each resolver's slow answers, until the end shows whether they matter.
    slow_answers: BTreeMap<IpAddr, SlowAnswers>,
    /// The quickest handshake of any connection.
    least_rtt: Option<TimeDelta>,
}

#[derive(Clone, Default)]
struct SlowAnswers {
    cases: Cases,
    count: u64,
    longest: TimeDelta,
    /// One of them was very slow, or held up a connection.
    matters: bool,
}

impl Rule for DnsSlow {
    fn on_flow(&mut self, flow: &FlowRecord, _cases: &mut Cases) {
        if let Some(rtt) = flow.handshake_rtt {
            self.least_rtt = Some(self.least_rtt.unwrap_or(rtt).min(rtt));
        }
    }

    fn on_transaction(&mut self, transaction: &dyn Transaction, _cases: &mut Cases) {
        let Some(lookup) = transaction.downcast::<DnsTransaction>() else { return };
        let Some(latency) = lookup.response_time() else { return };
        let is_answered = matches!(lookup.outcome, Outcome::Ok | Outcome::Rejected);
        let is_awaited =
            !matches!(lookup.purpose, Purpose::ZoneTransfer | Purpose::Notify | Purpose::Background);
        if !lookup.is_unicast || !is_answered || !is_awaited {
            return;
        }
        // The wait before the query that was answered is `dns_retry`'s.
        let retry_wait = lookup.setback.as_ref().map_or(TimeDelta::ZERO, |setback| setback.wait);
        let wait = latency - retry_wait;
        if wait < ORDINARY_RECURSION {
            if self.quick_answers.len() < MAX_RESOLVERS || self.quick_answers.contains_key(&lookup.server) {
                *self.quick_answers.entry(lookup.server).or_default() += 1;
            }
        } else if self.slow_answers.len() < MAX_RESOLVERS || self.slow_answers.contains_key(&lookup.server) {
            let period = Period::lasting(lookup.start + retry_wait, wait);
            self.slow_answers.entry(lookup.server).or_default().add(lookup, period);
        }
    }

    fn on_end(&mut self, cases: &mut Cases) {
        for (resolver, slow) in std::mem::take(&mut self.slow_answers) {
            // Over a satellite link every round trip is that slow, and the resolver has added little.
            if self
                .least_rtt
                .is_some_and(|rtt| slow.longest - rtt < ORDINARY_RECURSION && rtt * 2 > slow.longest)
            {
                continue;
            }
            let quick = self.quick_answers.get(&resolver).copied().unwrap_or(0);
            let is_habit = slow.count >= SLOW_ANSWERS_OF_HABIT && slow.count > quick;
            if slow.matters || is_habit {
                cases.absorb(slow.cases);
            } else {
                cases.absorb_as_note(slow.cases, "");
            }
        }
    }
}

impl SlowAnswers {
    fn add(&mut self, lookup: &DnsTransaction, period: Period) {
        let wait = period.length();
        // Reverse zones and far authoritative servers are often slow, and seldom waited for.
        let limit = match lookup.purpose {
            Purpose::Optional | Purpose::Iteration => ALWAYS_SLOW * 2,
            _ => ALWAYS_SLOW,
        };
        self.count += 1;
        self.longest = self.longest.max(wait);
        self.matters |= wait >= limit || lookup.led_to_connection;
        let case =
            Case { period: Some(period), cost: Some(wait), ..Case::in_transaction(&KIND, &lookup.common()) };
        self.cases.add(case, |figures| {
            let wait = figures.duration("wait", wait);
            let sequel = if lookup.led_to_connection { ", and a connection waited for it" } else { "" };
            Wording {
                text: format!("{} took {wait} to answer {}{sequel}.", lookup.server, lookup.subject()),
                advice: "Ask for the name twice (dig @SERVER NAME). If the second answer is quick, the time went on \
                         the servers that the resolver asks. If not, check its load and the path to it.",
            }
        });
    }
}
