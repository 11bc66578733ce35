//! Real curl and OpenSSL traffic, recorded in a network namespace.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::process::{Command, Stdio};
use std::{env, fs, thread};

use rustix::process::{Pid, Signal, kill_process};

use super::*;
use crate::read_back::WrittenCapture;
use crate::support::namespace::{in_namespace, shell};

const BODY_LEN: usize = 50_000;
const CURL: &str = "timeout 60 curl -sSk --noproxy '*' --resolve lab.test:4433:127.0.0.1 -o /dev/null";
const S_SERVER: &str = "openssl s_server -accept 127.0.0.1:4433 -cert cert.pem -key key.pem";
const S_CLIENT: &str = "openssl s_client -connect 127.0.0.1:4433 -servername lab.test -keylogfile keys.log";

// Values of `tls.handshake.type` and `tls.handshake.extension.type`.
const CLIENT_HELLO: &str = "1";
const KEY_UPDATE: &str = "24";
const ENCRYPT_THEN_MAC: &str = "22";

/// Runs `body` in a namespace, in a folder with a certificate, a response named `page` and a `request` for it.
fn with_site(body: impl FnOnce(&CaptureFolder)) {
    in_namespace(|| {
        let folder = CaptureFolder::empty();
        env::set_current_dir(folder.path()).unwrap();
        shell("ip link set lo mtu 1500");
        shell("openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=lab.test -keyout key.pem -out cert.pem");
        folder.write("page", response("", &filler(BODY_LEN)));
        folder.write("request", request("/page"));
        body(&folder);
    });
}

/// `openssl s_server` or `s_client`, which sends what is typed at it and prints what it receives.
struct Openssl {
    process: ChildGuard,
    command: String,
    output_file: &'static str,
}

impl Openssl {
    fn start(command: String, output_file: &'static str) -> Openssl {
        fs::write(output_file, "").unwrap();
        let script = format!("exec {command} >> {output_file} 2>&1");
        let process = Command::new("sh").args(["-c", &script]).stdin(Stdio::piped()).spawn().unwrap();
        Openssl { process: ChildGuard(process), command, output_file }
    }

    /// Returns once the server listens. With `-HTTP` it serves the folder's files.
    fn server(flags: &str) -> Openssl {
        let server = Openssl::start(format!("{S_SERVER} {flags}"), "server.log");
        server.wait_for("ACCEPT", 1);
        server
    }

    fn client(flags: &str) -> Openssl {
        Openssl::start(format!("{S_CLIENT} {flags}"), "client.log")
    }

    /// Waits until the program has printed `text` this many times in all.
    fn wait_for(&self, text: &str, times: usize) {
        wait_until(&format!("{text} from {}", self.command), || {
            let printed = fs::read(self.output_file).unwrap();
            String::from_utf8_lossy(&printed).matches(text).count() >= times
        });
    }

    fn type_in(&mut self, bytes: &[u8]) {
        self.process.0.stdin.as_mut().unwrap().write_all(bytes).unwrap();
    }
}

/// A shell command that sends `request` with `s_client`, and ends when the server closes.
fn fetch_command(flags: &str) -> String {
    format!("timeout 60 {S_CLIENT} -quiet {flags} < request")
}

/// Records the traffic of `make_traffic` as `c.pcap`, with its secrets in `keys.log`, and gives the report.
fn record(folder: &CaptureFolder, make_traffic: impl FnOnce()) -> Value {
    const END_MARK: &[u8] = b"end of the recording";
    folder.write("keys.log", "");
    let mut command = folder.command("capture -i lo -w c.pcap --force");
    let mut recorder = ChildGuard(command.stderr(Stdio::piped()).spawn().unwrap());
    let mut messages = BufReader::new(recorder.0.stderr.take().unwrap()).lines();
    assert_contains(&messages.next().unwrap().unwrap(), &["Capturing on"]);

    make_traffic();

    // Once this datagram is in the file, so is all the traffic before it.
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.send_to(END_MARK, socket.local_addr().unwrap()).unwrap();
    wait_until("the last packet", || {
        WrittenCapture::frames_so_far("c.pcap").iter().any(|frame| frame.bytes.ends_with(END_MARK))
    });
    kill_process(Pid::from_child(&recorder.0), Signal::INT).unwrap();
    assert!(recorder.0.wait().unwrap().success());
    folder.report()
}

/// Checks that `count` connections each fetched the page, and were decrypted. `case` goes in a failure's message.
fn assert_pages_decrypted(folder: &CaptureFolder, report: &Value, count: usize, case: &str) {
    let exchanges = rows_of(&report["http"], "uri status body_bytes complete");
    assert_eq!(exchanges, json!(vec![json!(["/page", 200, BODY_LEN, true]); count]), "{case}");
    let handshakes = rows_of(&report["tls"], "decrypted undecrypted_reason");
    assert_eq!(handshakes, json!(vec![json!([true, null]); count]), "{case}");
    assert_timing_adds_up(&report["http"][0]);
    assert!(number(&report["http"][0]["timing_ms"]["tls"]) > 0.0);
    assert!(folder.plaintext_from("server") == folder.read("page"), "{case}");
}

#[test]
fn curl_is_decrypted_with_each_cipher_family() {
    const TLS13_SUITES: [&str; 3] =
        ["TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384", "TLS_CHACHA20_POLY1305_SHA256"];
    const TLS12_AEAD_SUITES: [&str; 4] = [
        "ECDHE-RSA-AES128-GCM-SHA256",
        "ECDHE-RSA-AES256-GCM-SHA384",
        "AES128-GCM-SHA256",
        "ECDHE-RSA-CHACHA20-POLY1305",
    ];
    const TLS12_CBC_SUITES: [&str; 5] = [
        "AES128-SHA",
        "ECDHE-RSA-AES256-SHA",
        "ECDHE-RSA-AES128-SHA256",
        "AES256-SHA256",
        "ECDHE-RSA-AES256-SHA384",
    ];

    with_site(|folder| {
        let check = |server_flags: &str, uses_encrypt_then_mac: bool| {
            let _server = Openssl::server(&format!("-HTTP {server_flags}"));
            let report = record(folder, || {
                shell(&format!("SSLKEYLOGFILE=keys.log {CURL} https://lab.test:4433/page"))
            });
            assert_pages_decrypted(folder, &report, 1, server_flags);
            assert_eq!(report["tls"][0]["certificate"]["subject"], "CN=lab.test");
            let is_in_both_hellos = folder.count_field("tls.handshake.extension.type", ENCRYPT_THEN_MAC) == 2;
            assert_eq!(is_in_both_hellos, uses_encrypt_then_mac, "{server_flags}");
        };
        for suite in TLS13_SUITES {
            check(&format!("-ciphersuites {suite}"), false);
        }
        for suite in TLS12_AEAD_SUITES {
            check(&format!("-tls1_2 -cipher {suite}"), false);
        }
        for suite in TLS12_CBC_SUITES {
            check(&format!("-tls1_2 -cipher {suite}"), true);
            check(&format!("-tls1_2 -no_etm -cipher {suite}"), false);
        }
    });
}

#[test]
fn openssl_is_decrypted_through_hello_retries_client_certificates_padding_and_resumption() {
    with_site(|folder| {
        let client_certificate = "-cert cert.pem -key key.pem";
        for (server_flags, client_flags) in [
            ("-groups P-384", "-groups X25519:P-384"),
            ("-Verify 1", client_certificate),
            ("-tls1_2 -Verify 1", client_certificate),
            ("-record_padding 512 -max_send_frag 600", "-record_padding 256"),
        ] {
            let _server = Openssl::server(&format!("-HTTP {server_flags}"));
            let report = record(folder, || {
                shell(&fetch_command(&format!("{client_flags} -sess_out session")));
                shell(&fetch_command(&format!("{client_flags} -sess_in session")));
            });
            assert_pages_decrypted(folder, &report, 2, server_flags);
            assert_eq!(column(&report["tls"], "resumed"), json!([false, true]), "{server_flags}");
            let has_retry = folder.run("packets c.pcap").contains("Hello Retry Request");
            assert_eq!(has_retry, server_flags.contains("groups"));
        }
    });
}

#[test]
fn decryption_follows_key_updates_and_renegotiation() {
    with_site(|folder| {
        // The server's flags, s_client's command to change keys, what it then prints, and the message that it sends.
        for (server_flags, command, confirmation, handshake_type) in [
            ("", "K\n", "KEYUPDATE", KEY_UPDATE),
            ("-tls1_2 -client_renegotiation", "R\n", "RENEGOTIATING", CLIENT_HELLO),
        ] {
            let mut server = Openssl::server(server_flags);
            let report = record(folder, || {
                let mut client = Openssl::client("");
                for round in 1..=3 {
                    client.type_in(&request(&format!("/{round}")));
                    server.wait_for("Host:", round);
                    server.type_in(&response("", b"answered"));
                    client.wait_for("answered", round);
                    client.type_in(command.as_bytes());
                    client.wait_for(confirmation, round);
                }
            });
            let exchanges = rows_of(&report["http"], "uri body_bytes");
            assert_eq!(exchanges, json!([["/1", 8], ["/2", 8], ["/3", 8]]), "{confirmation}");
            assert!(folder.count_field("tls.handshake.type", handshake_type) >= 3);
        }
    });
}

#[test]
fn early_data_is_one_exchange_whether_it_is_accepted_or_sent_again() {
    // The client writes its file anew for each ticket, and would be killed while a second one had emptied it.
    const SERVER_FLAGS: &str = "-early_data -no_anti_replay -num_tickets 1";
    with_site(|folder| {
        for is_accepted in [true, false] {
            folder.write("session", "");
            let mut server = Openssl::server(SERVER_FLAGS);
            let first_client = Openssl::client("-sess_out session");
            wait_until("a session ticket", || fs::read_to_string("session").unwrap().contains("-----END"));
            drop(first_client);
            if !is_accepted {
                // Another server cannot read the ticket.
                drop(server);
                server = Openssl::server(SERVER_FLAGS);
            }

            let report = record(folder, || {
                let mut client = Openssl::client("-sess_in session -early_data request");
                if is_accepted {
                    client.wait_for("Early data was accepted", 1);
                } else {
                    client.wait_for("Early data was rejected", 1);
                    client.type_in(&request("/page"));
                }
                server.wait_for("Host:", 1);
                server.type_in(&response("", b"answered"));
                client.wait_for("answered", 1);
            });
            assert_eq!(rows_of(&report["http"], "uri status body_bytes"), json!([["/page", 200, 8]]));
            assert_timing_adds_up(&report["http"][0]);
        }
    });
}

#[test]
fn an_unsupported_cipher_and_an_encrypted_alert_are_named() {
    with_site(|folder| {
        let ccm = "-ciphersuites TLS_AES_128_CCM_SHA256";
        let server = Openssl::server(&format!("-HTTP {ccm}"));
        let report = record(folder, || shell(&fetch_command(ccm)));
        assert_eq!(
            rows_of(&report["tls"], "decrypted undecrypted_reason"),
            json!([[false, "unsupported_cipher"]])
        );
        drop(server);

        // This server demands a certificate, so the client must fail.
        let _server = Openssl::server("-HTTP -Verify 1");
        let report = record(folder, || shell(&format!("! {}", fetch_command(""))));
        assert_eq!(report["tls"][0]["alerts"][0]["description"], "certificate_required");
    });
}

/// Answers the first request of an HTTP/2 connection with "hello", and waits for the client to close.
fn serve_one_http2_request(mut socket: TcpStream) {
    socket.read_exact(&mut [0; h2::PREFACE.len()]).unwrap();
    socket.write_all(&h2::frame(h2::SETTINGS, 0, 0, b"")).unwrap();
    loop {
        let mut header = [0; 9];
        socket.read_exact(&mut header).unwrap();
        let [_, len_high, len_low, frame_type, ..] = header;
        let mut payload = vec![0; u16::from_be_bytes([len_high, len_low]).into()];
        socket.read_exact(&mut payload).unwrap();
        if frame_type == h2::HEADERS {
            break;
        }
    }
    let answer = [h2::headers(1, h2::STATUS_200), h2::frame(h2::DATA, h2::END_STREAM, 1, b"hello")];
    socket.write_all(&answer.concat()).unwrap();
    // curl may close with a reset.
    let _ = io::copy(&mut socket, &mut io::sink());
}

#[test]
fn curls_http2_headers_are_decoded() {
    with_site(|folder| {
        let listener = TcpListener::bind("127.0.0.1:4433").unwrap();
        let server = thread::spawn(move || serve_one_http2_request(listener.accept().unwrap().0));
        let curl = format!("{CURL} --http2-prior-knowledge 'http://lab.test:4433/some/page?n=1'");
        let report = record(folder, || shell(&curl));
        server.join().unwrap();
        let exchanges = rows_of(&report["http"], "host uri status body_bytes");
        assert_eq!(exchanges, json!([["lab.test:4433", "/some/page?n=1", 200, 5]]));
    });
}

#[test]
fn a_gap_in_padded_records_does_not_swallow_the_next_response() {
    // Each is one record, with a mark to wait for. Padding hides how much of the body a missing one held.
    const WRITES: [(&str, &str); 4] = [
        ("HTTP/1.1 200 OK\r\nContent-Length: 12\r\n\r\n<a1>", "<a1>"),
        ("<a2>", "<a2>"),
        ("<a3>", "<a3>"),
        ("HTTP/1.1 204 <a4>\r\n\r\n", "<a4>"),
    ];
    const SECOND_WRITE_IN_HEX: &str = "3c:61:32:3e";
    with_site(|folder| {
        for server_flags in ["-record_padding 1024", "-tls1_2 -cipher AES128-SHA"] {
            let mut server = Openssl::server(server_flags);
            record(folder, || {
                let mut client = Openssl::client("");
                client.type_in(&[request("/1"), request("/2")].concat());
                server.wait_for("Host:", 2);
                for (text, mark) in WRITES {
                    server.type_in(text.as_bytes());
                    client.wait_for(mark, 1);
                }
            });
            let filter = format!("tls.decrypted=={SECOND_WRITE_IN_HEX}");
            let frame = folder
                .run(&format!("packets c.pcap --keylog keys.log -Y {filter} -T fields -e frame.number"));
            folder.run(&format!("packets c.pcap -Y frame.number!={} -w gap.pcap --force", frame.trim()));

            let report = folder.json("analyze gap.pcap --json --keylog keys.log");
            let exchanges = rows_of(&report["http"], "uri status body_bytes");
            assert_eq!(exchanges, json!([["/1", 200, 12], ["/2", 204, 0]]), "{server_flags}");
            assert!(number(&report["http"][0]["missing_bytes"]) >= 4.0);
        }
    });
}
