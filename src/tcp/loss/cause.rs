//! Tells what made a sender retransmit: the receiver's ACKs, a tail loss probe (RFC 8985), or its timer (RFC 6298).

use serde::{Deserialize, Serialize};

use crate::base::units::{TimeDelta, Timestamp};
use crate::tcp::flags::AnalysisFlags;
use crate::tcp::scoreboard::Scoreboard;
use crate::tcp::segment::Segment;

/// The shortest default retransmission timeout of common stacks (Linux's 200 ms), less a little for timer slack.
pub(in crate::tcp) const MIN_RTO: TimeDelta = TimeDelta::millis(190);
/// A timeout can be configured far below [`MIN_RTO`]. It still lasts this many round trips, since a probe waits two.
const SHORT_RTO_ROUND_TRIPS: i64 = 3;
/// One tick of a kernel at 250 Hz. No timeout is taken to be shorter.
const KERNEL_TICK: TimeDelta = TimeDelta::millis(4);

/// What made a sender retransmit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum RetransmissionCause {
    /// Duplicate ACKs or SACKs.
    Fast,
    /// The retransmission timer, or the slow start that follows it.
    Timeout,
    /// The probe timer of RFC 8985.
    TailProbe,
}

impl RetransmissionCause {
    pub(crate) fn flag(self) -> AnalysisFlags {
        match self {
            RetransmissionCause::Fast => AnalysisFlags::FAST,
            RetransmissionCause::Timeout => AnalysisFlags::TIMEOUT,
            RetransmissionCause::TailProbe => AnalysisFlags::TAIL_PROBE,
        }
    }
}

/// Finds the cause of each retransmission in one direction.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct CauseClassifier {
    /// `snd_max` at the last timeout. Retransmissions below it are part of the recovery from that timeout.
    snd_max_at_timeout: i64,
    /// No ACK has come since the last retransmission.
    is_unanswered: bool,
    last_ack: Option<Timestamp>,
}

impl CauseClassifier {
    /// When the receiver last sent any ACK.
    pub(crate) fn last_ack(&self) -> Option<Timestamp> {
        self.last_ack
    }

    pub(crate) fn on_ack(&mut self, now: Timestamp) {
        self.is_unanswered = false;
        self.last_ack = Some(now);
    }

    /// Classifies the retransmission `segment`, whose earlier copy passed, or should have passed, at `earlier_due`.
    ///
    /// It is a timeout if the oldest unacknowledged byte waited for an RTO, a probe if it repeats the last segment
    /// unasked, and fast otherwise. The sender's timer cannot be seen, so a probe that waits as long as an RTO passes
    /// for a timeout, and a very short timeout of the last segment passes for a probe.
    pub(crate) fn on_retransmission(
        &mut self,
        segment: &Segment,
        earlier_due: Timestamp,
        was_reported_missing: bool,
        scoreboard: &Scoreboard,
    ) -> RetransmissionCause {
        let is_oldest_unacked = scoreboard.snd_una().is_none_or(|snd_una| segment.start <= snd_una);
        // A sender probes once, with its last segment, and only if the receiver has reported nothing missing.
        let could_be_probe =
            segment.end >= scoreboard.snd_max() && !was_reported_missing && !self.is_unanswered;
        // The timer restarts at each ACK of new data (RFC 6298 section 5.3).
        let timer_start = scoreboard.last_new_ack().map_or(earlier_due, |ack| ack.time.max(earlier_due));
        let waited = segment.at.time - timer_start;
        let waited_usual_rto = is_oldest_unacked && waited >= usual_rto(segment.path.rtt());
        let waited_short_rto =
            is_oldest_unacked && !could_be_probe && self.follows_short_rto(segment, waited);

        self.is_unanswered = true;
        if waited_usual_rto || waited_short_rto {
            self.snd_max_at_timeout = scoreboard.snd_max();
        }
        // The second test covers a short timeout, just noted above, and the slow start after any timeout.
        if waited_usual_rto || segment.start < self.snd_max_at_timeout {
            RetransmissionCause::Timeout
        } else if could_be_probe {
            RetransmissionCause::TailProbe
        } else {
            RetransmissionCause::Fast
        }
    }

    /// Whether `segment` comes so long after the last ACK that only a timer, however short, can have triggered it.
    fn follows_short_rto(&self, segment: &Segment, waited: TimeDelta) -> bool {
        let Some(rtt) = segment.path.rtt() else { return false };
        let is_whole_rtt = segment.path.whole_base_rtt().is_some();
        let without_acks = self.last_ack.map_or(waited, |ack| waited.min(segment.at.time - ack));
        is_whole_rtt && without_acks >= KERNEL_TICK.max(rtt * SHORT_RTO_ROUND_TRIPS)
    }
}

/// The shortest timeout that a stack with default settings would use on a path of this RTT.
///
/// A timeout is the RTT plus a margin for its variation. The margin is taken to be one more RTT, up to [`MIN_RTO`].
fn usual_rto(rtt: Option<TimeDelta>) -> TimeDelta {
    let Some(rtt) = rtt else { return MIN_RTO };
    let margin = rtt.min(MIN_RTO);
    (rtt + margin).max(MIN_RTO)
}
