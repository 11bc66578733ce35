//! Pings and traceroutes that are refused, sent to groups, or only look like what they are not.

use std::net::IpAddr;

use serde_json::{Value, json};

use crate::support::*;

const ICMPV6: u8 = 58;
const PORT_UNREACHABLE: u8 = 3;
const PROHIBITED: u8 = 13;

/// The "destination unreachable" with which 192.0.2.`from` answers `packet` from 192.0.2.1.
fn unreachable(from: u8, code: u8, packet: &[u8]) -> Vec<u8> {
    let message = [&[3, code, 0, 0, 0, 0, 0, 0], packet].concat();
    IpFields::new(test_address(from), test_address(1), ICMP).packet(&message)
}

fn with_ttl(mut packet: Vec<u8>, ttl: u8) -> Vec<u8> {
    packet[TTL_OFFSET] = ttl;
    packet
}

/// A ping of 192.0.2.`target`, once a second, in which `answers` gives what comes back for each request.
fn ping(target: u8, count: u8, answers: impl Fn(u8) -> Vec<Vec<u8>>) -> Value {
    let mut capture = TestCapture::raw_ip();
    for seq in 0..count {
        let sent_ms = f64::from(seq) * 1000.0;
        capture.add(sent_ms, echo_request(target, seq, 64));
        for answer in answers(seq) {
            capture.add(sent_ms + 1.0, answer);
        }
    }
    capture.add(300_000.0, udp_packet("192.0.2.8:9", "192.0.2.9:9", b"later"));
    capture.report()
}

fn findings(report: &Value) -> Value {
    rows_of(&report["findings"], "kind severity")
}

#[test]
fn a_route_ends_at_whoever_prohibits_it_and_is_reached_if_that_is_the_target() {
    let udp_probe: fn(u8) -> Vec<u8> =
        |ttl| with_ttl(udp_packet("192.0.2.1:40000", &format!("192.0.2.3:500{ttl}"), b"probe"), ttl);
    for probe in [udp_probe, |ttl| echo_request(3, ttl, ttl)] {
        for (refuser, is_reached) in [(3, true), (253, false)] {
            let mut capture = TestCapture::raw_ip();
            capture.add(0.0, probe(1)).add(1.0, time_exceeded(&probe(1)));
            capture.add(2.0, probe(2)).add(3.0, unreachable(refuser, PROHIBITED, &probe(2)));
            capture.add(4.0, probe(3));
            let report = capture.report();
            let route = &report["traceroutes"][0];
            assert_eq!(route["reached"], is_reached);
            assert_eq!(column(&route["hops"], "address"), json!(["192.0.2.254", test_address(refuser)]));
            assert_eq!(findings(&report), json!([]));
        }
    }
}

#[test]
fn a_refused_syn_with_a_short_ttl_is_a_probe_only_if_a_route_was_traced() {
    let syn = |port: u16, ttl| {
        let mut tcp = TcpBuilder::between(&format!("192.0.2.1:{port}"), "192.0.2.3:179");
        with_ttl(tcp.syn().capture.frames[0].bytes.clone(), ttl)
    };
    let refusal = |port| {
        let header =
            etherparse::TcpHeader { rst: true, ack: true, ..etherparse::TcpHeader::new(179, port, 0, 0) };
        let syn_seq = u32::from_be_bytes(syn(port, 1)[IPV4_HEADER_LEN + 4..][..4].try_into().unwrap());
        let mut header = etherparse::TcpHeader { acknowledgment_number: syn_seq.wrapping_add(1), ..header };
        header.checksum = header.calc_checksum_ipv4_raw([192, 0, 2, 3], [192, 0, 2, 1], &[]).unwrap();
        IpFields::new(test_address(3), test_address(1), TCP).packet(&header.to_bytes())
    };

    let mut bgp = TestCapture::raw_ip();
    bgp.add(0.0, syn(40_000, 1)).add(1.0, refusal(40_000));
    assert_eq!(findings(&bgp.report()), json!([["connection_refused", "error"]]));
    assert_eq!(bgp.report()["traceroutes"], json!([]));

    for is_router_silent in [false, true] {
        let mut trace = TestCapture::raw_ip();
        trace.add(0.0, syn(40_000, 1));
        if !is_router_silent {
            trace.add(1.0, time_exceeded(&syn(40_000, 1)));
        }
        trace.add(3000.0, syn(40_001, 2)).add(3001.0, refusal(40_001));
        assert_eq!(findings(&trace.report()), json!([]));
        assert_eq!(trace.report()["traceroutes"][0]["reached"], true);
    }
}

#[test]
fn a_udp_traceroute_to_a_neighbour_is_no_refusal() {
    let probe = with_ttl(udp_packet("192.0.2.1:40000", "192.0.2.3:33434", b"probe"), 1);
    let capture = TestCapture::of_packets([probe.clone(), unreachable(3, PORT_UNREACHABLE, &probe)]);
    assert_eq!(findings(&capture.report()), json!([]));
}

#[test]
fn a_broadcast_ping_is_answered_by_any_host_and_may_be_ignored_by_all() {
    // Nothing but the replies shows that 192.0.2.127 is a broadcast address.
    let answered = ping(127, 4, |seq| vec![echo_reply(7, seq), echo_reply(8, seq)]);
    assert_eq!(rows_of(&answered["pings"], "server sent received lost"), json!([["192.0.2.127", 4, 4, 0]]));
    assert_eq!(findings(&answered), json!([]));

    assert_eq!(findings(&ping(255, 4, |_| vec![])), json!([]));
    assert_eq!(findings(&ping(2, 4, |_| vec![])), json!([["ping_loss", "warning"]]));
}

#[test]
fn a_multicast_ping_over_ipv6_has_its_replies() {
    let [client, all_nodes, neighbour]: [IpAddr; 3] =
        ["fe80::1", "ff02::1", "fe80::2"].map(|address| address.parse().unwrap());
    let mut capture = TestCapture::raw_ip();
    for seq in 0..3 {
        let sent_ms = f64::from(seq) * 1000.0;
        capture.add(
            sent_ms,
            IpFields::new(client, all_nodes, ICMPV6).ttl(1).packet(&[128, 0, 0, 0, 0, 1, 0, seq]),
        );
        capture.add(
            sent_ms + 2.0,
            IpFields::new(neighbour, client, ICMPV6).packet(&[129, 0, 0, 0, 0, 1, 0, seq]),
        );
    }
    assert_eq!(rows_of(&capture.report()["pings"], "server received lost"), json!([["ff02::1", 3, 0]]));
}

#[test]
fn one_hosts_duplicate_reply_does_not_answer_for_another_in_a_sweep() {
    let mut capture = TestCapture::raw_ip();
    capture.add(0.0, echo_request(2, 1, 64)).add(1.0, echo_reply(2, 1));
    capture.add(2.0, echo_request(3, 1, 64)).add(2000.0, echo_reply(2, 1));
    assert_eq!(rows_of(&capture.report()["pings"], "received lost"), json!([[1, 0], [0, 1]]));
}

#[test]
fn requests_with_one_sequence_number_each_have_their_reply() {
    let mut capture = TestCapture::raw_ip();
    for (index, time_ms) in [0.0, 200.0, 400.0].into_iter().enumerate() {
        let ip = |from, to| IpFields::new(test_address(from), test_address(to), ICMP).id(index as u16);
        capture.add(time_ms, ip(1, 2).packet(&[8, 0, 0, 0, 0, 1, 0, 0]));
        capture.add(time_ms + 600.0, ip(2, 1).packet(&[0, 0, 0, 0, 0, 1, 0, 0]));
    }
    let report = TestCapture::merged(&[&capture]).report();
    assert_eq!(rows_of(&report["pings"], "sent received lost"), json!([[3, 3, 0]]));
}

#[test]
fn a_rejected_ping_is_lost_and_names_who_rejected_it() {
    for code in [PORT_UNREACHABLE, PROHIBITED] {
        let report = ping(2, 3, |seq| vec![unreachable(254, code, &echo_request(2, seq, 64))]);
        let figures = values_of(&report["pings"][0], "received lost rejected rejected_by unanswered_frames");
        assert_eq!(figures, json!([0, 3, 3, "192.0.2.254", [1, 3, 5]]));
        assert_eq!(report["findings"][0]["blame"], "path");
        assert_contains(&report["findings"].to_string(), &["192.0.2.254 answered 3 of them"]);
    }
}

#[test]
fn a_trivial_loss_of_pings_is_only_a_note() {
    let losing = |count, lost: &'static [u8]| {
        findings(&ping(2, count, |seq| if lost.contains(&seq) { vec![] } else { vec![echo_reply(2, seq)] }))
    };
    for trivial in [losing(5, &[0]), losing(200, &[77]), losing(2, &[0, 1])] {
        assert_eq!(trivial, json!([["ping_loss", "note"]]));
    }
    for real in [losing(5, &[2]), losing(5, &[0, 3]), losing(200, &[7, 77, 177])] {
        assert_eq!(real, json!([["ping_loss", "warning"]]));
    }
}
