//! HTTP/2 streams that end by RST_STREAM, by GOAWAY or with their connection.

use super::*;
use crate::support::h2::*;

const GOAWAY: u8 = 7;
const NO_ERROR: u32 = 0;
const INTERNAL_ERROR: u32 = 2;
const CANCEL: u32 = 8;
/// GET http:// and "/", from HPACK's static table.
const GET: &[u8] = b"\x82\x86\x84";
const RESET: &str = "connection_reset error server";

/// A connection on which the server has acknowledged requests on these streams.
fn requested(streams: &[u32]) -> TcpBuilder {
    let mut bytes = client_preface();
    bytes.extend(streams.iter().flat_map(|&stream| last_headers(stream, GET)));
    asked(bytes).send(Server, server_preface()).ack(Client).clone()
}

fn rst_stream(stream: u32, error: u32) -> Vec<u8> {
    frame(RST_STREAM, 0, stream, &error.to_be_bytes())
}

fn goaway(last_stream: u32, error: u32) -> Vec<u8> {
    frame(GOAWAY, 0, 0, &[last_stream.to_be_bytes(), error.to_be_bytes()].concat())
}

#[test]
fn a_stream_that_is_reset_is_judged_by_the_sender_and_the_code() {
    let report = requested(&[1]).send(Server, rst_stream(1, INTERNAL_ERROR)).report();
    assert_ends(&report, &["reset"], &[RESET]);
    assert_contains(text_of(&report, "connection_reset"), &["RST_STREAM", "INTERNAL_ERROR"]);

    assert_ends(&requested(&[1]).send(Client, rst_stream(1, CANCEL)).report(), &["cancelled"], &[]);
    let report = requested(&[1]).wait_ms(3000.0).send(Client, rst_stream(1, CANCEL)).report();
    assert_ends(&report, &["unanswered"], &["request_unanswered error server"]);

    let whole_response = [last_headers(1, STATUS_204), rst_stream(1, NO_ERROR)].concat();
    assert_ends(&requested(&[1]).send(Server, whole_response).report(), &["ok"], &[]);
}

#[test]
fn goaway_fails_open_streams_only_if_it_has_an_error() {
    let report = requested(&[1, 3]).send(Server, goaway(1, INTERNAL_ERROR)).fin(Server).report();
    assert_ends(&report, &["reset", "reset"], &[RESET]);

    let mut tcp = requested(&[1, 3]);
    let report =
        tcp.send(Server, goaway(1, NO_ERROR)).send(Server, last_headers(1, STATUS_204)).fin(Server).report();
    assert_ends(&report, &["ok", "unanswered"], &["request_unanswered note server"]);
}

#[test]
fn a_close_that_cuts_off_several_streams_gives_one_finding() {
    let report = requested(&[1, 3]).send(Server, headers(3, STATUS_200)).fin(Server).report();
    assert_ends(&report, &["unanswered", "truncated"], &["response_truncated error server"]);
}

#[test]
fn a_large_body_that_the_client_stopped_reading_was_cancelled() {
    const LENGTH_OF_A_MILLION: &[u8] = b"\x0f\x0d\x071000000";
    let mut tcp = requested(&[1]);
    tcp.send(Server, headers(1, &[STATUS_200, LENGTH_OF_A_MILLION].concat()));
    for _ in 0..5 {
        tcp.send(Server, frame(DATA, 0, 1, &[0; 13_107])).ack(Client);
    }
    assert_ends(&tcp.wait_ms(20_000.0).send(Client, rst_stream(1, CANCEL)).report(), &["cancelled"], &[]);
}

#[test]
fn a_grpc_call_ends_as_its_status_says() {
    let grpc_head = [STATUS_200, b"\x0f\x10\x10application/grpc"].concat();
    let trailer = |code: &str| [b"\x00\x0bgrpc-status", &[code.len() as u8][..], code.as_bytes()].concat();
    let ending_with = |trailer: &[u8]| {
        requested(&[1]).send(Server, [headers(1, &grpc_head), last_headers(1, trailer)].concat()).report()
    };
    for (code, outcome) in [("0", "ok"), ("1", "cancelled"), ("5", "rejected")] {
        assert_ends(&ending_with(&trailer(code)), &[outcome], &[]);
    }
    assert_ends(&ending_with(b"\x00\x01a\x01b"), &["unknown"], &[]);

    let trailers_only = last_headers(1, &[grpc_head.clone(), trailer("14")].concat());
    for report in [ending_with(&trailer("14")), requested(&[1]).send(Server, trailers_only).report()] {
        assert_ends(&report, &["error"], &["server_error error server"]);
        assert_eq!(values_of(&report["http"][0], "status grpc_status"), json!([200, "UNAVAILABLE"]));
        assert_contains(text_of(&report, "server_error"), &["gRPC status UNAVAILABLE"]);
    }
}
