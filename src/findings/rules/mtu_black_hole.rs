//! The path passes small packets and drops large ones, and path MTU discovery did not put that right (RFC 2923).

use super::prelude::*;
use crate::tcp::BlackHole;

pub(super) static KIND: FindingKind = FindingKind {
    name: "mtu_black_hole",
    title: "MTU black hole",
    about: About::Network,
    severity: Severity::Error,
    blame: Blame::Path,
    repeat_noun: "stream",
};

/// The rule that reports `mtu_black_hole`.
#[derive(Clone, Default)]
pub(super) struct MtuBlackHole;

impl Rule for MtuBlackHole {
    fn on_direction(&mut self, direction: FlowDirection, cases: &mut Cases) {
        let Some(segment) = stuck_segment(direction) else { return };
        let case = Case { cost: Some(segment.waited), ..direction.case(&KIND, &segment.frames) };
        cases.add(case, |figures| {
            let size = figures.exact_bytes("segment_size", segment.len);
            let wait = figures.duration("wait", segment.waited);
            // A segment that is dropped before the capture point shows only as a gap, in a single frame.
            let symptom = if segment.frames.len() > 1 {
                "was sent again and again with no ACK"
            } else {
                "stayed missing, though a later one came,"
            };
            let diagnosis = describe_cause(direction, segment, figures);
            Wording {
                text: format!("A {size}-byte segment {direction} {symptom} for {wait}. {diagnosis}."),
                advice: "Let ICMP \"too big\" errors through, or clamp the MSS at the tunnel. \
                         `ping -M do -s 1472` tests the path.",
            }
        });
    }
}

/// The large segment that did not get through. Only a capture of both directions shows that it drew no ACK.
#[inline]
pub(super) fn stuck_segment(direction: FlowDirection<'_>) -> Option<&BlackHole> {
    let segment = direction.metrics.evidence.as_ref()?.black_hole.as_ref()?;
    let needed_recovery = direction.metrics.recovery.is_some();
    (needed_recovery && direction.is_captured_both_ways()).then_some(segment)
}

/// Gives the strongest evidence that the segment's size was to blame.
fn describe_cause(direction: FlowDirection, segment: &BlackHole, figures: &mut Figures) -> String {
    if let Some(passed_size) = segment.passed_len {
        let size = figures.exact_bytes("size_that_passed", passed_size);
        format!("It got through only when cut to {size} bytes, so the path drops large packets")
    } else if let Some(error) = direction.packet_too_big() {
        format!("{} said that it was too big, and the sender did not act on it", error.router)
    } else {
        "Small packets had passed, so the path probably drops large ones without saying so; a path that failed \
         at that moment would look the same"
            .to_owned()
    }
}
