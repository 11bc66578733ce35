//! Segments arrived after ones that were sent later. The capture shows that directly if it happened before the
//! capture point, and by the receiver's SACKs if it happened after.

use super::prelude::*;

pub(super) static KIND: FindingKind = FindingKind {
    name: "reordering",
    title: "Reordering",
    about: About::Network,
    severity: Severity::Note,
    blame: Blame::Path,
    repeat_noun: "stream",
};

/// The rule that reports `reordering`.
#[derive(Clone, Default)]
pub(super) struct Reordering;

impl Rule for Reordering {
    fn on_direction(&mut self, direction: FlowDirection, cases: &mut Cases) {
        let Some(stats) = direction.metrics.recovery_stats() else { return };
        let seen = &stats.out_of_order;
        let shown_by_sacks = &stats.reordered_after;
        let reordered = seen.count + shown_by_sacks.count;
        if reordered == 0 {
            return;
        }
        let frames = [seen.frames.as_slice(), &shown_by_sacks.frames].concat();
        cases.add(Case { magnitude: reordered, ..direction.case(&KIND, &frames) }, |figures| {
            let segments = direction.out_of_data_segments(figures, "reordered", reordered);
            let source = if shown_by_sacks.count > 0 { ", as the receiver's SACKs show" } else { "" };
            Wording {
                text: format!(
                    "{segments} {direction} arrived after later ones{source}. They were overtaken, not lost."
                ),
                advice: "Harmless unless it causes resends. Look for per-packet load balancing or bonded links.",
            }
        });
    }
}
