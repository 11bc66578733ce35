//! Reads from a Linux cooked header, as `tcpdump -i any` writes it, which end of a flow is the capturing host.

use std::net::IpAddr;

use super::Side;
use crate::decode::layout::{sll, sll2};
use crate::decode::{Ip, Packet, Proto};

/// The packet types of packet(7).
const PACKET_HOST: u8 = 0;
const PACKET_OUTGOING: u8 = 4;
/// The TTLs that systems start from. A packet that still has one of them has crossed no router.
pub(crate) const INITIAL_TTLS: [u8; 3] = [64, 128, 255];

/// The end that is the capturing host, by the flow's first `packet`, which [`Side::First`] sent.
///
/// A packet that the host only forwards arrives in the same way. The caller must forget the answer if the packet is
/// seen again as it leaves.
pub(crate) fn capture_host_of(packet: &Packet, ip: &Ip) -> Option<Side> {
    // In a tunnel, the header speaks of the outer packet.
    let [link, _, _] = &packet.layers[..] else { return None };
    let field = match link.proto {
        Proto::Sll => sll::PACKET_TYPE,
        Proto::Sll2 => sll2::PACKET_TYPE,
        _ => return None,
    };
    let is_unrouted = INITIAL_TTLS.contains(&ip.ttl);
    match *packet.bytes(link.header()).get(field)?.last()? {
        PACKET_OUTGOING if is_unrouted => Some(Side::First),
        // A neighbour's packet for a distant address has come to its gateway, even if a filter hides it as it leaves.
        PACKET_HOST if !is_unrouted || share_subnet(ip.src, ip.dst) => Some(Side::Second),
        _ => None,
    }
}

/// Whether two addresses lie in one subnet of the usual size: /24, or /64 for IPv6.
fn share_subnet(a: IpAddr, b: IpAddr) -> bool {
    match (a, b) {
        (IpAddr::V4(a), IpAddr::V4(b)) => a.octets()[..3] == b.octets()[..3],
        (IpAddr::V6(a), IpAddr::V6(b)) => a.octets()[..8] == b.octets()[..8],
        _ => false,
    }
}
