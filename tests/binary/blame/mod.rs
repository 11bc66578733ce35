//! Drops that look like loss on the path, and whose fault they are. Each cause comes with its near miss.

mod accept_queue;
mod capture_host;
mod mtu;
mod silence;
mod stalls;

use serde_json::{Value, json};

use crate::run::json_of;
use crate::support::file_parts::{ISB_IFDROP, LITTLE_ENDIAN, STATISTICS_BLOCK};
use crate::support::*;

const SERVER: &str = "198.51.100.2:8080";
/// The pauses before a segment's first three retransmissions.
const TIMEOUTS_MS: [f64; 3] = [250.0, 500.0, 1000.0];

/// A connection from the client's `port` with no frames yet, which begins at `start_ms`.
fn connection(port: u16, start_ms: f64) -> TcpBuilder {
    let mut tcp = TcpBuilder::between(&format!("192.0.2.1:{port}"), SERVER);
    tcp.now_ms = start_ms;
    tcp
}

fn offers() -> Vec<u8> {
    // SACK permitted, and two NOPs.
    [mss_option(), [4, 2, 1, 1]].concat()
}

/// Adds a handshake as the server's host would capture it.
fn handshake_at_server(tcp: &mut TcpBuilder) -> &mut TcpBuilder {
    tcp.with_options(&offers()).syn().with_options(&offers()).syn_ack().wait_ms(RTT_MS).ack(Client)
}

/// Sends `data`, and then sends it again at each of [`TIMEOUTS_MS`].
fn send_until_third_timeout<'a>(tcp: &'a mut TcpBuilder, from: Peer, data: &[u8]) -> &'a mut TcpBuilder {
    let seq = tcp.next_seq[from];
    tcp.send(from, data);
    for timeout_ms in TIMEOUTS_MS {
        tcp.wait_ms(timeout_ms).send_at(from, seq, data);
    }
    tcp
}

fn merged(connections: &[TcpBuilder]) -> TestCapture {
    TestCapture::merged(&connections.iter().map(|tcp| &tcp.capture).collect::<Vec<_>>())
}

/// The findings of the kinds that these tests are about.
fn findings(capture: &TestCapture) -> Value {
    let kinds = "packet_loss accept_queue_full host_drop idle_timeout ecn_congestion mtu_black_hole path_mtu \
                 unanswered_syn zero_window delayed_ack_stall";
    let all = capture.report()["findings"].as_array().unwrap().clone();
    all.into_iter().filter(|finding| kinds.split(' ').any(|kind| finding["kind"] == kind)).collect()
}

fn diagnoses(capture: &TestCapture) -> Value {
    rows_of(&findings(capture), "kind severity blame")
}

fn lost_from_client(tcp: &TcpBuilder) -> Value {
    tcp.report()["flows"][0]["client_to_server"]["lost_segments"].clone()
}

/// An exchange that works, captured beside the client.
fn working_connection(port: u16, start_ms: f64) -> TcpBuilder {
    let mut tcp = connection(port, start_ms);
    tcp.handshake().send(Client, "ping").wait_ms(RTT_MS).send(Server, "pong").close();
    tcp
}

/// A connection beside the client that has had one exchange, and then idles for `idle_ms`.
fn idle_connection(idle_ms: f64) -> TcpBuilder {
    let mut tcp = connection(50000, 0.0);
    tcp.handshake().send(Client, "ping").wait_ms(RTT_MS).send(Server, "pong").ack(Client).wait_ms(idle_ms);
    tcp
}
