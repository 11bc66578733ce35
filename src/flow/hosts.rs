//! A packet's two addresses as numbers, which hash and compare far quicker than `IpAddr` does.

use std::net::IpAddr;

use crate::decode::Ip;

/// The source, then the destination.
#[derive(Clone, Copy, Debug)]
pub struct Hosts(pub [u128; 2]);

impl Hosts {
    #[inline(always)]
    pub fn of(ip: &Ip) -> Hosts {
        Hosts([number(&ip.src), number(&ip.dst)])
    }
}

/// Its bytes are in no particular order.
#[inline(always)]
pub fn number(address: &IpAddr) -> u128 {
    match address {
        // Where IPv6 has its last four bytes, with the rest as in a multicast group that nobody uses.
        IpAddr::V4(v4) => u128::from(u32::from_le_bytes(v4.octets())) << 96 | u128::from(u64::MAX),
        IpAddr::V6(v6) => u128::from_le_bytes(v6.octets()),
    }
}
