//! The two changes that a link makes to a frame's bytes: a congestion mark, and a flipped bit.

use etherparse::{EtherType, Ethernet2Header, IpEcn, Ipv4Header, Ipv6Header};

/// Sets Congestion Experienced in the IP header (RFC 3168, section 5), and returns whether it could. It cannot if the
/// sender did not declare the packet ECN-capable.
pub(super) fn mark_congestion(frame: &mut [u8]) -> bool {
    let Ok((ethernet, _)) = Ethernet2Header::from_slice(frame) else { return false };
    let packet = &mut frame[Ethernet2Header::LEN..];
    match ethernet.ether_type {
        EtherType::IPV4 => mark_ipv4(packet),
        EtherType::IPV6 => mark_ipv6(packet),
        _ => false,
    }
}

fn mark_ipv4(mut packet: &mut [u8]) -> bool {
    let Ok((mut header, _)) = Ipv4Header::from_slice(packet) else { return false };
    if header.ecn == IpEcn::NotEct {
        return false;
    }
    header.ecn = IpEcn::CongestionExperienced;
    // This also works out the header's checksum.
    header.write(&mut packet).is_ok()
}

fn mark_ipv6(mut packet: &mut [u8]) -> bool {
    let Ok((mut header, _)) = Ipv6Header::from_slice(packet) else { return false };
    if header.ecn() == IpEcn::NotEct {
        return false;
    }
    header.set_ecn(IpEcn::CongestionExperienced);
    header.write(&mut packet).is_ok()
}

/// Flips the bit that lies at `share` of the way through the frame's last `payload_len` bytes.
///
/// The headers are spared, so that captures still show whose frame it was. A frame without payload is hit in its last
/// byte, which the transport's checksum covers too.
pub(super) fn flip_bit(frame: &mut [u8], payload_len: u32, share: f64) {
    let len = (payload_len as usize).max(1);
    let bit = (share * (len * 8) as f64) as usize;
    let payload_start = frame.len().saturating_sub(len);
    if let Some(byte) = frame.get_mut(payload_start + bit / 8) {
        *byte ^= 1 << (bit % 8);
    }
}
