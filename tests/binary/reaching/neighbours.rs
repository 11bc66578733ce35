//! ARP requests and neighbour solicitations that get no reply.

use super::*;

const REQUEST: u8 = 1;
const REPLY: u8 = 2;
const MIN_ETHERNET_LEN: usize = 60;

/// An ARP message between hosts of 192.0.2.0/24. Host 0 stands for the address 0.0.0.0.
fn arp(opcode: u8, sender: u8, target: u8) -> Vec<u8> {
    let sender_ip = if sender == 0 { [0; 4] } else { [192, 0, 2, sender] };
    let header = [0, 1, 8, 0, 6, 4, 0, opcode];
    ethernet_frame(&[
        b"\x08\x06",
        &header,
        &[2, 0, 0, 0, 0, sender],
        &sender_ip,
        &[0; 6],
        &[192, 0, 2, target],
    ])
}

/// A frame as it is after it has crossed a wire.
fn padded(mut frame: Vec<u8>) -> Vec<u8> {
    frame.resize(MIN_ETHERNET_LEN, 0);
    frame
}

/// Each of `frames` three times, `interval_ms` apart.
fn thrice(frames: &[Vec<u8>], interval_ms: f64) -> TestCapture {
    let mut capture = TestCapture::new(LinkNumber::ETHERNET);
    for round in [0.0, 1.0, 2.0] {
        for frame in frames {
            capture.add(round * interval_ms, frame.clone());
        }
    }
    capture
}

fn severities(capture: &TestCapture) -> Value {
    column(&capture.report()["findings"], "severity")
}

#[test]
fn three_requests_without_a_reply_are_a_failure_and_with_a_late_one_a_delay() {
    let mut capture = thrice(&[arp(REQUEST, 1, 77)], 1000.0);
    assert_eq!(findings(&capture.report()), json!([["arp_unanswered", "error", "unknown", "192.0.2.77"]]));
    capture.add(2001.0, arp(REPLY, 77, 1));
    assert_eq!(rows_of(&capture.report()["findings"], "severity cost_ms"), json!([["warning", 2000.0]]));
}

#[test]
fn probes_announcements_and_occasional_requests_are_no_finding() {
    assert_eq!(severities(&thrice(&[arp(REQUEST, 0, 77), arp(REQUEST, 78, 78)], 1000.0)), json!([]));
    assert_eq!(severities(&thrice(&[arp(REQUEST, 1, 77)], 30_000.0)), json!([]));
}

#[test]
fn a_sweep_is_one_note() {
    let requests: Vec<_> = (10..40).map(|target| arp(REQUEST, 1, target)).collect();
    assert_eq!(severities(&thrice(&requests, 1000.0)), json!(["note"]));
}

#[test]
fn another_hosts_requests_on_a_switch_port_are_a_note() {
    assert_eq!(severities(&thrice(&[padded(arp(REQUEST, 254, 77))], 1000.0)), json!(["note"]));

    let mut capture = thrice(&[arp(REQUEST, 254, 77)], 1000.0);
    for (from, to) in [("192.0.2.1:4000", "198.51.100.2:7"), ("198.51.100.2:7", "192.0.2.1:4000")] {
        capture.add(3000.0, ethernet_frame(&[ETHERTYPE_IPV4, &datagram(from, to, b"echo")]));
    }
    assert_eq!(severities(&capture), json!(["note"]));
}

#[test]
fn a_neighbour_solicitation_fails_alike_unless_it_detects_duplicates() {
    let solicitations_from = |source: &str| {
        let packet = neighbour_solicitation(source, "2001:db8::77");
        findings(&thrice(&[ethernet_frame(&[b"\x86\xdd", &packet])], 1000.0).report())
    };
    assert_eq!(
        solicitations_from("2001:db8::1"),
        json!([["arp_unanswered", "error", "unknown", "2001:db8::77"]])
    );
    assert_eq!(solicitations_from("::"), json!([]));
}
