//! HTTP/3 over QUIC connections that are made packet by packet, and captured at the client.

mod endings;
mod reading;
mod waits;

use serde_json::{Value, json};

use super::json_text;
use super::support::{TestCapture, column, items, number, udp_packet};
use crate::capture::Source;
use crate::flow::Side;
use crate::fuzzing::encryption::{self, CLIENT, SERVER, varint};
use crate::fuzzing::quic_peers::{self, QuicPeers};
use crate::report::{self, Keep};

const RTT_MS: f64 = 40.0;

// Frame types.
const DATA: usize = 0;
const HEADERS: usize = 1;
const SETTINGS: usize = 4;

// The streams that each side opens first.
const CLIENT_ENCODER: usize = 6;
const SERVER_CONTROL: usize = 3;
const SERVER_ENCODER: usize = 7;

fn frame(kind: usize, payload: &[u8]) -> Vec<u8> {
    [&varint(kind)[..], &varint(payload.len()), payload].concat()
}

/// A header block that spells every name and value out.
fn block(headers: &[(&str, &str)]) -> Vec<u8> {
    let mut block = vec![0, 0];
    for (name, value) in headers {
        match name.len() as u8 {
            len @ ..7 => block.push(0x20 | len),
            len => block.extend([0x27, len - 7]),
        }
        block.extend([name.as_bytes(), &[value.len() as u8], value.as_bytes()].concat());
    }
    block
}

fn request(method: &str, path: &str) -> Vec<u8> {
    frame(HEADERS, &block(&[(":method", method), (":authority", "example.com"), (":path", path)]))
}

/// The head of a response with this status and Content-Length.
fn head(status: u16, body_len: usize) -> Vec<u8> {
    frame(HEADERS, &block(&[(":status", &status.to_string()), ("content-length", &body_len.to_string())]))
}

fn response(status: u16, body: &[u8]) -> Vec<u8> {
    [head(status, body.len()), frame(DATA, body)].concat()
}

/// What becomes of a packet.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Arrives,
    /// The network drops it. The capture has it only if the client sent it.
    Lost,
    /// It arrives, and the capture lacks it.
    Missed,
}

struct Connection {
    peers: QuicPeers,
    capture: TestCapture,
    now_ms: f64,
}

impl Connection {
    /// A connection whose handshake has agreed on `alpn`.
    fn speaking(alpn: &str) -> Connection {
        let mut connection =
            Connection { peers: QuicPeers::new(), capture: TestCapture::raw_ip(), now_ms: 0.0 };
        let [hello, flight, finished] = quic_peers::handshake(alpn);
        connection.record(CLIENT, &hello).wait_ms(RTT_MS).record(SERVER, &flight).record(CLIENT, &finished);
        connection
    }

    /// An HTTP/3 connection on which each side allows a dynamic table of 4,096 bytes, and has opened its own.
    fn established() -> Connection {
        let mut connection = Connection::speaking("h3");
        let control = [&[0], &frame(SETTINGS, b"\x01\x50\x00")[..]].concat();
        let encoder = b"\x02\x3f\xe1\x1f";
        connection.write(SERVER, SERVER_CONTROL, &control).write(SERVER, SERVER_ENCODER, encoder);
        connection.write(CLIENT, 2, &control).write(CLIENT, CLIENT_ENCODER, encoder);
        connection
    }

    /// A connection on which the server has acknowledged a GET on each of these streams.
    fn asked(streams: &[usize]) -> Connection {
        let mut connection = Connection::established();
        for &id in streams {
            connection.finish(CLIENT, id, &request("GET", &format!("/{id}")));
        }
        connection.wait_ms(RTT_MS).ack(SERVER);
        connection
    }

    fn record(&mut self, sender: Side, datagram: &[u8]) -> &mut Connection {
        let [client, server] = ["192.0.2.1:50000", "198.51.100.2:443"];
        let (from, to) = if sender == CLIENT { (client, server) } else { (server, client) };
        self.capture.add(self.now_ms, udp_packet(from, to, datagram));
        self.wait_ms(0.01)
    }

    fn wait_ms(&mut self, millis: f64) -> &mut Connection {
        self.now_ms += millis;
        self
    }

    /// Sends a packet with these QUIC frames.
    fn send_with(&mut self, fate: Fate, sender: Side, frames: &[u8]) -> &mut Connection {
        let packet = self.peers.packet(sender, frames, fate != Fate::Lost);
        let is_captured = fate == Fate::Arrives || (fate == Fate::Lost && sender == CLIENT);
        if is_captured { self.record(sender, &packet) } else { self }
    }

    fn send(&mut self, sender: Side, frames: &[u8]) -> &mut Connection {
        self.send_with(Fate::Arrives, sender, frames)
    }

    fn ack(&mut self, sender: Side) -> &mut Connection {
        let ack = self.peers.ack(sender);
        self.send(sender, &ack)
    }

    fn write(&mut self, sender: Side, id: usize, data: &[u8]) -> &mut Connection {
        let frame = self.peers.write(sender, id, data, false);
        self.send(sender, &frame)
    }

    /// Sends the last of a stream.
    fn finish(&mut self, sender: Side, id: usize, data: &[u8]) -> &mut Connection {
        let frame = self.peers.write(sender, id, data, true);
        self.send(sender, &frame)
    }

    /// Writes to a stream in a packet that meets `fate`, and gives the frame so that it can be sent again.
    fn write_with(&mut self, fate: Fate, sender: Side, id: usize, data: &[u8], is_fin: bool) -> Vec<u8> {
        let frame = self.peers.write(sender, id, data, is_fin);
        self.send_with(fate, sender, &frame);
        frame
    }

    fn report(&self) -> Value {
        let mut source = Source::from_bytes("quic.pcapng", with_keys(&self.capture.pcapng()).into()).unwrap();
        serde_json::from_str(&json_text(&report::analyze(&mut source, Keep::All, |_| {}).unwrap())).unwrap()
    }

    /// The report on a capture that goes on for `millis` after the connection's last packet.
    fn report_after(&mut self, millis: f64) -> Value {
        self.capture
            .add(self.now_ms + millis, udp_packet("192.0.2.7:4000", "192.0.2.8:4001", b"other traffic"));
        self.report()
    }
}

/// A little-endian pcapng file with a secrets block put in after its section header.
fn with_keys(pcapng: &[u8]) -> Vec<u8> {
    const SECRETS_BLOCK: u32 = 10;
    const TLS_KEY_LOG: u32 = 0x544c_534b;
    let mut keys = encryption::key_log().into_bytes();
    keys.resize(keys.len().next_multiple_of(4), b'\n');
    let block_len = keys.len() as u32 + 20;
    let start = [SECRETS_BLOCK, block_len, TLS_KEY_LOG, keys.len() as u32].map(u32::to_le_bytes).concat();
    let (section_header, rest) = pcapng.split_at(usize::from(pcapng[4]));
    [section_header, &start, &keys, &block_len.to_le_bytes(), rest].concat()
}

/// Checks the outcome of each exchange, and the kind and severity of each finding other than those of the path.
#[track_caller]
fn assert_ends(report: &Value, outcomes: &[&str], findings: &[&str]) {
    assert_eq!(column(&report["http"], "outcome"), json!(outcomes));
    let is_about_requests = |finding: &&Value| finding["blame"] != "path" && finding["blame"] != "capture";
    let describe = |finding: &Value| ["kind", "severity"].map(|key| finding[key].as_str().unwrap()).join(" ");
    let found: Vec<_> = items(&report["findings"]).iter().filter(is_about_requests).map(describe).collect();
    assert_eq!(found, findings, "{:#}", report["findings"]);
}

/// Checks that parts of a time budget are each within two milliseconds.
#[track_caller]
fn assert_parts(exchange: &Value, parts: &[(&str, f64)]) {
    let timing = &exchange["timing_ms"];
    for &(part, millis) in parts {
        assert!(
            timing[part].is_number() && (number(&timing[part]) - millis).abs() < 2.0,
            "{part} is not {millis} in {timing}"
        );
    }
}
