//! A shop's traffic as a capture for tests: a client that asks a web server and a second service, with known times.

use super::{Client, FULL_SEGMENT, RTT_MS, Server, TcpBuilder, TestCapture};

pub(crate) const WEB: &str = "198.51.100.2:80";
pub(crate) const SEARCH: &str = "198.51.100.3:8080";

/// One HTTP request on a connection of its own.
#[derive(Clone, Copy)]
pub(crate) struct Visit {
    pub server: &'static str,
    pub start_ms: f64,
    pub path: &'static str,
    pub status: u16,
    /// How long the server takes, on top of the round trip.
    pub think_ms: f64,
}

impl Visit {
    /// A request to the web server that goes well.
    pub(crate) fn at(start_ms: f64) -> Visit {
        Visit { server: WEB, start_ms, path: "/products", status: 200, think_ms: 5.0 }
    }

    fn frames(self, client_port: usize) -> TestCapture {
        let Visit { server, start_ms, path, status, think_ms } = self;
        let mut tcp = TcpBuilder::between(&format!("192.0.2.1:{client_port}"), server);
        tcp.now_ms = start_ms;
        tcp.handshake().send(Client, format!("GET {path} HTTP/1.1\r\nHost: {server}\r\n\r\n"));
        tcp.wait_ms(RTT_MS).ack(Server).wait_ms(think_ms);
        tcp.send(Server, format!("HTTP/1.1 {status} Status\r\nContent-Length: 2\r\n\r\nok")).close();
        tcp.capture
    }
}

/// The frames of all `visits`.
pub(crate) fn capture_of(visits: impl IntoIterator<Item = Visit>) -> TestCapture {
    let captures: Vec<_> =
        visits.into_iter().zip(40_000..).map(|(visit, client_port)| visit.frames(client_port)).collect();
    TestCapture::merged(&captures.iter().collect::<Vec<_>>())
}

/// Thirty seconds, in each of which the client asks for the products and a cart, and searches once.
///
/// From 10 s to 15 s the carts fail with 503. From 20 s to 23 s a search takes 400 ms.
pub(crate) fn shop() -> TestCapture {
    capture_of((0..30).flat_map(|second| {
        let start_ms = f64::from(second) * 1000.0;
        let cart = if second % 2 == 0 { "/cart/1001" } else { "/cart/1002" };
        let status = if (10..15).contains(&second) { 503 } else { 200 };
        let think_ms = if (20..23).contains(&second) { 400.0 } else { 8.0 };
        [
            Visit::at(start_ms),
            Visit { path: cart, status, ..Visit::at(start_ms + 150.0) },
            Visit { server: SEARCH, path: "/search", think_ms, ..Visit::at(start_ms + 300.0) },
        ]
    }))
}

/// One upload that lasts thirty seconds, at ten segments a second. Those from 10 s to 15 s are lost once each.
pub(crate) fn long_upload() -> TestCapture {
    let mut tcp = TcpBuilder::between("192.0.2.1:50000", "198.51.100.4:9000");
    tcp.handshake();
    for second in 0..30 {
        tcp.now_ms = f64::from(second) * 1000.0 + 100.0;
        let first_seq = tcp.next_seq[Client];
        tcp.send(Client, FULL_SEGMENT.repeat(10)).wait_ms(RTT_MS);
        if (10..15).contains(&second) {
            let arrived = (first_seq + FULL_SEGMENT.len() as u32, tcp.next_seq[Client]);
            tcp.with_sack(Server, &[arrived]).ack_to(Server, first_seq);
            tcp.send_at(Client, first_seq, &FULL_SEGMENT).wait_ms(RTT_MS);
        }
        tcp.ack(Server);
    }
    tcp.close();
    tcp.capture
}
