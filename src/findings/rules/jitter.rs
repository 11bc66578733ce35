//! The packets of a call or a test came so unevenly that a receiver would have to discard some as late.

use super::prelude::*;
use crate::base::text::duration;
use crate::proto::delivery::{Cargo, Delivery, Jitter};
use crate::proto::numbering::{HIGH_JITTER, STALL};

pub(super) static KIND: FindingKind = FindingKind {
    name: "jitter",
    title: "Jitter",
    about: About::Network,
    severity: Severity::Warning,
    blame: Blame::Unknown,
    repeat_noun: "stream",
};

/// Jitter that was high for a smaller share of the packets was a passing event.
const MIN_HIGH_SHARE: f64 = 0.1;
/// One or two stalls are a passing event too, as when a phone moves to another access point.
const MIN_STALLS_FOR_A_WARNING: u64 = 3;
/// A mean of half the usual 20 ms between packets of speech is worth a note, though buffers absorb it.
const NOTABLE_JITTER: TimeDelta = TimeDelta::millis(10);
/// The estimate has a memory of 16 packets, so it says little of a shorter stream.
const MIN_PACKETS: u64 = 16;

/// The rule that reports `jitter`.
#[derive(Clone, Default)]
pub(super) struct UnevenArrival;

impl Rule for UnevenArrival {
    fn on_direction(&mut self, direction: FlowDirection, cases: &mut Cases) {
        let Some(delivery) = &direction.metrics.delivery else { return };
        let Some(jitter) = delivery.jitter.filter(|_| delivery.sent >= MIN_PACKETS) else { return };
        let is_high = jitter.high_share >= MIN_HIGH_SHARE || jitter.stalls >= MIN_STALLS_FOR_A_WARNING;
        let is_notable = is_high || jitter.stalls > 0 || jitter.mean >= NOTABLE_JITTER;
        let severity = match delivery.cargo {
            // An encoder sends each picture in a burst, and takes longer over some, which shows as jitter.
            Cargo::Media if is_high => Severity::Note,
            Cargo::Media | Cargo::Reliable => return,
            _ if is_high => Severity::Warning,
            _ if is_notable => Severity::Note,
            _ => return,
        };
        let blame = match delivery.cargo {
            _ if direction.metrics.is_from_capture_host => direction.sender_blame(),
            Cargo::TimedTest => Blame::Path,
            _ => Blame::Unknown,
        };
        let frames = if jitter.stalls > 0 {
            vec![jitter.max_frame, jitter.stall_frame]
        } else {
            vec![jitter.max_frame]
        };
        let case =
            Case { severity, blame, magnitude: jitter.mean.0 as u64, ..direction.case(&KIND, &frames) };
        // The sender's or the receiver's service is not known to be at fault.
        let case = Case { server: case.server.filter(|_| blame != Blame::Unknown), ..case };
        cases.add(case, |figures| describe(direction, delivery, &jitter, blame, figures));
    }
}

fn describe(
    direction: FlowDirection,
    delivery: &Delivery,
    jitter: &Jitter,
    blame: Blame,
    figures: &mut Figures,
) -> Wording {
    let packets = figures.counted("sent", delivery.sent, delivery.noun);
    let mean = figures.duration("jitter", jitter.mean);
    let max = figures.duration("jitter_max", jitter.max);
    let mut text =
        format!("The {packets} {direction} came unevenly, with a mean jitter of {mean} and {max} at most.");
    if jitter.stalls > 0 {
        let times = figures.times("stalls", jitter.stalls);
        let longest = figures.duration("longest_stall", jitter.longest_stall);
        text += &format!(
            " Packets were held up by {} or more {times}, and by {longest} at worst.",
            duration(STALL)
        );
    }
    if jitter.stalls > 0 || jitter.max >= HIGH_JITTER {
        text += " A call gets choppy when packets miss their turn to be played.";
    } else {
        text += &format!(" Calls usually cope with up to {}.", duration(HIGH_JITTER));
    }
    let advice = match blame {
        Blame::Path => {
            "Look for Wi-Fi, or a queue that other traffic fills, between the sender and the capture point."
        }
        Blame::Unknown => {
            "The cause is the sender or the path before the capture point. Capture at the sender to tell which, and \
             look for Wi-Fi or a queue that other traffic fills."
        }
        _ => "They left the sender's own host like this. Look at its load, and at its queues.",
    };
    Wording { text, advice }
}
