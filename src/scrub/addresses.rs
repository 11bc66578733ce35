//! What each MAC and IP address becomes.
//!
//! An address keeps its class, such as private or multicast, because the analysis and its reader both go by that. One
//! that is the same in every network, such as loopback, stays as it is. No other unicast address maps to itself.

use super::permutation::{Permutation, Pinned, Prefix, Tree};
use crate::decode::layout::MAC_LEN;

pub(super) type Mac = [u8; MAC_LEN];

const IPV4_LOOPBACK: Prefix = Prefix::new(&[127], 8);
const IPV4_MULTICAST: Prefix = Prefix::new(&[224], 4);
const IPV4_CLASSES: [Prefix; 9] = [
    // "This network" (RFC 1122).
    Prefix::new(&[0], 8),
    // Private networks (RFC 1918).
    Prefix::new(&[10], 8),
    Prefix::new(&[172, 16], 12),
    Prefix::new(&[192, 168], 16),
    // Behind a carrier's NAT (RFC 6598).
    Prefix::new(&[100, 64], 10),
    // Link-local (RFC 3927).
    Prefix::new(&[169, 254], 16),
    IPV4_LOOPBACK,
    IPV4_MULTICAST,
    // Reserved.
    Prefix::new(&[240], 4),
];
/// The last byte of a subnet's usual broadcast address.
const BROADCAST_ENDING: Prefix = Prefix::new(&[255], 8);
/// The last 23 bits of the groups that protocols use everywhere: 224.0.0.0/23, and 239.255.255.0/24 with SSDP.
const WELL_KNOWN_IPV4_GROUPS: [Prefix; 2] = [Prefix::new(&[0, 0], 15), Prefix::new(&[0x7f, 0xff], 16)];
/// Of a group's last three bytes, this bit alone is not in its MAC address (RFC 1112 section 6.4).
const BIT_OUTSIDE_MAC: u8 = 0x80;

const IPV6_MULTICAST: Prefix = Prefix::new(&[0xff], 8);
const IPV4_COMPATIBLE: Prefix = Prefix::new(&[], 96);
const IPV4_MAPPED: Prefix = Prefix::new(&[0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff], 96);
/// NAT64's well-known prefix (RFC 6052).
const NAT64: Prefix = Prefix::new(&[0, 0x64, 0xff, 0x9b], 96);
const IPV6_CLASSES: [Prefix; 9] = [
    // Global unicast.
    Prefix::new(&[0x20], 3),
    // Unique local (RFC 4193), in its two halves.
    Prefix::new(&[0xfc], 8),
    Prefix::new(&[0xfd], 8),
    // Link-local, and the one subnet of it that hosts use.
    Prefix::new(&[0xfe, 0x80], 10),
    Prefix::new(&[0xfe, 0x80], 64),
    IPV6_MULTICAST,
    IPV4_COMPATIBLE,
    IPV4_MAPPED,
    NAT64,
];
/// `::` and `::1`.
const IPV6_UNSPECIFIED_OR_LOOPBACK: Prefix = Prefix::new(&[], 127);
/// The last four bytes of the groups that protocols use everywhere, such as ff02::1, ff02::fb and ff02::1:2.
const WELL_KNOWN_GROUP_IDS: Prefix = Prefix::new(&[0, 0], 15);
/// Bytes 2 to 11 of a group that holds no network's prefix. The last of them is 1 in a solicited-node group.
const NO_GROUP_PREFIX: Prefix = Prefix::new(&[], 78);

// Bits of the first byte of a MAC address.
const GROUP_BIT: u8 = 0x01;
const LOCAL_BIT: u8 = 0x02;
const WELL_KNOWN_MACS: [Prefix; 4] = [
    Prefix::new(&[0; MAC_LEN], 48),
    Prefix::new(&[0xff; MAC_LEN], 48),
    // IEEE 802.1's groups, for spanning tree, LLDP and 802.1X.
    Prefix::new(&[0x01, 0x80, 0xc2, 0, 0], 40),
    // Cisco's groups, for CDP and its own spanning tree.
    Prefix::new(&[0x01, 0, 0x0c, 0xcc, 0xcc, 0xcc], 47),
];

impl Permutation {
    /// The vendor's part changes too. The MAC address of an IP group becomes that of the mapped group.
    pub(super) fn mac(&self, address: Mac) -> Mac {
        if WELL_KNOWN_MACS.iter().any(|known| known.contains(&address)) {
            return address;
        }
        let mut mapped = address;
        match address {
            [0x01, 0x00, 0x5e, ending @ ..] => mapped[3..].copy_from_slice(&self.ipv4_group_ending(ending)),
            [0x33, 0x33, id @ ..] => mapped[2..].copy_from_slice(&self.ipv6_group_id(id)),
            _ => {
                // 802.11 sets the group bit in a transmitter's own address as a signal, and it is still that station.
                mapped[0] &= !GROUP_BIT;
                mapped = self.apply(Tree::Mac, mapped, Pinned::bits(&[GROUP_BIT | LOCAL_BIT]));
                mapped[0] |= address[0] & GROUP_BIT;
            }
        }
        mapped
    }

    pub(super) fn ipv4(&self, address: [u8; 4]) -> [u8; 4] {
        if address == [0; 4] || address == [255; 4] || IPV4_LOOPBACK.contains(&address) {
            return address;
        }
        let [first, ending @ ..] = address;
        if IPV4_MULTICAST.contains(&address) {
            return joined(&[first], &self.ipv4_group_ending(ending));
        }
        let class = Pinned::by_classes(&address, &IPV4_CLASSES);
        let broadcast = Pinned::by_classes(&address[3..], &[BROADCAST_ENDING]);
        self.apply(Tree::Ipv4, address, class.and_at(3, broadcast))
    }

    /// The last three bytes of an IPv4 group, which may hold an AS number or a unicast prefix (RFC 3180 and RFC 6034).
    fn ipv4_group_ending(&self, ending: [u8; 3]) -> [u8; 3] {
        let mut in_mac = ending;
        in_mac[0] &= !BIT_OUTSIDE_MAC;
        if WELL_KNOWN_IPV4_GROUPS.iter().any(|known| known.contains(&in_mac)) {
            return ending;
        }
        let mut mapped =
            self.apply(Tree::Ipv4Group, in_mac, Pinned::by_classes(&in_mac, &WELL_KNOWN_IPV4_GROUPS));
        mapped[0] |= ending[0] & BIT_OUTSIDE_MAC;
        mapped
    }

    /// Every bit after the class is mapped, so what EUI-64, 6to4, Teredo or ISATAP put in an address is gone.
    pub(super) fn ipv6(&self, address: [u8; 16]) -> [u8; 16] {
        if IPV6_UNSPECIFIED_OR_LOOPBACK.contains(&address) {
            return address;
        }
        if IPV6_MULTICAST.contains(&address) {
            return self.ipv6_group(address);
        }
        if [IPV4_COMPATIBLE, IPV4_MAPPED, NAT64].iter().any(|prefix| prefix.contains(&address)) {
            let [prefix @ .., a, b, c, d] = address;
            return joined(&prefix, &self.ipv4([a, b, c, d]));
        }
        let [head @ .., a, b, c] = address;
        let head = self.apply(Tree::Ipv6Head, head, Pinned::by_classes(&address, &IPV6_CLASSES));
        joined(&head, &self.ipv6_tail([a, b, c]))
    }

    /// The last three bytes of an address. Its solicited-node group holds only them (RFC 4291 section 2.7.1), so they
    /// are mapped without regard to the rest.
    fn ipv6_tail(&self, tail: [u8; 3]) -> [u8; 3] {
        self.apply(Tree::Ipv6Tail, tail, Pinned::NONE)
    }

    /// A group keeps its flags and its scope. The bytes after them may hold a unicast prefix (RFC 3306).
    fn ipv6_group(&self, mut group: [u8; 16]) -> [u8; 16] {
        let [_, _, prefix @ .., a, b, c, d] = group;
        if !NO_GROUP_PREFIX.contains(&prefix) {
            group[2..12].copy_from_slice(&self.apply(Tree::Ipv6GroupPrefix, prefix, Pinned::NONE));
        }
        group[12..].copy_from_slice(&self.ipv6_group_id([a, b, c, d]));
        group
    }

    /// The last four bytes of an IPv6 group, which are also those of its MAC address (RFC 2464 section 7).
    fn ipv6_group_id(&self, id: [u8; 4]) -> [u8; 4] {
        let [first, tail @ ..] = id;
        if WELL_KNOWN_GROUP_IDS.contains(&id) { id } else { joined(&[first], &self.ipv6_tail(tail)) }
    }
}

/// `start` and then `end`, which have `LEN` bytes between them.
fn joined<const LEN: usize>(start: &[u8], end: &[u8]) -> [u8; LEN] {
    let mut bytes = start.iter().chain(end).copied();
    std::array::from_fn(|_| bytes.next().unwrap_or(0))
}
