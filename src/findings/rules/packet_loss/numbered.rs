//! The network dropped packets of a UDP flow that numbers them, or may have.

use super::{KIND, MIN_LOSSES_OF_UNKNOWN_COST, describe_place};
use crate::findings::rules::prelude::*;
use crate::proto::delivery::{Cargo, Delivery};

/// Codecs conceal a smaller share of losses, and a congestion controller causes as much in finding the link's rate.
const MIN_SHARE_FOR_A_WARNING: f64 = 0.01;

/// Reports the direction's losses on the path, if it had any.
pub(super) fn report(direction: FlowDirection, delivery: &Delivery, cases: &mut Cases) {
    if delivery.lost_at_most() == 0 {
        return;
    }
    let lost = delivery.lost_at_least();
    let is_harmful = lost >= MIN_LOSSES_OF_UNKNOWN_COST && delivery.share(lost) >= MIN_SHARE_FOR_A_WARNING;
    let frames =
        [delivery.lost_before.frames.as_slice(), &delivery.lost_after.frames, &delivery.undecided.frames]
            .concat();
    let case = Case {
        severity: if is_harmful { Severity::Warning } else { Severity::Note },
        blame: if lost > 0 { Blame::Path } else { Blame::Unknown },
        magnitude: delivery.lost_at_most(),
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

fn describe_known_loss(direction: FlowDirection, delivery: &Delivery, figures: &mut Figures) -> Wording {
    let lost = figures.count("lost", delivery.lost_at_least());
    let sent = figures.counted("sent", delivery.sent, delivery.noun);
    let share = figures.share("loss", delivery.share(delivery.lost_at_least()));
    let place = describe_place(delivery.lost_before.count, delivery.lost_after.count, figures);
    let mut text = format!("The network dropped {lost} of {sent} ({share}) {direction} {place}.");
    if delivery.undecided.count > 0 {
        let undecided = figures.count("undecided", delivery.undecided.count);
        text += &format!(" The capture does not show what became of {undecided} more.");
    }
    if !delivery.is_confirmed {
        text += " Loss after the capture point would not show.";
    }
    let advice = match delivery.cargo {
        Cargo::Media => {
            "Lost sound or pictures are heard or seen as gaps. Look for weak Wi-Fi or a link that other traffic fills."
        }
        Cargo::Test => "Send at a lower rate: if the loss goes away, a link was full and not faulty.",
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
