//! Builds the capture of a TCP connection as a timed exchange of segments.

use std::mem;
use std::net::{IpAddr, SocketAddr};
use std::ops::{Index, IndexMut};

use etherparse::TcpHeader;

pub(crate) use self::Peer::{Client, Server};
use super::{IpFields, TCP, TestCapture};

pub(crate) const FIN: u8 = 0x01;
pub(crate) const SYN: u8 = 0x02;
pub(crate) const RST: u8 = 0x04;
pub(crate) const PSH: u8 = 0x08;
pub(crate) const ACK: u8 = 0x10;

pub(crate) const MSS: usize = 1000;
/// The payload of one segment of the largest size.
pub(crate) const FULL_SEGMENT: [u8; MSS] = [b'x'; MSS];
/// The round trip of [`TcpBuilder::handshake`].
pub(crate) const RTT_MS: f64 = 40.0;
pub(crate) const DEFAULT_WINDOW: u16 = 60_000;
/// The time that each segment takes, so that no two share a timestamp.
pub(crate) const SEGMENT_TIME_MS: f64 = 0.01;

// The kinds of TCP options.
const NOP: u8 = 1;
const MAX_SEGMENT_SIZE: u8 = 2;
const SACK_PERMITTED: u8 = 4;
const SACK: u8 = 5;
const TIMESTAMPS: u8 = 8;

/// One end of a connection. It indexes a pair of values, of which the client's is first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Peer {
    Client,
    Server,
}

impl Peer {
    pub fn other(self) -> Peer {
        match self {
            Client => Server,
            Server => Client,
        }
    }
}

impl<T> Index<Peer> for [T; 2] {
    type Output = T;

    fn index(&self, peer: Peer) -> &T {
        &self[peer as usize]
    }
}

impl<T> IndexMut<Peer> for [T; 2] {
    fn index_mut(&mut self, peer: Peer) -> &mut T {
        &mut self[peer as usize]
    }
}

/// The option that announces [`MSS`].
pub(crate) fn mss_option() -> [u8; 4] {
    let [high, low] = (MSS as u16).to_be_bytes();
    [MAX_SEGMENT_SIZE, 4, high, low]
}

/// One TCP connection as bare IP packets, captured beside the client.
///
/// Every sequence number given to it is relative, so a stream's first byte is 1.
#[derive(Clone)]
pub(crate) struct TcpBuilder {
    pub capture: TestCapture,
    /// The time of the next segment.
    pub now_ms: f64,
    pub endpoints: [SocketAddr; 2],
    /// Initial sequence numbers.
    pub isn: [u32; 2],
    /// The next new byte that each peer will send.
    pub next_seq: [u32; 2],
    /// The IP id of each peer's last packet.
    pub ip_id: [u16; 2],
    /// The window that segments from either peer advertise.
    pub window: u16,
    /// TCP options for the next segment only.
    pub options: Vec<u8>,
}

impl TcpBuilder {
    /// A connection between endpoints such as `192.0.2.1:80`, with no frames yet.
    pub(crate) fn between(client: &str, server: &str) -> TcpBuilder {
        TcpBuilder {
            capture: TestCapture::raw_ip(),
            now_ms: 0.0,
            endpoints: [client.parse().unwrap(), server.parse().unwrap()],
            // The server's sequence numbers wrap after two segments, so most tests cover wraparound.
            isn: [1000, u32::MAX - 2000],
            next_seq: [1, 1],
            ip_id: [100, 700],
            window: DEFAULT_WINDOW,
            options: Vec::new(),
        }
    }

    /// A connection with no frames yet. Unless a test adds the handshake, the capture starts in mid-stream.
    pub(crate) fn without_handshake() -> TcpBuilder {
        TcpBuilder::between("192.0.2.1:50000", "198.51.100.2:8080")
    }

    /// A connection whose handshake is frames 1 to 3.
    pub(crate) fn established() -> TcpBuilder {
        let mut tcp = TcpBuilder::without_handshake();
        tcp.handshake();
        tcp
    }

    /// Adds a three-way handshake that takes [`RTT_MS`], in which both peers offer [`MSS`] and SACK.
    pub(crate) fn handshake(&mut self) -> &mut TcpBuilder {
        let options = [mss_option(), [SACK_PERMITTED, 2, NOP, NOP]].concat();
        self.next_seq = [1, 1];
        self.with_options(&options).syn().wait_ms(RTT_MS);
        self.with_options(&options).syn_ack().ack(Client)
    }

    pub(crate) fn syn(&mut self) -> &mut TcpBuilder {
        self.segment(Client, SYN, 0, 0, b"")
    }

    pub(crate) fn syn_ack(&mut self) -> &mut TcpBuilder {
        self.segment(Server, SYN | ACK, 0, 1, b"")
    }

    /// Gives this TTL to the server's packets so far. They must be bare IPv4.
    pub(crate) fn set_server_ttl(&mut self, ttl: u8) -> &mut TcpBuilder {
        let (ttl_at, source) = (8, 12..16);
        let std::net::IpAddr::V4(server) = self.endpoints[Peer::Server].ip() else { panic!("not IPv4") };
        for frame in &mut self.capture.frames {
            if frame.bytes[source.clone()] == server.octets() {
                frame.bytes[ttl_at] = ttl;
            }
        }
        self
    }

    pub(crate) fn wait_ms(&mut self, millis: f64) -> &mut TcpBuilder {
        self.now_ms += millis;
        self
    }

    /// Sets the window that later segments advertise.
    pub(crate) fn set_window(&mut self, window: u16) -> &mut TcpBuilder {
        self.window = window;
        self
    }

    /// Gives the next segment these options.
    pub(crate) fn with_options(&mut self, options: &[u8]) -> &mut TcpBuilder {
        self.options = options.to_vec();
        self
    }

    /// Gives the next segment, which `from` sends, SACK blocks with these left and right edges.
    pub(crate) fn with_sack(&mut self, from: Peer, blocks: &[(u32, u32)]) -> &mut TcpBuilder {
        let isn = self.isn[from.other()];
        self.options = vec![NOP, NOP, SACK, 2 + 8 * blocks.len() as u8];
        for &(left, right) in blocks {
            self.options.extend(isn.wrapping_add(left).to_be_bytes());
            self.options.extend(isn.wrapping_add(right).to_be_bytes());
        }
        self
    }

    /// Gives the next segment the timestamps option of RFC 7323.
    pub(crate) fn with_timestamps(&mut self, tsval: u32, tsecr: u32) -> &mut TcpBuilder {
        self.with_options(&[[NOP, NOP, TIMESTAMPS, 10], tsval.to_be_bytes(), tsecr.to_be_bytes()].concat())
    }

    /// Adds a segment exactly as given. It does not advance `next_seq`.
    pub(crate) fn segment(
        &mut self,
        from: Peer,
        flags: u8,
        seq: u32,
        ack: u32,
        data: &[u8],
    ) -> &mut TcpBuilder {
        let source = self.endpoints[from];
        let destination = self.endpoints[from.other()];
        let seq = self.isn[from].wrapping_add(seq);
        let mut header = TcpHeader::new(source.port(), destination.port(), seq, self.window);
        header.fin = flags & FIN != 0;
        header.syn = flags & SYN != 0;
        header.rst = flags & RST != 0;
        header.psh = flags & PSH != 0;
        header.ack = flags & ACK != 0;
        if header.ack {
            header.acknowledgment_number = self.isn[from.other()].wrapping_add(ack);
        }
        header.set_options_raw(&mem::take(&mut self.options)).unwrap();
        let checksum = match (source.ip(), destination.ip()) {
            (IpAddr::V4(from), IpAddr::V4(to)) => {
                header.calc_checksum_ipv4_raw(from.octets(), to.octets(), data)
            }
            (IpAddr::V6(from), IpAddr::V6(to)) => {
                header.calc_checksum_ipv6_raw(from.octets(), to.octets(), data)
            }
            _ => panic!("both peers need the same IP version"),
        };
        header.checksum = checksum.unwrap();

        self.ip_id[from] = self.ip_id[from].wrapping_add(1);
        let ip = IpFields::new(source.ip(), destination.ip(), TCP).id(self.ip_id[from]);
        self.capture.add(self.now_ms, ip.packet(&[&header.to_bytes(), data].concat()));
        self.wait_ms(SEGMENT_TIME_MS)
    }

    /// Acknowledges everything that the other peer has sent.
    pub(crate) fn ack(&mut self, from: Peer) -> &mut TcpBuilder {
        self.ack_to(from, self.next_seq[from.other()])
    }

    /// Sends a bare ACK with this acknowledgment number.
    pub(crate) fn ack_to(&mut self, from: Peer, ack: u32) -> &mut TcpBuilder {
        self.segment(from, ACK, self.next_seq[from], ack, b"")
    }

    /// Sends the next bytes of `from`'s stream, cut into segments of [`MSS`].
    pub(crate) fn send(&mut self, from: Peer, data: impl AsRef<[u8]>) -> &mut TcpBuilder {
        for payload in data.as_ref().chunks(MSS) {
            self.send_in_one_frame(from, payload);
        }
        self
    }

    /// Sends the next bytes of `from`'s stream in one frame however many they are, as segmentation offload does.
    pub(crate) fn send_in_one_frame(&mut self, from: Peer, data: &[u8]) -> &mut TcpBuilder {
        self.send_at(from, self.next_seq[from], data);
        self.next_seq[from] += data.len() as u32;
        self
    }

    /// Sends the next bytes of `from`'s stream and leaves them out of the capture, as if lost before it or by it.
    pub(crate) fn send_uncaptured(&mut self, from: Peer, data: impl AsRef<[u8]>) -> &mut TcpBuilder {
        let frames_before = self.capture.frames.len();
        self.send(from, data);
        self.capture.frames.truncate(frames_before);
        self
    }

    /// Sends one segment at `seq` without advancing `next_seq`: a retransmission, a probe, or data out of order.
    pub(crate) fn send_at(&mut self, from: Peer, seq: u32, data: &[u8]) -> &mut TcpBuilder {
        let flags = if data.len() < MSS { ACK | PSH } else { ACK };
        self.segment(from, flags, seq, self.next_seq[from.other()], data)
    }

    pub(crate) fn fin(&mut self, from: Peer) -> &mut TcpBuilder {
        self.segment(from, FIN | ACK, self.next_seq[from], self.next_seq[from.other()], b"");
        self.next_seq[from] += 1;
        self
    }

    /// Closes both directions, starting with the client's.
    pub(crate) fn close(&mut self) -> &mut TcpBuilder {
        self.fin(Client).wait_ms(RTT_MS).fin(Server).ack(Client)
    }
}

/// An upload of six segments, whose ACKs take 40, 48, 56, 64, 72 and 80 ms. The fourth ACK shrinks the window.
pub(crate) fn upload_with_rising_rtt() -> TestCapture {
    let mut tcp = TcpBuilder::established();
    for index in 0..6 {
        let rtt_ms = f64::from(40 + 8 * index);
        let window = if index == 3 { 5000 } else { DEFAULT_WINDOW };
        tcp.now_ms = f64::from(100 * (index + 1));
        tcp.send(Client, [0; MSS]).wait_ms(rtt_ms - SEGMENT_TIME_MS);
        tcp.set_window(window).ack(Server).set_window(DEFAULT_WINDOW);
    }
    tcp.capture
}
