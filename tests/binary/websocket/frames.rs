//! Frames and the messages in them, in whole captures and in imperfect ones.

use super::*;

const RECORDED: &str = "tests/cases/healthy/websocket_echoes.pcap.zst";

/// Every value of `field`, in order.
fn values(capture: &TestCapture, field: &str) -> String {
    capture.fields(field, &[field]).join(",")
}

/// The messages are those that scripts/incidents/websocket_app.py sends, and its server echoes.
#[test]
fn a_real_librarys_compressed_messages_are_read_as_they_were_sent() {
    let long_text: Vec<_> = (0..1500).map(|number| (number * number).to_string()).collect();
    let sent = ["hello, wörld", "hello, wörld", &long_text.join(" "), "one two three"];
    let command = format!("packets {RECORDED} -Y websocket.payload.text -T fields -e websocket.payload.text");
    let texts = stdout_of(&words(&command), b"");
    assert_eq!(Vec::from_iter(texts.lines()), sent.map(|text| [text; 2]).concat());
}

#[test]
fn follow_shows_each_message_as_a_line_and_raw_output_keeps_the_frames() {
    let text = stdout_of(&["follow", RECORDED, "0", "--from", "client"], b"");
    assert_contains(&text, &["GET /live", "\nhello, wörld\nhello, wörld\n0 1 4 9 "]);
    assert_contains(
        &text,
        &["[Binary, 7 B] ..bytes\none two three\n[Ping]\n[Close 1000 (normal closure)]\n"],
    );

    let mut tcp = TcpBuilder::established();
    let from_server = [RESPONSE.as_bytes(), &frame(Server, TEXT, "welcome")].concat();
    tcp.send(Client, REQUEST).send(Server, &from_server);
    assert_contains(&tcp.capture.run(&["follow", "-", "0"]), &["Upgrade: websocket\n\nwelcome\n"]);
    assert_eq!(
        run_wirelab(&words("follow - 0 --from server --raw"), &tcp.capture.pcap()).stdout,
        from_server
    );
}

#[test]
fn the_fields_of_a_frame_are_wiresharks() {
    let mut tcp = opened();
    tcp.send(Client, frame(Client, BINARY, [7; 300])).send(Server, close_frame(Server, 1001, "bye"));
    let names = ["fin", "opcode", "mask", "payload_length", "payload_length_ext_16", "masking_key"];
    let fields = names.map(|name| format!("websocket.{name}"));
    let rows = tcp.capture.fields("websocket", &fields.each_ref().map(String::as_str));
    assert_eq!(rows, ["1 2 1 126 300 37fa213d", "1 8 0 5"]);
    assert_eq!(values(&tcp.capture, "websocket.payload.close.status_code"), "1001");
    assert_eq!(values(&tcp.capture, "websocket.payload.close.reason"), "bye");
}

#[test]
fn fragments_are_joined_around_a_ping_however_tcp_cuts_them() {
    let frames =
        [frame(Client, 0x01, "one "), frame(Client, PING, ""), frame(Client, 0x80, "x".repeat(130))].concat();
    for segment_len in [1, 3, 1000] {
        let mut tcp = opened();
        for segment in frames.chunks(segment_len) {
            tcp.send(Client, segment);
        }
        assert_eq!(values(&tcp.capture, "websocket.opcode"), "1,9,0");
        assert_eq!(values(&tcp.capture, "websocket.payload.text"), format!("one {}", "x".repeat(130)));
        assert_eq!(
            tcp.report()["websockets"][0]["client_to_server"],
            json!({"messages": 1, "bytes": 134, "pings": 1})
        );
    }
}

#[test]
fn a_frame_may_share_a_segment_with_the_response_and_no_summary_quotes_it() {
    let mut tcp = TcpBuilder::established();
    tcp.send(Client, REQUEST).send(Server, [RESPONSE.as_bytes(), &frame(Server, TEXT, "hush")].concat());
    assert_eq!(values(&tcp.capture, "websocket.payload.text"), "hush");
    let list = tcp.capture.run(&["packets", "-"]);
    assert_contains(&list, &["101 Switching Protocols, Text (4 B)"]);
    assert_lacks(&list, &["hush"]);
}

#[test]
fn a_gap_inside_a_payload_loses_no_frame() {
    let mut tcp = opened();
    let long = frame(Server, BINARY, [0; 70_000]);
    tcp.send(Server, &long[..500]).send_uncaptured(Server, &long[500..900]).send(Server, &long[900..]);
    let report = close_with(&mut tcp, Server, 1000);
    assert_eq!(report["websockets"][0]["server_to_client"]["bytes"], 70_000);
    assert_eq!(session(&report, "complete outcome"), json!([true, "ok"]));
}

#[test]
fn frames_are_found_again_after_a_gap_over_a_header() {
    let mut tcp = opened();
    let long = frame(Server, BINARY, [0x88; 3000]);
    tcp.send_uncaptured(Server, &long[..100]).send(Server, &long[100..]).ack(Client);
    say(&mut tcp, Server, "after");
    let report = close_with(&mut tcp, Server, 1011);
    assert_eq!(session(&report, "complete close_code"), json!([false, 1011]));
    assert_eq!(values(&tcp.capture, "websocket.payload.text"), "after");
}

#[test]
fn a_snap_length_leaves_the_counts_whole() {
    let mut tcp = opened();
    say(&mut tcp, Client, &"x".repeat(700));
    close_with(&mut tcp, Client, 1000);
    let capture = tcp.capture.snapped(140);
    assert_eq!(capture.report()["websockets"][0]["client_to_server"]["bytes"], 700);
    assert_contains(&capture.run(&["packets", "-", "-V"]), &["the rest was not captured"]);
}

#[test]
fn a_session_is_joined_late_by_its_text_and_its_masks_show_the_client() {
    let mut tcp = TcpBuilder::without_handshake();
    say(&mut tcp, Server, r#"{"price": 101.5}"#);
    say(&mut tcp, Client, "ok");
    let report = close_with(&mut tcp, Server, 1013);
    assert_eq!(session(&report, "complete closed_by close_code"), json!([false, "server", 1013]));
    assert_eq!(report["websockets"][0]["client_to_server"]["messages"], 1);
    assert_contains(&tcp.capture.run(&["follow", "-", "0"]), &["\n{\"price\": 101.5}\n", "\nok\n"]);
}

#[test]
fn bytes_that_only_start_like_a_frame_are_no_websocket() {
    let text = frame(Server, TEXT, "a readable message");
    for payload in [frame(Server, TEXT, [1; 20]), frame(Server, TEXT, "short"), [&text[..], b"more"].concat()]
    {
        let mut tcp = TcpBuilder::without_handshake();
        assert_eq!(tcp.send(Server, payload).report()["websockets"], json!([]));
    }
}
