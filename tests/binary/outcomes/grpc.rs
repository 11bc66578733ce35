//! gRPC's messages, and calls that are cancelled before or at their deadline.

use super::*;
use crate::support::h2::*;

const INTERNAL_ERROR: u32 = 2;
const CANCEL: u32 = 8;
/// POST http:// and "/", from HPACK's static table.
const POST: &[u8] = b"\x83\x86\x84";
const EXPIRED: &str = "request_unanswered warning server";

fn literal(name: &str, value: &str) -> Vec<u8> {
    [&[0, name.len() as u8], name.as_bytes(), &[value.len() as u8], value.as_bytes()].concat()
}

fn message(flags: u8, content: &[u8]) -> Vec<u8> {
    [&[flags][..], &(content.len() as u32).to_be_bytes(), content].concat()
}

/// A connection on which the server has acknowledged a call with these headers and one message.
fn called_with(more_headers: &[u8]) -> TcpBuilder {
    let head = headers(1, &[POST, more_headers].concat());
    let bytes = [client_preface(), head, frame(DATA, END_STREAM, 1, &message(0, b"ask"))].concat();
    asked(bytes).send(Server, server_preface()).ack(Client).clone()
}

fn called(timeout: &str) -> TcpBuilder {
    called_with(&[literal("content-type", "application/grpc"), literal("grpc-timeout", timeout)].concat())
}

fn answer_head() -> Vec<u8> {
    headers(1, &[STATUS_200, &literal("content-type", "application/grpc")].concat())
}

fn reset_after(tcp: &mut TcpBuilder, millis: f64, from: Peer, error: u32) -> Value {
    tcp.wait_ms(millis).send(from, frame(RST_STREAM, 0, 1, &error.to_be_bytes())).report()
}

#[test]
fn a_call_that_either_side_cancels_at_its_deadline_is_a_warning() {
    for from in [Client, Server] {
        let report = reset_after(&mut called("300m"), 300.0 - RTT_MS, from, CANCEL);
        assert_ends(&report, &["cancelled"], &[EXPIRED]);
        assert_contains(text_of(&report, "request_unanswered"), &["deadline of 300 ms"]);
    }
    let report = reset_after(called("300m").send(Server, answer_head()).ack(Client), 300.0, Client, CANCEL);
    assert_ends(&report, &["cancelled"], &[EXPIRED]);
}

#[test]
fn a_deadline_is_read_even_if_the_type_was_sent_before_the_capture() {
    let unknown_entry = [0xbe];
    let mut tcp = called_with(&[&unknown_entry[..], &literal("grpc-timeout", "300m")].concat());
    assert_ends(&reset_after(&mut tcp, 300.0, Client, CANCEL), &["cancelled"], &[EXPIRED]);
}

#[test]
fn an_answer_that_crosses_the_cancellation_is_no_second_call_even_after_a_gap() {
    const PING: u8 = 6;
    let mut tcp = called("300m");
    tcp.send_uncaptured(Client, frame(PING, 0, 0, &[0; 8])).ack(Server);
    reset_after(&mut tcp, 300.0, Client, CANCEL);
    assert_eq!(column(&tcp.send(Server, answer_head()).report()["http"], "outcome"), json!(["cancelled"]));
}

#[test]
fn a_deadline_of_one_round_trip_is_not_held_against_the_server() {
    let report = reset_after(&mut called(&format!("{RTT_MS}m")), 0.0, Client, CANCEL);
    assert_ends(&report, &["cancelled"], &["request_unanswered note unknown"]);
}

#[test]
fn a_reset_before_the_deadline_or_with_an_error_is_judged_as_any_other() {
    assert_ends(&reset_after(&mut called("5S"), 300.0, Client, CANCEL), &["cancelled"], &[]);
    let reset = ["connection_reset error server"];
    assert_ends(&reset_after(&mut called("5S"), 300.0, Server, CANCEL), &["reset"], &reset);
    assert_ends(&reset_after(&mut called("300m"), 300.0, Server, INTERNAL_ERROR), &["reset"], &reset);

    let report = reset_after(&mut called("60S"), 3000.0, Client, CANCEL);
    assert_ends(&report, &["cancelled"], &[EXPIRED]);
    assert!(!text_of(&report, "request_unanswered").contains("deadline"));
}

#[test]
fn a_stream_that_runs_until_its_deadline_is_healthy() {
    for from in [Client, Server] {
        let mut tcp = called("2S");
        tcp.send(Server, [answer_head(), frame(DATA, 0, 1, &message(0, b"news"))].concat()).ack(Client);
        assert_ends(&reset_after(&mut tcp, 2000.0, from, CANCEL), &["cancelled"], &[]);
    }
}

#[test]
fn a_call_whose_headers_refer_to_unseen_ones_is_known_by_its_body() {
    let unseen_header = b"\xc0";
    assert_ends(
        &reset_after(&mut called_with(unseen_header), 3000.0, Client, CANCEL),
        &["cancelled"],
        &[EXPIRED],
    );
    let report = reset_after(&mut called_with(b""), 3000.0, Client, CANCEL);
    assert_ends(&report, &["unanswered"], &["request_unanswered error server"]);
}

#[test]
fn messages_are_found_however_frames_divide_them() {
    let body = [message(0, b"first"), message(1, b""), message(0, b"third one")].concat();
    for frame_len in 1..=body.len() {
        let mut tcp = called("5S");
        let frames: Vec<u8> = body.chunks(frame_len).flat_map(|piece| frame(DATA, 0, 1, piece)).collect();
        tcp.send(Server, [answer_head(), frames, last_headers(1, &literal("grpc-status", "0"))].concat());
        let figures = json!({"timeout_ms": 5000.0, "request_messages": 1, "response_messages": 3});
        assert_eq!(tcp.report()["http"][0]["grpc"], figures);
        let fields = tcp.capture.fields("grpc", &["grpc.message_length", "grpc.compressed_flag"]);
        assert_eq!(fields, ["3 0", "5,0,9 0,1,0"]);
    }
}

#[test]
fn grpc_web_has_its_status_in_the_body() {
    let mut tcp = called_with(&literal("content-type", "application/grpc-web+proto"));
    let body = [message(0, b"part"), message(0x80, b"grpc-message: no\r\ngrpc-status: 13\r\n")].concat();
    let report = tcp.send(Server, [answer_head(), frame(DATA, END_STREAM, 1, &body)].concat()).report();
    assert_ends(&report, &["error"], &["server_error error server"]);
    assert_eq!(report["http"][0]["grpc_status"], "INTERNAL");
    assert_eq!(report["http"][0]["grpc"]["response_messages"], 1);
}
