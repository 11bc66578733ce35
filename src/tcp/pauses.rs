//! Finds the times at which a server stopped in the middle of sending, although TCP would have let it go on.
//!
//! A pause runs from when the server had the ACK of all its data, and an open window, to its next new data. A slow
//! link or a lost tail also makes such a silence, so the server must have shown that it had run out of data.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{AnalysisFlags, Arrival, Connection, SegmentVerdict};
use crate::base::units::{FrameNo, Moment, TimeDelta, Timestamp};
use crate::decode::tcp::Flags;
use crate::flow::Side;

/// A shorter silence may be pacing, scheduling or jitter.
const SHORTEST_PAUSE: TimeDelta = TimeDelta::millis(50);
/// A silence after a full segment must be this long. No link in use takes so long for one.
const SHORTEST_PAUSE_AFTER_FULL_SEGMENT: TimeDelta = TimeDelta::millis(500);
/// HTTP/2's acknowledgments and window updates fit in this many bytes, even inside TLS. More is a new request.
const LARGEST_CONTROL_MESSAGE: u32 = 64;
/// The most pauses kept of one connection. The oldest make room, and then count as transfer.
const MAX_PAUSES: usize = 256;

/// A time in which a server could have sent, and did not.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Pause {
    pub length: TimeDelta,
    /// The server's last data before it, and its first after it.
    pub frames: [FrameNo; 2],
}

impl Pause {
    /// The least silence that counts as one, after a packet that `was_full` or not.
    pub(crate) fn shortest(was_full: bool) -> TimeDelta {
        if was_full { SHORTEST_PAUSE_AFTER_FULL_SEGMENT } else { SHORTEST_PAUSE }
    }
}

/// A connection's latest pauses, oldest first. A copy is cheap.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Pauses(Option<Arc<VecDeque<Pause>>>);

impl Pauses {
    /// The pauses that lie between two frames.
    pub(crate) fn between(&self, first: FrameNo, last: FrameNo) -> impl Iterator<Item = &Pause> {
        let latest_first = self.0.iter().flat_map(|pauses| pauses.iter().rev());
        latest_first
            .take_while(move |pause| pause.frames[0] >= first)
            .filter(move |pause| pause.frames[1] <= last)
    }

    pub(crate) fn push(&mut self, pause: Pause) {
        let pauses = Arc::make_mut(self.0.get_or_insert_default());
        if pauses.len() == MAX_PAUSES {
            pauses.pop_front();
        }
        pauses.push_back(pause);
    }
}

/// A side's latest data, while it may be in the middle of a message.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Sending {
    from: Side,
    at: Moment,
    len: u32,
    /// It had PSH, which a sender sets when it has emptied its buffer.
    was_pushed: bool,
    /// When the receiver last acknowledged new data, changed its window or sent data, any of which may release more.
    last_release: Timestamp,
    receiver_window: u16,
    /// How long the latest full segment took to follow the one before, which on a slow link is long.
    spacing: TimeDelta,
}

/// Follows the silences of one connection.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct PauseTracker {
    sending: Option<Sending>,
    pub pauses: Pauses,
}

impl PauseTracker {
    /// Notes a segment, after `tcp` has given its verdict.
    #[inline]
    pub(crate) fn on_segment(&mut self, arrival: &Arrival, verdict: &SegmentVerdict, tcp: &Connection) {
        let &Arrival { from, tcp: header, at, .. } = arrival;
        let len = if verdict.has_data { header.payload_len } else { 0 };
        if let Some(sending) = &mut self.sending
            && sending.from != from
            && len <= LARGEST_CONTROL_MESSAGE
            && (len == 0 || tcp.handshake().client() == Some(from))
        {
            let is_new_ack = tcp.sender(!from).last_new_ack() == Some(at);
            if is_new_ack || len > 0 || header.window != sending.receiver_window {
                sending.last_release = at.time;
            }
            sending.receiver_window = header.window;
            return;
        }
        if len == 0 {
            return;
        }
        let earlier = self.sending.take().filter(|sending| sending.from == from);
        if tcp.handshake().client() == Some(from) {
            return;
        }
        let mut spacing = TimeDelta::ZERO;
        if let Some(earlier) = &earlier {
            spacing = earlier.spacing;
            if at.time - earlier.last_release >= SHORTEST_PAUSE
                && let Some(length) = earlier.pause_until(arrival, verdict, tcp)
            {
                self.pauses.push(Pause { length, frames: [earlier.at.frame, at.frame] });
            } else if len >= tcp.sender(from).effective_mss() {
                spacing = at.time - earlier.at.time;
            }
        }
        // After a window that was full, the silence is the receiver's.
        if !verdict.flags.contains(AnalysisFlags::WINDOW_FULL) {
            let was_pushed = header.has(Flags::PSH);
            let receiver_window = earlier.map_or(0, |earlier| earlier.receiver_window);
            self.sending =
                Some(Sending { from, at, len, was_pushed, last_release: at.time, receiver_window, spacing });
        }
    }
}

impl Sending {
    /// How long the sender chose to be silent before `next`, its next data.
    #[cold]
    fn pause_until(&self, next: &Arrival, verdict: &SegmentVerdict, tcp: &Connection) -> Option<TimeDelta> {
        let sender = tcp.sender(self.from);
        let was_all_acked = sender.snd_una() == Some(verdict.start);
        let is_next_in_order = sender.snd_max() >= verdict.start && !verdict.flags.follows_loss();
        if !was_all_acked || !is_next_in_order || sender.is_window_closed() {
            return None;
        }
        let path = tcp.path();
        let leg = path.response_leg(self.from, next.at.time)?;
        let length = next.at.time - self.last_release - leg;
        let is_far = !path.is_beside(self.from) && !path.is_on_same_link(self.from);
        if !self.was_pushed || (is_far && sender.lost_at_most() > 0) {
            return None;
        }
        let was_full = self.len.is_multiple_of(sender.effective_mss());
        let least = Pause::shortest(was_full).max(leg).max(self.spacing * 2);
        (length >= least).then_some(length)
    }
}
