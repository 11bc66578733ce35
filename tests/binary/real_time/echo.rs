//! `wirelab echo` in captures that lack the tally, or some packets.

use serde_json::json;

use super::*;

const PROBE: u8 = 0;
const ECHO: u8 = 1;

/// A run of 100 probes, with those probes and echoes that the two functions keep.
fn run(has_probe: fn(u32) -> bool, has_echo: fn(u32) -> bool) -> TestCapture {
    let messages = |kind: u8, delay_ms: f64, is_kept: fn(u32) -> bool| {
        (0..100).filter(move |&number| is_kept(number)).map(move |number: u32| {
            let header = [&b"WLE1"[..], &[0, kind, 0, 16], &SSRC.to_be_bytes(), &number.to_be_bytes()];
            (f64::from(number) * 20.0 + delay_ms, header.concat())
        })
    };
    let probes = capture_of(messages(PROBE, 0.0, has_probe));
    TestCapture::merged(&[&probes, &between(RECEIVER, SENDER, messages(ECHO, 50.0, has_echo))])
}

#[test]
fn without_the_tally_the_direction_of_a_loss_is_unknown() {
    let report = run(|_| true, |number| number % 20 != 5).report();
    let flow = &report["flows"][0];
    assert_eq!(flow["client_to_server"]["delivery"]["lost_either_way"], 5);
    assert!(
        flow["client_to_server"]["lost_segments"].is_null()
            && flow["server_to_client"]["lost_segments"].is_null()
    );
    assert_eq!(rows_of(&report["findings"], "kind severity count"), json!([["packet_loss", "warning", 1]]));
}

#[test]
fn echoes_that_are_on_their_way_when_the_capture_ends_are_not_lost() {
    let capture = run(|_| true, |number| number < 97);
    assert_eq!(values_of(&capture.report(), "verdict findings"), json!(["healthy", []]));
    assert_eq!(
        capture.fields("wlecho.seq == 0 && wlecho.time", &["wlecho.response_to", "wlecho.time"]),
        ["1 0.050000000"]
    );
}

#[test]
fn a_probe_whose_echo_is_there_was_missed_by_the_capture() {
    let report = run(|number| number % 20 != 5, |_| true).report();
    assert_eq!(counts(&report["flows"][0]["client_to_server"]), [100, 0, 0, 0].map(Some));
    assert_eq!(column(&report["findings"], "kind"), json!(["capture_gap"]));
}

#[test]
fn probes_alone_prove_neither_loss_nor_health() {
    let report = run(|_| true, |_| false).report();
    assert_eq!(report["verdict"], "unknown");
    assert_eq!(figures(&report)["lost_segments"], Value::Null);
}
