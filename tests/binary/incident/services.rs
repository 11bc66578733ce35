//! The report's services, with their endpoints and their figures over time.

use serde_json::json;

use crate::support::shop::{SEARCH, Visit, WEB, capture_of, shop};
use crate::support::*;

#[test]
fn a_service_lists_its_endpoints_with_ids_folded_together() {
    let report = shop().report();
    let services = &report["services"];
    assert_eq!(rows_of(services, "server count failed"), json!([[WEB, 60, 5], [SEARCH, 30, 0]]));
    assert_eq!(
        rows_of(&services[0]["endpoints"], "name count failed"),
        json!([["GET 198.51.100.2:80/cart/*", 30, 5], ["GET 198.51.100.2:80/products", 30, 0]])
    );
}

#[test]
fn a_series_adds_up_to_its_service_and_places_each_fault_in_time() {
    let report = shop().report();
    let steps = |service: usize| items(&report["services"][service]["series"]["steps"]);
    assert_eq!(steps(0).iter().map(|step| number(&step["count"])).sum::<f64>(), 60.0);

    let failing = steps(0).iter().filter(|step| step["failed"] != 0);
    let failures: Vec<_> = failing.map(|step| values_of(step, "start_s failed")).collect();
    assert_eq!(report["services"][0]["series"]["interval_s"], 2.0);
    assert_eq!(failures, [json!([10.0, 2]), json!([12.0, 2]), json!([14.0, 1])]);

    for step in steps(1) {
        let think_ms = if (20.0..23.0).contains(&number(&step["start_s"])) { 400.0 } else { 8.0 };
        let error = number(&step["p95_ms"]) / (RTT_MS + think_ms) - 1.0;
        assert!(error.abs() < 0.02, "{step}");
    }
}

#[test]
fn endpoints_past_the_limit_are_counted_together() {
    let paths = (0..300).map(|index: u32| {
        let letters: String =
            index.to_string().bytes().map(|digit| char::from(digit - b'0' + b'k')).collect();
        &*format!("/{letters}").leak()
    });
    let visits = paths.zip(0..).map(|(path, index)| Visit { path, ..Visit::at(f64::from(index) * 100.0) });
    let report = capture_of(visits).report();

    let endpoints = items(&report["services"][0]["endpoints"]);
    assert_eq!(endpoints.len(), 256 + 1);
    let others = endpoints.iter().find(|endpoint| endpoint["name"].is_null()).unwrap();
    assert_eq!(others["count"], 300 - 256);
}

#[test]
fn a_short_table_says_when_its_rows_are_failures_and_not_the_slowest() {
    assert_contains(&shop().run(&["analyze", "-"]), &["5 of 90, failures first"]);
    assert_contains(&shop().run(&["analyze", "-", "--since", "16s"]), &["the 5 slowest of 42"]);
}
