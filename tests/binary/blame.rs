//! Drops that look like loss on the path, and whose fault they are. Each cause comes with its near miss.

use serde_json::{Value, json};

use crate::run::json_of;
use crate::support::file_parts::{ISB_IFDROP, LITTLE_ENDIAN, STATISTICS_BLOCK};
use crate::support::*;

const SERVER: &str = "198.51.100.2:8080";
/// The pauses before a segment's first three retransmissions.
const TIMEOUTS_MS: [f64; 3] = [250.0, 500.0, 1000.0];

/// A connection from the client's `port` with no frames yet, which begins at `start_ms`.
fn connection(port: u16, start_ms: f64) -> TcpBuilder {
    let mut tcp = TcpBuilder::between(&format!("192.0.2.1:{port}"), SERVER);
    tcp.now_ms = start_ms;
    tcp
}

fn offers() -> Vec<u8> {
    // SACK permitted, and two NOPs.
    [mss_option(), [4, 2, 1, 1]].concat()
}

/// Adds a handshake as the server's host would capture it.
fn handshake_at_server(tcp: &mut TcpBuilder) -> &mut TcpBuilder {
    tcp.with_options(&offers()).syn().with_options(&offers()).syn_ack().wait_ms(RTT_MS).ack(Client)
}

/// Sends `data`, and then sends it again at each of [`TIMEOUTS_MS`].
fn send_until_third_timeout<'a>(tcp: &'a mut TcpBuilder, from: Peer, data: &[u8]) -> &'a mut TcpBuilder {
    let seq = tcp.next_seq[from];
    tcp.send(from, data);
    for timeout_ms in TIMEOUTS_MS {
        tcp.wait_ms(timeout_ms).send_at(from, seq, data);
    }
    tcp
}

fn merged(connections: &[TcpBuilder]) -> TestCapture {
    TestCapture::merged(&connections.iter().map(|tcp| &tcp.capture).collect::<Vec<_>>())
}

/// The findings of the kinds that this file is about.
fn findings(capture: &TestCapture) -> Value {
    let kinds = "packet_loss accept_queue_full host_drop idle_timeout ecn_congestion mtu_black_hole path_mtu \
                 unanswered_syn zero_window delayed_ack_stall";
    let all = capture.report()["findings"].as_array().unwrap().clone();
    all.into_iter().filter(|finding| kinds.split(' ').any(|kind| finding["kind"] == kind)).collect()
}

fn diagnoses(capture: &TestCapture) -> Value {
    rows_of(&findings(capture), "kind severity blame")
}

fn lost_from_client(tcp: &TcpBuilder) -> Value {
    tcp.report()["flows"][0]["client_to_server"]["lost_segments"].clone()
}

/// An exchange that works, captured beside the client.
fn working_connection(port: u16, start_ms: f64) -> TcpBuilder {
    let mut tcp = connection(port, start_ms);
    tcp.handshake().send(Client, "ping").wait_ms(RTT_MS).send(Server, "pong").close();
    tcp
}

/// A connection beside the client that has had one exchange, and then idles for `idle_ms`.
fn idle_connection(idle_ms: f64) -> TcpBuilder {
    let mut tcp = connection(50000, 0.0);
    tcp.handshake().send(Client, "ping").wait_ms(RTT_MS).send(Server, "pong").ack(Client).wait_ms(idle_ms);
    tcp
}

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
fn a_resend_of_data_from_before_the_capture_is_not_the_capturing_hosts_drop() {
    let mut tcp = TcpBuilder::without_handshake();
    tcp.ack(Server).send_uncaptured(Client, FULL_SEGMENT);
    for right_edge in [2001, 3001, 4001] {
        tcp.send(Client, FULL_SEGMENT).with_sack(Server, &[(1001, right_edge)]).ack_to(Server, 1);
    }
    tcp.wait_ms(300.0).send_at(Client, 1, &FULL_SEGMENT).ack(Server);
    for frame in tcp.capture.frames.iter_mut().filter(|frame| frame.bytes.len() > MSS) {
        frame.bytes[TTL_OFFSET] = 53;
    }
    assert_eq!(column(&findings(&tcp.capture), "kind"), json!(["packet_loss"]));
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

#[test]
fn data_that_reached_the_capturing_host_is_not_the_networks_loss() {
    let upload = |is_dropped_on_path: bool| {
        let mut tcp = connection(50000, 0.0);
        handshake_at_server(&mut tcp).send(Client, FULL_SEGMENT).ack(Server).wait_ms(5000.0);
        if is_dropped_on_path {
            tcp.send_uncaptured(Client, FULL_SEGMENT);
        } else {
            tcp.send(Client, FULL_SEGMENT);
        }
        tcp.send(Client, FULL_SEGMENT).with_sack(Server, &[(2001, 3001)]).ack_to(Server, 1001);
        tcp.wait_ms(300.0).send_at(Client, 1001, &FULL_SEGMENT).ack(Server).wait_ms(5000.0).ack(Client);
        tcp
    };
    assert_eq!(diagnoses(&upload(false).capture), json!([["host_drop", "warning", "capture_host"]]));
    assert_eq!(lost_from_client(&upload(false)), 0);
    assert_eq!(diagnoses(&upload(true).capture), json!([["packet_loss", "warning", "path"]]));
    assert_eq!(lost_from_client(&upload(true)), 1);

    // Either lasted from the drop to its repair, and not as long as the flow.
    for tcp in [upload(false), upload(true)] {
        let finding = &findings(&tcp.capture)[0];
        let period_ms = ["start_s", "end_s"].map(|key| (number(&finding[key]) * 1000.0).round());
        assert_eq!(period_ms, [5040.0, 5340.0]);
    }
}

#[test]
fn damaged_segments_that_the_capturing_host_drops_are_the_paths_fault() {
    let mut tcp = connection(50000, 0.0);
    handshake_at_server(&mut tcp).send(Client, FULL_SEGMENT).ack(Server);
    for seq in [1001, 3001] {
        tcp.send(Client, FULL_SEGMENT);
        *tcp.capture.frames.last_mut().unwrap().bytes.last_mut().unwrap() ^= 1;
        tcp.send(Client, FULL_SEGMENT).with_sack(Server, &[(seq + 1000, seq + 2000)]).ack_to(Server, seq);
        tcp.wait_ms(300.0).send_at(Client, seq, &FULL_SEGMENT).ack(Server);
    }
    assert_eq!(diagnoses(&tcp.capture), json!([["packet_loss", "warning", "path"]]));
}

#[test]
fn a_capturing_host_that_stops_answering_has_cut_the_connection_off() {
    let mut tcp = connection(50000, 0.0);
    handshake_at_server(&mut tcp).send(Client, "ping").ack(Server).wait_ms(60_000.0);
    // Neither the idle time nor the segment's size is to blame, since the segment arrives.
    send_until_third_timeout(&mut tcp, Client, &FULL_SEGMENT);
    assert_eq!(diagnoses(&tcp.capture), json!([["host_drop", "error", "capture_host"]]));
}

#[test]
fn syns_are_the_capturing_hosts_drop_once_another_flow_shows_where_the_capture_was_taken() {
    let mut blocked = TcpBuilder::between("192.0.2.1:50001", "198.51.100.2:443");
    blocked.syn().wait_ms(1000.0).syn().wait_ms(2000.0).syn();
    let mut at_server = connection(50000, 0.0);
    handshake_at_server(&mut at_server);

    let found = findings(&merged(&[blocked.clone(), at_server]));
    assert_eq!(rows_of(&found, "kind severity blame"), json!([["host_drop", "error", "capture_host"]]));
    assert_eq!(found[0]["server"], json!({"ip": "198.51.100.2", "port": 443}));
    let at_client = merged(&[blocked, working_connection(50000, 0.0)]);
    assert_eq!(diagnoses(&at_client), json!([["unanswered_syn", "error", "unknown"]]));
}

#[test]
fn a_syn_ack_that_never_gets_through_is_blamed_by_where_it_was_last_seen() {
    let mut failed = connection(50001, 0.0);
    failed.syn().syn_ack().wait_ms(1000.0).syn().syn_ack().wait_ms(2000.0).syn().syn_ack();
    let mut at_server = connection(50000, 0.0);
    handshake_at_server(&mut at_server);
    assert_eq!(
        diagnoses(&merged(&[failed.clone(), at_server])),
        json!([["unanswered_syn", "error", "path"]])
    );
    let at_client = merged(&[failed, working_connection(50000, 0.0)]);
    assert_eq!(diagnoses(&at_client), json!([["host_drop", "error", "capture_host"]]));
}

#[test]
fn silence_after_idle_time_is_held_against_the_next_connection() {
    let silent_after = |idle_ms: f64| {
        let mut tcp = idle_connection(idle_ms);
        send_until_third_timeout(&mut tcp, Client, b"ping");
        tcp
    };
    let forgotten = json!([["idle_timeout", "error", "path"]]);
    let unexplained = json!([["packet_loss", "error", "unknown"]]);

    let found = findings(&silent_after(300_000.0).capture);
    assert_eq!(rows_of(&found, "kind severity blame"), forgotten);
    assert_eq!(number(&found[0]["figures"]["idle_ms"]).round(), 300_000.0);
    assert_eq!(number(&found[0]["start_s"]).round(), 300.0);

    assert_eq!(diagnoses(&silent_after(5000.0).capture), unexplained);
    assert_eq!(diagnoses(&merged(&[silent_after(5000.0), working_connection(50001, 9000.0)])), forgotten);
    assert_eq!(diagnoses(&merged(&[silent_after(100.0), working_connection(50001, 9000.0)])), unexplained);

    let mut server_is_down = connection(50001, 305_000.0);
    server_is_down.syn().wait_ms(1000.0).syn().wait_ms(2000.0).syn();
    let kinds = column(&findings(&merged(&[silent_after(300_000.0), server_is_down])), "kind");
    assert_eq!(kinds, json!(["unanswered_syn", "packet_loss"]));
}

#[test]
fn last_words_to_a_host_that_has_gone_are_a_note() {
    let mut tcp = idle_connection(60_000.0);
    tcp.send(Client, [0; 31]).fin(Client);
    for timeout_ms in TIMEOUTS_MS {
        tcp.wait_ms(timeout_ms).segment(Client, FIN | PSH | ACK, 5, 5, &[0; 31]);
    }
    assert_eq!(diagnoses(&tcp.capture), json!([["packet_loss", "note", "unknown"]]));

    // A FIN that comes only when the program gives up does not excuse the silence.
    let mut tcp = idle_connection(60_000.0);
    send_until_third_timeout(&mut tcp, Client, &[0; 31]).fin(Client);
    assert_eq!(diagnoses(&tcp.capture), json!([["idle_timeout", "error", "path"]]));
}

#[test]
fn a_single_resend_as_the_capture_ends_is_a_note() {
    let mut tcp = TcpBuilder::without_handshake();
    tcp.send(Client, "ping").wait_ms(3000.0).send_at(Client, 1, b"ping");
    assert_eq!(diagnoses(&tcp.capture), json!([["packet_loss", "note", "unknown"]]));
}

#[test]
fn syns_that_nobody_waited_for_are_notes() {
    let lone_syn = |port: u16| {
        let mut tcp = connection(port, f64::from(port - 50000) * 500.0);
        tcp.syn();
        tcp
    };
    let later = working_connection(40000, 20_000.0);
    let note = json!([["unanswered_syn", "note", "unknown"]]);
    assert_eq!(diagnoses(&merged(&[lone_syn(50001), later.clone()])), note);

    // A client with a short timeout fails again and again, but a capture of SYNs alone looks the same.
    let mut attempts: Vec<_> = (50001..50010).map(lone_syn).collect();
    assert_eq!(diagnoses(&merged(&attempts)), note);
    attempts.push(later);
    assert_eq!(diagnoses(&merged(&attempts)), json!([["unanswered_syn", "error", "unknown"]]));

    let mut scan = connection(50000, 0.0);
    for port in 1..=20 {
        scan.endpoints[Server].set_port(port);
        scan.syn().wait_ms(1000.0).syn().wait_ms(2000.0).syn();
    }
    assert_eq!(diagnoses(&scan.capture), note);
}

#[test]
fn a_capture_that_ends_after_the_first_retry_shows_a_delay_and_no_failure() {
    let mut tcp = connection(50000, 0.0);
    tcp.syn().wait_ms(1050.0).syn();
    assert_eq!(diagnoses(&tcp.capture), json!([["unanswered_syn", "warning", "unknown"]]));
}

#[test]
fn a_black_hole_is_found_at_a_receiver_that_sees_no_data_at_all() {
    let mut tcp = TcpBuilder::established();
    let request = "GET / HTTP/1.1\r\nHost: example.com\r\n\r\n";
    tcp.send(Client, request).wait_ms(RTT_MS).ack(Server).send_uncaptured(Server, [b'x'; 10 * MSS]);
    // The ACK of the client's FIN bears the sequence number that follows the missing flight.
    let fin = tcp.next_seq[Client];
    tcp.wait_ms(5000.0).segment(Client, FIN | ACK, fin, 1, b"").wait_ms(RTT_MS).ack_to(Server, fin + 1);

    // The server did answer, so it is not blamed as well.
    let report = tcp.report();
    assert_eq!(
        rows_of(&report["findings"], "kind severity blame"),
        json!([["mtu_black_hole", "error", "path"]])
    );
    assert_eq!(report["http"][0]["outcome"], "unanswered");
}

#[test]
fn a_hole_that_is_filled_late_is_a_black_hole_only_if_the_segments_were_cut_down() {
    for (len, expected) in [(500, "mtu_black_hole"), (MSS, "packet_loss")] {
        let mut tcp = TcpBuilder::established();
        tcp.send(Client, "get").wait_ms(RTT_MS).send_uncaptured(Server, FULL_SEGMENT).send(Server, "tail");
        tcp.ack_to(Client, 1).wait_ms(3000.0);
        for seq in (1..=MSS).step_by(len) {
            tcp.segment(Server, ACK, seq as u32, 4, &FULL_SEGMENT[..len]);
        }
        tcp.ack(Client);
        assert_eq!(diagnoses(&tcp.capture), json!([[expected, "warning", "path"]]));
    }
}

#[test]
fn a_flight_that_is_first_seen_cut_down_was_stuck_in_a_black_hole() {
    // Only a flight of whole segments shows that the sender had first tried the full size.
    for (flight_len, expected) in [(10_000, "mtu_black_hole"), (2400, "packet_loss")] {
        let mut tcp = TcpBuilder::established();
        tcp.send(Client, "get").wait_ms(RTT_MS).ack(Server).wait_ms(3000.0);
        for seq in [1, 1 + flight_len, 601] {
            tcp.segment(Server, ACK, seq, 4, &[b'x'; 600]).ack_to(Client, 601).wait_ms(RTT_MS);
        }
        assert_eq!(column(&findings(&tcp.capture), "kind"), json!([expected]));
    }
}

#[test]
fn a_cooked_capture_says_which_host_it_was_taken_on() {
    let mut tcp = TcpBuilder::between("192.0.2.1:50000", "192.0.2.2:443");
    tcp.syn().wait_ms(1000.0).syn().wait_ms(2000.0).syn();
    let (to_this_host, to_another_host, outgoing) = (0, 3, 4);
    for (packet_type, expected) in
        [(to_this_host, "host_drop"), (to_another_host, "unanswered_syn"), (outgoing, "unanswered_syn")]
    {
        let header = [0, packet_type, 0, 1, 0, 6, 2, 0, 0, 0, 0, 1, 0, 0, 8, 0];
        let mut capture = TestCapture::new(LinkNumber::LINUX_SLL);
        for frame in &tcp.capture.frames {
            capture.add(frame.time_ms, [&header[..], &frame.bytes].concat());
        }
        assert_eq!(column(&findings(&capture), "kind"), json!([expected]));
    }
}

#[test]
fn an_offloaded_frame_that_arrived_in_part_shows_that_large_packets_pass() {
    let mut tcp = TcpBuilder::established();
    tcp.send_in_one_frame(Client, &[b'x'; 4 * MSS]).wait_ms(RTT_MS).ack_to(Server, 2001);
    for timeout_ms in TIMEOUTS_MS {
        tcp.wait_ms(timeout_ms).send_at(Client, 2001, &FULL_SEGMENT);
    }
    assert_eq!(diagnoses(&tcp.capture), json!([["packet_loss", "error", "unknown"]]));
}

#[test]
fn small_writes_that_a_resend_joins_are_no_large_packet() {
    let mut tcp = idle_connection(0.0);
    tcp.send(Client, [b'x'; 500]).send(Client, [b'x'; 500]);
    for timeout_ms in TIMEOUTS_MS {
        tcp.wait_ms(timeout_ms).send_at(Client, 5, &FULL_SEGMENT);
    }
    assert_eq!(diagnoses(&tcp.capture), json!([["packet_loss", "error", "unknown"]]));
}

/// A router's "fragmentation needed" about `packet`, with an MTU of 576.
fn too_big(packet: &[u8], sender: &str) -> Vec<u8> {
    let message = [&[3, 4, 0, 0, 0, 0, 2, 64], &packet[..IPV4_HEADER_LEN + 8]].concat();
    IpFields::new(test_address(254), sender.parse::<std::net::IpAddr>().unwrap(), ICMP).packet(&message)
}

#[test]
fn a_path_mtu_message_is_named_for_its_own_direction_even_without_a_loss() {
    let mut tcp = TcpBuilder::established();
    tcp.send(Client, FULL_SEGMENT);
    let error = too_big(&tcp.capture.frames[3].bytes, "192.0.2.1");
    tcp.capture.add(tcp.now_ms, error);
    // The other direction loses a segment, which the message does not explain.
    tcp.wait_ms(RTT_MS).ack(Server).send_uncaptured(Server, FULL_SEGMENT).send(Server, FULL_SEGMENT);
    tcp.ack_to(Client, 1).wait_ms(150.0).send_at(Server, 1, &FULL_SEGMENT).ack(Client);

    let found = findings(&tcp.capture);
    assert_eq!(rows_of(&found, "kind severity"), json!([["packet_loss", "warning"], ["path_mtu", "note"]]));
    assert_contains(found[1]["text"].as_str().unwrap(), &["from 192.0.2.1:50000", "MTU of 576"]);
}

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

#[test]
fn the_kernels_drop_count_explains_the_gaps_and_is_not_one_of_them() {
    let mut tcp = TcpBuilder::established();
    tcp.send(Server, FULL_SEGMENT)
        .send_uncaptured(Server, FULL_SEGMENT)
        .send(Server, FULL_SEGMENT)
        .ack(Client);
    let dropped = LITTLE_ENDIAN.options(&[(ISB_IFDROP, &7_u64.to_le_bytes())]);
    let statistics =
        LITTLE_ENDIAN.block(STATISTICS_BLOCK, &[LITTLE_ENDIAN.words(&[0, 0, 0]), dropped].concat());

    let report = json_of(&["analyze", "-", "--json"], &[tcp.capture.pcapng(), statistics].concat());
    assert_eq!(rows_of(&report["findings"], "kind count"), json!([["capture_gap", 1]]));
    assert_eq!(
        report["findings"][0]["figures"],
        json!({"dropped_packets": 7, "missed_bytes": 1000, "streams": 1})
    );
}
