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
