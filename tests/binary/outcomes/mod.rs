//! How requests end: their outcomes, their time budgets, and the findings about failures.

mod budgets;
mod endings;
mod errors;
mod grpc;
mod http2;
mod resets;

use serde_json::{Value, json};

use crate::support::*;

/// The kinds of finding that report a failed request.
const FAILURE_KINDS: [&str; 6] = [
    "server_error",
    "connection_reset",
    "response_truncated",
    "request_unanswered",
    "tls_failure",
    "tls_alert",
];

fn get(target: &str) -> String {
    format!("GET {target} HTTP/1.1\r\nHost: example.com\r\n\r\n")
}

/// The head of a response with this status and Content-Length.
fn head(status: u16, body_len: usize) -> String {
    format!("HTTP/1.1 {status} X\r\nContent-Length: {body_len}\r\n\r\n")
}

/// A connection on which the server has acknowledged `request`.
fn asked(request: impl AsRef<[u8]>) -> TcpBuilder {
    let mut tcp = TcpBuilder::established();
    tcp.send(Client, request).wait_ms(RTT_MS).ack(Server);
    tcp
}

/// A connection on which the client has 2,500 bytes of a body of 10,000.
fn downloading() -> TcpBuilder {
    let mut tcp = asked(get("/file"));
    tcp.send(Server, head(200, 10_000)).send(Server, [b'b'; 2500]).ack(Client);
    tcp
}

/// A connection that has carried one exchange, and has then been idle for `idle_ms`.
fn reused_after(idle_ms: f64) -> TcpBuilder {
    let mut tcp = asked(get("/first"));
    tcp.send(Server, head(200, 0)).ack(Client).wait_ms(idle_ms);
    tcp
}

/// Adds the reset of a socket that closes.
fn reset(tcp: &mut TcpBuilder, from: Peer) -> &mut TcpBuilder {
    tcp.segment(from, RST | ACK, tcp.next_seq[from], tcp.next_seq[from.other()], b"")
}

/// The report on a capture that goes on for `millis` after the connection's last frame.
fn report_after(tcp: &mut TcpBuilder, millis: f64) -> Value {
    tcp.capture.add(tcp.now_ms + millis, udp_packet("192.0.2.7:4000", "192.0.2.8:4001", b"other traffic"));
    tcp.report()
}

/// The kind, severity and blame of each finding about a failed request.
pub(crate) fn failures(report: &Value) -> Vec<String> {
    let describe =
        |finding: &Value| ["kind", "severity", "blame"].map(|key| finding[key].as_str().unwrap()).join(" ");
    let findings = items(&report["findings"]).iter();
    findings
        .filter(|finding| FAILURE_KINDS.iter().any(|&kind| finding["kind"] == kind))
        .map(describe)
        .collect()
}

/// The sentence of the only finding of this kind.
#[track_caller]
pub(crate) fn text_of<'a>(report: &'a Value, kind: &str) -> &'a str {
    let mut findings = items(&report["findings"]).iter().filter(|finding| finding["kind"] == kind);
    let text = findings.next().expect(kind)["text"].as_str().unwrap();
    assert!(findings.next().is_none(), "{kind} is listed twice");
    text
}

/// Checks the outcome of each HTTP exchange, and the findings about failures.
#[track_caller]
fn assert_ends(report: &Value, outcomes: &[&str], findings: &[&str]) {
    assert_eq!(column(&report["http"], "outcome"), json!(outcomes));
    assert_eq!(failures(report), findings);
}

/// Checks that a part of a time budget is within a millisecond of `millis`.
#[track_caller]
pub(crate) fn assert_part(transaction: &Value, part: &str, millis: f64) {
    let timing = &transaction["timing_ms"];
    assert!((number(&timing[part]) - millis).abs() < 1.0, "{part} is not {millis} in {timing}");
}
