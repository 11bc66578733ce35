//! What the commands print, and how they fail.

use std::fs;
use std::io::Read;
use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};

use crate::run::*;
use crate::support::*;

/// Eight frames with one HTTP exchange. The request is frame 4, and the body's first half is lost and retransmitted.
fn lossy_exchange() -> TestCapture {
    let mut tcp = TcpBuilder::established();
    tcp.send(Client, "GET /a,\"b\" HTTP/1.1\r\nHost: example.com\r\n\r\n").wait_ms(41.0);
    tcp.send(Server, "HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\n");
    tcp.send_uncaptured(Server, "abc").send(Server, "def");
    tcp.wait_ms(41.0).send_at(Server, 39, b"abc").ack(Client);
    tcp.capture
}

#[test]
fn each_form_of_output_matches_its_snapshot() {
    let capture = lossy_exchange();
    insta::assert_snapshot!("analyze", capture.run(&["analyze", "-"]));
    insta::assert_snapshot!("flow", capture.run(&["analyze", "-", "--flow", "0"]));
    insta::assert_snapshot!("packets", capture.run(&["packets", "-n", "-r", "-"]));
    insta::assert_snapshot!("tree", capture.run(&["packets", "-", "-V", "-x", "-Y", "http.request"]));
    insta::assert_snapshot!("explain", capture.run(&["explain", "-", "4"]));
}

#[test]
fn field_output_takes_tsharks_layout_options() {
    let command = "packets - -Y http.request -T fields -e ip.addr -e dns.id -e http.request.uri -e tcp.flags \
                   -E header=y -E separator=, -E quote=d -E occurrence=l";
    assert_eq!(
        lossy_exchange().run(&words(command)),
        "ip.addr,dns.id,http.request.uri,tcp.flags\n\"198.51.100.2\",,\"/a,\"\"b\"\"\",\"0x0018\"\n"
    );
}

#[test]
fn packet_json_has_tsharks_shape() {
    let second_frame_layers = |command| {
        let frames = json_of(&words(command), &lossy_exchange().pcapng());
        frames[1]["_source"]["layers"].clone()
    };
    let chosen = second_frame_layers("packets - -c 2 -T json -e tcp.port");
    assert_eq!(chosen, json!({ "tcp.port": ["8080", "50000"] }));
    let all = second_frame_layers("packets - -c 2 -T json");
    assert_eq!(all["tcp"]["tcp.flags_tree"]["tcp.flags.syn"], "1");
}

#[test]
fn follow_gives_each_byte_once_and_in_order() {
    let raw = lossy_exchange().run(&["follow", "-", "0", "--from", "server", "--raw"]);
    assert_eq!(raw, "HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nabcdef");

    let mut tcp = TcpBuilder::established();
    tcp.send(Client, "one").send_uncaptured(Client, "two").send(Client, "three").send(Server, "four");
    assert_eq!(
        tcp.capture.run(&["follow", "-", "0"]),
        "── client, from frame 4\none\n── 3 B not captured\nthree\n── server, from frame 6\nfour\n"
    );
}

#[test]
fn control_characters_in_packets_never_reach_the_terminal() {
    let mut tcp = TcpBuilder::established();
    tcp.send(Client, "GET /\x1b[2J\u{9b}\u{202e}\x07 HTTP/1.1\r\nHost: a\tb\x1b]0;x\r\n\r\n");
    tcp.send(Server, "HTTP/1.1 200 \x1b[1m\r\n\r\n");
    let query = dns_query(1, "\x1b[2J\n.test", TYPE_A);
    tcp.capture.add(50.0, udp_packet("192.0.2.1:4000", "192.0.2.53:53", &query));
    for command in [
        "analyze -",
        "analyze - --json",
        "packets -",
        "packets - -V",
        "packets - -T json",
        "packets - -T fields -e http.host -e dns.qry.name",
        "explain - 4",
        "follow - 0",
    ] {
        let text = tcp.capture.run(&words(command));
        assert!(!text.contains(['\x1b', '\u{9b}', '\u{202e}', '\x07', '\r']), "{command}");
    }
}

#[test]
fn errors_name_a_remedy_and_exit_with_2_only_for_wrong_usage() {
    for (command, exit_code, remedy) in [
        ("packets - -T fields -e ip.scr", 2, "did you mean `ip.src`"),
        ("packets - -Y tcp.port=1", 2, "^"),
        ("packets - -z io,stat", 2, "wirelab analyze"),
        ("packets - -T fields", 2, "-e FIELD"),
        ("analyze - --flow 9", 1, "numbered 0 to 0"),
        ("explain - 99", 1, "has 8 frames"),
        ("analyze no-such-file.pcap", 1, "no-such-file.pcap"),
    ] {
        assert_failed(&run_wirelab(&words(command), &lossy_exchange().pcap()), exit_code, remedy);
    }
}

#[test]
fn filtered_frames_are_written_whole_and_nothing_is_overwritten() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.pcap");
    let path = path.to_str().unwrap();
    let capture = lossy_exchange();
    capture.run(&["packets", "-", "-Y", "http.request", "-w", path]);

    let show = ["packets", "-", "-T", "fields", "-e", "frame.time_epoch", "-e", "tcp.payload"];
    let written = fs::read(path).unwrap();
    assert_eq!(stdout_of(&show, &written), capture.slice(3..4).run(&show));

    assert_failed(&run_wirelab(&["packets", "-", "-w", path], &capture.pcap()), 1, "--force");
    assert_failed(&run_wirelab(&["packets", path, "-w", path, "--force"], b""), 1, "is also the input");
    assert_eq!(fs::read(path).unwrap(), written);
}

#[test]
fn a_pipe_that_closes_midway_ends_the_listing_quietly() {
    let mut tcp = TcpBuilder::established();
    tcp.send(Server, [b'x'; 500 * MSS]);
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, tcp.capture.pcap()).unwrap();

    let mut command = Command::new(WIRELAB);
    command.args(["packets", "-x"]).arg(file.path()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut listing = child.stdout.take().unwrap();
    listing.read_exact(&mut [0; 10]).unwrap();
    drop(listing);

    let output = child.wait_with_output().unwrap();
    assert_succeeded(&output);
    assert_eq!(stderr_text(&output), "");
}

fn run_compare(a: &TestCapture, b: &TestCapture) -> Output {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, b.pcap()).unwrap();
    run_wirelab(&["compare", "-", file.path().to_str().unwrap(), "--json"], &a.pcap())
}

#[test]
fn compare_matches_datagrams_across_a_nat_and_a_clock_offset() {
    const CLOCK_OFFSET_MS: f64 = -7_000_000.0;
    const SERVER: &str = "192.0.2.2:7";
    const CLIENT: &str = "10.0.0.1:4000";
    const TRANSLATED_CLIENT: &str = "203.0.113.1:61000";

    // Each way takes 3 ms. Request 5 is overtaken, requests 8 and 9 are lost, and so is the reply to 12.
    let mut inside = TestCapture::raw_ip();
    let mut outside = TestCapture::raw_ip();
    for index in 0..20_u8 {
        let sent_ms = f64::from(index) * 10.0;
        inside.add(sent_ms, udp_packet(CLIENT, SERVER, &[index]));
        if matches!(index, 8 | 9) {
            continue;
        }
        let delay_ms = if index == 5 { 18.0 } else { 3.0 };
        let arrived_ms = sent_ms + delay_ms;
        outside.add(arrived_ms + CLOCK_OFFSET_MS, udp_packet(TRANSLATED_CLIENT, SERVER, &[index]));
        outside.add(arrived_ms + CLOCK_OFFSET_MS, udp_packet(SERVER, TRANSLATED_CLIENT, &[index, 1]));
        if index != 12 {
            inside.add(arrived_ms + 3.0, udp_packet(SERVER, CLIENT, &[index, 1]));
        }
    }

    let comparison: Value = serde_json::from_slice(&run_compare(&inside, &outside).stdout).unwrap();
    assert_eq!(values_of(&comparison["a_to_b"], "sent lost reordered"), json!([20, 2, 1]));
    assert_eq!(values_of(&comparison["b_to_a"], "sent lost reordered"), json!([18, 1, 0]));
    assert_eq!(comparison["clock_offset_s"], -7000.0);
    assert_eq!(comparison["round_trip_ms"], 6.0);
    assert_eq!(comparison["streams"][0]["delay_variation_ms"]["max"], 15.0);

    assert_failed(&run_compare(&inside, &lossy_exchange()), 1, "no packets in common");
}

#[test]
fn compare_counts_a_real_transfers_drops_exactly() {
    let sender = "tests/cases/diagnosis/loss_5.sender.pcap.zst";
    let receiver = "tests/cases/diagnosis/loss_5.receiver.pcap.zst";
    let comparison = json_of(&["compare", sender, receiver, "--json"], b"");
    assert_eq!(comparison["a_to_b"]["lost"], 25);
    assert_eq!(comparison["b_to_a"]["lost"], 0);
}

#[test]
fn tables_keep_their_columns_and_escape_spreadsheet_formulas() {
    let mut tcp = TcpBuilder::established();
    tcp.send(Client, "GET /a,\"b\" HTTP/1.1\r\nHost: =cmd|x!A1\r\n\r\n");
    let table = |name, format| tcp.capture.run(&["analyze", "-", "--table", name, "--format", format]);
    let all = ["flows", "dns", "http", "tls", "findings"].map(|name| table(name, "csv"));
    insta::assert_snapshot!("tables", all.join("\n"));
    assert_contains(&table("http", "csv"), &[",'=cmd|x!A1,\"/a,\"\"b\"\"\",,"]);

    let row: Value = serde_json::from_str(&table("http", "ndjson")).unwrap();
    assert_eq!(values_of(&row, "host status server_port tls"), json!(["=cmd|x!A1", null, 8080, false]));
}

#[test]
fn a_field_that_a_frame_has_twice_is_a_list_in_json() {
    let response =
        dns_response(1, "a.test", TYPE_A, &[(TYPE_A, &[192, 0, 2, 7][..]), (TYPE_A, &[192, 0, 2, 8][..])]);
    let packet = udp_packet("192.0.2.53:53", "192.0.2.1:4000", &response);
    let tunnelled = IpFields::new(numbered_host(1), numbered_host(2), IP_IN_IP).packet(&packet);
    let frames = json_of(&words("packets - -T json"), &TestCapture::of_packets([tunnelled]).pcap());
    let layers = &frames[0]["_source"]["layers"];
    assert_eq!(column(&layers["ip"], "ip.proto"), serde_json::json!(["4", "17"]));
    assert_eq!(layers["udp"]["udp.port"], serde_json::json!(["53", "4000"]));
    assert_contains(&layers["dns"].to_string(), &["192.0.2.7", "192.0.2.8"]);
}
