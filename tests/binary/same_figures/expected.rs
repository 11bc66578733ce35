//! What each table for people must show, worked out from the JSON report alone.

use serde_json::{Value, json};

use super::figure::{Figure, plain_text};
use crate::support::{column, items, number};

/// A row's figures under their headings. The first one identifies the row.
pub(super) type ExpectedRow = Vec<(&'static str, Figure)>;

pub(super) struct TableSpec {
    /// The table's key in the JSON report.
    pub json_key: &'static str,
    /// Its heading in the text report and on the page.
    pub title: &'static str,
    /// The keys that open its tab from the UI's packet list. `None` if the UI has it in the overview instead.
    pub ui_keys: Option<&'static str>,
    /// The heading of the first column.
    pub first_heading: &'static str,
    /// Columns that the text report leaves out to fit a terminal.
    pub wide_only: &'static [&'static str],
    pub row: fn(&Value) -> ExpectedRow,
}

pub(super) const TABLES: [TableSpec; 9] = [
    TableSpec {
        json_key: "flows",
        title: "Flows",
        ui_keys: Some("4"),
        first_heading: "N",
        wide_only: &["Packets", "Lasted"],
        row: flow,
    },
    TableSpec {
        json_key: "dns",
        title: "DNS",
        ui_keys: Some("5"),
        first_heading: "Frame",
        wide_only: &["Flow", "Server"],
        row: lookup,
    },
    TableSpec {
        json_key: "http",
        title: "HTTP",
        ui_keys: Some("6"),
        first_heading: "Frame",
        wide_only: &["Flow"],
        row: exchange,
    },
    TableSpec {
        json_key: "tls",
        title: "TLS",
        ui_keys: Some("7"),
        first_heading: "Frame",
        wide_only: &["Flow", "Total"],
        row: handshake,
    },
    TableSpec {
        json_key: "queries",
        title: "Queries",
        ui_keys: Some("8"),
        first_heading: "Frame",
        wide_only: &["Flow"],
        row: query,
    },
    TableSpec {
        json_key: "services",
        title: "Services",
        ui_keys: Some("9"),
        first_heading: "Proto",
        wide_only: &[],
        row: service,
    },
    TableSpec {
        json_key: "pings",
        title: "Ping",
        ui_keys: Some("99"),
        first_heading: "From",
        wide_only: &[],
        row: ping,
    },
    TableSpec {
        json_key: "traceroutes",
        title: "Route",
        ui_keys: Some("999"),
        first_heading: "Hop",
        wide_only: &[],
        row: hop,
    },
    TableSpec {
        json_key: "talkers",
        title: "Top talkers",
        ui_keys: None,
        first_heading: "Host",
        wide_only: &[],
        row: talker,
    },
];

impl TableSpec {
    /// The JSON objects that the table has a row for.
    pub(super) fn records<'a>(&self, report: &'a Value) -> &'a [Value] {
        let list = &report[self.json_key];
        // A route is shown as a table of its hops.
        if self.json_key == "traceroutes" { items(&list[0]["hops"]) } else { items(list) }
    }
}

/// `value`, or `fallback` if that is null.
fn or_else<'a>(value: &'a Value, fallback: &'a Value) -> &'a Value {
    if value.is_null() { fallback } else { value }
}

fn endpoint(endpoint: &Value) -> Figure {
    let host = plain_text(or_else(&endpoint["name"], &endpoint["ip"]));
    Figure::Text(format!("{host}:{}", endpoint["port"]))
}

fn flow(flow: &Value) -> ExpectedRow {
    let both_ways =
        |key: &str| json!(number(&flow["client_to_server"][key]) + number(&flow["server_to_client"][key]));
    // In this capture, every rate, loss and limit is of data from the server.
    let download = &flow["server_to_client"];
    // The segments on the wire are those that were captured, and those that were lost before the capture point.
    let uncaptured = download["recovery"]["lost_before_capture_point"].as_f64().unwrap_or(0.0);
    let sent = number(&download["wire_segments"]) + uncaptured;
    let loss = json!(download["lost_segments"].as_f64().map(|lost| lost / sent));
    vec![
        ("N", Figure::count(&flow["id"])),
        ("Client", endpoint(&flow["client"])),
        ("Server", endpoint(&flow["server"])),
        ("Proto", Figure::text(&flow["application"])),
        ("Packets", Figure::count(&both_ways("packets"))),
        ("Bytes", Figure::bytes(&both_ways("bytes"))),
        ("Lasted", Figure::seconds(&flow["duration_s"])),
        ("RTT", Figure::millis(&flow["rtt_ms"]["p50"])),
        ("Rate", Figure::rate(&download["goodput_bps"])),
        ("Loss", Figure::share(&loss)),
        ("Limit", Figure::text(&download["limited_by"])),
    ]
}

fn lookup(lookup: &Value) -> ExpectedRow {
    let answer = if lookup["rcode"] == "NOERROR" {
        column(&lookup["answers"], "data")
    } else {
        lookup["rcode"].clone()
    };
    vec![
        ("Frame", Figure::text(&lookup["frames"][0])),
        ("Flow", Figure::count(&lookup["flow"])),
        ("Name", Figure::text(&lookup["name"])),
        ("Type", Figure::text(&lookup["type"])),
        ("Answer", Figure::text(&answer)),
        ("Server", Figure::text(&lookup["server"])),
        ("Time", Figure::millis(&lookup["latency_ms"])),
    ]
}

fn exchange(exchange: &Value) -> ExpectedRow {
    let [method, host, uri] = ["method", "host", "uri"].map(|key| plain_text(&exchange[key]));
    vec![
        ("Frame", Figure::text(&exchange["frames"][0])),
        ("Flow", Figure::count(&exchange["flow"])),
        ("Request", Figure::Text(format!("{method} {host}{uri}"))),
        ("Status", Figure::text(&exchange["status"])),
        ("Body", Figure::bytes(&exchange["body_bytes"])),
        ("Segs", Figure::count(&exchange["segments"])),
        ("Server", Figure::millis(&exchange["timing_ms"]["server"])),
        ("Total", Figure::millis(&exchange["timing_ms"]["total"])),
    ]
}

fn handshake(handshake: &Value) -> ExpectedRow {
    let cipher_suite = plain_text(&handshake["cipher_suite"]);
    vec![
        ("Frame", Figure::text(&handshake["frames"][0])),
        ("Flow", Figure::count(&handshake["flow"])),
        ("Server", Figure::text(&handshake["sni"])),
        ("Version", Figure::text(&handshake["version"])),
        ("Cipher", Figure::Text(cipher_suite.trim_start_matches("TLS_").to_owned())),
        ("Handshake", Figure::millis(&handshake["handshake_ms"])),
        ("Total", Figure::millis(&handshake["timing_ms"]["total"])),
        ("Decrypted", Figure::Text(plain_text(&handshake["undecrypted_reason"]).replace('_', " "))),
    ]
}

fn query(query: &Value) -> ExpectedRow {
    vec![
        ("Frame", Figure::text(&query["frames"][0])),
        ("Flow", Figure::count(&query["flow"])),
        ("Database", Figure::text(&query["server"])),
        ("Command", Figure::text(&query["command"])),
        ("Result", Figure::text(or_else(&query["error"], &query["outcome"]))),
        ("Server", Figure::millis(&query["timing_ms"]["server"])),
        ("Total", Figure::millis(&query["timing_ms"]["total"])),
    ]
}

fn percentiles(times: &Value) -> ExpectedRow {
    vec![
        ("Median", Figure::millis(&times["p50"])),
        ("95%", Figure::millis(&times["p95"])),
        ("Max", Figure::millis(&times["max"])),
    ]
}

fn service(service: &Value) -> ExpectedRow {
    let label =
        format!("{} {}", plain_text(&service["server"]), service["name"].as_str().unwrap_or_default());
    let mut row = vec![
        ("Proto", Figure::text(&service["protocol"])),
        ("Server", Figure::text(&json!(label.trim_end()))),
        ("Requests", Figure::count(&service["count"])),
        ("Failed", Figure::count(&service["failed"])),
    ];
    row.extend(percentiles(&service["latency_ms"]));
    row
}

fn ping(ping: &Value) -> ExpectedRow {
    let mut row = vec![
        ("From", Figure::text(&ping["client"])),
        ("To", Figure::text(&ping["server"])),
        ("Sent", Figure::count(&ping["sent"])),
        ("Lost", Figure::share(&json!(number(&ping["lost"]) / number(&ping["sent"])))),
    ];
    row.extend(percentiles(&ping["rtt_ms"]));
    row
}

fn hop(hop: &Value) -> ExpectedRow {
    vec![
        ("Hop", Figure::count(&hop["ttl"])),
        ("Address", Figure::text(&hop["address"])),
        ("Best", Figure::millis(&hop["rtt_ms"]["min"])),
        ("Worst", Figure::millis(&hop["rtt_ms"]["max"])),
    ]
}

fn talker(talker: &Value) -> ExpectedRow {
    vec![
        ("Host", Figure::text(&talker["ip"])),
        ("Sent", Figure::bytes(&talker["sent_bytes"])),
        ("Received", Figure::bytes(&talker["received_bytes"])),
        ("Name", Figure::text(&talker["name"])),
    ]
}
