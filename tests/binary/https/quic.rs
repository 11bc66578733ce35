//! QUIC handshakes whose TLS messages and packet protection come from rustls.

use rustls::quic::{ClientConnection, DirectionalKeys, KeyChange, Keys, ServerConnection, Space, Version};
use rustls::version::TLS13;

use super::*;

// The types of long-header packets in version 1 (RFC 9000 section 17.2).
const INITIAL: u8 = 0;
const HANDSHAKE: u8 = 2;
const RETRY: u8 = 3;

const CLIENT_ID: &[u8] = b"cli";
const SERVER_ID: &[u8] = b"server";
const TAG_LEN: usize = 16;

/// A variable-length integer in its two-byte form.
fn varint(value: usize) -> [u8; 2] {
    (0x4000 | value as u16).to_be_bytes()
}

fn with_length_byte(bytes: &[u8]) -> Vec<u8> {
    [&[bytes.len() as u8], bytes].concat()
}

fn crypto_frame(offset: usize, data: &[u8]) -> Vec<u8> {
    [&[6], &varint(offset)[..], &varint(data.len()), data].concat()
}

fn ack_frame(packet_number: u8) -> Vec<u8> {
    vec![2, packet_number, 0, 0, 0]
}

/// The keys of Initial packets. `local` is the client's, and `remote` the server's.
fn initial_keys(version: Version, destination_id: &[u8]) -> Keys {
    let suite = rustls::crypto::ring::cipher_suite::TLS13_AES_128_GCM_SHA256.tls13().unwrap();
    suite.quic_suite().unwrap().keys(destination_id, rustls::Side::Client, version)
}

/// A long header up to its source connection id.
fn long_header(version: Version, packet_type: u8, destination_id: &[u8], source_id: &[u8]) -> Vec<u8> {
    // Version 2 rotates the numbers of the types (RFC 9369 section 3.2).
    let (version_number, type_bits) = match version {
        Version::V2 => (0x6b33_43cf_u32, (packet_type + 1) % 4),
        _ => (1, packet_type),
    };
    let mut header = vec![0xc0 | type_bits << 4];
    header.extend(version_number.to_be_bytes());
    header.extend(with_length_byte(destination_id));
    header.extend(with_length_byte(source_id));
    header
}

/// Completes and encrypts a packet whose `header` runs up to the length field, if it has one. Its number takes one byte.
fn protect(header: &[u8], packet_number: u8, frames: &[u8], keys: &DirectionalKeys) -> Vec<u8> {
    // The padding makes sure that there is enough ciphertext for header protection to sample.
    let mut payload = [frames, &[0; 4]].concat();
    let length = varint(1 + payload.len() + TAG_LEN);
    let is_long = header[0] & 0x80 != 0;
    let mut header = [header, if is_long { &length } else { &[] }, &[packet_number]].concat();
    let tag = keys.packet.encrypt_in_place(packet_number.into(), &header, &mut payload).unwrap();
    payload.extend(tag.as_ref());

    // The sample starts four bytes after the packet number does (RFC 9001 section 5.4.2).
    let sample = &payload[3..19];
    let [first_byte, .., number_byte] = &mut header[..] else { unreachable!() };
    keys.header.encrypt_in_place(sample, first_byte, std::slice::from_mut(number_byte)).unwrap();
    [header, payload].concat()
}

/// The TLS messages of a handshake, up to the server's Finished.
struct TlsMessages {
    client_hello: Vec<u8>,
    server_hello: Vec<u8>,
    /// The server's messages after its hello, which go in Handshake packets.
    server_flight: Vec<u8>,
    server_handshake_keys: DirectionalKeys,
    client_traffic_keys: DirectionalKeys,
    key_log: String,
}

impl TlsMessages {
    fn new(version: Version) -> TlsMessages {
        let mut configs = TlsConfigs::new(&TLS13, "h3");
        // The client never reads the server's answer here, so only the server learns the secrets.
        configs.server.key_log = configs.key_log.clone();
        let name = "lab.test".try_into().unwrap();
        let mut client = ClientConnection::new(configs.client.into(), version, name, Vec::new()).unwrap();
        let mut server = ServerConnection::new(configs.server.into(), version, Vec::new()).unwrap();

        let mut client_hello = Vec::new();
        client.write_hs(&mut client_hello);
        server.read_hs_in_space(&client_hello, Space::Initial).unwrap();
        let mut server_hello = Vec::new();
        let Some(KeyChange::Handshake { keys }) = server.write_hs(&mut server_hello) else {
            panic!("the server made no handshake keys")
        };
        let mut server_flight = Vec::new();
        let Some(KeyChange::OneRtt { keys: traffic_keys, .. }) = server.write_hs(&mut server_flight) else {
            panic!("the server made no traffic keys")
        };
        let key_log = configs.key_log.text();
        TlsMessages {
            client_hello,
            server_hello,
            server_flight,
            server_handshake_keys: keys.local,
            client_traffic_keys: traffic_keys.remote,
            key_log,
        }
    }
}

/// Adds a handshake whose round trip is 40 ms, and gives its key log.
fn add_handshake(flow: &mut HttpsFlow, version: Version, first_id: &[u8], has_retry: bool) -> String {
    let tls = TlsMessages::new(version);
    let hello = &tls.client_hello;
    let initial_header = |destination_id, source_id, token| {
        [long_header(version, INITIAL, destination_id, source_id), with_length_byte(token)].concat()
    };

    let mut destination_id = first_id;
    let mut token: &[u8] = b"";
    if has_retry {
        let header = initial_header(destination_id, CLIENT_ID, token);
        let keys = initial_keys(version, destination_id);
        flow.send_datagram(Client, &protect(&header, 0, &crypto_frame(0, hello), &keys.local));
        flow.now_ms += 39.0;
        destination_id = b"retry-id";
        token = b"proof";
        let retry = long_header(version, RETRY, CLIENT_ID, destination_id);
        flow.send_datagram(Server, &[&retry[..], token, &[7; TAG_LEN]].concat());
    }

    // The hello's end comes first. Its start follows in frames that overlap, with a PING and padding between them.
    let keys = initial_keys(version, destination_id);
    let header = initial_header(destination_id, CLIENT_ID, token);
    flow.send_datagram(Client, &protect(&header, 1, &crypto_frame(100, &hello[100..]), &keys.local));
    let frames = [crypto_frame(30, &hello[30..110]), vec![1, 0, 0], crypto_frame(0, &hello[..40])].concat();
    flow.send_datagram(Client, &[protect(&header, 2, &frames, &keys.local), vec![0; 200]].concat());
    flow.now_ms += 38.0;

    // The server coalesces an Initial and a Handshake packet in one datagram.
    let frames = [ack_frame(2), crypto_frame(0, &tls.server_hello)].concat();
    let initial = protect(&initial_header(CLIENT_ID, SERVER_ID, b""), 0, &frames, &keys.remote);
    let header = long_header(version, HANDSHAKE, CLIENT_ID, SERVER_ID);
    let handshake = protect(&header, 0, &crypto_frame(0, &tls.server_flight), &tls.server_handshake_keys);
    flow.send_datagram(Server, &[initial, handshake].concat());

    flow.send_datagram(
        Client,
        &protect(&initial_header(SERVER_ID, CLIENT_ID, token), 3, &ack_frame(0), &keys.local),
    );
    let short_header_packet = protect(&[&[0x40], SERVER_ID].concat(), 0, &[1], &tls.client_traffic_keys);
    flow.send_datagram(Client, &short_header_packet);
    tls.key_log
}

#[test]
fn hellos_are_read_out_of_order_in_both_versions_and_after_a_retry() {
    for (version, version_name) in [(Version::V1, "1"), (Version::V2, "2")] {
        for has_retry in [false, true] {
            let mut flow = HttpsFlow::empty();
            let key_log = add_handshake(&mut flow, version, b"first-id", has_retry);
            let keys = "sni version alpn_offered quic handshake_rtt_ms alpn decrypted undecrypted_reason";
            let quic = json!({"version": version_name, "retry": has_retry});

            let without_keys = flow.capture.report();
            let expected = json!([["lab.test", "1.3", ["h3"], quic, 40.0, null, false, "no_key"]]);
            assert_eq!(rows_of(&without_keys["tls"], keys), expected);
            assert_eq!(
                rows_of(&without_keys["flows"], "application handshake_rtt_ms"),
                json!([["QUIC", 40.0]])
            );

            let folder = flow.save(key_log);
            let expected = json!([["lab.test", "1.3", ["h3"], quic, 40.0, "h3", true, null]]);
            assert_eq!(rows_of(&folder.report()["tls"], keys), expected);
            let last_destination_id = folder.field_values("quic.dcid").pop().unwrap();
            assert_eq!(last_destination_id, data_encoding::HEXLOWER.encode(SERVER_ID));
            assert_eq!(folder.field_values("quic.retry_token").len(), usize::from(has_retry));
            assert_eq!(folder.field_values("tls.handshake.certificate.dns_name"), ["lab.test"]);
        }
    }
}

#[test]
fn connections_between_the_same_ports_are_told_apart() {
    let mut flow = HttpsFlow::empty();
    for first_id in [b"first-id", b"other-id"] {
        add_handshake(&mut flow, Version::V1, first_id, false);
    }
    let whole = flow.capture.report();
    assert_eq!(
        rows_of(&whole["tls"], "sni handshake_rtt_ms"),
        json!([["lab.test", 40.0], ["lab.test", 40.0]])
    );
    let snapped = flow.capture.snapped(80).report();
    assert_eq!(rows_of(&snapped["tls"], "sni undecrypted_reason"), json!([[null, "snap_length"]]));
}

#[test]
fn a_hello_that_is_repeated_in_vain_is_unanswered_unless_the_client_shows_an_answer() {
    let hello = crypto_frame(0, &TlsMessages::new(Version::V1).client_hello);
    let keys = initial_keys(Version::V1, b"first-id");
    let header = [long_header(Version::V1, INITIAL, b"first-id", CLIENT_ID), with_length_byte(b"")].concat();
    let report_on = |second_packet: &[u8], after_ms: f64| {
        let mut flow = HttpsFlow::empty();
        flow.send_datagram(Client, &protect(&header, 0, &hello, &keys.local));
        flow.now_ms += after_ms;
        flow.send_datagram(Client, &protect(&header, 1, second_packet, &keys.local));
        flow.save("").report()
    };
    let report = report_on(&hello, 3000.0);
    assert_eq!(report["tls"][0]["outcome"], "unanswered");
    assert_eq!(crate::outcomes::failures(&report), ["tls_failure error unknown"]);

    assert_eq!(report_on(&hello, 300.0)["tls"][0]["outcome"], "unknown");
    assert_eq!(report_on(&ack_frame(0), 3000.0)["tls"][0]["outcome"], "unknown");
}
