//! A congested router marked packets in place of dropping them (RFC 3168), and the receiver told the sender.

use super::prelude::*;
use crate::base::units::NOTICEABLE_DELAY;
use crate::metrics::Limit;

pub(super) static KIND: FindingKind = FindingKind {
    name: "ecn_congestion",
    title: "Congestion marks",
    about: About::Network,
    severity: Severity::Warning,
    blame: Blame::Path,
    repeat_noun: "stream",
};

/// The rule that reports `ecn_congestion`.
#[derive(Clone, Default)]
pub(super) struct EcnCongestion;

impl Rule for EcnCongestion {
    fn on_direction(&mut self, direction: FlowDirection, cases: &mut Cases) {
        let metrics = direction.metrics;
        let Some(evidence) = &metrics.evidence else { return };
        let Some(congestion) = &evidence.congestion else { return };
        let reports = &congestion.reports;
        let mut case = Case {
            magnitude: reports.count,
            ..direction.case_within(&KIND, &reports.frames, congestion.span)
        };
        let was_held_back = metrics.limited_by == Some(Limit::Ecn)
            && direction.time_limited_by(Limit::Ecn) >= Some(NOTICEABLE_DELAY);
        if was_held_back {
            case.cost = direction.time_lost_to(Limit::Ecn);
        } else {
            // Marks that leave the link full are a queue's normal way to pace its senders.
            case.severity = Severity::Note;
        }
        cases.add(case, |figures| {
            let times = figures.times("reports", reports.count);
            let mut text = format!(
                "A congested router marked data {direction} in place of dropping it (ECN), as the receiver \
                 reported {times}."
            );
            let mut advice = "Nothing is needed: the marks keep the router's queue short.";
            if was_held_back {
                advice = "Find the congested link and what else uses it. If it is not full, its queue marks too early.";
                if let Some(goodput_bps) = metrics.goodput_bps {
                    text += &format!(" The marks held the transfer to {}.", figures.rate("goodput", goodput_bps));
                }
            }
            Wording { text, advice }
        });
    }
}
