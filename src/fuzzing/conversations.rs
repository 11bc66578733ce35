//! The fuzz targets that turn their input into the packets of one flow: TCP, or QUIC.
//!
//! The input is a series of writes, separated by [`SEPARATOR`]. Each write starts with a byte of [`WriteFlags`], and
//! the rest is its data. The headers are always valid, so that every mutation reaches the protocol parsers.

use std::sync::LazyLock;

use bitflags::bitflags;

use super::encryption::{self, CLIENT, PacketEncryptor, RecordEncryptor, SERVER};
use super::invariants::check_frames;
use super::quic_peers::{self, QuicPeers};
use crate::base::units::Timestamp;
use crate::capture::{Frame, LinkType};
use crate::flow::{Pair, Side};

const SEPARATOR: u8 = 0xfe;
const TCP: u8 = 6;
const UDP: u8 = 17;
const CLIENT_PORT: u16 = 50_000;
/// A stream to this port or a higher one is wrapped in TLS. The port is one byte of input, so half of them are.
const FIRST_TLS_PORT: u8 = 128;
/// In a stream to one of these ports, 0xfd stands for [`SEPARATOR`], with which MySQL ends its results.
const PORTS_WITH_SEPARATOR: [u8; 2] = [33, 233];
const FRAME_INTERVAL_NANOS: i64 = 10_000_000;

static KEY_LOG: LazyLock<String> = LazyLock::new(encryption::key_log);

bitflags! {
    /// How a write is sent. `fuzz/written.py` uses the same values.
    #[derive(Clone, Copy)]
    struct WriteFlags: u8 {
        const FROM_SERVER = 1;
        /// The capture lacks its packet.
        const UNCAPTURED = 2;
        /// Its packet comes ahead of the one before.
        const REORDERED = 4;
        /// The capture holds only the first half of its data.
        const TRUNCATED = 8;
        /// Over TCP it carries a FIN. Over UDP it is a whole datagram, and is not encrypted.
        const FIN_OR_RAW = 16;
        /// It is encrypted as a TLS handshake record, or as a QUIC Handshake packet.
        const HANDSHAKE = 32;
        /// It is encrypted as a TLS alert record, or as a QUIC 1-RTT packet. With `HANDSHAKE`, QUIC's keys are updated first.
        const ALERT = 64;
        /// Over TCP it is sent as two segments, and the other flags apply to the second. Over UDP it shares its frame
        /// with the next write, as in a batch.
        const SPLIT = 128;
    }
}

impl WriteFlags {
    fn sender(self) -> Side {
        if self.contains(WriteFlags::FROM_SERVER) { SERVER } else { CLIENT }
    }
}

fn writes(input: &[u8]) -> impl Iterator<Item = (WriteFlags, &[u8])> {
    let writes = input.split(|&byte| byte == SEPARATOR).filter_map(<[u8]>::split_first);
    writes.map(|(&flags, data)| (WriteFlags::from_bits_retain(flags), data))
}

struct CapturedPacket {
    bytes: Vec<u8>,
    captured_len: usize,
}

/// The IP packets of one flow, in the order in which they were captured.
struct FlowPackets {
    protocol: u8,
    ports: Pair<u16>,
    packets: Vec<CapturedPacket>,
}

impl FlowPackets {
    fn new(protocol: u8, server_port: u16) -> FlowPackets {
        FlowPackets { protocol, ports: Pair([CLIENT_PORT, server_port]), packets: Vec::new() }
    }

    /// `after_ports` is the rest of the TCP or UDP header.
    fn add(&mut self, flags: WriteFlags, after_ports: &[u8], data: &[u8]) {
        if flags.contains(WriteFlags::UNCAPTURED) {
            return;
        }
        let sender = flags.sender();
        // An IPv4 header up to its addresses, with a TTL of 64. The total length is left at 0, as
        // segmentation offload leaves it.
        let mut bytes = vec![0x45, 0, 0, 0, 0, 0, 0, 0, 64, self.protocol, 0, 0];
        bytes.extend([192, 0, 2, sender as u8]);
        bytes.extend([192, 0, 2, !sender as u8]);
        bytes.extend(self.ports[sender].to_be_bytes());
        bytes.extend(self.ports[!sender].to_be_bytes());
        bytes.extend(after_ports);
        bytes.extend(data);

        let mut captured_len = bytes.len();
        if flags.contains(WriteFlags::TRUNCATED) {
            captured_len -= data.len() / 2;
        }
        let mut index = self.packets.len();
        if flags.contains(WriteFlags::REORDERED) {
            index = index.saturating_sub(1);
        }
        self.packets.insert(index, CapturedPacket { bytes, captured_len });
    }

    fn add_datagram(&mut self, flags: WriteFlags, payload: &[u8]) {
        const UDP_HEADER_LEN: usize = 8;
        let [len_high, len_low] = ((UDP_HEADER_LEN + payload.len()) as u16).to_be_bytes();
        let length_and_no_checksum = [len_high, len_low, 0, 0];
        self.add(flags, &length_and_no_checksum, payload);
    }

    /// Makes frames of the packets, and panics if analyzing them breaks an invariant.
    fn check(&self, key_log: &str) {
        let mut frames = Vec::new();
        for (packet, index) in self.packets.iter().zip(0..) {
            let time = Timestamp(index * FRAME_INTERVAL_NANOS);
            let mut frame = Frame::new(time, LinkType::RAW, &packet.bytes[..packet.captured_len]);
            frame.meta.wire_len = packet.bytes.len() as u32;
            frames.push(frame);
        }
        check_frames(&frames, key_log);
    }
}

/// A TCP connection whose handshake was not captured.
struct TcpPackets {
    flow: FlowPackets,
    next_seq: Pair<u32>,
}

impl TcpPackets {
    fn write(&mut self, flags: WriteFlags, data: &[u8]) {
        let first_len = if flags.contains(WriteFlags::SPLIT) { data.len() / 3 } else { 0 };
        let (first, second) = data.split_at(first_len);
        if !first.is_empty() {
            self.add_segment(flags & WriteFlags::FROM_SERVER, first);
        }
        self.add_segment(flags, second);
    }

    fn add_segment(&mut self, flags: WriteFlags, data: &[u8]) {
        const ACK: u8 = 0x10;
        const FIN: u8 = 0x01;
        let sender = flags.sender();
        let tcp_flags = if flags.contains(WriteFlags::FIN_OR_RAW) { ACK | FIN } else { ACK };
        let mut header = Vec::new();
        header.extend(self.next_seq[sender].to_be_bytes());
        header.extend(self.next_seq[!sender].to_be_bytes());
        // The data offset, the flags, the largest window, and no checksum or urgent pointer.
        header.extend([0x50, tcp_flags, 0xff, 0xff, 0, 0, 0, 0]);
        self.flow.add(flags, &header, data);
        self.next_seq[sender] += data.len() as u32;
    }
}

/// Fuzzes every protocol that runs over TCP. The input's first byte is the server's port, and the rest is writes.
pub fn stream(input: &[u8]) {
    let Some((&server_port, input)) = input.split_first() else { return };
    let mut tcp = TcpPackets { flow: FlowPackets::new(TCP, server_port.into()), next_seq: Pair([1, 1]) };
    let has_separator = PORTS_WITH_SEPARATOR.contains(&server_port);
    let restore = |&byte: &u8| if has_separator && byte == SEPARATOR - 1 { SEPARATOR } else { byte };
    let writes = writes(input).map(|(flags, data)| (flags, data.iter().map(restore).collect::<Vec<_>>()));
    if server_port < FIRST_TLS_PORT {
        for (flags, data) in writes {
            tcp.write(flags, &data);
        }
        return tcp.flow.check("");
    }

    tcp.write(WriteFlags::empty(), &encryption::hello_record(CLIENT));
    tcp.write(WriteFlags::FROM_SERVER, &encryption::hello_record(SERVER));
    let mut encryptors = RecordEncryptor::for_both_sides();
    for (flags, data) in writes {
        let content_type = if flags.contains(WriteFlags::ALERT) {
            encryption::ALERT
        } else if flags.contains(WriteFlags::HANDSHAKE) {
            encryption::HANDSHAKE
        } else {
            encryption::APPLICATION_DATA
        };
        tcp.write(flags, &encryptors[flags.sender()].record(content_type, &data));
    }
    tcp.flow.check(&KEY_LOG);
}

/// Fuzzes QUIC and what it carries. Each write is the frames of one packet, or else a whole datagram.
///
/// If any write is a 1-RTT packet, the two hellos come first, so that its keys are known.
pub fn quic(input: &[u8]) {
    let mut flow = FlowPackets::new(UDP, 443);
    // Deriving keys takes longer than most runs, so each is derived only if it is used.
    let mut initial = Pair([None, None]);
    let mut handshake = Pair([None, None]);
    let mut one_rtt = Pair([None, None]);
    let hellos = [
        (WriteFlags::empty(), encryption::hello_frame(CLIENT)),
        (WriteFlags::FROM_SERVER, encryption::hello_frame(SERVER)),
    ];
    let needs_hellos = writes(input).any(|(flags, _)| flags.contains(WriteFlags::ALERT));
    let hellos = hellos.iter().filter(|_| needs_hellos).map(|(flags, frame)| (*flags, &frame[..]));

    let mut datagram = Vec::new();
    for (flags, data) in hellos.chain(writes(input)) {
        let sender = flags.sender();
        datagram.extend(if flags.contains(WriteFlags::FIN_OR_RAW) {
            data.to_vec()
        } else if flags.contains(WriteFlags::ALERT) {
            let encryptor = one_rtt[sender].get_or_insert_with(|| PacketEncryptor::one_rtt(sender));
            if flags.contains(WriteFlags::HANDSHAKE) {
                encryptor.update_keys();
            }
            encryptor.packet(data)
        } else if flags.contains(WriteFlags::HANDSHAKE) {
            handshake[sender].get_or_insert_with(|| PacketEncryptor::handshake(sender)).packet(data)
        } else {
            initial[sender].get_or_insert_with(|| PacketEncryptor::initial(sender)).packet(data)
        });
        if !flags.contains(WriteFlags::SPLIT) {
            flow.add_datagram(flags, &std::mem::take(&mut datagram));
        }
    }
    flow.check(&KEY_LOG);
}

/// Fuzzes the protocols on QUIC's streams: DNS if the input starts with `d`, and else HTTP/3.
///
/// After that byte, each write is a stream's number in one byte and that stream's next data. Three flags have other
/// meanings here. With `ALERT` the write is QUIC frames, with `HANDSHAKE` its packet never arrives, and with `SPLIT`
/// that packet has an ACK too.
pub fn http3(input: &[u8]) {
    let Some((&protocol, input)) = input.split_first() else { return };
    let mut flow = FlowPackets::new(UDP, 443);
    let senders = [WriteFlags::empty(), WriteFlags::FROM_SERVER, WriteFlags::empty()];
    for (flags, datagram) in
        senders.into_iter().zip(quic_peers::handshake(if protocol == b'd' { "doq" } else { "h3" }))
    {
        flow.add_datagram(flags, &datagram);
    }
    let mut peers = QuicPeers::new();
    for (flags, data) in writes(input) {
        let sender = flags.sender();
        let mut frames = if flags.contains(WriteFlags::SPLIT) { peers.ack(sender) } else { Vec::new() };
        match data {
            [id, data @ ..] if !flags.contains(WriteFlags::ALERT) => {
                frames.extend(peers.write(
                    sender,
                    (*id).into(),
                    data,
                    flags.contains(WriteFlags::FIN_OR_RAW),
                ));
            }
            _ => frames.extend(data),
        }
        let arrives = !flags.contains(WriteFlags::HANDSHAKE);
        flow.add_datagram(flags, &peers.packet(sender, &frames, arrives));
    }
    flow.check(&KEY_LOG);
}
