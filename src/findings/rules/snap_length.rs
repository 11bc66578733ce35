//! The capture kept only the first bytes of some packets.

use super::prelude::*;

pub(super) static KIND: FindingKind = FindingKind {
    name: "snap_length",
    title: "Frames cut short",
    about: About::Capture,
    severity: Severity::Note,
    blame: Blame::Capture,
    repeat_noun: "frame",
};

/// The rule that reports `snap_length`.
#[derive(Clone, Default)]
pub(super) struct SnapLength;

impl Rule for SnapLength {
    fn on_totals(&mut self, totals: &CaptureTotals, cases: &mut Cases) {
        // Every long frame is cut alike, so one is evidence enough.
        let Some(&first_cut) = totals.snapped.frames.first() else { return };
        cases.add(Case::new(&KIND, &[first_cut]), |figures| {
            let cut_frames = figures.frames_out_of(totals.snapped.count, totals.packets);
            let snap_length = figures.exact_bytes("snap_length", totals.snap_len);
            Wording {
                text: format!(
                    "A snap length cut {cut_frames} to {snap_length} bytes or less. Sizes, RTT and loss come \
                     from headers and are unaffected; DNS, HTTP and TLS details may be missing."
                ),
                advice: "If messages matter, capture whole frames (-s 0).",
            }
        });
    }
}
