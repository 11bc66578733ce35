//! TLS made by rustls, and then split, lost and truncated in known places.

use rustls::version::{TLS12, TLS13};

use super::*;

const HANDSHAKE_RECORD: u8 = 22;
/// The most plaintext that one record carries (RFC 8446 section 5.1).
const MAX_RECORD_PLAINTEXT: u64 = 16_384;

#[test]
fn records_and_handshake_messages_may_be_split_anywhere() {
    for (version, segment_len, record_len) in
        [(&TLS13, 1, None), (&TLS13, 7, Some(37)), (&TLS12, 3, Some(50)), (&TLS12, USUAL_SEGMENT_LEN, None)]
    {
        let mut configs = TlsConfigs::new(version, "http/1.1");
        configs.client.max_fragment_size = record_len;
        configs.server.max_fragment_size = record_len;
        let mut flow = HttpsFlow::with_segment_len(segment_len);
        let mut tls = RustlsSession::handshake(configs, |from, flight| {
            flow.send(from, flight);
        });
        tls.fetch(&mut flow, "/a", 300);
        tls.fetch(&mut flow, "/b", 0);

        let folder = flow.save(tls.key_log());
        let report = folder.report();
        let exchanges = rows_of(&report["http"], "uri status body_bytes tls");
        assert_eq!(exchanges, json!([["/a", 200, 300, true], ["/b", 200, 0, true]]));
        let handshakes = rows_of(&report["tls"], "alpn decrypted undecrypted_reason");
        assert_eq!(handshakes, json!([["http/1.1", true, null]]));
        assert_eq!(folder.field_values("tls.handshake.certificate.dns_name"), ["lab.test"]);
        assert_eq!(
            folder.field_values("http.request.full_uri"),
            ["https://lab.test/a", "https://lab.test/b"]
        );
        assert_eq!(folder.plaintext_from("client"), [request("/a"), request("/b")].concat());

        let ciphertext =
            folder.try_run("follow c.pcap 0 --keylog keys.log --from client --raw --ciphertext").stdout;
        let without_keys = folder.try_run("follow c.pcap 0 --from client --raw").stdout;
        assert_eq!(ciphertext[0], HANDSHAKE_RECORD);
        assert_eq!(ciphertext, without_keys);
    }
}

#[test]
fn timing_counts_the_handshake_once_and_segments_are_those_on_the_wire() {
    let mut flow = HttpsFlow::established();
    let mut tls = RustlsSession::start(&mut flow, &TLS13, "http/1.1");
    flow.send(Client, &tls.encrypt(Client, &request("/slow")));
    flow.now_ms += 500.0;
    let segments = flow.send(Server, &tls.encrypt(Server, &response("", &filler(40_000)))).len();
    tls.fetch(&mut flow, "/next", 1);

    let report = flow.save(tls.key_log()).report();
    let [first, second] = items(&report["http"]) else { panic!("not two exchanges: {}", report["http"]) };
    assert_eq!(first["segments"], segments);
    // Each flight is a segment and its ACK, 2 ms in all. The network's time is the millisecond from SYN to SYN-ACK.
    let phases = "connect tls network server transfer";
    assert_eq!(values_of(&first["timing_ms"], phases), json!([2.0, 4.0, 1.0, 501.0, segments as f64 - 1.0]));
    assert_eq!(values_of(&second["timing_ms"], phases), json!([0.0, 0.0, 1.0, 1.0, 0.0]));
    assert_timing_adds_up(first);
    assert_timing_adds_up(second);
}

#[test]
fn a_gap_costs_only_the_records_that_it_touches() {
    // The response's missing segments lie inside a record, over a record's header, and over several records.
    for (version, missing) in [(&TLS13, 14..15), (&TLS13, 23..24), (&TLS12, 23..24), (&TLS13, 14..50)] {
        let mut flow = HttpsFlow::established();
        let mut tls = RustlsSession::start(&mut flow, version, "http/1.1");
        let first = tls.fetch(&mut flow, "/big", 100_000).start;
        tls.fetch(&mut flow, "/after", 5);
        flow.capture.frames.drain(first + missing.start..first + missing.end);

        let report = flow.save(tls.key_log()).report();
        let exchanges = rows_of(&report["http"], "uri body_bytes complete");
        assert_eq!(exchanges, json!([["/big", 100_000, true], ["/after", 5, true]]));
        let missing_bytes = report["http"][0]["missing_bytes"].as_u64().unwrap();
        assert!(missing_bytes > 0);
        assert_eq!(missing_bytes % MAX_RECORD_PLAINTEXT, 0);
        assert_eq!(rows_of(&report["tls"], "decrypted undecrypted_reason"), json!([[true, "gap"]]));
    }
}

#[test]
fn each_handshake_says_why_it_was_not_decrypted() {
    for version in [&TLS12, &TLS13] {
        let mut flow = HttpsFlow::established();
        let mut tls = RustlsSession::start(&mut flow, version, "http/1.1");
        tls.fetch(&mut flow, "/", 2000);

        let keys = tls.key_log();
        let spoil_secret = |line: &str| format!("{}00000000\n", &line[..line.len() - 8]);
        let wrong_keys: String = keys.lines().map(spoil_secret).collect();
        let other_sessions_keys =
            RustlsSession::start(&mut HttpsFlow::established(), version, "h2").key_log();
        let mut without_client_hello = flow.capture.clone();
        without_client_hello.frames.remove(3);
        let snapped = flow.capture.clone().snapped(90);

        for (capture, keys, reason) in [
            (&flow.capture, &other_sessions_keys, "no_key"),
            (&flow.capture, &wrong_keys, "wrong_key"),
            (&without_client_hello, &keys, "gap"),
            (&snapped, &keys, "snap_length"),
        ] {
            let report = CaptureFolder::with(capture, keys).report();
            assert_eq!(rows_of(&report["tls"], "decrypted undecrypted_reason"), json!([[false, reason]]));
            assert_eq!(report["http"], json!([]));
        }
    }
}

#[test]
fn application_data_is_decrypted_without_the_handshake_secrets() {
    let mut flow = HttpsFlow::established();
    let mut tls = RustlsSession::start(&mut flow, &TLS13, "http/1.1");
    tls.fetch(&mut flow, "/", 9);
    let keys = tls.key_log();
    let traffic_secrets: Vec<_> = keys.lines().filter(|line| !line.contains("HANDSHAKE")).collect();
    let report = flow.save(traffic_secrets.join("\n")).report();
    assert_eq!(rows_of(&report["http"], "status body_bytes missing_bytes"), json!([[200, 9, 0]]));
}

#[test]
fn tls_in_a_connect_tunnel_is_decrypted_even_if_the_proxy_speaks_tls_too() {
    const CONNECT: &[u8] = b"CONNECT lab.test:443 HTTP/1.1\r\n\r\n";
    for proxy_speaks_tls in [false, true] {
        let mut flow = HttpsFlow::established();
        let mut outer = proxy_speaks_tls.then(|| RustlsSession::start(&mut flow, &TLS12, "http/1.1"));
        let outer_keys = outer.as_ref().map(RustlsSession::key_log).unwrap_or_default();
        let mut send = |from, bytes: &[u8]| {
            match &mut outer {
                Some(outer) => flow.send(from, &outer.encrypt(from, bytes)),
                None => flow.send(from, bytes),
            };
        };
        send(Client, CONNECT);
        send(Server, b"HTTP/1.1 200 OK\r\n\r\n");
        let mut inner = RustlsSession::handshake(TlsConfigs::new(&TLS13, "http/1.1"), &mut send);
        send(Client, &inner.encrypt(Client, &request("/inside")));
        send(Server, &inner.encrypt(Server, &response("", b"hello")));

        let folder = flow.save(outer_keys + &inner.key_log());
        let report = folder.report();
        assert_eq!(rows_of(&report["http"], "method body_bytes"), json!([["CONNECT", 0], ["GET", 5]]));
        // The proxy's Finished passes after 6 ms, and the leg to the client is 1 ms.
        let outer_handshake_ms = if proxy_speaks_tls { 7.0 } else { 0.0 };
        let setup_times = rows_of(&column(&report["http"], "timing_ms"), "connect tls");
        assert_eq!(setup_times, json!([[2.0, outer_handshake_ms], [0.0, 4.0]]));
        assert_eq!(items(&report["tls"]).len(), 1 + usize::from(proxy_speaks_tls));
        assert_eq!(folder.plaintext_from("client"), [CONNECT, &request("/inside")].concat());
    }
}

#[test]
fn any_protocol_is_read_inside_tls() {
    let mut flow = HttpsFlow::established();
    let mut tls = RustlsSession::start(&mut flow, &TLS13, "other");
    for reply in ["+PONG\r\n", "-LOADING not yet\r\n"] {
        flow.send(Client, &tls.encrypt(Client, b"*1\r\n$4\r\nPING\r\n"));
        flow.send(Server, &tls.encrypt(Server, reply.as_bytes()));
    }
    let folder = flow.save(tls.key_log());
    let queries = &folder.report()["queries"];
    assert_eq!(rows_of(queries, "command error"), json!([["PING", null], ["PING", "LOADING"]]));
    assert!(number(&queries[0]["timing_ms"]["tls"]) > 0.0);
    assert_eq!(queries[1]["timing_ms"]["tls"], 0.0);
    assert_eq!(folder.field_values("redis.error"), ["LOADING"]);
}
