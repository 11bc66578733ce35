//! The map of addresses.

use std::net::{Ipv4Addr, Ipv6Addr};

use proptest::prelude::*;

use super::seeded;
use crate::scrub::permutation::{Key, Permutation};

/// An IPv4 address that is often in a special range, or just outside one.
fn ipv4_address() -> impl Strategy<Value = u32> {
    let near: Vec<u32> = vec![0x0a00_0000, 0xac10_0000, 0xc0a8_0000, 0xa9fe_0000, 0x6440_0000, 0x5db8_d8ff];
    (prop::sample::select(near), any::<u32>(), 0..32).prop_map(|(near, noise, kept)| near ^ noise >> kept)
}

fn ipv6_address() -> impl Strategy<Value = u128> {
    let near: Vec<u128> = vec![0x2001 << 112, 0xfd00 << 112, 0xfe80 << 112, 0x0064_ff9b << 96];
    (prop::sample::select(near), any::<u128>(), 0..96).prop_map(|(near, noise, kept)| near ^ noise >> kept)
}

fn ipv4_class(address: u32) -> [bool; 5] {
    let ip = Ipv4Addr::from(address);
    [
        ip.is_private(),
        ip.is_link_local(),
        ip.is_loopback(),
        ip.is_multicast(),
        !ip.is_multicast() && address as u8 == 255,
    ]
}

fn ipv6_class(address: u128) -> [bool; 3] {
    let ip = Ipv6Addr::from(address);
    [ip.is_unique_local(), ip.is_unicast_link_local(), ip.is_multicast()]
}

fn ipv6(text: &str) -> [u8; 16] {
    text.parse::<Ipv6Addr>().unwrap().octets()
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn ipv4_addresses_keep_their_class_and_shared_prefix_and_leave_their_subnet(
        key: Key, a in ipv4_address(), b in ipv4_address()
    ) {
        let map = |address: u32| u32::from_be_bytes(Permutation::new(key).ipv4(address.to_be_bytes()));
        prop_assert_eq!(ipv4_class(map(a)), ipv4_class(a));
        prop_assert_eq!((map(a) ^ map(b)).leading_zeros(), (a ^ b).leading_zeros());
        let ip = Ipv4Addr::from(a);
        prop_assert!(ip.is_loopback() || ip.is_multicast() || map(a) >> 8 != a >> 8);
    }

    #[test]
    fn ipv6_addresses_keep_their_class_and_shared_prefix_and_change(
        key: Key, a in ipv6_address(), noise: u128, shared in 0..128
    ) {
        let map = |address: u128| u128::from_be_bytes(Permutation::new(key).ipv6(address.to_be_bytes()));
        prop_assert_eq!(ipv6_class(map(a)), ipv6_class(a));
        prop_assert_ne!(map(a), a);
        let b = a ^ noise >> shared;
        if !Ipv6Addr::from(a).is_multicast() {
            prop_assert_eq!((map(a) ^ map(b)).leading_zeros(), (a ^ b).leading_zeros());
        }
    }

    #[test]
    fn a_mac_address_loses_its_vendor_and_keeps_its_two_flags(key: Key, address: [u8; 6]) {
        let mapped = Permutation::new(key).mac(address);
        prop_assert_ne!(&mapped[..3], &address[..3]);
        prop_assert_eq!(mapped[0] & 3, address[0] & 3);
    }
}

#[test]
fn addresses_that_are_the_same_in_every_network_stay() {
    let map = Permutation::new([7; 16]);
    for address in [[0; 4], [255; 4], [127, 0, 0, 53], [224, 0, 0, 251], [224, 0, 1, 1], [239, 255, 255, 250]]
    {
        assert_eq!(map.ipv4(address), address);
    }
    for address in ["::", "::1", "ff02::1", "ff02::1:2", "ff05::fb", "::ffff:127.0.0.1"].map(ipv6) {
        assert_eq!(map.ipv6(address), address);
    }
    for address in
        [[0; 6], [255; 6], [1, 0x80, 0xc2, 0, 0, 0x0e], [1, 0, 0x5e, 0, 0, 251], [0x33, 0x33, 0, 0, 0, 1]]
    {
        assert_eq!(map.mac(address), address);
    }
}

#[test]
fn an_address_inside_another_changes_with_it() {
    let map = Permutation::new([7; 16]);
    let ipv4 = map.ipv4([198, 51, 100, 7]);
    for outer in ["::ffff:198.51.100.7", "64:ff9b::198.51.100.7"].map(ipv6) {
        assert_eq!(map.ipv6(outer)[..], [&outer[..12], &ipv4].concat());
    }

    let [.., a, b, c] = map.ipv6(ipv6("2001:db8::12:3456"));
    assert_ne!([a, b, c], [0x12, 0x34, 0x56]);
    let solicited_node = ipv6("ff02::1:ff12:3456");
    assert_eq!(map.ipv6(solicited_node)[..], [&solicited_node[..13], &[a, b, c]].concat());
    assert_eq!(map.mac([0x33, 0x33, 0xff, 0x12, 0x34, 0x56]), [0x33, 0x33, 0xff, a, b, c]);

    let [first, a, b, c] = map.ipv4([234, 198, 51, 100]);
    assert!(first == 234 && [a, b, c] != [198, 51, 100]);
    assert_eq!(map.mac([1, 0, 0x5e, 198 & 0x7f, 51, 100]), [1, 0, 0x5e, a & 0x7f, b, c]);

    let group = ipv6("ff3e:40:2001:db8:1:2:0:1");
    assert!(map.ipv6(group)[..2] == group[..2] && map.ipv6(group)[4..8] != group[4..8]);
}
