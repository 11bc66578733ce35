//! Tells a retransmission from a segment that the network reordered or duplicated.
//!
//! All three start below `snd_max`. What differs is when the segment left its sender.

use super::SenderContext;
use super::cause::MIN_RTO;
use super::holes::FilledRange;
use crate::base::units::TimeDelta;
use crate::tcp::clock::USUAL_TIMESTAMP_TICK;
use crate::tcp::fraction::Fraction;
use crate::tcp::segment::Segment;
use crate::tcp::send_order::SendStamp;

/// With no RTT to go by, reordering is taken to be over in this time. Wireshark uses the same.
const DEFAULT_REORDER_WINDOW: TimeDelta = TimeDelta::millis(3);
/// A link holds a packet back for at most this long, as Wi-Fi does to retry it. A hole that fills sooner may have been
/// reordering, however short the path.
const MAX_REORDER_DELAY: TimeDelta = TimeDelta::millis(20);
/// A retransmission passes one RTT after its hole was seen. Jitter may shorten that to this much of the RTT.
const EARLIEST_RETRANSMISSION_OF_RTT: Fraction = Fraction(4, 5);
/// An identical packet within this much of the RTT came too soon for any ACK to have triggered it.
const DUPLICATE_WINDOW_OF_RTT: Fraction = Fraction(1, 2);
/// Two packets that left in one tick may pass the capture point this many ticks apart, because of jitter.
const TICK_WITH_JITTER: Fraction = Fraction(5, 4);

/// Whether `segment` repeats a packet because the network duplicated it.
///
/// Most senders give a retransmission a new IP id, and none retransmits within half a round trip. Either sign is
/// enough, unless the receiver has asked for this data. A sender that retransmits unasked with the same IP id, on a
/// very short timer, fools this.
pub(super) fn is_network_duplicate(segment: &Segment, context: &SenderContext) -> bool {
    let Some(since_twin) = segment.repeat_after else { return false };
    if since_twin >= MIN_RTO {
        return false;
    }
    let scoreboard = &*context.scoreboard;
    let would_have_new_id = context.ip_ids.are_rising() && segment.order.ip_id != 0;
    let window =
        segment.path.base_rtt().map_or(DEFAULT_REORDER_WINDOW, |rtt| DUPLICATE_WINDOW_OF_RTT.of(rtt));
    let is_too_soon = since_twin < window;
    let is_requested = scoreboard.snd_una() == Some(segment.start) && scoreboard.snd_fack() > segment.end;
    if is_requested { would_have_new_id && is_too_soon } else { would_have_new_id || is_too_soon }
}

/// The segment that follows `segment` in the stream and passed before it, if `segment`'s bytes are new to the capture.
///
/// That is the one that revealed the hole, or the capture's first if `segment` lies before the capture's view.
pub(super) fn successor(
    segment: &Segment,
    filled: &[FilledRange],
    context: &SenderContext,
) -> Option<SendStamp> {
    if let Some(part) = filled.first() {
        return Some(part.hole.revealed_by);
    }
    let is_before_view = segment.start < context.scoreboard.first_seen().unwrap_or(0);
    if is_before_view { context.first_data } else { None }
}

/// Whether `segment` is Wi-Fi's own retry of a frame whose first try the capture missed.
///
/// The receiving radio puts such frames back in order, so TCP notices nothing. A retransmission may be retried too, but
/// it needs a timeout or a receiver that has reported the hole.
pub(super) fn is_retry_of_missed_frame(
    segment: &Segment,
    successor: SendStamp,
    context: &SenderContext,
) -> bool {
    let scoreboard = &*context.scoreboard;
    let is_reported_missing =
        scoreboard.snd_una() < Some(segment.end) && scoreboard.snd_fack() > segment.start;
    segment.is_link_retry
        && !is_reported_missing
        && segment.at.time - successor.at.time < MIN_RTO
        && !context.ip_ids.compare(segment.order, successor.order).is_some_and(|order| order.is_gt())
}

/// When a late segment left its sender, relative to its successor in the stream.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SendTime {
    /// It is a first transmission that was overtaken.
    Before,
    /// It is a retransmission.
    After,
    /// It is a round trip late, but the round trip is so short that reordering could explain it.
    LikelyAfter,
    /// It is late, and the round trip is not known.
    Unknown,
}

/// Decides whether `segment` left its sender before or after `successor`.
///
/// Timestamps and IP ids decide if they can. Otherwise only the delay is left, and reordering by more than a round trip
/// passes for a retransmission.
pub(super) fn compare_send_times(
    segment: &Segment,
    successor: SendStamp,
    context: &SenderContext,
) -> SendTime {
    if let Some(order) = context.ip_ids.compare(segment.order, successor.order) {
        return if order.is_gt() { SendTime::After } else { SendTime::Before };
    }
    let delay = segment.at.time - successor.at.time;
    let whole_rtt = segment.path.whole_base_rtt();
    let min_rtt = whole_rtt.or(segment.path.base_rtt()).unwrap_or_default();
    if delay < EARLIEST_RETRANSMISSION_OF_RTT.of(min_rtt) {
        return SendTime::Before;
    }
    // With timestamps, the two left in the same tick. Both are first transmissions, unless a round trip fits in a tick.
    if segment.order.timestamps.is_some() && successor.order.timestamps.is_some() {
        let tick = TICK_WITH_JITTER.of(context.timestamp_tick.unwrap_or(USUAL_TIMESTAMP_TICK));
        return if whole_rtt.is_some() && delay < tick { SendTime::LikelyAfter } else { SendTime::Before };
    }
    if delay > MAX_REORDER_DELAY {
        SendTime::After
    } else if whole_rtt.is_some() {
        SendTime::LikelyAfter
    } else if delay > DEFAULT_REORDER_WINDOW {
        SendTime::Unknown
    } else {
        SendTime::Before
    }
}
