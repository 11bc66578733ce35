//! Reduces each packet of a capture to a fingerprint, which is the same wherever on its path the packet is seen.

use std::hash::{BuildHasher, Hash};
use std::net::SocketAddr;
use std::ops::RangeInclusive;

use foldhash::quality::FixedState;

use super::stream_table::{StreamId, StreamKey, StreamTable};
use crate::analysis::TcpAnnotations;
use crate::base::units::{FrameNo, Timestamp};
use crate::decode::ip::Ip;
use crate::decode::tcp::{Flags, Tcp};
use crate::decode::{Packet, Transport};
use crate::fields::AnnotatedFrame;
use crate::tcp::AnalysisFlags;

/// Even a short snap length keeps this much of a datagram's payload.
const ALWAYS_CAPTURED_PAYLOAD_BYTES: usize = 16;
/// Linux's largest offloaded frame is 512 kB, or 979 segments of 536 bytes. A damaged length may claim billions.
const MAX_SEGMENTS_IN_FRAME: usize = 1024;
/// The start of an ICMP message, up to the end of its echo id. A NAT rewrites the id and the checksum.
const ICMP_REWRITTEN_BYTES: usize = 6;
/// A first fragment starts with a UDP header or the like, whose ports and checksum a NAT rewrites.
const FRAGMENT_REWRITTEN_BYTES: usize = 8;
/// IP ids are taken as rewritten if they differ in more than one of this many matched packets. A few differ anyway,
/// where each capture missed another copy of a retransmitted segment.
const PACKETS_PER_TOLERATED_ID_MISMATCH: usize = 5;

/// What a packet is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    /// A TCP segment with a payload, or any packet of another protocol.
    Data,
    /// A SYN or a SYN-ACK with no payload.
    Syn,
    /// Any other TCP segment with no payload.
    Control,
}

/// One packet as one capture saw it.
#[derive(Clone, Copy, Debug)]
pub(super) struct PacketFingerprint {
    /// A hash of the fields that neither a router nor a NAT changes. Packets are matched by this alone.
    pub digest: u64,
    /// A hash of a datagram's whole payload, which [`finish_digests`] adds to `digest` unless payloads were cut.
    payload_digest: u32,
    /// The IP id, which [`finish_digests`] adds to `digest` unless ids were rewritten.
    ip_id: u16,
    pub ttl: u8,
    pub purpose: Purpose,
    pub stream: StreamId,
    pub frame: FrameNo,
    /// When it passed, by this capture's clock.
    pub time: Timestamp,
}

/// The fingerprints of all the IP packets in one capture.
#[derive(Default)]
pub(crate) struct Fingerprints {
    pub(super) packets: Vec<PacketFingerprint>,
    pub(super) streams: StreamTable,
    /// Once the packets are sorted by stream, where those of each stream end.
    stream_ends: Vec<u32>,
    /// The times of the earliest and the latest frame.
    pub(super) period: Option<RangeInclusive<Timestamp>>,
    /// Some frame stands for several TCP segments, and so hides their IP ids.
    has_offload: bool,
    /// A snap length cut the payload of some packet that is not TCP.
    has_cut_datagrams: bool,
}

impl Fingerprints {
    /// Adds the next frame of the capture.
    pub(crate) fn on_frame(&mut self, view: AnnotatedFrame) {
        let Some(time) = view.frame.meta.time else { return };
        self.period = match &self.period {
            Some(period) => Some(time.min(*period.start())..=time.max(*period.end())),
            None => Some(time..=time),
        };
        for packet in view.packets().filter(|packet| packet.annotations.copy_of.is_none()) {
            self.on_packet(packet, time);
        }
    }

    fn on_packet(&mut self, view: AnnotatedFrame, time: Timestamp) {
        let packet = view.decode();
        let Some(ip) = packet.ip else { return };
        let without_digests = PacketFingerprint {
            digest: 0,
            payload_digest: 0,
            ip_id: ip.id,
            ttl: ip.ttl,
            purpose: Purpose::Data,
            stream: self.stream_of(&packet, &ip),
            frame: view.annotations.number,
            time,
        };
        match packet.transport {
            Some(Transport::Tcp(tcp)) => self.add_segments(without_digests, &tcp, view.annotations.tcp),
            _ => self.add_datagram(without_digests, &packet, &ip),
        }
    }

    /// The id of the packet's stream, which is new if this is its first packet.
    fn stream_of(&mut self, packet: &Packet, ip: &Ip) -> StreamId {
        let (source_port, destination_port) = match packet.transport {
            Some(Transport::Tcp(tcp)) => (tcp.src_port, tcp.dst_port),
            Some(Transport::Udp(udp)) => (udp.src_port, udp.dst_port),
            _ => (0, 0),
        };
        let key = StreamKey {
            protocol: ip.protocol,
            from: SocketAddr::new(ip.src, source_port),
            to: SocketAddr::new(ip.dst, destination_port),
        };
        self.streams.add(key)
    }

    /// Adds a fingerprint for each TCP segment that the wire carried for one frame. `frame` has the fields that they
    /// share.
    fn add_segments(&mut self, frame: PacketFingerprint, tcp: &Tcp, annotations: Option<TcpAnnotations>) {
        // A frame that was not offloaded is one segment, whatever its length.
        let mut segment_size = u32::MAX;
        if let Some(annotations) = annotations
            && annotations.analysis_flags.contains(AnalysisFlags::OFFLOADED)
        {
            self.has_offload = true;
            segment_size = annotations.mss.max(1);
        }
        let ts_val = tcp.options.timestamps.map(|timestamps| timestamps.value);
        // A network card keeps FIN for the last segment that it cuts from a frame, so flags count only without data.
        let has_data = tcp.payload_len > 0;
        let flags =
            if has_data { Flags::empty() } else { tcp.flags & (Flags::SYN | Flags::FIN | Flags::RST) };
        let purpose = match has_data {
            true => Purpose::Data,
            false if tcp.has(Flags::SYN) => Purpose::Syn,
            false => Purpose::Control,
        };
        let offsets = (0..tcp.payload_len.max(1)).step_by(segment_size as usize);
        for offset in offsets.take(MAX_SEGMENTS_IN_FRAME) {
            let seq = tcp.seq.plus(offset.into());
            let len = (tcp.payload_len - offset).min(segment_size);
            let digest = digest_of((seq.0, tcp.ack.0, len, flags.bits(), ts_val));
            self.packets.push(PacketFingerprint { digest, purpose, ..frame });
        }
    }

    /// Adds the fingerprint of any IP packet that is not a TCP segment.
    fn add_datagram(&mut self, frame: PacketFingerprint, packet: &Packet, ip: &Ip) {
        let ip_payload = packet.ip_payload(ip);
        if ip_payload.len() < ip.payload_len as usize {
            self.has_cut_datagrams = true;
        }
        let payload = match packet.transport {
            Some(Transport::Udp(udp)) => udp.payload,
            _ if ip.fragment.is_some() => ip_payload.get(FRAGMENT_REWRITTEN_BYTES..).unwrap_or_default(),
            // Any other protocol is treated as ICMP is, which only leaves a few bytes out of its digest.
            _ => ip_payload.get(ICMP_REWRITTEN_BYTES..).unwrap_or_default(),
        };
        let fragment = ip.fragment.map(|fragment| (fragment.id, fragment.offset_bytes));
        let payload_start = &payload[..payload.len().min(ALWAYS_CAPTURED_PAYLOAD_BYTES)];
        let digest = digest_of((ip.protocol, ip.payload_len, fragment, payload_start));
        self.packets.push(PacketFingerprint { digest, payload_digest: digest_of(payload) as u32, ..frame });
    }

    /// Packets with the same digest stay in the capture's order. A stable sort would need a copy of half of them.
    fn sort_by_digest(&mut self) {
        self.packets.sort_unstable_by_key(|packet| (packet.digest, packet.frame));
    }

    /// Groups the packets by stream. Those of each stream stay in order of digest.
    pub(super) fn sort_by_stream(&mut self) {
        self.packets.sort_unstable_by_key(|packet| (packet.stream, packet.digest, packet.frame));
        self.stream_ends = vec![0; self.streams.len()];
        for (end, packet) in (1..).zip(&self.packets) {
            self.stream_ends[packet.stream.index()] = end;
        }
    }

    /// The packets of one stream, which has at least one. [`Self::sort_by_stream`] must have been called.
    pub(super) fn packets_of(&self, stream: StreamId) -> &[PacketFingerprint] {
        let start = stream.index().checked_sub(1).map_or(0, |previous| self.stream_ends[previous]);
        &self.packets[start as usize..self.stream_ends[stream.index()] as usize]
    }
}

/// Hashes with a fixed seed, so that equal packets have equal digests in both captures.
fn digest_of(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

/// Adds IP ids and whole payloads to the digests where both captures agree on those, and sorts each by digest.
pub(super) fn finish_digests(a: &mut Fingerprints, b: &mut Fingerprints) {
    a.sort_by_digest();
    b.sort_by_digest();
    let can_use_ip_ids = !a.has_offload && !b.has_offload && !are_ip_ids_rewritten(a, b);
    let can_use_payloads = !a.has_cut_datagrams && !b.has_cut_datagrams;
    for capture in [a, b] {
        for packet in &mut capture.packets {
            // The two go into different halves of the digest, so that they cannot cancel out.
            if can_use_ip_ids {
                packet.digest ^= u64::from(packet.ip_id) << 32;
            }
            if can_use_payloads {
                packet.digest ^= u64::from(packet.payload_digest);
            }
        }
        capture.sort_by_digest();
    }
}

/// Whether something between the captures changes IP ids, as some firewalls do.
fn are_ip_ids_rewritten(a: &Fingerprints, b: &Fingerprints) -> bool {
    let mut pairs = 0;
    let mut mismatches = 0;
    for (in_a, in_b) in unique_pairs(&a.packets, &b.packets) {
        pairs += 1;
        if in_a.ip_id != in_b.ip_id {
            mismatches += 1;
        }
    }
    mismatches * PACKETS_PER_TOLERATED_ID_MISMATCH > pairs
}

/// For each digest in either list, the packets of each list that have it. Both must be sorted by digest.
pub(super) fn group_by_digest<'a>(
    mut left: &'a [PacketFingerprint],
    mut right: &'a [PacketFingerprint],
) -> impl Iterator<Item = (&'a [PacketFingerprint], &'a [PacketFingerprint])> {
    std::iter::from_fn(move || {
        let digest = match (left.first(), right.first()) {
            (Some(in_left), Some(in_right)) => in_left.digest.min(in_right.digest),
            (Some(only), None) | (None, Some(only)) => only.digest,
            (None, None) => return None,
        };
        Some((take_leading(&mut left, digest), take_leading(&mut right, digest)))
    })
}

/// Removes the packets that have `digest` from the front of `packets`, and returns them.
fn take_leading<'a>(packets: &mut &'a [PacketFingerprint], digest: u64) -> &'a [PacketFingerprint] {
    let count = packets.iter().take_while(|packet| packet.digest == digest).count();
    let (leading, rest) = packets.split_at(count);
    *packets = rest;
    leading
}

/// The packets whose digest each list has exactly once, so that their match is certain. Both must be sorted by digest.
pub(super) fn unique_pairs<'a>(
    left: &'a [PacketFingerprint],
    right: &'a [PacketFingerprint],
) -> impl Iterator<Item = (&'a PacketFingerprint, &'a PacketFingerprint)> {
    group_by_digest(left, right).filter_map(|group| match group {
        ([in_left], [in_right]) => Some((in_left, in_right)),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::Annotations;
    use crate::capture::{Frame, LinkType};

    /// The number of fingerprints that an offloaded frame with 3,000 bytes of payload gives.
    fn segments_with_mss(mss: u32) -> usize {
        let mut bytes = Vec::new();
        let ip = etherparse::PacketBuilder::ipv4([192, 0, 2, 1], [192, 0, 2, 2], 64);
        ip.tcp(40_000, 80, 1, 1000).write(&mut bytes, &[0; 3000]).unwrap();
        let frame = Frame::new(Timestamp(0), LinkType::RAW, &bytes);
        let tcp =
            TcpAnnotations { analysis_flags: AnalysisFlags::OFFLOADED, mss, ..TcpAnnotations::default() };
        let annotations = Annotations { tcp: Some(tcp), ..Annotations::default() };

        let mut capture = Fingerprints::default();
        capture.on_frame(AnnotatedFrame { frame: &frame, annotations: &annotations });
        capture.packets.len()
    }

    #[test]
    fn an_offloaded_frame_is_cut_into_a_bounded_number_of_segments() {
        assert_eq!(segments_with_mss(1448), 3);
        assert_eq!(segments_with_mss(1), MAX_SEGMENTS_IN_FRAME);
    }
}
