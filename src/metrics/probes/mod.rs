//! Follows ping and traceroute.
//!
//! A *probe* is an ICMP echo request, or any packet with a short TTL. Echo replies give a ping's round trips and
//! losses. The errors that routers send when a TTL runs out give a route's hops. This file matches answers with probes,
//! `stats` counts them, and `records` turns the counts into the report's records.

mod records;
mod stats;

use std::net::{IpAddr, SocketAddr};
use std::ops::RangeInclusive;

use foldhash::HashMap;

pub use self::records::{HopRecord, PingRecord, TraceRecord};
use self::stats::HostPairStats;
use crate::base::units::Moment;
use crate::decode::icmp::{Icmp, IcmpKind};
use crate::decode::reader::be32;
use crate::decode::{Ip, Packet, Proto, ip};
use crate::proto::Reply;

/// A TTL up to this is short. Traceroute stops at 30 hops by default, and no system starts from a TTL this low.
pub(crate) const MAX_PROBE_TTL: u8 = 31;
/// Traceroute sends to UDP port 33434, and to the next for each further probe: three at each of 30 hops.
pub(crate) const TRACEROUTE_PORTS: RangeInclusive<u16> = 33434..=33534;
/// Probes between further pairs of hosts are ignored, which bounds memory during a ping sweep.
const MAX_HOST_PAIRS: usize = 4096;
/// Probes are ignored while this many are unanswered, which bounds memory during a flood.
const MAX_PENDING: usize = 1 << 16;
/// Where an ICMP echo has its identifier and sequence number.
const ECHO_TAG_OFFSET: usize = 4;
/// Where a TCP or UDP header has its two ports.
const PORTS_OFFSET: usize = 0;

/// The host that sends probes, and the host that they are addressed to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct HostPair {
    client: IpAddr,
    target: IpAddr,
}

/// Identifies a probe by what both an answer and a router's quotation of it contain.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ProbeKey {
    hosts: HostPair,
    /// An echo's identifier and sequence number, or else the two ports.
    tag: u32,
}

impl ProbeKey {
    /// The key of the packet that has the header `ip`, which may be one that `packet` only quotes.
    fn of(packet: &Packet, ip: &Ip) -> Option<ProbeKey> {
        let is_icmp = matches!(ip.protocol, ip::ICMP | ip::ICMPV6);
        let tag = be32(packet.ip_payload(ip), if is_icmp { ECHO_TAG_OFFSET } else { PORTS_OFFSET })?;
        Some(ProbeKey { hosts: HostPair { client: ip.src, target: ip.dst }, tag })
    }

    fn echo_id(self) -> EchoId {
        EchoId { client: self.hosts.client, tag: self.tag }
    }

    /// The key of the echo request that an echo reply with this key answers.
    fn with_hosts_swapped(self) -> ProbeKey {
        ProbeKey { hosts: HostPair { client: self.hosts.target, target: self.hosts.client }, tag: self.tag }
    }

    /// The key of the TCP or UDP probe that a packet with this key answers.
    fn with_hosts_and_ports_swapped(self) -> ProbeKey {
        ProbeKey { tag: self.tag.rotate_left(u16::BITS), ..self.with_hosts_swapped() }
    }
}

/// A probe that has had no answer yet.
#[derive(Clone, Copy)]
struct PendingProbe {
    at: Moment,
    ttl: u8,
    is_echo: bool,
}

impl PendingProbe {
    fn has_short_ttl(&self) -> bool {
        self.ttl <= MAX_PROBE_TTL
    }
}

/// What came back for a probe.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Answer {
    /// An echo reply, or a TCP or UDP packet from the target.
    Reply,
    /// An ICMP "destination unreachable" of any kind, from the target or from a router on the way.
    Unreachable,
    TtlExpired,
}

/// An echo request's sender, with its identifier and sequence number. A reply has these whoever sends it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct EchoId {
    client: IpAddr,
    tag: u32,
}

/// Matches the probes of a capture with their answers.
#[derive(Clone, Default)]
pub(crate) struct ProbeTracker {
    stats: HashMap<HostPair, HostPairStats>,
    pending: HashMap<ProbeKey, PendingProbe>,
    /// Where the echo requests in `pending` went, for replies that come from another address than that.
    echo_targets: HashMap<EchoId, IpAddr>,
}

impl ProbeTracker {
    /// Whether any probe is unanswered, so that a TCP or UDP packet with an ordinary TTL could be its answer.
    pub(crate) fn has_pending(&self) -> bool {
        !self.pending.is_empty()
    }

    /// Whether a flow whose first packet had this TTL is a traceroute's probe, and so was meant to fail.
    ///
    /// A short TTL alone does not show that: eBGP and other protocols use one to reach only a neighbour.
    #[inline]
    pub(crate) fn is_traceroute_probe(&self, client: IpAddr, target: SocketAddr, ttl: u8) -> bool {
        if ttl > MAX_PROBE_TTL {
            return false;
        }
        if TRACEROUTE_PORTS.contains(&target.port()) || target.ip().is_multicast() {
            return true;
        }
        match self.stats.get(&HostPair { client, target: target.ip() }) {
            Some(stats) => stats.is_traceroute(),
            // Past the cap nothing is known, and thousands of hosts probed with short TTLs are most likely traced.
            None => self.stats.len() >= MAX_HOST_PAIRS,
        }
    }

    /// Handles a packet that may be a probe or an answer. `icmp` is its ICMP header, if it has one.
    ///
    /// If it is the first reply to an echo request, returns that request's frame and the time since then.
    pub(crate) fn on_packet(
        &mut self,
        packet: &Packet,
        ip: &Ip,
        icmp: Option<Icmp>,
        at: Moment,
    ) -> Option<Reply> {
        let key = ProbeKey::of(packet, ip)?;
        let Some(icmp) = icmp else {
            self.on_transport_packet(key, ip, at);
            return None;
        };
        let error = match icmp.kind() {
            IcmpKind::EchoRequest { .. } => {
                self.on_echo_request(key, packet, PendingProbe { at, ttl: ip.ttl, is_echo: true });
                return None;
            }
            IcmpKind::EchoReply { .. } => return self.on_echo_reply(key.with_hosts_swapped(), at),
            IcmpKind::HopLimitExceeded => Answer::TtlExpired,
            IcmpKind::PortUnreachable | IcmpKind::Unreachable => Answer::Unreachable,
            _ => return None,
        };
        let quoted_key = ProbeKey::of(packet, packet.quoted_ip.as_ref()?)?;
        self.on_answer(quoted_key, ip.src, error, at);
        None
    }

    /// Handles a TCP or UDP packet, which is the target's answer to a probe, a probe itself, or neither.
    fn on_transport_packet(&mut self, key: ProbeKey, ip: &Ip, at: Moment) {
        // A multicast packet has a short TTL to keep it local, and has no one target.
        if ip.dst.is_multicast() {
            return;
        }
        let answered = key.with_hosts_and_ports_swapped();
        if self.pending.contains_key(&answered) {
            self.on_answer(answered, ip.src, Answer::Reply, at);
        } else if ip.ttl <= MAX_PROBE_TTL {
            self.on_probe(key, PendingProbe { at, ttl: ip.ttl, is_echo: false });
        }
    }

    fn on_echo_request(&mut self, key: ProbeKey, packet: &Packet, probe: PendingProbe) {
        let Some(stats) = self.on_probe(key, probe) else { return };
        stats.is_to_group |= is_to_group(packet, key.hosts.target);
        self.echo_targets.insert(key.echo_id(), key.hosts.target);
    }

    /// Handles an echo reply. `key` is that of a request to the host that replies.
    fn on_echo_reply(&mut self, key: ProbeKey, at: Moment) -> Option<Reply> {
        let replier = key.hosts.target;
        if self.pending.contains_key(&key) {
            return self.on_answer(key, replier, Answer::Reply, at);
        }
        // A sweep gives its requests to all hosts one tag, so a second reply from one host is not another's.
        if let Some(stats) = self.stats.get_mut(&key.hosts)
            && stats.last_answered_tag == Some(key.tag)
        {
            stats.on_further_reply();
            return None;
        }
        // A host answers a broadcast, multicast or anycast request from its own address (RFC 1122 section 3.2.2.6).
        let target = *self.echo_targets.get(&key.echo_id())?;
        let request = ProbeKey { hosts: HostPair { target, ..key.hosts }, ..key };
        self.on_answer(request, replier, Answer::Reply, at)
    }

    /// Returns the counts that the probe was added to, or `None` if a cap left no room for it.
    fn on_probe(&mut self, key: ProbeKey, probe: PendingProbe) -> Option<&mut HostPairStats> {
        let has_room_for_hosts = self.stats.len() < MAX_HOST_PAIRS || self.stats.contains_key(&key.hosts);
        if !has_room_for_hosts || self.pending.len() >= MAX_PENDING {
            return None;
        }
        let stats = self.stats.entry(key.hosts).or_insert_with(|| HostPairStats::new(probe.at.frame));
        let is_repeat = self.pending.insert(key, probe).is_some();
        stats.on_probe(&probe, is_repeat);
        Some(stats)
    }

    /// Records that `from` has answered the probe with `key`. Returns that probe's frame and the time since then.
    fn on_answer(&mut self, key: ProbeKey, from: IpAddr, answer: Answer, at: Moment) -> Option<Reply> {
        let probe = *self.pending.get(&key)?;
        // An ordinary ping that ran out of hops, as in a routing loop, stays unanswered.
        if answer == Answer::TtlExpired && !probe.has_short_ttl() {
            return None;
        }
        self.pending.remove(&key);
        let stats = self.stats.get_mut(&key.hosts)?;
        stats.on_answer(&probe, from, answer, at);
        if probe.is_echo {
            stats.last_answered_tag = Some(key.tag);
            self.echo_targets.remove(&key.echo_id());
        }
        Some(Reply::new(probe.at, at))
    }
}

/// Whether a packet to `target` is a multicast or a broadcast.
///
/// A capture does not give a subnet's mask, so without an Ethernet header only the usual ending of 255 shows a
/// broadcast. A few hosts in larger subnets have such an address too.
fn is_to_group(packet: &Packet, target: IpAddr) -> bool {
    const ETHERNET_BROADCAST: [u8; 6] = [0xff; 6];
    let is_link_broadcast = packet
        .find(Proto::Ethernet)
        .is_some_and(|ethernet| packet.bytes(ethernet.header()).starts_with(&ETHERNET_BROADCAST));
    let ends_as_broadcast = matches!(target, IpAddr::V4(address) if address.octets()[3] == u8::MAX);
    target.is_multicast() || is_link_broadcast || ends_as_broadcast
}
