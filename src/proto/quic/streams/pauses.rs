//! Finds the times at which a server stopped in the middle of sending, although QUIC would have let it go on.
//!
//! As with TCP, a pause runs from when the server had the ACK of all its data to its next.

use crate::base::units::{Moment, Timestamp};
use crate::flow::Side;
use crate::proto::quic::path::Path;
use crate::tcp::{Pause, Pauses};

/// The server's latest data, while it may be in the middle of a response.
#[derive(Clone, Copy)]
struct Sending {
    at: Moment,
    was_full: bool,
    /// When the client last acknowledged something or raised a limit, either of which may release more.
    last_release: Timestamp,
    is_acked: bool,
}

/// Follows the silences of one connection's server.
#[derive(Clone, Default)]
pub(super) struct PauseTracker {
    sending: Option<Sending>,
    pub pauses: Pauses,
}

impl PauseTracker {
    /// More of a request has come, which the server may have been waiting for.
    pub(super) fn on_request_data(&mut self) {
        self.sending = None;
    }

    /// The client has sent an ACK, or raised a limit.
    #[inline]
    pub(super) fn on_release(&mut self, server: Side, now: Timestamp, path: &Path) {
        if let Some(sending) = &mut self.sending {
            sending.last_release = now;
            sending.is_acked = path.is_all_acked(server);
        }
    }

    /// Notes a piece of a response. It `is_full` if its packet had no room for more.
    #[inline]
    pub(super) fn on_response_data(&mut self, is_full: bool, server: Side, at: Moment, path: &Path) {
        let next = Sending { at, was_full: is_full, last_release: at.time, is_acked: false };
        let Some(earlier) = self.sending.replace(next).filter(|earlier| earlier.is_acked) else { return };
        let Some(leg) = path.legs.current(server, at.time) else { return };
        let length = at.time - earlier.last_release - leg;
        // What follows a gap may have been held up by loss.
        if length >= Pause::shortest(earlier.was_full).max(leg)
            && path.latest_gap(server) <= Some(earlier.at.time)
        {
            self.pauses.push(Pause { length, frames: [earlier.at.frame, at.frame] });
        }
    }
}
