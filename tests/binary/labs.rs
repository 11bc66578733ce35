//! `wirelab lab run` as a student uses it: live without privilege, and from the recordings.

#![cfg(unix)]

use std::process::Output;

use serde_json::{Value, json};

use crate::run::*;
use crate::support::*;
use crate::unprivileged::UserFolder;

/// A teacher's own lab file.
const OWN_LAB: &str = r#"version = 1
title = "Mine"
question = "How large?"
explanation = "The page had {{ get.body_bytes | count }} bytes, in frame {{ frames(get, 'http.response')[0].number }}."
[[runs]]
name = "only"
steps = [{ name = "get", fetch = { size = 1200 } }]
"#;

impl UserFolder {
    pub(crate) fn run_lab(&self, args: &str) -> Output {
        self.shell(&format!("./wirelab lab run {args}"))
    }

    #[track_caller]
    pub(crate) fn lab_report(&self, args: &str) -> Value {
        serde_json::from_str(&successful_stdout(self.run_lab(&format!("{args} --json")))).unwrap()
    }
}

#[track_caller]
fn successful_stdout(output: Output) -> String {
    assert_succeeded(&output);
    String::from_utf8(output.stdout).unwrap()
}

/// A lesson's text on one line, since where its lines break depends on the run's figures.
#[track_caller]
pub(crate) fn unwrapped(output: Output) -> String {
    with_single_spaces(&successful_stdout(output))
}

/// The name in each row of `wirelab lab list`.
pub(crate) fn built_in_labs() -> Vec<String> {
    let listing = stdout_of(&["lab", "list"], b"");
    let rows = listing.lines().take_while(|line| !line.is_empty());
    let names: Vec<_> = rows.map(|row| row.split_whitespace().nth(1).unwrap().to_owned()).collect();
    let expected =
        "encapsulation segmentation tcp-vs-udp dns http-vs-https measure congestion bufferbloat routing";
    assert_eq!(names, words(expected));
    names
}

/// Checks that a run with the default settings shows what its lab is meant to teach.
fn assert_lesson_holds(report: &Value) {
    let checks = items(&report["checks"]);
    assert!(checks.len() >= 4, "{checks:#?}");
    assert!(checks.iter().all(|check| check["ok"] == true), "{checks:#?}");
    let steps = &report["results"];
    match report["lab"].as_str().unwrap() {
        "encapsulation" => assert_encapsulation(steps),
        "segmentation" => assert_segmentation(steps),
        "tcp-vs-udp" => assert_tcp_vs_udp(steps),
        "dns" => assert_dns(steps),
        "http-vs-https" => assert_http_vs_https(steps),
        "measure" => assert_measure(steps),
        "congestion" => assert_congestion(steps),
        "bufferbloat" => assert_bufferbloat(steps),
        "routing" => assert_routing(steps),
        other => panic!("no test of {other}"),
    }
}

fn assert_encapsulation(steps: &Value) {
    assert_eq!(steps["get"]["request_bytes"], 68);
    assert_eq!(steps["get"]["http"]["body_bytes"], 500);
}

fn assert_segmentation(steps: &Value) {
    let mss = |step: &str| number(&steps[step]["flow"]["server_to_client"]["mss"]);
    assert_eq!(mss("page"), 1448.0);
    assert_eq!(mss("jumbo"), 8948.0);
    assert!((70.0..75.0).contains(&number(&steps["page"]["http"]["segments"])));
    assert!((2..12).contains(&items(&steps["page"]["flights"]).len()));
    assert_eq!(values_of(&steps["datagram"], "frames arrived"), json!([3, true]));
}

fn assert_tcp_vs_udp(steps: &Value) {
    let tcp = &steps["steady"]["tcp"];
    assert_eq!(number(&tcp["delivered"]), 200.0);
    assert_eq!(number(&tcp["reordered"]), 0.0);
    assert!(items(&tcp["messages"]).iter().any(|message| message["waited_for"].is_u64()));
    assert!((2.0..30.0).contains(&number(&steps["steady"]["udp"]["lost"])));
    assert!(items(&steps["burst"]["server_reads"]).len() < 10);
}

fn assert_dns(steps: &Value) {
    assert_eq!(steps["aaaa"]["dns"]["answers"][0]["data"], "2001:db8::2");
    assert_eq!(items(&steps["alias"]["dns"]["answers"]).len(), 3);
    assert_eq!(steps["missing"]["dns"]["rcode"], "NXDOMAIN");
    assert_eq!(steps["long"]["dns"]["truncated"], true);
    assert!(number(&steps["lost"]["dns"]["latency_ms"]) > 1000.0);
}

fn assert_http_vs_https(steps: &Value) {
    const LINK_RTT_MS: f64 = 50.0;
    for (step, round_trips) in [("http", 2.0), ("tls13", 3.0), ("tls12", 4.0)] {
        assert!(number(&steps[step]["timing_ms"]["total"]) >= round_trips * LINK_RTT_MS, "{step}");
    }
    assert!(steps["tls13"]["tls"]["certificate"].is_null());
    assert!(steps["tls12"]["tls"]["certificate"].is_object());
}

fn assert_measure(steps: &Value) {
    assert!((20.0..60.0).contains(&number(&steps["small"]["udp"]["rtt_ms"]["min"])));
    assert!((3e6..9.7e6).contains(&number(&steps["load"]["flow"]["server_to_client"]["goodput_bps"])));
    assert!(number(&steps["load"]["probes"]["truth"]["queueing_ms"]) > 5.0);
    assert!(number(&steps["lossy"]["truth"]["down"]["dropped"]) > 0.0);
}

fn assert_congestion(steps: &Value) {
    let kernel = &steps["alone"]["kernel"];
    let cuts =
        |cause: &'static str| items(&kernel["reductions"]).iter().filter(move |cut| cut["cause"] == cause);
    assert_eq!(kernel["congestion"], "reno");
    // Reno halves its window, which may have grown since it was last read.
    let is_halving =
        |cut: &&Value| (0.45..0.6).contains(&(number(&cut["ssthresh"]) / number(&cut["cwnd_before"])));
    assert!(cuts("loss").filter(is_halving).count() >= 2, "{kernel:#}");
    assert!(
        cuts("timeout").any(|cut| number(&cut["time_ms"]) > 2000.0 && number(&cut["cwnd"]) <= 2.0),
        "{kernel:#}"
    );

    let mut shared_bps = 0.0;
    for algorithm in
        ["reno", "cubic", "bbr"].into_iter().filter(|&name| name != "bbr" || steps[name]["skipped"].is_null())
    {
        assert_eq!(steps[algorithm]["kernel"]["congestion"], algorithm);
        shared_bps += number(&steps[algorithm]["shared_goodput_bps"]);
    }
    assert!((4e6..6.3e6).contains(&shared_bps), "{shared_bps}");
    assert!(number(&steps["near"]["shared_goodput_bps"]) > number(&steps["far"]["shared_goodput_bps"]));
}

fn assert_bufferbloat(steps: &Value) {
    let ping_ms = |queue: &str| number(&steps[format!("{queue}_ping")]["rtt_ms"]["p50"]);
    let count = |queue: &str, what: &str| number(&steps[queue]["truth"]["down"][what]);
    for queue in ["short", "codel", "ecn"] {
        assert!(ping_ms("deep") > 3.0 * ping_ms(queue), "{queue}");
    }
    assert!(number(&steps["short"]["goodput_bps"]) < number(&steps["deep"]["goodput_bps"]));
    assert!(count("codel", "aqm_dropped") > 0.0 && count("codel", "frames_marked") == 0.0);
    assert!(count("ecn", "frames_marked") > 0.0 && count("ecn", "dropped") == 0.0);
    assert!(items(&steps["ecn"]["kernel"]["reductions"]).iter().any(|cut| cut["cause"] == "ecn"));
}

fn assert_routing(steps: &Value) {
    assert_eq!(values_of(&steps["lease"], "address router"), json!(["192.168.1.2", "192.168.1.1"]));
    let nodes: Vec<_> =
        items(&steps["trace"]["hops"]).iter().map(|hop| hop["node"].as_str().unwrap()).collect();
    assert_eq!(nodes, ["home", "isp", "core", "server"]);
    let web = items(&steps["get"]["nat"]).iter().find(|row| row["remote"] == "192.0.2.2:80").unwrap();
    let port = &steps["get"]["flow"]["client"]["port"];
    assert_eq!(
        values_of(web, "inside outside"),
        json!([format!("192.168.1.2:{port}"), format!("198.51.100.17:{port}")])
    );
    assert_eq!(values_of(&steps["upload"]["kernel"], "path_mtu mss"), json!([1400, 1348]));
}

#[test]
fn the_routing_lab_shows_one_packet_at_each_hop() {
    let text = unwrapped(UserFolder::new().run_lab("routing --recorded"));
    assert_contains(
        &text,
        &[
            "TTL * 64 63 62 61",
            "Source IP * 192.168.1.2 198.51.100.17 198.51.100.17 198.51.100.17",
            "Dest. IP 192.0.2.2 192.0.2.2 192.0.2.2 192.0.2.2",
            "dropped by a router",
        ],
    );
}

#[test]
fn every_lab_runs_live_without_privilege_and_reads_the_same_from_its_folder() {
    let Some(folder) = UserFolder::with_lab_network() else { return };
    for lab in built_in_labs() {
        let live = folder.lab_report(&format!("{lab} --out {lab} --force"));
        assert_eq!(live["mode"], "live");
        assert_lesson_holds(&live);
        let reread = folder.lab_report(&format!("{lab} --from {lab}"));
        assert_eq!(reread["mode"], "recorded");
        assert_lesson_holds(&reread);
    }
    assert_failed(&folder.run_lab("dns --out dns"), 1, "add --force");
    assert_failed(&folder.run_lab("dns --from measure"), 1, "other steps than this lab has");
}

#[test]
fn every_recording_teaches_its_lesson_and_says_that_it_is_recorded() {
    let folder = UserFolder::new();
    for lab in built_in_labs() {
        let report = folder.lab_report(&format!("{lab} --recorded"));
        assert_eq!(report["mode"], "recorded");
        assert_lesson_holds(&report);

        let text = successful_stdout(folder.run_lab(&format!("{lab} --recorded")));
        assert_contains(&text, &["Recorded, not live"]);
        assert_lacks(&text, &["unknown"]);
        assert!(text.lines().all(|line| line.chars().count() <= 100), "{text}");
    }
    assert_failed(&folder.run_lab("dns --ui"), 2, "needs a terminal");
    for flags in ["--loss 3%", "--ipv6", "--sweep loss=0%,3%"] {
        assert_failed(
            &folder.run_lab(&format!("measure --recorded {flags}")),
            2,
            "a recording cannot follow",
        );
    }
}

#[test]
fn the_https_lab_hides_the_page_without_the_key_and_shows_it_with_the_key() {
    let text = unwrapped(UserFolder::new().run_lab("http-vs-https --recorded"));
    assert_contains(
        &text,
        &["Page asked for /bytes/1000 hidden hidden", "client Application Data GET /bytes/1000"],
    );
}

#[test]
fn where_namespaces_are_refused_the_recording_is_used() {
    let Some(folder) = UserFolder::with_lab_network() else { return };
    folder.write("own.toml", OWN_LAB);
    // A user who is not mapped in a user namespace may make no other.
    let run_refused = |args| folder.shell(&format!("unshare --user ./wirelab lab run {args}"));
    assert_contains(&unwrapped(run_refused("dns")), &["Recorded, not live", "For a live run", "NXDOMAIN"]);
    assert_failed(&run_refused("dns --delay 5ms"), 2, "For a live run");
    assert_failed(&run_refused("own.toml"), 1, "use it with --from");
}

#[test]
fn a_lessons_text_follows_the_flags() {
    let Some(folder) = UserFolder::with_lab_network() else { return };
    for (args, expected) in [
        ("encapsulation --ipv6", "by neighbour discovery"),
        ("encapsulation --arp=false --timestamps=false", "lies at offset 54"),
        ("segmentation --mtu 9000 --delay 2ms", "fitted its MTU"),
        ("segmentation --drop up:udp:2 --delay 2ms", "never reached the server's program"),
        ("segmentation --drop down:data:2 --delay 2ms", "starts at sequence number 1,449"),
        ("segmentation --drop up:udp:2 --delay 2ms", "Self-check: ✓"),
        ("measure --rate 1mbit", "the link was the limit, and not the loss"),
        ("tcp-vs-udp --loss 0%", "no message was caught behind a lost one"),
        ("routing --ipv6", "Hop limit * 64 63 62 61"),
        ("routing --ipv6", "Len=1428, dropped by a router"),
        ("routing --duplicate 30% --checks", "Least TCP round trip 30."),
        ("routing --mtu 1500 --arp=false", "fitted the whole path from the start"),
        ("dns --sweep delay=1ms,2ms", "delay 2ms"),
    ] {
        assert_contains(&unwrapped(folder.run_lab(args)), &[expected]);
    }
}

#[test]
fn a_sweep_gives_each_value_its_run_and_the_mathis_bound() {
    let Some(folder) = UserFolder::with_lab_network() else { return };
    let report = folder.lab_report("measure --sweep loss=0%,5% --out sweep");
    let [lossless, lossy] = [0, 1].map(|point| &report["results"]["points"][point]["steps"]["load"]);
    assert_eq!(number(&lossless["link"]["down"]["loss"]), 0.0);
    assert_eq!(number(&lossy["link"]["down"]["loss"]), 0.05);
    assert!(number(&lossy["goodput_bps"]) < number(&lossless["goodput_bps"]));

    assert_succeeded(&folder.shell("test -s sweep/point_2/link.csv"));
    let text = successful_stdout(folder.shell("cat sweep/report.txt"));
    assert_contains(&text, &["5%, Mathis bound"]);
    assert_lacks(&text, &["0%, Mathis bound"]);
}

#[test]
fn a_teachers_lab_runs_and_mistakes_in_its_template_are_pointed_at() {
    let Some(folder) = UserFolder::with_lab_network() else { return };
    folder.write("own.toml", OWN_LAB);
    assert_contains(
        &unwrapped(folder.run_lab("own.toml --out kept")),
        &["The page had 1,200 bytes, in frame "],
    );
    for (right, wrong, remedy) in [
        ("body_bytes", "body_byte", "line 4: nothing here is named `body_byte`: did you mean `body_bytes`?"),
        ("| count", "| cont", "figures take time, size"),
        ("http.response", "http.respons", "in the filter `http.respons`"),
        ("[0]", "[9]", "this run has no such figure"),
    ] {
        folder.write("wrong.toml", &OWN_LAB.replace(right, wrong));
        assert_failed(&folder.run_lab("wrong.toml --from kept"), 2, remedy);
    }
    assert_failed(&folder.run_lab("missing.toml"), 2, "choose encapsulation");
}

#[test]
fn a_step_that_fails_is_reported_in_place_of_the_explanation() {
    let Some(folder) = UserFolder::with_lab_network() else { return };
    folder.write("own.toml", &OWN_LAB.replace("name = \"only\"", "name = \"only\"\ntime_limit = \"300ms\""));
    let output = folder.run_lab("own.toml --loss 100%");
    assert_failed(&output, 1, "step get of run only failed");
    let text = String::from_utf8_lossy(&output.stdout);
    assert_contains(&text, &["The lab did not finish", ", dropped"]);
    assert_lacks(&text, &["The page had"]);
}
