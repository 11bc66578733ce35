//! Holds a receiver's reports against the gaps that the capture shows.
//!
//! What the receiver lacks beyond those gaps was lost after the capture point. A gap that the receiver does not lack is
//! the capture's own.

use super::Sequence;
use crate::base::units::Moment;
use crate::flow::EventCount;
use crate::proto::delivery::Delivery;

/// In a report made while the stream runs, the two counts may differ by this much through a packet that was overtaken on its way, or through receivers that
/// count from the second packet.
const TOLERATED_DIFFERENCE: i64 = 1;

/// The two counts of missing packets, up to one number.
#[derive(Clone, Copy, Debug)]
struct Counts {
    up_to: i64,
    at_receiver: i64,
    in_capture: i64,
}

/// The reports about one source.
#[derive(Clone, Debug, Default)]
pub(crate) struct Reports {
    /// The sender has sent no more than the capture's numbers span, so the receiver's counts began with the capture's.
    is_from_start: bool,
    /// The last report was made after the stream's end.
    is_final: bool,
    first: Option<Counts>,
    last: Option<Counts>,
    /// The reports whose count of losses had risen.
    worse: EventCount,
}

impl Reports {
    /// Takes a receiver's count for a whole stream, which the capture holds from its start.
    pub(crate) fn on_result(&mut self, highest: i64, lost: i64, at: Moment, sequence: &Sequence) {
        self.is_from_start = true;
        self.is_final = true;
        self.on_received(highest, lost, at, sequence);
    }

    /// Takes the sender's count of all that it has sent.
    pub(crate) fn on_sent(&mut self, packets: u32, sequence: &Sequence) {
        self.is_from_start = u64::from(packets).abs_diff(sequence.expected()) <= TOLERATED_DIFFERENCE as u64;
    }

    /// Takes the receiver's count of the packets that it lacks, up to the number `highest`.
    pub(crate) fn on_received(&mut self, highest: i64, lost: i64, at: Moment, sequence: &Sequence) {
        let is_newer = self.last.is_none_or(|last| highest > last.up_to);
        if !is_newer || !(sequence.lowest()..=sequence.highest()).contains(&highest) {
            return;
        }
        let in_capture = sequence.missing_up_to(highest) as i64;
        let counts = Counts { up_to: highest, at_receiver: lost, in_capture };
        if counts.at_receiver > self.last.map_or(0, |last| last.at_receiver) {
            self.worse.add(1, [at.frame]);
        }
        self.first.get_or_insert(counts);
        self.last = Some(counts);
    }

    /// Corrects `delivery`, in which every gap of `sequence` is a loss before the capture point.
    pub(crate) fn correct(&self, delivery: &mut Delivery, sequence: &Sequence) {
        let (Some(mut first), Some(last)) = (self.first, self.last) else { return };
        if self.is_from_start {
            first = Counts { up_to: sequence.lowest(), at_receiver: 0, in_capture: 0 };
        }
        let covered = last.up_to - first.up_to;
        let at_receiver = last.at_receiver - first.at_receiver;
        let in_capture = (last.in_capture - first.in_capture).max(0);
        // A receiver sets duplicates against its losses (RFC 3550 section 6.4.1), so they spoil its count.
        let is_usable =
            (-TOLERATED_DIFFERENCE..covered).contains(&at_receiver) && delivery.duplicated.count == 0;
        if covered == 0 || !is_usable {
            return;
        }
        let surplus = at_receiver.max(0) - in_capture;
        delivery.is_confirmed = covered as u64 * 2 >= delivery.sent;
        let tolerance = if self.is_final { 0 } else { TOLERATED_DIFFERENCE };
        if surplus > tolerance {
            delivery.is_confirmed = true;
            delivery.lost_after.add(surplus as u64, self.worse.frames.iter().copied());
            // A report does not say when its packets were lost.
            delivery.loss_span = None;
        } else if surplus < -tolerance {
            delivery.is_confirmed = true;
            delivery.missed.add(surplus.unsigned_abs(), delivery.lost_before.frames.iter().copied());
            // A capture that misses packets may also have made the gaps that no report covers.
            let uncovered = delivery.lost_before.count.saturating_sub(in_capture as u64);
            delivery.undecided.add(uncovered, []);
            delivery.lost_before.count = at_receiver.max(0) as u64;
            delivery.longest_run = 0;
        }
        if delivery.is_confirmed && !self.is_final {
            delivery.unreported = delivery.sent.saturating_sub(covered as u64 + 1);
        }
    }
}
