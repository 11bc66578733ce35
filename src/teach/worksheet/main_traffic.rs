//! Decides what a capture is about, so that a worksheet tells one story and leaves the background out.
//!
//! Size is the only evidence. A large download that ran behind a small experiment fools it, and then the teacher names
//! a topic or a flow.

use std::collections::BTreeMap;
use std::net::IpAddr;

use super::records::{KeptRecords, is_upload, weight};
use crate::base::units::{FlowId, FrameNo};
use crate::decode::icmp::IcmpKind;
use crate::decode::{Packet, Transport, decode};
use crate::fields::whole_datagram;
use crate::store::{self, Store};

/// Traffic with other hosts is asked about if it weighs at least one part in this many of the main traffic.
const COMPARABLE_SHARE: u64 = 4;
/// Bounds memory during a sweep of a whole network.
const MAX_PROBED_PAIRS: usize = 4096;

/// The largest flow, or the pings and ICMP errors between two hosts if those are larger.
#[derive(Default)]
pub(super) struct MainTraffic {
    /// `None` for a capture that has neither flows nor ICMP.
    pub hosts: Option<HostPair>,
    /// `None` if it is ICMP.
    pub flow: Option<FlowId>,
    pub first_frame: FrameNo,
    /// The client sent the most, as it does of pings.
    pub is_upload: bool,
    weight: u64,
}

/// The host that asked, and the host that it asked.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct HostPair {
    pub client: IpAddr,
    pub server: IpAddr,
}

impl HostPair {
    /// The hosts of a ping, or of the packet that an ICMP error is about. `None` for any other packet.
    pub(super) fn of_icmp(packet: &Packet) -> Option<HostPair> {
        let Some(Transport::Icmp(icmp)) = &packet.transport else { return None };
        let ip = packet.ip?;
        match icmp.kind() {
            IcmpKind::EchoRequest { .. } => Some(HostPair { client: ip.src, server: ip.dst }),
            IcmpKind::EchoReply { .. } => Some(HostPair { client: ip.dst, server: ip.src }),
            _ => packet.quoted_ip.map(|quoted| HostPair { client: quoted.src, server: quoted.dst }),
        }
    }
}

impl MainTraffic {
    pub(super) fn find(
        store: &Store,
        records: &KeptRecords,
        only_flow: Option<FlowId>,
    ) -> Result<MainTraffic, store::Error> {
        let mut main = MainTraffic::default();
        if let Some(flow) = records.largest_flow() {
            let hosts = Some(HostPair { client: flow.client.ip, server: flow.server.ip });
            main = MainTraffic {
                hosts,
                flow: Some(flow.id),
                is_upload: is_upload(flow),
                first_frame: flow.first_frame,
                weight: weight(flow),
            };
        }
        if only_flow.is_none()
            && let Some(probes) = largest_icmp_traffic(store)?
            && probes.weight > main.weight
        {
            return Ok(probes);
        }
        Ok(main)
    }

    pub(super) fn is_server(&self, host: IpAddr) -> bool {
        self.hosts.is_some_and(|hosts| hosts.server == host)
    }

    pub(super) fn has_host(&self, host: IpAddr) -> bool {
        self.hosts.is_some_and(|hosts| hosts.client == host || hosts.server == host)
    }

    pub(super) fn is_between(&self, one: IpAddr, other: IpAddr) -> bool {
        self.has_host(one) && self.has_host(other)
    }

    /// Whether traffic of this `weight` is too large to be background.
    pub(super) fn is_rivalled_by(&self, weight: u64) -> bool {
        weight.saturating_mul(COMPARABLE_SHARE) >= self.weight
    }

    /// Whether a flow to `server` of this `weight` belongs with the main traffic.
    pub(super) fn includes(&self, server: IpAddr, weight: u64) -> bool {
        self.is_server(server) || self.is_rivalled_by(weight)
    }
}

fn largest_icmp_traffic(store: &Store) -> Result<Option<MainTraffic>, store::Error> {
    let mut by_hosts = BTreeMap::new();
    store.visit_range(store.frames(), |view| {
        if view.annotations.copy_of.is_some() || view.annotations.tcp.is_some() {
            return;
        }
        let packet = decode(view.frame);
        let reassembled = whole_datagram(view, &packet);
        let packet = reassembled.as_ref().unwrap_or(&packet);
        let Some(hosts) = HostPair::of_icmp(packet) else { return };
        if by_hosts.len() < MAX_PROBED_PAIRS || by_hosts.contains_key(&hosts) {
            let first = MainTraffic {
                hosts: Some(hosts),
                first_frame: view.annotations.number,
                flow: None,
                is_upload: true,
                weight: 0,
            };
            by_hosts.entry(hosts).or_insert(first).weight +=
                packet.ip.map_or(0, |ip| u64::from(ip.payload_len));
        }
    })?;
    Ok(by_hosts.into_values().max_by_key(|traffic| traffic.weight))
}
