//! What `packets`, `follow`, `export` and the web page show of HTTP/3 that real programs sent.

use std::fs;

use crate::run::{run_wirelab, stderr_text, stdout_of, words};
use crate::support::assert_contains;

const LOSSY_DOWNLOADS: &str = "http3_ngtcp2_lossy_downloads";
const AIOQUIC: &str = "http3_aioquic_at_client";

/// The output of a command on a recorded case with its keys.
fn run_on(case: &str, command: &str, args: &[&str]) -> Vec<u8> {
    let [capture, keys] =
        ["pcap.zst", "keys"].map(|extension| format!("tests/cases/http3_grpc/{case}.{extension}"));
    let output = run_wirelab(&[&[command, &capture, "--keylog", &keys], args].concat(), b"");
    assert!(output.status.success(), "{}", stderr_text(&output));
    output.stdout
}

fn text_of(case: &str, command: &str, args: &[&str]) -> String {
    String::from_utf8(run_on(case, command, args)).unwrap()
}

/// The files that the scenario served.
fn numbered_lines(count: usize) -> Vec<u8> {
    (0..count).flat_map(|number| format!("{number:09}\n").into_bytes()).collect()
}

#[test]
fn bodies_that_met_with_loss_are_exported_whole() {
    let folder = tempfile::tempdir().unwrap();
    run_on(LOSSY_DOWNLOADS, "export", &[folder.path().to_str().unwrap()]);
    let files = fs::read_dir(&folder).unwrap().map(|file| fs::read(file.unwrap().path()).unwrap());
    let mut bodies: Vec<_> = files.collect();
    bodies.sort();
    assert!(bodies == [numbered_lines(300), numbered_lines(6000)]);
}

#[test]
fn follow_gives_each_stream_in_order_and_once() {
    let stream = run_on(LOSSY_DOWNLOADS, "follow", &words("0 --stream 0 --from server --raw"));
    let before_body = stream.strip_suffix(&numbered_lines(6000)[..]).unwrap();
    assert!(before_body.len() < 100);

    let text = text_of(AIOQUIC, "follow", &["0"]);
    assert_contains(
        &text,
        &["── client, stream 0, from frame", "── server, stream 8, from frame", "This is /b."],
    );
    assert!(!text_of(AIOQUIC, "follow", &["0", "--ciphertext"]).contains("This is"));
    assert!(
        stdout_of(&["follow", &format!("tests/cases/http3_grpc/{AIOQUIC}.pcap.zst"), "0"], b"")
            .contains("── client, from")
    );
}

#[test]
fn headers_from_the_dynamic_table_have_fields() {
    let values = |field: &str| {
        let lines = text_of(AIOQUIC, "packets", &["-Y", field, "-T", "fields", "-e", field]);
        lines.lines().flat_map(|line| line.split(',')).map(str::to_owned).collect::<Vec<_>>()
    };
    assert!(values("http3.qpack.encoder.entry").contains(&"user-agent: an example client".to_owned()));
    assert_eq!(values("http3.headers.user_agent"), ["an example client"; 11]);
    assert_eq!(values("http3.headers.status")[5..7], ["404", "503"]);
    assert_eq!(values("http3.settings.qpack.max_table_capacity"), ["4096"; 2]);
    assert_eq!(values("grpc.message_data"), ["68656c6c6f"; 2]);
    assert!(values("http3.header.unknown").is_empty());
}

#[test]
fn a_password_in_a_url_is_in_no_report() {
    assert!(text_of(AIOQUIC, "packets", &[]).contains("GET /login?password=hunter2"));
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("report.html");
    let reports = [
        text_of(AIOQUIC, "analyze", &["--json"]),
        text_of(AIOQUIC, "analyze", &["--table", "http"]),
        text_of(AIOQUIC, "analyze", &["--html", page.to_str().unwrap()])
            + &fs::read_to_string(&page).unwrap(),
    ];
    for report in reports {
        assert!(report.contains("/login") && !report.contains("hunter2"));
    }
}
