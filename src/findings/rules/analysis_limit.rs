//! The traffic reached one of the caps that bound wirelab's memory, so some figures are incomplete.

use super::prelude::*;

pub(super) static KIND: FindingKind = FindingKind {
    name: "analysis_limit",
    title: "Analysis limit reached",
    about: About::Capture,
    severity: Severity::Warning,
    blame: Blame::Capture,
    repeat_noun: "flow",
};

/// The rule that reports `analysis_limit`.
#[derive(Clone, Default)]
pub(super) struct AnalysisLimit;

impl Rule for AnalysisLimit {
    fn on_totals(&mut self, totals: &CaptureTotals, cases: &mut Cases) {
        let effects: Vec<String> = totals.caps_reached.iter().map(|(cap, times)| cap.effect(times)).collect();
        if effects.is_empty() {
            return;
        }
        cases.add(Case::new(&KIND, &[]), |figures| {
            let times_reached = totals.caps_reached.iter().map(|(_, times)| times).sum();
            figures.store("caps_reached", Quantity::Count(effects.len() as u64));
            figures.store("times_reached", Quantity::Count(times_reached));
            Wording {
                text: effects.join(" "),
                advice: "Narrow the capture with a filter, or split it by time.",
            }
        });
    }
}
