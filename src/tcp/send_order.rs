//! The order in which packets left their sender, from IP ids and TCP timestamps.

use std::cmp::Ordering;

use crate::decode::tcp::Timestamps;

/// A step this small happens by chance to one pair of random ids in 32.
const SMALL_STEP: i32 = 1024;
/// Ids rise if small steps outnumber the others by this much, which random ids all but never do.
const SMALL_STEPS_PER_WILD: u32 = 4;
/// A counter of the connection's own may show a skip that nothing explains this rarely: a lost window update, say.
const STEPS_PER_STRAY_SKIP: u32 = 200;

/// What a packet shows of when it was sent.
#[derive(Clone, Copy, Debug)]
pub(super) struct SendOrder {
    pub ip_id: u16,
    pub timestamps: Option<Timestamps>,
}

/// How one direction numbers its packets.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct IpIds {
    /// The id after the highest seen.
    expected: Option<u16>,
    /// The id of the last packet, whatever its order.
    last: u16,
    small_steps: u32,
    /// Those of them that skipped nothing.
    unit_steps: u32,
    wild_steps: u32,
    stray_skips: u32,
    is_own_counter: bool,
    is_linux: bool,
}

impl IpIds {
    /// How far `id` is ahead of the last packet's, which is how many segments a card cut that one into, or more.
    pub fn step_to(&self, id: u16) -> Option<u32> {
        let step = id.wrapping_sub(self.last);
        (self.expected.is_some() && (1..SMALL_STEP as u16).contains(&step)).then_some(step.into())
    }

    /// Gives how many ids were skipped; a negative number for a packet that was overtaken.
    #[inline]
    pub fn on_packet(&mut self, id: u16, wire_segments: u32) -> i32 {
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
        let is_small = skipped.abs() < SMALL_STEP && next != expected;
        if is_small {
            self.small_steps = self.small_steps.saturating_add(1);
            self.unit_steps = self.unit_steps.saturating_add((skipped == 0).into());
        } else {
            self.wild_steps = self.wild_steps.saturating_add(1);
        }
        if skipped >= 0 || !is_small {
            self.expected = Some(next);
        }
        skipped
    }

    /// Something other than a skip has shown that the sender counts this connection's packets apart.
    pub fn on_own_counter(&mut self) {
        self.is_own_counter = true;
    }

    /// The sender's SYN or SYN-ACK was Linux's, which counts each connection's packets apart.
    pub fn on_linux(&mut self) {
        self.is_linux = true;
        self.is_own_counter = true;
    }

    pub fn is_linux(&self) -> bool {
        self.is_linux
    }

    /// Ids were skipped where no loss could explain it.
    pub fn on_stray_skip(&mut self) {
        self.stray_skips = self.stray_skips.saturating_add(1);
    }

    pub fn are_rising(&self) -> bool {
        self.small_steps > self.wild_steps.saturating_mul(SMALL_STEPS_PER_WILD)
    }

    /// Whether each id stands for one packet of this connection, as with Linux. A counter that skips at most steps is
    /// shared or steps by two, since no connection survives so much loss.
    pub fn count_packets(&self) -> bool {
        self.is_own_counter
            && self.are_rising()
            && self.unit_steps >= self.small_steps.div_ceil(3)
            && self.stray_skips <= self.small_steps / STEPS_PER_STRAY_SKIP
    }

    /// The packets whose ids have been followed.
    pub fn steps(&self) -> u32 {
        self.small_steps
    }

    /// `Greater` if `a` was sent after `b`; `None` when nothing tells.
    pub fn order(&self, a: SendOrder, b: SendOrder) -> Option<Ordering> {
        let timestamps = a.timestamps.zip(b.timestamps);
        if let Some(order) = timestamps.and_then(|(a, b)| clock_order(a.value, b.value)) {
            return Some(order);
        }
        if self.are_rising() && a.ip_id != b.ip_id && a.ip_id != 0 && b.ip_id != 0 {
            return Some((a.ip_id.wrapping_sub(b.ip_id) as i16).cmp(&0));
        }
        timestamps.and_then(|(a, b)| clock_order(a.echo, b.echo))
    }
}

/// Two readings of a timestamp clock, which wraps; `None` within one tick.
fn clock_order(a: u32, b: u32) -> Option<Ordering> {
    (a != b).then(|| (a.wrapping_sub(b) as i32).cmp(&0))
}

/// Whether timestamp `value` was taken after `than` (RFC 7323 section 5.2).
#[inline]
pub(super) fn is_newer(value: u32, than: u32) -> bool {
    value.wrapping_sub(than) as i32 > 0
}
