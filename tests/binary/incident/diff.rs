//! `wirelab diff`.

use serde_json::{Value, json};

use super::{SavedCapture, troubles};
use crate::run::*;
use crate::support::shop::{SEARCH, Visit, WEB, capture_of};
use crate::support::*;

/// A run of forty requests. Their times vary between 10 and 30 ms in an order that `shuffle` sets, and `alter` then
/// changes each by its index.
fn run_of(shuffle: u32, alter: impl Fn(u32, Visit) -> Visit) -> SavedCapture {
    SavedCapture::new(&capture_of((0..40).map(|index| {
        let think_ms = 10.0 + f64::from(index * shuffle % 21);
        alter(index, Visit { think_ms, ..Visit::at(f64::from(index) * 1000.0) })
    })))
}

fn diff(before: &SavedCapture, after: &SavedCapture) -> Value {
    json_of(&["diff", &before.path, &after.path, "--json"], b"")
}

fn changes(diff: &Value) -> Value {
    values_of(&diff["services"][0]["changes"], "latency failures rtt loss")
}

#[test]
fn a_difference_within_the_spread_is_no_change() {
    let before = run_of(5, |_, visit| visit);
    let after = run_of(8, |index, visit| Visit {
        think_ms: visit.think_ms + 2.0,
        status: if index == 7 { 503 } else { 200 },
        ..visit
    });
    let diff = diff(&before, &after);
    // One failure is more than none, and still may be chance.
    assert_eq!(changes(&diff), json!(["same", "unknown", "same", "same"]));
    assert_eq!(diff["services"][0]["grown_part"], Value::Null);
}

#[test]
fn a_slower_server_is_named_with_the_part_that_grew_and_the_finding_that_came() {
    let before = run_of(5, |_, visit| visit);
    let after = run_of(8, |_, visit| Visit { think_ms: visit.think_ms + 200.0, ..visit });

    let worse = diff(&before, &after);
    assert_eq!(changes(&worse), json!(["grew", "same", "same", "same"]));
    assert_eq!(values_of(&worse["services"][0], "server grown_part"), json!([WEB, "server"]));
    assert_eq!(values_of(&worse["services"][0]["after"], "count failed"), json!([40, 0]));
    assert_eq!(troubles(&worse["findings_came"]), ["slow_server"]);

    let better = diff(&after, &before);
    assert_eq!(changes(&better), json!(["shrank", "same", "same", "same"]));
    assert_eq!(troubles(&better["findings_went"]), ["slow_server"]);
    assert_contains(&stdout_of(&["diff", &before.path, &after.path], b""), &[WEB, "Slow server"]);
}

#[test]
fn failures_and_a_slow_tail_count_although_the_median_stays() {
    let before = run_of(5, |_, visit| visit);
    let after = run_of(8, |index, visit| match index % 4 {
        0 => Visit { status: 503, ..visit },
        1 => Visit { think_ms: 600.0, ..visit },
        _ => visit,
    });
    assert_eq!(changes(&diff(&before, &after)), json!(["tail_grew", "grew", "same", "same"]));
}

#[test]
fn a_few_requests_prove_nothing() {
    let run_of_three = |think_ms| {
        SavedCapture::new(&capture_of(
            [0.0, 1000.0, 2000.0].map(|start| Visit { think_ms, ..Visit::at(start) }),
        ))
    };
    let diff = diff(&run_of_three(5.0), &run_of_three(50.0));
    assert_eq!(diff["services"][0]["changes"]["latency"], "unknown");
}

#[test]
fn a_few_very_slow_requests_are_not_called_within_the_spread() {
    let after = run_of(8, |index, visit| if index < 3 { Visit { think_ms: 900.0, ..visit } } else { visit });
    assert_eq!(changes(&diff(&run_of(5, |_, visit| visit), &after))[0], "unknown");
}

#[test]
fn a_server_that_moved_is_paired_and_another_is_not() {
    let before = run_of(5, |_, visit| visit);
    let moved = diff(&before, &run_of(8, |_, visit| Visit { server: "198.51.100.9:80", ..visit }));
    assert_eq!(column(&moved["services"], "server"), json!(["198.51.100.9:80"]));
    assert_eq!(moved["services"][0]["before"]["server"], WEB);

    let other = diff(&before, &run_of(8, |_, visit| Visit { server: SEARCH, ..visit }));
    assert_eq!(items(&other["services"]).len(), 2);
    assert!(items(&other["services"]).iter().all(|service| service["changes"]["latency"] == "unknown"));
}

#[test]
fn compare_points_to_diff_for_captures_of_different_traffic() {
    let (before, after) =
        (run_of(5, |_, visit| visit), run_of(8, |_, visit| Visit { server: SEARCH, ..visit }));
    assert_failed(&run_wirelab(&["compare", &before.path, &after.path], b""), 1, "wirelab diff");
}
