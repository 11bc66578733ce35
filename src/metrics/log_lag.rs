//! Finds the frames of a firewall's log that were given their time long after their packets came.
//!
//! libpcap gives an NFLOG frame the time at which it reads it, and by default the kernel holds the log back for up to a
//! second. The kernel's own time is in the frames of received packets only, so it can show the fault and not mend it.

use crate::base::units::{Moment, TimeDelta};
use crate::decode::nflog::{kind, logged_at, value_of};
use crate::flow::EventCount;

/// A busy host may read a frame this late even if the kernel hands it over at once.
const LEAST_LAG: TimeDelta = TimeDelta::millis(50);
/// A larger gap comes from a file whose times were shifted, since the kernel's timer is seldom set so long.
const MOST_LAG: TimeDelta = TimeDelta::secs(10);

/// The frames that were read late.
#[derive(Clone, Debug, Default)]
pub(crate) struct LogLag {
    pub frames: EventCount,
    pub longest: TimeDelta,
}

impl LogLag {
    /// Handles the bytes of an NFLOG frame.
    #[cold]
    pub(crate) fn on_frame(&mut self, frame: &[u8], at: Moment) {
        let Some(logged) = value_of(frame, kind::TIMESTAMP).and_then(logged_at) else { return };
        let lag = at.time - logged;
        if (LEAST_LAG..MOST_LAG).contains(&lag) {
            self.frames.add(1, [at.frame]);
            self.longest = self.longest.max(lag);
        }
    }
}
