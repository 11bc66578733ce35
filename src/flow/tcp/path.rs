//! The round trip, as two legs: from the capture point to each host and back.
//!
//! Data-to-ACK time measures the leg toward the receiver. The leg toward the sender is measured by the
//! handshake, by data in the other direction, or by the time that the sender takes to echo the timestamp of an
//! ACK. Their sum is the path's round trip wherever the capture was taken.

use std::collections::VecDeque;

use crate::decode::tcp::Stamps;
use crate::flow::{Pair, Side};
use crate::units::{Span, Timestamp};

/// Four seconds of a timestamp clock that ticks each millisecond.
const MAX_UNECHOED: usize = 4096;

#[derive(Clone, Debug, Default)]
struct Leg {
    min: Option<Span>,
    /// The latest echo time that held no idle time, and when it was taken.
    recent: Option<(Span, Timestamp)>,
    /// The first sighting of each timestamp on its way to this leg's host in a bare ACK.
    unechoed: VecDeque<(u32, Timestamp)>,
    last_value: Option<u32>,
    /// The first timestamp that this leg's host sent, and when.
    clock_start: Option<(u32, Timestamp)>,
}

#[derive(Clone, Debug, Default)]
pub struct Path {
    /// By the host at the far end.
    legs: Pair<Leg>,
    /// RFC 6298's SRTT.
    smoothed: Option<Span>,
}

impl Path {
    #[inline]
    pub fn note_leg(&mut self, host: Side, sample: Span) {
        let leg = &mut self.legs[host];
        leg.min = Some(leg.min.map_or(sample, |min| min.min(sample)));
    }

    /// The least time that the leg to `host` has taken.
    pub fn leg(&self, host: Side) -> Option<Span> {
        self.legs[host].min
    }

    /// The leg to `host` with whatever queue it has now.
    #[inline]
    pub fn leg_now(&self, host: Side, now: Timestamp) -> Option<Span> {
        let leg = &self.legs[host];
        leg.recent.filter(|&(sample, taken)| now - taken <= sample).map(|(sample, _)| sample).or(leg.min)
    }

    /// The best guess at the round trip, which may be of one leg alone.
    #[inline]
    pub fn rtt(&self) -> Option<Span> {
        self.smoothed.or(self.legs[Side::First].min.max(self.legs[Side::Second].min))
    }

    /// The round trip with empty queues, or as much of it as is known.
    pub fn base_rtt(&self) -> Option<Span> {
        self.legs.0.iter().filter_map(|leg| leg.min).reduce(|a, b| a + b)
    }

    pub fn smoothed(&self) -> Option<Span> {
        self.smoothed
    }

    /// How long a tick of `host`'s timestamp clock lasts at most, given that it reads `value` now.
    pub fn tick(&self, host: Side, value: u32, now: Timestamp) -> Option<Span> {
        let (first, since) = self.legs[host].clock_start?;
        Some(i64::from(value.wrapping_sub(first)) - 1)
            .filter(|&ticks| ticks > 0)
            .map(|ticks| (now - since) / ticks)
    }

    /// RFC 6298 section 2.
    #[inline]
    pub fn note_round_trip(&mut self, sample: Span) {
        self.smoothed = Some(self.smoothed.map_or(sample, |srtt| srtt + (sample - srtt) / 8));
    }

    /// `was_busy`: the sender's last segment was full, so it probably had more waiting for an ACK.
    #[inline]
    pub fn note_stamps(
        &mut self,
        from: Side,
        stamps: Stamps,
        is_bare_ack: bool,
        was_busy: bool,
        now: Timestamp,
    ) {
        let (own, toward_peer) = self.legs.split(from);
        own.clock_start.get_or_insert((stamps.value, now));
        let is_newer = |value: u32, than: u32| value.wrapping_sub(than) as i32 > 0;
        match toward_peer.last_value {
            Some(last) if !is_newer(stamps.value, last) => {}
            last => {
                toward_peer.last_value = Some(stamps.value);
                // The first value may have been in use before the capture began.
                if is_bare_ack && last.is_some() && toward_peer.unechoed.len() < MAX_UNECHOED {
                    toward_peer.unechoed.push_back((stamps.value, now));
                }
            }
        }

        while let Some((value, sent)) = own.unechoed.pop_front_if(|(value, _)| !is_newer(*value, stamps.echo))
        {
            let sample = now - sent;
            if value != stamps.echo || sample < Span::ZERO {
                continue;
            }
            // The host may have idled before it sent the echo, but only until the next timestamp reached it.
            let idle_at_most = own.unechoed.front().map(|&(_, next)| next - sent);
            if idle_at_most.is_some_and(|idle| idle <= sample / if was_busy { 3 } else { 32 }) {
                own.recent = Some((sample, now));
                own.min = Some(own.min.map_or(sample, |min| min.min(sample)));
            } else if own.min.is_some_and(|min| sample < min)
                || (own.min.is_none() && sample < Span::millis(1))
            {
                own.min = Some(sample);
            } else if let Some(recent) = own.recent.as_mut().filter(|(recent, _)| sample < *recent) {
                *recent = (sample, now);
            }
        }
    }
}
