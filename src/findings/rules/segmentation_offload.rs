//! Frames are larger than any on the wire, because they were captured before the network card split them or after
//! it joined them (TSO, GSO or GRO).

use super::prelude::*;
use crate::metrics::flow::TransportProtocol;

pub(super) static KIND: FindingKind = FindingKind {
    name: "segmentation_offload",
    title: "Segmentation offload",
    about: About::HarmlessTrait,
    severity: Severity::Note,
    blame: Blame::Capture,
    repeat_noun: "stream",
};

/// The rule that reports `segmentation_offload`.
#[derive(Clone, Default)]
pub(super) struct SegmentationOffload;

impl Rule for SegmentationOffload {
    fn on_direction(&mut self, direction: FlowDirection, cases: &mut Cases) {
        let FlowDirection { flow, metrics, sender, .. } = direction;
        let Some(evidence) = &metrics.evidence else { return };
        let offloaded = &evidence.offloaded;
        if offloaded.count == 0 || metrics.volume.packets == 0 {
            return;
        }
        let case =
            Case { flow: Some(flow.id), magnitude: offloaded.count, ..Case::new(&KIND, &offloaded.frames) };
        cases.add(case, |figures| {
            let (size_limit, wire_units) = match flow.protocol {
                TransportProtocol::Tcp => ("the MSS", "segments"),
                TransportProtocol::Udp => ("the MTU", "datagrams"),
            };
            let frames = figures.counted("offloaded_frames", offloaded.count, "frame");
            let largest = figures.bytes("largest_payload", evidence.largest_frame.into());
            // Only offloaded frames stand for more than one segment, so all the extra segments are theirs.
            let segments = (offloaded.count + metrics.wire_segments).saturating_sub(metrics.volume.data_segments);
            let on_wire = figures.count("wire_segments", segments);
            Wording {
                text: format!(
                    "In flow {}, {sender} has {frames} larger than {size_limit} (up to {largest}), standing \
                     for about {on_wire} {wire_units} on the wire. Frame counts and sizes are not the wire's; \
                     byte counts are.",
                    flow.id
                ),
                advice: "To see the wire's segments: ethtool -K IFACE tso off gso off gro off",
            }
        });
    }
}
