//! Captures whose right answers are known: situations that analyzers misread, and real transfers over a link that
//! logged what it did.
//!
//! Beside each capture in `tests/cases` is a JSON file whose `expect` object maps paths into the report, such as
//! `flows.0.state`, to expectations. A `.keys` file of the same name is its key log.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::run::json_of;
use crate::support::number;

/// Expected numbers are written to three decimals.
const TOLERANCE: f64 = 1.5e-3;

/// The values that a path leads to. The step `#` is an array's length, and `*` is each of its items.
fn values_at(node: &Value, steps: &[&str]) -> Vec<Value> {
    match (steps, node) {
        ([], _) => vec![node.clone()],
        (["#"], Value::Array(items)) => vec![items.len().into()],
        (["*", rest @ ..], Value::Array(items)) => {
            items.iter().flat_map(|item| values_at(item, rest)).collect()
        }
        ([step, rest @ ..], _) => {
            let child = match step.parse::<usize>() {
                Ok(index) => node.get(index),
                Err(_) => node.get(step),
            };
            child.map(|child| values_at(child, rest)).unwrap_or_default()
        }
    }
}

/// `expected` is a value, or a range of numbers written as `{"min": a, "max": b}`.
fn value_matches(found: &Value, expected: &Value) -> bool {
    match (found.as_f64(), expected) {
        (Some(found), Value::Object(range)) => {
            (number(&range["min"])..=number(&range["max"])).contains(&found)
        }
        (Some(found), Value::Number(_)) => (found - number(expected)).abs() <= TOLERANCE,
        _ => found == expected,
    }
}

/// `{"none": v}` is met if no value found matches `v`, and `{"count": n, "of": v}` if exactly `n` do.
/// Any other expectation is met if some value matches it.
fn is_met(expectation: &Value, found: &[Value]) -> bool {
    let count_matching =
        |expected: &Value| found.iter().filter(|value| value_matches(value, expected)).count();
    if let Some(unwanted) = expectation.get("none") {
        count_matching(unwanted) == 0
    } else if let Some(count) = expectation.get("count") {
        count_matching(&expectation["of"]) == *count
    } else {
        count_matching(expectation) > 0
    }
}

fn check_case(capture: &str, expectations_file: &Path) {
    let mut args = vec!["analyze", "--json", capture];
    let keylog = expectations_file.with_extension("keys");
    if keylog.exists() {
        args.extend(["--keylog", keylog.to_str().unwrap()]);
    }
    let report = json_of(&args, b"");
    let case: Value = serde_json::from_slice(&fs::read(expectations_file).unwrap()).unwrap();
    for (path, expectation) in case["expect"].as_object().unwrap() {
        let steps: Vec<_> = path.split('.').collect();
        let found = values_at(&report, &steps);
        assert!(is_met(expectation, &found), "{capture}: {path} should be {expectation}, and is {found:?}");
    }
}

/// `case_count` keeps a case from going missing unnoticed.
fn check_folder(name: &str, case_count: usize) {
    let folder = Path::new("tests/cases").join(name);
    let files: Vec<PathBuf> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    let cases: Vec<_> = files.iter().filter(|path| path.extension().unwrap() == "json").collect();
    assert_eq!(cases.len(), case_count);
    for case in cases {
        // The capture may be pcap or pcapng, and may be compressed.
        let prefix = format!("{}.pcap", case.with_extension("").display());
        let capture = files.iter().filter_map(|file| file.to_str()).find(|file| file.starts_with(&prefix));
        check_case(capture.unwrap(), case);
    }
}

#[test]
fn traffic_that_analyzers_often_misread_is_read_correctly() {
    check_folder("reading", 24);
}

#[test]
fn the_links_that_hosts_own_tools_write_are_read() {
    check_folder("links", 8);
}

#[test]
fn diagnoses_agree_with_the_faults_that_the_link_injected() {
    check_folder("diagnosis", 11);
}

#[test]
fn figures_are_correct_in_imperfect_captures() {
    check_folder("figures", 22);
}

#[test]
fn verdicts_are_right_where_failures_hide_and_where_health_looks_like_failure() {
    check_folder("verdict", 29);
}

#[test]
fn incidents_staged_with_real_servers_get_the_right_verdict_and_blame() {
    check_folder("incidents", 48);
}

#[test]
fn quic_between_real_programs_is_measured_as_its_link_and_its_ends_had_it() {
    check_folder("quic", 8);
}

#[test]
fn grpc_tls_and_quic_are_read_where_they_hide_their_outcomes_or_their_keys() {
    check_folder("protocols", 6);
}

#[test]
fn healthy_runs_of_real_servers_are_called_healthy() {
    check_folder("healthy", 26);
}

#[test]
fn calls_of_grpc_and_requests_of_http3_are_as_their_programs_saw_them() {
    check_folder("http3_grpc", 12);
}

#[test]
fn queries_are_as_real_database_clients_saw_them() {
    check_folder("databases", 16);
}

#[test]
fn real_time_udp_has_the_figures_that_ffmpeg_iperf3_echo_and_chrony_reported() {
    check_folder("real_time", 10);
}
