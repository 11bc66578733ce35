//! Handshakes that fail, and requests that fail inside TLS, with its keys and without.

use rustls::version::{TLS12, TLS13};

use super::*;
use crate::outcomes::{assert_part, failures, text_of};

const TLS_FAILURE: &str = "tls_failure error server";
const RESET: &str = "connection_reset error server";

/// The four flights of a handshake, the client's first.
fn flights(version: TlsVersion) -> (Vec<Vec<u8>>, RustlsSession) {
    let mut flights = Vec::new();
    let session = RustlsSession::handshake(TlsConfigs::new(version, "http/1.1"), |_, flight| {
        flights.push(flight.to_vec())
    });
    (flights, session)
}

/// A connection on which the first `count` flights of a handshake have been sent and acknowledged.
fn after_flights(version: TlsVersion, count: usize) -> (TcpBuilder, RustlsSession) {
    let (flights, session) = flights(version);
    let mut tcp = TcpBuilder::established();
    for (from, flight) in [Client, Server, Client, Server].into_iter().zip(&flights).take(count) {
        tcp.send(from, flight).wait_ms(if from == Client { RTT_MS } else { 0.0 }).ack(from.other());
    }
    (tcp, session)
}

fn reset(tcp: &mut TcpBuilder, from: Peer) -> &mut TcpBuilder {
    tcp.segment(from, RST, tcp.next_seq[from], 0, b"")
}

#[track_caller]
fn assert_handshake(report: &Value, outcome: &str, findings: &[&str]) {
    assert_eq!(column(&report["tls"], "outcome"), json!([outcome]));
    assert_eq!(failures(report), findings);
}

#[test]
fn a_hello_may_be_reset_closed_or_never_answered() {
    let hello = || after_flights(&TLS13, 1).0;
    assert_handshake(&reset(&mut hello(), Server).report(), "reset", &[TLS_FAILURE]);
    assert_handshake(&hello().fin(Server).report(), "unanswered", &[TLS_FAILURE]);

    let report = hello().wait_ms(4000.0).fin(Client).report();
    assert_handshake(&report, "unanswered", &[TLS_FAILURE]);
    assert_part(&report["tls"][0], "tls", 4000.0 + RTT_MS);

    assert_handshake(&hello().report(), "unknown", &[]);
    assert_handshake(&hello().close().report(), "cancelled", &[]);
}

#[test]
fn a_handshake_that_the_client_leaves_is_not_the_servers_failure() {
    let answered = || after_flights(&TLS12, 2).0;
    assert_handshake(&reset(answered().wait_ms(3000.0), Client).report(), "cancelled", &[]);
    assert_handshake(&answered().wait_ms(10_000.0).fin(Server).report(), "cancelled", &[]);

    let report = reset(&mut after_flights(&TLS12, 3).0, Server).report();
    assert_handshake(&report, "reset", &[TLS_FAILURE]);
}

#[test]
fn a_plain_answer_shows_a_plain_port_and_a_missed_record_does_not() {
    let report =
        after_flights(&TLS13, 1).0.send(Server, "HTTP/1.1 400 Bad Request\r\n\r\n").fin(Server).report();
    assert_handshake(&report, "error", &["tls_failure error unknown"]);
    assert_contains(text_of(&report, "tls_failure"), &["plain HTTP"]);

    let mut tcp = TcpBuilder::without_handshake();
    tcp.send(Client, &flights(&TLS12).0[0])
        .send_uncaptured(Server, FULL_SEGMENT)
        .send(Server, "part of a certificate");
    assert_handshake(&tcp.report(), "unknown", &[]);
}

#[test]
fn an_alert_is_blamed_by_what_it_says_even_if_it_is_seen_alone() {
    let alert = |description: u8| [21, 3, 3, 0, 2, 2, description];
    let (certificate_expired, unknown_ca, internal_error, close_notify) = (45, 48, 80, 0);
    for (from, description, blame) in [
        (Client, certificate_expired, "server"),
        (Client, unknown_ca, "unknown"),
        (Client, internal_error, "client"),
    ] {
        let finding = format!("tls_alert error {blame}");
        let report = after_flights(&TLS12, 2).0.send(from, alert(description)).fin(from).report();
        assert_handshake(&report, "error", &[&finding]);
        assert_handshake(
            &TcpBuilder::established().send(from, alert(description)).report(),
            "error",
            &[&finding],
        );
    }
    assert_handshake(
        &after_flights(&TLS12, 2).0.send(Client, alert(close_notify)).report(),
        "cancelled",
        &[],
    );
}

#[test]
fn an_encrypted_alert_in_place_of_finished_is_known_by_its_size() {
    let alert = [&[23, 3, 3, 0, 19][..], &[7; 19]].concat();
    let report = after_flights(&TLS13, 2).0.send(Client, alert).fin(Client).report();
    assert_handshake(&report, "error", &["tls_failure error unknown"]);
}

#[test]
fn a_download_that_is_cut_inside_a_record_fails_with_keys_and_without() {
    let (mut tcp, mut tls) = after_flights(&TLS13, 4);
    tcp.send(Client, tls.encrypt(Client, &request("/"))).wait_ms(RTT_MS);
    tcp.send(Server, &tls.encrypt(Server, &response("", &filler(50_000)))[..20_500]).ack(Client);
    let with_keys = |tcp: &TcpBuilder| CaptureFolder::with(&tcp.capture, tls.key_log()).report();

    let report = with_keys(tcp.clone().fin(Server));
    assert_eq!(report["http"][0]["outcome"], "truncated");
    assert_handshake(&report, "ok", &["response_truncated error server"]);

    let report = with_keys(reset(&mut tcp, Server));
    assert_eq!(report["http"][0]["outcome"], "reset");
    assert_handshake(&report, "ok", &[RESET]);
    assert_handshake(&tcp.report(), "ok", &[RESET]);
}

#[test]
fn without_keys_a_reset_counts_only_while_a_request_has_no_answer() {
    let (flights, mut tls) = flights(&TLS13);
    let mut tcp = TcpBuilder::established();
    tcp.send(Client, &flights[0]).wait_ms(RTT_MS).send(Server, &flights[1]).send(Client, &flights[2]);
    assert_handshake(&reset(&mut tcp.clone(), Server).report(), "ok", &[]);

    // Session tickets follow the request, and are no answer to it.
    let ticket = [&[23, 3, 3, 0, 250][..], &[7; 250]].concat();
    tcp.send(Client, tls.encrypt(Client, &request("/"))).wait_ms(RTT_MS).send(Server, ticket.repeat(2));
    assert_handshake(&reset(&mut tcp.clone(), Server).report(), "ok", &[RESET]);

    tcp.send(Server, tls.encrypt(Server, &response("", b"done")));
    assert_handshake(&reset(&mut tcp, Server).report(), "ok", &[]);
}

#[test]
fn the_wait_before_starttls_or_connect_is_not_the_clients() {
    let hello = &flights(&TLS13).0[0];
    let mut starttls = TcpBuilder::established();
    starttls
        .wait_ms(2000.0)
        .send(Server, "220 ready\r\n")
        .send(Client, "starttls\r\n")
        .send(Server, "220 go\r\n");
    let mut tunnel = TcpBuilder::established();
    tunnel
        .send(Client, "CONNECT lab.test:443 HTTP/1.1\r\n\r\n")
        .wait_ms(2000.0)
        .send(Server, "HTTP/1.1 200 OK\r\n\r\n");
    for mut tcp in [starttls, tunnel] {
        let report = tcp.wait_ms(7.0).send(Client, hello).report();
        assert_part(&report["tls"][0], "connect", 2000.0 + RTT_MS);
        assert_part(&report["tls"][0], "client", 7.0);
    }
}

#[test]
fn beside_the_server_the_way_of_its_finished_is_part_of_the_handshake() {
    // In TLS 1.3 the client has the last word, so all of the same gap is its own pause.
    for (version, flight_count, pause_ms) in [(&TLS12, 4, 7.0), (&TLS13, 3, RTT_MS + 7.0)] {
        let (flights, mut tls) = flights(version);
        let mut tcp = TcpBuilder::without_handshake();
        tcp.syn().syn_ack().wait_ms(RTT_MS).ack(Client);
        tcp.send(Client, &flights[0]).send(Server, &flights[1]).wait_ms(RTT_MS).send(Client, &flights[2]);
        if flight_count == 4 {
            tcp.send(Server, &flights[3]);
        }
        tcp.wait_ms(RTT_MS + 7.0).send(Client, tls.encrypt(Client, &request("/")));
        assert_part(&tcp.report()["tls"][0], "client", pause_ms);
        assert_part(
            &CaptureFolder::with(&tcp.capture, tls.key_log()).report()["http"][0],
            "client",
            pause_ms,
        );
    }
}

#[test]
fn a_hello_that_a_local_program_acknowledged_is_not_blamed_on_the_server() {
    let mut tcp = TcpBuilder::without_handshake();
    tcp.syn()
        .syn_ack()
        .ack(Client)
        .send(Client, &flights(&TLS13).0[0])
        .ack(Server)
        .wait_ms(4000.0)
        .fin(Client);
    assert_handshake(&tcp.report(), "unanswered", &[TLS_FAILURE]);

    tcp.set_server_ttl(16);
    let report = tcp.report();
    assert_handshake(&report, "unanswered", &["tls_failure error unknown"]);
    assert_contains(text_of(&report, "tls_failure"), &["A proxy that answers for"]);
}
