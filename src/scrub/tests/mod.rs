//! What a frame's copy holds, and what it must not.

mod addresses;
mod frames;
mod maker;
mod packets;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use self::maker::{Maker, be16, bytes, with_checksum};
use super::Scrubber;
use super::permutation::Key;
use crate::base::units::Timestamp;
use crate::capture::{Frame, LinkType};
use crate::decode::checksum::{self, ChecksumStatus};
use crate::decode::tcp::Tcp;
use crate::decode::{Proto, Transport, decode};

const KEY: Key = [7; 16];
/// The start of an Ethernet frame from 02:..:01 to 02:..:02.
const MACS: [u8; 12] = [2, 0, 0, 0, 0, 2, 2, 0, 0, 0, 0, 1];
const IPV4_ADDRESSES: [u8; 8] = [192, 168, 1, 2, 198, 51, 100, 7];

/// Settings for a property test that runs the same cases every time.
fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// A frame of `wire_len` bytes, of which `captured` is the start.
fn frame_of(link: LinkType, captured: &[u8], wire_len: usize) -> Frame<'_> {
    let mut frame = Frame::new(Timestamp(1), link, captured);
    frame.meta.wire_len = wire_len as u32;
    frame
}

/// The copy of a frame of which up to `snap_len` bytes were captured.
fn copy_of(key: Key, link: LinkType, bytes: &[u8], snap_len: usize) -> Vec<u8> {
    Scrubber::new(key).scrub(&frame_of(link, &bytes[..snap_len.min(bytes.len())], bytes.len())).data.to_vec()
}

fn whole_copy_of(link: LinkType, bytes: &[u8]) -> Vec<u8> {
    copy_of(KEY, link, bytes, usize::MAX)
}

fn contains(bytes: &[u8], run: &[u8]) -> bool {
    memchr::memmem::find(bytes, run).is_some()
}

fn snap_len() -> impl Strategy<Value = usize> {
    prop_oneof![Just(usize::MAX), 0..200_usize]
}

/// An IPv4 packet with a TCP segment whose checksum is right.
fn tcp_packet(payload: &[u8]) -> Vec<u8> {
    let segment = bytes![[0, 80, 0xc0, 0, 0, 0, 0, 1, 0, 0, 0, 2, 0x50, 0x10, 1, 0, 0, 0, 0, 0], payload];
    let pseudo_header = bytes![IPV4_ADDRESSES, [0, 6], be16(segment.len())];
    let header = bytes![[0x45, 0], be16(20 + segment.len()), [0, 7, 0x40, 0, 64, 6, 0, 0], IPV4_ADDRESSES];
    bytes![with_checksum(&[], header, 10), with_checksum(&pseudo_header, segment, 16)]
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn no_payload_byte_and_no_original_address_survives(key: Key, shape: u64, snap_len in snap_len()) {
        let mut maker = Maker::new(shape, 1);
        let (link, frame) = maker.frame();
        let copy = copy_of(key, link, &frame, snap_len);
        for address in &maker.addresses {
            prop_assert!(!contains(&copy, address), "{address:x?} is in {copy:x?}");
        }
        for run in maker.secret_runs.iter().flat_map(|secret| secret.windows(4)) {
            prop_assert!(!contains(&copy, run), "{run:x?} is in {copy:x?}");
        }
        // Not one bit of the copy depends on a secret, even by way of a checksum.
        let (_, with_other_secrets) = Maker::new(shape, 2).frame();
        prop_assert_eq!(copy_of(key, link, &with_other_secrets, snap_len), copy);
    }

    #[test]
    fn a_copy_has_the_same_tcp_header_and_lengths(shape: u64, snap_len in snap_len()) {
        let (link, frame) = Maker::new(shape, 1).frame();
        let copy = copy_of(KEY, link, &frame, snap_len);
        let segments = |captured: &[u8]| {
            let first = decode(&frame_of(link, captured, frame.len()));
            let packets = [first.clone()].into_iter().chain(first.later_subframes());
            let segments = packets.filter_map(|packet| match (packet.ip?, packet.transport?) {
                (ip, Transport::Tcp(tcp)) => {
                    let header = Tcp { payload: &[], ..tcp };
                    Some(format!("{:?}", (ip.id, ip.ttl, header, packet.virtual_network())))
                }
                _ => None,
            });
            segments.collect::<Vec<_>>()
        };
        prop_assert_eq!(segments(&copy), segments(&frame[..snap_len.min(frame.len())]));
    }

    #[test]
    fn checksums_are_those_of_the_copy_with_zeros_for_payload(shape: u64) {
        let (link, frame) = Maker::new(shape, 1).frame();
        let mut copy = whole_copy_of(link, &frame);
        copy.resize(frame.len(), 0);
        let (old, new) = (decode(&frame_of(link, &frame, frame.len())), decode(&frame_of(link, &copy, frame.len())));
        if let (Some(old_ip), Some(new_ip), Some(_)) = (old.ip, new.ip, new.transport) {
            prop_assert_eq!(checksum::transport(&old_ip, old.ip_payload(&old_ip)), ChecksumStatus::Good);
            prop_assert_eq!(checksum::transport(&new_ip, new.ip_payload(&new_ip)), ChecksumStatus::Good);
        }
        if let Some(layer) = new.find(Proto::Ipv4).filter(|layer| !layer.quoted) {
            prop_assert_eq!(checksum::ipv4_header(new.bytes(layer.header())), ChecksumStatus::Good);
        }
    }

    #[test]
    fn a_malformed_frame_is_copied_without_growing(
        shape: u64, snap_len in snap_len(), faults in prop::collection::vec((0..160_usize, any::<u8>()), 1..12)
    ) {
        let (link, mut frame) = Maker::new(shape, 1).frame();
        for (offset, byte) in faults {
            let offset = offset % frame.len();
            frame[offset] = byte;
        }
        prop_assert!(copy_of(KEY, link, &frame, snap_len).len() <= snap_len.min(frame.len()));
    }
}

#[test]
fn a_checksum_that_was_wrong_or_unfinished_stays_so_and_keeps_nothing_of_its_value() {
    let status_of = |packet: &[u8]| {
        let decoded = decode(&frame_of(LinkType::RAW, packet, 45));
        decoded.ip.map(|ip| checksum::transport(&ip, decoded.ip_payload(&ip)))
    };
    let copy_with = |checksum: &[u8]| {
        let mut packet = tcp_packet(b"hello");
        packet[36..38].copy_from_slice(checksum);
        whole_copy_of(LinkType::RAW, &packet)
    };
    let wrong = copy_with(&[1, 2]);
    assert_eq!((status_of(&wrong), &wrong[40..]), (Some(ChecksumStatus::Bad), &[0; 5][..]));
    assert_eq!(copy_with(&[3, 4]), wrong);

    let inverted_sum = with_checksum(&bytes![IPV4_ADDRESSES, [0, 6, 0, 25]], vec![0, 0], 0);
    let unfinished = [!inverted_sum[0], !inverted_sum[1]];
    let copy = copy_with(&unfinished);
    assert_eq!((status_of(&copy), copy.len()), (Some(ChecksumStatus::Offloaded), 40));
    assert_ne!(copy[36..38], unfinished);
}

#[test]
fn bytes_that_are_only_guessed_to_be_a_header_are_not_kept() {
    let label = bytes![MACS, [0x88, 0x47, 0, 1, 1, 64]];
    // A pseudowire without a control word, to a MAC address that reads as the start of IPv6.
    let inner = bytes![[0x60, 0x11, 0x22, 0x33, 0x44, 0x55], MACS[6..], [8, 0], tcp_packet(b"")];
    assert_eq!(whole_copy_of(LinkType::ETHERNET, &bytes![label, inner]).len(), label.len());

    assert!(whole_copy_of(LinkType::ETHERNET, &tcp_packet(b"")).is_empty(), "bare IP is not Ethernet");

    let data_header = bytes![[0x08, 0x01, 0, 0], MACS, MACS[6..], [0, 0]];
    assert_eq!(
        whole_copy_of(LinkType::IEEE802_11, &bytes![data_header, b"ciphertext"]).len(),
        data_header.len()
    );
}

#[test]
fn a_damaged_wifi_frame_ends_after_its_mac_header_and_still_counts_as_damaged() {
    let headers = bytes![[0, 0, 9, 0, 2, 0, 0, 0, 0x10, 0x08, 0x01, 0, 0], MACS, MACS[6..], [0, 0]];
    let mut packet = tcp_packet(b"hello");
    packet[42] ^= 1;
    let frame = bytes![headers, [0xaa, 0xaa, 3, 0, 0, 0, 8, 0], packet, b"FCS!"];
    let copy = whole_copy_of(LinkType::RADIOTAP, &frame);
    assert_eq!(copy.len(), headers.len());
    assert!(decode(&frame_of(LinkType::RADIOTAP, &copy, frame.len())).has_bad_fcs());
}

#[test]
fn a_frame_without_a_time_stays_whole_or_takes_the_time_before_it() {
    let packet = tcp_packet(b"hello");
    let timed = frame_of(LinkType::RAW, &packet, packet.len());
    let mut untimed = timed;
    untimed.meta.time = None;
    let mut scrubber = Scrubber::new(KEY);
    let copies = [untimed, timed, untimed].map(|frame| {
        let copy = scrubber.scrub(&frame);
        (copy.meta.time, copy.data[40..].to_vec())
    });
    assert_eq!(copies, [(None, vec![0; 5]), (timed.meta.time, vec![]), (timed.meta.time, vec![])]);
}
