//! Finds requests and responses on a connection's two-way streams, from which side sends data when.

use super::sender::Sending;
use crate::base::units::{TimeDelta, Timestamp};
use crate::flow::Side;
use crate::tcp::{AnalysisFlags, TurnStart};

/// The latest data of a request or a response.
#[derive(Clone, Copy)]
struct LastData {
    from: Side,
    time: Timestamp,
    ends_stream: bool,
    /// The other side has left a gap in its packet numbers since, so its answer may have been lost.
    is_answer_in_doubt: bool,
}

/// Follows whose turn it is to send.
#[derive(Clone, Copy, Default)]
pub(super) struct TurnTracker {
    last: Option<LastData>,
}

impl TurnTracker {
    /// Takes a packet, and says whether it starts a turn. `leg` is the shortest round trip to its sender.
    #[inline]
    pub(super) fn on_packet(
        &mut self,
        from: Side,
        sending: &Sending,
        leg: Option<TimeDelta>,
        now: Timestamp,
    ) -> Option<TurnStart> {
        let flags = sending.verdict.flags;
        if let Some(last) = &mut self.last {
            last.is_answer_in_doubt |= last.from != from && sending.follows_gap;
            // The other side cannot answer until it has the data.
            if last.from == from && flags.contains(AnalysisFlags::RETRANSMISSION) && !flags.is_redundant() {
                last.time = now;
            }
        }
        if !sending.has_new_message_bytes {
            return None;
        }
        let latest =
            LastData { from, time: now, ends_stream: sending.ends_stream, is_answer_in_doubt: false };
        let previous = self.last.replace(latest).filter(|previous| previous.from != from)?;
        let elapsed = now - previous.time;
        // Data in the middle of a stream may have been on its way already.
        if !sending.begins_message && !could_be_answer(elapsed, leg) {
            return None;
        }
        let is_measured = !previous.is_answer_in_doubt && !flags.follows_loss() && elapsed >= TimeDelta::ZERO;
        Some(TurnStart { response_time: is_measured.then_some(elapsed) })
    }

    /// Whether the last data ended its stream, and `is_all_acked` holds of its sender. With no data, it is true.
    pub(super) fn is_done(&self, is_all_acked: impl Fn(Side) -> bool) -> bool {
        self.last.is_none_or(|last| last.ends_stream && is_all_acked(last.from))
    }
}

/// Whether data that passed the capture point `elapsed` after the other side's can answer it, given the leg to its
/// sender.
pub(crate) fn could_be_answer(elapsed: TimeDelta, leg: Option<TimeDelta>) -> bool {
    // A leg may have been measured a little too long.
    elapsed >= leg.unwrap_or_default() * 3 / 4
}
