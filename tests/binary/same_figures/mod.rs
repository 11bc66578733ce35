//! The text report, the CSV tables, the web page and the terminal UI all give the figures of the JSON report.
//!
//! These tests read only what the binary prints, writes and draws, so a fault in any one renderer fails them.

#![cfg(target_os = "linux")]

mod capture;
mod csv_tables;
mod expected;
mod figure;
mod outputs;

use regex::Regex;
use serde_json::Value;

use self::expected::{TABLES, TableSpec};
use self::figure::{Figure, plain_text};
use self::outputs::*;
use crate::html::page_of;
use crate::run::{json_of, stdout_of};
use crate::support::*;

/// The most rows that the text report gives a table.
const TEXT_ROWS: usize = 5;
/// The text report and the page list only services with this many answers.
const LEAST_SERVICE_ANSWERS: f64 = 10.0;
/// The flow of the HTTP download, which has losses and a limit.
const DOWNLOAD: usize = 1;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Medium {
    Text,
    Page,
    Ui,
}

/// The records that `medium` must have a row for.
fn records_shown<'a>(table: &TableSpec, report: &'a Value, medium: Medium) -> Vec<&'a Value> {
    let mut records: Vec<_> = table.records(report).iter().collect();
    if table.json_key == "services" && medium != Medium::Ui {
        records.retain(|service| number(&service["latency_ms"]["samples"]) >= LEAST_SERVICE_ANSWERS);
    }
    if medium == Medium::Text && records.len() > TEXT_ROWS {
        // The slowest are shown. Records with no time are in order of importance already.
        let total_ms = |record: &Value| record["timing_ms"]["total"].as_f64().unwrap_or(0.0);
        records.sort_by(|a, b| total_ms(b).total_cmp(&total_ms(a)));
        records.truncate(TEXT_ROWS);
    }
    records
}

/// Checks that `rows` are exactly the table's records, and that each cell states its record's figure.
fn assert_table(table: &TableSpec, report: &Value, medium: Medium, rows: &[ShownRow]) {
    let place = format!("{} in {medium:?}", table.title);
    let records = records_shown(table, report, medium);
    assert!(!records.is_empty(), "the capture has no {}", table.json_key);
    assert_eq!(rows.len(), records.len(), "{place}: {rows:#?}");
    for record in records {
        let expected = (table.row)(record);
        let (key_heading, key) = &expected[0];
        let row = rows.iter().find(|row| key.is_shown_as(&row[*key_heading]));
        let row = row.unwrap_or_else(|| panic!("{place} has no row for {key:?}: {rows:#?}"));
        for (heading, figure) in &expected {
            let Some(cell) = row.get(*heading) else {
                let may_be_left_out = medium == Medium::Text && table.wide_only.contains(heading);
                assert!(may_be_left_out, "{place} has no column {heading}");
                continue;
            };
            assert!(
                figure.is_shown_as(cell),
                "{place}: {heading} of {key:?} is {cell:?}, and not {figure:?}"
            );
        }
    }
}

#[test]
fn the_text_report_has_every_table_with_the_jsons_figures() {
    let outputs = Outputs::new();
    let text = outputs.analyze(&[]);
    for table in &TABLES {
        let rows = aligned_table(text_section(&text, table.title), table.first_heading);
        assert_table(table, &outputs.report, Medium::Text, &rows);
    }
}

#[test]
fn the_page_has_every_table_with_the_jsons_figures() {
    let outputs = Outputs::new();
    let page = outputs.page();
    for table in &TABLES {
        assert_table(table, &outputs.report, Medium::Page, &html_table(page_section(&page, table.title)));
    }
}

#[test]
fn the_ui_has_every_table_with_the_jsons_figures() {
    let outputs = Outputs::new();
    for table in &TABLES {
        let Some(keys) = table.ui_keys else { continue };
        let screen = outputs.screen(keys, table.first_heading);
        assert_table(table, &outputs.report, Medium::Ui, &aligned_table(&screen, table.first_heading));
    }
}

#[test]
fn every_list_in_the_json_report_is_checked() {
    let report = Outputs::new().report;
    for (key, value) in report.as_object().unwrap() {
        let has_own_test =
            ["findings", "unchecked", "websockets", "statements", "ntp"].contains(&key.as_str());
        let is_table = TABLES.iter().any(|table| table.json_key == key);
        assert!(!value.is_array() || is_table || has_own_test, "add `{key}` to TABLES");
    }
}

/// Checks that the groups of `pattern`, where it first matches in `text`, state `figures`.
#[track_caller]
fn assert_states(text: &str, pattern: &str, figures: &[Figure]) {
    let found =
        Regex::new(pattern).unwrap().captures(text).unwrap_or_else(|| panic!("no {pattern} in:\n{text}"));
    for (figure, group) in figures.iter().zip(1..) {
        assert!(figure.is_shown_as(&found[group]), "{:?} does not state {figure:?}", &found[0]);
    }
}

#[test]
fn the_captures_totals_are_the_same_everywhere() {
    let outputs = Outputs::new();
    let capture = &outputs.report["capture"];
    let totals = [
        Figure::count(&capture["packets"]),
        Figure::bytes(&capture["bytes"]),
        Figure::seconds(&capture["duration_s"]),
    ];
    let retransmissions = [Figure::count(&capture["retransmissions"])];
    let median_rtt = [Figure::millis(&capture["rtt_ms"]["p50"])];

    assert_states(&outputs.analyze(&[]), r"(\S+) packets, (\S+ \S+) in (\S+ \w+)", &totals);

    let page = html_text(&outputs.page());
    assert_states(&page, r"Packets  (.+)\nBytes  (.+)\nDuration  (.+)", &totals);
    assert_states(&page, r"Resent segments  (\S+)", &retransmissions);
    assert_states(&page, r"Median RTT  (.+)", &median_rtt);

    let overview = outputs.screen("2", "Top talkers");
    assert_states(&overview, r"(\S+) packets\s+(\S+ \S+) in (\S+ \w+)", &totals);
    assert_states(&overview, r"(\S+) resent", &retransmissions);
    assert_states(&overview, r"median (\S+ \w+)", &median_rtt);
    for talker in items(&outputs.report["talkers"]) {
        let address = regex::escape(&plain_text(&talker["ip"]));
        assert_states(
            &overview,
            &format!(r"{address} .*? ([\d.]+ k?B) +([\d.]+ k?B)"),
            &[Figure::bytes(&talker["sent_bytes"]), Figure::bytes(&talker["received_bytes"])],
        );
    }
}

#[test]
fn every_finding_has_the_same_words_everywhere() {
    let outputs = Outputs::new();
    let sentences = column(&outputs.report["findings"], "text");
    assert!(items(&sentences).len() >= 4);
    for shown in [outputs.analyze(&[]), html_text(&outputs.page()), outputs.screen("3", "Slow server")] {
        for sentence in items(&sentences) {
            assert_contains(&with_single_spaces(&shown), &[&plain_text(sentence)]);
        }
    }
}

#[test]
fn a_flows_loss_rtt_and_rate_are_the_same_everywhere() {
    let outputs = Outputs::new();
    let flow = &outputs.report["flows"][DOWNLOAD];
    let sent = &flow["server_to_client"];
    let rtts = ["min", "p50", "max"].map(|key| Figure::millis(&flow["rtt_ms"][key]));
    let rows = [
        ("Payload", Figure::bytes(&sent["payload_bytes"])),
        ("Goodput", Figure::rate(&sent["goodput_bps"])),
        ("Lost", Figure::count(&sent["lost_segments"])),
        ("Resent", Figure::count(&sent["retransmissions"])),
    ];

    let text = outputs.analyze(&["--flow", "1"]);
    let page = html_text(page_section(&outputs.page(), "Flow 1"));
    // The flows' tab shows the selected flow's details below its table.
    let screen = outputs.screen("4j", "Goodput").replace('▕', "");
    for prose in [&text, &screen] {
        assert_states(
            &with_single_spaces(prose),
            r"least (\S+ \w+), median (\S+ \w+),.*? most (\S+ \w+)",
            &rtts,
        );
    }
    assert_states(&page, r"Least RTT  (.+)\nMedian RTT  (.+)\nMost RTT  (.+)", &rtts);
    for shown in [&text, &page, &screen] {
        for (label, figure) in &rows {
            // The last cell is for the data from the server. A share in brackets may follow its figure.
            let cell = cells_after(shown, label).pop().unwrap();
            assert!(
                figure.is_shown_as(cell.split(" (").next().unwrap()),
                "{label} is {cell}, and not {figure:?}"
            );
        }
    }
}

#[test]
fn an_exchanges_waterfall_has_the_same_phases_everywhere() {
    let outputs = Outputs::new();
    let timing = &outputs.report["http"][0]["timing_ms"];
    let phases = [
        ("DNS lookup", "dns"),
        ("Client idle", "client"),
        ("TCP connect", "connect"),
        ("Round trip", "network"),
        ("Server", "server"),
        ("Transfer", "transfer"),
        ("Total", "total"),
    ];
    let text = text_section(&outputs.analyze(&[]), "Where the time went").to_owned();
    let page = html_text(page_section(&outputs.page(), "Where the time went"));
    for shown in [text, page, outputs.screen("6", "DNS lookup")] {
        for (label, key) in phases {
            assert_states(&shown, &format!(r"(?m)^ *{label} +([\d.]+ \w+)"), &[Figure::millis(&timing[key])]);
        }
    }
}

/// Whether `text` has any of the characters from which a terminal's charts are made: blocks, or Braille dots.
fn has_plotted_marks(text: &str) -> bool {
    text.contains(|symbol| matches!(symbol, '▁'..='▏' | '⠁'..='⣿' | '•'))
}

#[test]
fn the_summary_charts_are_in_the_text_the_page_and_the_ui() {
    let outputs = Outputs::new();
    let summary = outputs.analyze(&[]);
    let flow_text = outputs.analyze(&["--flow", "1"]);
    let page = outputs.page();

    // The whole capture's throughput.
    assert!(has_plotted_marks(summary.lines().find(|line| line.contains("on average")).unwrap()));
    assert_contains(page_section(&page, "All traffic"), &["<svg"]);
    let overview = outputs.screen("2", "Top talkers");
    assert!(has_plotted_marks(
        &overview[overview.find("Throughput").unwrap()..overview.find("Protocols").unwrap()]
    ));

    // The bars of a waterfall.
    assert!(has_plotted_marks(text_section(&summary, "Where the time went")));
    assert_contains(page_section(&page, "Where the time went"), &["<svg"]);
    assert!(has_plotted_marks(&outputs.screen("6", "DNS lookup")));

    // The shares of time for which each limit held the download back.
    let loss_share = [Figure::share(
        &outputs.report["flows"][DOWNLOAD]["server_to_client"]["bulk"]["limit_shares"]["loss"],
    )];
    let label = "losses kept the congestion window small";
    for shown in [flow_text, html_text(&page), outputs.screen("4jf", "What held it back")] {
        assert_contains(&shown, &["What held it back"]);
        let line = shown.lines().find(|line| line.contains(label)).unwrap();
        assert_states(line, r"(\d+%)", &loss_share);
    }
}

#[test]
fn the_histogram_of_round_trips_has_every_sample_in_the_text_and_the_page() {
    let mut tcp = TcpBuilder::established();
    for index in 0..60 {
        // The ACK of two full segments is not delayed, so each gives a sample.
        tcp.send(Client, [0; 2 * MSS]).wait_ms(RTT_MS + 3.0 * f64::from(index)).ack(Server);
    }
    let summary = stdout_of(&["analyze", "-"], &tcp.capture.pcapng());
    let text = text_section(&summary, "Round trips").to_owned();
    let page = html_text(page_section(&page_of(&tcp.capture), "Round trips"));
    let report = json_of(&["analyze", "-", "--json"], &tcp.capture.pcapng());
    let bar = Regex::new(r"s to \S+ \S+ +(\d+)").unwrap();
    for shown in [text, page] {
        let samples: u64 = bar.captures_iter(&shown).map(|found| found[1].parse::<u64>().unwrap()).sum();
        assert_eq!(report["capture"]["rtt_ms"]["samples"], samples, "{shown}");
    }
}

#[test]
fn the_tabs_that_share_a_digit_take_turns_and_lead_to_their_packets() {
    let outputs = Outputs::new();
    outputs.screen("1", "7 TLS  8 Queries  9 Services  9 Ping  9 Route");
    outputs.screen("9999", "· GET /bytes/*");
    // Redis comes first, as it has a failure. Enter lists its worst requests, and then the packets of the first.
    let service_packets = outputs.screen("9\r\r", "frame.flow ==");
    assert_contains(&service_packets, &["ERR"]);
    assert_lacks(&service_packets, &["GET /bytes"]);
    outputs.screen("99\r", " 7 of ");
    outputs.screen("999\r", "Route to 192.0.2.9");
}

#[test]
fn two_hosts_make_no_table_of_talkers() {
    let capture = upload_with_rising_rtt();
    assert_lacks(&stdout_of(&["analyze", "-"], &capture.pcapng()), &["Top talkers"]);
    assert_lacks(&page_of(&capture), &["Top talkers"]);
}

/// `--flow` alone stores only that flow's frames, and with `--html` it draws from a store of them all.
#[test]
fn a_flows_diagrams_are_the_same_from_a_file_a_pipe_and_a_store_of_every_frame() {
    let outputs = Outputs::new();
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("page.html");
    let capture = capture::capture_with_every_table().pcapng();
    for flow in 0..items(&outputs.report["flows"]).len() {
        let flow = flow.to_string();
        let text = outputs.analyze(&["--flow", &flow]);
        assert_contains(&text, &["Ladder"]);
        assert_lacks(&text, &["The diagrams stop"]);
        assert_eq!(text, stdout_of(&["analyze", "-", "--flow", &flow], &capture));
        assert_eq!(text, outputs.analyze(&["--flow", &flow, "--force", "--html", page.to_str().unwrap()]));
    }
}

#[test]
fn a_flows_plots_ladder_and_segmentation_map_are_in_the_text_the_page_and_the_ui() {
    let outputs = Outputs::new();
    let text = outputs.analyze(&["--flow", "1"]);
    let page = outputs.page();
    let flow_section = page_section(&page, "Flow 1");

    // A plot's heading in the text and on the page, the keys that open it in the UI, and its heading there.
    for (page_title, keys, ui_title) in [
        ("Time and sequence", "4jf\t\t", "─ Sequence server"),
        ("Round-trip time", "4jf\t\t\t", "─ Round trip of"),
        ("Throughput from the server", "4jf\t\t\t\t", "─ Throughput server"),
        ("Bytes in flight", "4jf\t\t\t\t\t", "─ In flight server"),
    ] {
        let figure =
            flow_section.split("<figure").find(|figure| figure.contains(&format!("<h3>{page_title}")));
        assert_contains(figure.unwrap_or_else(|| panic!("the page lacks {page_title}")), &["<svg"]);
        let screen = outputs.screen(keys, ui_title);
        for (shown, title) in [(&text, page_title), (&screen, ui_title)] {
            let (_, from_title) = shown.split_once(title).unwrap();
            let axis_rows = from_title.lines().skip(1).take_while(|line| !line.contains('└'));
            assert!(has_plotted_marks(&axis_rows.collect::<String>()), "{title} is empty:\n{shown}");
        }
    }

    let ladder = ["SYN, ACK", "GET /bytes/300000?think=300ms"];
    assert_contains(text_section(&text, "Ladder"), &ladder);
    assert_contains(&html_text(flow_section), &ladder);
    assert_contains(&outputs.screen("4jf\t", "SYN, ACK"), &ladder);

    let segments = &outputs.report["http"][0]["segments"];
    let (_, map) = flow_section.split_once("Segmentation map").unwrap();
    assert_eq!(*segments, map.matches("title=\"Frame ").count());
    // The text has the page's flights, with the same figures.
    let page_flights = html_table(map);
    let (text_map, _legend) = text_section(&text, "Segmentation map").split_once("■ First send").unwrap();
    let text_flights = aligned_table(text_map, "Flight");
    assert_eq!(text_flights.len(), page_flights.len());
    for (in_text, on_page) in text_flights.iter().zip(&page_flights) {
        for heading in ["Flight", "After", "From frame", "Frames"] {
            assert_eq!(in_text[heading], on_page[heading]);
        }
    }
    assert_states(&outputs.screen("6m", "flights"), r"in (\d+) segments and", &[Figure::count(segments)]);
}
