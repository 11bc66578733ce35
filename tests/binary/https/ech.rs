//! Sessions with Encrypted Client Hello, which scripts/ech/record.go recorded from Go's TLS.

use std::fs;

use data_encoding::HEXLOWER;

use super::*;

/// A recorded session, and its client's key log.
struct Recording {
    flow: HttpsFlow,
    /// The lines that Go itself logged.
    secrets: String,
    /// The ECH_SECRET and ECH_CONFIG lines.
    ech_lines: String,
}

fn recording(name: &str) -> Recording {
    let read = |ending: &str| fs::read_to_string(format!("tests/cases/ech/{name}.{ending}")).unwrap();
    let mut flow = HttpsFlow::established();
    for line in read("txt").lines() {
        let (sender, hex) = line.split_once(' ').unwrap();
        flow.send(
            if sender == "client" { Client } else { Server },
            &HEXLOWER.decode(hex.as_bytes()).unwrap(),
        );
    }
    let log = read("keys");
    let (secrets, ech_lines) = log.split_at(log.find("ECH_SECRET").unwrap());
    Recording { flow, secrets: secrets.to_owned(), ech_lines: ech_lines.to_owned() }
}

/// The handshake secrets of sessions that are in no capture.
fn other_sessions(count: u32) -> String {
    (0..count)
        .map(|number| format!("SERVER_HANDSHAKE_TRAFFIC_SECRET {number:064x} {number:064x}\n"))
        .collect()
}

#[track_caller]
fn assert_page_was_read(report: &Value, inner_name: Option<&str>) {
    assert_eq!(rows_of(&report["http"], "host status body_bytes"), json!([["hidden.test", 200, 5]]));
    let handshakes = rows_of(&report["tls"], "sni inner_sni decrypted undecrypted_reason");
    assert_eq!(handshakes, json!([["public.test", inner_name, true, null]]));
}

#[test]
fn a_session_that_the_log_names_by_its_inner_hello_is_found_among_many() {
    for name in ["accepted", "retried"] {
        let Recording { flow, secrets, .. } = recording(name);
        assert_page_was_read(&flow.save(other_sessions(5000) + &secrets).report(), None);
    }
}

#[test]
fn an_ech_secret_opens_the_inner_hello() {
    for name in ["accepted", "retried"] {
        let Recording { flow, secrets, ech_lines } = recording(name);
        let folder = flow.save(ech_lines + &secrets);
        assert_page_was_read(&folder.report(), Some("hidden.test"));
        assert_eq!(folder.field_values("tls.ech.inner_server_name")[0], "hidden.test");
    }
}

#[test]
fn a_wrong_ech_secret_does_not_hide_the_session() {
    let Recording { flow, secrets, ech_lines } = recording("accepted");
    let (secret_line, config_line) = ech_lines.split_once('\n').unwrap();
    let (label_and_random, _) = secret_line.rsplit_once(' ').unwrap();
    let log = format!("{label_and_random} {:064}\n{config_line}{secrets}", 0);
    assert_page_was_read(&flow.save(log).report(), None);
}

#[test]
fn a_rejected_hello_leaves_the_session_under_its_outer_random() {
    let Recording { flow, secrets, ech_lines } = recording("rejected");
    for log in [secrets.clone(), ech_lines + &secrets] {
        let report = flow.save(log).report();
        assert_eq!(
            rows_of(&report["tls"][0]["alerts"], "from description")[0],
            json!(["client", "ech_required"])
        );
    }
}

/// To a reader without its keys, a session with ECH looks the same as one with GREASE.
#[test]
fn a_session_that_is_not_in_the_log_is_reported_as_without_a_log() {
    let flow = recording("accepted").flow;
    let report = flow.save(other_sessions(100) + &recording("retried").secrets).report();
    assert_eq!(report["tls"][0]["undecrypted_reason"], "no_key");
    assert_eq!(report["tls"], flow.capture.report()["tls"]);
}

#[test]
fn a_saved_capture_gets_the_keys_of_the_inner_hello_and_no_others() {
    let Recording { flow, secrets, ech_lines } = recording("accepted");
    let others = recording("retried");
    for (own_lines, inner_name) in [(secrets.clone(), None), (ech_lines + &secrets, Some("hidden.test"))] {
        let folder = flow.save(format!("{}{}{own_lines}", others.secrets, others.ech_lines));
        folder.run("packets c.pcap --keylog keys.log -w keyed.pcapng --embed-keys");
        assert_page_was_read(&folder.json("analyze keyed.pcapng --json"), inner_name);
        let saved = String::from_utf8_lossy(&folder.read("keyed.pcapng")).into_owned();
        assert!(others.secrets.lines().chain(others.ech_lines.lines()).all(|line| !saved.contains(line)));
    }
}
