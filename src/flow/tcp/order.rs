//! The order in which packets left their sender, from IP ids and TCP timestamps.

use std::cmp::Ordering;

use crate::decode::tcp::Stamps;

/// What a packet shows of when it was sent.
#[derive(Clone, Copy, Debug)]
pub struct Postmark {
    pub ip_id: u16,
    pub stamps: Option<Stamps>,
}

/// A step this small happens by chance to one pair of random ids in 32.
const SMALL_STEP: i32 = 1024;
/// Steps that must be seen before a skipped id is trusted to mean a dropped packet.
const STEPS_TO_TRUST: u32 = 8;

#[derive(Clone, Copy, Debug, Default)]
pub struct IpIds {
    /// The id after the highest seen.
    expected: Option<u16>,
    pub small_steps: u32,
    wild_steps: u32,
    /// Skips that no loss could explain: the counter is shared with other traffic.
    stray_skips: u32,
    /// Its SYN-ACK had id 0, as Linux's has, so it counts each connection's packets apart.
    pub is_linux_server: bool,
}

impl IpIds {
    /// Gives how many ids were skipped; a negative number for a packet that was overtaken.
    #[inline]
    pub fn observe(&mut self, id: u16, wire_segments: u32) -> i32 {
        // Linux sends SYN-ACKs and resets with id 0, outside the connection's count.
        if id == 0 && self.expected != Some(0) {
            return 0;
        }
        let after = id.wrapping_add(wire_segments.max(1) as u16);
        let Some(expected) = self.expected else {
            self.expected = Some(after);
            return 0;
        };
        let skipped = i32::from(id.wrapping_sub(expected) as i16);
        let is_small = skipped.abs() < SMALL_STEP && after != expected;
        *(if is_small { &mut self.small_steps } else { &mut self.wild_steps }) += 1;
        if skipped >= 0 || !is_small {
            self.expected = Some(after);
        }
        skipped
    }

    pub fn note_stray_skip(&mut self) {
        self.stray_skips += 1;
    }

    pub fn are_rising(&self) -> bool {
        self.small_steps > self.wild_steps.saturating_mul(4)
    }

    /// Whether the sender numbers this connection's packets one by one, as Linux does.
    pub fn count_packets(&self) -> bool {
        (self.is_linux_server || self.small_steps >= STEPS_TO_TRUST)
            && self.are_rising()
            && self.stray_skips <= self.small_steps / 200
    }

    /// `Greater` if `a` was sent after `b`; `None` when nothing tells.
    pub fn order(&self, a: Postmark, b: Postmark) -> Option<Ordering> {
        let clock = |a: u32, b: u32| Some((a.wrapping_sub(b) as i32).cmp(&0)).filter(|order| order.is_ne());
        let stamps = a.stamps.zip(b.stamps);
        let by_id = || {
            let usable = self.are_rising() && a.ip_id != b.ip_id && a.ip_id != 0 && b.ip_id != 0;
            usable.then(|| (a.ip_id.wrapping_sub(b.ip_id) as i16).cmp(&0))
        };
        stamps
            .and_then(|(a, b)| clock(a.value, b.value))
            .or_else(by_id)
            .or_else(|| stamps.and_then(|(a, b)| clock(a.echo, b.echo)))
    }
}
