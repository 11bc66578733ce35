//! Lookups as real resolvers make them.

use super::*;

const CLIENT: &str = "192.0.2.1:4000";
const CLIENT_AGAIN: &str = "192.0.2.1:4001";
const FIRST: &str = "198.51.100.53:53";
const SECOND: &str = "203.0.113.53:53";
const NAME: &str = "www.example.com";
const ADDRESS: DnsAnswers = &[(TYPE_A, &[198, 51, 100, 2])];

const NOERROR: u16 = 0;
const FORMERR: u16 = 1;
const NXDOMAIN: u16 = 3;
const REFUSED: u16 = 5;
const NXRRSET: u16 = 8;
const RECURSION_DESIRED: u16 = 0x0100;

/// One query, from which its responses are made.
#[derive(Clone, Copy)]
struct Ask {
    client: &'static str,
    server: &'static str,
    id: u16,
    name: &'static str,
    record_type: u16,
    /// The opcode, and the "recursion desired" bit.
    flags: u16,
}

const ASK: Ask =
    Ask { client: CLIENT, server: FIRST, id: 1, name: NAME, record_type: TYPE_A, flags: RECURSION_DESIRED };
const ASK_SECOND: Ask = Ask { server: SECOND, ..ASK };
const ASK_AGAIN: Ask = Ask { client: CLIENT_AGAIN, id: 2, ..ASK };

impl Ask {
    fn query(self) -> Vec<u8> {
        datagram(
            self.client,
            self.server,
            &dns_message(self.id, self.flags, self.name, self.record_type, &[]),
        )
    }

    fn response(self, rcode: u16, answers: DnsAnswers) -> Vec<u8> {
        let message = dns_message(self.id, 0x8000 | self.flags | rcode, self.name, self.record_type, answers);
        datagram(self.server, self.client, &message)
    }

    fn answer(self) -> Vec<u8> {
        self.response(NOERROR, ADDRESS)
    }

    fn error(self, rcode: u16) -> Vec<u8> {
        self.response(rcode, &[])
    }
}

fn capture_of(packets: impl IntoIterator<Item = (u32, Vec<u8>)>) -> TestCapture {
    let mut capture = TestCapture::raw_ip();
    for (time_ms, packet) in packets {
        capture.add(time_ms.into(), packet);
    }
    capture
}

fn report_of(packets: impl IntoIterator<Item = (u32, Vec<u8>)>) -> Value {
    capture_of(packets).report()
}

fn lookups(report: &Value) -> Value {
    rows_of(&report["dns"], "outcome retries latency_ms")
}

fn discarded(answer: &[u8]) -> Vec<u8> {
    icmp_error("192.0.2.1", PORT_UNREACHABLE, answer)
}

/// A packet that only makes the capture longer.
fn unrelated() -> Vec<u8> {
    datagram("192.0.2.7:5000", "192.0.2.8:5000", b"tick")
}

#[test]
fn one_servers_error_is_made_good_by_the_answer_of_another_that_was_asked_at_once() {
    for second in [ASK_SECOND, Ask { server: SECOND, ..ASK_AGAIN }] {
        let report = report_of([
            (0, ASK.query()),
            (1, second.query()),
            (2, ASK.error(REFUSED)),
            (30, second.answer()),
        ]);
        assert_eq!(lookups(&report), json!([["ok", 0, 30.0]]));
        assert_eq!(findings(&report), json!([]));
    }
}

#[test]
fn a_slow_error_before_the_next_server_answers_is_a_delay_at_the_first() {
    let second = Ask { server: SECOND, ..ASK_AGAIN };
    let report = report_of([
        (0, ASK.query()),
        (800, ASK.error(SERVFAIL)),
        (801, second.query()),
        (810, second.answer()),
    ]);
    assert_eq!(lookups(&report), json!([["ok", 1, 810.0]]));
    assert_eq!(findings(&report), json!([["dns_retry", "warning", "server", "198.51.100.53"]]));
}

#[test]
fn a_lookup_fails_if_every_server_does() {
    let report = report_of([
        (0, ASK.query()),
        (50, ASK.error(SERVFAIL)),
        (51, ASK_SECOND.query()),
        (60, ASK_SECOND.error(SERVFAIL)),
    ]);
    assert_eq!(lookups(&report), json!([["error", 1, 60.0]]));
    assert_eq!(findings(&report), json!([["dns_failure", "error", "server", "198.51.100.53"]]));
}

#[test]
fn asking_again_without_edns_is_no_failure() {
    let report = report_of([
        (0, ASK.query()),
        (90, ASK.error(FORMERR)),
        (150, ASK_AGAIN.query()),
        (240, ASK_AGAIN.answer()),
    ]);
    assert_eq!(lookups(&report), json!([["ok", 1, 240.0]]));
    assert_eq!(findings(&report), json!([]));
}

#[test]
fn the_dead_resolver_is_named_even_over_the_other_version_of_ip() {
    let dead = Ask { client: "[2001:db8::1]:4000", server: "[2001:db8::53]:53", ..ASK };
    let report = report_of([(0, dead.query()), (5000, ASK.query()), (5010, ASK.answer())]);
    assert_eq!(lookups(&report), json!([["ok", 1, 5010.0]]));
    assert_eq!(findings(&report), json!([["dns_retry", "warning", "server", "2001:db8::53"]]));
    assert_eq!(report["findings"][0]["cost_ms"], 5000.0);
}

#[test]
fn a_question_that_a_resolver_passes_on_is_a_lookup_of_its_own() {
    let upstream = Ask { client: "[2001:db8::53]:4000", server: "[2001:db8::99]:53", id: 9, ..ASK };
    let report = report_of([
        (0, ASK.query()),
        (1, upstream.query()),
        (20, upstream.error(REFUSED)),
        (21, ASK.error(SERVFAIL)),
    ]);
    assert_eq!(lookups(&report), json!([["error", 0, 21.0], ["error", 0, 19.0]]));
}

#[test]
fn a_capture_of_one_direction_shows_no_dead_resolver() {
    let mut tcp = TcpBuilder::without_handshake();
    tcp.capture = capture_of([(0, ASK.query()), (9000, ASK_AGAIN.query())]);
    tcp.wait_ms(9020.0).syn().wait_ms(40.0).ack(Client).send(Client, "hello");
    assert_eq!(findings(&tcp.report()), json!([["dns_failure", "note", "server", "198.51.100.53"]]));
}

#[test]
fn a_resolver_is_not_slow_if_every_round_trip_is() {
    let mut tcp = TcpBuilder::without_handshake();
    tcp.capture = capture_of([(0, ASK.query()), (650, ASK.answer())]);
    tcp.wait_ms(651.0).syn().wait_ms(620.0).syn_ack().ack(Client);
    assert_eq!(findings(&tcp.report()), json!([]));
}

#[test]
fn an_unanswered_lookup_lasts_until_its_last_try() {
    let capture = capture_of([(0, ASK.query()), (5000, ASK.query()), (10_000, ASK.query())]);
    let report = capture.report();
    assert_eq!(lookups(&report), json!([["unanswered", 2, 10_000.0]]));
    assert_eq!(findings(&report), json!([["dns_failure", "error", "server", "198.51.100.53"]]));
    let table = capture.run(&["analyze", "-", "--table", "dns", "--format", "ndjson"]);
    let row: serde_json::Value = serde_json::from_str(&table).unwrap();
    assert_eq!(values_of(&row, "outcome service_ms"), json!(["unanswered", null]));
}

#[test]
fn a_query_that_is_not_repeated_fails_only_if_the_capture_goes_on_and_its_server_never_answers() {
    let report = report_of([(0, ASK.query()), (500, unrelated())]);
    assert_eq!(lookups(&report), json!([["unknown", 0, null]]));
    assert_eq!(findings(&report), json!([]));

    let report = report_of([(0, ASK.query()), (9000, unrelated())]);
    assert_eq!(findings(&report), json!([["dns_failure", "error", "server", "198.51.100.53"]]));

    let other = Ask { name: "mail.example.com", ..ASK_AGAIN };
    let report = report_of([(0, ASK.query()), (9000, other.query()), (9010, other.answer())]);
    assert_eq!(findings(&report), json!([["dns_failure", "note", "server", "198.51.100.53"]]));
}

#[test]
fn two_programs_keep_their_own_lookups_whichever_is_answered_first() {
    let report = report_of([
        (0, ASK.query()),
        (150, ASK_AGAIN.query()),
        (300, ASK_AGAIN.answer()),
        (301, ASK.answer()),
    ]);
    assert_eq!(lookups(&report), json!([["ok", 0, 301.0], ["ok", 0, 150.0]]));
    assert_eq!(findings(&report), json!([]));
}

#[test]
fn an_answer_to_a_port_that_was_given_up_leaves_the_retry_one_lookup() {
    let report = report_of([
        (0, ASK.query()),
        (5000, ASK_AGAIN.query()),
        (5500, ASK.answer()),
        (5500, discarded(&ASK.answer())),
        (5700, ASK_AGAIN.answer()),
    ]);
    assert_eq!(lookups(&report), json!([["ok", 1, 5700.0]]));
    assert_eq!(findings(&report), json!([["dns_slow", "warning", "server", "198.51.100.53"]]));
}

#[test]
fn an_answer_that_bounces_is_a_failure_only_after_a_timeout() {
    let bounced_after =
        |ms| report_of([(0, ASK.query()), (ms, ASK.answer()), (ms, discarded(&ASK.answer()))]);
    assert_eq!(lookups(&bounced_after(40)), json!([["cancelled", 0, 40.0]]));
    assert_eq!(findings(&bounced_after(40)), json!([]));
    assert_eq!(lookups(&bounced_after(6000)), json!([["unanswered", 0, 6000.0]]));
    assert_eq!(findings(&bounced_after(6000)), json!([["dns_failure", "error", "server", "198.51.100.53"]]));
}

#[test]
fn an_answer_from_another_address_counts_unless_the_client_discards_it() {
    let stray = ASK_SECOND.answer();
    let accepted = report_of([(0, ASK.query()), (1, stray.clone()), (9000, unrelated())]);
    assert_eq!(lookups(&accepted), json!([["ok", 0, 1.0]]));

    let report = report_of([(0, ASK.query()), (1, stray.clone()), (1, discarded(&stray))]);
    assert_eq!(lookups(&report), json!([["unanswered", 0, 1.0]]));
    assert_eq!(findings(&report), json!([["dns_failure", "error", "path", null]]));

    // A firewall on the client sends no ICMP error, so only the retries show it.
    let report = report_of([(0, ASK.query()), (1, stray.clone()), (5000, ASK.query()), (5001, stray)]);
    assert_eq!(lookups(&report), json!([["unanswered", 1, 5001.0]]));
}

#[test]
fn a_resolvers_closed_port_is_an_error_only_if_no_other_resolver_answers() {
    let closed = icmp_error("198.51.100.53", PORT_UNREACHABLE, &ASK.query());
    let report =
        report_of([(0, ASK.query()), (1, closed.clone()), (2, ASK_SECOND.query()), (9, ASK_SECOND.answer())]);
    assert_eq!(findings(&report), json!([["dns_retry", "note", "server", "198.51.100.53"]]));

    let report = report_of([(0, ASK.query()), (1, closed)]);
    assert_eq!(lookups(&report), json!([["unanswered", 0, 1.0]]));
    assert_eq!(column(&report["findings"], "kind"), json!(["dns_failure", "connection_refused"]));
}

#[test]
fn updates_of_one_zone_are_separate_and_a_failed_prerequisite_is_a_note() {
    const OPCODE_UPDATE: u16 = 5 << 11;
    const TYPE_SOA: u16 = 6;
    let first = Ask { flags: OPCODE_UPDATE, name: "example.com", record_type: TYPE_SOA, ..ASK };
    let second = Ask { client: CLIENT_AGAIN, id: 2, ..first };
    let report = report_of([
        (0, first.query()),
        (200, second.query()),
        (210, second.answer()),
        (220, first.error(NXRRSET)),
    ]);
    let rows = rows_of(&report["dns"], "opcode outcome retries answers");
    assert_eq!(rows, json!([["UPDATE", "rejected", 0, []], ["UPDATE", "ok", 0, []]]));
    assert_eq!(column(&report["findings"], "severity"), json!(["note"]));
}

#[test]
fn a_recursive_resolver_may_meet_lame_and_silent_servers() {
    let lame = Ask { flags: 0, ..ASK };
    let silent = Ask { flags: 0, server: "203.0.113.54:53", ..ASK_AGAIN };
    let good = Ask { flags: 0, client: "192.0.2.1:4002", id: 3, ..ASK_SECOND };
    let report = report_of([
        (0, lame.query()),
        (30, lame.error(REFUSED)),
        (31, silent.query()),
        (400, good.query()),
        (430, good.answer()),
    ]);
    assert_eq!(lookups(&report), json!([["ok", 2, 430.0]]));
    assert_eq!(findings(&report), json!([["dns_retry", "note", "server", "203.0.113.54"]]));
}

#[test]
fn a_resolver_is_slow_after_a_second_or_by_habit() {
    let severities = |waits_ms: &[u32]| {
        let mut packets = Vec::new();
        for (&wait_ms, id) in waits_ms.iter().zip(0..) {
            let ask = Ask { id, ..ASK };
            let start_ms = 10_000 * u32::from(id);
            packets.extend([(start_ms, ask.query()), (start_ms + wait_ms, ask.answer())]);
        }
        column(&report_of(packets)["findings"], "severity")
    };
    assert_eq!(severities(&[400, 400, 400]), json!([]));
    assert_eq!(severities(&[700, 10, 10]), json!(["note"]));
    assert_eq!(severities(&[700, 700, 700]), json!(["warning"]));
    assert_eq!(severities(&[1500, 10, 10]), json!(["warning"]));
}

#[test]
fn a_server_that_answers_both_tries_is_slow_and_lost_neither() {
    let report =
        report_of([(0, ASK.query()), (1000, ASK.query()), (1800, ASK.answer()), (2800, ASK.answer())]);
    assert_eq!(findings(&report), json!([["dns_slow", "warning", "server", "198.51.100.53"]]));
    assert_eq!(report["findings"][0]["cost_ms"], 1800.0);
}

/// Looks `names` up one after another, 60 ms each and `pause_ms` apart. Only the last exists.
fn one_after_another(names: &[&'static str], pause_ms: u32) -> TestCapture {
    let mut packets = Vec::new();
    for (&name, id) in names.iter().zip(0..) {
        let ask = Ask { name, id, ..ASK };
        let response = if Some(&name) == names.last() { ask.answer() } else { ask.error(NXDOMAIN) };
        let start_ms = (60 + pause_ms) * u32::from(id);
        packets.extend([(start_ms, ask.query()), (start_ms + 60, response)]);
    }
    capture_of(packets)
}

#[test]
fn a_search_list_is_dns_time_and_the_clients_own_doing() {
    let mut tcp = TcpBuilder::without_handshake();
    tcp.capture = one_after_another(&["db.shop.svc.test", "db.svc.test", "db.corp.example"], 0);
    tcp.wait_ms(180.0).handshake().send(Client, "GET / HTTP/1.1\r\n\r\n");
    tcp.wait_ms(40.0).send(Server, "HTTP/1.1 204 No Content\r\n\r\n");
    let report = tcp.report();
    assert_eq!(rounded(&report["http"][0]["timing_ms"]["dns"]), 180);
    assert_eq!(findings(&report), json!([["dns_search_list", "warning", "client", null]]));
    assert_eq!(report["findings"][0]["figures"], json!({"names": 2, "wait_ms": 120.0}));
}

#[test]
fn an_unanswered_aaaa_query_costs_time_only_if_the_client_waits_for_it() {
    let aaaa = Ask { id: 2, record_type: TYPE_AAAA, ..ASK };
    let connecting_at = |syn_ms| {
        let mut tcp = TcpBuilder::without_handshake();
        tcp.capture = capture_of([(0, ASK.query()), (0, aaaa.query()), (10, ASK.answer())]);
        tcp.wait_ms(syn_ms).handshake().send(Client, "GET / HTTP/1.1\r\n\r\n");
        tcp.wait_ms(40.0).send(Server, "HTTP/1.1 204 No Content\r\n\r\n").ack(Client).wait_ms(3000.0).close();
        let report = tcp.report();
        (
            rounded(&report["http"][0]["timing_ms"]["dns"]),
            rows_of(&report["findings"], "kind severity cost_ms"),
        )
    };
    assert_eq!(connecting_at(60.0), (10, json!([])));
    assert_eq!(connecting_at(1000.0), (1000, json!([["dns_failure", "warning", 1000.0]])));
    assert_eq!(connecting_at(5000.0), (5000, json!([["dns_failure", "warning", 5000.0]])));
}

#[test]
fn names_that_only_start_alike_are_no_search_list() {
    for names in [["www.exmaple.com", NAME], ["2.0.0.127.one.test", "2.0.0.127.two.test"]] {
        assert!(!has_finding(&one_after_another(&names, 50).report(), "dns_search_list"), "{names:?}");
    }
}

#[test]
fn a_search_list_goes_on_after_an_answer_without_records() {
    let names_tried = |names: [&'static str; 2], record_type| {
        let [first, second] = names.map(|name| Ask { name, record_type, ..ASK });
        let second = Ask { id: 2, ..second };
        let bare = Ask { name: "db", id: 3, ..second };
        let report = report_of([
            (0, first.query()),
            (60, first.error(NOERROR)),
            (60, second.query()),
            (120, second.error(NOERROR)),
            (120, bare.query()),
            (180, bare.answer()),
        ]);
        report["findings"][0]["figures"]["names"].clone()
    };
    assert_eq!(names_tried(["db.corp.test", "db.example.test"], TYPE_A), 2);
    assert_ne!(names_tried(["db.corp.test", "db.example.test"], TYPE_AAAA), 2);
}

#[test]
fn a_malformed_answer_is_a_setback_once_the_client_asks_again() {
    let mut message = dns_response(ASK.id, NAME, TYPE_A, ADDRESS);
    message.truncate(message.len() - 3);
    let malformed = || datagram(FIRST, CLIENT, &message);
    let first_tries = || vec![(0, ASK.query()), (10, malformed()), (5000, ASK.query())];

    let report = report_of([first_tries(), vec![(5010, malformed())]].concat());
    assert_eq!(lookups(&report), json!([["error", 1, 5010.0]]));
    assert_eq!(findings(&report), json!([["dns_failure", "error", "server", "198.51.100.53"]]));

    let report = report_of([first_tries(), vec![(5010, ASK.answer())]].concat());
    assert_eq!(lookups(&report), json!([["ok", 1, 5010.0]]));
    assert_contains(report["findings"][0]["text"].as_str().unwrap(), &["was malformed"]);

    let report = report_of([(0, ASK.query()), (10, malformed())]);
    assert_eq!((lookups(&report), findings(&report)), (json!([["unknown", 0, 10.0]]), json!([])));

    let snapped = capture_of([(0, ASK.query()), (10, ASK.answer())]).snapped(ASK.answer().len() - 3);
    assert_eq!(lookups(&snapped.report()), json!([["ok", 0, 10.0]]));
}
