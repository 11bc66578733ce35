//! `wirelab scrub`, as a user runs it. The tests of each header's fields are in `src/scrub`.

use std::fs;

use serde_json::Value;

use crate::read_back::WrittenCapture;
use crate::run::{SAMPLE, assert_failed, assert_succeeded, json_of, run_wirelab, stderr_text, stdout_of};
use crate::support::encapsulations::encapsulations;
use crate::support::file_parts::*;
use crate::support::links::*;
use crate::support::*;

/// The copy of a capture, and what the command said of it.
#[track_caller]
fn scrub(capture: &[u8]) -> (Vec<u8>, String) {
    let output = run_wirelab(&["scrub", "-", "-w", "-"], capture);
    assert_succeeded(&output);
    let summary = stderr_text(&output);
    (output.stdout, summary)
}

fn report_on(capture: &[u8]) -> Value {
    json_of(&["analyze", "-", "--json"], capture)
}

fn contains(bytes: &[u8], run: &[u8]) -> bool {
    memchr::memmem::find(bytes, run).is_some()
}

fn tcp_figures(report: &Value) -> Vec<Value> {
    let tcp_flows = items(&report["flows"]).iter().filter(|flow| flow["protocol"] == "tcp");
    let keys = "start_s duration_s state handshake_rtt_ms rtt_ms client_to_server server_to_client";
    tcp_flows.map(|flow| values_of(flow, keys)).collect()
}

#[test]
fn rtt_loss_and_limits_come_out_the_same() {
    let original = fs::read(SAMPLE).unwrap();
    let (copy, summary) = scrub(&original);
    let (before, after) = (report_on(&original), report_on(&copy));
    assert!(number(&before["capture"]["lost_segments"]) > 0.0);
    assert_eq!(tcp_figures(&after), tcp_figures(&before));
    let totals = "packets bytes start duration_s lost_segments rtt_ms";
    assert_eq!(values_of(&after["capture"], totals), values_of(&before["capture"], totals));
    assert_lacks(&after.to_string(), &["lab.test", "\"192.0.2."]);
    assert_contains(
        &summary,
        &["Wrote 450 frames to standard output", "446 TCP", "2 MAC and 2 IPv4 addresses"],
    );
}

#[test]
fn each_link_and_tunnel_keeps_its_headers_and_loses_its_addresses_and_payload() {
    let order = LITTLE_ENDIAN;
    let mut capture = order.section(&[]);
    let mut expected = Vec::new();
    for (interface, case) in (0..).zip(encapsulations()) {
        capture.extend(order.interface(case.link.0, 0, &[]));
        capture.extend(order.packet(interface, 1, &case.frame, &[]));
        expected.push(format!("{}:udp", case.protocols));
    }
    let (copy, _) = scrub(&capture);
    let protocols = stdout_of(&["packets", "-", "-T", "fields", "-e", "frame.protocols"], &copy);
    let protocols: Vec<_> = protocols.lines().map(|line| line.trim_end_matches(":dns")).collect();
    assert_eq!(protocols, expected);
    for frame in WrittenCapture::parse(&copy).frames {
        for private in
            [&[192, 0, 2, 1][..], &[192, 0, 2, 8], &STATION, b"example", b"web: ", b"dig\0", b"pdp_ip"]
        {
            assert!(!contains(&frame.bytes, private), "{private:?} is in {:?}", frame.bytes);
        }
    }
}

#[test]
fn the_file_keeps_its_count_of_drops_and_no_name_comment_or_key() {
    let order = LITTLE_ENDIAN;
    let key_log = format!("CLIENT_RANDOM {} {}\n", "ab".repeat(32), "cd".repeat(48));
    let description = 3;
    let name_resolution_block = 4;
    let capture = [
        order.section(&[(OPT_COMMENT, b"private section"), (description, b"private system")]),
        order.interface(LinkNumber::RAW.0, 0, &[(IF_NAME, b"private0"), (description, b"private uplink")]),
        order.block(
            SECRETS_BLOCK,
            &[&order.words(&[0x544c_534b, key_log.len() as u32]), key_log.as_bytes()].concat(),
        ),
        order.block(name_resolution_block, b"\x01\0\x0c\0\xc0\0\x02\x01private\0\0\0\0\0"),
        order.packet(
            0,
            1,
            &udp_packet("192.0.2.1:1", "192.0.2.2:2", b"private"),
            &[(OPT_COMMENT, b"private note")],
        ),
        order.block(
            STATISTICS_BLOCK,
            &[vec![0; 12], order.options(&[(ISB_IFDROP, &9_u64.to_le_bytes())])].concat(),
        ),
    ];
    let (copy, summary) = scrub(&capture.concat());
    assert!(!contains(&copy, b"private") && !contains(&copy, b"CLIENT_RANDOM"));
    let written = WrittenCapture::parse(&copy);
    assert_eq!(
        (written.dropped, written.frames[0].wire_len, written.frames[0].bytes.len()),
        (Some(9), 35, 28)
    );
    assert_contains(&summary, &["1 interface name, 2 comments and the TLS keys"]);

    let as_pcap = run_wirelab(&["scrub", "-", "-w", "-", "-F", "pcap"], &capture.concat());
    assert_contains(&stderr_text(&as_pcap), &["warning: pcap cannot hold"]);
}

#[test]
fn a_rotated_set_shares_one_key_and_each_run_has_a_new_one() {
    let folder = tempfile::tempdir().unwrap();
    let whole = upload_with_rising_rtt();
    let paths = ["1.pcap", "2.pcap"].map(|name| folder.path().join(name).display().to_string());
    fs::write(&paths[0], whole.slice(0..5).pcap()).unwrap();
    fs::write(&paths[1], whole.slice(5..whole.frames.len()).pcap()).unwrap();
    let copy = || run_wirelab(&["scrub", &paths[0], &paths[1], "-w", "-"], b"").stdout;
    assert_eq!(tcp_figures(&report_on(&copy())), tcp_figures(&whole.report()));
    assert!(copy() != copy() || copy() != copy());
}

#[test]
fn a_file_is_replaced_only_with_force_and_an_input_never() {
    let folder = tempfile::tempdir().unwrap();
    let [input, output] =
        ["in.pcapng", "out.pcap"].map(|name| folder.path().join(name).display().to_string());
    fs::copy(SAMPLE, &input).unwrap();
    fs::write(&output, "old").unwrap();
    assert_failed(&run_wirelab(&["scrub", &input, "-w", &input, "--force"], b""), 1, "is also the input");
    let pattern = input.replace("in.pcapng", "i*.pcapng");
    assert_failed(&run_wirelab(&["scrub", &pattern, "-w", &input, "--force"], b""), 1, "is also the input");
    assert_failed(&run_wirelab(&["scrub", &input, "-w", &output], b""), 1, "--force");
    assert_failed(
        &run_wirelab(&["scrub", "-", "-w", &output, "--force"], b"this is no capture, but text"),
        1,
        "error:",
    );
    assert_eq!(fs::read(&input).unwrap(), fs::read(SAMPLE).unwrap());
    assert_eq!(fs::read(&output).unwrap(), b"old");

    assert_succeeded(&run_wirelab(&["scrub", &input, "-w", &output, "--force"], b""));
    let written = WrittenCapture::read(&output);
    assert_eq!((written.is_pcapng, written.frames.len()), (false, 450));
}

#[test]
fn nothing_is_kept_of_an_unknown_link_and_the_summary_says_so() {
    let mut capture = TestCapture::new(LinkNumber(147));
    capture.add(0.0, b"private".to_vec());
    let (copy, summary) = scrub(&capture.pcap());
    let frame = &WrittenCapture::parse(&copy).frames[0];
    assert_eq!((frame.bytes.len(), frame.wire_len), (0, 7));
    assert_contains(&summary, &["1 frame to nothing"]);
}

#[test]
fn two_lookups_that_differed_only_in_their_payload_stay_two() {
    let mut capture = TestCapture::raw_ip();
    for pair in 0..10 {
        for (index, record_type) in [1, 28].into_iter().enumerate() {
            // Their IP ids are 0, and do not tell them apart.
            let query = dns_query(pair * 2 + index as u16, "example.com", record_type);
            let time_ms = f64::from(pair) * 1000.0 + index as f64 * 0.01;
            capture.add(time_ms, udp_packet("192.0.2.1:40000", "192.0.2.2:53", &query));
        }
    }
    let (copy, _) = scrub(&capture.pcapng());
    assert_eq!(report_on(&copy)["capture"]["duplicate_frames"], 0);
}
