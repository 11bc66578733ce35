//! A full accept queue, from either end.

use super::*;

#[test]
fn a_repeated_syn_ack_shows_a_full_accept_queue_from_the_clients_side() {
    let stalled = |repeats_syn_ack: bool| {
        let mut tcp = TcpBuilder::established();
        tcp.send(Client, "get")
            .wait_ms(250.0)
            .send_at(Client, 1, b"get")
            .wait_ms(500.0)
            .send_at(Client, 1, b"get");
        if repeats_syn_ack {
            tcp.wait_ms(250.0).with_options(&offers()).syn_ack().ack(Client);
        }
        tcp.wait_ms(750.0).send_at(Client, 1, b"get").wait_ms(RTT_MS).ack(Server).send(Server, "ok").close();
        tcp
    };
    assert_eq!(diagnoses(&stalled(true).capture), json!([["accept_queue_full", "warning", "server"]]));
    assert_eq!(lost_from_client(&stalled(true)), 0);

    // Without that sign, or other connections to compare with, it is what the path does.
    assert_eq!(diagnoses(&stalled(false).capture), json!([["packet_loss", "warning", "path"]]));
    assert_eq!(lost_from_client(&stalled(false)), 3);
}

#[test]
fn a_queue_that_one_connection_proves_explains_the_others() {
    let mut proven = connection(50000, 0.0);
    proven.handshake();
    send_until_third_timeout(&mut proven, Client, b"get").with_options(&offers()).syn_ack().ack(Client);
    proven.wait_ms(2000.0).send_at(Client, 1, b"get").wait_ms(RTT_MS).ack(Server);
    let mut other = connection(50001, 100.0);
    other
        .handshake()
        .send(Client, "get")
        .wait_ms(250.0)
        .send_at(Client, 1, b"get")
        .wait_ms(RTT_MS)
        .ack(Server);

    let capture = merged(&[proven, other]);
    assert_eq!(rows_of(&findings(&capture), "kind count"), json!([["accept_queue_full", 2]]));
    assert_eq!(capture.report()["capture"]["lost_segments"], 0);
}

#[test]
fn one_lost_request_is_the_paths() {
    let mut tcp = TcpBuilder::established();
    tcp.send(Client, "get").wait_ms(250.0).send_at(Client, 1, b"get").wait_ms(RTT_MS).ack(Server);
    assert_eq!(diagnoses(&tcp.capture), json!([["packet_loss", "warning", "path"]]));
    assert_eq!(lost_from_client(&tcp), 1);
}

#[test]
fn an_ignored_ack_delays_only_a_server_that_speaks_first() {
    for (speaker, expected) in
        [(Server, json!([["accept_queue_full", "warning", "server"]])), (Client, json!([]))]
    {
        let mut tcp = connection(50000, 0.0);
        handshake_at_server(&mut tcp)
            .wait_ms(1000.0)
            .with_options(&offers())
            .syn_ack()
            .wait_ms(RTT_MS)
            .ack(Client);
        tcp.send(speaker, "hello").ack(speaker.other());
        assert_eq!(diagnoses(&tcp.capture), expected);
    }
}

#[test]
fn a_client_that_is_never_greeted_met_a_full_queue_if_others_were_waiting_in_it() {
    let mut ignored = connection(50001, 1.0);
    handshake_at_server(&mut ignored).wait_ms(10_000.0).fin(Client).wait_ms(250.0);
    ignored.segment(Client, FIN | ACK, 1, 1, b"");
    assert_eq!(diagnoses(&ignored.capture), json!([]));

    let mut queued = connection(50000, 0.0);
    handshake_at_server(&mut queued).wait_ms(500.0).send(Server, "hello");
    assert_eq!(diagnoses(&merged(&[queued, ignored])), json!([["accept_queue_full", "error", "server"]]));
}

#[test]
fn retried_syns_are_blamed_on_the_queue_only_if_others_were_waiting_in_it() {
    for (wait_ms, expected) in [(900.0, "accept_queue_full"), (0.0, "unanswered_syn")] {
        let mut connections = Vec::new();
        for port in 1..=2 {
            let mut tcp = connection(50000 + port, f64::from(port));
            tcp.handshake()
                .send(Client, "get")
                .wait_ms(RTT_MS)
                .ack(Server)
                .wait_ms(wait_ms)
                .send(Server, "ok");
            connections.push(tcp);
        }
        for port in 3..=5 {
            let mut tcp = connection(50000 + port, f64::from(port));
            tcp.with_options(&offers()).syn().wait_ms(1000.0).handshake();
            connections.push(tcp);
        }
        let found = findings(&merged(&connections));
        assert_eq!(rows_of(&found, "kind count"), json!([[expected, 3]]));
        // The three waited side by side.
        assert!((1000.0..1010.0).contains(&number(&found[0]["cost_ms"])), "{found}");
    }
}

#[test]
fn syns_that_are_dropped_at_random_before_a_slow_server_are_no_full_queue() {
    let mut connections = Vec::new();
    for index in 0..40 {
        let mut tcp = connection(50000 + index, f64::from(index) * 10.0);
        if index % 8 == 7 {
            tcp.with_options(&offers()).syn().wait_ms(1000.0);
        }
        tcp.handshake().send(Client, "get").wait_ms(RTT_MS).ack(Server).wait_ms(50.0).send(Server, "ok");
        connections.push(tcp);
    }
    assert_eq!(diagnoses(&merged(&connections)), json!([["unanswered_syn", "warning", "unknown"]]));
}
