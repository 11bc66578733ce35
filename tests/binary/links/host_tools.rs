//! NFLOG, PKTAP, and pktmon's Wi-Fi frames.

use super::*;
use crate::run::run_wirelab;

/// The netfilter hooks that a client's packet passes: output and postrouting, or prerouting and input.
fn hooks_of(packet: &[u8]) -> [u8; 2] {
    if sender_of(packet) == Client { [3, 4] } else { [0, 1] }
}

fn logged_at_two_hooks(tcp: &TcpBuilder, order: fn(u16) -> [u8; 2]) -> TestCapture {
    tcp.capture.wrapped(LinkNumber::NFLOG, |packet| {
        hooks_of(packet).map(|hook| nflog_frame(order, hook, packet)).into()
    })
}

#[test]
fn a_packet_logged_at_two_hooks_is_a_copy_and_a_resend_is_still_one() {
    for ends in [IPV4_ENDS, IPV6_ENDS] {
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            let mut tcp = download(ends);
            assert_downloaded(&logged_at_two_hooks(&tcp, order).report(), 0);
            tcp.wait_ms(250.0).send_at(Server, 1001, &FULL_SEGMENT);
            assert_downloaded(&logged_at_two_hooks(&tcp, order).report(), 1);
        }
    }
}

#[test]
fn nflog_has_the_same_fields_in_either_byte_order_and_is_saved_in_the_files_own() {
    let little = logged_at_two_hooks(&download(IPV4_ENDS), u16::to_le_bytes);
    let big = logged_at_two_hooks(&download(IPV4_ENDS), u16::to_be_bytes);
    for capture in [&little, &big] {
        let fields =
            ["nflog.res_id", "nflog.hook", "nflog.prefix", "nflog.uid", "nflog.tlv_type", "frame.copy_of"];
        assert_eq!(
            capture.fields("frame.number <= 2", &fields),
            ["5 3 web:  1000 1,10,11,9", "5 4 web:  1000 1,10,11,9 1"]
        );
        let saved = run_wirelab(&["packets", "-", "-w", "-", "-F", "pcap"], &capture.pcapng()).stdout;
        assert_eq!(saved, little.pcap());
    }
}

#[test]
fn a_rule_that_logs_only_the_start_of_each_packet_is_a_snap_length() {
    let log_start = |packet: &[u8]| vec![nflog_frame(u16::to_le_bytes, 1, &packet[..packet.len().min(121)])];
    let capture = download(IPV6_ENDS).capture.wrapped(LinkNumber::NFLOG, log_start);
    assert_eq!(
        capture.fields("frame.number == 6", &["tcp.len", "tcp.payload"]),
        [format!("1000 {}", "78".repeat(61))]
    );
    assert_eq!(column(&capture.report()["findings"], "kind"), json!(["snap_length"]));
}

#[test]
fn a_delay_that_a_late_log_could_explain_is_not_blamed_on_the_server() {
    let mut tcp = TcpBuilder::between(IPV4_ENDS[0], IPV4_ENDS[1]);
    tcp.handshake().send(Client, "GET / HTTP/1.1\r\n\r\n").wait_ms(1000.0);
    tcp.send(Server, "HTTP/1.1 204 No Content\r\n\r\n").ack(Client);
    let report_with_lag = |lag_ms: i64| {
        let mut capture =
            tcp.capture.wrapped(LinkNumber::NFLOG, |packet| vec![nflog_frame(u16::to_le_bytes, 1, packet)]);
        let response = &mut capture.frames[4];
        let micros = response.unix_nanos() / 1000 - lag_ms * 1000;
        let attribute =
            [&[20, 0, 3, 0][..], &(micros / 1_000_000).to_be_bytes(), &(micros % 1_000_000).to_be_bytes()];
        response.bytes.splice(4..4, attribute.concat());
        response.wire_len = response.bytes.len();
        capture.report()
    };
    assert_eq!(
        rows_of(&report_with_lag(1)["findings"], "kind severity"),
        json!([["slow_server", "warning"]])
    );
    assert_eq!(
        rows_of(&report_with_lag(950)["findings"], "kind severity"),
        json!([["late_timestamps", "warning"], ["slow_server", "note"]])
    );
}

#[test]
fn pktap_names_the_process_in_fields_in_the_summary_and_on_the_flow() {
    // The kernel names no process for the server's packets.
    let capture = download(IPV4_ENDS).capture.wrapped(LinkNumber::PKTAP, |packet| {
        let is_outgoing = sender_of(packet) == Client;
        let header = pktap_header(1, "en0", is_outgoing, if is_outgoing { "cu\x1brl" } else { "" });
        vec![[header, ethernet_frame(&[ETHERTYPE_IPV4, packet])].concat()]
    });
    let fields = capture.fields("tcp.flags.syn == 1", &["pktap.ifname", "pktap.direction", "pktap.pid"]);
    assert_eq!(fields, ["en0 2 4242", "en0 1 4294967295"]);
    assert_eq!(capture.frames_matching("pktap.cmdname contains \"rl\""), [1, 3, 4, 9]);
    let report = capture.report();
    assert_downloaded(&report, 0);
    assert_eq!(report["flows"][0]["process"], json!({"pid": 4242, "name": "cu\x1brl", "container": null}));
    assert_eq!(capture.frames_matching("process and process.pid == 4242"), [1, 3, 4, 9]);
    for command in [&["packets", "-"][..], &["analyze", "-", "--flow", "0"], &["explain", "-", "1"]] {
        let text = capture.run(command);
        assert_contains(&with_single_spaces(&text), &["rl, pid 4242"]);
        assert_lacks(&text, &["\x1b", "pid 4294967295"]);
    }
}

#[test]
fn the_second_version_of_pktap_is_read() {
    let mut header = vec![0; 40];
    [header[0], header[3], header[4], header[6], header[28], header[36], header[38]] =
        [52, 40, 44, 12, 77, 1, 8];
    header.extend(b"en1\0Safari\0\0");
    let capture =
        download(IPV6_ENDS).capture.wrapped(LinkNumber::PKTAP, |packet| vec![[&header, packet].concat()]);
    let fields = ["pktap.ifname", "pktap.cmdname", "pktap.pid", "pktap.direction", "http.request.uri"];
    assert_eq!(capture.fields("http.request", &fields), ["en1 Safari 77 1 /"]);
}

#[test]
fn a_packet_on_two_of_a_macs_interfaces_is_a_copy_however_late() {
    let on =
        |interface| move |packet: &[u8]| vec![[&pktap_header(12, interface, true, "vm"), packet].concat()];
    let first = download(IPV4_ENDS).capture.wrapped(LinkNumber::PKTAP, on("bridge100"));
    let mut second = download(IPV4_ENDS).capture.wrapped(LinkNumber::PKTAP, on("en0"));
    second.frames.iter_mut().for_each(|frame| frame.time_ms += 10.0);
    assert_downloaded(&TestCapture::merged(&[&first, &second]).report(), 0);
}

#[test]
fn other_frames_of_the_private_link_type_are_not_taken_for_pktap() {
    let mut capture = TestCapture::new(LinkNumber::USER2);
    capture.add(0.0, vec![b'x'; 200]);
    assert_eq!(capture.fields("frame", &["_ws.col.Protocol"]), ["Link type 149"]);
}

#[test]
fn a_frame_that_pktmon_logs_as_wifi_and_as_ethernet_counts_once() {
    for ends in [IPV4_ENDS, IPV6_ENDS] {
        let capture = download(ends).capture.wrapped(LinkNumber::ETHERNET, |packet| {
            let from = sender_of(packet);
            let ethernet = ethernet_frame(&[ether_type_of(packet), packet]);
            // Windows decrypts what it receives, and leaves the flag set.
            let wifi = wlan_data(from, if from == Server { PROTECTED } else { 0 }, &with_snap(packet));
            let mut components = vec![ethernet.clone(), ethernet, wifi.clone(), wifi];
            if from == Server {
                components.reverse();
            }
            components
        });
        let report = capture.report();
        assert_downloaded(&report, 0);
        assert_eq!(report["flows"][0]["client_to_server"]["packets"], 4);
        assert_eq!(column(&report["findings"], "kind"), json!(["capture_duplicates"]));
    }
}

#[test]
fn datagrams_without_ip_ids_count_once_in_pktmons_capture() {
    let mut datagrams = TestCapture::raw_ip();
    // The last is the same as the one before, and was really sent again.
    for (time_ms, text) in [(0.0, "one"), (0.1, "two"), (20.0, "two")] {
        datagrams.add(time_ms, udp_packet("198.51.100.2:9000", "192.0.2.1:4000", text.as_bytes()));
    }
    let capture = datagrams.wrapped(LinkNumber::ETHERNET, |packet| {
        let wifi = wlan_data(Server, 0, &with_snap(packet));
        let ethernet = ethernet_frame(&[ETHERTYPE_IPV4, packet]);
        vec![wifi.clone(), wifi, ethernet.clone(), ethernet]
    });
    assert_eq!(capture.frames_matching("!frame.copy_of"), [1, 5, 9]);
}

#[test]
fn ethernet_whose_addresses_spell_a_wifi_header_stays_ethernet() {
    // VirtualBox's cards start with the byte of a data frame, and this source address has SNAP's bytes where 802.11 would.
    let tcp = download(["[2001:aaaa:300:0:86dd:6000::1]:50000", IPV6_ENDS[1]]);
    let capture = tcp.capture.wrapped(LinkNumber::ETHERNET, |packet| {
        vec![[b"\x08\x00\x27\0\0\x02\x08\x00\x27\0\0\x01\x86\xdd", packet].concat()]
    });
    assert_eq!(&capture.frames[0].bytes[24..32], b"\xaa\xaa\x03\0\0\0\x86\xdd");
    assert!(capture.frames_matching("wlan").is_empty());
    assert_downloaded(&capture.report(), 0);
}
