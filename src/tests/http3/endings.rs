//! Requests that end by RESET_STREAM, STOP_SENDING, GOAWAY, an early FIN, or with their connection.

use std::net::IpAddr;

use super::*;
use crate::fuzzing::quic_peers::IDLE_TIMEOUT_MS;
use crate::tests::support::{ICMP, IpFields};

const NO_ERROR: usize = 0x100;
const INTERNAL_ERROR: usize = 0x102;
const REQUEST_CANCELLED: usize = 0x10c;
/// A code that stacks send in place of NO_ERROR, to check that it is taken for that.
const RESERVED_ERROR: usize = 0x21 + 0x1f * 1000;
const RESET: &str = "connection_reset error";
const UNANSWERED: &str = "request_unanswered error";

fn reset_stream(id: usize, error: usize) -> Vec<u8> {
    [&[0x04][..], &varint(id), &varint(error), &varint(100)].concat()
}

fn stop_sending(id: usize, error: usize) -> Vec<u8> {
    [&[0x05][..], &varint(id), &varint(error)].concat()
}

fn close(error: usize) -> Vec<u8> {
    [&[0x1d][..], &varint(error), &[0]].concat()
}

/// A connection on which the client has 4 bytes of a body of 1,000.
fn downloading() -> Connection {
    let mut quic = Connection::asked(&[0]);
    quic.write(SERVER, 0, &[&head(200, 1000)[..], &frame(DATA, &[b'b'; 1000])[..12]].concat()).ack(CLIENT);
    quic
}

#[test]
fn a_client_that_stops_a_stream_has_cancelled_unless_it_had_waited_long() {
    for error in [REQUEST_CANCELLED, NO_ERROR, RESERVED_ERROR] {
        let mut quic = Connection::asked(&[0]);
        quic.send(CLIENT, &stop_sending(0, error)).wait_ms(RTT_MS).send(SERVER, &reset_stream(0, error));
        assert_ends(&quic.report(), &["cancelled"], &[]);
    }
    let report =
        Connection::asked(&[0]).wait_ms(3000.0).send(CLIENT, &stop_sending(0, REQUEST_CANCELLED)).report();
    assert_ends(&report, &["unanswered"], &[UNANSWERED]);
    assert_parts(&report["http"][0], &[("network", RTT_MS), ("server", 3000.0)]);
}

#[test]
fn a_response_that_crosses_the_cancellation_is_no_second_exchange() {
    let mut quic = Connection::asked(&[0]);
    quic.send(CLIENT, &stop_sending(0, REQUEST_CANCELLED)).finish(SERVER, 0, &response(200, b"late"));
    assert_ends(&quic.report(), &["cancelled"], &[]);
}

#[test]
fn the_servers_reset_is_a_failure_unless_the_response_had_ended() {
    let report = downloading().send(SERVER, &reset_stream(0, INTERNAL_ERROR)).report();
    assert_ends(&report, &["reset"], &[RESET]);
    assert!(
        report["findings"][0]["text"]
            .as_str()
            .unwrap()
            .contains("RESET_STREAM with the error H3_INTERNAL_ERROR after 4 B")
    );

    let mut quic = Connection::asked(&[0]);
    quic.finish(SERVER, 0, &response(200, b"all")).send(SERVER, &reset_stream(0, INTERNAL_ERROR));
    assert_ends(&quic.report(), &["ok"], &[]);
}

#[test]
fn a_server_may_decline_the_rest_of_a_request_and_answer_it() {
    let mut quic = Connection::established();
    quic.write(CLIENT, 0, &[request("POST", "/"), frame(DATA, b"part")].concat()).wait_ms(RTT_MS);
    quic.send(SERVER, &stop_sending(0, NO_ERROR)).send(CLIENT, &reset_stream(0, NO_ERROR));
    assert_ends(&quic.finish(SERVER, 0, &response(413, b"too large")).report(), &["rejected"], &[]);
}

#[test]
fn a_stream_that_ends_before_its_response_does_is_truncated() {
    let report = downloading().finish(SERVER, 0, b"").report();
    assert_ends(&report, &["truncated"], &["response_truncated error"]);
    assert!(
        report["findings"][0]["text"].as_str().unwrap().contains("ended the stream after 4 B of the 1.00 kB")
    );
    let short = [head(200, 1000), frame(DATA, b"less")].concat();
    assert_ends(
        &Connection::asked(&[0]).finish(SERVER, 0, &short).report(),
        &["truncated"],
        &["response_truncated error"],
    );
    assert_ends(&Connection::asked(&[0]).finish(SERVER, 0, b"").report(), &["unanswered"], &[UNANSWERED]);

    assert_ends(&Connection::asked(&[0]).finish(SERVER, 0, &head(304, 1000)).report(), &["ok"], &[]);
    let mut quic = Connection::established();
    quic.finish(CLIENT, 0, &request("HEAD", "/")).wait_ms(RTT_MS).finish(SERVER, 0, &head(200, 1000));
    assert_ends(&quic.report(), &["ok"], &[]);
}

#[test]
fn a_close_is_judged_by_its_sender_and_its_code() {
    assert_ends(
        &downloading().send(SERVER, &close(NO_ERROR)).report(),
        &["truncated"],
        &["response_truncated error"],
    );
    assert_ends(
        &Connection::asked(&[0]).send(SERVER, &close(NO_ERROR)).report(),
        &["unanswered"],
        &[UNANSWERED],
    );
    assert_ends(&downloading().send(SERVER, &close(INTERNAL_ERROR)).report(), &["reset"], &[RESET]);
    assert_ends(
        &downloading().send(CLIENT, &close(NO_ERROR)).send(SERVER, &close(INTERNAL_ERROR)).report(),
        &["cancelled"],
        &[],
    );
    assert_ends(
        &downloading().wait_ms(5000.0).send(CLIENT, &close(NO_ERROR)).report(),
        &["unanswered"],
        &[UNANSWERED],
    );

    let protocol_violation = b"\x1c\x0a\0\0";
    let report = Connection::asked(&[0]).send(SERVER, protocol_violation).report();
    assert!(
        report["findings"][0]["text"]
            .as_str()
            .unwrap()
            .contains("CONNECTION_CLOSE with the error PROTOCOL_VIOLATION")
    );
}

#[test]
fn a_close_that_crosses_a_request_on_an_idle_connection_is_a_race() {
    let mut quic = Connection::asked(&[0]);
    quic.finish(SERVER, 0, &response(200, b"")).ack(CLIENT).wait_ms(5000.0);
    let report =
        quic.finish(CLIENT, 4, &request("GET", "/")).wait_ms(5.0).send(SERVER, &close(NO_ERROR)).report();
    assert_ends(&report, &["ok", "unanswered"], &[RESET]);
    assert!(report["findings"][0]["text"].as_str().unwrap().contains("keep-alive race"));
}

#[test]
fn goaway_declines_the_streams_from_the_one_that_it_names() {
    const GOAWAY: usize = 7;
    let mut quic = Connection::asked(&[0, 4]);
    quic.write(SERVER, SERVER_CONTROL, &frame(GOAWAY, &[4])).finish(SERVER, 0, &response(200, b""));
    assert_ends(
        &quic.send(SERVER, &close(NO_ERROR)).report(),
        &["ok", "unanswered"],
        &["request_unanswered note"],
    );
}

#[test]
fn a_silence_ends_with_the_capture_or_at_the_idle_timeout() {
    assert_ends(&Connection::asked(&[0]).report_after(5000.0), &["unknown"], &[]);

    let report = Connection::asked(&[0]).report_after(35_000.0);
    assert_ends(&report, &["unanswered"], &[UNANSWERED]);
    assert!(report["findings"][0]["text"].as_str().unwrap().contains("still open when the capture ended"));

    let report = Connection::asked(&[0]).report_after(100_000.0);
    assert_ends(&report, &["unanswered"], &[UNANSWERED]);
    assert_parts(&report["http"][0], &[("server", IDLE_TIMEOUT_MS as f64)]);
}

#[test]
fn the_flow_of_a_closed_connection_takes_late_packets_for_ten_seconds() {
    for (silence_ms, flow_count) in [(9000.0, 1), (11_000.0, 2)] {
        let mut quic = Connection::asked(&[0]);
        quic.finish(SERVER, 0, &response(200, b"ok")).send(CLIENT, &close(NO_ERROR));
        let report = quic.wait_ms(silence_ms).ack(SERVER).report();
        assert_eq!(report["flows"].as_array().unwrap().len(), flow_count);
        assert_eq!(report["http"][0]["outcome"], "ok");
    }
}

#[test]
fn a_request_that_never_arrived_is_not_held_against_the_server() {
    let mut quic = Connection::established();
    quic.wait_ms(RTT_MS).ack(SERVER);
    let asked = quic.write_with(Fate::Lost, CLIENT, 0, &request("GET", "/"), true);
    for millis in [200.0, 400.0, 800.0] {
        quic.wait_ms(millis).send_with(Fate::Lost, CLIENT, &asked);
    }
    let report = quic.wait_ms(600.0).send_with(Fate::Lost, CLIENT, &close(NO_ERROR)).report();
    assert_eq!(column(&report["findings"], "kind"), json!(["packet_loss"]));
    assert_eq!([&report["verdict"], &report["http"][0]["outcome"]], ["failing", "unanswered"]);
    assert_parts(&report["http"][0], &[("network", 2000.0), ("server", 0.0)]);
}

#[test]
fn a_response_that_only_the_capture_lacks_is_no_failure() {
    let mut quic = Connection::asked(&[0]);
    quic.write_with(Fate::Missed, SERVER, 0, &response(200, b"all"), true);
    quic.ack(CLIENT).wait_ms(5000.0).send(CLIENT, &close(NO_ERROR));
    assert_ends(&quic.report(), &["unknown"], &[]);
}

#[test]
fn a_closed_port_ends_a_response_unless_the_server_is_heard_afterwards() {
    let bounced = || {
        let mut quic = downloading();
        let [client, server] = ["192.0.2.1", "198.51.100.2"].map(|ip| ip.parse::<IpAddr>().unwrap());
        let quoted = udp_packet("192.0.2.1:50000", "198.51.100.2:443", b"an ACK");
        let port_unreachable = [&[3, 3, 0, 0, 0, 0, 0, 0], &quoted[..]].concat();
        quic.capture.add(quic.now_ms, IpFields::new(server, client, ICMP).packet(&port_unreachable));
        quic
    };
    let report = bounced().report_after(100_000.0);
    assert_eq!(report["http"][0]["outcome"], "reset");
    let mut texts = items(&report["findings"]).iter().filter_map(|finding| finding["text"].as_str());
    assert!(texts.any(|text| text.contains("fell silent after 4 B")));
    assert_eq!(bounced().wait_ms(RTT_MS).ack(SERVER).report()["http"][0]["outcome"], "unknown");
}

#[test]
fn a_large_response_that_stops_is_unanswered_if_flow_control_did_not_stop_it() {
    let stopped = || {
        let mut quic = Connection::asked(&[0]);
        quic.write(SERVER, 0, &head(200, 200_000));
        for _ in 0..80 {
            quic.write(SERVER, 0, &frame(DATA, &[b'b'; 1000])).ack(CLIENT);
        }
        quic
    };
    assert_ends(&stopped().report_after(100_000.0), &["unanswered"], &[UNANSWERED]);

    let stream_data_blocked = [&[0x15, 0][..], &varint(80_000)].concat();
    assert_ends(&stopped().send(SERVER, &stream_data_blocked).report_after(100_000.0), &["cancelled"], &[]);
}

#[test]
fn a_short_response_is_truncated_even_if_its_request_was_missed() {
    let outcome_of = |response: Vec<u8>| {
        let report = Connection::established().finish(SERVER, 0, &response).report();
        report["http"][0]["outcome"].clone()
    };
    assert_eq!(outcome_of([head(200, 1000), frame(DATA, b"less")].concat()), "truncated");
    assert_eq!(outcome_of(head(200, 1000)), "ok");
}
