//! HTTP/1: the ways that a body ends, pairing responses with requests across gaps, and where the time went.

use serde_json::{Value, json};

use crate::support::*;

const RESOLVER: &str = "192.0.2.53:53";

fn get(path: &str) -> String {
    format!("GET {path} HTTP/1.1\r\nHost: example.com\r\n\r\n")
}

fn response(status: u16, body_len: usize) -> String {
    format!("HTTP/1.1 {status} X\r\nContent-Length: {body_len}\r\n\r\n{}", "b".repeat(body_len))
}

/// Each exchange's URI, status and body size.
fn exchanges(report: &Value) -> Value {
    rows_of(&report["http"], "uri status body_bytes")
}

#[test]
fn a_body_without_a_length_runs_until_the_connection_closes() {
    let mut tcp = TcpBuilder::established();
    tcp.send(Client, "GET / HTTP/1.0\n\n").send(Server, "HTTP/1.0 200 OK\n\n").send(Server, [b'b'; 2500]);
    assert_eq!(tcp.report()["http"][0]["complete"], false);

    let report = tcp.fin(Server).report();
    assert_eq!(exchanges(&report), json!([["/", 200, 2500]]));
    assert_eq!(report["http"][0]["complete"], true);
}

#[test]
fn http_inside_a_connect_tunnel_is_parsed() {
    let mut tcp = TcpBuilder::established();
    tcp.send(Client, "CONNECT example.com:80 HTTP/1.1\r\n\r\n").send(Server, "HTTP/1.1 200 OK\r\n\r\n");
    tcp.send(Client, get("/inside")).send(Server, response(404, 9));
    assert_eq!(exchanges(&tcp.report()), json!([["example.com:80", 200, 0], ["/inside", 404, 9]]));
}

#[test]
fn nothing_after_an_upgrade_is_taken_for_http() {
    let mut tcp = TcpBuilder::established();
    tcp.send(Client, get("/ws")).send(Server, "HTTP/1.1 101 OK\r\nUpgrade: websocket\r\n\r\n");
    let report = tcp.send(Client, get("/payload")).report();
    assert_eq!(exchanges(&report), json!([["/ws", 101, 0]]));
    assert_eq!(report["flows"][0]["application"], "WebSocket");
}

#[test]
fn other_text_protocols_are_not_http() {
    let mut tcp = TcpBuilder::established();
    tcp.send(Server, "220 mail ready\r\n").send(Client, "EHLO example.com\r\n").send(Client, "GET key\r\n");
    assert_eq!(exchanges(&tcp.report()), json!([]));
}

#[test]
fn a_response_that_the_capture_missed_does_not_shift_later_pairs() {
    let mut tcp = TcpBuilder::established();
    tcp.send(Client, get("/a")).send_uncaptured(Server, response(200, 10));
    tcp.send(Client, get("/b")).send(Server, response(404, 20));
    assert_eq!(exchanges(&tcp.report()), json!([["/a", null, null], ["/b", 404, 20]]));
}

#[test]
fn a_request_that_the_capture_missed_does_not_shift_later_pairs() {
    let mut tcp = TcpBuilder::established();
    tcp.send_uncaptured(Client, get("/a")).send(Server, response(200, 10));
    tcp.send(Client, get("/b")).send(Server, response(404, 20));
    assert_eq!(exchanges(&tcp.report()), json!([[null, 200, 10], ["/b", 404, 20]]));
}

#[test]
fn whichever_segment_is_missed_later_requests_keep_their_own_responses() {
    let upload = format!("POST /a HTTP/1.1\r\nContent-Length: {}\r\n\r\n{}", 2 * MSS, "x".repeat(2 * MSS));
    let long = [upload, response(200, 2 * MSS)];
    let short = [get("/b"), response(200, 1)];
    crate::sql::check_each_missed_segment(
        &TcpBuilder::established(),
        long.each_ref().map(String::as_bytes),
        short.each_ref().map(String::as_bytes),
    );
}

#[test]
fn a_gap_over_a_chunk_size_leaves_the_body_size_unknown_and_the_next_exchange_whole() {
    let mut tcp = TcpBuilder::established();
    tcp.send(Client, get("/a"));
    tcp.send(Server, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nhello\r\n");
    tcp.send_uncaptured(Server, "3\r\nab").send(Server, "c\r\n0\r\n\r\n");
    tcp.send(Client, get("/b")).send(Server, response(201, 7));
    assert_eq!(exchanges(&tcp.report()), json!([["/a", 200, null], ["/b", 201, 7]]));
}

#[test]
fn a_request_behind_a_hole_that_never_fills_is_still_shown_on_its_frame() {
    let mut tcp = TcpBuilder::established();
    tcp.send_uncaptured(Client, get("/a")).send(Client, get("/b"));
    assert_eq!(tcp.capture.fields("http", &["frame.number", "http.request.uri"]), ["4 /b"]);
    assert_eq!(exchanges(&tcp.report()), json!([["/b", null, null]]));
}

#[test]
fn a_snap_length_that_keeps_only_start_lines_still_gives_each_exchange() {
    let mut tcp = TcpBuilder::established();
    tcp.send(Client, get("/a")).send(Server, response(200, 3000));
    tcp.send(Client, get("/b")).send(Server, response(500, 1500));
    // The IP and TCP headers, and 20 bytes of payload.
    let report = tcp.capture.snapped(40 + 20).report();
    assert_eq!(exchanges(&report), json!([["/a", 200, null], ["/b", 500, null]]));
    assert_eq!(column(&report["http"], "segments"), json!([4, 2]));
}

#[test]
fn an_exchanges_timing_starts_at_its_dns_lookup_and_adds_up() {
    let mut tcp = TcpBuilder::without_handshake();
    // The first query gets no response, and the retry does.
    let answer = dns_response(2, "example.com", TYPE_A, &[(TYPE_A, &[198, 51, 100, 2])]);
    tcp.capture.add(0.0, udp_packet("192.0.2.1:4000", RESOLVER, &dns_query(1, "example.com", TYPE_A)));
    tcp.capture.add(1000.0, udp_packet("192.0.2.1:4001", RESOLVER, &dns_query(2, "example.com", TYPE_A)));
    tcp.capture.add(1015.0, udp_packet(RESOLVER, "192.0.2.1:4001", &answer));
    tcp.wait_ms(1020.0).handshake();
    tcp.wait_ms(2.0).send(Client, get("/a")).wait_ms(40.0).ack(Server).wait_ms(300.0);
    tcp.send(Server, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n").wait_ms(25.0).send(Server, "ok");
    tcp.wait_ms(9000.0).send(Client, get("/b")).wait_ms(43.0).send(Server, response(200, 1));

    let report = tcp.report();
    let keys = ["dns", "connect", "tls", "client", "send", "network", "server", "transfer", "total"];
    let timing_of = |exchange: &Value| keys.map(|key| number(&exchange["timing_ms"][key]));
    let first = timing_of(&report["http"][0]);
    let second = timing_of(&report["http"][1]);
    assert_eq!(first.map(f64::round), [1015.0, 40.0, 0.0, 7.0, 0.0, 40.0, 300.0, 25.0, 1427.0]);
    assert_eq!(second.map(f64::round), [0.0, 0.0, 0.0, 0.0, 0.0, 40.0, 3.0, 0.0, 43.0]);
    let [phases @ .., total] = first;
    assert!((phases.iter().sum::<f64>() - total).abs() < 1e-6);
    assert_eq!(column(&report["findings"], "kind"), json!(["dns_retry", "slow_server"]));
    assert_eq!(report["flows"][2]["server"]["name"], "example.com");
}

#[test]
fn the_time_to_retransmit_a_request_is_not_blamed_on_the_server() {
    let mut tcp = TcpBuilder::established();
    tcp.send(Client, get("/")).wait_ms(250.0).send_at(Client, 1, get("/").as_bytes());
    tcp.wait_ms(41.0).send(Server, response(200, 1));

    let report = tcp.report();
    let timing = &report["http"][0]["timing_ms"];
    assert_eq!(number(&timing["send"]).round(), 250.0);
    assert_eq!(number(&timing["server"]).round(), 1.0);
    assert_eq!(column(&report["findings"], "kind"), json!(["packet_loss"]));
}

#[test]
fn a_server_that_has_many_names_gets_the_one_that_its_client_asked_for() {
    let server_name = |host_header: &str| {
        let mut tcp = TcpBuilder::established();
        tcp.send(Client, format!("GET / HTTP/1.1\r\n{host_header}\r\n")).send(Server, response(200, 1));
        for (id, name) in [(1, "first.test"), (2, "second.test")] {
            let answer = dns_response(id, name, TYPE_A, &[(TYPE_A, &[198, 51, 100, 2])]);
            tcp.capture.add(100.0, udp_packet(RESOLVER, "192.0.2.1:4000", &answer));
        }
        tcp.report()["flows"][0]["server"]["name"].clone()
    };
    assert_eq!(server_name("Host: Second.test:8080\r\n"), "second.test");
    assert_eq!(server_name("Host: third.test\r\n"), Value::Null);
    assert_eq!(server_name(""), "first.test");
}
