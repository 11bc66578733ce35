use serde_json::json;

use super::*;

const PORT: u16 = 3306;
const OK: &[u8] = b"\0\0\0\x02\0\0\0";
const EOF: &[u8] = b"\xfe\0\0\x02\0";
const OK_FOR_EOF: &[u8] = b"\xfe\0\0\x02\0\0\0";
const COLUMN: &[u8] = b"\x03def\0\0\0\x01a\0\x0c\x3f\0\x01\0\0\0\x08\x81\0\0\0\0";
const GREETING: &[u8] = b"\x0a8.4.0\0\x01\0\0\0saltsalt\0\xff\xff\xff\x02\0\xff\xdf\x15\0\0\0\0\0\0\0\0\0\0";
const FULL: usize = 0xff_ffff;

/// A packet for each payload, numbered from `first_sequence`.
fn packets(first_sequence: u8, payloads: &[&[u8]]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (index, payload) in payloads.iter().enumerate() {
        bytes.extend(&(payload.len() as u32).to_le_bytes()[..3]);
        bytes.push(first_sequence.wrapping_add(index as u8));
        bytes.extend(*payload);
    }
    bytes
}

fn query(text: &str) -> Vec<u8> {
    packets(0, &[format!("\x03{text}").as_bytes()])
}

fn error(sequence: u8, number: u16) -> Vec<u8> {
    packets(sequence, &[&[&[0xff], &number.to_le_bytes()[..], b"#HY000no"].concat()])
}

fn rows(count: usize, has_eof: bool) -> Vec<u8> {
    let row = [&[99][..], &[b'x'; 99]].concat();
    let mut payloads = vec![b"\x01", COLUMN];
    payloads.extend(has_eof.then_some(EOF));
    payloads.extend(vec![&row[..]; count]);
    payloads.push(if has_eof { EOF } else { OK_FOR_EOF });
    packets(1, &payloads)
}

/// A login of `len` bytes.
fn login(len: usize) -> Vec<u8> {
    let mut payload = [&b"\x05\xa2\0\0\0\0\0\x01\x21"[..], &[0; 23], b"user\0"].concat();
    payload.resize(len, 0);
    packets(1, &[&payload])
}

fn greeted(port: u16) -> TcpBuilder {
    let mut tcp = connect(port);
    tcp.wait_ms(RTT_MS).send(Server, packets(0, &[GREETING]));
    tcp
}

fn logged_in() -> TcpBuilder {
    let mut tcp = greeted(PORT);
    ask(&mut tcp, login(40), 0.0, packets(2, &[OK]));
    tcp
}

#[test]
fn results_end_in_both_ways_however_the_stream_is_divided() {
    for has_eof in [true, false] {
        let writes = [
            (Server, packets(0, &[GREETING])),
            (Client, login(40)),
            (Server, packets(2, &[OK])),
            (Client, [query("SELECT a"), query("SELECT b"), query("SELECT c")].concat()),
            (Server, [rows(0, has_eof), rows(2, has_eof), error(1, 1054)].concat()),
        ];
        for segment_len in [1, 2, 7, MSS] {
            let mut tcp = connect(PORT);
            for (from, bytes) in &writes {
                for segment in bytes.chunks(segment_len) {
                    tcp.send(*from, segment);
                }
            }
            assert_eq!(
                queries(&tcp.report()),
                ["LOGIN ok", "SELECT a ok", "SELECT b ok", "SELECT c error 1054"]
            );
        }
    }
}

#[test]
fn payloads_of_16_mb_go_on_in_the_next_packet() {
    let send = |tcp: &mut TcpBuilder, from, bytes: Vec<u8>| {
        for frame in bytes.chunks(60_000) {
            tcp.send_in_one_frame(from, frame).ack(from.other());
        }
    };
    let mut statement = b"\x03SELECT '".to_vec();
    statement.resize(FULL, b'x');
    let mut tcp = logged_in();
    // What follows a full packet looks like a command, and like an error. The row starts as an EOF does.
    send(&mut tcp, Client, packets(0, &[&statement, b"\x03'"]));
    send(&mut tcp, Server, packets(2, &[b"\x01", COLUMN, &vec![0xfe; FULL], b"\xff\x15\x04", OK_FOR_EOF]));
    ask(&mut tcp, query("SELECT b"), 0.0, rows(1, false));
    assert_eq!(queries(&tcp.report()), ["LOGIN ok", "SELECT ? … ok", "SELECT b ok"]);
}

#[test]
fn the_wait_for_a_greeting_is_the_servers() {
    let mut tcp = connect(7000);
    tcp.wait_ms(RTT_MS + 3000.0).send(Server, packets(0, &[GREETING]));
    ask(&mut tcp, login(40), 0.0, packets(2, &[OK]));
    let report = tcp.report();
    assert_eq!(problems(&report), ["slow_server"]);
    assert_eq!(number(&report["queries"][0]["timing_ms"]["connect"]).round(), 3080.0);
}

#[test]
fn an_error_in_place_of_the_greeting_is_a_failed_login() {
    for (number, expected) in [(1040, "server_error"), (1130, "login_refused")] {
        let mut tcp = connect(7000);
        tcp.wait_ms(RTT_MS).send(Server, error(0, number)).fin(Server);
        assert_eq!(queries(&tcp.report()), [format!("LOGIN error {number}")]);
        assert_eq!(problems(&tcp.report()), [expected]);
    }
    // A health check leaves after the greeting, and the server complains of that.
    let report = greeted(PORT).fin(Client).wait_ms(RTT_MS).send(Server, error(1, 1158)).fin(Server).report();
    assert_eq!(values_of(&report, "verdict queries unchecked"), json!(["healthy", [], []]));
}

#[test]
fn only_errors_that_are_not_an_applications_routine_fail_the_verdict() {
    for (number, outcome, verdict) in [
        (1062, "error", "healthy"),
        (1213, "error", "healthy"),
        (1317, "cancelled", "healthy"),
        (1114, "error", "failing"),
        (3024, "error", "failing"),
    ] {
        let mut tcp = logged_in();
        ask(&mut tcp, query("COMMIT"), 0.0, error(1, number));
        assert_eq!(queries(&tcp.report())[1], format!("COMMIT {outcome} {number}"));
        assert_eq!(tcp.report()["verdict"], verdict);
    }
}

#[test]
fn a_login_whose_header_is_also_tlss_is_a_login() {
    let mut tcp = greeted(PORT);
    ask(&mut tcp, login(0x316), 0.0, packets(2, &[OK]));
    assert_eq!(queries(&tcp.report()), ["LOGIN ok"]);
}

#[test]
fn mariadb_executes_a_statement_before_it_has_its_id_and_reports_progress() {
    let mut tcp = logged_in();
    let prepare = packets(0, &[b"\x16DO ?"]);
    let execute = |id: u32| packets(0, &[&[&[0x17], &id.to_le_bytes()[..], b"\0\x01\0\0\0"].concat()]);
    let prepared = packets(1, &[b"\0\x07\0\0\0\0\0\x01\0\0\0\0", COLUMN, EOF]);
    ask(&mut tcp, [prepare, execute(u32::MAX)].concat(), 0.0, [prepared, packets(1, &[OK])].concat());
    ask(&mut tcp, execute(7), 0.0, error(1, 0xffff));
    tcp.wait_ms(9.0).send(Server, packets(2, &[OK]));
    ask(&mut tcp, [packets(0, &[b"\x19\x07\0\0\0"]), execute(7)].concat(), 0.0, error(1, 1243));
    let report = tcp.report();
    assert_eq!(
        queries(&report)[1..],
        ["PREPARE DO ? ok", "DO ? ok", "DO ? ok", "EXECUTE (statement not captured) error 1243"]
    );
    assert_eq!(latencies(&report)[3], Some(50));
}

#[test]
fn attributes_of_every_size_are_skipped() {
    let attributes = b"\x03\x03\x01\x02\x01\x08\0\x01a\xfe\0\x01b\xfe\0\x01c12345678\x06secretSELECT a";
    let mut tcp = joined_late(7000);
    ask(&mut tcp, packets(0, &[attributes]), 0.0, rows(1, false));
    assert_eq!(tcp.capture.fields("mysql.query", &["mysql.query"]), ["SELECT a"]);
}

#[test]
fn a_capture_may_start_anywhere_and_miss_rows() {
    for has_eof in [true, false] {
        let result = rows(300, has_eof);
        let mut tcp = joined_late(7000);
        tcp.send(Server, &result[777..]).wait_ms(1.0);
        ask(&mut tcp, query("SELECT a"), 900.0, &result[..MSS]);
        tcp.send_uncaptured(Server, &result[MSS..2 * MSS]).send(Server, &result[2 * MSS..]).ack(Client);
        ask(&mut tcp, query("SELECT b"), 7.0, &result);
        let report = tcp.report();
        assert_eq!(queries(&report), ["SELECT a ok", "SELECT b ok"]);
        assert_eq!(latencies(&report), [Some(941), Some(47)]);

        let snapped = tcp.capture.snapped(96).report();
        assert_eq!(queries(&snapped), ["SELECT a unknown", "SELECT b unknown"]);
        assert!(problems(&snapped).contains(&"slow_server"));
    }
}

#[test]
fn whichever_segment_is_missed_later_queries_keep_their_own_answers() {
    let long = query(&format!("SELECT '{}'", "x".repeat(2 * MSS)));
    check_each_missed_segment(&logged_in(), [&long, &rows(60, true)], [&query("SELECT b"), &rows(1, true)]);
}

#[test]
fn an_answer_whose_last_packet_is_cut_after_its_header_is_not_unanswered() {
    let mut tcp = logged_in();
    let result = rows(1, true);
    ask(&mut tcp, query("SELECT a"), 0.0, &result);
    tcp.ack(Client).wait_ms(5000.0).close();
    const IP_AND_TCP_LEN: usize = 40;
    let report = tcp.capture.snapped(IP_AND_TCP_LEN + result.len() - EOF.len()).report();
    assert_eq!(queries(&report), ["LOGIN ok", "SELECT a unknown"]);
}

/// `content` in a frame of the compressed protocol.
fn compressed(sequence: u8, content: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::best());
    std::io::Write::write_all(&mut encoder, content).unwrap();
    let mut frame = packets(sequence, &[&encoder.finish().unwrap()]);
    frame.splice(4..4, (content.len() as u32).to_le_bytes().into_iter().take(3));
    frame
}

#[test]
fn compression_whose_login_was_missed_is_unread_and_no_failure() {
    // The frame's header has a byte where a command's code would be, and that byte depends on the length.
    for len in 251..=256 {
        let mut tcp = greeted(PORT);
        tcp.send_uncaptured(Client, login(40)).wait_ms(RTT_MS).send(Server, packets(2, &[OK]));
        let request = compressed(0, &query(&format!("SELECT {}", "a".repeat(len - 7))));
        for server_ms in [5.0, 5.0, 900.0] {
            ask(&mut tcp, &request, server_ms, compressed(1, &rows(3, true)));
        }
        let report = tcp.ack(Client).wait_ms(5000.0).close().report();
        assert_eq!(problems(&report), ["capture_gap", "slow_server"], "{len}: {:?}", queries(&report));
        assert_eq!(values_of(&report["unchecked"][0], "what protocol"), json!(["outcomes", "MySQL"]));
    }
}

#[test]
fn compression_is_read_until_a_frame_cannot_be_and_then_is_said_to_be_unread() {
    const COMPRESS: u8 = 0x20;
    let mut request = login(40);
    request[4] |= COMPRESS;
    let result = rows(300, true);
    let answer = [compressed(1, &result[..16_384]), compressed(2, &result[16_384..])].concat();
    let mut damaged = answer.clone();
    damaged[7] = 0;
    // A few kB that would be a million empty packets.
    let bomb = compressed(1, &vec![0; 4 << 20]);
    for unreadable in [damaged, bomb] {
        let mut tcp = greeted(PORT);
        ask(&mut tcp, &request, 0.0, packets(2, &[OK]));
        ask(&mut tcp, compressed(0, &query("SELECT a")), 5.0, &answer);
        ask(&mut tcp, compressed(0, &query("SELECT b")), 0.0, unreadable);
        ask(&mut tcp, compressed(0, &query("SELECT c")), 900.0, &answer);
        let report = tcp.report();
        assert_eq!(queries(&report), ["LOGIN ok", "SELECT a ok", "SELECT b unknown"]);
        assert_eq!(latencies(&report)[1], Some(45));
        assert_eq!(problems(&report), ["slow_server"]);
        assert_eq!(values_of(&report["unchecked"][0], "what protocol"), json!(["outcomes", "MySQL"]));
    }
}

#[test]
fn a_replica_that_waits_for_changes_is_healthy() {
    let mut tcp = logged_in();
    ask(&mut tcp, packets(0, &[b"\x12\x04\0\0\0\0\0\x02\0\0\0"]), 0.0, packets(1, &[b"\0event"]));
    tcp.ack(Client).wait_ms(40_000.0).send(Server, packets(2, &[b"\0event"])).ack(Client).wait_ms(40_000.0);
    assert_eq!(tcp.close().report()["verdict"], "healthy");
}

#[test]
fn other_bytes_are_not_claimed() {
    for bytes in
        [query("hello there"), packets(0, &[b"\x0e"]), packets(0, &[b"\x0aversion"]), packets(1, &[&[0; 40]])]
    {
        let mut tcp = connect(7000);
        ask(&mut tcp, &bytes, 0.0, &bytes);
        assert_eq!(tcp.report()["flows"][0]["application"], Value::Null, "{bytes:?}");
    }
}
