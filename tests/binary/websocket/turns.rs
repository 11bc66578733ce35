//! Slow answers, and the healthy sessions that look like them.

use super::*;

/// A session in which each message follows a pause of so many milliseconds, and which the client then closes.
fn report_of(messages: &[(f64, Peer)]) -> Value {
    let mut tcp = opened();
    for &(pause_ms, from) in messages {
        say(tcp.wait_ms(pause_ms), from, "a message of ordinary length");
    }
    close_with(&mut tcp, Client, 1000)
}

fn turn(client_ms: f64, server_ms: f64) -> [(f64, Peer); 2] {
    [(client_ms, Client), (server_ms, Server)]
}

#[test]
fn a_slow_answer_among_prompt_ones_is_found() {
    let report = report_of(&[turn(500.0, 0.0).repeat(3), turn(500.0, 900.0).into()].concat());
    assert_eq!(findings(&report), json!([["slow_server", "warning", "server"]]));
    assert_eq!(report["websockets"][0]["turns"], 4);
    assert!((850.0..950.0).contains(&number(&report["findings"][0]["cost_ms"])));
}

#[test]
fn a_last_message_is_unanswered_if_all_before_had_answers_and_the_client_waited() {
    let findings_after = |turns: usize, wait_ms: f64| {
        let mut tcp = opened();
        for (pause_ms, from) in turn(500.0, 0.0).repeat(turns) {
            say(tcp.wait_ms(pause_ms), from, "a message of ordinary length");
        }
        say(&mut tcp, Client, "the last message");
        findings(&close_with(tcp.ack(Server).wait_ms(wait_ms), Client, 1000))
    };
    assert_eq!(findings_after(3, 4000.0), json!([["request_unanswered", "warning", "server"]]));
    for (turns, wait_ms) in [(2, 4000.0), (3, 100.0), (3, 60_000.0)] {
        assert_eq!(findings_after(turns, wait_ms), json!([]));
    }
}

#[test]
fn a_server_is_slow_if_its_client_does_nothing_but_wait() {
    assert_eq!(
        findings(&report_of(&turn(0.0, 900.0).repeat(4))),
        json!([["slow_server", "warning", "server"]])
    );
}

#[test]
fn sessions_that_only_look_like_slow_answers_are_healthy() {
    let prompt_opening = turn(0.0, 0.0).repeat(3);
    for (name, messages) in [
        ("one push", turn(0.0, 3000.0).into()),
        ("pushes", [turn(0.0, 2000.0).into(), vec![(2000.0, Server); 5]].concat()),
        ("confirmed pushes", [turn(0.0, 2000.0).repeat(5), vec![(0.0, Client)]].concat()),
        ("a game", turn(4000.0, 6000.0).repeat(5)),
        ("a timer on each side", turn(500.0, 500.0).repeat(10)),
        (
            "pushes after a login",
            [&prompt_opening[..], &[(2000.0, Server)], &turn(0.0, 2000.0).repeat(5)].concat(),
        ),
        ("a heartbeat after a login", [prompt_opening.clone(), turn(0.0, 25_000.0).into()].concat()),
    ] {
        assert_eq!(findings(&report_of(&messages)), json!([]), "{name}");
    }
}

#[test]
fn pings_are_no_turns() {
    let mut tcp = opened();
    for _ in 0..5 {
        tcp.wait_ms(5000.0).send(Server, frame(Server, PING, "")).send(Client, frame(Client, PONG, ""));
    }
    let report = close_with(&mut tcp, Client, 1000);
    assert_eq!(session(&report, "turns longest_wait_ms"), json!([null, null]));
    assert_eq!(report["websockets"][0]["server_to_client"]["pings"], 5);
}
