//! A ClientHello in SSL 2's format.

use super::*;

/// Java 17 with the protocols `SSLv2Hello` and `TLSv1.2` fetched a page from `openssl s_server -HTTP -keylogfile`.
#[test]
fn a_session_that_starts_with_one_is_timed_and_decrypted() {
    let report =
        json_of(&words("analyze --json tests/cases/ssl2/java.pcap --keylog tests/cases/ssl2/java.keys"), b"");
    let handshakes = rows_of(&report["tls"], "version cipher_suite outcome decrypted");
    assert_eq!(handshakes, json!([["1.2", "TLS_RSA_WITH_AES_128_GCM_SHA256", "ok", true]]));
    assert_eq!(report["tls"][0]["frames"][0], 4);
    assert_eq!(rows_of(&report["http"], "uri status body_bytes"), json!([["/page", 200, 5]]));
}

/// A hello that offers TLS 1.0 with one cipher of TLS and one of SSL 2, and says that it has `challenge_len` bytes.
fn hello(challenge_len: u8) -> Vec<u8> {
    let fixed = [0x80, 31, 1, 3, 1, 0, 6, 0, 0, 0, challenge_len];
    [&fixed[..], &[0, 0, 0x2f, 7, 0, 0xc0], &[0xab; 16]].concat()
}

#[test]
fn a_short_challenge_is_the_end_of_the_random_however_the_hello_is_cut() {
    for segment_len in [5, 11, 1000] {
        let mut flow = HttpsFlow::with_segment_len(segment_len);
        flow.send(Client, &hello(16));
        let folder = flow.save("");
        assert_eq!(folder.field_values("tls.handshake.random"), ["00".repeat(16) + &"ab".repeat(16)]);
        assert_eq!(folder.field_values("tls.handshake.cipherspec"), ["0x00002f", "0x0700c0"]);
    }
}

#[test]
fn bytes_whose_lengths_do_not_add_up_are_no_hello() {
    for segment_len in [5, 1000] {
        let mut flow = HttpsFlow::with_segment_len(segment_len);
        flow.send(Client, &hello(17));
        let report = flow.capture.report();
        assert_eq!(report["tls"], json!([]));
        assert_ne!(report["flows"][0]["application"], "TLS");
    }
}
