//! QUIC connections whose packets are encrypted here, for what real programs cannot be made to do on demand.

use super::support::{TestCapture, udp_packet};
use crate::analysis::Analysis;
use crate::base::limits;
use crate::capture::Batch;
use crate::flow::{Pair, Side};
use crate::fuzzing::encryption::{self, CLIENT, PacketEncryptor, QUIC_IDS, SERVER, hello_frame, varint};
use crate::metrics::Record;
use crate::metrics::flow::FlowRecord;
use crate::report::{self, Keep, Report};

const PIECE_LEN: usize = 100;
const SERVER_ADDRESS: &str = "192.0.2.2:443";

/// The `index`th piece of stream 0.
fn piece(index: usize) -> Vec<u8> {
    [&[0x0e, 0][..], &varint(index * PIECE_LEN), &varint(PIECE_LEN), &[7; PIECE_LEN]].concat()
}

/// A connection whose two hellos have been sent.
struct Connection {
    capture: TestCapture,
    now_ms: f64,
    ends: Pair<&'static str>,
    one_rtt: Pair<PacketEncryptor>,
}

impl Connection {
    fn new() -> Connection {
        let mut connection = Connection {
            capture: TestCapture::raw_ip(),
            now_ms: 0.0,
            ends: Pair(["192.0.2.1:50000", SERVER_ADDRESS]),
            one_rtt: Pair(Side::BOTH.map(PacketEncryptor::one_rtt)),
        };
        for side in Side::BOTH {
            connection.send_datagram(side, &PacketEncryptor::initial(side).packet(&hello_frame(side)));
        }
        connection
    }

    fn send_datagram(&mut self, from: Side, datagram: &[u8]) {
        self.now_ms += 1.0;
        self.capture.add(self.now_ms, udp_packet(self.ends[from], self.ends[!from], datagram));
    }

    fn send(&mut self, from: Side, frames: &[u8]) {
        let packet = self.one_rtt[from].packet(frames);
        self.send_datagram(from, &packet);
    }

    fn analyze(&self, key_log: &str) -> Report {
        let mut source = self.capture.source();
        source.add_tls_secrets(key_log.as_bytes());
        report::analyze(&mut source, Keep::Top(8), |_| {}).unwrap()
    }

    fn only_flow(&self) -> FlowRecord {
        let report = self.analyze(&encryption::key_log());
        assert_eq!(report.flows.len(), 1);
        *report.flows[0].clone()
    }

    /// How many of the server's pieces could be read.
    fn pieces_read(&self) -> usize {
        self.only_flow().server_to_client.unique_bytes as usize / PIECE_LEN
    }
}

#[test]
fn keys_are_followed_through_updates_that_overtake_a_packet_or_go_unseen() {
    let mut quic = Connection::new();
    quic.send(SERVER, &piece(0));
    let overtaken = quic.one_rtt[SERVER].packet(&piece(1));
    quic.one_rtt[SERVER].update_keys();
    quic.send(SERVER, &piece(2));
    quic.send_datagram(SERVER, &overtaken);
    for index in 3..6 {
        // The capture misses all of one key's packets, so the key phase seems not to change.
        quic.one_rtt[SERVER].update_keys();
        quic.one_rtt[SERVER].update_keys();
        quic.send(SERVER, &piece(index));
    }
    assert_eq!(quic.pieces_read(), 6);
}

#[test]
fn each_packet_of_a_batch_is_read_whatever_its_size() {
    let mut quic = Connection::new();
    let mut index = 0;
    for padding in [0, 1100, 1100, 300] {
        let mut batch = Vec::new();
        for is_last in [false, false, true] {
            let frames = [piece(index), vec![0; if is_last { 0 } else { padding }]].concat();
            batch.extend(quic.one_rtt[SERVER].packet(&frames));
            index += 1;
        }
        quic.send_datagram(SERVER, &batch);
    }
    assert_eq!(quic.pieces_read(), index);
}

#[test]
fn a_damaged_packet_spoils_nothing_after_it() {
    let mut quic = Connection::new();
    quic.send(SERVER, &piece(0));
    let mut damaged = quic.one_rtt[SERVER].packet(&piece(1));
    damaged[50] ^= 1;
    quic.send_datagram(SERVER, &damaged);
    quic.send(SERVER, &piece(1));
    assert_eq!(quic.pieces_read(), 2);
    assert_eq!(quic.analyze(&encryption::key_log()).tls[0].undecrypted_reason, None);
}

#[test]
fn packets_wait_for_a_live_key_log() {
    let mut quic = Connection::new();
    for index in 0..3 {
        quic.send(SERVER, &piece(index));
    }
    let mut analysis = Analysis::default();
    for (index, frame) in quic.capture.as_frames().enumerate() {
        let mut batch = Batch::default();
        batch.expects_secrets = true;
        if index == 4 {
            batch.tls_secrets = encryption::key_log().into_bytes();
        }
        analysis.begin_batch(&batch);
        analysis.observe(&frame);
    }
    let mut bytes_read = 0;
    analysis.finish(|record| {
        if let Record::Flow(flow) = record {
            bytes_read = flow.server_to_client.unique_bytes;
        }
    });
    assert_eq!(bytes_read, 3 * PIECE_LEN as u64);
}

#[test]
fn a_connection_is_followed_to_a_new_address_by_its_id_even_without_keys() {
    let mut quic = Connection::new();
    quic.send(SERVER, &piece(0));
    quic.ends[CLIENT] = "198.51.100.7:60000";
    quic.send(CLIENT, &piece(0));
    quic.send(SERVER, &piece(1));
    let flow = quic.only_flow();
    assert_eq!((flow.migrations[0].frame.0, flow.migrations[0].client.port), (4, 60000));
    assert_eq!(quic.pieces_read(), 2);
    assert_eq!(quic.analyze("").flows.len(), 1);

    // Between two other hosts, the same id is another connection's.
    quic.ends = Pair(["203.0.113.1:1000", "203.0.113.2:443"]);
    quic.send(CLIENT, &piece(1));
    assert_eq!(quic.analyze("").flows.len(), 2);
}

#[test]
fn a_stateless_reset_is_known_by_its_token() {
    const TOKEN: [u8; 16] = [9; 16];
    let mut quic = Connection::new();
    quic.send(SERVER, &[&[0x18, 1, 0, 6][..], b"second", &TOKEN].concat());
    quic.send_datagram(SERVER, &[&[0x55; 20][..], &TOKEN].concat());
    let mut analysis = Analysis::new(crate::analysis::Needs::ANNOTATIONS);
    let mut batch = Batch::default();
    batch.tls_secrets = encryption::key_log().into_bytes();
    analysis.begin_batch(&batch);
    let mut summaries = Vec::new();
    quic.capture.feed(&mut analysis, |view| summaries.push(crate::fields::Summary::of(view).info));
    assert_eq!(summaries[2..], ["1-RTT PKN=0: NEW_CONNECTION_ID", "Stateless reset"]);
}

#[test]
fn the_spin_bit_gives_the_rtt_of_a_connection_that_began_before_the_capture() {
    const RTT_MS: usize = 40;
    let report_on = |spins: bool| {
        let mut capture = TestCapture::raw_ip();
        let ends = Pair(["192.0.2.1:50000", SERVER_ADDRESS]);
        for ms in (2 * RTT_MS..600).step_by(2) {
            for (from, sent_by_client) in [(SERVER, ms - 30), (CLIENT, ms)] {
                let spin_bit = if spins && sent_by_client / RTT_MS % 2 == 1 { 0x20 } else { 0 };
                let packet =
                    [&[0x40 | spin_bit], QUIC_IDS[!from], &[ms as u8, (ms >> 8) as u8], &[0; 30]].concat();
                capture.add(ms as f64, udp_packet(ends[from], ends[!from], &packet));
            }
        }
        capture.report()
    };
    let rtt = &report_on(true)["flows"][0]["rtt_ms"];
    assert_eq!([&rtt["min"], &rtt["max"]], [RTT_MS as f64; 2].map(serde_json::Value::from).each_ref());
    assert_eq!(report_on(false)["flows"][0]["rtt_ms"]["samples"], 0);
}

#[test]
fn connections_between_two_ports_are_capped() {
    // The snap length cuts each Initial packet, which spares the test from encrypting them.
    let initial = |number: usize| {
        let id = (number as u32).to_be_bytes();
        [&[0xc0, 0, 0, 0, 1, 4][..], &id, &[4], &id, &[0], &varint(100), &[1; 100]].concat()
    };
    let packets = (0..limits::QUIC_CONNECTIONS + 2)
        .map(|number| udp_packet("192.0.2.1:9", SERVER_ADDRESS, &initial(number)));
    let report = TestCapture::of_packets(packets).snapped(80).analyze();
    let limit = report.findings.iter().find(|finding| finding.kind.name() == "analysis_limit").unwrap();
    assert!(limit.text.contains("the rest of 2 connections"), "{}", limit.text);
    assert_eq!(report.capture.counts.tls_handshakes, limits::QUIC_CONNECTIONS as u64 + 2);
}
