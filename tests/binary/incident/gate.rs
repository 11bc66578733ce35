//! `--fail-on`.

use crate::run::*;
use crate::support::shop::shop;
use crate::support::*;

#[test]
fn the_exit_code_is_3_only_if_the_scope_has_what_is_named() {
    for (flags, exit_code) in [
        ("--fail-on error", 3),
        ("--fail-on error --since 16s", 0),
        ("--fail-on warning --since 16s", 3),
        ("--fail-on warning --until 9s", 0),
        ("--fail-on packet_loss", 0),
        ("--fail-on packet_loss,slow_server", 3),
        ("--fail-on error --json", 3),
        ("--fail-on error --table flows", 3),
        ("--fail-on error --every 5s", 3),
    ] {
        let output = run_wirelab(&words(&format!("analyze - {flags}")), &shop().pcapng());
        assert_eq!(output.status.code(), Some(exit_code), "{flags}: {}", stderr_text(&output));
        assert!(!output.stdout.is_empty(), "{flags}");
    }
}

#[test]
fn a_failure_names_its_finding_and_a_wrong_kind_lists_the_right_ones() {
    let run = |kind| run_wirelab(&["analyze", "-", "--fail-on", kind], &shop().pcapng());
    assert_failed(&run("server_error"), 3, "Server error at 198.51.100.2:80");
    assert_failed(&run("pakcet_loss"), 2, "packet_loss");
    assert_failed(&run("capture_duplicates"), 2, "how the capture was made");
}

#[test]
fn a_fault_of_the_capture_fails_nothing_but_is_mentioned() {
    let output = run_wirelab(&words("analyze - --fail-on warning"), &shop().snapped(24).pcapng());
    assert_succeeded(&output);
    assert_contains(&stderr_text(&output), &["--fail-on had little to judge"]);
}
