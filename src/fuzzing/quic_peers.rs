//! The two ends of a QUIC connection that carries streams, as fuzz targets and tests play them.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::encryption::{self, CLIENT, PacketEncryptor, SERVER, handshake_message, varint};
use crate::flow::{Pair, Side};

/// The silence after which the client forgets the connection.
pub(crate) const IDLE_TIMEOUT_MS: usize = 45_000;
/// Acknowledges the packet 0, with no delay.
const ACK_OF_FIRST: &[u8] = b"\x02\0\0\0\0";

fn extension(kind: u8, data: &[u8]) -> Vec<u8> {
    [&[0, kind, 0, data.len() as u8], data].concat()
}

fn crypto_frame(data: &[u8]) -> Vec<u8> {
    [&[0x06, 0], &varint(data.len())[..], data].concat()
}

/// The datagrams of a handshake that agrees on the protocol `alpn`: the client's, the server's, and the client's again.
pub(crate) fn handshake(alpn: &str) -> [Vec<u8>; 3] {
    const ALPN: u8 = 0x10;
    const TRANSPORT_PARAMETERS: u8 = 0x39;
    const ENCRYPTED_EXTENSIONS: u8 = 8;
    const FINISHED: u8 = 20;
    let protocol = extension(ALPN, &[&[0, alpn.len() as u8 + 1, alpn.len() as u8], alpn.as_bytes()].concat());
    let idle_timeout =
        extension(TRANSPORT_PARAMETERS, &[[0x01, 4].as_slice(), &varint(IDLE_TIMEOUT_MS)].concat());
    let client_hello = encryption::hello_with(CLIENT, &[&protocol[..], &idle_timeout].concat());
    let choice =
        handshake_message(ENCRYPTED_EXTENSIONS, &[&[0, protocol.len() as u8], &protocol[..]].concat());
    let finished = handshake_message(FINISHED, b"done");

    let server_initial = [ACK_OF_FIRST, &crypto_frame(&encryption::hello(SERVER))].concat();
    let server_flight = [
        PacketEncryptor::initial(SERVER).packet(&server_initial),
        PacketEncryptor::handshake(SERVER).packet(&crypto_frame(&[&choice[..], &finished].concat())),
    ];
    [
        PacketEncryptor::initial(CLIENT).packet(&crypto_frame(&client_hello)),
        server_flight.concat(),
        PacketEncryptor::handshake(CLIENT).packet(&[ACK_OF_FIRST, &crypto_frame(&finished)].concat()),
    ]
}

/// A STREAM frame with an offset and a length.
pub(crate) fn stream_frame(id: usize, offset: usize, data: &[u8], is_fin: bool) -> Vec<u8> {
    [&[0x0e | u8::from(is_fin)][..], &varint(id), &varint(offset), &varint(data.len()), data].concat()
}

/// Both ends, after their [`handshake`].
pub(crate) struct QuicPeers {
    encryptors: Pair<PacketEncryptor>,
    /// How much each has written to each stream.
    offsets: Pair<BTreeMap<usize, usize>>,
    packets_sent: Pair<usize>,
    /// The numbers of each one's packets that have arrived, in order.
    arrived: Pair<Vec<RangeInclusive<usize>>>,
}

impl QuicPeers {
    pub(crate) fn new() -> QuicPeers {
        QuicPeers {
            encryptors: Pair(Side::BOTH.map(PacketEncryptor::one_rtt)),
            offsets: Pair::default(),
            packets_sent: Pair::default(),
            arrived: Pair::default(),
        }
    }

    /// The frame that carries the next `data` of a stream.
    pub(crate) fn write(&mut self, sender: Side, id: usize, data: &[u8], is_fin: bool) -> Vec<u8> {
        let offset = self.offsets[sender].entry(id).or_default();
        let frame = stream_frame(id, *offset, data, is_fin);
        *offset += data.len();
        frame
    }

    /// The frame with which `sender` acknowledges all that it has got. It is empty if that is nothing.
    pub(crate) fn ack(&self, sender: Side) -> Vec<u8> {
        let mut ranges = self.arrived[!sender].iter().rev();
        let Some(mut above) = ranges.next() else { return Vec::new() };
        let no_delay = 0;
        let mut numbers = vec![*above.end(), no_delay, ranges.len(), above.end() - above.start()];
        for range in ranges {
            numbers.extend([above.start() - range.end() - 2, range.end() - range.start()]);
            above = range;
        }
        [0x02].into_iter().chain(numbers.into_iter().flat_map(varint)).collect()
    }

    /// The next 1-RTT packet. The other end will acknowledge it if it `arrives`.
    pub(crate) fn packet(&mut self, sender: Side, frames: &[u8], arrives: bool) -> Vec<u8> {
        let number = self.packets_sent[sender];
        self.packets_sent[sender] += 1;
        match self.arrived[sender].last_mut() {
            _ if !arrives => {}
            Some(last) if last.end() + 1 == number => *last = *last.start()..=number,
            _ => self.arrived[sender].push(number..=number),
        }
        self.encryptors[sender].packet(frames)
    }
}
