//! Much of the capture is frames whose headers lead to no TCP, UDP, ICMP or ARP that wirelab can read.

use super::prelude::*;

pub(super) static KIND: FindingKind = FindingKind {
    name: "undecoded",
    title: "Frames not decoded",
    about: About::Capture,
    severity: Severity::Warning,
    blame: Blame::Capture,
    repeat_noun: "frame",
};

/// Any LAN has a little traffic between its switches and routers. It is listed as unchecked, and needs no finding.
const MIN_PERCENT_OF_BYTES: u64 = 10;

/// The rule that reports `undecoded`.
#[derive(Clone, Default)]
pub(super) struct Undecoded;

impl Rule for Undecoded {
    fn on_totals(&mut self, totals: &CaptureTotals, cases: &mut Cases) {
        let bytes = totals.undecoded_protocols.bytes();
        if bytes == 0 || bytes.saturating_mul(100) < totals.bytes.saturating_mul(MIN_PERCENT_OF_BYTES) {
            return;
        }
        let by_size = totals.undecoded_protocols.iter().map(|(protocol, _, bytes)| (bytes, protocol.name()));
        let Some((_, largest)) = by_size.max() else { return };
        let is_most = bytes > totals.bytes / 2;
        let case = Case {
            severity: if is_most { Severity::Warning } else { Severity::Note },
            ..Case::new(&KIND, &totals.undecoded.frames)
        };
        cases.add(case, |figures| {
            let frames = figures.frames_out_of(totals.undecoded.count, totals.packets);
            Wording {
                text: format!(
                    "wirelab found no TCP, UDP, ICMP or ARP in {frames}, and knows nothing of what they carry. \
                     The largest share stops at {largest}."
                ),
                advice: "If that is a tunnel or is encrypted, capture inside it. `wirelab explain` shows where \
                         decoding stops.",
            }
        });
    }
}
