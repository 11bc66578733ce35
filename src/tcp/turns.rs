//! Finds requests and responses in any protocol, from which side sends data when.
//!
//! A side's turn begins with new data that acknowledges all that the other side has sent. Pipelined requests, and data
//! that flows both ways at once, make fewer turns than there were requests.

use serde::{Deserialize, Serialize};

use super::loss::MIN_RTO;
use crate::base::units::{TimeDelta, Timestamp};
use crate::flow::{Pair, Side};

/// A side is known to respond promptly after this many prompt responses in a row. One could be chance.
const MIN_PROMPT_RESPONSES: u8 = 2;

/// The start of a turn that follows the other side's.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TurnStart {
    /// The time since the other side's last data passed the capture point; `None` if the turn's first segment was lost.
    pub response_time: Option<TimeDelta>,
}

/// The latest data that its receiver did not have yet.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct LastData {
    from: Side,
    time: Timestamp,
}

/// Follows whose turn it is to send.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct TurnTracker {
    last: Option<LastData>,
    /// For each side, how many of its latest responses came before the other's retransmission timer could fire.
    prompt_responses: Pair<u8>,
}

impl TurnTracker {
    /// Notes new data, and says whether it starts a turn.
    ///
    /// `acks_all` means that it acknowledges all of the other side's data, and `follows_loss` that a loss delayed it.
    #[inline]
    pub(crate) fn on_new_data(
        &mut self,
        from: Side,
        acks_all: bool,
        follows_loss: bool,
        now: Timestamp,
    ) -> Option<TurnStart> {
        let previous = self.last.replace(LastData { from, time: now })?;
        if previous.from == from || !acks_all {
            return None;
        }
        let elapsed = now - previous.time;
        let prompt_responses = &mut self.prompt_responses[from];
        *prompt_responses = if elapsed < MIN_RTO { prompt_responses.saturating_add(1) } else { 0 };
        let is_measured = !follows_loss && elapsed >= TimeDelta::ZERO;
        Some(TurnStart { response_time: is_measured.then_some(elapsed) })
    }

    /// Whether `side` has lately responded with data before the other side could have timed out.
    pub(crate) fn responds_promptly(&self, side: Side) -> bool {
        self.prompt_responses[side] >= MIN_PROMPT_RESPONSES
    }

    /// Extends the current turn to a retransmission, since the other side cannot respond until it has the data.
    pub(crate) fn on_retransmission(&mut self, from: Side, now: Timestamp) {
        if let Some(last) = &mut self.last
            && last.from == from
        {
            last.time = now;
        }
    }
}
