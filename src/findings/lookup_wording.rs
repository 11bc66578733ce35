//! What the rules about DNS have in common.

use super::FindingKind;
use super::case::Case;
use crate::base::units::Period;
use crate::proto::dns::{DnsTransaction, Fate, Setback, rcode_name};
use crate::proto::transaction::Transaction;

/// A case that lasted as long as `lookup`, at the server that held it up if one did.
pub(super) fn case_of<'a>(kind: &'static FindingKind, lookup: &'a DnsTransaction) -> Case<'a> {
    let mut case = Case::in_transaction(kind, &lookup.common());
    case.period = Some(Period::lasting(lookup.start, lookup.latency.unwrap_or_default()));
    if let Some(setback) = &lookup.setback {
        case.server = Some(setback.server.into());
        case.frames = &setback.frames;
    }
    case
}

/// A sentence about what the server of `setback` did with `lookup`, without its full stop.
pub(super) fn describe_setback(lookup: &DnsTransaction, setback: &Setback) -> String {
    let server = setback.server.ip();
    let subject = lookup.subject();
    match setback.fate {
        Fate::Failed(rcode) => format!("{server} answered {subject} with {}", rcode_name(rcode)),
        Fate::Bounced(bounce) => format!("At {server}, {subject} drew ICMP \"{}\"", bounce.reason.name()),
        Fate::Stray(from) => {
            format!(
                "The answer to {subject} came from {from} and not from {server}, so the client discarded it"
            )
        }
        Fate::Fragment => format!("Only the first fragment came of the answer from {server} to {subject}"),
        Fate::Malformed => format!("The answer from {server} to {subject} was malformed"),
        Fate::Answered | Fate::Truncated => format!("{server} was slow to answer {subject}"),
        Fate::TooLate => format!("{server} answered {subject} only after the client had closed its socket"),
        Fate::Silence => format!("The capture holds no answer from {server} to {subject}"),
    }
}

/// What to try about a setback whose cause lies between the client and the server. `None` for any other.
pub(super) fn advice_for_path(setback: &Setback) -> Option<&'static str> {
    match setback.fate {
        Fate::Stray(_) => {
            Some("Look for a NAT that rewrites queries and not answers, or a server with several addresses.")
        }
        Fate::Fragment => {
            Some("Look for a firewall that drops fragments, or lower the EDNS buffer size to 1232.")
        }
        _ => None,
    }
}
