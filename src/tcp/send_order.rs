//! Works out the order in which packets left their sender, from IP ids and TCP timestamps.
//!
//! Some hosts keep an id counter for each connection, as Linux does, so that a skipped id is a missing packet. Others
//! share one counter among connections, which shows only order. Random ids, and IPv6's lack of any, show nothing.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use crate::base::units::Moment;
use crate::decode::tcp::Timestamps;

/// Two ids closer than this look like steps of a counter. One pair of random ids in 32 is as close.
const MAX_SMALL_STEP: u16 = 1024;
/// Ids are rising if there are more than this many small steps for each large one, which random ids never reach.
const SMALL_STEPS_PER_LARGE: u32 = 4;
/// A per-connection counter steps by exactly one at least once in this many steps. No connection survives the loss
/// that would explain fewer, so such a counter is shared or steps by two.
const STEPS_PER_UNIT_STEP: u32 = 3;
/// A per-connection counter may show one unexplained skip in this many steps, such as a lost window update.
const STEPS_PER_UNEXPLAINED_SKIP: u32 = 200;

/// The header fields of a packet that show when it was sent.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct SendOrder {
    /// The IPv4 identification field; 0 if there is none.
    pub ip_id: u16,
    pub timestamps: Option<Timestamps>,
}

/// When a packet passed the capture point, and what it shows of when it was sent.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct SendStamp {
    pub at: Moment,
    pub order: SendOrder,
}

/// Learns how one direction numbers its packets.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct IpIds {
    /// The id after the highest seen.
    expected: Option<u16>,
    /// The id of the last packet, even if that was overtaken.
    last: u16,
    small_steps: u32,
    /// The small steps that skipped no id.
    unit_steps: u32,
    /// The steps that were not small, and ids that repeated.
    large_steps: u32,
    unexplained_skips: u32,
    /// Something has suggested a counter for this connection alone. [`IpIds::are_per_connection`] checks it.
    may_be_per_connection: bool,
    is_linux: bool,
}

impl IpIds {
    /// How far `id` is ahead of the last packet's, if that is a small step.
    ///
    /// The network card cut the last packet into at most that many segments.
    pub(crate) fn step_to(&self, id: u16) -> Option<u32> {
        let step = id.wrapping_sub(self.last);
        (self.expected.is_some() && (1..MAX_SMALL_STEP).contains(&step)).then_some(step.into())
    }

    /// Records a packet's id. Returns how many ids it skipped, or a negative number if it was overtaken.
    ///
    /// The packet uses up one id for each of its `wire_segments`.
    #[inline]
    pub(crate) fn on_packet(&mut self, id: u16, wire_segments: u32) -> i32 {
        // Linux sends SYN-ACKs and resets with id 0, outside the connection's count.
        if id == 0 && self.expected != Some(0) {
            return 0;
        }
        self.last = id;
        let next = id.wrapping_add(wire_segments.max(1) as u16);
        let Some(expected) = self.expected else {
            self.expected = Some(next);
            return 0;
        };
        let skipped = i32::from(id.wrapping_sub(expected) as i16);
        let is_repeated = next == expected;
        let is_small = skipped.abs() < i32::from(MAX_SMALL_STEP) && !is_repeated;
        if is_small {
            self.small_steps = self.small_steps.saturating_add(1);
            self.unit_steps = self.unit_steps.saturating_add((skipped == 0).into());
        } else {
            self.large_steps = self.large_steps.saturating_add(1);
        }
        let was_overtaken = is_small && skipped < 0;
        if !was_overtaken {
            self.expected = Some(next);
        }
        skipped
    }

    /// Notes evidence that the sender has a counter for this connection alone.
    pub(crate) fn mark_per_connection(&mut self) {
        self.may_be_per_connection = true;
    }

    /// Notes that the sender's SYN or SYN-ACK looked like Linux's. Linux has a counter for each connection.
    pub(crate) fn mark_linux(&mut self) {
        self.is_linux = true;
        self.may_be_per_connection = true;
    }

    pub(crate) fn is_linux(&self) -> bool {
        self.is_linux
    }

    /// Notes skipped ids that no loss could explain, which count against a per-connection counter.
    pub(crate) fn on_unexplained_skip(&mut self) {
        self.unexplained_skips = self.unexplained_skips.saturating_add(1);
    }

    /// Whether the ids come from a counter, shared or not, and so show the order of packets.
    pub(crate) fn are_rising(&self) -> bool {
        self.small_steps > self.large_steps.saturating_mul(SMALL_STEPS_PER_LARGE)
    }

    /// Whether each id stands for one packet of this connection, so that a skipped id is a missing packet.
    pub(crate) fn are_per_connection(&self) -> bool {
        self.may_be_per_connection
            && self.are_rising()
            && self.unit_steps >= self.small_steps.div_ceil(STEPS_PER_UNIT_STEP)
            && self.unexplained_skips <= self.small_steps / STEPS_PER_UNEXPLAINED_SKIP
    }

    /// How many packets have had an id close to that of the packet before.
    pub(crate) fn small_steps(&self) -> u32 {
        self.small_steps
    }

    /// Returns `Greater` if `a` was sent after `b`, `Less` if before, and `None` if nothing tells.
    ///
    /// The timestamp value decides, then a rising IP id, then the timestamp echo.
    pub(crate) fn compare(&self, a: SendOrder, b: SendOrder) -> Option<Ordering> {
        let timestamps = a.timestamps.zip(b.timestamps);
        if let Some((a, b)) = timestamps
            && let Some(order) = compare_timestamps(a.value, b.value)
        {
            return Some(order);
        }
        if self.are_rising() && a.ip_id != b.ip_id && a.ip_id != 0 && b.ip_id != 0 {
            let difference = a.ip_id.wrapping_sub(b.ip_id) as i16;
            return Some(difference.cmp(&0));
        }
        let (a, b) = timestamps?;
        compare_timestamps(a.echo, b.echo)
    }
}

/// Compares two readings of a timestamp clock, which wraps; `None` if they fall in the same tick.
fn compare_timestamps(a: u32, b: u32) -> Option<Ordering> {
    (a != b).then(|| (a.wrapping_sub(b) as i32).cmp(&0))
}

/// Whether timestamp `value` was taken after `than` (RFC 7323 section 5.2).
#[inline]
pub(super) fn is_newer(value: u32, than: u32) -> bool {
    value.wrapping_sub(than) as i32 > 0
}
