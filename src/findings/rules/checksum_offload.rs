//! Checksums look wrong in packets that the receiver accepted, because the network card filled them in after they
//! were captured.

use super::prelude::*;

pub(super) static KIND: FindingKind = FindingKind {
    name: "checksum_offload",
    title: "Checksum offload",
    about: About::HarmlessTrait,
    severity: Severity::Note,
    blame: Blame::Capture,
    repeat_noun: "flow",
};

/// The rule that reports `checksum_offload`.
#[derive(Clone, Default)]
pub(super) struct ChecksumOffload;

impl Rule for ChecksumOffload {
    fn on_flow(&mut self, flow: &FlowRecord, cases: &mut Cases) {
        let Some(events) = &flow.events else { return };
        let frames = &events.unfinished_checksums;
        if frames.is_empty() {
            return;
        }
        let case = Case { flow: Some(flow.id), magnitude: flow.bytes(), ..Case::new(&KIND, frames) };
        cases.add(case, |_| Wording {
            text: format!(
                "Checksums in flow {} look wrong, yet the packets were accepted: they were captured before \
                 the network card filled them in, or edited since. No figure is affected.",
                flow.id
            ),
            advice: "Nothing is needed. To see real checksums: ethtool -K IFACE tx off",
        });
    }
}
