//! Stations that join a network, or fail to.

use super::*;

const OTHER_ACCESS_POINT: Mac = [2, 0, 0, 0, 0, 0xa2];
// Authentication algorithms.
const OPEN: u16 = 0;
const SHARED_KEY: u16 = 1;
const SAE: u16 = 3;
const EAP_PEAP: u8 = 25;
const EAP_EXPANDED: u8 = 254;

/// A capture in monitor mode. The station is the client, and the access point the server.
struct Air {
    capture: TestCapture,
    now_ms: f64,
    access_point: Mac,
}

impl Air {
    fn new() -> Air {
        let mut air =
            Air { capture: TestCapture::new(LinkNumber::RADIOTAP), now_ms: 0.0, access_point: ACCESS_POINT };
        air.beacon("Cafe");
        air
    }

    fn wait_ms(&mut self, millis: f64) -> &mut Air {
        self.now_ms += millis;
        self
    }

    fn frame(&mut self, kind: u8, flags: u8, from: Peer, body: &[u8]) -> &mut Air {
        let ends = [STATION, self.access_point];
        let frame = wlan_frame(kind, flags, [ends[from.other()], ends[from], self.access_point], body);
        self.capture.add(self.now_ms, with_radiotap(0, &frame));
        self.wait_ms(2.0)
    }

    fn beacon(&mut self, ssid: &str) -> &mut Air {
        self.frame(0x80, 0, Server, &[&[0; 13], &[ssid.len() as u8][..], ssid.as_bytes()].concat())
    }

    fn turn_to_other_access_point(&mut self, ssid: &str) -> &mut Air {
        self.access_point = OTHER_ACCESS_POINT;
        self.beacon(ssid)
    }

    fn authentication(&mut self, from: Peer, algorithm: u16, step: u16, status: u16) -> &mut Air {
        self.frame(0xb0, 0, from, [algorithm, step, status].map(u16::to_le_bytes).as_flattened())
    }

    fn authenticate(&mut self) -> &mut Air {
        self.authentication(Client, OPEN, 1, 0).authentication(Server, OPEN, 2, 0)
    }

    fn associate(&mut self, status: u16) -> &mut Air {
        self.frame(0x00, 0, Client, &[0; 4]);
        self.frame(0x10, 0, Server, [1, status, 1].map(u16::to_le_bytes).as_flattened())
    }

    fn data(&mut self, from: Peer, flags: u8, body: &[u8]) -> &mut Air {
        self.frame(0x08, flags | if from == Client { 0x01 } else { 0x02 }, from, body)
    }

    fn keys(&mut self, numbers: &[u8]) -> &mut Air {
        for &number in numbers {
            self.data(if number % 2 == 1 { Server } else { Client }, 0, &key_message(number));
        }
        self
    }

    fn login_that_fails(&mut self, method: u8) -> &mut Air {
        self.data(Server, 0, &eapol_packet(0, &[1, 1, 0, 5, method]));
        self.data(Client, 0, &eapol_packet(0, &[2, 1, 0, 5, method]));
        self.data(Server, 0, &eapol_packet(0, &[4, 1, 0, 4])).deauthenticate(Server, 23)
    }

    fn deauthenticate(&mut self, from: Peer, reason: u16) -> &mut Air {
        self.frame(0xc0, 0, from, &reason.to_le_bytes())
    }

    fn reach_handshake(&mut self) -> &mut Air {
        self.authenticate().associate(0)
    }

    fn join(&mut self) -> &mut Air {
        self.reach_handshake().keys(&[1, 2, 3, 4])
    }

    /// The only finding, which must be a failure with this `blame`, and have `words` in its sentence.
    #[track_caller]
    fn assert_fails(&self, blame: &str, words: &[&str]) -> Value {
        let report = self.capture.report();
        assert_eq!(report["verdict"], "failing");
        assert_eq!(rows_of(&report["findings"], "kind blame"), json!([["wifi_failure", blame]]));
        assert_contains(report["findings"][0]["text"].as_str().unwrap(), words);
        report["findings"][0].clone()
    }

    #[track_caller]
    fn assert_no_failure(&self, verdict: &str) {
        let report = self.capture.report();
        assert!(!has_finding(&report, "wifi_failure"), "{}", report["findings"]);
        assert_eq!(report["verdict"], verdict);
    }
}

#[test]
fn a_station_that_joins_and_leaves_is_healthy() {
    for (from, reason) in [(Client, 3), (Client, 8), (Server, 1), (Server, 2), (Server, 4), (Server, 7)] {
        Air::new().join().deauthenticate(from, reason).assert_no_failure("healthy");
    }
}

#[test]
fn a_refusal_is_a_failure_with_its_status_in_words() {
    let mut air = Air::new();
    air.authentication(Client, SHARED_KEY, 1, 0).authentication(Server, SHARED_KEY, 2, 0);
    air.frame(0xb0, PROTECTED, Client, b"ciphertext").authentication(Server, SHARED_KEY, 4, 15);
    air.assert_fails(
        "client",
        &["02:00:00:00:00:a1 (\"Cafe\")", "status 15 (Challenge failed)", "wrong passphrase or key"],
    );

    let mut air = Air::new();
    air.authenticate().associate(17).wait_ms(500.0).authenticate().associate(17);
    let finding =
        air.assert_fails("server", &["refused to associate", "No room for more stations", "2 times"]);
    assert_eq!(values_of(&finding, "frames figures"), json!([[4, 5, 8, 9], {"status": 17, "tries": 2}]));
}

#[test]
fn a_handshake_that_stops_after_message_2_is_a_wrong_passphrase() {
    let words = ["no further than message 2", "wrong passphrase"];
    let finding = Air::new()
        .reach_handshake()
        .keys(&[1, 2])
        .wait_ms(1000.0)
        .keys(&[1, 2])
        .assert_fails("client", &words);
    assert_eq!(finding["frames"], json!([6, 7, 8, 9]));
    for reason in [2, 15] {
        Air::new()
            .keys(&[1, 2])
            .wait_ms(3000.0)
            .deauthenticate(Server, reason)
            .assert_fails("client", &words);
    }
}

#[test]
fn a_stations_own_capture_shows_a_wrong_passphrase_too() {
    let capture_of = |numbers: &[u8]| {
        let mut capture = TestCapture::new(LinkNumber::ETHERNET);
        for (index, &number) in numbers.iter().enumerate() {
            let addresses = if number % 2 == 1 { [STATION, ACCESS_POINT] } else { [ACCESS_POINT, STATION] };
            capture.add(index as f64 * 100.0, [addresses.as_flattened(), &key_message(number)[6..]].concat());
        }
        capture
    };
    assert_eq!(capture_of(&[1, 2, 1, 2, 1, 2]).report()["verdict"], "failing");
    assert_eq!(capture_of(&[1, 2, 1, 2, 3, 4]).report()["verdict"], "healthy");
}

#[test]
fn frames_that_the_capture_missed_are_no_failure() {
    // The capture ends, or a filter kept only what a password cracker needs.
    Air::new().reach_handshake().keys(&[1, 2]).assert_no_failure("unknown");
    Air::new().keys(&[1, 2]).wait_ms(60_000.0).keys(&[1, 2]).assert_no_failure("unknown");
    Air::new().reach_handshake().keys(&[1, 2]).deauthenticate(Client, 3).assert_no_failure("healthy");
    Air::new().keys(&[1, 2, 3]).deauthenticate(Server, 2).assert_no_failure("healthy");
    // Only the station's frames were heard.
    let mut air = Air::new();
    for _ in 0..3 {
        air.authentication(Client, OPEN, 1, 0).frame(0x00, 0, Client, &[0; 4]).keys(&[2, 4]).wait_ms(1000.0);
    }
    air.assert_no_failure("healthy");
    // The handshake must have ended, because the station has its key.
    let mut air = Air::new();
    air.keys(&[1, 2]).wait_ms(1000.0).keys(&[1, 2]).data(Client, PROTECTED, b"ciphertext");
    air.deauthenticate(Server, 2).assert_no_failure("healthy");
}

#[test]
fn the_radios_retries_are_not_further_tries() {
    let mut air = Air::new();
    air.keys(&[1, 2]);
    for _ in 0..6 {
        air.wait_ms(60.0).data(Client, RETRY, &key_message(2));
    }
    air.assert_no_failure("unknown");
}

#[test]
fn requests_that_are_repeated_in_vain_are_a_failure_of_unknown_cause() {
    let mut air = Air::new();
    air.authentication(Client, OPEN, 1, 0).wait_ms(200.0).authentication(Client, OPEN, 1, 0).wait_ms(200.0);
    air.assert_no_failure("unknown");
    air.authentication(Client, OPEN, 1, 0).assert_fails("unknown", &["asked to authenticate", "no answer"]);
    air.wait_ms(200.0).join().assert_no_failure("healthy");

    let mut air = Air::new();
    air.reach_handshake().keys(&[1]).wait_ms(1000.0).deauthenticate(Server, 15);
    air.assert_fails("unknown", &["no further than message 1", "reason 15"]);
}

#[test]
fn the_routine_statuses_of_wpa3_are_no_refusals() {
    let mut air = Air::new();
    air.authentication(Client, SAE, 1, 126).authentication(Server, SAE, 1, 76).assert_no_failure("healthy");
    air.authentication(Client, SAE, 1, 126).authentication(Server, SAE, 1, 77).assert_no_failure("unknown");
    air.authentication(Client, SAE, 1, 126).authentication(Server, SAE, 1, 126);
    air.authentication(Client, SAE, 2, 0).authentication(Server, SAE, 2, 0).associate(0).keys(&[1, 2, 3, 4]);
    air.assert_no_failure("healthy");
}

#[test]
fn wpa3_finds_a_wrong_passphrase_before_the_handshake() {
    let commit = || {
        let mut air = Air::new();
        air.authentication(Client, SAE, 1, 0)
            .authentication(Server, SAE, 1, 0)
            .authentication(Client, SAE, 2, 0);
        air
    };
    commit().authentication(Server, SAE, 2, 1).assert_fails("client", &["wrong passphrase"]);

    let mut air = commit();
    air.authentication(Server, SAE, 2, 0).associate(0).keys(&[1, 2]).deauthenticate(Server, 15);
    assert_lacks(air.assert_fails("unknown", &["message 2"])["text"].as_str().unwrap(), &["passphrase"]);
}

#[test]
fn a_refusal_that_a_retry_overcomes_is_routine() {
    Air::new().authenticate().associate(30).wait_ms(1024.0).associate(0).assert_no_failure("healthy");
    Air::new()
        .authenticate()
        .associate(17)
        .turn_to_other_access_point("Cafe")
        .join()
        .assert_no_failure("healthy");
    // The capture ends before the station may try again.
    Air::new().authenticate().associate(30).assert_no_failure("unknown");
    Air::new()
        .authenticate()
        .associate(30)
        .wait_ms(20_000.0)
        .beacon("Cafe")
        .assert_fails("server", &["status 30"]);
}

#[test]
fn joining_another_network_does_not_make_up_for_a_failure() {
    let mut air = Air::new();
    air.authenticate().associate(17).turn_to_other_access_point("Library").join();
    air.assert_fails("server", &["\"Cafe\""]);
}

#[test]
fn a_passphrase_that_is_corrected_has_cost_time() {
    let mut air = Air::new();
    air.reach_handshake().keys(&[1, 2]).deauthenticate(Server, 15).wait_ms(8000.0).join();
    let report = air.capture.report();
    assert_eq!(report["verdict"], "slow");
    assert_eq!(report["findings"][0]["figures"], json!({"reason": 15, "wait_ms": 8018.0}));
}

#[test]
fn a_login_that_is_rejected_fails_and_protected_setup_does_not() {
    Air::new().reach_handshake().login_that_fails(EAP_PEAP).assert_fails("unknown", &["802.1X login"]);
    Air::new().reach_handshake().login_that_fails(EAP_EXPANDED).assert_no_failure("healthy");
}

#[test]
fn a_station_that_is_dropped_for_a_fault_has_failed_though_queued_data_follows() {
    let mut air = Air::new();
    air.join().wait_ms(5000.0).deauthenticate(Server, 16).data(Server, PROTECTED, b"ciphertext");
    air.assert_fails("unknown", &["ended its connection", "Group key handshake timed out"]);
}

#[test]
fn damaged_and_encrypted_frames_are_no_failures() {
    let mut air = Air::new();
    air.join().frame(0xc0, PROTECTED, Server, b"\x0f\0\0\x20\0\0\0\0").authenticate();
    // A changed bit makes the status of the last frame 8.
    air.capture.frames.last_mut().unwrap().bytes[43] ^= 0x08;
    assert_eq!(air.capture.frames_matching("wlan.fixed.status_code == 8 && wlan.fcs.status == 0"), [12]);
    air.assert_no_failure("unknown");
}
