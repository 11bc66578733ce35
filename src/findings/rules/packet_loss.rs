//! The network dropped TCP segments, or may have.
//!
//! A direction gets the first of these that fits it, or none if its loss is an MTU black hole:
//!
//! 1. The receiver fell silent, which is an error.
//! 2. The capture cannot tell how many segments were lost, so the finding gives a range.
//! 3. A router dropped them in the course of path MTU discovery, which is a note.
//! 4. A known number were dropped.

use super::mtu_black_hole;
use super::prelude::*;
use crate::findings::flow_direction::PacketTooBig;
use crate::metrics::Limit;
use crate::tcp::RecoveryStats;

pub(super) static KIND: FindingKind = FindingKind {
    name: "packet_loss",
    title: "Packet loss",
    about: About::Network,
    severity: Severity::Warning,
    blame: Blame::Path,
    repeat_noun: "stream",
};

/// One unanswered timeout may only mean that the capture ended before the ACK came.
const MIN_TIMEOUTS_FOR_SILENCE: u64 = 2;
/// A sender learns of a smaller MTU after its first flight, which is up to ten segments (RFC 6928).
const INITIAL_WINDOW_SEGMENTS: u64 = 10;

/// The rule that reports `packet_loss`.
#[derive(Clone, Default)]
pub(super) struct PacketLoss;

impl Rule for PacketLoss {
    fn on_direction(&mut self, direction: FlowDirection, cases: &mut Cases) {
        let Some(stats) = direction.metrics.recovery_stats() else { return };
        if mtu_black_hole::stuck_segment(direction).is_some() {
            return;
        }
        if receiver_fell_silent(direction, stats) {
            return add_silence(direction, stats, cases);
        }
        if stats.lost_at_most() == 0 {
            return;
        }
        if direction.metrics.lost_segments.is_none() {
            add_possible_loss(direction, stats, cases);
        } else if let Some(error) = path_mtu_discovery(direction, stats) {
            add_path_mtu_discovery(direction, stats, error, cases);
        } else {
            add_known_loss(direction, stats, cases);
        }
    }
}

/// The frames that show segments that were certainly lost.
fn lost_frames(stats: &RecoveryStats) -> Vec<FrameNo> {
    [stats.lost_before.frames.as_slice(), &stats.lost_after.frames].concat()
}

/// The frames that show segments that were lost, or may have been.
fn possibly_lost_frames(stats: &RecoveryStats) -> Vec<FrameNo> {
    [stats.lost_before.frames.as_slice(), &stats.lost_after.frames, &stats.undecided.frames].concat()
}

/// Whether most of the sender's waiting went on timeouts after which the receiver was never heard from.
fn receiver_fell_silent(direction: FlowDirection, stats: &RecoveryStats) -> bool {
    let is_most_of_wait = stats.unanswered_time * 2 > stats.recovery_time;
    // A capture of one direction holds no ACKs, so their absence proves nothing. A sender that only ever repeats
    // its first segment has had none, though.
    let never_got_past_first_segment = stats.retransmissions + 1 >= direction.metrics.volume.data_segments;
    let shows_lack_of_acks = direction.is_captured_both_ways() || never_got_past_first_segment;
    stats.unanswered_timeouts >= MIN_TIMEOUTS_FOR_SILENCE && is_most_of_wait && shows_lack_of_acks
}

fn add_silence(direction: FlowDirection, stats: &RecoveryStats, cases: &mut Cases) {
    let frames = possibly_lost_frames(stats);
    let case = Case {
        severity: Severity::Error,
        cost: Some(stats.unanswered_time),
        magnitude: stats.unanswered_timeouts,
        ..direction.case(&KIND, &frames)
    };
    cases.add(case, |figures| {
        let silence = figures.duration("silence", stats.unanswered_time);
        let timeouts = figures.counted("timeouts", stats.unanswered_timeouts, "resend");
        Wording {
            text: format!(
                "Data {direction} drew no ACK for {silence}, through {timeouts}. The capture cannot show \
                 whether the data or the ACKs were dropped, or the receiver went away."
            ),
            advice: "Capture at the receiver too, and check that it is up.",
        }
    });
}

/// Reports segments that were retransmitted or stayed missing, where the capture cannot show how many were lost.
fn add_possible_loss(direction: FlowDirection, stats: &RecoveryStats, cases: &mut Cases) {
    // A stray tail loss probe is routine, and a gap with no retransmission may be the capture's own.
    let is_likely = stats.timeouts > 0 || stats.fast > 0 || stats.lost_at_least() > 0;
    let frames = possibly_lost_frames(stats);
    let case = Case {
        severity: if is_likely { Severity::Warning } else { Severity::Note },
        cost: (stats.recovery_time > TimeDelta::ZERO).then_some(stats.recovery_time),
        magnitude: stats.lost_at_most(),
        ..direction.case(&KIND, &frames)
    };
    cases.add(case, |figures| {
        let at_most = figures.counted("lost_at_most", stats.lost_at_most(), "segment");
        // A lower bound above the number of segments seen is not to be trusted.
        let has_lower_bound = (1..=direction.metrics.wire_segments).contains(&stats.lost_at_least());
        let range = if has_lower_bound {
            format!("Between {} and {at_most}", figures.count("lost_at_least", stats.lost_at_least()))
        } else {
            format!("Up to {at_most}")
        };
        let retransmissions = figures.counted("retransmissions", stats.retransmissions, "resend");
        let reason = if stats.retransmissions == 0 {
            "There are gaps that no ACK or resend in the capture explains".to_owned()
        } else {
            format!("The capture holds {retransmissions}, but too few ACKs to show which were needed")
        };
        Wording {
            text: format!("{range} {direction} may have been lost. {reason}."),
            advice: "Capture both directions with their bare ACKs, or at both ends and run `wirelab compare`.",
        }
    });
}

/// The ICMP error that explains the loss, if the sender lost no more than its first flight and acted on the error
/// without waiting for a timeout.
fn path_mtu_discovery(direction: FlowDirection, stats: &RecoveryStats) -> Option<PacketTooBig> {
    if stats.timeouts > 0 || stats.lost_at_least() > INITIAL_WINDOW_SEGMENTS {
        return None;
    }
    direction.packet_too_big()
}

fn add_path_mtu_discovery(
    direction: FlowDirection,
    stats: &RecoveryStats,
    error: PacketTooBig,
    cases: &mut Cases,
) {
    let frames = lost_frames(stats);
    let case =
        Case { severity: Severity::Note, cost: Some(stats.recovery_time), ..direction.case(&KIND, &frames) };
    cases.add(case, |figures| {
        let router = error.router;
        let lost = figures.counted("lost", stats.lost_at_least(), "segment");
        let mtu = figures.exact_bytes("mtu", error.mtu);
        Wording {
            text: format!(
                "{router} dropped {lost} {direction} as too big for its MTU of {mtu}, and said so. The sender \
                 cut them down."
            ),
            advice: "Nothing is needed: this is path MTU discovery at work.",
        }
    });
}

fn add_known_loss(direction: FlowDirection, stats: &RecoveryStats, cases: &mut Cases) {
    let frames = lost_frames(stats);
    let mut case = Case { magnitude: stats.lost_at_least(), ..direction.case(&KIND, &frames) };
    let link_stayed_full = direction.metrics.limited_by == Some(Limit::Link) && stats.timeouts == 0;
    if link_stayed_full {
        // The link carried other data while each retransmission was on its way, so no time was lost.
        case.severity = Severity::Note;
    } else {
        let cost = direction.time_lost_to(Limit::Loss).unwrap_or_default().max(stats.recovery_time);
        case.cost = (cost > TimeDelta::ZERO).then_some(cost);
    }
    cases.add(case, |figures| {
        let lost = figures.count("lost", stats.lost_at_least());
        let sent = figures.counted("sent", direction.metrics.sent_segments(), "segment");
        let share = figures.share("loss", direction.metrics.loss_share().unwrap_or(0.0));
        let place = describe_place(stats, figures);
        let wait = describe_wait(stats, figures);
        let mut text = format!("The network dropped {lost} of {sent} ({share}) {direction} {place}. {wait}.");
        let advice = match (direction.metrics.limited_by, direction.metrics.goodput_bps) {
            (Some(Limit::Link), _) => {
                text += " The link stayed full, so these drops cost little.";
                "A full queue drops packets by design. Only a faster link would speed this up."
            }
            (Some(Limit::Loss), Some(goodput_bps)) => {
                text += &format!(" Loss held the transfer to {}.", figures.rate("goodput", goodput_bps));
                "Find the lossy hop (mtr, interface error counters), or try BBR, which tolerates random loss."
            }
            _ => "Capture at both ends and run `wirelab compare` to confirm where packets go missing.",
        };
        Wording { text, advice }
    });
}

/// Says on which side of the capture point the segments were dropped.
fn describe_place(stats: &RecoveryStats, figures: &mut Figures) -> String {
    let before = figures.count("lost_before_capture_point", stats.lost_before.count);
    let after = figures.count("lost_after_capture_point", stats.lost_after.count);
    if stats.lost_after.count == 0 {
        "between the sender and the capture point".to_owned()
    } else if stats.lost_before.count == 0 {
        "between the capture point and the receiver".to_owned()
    } else {
        format!("({before} before the capture point, {after} after it)")
    }
}

/// Says how long the stream waited for retransmissions.
fn describe_wait(stats: &RecoveryStats, figures: &mut Figures) -> String {
    if stats.retransmissions == 0 {
        return "No resend is in the capture".to_owned();
    }
    if stats.recovery_time == TimeDelta::ZERO {
        return "The capture does not show how long the stream waited".to_owned();
    }
    let mut text = format!("The stream waited {} for resends", figures.duration("wait", stats.recovery_time));
    if stats.timeouts > 0 {
        text += &format!(", with {} after a timeout", figures.counted("timeouts", stats.timeouts, "resend"));
    }
    text
}
