//! Streams in any order and any pieces, with gaps, with QPACK's dynamic table, and with what must be ignored.

use std::fs;

use proptest::prelude::*;

use super::*;
use crate::base::limits::OPEN_STREAMS;
use crate::fuzzing;
use crate::fuzzing::quic_peers::stream_frame;
use crate::tests::seeded;
use crate::tests::support::values_of;

/// A type of frame or stream that is sent only to check that it is ignored.
const RESERVED: usize = 0x21 + 0x1f * 7;
/// Adds `:path: /table` to a dynamic table.
const ADD_PATH: &[u8] = b"\xc1\x06/table";
/// GET, and the first entry of the dynamic table.
const GET_FROM_TABLE: &[u8] = b"\x02\0\xd1\x80";

/// A response of 200 with a body of ten bytes, amid frames that add nothing to it.
fn busy_response() -> Vec<u8> {
    let early_hints = frame(HEADERS, &block(&[(":status", "103")]));
    let trailers = frame(HEADERS, &block(&[("checksum", "1")]));
    let body =
        [frame(DATA, b"01234"), frame(RESERVED, b""), frame(DATA, b""), frame(DATA, b"56789")].concat();
    [frame(RESERVED, b"grease"), early_hints, head(200, 10), body, trailers].concat()
}

proptest! {
    #![proptest_config(seeded(3, 40))]

    #[test]
    fn a_response_is_read_from_pieces_that_overlap_and_come_in_any_order(
        piece_len in 1..40_usize,
        order in Just((0..200_usize).collect::<Vec<_>>()).prop_shuffle(),
    ) {
        let bytes = busy_response();
        let mut quic = Connection::asked(&[0]);
        for start in order.into_iter().filter(|start| start % piece_len == 0 && *start < bytes.len()) {
            let end = bytes.len().min(start + piece_len + start % 3);
            quic.send(SERVER, &stream_frame(0, start, &bytes[start..end], end == bytes.len()));
        }
        let report = quic.send(SERVER, &stream_frame(0, 0, &bytes, true)).report();
        prop_assert_eq!(items(&report["http"]).len(), 1);
        prop_assert_eq!(values_of(&report["http"][0], "version uri status body_bytes outcome"), json!(["3", "/0", 200, 10, "ok"]));
    }
}

proptest! {
    #![proptest_config(seeded(4, 8))]

    #[test]
    fn cut_and_mutated_streams_show_no_fault(changes in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..5), end: prop::sample::Index) {
        for file in fs::read_dir("fuzz/inputs/http3").unwrap() {
            let mut input = fs::read(file.unwrap().path()).unwrap();
            fuzzing::http3(&input[..end.index(input.len())]);
            for (place, byte) in &changes {
                *place.get_mut(&mut input) = *byte;
            }
            fuzzing::http3(&input);
        }
    }
}

#[test]
fn streams_of_unknown_types_are_ignored() {
    let mut quic = Connection::asked(&[0]);
    quic.finish(SERVER, 15, &[&varint(RESERVED)[..], &response(500, b"")].concat());
    let webtransport = frame(0x41, &request("GET", "/not-http"));
    quic.finish(CLIENT, 4, &webtransport).finish(SERVER, 1, &response(500, b""));
    assert_ends(&quic.finish(SERVER, 0, &response(200, b"")).report(), &["ok"], &[]);
}

#[test]
fn another_protocols_streams_are_not_taken_for_http() {
    let mut quic = Connection::speaking("smb");
    let report = quic
        .finish(CLIENT, 0, &request("GET", "/"))
        .wait_ms(RTT_MS)
        .finish(SERVER, 0, &response(200, b""))
        .report();
    assert_eq!(report["http"], json!([]));
    assert!(items(&report["unchecked"]).iter().any(|unchecked| unchecked["what"] == "outcomes"));
    assert_eq!(
        Connection::asked(&[0]).finish(SERVER, 0, &response(200, b"")).report()["unchecked"],
        json!([])
    );
}

#[test]
fn a_blocked_request_is_read_when_its_entries_come() {
    let mut quic = Connection::established();
    quic.write(CLIENT, 0, &frame(HEADERS, GET_FROM_TABLE)).finish(CLIENT, 0, &frame(DATA, b"body"));
    quic.wait_ms(200.0).write(CLIENT, CLIENT_ENCODER, ADD_PATH).wait_ms(RTT_MS).ack(SERVER);
    let report = quic.finish(SERVER, 0, &response(200, b"")).report();
    assert_eq!(
        values_of(&report["http"][0], "method uri request_body_bytes outcome"),
        json!(["GET", "/table", 4, "ok"])
    );
    assert_parts(&report["http"][0], &[("send", 200.0), ("server", 0.0)]);
}

#[test]
fn a_blocked_response_ends_when_its_entries_come() {
    let mut quic = Connection::asked(&[0]);
    let add_status_418 = quic.write_with(Fate::Lost, SERVER, SERVER_ENCODER, b"\xd9\x03418", false);
    quic.finish(SERVER, 0, &[frame(HEADERS, b"\x02\0\x80"), frame(DATA, b"tea")].concat());
    let report = quic.ack(CLIENT).wait_ms(RTT_MS).send(SERVER, &add_status_418).report();
    assert_eq!(values_of(&report["http"][0], "status body_bytes complete"), json!([418, 3, true]));
    assert_parts(&report["http"][0], &[("server", 0.0), ("transfer", RTT_MS)]);
}

#[test]
fn a_header_whose_entry_the_capture_missed_is_unknown() {
    let mut quic = Connection::established();
    quic.write_with(Fate::Missed, CLIENT, CLIENT_ENCODER, ADD_PATH, false);
    quic.finish(CLIENT, 0, &frame(HEADERS, GET_FROM_TABLE)).wait_ms(RTT_MS).ack(SERVER);
    quic.finish(SERVER, 0, &response(200, b"")).write(CLIENT, CLIENT_ENCODER, b"\xc1\x06/other");
    let report = quic.report();
    assert_eq!(items(&report["http"]).len(), 1);
    assert_eq!(values_of(&report["http"][0], "method uri status outcome"), json!(["GET", null, 200, "ok"]));
    assert_parts(&report["http"][0], &[("network", RTT_MS), ("server", 0.0)]);
}

#[test]
fn bytes_that_the_capture_missed_are_counted_and_the_rest_is_read() {
    let bytes = response(200, &[b'b'; 3000]);
    for is_acked_before_the_rest in [false, true] {
        let mut quic = Connection::asked(&[0]);
        quic.write(SERVER, 0, &bytes[..1000]).write_with(Fate::Missed, SERVER, 0, &bytes[1000..2000], false);
        if is_acked_before_the_rest {
            quic.send(SERVER, b"\x01").ack(CLIENT);
        }
        let report =
            quic.write(SERVER, 0, &bytes[2000..]).finish(SERVER, 0, b"").ack(CLIENT).ack(CLIENT).report();
        assert_eq!(
            values_of(&report["http"][0], "body_bytes missing_bytes outcome"),
            json!([3000, 1000, "ok"])
        );
    }
}

#[test]
fn a_response_whose_head_the_capture_missed_has_an_end_and_no_status() {
    let mut quic = Connection::asked(&[0]);
    quic.write_with(Fate::Missed, SERVER, 0, &head(200, 2), false);
    let report = quic.finish(SERVER, 0, &frame(DATA, b"ok")).ack(CLIENT).report();
    assert_eq!(
        values_of(&report["http"][0], "status body_bytes complete outcome"),
        json!([null, null, true, "unknown"])
    );
}

#[test]
fn a_push_is_an_exchange_whether_its_promise_comes_first_or_last() {
    const PUSH_PROMISE: usize = 5;
    let promise =
        frame(PUSH_PROMISE, &[&[2], &block(&[(":method", "GET"), (":path", "/pushed")])[..]].concat());
    let push = [&[1, 2], &response(200, b"style")[..]].concat();
    for is_promise_first in [true, false] {
        let mut quic = Connection::asked(&[0]);
        if is_promise_first {
            quic.write(SERVER, 0, &promise).finish(SERVER, 15, &push);
        } else {
            quic.finish(SERVER, 15, &push).write(SERVER, 0, &promise);
        }
        let report = quic.finish(SERVER, 0, &response(200, b"")).report();
        assert_ends(&report, &["ok", "ok"], &[]);
        assert_eq!(
            values_of(&report["http"][1], "uri pushed stream body_bytes"),
            json!(["/pushed", true, 15, 5])
        );
    }
}

#[test]
fn open_streams_are_capped_and_every_request_is_still_listed() {
    let mut quic = Connection::established();
    let ids: Vec<usize> = (0..OPEN_STREAMS + 4).map(|index| 4 * index).collect();
    for batch in ids.chunks(100) {
        let frames: Vec<u8> =
            batch.iter().flat_map(|&id| stream_frame(id, 0, b"\x01\x03\0\0\xd1", false)).collect();
        quic.send(CLIENT, &frames);
    }
    let report = quic.report();
    assert_eq!(items(&report["http"]).len(), ids.len());
    assert_eq!(column(&report["findings"], "kind"), json!(["analysis_limit"]));
}

#[test]
fn dns_answers_are_paired_by_their_stream() {
    let message = |flags: &[u8], name: u8| {
        [b"\0\x13\0\0", flags, b"\0\x01\0\0\0\0\0\0\x01", &[name], b"\0\0\x01\0\x01"].concat()
    };
    let mut quic = Connection::speaking("doq");
    quic.finish(CLIENT, 0, &message(b"\x01\0", b'a')).finish(CLIENT, 4, &message(b"\x01\0", b'b'));
    quic.wait_ms(RTT_MS).finish(SERVER, 4, &message(b"\x81\x83", b'b'));
    let report = quic.wait_ms(RTT_MS).finish(SERVER, 0, &message(b"\x81\x80", b'a')).report();
    assert_eq!(column(&report["dns"], "name"), json!(["a", "b"]));
    assert_eq!(column(&report["dns"], "rcode"), json!(["NOERROR", "NXDOMAIN"]));
    assert_eq!(number(&report["dns"][0]["latency_ms"]).round(), 2.0 * RTT_MS);
}
