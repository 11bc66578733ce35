//! The Internet checksum (RFC 1071), judged with checksum offload in mind.

use std::net::IpAddr;

use etherparse::checksum::Sum16BitWords;

use super::ip::{self, Ip};
use super::reader::be16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Good,
    Bad,
    /// Zero, or only the pseudo-header's sum: the network card had yet to finish it.
    Unfinished,
    /// Not all of the packet was captured, or the sender chose to send none.
    Unchecked,
}

pub fn ipv4_header(header: &[u8]) -> Verdict {
    match be16(header, 10) {
        _ if Sum16BitWords::new().add_slice(header).ones_complement() == 0 => Verdict::Good,
        Some(0) => Verdict::Unfinished,
        _ => Verdict::Bad,
    }
}

fn pseudo_header(ip: &Ip) -> Sum16BitWords {
    let with_address = |sum: Sum16BitWords, address| match address {
        IpAddr::V4(v4) => sum.add_slice(&v4.octets()),
        IpAddr::V6(v6) => sum.add_slice(&v6.octets()),
    };
    [ip.src, ip.dst].into_iter().fold(Sum16BitWords::new(), with_address).add_2bytes([0, ip.protocol])
}

/// Judges the TCP, UDP or ICMP checksum in `payload`, the captured part of what `ip` carries.
pub fn transport(ip: &Ip, payload: &[u8]) -> Verdict {
    let stated_at = match ip.protocol {
        ip::TCP => 16,
        ip::UDP => 6,
        _ => 2,
    };
    let Some(stated) = be16(payload, stated_at) else { return Verdict::Unchecked };
    let pseudo = match ip.protocol {
        ip::ICMP => Sum16BitWords::new(),
        _ => pseudo_header(ip).add_4bytes(ip.payload_len.to_be_bytes()),
    };
    let is_whole = payload.len() == ip.payload_len as usize;
    // Linux seeds the field with the pseudo-header's sum; Windows leaves the length out of it.
    let is_seed = |sum: &Sum16BitWords| !sum.ones_complement().to_be() == stated;
    match () {
        _ if stated == 0 && ip.protocol == ip::UDP => Verdict::Unchecked,
        _ if is_whole && pseudo.clone().add_slice(payload).ones_complement() == 0 => Verdict::Good,
        _ if stated == 0 || is_seed(&pseudo) || is_seed(&pseudo_header(ip)) => Verdict::Unfinished,
        _ if is_whole => Verdict::Bad,
        _ => Verdict::Unchecked,
    }
}
