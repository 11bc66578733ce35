//! The links that hosts' own tools write, GTP-U, and Wi-Fi.

mod aggregates;
mod gtp;
mod host_tools;
mod joining;
mod wifi_frames;

use serde_json::{Value, json};

use crate::support::links::*;
use crate::support::*;

const BODY_LEN: usize = 3000;
const IPV4_ENDS: [&str; 2] = ["192.0.2.1:50000", "198.51.100.2:80"];
const IPV6_ENDS: [&str; 2] = ["[2001:db8::1]:50000", "[2001:db8::2]:80"];

/// A request and its response of four segments, as bare IP packets. The request is frame 4.
fn download([client, server]: [&str; 2]) -> TcpBuilder {
    let mut tcp = TcpBuilder::between(client, server);
    tcp.handshake().send(Client, "GET / HTTP/1.1\r\nHost: example.com\r\n\r\n").wait_ms(RTT_MS);
    tcp.send(
        Server,
        format!("HTTP/1.1 200 OK\r\nContent-Length: {BODY_LEN}\r\n\r\n{}", "x".repeat(BODY_LEN)),
    );
    tcp.ack(Client);
    tcp
}

/// Which end sent a packet of [`download`].
fn sender_of(packet: &[u8]) -> Peer {
    let source_last_byte = if packet[0] >> 4 == 6 { packet[23] } else { packet[15] };
    if source_last_byte == 1 { Client } else { Server }
}

/// Checks that the report has one whole [`download`], in which the server resent `resends` segments.
#[track_caller]
fn assert_downloaded(report: &Value, resends: u64) {
    assert_eq!(items(&report["flows"]).len(), 1);
    let flow = &report["flows"][0];
    assert_eq!(values_of(&flow["server_to_client"], "retransmissions missed_bytes"), json!([resends, 0]));
    assert_eq!(flow["client_to_server"]["retransmissions"], 0);
    assert_eq!(rows_of(&report["http"], "outcome body_bytes"), json!([["ok", BODY_LEN]]));
}
