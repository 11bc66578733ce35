//! Worksheets: answers that match the textbook's arithmetic, and filters that select the frames they claim to.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::ops::ControlFlow;

use super::support::*;
use crate::capture::Source;
use crate::fields::AnnotatedFrame;
use crate::fields::filter::Filter;
use crate::pipeline::StoreSink;
use crate::render::markdown;
use crate::report::{Keep, analyze_and_store};
use crate::teach::answer::Mark;
use crate::teach::worksheet::{Focus, Topic, Worksheet};

/// The worksheet of a capture file, after checking that each answer's filter selects exactly that answer's frames,
/// that no id is used twice, and that each answer as the key shows it is marked right.
fn checked_worksheet(name: &str, file: &[u8], topics: &[Topic]) -> Worksheet {
    let open = || Source::from_bytes(name, file.to_vec().into()).unwrap();
    let worksheet =
        Worksheet::of(&mut open(), Some(&Focus { flow: None, topics: topics.to_vec() }), |_| {}).unwrap();
    let mut source = open();
    let sink = StoreSink::for_charts(&source);
    let (_, store) = analyze_and_store(&mut source, Keep::Top(0), sink).unwrap();
    let mut ids = HashSet::new();
    for question in worksheet.parts.iter().flat_map(|part| &part.questions) {
        assert!(ids.insert(&question.id), "{name}: {}", question.id);
        assert_eq!(
            question.answer.mark(&question.answer.to_string()),
            Mark::Right,
            "{name}: {}",
            question.id
        );
        let mut filter = Filter::parse(question.filter.as_ref().unwrap()).unwrap();
        let mut selected = Vec::new();
        let select = |view: AnnotatedFrame| {
            if filter.matches(view) {
                selected.push(view.annotations.number);
            }
            ControlFlow::<()>::Continue(())
        };
        store.try_visit_range(store.frames(), select).unwrap();
        assert_eq!(selected, question.frames, "{name}: {:?}", question.filter);
    }
    worksheet
}

/// The worksheet with its answers, in Markdown.
fn answer_key(capture: &TestCapture) -> String {
    let with_answers = true;
    markdown::document(&checked_worksheet("test", &capture.pcapng(), Topic::all()).document(with_answers))
}

/// The answer to each question of the worksheet on `topics`, by id.
fn answers(capture: &TestCapture, topics: &[Topic]) -> BTreeMap<String, String> {
    let questions = checked_worksheet("test", &capture.pcapng(), topics)
        .parts
        .into_iter()
        .flat_map(|part| part.questions);
    questions.map(|question| (question.id, question.answer.to_string())).collect()
}

#[track_caller]
fn assert_answers(capture: &TestCapture, expected: &[(&str, &str)]) {
    let answers = answers(capture, Topic::all());
    for (id, answer) in expected {
        assert_eq!(answers.get(*id).map(String::as_str), Some(*answer), "{id}");
    }
}

#[test]
fn tcp_answers_follow_the_textbooks_formulas() {
    let key = answer_key(&upload_with_rising_rtt());
    let handshake =
        ["1000 + 1 = 1001", "4294965295 + 1 = 4294965296", "an MSS of 1000 bytes, no window scale and SACK"];
    let samples =
        ["| 6 | 1001 | 1000 | 0.200000 | 7 | 0.248000 | 48.000 ms |", "beside the client, so these"];
    let smoothed_rtt = ["0.875 × 40.000 + 0.125 × 48.000 | 41.000 ms", "| 42.875 ms", "| 52.723 ms"];
    let timeout = ["0.75 × 20.000 + 0.25 × abs(40.000 − 48.000) | 17.000 ms", "rounds that up to 1 s"];
    let transfer =
        ["5000 bytes, first in frame 11", "0 of 6 data segments", "6000 × 8 ÷ 0.580000 s = 82759 bit/s"];
    for answers in [&handshake[..], &samples, &smoothed_rtt, &timeout, &transfer] {
        assert_contains(&key, answers);
    }
    assert_lacks(&key, &["## DNS", "## Ethernet", "end the connection"]);
    assert_answers(
        &upload_with_rising_rtt(),
        &[
            ("tcp.syn_seq", "1000"),
            ("tcp.final_ack", "4294965296"),
            ("tcp.later_segment_seq", "5001"),
            ("tcp.rtt.sample", "40 ms"),
            ("tcp.rtt.is_whole_path", "yes"),
            ("tcp.smallest_window", "5000 bytes"),
            ("tcp.acked_bytes", "6000 bytes"),
            ("tcp.throughput", "82759 bit/s"),
        ],
    );
}

#[test]
fn a_retransmitted_segment_and_those_behind_it_give_no_rtt_sample() {
    let mut tcp = TcpBuilder::established();
    tcp.send(Client, [0; 2 * MSS]).wait_ms(300.0).send_at(Client, 1, &[0; MSS]).wait_ms(40.0).ack(Server);
    let key = answer_key(&tcp.capture);
    assert_answers(&tcp.capture, &[("tcp.resent_or_reordered", "1"), ("tcp.acked_bytes", "2000 bytes")]);
    assert_lacks(&key, &["tcp.rtt."]);

    for _ in 0..2 {
        tcp.send(Client, [0; MSS]).wait_ms(40.0).ack(Server);
    }
    assert_contains(
        &answer_key(&tcp.capture),
        &["none: resent (Karn's rule)", "none: its ACK waited for a resend"],
    );
    assert_answers(&tcp.capture, &[("tcp.rtt.estimated", "40.01 ms")]);
}

#[test]
fn ack_times_captured_beside_the_receiver_are_not_called_the_paths_rtt() {
    let mut tcp = TcpBuilder::established();
    for _ in 0..3 {
        tcp.wait_ms(40.0).send(Server, [0; MSS]).ack(Client);
    }
    let key = answer_key(&tcp.capture);
    assert_contains(&key, &["**These times are not the path's RTT.**", "at least 40.010 ms more"]);
}

#[test]
fn without_the_handshake_neither_it_nor_the_window_is_asked_about() {
    let mut tcp = TcpBuilder::without_handshake();
    tcp.send(Client, [0; 2 * MSS]).wait_ms(40.0).ack(Server);
    let key = answer_key(&tcp.capture);
    assert_contains(&key, &["which it does not show"]);
    assert_lacks(&key, &["tcp.syn", "tcp.smallest_window", "tcp.window_stall", "tcp.rtt.is_whole_path"]);
}

const CLIENT_MAC: [u8; 6] = [2, 0, 0, 0, 0, 1];
const SERVER_MAC: [u8; 6] = [2, 0, 0, 0, 0, 2];
const BROADCAST_MAC: [u8; 6] = [0xff; 6];

fn frame_to(destination: [u8; 6], ethertype: &[u8], payload: &[u8]) -> Vec<u8> {
    [&destination[..], &CLIENT_MAC, ethertype, payload].concat()
}

const ARP_REQUEST: u8 = 1;
const ARP_REPLY: u8 = 2;

/// An ARP message from 192.0.2.`sender` about or to 192.0.2.`target`. A host's Ethernet address ends as its IP address.
fn arp_frame(operation: u8, sender: u8, target: u8) -> Vec<u8> {
    const ETHERTYPE_ARP: &[u8] = b"\x08\x06";
    const IPV4_OVER_ETHERNET: [u8; 6] = [0, 1, 8, 0, 6, 4];
    let mac = |host| [2, 0, 0, 0, 0, host];
    let (destination, target_mac) =
        if operation == ARP_REQUEST { (BROADCAST_MAC, [0; 6]) } else { (mac(target), mac(target)) };
    let addresses = [&mac(sender)[..], &[192, 0, 2, sender], &target_mac, &[192, 0, 2, target]].concat();
    frame_to(destination, ETHERTYPE_ARP, &[&IPV4_OVER_ETHERNET[..], &[0, operation], &addresses].concat())
}

/// 192.0.2.1 asks for 192.0.2.2, and is answered after 2 ms.
fn add_arp(capture: &mut TestCapture) {
    capture.add(0.0, arp_frame(ARP_REQUEST, 1, 2));
    capture.add(2.0, arp_frame(ARP_REPLY, 2, 1));
}

#[test]
fn an_arp_reply_answers_the_latest_request_of_the_host_that_it_is_sent_to() {
    let mut capture = TestCapture::new(LinkNumber::ETHERNET);
    for time_ms in 0..100 {
        capture.add(f64::from(time_ms), arp_frame(ARP_REQUEST, 9, 200));
    }
    capture.add(100.0, arp_frame(ARP_REQUEST, 1, 2));
    capture.add(3800.0, arp_frame(ARP_REQUEST, 1, 2));
    capture.add(3801.0, arp_frame(ARP_REQUEST, 3, 2));
    capture.add(3803.0, arp_frame(ARP_REPLY, 2, 1));
    assert_answers(
        &capture,
        &[("arp.reply_frame", "104"), ("arp.reply_time", "3 ms"), ("arp.target", "192.0.2.2")],
    );
    assert_contains(&answer_key(&capture), &["Frame 102 is an ARP request"]);
}

/// A ping with identifier 7 and sequence number 9, answered after 25 ms. Each message is in two fragments.
fn add_fragmented_ping(capture: &mut TestCapture) {
    let request = IpFields::new(test_address(1), test_address(2), ICMP).id(0x1234);
    let reply = IpFields::new(test_address(2), test_address(1), ICMP).id(5);
    for (time_ms, ip, icmp_type, destination) in
        [(10.0, request, 8, SERVER_MAC), (35.0, reply, 0, CLIENT_MAC)]
    {
        let message = [&[icmp_type, 0, 0, 0, 0, 7, 0, 9][..], &[0; 32]].concat();
        capture.add(time_ms, frame_to(destination, ETHERTYPE_IPV4, &ip.fragment(0, true, &message[..24])));
        capture.add(time_ms, frame_to(destination, ETHERTYPE_IPV4, &ip.fragment(24, false, &message[24..])));
    }
}

/// A DHCPREQUEST and its DHCPACK, for 192.0.2.77.
fn add_dhcp(capture: &mut TestCapture) {
    const MAGIC_COOKIE: [u8; 4] = [99, 130, 83, 99];
    const LEASE_OF_7200_SECONDS: [u8; 6] = [51, 4, 0, 0, 0x1c, 0x20];
    const ROUTER: [u8; 6] = [3, 4, 192, 0, 2, 254];
    const END: u8 = 255;
    for (op, message_type, from, to) in
        [(1, 3, "0.0.0.0:68", "255.255.255.255:67"), (2, 5, "192.0.2.2:67", "192.0.2.1:68")]
    {
        let mut message = vec![0; 236];
        // The op, the hardware type and length, the hops, and the transaction id.
        message[..8].copy_from_slice(&[op, 1, 6, 0, 0, 0, 0xbe, 0xef]);
        message[16..20].copy_from_slice(&[192, 0, 2, 77]);
        message.extend(MAGIC_COOKIE);
        message.extend([53, 1, message_type]);
        message.extend(LEASE_OF_7200_SECONDS);
        message.extend(ROUTER);
        message.push(END);
        capture.add(50.0, frame_to(BROADCAST_MAC, ETHERTYPE_IPV4, &udp_packet(from, to, &message)));
    }
}

#[test]
fn arp_fragments_ping_and_dhcp_get_their_answers() {
    let mut capture = TestCapture::new(LinkNumber::ETHERNET);
    add_arp(&mut capture);
    add_fragmented_ping(&mut capture);
    add_dhcp(&mut capture);
    let key = answer_key(&capture);
    assert_contains(&key, &["| 4 | 3 | 24 | 16 | 0 |", "24 + 16 = 40 bytes", "264 − 8 = 256"]);
    assert_answers(
        &capture,
        &[
            ("arp.reply_address", "02:00:00:00:00:02"),
            ("arp.reply_time", "2 ms"),
            ("ip.fragment_id", "0x1234"),
            ("ip.last_fragment_offset", "24 bytes"),
            ("icmp.identifier", "7"),
            ("icmp.reply_time", "25 ms"),
            ("dhcp.transaction_id", "0xbeef"),
            ("dhcp.address", "192.0.2.77"),
            ("dhcp.lease_time", "7200 s"),
            ("dhcp.router", "192.0.2.254"),
        ],
    );
}

fn add_lookup(capture: &mut TestCapture, time_ms: f64, name: &str, kind: u16, answer: &[u8]) {
    let client = format!("192.0.2.1:{}", 5000 + time_ms as u16);
    capture.add(time_ms, udp_packet(&client, "192.0.2.9:53", &dns_query(1, name, kind)));
    capture.add(
        time_ms + 5.0,
        udp_packet("192.0.2.9:53", &client, &dns_response(1, name, kind, &[(kind, answer)])),
    );
}

#[test]
fn background_traffic_is_asked_about_only_when_its_topic_is_named() {
    const TYPE_PTR: u16 = 12;
    let mut tcp = TcpBuilder::established();
    tcp.send(Client, [0; 4 * MSS]).wait_ms(40.0).ack(Server);
    add_lookup(&mut tcp.capture, 200.0, "9.2.0.192.in-addr.arpa", TYPE_PTR, b"\x02ns\x04test\x00");
    add_lookup(&mut tcp.capture, 300.0, "tracker.test", TYPE_A, &[203, 0, 113, 5]);

    let by_default = answers(&tcp.capture, &[]);
    assert!(by_default.contains_key("tcp.syn_seq"));
    assert!(by_default.keys().all(|id| !id.starts_with("dns.") && !id.starts_with("udp.")), "{by_default:?}");
    let on_dns = answers(&tcp.capture, &[Topic::Dns]);
    assert_eq!(on_dns["dns.name"], "tracker.test");
    assert!(on_dns.keys().all(|id| id.starts_with("dns.")));
}

#[test]
fn in_a_capture_of_pings_the_lookup_that_led_to_them_is_asked_about() {
    let mut capture = TestCapture::raw_ip();
    add_lookup(&mut capture, 0.0, "other.test", TYPE_A, &[203, 0, 113, 5]);
    add_lookup(&mut capture, 10.0, "pinged.test", TYPE_A, &[192, 0, 2, 2]);
    for sequence in 0..4 {
        let request = [&[8, 0, 0, 0, 0, 7, 0, sequence][..], &[0; 56]].concat();
        let ip = IpFields::new(test_address(1), test_address(2), ICMP);
        capture.add(100.0 + f64::from(sequence), ip.fragment(0, false, &request));
    }
    let answers = answers(&capture, &[]);
    assert_eq!([&answers["ip.protocol"], &answers["dns.name"]], ["1 (ICMP)", "pinged.test"]);
}

#[test]
fn markdown_in_packets_stays_inside_code_spans() {
    let markdown = "``<ODD>[ODD](x)`*ODD*|";
    let mut tcp = TcpBuilder::established();
    tcp.send(Client, format!("GET /{markdown}?password=hunter2 HTTP/1.1\r\nHost: {markdown}\r\n\r\n"))
        .wait_ms(40.0);
    tcp.send(Server, format!("HTTP/1.1 200 OK\r\nContent-Type: {markdown}\r\nContent-Length: 0\r\n\r\n"));
    let name = format!("{markdown}\n# ODD.test");
    let response = dns_response(1, &name, TYPE_A, &[(TYPE_A, &[1, 2, 3, 4])]);
    tcp.capture.add(200.0, udp_packet("192.0.2.1:5000", "192.0.2.9:53", &dns_query(1, &name, TYPE_A)));
    tcp.capture.add(210.0, udp_packet("192.0.2.9:53", "192.0.2.1:5000", &response));

    let key = answer_key(&tcp.capture);
    assert!(key.matches("<ODD>").count() >= 4, "{key}");
    assert_lacks(&key, &["hunter2", "``"]);
    for line in key.lines() {
        for outside_code_span in line.split('`').step_by(2) {
            assert!(!outside_code_span.to_uppercase().contains("ODD"), "{line}");
        }
    }
}

#[test]
fn a_multicast_query_goes_to_its_group_and_not_to_whoever_answers() {
    let group = "224.0.0.251:5353";
    let query = dns_message(0, 0, "a.local", TYPE_A, &[]);
    let response = dns_message(0, DNS_AUTHORITATIVE, "a.local", TYPE_A, &[(TYPE_A, &[192, 0, 2, 9])]);
    let mut capture = TestCapture::raw_ip();
    capture.add(0.0, udp_packet("192.0.2.1:5353", group, &query));
    capture.add(9.0, udp_packet("192.0.2.9:5353", group, &response));
    assert_answers(&capture, &[("dns.server", "224.0.0.251"), ("dns.address", "192.0.2.9")]);
    assert_lacks(&answer_key(&capture), &["transaction id"]);
}

#[test]
fn every_filter_selects_its_answers_frames() {
    let sample =
        checked_worksheet("sample", &fs::read("captures/slow-download.pcapng").unwrap(), Topic::all());
    let titles: Vec<_> = sample.parts.iter().map(|part| part.title).collect();
    assert_eq!(titles, ["Ethernet", "IP", "UDP", "DNS", "TCP", "HTTP", "TLS"]);

    for entry in fs::read_dir("tests/cases/reading").unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|extension| extension != "json") {
            let worksheet =
                checked_worksheet(path.to_str().unwrap(), &fs::read(&path).unwrap(), Topic::all());
            assert!(!worksheet.parts.is_empty());
        }
    }
}
