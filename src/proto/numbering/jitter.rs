//! The interarrival jitter of RFC 3550 section 6.4.1, and the stalls that its running mean smooths over.

use crate::base::units::{FrameNo, Moment, TimeDelta};
use crate::proto::delivery::Jitter;

/// Each packet moves the estimate by this fraction of the way (RFC 3550 section 6.4.1).
const GAIN_DIVISOR: i64 = 16;
/// The makers of calling programs ask for less jitter than this, which is what their usual buffers absorb.
pub(crate) const HIGH_JITTER: TimeDelta = TimeDelta::millis(30);
/// A packet that takes this much longer than the one before is too late to play. It is the whole one-way delay that
/// ITU-T G.114 allows a call.
pub(crate) const STALL: TimeDelta = TimeDelta::millis(150);
/// A larger change is a jump of the sender's clock or the capture's, and no queue.
const LARGEST_CHANGE: TimeDelta = TimeDelta::secs(3);

/// A sudden rise in delay. It is a stall if the delay falls again; if not, a clock may have jumped.
#[derive(Clone, Copy, Debug)]
struct Rise {
    at: Moment,
    size: TimeDelta,
    /// How much of it is left.
    left: TimeDelta,
}

/// Measures one stream's jitter.
#[derive(Clone, Debug, Default)]
pub(crate) struct JitterMeter {
    current: TimeDelta,
    sum: TimeDelta,
    samples: i64,
    high_samples: i64,
    max: TimeDelta,
    max_frame: FrameNo,
    rise: Option<Rise>,
    stalls: u64,
    longest_stall: TimeDelta,
    stall_frame: FrameNo,
}

impl JitterMeter {
    /// Takes the RFC's D: how much longer a packet took on its way than the packet that arrived before it.
    #[inline]
    pub(crate) fn add(&mut self, change: TimeDelta, at: Moment) {
        if change.abs() > LARGEST_CHANGE {
            return;
        }
        self.current += (change.abs() - self.current) / GAIN_DIVISOR;
        self.sum += self.current;
        self.samples += 1;
        self.high_samples += i64::from(self.current >= HIGH_JITTER);
        if self.current >= self.max {
            self.max = self.current;
            self.max_frame = at.frame;
        }
        self.watch_for_stall(change, at);
    }

    #[inline]
    fn watch_for_stall(&mut self, change: TimeDelta, at: Moment) {
        self.rise.take_if(|rise| at.time - rise.at.time > LARGEST_CHANGE);
        let Some(rise) = &mut self.rise else {
            self.rise = (change >= STALL).then_some(Rise { at, size: change, left: change });
            return;
        };
        rise.left += change;
        rise.size = rise.size.max(rise.left);
        if rise.left * 2 > rise.size {
            return;
        }
        self.stalls += 1;
        if rise.size > self.longest_stall {
            self.longest_stall = rise.size;
            self.stall_frame = rise.at.frame;
        }
        self.rise = None;
    }

    /// The figures; `None` before the second packet.
    pub(crate) fn jitter(&self) -> Option<Jitter> {
        (self.samples > 0).then(|| Jitter {
            mean: self.sum / self.samples,
            max: self.max,
            last: self.current,
            max_frame: self.max_frame,
            high_share: self.high_samples as f64 / self.samples as f64,
            stalls: self.stalls,
            longest_stall: self.longest_stall,
            stall_frame: self.stall_frame,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn jitter_of(changes_ms: &[i64]) -> Jitter {
        let mut meter = JitterMeter::default();
        for &change in changes_ms {
            meter.add(TimeDelta::millis(change), Moment::default());
        }
        meter.jitter().unwrap()
    }

    #[test]
    fn each_packet_moves_the_estimate_by_a_sixteenth() {
        let jitter = jitter_of(&[16, -17, 2, -14]);
        assert_eq!([jitter.last, jitter.mean], [TimeDelta::micros(2750), TimeDelta(1_937_500)]);
    }

    #[test]
    fn a_rise_is_a_stall_only_if_the_delay_falls_again() {
        assert_eq!(jitter_of(&[0, 200, 0, 0, 0]).stalls, 0);
        let held = jitter_of(&[0, 200, -20, -20, -20, -20, -20, -20]);
        assert_eq!((held.stalls, held.longest_stall), (1, TimeDelta::millis(200)));
    }
}
