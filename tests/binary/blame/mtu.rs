//! Paths that drop large packets.

use super::*;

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
