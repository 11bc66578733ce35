//! Every cell of every `--table` is the JSON report's value, to its last digit.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use serde_json::{Value, json};

use super::figure::plain_text;
use super::outputs::Outputs;
use crate::support::{column, items, number};

/// Whether the JSON report has a column's values in its records. It gives the others once for the capture or a service.
fn is_in_records(table: &str, name: &str) -> bool {
    !matches!((table, name), (_, "capture" | "time" | "service_ms") | ("dns", "server_port"))
}

/// The value in a JSON flow that a CSV column holds. It is `None` for a column that these tests do not know.
fn flow_value(flow: &Value, name: &str) -> Option<Value> {
    let value = match name.split_once('_').unwrap_or((name, "")) {
        ("flow", "") => &flow["id"],
        ("turns", "") => &flow["turns"]["count"],
        ("vni" | "vlans", "") => &flow["tenant"][name],
        ("process", "") => &flow["process"]["name"],
        ("pid", "") => &flow["process"]["pid"],
        ("container", "") => &flow["process"]["container"],
        ("client" | "server", "process") => &flow[name]["name"],
        (end @ ("client" | "server"), key @ ("pid" | "container")) => &flow[format!("{end}_process")][key],
        ("c2s", "jitter_ms") => &flow["client_to_server"]["jitter_ms"],
        ("s2c", "jitter_ms") => &flow["server_to_client"]["jitter_ms"],
        ("c2s", key) => flow["client_to_server"].get(key)?,
        ("s2c", key) => flow["server_to_client"].get(key)?,
        // `rtt_at_most_ms` is a key of the flow itself, and the other RTT columns are keys of its `rtt_ms`.
        ("rtt", key) if key != "at_most_ms" => flow["rtt_ms"].get(key.trim_end_matches("_ms"))?,
        ("server", key @ ("p50_ms" | "max_ms")) => &flow["turns"]["server_ms"][key.trim_end_matches("_ms")],
        (end @ ("client" | "server"), key) => flow[end].get(key)?,
        ("translated", end) => &flow["translated"][end],
        _ => flow.get(name)?,
    };
    Some(value.clone())
}

/// The value in a JSON transaction or finding that a CSV column holds.
fn record_value(record: &Value, name: &str) -> Option<Value> {
    // A DNS lookup's server is an address alone. Other transactions' have a port too.
    let server = record["server"].as_str().and_then(|server| server.parse::<SocketAddr>().ok());
    let is_finding = record.get("blame").is_some();
    let value = match (name, server) {
        ("first_frame", _) => record["frames"][0].clone(),
        ("answers", _) => column(&record["answers"], "data"),
        ("client_ip", _) => record["client"].clone(),
        ("server_ip", None) if is_finding => record["server"]["ip"].clone(),
        ("server_port", None) if is_finding => record["server"]["port"].clone(),
        ("server_ip", None) => record["server"].clone(),
        ("server_ip", Some(server)) => json!(server.ip()),
        ("server_port", Some(server)) => json!(server.port()),
        _ => match record.get(name) {
            Some(value) => value.clone(),
            None => record["timing_ms"].get(name.strip_suffix("_ms")?)?.clone(),
        },
    };
    Some(value)
}

#[test]
fn every_csv_cell_is_the_json_reports_value() {
    let outputs = Outputs::new();
    for table in ["flows", "dns", "http", "tls", "queries", "findings"] {
        let text = outputs.analyze(&["--table", table]);
        let mut reader = csv::Reader::from_reader(text.as_bytes());
        let names = reader.headers().unwrap().clone();
        let mut found: Vec<Vec<String>> = Vec::new();
        for row in reader.records() {
            let row = row.unwrap();
            let cells = names.iter().zip(&row).filter(|(name, _)| is_in_records(table, name));
            found.push(cells.map(|(name, cell)| format!("{name}={cell}")).collect());
        }

        let value_of = if table == "flows" { flow_value } else { record_value };
        let mut expected: Vec<Vec<String>> = Vec::new();
        for record in items(&outputs.report[table]) {
            let cell = |name| {
                let value =
                    value_of(record, name).unwrap_or_else(|| panic!("{table} has no {name} in the JSON"));
                format!("{name}={}", plain_text(&value))
            };
            expected.push(names.iter().filter(|name| is_in_records(table, name)).map(cell).collect());
        }

        // A table gives each row when its record ends, and the report lists them by when they began.
        found.sort();
        expected.sort();
        assert!(!expected.is_empty(), "the capture has no {table}");
        assert_eq!(found, expected, "{table}");
    }
}

#[test]
fn the_service_times_in_the_tables_are_the_samples_of_the_services() {
    let outputs = Outputs::new();
    let mut times_by_port: BTreeMap<u64, Vec<f64>> = BTreeMap::new();
    for table in ["dns", "http", "tls", "queries"] {
        for line in outputs.analyze(&["--table", table, "--format", "ndjson"]).lines() {
            let row: Value = serde_json::from_str(line).unwrap();
            times_by_port
                .entry(row["server_port"].as_u64().unwrap())
                .or_default()
                .extend(row["service_ms"].as_f64());
        }
    }
    assert!(times_by_port.contains_key(&53) && times_by_port.len() > 2);
    for (port, times) in times_by_port {
        let is_on_port =
            |service: &&Value| service["server"].as_str().unwrap().ends_with(&format!(":{port}"));
        let latencies: Vec<_> = items(&outputs.report["services"])
            .iter()
            .filter(is_on_port)
            .map(|service| &service["latency_ms"])
            .collect();
        let samples: f64 = latencies.iter().filter_map(|latency| latency["samples"].as_f64()).sum();
        let longest =
            latencies.iter().filter(|latency| !latency.is_null()).map(|latency| number(&latency["max"]));
        assert_eq!(samples, times.len() as f64, "port {port}");
        assert_eq!(longest.reduce(f64::max), times.into_iter().reduce(f64::max), "port {port}");
    }
}
