//! The network dropped TCP segments or QUIC packets, or may have. [`numbered`] does the same for UDP that numbers its packets.
//!
//! Drops with another cause have rules of their own: `mtu_black_hole`, `host_drop`, `idle_timeout` and
//! `accept_queue_full`. Any other direction gets the first of these that fits it:
//!
//! 1. The receiver fell silent, which is an error, or a note if the connection's work was done.
//! 2. A router dropped them in the course of path MTU discovery, which is a note.
//! 3. The capture cannot tell how many segments were lost, so the finding gives a range.
//! 4. A known number were dropped.

mod numbered;

use super::prelude::*;
use super::{idle_timeout, mtu_black_hole, unanswered_syn};
use crate::findings::flow_direction::PacketTooBig;
use crate::flow::TimeSpan;
use crate::metrics::Limit;
use crate::metrics::flow::TransportProtocol;
use crate::tcp::{RecoveryStats, Silence};

pub(super) static KIND: FindingKind = FindingKind {
    name: "packet_loss",
    title: "Packet loss",
    about: About::Network,
    severity: Severity::Warning,
    blame: Blame::Path,
    repeat_noun: "stream",
};

/// The flags of the frames that show a loss.
pub(super) const SIGNS: AnalysisFlags = AnalysisFlags::RETRANSMISSION.union(AnalysisFlags::AFTER_GAP);

/// A sender learns of a smaller MTU after its first flight, which is up to ten segments (RFC 6928).
const INITIAL_WINDOW_SEGMENTS: u64 = 10;
/// Whatever the size of that flight, the sender has sent it again within this many round trips.
const ROUND_TRIPS_TO_RESEND_FLIGHT: i64 = 4;
/// Where the capture shows no ACK of them, it takes this many retransmissions to show that something was wrong.
const MIN_UNCONFIRMED_RETRANSMISSIONS: u64 = 3;
/// No path that still delivers loses this many segments for each one that the capture sees.
const MAX_LOST_PER_SEEN: u64 = 100;
/// Where the capture does not show what they cost, fewer losses than this are only worth a note.
const MIN_LOSSES_OF_UNKNOWN_COST: u64 = 3;

/// The rule that reports `packet_loss`.
#[derive(Clone, Default)]
pub(super) struct PacketLoss {
    numbered: numbered::NumberedLoss,
}

impl Rule for PacketLoss {
    fn on_direction(&mut self, direction: FlowDirection, cases: &mut Cases) {
        if let Some(delivery) = &direction.metrics.delivery {
            return self.numbered.on_delivery(direction, delivery, cases);
        }
        self.numbered.on_other_direction(direction);
        if direction.metrics.recovery.is_none() {
            return;
        }
        // These two rules call `report` if they find no other cause.
        if !unanswered_syn::decides_on(direction) && !idle_timeout::is_suspect(direction) {
            report(direction, cases);
        }
    }

    fn on_kernel_drops(&mut self, packets: u64, _: &mut Cases) {
        self.numbered.kernel_drops = packets;
    }

    fn on_end(&mut self, cases: &mut Cases) {
        std::mem::take(&mut self.numbered).finish(cases);
    }
}

/// Reports the direction's losses on the path, if it had any.
pub(super) fn report(direction: FlowDirection, cases: &mut Cases) {
    let Some(stats) = direction.metrics.recovery_stats() else { return };
    if mtu_black_hole::stuck_segment(direction).is_some() {
        return;
    }
    if let Some(silence) = direction.lasting_silence() {
        if silence.is_after_work && stats.lost_at_least() == 0 {
            return add_silence_after_work(direction, stats, silence, cases);
        }
        if !silence.is_after_work && host_wait(direction).is_none() {
            return add_silence(direction, stats, silence, cases);
        }
    }
    if stats.lost_at_most() == 0 || (stats.lost_at_least() == 0 && were_only_acks(direction, stats)) {
        return;
    }
    if let Some(error) = path_mtu_discovery(direction) {
        add_path_mtu_discovery(direction, stats, error, cases);
    } else if direction.metrics.lost_segments.is_none() {
        add_possible_loss(direction, stats, cases);
    } else {
        add_known_loss(direction, stats, cases);
    }
}

/// Whether no data was among the losses. QUIC also numbers packets that hold only an ACK, which the next makes up for.
fn were_only_acks(direction: FlowDirection, stats: &RecoveryStats) -> bool {
    direction.flow.protocol == TransportProtocol::Udp && stats.retransmissions == 0
}

/// The time that the stream waited for what the capturing host had dropped, if it dropped any.
fn host_wait(direction: FlowDirection) -> Option<TimeDelta> {
    Some(direction.metrics.drop_causes()?.by_capture_host.as_ref()?.waited)
}

/// The time that the stream waited for what the path had dropped.
fn path_wait(direction: FlowDirection, stats: &RecoveryStats) -> TimeDelta {
    let silence = direction.metrics.drop_causes().and_then(|causes| causes.silence);
    let mut wait = stats.recovery_time - host_wait(direction).unwrap_or_default();
    if silence.is_some_and(|silence| silence.is_after_work) {
        wait = wait - stats.unanswered_time;
    }
    wait.at_least_zero()
}

/// The time from the direction's first drop to its last.
fn loss_span(direction: FlowDirection) -> Option<TimeSpan> {
    direction.metrics.drop_causes()?.span
}

/// The frames that show segments that were certainly lost.
fn lost_frames(stats: &RecoveryStats) -> Vec<FrameNo> {
    [stats.lost_before.frames.as_slice(), &stats.lost_after.frames].concat()
}

/// The frames that show segments that were lost, or may have been.
pub(super) fn possibly_lost_frames(stats: &RecoveryStats) -> Vec<FrameNo> {
    [stats.lost_before.frames.as_slice(), &stats.lost_after.frames, &stats.undecided.frames].concat()
}

/// Notes retransmissions that nobody was waiting for.
fn add_silence_after_work(
    direction: FlowDirection,
    stats: &RecoveryStats,
    silence: Silence,
    cases: &mut Cases,
) {
    let frames = possibly_lost_frames(stats);
    let case = Case {
        severity: Severity::Note,
        blame: Blame::Unknown,
        magnitude: stats.unanswered_timeouts,
        ..direction.case_within(&KIND, &frames, Some(silence.span))
    };
    cases.add(case, |figures| {
        let timeouts = figures.counted("timeouts", stats.unanswered_timeouts, "resend");
        Wording {
            text: format!(
                "The last bytes {direction} drew no ACK through {timeouts}. The connection was closing, and \
                 the receiver had probably gone."
            ),
            advice: "Nothing is needed, unless the receiver was still waiting for those bytes.",
        }
    });
}

fn add_silence(direction: FlowDirection, stats: &RecoveryStats, silence: Silence, cases: &mut Cases) {
    let frames = possibly_lost_frames(stats);
    let case = Case {
        severity: Severity::Error,
        blame: Blame::Unknown,
        cost: Some(stats.unanswered_time),
        magnitude: stats.unanswered_timeouts,
        ..direction.case_within(&KIND, &frames, Some(silence.span))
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
    let wait = path_wait(direction, stats);
    let cost = (wait > TimeDelta::ZERO).then_some(wait);
    // A stray tail loss probe is routine, and a gap with no retransmission may be the capture's own. So may the lack
    // of an ACK for a retransmission or two.
    let needed = (stats.timeouts + stats.fast).saturating_sub(stats.spurious.count);
    let was_timeout_answered = stats.timeouts > stats.unanswered_timeouts && wait > stats.unanswered_time;
    let is_proven = stats.lost_at_least() > 0;
    // A gap far larger than all that was seen is more likely a damaged sequence number.
    let is_plausible =
        stats.lost_at_most() <= direction.metrics.wire_segments.saturating_mul(MAX_LOST_PER_SEEN);
    let is_likely = is_plausible
        && (was_timeout_answered && direction.has_bare_acks()
            || is_proven
            || needed >= MIN_UNCONFIRMED_RETRANSMISSIONS);
    let frames = possibly_lost_frames(stats);
    let opened_badly = direction.metrics.drop_causes().is_some_and(|causes| causes.opening.is_some());
    let case = Case {
        severity: if is_likely && cost.is_some() { Severity::Warning } else { Severity::Note },
        blame: if is_proven && !opened_badly { Blame::Path } else { Blame::Unknown },
        cost,
        magnitude: stats.lost_at_most(),
        signs: SIGNS,
        ..direction.case_within(&KIND, &frames, loss_span(direction))
    };
    cases.add(case, |figures| {
        let at_most = figures.counted("lost_at_most", stats.lost_at_most(), direction.flow.packet_noun());
        // A lower bound above the number of segments seen is not to be trusted.
        let has_lower_bound = (1..=direction.metrics.wire_segments).contains(&stats.lost_at_least());
        let range = if has_lower_bound {
            format!("Between {} and {at_most}", figures.count("lost_at_least", stats.lost_at_least()))
        } else {
            format!("Up to {at_most}")
        };
        let retransmissions = figures.counted("retransmissions", stats.retransmissions, "resend");
        let reason = if direction.metrics.missed_bytes.is_some_and(|bytes| bytes > 0) {
            "The capture missed packets too, and cannot show which of the unseen ones were dropped".to_owned()
        } else if stats.retransmissions == 0 {
            "There are gaps that no ACK or resend in the capture explains".to_owned()
        } else if opened_badly {
            "The server took none of them as the connection opened, which a lossy path or a full accept queue would explain".to_owned()
        } else {
            format!("The capture holds {retransmissions}, but too few ACKs to show which were needed")
        };
        Wording {
            text: format!("{range} {direction} may have been lost. {reason}."),
            advice: "Capture both directions with their bare ACKs, or at both ends and run `wirelab compare`.",
        }
    });
}

/// The ICMP error that explains the direction's loss, if the sender lost no more than one flight and acted on the
/// error without waiting for a timeout.
pub(super) fn path_mtu_discovery(direction: FlowDirection) -> Option<PacketTooBig> {
    let error = direction.packet_too_big()?;
    let stats = direction.metrics.recovery_stats()?;
    if stats.timeouts > 0 || stats.lost_at_most() == 0 {
        return None;
    }
    let flight_time = direction.flow.rtt.min.unwrap_or_default() * ROUND_TRIPS_TO_RESEND_FLIGHT;
    let is_one_flight = loss_span(direction).is_some_and(|span| span.length() <= flight_time);
    (is_one_flight || stats.lost_at_least() <= INITIAL_WINDOW_SEGMENTS).then_some(error)
}

fn add_path_mtu_discovery(
    direction: FlowDirection,
    stats: &RecoveryStats,
    error: PacketTooBig,
    cases: &mut Cases,
) {
    let mut frames = possibly_lost_frames(stats);
    frames.push(error.at.frame);
    let case = Case {
        severity: Severity::Note,
        cost: Some(stats.recovery_time),
        // It must not be merged with other notes of loss, or the router would go unnamed.
        variant: error.mtu.into(),
        ..direction.case_within(&KIND, &frames, loss_span(direction))
    };
    cases.add(case, |figures| {
        let router = error.router;
        let lost = figures.counted("lost", stats.lost_at_most(), direction.flow.packet_noun());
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
    let mut case = Case {
        magnitude: stats.lost_at_least(),
        signs: SIGNS,
        ..direction.case_within(&KIND, &frames, loss_span(direction))
    };
    let wait = path_wait(direction, stats);
    let link_stayed_full = direction.metrics.limited_by == Some(Limit::Link) && stats.timeouts == 0;
    if link_stayed_full {
        // The link carried other data while each retransmission was on its way, so no time was lost.
        case.severity = Severity::Note;
    } else {
        let cost = direction.time_lost_to(Limit::Loss).unwrap_or_default().max(wait);
        case.cost = (cost > TimeDelta::ZERO).then_some(cost);
        if case.cost.is_none()
            && (stats.lost_at_least() < MIN_LOSSES_OF_UNKNOWN_COST || were_only_acks(direction, stats))
        {
            case.severity = Severity::Note;
        }
    }
    cases.add(case, |figures| {
        let lost = figures.count("lost", stats.lost_at_least());
        let sent = figures.counted("sent", direction.metrics.sent_segments(), direction.flow.packet_noun());
        let share = figures.share("loss", direction.metrics.loss_share().unwrap_or(0.0));
        let place = describe_place(stats.lost_before.count, stats.lost_after.count, figures);
        let wait = describe_wait(stats, wait, figures);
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
fn describe_place(lost_before: u64, lost_after: u64, figures: &mut Figures) -> String {
    let before = figures.count("lost_before_capture_point", lost_before);
    let after = figures.count("lost_after_capture_point", lost_after);
    if lost_after == 0 {
        "between the sender and the capture point".to_owned()
    } else if lost_before == 0 {
        "between the capture point and the receiver".to_owned()
    } else {
        format!("({before} before the capture point, {after} after it)")
    }
}

/// Says how long the stream waited for retransmissions.
fn describe_wait(stats: &RecoveryStats, wait: TimeDelta, figures: &mut Figures) -> String {
    if stats.retransmissions == 0 {
        return "No resend is in the capture".to_owned();
    }
    if wait == TimeDelta::ZERO {
        return "The capture does not show how long the stream waited".to_owned();
    }
    let mut text = format!("The stream waited {} for resends", figures.duration("wait", wait));
    if stats.timeouts > 0 {
        text += &format!(", with {} after a timeout", figures.counted("timeouts", stats.timeouts, "resend"));
    }
    text
}
