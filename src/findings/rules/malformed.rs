//! Some frames have a header that breaks its protocol's rules.

use super::prelude::*;

pub(super) static KIND: FindingKind = FindingKind {
    name: "malformed",
    title: "Malformed frames",
    about: About::Network,
    severity: Severity::Note,
    blame: Blame::Unknown,
    repeat_noun: "frame",
};

/// The rule that reports `malformed`.
#[derive(Clone, Default)]
pub(super) struct Malformed;

impl Rule for Malformed {
    fn on_totals(&mut self, totals: &CaptureTotals, cases: &mut Cases) {
        let malformed = &totals.malformed;
        if malformed.count == 0 {
            return;
        }
        cases.add(Case::new(&KIND, &malformed.frames), |figures| {
            let frames = figures.frames_out_of(malformed.count, totals.packets);
            Wording {
                text: format!("A header is impossible in {frames}; layers below it were still read."),
                advice: "`wirelab explain` on one of them says which header.",
            }
        });
    }
}
