//! Times the leg to a sender by how long it takes to echo the timestamps of ACKs (RFC 7323 section 4).
//!
//! Nothing acknowledges a bare ACK, but the sender's next segment echoes its timestamp. A sender that had nothing to
//! send echoes late, so an echo is a sample only if the sender cannot have been idle for long.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::base::units::{TimeDelta, Timestamp};
use crate::tcp::fraction::Fraction;
use crate::tcp::send_order::is_newer;

/// The cap on the timestamps that await an echo. It holds four seconds of a clock that ticks each millisecond.
const MAX_PENDING: usize = 4096;
/// A sender that waits for ACKs sends as each one comes. So its echo is a sample even if it could have idled for this
/// much of the echo's time.
const MAX_IDLE_WHEN_BUSY: Fraction = Fraction(1, 3);
/// Any other sender may really have idled for as long as it could, so that must be too little to matter.
const MAX_IDLE: Fraction = Fraction(1, 16);

/// The time from a timestamp to its echo.
pub(super) struct EchoTime {
    pub elapsed: TimeDelta,
    /// The host cannot have been idle for much of that time.
    pub is_prompt: bool,
}

/// The kind of segment in which a timestamp value first appeared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::tcp) enum TimestampCarrier {
    /// The echo may be a sample.
    BareAck,
    /// The ACK cannot be timed (Karn's rule), but the echo bounds the leg, which shows when a queue has drained.
    Retransmission,
    /// The echo is ignored, because the ACK is timed instead.
    NewData,
}

/// A timestamp that has not been echoed yet.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct PendingTimestamp {
    value: u32,
    carrier: TimestampCarrier,
    seen: Timestamp,
}

/// The timestamps that are on their way to one host.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct EchoTimer {
    /// Oldest first.
    pending: VecDeque<PendingTimestamp>,
    newest_value: Option<u32>,
}

impl EchoTimer {
    /// Notes a timestamp value that is sent to the host. Only its first appearance is timed.
    #[inline]
    pub(crate) fn on_timestamp(&mut self, value: u32, carrier: TimestampCarrier, now: Timestamp) {
        // The very first value is skipped, since it may have been in use before the capture began.
        let newest = *self.newest_value.get_or_insert(value);
        if !is_newer(value, newest) {
            return;
        }
        self.newest_value = Some(value);
        if carrier != TimestampCarrier::NewData && self.pending.len() < MAX_PENDING {
            self.pending.push_back(PendingTimestamp { value, carrier, seen: now });
        }
    }

    /// Returns the time since the value `echo` was sent to the host, if this is its first echo.
    ///
    /// `was_busy` means that the host probably had more data to send, and was waiting for an ACK.
    #[inline]
    pub(crate) fn on_echo(&mut self, echo: u32, was_busy: bool, now: Timestamp) -> Option<EchoTime> {
        while self.pending.pop_front_if(|skipped| is_newer(echo, skipped.value)).is_some() {}
        let echoed = self.pending.pop_front_if(|oldest| oldest.value == echo)?;
        let elapsed = now - echoed.seen;
        if elapsed < TimeDelta::ZERO {
            return None;
        }
        // The host may have idled before it sent the echo, but only until the next timestamp reached it.
        let max_idle = if was_busy { MAX_IDLE_WHEN_BUSY.of(elapsed) } else { MAX_IDLE.of(elapsed) };
        let next_came_soon = self.pending.front().is_some_and(|next| {
            next.carrier == TimestampCarrier::BareAck && next.seen - echoed.seen <= max_idle
        });
        Some(EchoTime { elapsed, is_prompt: echoed.carrier == TimestampCarrier::BareAck && next_came_soon })
    }
}
