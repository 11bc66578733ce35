//! NTP's requests paired with their answers, and its other modes.

use serde_json::json;

use super::*;
use crate::run::words;

const CLIENT: &str = "192.0.2.1:40000";
const SERVER: &str = "198.51.100.2:123";
/// The start of every test capture, in seconds since 1900.
const START: u64 = 1_700_000_000 + 2_208_988_800;

/// A request whose transmit time is only a `nonce`, as chrony's are.
fn request(nonce: u64) -> Vec<u8> {
    udp_packet(CLIENT, SERVER, &[&[0x23][..], &[0; 39], &nonce.to_be_bytes()].concat())
}

/// An answer from a server whose clock showed the two times, in 1024ths of a second since the capture's start.
fn answer(nonce: u64, stratum: u8, reference: &[u8; 4], [received, transmitted]: [i64; 2]) -> Vec<u8> {
    let time = |ticks: i64| (START << 32).wrapping_add_signed(ticks << 22).to_be_bytes();
    let parts: [&[u8]; 7] = [
        &[0x24, stratum],
        &[0; 10],
        reference,
        &[0; 8],
        &nonce.to_be_bytes(),
        &time(received),
        &time(transmitted),
    ];
    udp_packet(SERVER, CLIENT, &parts.concat())
}

#[test]
fn delay_and_offset_come_from_the_captures_clock_and_the_servers() {
    // The path takes 125 ms each way. The server holds the request for 250 ms, and its clock is 2 s behind.
    let mut capture = TestCapture::raw_ip();
    capture.add(0.0, request(7)).add(100.0, request(8));
    capture.add(500.0, answer(7, 2, b"\x0a\0\0\x01", [128 - 2048, 384 - 2048]));
    let keys = "outcome stratum latency_ms delay_ms offset_ms frames";
    let expected =
        json!([["ok", 2, 500.0, 250.0, -2000.0, [1, 3]], ["unknown", null, null, null, null, [2]]]);
    assert_eq!(rows_of(&capture.report()["ntp"], keys), expected);
    assert_eq!(
        capture.fields("ntp", &["ntp.flags.mode", "ntp.response_in", "ntp.request_in"]),
        ["3 3", "3", "4  1"]
    );
    assert_contains(&capture.run(&["analyze", "-"]), &["250 ms", "-2.00 s"]);
    assert_contains(&capture.run(&words("analyze - --table ntp")), &["offset_ms", "-2000"]);
    assert_contains(
        finding(&capture.report(), "clock_offset")["text"].as_str().unwrap(),
        &["2.00 s ahead of"],
    );

    // Another answer agrees with the capture's clock.
    capture.add(600.0, answer(8, 2, b"\x0a\0\0\x01", [350, 350]));
    assert_eq!(capture.report()["findings"], json!([]));
}

#[test]
fn a_kiss_of_death_gives_its_code_and_no_offset() {
    let mut capture = TestCapture::raw_ip();
    capture.add(0.0, request(7)).add(20.0, answer(7, 0, b"RATE", [10, 10]));
    let report = capture.report();
    assert_eq!(rows_of(&report["ntp"], "outcome kiss_code offset_ms"), json!([["rejected", "RATE", null]]));
    assert_eq!(values_of(finding(&report, "ntp_failure"), "severity blame"), json!(["note", "client"]));
    assert_contains(&capture.run(&["packets", "-"]), &["server, kiss-of-death RATE"]);
}

#[test]
fn unanswered_requests_are_an_error_only_for_a_client_that_never_gets_the_time() {
    let mut capture = TestCapture::raw_ip();
    for nonce in 1..=5 {
        capture.add(nonce as f64 * 2000.0, request(nonce));
    }
    assert_eq!(values_of(finding(&capture.report(), "ntp_failure"), "severity count"), json!(["error", 4]));
    capture.add(10_020.0, answer(5, 2, b"\x0a\0\0\x01", [10_250, 10_250]));
    assert_eq!(finding(&capture.report(), "ntp_failure")["severity"], "note");
}

#[test]
fn the_control_and_private_modes_have_no_stratum_and_are_no_requests_for_the_time() {
    let control = udp_packet(CLIENT, SERVER, &[0x16, 2, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0]);
    let private = udp_packet(CLIENT, SERVER, &[&[0x17, 0, 3, 42][..], &[0; 44]].concat());
    let capture = TestCapture::of_packets([control, private]);
    let fields = ["ntp.flags.mode", "ntp.ctrl.flags2.opcode", "ntp.priv.reqcode", "ntp.stratum"];
    assert_eq!(capture.fields("ntp", &fields), ["6 2", "7  42"]);
    assert_eq!(capture.report()["ntp"], json!([]));
}
