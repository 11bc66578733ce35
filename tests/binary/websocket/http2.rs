//! Sessions on streams of HTTP/2 (RFC 8441).

use super::*;

/// A connection whose stream 1 has asked for a session, and has had a response with the header block `status`.
fn asked(status: &[u8]) -> TcpBuilder {
    let request = b"\x02\x07CONNECT\0\x09:protocol\x09websocket\x86\x04\x05/live\x01\x08lab.test";
    let mut tcp = TcpBuilder::established();
    tcp.send(Client, [h2::client_preface(), h2::headers(1, request)].concat());
    tcp.send(Server, [h2::server_preface(), h2::headers(1, status)].concat());
    tcp
}

fn data(bytes: &[u8]) -> Vec<u8> {
    h2::frame(h2::DATA, 0, 1, bytes)
}

#[test]
fn messages_are_read_across_data_frames_and_the_exchange_ends_with_its_head() {
    let mut tcp = asked(h2::STATUS_200);
    let message = frame(Client, TEXT, "in two DATA frames");
    tcp.send(Client, [data(&message[..9]), data(&message[9..])].concat());
    tcp.wait_ms(5000.0).send(Server, data(&close_frame(Server, 1011, "")));
    let report = tcp.send(Server, h2::frame(h2::DATA, h2::END_STREAM, 1, b"")).report();
    assert_eq!(
        tcp.capture.fields("websocket.payload.text", &["websocket.payload.text"]),
        ["in two DATA frames"]
    );
    assert_eq!(session(&report, "host closed_by close_code"), json!(["lab.test", "server", 1011]));
    assert_eq!(
        rows_of(&report["http"], "method uri status outcome"),
        json!([["CONNECT", "/live", 200, "ok"]])
    );
    assert_eq!(findings(&report), json!([["websocket_failure", "error", "server"]]));
}

#[test]
fn the_end_of_a_stream_counts_as_the_end_of_a_connection() {
    let end = h2::frame(h2::DATA, h2::END_STREAM, 1, b"");
    let reset = h2::frame(h2::RST_STREAM, 0, 1, &[0, 0, 0, 8]);
    for (from, bytes, outcome, is_healthy) in [
        (Server, &end, "truncated", false),
        (Server, &reset, "reset", false),
        (Client, &end, "cancelled", true),
        (Client, &reset, "cancelled", true),
    ] {
        let report = asked(h2::STATUS_200).send(from, bytes).report();
        assert_eq!(session(&report, "outcome"), json!([outcome]));
        assert_eq!(report["healthy"], is_healthy);
    }
}

#[test]
fn a_refused_request_opens_no_session() {
    assert_eq!(asked(h2::STATUS_404).send(Server, data(b"\x88\0")).report()["websockets"], json!([]));
}
