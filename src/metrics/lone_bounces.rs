//! Counts the ICMP errors about packets that belong to no flow of the capture: pings, other protocols without ports,
//! and packets that were not captured.

use std::net::IpAddr;

use foldhash::HashMap;

use crate::base::units::{Period, TimeDelta};
use crate::flow::{Bounce, BounceReason, EventCount};

/// Errors about further targets are ignored, which bounds memory during a scan.
const MAX_TARGETS: usize = 4096;

/// The packet that an ICMP error quotes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct QuotedPacket {
    pub src: IpAddr,
    pub dst: IpAddr,
    pub ip_protocol: u8,
    /// The source port and the destination port, for TCP and UDP.
    pub ports: Option<[u16; 2]>,
}

/// The errors of one kind about the packets from one host to one target.
#[derive(Clone, Debug)]
pub(crate) struct LoneBounces {
    /// The packet that the first error quotes.
    pub packet: QuotedPacket,
    pub first: Bounce,
    pub errors: EventCount,
    pub period: Period,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    src: IpAddr,
    dst: IpAddr,
    ip_protocol: u8,
    dst_port: Option<u16>,
    reason: BounceReason,
}

/// The errors so far.
#[derive(Clone, Default)]
pub(crate) struct LoneBounceCounter(HashMap<Key, LoneBounces>);

impl LoneBounceCounter {
    /// Counts an error, which came `since_start` after the capture's first frame.
    pub(crate) fn add(&mut self, packet: QuotedPacket, bounce: Bounce, since_start: TimeDelta) {
        let QuotedPacket { src, dst, ip_protocol, ports } = packet;
        let key = Key { src, dst, ip_protocol, dst_port: ports.map(|[_, port]| port), reason: bounce.reason };
        if self.0.len() >= MAX_TARGETS && !self.0.contains_key(&key) {
            return;
        }
        let period = Period::lasting(since_start, TimeDelta::ZERO);
        let new = || LoneBounces { packet, first: bounce, errors: EventCount::default(), period };
        let bounces = self.0.entry(key).or_insert_with(new);
        bounces.errors.add(1, [bounce.at.frame]);
        bounces.period = bounces.period.joined(period);
    }

    /// What has been counted, in order of first frame.
    pub(crate) fn into_list(self) -> Vec<LoneBounces> {
        let mut list: Vec<_> = self.0.into_values().collect();
        list.sort_unstable_by_key(|bounces| bounces.first.at.frame);
        list
    }
}
