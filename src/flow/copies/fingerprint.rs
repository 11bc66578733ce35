//! What a packet is, wherever it is seen, and where this sighting of it was.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::FixedState;

use crate::decode::tcp::Flags;
use crate::decode::{Ip, Layer, Packet, Proto, Transport};

/// Enough of a payload to cover the number or checksum by which most protocols tell their messages apart.
const HASHED_BYTES: usize = 40;
const DNS_PORT: u16 = 53;
/// A card that cuts a frame into segments keeps these flags for the first or the last of them.
const FLAGS_OF_ONE_SEGMENT: Flags = Flags::PSH.union(Flags::FIN).union(Flags::CWR);

/// A digest of the interface, the link headers, the tunnels and the hop at which a packet was seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place(u32);

impl Place {
    #[inline(always)]
    pub fn of(packet: &Packet, ip: &Ip, interface: u32) -> Place {
        let mut hasher = FixedState::default().build_hasher();
        hasher.write_u64(u64::from(interface) << 8 | u64::from(ip.ttl));
        match (&packet.layers[..], packet.data.first_chunk::<14>()) {
            (
                [Layer { proto: Proto::Ethernet, .. }, Layer { proto: Proto::Ipv4 | Proto::Ipv6, .. }, _],
                Some(link),
            ) => {
                hasher.write(link);
            }
            (layers, _) => {
                for layer in layers.iter().take_while(|layer| layer.header_end < ip.payload_start) {
                    hash_layer(&mut hasher, layer.proto, packet.bytes(layer.header()));
                }
            }
        }
        Place(hasher.finish() as u32)
    }
}

/// Adds the part of a header that is the same for every packet that takes one way.
fn hash_layer(hasher: &mut impl Hasher, proto: Proto, header: &[u8]) {
    let part = match proto {
        Proto::Ethernet | Proto::Vlan | Proto::ServiceVlan | Proto::Sll | Proto::Sll2 | Proto::Mpls => {
            Some(header)
        }
        // The VNI.
        Proto::Vxlan | Proto::Geneve => header.get(4..7),
        // The receiver and the transmitter.
        Proto::Wlan => header.get(4..16),
        Proto::Ipv4 | Proto::Ipv6 | Proto::Gre => None,
        _ => return,
    };
    hasher.write_u8(proto as u8);
    hasher.write(part.unwrap_or_default());
}

/// What neither routers, a NAT nor a card that cuts or joins segments changes.
#[derive(Clone, Copy, Debug)]
pub struct Fingerprint {
    pub(super) digest: u64,
    /// Of the payload. A frame and the first segment cut from it differ in nothing else.
    pub(super) len: u32,
    /// A sender would never send these same bytes twice in a moment. Duplicate ACKs and datagrams without an IP id may
    /// well be alike.
    pub(super) is_distinctive: bool,
    /// Nor would another sender, such as a proxy that passes a datagram on.
    pub(super) is_unique: bool,
}

impl Fingerprint {
    pub fn is_unique(&self) -> bool {
        self.is_unique
    }

    #[inline(always)]
    pub fn of(packet: &Packet, ip: &Ip) -> Fingerprint {
        let mut hasher = FixedState::default().build_hasher();
        let identity = u64::from(ip.id) << 48 | u64::from(ip.protocol) << 40;
        let (len, is_numbered) = match &packet.transport {
            Some(Transport::Tcp(tcp)) => {
                let has_data = tcp.payload_len > 0;
                let flags = if has_data { tcp.flags - FLAGS_OF_ONE_SEGMENT } else { tcp.flags };
                let timestamps = tcp
                    .options
                    .timestamps
                    .map_or(0, |both| u64::from(both.value) << 32 | u64::from(both.echo));
                hasher.write_u64(
                    identity
                        | u64::from(has_data) << 32
                        | u64::from(flags.bits()) << 16
                        | u64::from(tcp.window),
                );
                hasher.write_u128(
                    u128::from(timestamps) << 64 | u128::from(tcp.seq.0) << 32 | u128::from(tcp.ack.0),
                );
                if let Some((left, right)) = tcp.options.sack_blocks().next() {
                    hasher.write_u64(u64::from(left.0) << 32 | u64::from(right.0));
                }
                (tcp.payload_len, has_data || tcp.has(Flags::SYN | Flags::FIN))
            }
            Some(Transport::Udp(udp)) => {
                hasher.write_u64(identity);
                hasher.write(&udp.payload[..udp.payload.len().min(HASHED_BYTES)]);
                (udp.payload_len, udp.uses_port(DNS_PORT))
            }
            other => {
                let payload = packet.ip_payload(ip);
                hasher.write_u64(identity | u64::from(ip.payload_len));
                hasher.write_u64(
                    ip.fragment.map_or(0, |piece| u64::from(piece.id) << 16 | u64::from(piece.offset_bytes)),
                );
                hasher.write(&payload[..payload.len().min(HASHED_BYTES)]);
                let is_echo = matches!(other, Some(Transport::Icmp(icmp)) if !icmp.is_error());
                (ip.payload_len, is_echo || ip.fragment.is_some())
            }
        };
        Fingerprint {
            digest: hasher.finish(),
            len,
            is_distinctive: ip.id != 0 || is_numbered,
            is_unique: ip.id != 0 || matches!(packet.transport, Some(Transport::Tcp(_))),
        }
    }
}
