//! Secrets blocks that come after the packets that need them.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use rustls::version::TLS13;

use super::*;
use crate::support::file_parts::*;

/// More than is read at once, so that the packets are analyzed before the reading reaches the secrets.
const SOME_PADDING: usize = 1_000_000;
/// More than a file may have and still be searched for secrets before it is read.
const MUCH_PADDING: usize = 17_000_000;

/// A pcapng file in which `/page` is fetched, and the block with its secrets.
fn capture_and_secrets() -> (Vec<u8>, Vec<u8>) {
    const TLS_KEY_LOG: u32 = 0x544c_534b;
    let mut flow = HttpsFlow::established();
    let mut tls = RustlsSession::start(&mut flow, &TLS13, "http/1.1");
    tls.fetch(&mut flow, "/page", 20);
    let log = tls.key_log().into_bytes();
    let body = [LITTLE_ENDIAN.words(&[TLS_KEY_LOG, log.len() as u32]), log].concat();
    (flow.capture.pcapng(), LITTLE_ENDIAN.block(SECRETS_BLOCK, &body))
}

/// About `len` bytes of packets that hold nothing.
fn padding(len: usize) -> Vec<u8> {
    const PACKET_LEN: usize = 50_000;
    LITTLE_ENDIAN.packet(0, 0, &[0; PACKET_LEN], &[]).repeat(len / PACKET_LEN)
}

fn folder_with(file: &[u8]) -> CaptureFolder {
    let folder = CaptureFolder::empty();
    folder.write("c.pcapng", file);
    folder
}

#[track_caller]
fn assert_every_command_decrypts(folder: &CaptureFolder, input: &str) {
    for command in ["analyze {} --table http", "packets {} -Y http", "follow {} 0", "export {} out"] {
        let output = folder.try_run(&command.replace("{}", input));
        assert_contains(&String::from_utf8_lossy(&output.stdout), &["/page"]);
        assert_lacks(&stderr_text(&output), &["warning"]);
    }
}

#[test]
fn a_small_file_may_have_its_secrets_anywhere_and_may_be_compressed() {
    let (capture, secrets) = capture_and_secrets();
    let plain = [capture, padding(SOME_PADDING), secrets, padding(SOME_PADDING)].concat();
    let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
    gzip.write_all(&plain).unwrap();
    for file in [gzip.finish().unwrap(), zstd::encode_all(&plain[..], 1).unwrap(), plain] {
        assert_every_command_decrypts(&folder_with(&file), "c.pcapng");
    }
}

#[test]
fn a_large_file_may_end_with_its_secrets() {
    let (capture, secrets) = capture_and_secrets();
    let statistics = LITTLE_ENDIAN.block(STATISTICS_BLOCK, &[0; 12]);
    let file = [capture, padding(MUCH_PADDING), secrets, statistics].concat();
    assert_every_command_decrypts(&folder_with(&file), "c.pcapng");
}

#[test]
fn secrets_may_be_in_another_file_of_a_set() {
    let (capture, secrets) = capture_and_secrets();
    let folder = folder_with(&[capture, padding(SOME_PADDING)].concat());
    let mut later = TestCapture::raw_ip();
    later.add(60_000.0, vec![0; 20]);
    folder.write("later.pcapng", [later.pcapng(), secrets].concat());
    assert_eq!(folder.json("analyze c.pcapng later.pcapng --json")["http"][0]["uri"], "/page");
}

#[test]
fn secrets_amid_a_large_file_make_a_report_start_again_and_a_listing_say_what_to_do() {
    let (capture, secrets) = capture_and_secrets();
    let folder = folder_with(&[capture, padding(MUCH_PADDING), secrets, padding(SOME_PADDING)].concat());
    assert_eq!(rows_of(&folder.json("analyze c.pcapng --json")["http"], "uri"), json!([["/page"]]));
    assert_contains(&folder.run("analyze c.pcapng"), &["/page"]);
    assert_contains(&stderr_text(&folder.try_run("packets c.pcapng -Y http")), &["come after", "--keylog"]);
    assert_every_command_decrypts(&folder, "c.pcapng --keylog c.pcapng");
}

#[test]
fn a_pipe_says_why_late_secrets_were_not_used_but_only_if_they_were_needed() {
    let (capture, secrets) = capture_and_secrets();
    let (_, unrelated_secrets) = capture_and_secrets();
    for (secrets, is_needed) in [(secrets, true), (unrelated_secrets, false)] {
        let output =
            run_wirelab(&["analyze", "-"], &[&capture[..], &padding(SOME_PADDING), &secrets].concat());
        assert_eq!(stderr_text(&output).contains("A pipe cannot be read twice"), is_needed);
    }
}
