//! Whose time it was: pauses inside a response, and waits before a protocol begins.

use super::*;

#[test]
fn a_pause_inside_a_response_is_the_servers() {
    let report = downloading().wait_ms(2000.0 + RTT_MS).send(Server, [b'b'; 7500]).report();
    assert_part(&report["http"][0], "server", 2000.0);
    assert_part(&report["http"][0], "transfer", RTT_MS);
    assert_contains(text_of(&report, "slow_server"), &["paused for 2.00 s"]);
}

#[test]
fn a_silence_with_data_in_flight_or_a_closed_window_is_transfer() {
    let mut unacknowledged = downloading();
    unacknowledged
        .send(Server, [b'b'; 500])
        .wait_ms(2000.0)
        .ack(Client)
        .wait_ms(RTT_MS)
        .send(Server, [b'b'; 7000]);
    let mut closed = downloading();
    closed.set_window(0).ack(Client).wait_ms(2000.0).set_window(DEFAULT_WINDOW).ack(Client);
    closed.wait_ms(RTT_MS).send(Server, [b'b'; 7500]);
    for tcp in [unacknowledged, closed] {
        assert_part(&tcp.report()["http"][0], "transfer", 2000.0 + RTT_MS);
    }
}

#[test]
fn a_slow_link_makes_no_pauses() {
    let mut tcp = asked(get("/"));
    tcp.send(Server, head(200, 4500));
    tcp.send(Server, FULL_SEGMENT).ack(Client);
    for len in [1000, 500, 1000, 1000] {
        tcp.wait_ms(0.3 * len as f64).send(Server, vec![b'b'; len]).ack(Client);
    }
    assert_part(&tcp.report()["http"][0], "server", 0.0);
}

#[test]
fn the_pauses_of_a_stream_make_no_slow_server() {
    let report_on = |content_type: &str, pauses| {
        let mut tcp = asked(get("/"));
        tcp.send(Server, format!("HTTP/1.1 200 OK\r\nContent-Type: {content_type}\r\n\r\n"));
        for _ in 0..pauses {
            tcp.ack(Client).wait_ms(1000.0).send(Server, "news\n");
        }
        tcp.fin(Server).report()
    };
    assert!(has_finding(&report_on("text/plain", 1), "slow_server"));
    assert_eq!(report_on("text/plain", 5)["healthy"], true);
    assert_eq!(report_on("text/event-stream", 1)["healthy"], true);
}

#[test]
fn the_wait_for_a_socks_proxy_is_time_to_connect() {
    let through_proxy = |proxy_ms, client_ms| {
        let mut tcp = asked(b"\x05\x01\x00");
        tcp.send(Server, b"\x05\x00").send(Client, b"\x05\x01\x00\x01\x0a\0\0\x01\0\x50").wait_ms(proxy_ms);
        tcp.send(Server, b"\x05\0\0\x01\0\0\0\0\0\0").wait_ms(client_ms).send(Client, get("/"));
        tcp.wait_ms(RTT_MS).send(Server, head(200, 0)).report()
    };
    let report = through_proxy(2000.0, 0.0);
    assert_part(&report["http"][0], "connect", 2000.0 + 2.0 * RTT_MS);
    assert_part(&report["http"][0], "client", 0.0);
    assert!(!has_finding(&report, "slow_client"));

    assert!(has_finding(&through_proxy(RTT_MS, 2000.0), "slow_client"));
}

#[test]
fn a_client_that_opens_spare_connections_is_not_slow() {
    let mut used = TcpBuilder::established();
    used.wait_ms(3000.0).send(Client, get("/")).wait_ms(RTT_MS).send(Server, head(200, 0));
    assert!(has_finding(&used.report(), "slow_client"));

    let mut spare = TcpBuilder::between("192.0.2.1:50001", "198.51.100.2:8080");
    spare.handshake().wait_ms(10_000.0).close();
    assert!(!has_finding(&TestCapture::merged(&[&used.capture, &spare.capture]).report(), "slow_client"));
}

#[test]
fn beside_the_proxy_the_way_to_the_client_is_not_the_clients_pause() {
    let mut tcp = TcpBuilder::without_handshake();
    tcp.syn().syn_ack().wait_ms(RTT_MS).ack(Client).send(Client, b"\x05\x01\x00").send(Server, b"\x05\x00");
    tcp.wait_ms(RTT_MS).send(Client, b"\x05\x01\x00\x01\x0a\0\0\x01\0\x50");
    tcp.send(Server, b"\x05\0\0\x01\0\0\0\0\0\0").wait_ms(RTT_MS + 7.0).send(Client, get("/"));
    let report = tcp.send(Server, head(200, 0)).report();
    assert_part(&report["http"][0], "connect", 3.0 * RTT_MS);
    assert_part(&report["http"][0], "client", 7.0);
}
