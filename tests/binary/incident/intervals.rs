//! `--every`.

use serde_json::{Value, json};

use super::troubles;
use crate::run::*;
use crate::support::shop::{SEARCH, Visit, capture_of, long_upload, shop};
use crate::support::*;

fn intervals(capture: &TestCapture, flags: &str) -> Value {
    let lines = capture.run(&words(&format!("analyze - --json {flags}")));
    lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
}

#[test]
fn the_intervals_add_up_to_the_report() {
    let capture = TestCapture::merged(&[&shop(), &long_upload()]);
    let report = capture.report();
    // The shorter interval ends in the middle of requests.
    for length in ["5s", "170ms"] {
        let intervals = intervals(&capture, &format!("--every {length}"));
        let sum =
            |key: &str| items(&intervals).iter().filter_map(|interval| interval[key].as_f64()).sum::<f64>();
        for key in ["packets", "bytes", "lost_segments"] {
            assert_eq!(sum(key), number(&report["capture"][key]), "{key} every {length}");
        }
        assert_eq!([sum("requests"), sum("failed"), sum("new_flows")], [90.0, 5.0, 91.0], "{length}");
    }
}

#[test]
fn a_finding_shows_only_in_the_intervals_that_have_it() {
    let intervals = intervals(&TestCapture::merged(&[&shop(), &long_upload()]), "--every 5s");
    let found: Vec<_> =
        items(&intervals).iter().map(|interval| troubles(&interval["findings"]).join(" ")).collect();
    assert_eq!(found, ["", "", "server_error packet_loss", "", "slow_server", ""]);
    assert_eq!(column(&intervals, "failed"), json!([0, 0, 5, 0, 0, 0]));
}

#[test]
fn a_request_hangs_in_each_interval_until_it_is_answered() {
    let stuck = Visit { server: SEARCH, think_ms: 7000.0, ..Visit::at(500.0) };
    let intervals = intervals(&capture_of([Visit::at(0.0), stuck]), "--every 2s");

    let hanging: Vec<_> =
        items(&intervals).iter().map(|interval| column(&interval["hanging"], "server")).collect();
    assert_eq!(hanging, [json!([SEARCH]), json!([SEARCH]), json!([])]);
    assert_eq!(column(&intervals, "requests"), json!([1, 0, 1]));
    // A silence in a file is one interval however long it is. It has no RTT and no loss.
    assert_eq!(values_of(&intervals[1], "duration_s packets lost_segments"), json!([4.0, 0, null]));
    assert_eq!(intervals[1]["rtt_ms"]["p50"], Value::Null);
}

#[test]
fn a_line_gives_the_figures_and_names_the_trouble_within_the_scope() {
    let lines = shop().run(&words("analyze - --every 5s -Y tcp.port==80 --since 10s --until 20s"));
    let lines: Vec<_> = lines.lines().map(with_single_spaces).collect();
    assert_eq!(lines.len(), 3, "{lines:#?}");
    assert_contains(&lines[1], &["22:13:35", " 10 10 5 ", "Server error at 198.51.100.2:80"]);
    assert_lacks(&lines[2], &["Server error"]);
}

#[test]
fn an_interval_that_the_range_cuts_has_the_rate_of_that_part() {
    let part = &intervals(&shop(), "--every 60s --since 10s --until 20s")[0];
    assert_eq!(part["duration_s"], 10.0);
    assert_eq!(number(&part["throughput_bps"]), (number(&part["bytes"]) * 8.0 / 10.0).round());
}

#[test]
fn a_service_is_not_blamed_for_a_loss_outside_the_filter() {
    // In these seconds of the recording, packets to the database are dropped.
    let command = "analyze tests/on_call/shop.pcap.zst --every 5s --since 35s --until 50s";
    assert_contains(&stdout_of(&words(command), b""), &["Packet loss"]);
    assert_lacks(&stdout_of(&words(&format!("{command} -Y tcp.port==80")), b""), &["Slow server"]);
}

#[test]
fn drops_by_the_receiving_host_are_no_loss_and_gaps_in_the_capture_are_named() {
    let lines =
        |case: &str| stdout_of(&["analyze", &format!("tests/cases/{case}"), "--every", "1s", "--json"], b"");
    for line in lines("verdict/listen_backlog.pcap.zst").lines() {
        let interval: Value = serde_json::from_str(line).unwrap();
        assert_eq!(interval["lost_segments"].as_u64().unwrap_or(0), 0, "{line}");
    }
    assert_contains(&lines("reading/capture_drop.pcap"), &["capture_gap"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_silent_interface_still_gets_lines_which_show_the_request_that_hangs() {
    use std::io::Write;
    use std::net::{TcpListener, TcpStream};
    use std::process::Command;

    use crate::watching::Watching;

    namespace::in_namespace(|| {
        let _server = TcpListener::bind("127.0.0.1:80").unwrap();
        let watching = Watching::start(Command::new(WIRELAB).args(words("analyze -i lo --every 500ms")));
        let mut client = TcpStream::connect("127.0.0.1:80").unwrap();
        client.write_all(b"GET / HTTP/1.1\r\nHost: shop.test\r\n\r\n").unwrap();
        wait_until("a line about the request", || {
            watching.next_line().contains("1 request hanging at 127.0.0.1:80")
        });
    });
}
