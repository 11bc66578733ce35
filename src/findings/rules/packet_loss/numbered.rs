//! The network dropped packets of a UDP flow that numbers them, or may have.
//!
//! A gap in the numbers looks the same whether the network or the capture dropped the packet. Unless the receiver
//! confirms it, it is therefore held back until the capture's own drops are known.

use super::{KIND, MIN_LOSSES_OF_UNKNOWN_COST, describe_place};
use crate::findings::rules::host_drop;
use crate::findings::rules::prelude::*;
use crate::flow::EventCount;
use crate::proto::delivery::{Cargo, Delivery, Nearness};

/// Codecs conceal a smaller share of losses, and a congestion controller causes as much in finding the link's rate.
const MIN_SHARE_FOR_A_WARNING: f64 = 0.01;
/// Keeps these cases apart from TCP's at the same server, whose cost would make them the ones that are described.
const VARIANT: u64 = u64::MAX;
/// The last few packets of a stream usually come after its last report, which is not worth a sentence.
const NOTABLE_UNREPORTED_SHARE: f64 = 0.1;
/// This many lost packets of sound in a row are 200 ms at the usual pace, or a word.
const AUDIBLE_RUN: u64 = 10;

/// The losses that may yet turn out to be the capture's, and what is known of the capture's drops.
#[derive(Clone, Default)]
pub(super) struct NumberedLoss {
    /// The same cases twice: as the network's losses, and as gaps of unknown cause.
    as_losses: Cases,
    as_gaps: Cases,
    /// The packets that those cases lack, and those that their streams sent.
    gaps: u64,
    sent: u64,
    pub kernel_drops: u64,
    /// The bytes of TCP that were acknowledged and not captured, and those that were captured.
    missed_tcp_bytes: u64,
    tcp_bytes: u64,
}

impl NumberedLoss {
    pub(super) fn on_other_direction(&mut self, direction: FlowDirection) {
        // A direction that is absent altogether says nothing of drops.
        if let Some(missed) = direction.metrics.missed_bytes
            && direction.metrics.volume.packets > 0
        {
            self.missed_tcp_bytes += missed;
            self.tcp_bytes += direction.metrics.unique_bytes;
        }
    }

    /// Reports the direction's losses, if it had any.
    pub(super) fn on_delivery(&mut self, direction: FlowDirection, delivery: &Delivery, cases: &mut Cases) {
        if delivery.lost_either_way.count > 0 && direction.is_from_client() {
            add_unanswered_probes(direction, delivery, cases);
        }
        let is_at_receiver = delivery.receiver == Nearness::SameHost || direction.ends_at_capture_host();
        if is_at_receiver && delivery.lost_after.count > 0 {
            host_drop::add_datagrams(
                direction,
                delivery,
                severity(delivery, delivery.lost_after.count),
                cases,
            );
            let on_the_way = Delivery { lost_after: EventCount::default(), ..delivery.clone() };
            return self.on_network_loss(direction, &on_the_way, cases);
        }
        self.on_network_loss(direction, delivery, cases);
    }

    fn on_network_loss(&mut self, direction: FlowDirection, delivery: &Delivery, cases: &mut Cases) {
        if delivery.lost_at_least() + delivery.undecided.count == 0 {
            return;
        }
        if delivery.is_confirmed || delivery.lost_before.count == 0 {
            add_loss(direction, delivery, cases);
        } else if direction.metrics.is_from_capture_host {
            add_gaps(direction, delivery, GapCause::SendersHost, cases);
        } else {
            self.gaps += delivery.lost_before.count;
            self.sent += delivery.sent;
            add_loss(direction, delivery, &mut self.as_losses);
            add_gaps(direction, delivery, GapCause::Capture, &mut self.as_gaps);
        }
    }

    /// Reports the cases that were held back: as mere gaps if the capture's drops would explain half of them.
    pub(super) fn finish(self, cases: &mut Cases) {
        let missed_share =
            self.missed_tcp_bytes as f64 / (self.tcp_bytes + self.missed_tcp_bytes).max(1) as f64;
        let capture_drops = self.kernel_drops.max((missed_share * self.sent as f64) as u64);
        let may_be_capture = capture_drops.saturating_mul(2) >= self.gaps;
        cases.absorb(if may_be_capture { self.as_gaps } else { self.as_losses });
    }
}

/// The severity of losing `packets` of a direction's.
fn severity(delivery: &Delivery, packets: u64) -> Severity {
    let are_many =
        packets >= MIN_LOSSES_OF_UNKNOWN_COST && delivery.share(packets) >= MIN_SHARE_FOR_A_WARNING;
    let is_audible = delivery.cargo == Cargo::Sound && delivery.longest_run >= AUDIBLE_RUN;
    if are_many || is_audible { Severity::Warning } else { Severity::Note }
}

/// Whether the receiver's own host is as likely as the network to have dropped most of what was lost.
fn may_be_receivers_host(delivery: &Delivery) -> bool {
    delivery.receiver == Nearness::SameLink && delivery.lost_after.count > delivery.lost_before.count
}

fn add_loss(direction: FlowDirection, delivery: &Delivery, cases: &mut Cases) {
    let lost = delivery.lost_at_least();
    let frames =
        [delivery.lost_before.frames.as_slice(), &delivery.lost_after.frames, &delivery.undecided.frames]
            .concat();
    let case = Case {
        severity: severity(delivery, lost),
        blame: if lost > 0 && !may_be_receivers_host(delivery) { Blame::Path } else { Blame::Unknown },
        magnitude: delivery.lost_at_most(),
        // Only a gap shows when a loss happened. A receiver's report does not.
        signs: if delivery.lost_after.count == 0 { super::SIGNS } else { AnalysisFlags::empty() },
        variant: VARIANT,
        ..direction.case_within(&KIND, &frames, delivery.loss_span)
    };
    cases.add(case, |figures| {
        if lost > 0 {
            describe_known_loss(direction, delivery, figures)
        } else {
            describe_possible_loss(direction, delivery, figures)
        }
    });
}

/// Why gaps in the numbers may not be the network's doing.
#[derive(Clone, Copy)]
enum GapCause {
    /// The capture is known to have dropped packets.
    Capture,
    /// They were there before the packets had left their sender's host.
    SendersHost,
}

fn add_gaps(direction: FlowDirection, delivery: &Delivery, cause: GapCause, cases: &mut Cases) {
    let gaps = &delivery.lost_before;
    let case = Case {
        severity: Severity::Note,
        blame: Blame::Unknown,
        magnitude: gaps.count,
        variant: VARIANT,
        ..direction.case_within(&KIND, &gaps.frames, delivery.loss_span)
    };
    cases.add(case, |figures| {
        let missing = figures.count("missing", gaps.count);
        let sent = figures.counted("sent", delivery.sent, delivery.noun);
        let share = figures.share("missing_share", delivery.share(gaps.count));
        let (reason, advice) = match cause {
            GapCause::Capture => (
                "The capture dropped packets itself, so the network may not be at fault",
                "Capture again with a larger buffer (-B), a snap length (-s) or a capture filter (-f).",
            ),
            GapCause::SendersHost => (
                "It was taken on the sender's own host, so that host or the capture dropped them, and not the network",
                "Look at that host's queues (tc -s qdisc), and at the capture's count of drops.",
            ),
        };
        Wording { text: format!("The capture lacks {missing} of {sent} ({share}) {direction}. {reason}."), advice }
    });
}

fn add_unanswered_probes(direction: FlowDirection, delivery: &Delivery, cases: &mut Cases) {
    let unanswered = &delivery.lost_either_way;
    let case = Case {
        severity: severity(delivery, unanswered.count),
        blame: Blame::Unknown,
        magnitude: unanswered.count,
        variant: VARIANT,
        ..direction.case_within(&KIND, &unanswered.frames, delivery.loss_span)
    };
    cases.add(case, |figures| {
        let lost = figures.count("unanswered", unanswered.count);
        let sent = figures.counted("sent", delivery.sent, delivery.noun);
        let share = figures.share("loss", delivery.share(unanswered.count));
        Wording {
            text: format!(
                "{lost} of {sent} ({share}) {direction} passed the capture point and drew no echo. The capture \
                 does not show whether they or their echoes were dropped."
            ),
            advice: "Capture until the run has ended, when the client asks the server which probes arrived.",
        }
    });
}

fn describe_known_loss(direction: FlowDirection, delivery: &Delivery, figures: &mut Figures) -> Wording {
    let lost = figures.count("lost", delivery.lost_at_least());
    let sent = figures.counted("sent", delivery.sent, delivery.noun);
    let share = figures.share("loss", delivery.share(delivery.lost_at_least()));
    let place = describe_place(delivery.lost_before.count, delivery.lost_after.count, figures);
    let dropper =
        if may_be_receivers_host(delivery) { "The link or the receiver's host" } else { "The network" };
    let mut text = format!("{dropper} dropped {lost} of {sent} ({share}) {direction} {place}.");
    if delivery.longest_run > 1 {
        text += &format!(" Up to {} were lost in a row.", figures.count("longest_run", delivery.longest_run));
    }
    if delivery.is_confirmed && delivery.share(delivery.unreported) >= NOTABLE_UNREPORTED_SHARE {
        let reported = figures.count("reported", delivery.sent.saturating_sub(delivery.unreported));
        text += &format!(" The receiver's RTCP reports cover {reported} of the packets.");
    }
    if delivery.undecided.count > 0 {
        let undecided = figures.count("undecided", delivery.undecided.count);
        text += &format!(" The capture does not show what became of {undecided} more.");
    }
    if !delivery.is_confirmed {
        text += " Loss after the capture point would not show.";
    }
    let advice = match delivery.cargo {
        Cargo::Sound | Cargo::Media => {
            "Lost sound or pictures are heard or seen as gaps. Look for weak Wi-Fi or a link that other traffic fills."
        }
        Cargo::Test | Cargo::TimedTest if delivery.lost_after.count > 0 => {
            "Send at a lower rate: if the loss goes away, a link or the receiver's socket buffer was full."
        }
        Cargo::Test | Cargo::TimedTest => {
            "Send at a lower rate: if the loss goes away, a link was full and not faulty."
        }
        Cargo::Reliable => "Find the lossy hop (mtr, interface error counters).",
    };
    Wording { text, advice }
}

fn describe_possible_loss(direction: FlowDirection, delivery: &Delivery, figures: &mut Figures) -> Wording {
    let at_most = figures.count("lost_at_most", delivery.lost_at_most());
    let sent = figures.counted("sent", delivery.sent, delivery.noun);
    Wording {
        text: format!(
            "Up to {at_most} of {sent} {direction} may have been lost. The capture does not show whether they \
             arrived."
        ),
        advice: "Capture at both ends and run `wirelab compare`.",
    }
}
