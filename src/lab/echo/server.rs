//! The echo server. It answers only wirelab's probes, never with more bytes than it got, and bounds its clients.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::net::{IpAddr, Shutdown, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use super::{Observer, READ_BUFFER_BYTES, enlarge_buffers};
use crate::proto::echo::format::{Deframer, HEADER_LEN, ProbeHeader, ProbeKind, set_bit};

/// A client loses its place after this long without a probe: three times the longest `--interval`.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
/// Keeps a lasting error, such as having no descriptors left, from spinning a core.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(10);
const DEFAULT_MAX_CLIENTS: usize = 100;
/// How many more ports to try, when the system picks one for TCP that is taken for UDP.
const PORT_RETRIES: u32 = 20;

/// Echoes probes over TCP and UDP, on one port.
pub(crate) struct Server {
    tcp: TcpListener,
    udp: UdpSocket,
    /// The most clients to serve at once over each protocol.
    pub max_clients: usize,
    /// Whether to leave Nagle's algorithm on for TCP replies.
    pub nagle: bool,
}

/// What the server remembers of one client's run over UDP.
struct UdpSession {
    last_probe_at: Instant,
    /// A bit for each probe that arrived, so that the client can later ask which way its losses went.
    arrived: Vec<u8>,
}

/// The server's UDP clients, by their address and session id. The port is left out, because a client asks for its
/// tally from another socket.
struct UdpSessions {
    sessions: HashMap<(IpAddr, u32), UdpSession>,
    max_sessions: usize,
}

impl UdpSessions {
    fn new(max_sessions: usize) -> UdpSessions {
        UdpSessions { sessions: HashMap::new(), max_sessions }
    }

    /// Returns the reply to `datagram`, or `None` if it is to be ignored.
    fn on_datagram(&mut self, client: IpAddr, datagram: &[u8], now: Instant) -> Option<Vec<u8>> {
        let header = ProbeHeader::parse(datagram)?;
        // A reply is as long as its header says, so a short datagram could otherwise draw a long one.
        if header.len != datagram.len() {
            return None;
        }
        match header.kind {
            ProbeKind::Probe => Some(self.on_probe(client, header, now)),
            ProbeKind::TallyRequest => Some(self.tally(client, header)),
            ProbeKind::Echo | ProbeKind::Tally | ProbeKind::Busy => None,
        }
    }

    /// Records a probe and returns its echo, or says that the server is busy if there is no room for a new client.
    fn on_probe(&mut self, client: IpAddr, probe: ProbeHeader, now: Instant) -> Vec<u8> {
        let key = (client, probe.session);
        if !self.sessions.contains_key(&key) {
            self.sessions.retain(|_, session| now - session.last_probe_at < IDLE_TIMEOUT);
            if self.sessions.len() >= self.max_sessions {
                return ProbeHeader { kind: ProbeKind::Busy, len: HEADER_LEN, ..probe }.encode();
            }
        }
        let session =
            self.sessions.entry(key).or_insert(UdpSession { last_probe_at: now, arrived: Vec::new() });
        session.last_probe_at = now;
        set_bit(&mut session.arrived, probe.number as usize);
        ProbeHeader { kind: ProbeKind::Echo, ..probe }.encode()
    }

    /// Encodes the tally that `request` asks for. For an unknown session, it says that nothing arrived.
    fn tally(&self, client: IpAddr, request: ProbeHeader) -> Vec<u8> {
        let mut tally = ProbeHeader { kind: ProbeKind::Tally, ..request }.encode();
        if let Some(session) = self.sessions.get(&(client, request.session)) {
            // The bitmap is copied in whole bytes, so a request must start at a multiple of 8.
            let arrived = session.arrived.iter().skip(request.number as usize / 8);
            for (slot, &byte) in tally[HEADER_LEN..].iter_mut().zip(arrived) {
                *slot = byte;
            }
        }
        tally
    }
}

impl Server {
    /// Listens on the same port for TCP and UDP. Port 0 picks one that is free for both.
    pub(crate) fn bind(address: SocketAddr) -> io::Result<Server> {
        let mut retries_left = if address.port() == 0 { PORT_RETRIES } else { 0 };
        loop {
            let tcp = TcpListener::bind(address)?;
            match UdpSocket::bind(tcp.local_addr()?) {
                Ok(udp) => return Ok(Server { tcp, udp, max_clients: DEFAULT_MAX_CLIENTS, nagle: false }),
                Err(error) if retries_left == 0 => return Err(error),
                Err(_) => retries_left -= 1,
            }
        }
    }

    /// The address that it listens on, with the port that was picked if it was bound to port 0.
    pub(crate) fn address(&self) -> io::Result<SocketAddr> {
        self.tcp.local_addr()
    }

    /// Serves until the process ends, with one thread for UDP and one for each TCP client.
    pub(crate) fn serve(&self, observer: &dyn Observer) {
        let tcp_clients = &AtomicUsize::new(0);
        thread::scope(|scope| {
            scope.spawn(|| self.serve_udp());
            for accepted in self.tcp.incoming() {
                let Ok(mut stream) = accepted else {
                    thread::sleep(PAUSE_AFTER_ERROR);
                    continue;
                };
                if tcp_clients.load(Relaxed) >= self.max_clients {
                    // Closing the connection is how a TCP client is turned away.
                    continue;
                }
                tcp_clients.fetch_add(1, Relaxed);
                let serve_client = move || {
                    // One client's failure concerns no other.
                    let _ = self.serve_connection(&mut stream, observer);
                    tcp_clients.fetch_sub(1, Relaxed);
                    // The observer may hold a duplicate of the socket, and then closing ours would send no FIN.
                    let _ = stream.shutdown(Shutdown::Write);
                };
                if thread::Builder::new().spawn_scoped(scope, serve_client).is_err() {
                    tcp_clients.fetch_sub(1, Relaxed);
                }
            }
        });
    }

    /// Echoes probes until the client closes the connection, falls silent, or sends anything else.
    fn serve_connection(&self, stream: &mut TcpStream, observer: &dyn Observer) -> io::Result<()> {
        observer.on_tcp_connected(stream);
        let client = stream.peer_addr()?;
        stream.set_nodelay(!self.nagle)?;
        stream.set_read_timeout(Some(IDLE_TIMEOUT))?;
        stream.set_write_timeout(Some(IDLE_TIMEOUT))?;
        let mut deframer = Deframer::default();
        let mut buffer = vec![0; READ_BUFFER_BYTES];
        let mut last_probe_at = Instant::now();
        // The read timeout alone would let a client keep its place by sending a byte now and then.
        while last_probe_at.elapsed() < IDLE_TIMEOUT {
            let len = stream.read(&mut buffer)?;
            if len == 0 {
                break;
            }
            let Some(headers) = deframer.feed(&buffer[..len]) else { break };
            observer.on_server_read(client, len);
            for header in headers {
                if header.kind != ProbeKind::Probe {
                    return Ok(());
                }
                stream.write_all(&ProbeHeader { kind: ProbeKind::Echo, ..header }.encode())?;
                last_probe_at = Instant::now();
            }
        }
        Ok(())
    }

    fn serve_udp(&self) {
        enlarge_buffers(&self.udp);
        let mut sessions = UdpSessions::new(self.max_clients);
        let mut buffer = vec![0; READ_BUFFER_BYTES];
        loop {
            let Ok((len, client)) = self.udp.recv_from(&mut buffer) else {
                thread::sleep(PAUSE_AFTER_ERROR);
                continue;
            };
            if let Some(reply) = sessions.on_datagram(client.ip(), &buffer[..len], Instant::now()) {
                // A reply that cannot be sent is a loss on the way back, which the client counts.
                let _ = self.udp.send_to(&reply, client);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::ProbeKind::{Busy, Echo, Probe, Tally, TallyRequest};
    use super::*;

    const CLIENT: IpAddr = IpAddr::V4(std::net::Ipv4Addr::LOCALHOST);

    /// A message with two bytes after its header, which as a tally covers 16 probes.
    fn message(kind: ProbeKind, session: u32, number: u32) -> Vec<u8> {
        ProbeHeader { kind, len: HEADER_LEN + 2, session, number }.encode()
    }

    #[test]
    fn only_whole_probes_are_answered() {
        let reply_to = |datagram: &[u8]| UdpSessions::new(1).on_datagram(CLIENT, datagram, Instant::now());
        let probe = message(Probe, 1, 0);
        assert_eq!(reply_to(&probe), Some(message(Echo, 1, 0)));
        for len in 0..probe.len() {
            assert_eq!(reply_to(&probe[..len]), None);
        }
        for kind in [Echo, Tally, Busy] {
            assert_eq!(reply_to(&message(kind, 1, 0)), None);
        }
        assert_eq!(reply_to(&message(Probe, 1, u32::MAX)), None);
    }

    #[test]
    fn a_full_server_keeps_its_clients_until_they_fall_silent() {
        let mut sessions = UdpSessions::new(1);
        let mut send = |datagram: Vec<u8>, time| sessions.on_datagram(CLIENT, &datagram, time).unwrap();
        let start = Instant::now();
        send(message(Probe, 1, 0), start);
        send(message(Probe, 1, 9), start);

        let reply_to_second_client = send(message(Probe, 2, 0), start);
        assert_eq!(ProbeHeader::parse(&reply_to_second_client).unwrap().kind, Busy);
        let first_clients_tally = send(message(TallyRequest, 1, 0), start);
        assert_eq!(first_clients_tally[HEADER_LEN..], [0b1, 0b10]);

        assert_eq!(send(message(Probe, 2, 0), start + IDLE_TIMEOUT), message(Echo, 2, 0));
    }
}
