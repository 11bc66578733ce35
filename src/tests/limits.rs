//! Traffic that goes past a cap on memory is counted and reported, and the analysis goes on.

use super::support::*;
use crate::analysis::{Analysis, Needs};
use crate::base::limits;
use crate::compare::{Fingerprints, compare};
use crate::fuzzing::encryption::{
    self, APPLICATION_DATA, CLIENT, HANDSHAKE, PacketEncryptor, RecordEncryptor, SERVER, hello_record, varint,
};
use crate::report::{self, Keep, Report};

/// A payload near the largest that IP allows, which fills a cap on bytes in few packets.
const LARGE_PAYLOAD_LEN: usize = 60_000;
/// Lower than the default cap on open flows, so that a test reaches it quickly.
const MAX_FLOWS: usize = 1 << 17;
/// The request that follows an oversized message. It must still be found.
const NEXT_REQUEST: &[u8] = b"GET /next HTTP/1.1\r\n\r\n";

fn analyze(capture: &TestCapture) -> Report {
    let mut source = capture.source();
    source.add_tls_secrets(encryption::key_log().as_bytes());
    source.set_max_flows(MAX_FLOWS);
    report::analyze(&mut source, Keep::Top(8), |_| {}).unwrap()
}

/// Checks that the report has an `analysis_limit` finding that contains `text`, and returns the report.
#[track_caller]
fn assert_limit_reported(capture: &TestCapture, text: &str) -> Report {
    let report = analyze(capture);
    let finding = report.findings.iter().find(|finding| finding.kind.name() == "analysis_limit");
    assert_contains(&finding.expect("no limit was reported").text, &[text]);
    report
}

fn has_uri(report: &Report, uri: &str) -> bool {
    report.http.iter().any(|exchange| exchange.uri.as_deref() == Some(uri))
}

fn established_http2() -> TcpBuilder {
    let mut tcp = TcpBuilder::established();
    tcp.send(Client, h2::client_preface());
    tcp
}

/// A connection on which both TLS hellos have been sent.
fn established_tls() -> TcpBuilder {
    let mut tcp = TcpBuilder::established();
    tcp.send(Client, hello_record(CLIENT)).send(Server, hello_record(SERVER));
    tcp
}

/// A QUIC CRYPTO frame whose bytes make a handshake message too long to end.
fn crypto_frame(offset: usize, len: usize) -> Vec<u8> {
    [&[6][..], &varint(offset), &varint(len), &vec![0xff; len]].concat()
}

#[test]
fn open_flows_are_capped() {
    let from_host = |number| udp_packet(&format!("{}:9", numbered_host(number)), "192.0.2.2:9", b"");
    let capture = TestCapture::of_packets((0..MAX_FLOWS + 3).map(from_host));
    let report = assert_limit_reported(&capture, "so 3 idle flows");
    assert_eq!(report.capture.counts.udp_flows, MAX_FLOWS as u64 + 3);
}

#[test]
fn unfinished_datagrams_are_capped_in_number_and_in_bytes() {
    let large_ones_that_fit = limits::FRAGMENT_BYTES / LARGE_PAYLOAD_LEN + 1;
    for (datagrams_kept, fragment_len) in
        [(limits::WAITING_DATAGRAMS, 8), (large_ones_that_fit, LARGE_PAYLOAD_LEN)]
    {
        let first_fragment = |id| {
            let ip = IpFields::new(numbered_host(1), numbered_host(2), UDP).id(id);
            ip.fragment(0, true, &vec![0; fragment_len])
        };
        let capture = TestCapture::of_packets((0..datagrams_kept as u16 + 3).map(first_fragment));
        assert_limit_reported(&capture, "so 3 datagrams");
    }
}

#[test]
fn bytes_buffered_behind_a_hole_are_capped() {
    let mut tcp = TcpBuilder::established();
    tcp.send(Client, format!("PUT /a HTTP/1.1\r\nContent-Length: {}\r\n\r\n", limits::REORDERED_BYTES + 1));
    tcp.send_uncaptured(Client, "x");
    for payload in vec![0; limits::REORDERED_BYTES].chunks(LARGE_PAYLOAD_LEN) {
        tcp.send_in_one_frame(Client, payload);
    }
    tcp.send(Client, NEXT_REQUEST);
    let report = assert_limit_reported(&tcp.capture, "so 1 open hole");
    assert!(has_uri(&report, "/next"));
}

#[test]
fn holes_and_unacknowledged_segments_are_capped() {
    // Each segment has one byte, so a step of 2 leaves a hole after each.
    for (cap, seq_step) in [(limits::UNACKNOWLEDGED_SEGMENTS, 1), (limits::HOLES, 2)] {
        let mut tcp = TcpBuilder::established();
        for index in 0..cap as u32 + 3 {
            tcp.send_at(Server, 1 + index * seq_step, b"x");
        }
        tcp.ack_to(Client, 2);
        assert_limit_reported(&tcp.capture, "In 1 flow, more holes or unacknowledged segments");
    }
}

#[test]
fn pending_dns_lookups_are_capped_even_on_one_flow() {
    let query = |number| {
        udp_packet("192.0.2.1:4000", "192.0.2.53:53", &dns_query(1, &format!("{number}.test"), TYPE_A))
    };
    let count = limits::PENDING_LOOKUPS + 3;
    let report = assert_limit_reported(&TestCapture::of_packets((0..count).map(query)), "so 3 lookups");
    assert_eq!(report.capture.counts.dns_lookups, count as u64);
}

#[test]
fn pipelined_http_requests_are_capped() {
    let requests = |count| "GET / HTTP/1.1\r\n\r\n".repeat(count);
    let count = limits::PENDING_REQUESTS + 5;
    let mut tcp = TcpBuilder::established();
    tcp.send(Client, requests(count));
    let report = assert_limit_reported(&tcp.capture, "so 5 requests");
    assert_eq!(report.capture.counts.http_exchanges, count as u64);

    // This response acknowledges none of the requests, so it answers none and frees no place.
    tcp.segment(Server, ACK, 1, 1, b"HTTP/1.1 200 OK\r\n\r\n").send(Client, requests(2));
    assert_limit_reported(&tcp.capture, "so 7 requests");
}

#[test]
fn an_endless_http_head_does_not_hide_the_next_request() {
    let mut tcp = TcpBuilder::established();
    tcp.send(Client, format!("GET /a HTTP/1.1\r\nCookie: {}", "c".repeat(limits::HEAD_BYTES + MSS)));
    tcp.send(Client, NEXT_REQUEST);
    let report = assert_limit_reported(&tcp.capture, "1 HTTP head");
    assert!(has_uri(&report, "/a"));
    assert!(has_uri(&report, "/next"));
}

#[test]
fn a_cap_that_is_reached_only_as_a_connection_ends_is_reported_too() {
    // Nothing fills the hole or acknowledges it, so the head behind it is read only at the end.
    let mut tcp = TcpBuilder::established();
    tcp.send(Client, NEXT_REQUEST).send_uncaptured(Client, NEXT_REQUEST);
    tcp.send(Client, format!("GET /a HTTP/1.1\r\nCookie: {}", "c".repeat(limits::HEAD_BYTES + MSS)));
    assert_limit_reported(&tcp.capture, "1 HTTP head");
}

#[test]
fn one_connection_can_reach_the_cap_on_unfinished_messages() {
    let mut tcp = TcpBuilder::established();
    tcp.send(Client, format!("GET /{} HTTP/1.1\r\n\r\n", "a".repeat(100_000)));
    tcp.send(Client, "GET / HTTP/1.1\r\n\r\n".repeat(900));
    assert_limit_reported(&tcp.capture, "so 1 large one");
}

#[test]
fn http2_headers_count_as_unfinished_messages_at_their_decoded_size() {
    // The first block grows HPACK's table to 32 kB, and adds a path, an authority and a method of 8 kB each.
    let long_value = [&b"\x7f\x81\x3e"[..], &[b'a'; 8064]].concat();
    let first_block =
        [&b"\x3f\xe1\xff\x01\x44"[..], &long_value, b"\x41", &long_value, b"\x42", &long_value].concat();
    // Each later block repeats all three in three bytes.
    let repeats: Vec<_> =
        (1..4000).flat_map(|index| h2::last_headers(1 + 2 * index, b"\xbe\xbf\xc0")).collect();
    let mut tcp = established_http2();
    tcp.send(Client, h2::last_headers(1, &first_block)).send(Client, repeats);
    assert_limit_reported(&tcp.capture, "so 1 large one");
}

#[test]
fn quic_handshakes_count_as_unfinished_messages() {
    let mut encryptor = PacketEncryptor::initial(CLIENT);
    let packets = [0, 1, 2, 3]
        .map(|index| encryptor.packet(&crypto_frame(index * LARGE_PAYLOAD_LEN, LARGE_PAYLOAD_LEN)));
    let handshakes_that_fit = limits::UNFINISHED_MESSAGE_BYTES / (packets.len() * LARGE_PAYLOAD_LEN);
    let mut capture = TestCapture::raw_ip();
    for number in 0..handshakes_that_fit + 2 {
        for packet in &packets {
            capture.add(0.0, udp_packet(&format!("{}:9", numbered_host(number)), "192.0.2.2:443", packet));
        }
    }
    assert_limit_reported(&capture, "so 2 large ones");
}

#[test]
fn open_http2_streams_are_capped() {
    const GET_OF_ROOT: &[u8] = b"\x82\x84";
    let count = limits::OPEN_STREAMS as u32 + 3;
    let requests: Vec<_> =
        (0..count).flat_map(|index| h2::last_headers(1 + 2 * index, GET_OF_ROOT)).collect();
    let report = assert_limit_reported(&established_http2().send(Client, requests).capture, "so 3 streams");
    assert_eq!(report.capture.counts.http_exchanges, u64::from(count));
}

#[test]
fn a_huge_http2_header_block_does_not_hide_the_next_request() {
    const METHOD_GET: &[u8] = b"\x82";
    // Each byte sets the size of HPACK's table, and decodes to nothing.
    let filler = vec![0x20; limits::HEADER_BLOCK_BYTES];
    let in_one_frame = h2::last_headers(1, &[METHOD_GET, &filler].concat());

    let mut in_continuations = h2::frame(h2::HEADERS, h2::END_STREAM, 1, METHOD_GET);
    for fragment in filler.chunks(16_000) {
        in_continuations.extend(h2::frame(h2::CONTINUATION, 0, 1, fragment));
    }
    in_continuations.extend(h2::frame(h2::CONTINUATION, h2::END_HEADERS, 1, b""));

    // A path of 4 kB, and then forty references to it.
    let huge_once_decoded =
        h2::last_headers(1, &[&b"\x44\x7f\x81\x1e"[..], &[b'a'; 3968], &[0xbe; 40]].concat());

    for frames in [in_one_frame, in_continuations, huge_once_decoded] {
        let mut tcp = established_http2();
        tcp.send(Client, frames).send(Client, h2::last_headers(3, b"\x82\x04\x05/next"));
        let report = assert_limit_reported(&tcp.capture, "1 header block");
        assert!(has_uri(&report, "/next"));
    }
}

#[test]
fn a_huge_tls_or_quic_handshake_is_skipped() {
    const START_OF_16_MB_CERTIFICATE: &[u8] = b"\x0b\xff\xff\xff";
    let mut tcp = established_tls();
    tcp.send(Server, RecordEncryptor::new(SERVER).record(HANDSHAKE, START_OF_16_MB_CERTIFICATE));
    tcp.send(Client, RecordEncryptor::new(CLIENT).record(APPLICATION_DATA, NEXT_REQUEST));
    let report = assert_limit_reported(&tcp.capture, "1 TLS or QUIC handshake");
    assert!(has_uri(&report, "/next"));

    let two_frames_past_the_cap = crypto_frame(limits::HANDSHAKE_BYTES, 1).repeat(2);
    let packet = PacketEncryptor::initial(CLIENT).packet(&two_frames_past_the_cap);
    let capture = TestCapture::of_packets([udp_packet("192.0.2.1:9", "192.0.2.2:443", &packet)]);
    assert_limit_reported(&capture, "1 TLS or QUIC handshake");
}

#[test]
fn decryption_is_given_up_after_too_many_failures() {
    const RECORD_HEADER_LEN: usize = 5;
    for (corrupt_records, finds_next_request) in [(100, true), (4096, false)] {
        let mut encryptor = RecordEncryptor::new(CLIENT);
        let mut tcp = established_tls();
        tcp.send(Client, encryptor.record(APPLICATION_DATA, b"GET /a HTTP/1.1\r\n\r\n"));
        let mut corrupt = Vec::new();
        for _ in 0..corrupt_records {
            let mut record = encryptor.record(APPLICATION_DATA, b"");
            record[RECORD_HEADER_LEN..].fill(0);
            corrupt.extend(record);
        }
        tcp.send(Client, corrupt).send(Client, encryptor.record(APPLICATION_DATA, NEXT_REQUEST));

        let report = analyze(&tcp.capture);
        assert_eq!(has_uri(&report, "/next"), finds_next_request);
        assert_eq!(serde_json::json!(report.tls[0])["undecrypted_reason"], "damaged");
    }
}

#[test]
fn tls_inside_tls_is_decrypted_two_layers_deep_and_no_deeper() {
    for (layers, finds_request) in [(2, true), (3, false)] {
        let mut writes = vec![(Client, NEXT_REQUEST.to_vec())];
        for _ in 0..layers {
            let mut encryptors = RecordEncryptor::for_both_sides();
            let mut outer_writes = vec![(Client, hello_record(CLIENT)), (Server, hello_record(SERVER))];
            for (from, bytes) in writes {
                outer_writes.push((from, encryptors[from.side()].record(APPLICATION_DATA, &bytes)));
            }
            writes = outer_writes;
        }
        let mut tcp = TcpBuilder::established();
        for (from, bytes) in writes {
            tcp.send(from, bytes);
        }
        assert_eq!(has_uri(&analyze(&tcp.capture), "/next"), finds_request);
    }
}

#[test]
fn a_report_lists_only_so_many_services_pings_and_frames() {
    let mut packets = Vec::new();
    for id in 0..1030 {
        let client = "192.0.2.1:4000";
        let resolver = format!("{}:53", numbered_host(id.into()));
        let failure = dns_message(id, DNS_RESPONSE | SERVFAIL, "a.test", TYPE_A, &[]);
        packets.push(udp_packet(client, &resolver, &dns_query(id, "a.test", TYPE_A)));
        packets.push(udp_packet(&resolver, client, &failure));
    }
    for number in 1..=4100 {
        let echo_request = [8, 0, 0, 0, 0, 1, 0, 1];
        packets.push(IpFields::new(numbered_host(0), numbered_host(number), ICMP).packet(&echo_request));
    }
    let malformed = vec![0x41; 20];
    packets.extend(vec![malformed; 30]);
    let mut capture = TestCapture::raw_ip();
    for (index, packet) in packets.into_iter().enumerate() {
        capture.add(index as f64 / 100.0, packet);
    }

    let report = analyze(&capture);
    assert_eq!(report.services.len(), 1024);
    assert_eq!(report.pings.len(), 4096);
    assert!(!report.findings.is_empty());
    assert!(report.findings.iter().all(|finding| finding.frames.len() <= 24));
}

#[test]
fn a_frame_that_claims_gigabytes_is_compared_as_a_bounded_number_of_segments() {
    let mut tcp = TcpBuilder::established();
    tcp.send(Client, "x");
    let frame = tcp.capture.frames.last_mut().unwrap();
    frame.wire_len = u32::MAX as usize;
    // Segmentation offload leaves the IP total length at zero, and the frame's length then stands in for it.
    frame.bytes[2..4].fill(0);

    let sightings = || {
        let mut sightings = Fingerprints::default();
        tcp.capture
            .feed(&mut Analysis::new(Needs::ANNOTATIONS | Needs::RECORDS), |view| sightings.on_frame(view));
        sightings
    };
    let comparison = compare(sightings(), sightings()).unwrap();
    let handshake_segments = 3;
    assert_eq!(comparison.a_to_b.sent + comparison.b_to_a.sent, handshake_segments + 1024);
}
