//! Detects a path MTU black hole: a path that silently drops large packets and passes small ones (RFC 2923).
//!
//! Before the black hole, a large segment is seen again and again. Beyond it no large segment is ever seen, and there
//! is only a large hole that stays open or is filled in small pieces.
//!
//! An outage that begins just as the first large segment is sent looks the same from the sender's side.

use serde::{Deserialize, Serialize};

use super::SenderContext;
use super::holes::{Hole, Holes};
use crate::base::units::{FrameNo, TimeDelta, Timestamp};
use crate::flow::TimeSpan;
use crate::tcp::mss::MIN_MSS;
use crate::tcp::scoreboard::Scoreboard;
use crate::tcp::segment::Segment;

/// Tunnels leave room for a payload this large: IPv6's minimum MTU of 1,280 bytes, less headers and options.
const SAFE_PAYLOAD_BYTES: u32 = 1200;
/// A sender that probes for the MTU cuts its segments by more than this, which is the most that TCP options take.
const MIN_CUT_BYTES: u32 = 40;
/// A hole that outlasts this is no ordinary loss: a sender with a timeout of 200 ms has retransmitted it twice.
const TWO_TIMEOUTS: TimeDelta = TimeDelta::secs(1);
/// One timeout is ordinary loss, so it takes the first transmission and two retransmissions.
const MIN_TRANSMISSIONS: usize = 3;
/// A hole that only a bare ACK or a FIN reveals must hold this many full segments. One may just have been lost.
const MIN_SEGMENTS_IN_UNSEEN_FLIGHT: i64 = 2;
/// The frames that are kept as evidence.
const MAX_FRAMES: usize = 8;

/// A large segment that does not get through, on a connection that has never had one so large acknowledged.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct BlackHole {
    /// The payload bytes of the segment.
    pub len: u32,
    /// The segment's transmissions or, if they were not seen, the frames that revealed and filled the gap.
    pub frames: Vec<FrameNo>,
    /// The segment was seen, so the capture point lies before the black hole.
    pub was_seen: bool,
    /// When the stream was stuck.
    pub stuck: TimeSpan,
    /// The smaller payload with which the same data got through, if it did.
    pub passed_len: Option<u32>,
    /// The segment's offset.
    start: i64,
}

/// A hole that a segment without data revealed, because nothing of the flight in it was seen.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct UnseenFlight {
    start: i64,
    /// The sender's last packet before it.
    sent_after: Timestamp,
}

/// Follows the first large segment of a direction that gets stuck.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct BlackHoleDetector {
    candidate: Option<BlackHole>,
    unseen_flight: Option<UnseenFlight>,
}

impl BlackHoleDetector {
    /// Notes that `segment` was retransmitted on a timeout. Its `original` frame passed at `original_time`.
    pub(crate) fn on_timeout(
        &mut self,
        segment: &Segment,
        original: Option<FrameNo>,
        original_time: Timestamp,
        scoreboard: &Scoreboard,
        mss: u32,
    ) {
        // An offloaded frame is as large on the wire as one of its segments.
        let wire_len = segment.data_len.min(mss);
        let at = segment.at;
        if let Some(candidate) = &mut self.candidate {
            if candidate.was_seen && candidate.start == segment.start {
                candidate.stuck = TimeSpan::new(candidate.stuck.first, at.time);
                candidate.passed_len = (wire_len + MIN_CUT_BYTES < candidate.len).then_some(wire_len);
                if candidate.frames.len() < MAX_FRAMES {
                    candidate.frames.push(at.frame);
                }
            }
            return;
        }
        let Some(original) = original else { return };
        // A retransmission may join small writes, which were lost although they were small.
        let len = wire_len.min(scoreboard.first_sent_len_at(segment.start).unwrap_or(0));
        let is_large = len > SAFE_PAYLOAD_BYTES || (len == mss && len > MIN_MSS + MIN_CUT_BYTES);
        if is_large && len > scoreboard.largest_acked_len() {
            self.candidate = Some(BlackHole {
                len,
                frames: vec![original, at.frame],
                was_seen: true,
                stuck: TimeSpan::new(original_time, at.time),
                passed_len: None,
                start: segment.start,
            });
        }
    }

    /// Notes that `segment` has revealed a hole that begins at `start`.
    pub(crate) fn on_hole(&mut self, segment: &Segment, start: i64, context: &SenderContext) {
        let Some(pause) = segment.since_previous else { return };
        let previous_time = segment.at.time - pause;
        if segment.data_len == 0 {
            self.unseen_flight = Some(UnseenFlight { start, sent_after: previous_time });
            return;
        }
        // When a whole flight is stuck, the first data to be seen is already a retransmission that was cut down. The
        // next is new data, which lies a whole number of full segments further on.
        let flight_start = start - i64::from(context.last_new_len);
        let flight_len = segment.start - flight_start;
        let mss = i64::from(context.mss);
        let follows_flight = flight_len % mss == 0 && flight_len / mss >= MIN_SEGMENTS_IN_UNSEEN_FLIGHT;
        if self.candidate.is_none()
            && follows_flight
            && segment.data_len == context.last_new_len
            && is_cut_down(segment, context)
            && let Some(request) = segment.peer_last_data
            && previous_time - request > TWO_TIMEOUTS
        {
            self.candidate = Some(BlackHole {
                len: context.mss,
                frames: vec![segment.at.frame],
                was_seen: false,
                stuck: TimeSpan::new(request, previous_time),
                passed_len: Some(segment.data_len),
                start: flight_start,
            });
        }
    }

    /// Notes that `segment` fills part of `hole`. A sender that suspects a black hole cuts its segments down (RFC 4821).
    pub(crate) fn on_hole_filled(&mut self, segment: &Segment, hole: &Hole, context: &SenderContext) {
        let revealed = hole.revealed_by.at;
        let len = segment.data_len;
        let mss = context.mss;
        let held_full_segment =
            segment.start == hole.original_start && hole.end - segment.start >= mss.into();
        let is_late = segment.at.time - revealed.time > TWO_TIMEOUTS;
        if self.candidate.is_none() && held_full_segment && is_cut_down(segment, context) && is_late {
            self.candidate = Some(BlackHole {
                len: mss,
                frames: vec![revealed.frame, segment.at.frame],
                was_seen: false,
                stuck: TimeSpan::new(revealed.time, segment.at.time),
                passed_len: Some(len),
                start: segment.start,
            });
        }
    }

    /// When the stream was stuck in a black hole that lies before the capture point.
    pub(crate) fn stuck_out_of_sight(&self) -> Option<TimeSpan> {
        self.candidate.as_ref().filter(|candidate| !candidate.was_seen).map(|candidate| candidate.stuck)
    }

    /// The large segment that was followed, if it never arrived or arrived only when cut down.
    pub(crate) fn followed_segment(&self, scoreboard: &Scoreboard) -> Option<BlackHole> {
        let candidate = self.candidate.as_ref()?;
        if !candidate.was_seen {
            return Some(candidate.clone());
        }
        let has_arrived = scoreboard.snd_una()? > candidate.start;
        if candidate.frames.len() < MIN_TRANSMISSIONS {
            return None;
        }
        if has_arrived {
            return candidate.passed_len.is_some().then(|| candidate.clone());
        }
        let has_large_one_arrived = scoreboard.largest_acked_len() >= candidate.len;
        (!has_large_one_arrived).then(|| BlackHole { passed_len: None, ..candidate.clone() })
    }

    /// The hole that the receiver is still waiting for at `now`, if it held a full segment of `mss` bytes.
    ///
    /// The caller has checked that only smaller ones were seen.
    pub(crate) fn open_hole(
        &self,
        holes: &Holes,
        scoreboard: &Scoreboard,
        last_ack: Option<Timestamp>,
        mss: u32,
        now: Timestamp,
    ) -> Option<BlackHole> {
        let start = scoreboard.snd_una()?;
        let hole = holes.starting_at(start)?;
        let revealed = hole.revealed_by.at;
        let full_segments = (hole.end - start) / i64::from(mss);
        let since = match self.unseen_flight {
            Some(flight) if flight.start == start && full_segments >= MIN_SEGMENTS_IN_UNSEEN_FLIGHT => {
                flight.sent_after
            }
            _ => revealed.time,
        };
        // Without an ACK since then, the data may have arrived and only be missing from the capture.
        let is_still_missing = last_ack > Some(since);
        let is_stuck = full_segments > 0 && is_still_missing && now - since > TWO_TIMEOUTS;
        is_stuck.then(|| BlackHole {
            len: mss,
            frames: vec![revealed.frame],
            was_seen: false,
            stuck: TimeSpan::new(since, now),
            passed_len: None,
            start,
        })
    }
}

/// Whether `segment` was cut to less than the MSS, in a stream of which no full segment has been seen.
fn is_cut_down(segment: &Segment, context: &SenderContext) -> bool {
    // A short segment with PSH is just the end of a write.
    let is_short =
        !segment.is_pushed && segment.data_len >= MIN_MSS && segment.data_len + MIN_CUT_BYTES < context.mss;
    is_short && context.largest_len < context.mss
}
