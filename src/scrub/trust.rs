//! Which of a packet's layers surely are headers.
//!
//! The decoder sometimes guesses, and a wrong guess takes payload or an address for a header's fields. That only
//! mislabels a frame on the screen, but it would leak from a copy. So the copy ends before a layer that is in doubt.

use crate::decode::checksum::{self, ChecksumStatus};
use crate::decode::layout::{ipv4, ipv6, llc};
use crate::decode::reader::be16;
use crate::decode::{DecodeError, Layer, Packet, Proto};

/// The most that padding, an FCS and a tap's trailer are taken to add to an IP packet.
const MAX_TRAILER_LEN: usize = 46;
/// The lowest bit of an LLC service access point is a flag.
const SAP_MASK: u8 = 0xfe;

/// The layers of `packet` that no earlier packet of its frame shares, up to the first that is in doubt.
pub(super) fn sure_layers<'a>(packet: &'a Packet) -> &'a [Layer] {
    let layers = packet.own_layers();
    let first_own = packet.layers.len() - layers.len();
    let sure_count = (first_own..packet.layers.len()).take_while(|&index| is_sure(packet, index)).count();
    &layers[..sure_count]
}

/// The start of `layers` that can be kept of a frame that arrived damaged: the capturing host's own headers, and the first
/// that was on the link. One wrong bit in that can move all that follows.
pub(super) fn before_damage(layers: &[Layer]) -> &[Layer] {
    use Proto::{Avs, Pktap, Ppi, Prism, Radiotap, Sll, Sll2};
    let is_from_host =
        |layer: &&Layer| matches!(layer.proto, Radiotap | Ppi | Prism | Avs | Pktap | Sll | Sll2);
    let host_count = layers.iter().take_while(is_from_host).count();
    &layers[..layers.len().min(host_count + 1)]
}

fn is_sure(packet: &Packet, index: usize) -> bool {
    let layer = &packet.layers[index];
    let later = &packet.layers[index + 1..];
    if later.is_empty() && matches!(packet.error, Some(DecodeError::Malformed(_))) {
        return false;
    }
    let outer = index.checked_sub(1).map(|outer| &packet.layers[outer]);
    match layer.proto {
        // MPLS and GTP-U do not name what they carry, and a MAC address may start with the digit 4 or 6.
        Proto::Ipv4 | Proto::Ipv6 => match outer {
            Some(outer @ Layer { proto: Proto::Mpls | Proto::Gtp, .. }) => {
                is_ip(packet, layer.start, outer.end)
            }
            _ => true,
        },
        // Some tools call bare IP packets Ethernet. The EtherType is then a part of the source address.
        Proto::Ethernet if later.first().is_none_or(|next| next.proto == Proto::Llc) => {
            !is_ip(packet, layer.start, layer.end)
        }
        // Any datagram may be sent to these tunnels' ports.
        Proto::Vxlan | Proto::Geneve => {
            let whole = &later[..later.len().saturating_sub(packet.error.is_some().into())];
            whole.iter().any(|inner| matches!(inner.proto, Proto::Ipv4 | Proto::Ipv6 | Proto::Arp))
        }
        // 802.11 takes every body for LLC or a list of subframes, even a mesh header or ciphertext without its flag.
        Proto::Llc => is_llc(packet, layer) || !later.is_empty(),
        Proto::Subframe => later.first().is_some_and(|next| is_llc(packet, next)),
        _ => true,
    }
}

/// Whether both ends use one service access point, as the protocols over LLC do.
fn is_llc(packet: &Packet, layer: &Layer) -> bool {
    let saps = packet.bytes(layer.header()).get(llc::DSAP.start..llc::SSAP.end);
    matches!(saps, Some([destination, source]) if destination & SAP_MASK == source & SAP_MASK)
}

/// Whether the bytes from `start` to `end` on the wire are an IP packet, by its length or its header's checksum.
fn is_ip(packet: &Packet, start: u32, end: u32) -> bool {
    let bytes = packet.bytes(start as usize..end as usize);
    let Some(&first) = bytes.first() else { return false };
    let stated_len = match first >> 4 {
        4 => {
            let header = bytes.get(..4 * usize::from(first & ipv4::IHL_MASK)).unwrap_or_default();
            if header.len() >= ipv4::FIXED_LEN && checksum::ipv4_header(header) == ChecksumStatus::Good {
                return true;
            }
            be16(bytes, ipv4::TOTAL_LEN.start).map(usize::from)
        }
        6 => be16(bytes, ipv6::PAYLOAD_LEN.start).map(|len| ipv6::LEN + usize::from(len)),
        _ => None,
    };
    let available_len = end.saturating_sub(start) as usize;
    stated_len.is_some_and(|len| (len..=len + MAX_TRAILER_LEN).contains(&available_len))
}
