//! Nagle's algorithm held a small write until an ACK came, while the receiver held that ACK until its timer ran out.

use super::prelude::*;

pub(super) static KIND: FindingKind = FindingKind {
    name: "delayed_ack_stall",
    title: "Delayed-ACK stall",
    about: About::Network,
    severity: Severity::Warning,
    blame: Blame::Unknown,
    repeat_noun: "stream",
};

/// The rule that reports `delayed_ack_stall`.
#[derive(Clone, Default)]
pub(super) struct DelayedAckStall;

impl Rule for DelayedAckStall {
    fn on_direction(&mut self, direction: FlowDirection, cases: &mut Cases) {
        let Some(stalls) = direction.stalls() else { return };
        let ack_stalls = &stalls.nagle_stalls;
        if ack_stalls.count == 0 {
            return;
        }
        let case = Case {
            blame: direction.sender_blame(),
            cost: Some(stalls.nagle_stall_time),
            magnitude: ack_stalls.count,
            ..direction.case_within(&KIND, &ack_stalls.frames, stalls.nagle_span)
        };
        cases.add(case, |figures| {
            let FlowDirection { flow, sender, receiver, .. } = direction;
            let times = figures.times("stalls", ack_stalls.count);
            let time_stalled = figures.duration("time_stalled", stalls.nagle_stall_time);
            Wording {
                text: format!(
                    "{sender} held back a small write until {receiver} sent a delayed ACK, {times} in flow {}, \
                     which cost {time_stalled}. Nagle's algorithm and the ACK timer waited for each other.",
                    flow.id
                ),
                advice: "Set TCP_NODELAY at the sender, or write each message in one call.",
            }
        });
    }
}
