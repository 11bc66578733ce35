//! Segments or numbered packets arrived after ones that were sent later. The capture shows that directly if it happened before the
//! capture point, and by the receiver's SACKs if it happened after.

use super::prelude::*;
use crate::metrics::flow::TransportProtocol;
use crate::proto::delivery::{Cargo, Delivery};

pub(super) static KIND: FindingKind = FindingKind {
    name: "reordering",
    title: "Reordering",
    about: About::Network,
    severity: Severity::Note,
    blame: Blame::Path,
    repeat_noun: "stream",
};

/// The rule that reports `reordering`.
#[derive(Clone, Default)]
pub(super) struct Reordering;

impl Rule for Reordering {
    fn on_direction(&mut self, direction: FlowDirection, cases: &mut Cases) {
        if let Some(delivery) = &direction.metrics.delivery {
            return report_numbered(direction, delivery, cases);
        }
        let Some(stats) = direction.metrics.recovery_stats() else { return };
        let seen = &stats.out_of_order;
        let shown_by_sacks = &stats.reordered_after;
        let reordered = seen.count + shown_by_sacks.count;
        if reordered == 0 {
            return;
        }
        let frames = [seen.frames.as_slice(), &shown_by_sacks.frames].concat();
        cases.add(Case { magnitude: reordered, signs: AnalysisFlags::OUT_OF_ORDER | AnalysisFlags::DUPLICATE_ACK, ..direction.case(&KIND, &frames) }, |figures| {
            let segments = direction.out_of_data_segments(figures, "reordered", reordered);
            let source = match direction.flow.protocol {
                _ if shown_by_sacks.count == 0 => "",
                TransportProtocol::Tcp => ", as the receiver's SACKs show",
                TransportProtocol::Udp => ", as the receiver's ACKs show",
            };
            Wording {
                text: format!(
                    "{segments} {direction} arrived after later ones{source}. They were overtaken, not lost."
                ),
                advice: "Harmless unless it causes resends. Look for per-packet load balancing or bonded links.",
            }
        });
    }
}

/// Reports the overtaken packets of a UDP flow that numbers them, if it had any.
fn report_numbered(direction: FlowDirection, delivery: &Delivery, cases: &mut Cases) {
    let late = &delivery.out_of_order;
    if late.count == 0 {
        return;
    }
    cases.add(Case { magnitude: late.count, ..direction.case(&KIND, &late.frames) }, |figures| {
        let reordered = figures.count("reordered", late.count);
        let sent = figures.counted("sent", delivery.sent, delivery.noun);
        let advice = match delivery.cargo {
            Cargo::Sound | Cargo::Media => {
                "Harmless if they come within the receiver's jitter buffer. Look for per-packet load balancing or \
                 bonded links."
            }
            Cargo::Reliable | Cargo::Test | Cargo::TimedTest => "Look for per-packet load balancing or bonded links.",
        };
        Wording {
            text: format!(
                "{reordered} of {sent} {direction} arrived after later ones. They were overtaken, not lost."
            ),
            advice,
        }
    });
}
