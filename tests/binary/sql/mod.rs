//! PostgreSQL and MySQL: the cases that real programs cannot be made to give, and what reports keep to themselves.
//!
//! The recordings of real programs are in `tests/cases/databases`, and `cases.rs` checks them.

mod mysql;
mod outputs;
mod postgresql;

use serde_json::Value;

use crate::support::*;

/// A connection to `port` whose start was not captured.
fn joined_late(port: u16) -> TcpBuilder {
    TcpBuilder::between("192.0.2.1:50000", &format!("198.51.100.2:{port}"))
}

fn connect(port: u16) -> TcpBuilder {
    let mut tcp = joined_late(port);
    tcp.handshake();
    tcp
}

/// A request, and its answer after the server has taken `server_ms`.
fn ask(tcp: &mut TcpBuilder, request: impl AsRef<[u8]>, server_ms: f64, answer: impl AsRef<[u8]>) {
    tcp.send(Client, request).wait_ms(RTT_MS + server_ms).send(Server, answer).wait_ms(1.0);
}

/// Goes on from `start` with a `long` request and answer, of which the capture misses each segment in turn, and then
/// with a `short` one three times.
pub(crate) fn check_each_missed_segment(start: &TcpBuilder, long: [&[u8]; 2], short: [&[u8]; 2]) {
    let segments_of = |(from, bytes): (Peer, &[u8])| -> Vec<_> {
        bytes.chunks(MSS).map(|segment| (from, segment.to_vec())).collect()
    };
    let segments: Vec<_> = [Client, Server].into_iter().zip(long).flat_map(segments_of).collect();
    for missed in 0..segments.len() {
        let mut tcp = start.clone();
        for (index, (from, segment)) in segments.iter().enumerate() {
            tcp.wait_ms(RTT_MS / 4.0);
            if index == missed {
                tcp.send_uncaptured(*from, segment);
            } else {
                tcp.send(*from, segment);
            }
        }
        for server_ms in [3.0, 7.0, 9.0] {
            tcp.ack(Client).wait_ms(1000.0);
            ask(&mut tcp, short[0], server_ms, short[1]);
        }
        let report = tcp.wait_ms(5000.0).close().report();
        let turns = items(&report["queries"]).iter().chain(items(&report["http"]));
        let latencies: Vec<_> = turns.map(|turn| turn["latency_ms"].as_f64().map(f64::round)).collect();
        let shown = format!("without segment {missed}: {latencies:?}");
        assert!(latencies.ends_with(&[Some(43.0), Some(47.0), Some(49.0)]), "{shown}");
        assert!(problems(&report).iter().all(|&kind| kind == "capture_gap"), "{shown}");
    }
}

/// Each query's command and outcome, with its error code if it has one.
fn queries(report: &Value) -> Vec<String> {
    let describe = |query: &Value| {
        let parts = ["command", "outcome", "error"].into_iter().filter_map(|key| query[key].as_str());
        parts.collect::<Vec<_>>().join(" ")
    };
    items(&report["queries"]).iter().map(describe).collect()
}

/// Each query's latency, in whole milliseconds.
fn latencies(report: &Value) -> Vec<Option<u32>> {
    let queries = items(&report["queries"]);
    queries.iter().map(|query| query["latency_ms"].as_f64().map(|millis| millis.round() as u32)).collect()
}

/// The kinds of the findings that are more than notes.
fn problems(report: &Value) -> Vec<&str> {
    let findings = items(&report["findings"]).iter().filter(|finding| finding["severity"] != "note");
    findings.filter_map(|finding| finding["kind"].as_str()).collect()
}
