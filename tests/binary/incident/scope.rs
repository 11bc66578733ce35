//! `-Y`, `--since`, `--until` and `--top`.

use std::fs;

use serde_json::json;

use super::{SavedCapture, troubles};
use crate::run::*;
use crate::support::shop::{SEARCH, WEB, long_upload, shop};
use crate::support::*;

#[test]
fn a_filter_keeps_whole_flows_with_their_numbers_and_figures() {
    let file = SavedCapture::new(&shop());
    let whole = file.report(&[]);
    let narrowed = file.report(&["-Y", "http.response.code == 503"]);

    assert_eq!(column(&narrowed["flows"], "id"), json!([31, 34, 37, 40, 43]));
    for list in ["flows", "http"] {
        assert!(items(&narrowed[list]).iter().all(|row| items(&whole[list]).contains(row)), "{list}");
    }
    let packets_of_flows = shop().frames_matching("frame.flow in {31, 34, 37, 40, 43}").len();
    assert_eq!(narrowed["capture"]["packets"], packets_of_flows);
    assert_eq!(narrowed["scope"]["of_packets"], whole["capture"]["packets"]);
    assert_eq!(rows_of(&narrowed["services"], "server count failed"), json!([[WEB, 5, 5]]));
}

#[test]
fn the_findings_and_the_verdict_follow_the_scope() {
    let file = SavedCapture::new(&shop());
    for (flags, verdict, kinds) in [
        ("--since 0s", "failing", vec!["server_error", "slow_server"]),
        ("--until 9.9s", "healthy", vec![]),
        ("--since 10s --until 19s", "failing", vec!["server_error"]),
        ("--since 16s", "slow", vec!["slow_server"]),
        ("-Y tcp.port==8080", "slow", vec!["slow_server"]),
        ("-Y tcp.port==80 --since 16s", "healthy", vec![]),
    ] {
        let report = file.report(&words(flags));
        assert_eq!(troubles(&report["findings"]), kinds, "{flags}");
        assert_eq!(report["verdict"], verdict, "{flags}");
    }
}

#[test]
fn a_pipe_gives_what_a_file_gives() {
    let capture = TestCapture::merged(&[&shop(), &long_upload()]);
    let file = SavedCapture::new(&capture);
    for flags in ["-Y http.response.code==503", "-Y tcp.flags.fin==1 --since 12s --until 21s", "--until 11s"]
    {
        let of_file = file.report(&words(flags));
        let of_pipe = json_of(&words(&format!("analyze - --json {flags}")), &capture.pcapng());
        for key in ["verdict", "findings", "services", "flows", "http", "scope"] {
            assert_eq!(of_pipe[key], of_file[key], "{key} with {flags}");
        }
        assert_eq!(of_pipe["capture"]["packets"], of_file["capture"]["packets"], "{flags}");
    }
}

#[test]
fn a_time_may_be_an_offset_a_time_of_day_or_a_date() {
    // The capture starts at 22:13:20 UTC on 14 November 2023.
    let file = SavedCapture::new(&shop());
    let expected = file.report(&["--since", "10s"]);
    assert_eq!(items(&expected["http"]).len(), 60);
    for time in ["22:13:30", "2023-11-14T22:13:30", "2023-11-14 22:13:30Z", "2023-11-14T23:13:30+01:00"] {
        assert_eq!(file.report(&["--since", time]), expected, "{time}");
    }
}

#[test]
fn a_long_flows_losses_count_only_in_a_range_that_has_them() {
    let file = SavedCapture::new(&long_upload());
    let whole = file.report(&[]);
    assert_eq!(whole["capture"]["lost_segments"], 5);

    for flags in ["--until 9s", "--since 16s"] {
        let calm = file.report(&words(flags));
        assert_eq!(calm["capture"]["lost_segments"], 0, "{flags}");
        assert!(!has_finding(&calm, "packet_loss"), "{flags}");
        // The analysis has seen the handshake and every loss.
        assert_eq!(calm["flows"], whole["flows"], "{flags}");
    }
    let lossy = file.report(&words("--since 11s --until 13s"));
    assert_eq!(values_of(&lossy["capture"], "lost_segments retransmissions"), json!([2, 2]));
    assert!(has_finding(&lossy, "packet_loss"));
}

/// A proxy that asks `origin` on behalf of a client. `answer` adds how the origin responds.
fn proxied_request(answer: impl Fn(&mut TcpBuilder)) -> TestCapture {
    const REQUEST: &str = "GET / HTTP/1.1\r\nHost: shop.test\r\n\r\n";
    let mut front = TcpBuilder::between("192.0.2.1:40000", WEB);
    front.handshake().send(Client, REQUEST).wait_ms(RTT_MS).ack(Server);

    let mut back = TcpBuilder::between("198.51.100.2:40001", SEARCH);
    back.handshake().wait_ms(1.0).send(Client, REQUEST).wait_ms(RTT_MS).ack(Server);
    answer(&mut back);

    front.now_ms = back.now_ms + RTT_MS;
    front.send(Server, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n").close();
    TestCapture::merged(&[&front.capture, &back.close().capture])
}

#[test]
fn a_server_outside_the_scope_is_still_blamed_for_holding_up_one_within() {
    let capture = proxied_request(|origin| {
        origin.wait_ms(900.0).send(Server, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n");
    });
    let report = SavedCapture::new(&capture).report(&["-Y", "tcp.port == 80"]);
    assert_eq!(column(&report["flows"], "id"), json!([0]));
    assert_eq!(
        rows_of(&report["findings"], "kind server"),
        json!([["slow_server", {"ip": "198.51.100.3", "port": 8080}]])
    );
}

#[test]
fn a_proxy_is_not_blamed_for_waiting_out_a_loss_behind_it() {
    let capture = proxied_request(|origin| {
        origin.send(Server, "HTTP/1.1 200 OK\r\nContent-Length: 3000\r\n\r\n").ack(Client);
        let lost_seq = origin.next_seq[Server];
        origin.send_uncaptured(Server, FULL_SEGMENT).send(Server, FULL_SEGMENT.repeat(2));
        let arrived = (lost_seq + MSS as u32, origin.next_seq[Server]);
        origin.with_sack(Client, &[arrived]).ack_to(Client, lost_seq);
        origin.wait_ms(900.0).send_at(Server, lost_seq, &FULL_SEGMENT).ack(Client);
    });
    assert_eq!(troubles(&capture.report()["findings"]), ["packet_loss"]);
}

#[test]
fn tables_and_pages_are_narrowed_too() {
    let file = SavedCapture::new(&shop());
    let table = file.text(&words("--table http -Y tcp.port==8080 --since 25s"));
    assert_eq!(table.lines().count(), 1 + 5);

    let page = format!("{}.html", file.path);
    file.text(&["-Y", "tcp.port == 8080", "--html", &page]);
    let page = fs::read_to_string(page).unwrap();
    assert_contains(&page, &["tcp.port == 8080", "Slow server"]);
    assert_lacks(&page, &["Server error", "/products"]);
}

#[test]
fn top_sets_the_number_of_rows() {
    let file = SavedCapture::new(&shop());
    let flows_listed = |flags: &[&str]| file.text(flags).matches("192.0.2.1:40").count();
    assert_eq!(flows_listed(&["--top", "40"]) - flows_listed(&[]), 35);
}

#[test]
fn a_scope_that_cannot_work_or_holds_nothing_says_why() {
    let run = |flags: &str| run_wirelab(&words(&format!("analyze - {flags}")), &shop().pcapng());
    assert_failed(&run("--since 9s --until 2s"), 2, "--until is earlier than --since");
    assert_failed(&run("--since yesterday"), 2, "90s");
    assert_failed(&run("-Y tcp.prot==80"), 2, "tcp.port");

    let empty = run("--since 2h --json");
    assert_contains(&stderr_text(&empty), &["no packet is within this scope", "2023-11-14"]);
    assert_contains(&String::from_utf8_lossy(&empty.stdout), &["\"unknown\""]);
}

#[test]
fn a_scope_gives_no_figure_that_the_whole_capture_refutes() {
    let report =
        |case: &str, flags: &str| json_of(&words(&format!("analyze tests/cases/{case} --json {flags}")), b"");
    // This log's clock is too coarse for its round trips.
    let coarse = report("links/nflog_read_in_batches.pcap.zst", "--since 1us");
    assert_eq!(coarse["capture"]["rtt_ms"]["samples"], 0);

    // The ICMP errors that answer a traceroute are not a part of its UDP flows.
    let routes = report("healthy/traceroutes.pcap.zst", "--since 1us");
    assert_eq!(routes["verdict"], "healthy");
    assert!(items(&column(&routes["capture"]["protocols"], "name")).contains(&json!("ICMP")));
}
