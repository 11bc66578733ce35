//! What the capturing host dropped itself.

use super::*;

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
