//! An upper bound on the drops that a sender's long pauses could be hiding.
//!
//! When the last segment of a flight is dropped before the capture point, it leaves no hole, and its retransmission
//! looks like new data that came one timeout late. So does data that the application wrote late. A pause therefore
//! never counts as a loss. But several pauses in an otherwise busy flow, on a path that is known to drop, make the
//! count of losses unknown.

use serde::{Deserialize, Serialize};

use super::cause::MIN_RTO;
use crate::base::units::TimeDelta;
use crate::tcp::segment::Segment;
use crate::tcp::send_order::IpIds;

/// Long pauses stand out if there are at least this many flights for each. Otherwise they are the application's rhythm.
const MIN_FLIGHTS_PER_LONG_PAUSE: u32 = 4;
/// Segments that are closer together than this belong to one flight, on any path.
const MIN_FLIGHT_GAP: TimeDelta = TimeDelta::millis(1);
/// The timer doubles at each try (RFC 6298 section 5.5), so `n` drops in a row take `2^n - 1` timeouts. A pause with
/// room for more drops than this is as likely to be idle time.
const MAX_DROPS_PER_PAUSE: u32 = 3;

/// Counts the long pauses of one direction, and the drops that would fit in them.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(in crate::tcp) struct TailLossBound {
    flights: u32,
    long_pauses: u32,
    /// The drops that the long pauses have room for.
    drops: u32,
}

impl TailLossBound {
    /// Notes data that the capture had not seen. `pause` is the time since either side last sent data.
    ///
    /// `follows_loss` means that one drop before this segment has been counted already.
    #[inline]
    pub(crate) fn on_new_data(
        &mut self,
        segment: &Segment,
        pause: TimeDelta,
        follows_loss: bool,
        ip_ids: &IpIds,
    ) {
        if pause >= MIN_FLIGHT_GAP || segment.since_previous >= Some(MIN_FLIGHT_GAP) {
            self.flights = self.flights.saturating_add(1);
        }
        if pause < MIN_RTO {
            return;
        }
        let drops = drops_that_fit(segment, pause, follows_loss, ip_ids);
        if drops > 0 {
            self.long_pauses = self.long_pauses.saturating_add(1);
            self.drops = self.drops.saturating_add(drops);
        }
    }

    /// How many drops the long pauses may hide; 0 if such pauses are usual for this flow.
    pub(crate) fn possible_drops(&self) -> u32 {
        let are_pauses_rare = self.long_pauses.saturating_mul(MIN_FLIGHTS_PER_LONG_PAUSE) <= self.flights;
        if are_pauses_rare { self.drops } else { 0 }
    }
}

/// How many uncounted drops in a row could have happened in the `pause` before `segment`.
fn drops_that_fit(segment: &Segment, pause: TimeDelta, follows_loss: bool, ip_ids: &IpIds) -> u32 {
    // Nothing is dropped before a capture point that is at the sender.
    if segment.path.is_beside(segment.from) || segment.path.is_on_same_link(segment.from) {
        return 0;
    }
    let rto = MIN_RTO + segment.path.base_rtt().unwrap_or_default();
    // Only Linux's timer is known to start this low. RFC 6298 asks for a second.
    let max_drops = if ip_ids.is_linux() { MAX_DROPS_PER_PAUSE } else { 1 };
    let time_for = |drops: u32| rto * (2_i64.pow(drops) - 1);
    let by_time = (1..=max_drops).rfind(|&drops| pause >= time_for(drops)).unwrap_or(0);
    let uncounted = by_time.saturating_sub(follows_loss.into());

    let has_usable_id = ip_ids.are_rising() && segment.order.ip_id != 0;
    if uncounted == 0 || !has_usable_id {
        return uncounted;
    }
    // Per-connection ids have counted any drops exactly.
    if ip_ids.are_per_connection() && segment.skipped_ids_are_data {
        return 0;
    }
    // Even with a shared counter, no more packets are missing than ids were skipped.
    u32::try_from(segment.skipped_ids).unwrap_or(0).min(MAX_DROPS_PER_PAUSE)
}
