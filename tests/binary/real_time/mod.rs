//! UDP that numbers its packets, and NTP. Recordings of real programs are in `tests/cases/real_time`.

mod chance;
mod echo;
mod iperf3;
mod ntp;
mod rtcp;
mod rtp;

use serde_json::Value;

use crate::support::*;

const SENDER: &str = "192.0.2.1:40000";
const RECEIVER: &str = "198.51.100.2:5004";
const SSRC: u32 = 0x1234_5678;
const PCMU: u8 = 0;

/// A datagram's time in milliseconds, and its payload.
type Timed = (f64, Vec<u8>);

fn rtp_packet(ssrc: u32, payload_type: u8, sequence: u32, timestamp: u32) -> Vec<u8> {
    let numbers =
        [&(sequence as u16).to_be_bytes()[..], &timestamp.to_be_bytes(), &ssrc.to_be_bytes()].concat();
    [&[0x80, payload_type], &numbers[..], &[0xff; 20]].concat()
}

/// The packet at `index` of a call of 50 packets a second, whose numbers and timestamps both wrap soon.
fn speech(index: u32) -> Timed {
    let timestamp = (u32::MAX - 8000).wrapping_add(index * 160);
    (f64::from(index) * 20.0, rtp_packet(SSRC, PCMU, 65_500 + index, timestamp))
}

fn between(from: &str, to: &str, datagrams: impl IntoIterator<Item = Timed>) -> TestCapture {
    let mut datagrams: Vec<_> = datagrams.into_iter().collect();
    datagrams.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut capture = TestCapture::raw_ip();
    for (time_ms, payload) in datagrams {
        capture.add(time_ms, udp_packet(from, to, &payload));
    }
    capture
}

/// A capture of datagrams from the sender to the receiver, in order of time.
fn capture_of(datagrams: impl IntoIterator<Item = Timed>) -> TestCapture {
    between(SENDER, RECEIVER, datagrams)
}

/// The figures of the first flow's direction that has the most packets.
fn figures(report: &Value) -> &Value {
    let directions = ["server_to_client", "client_to_server"].map(|key| &report["flows"][0][key]);
    directions.into_iter().max_by_key(|direction| direction["packets"].as_u64()).unwrap()
}

/// The packets that were sent, lost, late and duplicated.
fn counts(direction: &Value) -> [Option<u64>; 4] {
    let delivery = &direction["delivery"];
    [&delivery["sent"], &direction["lost_segments"], &direction["out_of_order"], &delivery["duplicated"]]
        .map(Value::as_u64)
}

#[track_caller]
fn assert_counts(report: &Value, expected: [u64; 4]) {
    assert_eq!(counts(figures(report)), expected.map(Some));
}

#[track_caller]
fn finding<'a>(report: &'a Value, kind: &str) -> &'a Value {
    let found = items(&report["findings"]).iter().find(|finding| finding["kind"] == kind);
    found.unwrap_or_else(|| panic!("no {kind} among {}", report["findings"]))
}
