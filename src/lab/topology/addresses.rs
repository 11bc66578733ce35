//! The addresses of the lab network. All are set aside for documentation (RFCs 5737, 3849 and 7042), or are private
//! (RFC 1918) behind a NAT.
//!
//! Each link is a subnet with a number. The server's link is number 0, so the server's addresses never change,
//! except in a student's own copy of a network.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use fastrand::Rng;
use ipnet::{IpNet, Ipv4Net, Ipv6Net};
use serde::{Deserialize, Serialize};

use super::{InterfaceName, PlacedLink};
use crate::lab::settings::Mtu;

pub(crate) const SERVER_IPV4: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 2);

/// The addresses of each small subnet, and the MAC addresses that each link has room for.
const SUBNET_SIZE: u8 = 16;
/// As many as there are such blocks in the last byte of an address.
pub(super) const MAX_LINKS: usize = 16;

/// One end of a link.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Interface {
    pub name: InterfaceName,
    pub mac: [u8; 6],
    /// Its address, with the length of its subnet's prefix.
    pub ipv4: Ipv4Net,
    /// It has this one only if the hosts have IPv6.
    pub ipv6: Ipv6Net,
    /// The largest IP packet that its node sends through it.
    pub mtu: Mtu,
}

/// The subnet of one link.
#[derive(Clone, Copy)]
pub(super) struct Subnet {
    /// Below [`MAX_LINKS`].
    pub number: u8,
    pub is_behind_nat: bool,
}

impl Subnet {
    /// The interface that is the subnet's `nth`, counting from 1.
    pub(super) fn interface(self, nth: u8, name: InterfaceName, mtu: Mtu) -> Interface {
        let ipv4 = match self.number {
            0 => Ipv4Net::new_assert(Ipv4Addr::new(192, 0, 2, nth), 24),
            number if self.is_behind_nat => Ipv4Net::new_assert(Ipv4Addr::new(192, 168, number, nth), 24),
            number => Ipv4Net::new_assert(Ipv4Addr::new(198, 51, 100, (number - 1) * SUBNET_SIZE + nth), 28),
        };
        let ipv6 = Ipv6Addr::new(0x2001, 0xdb8, self.number.into(), 0, 0, 0, 0, nth.into());
        let mac = [0x00, 0x00, 0x5e, 0x00, 0x53, self.number * SUBNET_SIZE + nth];
        Interface { name, mac, ipv4, ipv6: Ipv6Net::new_assert(ipv6, 64), mtu }
    }
}

/// Gives `links` other addresses of the same kinds, which `seed` decides. No two interfaces or subnets get the same.
pub(super) fn shuffle(links: &mut [PlacedLink], seed: u64) {
    let mut random = Rng::with_seed(seed);
    let first_private_subnet = random.u8(..=u8::MAX - MAX_LINKS as u8);
    let first_small_subnet = random.u8(..MAX_LINKS as u8);
    for (index, link) in (0..).zip(links) {
        let usual = link.ends[0].ipv4;
        let subnet = match usual.network().octets() {
            [192, 168, ..] => [192, 168, first_private_subnet + index, 0],
            [198, 51, 100, _] => [198, 51, 100, (first_small_subnet + index) % MAX_LINKS as u8 * SUBNET_SIZE],
            _ if random.bool() => [203, 0, 113, 0],
            servers_subnet => servers_subnet,
        };
        // The first and the last address of a subnet are no host's.
        let mut host_numbers: Vec<u32> = (1..usual.hostmask().to_bits()).collect();
        random.shuffle(&mut host_numbers);
        let ipv6_subnet = random.u16(..);
        for ((end, interface), host_number) in (0..).zip(&mut link.ends).zip(host_numbers) {
            let ipv4 = Ipv4Addr::from_bits(u32::from_be_bytes(subnet) + host_number);
            let ipv6 = Ipv6Addr::new(0x2001, 0xdb8, index.into(), ipv6_subnet, 0, 0, 0, host_number as u16);
            interface.ipv4 = Ipv4Net::new_assert(ipv4, usual.prefix_len());
            interface.ipv6 = Ipv6Net::new_assert(ipv6, 64);
            // The documentation's 256 addresses are too few for a class. A first byte of 2 marks one that is local.
            interface.mac = [2, random.u8(..), random.u8(..), random.u8(..), random.u8(..), 2 * index + end];
        }
    }
}

/// A version of IP.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum IpVersion {
    V4,
    V6,
}

impl Interface {
    /// Its address in `version`, with the length of its subnet's prefix.
    pub(crate) fn address(&self, version: IpVersion) -> IpNet {
        match version {
            IpVersion::V4 => self.ipv4.into(),
            IpVersion::V6 => self.ipv6.into(),
        }
    }

    /// Whether it is a router's, and not a host's.
    pub(crate) fn is_routers(&self) -> bool {
        self.name.leads_to.is_some()
    }

    pub(crate) fn has_address(&self, address: IpAddr) -> bool {
        address == self.ipv4.addr() || address == self.ipv6.addr()
    }
}
