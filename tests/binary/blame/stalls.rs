//! Nagle's algorithm, zero windows and congestion marks that hold nothing back.

use super::*;

#[test]
fn nagle_is_not_blamed_on_a_sender_that_writes_with_small_data_in_flight() {
    let stalls = json!([["delayed_ack_stall", "warning", "client"]]);
    for (has_nodelay, expected) in [(false, stalls), (true, json!([]))] {
        let mut tcp = TcpBuilder::established();
        tcp.send(Client, "head").wait_ms(240.0).ack(Server).send(Client, "body");
        if has_nodelay {
            tcp.send(Client, "more");
        }
        tcp.wait_ms(RTT_MS).send(Server, "ok");
        assert_eq!(diagnoses(&tcp.capture), expected);
    }
}

#[test]
fn a_zero_window_that_holds_nothing_back_is_no_finding() {
    // The last ACK of a socket that has been closed.
    let mut closing = idle_connection(0.0);
    closing.fin(Client).wait_ms(RTT_MS).set_window(0).ack(Server).wait_ms(5000.0).fin(Server).ack(Client);
    assert_eq!(diagnoses(&closing.capture), json!([]));

    // A window that was closed for a minute, in which the sender never asked for room.
    let mut unused = TcpBuilder::established();
    unused.send(Client, FULL_SEGMENT).wait_ms(RTT_MS).set_window(0).ack(Server);
    unused.set_window(DEFAULT_WINDOW).wait_ms(60_000.0).ack(Server);
    assert_eq!(diagnoses(&unused.capture), json!([]));
}

#[test]
fn congestion_marks_that_cost_nothing_are_a_note() {
    const ECE: u8 = 0x40;
    let marked = |mut tcp: TcpBuilder| {
        for _ in 0..2 {
            tcp.send(Client, FULL_SEGMENT).wait_ms(RTT_MS).ack(Server);
            // The flags are the 14th byte of the TCP header.
            tcp.capture.frames.last_mut().unwrap().bytes[IPV4_HEADER_LEN + 13] |= ECE;
        }
        findings(&tcp.capture)
    };
    // After a handshake without ECN, the flag means nothing.
    assert_eq!(marked(TcpBuilder::established()), json!([]));
    let found = marked(TcpBuilder::without_handshake());
    assert_eq!(rows_of(&found, "kind severity blame"), json!([["ecn_congestion", "note", "path"]]));
    // The receiver repeats a report until the sender answers it.
    assert_eq!(found[0]["figures"]["reports"], 1);
}
