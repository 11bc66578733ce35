//! The receiver closed its window, because its program was not reading.

use super::prelude::*;

pub(super) static KIND: FindingKind = FindingKind {
    name: "zero_window",
    title: "Zero window",
    about: About::Network,
    severity: Severity::Warning,
    blame: Blame::Unknown,
    repeat_noun: "stream",
};

/// The rule that reports `zero_window`.
#[derive(Clone, Default)]
pub(super) struct ZeroWindow;

impl Rule for ZeroWindow {
    fn on_direction(&mut self, direction: FlowDirection, cases: &mut Cases) {
        let Some(stalls) = direction.stalls() else { return };
        let closures = &stalls.zero_windows;
        if closures.count == 0 {
            return;
        }
        let case = Case {
            blame: direction.receiver_blame(),
            cost: Some(stalls.zero_window_time),
            magnitude: closures.count,
            signs: AnalysisFlags::ZERO_WINDOW,
            ..direction.case_within(&KIND, &closures.frames, stalls.zero_window_span)
        };
        cases.add(case, |figures| {
            let FlowDirection { flow, sender, receiver, .. } = direction;
            // Each of these stores a number in the finding, and gives the text for it.
            let times = figures.times("closures", closures.count);
            let time_closed = figures.duration("time_closed", stalls.zero_window_time);
            Wording {
                text: format!(
                    "{receiver} closed its window {times} in flow {}, which stopped {sender} for {time_closed}. \
                     The receiving program was not reading; the network is not at fault.",
                    flow.id
                ),
                advice: "Find what keeps the receiving program busy. A larger buffer only puts off the stall.",
            }
        });
    }
}
