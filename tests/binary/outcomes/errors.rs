//! Answers in which the server says that it failed.

use super::*;

fn exchanges(answers: &[(&str, u16)]) -> Value {
    let mut tcp = TcpBuilder::established();
    for &(target, status) in answers {
        tcp.send(Client, get(target)).wait_ms(RTT_MS).send(Server, head(status, 0));
    }
    tcp.report()
}

#[test]
fn errors_are_counted_by_status_and_endpoint() {
    let report =
        exchanges(&[("/", 200), ("/cart", 503), ("/pay/1?a=b", 503), ("/pay/2", 503), ("/gone", 404)]);
    assert_ends(&report, &["ok", "error", "error", "error", "rejected"], &["server_error error server"]);
    assert_eq!(
        text_of(&report, "server_error"),
        "198.51.100.2:8080 answered 3 of 5 requests with 503 Service Unavailable: 2 to GET example.com/pay/*, 1 to \
         GET example.com/cart."
    );
    assert_eq!(report["findings"][0]["count"], 3);

    assert_eq!(failures(&exchanges(&[("/", 500), ("/", 502)])).len(), 2);
    assert_eq!(exchanges(&[("/", 404), ("/", 429)])["healthy"], true);
}

#[test]
fn a_slow_error_whose_page_is_cut_short_gives_one_finding() {
    let report = asked(get("/")).wait_ms(2000.0).send(Server, head(504, 100)).fin(Server).report();
    assert_ends(&report, &["error"], &["server_error error server"]);
    assert!(!has_finding(&report, "slow_server"));
}

#[test]
fn a_database_error_is_a_finding_only_if_the_server_is_at_fault() {
    let failures_after = |reply: &str| failures(&asked("*1\r\n$4\r\nPING\r\n").send(Server, reply).report());
    assert_eq!(failures_after("-OOM command not allowed\r\n"), ["server_error error server"]);
    assert_eq!(failures_after("-ERR max number of clients reached\r\n"), ["server_error error server"]);
    assert_eq!(failures_after("-WRONGTYPE Operation against a key\r\n"), [""; 0]);
}

#[test]
fn a_blocking_query_that_the_client_leaves_was_cancelled() {
    let outcome =
        |command: &str| asked(command).wait_ms(5000.0).fin(Client).report()["queries"][0]["outcome"].clone();
    assert_eq!(outcome("*2\r\n$3\r\nGET\r\n$1\r\nk\r\n"), "unanswered");
    assert_eq!(outcome("*3\r\n$5\r\nBLPOP\r\n$1\r\nk\r\n$1\r\n0\r\n"), "cancelled");
}

#[test]
fn a_refused_expectation_swallows_no_request_whether_or_not_its_body_follows() {
    let put = "PUT /up HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 500\r\n\r\n";
    for body in ["", &"b".repeat(500)] {
        let mut tcp = asked(put);
        tcp.send(Server, head(417, 0))
            .send(Client, body)
            .send(Client, get("/next"))
            .send(Server, head(200, 0));
        assert_eq!(rows_of(&tcp.report()["http"], "uri status"), json!([["/up", 417], ["/next", 200]]));
    }
}
