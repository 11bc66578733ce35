//! `compare` on streams that only one of the two captures has.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

const RESOLVER: &str = "198.51.100.2:53";
const ONE_WAY_MS: f64 = 5.0;
const CLOCK_OFFSET_MS: f64 = 90_000.0;

/// How far an exchange gets.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Answered,
    RequestLost,
    AnswerLost,
    /// It is answered, but the server's capture has neither packet.
    Unrecorded,
}
use Fate::*;

/// The captures of a client, 10.0.0.1, and of the servers that it asks every 100 ms, each time from a new port.
struct Captures {
    client: TestCapture,
    server: TestCapture,
    has_nat: bool,
    exchanges: u16,
}

impl Captures {
    fn new(has_nat: bool) -> Captures {
        Captures { client: TestCapture::raw_ip(), server: TestCapture::raw_ip(), has_nat, exchanges: 0 }
    }

    /// Adds an exchange whose two packets `build` makes from the client's address.
    fn exchange(&mut self, fate: Fate, build: impl Fn(&str) -> [Vec<u8>; 2]) -> &mut Captures {
        let sent_ms = f64::from(self.exchanges) * 100.0;
        let inside = format!("10.0.0.1:{}", 40_000 + self.exchanges);
        let outside =
            if self.has_nat { format!("203.0.113.1:{}", 61_000 + self.exchanges) } else { inside.clone() };
        self.exchanges += 1;
        let [request, answer] = build(&inside);
        self.client.add(sent_ms, request);
        if matches!(fate, Answered | Unrecorded) {
            self.client.add(sent_ms + 2.0 * ONE_WAY_MS, answer);
        }
        if matches!(fate, Answered | AnswerLost) {
            for packet in build(&outside) {
                self.server.add(sent_ms + ONE_WAY_MS + CLOCK_OFFSET_MS, packet);
            }
        }
        self
    }

    fn ask_with_id(&mut self, server: &str, id: u16, fate: Fate) -> &mut Captures {
        self.exchange(fate, |client| {
            let query = udp_packet(client, server, &dns_query(id, "a.test", TYPE_A));
            [query, udp_packet(server, client, &dns_response(id, "a.test", TYPE_A, &[]))]
        })
    }

    fn ask(&mut self, server: &str, fates: &[Fate]) -> &mut Captures {
        for &fate in fates {
            self.ask_with_id(server, self.exchanges, fate);
        }
        self
    }

    fn connect(&mut self, server: &str, fate: Fate) -> &mut Captures {
        let seq = u32::from(self.exchanges) * 1000;
        self.exchange(fate, |client| {
            let mut tcp = TcpBuilder::between(client, server);
            tcp.segment(Client, SYN, seq, 0, b"").segment(Server, SYN | ACK, seq, seq + 1, b"");
            [0, 1].map(|index| tcp.capture.frames[index].bytes.clone())
        })
    }

    fn json(&self) -> Value {
        serde_json::from_str(&compare(&self.client, &self.server, &["--json"])).unwrap()
    }

    fn text(&self) -> String {
        with_single_spaces(&compare(&self.client, &self.server, &[]))
    }

    /// The packets sent and lost towards the server, and back. Naming the captures in the other order must agree.
    #[track_caller]
    fn losses(&self) -> Value {
        let counts =
            |result: &Value, ways: [&str; 2]| json!(ways.map(|way| values_of(&result[way], "sent lost")));
        let losses = counts(&self.json(), ["a_to_b", "b_to_a"]);
        let swapped = serde_json::from_str(&compare(&self.server, &self.client, &["--json"])).unwrap();
        assert_eq!(counts(&swapped, ["b_to_a", "a_to_b"]), losses);
        losses
    }
}

fn compare(a: &TestCapture, b: &TestCapture, flags: &[&str]) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, b.pcap()).unwrap();
    a.run(&[&["compare", "-", file.path().to_str().unwrap()], flags].concat())
}

#[test]
fn lost_queries_and_answers_are_counted_and_their_frames_named() {
    for has_nat in [false, true] {
        let mut captures = Captures::new(has_nat);
        captures.ask(RESOLVER, &[Answered, RequestLost, AnswerLost, RequestLost, Answered]);
        assert_eq!(captures.losses(), json!([[5, 2], [3, 1]]));
        let text = captures.text();
        assert_contains(&text, &["A to B: 2 of 5 packets lost (40%)", "frames 3, 5 of A", "frame 4 of B"]);
        assert_lacks(&text, &["only A has", "only B has"]);
        assert_eq!(text.contains("NAT"), has_nat);

        let streams = captures.json()["streams"].clone();
        let lost_answer = values_of(items(&streams).last().unwrap(), "vanished to lost_frames");
        assert_eq!(lost_answer, json!([true, "10.0.0.1:40002", [4]]));
    }
}

#[test]
fn the_mapping_of_a_nat_is_given() {
    let mut captures = Captures::new(true);
    captures.ask(RESOLVER, &[Answered; 3]);
    assert_eq!(captures.json()["nat"][1], json!({"in_a": "10.0.0.1:40001", "in_b": "203.0.113.1:61001"}));
    let sentence = "NAT: 10.0.0.1:40000 in A is 203.0.113.1:61000 in B, and likewise for 2 more ports.";
    assert_contains(&captures.text(), &[sentence]);
}

#[test]
fn a_syn_to_a_blocked_port_and_a_lost_syn_ack_are_lost() {
    let mut captures = Captures::new(true);
    captures.connect("198.51.100.2:80", Answered).connect("198.51.100.2:443", RequestLost);
    captures.connect("198.51.100.2:80", AnswerLost).connect("198.51.100.2:80", Answered);
    assert_eq!(captures.losses(), json!([[4, 1], [3, 1]]));
}

#[test]
fn a_lost_query_is_told_from_its_identical_retry() {
    for has_nat in [false, true] {
        let mut captures = Captures::new(has_nat);
        captures.ask(RESOLVER, &[Answered]);
        captures.ask_with_id(RESOLVER, 77, RequestLost).ask_with_id(RESOLVER, 77, Answered);
        assert_eq!(captures.losses(), json!([[3, 1], [2, 0]]));
        assert_contains(&captures.text(), &["frame 3 of A"]);
    }
}

#[test]
fn answers_that_all_vanish_are_lost() {
    let mut captures = Captures::new(false);
    captures.ask(RESOLVER, &[AnswerLost; 3]);
    assert_eq!(captures.losses(), json!([[3, 0], [3, 3]]));
}

#[test]
fn traffic_for_other_hosts_is_not_lost() {
    let mut captures = Captures::new(false);
    captures.ask(RESOLVER, &[Answered]).ask("192.0.2.99:53", &[RequestLost, Unrecorded]);
    captures.ask("224.0.0.251:5353", &[RequestLost]).ask(RESOLVER, &[Answered]);
    let stranger = udp_packet("198.51.100.77:4000", RESOLVER, b"from the server's own network");
    captures.server.add(CLOCK_OFFSET_MS + 200.0, stranger);
    assert_eq!(captures.losses(), json!([[2, 0], [2, 0]]));
    assert_contains(&captures.text(), &["4 of the packets belong to streams that only A has"]);
}

#[test]
fn a_capture_that_leaves_out_a_service_is_judged_only_on_those_it_has() {
    let mut captures = Captures::new(false);
    captures.ask(RESOLVER, &[Answered, RequestLost]).connect("198.51.100.2:22", Unrecorded);
    captures.ask("198.51.100.2:514", &[RequestLost]).ask(RESOLVER, &[Answered]);
    assert_eq!(captures.losses(), json!([[3, 1], [2, 0]]));
}

#[test]
fn a_direction_that_takes_another_path_is_not_lost() {
    let mut tcp = TcpBuilder::established();
    tcp.send(Client, "request").send(Server, "answer").close();
    let mut outbound_only = tcp.capture.clone();
    outbound_only.frames.retain(|frame| frame.bytes[12..16] == tcp.capture.frames[0].bytes[12..16]);
    let result: Value = serde_json::from_str(&compare(&outbound_only, &tcp.capture, &["--json"])).unwrap();
    assert_eq!([&result["a_to_b"]["lost"], &result["b_to_a"]["lost"]], [0, 0]);
}

#[test]
fn a_datagram_that_is_rewritten_on_the_way_is_not_lost() {
    let mut captures = Captures::new(false);
    captures.ask(RESOLVER, &[Answered; 3]);
    let invite = |contact: &[u8]| udp_packet("10.0.0.1:5060", "198.51.100.2:5060", contact);
    captures.client.add(150.0, invite(b"inside"));
    captures.server.add(CLOCK_OFFSET_MS + 155.0, invite(b"outside"));
    assert_eq!(captures.losses(), json!([[3, 0], [3, 0]]));
}

#[test]
fn the_share_leaves_out_what_was_sent_while_the_other_capture_did_not_run() {
    let mut captures = Captures::new(false);
    captures.ask(RESOLVER, &[RequestLost, Answered, RequestLost, Answered, Answered, RequestLost]);
    assert_eq!(values_of(&captures.json()["a_to_b"], "sent lost undecided"), json!([6, 1, 2]));
    assert_contains(
        &captures.text(),
        &["A to B: 1 of 4 packets lost (25%)", "2 of the packets fell outside"],
    );
}
