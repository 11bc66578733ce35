//! Builds the frames of 802.11, NFLOG, PKTAP and GTP-U.

use super::*;

pub(crate) type Mac = [u8; 6];

pub(crate) const STATION: Mac = [2, 0, 0, 0, 0, 1];
pub(crate) const ACCESS_POINT: Mac = [2, 0, 0, 0, 0, 0xa1];
pub(crate) const BROADCAST: Mac = [0xff; 6];
/// The router behind the access point.
pub(crate) const ROUTER: Mac = [2, 0, 0, 0, 0, 0xfe];

// Flags of an 802.11 header.
pub(crate) const RETRY: u8 = 0x08;
pub(crate) const PROTECTED: u8 = 0x40;
// Flags of a radiotap header.
pub(crate) const HAS_FCS: u8 = 0x10;
pub(crate) const BAD_FCS: u8 = 0x40;

impl TestCapture {
    /// The same capture on another link, with the frames that `wrap` makes of each.
    pub(crate) fn wrapped(&self, link: LinkNumber, wrap: impl Fn(&[u8]) -> Vec<Vec<u8>>) -> TestCapture {
        let mut capture = TestCapture::new(link);
        for frame in &self.frames {
            for bytes in wrap(&frame.bytes) {
                capture.add(frame.time_ms, bytes);
            }
        }
        capture
    }
}

/// The EtherType of an IP packet.
pub(crate) fn ether_type_of(packet: &[u8]) -> &'static [u8] {
    if packet[0] >> 4 == 6 { b"\x86\xdd" } else { b"\x08\x00" }
}

/// An IP packet after LLC and SNAP headers.
pub(crate) fn with_snap(packet: &[u8]) -> Vec<u8> {
    [b"\xaa\xaa\x03\0\0\0", ether_type_of(packet), packet].concat()
}

/// An 802.11 frame with sequence number 7. `kind` is the first byte of its frame control field.
pub(crate) fn wlan_frame(kind: u8, flags: u8, addresses: [Mac; 3], body: &[u8]) -> Vec<u8> {
    [&[kind, flags, 44, 0], addresses.as_flattened(), &[0x70, 0], body].concat()
}

fn data_frame(kind: u8, from: Peer, flags: u8, body: &[u8]) -> Vec<u8> {
    match from {
        Client => wlan_frame(kind, flags | 0x01, [ACCESS_POINT, STATION, ROUTER], body),
        Server => wlan_frame(kind, flags | 0x02, [STATION, ACCESS_POINT, ROUTER], body),
    }
}

/// A data frame from the station, which is the client, or from the access point.
pub(crate) fn wlan_data(from: Peer, flags: u8, body: &[u8]) -> Vec<u8> {
    data_frame(0x08, from, flags, body)
}

/// A QoS data frame with a subframe for each of `packets`.
pub(crate) fn a_msdu(from: Peer, flags: u8, packets: &[&[u8]]) -> Vec<u8> {
    let mut subframes = Vec::new();
    for packet in packets {
        let payload = with_snap(packet);
        subframes.resize(subframes.len().next_multiple_of(4), 0);
        subframes.extend([&STATION[..], &ROUTER, &(payload.len() as u16).to_be_bytes(), &payload].concat());
    }
    data_frame(0x88, from, flags, &[&[0x80, 0], &subframes[..]].concat())
}

/// A frame between a radiotap header and its FCS. It was sent at 5.5 Mbit/s on 2437 MHz, and heard at -60 dBm.
pub(crate) fn with_radiotap(flags: u8, frame: &[u8]) -> Vec<u8> {
    let mut crc = flate2::Crc::new();
    crc.update(frame);
    let header = [0, 0, 15, 0, 0x2e, 0, 0, 0, flags | HAS_FCS, 11, 0x85, 0x09, 0xa0, 0, 0xc4];
    [&header, frame, &crc.sum().to_le_bytes()].concat()
}

/// An EAPOL key message after its SNAP header.
pub(crate) fn key_message(number: u8) -> Vec<u8> {
    let (info, nonce, data_len): (u16, u8, u16) = match number {
        1 => (0x008a, 1, 0),
        2 => (0x010a, 2, 22),
        3 => (0x13ca, 1, 56),
        _ => (0x030a, 0, 0),
    };
    let key_len_and_counter = [0, 16, 0, 0, 0, 0, 0, 0, 0, 1];
    let data = vec![0x30; data_len.into()];
    let body = [
        &[2],
        &info.to_be_bytes()[..],
        &key_len_and_counter,
        &[nonce; 32],
        &[0; 48],
        &data_len.to_be_bytes(),
        &data,
    ];
    eapol_packet(3, &body.concat())
}

/// An EAPOL packet after its SNAP header.
pub(crate) fn eapol_packet(packet_type: u8, body: &[u8]) -> Vec<u8> {
    [b"\xaa\xaa\x03\0\0\0\x88\x8e\x02", &[packet_type][..], &(body.len() as u16).to_be_bytes(), body].concat()
}

/// An IP packet as a firewall's rule logs it. `order` writes a number as the capturing host would.
pub(crate) fn nflog_frame(order: fn(u16) -> [u8; 2], hook: u8, packet: &[u8]) -> Vec<u8> {
    let family = if packet[0] >> 4 == 6 { 10 } else { 2 };
    let mut frame = vec![family, 0, 0, 5];
    let attributes: [(u16, &[u8]); 4] =
        [(1, &[0, 0, hook, 0]), (10, b"web: \0"), (11, &[0, 0, 3, 0xe8]), (9, packet)];
    for (kind, value) in attributes {
        frame.extend([&order(4 + value.len() as u16), &order(kind), value].concat());
        frame.resize(frame.len().next_multiple_of(4), 0);
    }
    frame
}

/// A PKTAP header of version 1 for process 4242. `link` is the `DLT_` number of the frame after it.
pub(crate) fn pktap_header(link: u8, interface: &str, is_outgoing: bool, process: &str) -> Vec<u8> {
    let mut header = vec![0; 108];
    [header[0], header[4], header[8]] = [108, 1, link];
    header[12..12 + interface.len()].copy_from_slice(interface.as_bytes());
    header[36] = if is_outgoing { 2 } else { 1 };
    let pid: i32 = if process.is_empty() { -1 } else { 4242 };
    header[52..56].copy_from_slice(&pid.to_le_bytes());
    header[56..56 + process.len()].copy_from_slice(process.as_bytes());
    header
}

/// A GTP-U message with a sequence number and two extension headers, of which the second names QoS flow 9.
pub(crate) fn gtp_message(message_type: u8, teid: u32, payload: &[u8]) -> Vec<u8> {
    let options = [0, 1, 0, 0xc0, 1, 0, 7, 0x85, 1, 0x10, 9, 0];
    let len = (options.len() + payload.len()) as u16;
    [&[0x36, message_type], &len.to_be_bytes()[..], &teid.to_be_bytes(), &options, payload].concat()
}
