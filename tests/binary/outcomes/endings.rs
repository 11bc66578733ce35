//! Connections that close, and captures that end, with a request open.

use super::*;

const UNANSWERED: &str = "request_unanswered error server";

#[test]
fn a_client_that_waited_got_no_answer_and_one_that_left_at_once_cancelled() {
    let report = asked(get("/")).wait_ms(3000.0).fin(Client).report();
    assert_ends(&report, &["unanswered"], &[UNANSWERED]);
    assert_part(&report["http"][0], "server", 3000.0);
    assert_part(&report["http"][0], "total", 3000.0 + 2.0 * RTT_MS);
    assert_ends(&reset(asked(get("/")).wait_ms(3000.0), Client).report(), &["unanswered"], &[UNANSWERED]);

    assert_ends(&asked(get("/")).wait_ms(300.0).close().report(), &["cancelled"], &[]);
}

#[test]
fn an_answer_after_the_client_gave_up_is_too_late_and_no_slow_answer_as_well() {
    let mut tcp = asked(get("/"));
    let report = tcp.wait_ms(3000.0).fin(Client).wait_ms(2000.0).send(Server, head(200, 0)).report();
    assert_ends(&report, &["unanswered"], &[UNANSWERED]);
    assert_part(&report["http"][0], "total", 3000.0 + 2.0 * RTT_MS);
    assert!(!has_finding(&report, "slow_server"));
}

#[test]
fn a_client_that_closes_only_its_own_half_still_gets_its_answer() {
    let mut tcp = TcpBuilder::established();
    tcp.send(Client, get("/")).fin(Client).wait_ms(2000.0).send(Server, head(200, 3));
    assert_ends(&tcp.clone().send(Server, "abc").fin(Server).ack(Client).report(), &["ok"], &[]);
    assert_ends(&tcp.fin(Server).ack(Client).report(), &["truncated"], &["response_truncated error server"]);
}

#[test]
fn a_server_that_closes_leaves_a_request_unanswered_or_truncated() {
    assert_ends(&asked(get("/")).fin(Server).fin(Client).report(), &["unanswered"], &[UNANSWERED]);

    let report = downloading().fin(Server).fin(Client).report();
    assert_ends(&report, &["truncated"], &["response_truncated error server"]);
    assert_contains(text_of(&report, "response_truncated"), &["2.50 kB of the 10.0 kB answer", "/file"]);
}

#[test]
fn a_chunked_body_is_truncated_unless_its_last_chunk_came() {
    let mut tcp = asked(get("/"));
    tcp.send(Server, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n");
    assert_ends(&tcp.clone().fin(Server).report(), &["truncated"], &["response_truncated error server"]);
    assert_ends(&tcp.send(Server, "0\r\n").fin(Server).report(), &["ok"], &[]);
}

#[test]
fn one_close_gives_one_finding_however_many_requests_were_pipelined() {
    let mut tcp = asked([get("/a"), get("/b")].concat());
    let report = tcp.clone().send(Server, head(200, 9)).fin(Server).report();
    assert_ends(&report, &["truncated", "unanswered"], &["response_truncated error server"]);

    let report = tcp.send(Server, head(200, 0)).fin(Server).report();
    assert_ends(&report, &["ok", "unanswered"], &["request_unanswered note server"]);
}

#[test]
fn a_download_that_flowed_was_cancelled_and_one_that_stalled_was_given_up() {
    let mut tcp = downloading();
    tcp.fin(Client).send(Server, FULL_SEGMENT);
    assert_ends(&reset(&mut tcp, Client).report(), &["cancelled"], &[]);

    let mut tcp = downloading();
    let report = tcp.wait_ms(5000.0).fin(Client).report();
    assert_ends(&report, &["unanswered"], &[UNANSWERED]);
    assert_part(&report["http"][0], "server", 5000.0);
    // That the server went on afterwards changes nothing.
    tcp.wait_ms(1000.0).send(Server, FULL_SEGMENT);
    assert_ends(&reset(&mut tcp, Client).report(), &["unanswered"], &[UNANSWERED]);
}

#[test]
fn a_silence_that_the_client_caused_is_not_the_servers() {
    let report = downloading().set_window(0).ack(Client).wait_ms(5000.0).fin(Client).report();
    assert_ends(&report, &["cancelled"], &[]);

    for request in ["GET / HTTP/1.1\r\nHost: exa", "POST / HTTP/1.1\r\nContent-Length: 9\r\n\r\nabc"] {
        assert_ends(&asked(request).wait_ms(5000.0).fin(Server).report(), &["cancelled"], &[]);
    }
}

#[test]
fn a_request_that_never_arrived_is_unanswered_and_no_fault_of_the_server() {
    let mut tcp = TcpBuilder::established();
    tcp.send(Client, get("/"));
    for backoff_ms in [250.0, 500.0, 1000.0] {
        tcp.wait_ms(backoff_ms).send_at(Client, 1, get("/").as_bytes());
    }
    let report = tcp.wait_ms(250.0).fin(Client).report();
    assert_ends(&report, &["unanswered"], &[]);
    assert_part(&report["http"][0], "network", 2000.0);
    assert_part(&report["http"][0], "server", 0.0);
}

#[test]
fn a_capture_that_ends_shows_nothing_unless_the_request_had_hung() {
    assert_ends(&report_after(&mut asked(get("/")), 5000.0), &["unknown"], &[]);
    assert_ends(&report_after(&mut downloading(), 5000.0), &["unknown"], &[]);

    let report = report_after(&mut asked(get("/")), 60_000.0);
    assert_ends(&report, &["unanswered"], &["request_unanswered error server"]);
    assert_eq!(report["healthy"], false);
    // A day later, the next frame is another capture's.
    assert_ends(&report_after(&mut asked(get("/")), 86_400_000.0), &["unknown"], &[]);
}

#[test]
fn a_capture_that_missed_the_answer_or_a_direction_shows_no_failure() {
    let mut tcp = asked(get("/"));
    tcp.send_uncaptured(Server, head(200, 0)).ack(Client).wait_ms(5000.0);
    assert_ends(&tcp.clone().fin(Client).report(), &["unknown"], &[]);
    assert_ends(&tcp.clone().fin(Server).report(), &["unknown"], &[]);
    assert_ends(&reset(&mut tcp, Server).report(), &["unknown"], &[]);

    // The server's later packets show no more than the client's ACK did.
    let mut tcp = asked(get("/"));
    tcp.send_uncaptured(Server, head(200, 0)).ack(Client).wait_ms(5000.0);
    assert_ends(&tcp.close().report(), &["unknown"], &[]);
    let mut tcp = asked(get("/"));
    assert_ends(&reset(tcp.send_uncaptured(Server, head(200, 0)), Server).report(), &["unknown"], &[]);

    let mut tcp = TcpBuilder::without_handshake();
    assert_ends(&tcp.syn().send(Client, get("/")).wait_ms(5000.0).fin(Client).report(), &["unknown"], &[]);
}

#[test]
fn a_response_missed_before_the_servers_first_frame_leaves_no_later_request_hanging() {
    let mut tcp = TcpBuilder::without_handshake();
    tcp.send(Client, get("/a")).send_uncaptured(Server, head(200, 0));
    tcp.send(Client, get("/b")).send(Server, head(404, 0));
    assert_ends(&report_after(&mut tcp, 60_000.0), &["unknown", "rejected"], &[]);
}

#[test]
fn a_long_poll_may_wait_as_long_as_it_asked_to() {
    let prefer = "GET / HTTP/1.1\r\nPrefer: wait=25\r\n\r\n".to_owned();
    for request in [prefer, get("/kv?index=3&wait=25s"), get("/events?timeout=25")] {
        let report = asked(&request).wait_ms(25_000.0).send(Server, head(200, 0)).report();
        assert_eq!(values_of(&report["http"][0], "outcome long_poll"), json!(["ok", true]));
        assert_eq!(report["healthy"], true);

        assert_ends(&asked(&request).wait_ms(20_000.0).fin(Client).report(), &["cancelled"], &[]);
        assert_ends(&asked(&request).wait_ms(60_000.0).fin(Client).report(), &["unanswered"], &[UNANSWERED]);
    }
    let report = asked(get("/search?timeout=25")).wait_ms(3000.0).send(Server, head(200, 0)).report();
    assert!(has_finding(&report, "slow_server"));
}

#[test]
fn a_request_inside_a_tunnel_fails_like_any_other() {
    let mut tcp = asked("CONNECT example.com:80 HTTP/1.1\r\n\r\n");
    tcp.send(Server, "HTTP/1.1 200 OK\r\n\r\n").send(Client, get("/")).wait_ms(RTT_MS).ack(Server);
    assert_ends(&tcp.wait_ms(3000.0).fin(Client).report(), &["ok", "unanswered"], &[UNANSWERED]);
}

#[test]
fn a_failed_exchange_is_listed_before_slower_ones_with_how_and_when_it_failed() {
    let mut tcp = TcpBuilder::established();
    for _ in 0..9 {
        tcp.send(Client, get("/slow")).wait_ms(9000.0).send(Server, head(200, 0));
    }
    tcp.send(Client, get("/hung")).wait_ms(RTT_MS).ack(Server);
    let text = tcp.wait_ms(1960.0).fin(Client).capture.run(&["analyze", "-"]);
    assert_contains(&with_single_spaces(&text), &["GET example.com/hung unanswered ? ? 1.96 s 2.00 s"]);
}

#[test]
fn an_empty_answer_after_just_the_time_that_the_request_named_ends_a_long_poll() {
    let is_slow = |request: &str, held_ms: f64, body_len| {
        let answer = head(200, body_len) + &"b".repeat(body_len);
        has_finding(&asked(request).wait_ms(held_ms).send(Server, answer).report(), "slow_server")
    };
    let post = |body: &str| format!("POST / HTTP/1.1\r\nContent-Length: {}\r\n\r\n{body}", body.len());
    let in_header = "GET / HTTP/1.1\r\nLong-Pulling-Timeout: 30000\r\n\r\n".to_owned();
    for request in [get("/?hold=30"), get("/?a=1&b=PT30S"), in_header, post(r#"{"a":5, "timeout": 30}"#)] {
        assert!(!is_slow(&request, 30_000.0, 2), "{request}");
        assert!(is_slow(&request, 25_000.0, 2), "{request}");
        assert!(is_slow(&request, 30_000.0, 9000), "{request}");
    }
    assert!(!is_slow(&post("Action=Receive&WaitTimeSeconds=20"), 7000.0, 9000));

    assert!(is_slow(&get("/?limit=30"), 30_000.0, 2));
    assert!(is_slow(&post(&"b".repeat(30)), 30_000.0, 2));
    assert!(is_slow(&get("/?v=2"), 2000.0, 2));
}
