//! ICMP errors that are failures, and those that are not.

use super::*;

const CLIENT: &str = "192.0.2.1:40000";
const SERVER: &str = "198.51.100.2:9000";

/// Adds a datagram, and the "port unreachable" with which its target meets it.
fn add_refused(capture: &mut TestCapture, time_ms: f64, from: &str, to: &str) {
    let packet = datagram(from, to, &time_ms.to_be_bytes());
    let target = to.split(':').next().unwrap();
    capture.add(time_ms, packet.clone()).add(time_ms + 1.0, icmp_error(target, PORT_UNREACHABLE, &packet));
}

/// Three requests with their answers.
fn exchange() -> TestCapture {
    let mut capture = TestCapture::raw_ip();
    for round in 0..3 {
        let time_ms = 100.0 * f64::from(round);
        capture
            .add(time_ms, datagram(CLIENT, SERVER, &[round]))
            .add(time_ms + 9.0, datagram(SERVER, CLIENT, &[round]));
    }
    capture
}

#[test]
fn an_error_is_reported_without_the_packet_that_drew_it() {
    let alone = |error| findings(&TestCapture::of_packets([error]).report());
    let packet = datagram(CLIENT, SERVER, b"hello");
    assert_eq!(
        alone(icmp_error("198.51.100.2", PORT_UNREACHABLE, &packet)),
        json!([["connection_refused", "error", "server", "198.51.100.2"]])
    );
    assert_eq!(
        alone(icmp_error("192.0.2.254", HOST_UNREACHABLE, &packet)),
        json!([["unreachable", "error", "path", null]])
    );
    let probe = datagram(CLIENT, "198.51.100.2:33440", b"probe");
    assert_eq!(alone(icmp_error("198.51.100.2", PORT_UNREACHABLE, &probe)), json!([]));
}

#[test]
fn a_bounced_answer_amid_other_traffic_and_a_bounced_stun_check_are_notes() {
    let mut capture = exchange();
    let answer = datagram("198.51.100.53:53", "192.0.2.1:4000", b"an answer");
    capture.add(300.0, icmp_error("192.0.2.1", PORT_UNREACHABLE, &answer));
    let check = datagram(CLIENT, "198.51.100.9:3478", b"\0\x01\0\0\x21\x12\xa4\x42transaction.");
    capture.add(301.0, check.clone()).add(310.0, icmp_error("198.51.100.9", PORT_UNREACHABLE, &check));
    assert_eq!(column(&capture.report()["findings"], "severity"), json!(["note", "note"]));
}

#[test]
fn a_ping_that_draws_an_error_is_unreachable() {
    let request = echo_request(9, 1, 64);
    let error = icmp_error("192.0.2.254", HOST_UNREACHABLE, &request);
    let report = TestCapture::of_packets([request, error]).report();
    assert_eq!(findings(&report), json!([["unreachable", "error", "path", null]]));
    assert_contains(report["findings"][0]["text"].as_str().unwrap(), &["192.0.2.9", "host unreachable"]);
}

#[test]
fn a_server_that_goes_away_is_a_failure_and_a_client_that_does_is_none() {
    let mut server_gone = exchange();
    add_refused(&mut server_gone, 300.0, CLIENT, SERVER);
    assert_eq!(
        findings(&server_gone.report()),
        json!([["connection_refused", "error", "server", "198.51.100.2"]])
    );

    let mut client_gone = exchange();
    add_refused(&mut client_gone, 300.0, SERVER, CLIENT);
    assert_eq!(findings(&client_gone.report()), json!([]));
}

#[test]
fn the_tail_of_a_stream_may_meet_a_closed_socket() {
    let severities = |bounces: u32| {
        let mut capture = exchange();
        capture.add(250.0, datagram(CLIENT, SERVER, b"more"));
        for bounce in 0..bounces {
            add_refused(&mut capture, f64::from(300 + 200 * bounce), CLIENT, SERVER);
        }
        column(&capture.report()["findings"], "severity")
    };
    assert_eq!(severities(3), json!([]));
    assert_eq!(severities(30), json!(["error"]));
}

#[test]
fn an_error_in_mid_connection_is_a_failure_unless_the_server_is_heard_again() {
    let mut tcp = TcpBuilder::established();
    tcp.send(Client, "ping");
    let error = icmp_error("192.0.2.254", HOST_UNREACHABLE, &tcp.capture.frames[3].bytes);
    tcp.capture.add(45.0, error);
    assert_eq!(findings(&tcp.report()), json!([["unreachable", "error", "path", null]]));

    tcp.wait_ms(40.0).ack(Server);
    assert_eq!(findings(&tcp.report()), json!([["unreachable", "note", "path", null]]));
}

#[test]
fn a_syn_that_runs_out_of_hops_shows_a_routing_loop() {
    let mut tcp = TcpBuilder::without_handshake();
    let error = time_exceeded(&tcp.syn().capture.frames[0].bytes);
    // The capture goes on for long enough that silence would be a finding too.
    let report = tcp.capture.add(30.0, error).add(9000.0, datagram(CLIENT, SERVER, b"tick")).report();
    assert_eq!(findings(&report), json!([["unreachable", "error", "path", null]]));
}

#[test]
fn a_scan_is_one_note_and_repeated_refusals_at_one_port_are_an_error() {
    let refusals_at = |ports: &[u16]| {
        let mut tcp = TcpBuilder::without_handshake();
        for (&port, client_port) in ports.iter().zip(50_000..) {
            tcp.endpoints[Server].set_port(port);
            tcp.endpoints[Client].set_port(client_port);
            tcp.syn().segment(Server, RST | ACK, 0, 1, b"");
        }
        rows_of(&tcp.report()["findings"], "severity count")
    };
    assert_eq!(refusals_at(&Vec::from_iter(1..=30)), json!([["note", 30]]));
    assert_eq!(refusals_at(&[8080; 30]), json!([["error", 30]]));
}

#[test]
fn a_scan_that_a_firewall_mostly_ignores_is_no_failure_either() {
    let mut tcp = TcpBuilder::without_handshake();
    for port in 1..=30 {
        tcp.endpoints[Server].set_port(port);
        tcp.syn();
        if port % 10 == 0 {
            tcp.segment(Server, RST | ACK, 0, 1, b"");
        }
    }
    let report = tcp.capture.add(9000.0, datagram(CLIENT, SERVER, b"tick")).report();
    let expected = json!([["connection_refused", "note", 3], ["unanswered_syn", "note", 27]]);
    assert_eq!(rows_of(&report["findings"], "kind severity count"), expected);
}

#[test]
fn a_host_that_rejects_its_own_packets_does_not_speak_for_the_server() {
    let error = icmp_error("192.0.2.1", PORT_UNREACHABLE, &datagram(CLIENT, SERVER, b"hello"));
    let report = TestCapture::of_packets([error]).report();
    assert_eq!(rows_of(&report["findings"], "kind blame"), json!([["connection_refused", "client"]]));
    assert_contains(report["findings"][0]["text"].as_str().unwrap(), &["The firewall of 192.0.2.1 itself"]);
}
