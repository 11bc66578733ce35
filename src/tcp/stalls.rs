//! Waits that the two hosts cause: a zero window, and Nagle's algorithm waiting for a delayed ACK.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::ack::Ack;
use super::fraction::Fraction;
use super::scoreboard::{Scoreboard, SentSegment};
use super::segment::Segment;
use crate::base::units::{FrameNo, Moment, TimeDelta, Timestamp};
use crate::flow::{EventCount, TimeSpan};

/// Delayed-ACK timers run from Linux's 40 ms to the 500 ms that RFC 9293 allows, give or take a tick.
const DELAYED_ACK_TIMERS: RangeInclusive<TimeDelta> = TimeDelta::millis(35)..=TimeDelta::millis(520);
/// Data that an ACK released passes the capture point one leg after the ACK, give or take this much of the leg.
const RELEASE_JITTER: Fraction = Fraction(1, 8);
/// The time that the sender's kernel may take to release data when an ACK arrives.
const RELEASE_SLACK: TimeDelta = TimeDelta::millis(1);
/// A sender with data to send probes a closed window within this time. BSD's persist timer, the slowest, starts at 5 s.
const LATEST_FIRST_PROBE: TimeDelta = TimeDelta::secs(6);
/// TCP options take up to this much of a segment, so only one that is further below the MSS is surely not full.
const OPTIONS_ROOM_BYTES: u32 = 40;

/// The waits in one direction that the two hosts caused.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StallStats {
    /// The times that the receiver's window closed.
    pub zero_windows: EventCount,
    /// The total time for which the receiver's window was closed.
    pub zero_window_time: TimeDelta,
    /// The times that Nagle's algorithm held a small write back until a delayed ACK came.
    pub nagle_stalls: EventCount,
    /// The total time for which the receiver delayed the ACKs that Nagle's algorithm waited for.
    pub nagle_stall_time: TimeDelta,
    /// From the window's first closing to its last opening.
    pub(crate) zero_window_span: Option<TimeSpan>,
    /// From the start of the first Nagle stall to the end of the last.
    pub(crate) nagle_span: Option<TimeSpan>,
}

impl StallStats {
    /// Counts a window that was closed until `end`, unless the sender had nothing to send anyway.
    fn add_closed_window(&mut self, closed: ClosedWindow, end: Timestamp, opened_by: Option<FrameNo>) {
        let span = TimeSpan::new(closed.at.time, end);
        let was_probe_due = span.length() > LATEST_FIRST_PROBE;
        // A window that never opens again is often only that of a socket which has been closed.
        let held_data_back = closed.follows_data && opened_by.is_some() && !was_probe_due;
        if closed.is_needed || held_data_back {
            self.zero_windows.add(1, opened_by.into_iter().chain([closed.at.frame]));
            self.zero_window_time += span.length();
            span.add_to(&mut self.zero_window_span);
        }
    }
}

/// A receive window that is closed.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct ClosedWindow {
    at: Moment,
    /// The sender had sent data, which may be what filled the receiver's buffer.
    follows_data: bool,
    /// The sender has shown that it has more to send.
    is_needed: bool,
}

/// Whether Nagle's algorithm would have held back the new `segment`, which follows one of `previous_len` bytes.
///
/// It lets no small segment leave while another is unacknowledged (RFC 896, with Minshall's change). A FIN flushes
/// what it holds.
#[inline]
pub(super) fn defies_nagle(segment: &Segment, previous_len: u32, scoreboard: &Scoreboard, mss: u32) -> bool {
    let small = 1..mss.saturating_sub(OPTIONS_ROOM_BYTES);
    if !small.contains(&segment.data_len) || !small.contains(&previous_len) || segment.has_fin() {
        return false;
    }
    if !scoreboard.is_all_acked() {
        return true;
    }
    // The ACK has passed the capture point, but may not have reached the sender.
    let Some(ack) = scoreboard.last_new_ack() else { return false };
    let Some(leg) = segment.path.min_ack_leg(segment.from) else { return false };
    segment.at.time - ack.time < leg - RELEASE_JITTER.of(leg) - RELEASE_SLACK
}

/// An ACK that waited for the receiver's delayed-ACK timer, and the data that it acknowledged.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct DelayedAck {
    data: Moment,
    ack: Moment,
}

impl DelayedAck {
    /// Detects a bare ACK of `sent` that is later than the path explains, by about a delayed-ACK timer.
    ///
    /// The caller has checked that `sent` was small and the last segment outstanding. A queue of that length fools it.
    #[inline]
    pub(crate) fn detect(sent: &SentSegment, ack: &Ack) -> Option<DelayedAck> {
        let delay = ack.at.time - sent.at.time - ack.path.min_ack_leg(ack.from)?;
        let is_delayed = DELAYED_ACK_TIMERS.contains(&delay) && ack.tcp.payload_len == 0;
        is_delayed.then_some(DelayedAck { data: sent.at, ack: ack.at })
    }
}

/// Finds the stalls of one direction.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct StallTracker {
    stats: StallStats,
    closed_window: Option<ClosedWindow>,
    was_window_closed: bool,
    /// The last ACK, if it was delayed and neither side has sent data since.
    delayed_ack: Option<DelayedAck>,
}

impl StallTracker {
    pub(crate) fn is_window_closed(&self) -> bool {
        self.closed_window.is_some()
    }

    /// Whether the window has been closed at any time since the last call.
    pub(crate) fn take_was_window_closed(&mut self) -> bool {
        let was_closed = self.was_window_closed;
        self.was_window_closed = self.is_window_closed();
        was_closed
    }

    /// Notes that an open window has closed. `follows_data` means that the sender may have sent data before.
    pub(crate) fn on_window_closed(&mut self, at: Moment, follows_data: bool) {
        self.closed_window = Some(ClosedWindow { at, follows_data, is_needed: false });
        self.was_window_closed = true;
    }

    /// Notes that the sender probes the window or sends into it, and so is held back if it is closed.
    pub(crate) fn on_window_needed(&mut self) {
        if let Some(closed) = &mut self.closed_window {
            closed.is_needed = true;
        }
    }

    pub(crate) fn on_window_opened(&mut self, at: Moment) {
        if let Some(closed) = self.closed_window.take() {
            self.stats.add_closed_window(closed, at.time, Some(at.frame));
        }
    }

    pub(crate) fn on_delayed_ack(&mut self, delayed: DelayedAck) {
        self.delayed_ack = Some(delayed);
    }

    /// Notes data from the other side. The next write may be an answer to it, and so shows no stall.
    pub(crate) fn on_peer_data(&mut self) {
        self.delayed_ack = None;
    }

    /// Counts a Nagle stall if `segment` is small and left the moment that a delayed ACK reached its sender.
    ///
    /// An application that happens to write at that moment fools it.
    pub(crate) fn on_data(&mut self, segment: &Segment, mss: u32) {
        self.on_window_needed();
        let Some(DelayedAck { data, ack }) = self.delayed_ack.take() else { return };
        let Some(sender_leg) = segment.path.min_ack_leg(segment.from) else { return };
        let Some(receiver_leg) = segment.path.min_ack_leg(!segment.from) else { return };
        // A segment that comes much sooner than one leg after the ACK had left before the ACK arrived.
        let error = (segment.at.time - ack.time - sender_leg).abs();
        let was_released_by_ack = error <= RELEASE_JITTER.of(sender_leg) + RELEASE_SLACK;
        // Nagle's algorithm holds back only what is less than a full segment (RFC 896).
        if was_released_by_ack && segment.data_len < mss {
            self.stats.nagle_stalls.add(1, [data.frame, ack.frame, segment.at.frame]);
            self.stats.nagle_stall_time += ack.time - data.time - receiver_leg;
            TimeSpan::new(data.time, segment.at.time).add_to(&mut self.stats.nagle_span);
        }
    }

    /// The stalls so far, with a window that is still closed counted up to `now`; `None` if there were none.
    ///
    /// The sender has made `unheld_writes` that Nagle's algorithm would have held back.
    pub(crate) fn stats(&self, now: Timestamp, unheld_writes: u64) -> Option<StallStats> {
        let mut stats = self.stats.clone();
        if let Some(closed) = self.closed_window {
            stats.add_closed_window(closed, now, None);
        }
        // The algorithm is off, and a few writes followed a delayed ACK by chance. With it on, a tail loss probe or an
        // ACK that the capture missed passes for an unheld write now and then.
        if unheld_writes >= stats.nagle_stalls.count {
            stats.nagle_stalls = EventCount::default();
            stats.nagle_stall_time = TimeDelta::ZERO;
            stats.nagle_span = None;
        }
        (stats.zero_windows.count + stats.nagle_stalls.count > 0).then_some(stats)
    }
}
