//! The network delivered segments twice that were sent once. The capture shows that directly if it happened before
//! the capture point, and by the receiver's D-SACKs (RFC 2883) if it happened after.

use super::prelude::*;
use crate::proto::delivery::Delivery;

pub(super) static KIND: FindingKind = FindingKind {
    name: "duplication",
    title: "Duplication",
    about: About::Network,
    severity: Severity::Note,
    blame: Blame::Path,
    repeat_noun: "stream",
};

const ADVICE: &str = "Look for a bridging loop, broadcast bonding, or link-layer retries.";

/// The rule that reports `duplication`.
#[derive(Clone, Default)]
pub(super) struct Duplication;

impl Rule for Duplication {
    fn on_direction(&mut self, direction: FlowDirection, cases: &mut Cases) {
        if let Some(delivery) = &direction.metrics.delivery {
            return report_numbered(direction, delivery, cases);
        }
        let Some(stats) = direction.metrics.recovery_stats() else { return };
        let seen = &stats.duplicated;
        let shown_by_sacks = &stats.duplicated_after;
        let duplicated = seen.count + shown_by_sacks.count;
        if duplicated == 0 {
            return;
        }
        let frames = [seen.frames.as_slice(), &shown_by_sacks.frames].concat();
        cases.add(Case { magnitude: duplicated, signs: AnalysisFlags::DUPLICATED | AnalysisFlags::DUPLICATE_ACK, ..direction.case(&KIND, &frames) }, |figures| {
            let segments = direction.out_of_data_segments(figures, "duplicated", duplicated);
            let source = if shown_by_sacks.count > 0 { ", as the receiver's SACKs show" } else { "" };
            Wording {
                text: format!(
                    "{segments} {direction} arrived twice without being resent{source}: the network made copies."
                ),
                advice: ADVICE,
            }
        });
    }
}

/// Reports the duplicated packets of a UDP flow that numbers them, if it had any.
fn report_numbered(direction: FlowDirection, delivery: &Delivery, cases: &mut Cases) {
    let copies = &delivery.duplicated;
    if copies.count == 0 {
        return;
    }
    cases.add(Case { magnitude: copies.count, ..direction.case(&KIND, &copies.frames) }, |figures| {
        let duplicated = figures.counted("duplicated", copies.count, "extra frame");
        let sent = figures.counted("sent", delivery.sent, delivery.noun);
        let text =
            format!("The {sent} {direction} came with {duplicated} whose number had been seen before.");
        Wording { text, advice: ADVICE }
    });
}
