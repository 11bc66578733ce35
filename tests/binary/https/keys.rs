//! Where keys come from, and where they and other secrets may go.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use rustls::version::TLS13;

use super::*;

/// A connection that has fetched `/page` over TLS 1.3.
fn fetched_page() -> (HttpsFlow, RustlsSession) {
    let mut flow = HttpsFlow::established();
    let mut tls = RustlsSession::start(&mut flow, &TLS13, "http/1.1");
    tls.fetch(&mut flow, "/page", 20);
    (flow, tls)
}

/// Little-endian UTF-16 after a byte order mark, as PowerShell writes.
fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn a_key_log_works_in_any_encoding_case_and_line_ending() {
    let (flow, tls) = fetched_page();
    let keys = tls.key_log();
    let (first_line, other_lines) = keys.split_once('\n').unwrap();
    let forms = [
        utf16(&keys.replace('\n', "\r\n")),
        [format!("{first_line}\r\n").into_bytes(), utf16(other_lines)].concat(),
        format!("\u{feff}{}", keys.trim_end()).into_bytes(),
        format!("# note\r\r{}", keys.to_uppercase().replace(' ', " \t").replace('\n', " \r")).into_bytes(),
    ];
    for form in forms {
        let report = flow.save(form).report();
        assert_eq!(report["http"][0]["uri"], "/page");
        assert_eq!(report["tls"][0]["undecrypted_reason"], Value::Null);
    }
}

#[test]
fn a_search_of_http_covers_decrypted_bodies() {
    let mut flow = HttpsFlow::established();
    let mut tls = RustlsSession::start(&mut flow, &TLS13, "http/1.1");
    for part in ["POST / HTTP/1.1\r\nContent-Length: 15\r\n\r\nearly", "amid.", "final"] {
        flow.send(Client, &tls.encrypt(Client, part.as_bytes()));
    }
    let folder = flow.save(tls.key_log());
    for word in ["early", "amid", "final"] {
        let found = folder.run(&format!("packets c.pcap --keylog keys.log -Y http~\"{word}\""));
        assert_eq!(found.lines().count(), 1, "{word}");
    }
}

#[test]
fn a_missing_key_log_or_a_private_key_is_an_error_in_every_command() {
    let (flow, _) = fetched_page();
    let folder = flow.save("-----BEGIN PRIVATE KEY-----\nAAAA\n");
    for command in
        ["analyze c.pcap", "packets c.pcap", "explain c.pcap 1", "follow c.pcap 0", "export c.pcap out"]
    {
        assert_failed(&folder.try_run(&format!("{command} --keylog absent.log")), 1, "does not exist");
        assert_failed(
            &folder.try_run(&format!("{command} --keylog keys.log")),
            1,
            "private key cannot be used",
        );
    }
}

#[test]
fn live_input_uses_keys_that_are_logged_after_their_records() {
    let (mut flow, mut tls) = fetched_page();
    let folder = flow.save("");
    let mut command = folder.command("packets - --keylog keys.log -T fields -e http.request.uri");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    let mut uris = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);

    let before_keys = flow.capture.pcap();
    input.write_all(&before_keys).unwrap();
    for _ in &flow.capture.frames {
        assert_eq!(uris.next().unwrap(), "");
    }

    folder.write("keys.log", tls.key_log());
    tls.fetch(&mut flow, "/later", 1);
    input.write_all(&flow.capture.pcap()[before_keys.len()..]).unwrap();
    drop(input);
    assert_eq!(uris.collect::<String>(), "/page,/later");
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_saved_capture_has_keys_only_when_asked_and_only_its_own() {
    let (flow, tls) = fetched_page();
    let (_, other_session) = fetched_page();
    let other_keys = other_session.key_log();
    let folder = flow.save(tls.key_log() + &other_keys);
    folder.run("packets c.pcap --keylog keys.log -w plain.pcapng");
    folder.run("packets c.pcap --keylog keys.log -w keyed.pcapng --embed-keys");
    folder.run("packets keyed.pcapng -w copy.pcapng");
    for (file, has_keys) in [("plain.pcapng", false), ("keyed.pcapng", true), ("copy.pcapng", false)] {
        assert_eq!(folder.json(&format!("analyze {file} --json"))["tls"][0]["decrypted"], has_keys);
        let text = String::from_utf8_lossy(&folder.read(file)).into_owned();
        assert_eq!(text.contains("SECRET"), has_keys);
        assert!(other_keys.lines().all(|line| !text.contains(line)));
    }
    assert_eq!(folder.try_run("packets keyed.pcapng -w old.pcap --embed-keys").status.code(), Some(2));
}

#[test]
fn no_report_holds_keys_cookies_or_credentials() {
    let request = "GET https://ann:hush@lab.test/a?q=1&api_key=hush HTTP/1.1\r\n\
                   Host: ann:hush@lab.test\r\n\
                   Cookie: id=hush\r\n\
                   Authorization: Bearer hush\r\n\r\n";
    let mut flow = HttpsFlow::established();
    let mut tls = RustlsSession::start(&mut flow, &TLS13, "http/1.1");
    flow.send(Client, &tls.encrypt(Client, request.as_bytes()));
    // The delay makes a finding, which names the request too.
    flow.now_ms += 2000.0;
    flow.send(Server, &tls.encrypt(Server, &response("Set-Cookie: id=hush\r\n", b"hush")));

    let keys = tls.key_log();
    let ends_of_secrets: Vec<_> = keys.lines().map(|line| &line[line.len() - 16..]).collect();
    let folder = flow.save(&keys);
    assert_eq!(folder.report()["http"][0]["uri"], "https://lab.test/a?q=1&api_key=REDACTED");
    for command in ["analyze c.pcap", "analyze c.pcap --json", "analyze c.pcap --flow 0", "export c.pcap out"]
    {
        let text = folder.run(&format!("{command} --keylog keys.log"));
        assert_contains(&text, &["lab.test/a"]);
        assert_lacks(&text, &["hush"]);
        assert_lacks(&text, &ends_of_secrets);
    }
}
