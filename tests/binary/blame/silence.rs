//! Packets that drew no answer: after idle time, at a close, and as the capture ends.

use super::*;

#[test]
fn silence_after_idle_time_is_held_against_the_next_connection() {
    let silent_after = |idle_ms: f64| {
        let mut tcp = idle_connection(idle_ms);
        send_until_third_timeout(&mut tcp, Client, b"ping");
        tcp
    };
    let forgotten = json!([["idle_timeout", "error", "path"]]);
    let unexplained = json!([["packet_loss", "error", "unknown"]]);

    let found = findings(&silent_after(300_000.0).capture);
    assert_eq!(rows_of(&found, "kind severity blame"), forgotten);
    assert_eq!(number(&found[0]["figures"]["idle_ms"]).round(), 300_000.0);
    assert_eq!(number(&found[0]["start_s"]).round(), 300.0);

    assert_eq!(diagnoses(&silent_after(5000.0).capture), unexplained);
    assert_eq!(diagnoses(&merged(&[silent_after(5000.0), working_connection(50001, 9000.0)])), forgotten);
    assert_eq!(diagnoses(&merged(&[silent_after(100.0), working_connection(50001, 9000.0)])), unexplained);

    let mut server_is_down = connection(50001, 305_000.0);
    server_is_down.syn().wait_ms(1000.0).syn().wait_ms(2000.0).syn();
    let kinds = column(&findings(&merged(&[silent_after(300_000.0), server_is_down])), "kind");
    assert_eq!(kinds, json!(["unanswered_syn", "packet_loss"]));
}

#[test]
fn last_words_to_a_host_that_has_gone_are_a_note() {
    let mut tcp = idle_connection(60_000.0);
    tcp.send(Client, [0; 31]).fin(Client);
    for timeout_ms in TIMEOUTS_MS {
        tcp.wait_ms(timeout_ms).segment(Client, FIN | PSH | ACK, 5, 5, &[0; 31]);
    }
    assert_eq!(diagnoses(&tcp.capture), json!([["packet_loss", "note", "unknown"]]));

    // A FIN that comes only when the program gives up does not excuse the silence.
    let mut tcp = idle_connection(60_000.0);
    send_until_third_timeout(&mut tcp, Client, &[0; 31]).fin(Client);
    assert_eq!(diagnoses(&tcp.capture), json!([["idle_timeout", "error", "path"]]));
}

#[test]
fn a_single_resend_as_the_capture_ends_is_a_note() {
    let mut tcp = TcpBuilder::without_handshake();
    tcp.send(Client, "ping").wait_ms(3000.0).send_at(Client, 1, b"ping");
    assert_eq!(diagnoses(&tcp.capture), json!([["packet_loss", "note", "unknown"]]));
}

#[test]
fn syns_that_nobody_waited_for_are_notes() {
    let lone_syn = |port: u16| {
        let mut tcp = connection(port, f64::from(port - 50000) * 500.0);
        tcp.syn();
        tcp
    };
    let later = working_connection(40000, 20_000.0);
    let note = json!([["unanswered_syn", "note", "unknown"]]);
    assert_eq!(diagnoses(&merged(&[lone_syn(50001), later.clone()])), note);

    // A client with a short timeout fails again and again, but a capture of SYNs alone looks the same.
    let mut attempts: Vec<_> = (50001..50010).map(lone_syn).collect();
    assert_eq!(diagnoses(&merged(&attempts)), note);
    attempts.push(later);
    assert_eq!(diagnoses(&merged(&attempts)), json!([["unanswered_syn", "error", "unknown"]]));

    let mut scan = connection(50000, 0.0);
    for port in 1..=20 {
        scan.endpoints[Server].set_port(port);
        scan.syn().wait_ms(1000.0).syn().wait_ms(2000.0).syn();
    }
    assert_eq!(diagnoses(&scan.capture), note);
}

#[test]
fn a_capture_that_ends_after_the_first_retry_shows_a_delay_and_no_failure() {
    let mut tcp = connection(50000, 0.0);
    tcp.syn().wait_ms(1050.0).syn();
    assert_eq!(diagnoses(&tcp.capture), json!([["unanswered_syn", "warning", "unknown"]]));
}
