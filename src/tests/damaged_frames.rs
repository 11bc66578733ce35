//! Frames that are truncated or corrupted cause no panic, and break none of the fuzz targets' invariants.

use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::support::encapsulations::encapsulations;
use super::support::links::*;
use super::support::{Client, Server, udp_packet};
use super::{OwnedFrame, seeded};
use crate::base::units::Timestamp;
use crate::capture::{Frame, LinkType, Source};
use crate::fuzzing::invariants::check_frames;

/// The captures in `tests/cases/reading` that are corrupted.
const CASES: &[&str] = &[
    "seq_wrap",
    "dns_fragmented",
    "dns_unfamiliar_types",
    "tls_split_client_hello",
    "http_chunked_gzip",
    "icmp_errors_quote_packets",
];
/// Headers lie within this many bytes of a frame's start, and a changed byte of payload shows little.
const CORRUPTED_PREFIX_LEN: usize = 160;

#[test]
fn a_frame_cut_at_any_length_is_still_read() {
    for encapsulation in encapsulations() {
        let link = LinkType(encapsulation.link.0);
        let whole = &encapsulation.frame;
        let prefixes = (0..whole.len()).map(|len| Frame::new(Timestamp(0), link, &whole[..len]));
        let mut frames: Vec<_> = prefixes.collect();
        // First as frames that were this short on the wire, and then as frames that a snap length cut.
        check_frames(&frames, "");
        for frame in &mut frames {
            frame.meta.wire_len = whole.len() as u32;
        }
        check_frames(&frames, "");
    }
}

/// Frames of each kind that 802.11 has a decoder for, without radio headers.
fn wifi_frames() -> Vec<Vec<u8>> {
    let to_station = [STATION, ACCESS_POINT, ACCESS_POINT];
    let elements = b"\0\x04Cafe\x01\x02\x82\x6c\x03\x01\x06\x30\x0c\x01\0\0\x0f\xac\x04\x01\0\0\x0f\xac\x04";
    let datagram = udp_packet("192.0.2.1:4000", "192.0.2.2:9", b"odd");
    vec![
        wlan_frame(0x80, 0, to_station, &[&[0; 12], &elements[..]].concat()),
        wlan_frame(0xb0, 0, to_station, b"\0\0\x02\0\x01\0"),
        wlan_frame(0x10, 0, to_station, b"\x01\0\x11\0\x01\xc0"),
        wlan_data(Server, 0, &eapol_packet(0, &[1, 1, 0, 5, 25])),
        wlan_data(Server, 0, &key_message(1)),
        wlan_data(Client, 0, &key_message(2)),
        wlan_frame(0xc0, 0, to_station, b"\x0f\0"),
        a_msdu(Server, 0, &[&datagram, &datagram, &datagram]),
    ]
}

#[test]
fn a_frame_of_any_link_with_any_byte_changed_is_still_read() {
    let mut originals: Vec<_> =
        encapsulations().into_iter().map(|each| (LinkType(each.link.0), each.frame)).collect();
    for frame in wifi_frames() {
        originals.push((LinkType::RADIOTAP, with_radiotap(0, &frame)));
        originals.push((LinkType::IEEE802_11, frame));
    }
    for (link, original) in originals {
        let mut changed = Vec::new();
        for offset in 0..original.len() {
            changed.push(original[..offset].to_vec());
            for byte in [0, 0x0b, 0xff] {
                changed.push([&original[..offset], &[byte], &original[offset + 1..]].concat());
            }
        }
        let mut frames: Vec<_> = changed.iter().map(|bytes| Frame::new(Timestamp(0), link, bytes)).collect();
        check_frames(&frames, "");
        frames.retain(|frame| frame.data.len() < original.len());
        for frame in &mut frames {
            frame.meta.wire_len = original.len() as u32;
        }
        check_frames(&frames, "");
    }
}

proptest! {
    #![proptest_config(seeded(5, 300))]

    #[test]
    fn corrupted_bytes_cause_no_panic(
        case in select(CASES),
        changes in prop::collection::vec((any::<Index>(), 0..CORRUPTED_PREFIX_LEN, any::<u8>()), 1..24),
    ) {
        let mut source = Source::open(&[format!("tests/cases/reading/{case}.pcap").into()]).unwrap();
        let mut frames = OwnedFrame::read_all(&mut source).unwrap();
        for (frame_index, offset, new_byte) in changes {
            if let Some(byte) = frame_index.get_mut(&mut frames).data.get_mut(offset) {
                *byte = new_byte;
            }
        }
        let frames: Vec<_> = frames.iter().map(OwnedFrame::as_frame).collect();
        check_frames(&frames, "");
    }
}
