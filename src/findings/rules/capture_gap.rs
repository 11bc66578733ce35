//! The capture lacks packets that were on the wire: the receiver acknowledged bytes that are not in it, or the
//! capturing host said that it dropped some.

use super::prelude::*;
use crate::base::units::FlowId;
use crate::flow::EventCount;
use crate::proto::delivery::Delivery;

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
pub(super) struct CaptureGap {
    /// The directions with gaps so far.
    streams: u64,
    /// The bytes that they lack.
    missed: EventCount,
    first_flow: Option<FlowId>,
}

impl Rule for CaptureGap {
    fn on_direction(&mut self, direction: FlowDirection, cases: &mut Cases) {
        if let Some(delivery) = &direction.metrics.delivery {
            return add_missed_packets(direction, delivery, cases);
        }
        let Some(evidence) = &direction.metrics.evidence else { return };
        let missed_bytes = direction.metrics.missed_bytes.unwrap_or(0);
        // A direction that is absent altogether is reported as `one_direction`.
        if missed_bytes == 0 || direction.metrics.volume.packets == 0 {
            return;
        }
        let flow = direction.flow.id;
        self.streams += 1;
        self.missed.merge(&evidence.missed);
        self.first_flow.get_or_insert(flow);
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
        // The kernel's count covers the whole capture and explains the flows' gaps, so one case stands for them all.
        cases.discard(&KIND);
        cases.add(Case { flow: self.first_flow, ..Case::new(&KIND, &self.missed.frames) }, |figures| {
            let dropped = figures.counted("dropped_packets", packets, "packet");
            let mut text = format!("The capturing host dropped {dropped}");
            if self.streams > 0 {
                let missed = figures.bytes("missed", self.missed.count);
                let streams = figures.counted("streams", self.streams, "stream");
                text += &format!(", and {missed} of acknowledged data is missing from {streams}");
            }
            text += ". Counts are low, and messages may be incomplete.";
            Wording { text, advice: ADVICE }
        });
    }
}

/// Reports the numbered UDP packets that the capture lacks and their receiver got, if there are any.
fn add_missed_packets(direction: FlowDirection, delivery: &Delivery, cases: &mut Cases) {
    let missed = &delivery.missed;
    if missed.count == 0 {
        return;
    }
    let flow = direction.flow.id;
    cases.add(Case { flow: Some(flow), magnitude: missed.count, ..Case::new(&KIND, &missed.frames) }, |figures| {
        let packets = figures.counted("missed_packets", missed.count, delivery.noun);
        let sender = direction.sender;
        let text = format!(
            "The capture lacks {packets} from {sender} in flow {flow} that the receiver got. That is not network loss."
        );
        Wording { text, advice: ADVICE }
    });
}
