//! The path passes small packets and drops large ones, and path MTU discovery did not put that right (RFC 2923).

use super::idle_timeout;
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
        let waited = segment.stuck.length();
        let mut frames = segment.frames.clone();
        let mut blame = KIND.blame;
        if let Some(error) = direction.packet_too_big() {
            frames.push(error.at.frame);
            if direction.metrics.is_from_capture_host && segment.passed_len.is_none() {
                // The router's message reached the sender's host, and was dropped there.
                blame = Blame::CaptureHost;
            }
        }
        let case = Case {
            severity: if segment.passed_len.is_some() { Severity::Warning } else { Severity::Error },
            blame,
            cost: Some(waited),
            ..direction.case_within(&KIND, &frames, Some(segment.stuck))
        };
        cases.add(case, |figures| {
            let size = figures.exact_bytes("segment_size", segment.len);
            let wait = figures.duration("wait", waited);
            let symptom = if segment.was_seen {
                "was sent again and again with no ACK"
            } else {
                "stayed missing, though a later and smaller one came,"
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
    let causes = direction.metrics.drop_causes()?;
    let segment = causes.black_hole.as_ref()?;
    if !direction.is_captured_both_ways() {
        return None;
    }
    if !segment.was_seen {
        return Some(segment);
    }
    // A server that repeats its SYN-ACK did not take the client's ACK either, and that was small.
    let were_small_ones_dropped =
        causes.opening.as_ref().is_some_and(|opening| opening.repeated_syn_acks.count > 0);
    let has_other_cause = were_small_ones_dropped
        || direction.ends_at_capture_host()
        || causes.silence.is_some_and(|silence| silence.is_after_work)
        || (idle_timeout::follows_long_idle_time(direction) && direction.packet_too_big().is_none());
    (!has_other_cause).then_some(segment)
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
