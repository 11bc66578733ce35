//! Two hashes of a packet: one of what stays the same wherever it is seen, and one of where it was seen.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::FixedState;
use serde::{Deserialize, Serialize};

use crate::capture::nflog::attributes;
use crate::decode::layout::{ethernet, geneve, gtp, nflog, vxlan, wlan};
use crate::decode::nflog::kind;
use crate::decode::pktap::Pktap;
use crate::decode::tcp::{Flags, Tcp};
use crate::decode::{Ip, Packet, Proto, Transport};

/// Enough of a payload to cover the number or checksum by which most protocols tell their messages apart.
const HASHED_PAYLOAD_BYTES: usize = 40;
const DNS_PORT: u16 = 53;
const DNS_ID_LEN: usize = 2;
/// A card that splits a frame into segments sets these flags only in the first or the last of them.
const FLAGS_OF_ONE_SEGMENT: Flags = Flags::PSH.union(Flags::FIN).union(Flags::CWR);

/// Where on its way a packet was seen: a hash of the interface, the TTL, the link headers and the tunnels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ObservationPoint(u32);

impl ObservationPoint {
    #[inline(always)]
    pub(crate) fn of(packet: &Packet, ip: &Ip, interface: u32) -> ObservationPoint {
        let mut hasher = FixedState::default().build_hasher();
        hasher.write_u64(u64::from(interface) << 8 | u64::from(ip.ttl));
        if packet.is_plain_ethernet()
            && let Some(header) = packet.data.first_chunk::<{ ethernet::LEN }>()
        {
            hasher.write(header);
        } else {
            for layer in packet.layers.iter().take_while(|layer| layer.header_end < ip.payload_start) {
                hash_outer_layer(&mut hasher, layer.proto, packet.bytes(layer.header()));
            }
        }
        ObservationPoint(hasher.finish() as u32)
    }

    /// The point inside a tunnel, in a datagram whose fragments were seen at this point.
    pub(crate) fn within(self, tunnel: &Packet, inner_ip: &Ip) -> ObservationPoint {
        ObservationPoint::of(tunnel, inner_ip, self.0)
    }
}

/// Hashes the part of a header that is the same for every packet that takes the same way.
fn hash_outer_layer(hasher: &mut impl Hasher, proto: Proto, header: &[u8]) {
    let constant_part = match proto {
        Proto::Ethernet | Proto::Vlan | Proto::ServiceVlan | Proto::Sll | Proto::Sll2 | Proto::Mpls => {
            Some(header)
        }
        Proto::Vxlan => header.get(vxlan::VNI),
        Proto::Geneve => header.get(geneve::VNI),
        Proto::Gtp => header.get(gtp::TEID),
        Proto::Nflog => return hash_firewall_rule(hasher, header),
        Proto::Pktap => return hash_interface_and_direction(hasher, header),
        Proto::Wlan => header.get(wlan::RECEIVER.start..wlan::TRANSMITTER.end),
        // Only the presence of these counts.
        Proto::Ipv4 | Proto::Ipv6 | Proto::Gre => None,
        _ => return,
    };
    hasher.write_u8(proto as u8);
    hasher.write(constant_part.unwrap_or_default());
}

/// Hashes what tells one rule of a firewall from another in its log: the group, the hook, the interfaces and the prefix.
#[cold]
fn hash_firewall_rule(hasher: &mut impl Hasher, header: &[u8]) {
    hasher.write(header.get(..nflog::GROUP.end).unwrap_or_default());
    for attribute in attributes(header) {
        if matches!(
            attribute.kind,
            kind::PACKET_HEADER | kind::IN_INTERFACE..=kind::OUT_BRIDGE_PORT | kind::PREFIX
        ) {
            hasher.write(header.get(attribute.range).unwrap_or_default());
        }
    }
}

#[cold]
fn hash_interface_and_direction(hasher: &mut impl Hasher, header: &[u8]) {
    if let Some(header) = Pktap::new(header) {
        hasher.write(header.name(&header.interface_name));
        hasher.write_u8((header.is_outgoing() == Some(true)).into());
    }
}

/// Identifies a packet by what is not changed by routers, by a NAT, or by a card that splits or joins segments.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fingerprint {
    pub(super) hash: u64,
    /// It is kept out of the hash, because a frame and the first segment split from it differ in nothing else.
    pub(super) payload_len: u32,
    /// The sender would not send these same bytes twice in a moment. That does not hold for duplicate ACKs, or for
    /// datagrams without an IP id.
    pub(super) is_unique_for_sender: bool,
    is_unique: bool,
}

impl Fingerprint {
    #[inline(always)]
    pub(crate) fn of(packet: &Packet, ip: &Ip) -> Fingerprint {
        let mut hasher = FixedState::default().build_hasher();
        // Each hashed word has a cost, so fields are packed. The low 40 bits of this one are left for the transport.
        let ip_bits = u64::from(ip.id) << 48 | u64::from(ip.protocol) << 40;
        let payload_len;
        // Whether the packet has a number of its own above IP, such as a sequence number or a DNS id.
        let is_numbered;
        match &packet.transport {
            Some(Transport::Tcp(tcp)) => {
                hash_tcp(&mut hasher, ip_bits, tcp);
                payload_len = tcp.payload_len;
                is_numbered = tcp.payload_len > 0 || tcp.has(Flags::SYN | Flags::FIN);
            }
            Some(Transport::Udp(udp)) => {
                hasher.write_u64(ip_bits);
                hash_payload_start(&mut hasher, udp.payload);
                payload_len = udp.payload_len;
                // Two lookups look alike if their ids were cut off.
                is_numbered = udp.uses_port(DNS_PORT) && udp.payload.len() >= DNS_ID_LEN;
            }
            other => {
                let fragment_bits = match ip.fragment {
                    Some(fragment) => u64::from(fragment.id) << 16 | u64::from(fragment.offset_bytes),
                    None => 0,
                };
                hasher.write_u64(ip_bits | u64::from(ip.payload_len));
                hasher.write_u64(fragment_bits);
                hash_payload_start(&mut hasher, packet.ip_payload(ip));
                let is_icmp_query = matches!(other, Some(Transport::Icmp(icmp)) if !icmp.is_error());
                payload_len = ip.payload_len;
                is_numbered = is_icmp_query || ip.fragment.is_some();
            }
        }
        let has_ip_id = ip.id != 0;
        Fingerprint {
            hash: hasher.finish(),
            payload_len,
            is_unique_for_sender: has_ip_id || is_numbered,
            is_unique: has_ip_id || matches!(packet.transport, Some(Transport::Tcp(_))),
        }
    }

    /// Takes a datagram that has no number of its own to be one that its sender would not repeat in a moment.
    pub(crate) fn assume_unrepeated(&mut self) {
        self.is_unique_for_sender = true;
    }

    /// Whether no other sender, such as a proxy that passes a datagram on, would produce the same fingerprint.
    pub(crate) fn is_unique(&self) -> bool {
        self.is_unique
    }
}

/// Hashes a TCP header without its ports, which a NAT changes.
#[inline(always)]
fn hash_tcp(hasher: &mut impl Hasher, ip_bits: u64, tcp: &Tcp) {
    let has_data = tcp.payload_len > 0;
    let flags = if has_data { tcp.flags - FLAGS_OF_ONE_SEGMENT } else { tcp.flags };
    hasher.write_u64(
        ip_bits | u64::from(has_data) << 32 | u64::from(flags.bits()) << 16 | u64::from(tcp.window),
    );
    let timestamps = tcp.options.timestamps.map_or(0, |option| pack(option.value, option.echo));
    hasher.write_u128(u128::from(timestamps) << 64 | u128::from(pack(tcp.seq.0, tcp.ack.0)));
    if let Some((left, right)) = tcp.options.sack_blocks().next() {
        hasher.write_u64(pack(left.0, right.0));
    }
}

#[inline(always)]
fn hash_payload_start(hasher: &mut impl Hasher, payload: &[u8]) {
    hasher.write(&payload[..payload.len().min(HASHED_PAYLOAD_BYTES)]);
}

#[inline(always)]
fn pack(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}
