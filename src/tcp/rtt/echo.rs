//! Times the leg to a sender by how long it takes to echo the timestamps of ACKs (RFC 7323 section 4).

use std::collections::VecDeque;

use crate::tcp::send_order::is_newer;
use crate::units::{Span, Timestamp};

/// Four seconds of a timestamp clock that ticks each millisecond.
const MAX_UNECHOED: usize = 4096;
/// A sender that waits for ACKs sends as each comes, so it may be allowed this share of the sample to have idled in.
const IDLE_SHARE_WHEN_BUSY: i64 = 3;
/// Any other sender may have idled all that it could, which must then be too little to matter.
const IDLE_SHARE: i64 = 16;

/// The time from a timestamp to its echo.
pub(super) struct Echo {
    pub after: Span,
    /// The host cannot have been without anything to send for much of that time.
    pub is_prompt: bool,
}

/// The timestamps that are on their way to one host.
#[derive(Clone, Debug, Default)]
pub(super) struct EchoTimer {
    /// The first sighting of each that was in a bare ACK. The echo of one that came with data may be held with its ACK.
    unechoed: VecDeque<(u32, Timestamp)>,
    newest: Option<u32>,
}

impl EchoTimer {
    #[inline]
    pub fn on_sent(&mut self, value: u32, is_bare_ack: bool, now: Timestamp) {
        // The first value may have been in use before the capture began.
        let newest = *self.newest.get_or_insert(value);
        if is_newer(value, newest) {
            self.newest = Some(value);
            if is_bare_ack && self.unechoed.len() < MAX_UNECHOED {
                self.unechoed.push_back((value, now));
            }
        }
    }

    #[inline]
    pub fn on_echo(&mut self, echo: u32, was_busy: bool, now: Timestamp) -> Option<Echo> {
        while self.unechoed.pop_front_if(|(value, _)| is_newer(echo, *value)).is_some() {}
        let (_, sent) = self.unechoed.pop_front_if(|(value, _)| *value == echo)?;
        let after = now - sent;
        if after < Span::ZERO {
            return None;
        }
        // The host may have idled before it sent the echo, but only until the next timestamp reached it.
        let share = if was_busy { IDLE_SHARE_WHEN_BUSY } else { IDLE_SHARE };
        let is_prompt = self.unechoed.front().is_some_and(|&(_, next)| next - sent <= after / share);
        Some(Echo { after, is_prompt })
    }
}
