//! RTCP's reports, held against the gaps in the capture.

use serde_json::json;

use super::*;

/// A receiver report with one block about the call, up to its packet at `index`, and a source description.
fn receiver_report(index: u32, lost: u32) -> Timed {
    let name = u32::from_be_bytes([1, 1, b'x', 0]);
    let words = [0x81c9_0007, 9, SSRC, lost, 65_500 + index, 80, 0, 0, 0x81ca_0002, 9, name];
    (speech(index).0 + 5.0, words.into_iter().flat_map(u32::to_be_bytes).collect())
}

/// A call that lacks the packets for which `is_missing` holds, with reports on RTCP's own ports.
fn call(is_missing: fn(u32) -> bool, reports: [Timed; 2]) -> TestCapture {
    let media = capture_of((0..200).filter(|&index| !is_missing(index)).map(speech));
    TestCapture::merged(&[&media, &between("198.51.100.2:5005", "192.0.2.1:40001", reports)])
}

fn places(report: &Value) -> Value {
    values_of(
        &figures(report)["delivery"],
        "lost_before_capture_point lost_after_capture_point missed_by_capture",
    )
}

#[test]
fn what_the_receiver_lacks_beyond_the_gaps_was_lost_after_the_capture_point() {
    // The first 40 losses came before the capture began.
    let report =
        call(|index| (50..53).contains(&index), [receiver_report(20, 40), receiver_report(190, 50)]).report();
    assert_eq!(places(&report), json!([3, 7, 0]));
    assert_eq!(column(&report["flows"], "application"), json!(["RTP", "RTCP"]));
}

#[test]
fn gaps_that_the_receiver_does_not_lack_are_the_captures() {
    let report = call(|index| index % 30 == 29, [receiver_report(20, 0), receiver_report(190, 0)]).report();
    assert_eq!(places(&report), json!([0, 0, 6]));
    assert_eq!(column(&report["findings"], "kind"), json!(["capture_gap"]));
}

#[test]
fn encrypted_reports_are_not_believed() {
    let encrypt = |(time, packet): Timed| (time, [&packet[..], &[0x80, 0, 0, 1], &[0x5a; 10]].concat());
    let capture = call(|_| false, [receiver_report(20, 0), receiver_report(190, 50)].map(encrypt));
    assert_eq!(places(&capture.report()), json!([0, null, null]));
    assert_eq!(capture.frames_matching("rtcp.ssrc.cum_nr"), [0; 0]);
}

#[test]
fn each_packet_of_a_datagram_has_its_fields() {
    let capture = call(|_| false, [receiver_report(20, 0x00ff_ffff), receiver_report(190, 5)]);
    let fields = ["rtcp.pt", "rtcp.ssrc.cum_nr", "rtcp.ssrc.high_seq", "rtcp.sdes.text"];
    assert_eq!(capture.fields("rtcp", &fields), ["201,202 -1 65520 x", "201,202 5 154 x"]);
}
