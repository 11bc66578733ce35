//! The sender retransmitted data that had already arrived.

use super::prelude::*;

pub(super) static KIND: FindingKind = FindingKind {
    name: "needless_resends",
    title: "Needless resends",
    about: About::Network,
    severity: Severity::Note,
    blame: Blame::Path,
    repeat_noun: "stream",
};

/// One or two spurious retransmissions are routine, because tail loss probes cause them.
const MIN_RETRANSMISSIONS: u64 = 3;
/// Below this share of the data segments, they waste too little to mention.
const MIN_PERCENT_OF_SEGMENTS: u64 = 1;

/// The rule that reports `needless_resends`.
#[derive(Clone, Default)]
pub(super) struct SpuriousRetransmissions;

impl Rule for SpuriousRetransmissions {
    fn on_direction(&mut self, direction: FlowDirection, cases: &mut Cases) {
        let Some(stats) = direction.metrics.recovery_stats() else { return };
        let spurious = &stats.spurious;
        let is_frequent =
            spurious.count * 100 >= direction.metrics.volume.data_segments * MIN_PERCENT_OF_SEGMENTS;
        if spurious.count < MIN_RETRANSMISSIONS || !is_frequent {
            return;
        }
        let case = Case {
            magnitude: spurious.count,
            signs: AnalysisFlags::RETRANSMISSION,
            ..direction.case(&KIND, &spurious.frames)
        };
        cases.add(case, |figures| {
            let segments =
                direction.out_of_data_segments(figures, "spurious_retransmissions", spurious.count);
            Wording {
                text: format!(
                    "{segments} {direction} were resends of data that had arrived, so they are not counted \
                     as loss."
                ),
                advice: "Look for lost or late ACKs, reordering, or sudden jumps in delay.",
            }
        });
    }
}
