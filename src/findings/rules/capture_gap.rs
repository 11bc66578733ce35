//! The capture lacks packets that were on the wire: the receiver acknowledged bytes that are not in it, or the
//! capturing host said that it dropped some.

use super::prelude::*;

pub(super) static KIND: FindingKind = FindingKind {
    name: "capture_gap",
    title: "The capture missed packets",
    about: About::Capture,
    severity: Severity::Warning,
    blame: Blame::Capture,
    repeat_noun: "stream",
};

const ADVICE: &str = "Capture with a larger buffer (-B), a snap length (-s) or a capture filter (-f).";

/// The rule that reports `capture_gap`.
#[derive(Clone, Default)]
pub(super) struct CaptureGap;

impl Rule for CaptureGap {
    fn on_direction(&mut self, direction: FlowDirection, cases: &mut Cases) {
        let Some(evidence) = &direction.metrics.evidence else { return };
        let missed_bytes = direction.metrics.missed_bytes.unwrap_or(0);
        // A direction that is absent altogether is reported as `one_direction`.
        if missed_bytes == 0 || direction.metrics.volume.packets == 0 {
            return;
        }
        let flow = direction.flow.id;
        let case =
            Case { flow: Some(flow), magnitude: missed_bytes, ..Case::new(&KIND, &evidence.missed.frames) };
        cases.add(case, |figures| {
            let missed = figures.bytes("missed", missed_bytes);
            let sender = direction.sender;
            let text = format!(
                "{missed} from {sender} in flow {flow} were acknowledged but are not in the capture. That is \
                 not network loss; segment counts are low, and messages there may be incomplete."
            );
            Wording { text, advice: ADVICE }
        });
    }

    fn on_kernel_drops(&mut self, packets: u64, cases: &mut Cases) {
        if packets == 0 {
            return;
        }
        // The kernel's count covers the whole capture, so it is described in preference to any one flow's gap.
        cases.add(Case { magnitude: u64::MAX, ..Case::new(&KIND, &[]) }, |figures| {
            let dropped = figures.counted("dropped_packets", packets, "packet");
            let text = format!(
                "The capturing host dropped {dropped}. Counts are low, and messages may be incomplete."
            );
            Wording { text, advice: ADVICE }
        });
    }
}
