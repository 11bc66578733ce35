//! A server that only waited for its own calls is not the one to blame.

use serde_json::{Value, json};

use super::findings_of;
use crate::support::*;

/// One request from `client` to `server` on a short path, which starts at `start_ms` and is answered `wait_ms` later.
fn call(client: &str, server: &str, start_ms: f64, wait_ms: f64) -> TestCapture {
    let mut tcp = TcpBuilder::between(client, server);
    // Connections that share their sequence numbers would pass for one that crossed a NAT.
    tcp.isn = [u32::from(tcp.endpoints[Client].port()) << 16, u32::from(tcp.endpoints[Server].port()) << 16];
    tcp.wait_ms(start_ms).syn().syn_ack().ack(Client);
    tcp.send(Client, "GET / HTTP/1.1\r\nHost: example.com\r\n\r\n").ack(Server).wait_ms(wait_ms);
    tcp.send(Server, "HTTP/1.1 204 No Content\r\n\r\n").ack(Client);
    tcp.capture
}

/// The port and the cost, to a tenth of a second, of each slow server.
fn slow_servers(calls: &[TestCapture]) -> Value {
    let report = TestCapture::merged(&calls.iter().collect::<Vec<_>>()).report();
    let row = |finding: &Value| {
        json!([finding["server"]["port"], (number(&finding["cost_ms"]) / 100.0).round() / 10.0])
    };
    findings_of(&report, "slow_server").into_iter().map(row).collect()
}

#[test]
fn a_chain_gives_one_finding_at_its_deepest_hop() {
    let calls = [
        call("203.0.113.5:40001", "192.0.2.1:80", 0.0, 1505.0),
        call("127.0.0.1:40002", "127.0.0.1:8000", 0.5, 1504.0),
        call("198.51.100.1:40003", "198.51.100.30:9200", 1.0, 1503.0),
    ];
    assert_eq!(slow_servers(&calls), json!([[9200, 1.5]]));
    let report = TestCapture::merged(&calls.iter().collect::<Vec<_>>()).report();
    let chain = "192.0.2.1:80 1.505 s, then 127.0.0.1:8000 1.504 s, then 198.51.100.30:9200 1.503 s";
    assert_contains(report["findings"][0]["text"].as_str().unwrap(), &[chain]);
}

#[test]
fn several_calls_in_turn_explain_a_wait_together() {
    let calls = [
        call("203.0.113.5:40001", "192.0.2.1:80", 0.0, 1000.0),
        call("192.0.2.1:40002", "192.0.2.2:8000", 10.0, 300.0),
        call("192.0.2.1:40003", "192.0.2.2:8000", 320.0, 300.0),
        call("192.0.2.1:40004", "192.0.2.2:8000", 630.0, 300.0),
    ];
    assert_eq!(slow_servers(&calls), json!([[8000, 0.9]]));
}

#[test]
fn a_server_that_was_slow_beyond_its_call_keeps_its_share() {
    let calls = [
        call("203.0.113.5:40001", "192.0.2.1:80", 0.0, 2000.0),
        call("192.0.2.1:40002", "192.0.2.2:8000", 10.0, 1200.0),
    ];
    assert_eq!(slow_servers(&calls), json!([[8000, 1.2], [80, 0.8]]));
}

#[test]
fn a_server_that_waited_for_a_call_that_failed_is_not_slow() {
    let mut hung = TcpBuilder::between("192.0.2.1:40002", "192.0.2.2:8000");
    hung.wait_ms(1.0).syn().syn_ack().ack(Client);
    hung.send(Client, "GET / HTTP/1.1\r\nHost: example.com\r\n\r\n")
        .ack(Server)
        .wait_ms(2000.0)
        .fin(Client)
        .ack(Server);
    let front = call("203.0.113.5:40001", "192.0.2.1:80", 0.0, 2005.0);
    let report = TestCapture::merged(&[&front, &hung.capture]).report();
    let expected = json!([["request_unanswered", {"ip": "192.0.2.2", "port": 8000}]]);
    assert_eq!(rows_of(&report["findings"], "kind server"), expected);
}

#[test]
fn one_clients_parallel_requests_are_no_chain() {
    let calls = [
        call("203.0.113.5:40001", "192.0.2.1:80", 0.0, 1505.0),
        call("203.0.113.5:40002", "192.0.2.2:8000", 1.0, 1500.0),
    ];
    assert_eq!(slow_servers(&calls), json!([[80, 1.5], [8000, 1.5]]));
}

#[test]
fn parallel_waits_for_one_server_are_not_added_up() {
    let calls = [
        call("203.0.113.5:40001", "192.0.2.1:80", 0.0, 1000.0),
        call("203.0.113.5:40002", "192.0.2.1:80", 1.0, 1000.0),
        call("203.0.113.5:40003", "192.0.2.1:80", 5000.0, 500.0),
    ];
    assert_eq!(slow_servers(&calls), json!([[80, 1.5]]));
}
