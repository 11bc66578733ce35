//! What the commands show of real programs' traffic, in which every value and password is one word.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::run::{json_of, stdout_of};
use crate::support::*;

const FOLDER: &str = "tests/cases/databases";
const SECRET: &str = "hunter2";

/// The output of `command` on the recording called `name`, with its keys if it has any.
fn output(name: &str, command: &str, flags: &[&str]) -> String {
    let (capture, keys) = (format!("{FOLDER}/{name}.pcap.zst"), format!("{FOLDER}/{name}.keys"));
    let mut args = [&[command, &capture], flags].concat();
    if Path::new(&keys).exists() {
        args.extend(["--keylog", &keys]);
    }
    stdout_of(&args, b"")
}

fn values(name: &str, field: &str) -> Vec<String> {
    output(name, "packets", &["-Y", field, "-T", "fields", "-e", field]).lines().map(str::to_owned).collect()
}

#[test]
fn no_report_or_summary_line_holds_a_value_or_a_password() {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("page.html");
    for name in [
        "psql_plain",
        "psql_tls",
        "psycopg_pipeline",
        "mariadb_plain",
        "mariadb_tls",
        "mysql_attributes",
        "mysql_compressed",
    ] {
        let was_sent = format!("pgsql contains \"{SECRET}\" || mysql contains \"{SECRET}\"");
        assert_ne!(output(name, "packets", &["-Y", &was_sent]), "");
        let texts = [
            output(name, "packets", &[]),
            output(name, "analyze", &["--force", "--html", page.to_str().unwrap()]),
            output(name, "analyze", &["--flow", "0"]),
            output(name, "analyze", &["--json"]),
            output(name, "analyze", &["--table", "queries"]),
            fs::read_to_string(&page).unwrap(),
        ];
        for text in texts {
            assert_lacks(&text, &[SECRET]);
        }
    }
}

#[test]
fn fields_have_what_was_sent() {
    assert_eq!(values("psql_tls", "pgsql.code"), ["23505", "22P02", "00000"]);
    assert_eq!(values("psql_tls", "pgsql.query")[3], "CREATE ROLE app LOGIN PASSWORD 'hunter2';");
    assert_eq!(values("psql_plain", "pgsql.constraint_name"), ["items_pkey"]);
    let mut codes = values("mariadb_tls", "mysql.error_code");
    codes.retain(|code| !code.starts_with("65535"));
    assert_eq!(codes, ["1062", "1064", "1054"]);
    assert_eq!(values("mariadb_tls", "mysql.user"), ["demo"]);
    assert_eq!(values("mariadb_plain", "mysql.auth_switch_request.name"), ["mysql_native_password"]);
    assert_eq!(values("mysql_attributes", "mysql.query").last().unwrap().trim(), "SELECT SLEEP(0.4)");
    let summaries = output("psql_plain", "packets", &[]);
    assert_contains(&summaries, &["Simple query: SELECT ?::int", "Error 23505 (unique violation)"]);
}

#[test]
fn without_keys_the_handshake_is_read_and_the_turns_are_timed() {
    for name in ["psql_tls", "mariadb_tls"] {
        let report = json_of(&["analyze", "--json", &format!("{FOLDER}/{name}.pcap.zst")], b"");
        assert_eq!(rows_of(&report["tls"], "outcome undecrypted_reason"), json!([["ok", "no_key"]]));
        assert_eq!(values_of(&report, "verdict queries"), json!(["slow", []]));
    }
}

#[test]
fn statements_sum_up_their_queries() {
    let report: serde_json::Value =
        serde_json::from_str(&output("psycopg_pipeline", "analyze", &["--json"])).unwrap();
    let command = "INSERT INTO items VALUES (?, ?)";
    let statement =
        items(&report["statements"]).iter().find(|statement| statement["command"] == command).unwrap();
    assert_eq!(values_of(statement, "protocol count failed"), json!(["postgresql", 4, 1]));
    let queries = items(&report["queries"]).iter().filter(|query| query["command"] == command);
    // The runs were in one pipeline, so the client waited little longer than for the slowest.
    let slowest_ms = queries.filter_map(|query| query["latency_ms"].as_f64()).fold(0.0, f64::max);
    let total_ms = number(&statement["total_ms"]);
    assert!((slowest_ms..1.2 * slowest_ms).contains(&total_ms));
    let total = format!("{:.0} µs", total_ms * 1000.0);
    let totals: Vec<_> =
        items(&report["statements"]).iter().map(|statement| number(&statement["total_ms"])).collect();
    assert!(totals.is_sorted_by(|a, b| a >= b));

    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("page.html");
    let text = output("psycopg_pipeline", "analyze", &["--html", page.to_str().unwrap()]);
    assert_contains(&with_single_spaces(&text), &["Statements 5", &format!("{command} 4 1 {total}")]);
    assert_contains(&fs::read_to_string(page).unwrap(), &["Statements", &total]);
    assert_contains(
        &output("psycopg_pipeline", "analyze", &["--table", "statements"]),
        &[&format!("\"{command}\",4,1,")],
    );
    // Where nothing is repeated, the queries have said it all.
    assert_lacks(&output("psql_plain", "analyze", &[]), &["\nStatements"]);
}
