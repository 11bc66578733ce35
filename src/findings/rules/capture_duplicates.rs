//! The capture holds some packets twice, though the wire carried them once.

use super::prelude::*;

pub(super) static KIND: FindingKind = FindingKind {
    name: "capture_duplicates",
    title: "Packets captured twice",
    about: About::HarmlessTrait,
    severity: Severity::Note,
    blame: Blame::Capture,
    repeat_noun: "frame",
};

/// The rule that reports `capture_duplicates`.
#[derive(Clone, Default)]
pub(super) struct CaptureDuplicates;

impl Rule for CaptureDuplicates {
    fn on_totals(&mut self, totals: &CaptureTotals, cases: &mut Cases) {
        let duplicates = &totals.duplicates;
        if duplicates.count == 0 {
            return;
        }
        cases.add(Case::new(&KIND, &duplicates.frames), |figures| {
            let copies = figures.frames_out_of(duplicates.count, totals.packets);
            Wording {
                text: format!(
                    "The capture holds extra copies: {copies}. They count toward the capture's packets and \
                     bytes, and toward no flow, so they are not taken for resends."
                ),
                advice: "Capture on one interface, not `any`, or mirror one direction of each port.",
            }
        });
    }
}
