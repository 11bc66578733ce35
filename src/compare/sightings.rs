//! Reduces a capture to what identifies each packet wherever it is seen.

use std::hash::BuildHasher;
use std::net::SocketAddr;

use foldhash::HashMap;
use foldhash::quality::FixedState;

use crate::decode::tcp::Flags;
use crate::decode::{Transport, decode};
use crate::fields::View;
use crate::flow::tcp::Marks;
use crate::units::{FrameNo, Timestamp};

/// Payload that even a short snap length keeps.
const SURE_PAYLOAD: usize = 16;

/// One direction of a flow, or of other traffic between two hosts, by the addresses that one capture shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Way {
    pub protocol: u8,
    pub from: SocketAddr,
    pub to: SocketAddr,
}

#[derive(Clone, Copy, Debug)]
pub struct Sighting {
    /// Of the header fields that neither a router nor a NAT changes.
    pub digest: u64,
    /// Of the whole payload of a datagram.
    pub payload_digest: u32,
    pub ip_id: u16,
    pub ttl: u8,
    pub has_data: bool,
    /// An index into the capture's ways.
    pub way: u32,
    pub frame: FrameNo,
    pub time: Timestamp,
}

#[derive(Default)]
pub struct Sightings {
    pub(super) all: Vec<Sighting>,
    pub(super) ways: Vec<Way>,
    numbers: HashMap<Way, u32>,
    pub(super) extremes: Option<(Timestamp, Timestamp)>,
    /// Offloaded frames hide the ids of their segments.
    pub(super) has_offload: bool,
    pub(super) has_cut_datagrams: bool,
}

impl Sightings {
    pub fn add(&mut self, View { frame, notes }: View) {
        let Some(time) = frame.meta.time else { return };
        self.extremes =
            Some(self.extremes.map_or((time, time), |(first, last)| (first.min(time), last.max(time))));
        let packet = decode(frame);
        let Some(ip) = packet.ip.filter(|_| notes.copy_of.is_none()) else { return };
        let (ports, payload) = match packet.transport {
            Some(Transport::Tcp(tcp)) => ((tcp.src_port, tcp.dst_port), &[][..]),
            Some(Transport::Udp(udp)) => ((udp.src_port, udp.dst_port), udp.payload),
            // Past the ports, checksum or echo id, which a NAT rewrites.
            _ => (
                (0, 0),
                packet.ip_payload(&ip).get(if ip.fragment.is_some() { 8 } else { 6 }..).unwrap_or_default(),
            ),
        };
        let way = Way {
            protocol: ip.protocol,
            from: SocketAddr::new(ip.src, ports.0),
            to: SocketAddr::new(ip.dst, ports.1),
        };
        let way = *self.numbers.entry(way).or_insert_with(|| {
            self.ways.push(way);
            self.ways.len() as u32 - 1
        });
        let hasher = FixedState::default();
        let sighting = Sighting {
            digest: 0,
            payload_digest: 0,
            ip_id: ip.id,
            ttl: ip.ttl,
            has_data: true,
            way,
            frame: notes.number,
            time,
        };
        let Some(Transport::Tcp(tcp)) = packet.transport else {
            self.has_cut_datagrams |= packet.ip_payload(&ip).len() < ip.payload_len as usize;
            let place = ip.fragment.map(|piece| (piece.id, piece.offset_bytes));
            let digest = hasher.hash_one((
                ip.protocol,
                ip.payload_len,
                place,
                &payload[..payload.len().min(SURE_PAYLOAD)],
            ));
            return self.all.push(Sighting {
                digest,
                payload_digest: hasher.hash_one(payload) as u32,
                ..sighting
            });
        };
        let offloaded = notes.tcp.filter(|notes| notes.marks.contains(Marks::OFFLOADED));
        self.has_offload |= offloaded.is_some();
        let unit = offloaded.map_or(u32::MAX, |notes| notes.mss.max(1));
        for offset in (0..tcp.payload_len.max(1)).step_by(unit as usize) {
            let (len, stamp) =
                ((tcp.payload_len - offset).min(unit), tcp.options.stamps.map(|stamps| stamps.value));
            // A card keeps FIN and PSH for the last segment that it cuts from a frame.
            let flags = if len > 0 { 0 } else { (tcp.flags & (Flags::SYN | Flags::FIN | Flags::RST)).bits() };
            let digest = hasher.hash_one((tcp.seq.plus(offset.into()).0, tcp.ack.0, len, flags, stamp));
            self.all.push(Sighting { digest, has_data: len > 0, ..sighting });
        }
    }
}
