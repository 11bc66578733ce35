//! Loss is counted from holes, retransmissions and ACKs. IP ids only add to that evidence.

use serde_json::json;

use super::*;

/// A connection to a server that looks like Linux, which counts IP ids for each connection by itself.
fn established_with_linux() -> TcpBuilder {
    // Linux is known by its order of options, and by an IP id of 0 on its SYN-ACK.
    let sack_permitted = [1, 1, 4, 2];
    let window_scale = [1, 3, 3, 0];
    let options = [mss_option(), sack_permitted, window_scale].concat();
    let mut tcp = TcpBuilder::without_handshake();
    tcp.with_options(&options).syn().wait_ms(RTT_MS);
    tcp.ip_id[Server] = u16::MAX;
    tcp.with_options(&options).syn_ack().ack(Client);
    tcp.ip_id[Server] = 700;
    tcp
}

/// The segments counted as lost when the server is silent for an RTO, during which its IP id skips ahead.
fn lost_after_skipped_ids(mut tcp: TcpBuilder, skipped_ids: u16) -> Value {
    tcp.wait_ms(40.0).send(Server, [b'x'; 60 * MSS]).ack(Client);
    tcp.ip_id[Server] += skipped_ids;
    tcp.wait_ms(240.0).send(Server, [b'x'; 2 * MSS]).ack(Client);
    only_flow(&tcp.capture)["server_to_client"]["lost_segments"].clone()
}

#[test]
fn skipped_ip_ids_show_a_lost_tail_only_if_they_are_few_and_counted_per_connection() {
    assert_eq!(lost_after_skipped_ids(established_with_linux(), 2), 2);
    assert_eq!(lost_after_skipped_ids(established_with_linux(), 300), 0);
    assert_eq!(lost_after_skipped_ids(TcpBuilder::established(), 2), 0);
}

#[test]
fn skipped_ip_ids_prove_no_loss_once_the_capture_has_missed_data() {
    let mut tcp = established_with_linux();
    tcp.wait_ms(40.0).send(Server, [b'x'; 20 * MSS]).send_uncaptured(Server, FULL_SEGMENT);
    tcp.send(Server, FULL_SEGMENT).ack(Client);
    assert_eq!(lost_after_skipped_ids(tcp, 2), Value::Null);
}

#[test]
fn ip_ids_that_always_step_by_two_are_no_loss() {
    let mut tcp = established_with_linux();
    for _ in 0..50 {
        tcp.wait_ms(250.0).send(Server, [b'x'; 100]).ack(Client);
        tcp.ip_id[Server] += 1;
    }
    let report = tcp.report();
    assert_eq!(report["flows"][0]["server_to_client"]["lost_segments"], 0);
    assert!(!has_finding(&report, "packet_loss"));
}

#[test]
fn a_retransmission_that_joins_small_segments_counts_only_the_unsacked_one_as_lost() {
    let mut tcp = TcpBuilder::established();
    for _ in 0..4 {
        tcp.send(Client, [b'x'; 100]).wait_ms(1.0);
    }
    tcp.wait_ms(36.0);
    for right_edge in [201, 301, 401] {
        tcp.with_sack(Server, &[(101, right_edge)]).ack_to(Server, 1).wait_ms(1.0);
    }
    tcp.send_at(Client, 1, &[b'x'; 400]).wait_ms(40.0).ack(Server);
    let sent = &only_flow(&tcp.capture)["client_to_server"];
    assert_eq!(values_of(sent, "retransmissions lost_segments"), json!([1, 1]));
}

#[test]
fn a_retransmission_that_is_acked_quickly_because_the_queue_drained_is_not_spurious() {
    let mut tcp = TcpBuilder::without_handshake();
    tcp.with_timestamps(1, 0).ack(Server);
    for _ in 0..6 {
        tcp.with_timestamps(1000, 1).send(Client, FULL_SEGMENT);
    }
    tcp.wait_ms(200.0).with_timestamps(201, 1000).ack_to(Server, 2001);
    tcp.with_timestamps(1200, 201).send(Client, FULL_SEGMENT).wait_ms(600.0);
    // The ACK takes a tenth of the earlier round trip, but it echoes the retransmission's timestamp.
    tcp.with_timestamps(1800, 201).send_at(Client, 2001, &FULL_SEGMENT).wait_ms(20.0);
    tcp.with_timestamps(821, 1800).ack_to(Server, 3001);
    let sent = &only_flow(&tcp.capture)["client_to_server"];
    assert_eq!(sent["lost_segments"], 1, "{sent}");
}

#[test]
fn a_segment_that_reaches_the_receiver_twice_back_to_back_was_not_lost() {
    let mut tcp = TcpBuilder::established();
    tcp.wait_ms(40.0).send(Server, FULL_SEGMENT).send_at(Server, 1, &FULL_SEGMENT);
    tcp.send(Server, FULL_SEGMENT).ack(Client);
    assert_eq!(only_flow(&tcp.capture)["server_to_client"]["lost_segments"], 0);
}

#[test]
fn no_more_segments_are_lost_than_were_sent() {
    let mut tcp = TcpBuilder::established();
    tcp.send(Client, "x");
    for rto_ms in [250.0, 500.0, 1000.0] {
        tcp.wait_ms(rto_ms).send_at(Client, 1, b"x");
    }
    tcp.wait_ms(40.0).ack(Server);
    let sent = &only_flow(&tcp.capture)["client_to_server"];
    assert_eq!(values_of(sent, "data_segments lost_segments"), json!([4, 3]));
}
