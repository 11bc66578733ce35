//! The echo server. It answers only probes, never with more bytes than it got, and bounds its clients.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::net::{IpAddr, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use super::probe::{HEADER_LEN, Header, Kind, Splitter};
use super::{Observer, enlarge_buffers};

/// A client loses its place after this long without a probe: three times the longest interval.
const IDLE: Duration = Duration::from_secs(30);

/// Keeps a lasting error, such as having no descriptors left, from spinning a core.
const ERROR_PAUSE: Duration = Duration::from_millis(10);

pub struct Server {
    tcp: TcpListener,
    udp: UdpSocket,
    /// For each protocol.
    pub max_clients: usize,
    pub nagle: bool,
}

/// Which probes came from each UDP client, so that it can tell loss on the way here from loss on the way back.
#[derive(Default)]
struct Sessions(HashMap<(IpAddr, u32), (Instant, Vec<u8>)>);

impl Sessions {
    fn answer(&mut self, from: IpAddr, datagram: &[u8], now: Instant, max_clients: usize) -> Option<Vec<u8>> {
        let header = Header::read(datagram).filter(|header| header.len == datagram.len())?;
        let (key, number) = ((from, header.session), header.number as usize);
        match header.kind {
            Kind::Probe => {
                if !self.0.contains_key(&key) {
                    self.0.retain(|_, (heard, _)| now - *heard < IDLE);
                    if self.0.len() >= max_clients {
                        return Some(Header { kind: Kind::Busy, len: HEADER_LEN, ..header }.message());
                    }
                }
                let (heard, arrived) = self.0.entry(key).or_insert((now, Vec::new()));
                *heard = now;
                arrived.resize(arrived.len().max(number / 8 + 1), 0);
                arrived[number / 8] |= 1 << (number % 8);
                Some(Header { kind: Kind::Echo, ..header }.message())
            }
            Kind::Ask => {
                let mut tally = Header { kind: Kind::Tally, ..header }.message();
                let arrived = self.0.get(&key).and_then(|(_, arrived)| arrived.get(number / 8..));
                tally[HEADER_LEN..]
                    .iter_mut()
                    .zip(arrived.unwrap_or_default())
                    .for_each(|(to, from)| *to = *from);
                Some(tally)
            }
            Kind::Echo | Kind::Tally | Kind::Busy => None,
        }
    }
}

impl Server {
    /// Listens on the same port for TCP and UDP. Port 0 picks one that is free for both.
    pub fn bind(address: SocketAddr) -> io::Result<Server> {
        let mut tries_left = if address.port() == 0 { 20 } else { 0 };
        loop {
            let tcp = TcpListener::bind(address)?;
            match UdpSocket::bind(tcp.local_addr()?) {
                Ok(udp) => return Ok(Server { tcp, udp, max_clients: 100, nagle: false }),
                Err(error) if tries_left == 0 => return Err(error),
                Err(_) => tries_left -= 1,
            }
        }
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.tcp.local_addr()
    }

    /// Serves until the process ends.
    pub fn serve(&self, observer: &dyn Observer) {
        let clients = &AtomicUsize::new(0);
        thread::scope(|scope| {
            scope.spawn(|| self.serve_udp());
            for stream in self.tcp.incoming() {
                let Ok(mut stream) = stream else {
                    thread::sleep(ERROR_PAUSE);
                    continue;
                };
                if clients.load(Relaxed) >= self.max_clients {
                    continue;
                }
                clients.fetch_add(1, Relaxed);
                let converse = move || {
                    // One client's failure concerns no other.
                    let _ = self.converse(&mut stream, observer);
                    clients.fetch_sub(1, Relaxed);
                    let _ = stream.shutdown(std::net::Shutdown::Write);
                };
                if thread::Builder::new().spawn_scoped(scope, converse).is_err() {
                    clients.fetch_sub(1, Relaxed);
                }
            }
        });
    }

    fn converse(&self, stream: &mut TcpStream, observer: &dyn Observer) -> io::Result<()> {
        observer.connected(stream);
        stream.set_nodelay(!self.nagle)?;
        stream.set_read_timeout(Some(IDLE))?;
        stream.set_write_timeout(Some(IDLE))?;
        let (mut splitter, mut buffer, mut heard) = (Splitter::default(), vec![0; 1 << 16], Instant::now());
        while heard.elapsed() < IDLE {
            let len = stream.read(&mut buffer)?;
            let Some(headers) = splitter.feed(&buffer[..len]).filter(|_| len > 0) else { break };
            observer.server_read(len);
            for header in headers {
                if header.kind != Kind::Probe {
                    return Ok(());
                }
                stream.write_all(&Header { kind: Kind::Echo, ..header }.message())?;
                heard = Instant::now();
            }
        }
        Ok(())
    }

    fn serve_udp(&self) {
        let (mut sessions, mut buffer) = (Sessions::default(), vec![0; 1 << 16]);
        enlarge_buffers(&self.udp);
        loop {
            let Ok((len, from)) = self.udp.recv_from(&mut buffer) else {
                thread::sleep(ERROR_PAUSE);
                continue;
            };
            if let Some(reply) = sessions.answer(from.ip(), &buffer[..len], Instant::now(), self.max_clients)
            {
                // A reply that cannot be sent is a loss on the way back, which the client counts.
                let _ = self.udp.send_to(&reply, from);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLIENT: IpAddr = IpAddr::V4(std::net::Ipv4Addr::LOCALHOST);

    fn message(kind: Kind, session: u32, number: u32) -> Vec<u8> {
        Header { kind, len: 18, session, number }.message()
    }

    #[test]
    fn only_whole_probes_are_answered() {
        let probe = message(Kind::Probe, 1, 0);
        let answer = |datagram: &[u8]| Sessions::default().answer(CLIENT, datagram, Instant::now(), 1);
        assert_eq!(answer(&probe), Some(message(Kind::Echo, 1, 0)));
        assert!((0..probe.len()).all(|len| answer(&probe[..len]).is_none()));
        assert!(
            [Kind::Echo, Kind::Tally, Kind::Busy].iter().all(|&kind| answer(&message(kind, 1, 0)).is_none())
        );
        assert_eq!(answer(&message(Kind::Probe, 1, u32::MAX)), None);
    }

    #[test]
    fn a_full_server_keeps_its_clients_until_they_fall_silent() {
        let (mut sessions, start) = (Sessions::default(), Instant::now());
        let mut answer = |kind, session, number, time| {
            sessions.answer(CLIENT, &message(kind, session, number), time, 1).unwrap()
        };
        answer(Kind::Probe, 1, 0, start);
        answer(Kind::Probe, 1, 9, start);
        assert_eq!(Header::read(&answer(Kind::Probe, 2, 0, start)).unwrap().kind, Kind::Busy);
        assert_eq!(answer(Kind::Ask, 1, 0, start)[HEADER_LEN..], [0b1, 0b10]);
        assert_eq!(answer(Kind::Probe, 2, 0, start + IDLE), message(Kind::Echo, 2, 0));
    }
}
