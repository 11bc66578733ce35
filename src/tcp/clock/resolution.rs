//! Detects a capture clock that ticks too coarsely to time packets.
//!
//! A clock is coarse if some frames share a time and every gap between frames is a whole number of ticks. A simulated
//! capture with round times looks the same.

use serde::{Deserialize, Serialize};

use crate::base::units::TimeDelta;
use crate::tcp::fraction::Fraction;

/// Windows' default timer runs at 64 Hz.
const WINDOWS_TICK: TimeDelta = TimeDelta::micros(15_625);
/// The ticks of coarse clocks, longest first: whole seconds, tenths, Windows, and kernels at 100, 250 and 1,000 Hz.
const COARSE_TICKS: [TimeDelta; 6] = [
    TimeDelta::secs(1),
    TimeDelta::millis(100),
    WINDOWS_TICK,
    TimeDelta::millis(10),
    TimeDelta::millis(4),
    TimeDelta::millis(1),
];
/// Windows' timer may instead run at 15.6001 ms, so a gap may be off a multiple of its tick by this much of the gap.
const WINDOWS_DRIFT: Fraction = Fraction(1, 500);
/// The error allowed for that drift is capped at this much of a tick, or any long gap would fit.
const WINDOWS_MAX_ERROR: Fraction = Fraction(1, 8);

/// Rules out coarse ticks by the gaps between a connection's frames.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct TickDetector {
    /// Bit `n` is set once a gap has not been a multiple of `COARSE_TICKS[n]`.
    ruled_out: u8,
    has_zero_gap: bool,
    has_nonzero_gap: bool,
}

impl TickDetector {
    /// The longest coarse tick that fits every gap, if the clock is coarse.
    pub(crate) fn coarse_tick(&self) -> Option<TimeDelta> {
        if self.has_zero_gap && self.has_nonzero_gap { self.longest_candidate() } else { None }
    }

    #[inline]
    fn longest_candidate(&self) -> Option<TimeDelta> {
        COARSE_TICKS.get(self.ruled_out.trailing_ones() as usize).copied()
    }

    /// Notes the time between two frames. An ordinary clock rules out every tick at its first gap, and costs no more.
    #[inline]
    pub(crate) fn on_gap(&mut self, gap: TimeDelta) {
        if self.longest_candidate().is_some() {
            self.rule_out_ticks(gap.abs());
        }
    }

    fn rule_out_ticks(&mut self, gap: TimeDelta) {
        self.has_zero_gap |= gap == TimeDelta::ZERO;
        self.has_nonzero_gap |= gap > TimeDelta::ZERO;
        for (bit, tick) in COARSE_TICKS.into_iter().enumerate() {
            let remainder = TimeDelta(gap.0 % tick.0);
            let error = remainder.min(tick - remainder);
            let allowed_error = if tick == WINDOWS_TICK {
                WINDOWS_DRIFT.of(gap).min(WINDOWS_MAX_ERROR.of(tick))
            } else {
                TimeDelta::ZERO
            };
            if error > allowed_error {
                self.ruled_out |= 1 << bit;
            }
        }
    }
}
