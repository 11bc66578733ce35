//! Who ended a session, and whether that was a failure.

use super::*;

fn reset_by_server(tcp: &mut TcpBuilder) -> Value {
    let (seq, ack) = (tcp.next_seq[Server], tcp.next_seq[Client]);
    tcp.wait_ms(RTT_MS).segment(Server, RST | ACK, seq, ack, b"").report()
}

#[test]
fn the_first_close_frames_code_and_sender_decide_the_outcome() {
    let failure = |severity, blame| json!([["websocket_failure", severity, blame]]);
    for (closer, code, outcome, found) in [
        (Client, 1000, "ok", json!([])),
        (Server, 1001, "ok", json!([])),
        (Server, 4001, "unknown", json!([])),
        (Server, 1008, "rejected", failure("note", "client")),
        (Server, 1011, "error", failure("error", "server")),
        (Client, 1011, "error", failure("error", "client")),
        (Client, 1002, "error", failure("error", "unknown")),
    ] {
        let report = close_with(&mut opened(), closer, code);
        let side = if closer == Client { "client" } else { "server" };
        assert_eq!(
            session(&report, "closed_by close_code close_reason outcome"),
            json!([side, code, "why", outcome])
        );
        assert_eq!(findings(&report), found, "{code}");
        assert_eq!(report["healthy"], outcome != "error");
    }
}

#[test]
fn a_close_without_a_code_is_orderly_even_if_a_reset_follows() {
    let mut tcp = opened();
    let report = reset_by_server(tcp.send(Client, frame(Client, CLOSE, "")));
    assert_eq!(session(&report, "close_code outcome"), json!([null, "ok"]));
    assert_eq!(findings(&report), json!([]));
}

#[test]
fn a_ping_that_timed_out_is_not_blamed_on_the_side_that_closed() {
    for (is_answered, blame) in [(false, "unknown"), (true, "server")] {
        let mut tcp = opened();
        tcp.send(Server, frame(Server, PING, ""));
        if is_answered {
            tcp.send(Client, frame(Client, PONG, ""));
        }
        let report = close_with(tcp.wait_ms(20_000.0), Server, 1011);
        assert_eq!(report["findings"][0]["blame"], blame);
    }
}

#[test]
fn a_server_that_leaves_without_a_close_frame_has_failed_and_a_client_has_not() {
    let report = opened().fin(Server).fin(Client).report();
    assert_eq!(session(&report, "closed_by outcome"), json!(["server", "truncated"]));
    assert_eq!(findings(&report), json!([["websocket_failure", "error", "server"]]));

    let report = reset_by_server(&mut opened());
    assert_eq!(session(&report, "closed_by outcome"), json!(["server", "reset"]));
    assert_eq!(findings(&report), json!([["connection_reset", "error", "server"]]));

    let report = opened().fin(Client).fin(Server).report();
    assert_eq!(session(&report, "closed_by outcome"), json!(["client", "cancelled"]));
    assert_eq!(findings(&report), json!([]));
}

#[test]
fn a_close_frame_that_the_capture_missed_is_no_failure() {
    for closer in [Client, Server] {
        let report =
            opened().send_uncaptured(closer, close_frame(closer, 1000, "")).fin(Server).fin(Client).report();
        assert_eq!(session(&report, "closed_by outcome"), json!([null, "unknown"]));
        assert_eq!(report["healthy"], true);
    }
}

#[test]
fn a_fin_that_answers_a_missed_one_does_not_show_that_the_client_left() {
    let mut tcp = opened();
    let before_fin = tcp.capture.clone();
    tcp.fin(Server).capture = before_fin;
    assert_eq!(session(&tcp.fin(Client).report(), "closed_by outcome"), json!([null, "unknown"]));
}

#[test]
fn a_secret_in_a_reason_is_hidden() {
    let reasons = [
        ("bad token=hunter2 for ann", "bad REDACTED"),
        ("wrong password: hunter2", "wrong password: REDACTED"),
        ("unknown user ann@example.com", "unknown user REDACTED"),
        ("keepalive ping timeout", "keepalive ping timeout"),
    ];
    for (sent, shown) in reasons {
        let report = opened().send(Server, close_frame(Server, 1011, sent)).close().report();
        assert_eq!(session(&report, "close_reason"), json!([shown]));
        assert_lacks(&report.to_string(), &["hunter2", "ann@"]);
    }
}

#[test]
fn a_session_that_is_idle_when_the_capture_ends_is_healthy() {
    let mut tcp = opened();
    say(&mut tcp, Client, "subscribe to the news");
    let report = tcp.wait_ms(60_000.0).ack(Client).report();
    assert_eq!(session(&report, "closed_by outcome"), json!([null, "unknown"]));
    assert_eq!(findings(&report), json!([]));
}
