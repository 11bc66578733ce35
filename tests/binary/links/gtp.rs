//! GTP-U.

use super::*;

/// The packet in the tunnel for its direction. `leg` numbers the tunnel, as on either side of a gateway.
fn tunnelled(packet: &[u8], leg: u32) -> Vec<u8> {
    match sender_of(packet) {
        Client => udp_packet("10.0.0.1:40000", "10.0.0.2:2152", &gtp_message(0xff, 0x100 + leg, packet)),
        Server => udp_packet("10.0.0.2:2152", "10.0.0.1:2152", &gtp_message(0xff, 0x200 + leg, packet)),
    }
}

/// An IPv4 packet as two fragments if it has over 600 bytes, and otherwise whole.
fn fragmented(packet: &[u8], id: u16) -> Vec<Vec<u8>> {
    let Some((first, rest)) = packet[IPV4_HEADER_LEN..].split_at_checked(600) else {
        return vec![packet.to_vec()];
    };
    let address = |start: usize| <[u8; 4]>::try_from(&packet[start..start + 4]).unwrap();
    let ip = IpFields::new(address(12), address(16), packet[9]).id(id);
    vec![ip.fragment(0, true, first), ip.fragment(600, false, rest)]
}

/// A number that differs between the segments of a download: the low half of the sequence number.
fn id_of(packet: &[u8]) -> u16 {
    let start = if packet[0] >> 4 == 6 { 46 } else { 26 };
    u16::from_be_bytes([packet[start], packet[start + 1]])
}

#[test]
fn both_directions_are_one_flow_whatever_their_teids_and_fragments() {
    for ends in [IPV4_ENDS, IPV6_ENDS] {
        let wrap = |packet: &[u8]| fragmented(&tunnelled(packet, 0), id_of(packet));
        let capture = download(ends).capture.wrapped(LinkNumber::RAW, wrap);
        assert_downloaded(&capture.report(), 0);
        let fields =
            ["gtp.teid", "gtp.seq_number", "gtp.ext_hdr.next", "gtp.ext_hdr.pdu_ses_con.qos_flow_id"];
        assert_eq!(
            capture.fields("http.request || http.response", &fields),
            ["0x00000100 0x0001 0xc0,0x85,0x00 9", "0x00000200 0x0001 0xc0,0x85,0x00 9"]
        );
        let server = ends[1].trim_end_matches(":80").trim_matches(['[', ']']);
        assert_eq!(capture.fields("http.response", &["_ws.col.Source"]), [server]);
    }
}

#[test]
fn a_packet_in_two_tunnels_is_a_copy() {
    let leg = |leg: u16| {
        let wrap = |packet: &[u8]| fragmented(&tunnelled(packet, leg.into()), id_of(packet) ^ leg);
        let mut capture = download(IPV4_ENDS).capture.wrapped(LinkNumber::RAW, wrap);
        capture.frames.iter_mut().for_each(|frame| frame.time_ms += 10.0 * f64::from(leg));
        capture
    };
    assert_downloaded(&TestCapture::merged(&[&leg(0), &leg(1)]).report(), 0);
}

#[test]
fn a_fragment_that_the_tunnel_splits_again_is_reassembled() {
    let inner = fragmented(&udp_packet("192.0.2.1:4000", "198.51.100.2:9", &[b'u'; 700]), 1);
    let capture =
        TestCapture::of_packets(inner.iter().flat_map(|packet| fragmented(&tunnelled(packet, 0), 2)));
    assert_eq!(capture.frames.len(), 3);
    assert_eq!(capture.report()["flows"][0]["client_to_server"]["payload_bytes"], 700);
}

#[test]
fn the_tunnels_own_messages_are_named_and_other_traffic_on_its_port_is_left_alone() {
    let mut endless_extension = gtp_message(0xff, 7, b"");
    endless_extension[12] = 0;
    let capture = TestCapture::of_packets([
        udp_packet("10.0.0.1:2152", "10.0.0.2:2152", &gtp_message(1, 0, b"")),
        udp_packet("10.0.0.1:2152", "10.0.0.2:53", &dns_query(0x30ff, "example.com", TYPE_A)),
        udp_packet("10.0.0.1:2152", "10.0.0.2:9000", b"0123456789"),
        udp_packet("10.0.0.1:2152", "10.0.0.2:2152", &endless_extension),
    ]);
    assert_eq!(capture.fields("udp", &["_ws.col.Protocol"]), ["GTP", "DNS", "UDP", "GTP"]);
    assert_eq!(capture.fields("gtp.message == 1", &["_ws.col.Info"]), ["Echo request, TEID=0x00000000"]);
    assert_eq!(capture.frames_matching("_ws.malformed"), [4]);
}
