//! A capture that puts rows in every table of a report.

use std::fs;

use crate::read_back::WrittenCapture;
use crate::run::SAMPLE;
use crate::support::*;

/// The sample's real DNS, HTTP and TLS traffic, followed by Redis queries, a ping and a traceroute.
///
/// It has five flows, which is as many as the text report lists.
pub(super) fn capture_with_every_table() -> TestCapture {
    let mut capture = TestCapture::new(LinkNumber::ETHERNET);
    let sample = WrittenCapture::parse(&fs::read(SAMPLE).unwrap()).frames;
    let start_nanos = sample[0].unix_nanos;
    for frame in sample {
        capture.add((frame.unix_nanos - start_nanos) as f64 / 1e6, frame.bytes);
    }
    for (start_ms, part) in [(2000.0, redis_queries()), (4000.0, ping()), (8000.0, traceroute())] {
        for packet in part.frames {
            capture.add(start_ms + packet.time_ms, ethernet_frame(&[ETHERTYPE_IPV4, &packet.bytes]));
        }
    }
    capture
}

/// Twelve queries, enough for percentiles, each slower than the one before. The last one fails.
fn redis_queries() -> TestCapture {
    let mut tcp = TcpBuilder::between("192.0.2.1:50000", "192.0.2.7:6379");
    tcp.handshake();
    for index in 0..12 {
        let reply = if index == 11 { "-ERR no\r\n" } else { "$1\r\nv\r\n" };
        tcp.wait_ms(1.0).send(Client, "*2\r\n$3\r\nGET\r\n$1\r\nk\r\n");
        tcp.wait_ms(RTT_MS + 3.0 + 7.0 * f64::from(index)).send(Server, reply);
    }
    tcp.capture
}

/// Four requests, of which the second is lost.
fn ping() -> TestCapture {
    let mut capture = TestCapture::raw_ip();
    for (seq, rtt_ms) in [(0, Some(10.0)), (1, None), (2, Some(16.0)), (3, Some(19.0))] {
        let sent_ms = 1000.0 * f64::from(seq);
        capture.add(sent_ms, echo_request(8, seq, 64));
        if let Some(rtt_ms) = rtt_ms {
            capture.add(sent_ms + rtt_ms, echo_reply(8, seq));
        }
    }
    capture
}

/// One router, and then the target.
fn traceroute() -> TestCapture {
    let first_probe = echo_request(9, 1, 1);
    let mut capture = TestCapture::raw_ip();
    capture.add(0.0, first_probe.clone()).add(2.0, time_exceeded(&first_probe));
    capture.add(3.0, echo_request(9, 2, 2)).add(9.0, echo_reply(9, 2));
    capture
}
