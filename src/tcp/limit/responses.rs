//! Recognises a transfer that is made of many small responses, each asked for as soon as the last has arrived.
//!
//! No one of them is large enough to meet another limit, so the round trip for each request sets the pace. A busy
//! client whose requests are independent of each other looks the same.

use serde::{Deserialize, Serialize};

use super::round::Flight;
use super::{Limit, LimitTimes, LimitVerdict};
use crate::base::units::TimeDelta;

/// Responses that average fewer segments than RFC 3390's initial window are messages, and no transfer.
const MIN_SEGMENTS_PER_RESPONSE: u64 = 4;
/// It takes this many prompt requests to show a pattern.
const MIN_PROMPT_WAITS: u64 = 8;

/// The sizes of one direction's responses, and the waits between them.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Responses {
    current_bytes: u64,
    max_bytes: u64,
    waits: u64,
    /// The waits that were no longer than the path makes necessary.
    prompt_waits: u64,
    /// The total time of the prompt waits.
    prompt_time: TimeDelta,
}

impl Responses {
    /// The size of the largest response.
    pub(crate) fn max_bytes(&self) -> u64 {
        self.max_bytes
    }

    /// Adds the next flight to its response.
    pub(crate) fn on_flight(&mut self, flight: &Flight) {
        if flight.begins_response {
            self.current_bytes = 0;
        }
        self.current_bytes += flight.bytes;
        self.max_bytes = self.max_bytes.max(self.current_bytes);
    }

    /// Notes the wait between two responses. It `is_prompt` if the request's round trip explains it.
    pub(crate) fn on_wait(&mut self, wait: TimeDelta, is_prompt: bool) {
        self.waits += 1;
        if is_prompt {
            self.prompt_waits += 1;
            self.prompt_time += wait;
        }
    }

    /// A verdict of [`Limit::Requests`], if most of the responses that make up `total_bytes` were asked for promptly.
    pub(crate) fn verdict(&self, total_bytes: u64, mss: u64) -> Option<LimitVerdict> {
        let are_most_prompt = self.prompt_waits >= MIN_PROMPT_WAITS && self.prompt_waits > self.waits / 2;
        let are_large_enough = total_bytes >= self.waits * MIN_SEGMENTS_PER_RESPONSE * mss;
        if !are_most_prompt || !are_large_enough || self.prompt_time <= TimeDelta::ZERO {
            return None;
        }
        let mut limits = LimitTimes::default();
        limits.add(Limit::Requests, self.prompt_time);
        Some(LimitVerdict { limits, bottleneck_bps: None, had_link_alone: false })
    }
}
