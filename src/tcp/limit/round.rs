//! One round of a transfer: a flight of data, and the ACKs that come back for it.

use serde::{Deserialize, Serialize};

use crate::base::units::TimeDelta;
use crate::tcp::fraction::Fraction;
use crate::tcp::receiver::is_backlogged;

/// Jitter explains a round's minimum RTT being above the base RTT by up to this much of it.
const JITTER: Fraction = Fraction(1, 4);
/// A queue is standing if it holds this many segments. TCP Vegas aims for two to four, as the least that keeps a link
/// busy.
const STANDING_QUEUE_SEGMENTS: f64 = 3.0;
/// The minimum of fewer RTT samples than this may be just one slow packet.
const MIN_RTT_SAMPLES: u32 = 5;
/// A window counts as full with this much of it unused, since senders avoid filling its last sliver (RFC 9293 section
/// 3.8.6.2.1).
const UNUSED_WINDOW: Fraction = Fraction(1, 8);

/// What the sender did in one round: from one transmission until it learned that this had arrived.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Flight {
    /// The offset at which its new data ends.
    pub end: i64,
    /// Its new data, without retransmissions.
    pub bytes: u64,
    /// The receive window that the sender knew of as the flight ended.
    pub window: Option<u64>,
    /// The largest receive window that the sender had known of by then.
    pub max_window: u64,
    /// One of its segments was short and ended exactly at the window's right edge.
    pub was_cut_by_window: bool,
    /// Its last segment was short and had PSH, so it ended a write. A sender with more to send would have filled it.
    pub ends_with_short_write: bool,
    /// At least one of its segments was short and had PSH.
    pub has_short_write: bool,
    /// It is the first flight of a response.
    pub begins_response: bool,
    /// It is the last flight of a response.
    pub ends_response: bool,
    pub has_retransmission: bool,
    /// The segments that were or may have been lost, from the start of the transfer to the end of this flight.
    pub losses_so_far: u64,
    /// The ACKs that reported ECN marks, from the start of the transfer to the end of this flight.
    pub congestion_signals_so_far: u32,
}

impl Flight {
    /// Whether it filled the receive window, or left less of it than a sender would bother to use.
    pub(crate) fn filled_window(&self, mss: u32) -> bool {
        let is_nearly_full =
            |window: u64| self.bytes + UNUSED_WINDOW.of_count(window).max(mss.into()) > window;
        self.was_cut_by_window || self.window.is_some_and(is_nearly_full)
    }

    /// Whether it filled a window that had shrunk because the receiving application fell behind.
    pub(crate) fn filled_backlogged_window(&self, mss: u32) -> bool {
        self.filled_window(mss) && self.window.is_none_or(|window| is_backlogged(window, self.max_window))
    }

    /// Whether the sending application ran out of data, other than at the end of a response.
    ///
    /// Short pushed segments show that. An application whose writes are whole numbers of segments goes unnoticed.
    pub(crate) fn was_app_limited(&self, previous: &Flight) -> bool {
        let began_by_waiting = previous.ends_with_short_write && !self.begins_response;
        let ran_out = self.has_short_write && !self.ends_response;
        // A segment that the window has cut leaves a short remainder, which says nothing of the application.
        let is_cut_nearby = self.was_cut_by_window || previous.was_cut_by_window;
        (began_by_waiting || ran_out) && !is_cut_nearby
    }
}

/// A flight, and how the receiver acknowledged it.
///
/// Its time runs from the last ACK of the previous round to its own last ACK, and is split into three parts.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Round {
    pub flight: Flight,
    /// The bytes that its ACKs showed to have arrived. One ACK may cover the ends of two flights.
    pub delivered_bytes: u64,
    /// The time in which data was arriving.
    pub flowing_time: TimeDelta,
    /// The time in which the receive window was closed.
    pub zero_window_time: TimeDelta,
    /// The time in which nothing arrived for longer than a round trip explains.
    pub stalled_time: TimeDelta,
    pub min_rtt: Option<TimeDelta>,
    pub rtt_samples: u32,
}

impl Round {
    #[inline]
    pub(crate) fn on_rtt_sample(&mut self, rtt: TimeDelta) {
        self.min_rtt = Some(self.min_rtt.map_or(rtt, |min| min.min(rtt)));
        self.rtt_samples = self.rtt_samples.saturating_add(1);
    }

    #[inline]
    pub(crate) fn total_time(&self) -> TimeDelta {
        self.flowing_time + self.stalled_time + self.zero_window_time
    }

    /// The rate at which data arrived while it was flowing.
    pub(crate) fn delivery_bps(&self) -> f64 {
        self.flowing_time.bits_per_sec(self.delivered_bytes).unwrap_or(0.0)
    }

    /// Whether every packet waited behind several others, for longer than jitter would explain.
    ///
    /// A change to a longer route looks the same.
    pub(crate) fn had_standing_queue(&self, base_rtt: TimeDelta, mss: u32) -> bool {
        let Some(min_rtt) = self.min_rtt else { return false };
        // The first flight of a response finds the queue as other traffic left it. A backlogged receiver delays its
        // ACKs.
        let are_rtts_telling = self.rtt_samples >= MIN_RTT_SAMPLES
            && !self.flight.begins_response
            && !self.flight.filled_backlogged_window(mss);
        let queueing_delay = min_rtt - base_rtt;
        let queued_bytes = queueing_delay.as_secs() * self.delivery_bps() / f64::from(u8::BITS);
        are_rtts_telling
            && queueing_delay > JITTER.of(base_rtt)
            && queued_bytes >= STANDING_QUEUE_SEGMENTS * f64::from(mss)
    }
}
