//! SSH's banners and its key exchange.

use serde_json::json;

use crate::run::*;
use crate::support::*;

/// A packet in the clear, with four bytes of padding.
fn packet(code: u8, body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32 + 6).to_be_bytes()[..], &[4, code], body, &[0; 4]].concat()
}

#[test]
fn a_real_sessions_banners_and_key_exchange_are_named() {
    let list = stdout_of(&["packets", "tests/cases/healthy/interactive_ssh.pcap.zst", "-Y", "ssh"], b"");
    assert_contains(
        &list,
        &["SSH-2.0-OpenSSH", "Key Exchange Init", "Key Exchange Reply, New Keys", "Encrypted ("],
    );
}

#[test]
fn banners_are_read_on_any_port_after_other_lines_and_in_any_segments() {
    let offer = packet(20, &[&[0; 16][..], &[0, 0, 0, 3], b"a,b"].concat());
    let from_server =
        [&b"Welcome.\r\nSSH-2.0-Server_1 note\r\n"[..], &offer, &packet(21, b""), &packet(20, b"")].concat();
    for segment_len in [1, 1000] {
        let mut tcp = TcpBuilder::between("192.0.2.1:50000", "192.0.2.2:8022");
        tcp.handshake().send(Client, "SSH-2.0-Client_2\n");
        for segment in from_server.chunks(segment_len) {
            tcp.send(Server, segment);
        }
        let values = |field| tcp.capture.fields(field, &[field]).join(",");
        assert_eq!(values("ssh.protocol"), "SSH-2.0-Client_2,SSH-2.0-Server_1 note");
        assert_eq!(values("ssh.kex_algorithms"), "a,b");
        assert_eq!(values("ssh.message_code"), "20,21", "what follows New Keys is encrypted");
        assert_eq!(tcp.report()["flows"][0]["application"], "SSH");
    }
}

#[test]
fn a_server_may_speak_first_with_a_notice() {
    let mut tcp = TcpBuilder::established();
    tcp.send(Server, "Authorized use only.\r\nSSH-1.99-Old\r\n");
    assert_eq!(tcp.capture.fields("ssh", &["ssh.protocol"]), ["SSH-1.99-Old"]);
}

#[test]
fn text_that_only_mentions_a_banner_is_not_ssh() {
    let mut tcp = TcpBuilder::established();
    tcp.send(Server, "220 the banner is SSH-2.0-x\r\n").send(Client, "SSH-keys are in ~/.ssh\r\n");
    assert!(tcp.capture.frames_matching("ssh").is_empty());
}

#[test]
fn a_client_of_another_protocol_is_still_read_after_the_servers_banner() {
    let mut tcp = TcpBuilder::established();
    let report = tcp.send(Server, "SSH-2.0-x\r\n").send(Client, "GET /page HTTP/1.1\r\n\r\n").report();
    assert_eq!(rows_of(&report["http"], "uri"), json!([["/page"]]));
}
