//! Time budgets when packets are lost, and when responses queue behind each other.

use super::*;

const SLOW: &str = "slow_server warning";
const PING: &[u8] = b"\x01";

/// Sends `packets` full packets of a body on `id`, ten milliseconds apart.
fn send_body(quic: &mut Connection, id: usize, packets: usize) {
    for _ in 0..packets {
        quic.write(SERVER, id, &frame(DATA, &[b'b'; 1200])).ack(CLIENT).wait_ms(10.0);
    }
}

#[test]
fn a_slow_server_is_told_from_the_round_trip() {
    let report = Connection::asked(&[0]).wait_ms(500.0).finish(SERVER, 0, &response(200, b"")).report();
    assert_ends(&report, &["ok"], &[SLOW]);
    assert_parts(
        &report["http"][0],
        &[("tls", RTT_MS), ("network", RTT_MS), ("server", 500.0), ("total", 580.0)],
    );
}

#[test]
fn the_wait_for_a_lost_request_is_time_to_send_it() {
    let mut quic = Connection::established();
    let asked = quic.write_with(Fate::Lost, CLIENT, 0, &request("GET", "/"), true);
    quic.wait_ms(300.0).send(CLIENT, &asked).wait_ms(RTT_MS).ack(SERVER);
    let report = quic.finish(SERVER, 0, &response(200, b"")).report();
    assert_ends(&report, &["ok"], &[]);
    assert_parts(&report["http"][0], &[("send", 300.0), ("network", RTT_MS), ("server", 0.0)]);
}

#[test]
fn a_needless_retransmission_does_not_excuse_the_server() {
    let mut quic = Connection::established();
    let asked = quic.write_with(Fate::Arrives, CLIENT, 0, &request("GET", "/"), true);
    quic.wait_ms(300.0).send(CLIENT, &asked).wait_ms(RTT_MS).ack(SERVER).wait_ms(200.0);
    let report = quic.finish(SERVER, 0, &response(200, b"")).report();
    assert_parts(&report["http"][0], &[("send", 0.0), ("server", 500.0)]);
}

#[test]
fn a_response_whose_only_packet_was_lost_has_no_server_time() {
    for is_probed_first in [false, true] {
        let mut quic = Connection::asked(&[0]);
        let answer = quic.write_with(Fate::Lost, SERVER, 0, &response(200, b""), true);
        quic.wait_ms(300.0);
        if is_probed_first {
            quic.send(SERVER, PING).ack(CLIENT).wait_ms(RTT_MS);
        }
        let report = quic.send(SERVER, &answer).report();
        assert_ends(&report, &["ok"], &[]);
        assert_eq!(report["http"][0]["timing_ms"]["server"], Value::Null);
    }
}

#[test]
fn a_loss_early_in_a_long_wait_does_not_excuse_the_server() {
    let mut quic = Connection::asked(&[0]);
    quic.send_with(Fate::Lost, SERVER, PING).send(SERVER, PING).ack(CLIENT).wait_ms(500.0);
    assert_ends(&quic.finish(SERVER, 0, &response(200, b"")).report(), &["ok"], &[SLOW]);
}

#[test]
fn the_wait_for_a_lost_head_that_its_body_overtook_is_transfer() {
    let mut quic = Connection::asked(&[0]);
    let start = quic.write_with(Fate::Lost, SERVER, 0, &head(200, 2), false);
    quic.finish(SERVER, 0, &frame(DATA, b"ok")).ack(CLIENT).wait_ms(300.0);
    let report = quic.send(SERVER, &start).report();
    assert_ends(&report, &["ok"], &[]);
    assert_parts(&report["http"][0], &[("server", 0.0), ("transfer", 300.0)]);
}

#[test]
fn a_response_that_waits_for_another_to_end_is_not_slow() {
    let mut quic = Connection::asked(&[0, 4]);
    send_body(quic.write(SERVER, 0, &head(200, 60_000)), 0, 50);
    let report = quic.finish(SERVER, 0, b"").finish(SERVER, 4, &response(200, b"")).report();
    assert_ends(&report, &["ok", "ok"], &[]);
    assert_parts(&report["http"][1], &[("network", RTT_MS + 500.0), ("server", 0.0)]);
}

#[test]
fn a_response_that_cuts_into_another_late_is_slow() {
    let mut quic = Connection::asked(&[0, 4]);
    send_body(quic.write(SERVER, 0, &head(200, 72_000)), 0, 50);
    send_body(quic.finish(SERVER, 4, &response(200, b"")), 0, 10);
    let report = quic.finish(SERVER, 0, b"").report();
    assert_ends(&report, &["ok", "ok"], &[SLOW]);
    assert_parts(&report["http"][1], &[("server", 500.0)]);
}

#[test]
fn a_pause_inside_a_response_is_the_servers_unless_flow_control_or_loss_made_it() {
    let paused = || {
        let mut quic = Connection::asked(&[0]);
        quic.write(SERVER, 0, &head(200, 2)).ack(CLIENT).wait_ms(400.0);
        quic
    };
    let body = frame(DATA, b"ok");
    let report = paused().wait_ms(RTT_MS).finish(SERVER, 0, &body).report();
    assert_ends(&report, &["ok"], &[SLOW]);
    assert_parts(&report["http"][0], &[("server", 400.0), ("transfer", RTT_MS)]);

    let max_stream_data = b"\x11\0\x7f\xff";
    let report = paused().send(CLIENT, max_stream_data).wait_ms(RTT_MS).finish(SERVER, 0, &body).report();
    assert_parts(&report["http"][0], &[("server", 0.0)]);

    let mut quic = paused();
    let lost = quic.write_with(Fate::Lost, SERVER, 0, &body, true);
    assert_parts(&quic.send(SERVER, &lost).report()["http"][0], &[("server", 0.0)]);
}
