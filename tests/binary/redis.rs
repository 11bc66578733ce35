//! Redis: pairing in pipelines, subscriptions and gaps, how commands fail, and what reports keep to themselves.

use serde_json::{Value, json};

use crate::support::*;

const OK: &str = "+OK\r\n";

/// A connection to Redis's own port, with its handshake.
fn connect() -> TcpBuilder {
    let mut tcp = joined_late();
    tcp.handshake();
    tcp
}

/// A connection to Redis's own port whose start was not captured.
fn joined_late() -> TcpBuilder {
    TcpBuilder::between("192.0.2.1:50000", "198.51.100.2:6379")
}

fn bulk(text: &str) -> String {
    format!("${}\r\n{text}\r\n", text.len())
}

/// An array of the words in `line`, as clients send commands.
fn array(line: &str) -> String {
    let words: Vec<_> = line.split(' ').map(bulk).collect();
    format!("*{}\r\n{}", words.len(), words.concat())
}

/// Confirms a subscription command for one channel. `kind` is `*` in RESP 2 and `>` in RESP 3.
fn confirmation(kind: char, name: &str, channel: &str, channels_left: u32) -> String {
    format!("{kind}3\r\n{}{}:{channels_left}\r\n", bulk(name), bulk(channel))
}

/// Each query's command and outcome, with its error code if it has one.
fn queries(report: &Value) -> Vec<String> {
    let describe = |query: &Value| {
        let parts = ["command", "outcome", "error"].into_iter().filter_map(|key| query[key].as_str());
        parts.collect::<Vec<_>>().join(" ")
    };
    items(&report["queries"]).iter().map(describe).collect()
}

/// Each query's latency, in whole milliseconds.
fn latencies(report: &Value) -> Vec<Option<u32>> {
    let queries = items(&report["queries"]);
    queries.iter().map(|query| query["latency_ms"].as_f64().map(|millis| millis.round() as u32)).collect()
}

#[test]
fn a_command_has_its_latency_its_budget_and_its_frames() {
    let mut tcp = connect();
    tcp.send(Client, array("get cart")).wait_ms(140.0).send(Server, bulk("full"));
    let report = tcp.report();
    let query = &report["queries"][0];
    assert_eq!(queries(&report), ["GET ok"]);
    assert_eq!(latencies(&report), [Some(140)]);
    assert_eq!(query["protocol"], "redis");
    assert_eq!(query["frames"], json!([4, 5]));
    assert_eq!(query["timing_ms"]["network"].as_f64().unwrap().round(), 40.0);
    assert_eq!(query["timing_ms"]["server"].as_f64().unwrap().round(), 100.0);
    assert_eq!(report["flows"][0]["application"], "Redis");
}

#[test]
fn every_type_of_reply_counts_once_however_the_stream_is_divided() {
    let replies = [
        "$-1\r\n",
        "*-1\r\n",
        "*0\r\n",
        "$0\r\n\r\n",
        "$7\r\n-ERR\r\n+\r\n",
        "*2\r\n*1\r\n:1\r\n-ERR inside\r\n",
        "%1\r\n+a\r\n~2\r\n#t\r\n_\r\n",
        "|1\r\n+ttl\r\n:5\r\n,1.5\r\n",
        "=7\r\ntxt:abc\r\n",
        "(12345678901234567890123456789012345678901234567890\r\n",
        "|1\r\n+a\r\n*1\r\n:1\r\n!8\r\nSYNTAX x\r\n",
        "-WRONGTYPE Operation against a key holding the wrong kind of value\r\n",
    ];
    let mut expected = vec!["GET ok"; replies.len() - 2];
    expected.extend(["GET error SYNTAX", "GET error WRONGTYPE"]);
    for segment_len in [1, 2, 7, MSS] {
        let mut tcp = connect();
        for segment in array("GET k").repeat(replies.len()).as_bytes().chunks(segment_len) {
            tcp.send(Client, segment);
        }
        for segment in replies.concat().as_bytes().chunks(segment_len) {
            tcp.send(Server, segment);
        }
        assert_eq!(queries(&tcp.report()), expected, "in segments of {segment_len} bytes");
    }
}

#[test]
fn pipelined_commands_get_their_replies_in_order() {
    let mut tcp = connect();
    tcp.send(Client, array("SET a 1") + &array("INCR b") + "PING\r\n\r\n");
    tcp.wait_ms(50.0).send(Server, OK).wait_ms(30.0).send(Server, "-ERR not an integer\r\n+PONG\r\n");
    let report = tcp.report();
    assert_eq!(queries(&report), ["SET ok", "INCR error ERR", "PING ok"]);
    assert_eq!(latencies(&report), [Some(50), Some(80), Some(80)]);
}

#[test]
fn published_messages_answer_no_command_in_either_version() {
    for kind in ['*', '>'] {
        let published = array("message news hello").replacen('*', &kind.to_string(), 1);
        let mut tcp = connect();
        tcp.send(Client, array("SUBSCRIBE news sport") + &array("PING"));
        tcp.wait_ms(50.0).send(Server, confirmation(kind, "subscribe", "news", 1) + &published);
        tcp.wait_ms(10.0).send(Server, confirmation(kind, "subscribe", "sport", 2) + &published);
        tcp.wait_ms(10.0)
            .send(Server, "+PONG\r\n")
            .send(Client, array("UNSUBSCRIBE") + &array("LRANGE list 0 2"));
        tcp.wait_ms(50.0).send(Server, confirmation(kind, "unsubscribe", "news", 1));
        tcp.send(Server, confirmation(kind, "unsubscribe", "sport", 0));
        // With no subscription left, a list that looks like a published message is a reply.
        tcp.wait_ms(40.0).send(Server, array("message news hello"));
        let report = tcp.report();
        assert_eq!(queries(&report), ["SUBSCRIBE ok", "PING ok", "UNSUBSCRIBE ok", "LRANGE ok"]);
        assert_eq!(latencies(&report), [Some(60), Some(70), Some(50), Some(90)]);
    }
}

#[test]
fn monitored_commands_and_invalidations_answer_no_command() {
    let mut tcp = connect();
    tcp.send(Client, array("GET k")).wait_ms(45.0);
    tcp.send(Server, ">2\r\n$10\r\ninvalidate\r\n*1\r\n$1\r\nk\r\n+1700000000.5 [0 lua] \"ping\"\r\n");
    tcp.wait_ms(45.0).send(Server, bulk("v"));
    assert_eq!(latencies(&tcp.report()), [Some(90)]);
    assert_eq!(tcp.capture.frames_matching("redis.push"), [5]);
}

#[test]
fn commands_that_get_no_reply_do_not_shift_later_pairs() {
    let commands =
        ["CLIENT REPLY SKIP", "SET a 1", "GET a", "client reply off", "SET b 2", "CLIENT REPLY ON", "INCR c"];
    let mut tcp = connect();
    for command in commands {
        tcp.send(Client, array(command));
    }
    tcp.wait_ms(50.0).send(Server, bulk("1") + OK + "-ERR no\r\n");
    let expected = [
        "CLIENT unknown",
        "SET unknown",
        "GET ok",
        "CLIENT unknown",
        "SET unknown",
        "CLIENT ok",
        "INCR error ERR",
    ];
    assert_eq!(queries(&tcp.report()), expected);
}

#[test]
fn a_slow_command_is_a_finding_unless_it_asked_to_wait() {
    let findings_after = |command: &str| {
        let mut tcp = connect();
        tcp.send(Client, array(command)).wait_ms(40.0).ack(Server).wait_ms(3000.0).send(Server, "*0\r\n");
        let report = tcp.report();
        assert_eq!(latencies(&report), [Some(3040)]);
        column(&report["findings"], "kind")
    };
    assert_eq!(findings_after("KEYS *"), json!(["slow_server"]));
    assert_eq!(findings_after("XREAD STREAMS block 0"), json!(["slow_server"]));
    assert_eq!(findings_after("BLPOP jobs 5"), json!([]));
    assert_eq!(findings_after("XREAD COUNT 1 block 5000 STREAMS jobs 0"), json!([]));
}

#[test]
fn a_slow_pipeline_is_not_blamed_on_its_first_command_alone() {
    let mut tcp = connect();
    tcp.send(Client, array("SET a 1") + &array("KEYS *")).wait_ms(40.0).ack(Server);
    tcp.wait_ms(3000.0).send(Server, "+OK\r\n*0\r\n");
    assert_contains(
        tcp.report()["findings"][0]["text"].as_str().unwrap(),
        &["SET and 1 more in its pipeline"],
    );
}

#[test]
fn the_way_a_connection_ends_tells_why_a_reply_is_missing() {
    let outcome = |end: fn(&mut TcpBuilder)| {
        let mut tcp = connect();
        end(tcp.send(Client, array("GET k")).wait_ms(50.0));
        let report = tcp.report();
        assert_eq!(latencies(&report), [None]);
        queries(&report).concat()
    };
    assert_eq!(outcome(|_| {}), "GET unknown");
    assert_eq!(outcome(|tcp| _ = tcp.fin(Server)), "GET unanswered");
    assert_eq!(outcome(|tcp| _ = tcp.send(Server, "$9\r\nabc").fin(Server)), "GET truncated");
    assert_eq!(outcome(|tcp| _ = tcp.segment(Server, RST, 1, 0, b"")), "GET reset");
    assert_eq!(outcome(|tcp| _ = tcp.fin(Client).fin(Server)), "GET cancelled");
    assert_eq!(outcome(|tcp| _ = tcp.send_uncaptured(Server, OK).fin(Server).ack(Client)), "GET unknown");
}

#[test]
fn a_replica_is_followed_until_the_server_accepts_it() {
    let mut tcp = connect();
    tcp.send(Client, array("PSYNC ? -1")).wait_ms(50.0).send(Server, "-NOAUTH Authentication required.\r\n");
    tcp.send(Client, array("AUTH x")).wait_ms(50.0).send(Server, OK);
    tcp.send(Client, array("PSYNC ? -1")).wait_ms(50.0).send(Server, "+FULLRESYNC 8de1 0\r\n$5\r\nREDIS");
    tcp.send(Server, "-ERR inside the data\r\n").send(Client, array("REPLCONF ACK 0"));
    assert_eq!(queries(&tcp.report()), ["PSYNC error NOAUTH", "AUTH ok", "PSYNC ok"]);
}

#[test]
fn an_error_that_no_command_asked_for_is_reported() {
    let mut tcp = connect();
    tcp.send(Server, "-ERR max number of clients reached\r\n").fin(Server);
    assert_eq!(queries(&tcp.report()), ["error ERR"]);
}

#[test]
fn a_missed_reply_or_command_does_not_shift_later_pairs() {
    let mut tcp = connect();
    tcp.send(Client, array("GET a")).wait_ms(50.0).send_uncaptured(Server, bulk("1"));
    tcp.send(Client, array("INCR b")).wait_ms(60.0).send(Server, "-ERR no\r\n").ack(Client);
    tcp.send_uncaptured(Client, array("GET c")).wait_ms(50.0).send(Server, bulk("3"));
    tcp.send(Client, array("DEL d")).wait_ms(70.0).send(Server, ":1\r\n");
    let report = tcp.report();
    assert_eq!(queries(&report), ["GET unknown", "INCR error ERR", "DEL ok"]);
    assert_eq!(latencies(&report), [None, Some(60), Some(70)]);
}

#[test]
fn whichever_segment_is_missed_later_commands_keep_their_own_replies() {
    let value = "x".repeat(2 * MSS);
    let long = [array(&format!("GETSET k {value}")), bulk(&value)];
    let short = [array("GET k"), bulk("v")];
    crate::sql::check_each_missed_segment(
        &connect(),
        long.each_ref().map(String::as_bytes),
        short.each_ref().map(String::as_bytes),
    );
}

#[test]
fn a_snap_length_that_cuts_only_values_changes_nothing() {
    let large = "v".repeat(5000);
    let mut tcp = connect();
    tcp.send(Client, array(&format!("SET k {large}"))).wait_ms(50.0).send(Server, OK);
    tcp.send(Client, array("GET k")).wait_ms(60.0).send(Server, bulk(&large));
    let whole = tcp.report();
    assert_eq!(queries(&whole), ["SET ok", "GET ok"]);
    assert_eq!(tcp.capture.snapped(96).report()["queries"], whole["queries"]);
}

#[test]
fn a_capture_may_start_in_the_middle_of_a_reply() {
    let mut tcp = joined_late();
    tcp.send(Server, "rest of a value\r\n").send(Server, array("get this list"));
    tcp.send(Client, array("TTL k")).wait_ms(45.0).send(Server, ":5\r\n");
    let report = tcp.report();
    assert_eq!(queries(&report), ["TTL ok"]);
    assert_eq!(latencies(&report), [Some(45)]);
}

#[test]
fn on_another_port_only_a_known_command_shows_the_protocol() {
    let mut redis = TcpBuilder::established();
    redis.send(Client, array("HELLO 3")).wait_ms(50.0).send(Server, "%0\r\n");
    assert_eq!(queries(&redis.report()), ["HELLO ok"]);

    let mut pop3 = TcpBuilder::established();
    pop3.send(Server, "+OK ready\r\n")
        .send(Client, "AUTH PLAIN\r\n")
        .send(Server, "-ERR no\r\n")
        .send(Client, "QUIT\r\n");
    assert_eq!(pop3.report()["queries"], json!([]));
}

#[test]
fn reports_name_commands_and_never_keys_values_or_passwords() {
    let mut tcp = connect();
    tcp.send(Client, array("AUTH secret1")).wait_ms(50.0).send(Server, "-WRONGPASS secret2\r\n");
    tcp.send(Client, array("ts.secret3")).wait_ms(50.0).send(Server, "-ERR unknown command 'secret3'\r\n");
    tcp.send(Client, array("EVAL secret4 0")).wait_ms(50.0).send(Server, "-secret5\r\n");
    tcp.send(Client, array("EVAL secret4 0")).wait_ms(50.0).send(Server, "+secret6\r\n");
    tcp.send(Client, array("NEWCOMMAND secret7")).wait_ms(3000.0).send(Server, bulk("secret8"));
    let expected =
        ["AUTH error WRONGPASS", "(unknown command) error ERR", "EVAL error ERR", "EVAL ok", "NEWCOMMAND ok"];
    assert_eq!(queries(&tcp.report()), expected);

    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("report.html");
    let mut outputs = vec![tcp.capture.run(&["analyze", "-", "--html", page.to_str().unwrap()])];
    outputs.push(std::fs::read_to_string(page).unwrap());
    for args in [
        &["analyze", "-"][..],
        &["analyze", "-", "--json"],
        &["analyze", "-", "--table", "queries"],
        &["packets", "-"],
    ] {
        outputs.push(tcp.capture.run(args));
    }
    for output in &outputs[1..] {
        assert_contains(output, &["AUTH", "WRONGPASS"]);
    }
    for output in outputs {
        assert!(!output.to_lowercase().contains("secret"), "{output}");
    }
}

#[test]
fn frames_show_their_messages_to_filters_and_columns() {
    let mut tcp = connect();
    tcp.send(Client, array("set k v")).wait_ms(50.0).send(Server, OK);
    tcp.send(Client, array("LPUSH k w")).wait_ms(60.0).send(Server, "-WRONGTYPE not a list\r\n");
    let capture = &tcp.capture;
    assert_eq!(capture.frames_matching("redis"), [4, 5, 6, 7]);
    assert_eq!(capture.frames_matching("resp"), [4, 5, 6, 7]);
    assert_eq!(capture.frames_matching("redis.command == \"SET\" && redis.argument == \"v\""), [4]);
    assert_eq!(capture.fields("redis.error", &["redis.error", "redis.request_in"]), ["WRONGTYPE 6"]);
    assert_eq!(
        capture.fields("redis.reply == \"Status\"", &["redis.value", "frame.protocols"]),
        ["OK ip:tcp:redis"]
    );
}
