use serde_json::json;

use super::*;

const PORT: u16 = 5432;
const SSL_REQUEST: &[u8] = b"\0\0\0\x08\x04\xd2\x16\x2f";
const GSS_REQUEST: &[u8] = b"\0\0\0\x08\x04\xd2\x16\x30";
const STARTUP: &[u8] = b"\0\0\0\x10\0\x03\0\0user\0a\0\0";

/// Messages, each written as its type and then its content.
fn messages(all: &[&str]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for message in all {
        let (kind, content) = message.split_at(1);
        bytes.extend(kind.bytes());
        bytes.extend((content.len() as u32 + 4).to_be_bytes());
        bytes.extend(content.bytes());
    }
    bytes
}

fn query(text: &str) -> Vec<u8> {
    messages(&[&format!("Q{text}\0")])
}

/// Parse, Bind and Execute of the unnamed statement, with no Sync.
fn extended(text: &str) -> Vec<u8> {
    messages(&[&format!("P\0{text}\0\0\0"), "B\0\0\0\0\0\0\0\0", "E\0\0\0\0\0"])
}

fn done() -> Vec<u8> {
    messages(&["CSELECT 1\0", "ZI"])
}

/// A result of about `len` bytes.
fn rows(len: usize) -> Vec<u8> {
    let row = messages(&[&format!("D\0\x01\0\0\0\x60{}", "x".repeat(96))]);
    [messages(&["T\0\0"]), row.repeat(len / row.len()), done()].concat()
}

fn error(severity: &str, code: &str) -> Vec<u8> {
    messages(&[&format!("ES{severity}\0C{code}\0Mno\0\0")])
}

fn log_in(tcp: &mut TcpBuilder) {
    ask(tcp, STARTUP, 0.0, messages(&["R\0\0\0\0", "ZI"]));
}

fn logged_in() -> TcpBuilder {
    let mut tcp = connect(PORT);
    log_in(&mut tcp);
    tcp
}

#[test]
fn queries_are_found_however_the_stream_is_divided() {
    let requests = [extended("SELECT 1"), extended("SELECT a"), messages(&["S"]), query("SELECT b")].concat();
    let answers = [
        messages(&["1", "2", "CSELECT 1\0", "N\0", "1", "2"]),
        done(),
        error("ERROR", "42703"),
        messages(&["ZI"]),
    ];
    for segment_len in [1, 2, 7, MSS] {
        let mut tcp = connect(PORT);
        let login = messages(&["R\0\0\0\0", "ZI"]);
        for (from, bytes) in
            [(Client, STARTUP), (Server, &login), (Client, &requests), (Server, &answers.concat())]
        {
            for segment in bytes.chunks(segment_len) {
                tcp.send(from, segment);
            }
        }
        assert_eq!(
            queries(&tcp.report()),
            ["LOGIN ok", "SELECT ? ok", "SELECT a ok", "SELECT b error 42703"]
        );
    }
}

#[test]
fn requests_for_encryption_count_as_connecting() {
    let mut tcp = connect(7000);
    ask(&mut tcp, GSS_REQUEST, 0.0, "N");
    ask(&mut tcp, SSL_REQUEST, 0.0, "N");
    log_in(&mut tcp);
    let report = tcp.report();
    assert_eq!(queries(&report), ["LOGIN ok"]);
    assert_eq!(number(&report["queries"][0]["timing_ms"]["connect"]).round(), 3.0 * RTT_MS);
}

#[test]
fn a_session_encrypted_by_gssapi_is_said_to_be_unread() {
    let mut tcp = connect(PORT);
    ask(&mut tcp, GSS_REQUEST, 0.0, "G");
    ask(&mut tcp, query("SELECT 1"), 0.0, done());
    let report = tcp.report();
    assert_eq!(report["queries"], json!([]));
    assert_eq!(rows_of(&report["unchecked"], "what protocol"), json!([["outcomes", "PostgreSQL"]]));
}

#[test]
fn a_server_that_is_slow_or_silent_before_the_login_is_found() {
    let mut slow = connect(PORT);
    ask(&mut slow, SSL_REQUEST, 2000.0, "N");
    log_in(&mut slow);
    assert_eq!(problems(&slow.report()), ["slow_server"]);

    let mut silent = connect(PORT);
    silent.send(Client, SSL_REQUEST).wait_ms(RTT_MS).ack(Server).wait_ms(5000.0).close();
    assert_eq!(queries(&silent.report()), ["LOGIN unanswered"]);
}

#[test]
fn a_login_counts_its_slowest_round_and_not_the_clients_pause() {
    for (first_ms, pause_ms, second_ms) in [(900.0, 0.0, 0.0), (0.0, 0.0, 900.0), (0.0, 900.0, 0.0)] {
        let mut tcp = connect(PORT);
        ask(&mut tcp, STARTUP, first_ms, messages(&["R\0\0\0\x03"]));
        tcp.ack(Client).wait_ms(pause_ms);
        ask(&mut tcp, messages(&["psecret\0"]), second_ms, messages(&["R\0\0\0\0", "ZI"]));
        let report = tcp.report();
        assert_eq!(latencies(&report), [Some(981)]);
        assert_eq!(number(&report["queries"][0]["timing_ms"]["server"]).round(), first_ms + second_ms);
    }
}

#[test]
fn only_errors_that_are_not_an_applications_routine_fail_the_verdict() {
    let cases: [(&str, &[&str]); 6] = [
        ("23505", &[]),
        ("40001", &[]),
        ("42P01", &[]),
        ("53100", &["server_error"]),
        ("25006", &["server_error"]),
        ("XX000", &["server_error"]),
    ];
    for (code, expected) in cases {
        let mut tcp = logged_in();
        ask(&mut tcp, query("COMMIT"), 0.0, [error("ERROR", code), messages(&["ZI"])].concat());
        assert_eq!(problems(&tcp.report()), expected, "{code}");
    }
    for (code, expected) in [("3D000", "login_refused"), ("53300", "server_error"), ("57P03", "server_error")]
    {
        let mut tcp = connect(PORT);
        ask(&mut tcp, STARTUP, 0.0, [messages(&["R\0\0\0\0"]), error("FATAL", code)].concat());
        tcp.fin(Server);
        assert_eq!(problems(&tcp.report()), [expected], "{code}");
    }
}

#[test]
fn a_shutdown_fails_a_query_and_not_an_idle_session() {
    let mut idle = logged_in();
    idle.wait_ms(5000.0).send(Server, error("FATAL", "57P01")).fin(Server);
    assert_eq!(idle.report()["verdict"], "healthy");

    let mut busy = logged_in();
    ask(&mut busy, [query("SELECT a"), query("SELECT b")].concat(), 0.0, error("FATAL", "57P01"));
    busy.fin(Server);
    assert_eq!(problems(&busy.report()), ["server_error"]);
}

#[test]
fn the_server_is_not_blamed_until_it_is_told_to_flush() {
    let mut tcp = logged_in();
    tcp.send(Client, extended("SELECT a")).wait_ms(RTT_MS).ack(Server).wait_ms(3000.0);
    let mut abandoned = tcp.clone();
    let answers = [messages(&["1", "2", "CSELECT 1\0", "1", "2"]), done()].concat();
    ask(&mut tcp, [extended("SELECT b"), messages(&["S"])].concat(), 0.0, answers);
    assert_eq!(queries(&tcp.report()), ["LOGIN ok", "SELECT a ok", "SELECT b ok"]);
    assert_eq!(tcp.report()["verdict"], "healthy");
    assert_eq!(queries(&abandoned.close().report()), ["LOGIN ok", "SELECT a cancelled"]);
}

#[test]
fn a_flush_is_answered_without_a_sync_and_a_portal_goes_on() {
    let mut tcp = logged_in();
    ask(&mut tcp, messages(&["Ps\0SELECT a\0\0\0", "DSs\0", "H"]), 0.0, messages(&["1", "t\0\0", "T\0\0"]));
    ask(&mut tcp, messages(&["Bp\0s\0\0\0\0\0\0\0", "Ep\0\0\0\0\x01", "H"]), 10.0, messages(&["2", "s"]));
    ask(&mut tcp, messages(&["Ep\0\0\0\0\x01", "S"]), 20.0, done());
    ask(&mut tcp, messages(&["CSs\0", "S"]), 0.0, messages(&["3", "ZI"]));
    ask(&mut tcp, messages(&["S"]), 500.0, messages(&["ZI"]));
    let report = tcp.report();
    assert_eq!(
        queries(&report),
        ["LOGIN ok", "PREPARE SELECT a ok", "SELECT a ok", "SELECT a ok", "(sync) ok"]
    );
    assert_eq!(latencies(&report), [40, 40, 50, 60, 540].map(Some));
}

#[test]
fn copy_in_the_extended_protocol_has_two_syncs_and_one_answer() {
    let mut tcp = logged_in();
    ask(
        &mut tcp,
        [extended("COPY t FROM STDIN"), messages(&["S"])].concat(),
        0.0,
        messages(&["1", "2", "G\0\0\0"]),
    );
    ask(&mut tcp, messages(&["d1\n", "c", "S"]), 0.0, done());
    ask(&mut tcp, query("SELECT a"), 5.0, done());
    assert_eq!(queries(&tcp.report()), ["LOGIN ok", "COPY t FROM STDIN ok", "SELECT a ok"]);
    assert_eq!(latencies(&tcp.report()), [40, 81, 45].map(Some));
}

#[test]
fn replication_is_no_query_that_hangs() {
    let mut tcp = logged_in();
    ask(&mut tcp, query("START_REPLICATION 0/0"), 0.0, messages(&["W\0\0\0"]));
    tcp.send(Client, messages(&["dr"]))
        .wait_ms(RTT_MS)
        .ack(Server)
        .wait_ms(40_000.0)
        .send(Server, messages(&["dk"]));
    assert_eq!(tcp.close().report()["verdict"], "healthy");
}

#[test]
fn the_end_of_the_connection_decides_an_open_query() {
    let mut asked = logged_in();
    asked.send(Client, query("SELECT a")).wait_ms(RTT_MS).ack(Server);
    let outcome = |tcp: &mut TcpBuilder| tcp.report()["queries"][1]["outcome"].clone();
    assert_eq!(outcome(&mut asked.clone()), "unknown");
    assert_eq!(outcome(asked.clone().wait_ms(5000.0).close()), "unanswered");
    assert_eq!(outcome(asked.clone().send(Server, &rows(500)[..50]).fin(Server)), "truncated");
    assert_eq!(outcome(asked.close()), "cancelled");
}

#[test]
fn a_capture_may_start_anywhere_on_any_port() {
    let mut tcp = joined_late(7000);
    tcp.send(Server, &rows(3000)[700..]).wait_ms(1.0);
    ask(
        &mut tcp,
        messages(&["B\0s7\0\0\0\0\0\0\0", "E\0\0\0\0\0", "S"]),
        0.0,
        [messages(&["2"]), done()].concat(),
    );
    ask(&mut tcp, query("/* app */ SELECT a"), 900.0, rows(3000));
    let report = tcp.report();
    assert_eq!(queries(&report), ["EXECUTE s7 (statement not captured) ok", "SELECT a ok"]);
    assert_eq!(problems(&report), ["slow_server"]);

    let mut hung = joined_late(7000);
    hung.send(Client, query("SELECT a")).wait_ms(RTT_MS).ack(Server).wait_ms(5000.0).close();
    assert_eq!(queries(&hung.report()), ["SELECT a unanswered"]);
}

#[test]
fn a_gap_spoils_only_the_query_that_it_hides() {
    let result = rows(4 * MSS);
    let after = |damage: &dyn Fn(&mut TcpBuilder)| {
        let mut tcp = logged_in();
        damage(&mut tcp);
        tcp.wait_ms(100.0);
        ask(&mut tcp, query("SELECT b"), 7.0, done());
        ask(&mut tcp, query("SELECT c"), 9.0, done());
        let report = tcp.report();
        assert!(latencies(&report).ends_with(&[Some(47), Some(49)]), "{}", report["queries"]);
        queries(&report)[1].clone()
    };
    let inside_rows = |tcp: &mut TcpBuilder| {
        ask(tcp, query("SELECT a"), 0.0, &result[..MSS]);
        tcp.send_uncaptured(Server, &result[MSS..2 * MSS]).send(Server, &result[2 * MSS..]).ack(Client);
    };
    assert_eq!(after(&inside_rows), "SELECT a ok");
    assert_eq!(
        after(&|tcp| _ = tcp.send(Client, query("SELECT a")).send_uncaptured(Server, done())),
        "SELECT a unknown"
    );
    assert_eq!(
        after(&|tcp| _ = tcp.send_uncaptured(Client, query("SELECT a")).send(Server, done())),
        "SELECT b ok"
    );
}

#[test]
fn whichever_segment_is_missed_later_queries_keep_their_own_answers() {
    let long = format!("SELECT '{}'", "x".repeat(2 * MSS));
    let simple = query(&long);
    let in_steps = [extended(&long), messages(&["S"])].concat();
    for (request, answer) in
        [(simple, rows(2 * MSS + 200)), (in_steps, [messages(&["1", "2"]), done()].concat())]
    {
        check_each_missed_segment(&logged_in(), [&request, &answer], [&query("SELECT b"), &done()]);
    }
}

/// Each statement with its total in milliseconds.
fn totals(report: &Value) -> Vec<String> {
    let describe = |statement: &Value| {
        format!("{} {:.0}", statement["command"].as_str().unwrap(), number(&statement["total_ms"]))
    };
    items(&report["statements"]).iter().map(describe).collect()
}

#[test]
fn a_drivers_begin_is_not_blamed_for_the_statement_after_it() {
    let mut tcp = logged_in();
    let request = [extended("BEGIN"), extended("UPDATE t SET a = 1"), messages(&["S"])].concat();
    ask(&mut tcp, request, 900.0, messages(&["1", "2", "CBEGIN\0", "1", "2", "CUPDATE 1\0", "ZT"]));
    let report = tcp.report();
    assert_eq!(rows_of(&report["findings"], "kind count"), json!([["slow_server", 1]]));
    assert_contains(report["findings"][0]["text"].as_str().unwrap(), &["UPDATE t SET a = ?", "900 ms"]);
    assert_eq!(totals(&report), ["UPDATE t SET a = ? 940", "LOGIN 40", "BEGIN 0"]);
}

#[test]
fn a_statements_total_is_the_time_that_its_client_waited() {
    let mut tcp = logged_in();
    let batch = [[extended("SELECT a"), extended("SELECT b")].concat().repeat(10), messages(&["S"])].concat();
    let answers = [messages(&["1", "2", "CSELECT 1\0"]).repeat(20), messages(&["ZI"])].concat();
    ask(&mut tcp, &batch, 10.0, &answers);
    ask(&mut tcp, &batch, 20.0, &answers);
    tcp.send(Client, query("LOCK t")).wait_ms(RTT_MS).ack(Server).wait_ms(4960.0).close();
    assert_eq!(totals(&tcp.report()), ["LOCK t 5000", "SELECT a 110", "SELECT b 110", "LOGIN 40"]);
}

#[test]
fn an_unknown_column_in_double_quotes_may_be_a_value() {
    let mut tcp = logged_in();
    let refusal = [error("ERROR", "42703"), messages(&["ZI"])].concat();
    ask(&mut tcp, query(r#"SELECT md5("hunter2")"#), 0.0, refusal);
    assert_eq!(queries(&tcp.report())[1], "SELECT md5( … error 42703");
}

#[test]
fn a_snap_length_hides_outcomes_and_not_slowness() {
    let mut tcp = logged_in();
    let columns = "a, ".repeat(40);
    ask(
        &mut tcp,
        [extended(&format!("SELECT {columns} b")), messages(&["S"])].concat(),
        900.0,
        [messages(&["1", "2"]), rows(5000)].concat(),
    );
    ask(&mut tcp, query("COMMIT"), 3.0, done());
    let report = tcp.capture.snapped(64).report();
    assert_eq!(queries(&report), ["LOGIN ok", "SELECT a, a, a, a, … unknown", "COMMIT ok"]);
    assert!(problems(&report).contains(&"slow_server"));
    assert_eq!(latencies(&report)[2], Some(43));
}

#[test]
fn other_bytes_are_not_claimed() {
    let lookalikes: [&[u8]; 4] = [
        b"QUIT\r\n",
        &query("hello there"),
        b"\0\0\0\x10\0\x03\0\0\x01\x02\x03\x04\0\0\0\0",
        &messages(&["S"]),
    ];
    for bytes in lookalikes {
        let mut tcp = connect(7000);
        ask(&mut tcp, bytes, 0.0, bytes);
        assert_eq!(tcp.report()["flows"][0]["application"], Value::Null, "{bytes:?}");
    }
}
