//! 802.11 frames that hold several packets.

use std::ops::Range;

use super::*;
use crate::run::{json_of, run_wirelab};

/// The packets as 802.11 frames, of which those at the indices `joined` are one A-MSDU from the access point.
fn with_aggregate(packets: &TestCapture, joined: Range<usize>) -> TestCapture {
    let wrap = |packet: &[u8]| vec![wlan_data(sender_of(packet), 0, &with_snap(packet))];
    let mut capture = packets.wrapped(LinkNumber::IEEE802_11, wrap);
    let subframes: Vec<_> = packets.frames[joined.clone()].iter().map(|frame| &frame.bytes[..]).collect();
    let bytes = a_msdu(Server, 0, &subframes);
    let frame = TestFrame { time_ms: packets.frames[joined.start].time_ms, wire_len: bytes.len(), bytes };
    capture.frames.splice(joined, [frame]);
    capture
}

/// A download whose response is all in frame 5.
fn aggregated_download(ends: [&str; 2]) -> TestCapture {
    with_aggregate(&download(ends).capture, 4..8)
}

#[test]
fn every_subframe_is_analysed_and_has_its_fields() {
    for ends in [IPV4_ENDS, IPV6_ENDS] {
        let capture = aggregated_download(ends);
        let report = capture.report();
        assert_downloaded(&report, 0);
        assert_eq!(report["findings"], json!([]));
        let bytes = |direction: &str| number(&report["flows"][0][direction]["bytes"]);
        assert_eq!(
            bytes("client_to_server") + bytes("server_to_client"),
            number(&report["capture"]["bytes"])
        );
        assert_eq!(
            capture.fields("wlan_aggregate", &["frame.number", "tcp.seq", "tcp.len", "http.response.code"]),
            ["5 1,1001,2001,3001 1000,1000,1000,41 200"]
        );
        assert_eq!(
            capture.run(&["follow", "-", "0", "--raw"]),
            download(ends).capture.run(&["follow", "-", "0", "--raw"])
        );
    }
}

#[test]
fn pktmon_may_log_an_aggregate_too() {
    let capture = TestCapture { link: LinkNumber::ETHERNET, ..aggregated_download(IPV4_ENDS) };
    assert_downloaded(&capture.report(), 0);
}

#[test]
fn a_retry_of_an_aggregate_is_one_copied_frame() {
    let mut capture = aggregated_download(IPV6_ENDS);
    let mut retry = capture.frames[4].clone();
    retry.bytes[1] |= RETRY;
    retry.time_ms += 0.005;
    capture.frames.insert(5, retry);
    let report = capture.report();
    assert_downloaded(&report, 0);
    assert_eq!(report["findings"][0]["figures"]["frames"], 1);
}

#[test]
fn a_message_that_spans_two_subframes_is_shown_whole() {
    let mut tcp = TcpBuilder::between(IPV4_ENDS[0], IPV4_ENDS[1]);
    tcp.handshake().send(Client, "GET / HTTP/1.1\r\n\r\n").wait_ms(RTT_MS);
    tcp.send(Server, "HTTP/1.1 404 Not Found\r\nCont").send(Server, "ent-Length: 0\r\nServer: test\r\n\r\n");
    let capture = with_aggregate(&tcp.capture, 4..6);
    assert_eq!(capture.fields("http.response", &["http.response.code", "http.server"]), ["404 test"]);
}

#[test]
fn a_flow_that_is_only_in_later_subframes_is_found_by_every_command() {
    let tcp = download(IPV4_ENDS);
    let mut packets = tcp.capture.clone();
    let other = udp_packet("198.51.100.2:9000", "192.0.2.1:4000", b"first");
    packets.frames.insert(4, TestFrame { wire_len: other.len(), bytes: other, ..packets.frames[4] });
    let capture = with_aggregate(&packets, 4..9);

    assert_eq!(capture.fields("frame.number == 5", &["frame.flow"]), ["1,0,0,0,0"]);
    assert_contains(&capture.run(&["follow", "-", "1"]), &["first"]);
    assert_contains(&capture.run(&["analyze", "-", "--flow", "0"]), &["200 OK", "seq 2001"]);
    assert_contains(&capture.run(&["packets", "-"]), &["9000 → 4000 Len=5 | HTTP/1.1 200 OK"]);
    let saved = run_wirelab(&["packets", "-", "-2", "-Y", "http", "-w", "-"], &capture.pcapng()).stdout;
    assert_eq!(json_of(&["analyze", "-", "--json"], &saved)["http"][0]["body_bytes"], BODY_LEN);
}

#[test]
fn a_resend_in_a_later_subframe_is_flagged_there_alone() {
    let mut tcp = download(IPV4_ENDS);
    tcp.wait_ms(250.0).send(Server, "HTTP/1.1").send_at(Server, 1001, &FULL_SEGMENT);
    let capture = with_aggregate(&tcp.capture, 9..11);
    assert_eq!(capture.frames_matching("tcp.analysis.retransmission"), [10]);
    // With two passes, the frame is read back from the store.
    let line = capture.run(&["packets", "-", "-2", "-Y", "frame.number == 10"]);
    let (first, second) = line.split_once(" | ").unwrap();
    assert_lacks(&first.to_lowercase(), &["resend"]);
    assert_contains(&second.to_lowercase(), &["resend"]);
}

#[test]
fn explain_draws_the_subframes_side_by_side() {
    let text = aggregated_download(IPV4_ENDS).run(&["explain", "-", "5"]);
    let indents: Vec<_> = text.lines().filter_map(|line| line.find("A-MSDU subframe")).collect();
    assert_eq!(indents, [indents[0]; 4], "{text}");
}

#[test]
fn a_frame_that_the_card_has_split_keeps_its_flag_and_is_no_aggregate() {
    let mut frame = a_msdu(Client, 0, &[]);
    frame.extend(with_snap(&udp_packet(
        "192.0.2.1:4000",
        "192.0.2.53:53",
        &dns_query(1, "example.com", TYPE_A),
    )));
    let mut capture = TestCapture::new(LinkNumber::IEEE802_11);
    capture.add(0.0, frame);
    assert_eq!(capture.fields("dns", &["frame.protocols"]), ["wlan:llc:ip:udp:dns"]);
}
