//! Recognises a resolver that works through its search list.
//!
//! Asked for `www.example.com`, a resolver with the search domain `corp.test` may try `www.example.com.corp.test` first
//! (resolv.conf(5)). Nothing in a query says so. It shows only in that one name fails, and that the same client at once
//! asks for the same type of record under a name that starts alike. A program that tries such names itself looks the
//! same, and has waited just as long.

use super::lookup::Lookup;
use super::lookup_table::{LookupKey, LookupTable};
use super::names::{self, question_hash};
use super::retries::REACTION_TIME;
use crate::base::units::{FrameNo, Moment, TimeDelta, Timestamp};
use crate::flow::expiry::Slot;

/// The frames that are kept of a search: those of as many names as glibc's list once could hold, and the bare name.
const MAX_FRAMES: usize = 14;

/// A query that follows a miss this closely is hardly a coincidence, however little the two names share.
const INSTANT_REACTION: TimeDelta = TimeDelta::millis(5);

/// The names that a resolver tried in vain before the one that a lookup asks for.
#[derive(Clone, Debug)]
pub(crate) struct Search {
    /// The first query for the first name.
    pub began: Moment,
    pub first_name: String,
    /// How many names were tried.
    pub misses: u32,
    /// The query and the response for each of the first few.
    pub frames: Vec<FrameNo>,
}

/// Links each lookup to the failed one that it follows.
#[derive(Clone, Default)]
pub(super) struct Searches {
    /// When any lookup last missed. Most queries follow no miss, and are spared a look in the index.
    latest_miss: Option<Timestamp>,
}

impl Searches {
    /// Remembers the lookup in `slot`, which has just had a response, if a resolver would now try its next name.
    pub(super) fn on_response(&mut self, table: &mut LookupTable, slot: Slot) {
        let lookup = &table.open[slot];
        if !is_miss(lookup) || !may_use_search_list(lookup) {
            return;
        }
        self.latest_miss = Some(lookup.last_seen);
        for key in keys_of(lookup) {
            table.index(slot, key);
        }
    }

    /// The search that `next`, a lookup that is just starting, continues.
    pub(super) fn continued_by(&self, table: &mut LookupTable, next: &Lookup) -> Option<Box<Search>> {
        let now = next.last_seen;
        if now - self.latest_miss? > REACTION_TIME || !may_use_search_list(next) {
            return None;
        }
        let mut candidates = keys_of(next).into_iter().filter_map(|key| table.find(key, now));
        let slot = candidates.find(|&slot| is_followed_by(&table.open[slot], next))?;
        let missed = &mut table.open[slot];
        let (asked, answered) = missed.first_query_and_response()?;
        missed.is_search_step = true;
        let mut search = missed.search.take().unwrap_or_else(|| {
            Box::new(Search { began: asked, first_name: missed.name.clone(), misses: 0, frames: Vec::new() })
        });
        search.misses = search.misses.saturating_add(1);
        if search.frames.len() < MAX_FRAMES {
            search.frames.extend([asked.frame, answered.frame]);
        }
        Some(search)
    }
}

/// Whether it had a response without any record.
fn is_miss(lookup: &Lookup) -> bool {
    lookup.response.is_some() && lookup.answers.is_empty()
}

/// Names that start with a number are left out: they are addresses, in reverse lookups and in blocklists.
fn may_use_search_list(lookup: &Lookup) -> bool {
    let starts_with_number = leading_labels(&lookup.name, 1).bytes().all(|byte| byte.is_ascii_digit());
    lookup.wants_recursion
        && lookup.opcode == names::QUERY
        && lookup.kind != names::PTR
        && !starts_with_number
}

/// The keys of a name's first two labels and of its first. The former keeps apart searches that run side by side.
fn keys_of(lookup: &Lookup) -> [LookupKey; 2] {
    [2, 1].map(|labels| LookupKey::Miss {
        client: lookup.client,
        tenant: lookup.tenant,
        stem: question_hash(leading_labels(&lookup.name, labels), lookup.kind),
    })
}

fn leading_labels(name: &str, count: usize) -> &str {
    match name.match_indices('.').nth(count - 1) {
        Some((end, _)) => &name[..end],
        None => name,
    }
}

/// Whether `next` asks for the name that a search list would give after that of `missed`.
fn is_followed_by(missed: &Lookup, next: &Lookup) -> bool {
    let Some(response) = missed.response else { return false };
    if missed.is_search_step || !is_miss(missed) || next.last_seen - response.at.time > REACTION_TIME {
        return false;
    }
    let label_counts = [missed, next].map(|lookup| lookup.name.split('.').count());
    let label_pairs = missed.name.split('.').zip(next.name.split('.'));
    let shared_labels = label_pairs.take_while(|(old, new)| old.eq_ignore_ascii_case(new)).count();
    if label_counts == [shared_labels; 2] {
        return false;
    }
    // One is the bare name, and the other has a search domain after it.
    if label_counts.contains(&shared_labels) {
        return true;
    }
    // Unrelated names often start with `www` or `_sip._udp`, and often lack a type of record such as AAAA.
    let is_telling = |label: &str| !label.eq_ignore_ascii_case("www") && !label.starts_with('_');
    let has_telling_stem = next.name.split('.').take(shared_labels).any(is_telling);
    let is_instant = next.last_seen - response.at.time < INSTANT_REACTION;
    match response.rcode {
        names::NXDOMAIN => has_telling_stem || is_instant,
        // A search domain with a wildcard answers "no records" for any name. So do many real names, though seldom when
        // asked for A, so it takes two of these signs.
        names::NOERROR => {
            let signs = [is_instant, shared_labels > 1, missed.kind == names::A];
            has_telling_stem && signs.into_iter().filter(|&is_seen| is_seen).count() >= 2
        }
        _ => false,
    }
}
