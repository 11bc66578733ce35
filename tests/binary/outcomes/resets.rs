//! Resets: who sent them, what they cut off, and the many that cut off nothing.

use super::*;

const BY_SERVER: &str = "connection_reset error server";
const BY_PATH: &str = "connection_reset error path";
const UNKNOWN_REQUEST: &[u8] = b"\x01\x02 a request in some protocol";

/// Changes the TTL of the last frame, which is a bare IPv4 packet.
fn set_last_ttl(tcp: &mut TcpBuilder, ttl: u8) -> &mut TcpBuilder {
    const TTL_AT: usize = 8;
    tcp.capture.frames.last_mut().unwrap().bytes[TTL_AT] = ttl;
    tcp
}

#[test]
fn a_reset_before_or_inside_the_answer_is_a_failure_and_one_after_it_is_none() {
    assert_ends(&reset(&mut asked(get("/")), Server).report(), &["reset"], &[BY_SERVER]);

    let report = reset(downloading().wait_ms(20.0), Server).report();
    assert_ends(&report, &["reset"], &[BY_SERVER]);
    assert_part(&report["http"][0], "total", 2.0 * RTT_MS + 20.0);

    for from in [Client, Server] {
        assert_ends(&reset(&mut reused_after(10.0), from).report(), &["ok"], &[]);
    }
}

#[test]
fn a_reset_may_stand_for_the_fin_that_ends_a_body() {
    let mut tcp = asked(get("/"));
    tcp.send(Server, "HTTP/1.0 200 OK\r\n\r\n").send(Server, FULL_SEGMENT);
    assert_ends(&reset(&mut tcp.clone(), Server).report(), &["reset"], &[BY_SERVER]);
    assert_ends(&reset(tcp.send(Server, "the end"), Server).report(), &["unknown"], &[]);
}

#[test]
fn a_fin_that_crosses_the_request_is_a_keep_alive_race() {
    let mut tcp = reused_after(5000.0);
    let before_request = tcp.next_seq[Client];
    tcp.send(Client, get("/second")).wait_ms(10.0);
    tcp.segment(Server, FIN | ACK, tcp.next_seq[Server], before_request, b"").fin(Client);
    assert_ends(&tcp.report(), &["ok", "unanswered"], &[BY_SERVER]);

    tcp.wait_ms(30.0);
    let report = tcp.segment(Server, RST, tcp.next_seq[Server], 0, b"").report();
    assert_ends(&report, &["ok", "reset"], &[BY_SERVER]);
    assert_contains(text_of(&report, "connection_reset"), &["idle for 5.00 s", "keep-alive race"]);
}

#[test]
fn a_reset_long_after_the_request_or_of_a_forgotten_connection_is_no_race() {
    let mut tcp = reused_after(5000.0);
    tcp.send(Client, get("/second")).wait_ms(RTT_MS).ack(Server).wait_ms(2000.0);
    assert_lacks(text_of(&reset(&mut tcp, Server).report(), "connection_reset"), &["race"]);

    let mut tcp = reused_after(45_000.0);
    tcp.send(Client, get("/second")).wait_ms(RTT_MS);
    let report = tcp.segment(Server, RST, tcp.next_seq[Server], 0, b"").report();
    assert_contains(text_of(&report, "connection_reset"), &["idle for 45.0 s", "no longer knew it"]);
}

#[test]
fn a_client_that_uses_a_connection_long_closed_is_to_blame() {
    let mut tcp = reused_after(5000.0);
    tcp.fin(Server).ack(Client).wait_ms(3000.0).send(Client, get("/second")).wait_ms(RTT_MS);
    assert_ends(&reset(&mut tcp, Server).report(), &["ok", "reset"], &["connection_reset error client"]);
}

#[test]
fn a_reset_from_another_distance_was_forged_in_either_name() {
    for from in [Client, Server] {
        let report = set_last_ttl(reset(&mut downloading(), from), 61).report();
        assert_ends(&report, &["reset"], &[BY_PATH]);
        assert_contains(text_of(&report, "connection_reset"), &["TTL of 61", "had 64"]);
    }
    // Some stacks start their resets from 255.
    assert_ends(&set_last_ttl(reset(&mut downloading(), Server), 255).report(), &["reset"], &[BY_SERVER]);
}

#[test]
fn a_reset_that_outruns_the_server_was_forged() {
    let mut tcp = reused_after(10_000.0);
    tcp.send(Client, get("/second")).wait_ms(1.0);
    assert_ends(&reset(&mut tcp, Server).report(), &["ok", "reset"], &[BY_PATH]);
}

#[test]
fn a_forged_reset_after_a_long_idle_time_shows_a_middlebox_that_forgot_the_connection() {
    let mut tcp = reused_after(65_000.0);
    tcp.send(Client, get("/second")).wait_ms(RTT_MS);
    let report = set_last_ttl(reset(&mut tcp, Server), 61).report();
    assert_ends(&report, &["ok", "reset"], &[]);
    assert_eq!(rows_of(&report["findings"], "kind blame"), json!([["idle_timeout", "path"]]));
}

#[test]
fn a_reset_that_ends_a_run_of_retransmissions_is_one_failure() {
    let mut tcp = reused_after(65_000.0);
    let start = tcp.next_seq[Client];
    tcp.send(Client, get("/second"));
    for backoff_ms in [250.0, 500.0, 1000.0, 2000.0, 4000.0] {
        tcp.wait_ms(backoff_ms).send_at(Client, start, get("/second").as_bytes());
    }
    tcp.wait_ms(RTT_MS);
    let report = tcp.segment(Server, RST, tcp.next_seq[Server], 0, b"").report();
    assert_eq!(report["http"][1]["outcome"], "reset");
    let errors = items(&report["findings"]).iter().filter(|finding| finding["severity"] == "error");
    assert_eq!(errors.count(), 1, "{}", report["findings"]);
}

#[test]
fn in_an_unknown_protocol_a_reset_counts_only_if_it_cuts_something_off() {
    let failures_after_reset = |tcp: &mut TcpBuilder| failures(&reset(tcp, Server).report());
    let answered = || asked(UNKNOWN_REQUEST).send(Server, b"\x03 an answer").clone();
    assert_eq!(failures_after_reset(&mut asked(UNKNOWN_REQUEST)), [BY_SERVER]);
    assert_eq!(failures_after_reset(answered().send(Server, FULL_SEGMENT)), [BY_SERVER]);

    let none = [""; 0];
    assert_eq!(failures_after_reset(&mut TcpBuilder::established()), none);
    assert_eq!(failures_after_reset(&mut answered()), none);
    assert_eq!(failures_after_reset(answered().send(Client, b"X\0\0\0\x04").wait_ms(RTT_MS)), none);
    assert_eq!(failures_after_reset(answered().send(Client, UNKNOWN_REQUEST).fin(Client)), none);
    assert_eq!(failures_after_reset(asked(UNKNOWN_REQUEST).wait_ms(60_000.0)), none);
    assert_eq!(failures(&reset(&mut asked(UNKNOWN_REQUEST), Client).report()), none);
}

/// A TLS record of application data with `len` bytes of ciphertext.
fn tls_record(len: u16) -> Vec<u8> {
    [&[23, 3, 3][..], &len.to_be_bytes(), &vec![7; len.into()]].concat()
}

/// A TLS connection that the capture joined late, after one request and its answer.
fn joined_tls() -> TcpBuilder {
    let mut tcp = TcpBuilder::between("192.0.2.1:50000", "198.51.100.2:443");
    tcp.send(Client, tls_record(200)).wait_ms(RTT_MS).send(Server, tls_record(400)).ack(Client);
    tcp
}

#[test]
fn without_the_hellos_its_size_tells_a_request_from_a_goodbye() {
    let reset_after = |len, ttl| {
        let mut tcp = joined_tls();
        tcp.wait_ms(600_000.0).send(Client, tls_record(len)).wait_ms(RTT_MS);
        rows_of(&set_last_ttl(reset(&mut tcp, Server), ttl).report()["findings"], "kind blame")
    };
    assert_eq!(reset_after(200, 61), json!([["idle_timeout", "path"]]));
    assert_eq!(reset_after(200, 64), json!([["connection_reset", "server"]]));
    assert_eq!(reset_after(19, 61), json!([]));
    assert_eq!(failures(&reset(&mut joined_tls(), Server).report()), [""; 0]);
}

#[test]
fn a_fin_inside_the_servers_record_truncates_it_unless_the_client_had_left() {
    let cut_from = |from| joined_tls().send(from, &tls_record(9000)[..2500]).ack(from.other()).clone();
    assert_eq!(failures(&cut_from(Server).fin(Server).report()), ["response_truncated error server"]);

    let none = [""; 0];
    assert_eq!(failures(&cut_from(Server).fin(Client).fin(Server).report()), none);
    assert_eq!(failures(&cut_from(Client).fin(Server).report()), none);
    assert_eq!(failures(&cut_from(Server).send_uncaptured(Server, [7; 6505]).fin(Server).report()), none);
    assert_eq!(failures(&joined_tls().fin(Server).report()), none);
}

#[test]
fn a_reset_that_is_late_or_forged_stands_for_no_fin() {
    let body = || asked(get("/")).send(Server, "HTTP/1.0 200 OK\r\n\r\nsome").ack(Client).clone();
    assert_ends(&reset(body().wait_ms(5000.0), Server).report(), &["reset"], &[BY_SERVER]);
    assert_ends(&set_last_ttl(reset(&mut body(), Server), 61).report(), &["reset"], &[BY_PATH]);
    assert_ends(&reset(body().wait_ms(RTT_MS), Server).report(), &["unknown"], &[]);
}

#[test]
fn what_a_proxy_acknowledged_or_reset_is_not_blamed_on_the_server() {
    // The handshake takes a round trip, so an ACK within a millisecond is a proxy's.
    let acked_after =
        |millis| TcpBuilder::established().send(Client, get("/")).wait_ms(millis).ack(Server).clone();
    let report = acked_after(0.5).wait_ms(5000.0).fin(Client).report();
    assert_ends(&report, &["unanswered"], &["request_unanswered error unknown"]);
    assert_contains(text_of(&report, "request_unanswered"), &["A proxy that answers for"]);
    let report = reset(acked_after(0.5).wait_ms(500.0), Server).report();
    assert_ends(&report, &["reset"], &["connection_reset error unknown"]);

    assert_ends(&reset(acked_after(RTT_MS).wait_ms(500.0), Server).report(), &["reset"], &[BY_SERVER]);
}
