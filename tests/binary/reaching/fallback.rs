//! A client that tries one address of a service after another.

use super::*;

const RESOLVER: &str = "198.51.100.53:53";
const STUB: &str = "192.0.2.1:4000";

/// The lookup of a name that has 2001:db8::2, 198.51.100.3 and 198.51.100.2. It ends at 20 ms.
fn lookup() -> TestCapture {
    let ipv6 = "2001:db8::2".parse::<Ipv6Addr>().unwrap().octets();
    let records: [(u16, DnsAnswers); 2] = [
        (TYPE_AAAA, &[(TYPE_AAAA, &ipv6)]),
        (TYPE_A, &[(TYPE_A, &[198, 51, 100, 3]), (TYPE_A, &[198, 51, 100, 2])]),
    ];
    let mut capture = TestCapture::raw_ip();
    for (record_type, answers) in records {
        capture.add(0.0, datagram(STUB, RESOLVER, &dns_query(record_type, "example.com", record_type)));
        let response = dns_response(record_type, "example.com", record_type, answers);
        capture.add(20.0, datagram(RESOLVER, STUB, &response));
    }
    capture
}

/// A SYN at 20 ms.
fn attempt(client: &str, server: &str) -> TcpBuilder {
    let mut tcp = TcpBuilder::between(client, server);
    tcp.isn = [77_000, 99_000];
    tcp.wait_ms(20.0).syn();
    tcp
}

fn ipv6_attempt() -> TcpBuilder {
    attempt("[2001:db8::1]:50001", "[2001:db8::2]:8080")
}

/// A request to 198.51.100.2 whose SYN is at `start_ms`, and whose connection closes seconds later.
fn fetch(start_ms: f64) -> TestCapture {
    let mut tcp = TcpBuilder::without_handshake();
    tcp.wait_ms(start_ms).handshake().send(Client, "GET / HTTP/1.1\r\n\r\n");
    tcp.wait_ms(RTT_MS).send(Server, "HTTP/1.1 204 No Content\r\n\r\n").ack(Client).wait_ms(3000.0).close();
    tcp.capture
}

fn dns_connect_and_client_ms(report: &Value) -> [i64; 3] {
    ["dns", "connect", "client"].map(|part| rounded(&report["http"][0]["timing_ms"][part]))
}

#[test]
fn a_timeout_over_ipv6_is_connect_time_and_no_error() {
    let mut ipv6 = ipv6_attempt();
    ipv6.wait_ms(1000.0).syn().wait_ms(2000.0).syn();
    let report = TestCapture::merged(&[&lookup(), &ipv6.capture, &fetch(5020.0)]).report();
    assert_eq!(dns_connect_and_client_ms(&report), [20, 5040, 0]);
    assert_eq!(findings(&report), json!([["ipv6_fallback", "warning", "unknown", "2001:db8::2"]]));
    assert_eq!(report["findings"][0]["cost_ms"], 5000.0);
}

#[test]
fn a_prompt_refusal_over_ipv6_is_a_note_even_without_the_lookup() {
    let mut ipv6 = ipv6_attempt();
    ipv6.wait_ms(10.0).segment(Server, RST | ACK, 0, 1, b"");
    let report = TestCapture::merged(&[&ipv6.capture, &fetch(31.0)]).report();
    assert_eq!(dns_connect_and_client_ms(&report), [0, 51, 0]);
    assert_eq!(findings(&report), json!([["ipv6_fallback", "note", "server", "2001:db8::2"]]));
}

#[test]
fn an_icmp_error_over_ipv6_puts_the_fallback_on_the_path() {
    const NO_ROUTE: [u8; 2] = [1, 0];
    let mut ipv6 = ipv6_attempt();
    let error = icmp_error("2001:db8::fe", NO_ROUTE, &ipv6.capture.frames[0].bytes);
    ipv6.capture.add(170.0, error);
    let report = TestCapture::merged(&[&lookup(), &ipv6.capture, &fetch(171.0)]).report();
    assert_eq!(findings(&report), json!([["ipv6_fallback", "warning", "path", null]]));
}

#[test]
fn without_the_lookup_only_the_delay_of_happy_eyeballs_shows_a_fallback() {
    let kinds = |ipv6: &TcpBuilder, start_ms| {
        column(&TestCapture::merged(&[&ipv6.capture, &fetch(start_ms)]).report()["findings"], "kind")
    };
    assert_eq!(kinds(&ipv6_attempt(), 270.0), json!(["ipv6_fallback"]));
    assert_eq!(kinds(&ipv6_attempt(), 900.0), json!(["unanswered_syn"]));
    // A client that goes on trying has not found what it wanted over IPv4.
    assert_eq!(kinds(ipv6_attempt().wait_ms(1000.0).syn(), 270.0), json!(["unanswered_syn"]));
}

#[test]
fn an_ipv6_router_that_cannot_be_found_is_a_fallback_though_no_syn_was_sent() {
    let mut solicitations = TestCapture::raw_ip();
    for time_ms in [20.0, 1020.0, 2020.0] {
        solicitations.add(time_ms, neighbour_solicitation("2001:db8::1", "fe80::fe"));
    }
    let report_with_syn_at = |ms| TestCapture::merged(&[&lookup(), &solicitations, &fetch(ms)]).report();
    for (syn_ms, connect_ms) in [(220.0, 240), (3020.0, 3040)] {
        let report = report_with_syn_at(syn_ms);
        assert_eq!(dns_connect_and_client_ms(&report), [20, connect_ms, 0]);
        assert_eq!(findings(&report), json!([["ipv6_fallback", "warning", "unknown", "fe80::fe"]]));
    }
    assert!(!has_finding(&report_with_syn_at(21.0), "ipv6_fallback"));
}

#[test]
fn a_dead_first_address_of_the_same_version_is_a_delay() {
    let dead = attempt("192.0.2.1:50001", "198.51.100.3:8080");
    let report = TestCapture::merged(&[&lookup(), &dead.capture, &fetch(820.0)]).report();
    assert_eq!(dns_connect_and_client_ms(&report), [20, 840, 0]);
    assert_eq!(findings(&report), json!([["unanswered_syn", "warning", "unknown", "198.51.100.3"]]));
}

#[test]
fn an_attempt_at_another_service_stays_an_error() {
    for other in ["198.51.100.4:8080", "198.51.100.3:8081"] {
        let mut dead = attempt("192.0.2.1:50001", other);
        dead.wait_ms(1000.0).syn().wait_ms(2000.0).syn();
        let report = TestCapture::merged(&[&lookup(), &dead.capture, &fetch(270.0)]).report();
        assert_eq!(dns_connect_and_client_ms(&report)[1], 40);
        assert_eq!(rows_of(&report["findings"], "kind severity"), json!([["unanswered_syn", "error"]]));
    }
}

#[test]
fn nothing_is_wrong_if_ipv6_wins_after_all() {
    let mut ipv6 = ipv6_attempt();
    ipv6.wait_ms(260.0).syn_ack().ack(Client).wait_ms(3000.0).close();
    let mut ipv4 = TcpBuilder::without_handshake();
    ipv4.wait_ms(270.0).syn();
    let report = TestCapture::merged(&[&lookup(), &ipv6.capture, &ipv4.capture]).report();
    assert_eq!(findings(&report), json!([]));
}

#[test]
fn both_attempts_are_errors_if_neither_connects() {
    let mut ipv4 = TcpBuilder::without_handshake();
    ipv4.wait_ms(270.0).syn().wait_ms(1000.0).syn().wait_ms(2000.0).syn();
    let mut ipv6 = ipv6_attempt();
    ipv6.wait_ms(1000.0).syn().wait_ms(2000.0).syn();
    let report = TestCapture::merged(&[&lookup(), &ipv6.capture, &ipv4.capture]).report();
    assert_eq!(column(&report["findings"], "severity"), json!(["error", "error"]));
}
