//! iperf3's UDP test, joined late, in batches and in fragments.

use serde_json::json;

use super::*;

/// The datagram with `counter` in a test of one every 10 ms.
fn datagram(counter: u32, len: usize) -> Timed {
    let micros = counter * 10_000;
    let header = [5000 + micros / 1_000_000, micros % 1_000_000, counter];
    let mut payload: Vec<u8> = header.into_iter().flat_map(u32::to_be_bytes).collect();
    payload.resize(len, 0x33);
    (f64::from(counter) * 10.0, payload)
}

#[test]
fn a_test_is_found_on_any_port_without_its_opening() {
    let capture =
        capture_of((300..400).filter(|counter| counter % 25 != 3).map(|counter| datagram(counter, 100)));
    let report = capture.report();
    assert_eq!(report["flows"][0]["application"], "iperf3");
    assert_counts(&report, [100, 4, 0, 0]);
    assert_eq!(capture.fields("iperf3.sequence == 351", &["iperf3.sec", "iperf3.usec"]), ["5003 510000"]);
}

#[test]
fn after_the_opening_even_the_first_packet_is_expected() {
    let client = capture_of((3..=50).map(|counter| datagram(counter, 100)).chain([(0.0, b"9876".to_vec())]));
    let server = between(RECEIVER, SENDER, [(1.0, b"6789".to_vec())]);
    assert_counts(&TestCapture::merged(&[&client, &server]).report(), [50, 2, 0, 0]);
}

#[test]
fn jitter_is_the_paths_since_each_packet_says_when_it_left() {
    let held = |counter: u32| {
        let (time, payload) = datagram(counter, 100);
        (time + f64::from(counter % 2) * 85.0, payload)
    };
    let report = capture_of(
        (1..=300).map(|counter| if counter < 20 { datagram(counter, 100) } else { held(counter) }),
    )
    .report();
    assert_eq!(figures(&report)["lost_segments"], 0);
    assert_eq!(values_of(finding(&report, "jitter"), "severity blame"), json!(["warning", "path"]));
}

#[test]
fn datagrams_that_offload_joined_are_not_lost() {
    let batch = |index: u32| {
        let datagrams = (1..=4).map(|offset| datagram(index * 4 + offset, 1400));
        (datagram(index * 4 + 4, 0).0, datagrams.flat_map(|(_, payload)| payload).collect())
    };
    assert_counts(&capture_of((0..25).map(batch)).report(), [100, 0, 0, 0]);
}

#[test]
fn a_datagram_that_lacks_a_fragment_is_lost_unless_the_capture_keeps_only_first_fragments() {
    const UDP: u8 = 17;
    const IP_HEADER_LEN: usize = 20;
    let report = |has_second_fragment: fn(u32) -> bool| {
        let mut capture = TestCapture::raw_ip();
        for counter in 1..=50 {
            let (time, payload) = datagram(counter, 2000);
            let whole = udp_packet(SENDER, RECEIVER, &payload);
            let (first, second) = whole[IP_HEADER_LEN..].split_at(1480);
            let ip = IpFields::new([192, 0, 2, 1], [198, 51, 100, 2], UDP).id(counter as u16);
            capture.add(time, ip.fragment(0, true, first));
            if has_second_fragment(counter) {
                capture.add(time, ip.fragment(1480, false, second));
            }
        }
        capture.report()
    };
    assert_counts(&report(|counter| counter != 30), [50, 1, 0, 0]);
    assert_counts(&report(|_| false), [50, 0, 0, 0]);
}

/// A test of 300 packets in 3 s, captured beside its client, which sends unless it `is_reverse`. The capture has the
/// packets up to `captured`, and the receiver reports its `highest` counter and how many it `lost` below that.
fn whole_test(is_reverse: bool, captured: u32, received: [u32; 2]) -> Value {
    test_that_ran_on(is_reverse, 1..=captured, received, 300)
}

/// The same, where the sender went on to `sent` packets.
fn test_that_ran_on(
    is_reverse: bool,
    captured: impl Iterator<Item = u32>,
    [highest, lost]: [u32; 2],
    sent: u32,
) -> Value {
    let message = |json: String| [&(json.len() as u32).to_be_bytes(), json.as_bytes()].concat();
    let results = |packets: u32, errors: u32, seconds: u32| {
        message(format!(r#"{{"streams":[{{"errors":{errors},"packets":{packets},"end_time":{seconds}}}]}}"#))
    };
    let mut all_results = [results(sent, 0, sent / 100), results(highest, lost, 3)];
    let mut ends = [SENDER, RECEIVER];
    if is_reverse {
        all_results.reverse();
        ends.reverse();
    }
    let mut control = TcpBuilder::between("192.0.2.1:50000", RECEIVER);
    control.handshake();
    control.send(Client, message(format!(r#"{{"udp":true,"omit":0,"parallel":1,"reverse":{is_reverse}}}"#)));
    control.wait_ms(RTT_MS).send(Server, [10]).ack(Client).wait_ms(3100.0);
    control.send(Client, [4]).wait_ms(RTT_MS).send(Server, [13]);
    control.send(Client, &all_results[0]).wait_ms(RTT_MS).send(Server, &all_results[1]).ack(Client).close();

    let greeting = capture_of([(85.0, b"9876".to_vec())]);
    let reply = between(RECEIVER, SENDER, [(125.0, b"6789".to_vec())]);
    let packets = captured.map(|counter| datagram(counter, 100));
    let data = between(ends[0], ends[1], packets.map(|(time, payload)| (time + 130.0, payload)));
    TestCapture::merged(&[&control.capture, &greeting, &reply, &data]).report()
}

#[test]
fn packets_after_the_receivers_last_are_lost_unless_they_were_on_their_way() {
    let loss = |report: Value| {
        let finding = items(&report["findings"]).iter().find(|finding| finding["kind"] == "packet_loss")?;
        Some(values_of(&finding["figures"], "sent lost_before_capture_point lost_after_capture_point"))
    };
    assert_eq!(loss(whole_test(false, 300, [100, 5])), Some(json!([300, 0, 205])));
    assert_eq!(loss(whole_test(false, 300, [0, 0])), Some(json!([300, 0, 300])));
    assert_eq!(loss(whole_test(true, 100, [100, 0])), Some(json!([300, 200, 0])));
    assert_eq!(loss(whole_test(true, 0, [0, 0])), Some(json!([300, 300, 0])));
    assert_eq!(loss(whole_test(true, 300, [295, 0])), None);
    assert_eq!(loss(whole_test(false, 300, [298, 0])), None);
}

#[test]
fn what_a_capture_on_the_receiver_has_and_the_receiver_lacks_is_not_the_networks_loss() {
    let blames = |is_reverse| rows_of(&whole_test(is_reverse, 300, [300, 30])["findings"], "kind blame");
    assert_eq!(blames(true), json!([["host_drop", "capture_host"]]));
    assert_eq!(blames(false), json!([["packet_loss", "path"]]));
}

#[test]
fn packets_that_come_after_the_client_has_ended_the_test_were_not_dropped() {
    for resumed in [298, 305] {
        let report = test_that_ran_on(true, (1..=100).chain(resumed..=310), [100, 0], 400);
        assert_eq!(rows_of(&report["findings"], "kind"), json!([["packet_loss"]]));
        assert_eq!(report["findings"][0]["figures"]["lost_before_capture_point"], resumed - 101);
    }
}
