//! The fields and summary lines of 802.11, and what monitor mode does to a capture.

use super::*;

const BEACON_BODY: &[u8] = b"\x01\0\0\0\0\0\0\0\x64\0\x11\0\0\x04Cafe\x01\x03\x82\x8b\x6c\x03\x01\x06\
    \x30\x14\x01\0\0\x0f\xac\x04\x01\0\0\x0f\xac\x04\x01\0\0\x0f\xac\x02\0\0";

fn beacon() -> Vec<u8> {
    wlan_frame(0x80, 0, [BROADCAST, ACCESS_POINT, ACCESS_POINT], BEACON_BODY)
}

fn on_air(frames: impl IntoIterator<Item = Vec<u8>>) -> TestCapture {
    let capture = TestCapture::of_packets(frames);
    capture.wrapped(LinkNumber::RADIOTAP, |frame| vec![with_radiotap(0, frame)])
}

#[test]
fn a_beacon_gives_its_network_and_its_radio() {
    let capture = on_air([beacon()]);
    let fields = |names: &str| capture.fields("wlan.ssid == \"Cafe\"", &names.split(' ').collect::<Vec<_>>());
    assert_eq!(
        fields("wlan.fc.type_subtype wlan.bssid wlan.seq wlan.fcs.status"),
        ["0x0008 02:00:00:00:00:a1 7 1"]
    );
    assert_eq!(
        fields("wlan.fixed.beacon wlan.supported_rates wlan.ds.current_channel"),
        ["100 0x82,0x8b,0x6c 6"]
    );
    assert_eq!(fields("wlan.fixed.capabilities.privacy wlan.rsn.pcs.type wlan.rsn.akms.type"), ["1 4 2"]);
    assert_eq!(fields("radiotap.datarate radiotap.channel.freq radiotap.dbm_antsignal"), ["5.5 2437 -60"]);
    assert_contains(
        &capture.run(&["packets", "-", "-V"]),
        &["Rate: 5.5 Mbit/s, required", "Rate: 54 Mbit/s\n"],
    );
    // Beacons show nothing of how any traffic fared.
    assert_eq!(values_of(&capture.report(), "verdict findings"), json!(["unknown", []]));
}

#[test]
fn each_kind_of_frame_has_a_summary_line() {
    let to_station = [STATION, ACCESS_POINT, ACCESS_POINT];
    let mut frames = vec![
        beacon(),
        wlan_frame(0x40, 0, [BROADCAST, STATION, BROADCAST], b"\0\0"),
        wlan_frame(0x50, 0, to_station, &[&BEACON_BODY[..12], b"\0\x02\x1b["].concat()),
        wlan_frame(0xb0, RETRY, to_station, b"\x03\0\x01\0\x4c\0"),
        wlan_frame(0x10, 0, to_station, b"\x01\0\x11\0\x01\xc0"),
        wlan_frame(0xc0, 0, to_station, b"\x0f\0"),
        wlan_frame(0xc0, PROTECTED, to_station, b"\x0f\0\0\x20\0\0\0\0ciphertext"),
        [&[0xd4, 0, 0, 0], &STATION[..]].concat(),
        wlan_data(Server, 0, &eapol_packet(0, &[1, 1, 0, 5, 25])),
    ];
    frames.extend([1, 2, 3, 4].map(|number| wlan_data(Server, 0, &key_message(number))));
    let capture = on_air(frames);
    let lines = capture.fields("wlan", &["_ws.col.Info"]);
    assert_lacks(&lines.concat(), &["\x1b"]);
    assert_eq!(
        [&lines[..2], &lines[3..]].concat(),
        [
            "Beacon frame, SN=7, BI=100, SSID=\"Cafe\", Channel=6",
            "Probe Request, SN=7, SSID=Wildcard (any network)",
            "Authentication, SN=7, Retry, SAE step 1, Status=76 (Anti-clogging token required)",
            "Association Response, SN=7, Status=17 (No room for more stations)",
            "Deauthentication, SN=7, Reason=15 (Four-way handshake timed out)",
            "Deauthentication, SN=7, Encrypted, 18 bytes",
            "Acknowledgement",
            "EAP Request, PEAP",
            "Key (Message 1 of 4)",
            "Key (Message 2 of 4)",
            "Key (Message 3 of 4)",
            "Key (Message 4 of 4)",
        ]
    );
    assert_eq!(capture.fields("eapol.type == 3", &["wlan_rsna_eapol.keydes.msgnr"]), ["1", "2", "3", "4"]);
    assert_eq!(capture.frames_matching("wlan.fixed.reason_code"), [6]);
}

#[test]
fn the_addresses_of_a_data_frame_follow_its_direction() {
    let capture = on_air([Client, Server].map(|from| wlan_data(from, PROTECTED, b"ciphertext")));
    assert_eq!(
        capture.fields("wlan.addr == 02:00:00:00:00:fe", &["wlan.sa", "wlan.da", "wlan.bssid"]),
        [
            "02:00:00:00:00:01 02:00:00:00:00:fe 02:00:00:00:00:a1",
            "02:00:00:00:00:fe 02:00:00:00:00:01 02:00:00:00:00:a1"
        ]
    );
}

#[test]
fn a_summary_line_names_the_cards_beyond_the_access_point() {
    let capture = on_air([wlan_data(Server, PROTECTED, b"ciphertext")]);
    let ends = capture.fields("wlan", &["_ws.col.Source", "_ws.col.Destination"]);
    assert_eq!(ends, ["02:00:00:00:00:fe 02:00:00:00:00:01"]);
}

#[test]
fn a_damaged_frame_names_no_network_whether_or_not_the_radio_noticed() {
    let mut capture = TestCapture::new(LinkNumber::RADIOTAP);
    let mut unnoticed = with_radiotap(0, &beacon());
    unnoticed[54] ^= 0x08;
    capture.add(0.0, unnoticed).add(1.0, with_radiotap(BAD_FCS, &beacon()));
    assert!(capture.frames_matching("wlan.ssid").is_empty());
    assert_eq!(capture.fields("wlan", &["_ws.col.Info"]), ["[Bad FCS] Beacon frame, SN=7"; 2]);
}

fn download_on_air(ends: [&str; 2]) -> TestCapture {
    let wrap = |packet: &[u8]| vec![with_radiotap(0, &wlan_data(sender_of(packet), 0, &with_snap(packet)))];
    download(ends).capture.wrapped(LinkNumber::RADIOTAP, wrap)
}

/// The frame as its radio would send it again at `time_ms`.
fn retry_of(frame: &TestFrame, time_ms: f64) -> TestFrame {
    let mut bytes = frame.bytes[15..frame.bytes.len() - 4].to_vec();
    bytes[1] |= RETRY;
    TestFrame { time_ms, bytes: with_radiotap(0, &bytes), ..*frame }
}

#[test]
fn the_radios_retries_are_no_resends() {
    for ends in [IPV4_ENDS, IPV6_ENDS] {
        let first_tries = download_on_air(ends);
        let mut retries = TestCapture::new(LinkNumber::RADIOTAP);
        for delay_ms in [0.3, 12.0] {
            retries
                .frames
                .extend(first_tries.frames.iter().map(|frame| retry_of(frame, frame.time_ms + delay_ms)));
        }
        let report = TestCapture::merged(&[&first_tries, &retries]).report();
        assert_downloaded(&report, 0);
        assert_eq!(column(&report["findings"], "kind"), json!(["capture_duplicates"]));
    }
}

#[test]
fn a_retry_of_a_frame_that_arrived_damaged_is_no_resend() {
    for ends in [IPV4_ENDS, IPV6_ENDS] {
        for delay_ms in [1.0, 60.0] {
            let mut capture = download_on_air(ends);
            let retry = retry_of(&capture.frames[5], capture.frames[5].time_ms + delay_ms);
            capture.frames[5].bytes[200] ^= 1;
            capture.frames[8].time_ms = retry.time_ms + 1.0;
            capture.frames.insert(8, retry);
            assert_eq!(capture.frames_matching("tcp && !frame.flow"), [6]);
            let report = capture.report();
            assert_downloaded(&report, 0);
            assert_eq!(values_of(&report, "verdict findings"), json!(["healthy", []]));
        }
    }
}

#[test]
fn a_resend_that_the_receiver_asked_for_is_one_though_the_radio_retried_it() {
    let mut tcp = TcpBuilder::between(IPV6_ENDS[0], IPV6_ENDS[1]);
    tcp.handshake()
        .send(Server, FULL_SEGMENT)
        .send_uncaptured(Server, FULL_SEGMENT)
        .send(Server, FULL_SEGMENT);
    tcp.with_sack(Client, &[(2001, 3001)]).ack_to(Client, 1001).wait_ms(RTT_MS);
    tcp.send_at(Server, 1001, &FULL_SEGMENT).ack(Client);
    let wrap = |packet: &[u8]| vec![wlan_data(sender_of(packet), RETRY, &with_snap(packet))];
    let capture = tcp.capture.wrapped(LinkNumber::IEEE802_11, wrap);
    assert_eq!(capture.frames_matching("tcp.analysis.retransmission"), [7]);
}
