//! The network delivered segments twice that were sent once. The capture shows that directly if it happened before
//! the capture point, and by the receiver's D-SACKs (RFC 2883) if it happened after.

use super::prelude::*;

pub(super) static KIND: FindingKind = FindingKind {
    name: "duplication",
    title: "Duplication",
    about: About::Network,
    severity: Severity::Note,
    blame: Blame::Path,
    repeat_noun: "stream",
};

/// The rule that reports `duplication`.
#[derive(Clone, Default)]
pub(super) struct Duplication;

impl Rule for Duplication {
    fn on_direction(&mut self, direction: FlowDirection, cases: &mut Cases) {
        let Some(stats) = direction.metrics.recovery_stats() else { return };
        let seen = &stats.duplicated;
        let shown_by_sacks = &stats.duplicated_after;
        let duplicated = seen.count + shown_by_sacks.count;
        if duplicated == 0 {
            return;
        }
        let frames = [seen.frames.as_slice(), &shown_by_sacks.frames].concat();
        cases.add(Case { magnitude: duplicated, ..direction.case(&KIND, &frames) }, |figures| {
            let segments = direction.out_of_data_segments(figures, "duplicated", duplicated);
            let source = if shown_by_sacks.count > 0 { ", as the receiver's SACKs show" } else { "" };
            Wording {
                text: format!(
                    "{segments} {direction} arrived twice without being resent{source}: the network made copies."
                ),
                advice: "Look for a bridging loop, broadcast bonding, or link-layer retries.",
            }
        });
    }
}
