//! Slow answers and lockstep in protocols that are not read, and the traffic that only looks like them.

use serde_json::json;

use super::findings_of;
use crate::support::*;

const QUERY: [u8; 60] = [0x51; 60];
const ROWS: [u8; 200] = [0x02; 200];

/// The client sends `request`, and the server takes `server_ms` to send `answer`.
fn turn(tcp: &mut TcpBuilder, request: &[u8], server_ms: f64, answer: &[u8]) {
    tcp.send(Client, request).wait_ms(RTT_MS);
    if server_ms > 0.0 {
        tcp.ack(Server).wait_ms(server_ms);
    }
    tcp.send(Server, answer).ack(Client);
}

fn push(tcp: &mut TcpBuilder, after_ms: f64, message: &[u8]) {
    tcp.wait_ms(after_ms).send(Server, message).ack(Client);
}

/// A record of encrypted data with `len` bytes after its header.
fn tls_record(len: u16) -> Vec<u8> {
    [&[23, 3, 3], len.to_be_bytes().as_slice(), &vec![0xa5; len.into()]].concat()
}

fn assert_no_slow_server(tcp: &TcpBuilder) {
    let report = tcp.report();
    assert_eq!(values_of(&report, "verdict findings"), json!(["healthy", []]));
}

#[test]
fn a_slow_answer_is_found_without_a_decoder() {
    let mut tcp = TcpBuilder::established();
    turn(&mut tcp, &QUERY, 0.0, &ROWS);
    tcp.wait_ms(5000.0);
    turn(&mut tcp, &QUERY, 1500.0, &ROWS);
    let report = tcp.report();
    let [finding] = findings_of(&report, "slow_server")[..] else { panic!("{report}") };
    assert_eq!(number(&finding["cost_ms"]).round(), 1500.0);
    assert_eq!(number(&finding["figures"]["server_time_ms"]).round(), 1500.0);
    assert_eq!(number(&finding["start_s"]).round(), 5.0);
    let expected = json!(["server", {"ip": "198.51.100.2", "port": 8080}, [7, 9]]);
    assert_eq!(values_of(finding, "blame server frames"), expected);
    assert_eq!(report["verdict"], "slow");
}

#[test]
fn a_short_query_straight_after_an_answer_is_no_receipt() {
    let mut tcp = TcpBuilder::established();
    turn(&mut tcp, &QUERY, 0.0, &ROWS);
    turn(&mut tcp, b"Q\0\0\0\x0dselect 1\0", 2000.0, &ROWS);
    assert_eq!(tcp.report()["verdict"], "slow");
}

#[test]
fn a_slow_greeting_is_a_slow_answer() {
    let mut tcp = TcpBuilder::established();
    push(&mut tcp, RTT_MS + 2000.0, b"220 mail.example.com ready\r\n");
    turn(&mut tcp, b"ehlo client.example.com\r\n", 0.0, b"250 hello\r\n");
    assert_eq!(column(&tcp.report()["findings"], "kind"), json!(["slow_server"]));
}

#[test]
fn a_slow_login_is_found_although_the_session_goes_on_to_push() {
    let mut tcp = TcpBuilder::established();
    for server_ms in [0.0, 0.0, 0.0, 3000.0, 0.0] {
        turn(&mut tcp, &QUERY, server_ms, &ROWS);
    }
    for _ in 0..20 {
        push(&mut tcp, 500.0, &ROWS);
    }
    assert_eq!(rows_of(&tcp.report()["findings"], "kind count"), json!([["slow_server", 1]]));
}

#[test]
fn pushes_after_a_subscription_are_no_slow_answers() {
    let mut tcp = TcpBuilder::established();
    turn(&mut tcp, &QUERY, 2000.0, &ROWS);
    push(&mut tcp, 2000.0, &ROWS);
    assert_no_slow_server(&tcp);
}

#[test]
fn pushes_that_the_client_confirms_are_no_slow_answers() {
    let mut tcp = TcpBuilder::established();
    turn(&mut tcp, &QUERY, 0.0, &ROWS);
    push(&mut tcp, 2000.0, &ROWS);
    for _ in 0..20 {
        turn(&mut tcp, &[0x40; 21], 2000.0, &ROWS);
    }
    assert_no_slow_server(&tcp);
}

#[test]
fn a_greeting_and_later_reports_that_are_each_confirmed_are_no_slow_answers() {
    let mut tcp = TcpBuilder::established();
    push(&mut tcp, RTT_MS, &ROWS);
    for _ in 0..5 {
        turn(&mut tcp, &[0x05; 15], 2000.0, &ROWS);
    }
    assert_no_slow_server(&tcp);
}

#[test]
fn a_polling_client_that_passes_for_the_server_is_not_slow() {
    // With no handshake and two high ports, the first to send is taken for the client. Here it is the one that answers.
    let mut tcp = TcpBuilder::between("192.0.2.1:44818", "198.51.100.2:52593");
    for _ in 0..5 {
        tcp.send(Client, ROWS).wait_ms(0.1).ack(Server).wait_ms(1000.0).send(Server, QUERY).wait_ms(0.1);
    }
    assert_no_slow_server(&tcp);
}

#[test]
fn heartbeats_from_both_sides_are_no_slow_answers() {
    let mut tcp = TcpBuilder::established();
    turn(&mut tcp, &QUERY, 0.0, &ROWS);
    for _ in 0..5 {
        tcp.wait_ms(20_000.0);
        turn(&mut tcp, &[0xff; 19], 10_000.0, &[0xff; 19]);
    }
    assert_no_slow_server(&tcp);
}

#[test]
fn a_server_that_speaks_now_and_then_to_a_talkative_client_is_not_slow() {
    let mut tcp = TcpBuilder::established();
    for _ in 0..5 {
        for _ in 0..3 {
            tcp.send(Client, QUERY).wait_ms(RTT_MS).ack(Server).wait_ms(700.0);
        }
        push(&mut tcp, 0.0, &ROWS);
    }
    assert_no_slow_server(&tcp);
}

#[test]
fn a_tls_close_after_idle_time_is_no_slow_answer_and_a_late_response_is() {
    let with_last_words = |len| {
        let mut tcp = TcpBuilder::established();
        turn(&mut tcp, &tls_record(300), 0.0, &tls_record(500));
        turn(&mut tcp, &tls_record(60), 5000.0, &tls_record(len));
        tcp.fin(Server).fin(Client).wait_ms(RTT_MS).ack(Server);
        tcp
    };
    assert_no_slow_server(&with_last_words(19));
    assert_no_slow_server(&with_last_words(80));
    assert_eq!(with_last_words(400).report()["verdict"], "slow");
}

#[test]
fn a_client_that_gives_up_on_its_last_request_is_told_from_one_that_says_goodbye() {
    let ending_with = |message: &[u8]| {
        let mut tcp = TcpBuilder::between("192.0.2.1:50000", "198.51.100.2:5432");
        tcp.handshake();
        turn(&mut tcp, &QUERY, 0.0, &ROWS);
        tcp.send(Client, message).wait_ms(RTT_MS).ack(Server).wait_ms(10_000.0).close();
        tcp.report()
    };
    let findings = &ending_with(&QUERY)["findings"];
    assert_eq!(rows_of(findings, "kind severity"), json!([["request_unanswered", "warning"]]));
    assert_eq!(ending_with(b"X\0\0\0\x04")["findings"], json!([]));
}

#[test]
fn a_slow_answer_in_mid_stream_is_found_from_a_bound_on_the_round_trip() {
    let http =
        [b"GET / HTTP/1.1\r\nHost: example.com\r\n\r\n".as_slice(), b"HTTP/1.1 204 No Content\r\n\r\n"];
    for [request, answer] in [[QUERY.as_slice(), &ROWS], http] {
        let mut tcp = TcpBuilder::between("192.0.2.1:50000", "198.51.100.2:5432");
        for server_ms in [0.0, 0.0, 2000.0, 0.0] {
            turn(&mut tcp, request, server_ms, answer);
            tcp.wait_ms(500.0);
        }
        let report = tcp.report();
        let [finding] = findings_of(&report, "slow_server")[..] else { panic!("{report}") };
        assert_contains(finding["text"].as_str().unwrap(), &["took at least 2.00 s", "of at most 40.0 ms"]);
    }
}

#[test]
fn a_very_long_wait_inside_tls_is_a_warning_unless_it_looks_like_a_poll() {
    let with_answer_of = |len| {
        let mut tcp = TcpBuilder::established();
        turn(&mut tcp, &tls_record(300), 25_000.0, &tls_record(len));
        column(&tcp.report()["findings"], "severity")
    };
    assert_eq!(with_answer_of(200), json!(["note"]));
    assert_eq!(with_answer_of(9100), json!(["warning"]));
}

#[test]
fn a_small_tls_answer_is_no_goodbye_if_the_client_closes_first() {
    let mut tcp = TcpBuilder::established();
    turn(&mut tcp, &tls_record(300), 2000.0, &tls_record(76));
    assert_eq!(tcp.close().report()["verdict"], "slow");
}

#[test]
fn a_messaging_protocol_has_no_slow_answers() {
    let mut tcp = TcpBuilder::between("192.0.2.1:50000", "198.51.100.2:1883");
    tcp.handshake();
    turn(&mut tcp, &QUERY, 4000.0, &ROWS);
    assert_no_slow_server(&tcp);
}

/// Forty pieces of 8 kB, each asked for `client_ms` after the one before.
fn pieces(client_ms: f64) -> TcpBuilder {
    let mut tcp = TcpBuilder::established();
    for _ in 0..40 {
        turn(&mut tcp, &QUERY, 0.0, &[0x02; 8100]);
        tcp.wait_ms(client_ms);
    }
    tcp
}

#[test]
fn pieces_that_each_wait_to_be_asked_for_are_lockstep() {
    let report = pieces(0.5).report();
    assert_eq!(
        rows_of(&report["findings"], "kind severity blame"),
        json!([["lockstep", "warning", "client"]])
    );
    let round_trips = number(&report["findings"][0]["cost_ms"]) / RTT_MS;
    assert_eq!(round_trips.round(), 39.0);
}

#[test]
fn pieces_that_the_client_asks_for_at_its_own_pace_are_not_lockstep() {
    assert_eq!(pieces(200.0).report()["findings"], json!([]));
}
