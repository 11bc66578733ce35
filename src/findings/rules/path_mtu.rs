//! A router said that a packet was too big for the path (RFC 1191, RFC 8201), and no other finding names its message.

use super::prelude::*;
use super::{mtu_black_hole, packet_loss};
use crate::flow::TimeSpan;

pub(super) static KIND: FindingKind = FindingKind {
    name: "path_mtu",
    title: "Smaller path MTU",
    about: About::Network,
    severity: Severity::Note,
    blame: Blame::Path,
    repeat_noun: "stream",
};

/// The rule that reports `path_mtu`.
#[derive(Clone, Default)]
pub(super) struct PathMtu;

impl Rule for PathMtu {
    fn on_direction(&mut self, direction: FlowDirection, cases: &mut Cases) {
        let Some(error) = direction.packet_too_big() else { return };
        if mtu_black_hole::stuck_segment(direction).is_some()
            || packet_loss::path_mtu_discovery(direction).is_some()
        {
            return;
        }
        let frames = [error.at.frame];
        let span = TimeSpan::new(error.at.time, error.at.time);
        cases.add(direction.case_within(&KIND, &frames, Some(span)), |figures| {
            let mtu = figures.exact_bytes("mtu", error.mtu);
            Wording {
                text: format!("{} said that a packet {direction} was too big for its MTU of {mtu}.", error.router),
                advice: "Nothing is needed if the sender's later packets fit: this is path MTU discovery at work.",
            }
        });
    }
}
