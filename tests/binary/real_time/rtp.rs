//! RTP's loss, reordering and jitter, and the habits of senders that look like them.

use serde_json::json;

use super::*;
use crate::run::{json_of, words};
use crate::support::file_parts::LITTLE_ENDIAN;

const DYNAMIC: u8 = 111;

fn jitter_ms(report: &Value) -> f64 {
    number(&figures(report)["jitter_ms"])
}

fn lossy_call() -> TestCapture {
    capture_of((0..200).filter(|index| index % 20 != 10).map(speech))
}

#[track_caller]
fn assert_flawless(report: &Value, sent: u64) {
    assert_counts(report, [sent, 0, 0, 0]);
    assert!(jitter_ms(report) < 0.01, "{}", figures(report));
    assert_eq!(values_of(report, "verdict findings unchecked"), json!(["healthy", [], []]));
}

#[test]
fn numbers_and_timestamps_may_wrap() {
    assert_flawless(&capture_of((0..200).map(speech)).report(), 200);
}

#[test]
fn loss_is_placed_before_the_capture_point_and_shows_in_every_table() {
    let report = lossy_call().report();
    assert_counts(&report, [200, 10, 0, 0]);
    assert_eq!(figures(&report)["delivery"]["lost_after_capture_point"], Value::Null);
    let loss = finding(&report, "packet_loss");
    assert_eq!(values_of(loss, "severity blame"), json!(["warning", "path"]));
    assert_eq!(loss["frames"][0], 11);
    let text = loss["text"].as_str().unwrap();
    assert_contains(text, &["10 of 200 RTP packets", "between the sender and the capture point"]);
    assert_lacks(text, &["resend", "segment"]);

    assert_contains(
        &lossy_call().run(&["analyze", "-"]),
        &["Jitter", "5.0%", "only as far as the capture point"],
    );
    assert_contains(
        &lossy_call().run(&words("analyze - --flow 0")),
        &["10 (5.0%)", "0x12345678", "8,000 Hz", "Time between packets"],
    );
    assert_contains(&lossy_call().run(&words("analyze - --table flows")), &["c2s_jitter_ms"]);
}

#[test]
fn packets_before_the_flow_is_recognised_count_and_a_snap_length_changes_nothing() {
    let capture = capture_of((0..50).filter(|&index| index != 1).map(speech));
    assert_counts(&capture.report(), [50, 1, 0, 0]);
    assert_counts(&capture.snapped(40).report(), [50, 1, 0, 0]);
}

#[test]
fn a_late_packet_is_not_lost_and_a_duplicate_hides_no_loss() {
    let mut packets: Vec<_> = (0..100).filter(|&index| index != 70).map(speech).collect();
    packets[35].0 += 50.0;
    packets.push((speech(60).0 + 8.0, speech(60).1));
    let report = capture_of(packets).report();
    assert_counts(&report, [100, 1, 1, 1]);
    assert_eq!(finding(&report, "packet_loss")["severity"], "note");
    assert!(has_finding(&report, "reordering") && has_finding(&report, "duplication"));
}

#[test]
fn a_pause_in_speech_is_neither_loss_nor_jitter() {
    let packet = |index: u32| {
        let tick = index + index / 30 * 75;
        (f64::from(tick) * 20.0, rtp_packet(SSRC, DYNAMIC, index, tick * 960))
    };
    let report = capture_of((0..150).map(packet)).report();
    assert_flawless(&report, 150);
    assert_eq!(figures(&report)["delivery"]["streams"][0]["clock_rate_hz"], 48_000);
}

#[test]
fn telephone_events_hold_their_timestamp_and_add_no_jitter() {
    let packet = |index: u32| match index {
        40..60 => {
            (speech(index).0, [&rtp_packet(SSRC, 101, index, 40 * 160)[..12], &[7, 10, 0, 160]].concat())
        }
        _ => (speech(index).0, rtp_packet(SSRC, PCMU, index, index * 160)),
    };
    let capture = capture_of((0..100).map(packet));
    assert_flawless(&capture.report(), 100);
    assert_eq!(capture.fields("rtpevent && rtp.seq == 41", &["rtpevent.event_id"]), ["7"]);
}

#[test]
fn a_stream_that_is_numbered_afresh_has_lost_nothing() {
    // The first number and timestamp after the change: far ahead, a little ahead, and both from the start again.
    for (sequence, timestamp) in [(30_000, 900_000_000), (600, 100 * 160), (0, 0)] {
        let before = (0..100).map(|index| (speech(index).0, rtp_packet(SSRC, PCMU, index, index * 160)));
        let pause = if sequence == 0 { 4000.0 } else { 0.0 };
        let after = (0..100).map(|index| {
            (speech(100 + index).0 + pause, rtp_packet(SSRC, PCMU, sequence + index, timestamp + index * 160))
        });
        assert_flawless(&capture_of(before.chain(after)).report(), 200);
    }
}

#[test]
fn an_outage_is_loss_however_long() {
    let report = capture_of((0..100).chain(4100..4200).map(speech)).report();
    assert_counts(&report, [4200, 4000, 0, 0]);
}

#[test]
fn one_damaged_header_is_neither_loss_nor_a_stream() {
    let strays = [(505.0, rtp_packet(SSRC, PCMU, 9000, 0)), (605.0, rtp_packet(99, PCMU, 1, 0))];
    assert_flawless(&capture_of((0..100).map(speech).chain(strays)).report(), 100);
}

/// Three packets for each of 100 pictures, whose timestamps `order` gives in frames of 40 ms.
fn video(order: fn(u32) -> u32) -> impl Iterator<Item = Timed> {
    (0..300)
        .map(move |index| (f64::from(index / 3) * 40.0, rtp_packet(7, 96, index, order(index / 3) * 3600)))
}

#[test]
fn the_packets_of_a_picture_share_a_timestamp() {
    assert_flawless(&capture_of(video(|frame| frame)).report(), 300);
}

#[test]
fn jitter_is_unknown_where_timestamps_do_not_tell_when_packets_were_sent() {
    let with_b_frames = capture_of(video(|frame| frame ^ 1));
    let odd_clock =
        capture_of((0..300).map(|index| (speech(index).0, rtp_packet(SSRC, DYNAMIC, index, index * 240))));
    for report in [with_b_frames.report(), odd_clock.report()] {
        assert_counts(&report, [300, 0, 0, 0]);
        assert_eq!(figures(&report).get("jitter_ms"), Some(&Value::Null));
    }
}

#[test]
fn streams_share_a_port_with_stun_and_dtls_and_pass_through_a_relay() {
    let stun = [&[0, 1, 0, 0, 0x21, 0x12, 0xa4, 0x42][..], &[9; 12]].concat();
    let dtls = [&[22, 0xfe, 0xfd, 0, 0, 0, 0, 0, 0, 0, 1, 0, 4][..], &[1; 4]].concat();
    let others = [(0.0, stun.clone()), (1.0, dtls.clone()), (31.0, stun), (51.0, dtls)];
    let sound = (0..200).filter(|&index| index != 50).map(speech);
    let pictures = video(|frame| frame).enumerate().filter(|(index, _)| !(90..92).contains(index));
    let media = sound.chain(pictures.map(|(_, packet)| packet)).map(|(time, packet)| (time + 2.0, packet));
    let direct: Vec<_> = media.chain(others).collect();
    let relay = |(time, packet): Timed| (time, [&[0x40, 0, 0, packet.len() as u8], &packet[..]].concat());

    for capture in [capture_of(direct.clone()), capture_of(direct.into_iter().map(relay))] {
        let report = capture.report();
        assert_counts(&report, [500, 3, 0, 0]);
        let streams = &figures(&report)["delivery"]["streams"];
        assert_eq!(rows_of(streams, "ssrc clock_rate_hz lost"), json!([[SSRC, 8000, 1], [7, 90_000, 2]]));
    }
}

#[test]
fn jitter_follows_rfc_3550_and_is_a_warning_when_buffers_cannot_absorb_it() {
    // Every other packet is held back, so each differs from the one before by that much.
    let uneven = |held_ms: f64| {
        let packet = |index: u32| {
            (
                f64::from(index) * 60.0 + f64::from(index % 2) * held_ms,
                rtp_packet(SSRC, PCMU, index, index * 480),
            )
        };
        capture_of((0..300).map(packet)).report()
    };
    let bad = uneven(50.0);
    assert!((number(&figures(&bad)["delivery"]["jitter_last_ms"]) - 50.0).abs() < 0.01);
    assert_eq!(values_of(finding(&bad, "jitter"), "severity blame"), json!(["warning", "unknown"]));
    assert_eq!(finding(&uneven(15.0), "jitter")["severity"], "note");
    assert_eq!(uneven(5.0)["findings"], json!([]));
}

#[test]
fn stalls_are_found_although_the_mean_jitter_is_low() {
    let held = |index: u32| {
        let (time, packet) = speech(index);
        (
            if (200..210).contains(&(index % 500)) {
                f64::from(index - index % 10 + 10) * 20.0
            } else {
                time
            },
            packet,
        )
    };
    let report = capture_of((0..1500).map(held)).report();
    assert!(jitter_ms(&report) < 2.0);
    let jitter = finding(&report, "jitter");
    assert_eq!(jitter["severity"], "warning");
    assert_eq!(values_of(&jitter["figures"], "stalls longest_stall_ms"), json!([3, 200.0]));
}

#[test]
fn gaps_are_not_blamed_on_the_network_if_the_capture_dropped_as_many() {
    const INTERFACE_STATISTICS: u32 = 5;
    const ISB_IFDROP: u16 = 5;
    let with_drops = |drops: u64| {
        let body =
            [LITTLE_ENDIAN.words(&[0, 0, 0]), LITTLE_ENDIAN.options(&[(ISB_IFDROP, &drops.to_le_bytes())])];
        let file =
            [lossy_call().pcapng(), LITTLE_ENDIAN.block(INTERFACE_STATISTICS, &body.concat())].concat();
        values_of(finding(&json_of(&words("analyze - --json"), &file), "packet_loss"), "severity blame")
    };
    assert_eq!(with_drops(10), json!(["note", "unknown"]));
    assert_eq!(with_drops(1), json!(["warning", "path"]));
}

#[test]
fn gaps_in_what_the_capturing_host_sends_are_not_the_networks() {
    let blame = |packet_type: u8| {
        let mut capture = TestCapture::new(LinkNumber::LINUX_SLL);
        for frame in lossy_call().frames {
            let cooked = [0, packet_type, 0, 1, 0, 6, 2, 0, 0, 0, 0, 1, 0, 0, 8, 0];
            capture.add(frame.time_ms, [&cooked, &frame.bytes[..]].concat());
        }
        finding(&capture.report(), "packet_loss")["blame"].clone()
    };
    let [incoming, outgoing] = [0, 4];
    assert_eq!([blame(incoming), blame(outgoing)], ["path", "unknown"]);
}

#[test]
fn a_declared_port_shows_its_first_packet_too() {
    let capture = capture_of((0..6).map(speech));
    assert_eq!(capture.frames_matching("rtp"), [4, 5, 6]);
    let flags =
        "packets - -c 1 -d udp.port==5004,rtp -T fields -e rtp.seq -e rtp.ssrc -e rtp.p_type -e rtp.marker";
    assert_eq!(capture.run(&words(flags)), "65500\t0x12345678\t0\t0\n");
}

#[test]
fn a_declared_port_is_measured_even_if_no_two_numbers_follow_each_other() {
    let capture = capture_of((0..=100).step_by(2).map(speech));
    let json = capture.run(&crate::run::words("analyze - --json -d udp.port==5004,rtp"));
    assert_counts(&serde_json::from_str(&json).unwrap(), [101, 50, 0, 0]);
}
