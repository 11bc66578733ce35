//! `--html`: what the page holds, how its file is made, and what a browser makes of it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use crate::run::*;
use crate::support::*;

/// Text that would escape from any element of the page, and run a script, if it were not escaped.
const MARKUP: &str = "</title></svg><script>document.title='ran'</script><img/src=x>";

struct HtmlRun {
    stdout: String,
    page: String,
}

/// Runs a command with `--html`, and checks that only its owner can read the page.
fn run_with_html(args: &[&str], input: &[u8]) -> HtmlRun {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("page.html");
    let stdout = stdout_of(&[args, &["--html", path.to_str().unwrap()]].concat(), input);
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    HtmlRun { stdout, page: fs::read_to_string(path).unwrap() }
}

pub(crate) fn page_of(capture: &TestCapture) -> String {
    run_with_html(&["analyze", "-"], &capture.pcapng()).page
}

/// The page with its URLs as other reports have them.
pub(crate) fn page_with_urls_of(capture: &TestCapture) -> String {
    run_with_html(&["analyze", "-", "--show-urls"], &capture.pcapng()).page
}

/// A slow HTTP exchange with markup in its URI and reason phrase, and the password `hunter2` in two places.
pub(crate) fn exchange_with_markup() -> TestCapture {
    let request = format!("GET http://ann:hunter2@a.test/{MARKUP} HTTP/1.1\r\nCookie: id=hunter2\r\n\r\n");
    let mut tcp = TcpBuilder::established();
    tcp.send(Client, request).wait_ms(900.0);
    tcp.send(Server, "HTTP/1.1 200 <b>\u{202e}\r\nContent-Length: 5000\r\n\r\n");
    tcp.send(Server, [b'x'; 5000]).ack(Client);
    tcp.capture
}

/// A slow request for a URL that is full of personal data, over HTTP/1.1 and then over HTTP/2.
pub(crate) fn exchanges_with_personal_data() -> [TestCapture; 2] {
    let path = "/users/alice%40example.com/cards/4111111111111112?q=rash, itchy&authkey=hunter2&page=7";
    let mut http1 = TcpBuilder::established();
    http1.send(Client, format!("GET {path} HTTP/1.1\r\nReferer: http://a.test{path}\r\n\r\n")).wait_ms(900.0);
    http1.send(Server, format!("HTTP/1.1 302 Found\r\nLocation: {path}\r\nContent-Length: 5000\r\n\r\n"));
    http1.send(Server, [b'x'; 5000]).ack(Client);

    // The block has `:method: GET` from HPACK's static table, and a literal `:path`.
    let block = [&[0x82, 0x04, path.len() as u8], path.as_bytes()].concat();
    let mut http2 = TcpBuilder::established();
    http2.send(Client, [h2::client_preface(), h2::last_headers(1, &block)].concat()).wait_ms(900.0);
    http2.send(Server, [h2::server_preface(), h2::last_headers(1, h2::STATUS_200)].concat()).ack(Client);
    [http1.capture, http2.capture]
}

#[test]
fn the_page_hides_values_and_addresses_in_urls_unless_it_is_asked_to_show_them() {
    for capture in exchanges_with_personal_data() {
        for flags in [&[][..], &["--flow", "0"], &["--json"]] {
            let HtmlRun { stdout, page } =
                run_with_html(&[&["analyze", "-"], flags].concat(), &capture.pcapng());
            let url = "/users/REDACTED/cards/REDACTED?q=REDACTED&amp;authkey=REDACTED&amp;page=REDACTED";
            assert_contains(&page, &["Slow server", "Ladder", url]);
            assert_lacks(&page, &["alice", "41111111", "rash", "itchy", "hunter2"]);
            assert_contains(&stdout, &["alice"]);
            assert_lacks(&stdout, &["hunter2"]);
        }
        let page = page_with_urls_of(&capture);
        assert_contains(&page, &["alice%40example.com", "q=rash, itchy&amp;authkey=REDACTED&amp;page=7"]);
        assert_lacks(&page, &["hunter2"]);
    }
}

#[test]
fn the_page_has_every_part_loads_nothing_and_leaves_stdout_unchanged() {
    for flags in [&[][..], &["--json"], &["--table", "http"]] {
        let args = [&["analyze", SAMPLE], flags].concat();
        let HtmlRun { stdout, page } = run_with_html(&args, b"");
        assert_eq!(stdout, stdout_of(&args, b""));
        assert_contains(
            &page,
            &["Slow server", "Where the time went", "Ladder", "Segmentation map", "Resent (3)"],
        );
        assert_contains(
            &page,
            &[
                "Time and sequence",
                "Round-trip time",
                "Throughput from the server",
                "Bytes in flight",
                "<polyline",
            ],
        );
        assert_contains(
            &page,
            &["id=\"flows\"", "id=\"dns\"", "id=\"http\"", "id=\"tls\"", "default-src 'none'"],
        );
        assert_eq!(page.matches("href=").count(), page.matches("href=\"#").count());
        assert_lacks(&page, &["src=", "url(", "@import", "<script"]);
    }
}

#[test]
fn a_page_of_one_flow_can_be_made_from_a_pipe() {
    let page = run_with_html(&["analyze", "-", "--flow", "3"], &fs::read(SAMPLE).unwrap()).page;
    assert_contains(&page, &["id=\"flow-3\"", "id=\"tls\""]);
    assert_lacks(&page, &["id=\"flow-1\"", "Slow server"]);
}

#[test]
fn a_file_is_replaced_only_by_force_and_only_by_a_whole_page() {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("page.html");
    let capture = folder.path().join("in.pcapng");
    fs::copy(SAMPLE, &capture).unwrap();
    let can_write = |target: &Path, flags: &[&str]| {
        let args = ["analyze", capture.to_str().unwrap(), "--html", target.to_str().unwrap()];
        run_wirelab(&[&args, flags].concat(), b"").status.success()
    };

    // There is no flow 99, so the command fails after it has read the capture.
    assert!(!can_write(&page, &["--flow", "99"]));
    assert!(!page.exists());

    fs::write(&page, "mine").unwrap();
    assert!(!can_write(&page, &[]));
    assert!(!can_write(&page, &["--force", "--flow", "99"]));
    assert_eq!(fs::read_to_string(&page).unwrap(), "mine");

    assert!(can_write(&page, &["--force"]));
    assert!(fs::read_to_string(&page).unwrap().ends_with("</html>"));

    assert!(!can_write(Path::new("-"), &[]));
    assert!(!can_write(&capture, &["--force"]));
    assert_eq!(fs::read(&capture).unwrap(), fs::read(SAMPLE).unwrap());
}

#[test]
fn a_page_onto_the_input_is_refused_before_that_is_read() {
    // Reading this would fail with another message.
    let input = tempfile::NamedTempFile::new().unwrap();
    fs::write(&input, "no capture").unwrap();
    let path = input.path().to_str().unwrap();
    assert_failed(&run_wirelab(&["analyze", path, "--html", path, "--force"], b""), 1, "is also the input");
}

#[test]
fn markup_in_packets_is_escaped_and_passwords_are_left_out() {
    let page = page_of(&exchange_with_markup());
    assert_contains(&page, &["&lt;script&gt;", "&lt;b&gt;\\u{202e}"]);
    assert_lacks(&page, &["<script", "<img", "\u{202e}", "hunter2"]);
}

#[test]
fn a_long_flows_charts_are_thinned_and_keep_its_one_retransmission() {
    let mut tcp = TcpBuilder::established();
    for round in 0..3000 {
        let first_seq = tcp.next_seq[Client];
        tcp.send(Client, [0; 10 * MSS]);
        if round == 1777 {
            tcp.wait_ms(300.0).send_at(Client, first_seq, &[0; MSS]);
        }
        tcp.wait_ms(40.0).ack(Server);
    }
    let page = page_of(&tcp.capture.snapped(64));
    assert!(page.len() < 400_000, "{} bytes", page.len());
    assert_contains(&page, &["Resent (1)", "seq 17770001", "frames not shown", "These are the first"]);
    // A red cross of two strokes in the chart, and its sample in the legend.
    let crosses =
        page.lines().filter(|line| line.starts_with("<path") && line.contains("stroke=\"#cf222e\""));
    assert_eq!(crosses.map(|line| line.matches('M').count()).collect::<Vec<_>>(), [2, 2]);
}

#[test]
fn a_capture_with_no_frames_or_no_duration_still_makes_a_page() {
    let mut tcp = TcpBuilder::without_handshake();
    assert_contains(&page_of(&tcp.capture), &["no packets"]);
    for _ in 0..5 {
        tcp.now_ms = 0.0;
        tcp.send(Client, "all at one instant");
    }
    let page = page_of(&tcp.capture);
    assert_contains(&page, &["Time and sequence"]);
    assert_lacks(&page, &["NaN"]);
}

#[test]
fn a_lab_writes_its_page_into_its_folder_too() {
    let folder = tempfile::tempdir().unwrap();
    let args = ["lab", "run", "tcp-vs-udp", "--recorded", "--out", folder.path().to_str().unwrap()];
    let page = run_with_html(&args, b"").page;
    assert_contains(&page, &["Self-check: ✓", "UDP: lost", "Recorded, not live", "Ladder"]);
    assert_eq!(fs::read_to_string(folder.path().join("report.html")).unwrap(), page);
}

#[test]
fn an_echo_run_charts_both_protocols() {
    let server = EchoServer::start(&[]);
    let address = server.address.to_string();
    let page = run_with_html(&["echo", "run", &address, "-c", "10", "-i", "1ms"], b"").page;
    assert_contains(
        &page,
        &[&format!("Echo to {address}"), "Delivered", "<circle", ">TCP</text>", ">UDP</text>"],
    );
}

/// The page's document once Chromium has loaded it, or `None` if Chromium is not installed.
fn load_in_chromium(page: &str) -> Option<String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("page.html");
    fs::write(&path, page).unwrap();
    let profile = tempfile::tempdir().unwrap();

    let mut chromium = Command::new("chromium");
    // Chromium refuses to start as root with its sandbox on.
    if rustix::process::geteuid().is_root() {
        chromium.arg("--no-sandbox");
    }
    chromium.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]);
    chromium.args(["--disable-background-networking", "--disable-component-update", "--dump-dom"]);
    chromium.arg(format!("--user-data-dir={}", profile.path().display()));
    chromium.arg(format!("file://{}", path.display()));
    match chromium.output() {
        Ok(output) => {
            assert_succeeded(&output);
            Some(String::from_utf8(output.stdout).unwrap())
        }
        Err(error) => {
            report_skipped(&format!("cannot run chromium: {error}"));
            None
        }
    }
}

#[test]
fn a_browser_sees_markup_in_packets_as_text_and_runs_no_script() {
    // Even a script that did get into the page must be stopped by its content security policy.
    let planted = "<script>document.body.id = 'r' + 'an'</script></body>";
    let page = page_of(&exchange_with_markup()).replace("</body>", planted);
    let Some(document) = load_in_chromium(&page) else { return };
    assert_contains(&document, &["&lt;img/src=x&gt;", "<polyline", "Segmentation map", "<body>"]);
    assert_eq!(document.matches("<script").count(), 1);
    assert_lacks(&document, &["<img"]);
}
