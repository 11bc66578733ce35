//! Finds packets that a capture holds more than once, and says whether the capture made the copy.
//!
//! A copy is the capture's when it was seen at another place (interface, VLAN, link addresses or hop), or when
//! the sender's packets come in copies as a rule, as on a mirror port. A lone copy at the same place was made
//! by the network or sent twice; that is left to the flow's own tracking.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::FixedState;

use super::Hosts;
use crate::decode::tcp::{FIXED_LEN, Flags};
use crate::decode::{Ip, Layer, Packet, Proto, Transport};
use crate::units::{FrameNo, Moment, Span};

/// A copy is found among about this many recent packets.
const RECENT_PACKETS: usize = 1 << 13;
const RECENT_SENDERS: usize = 1 << 10;
/// A router's queue can hold a packet this long between two of its interfaces.
const ACROSS_PLACES: Span = Span::millis(500);
/// A mirror port's copies are at most one switch queue apart.
const SAME_PLACE: Span = Span::millis(5);
/// Enough of a payload to cover a transport header, with its checksum of all the rest.
const HASHED_BYTES: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sighting {
    First,
    /// The capture's own copy of an earlier frame.
    Copy {
        of: FrameNo,
    },
    /// The same bytes were on the wire this long before.
    Repeat {
        after: Span,
    },
}

#[derive(Clone, Copy, Default)]
struct Recent {
    digest: u64,
    at: Moment,
    place: u32,
    copies: u16,
}

/// How often a sender's packets appear.
#[derive(Clone, Copy, Default)]
struct Habit {
    sender: u32,
    /// Distinctive packets since one was copied by the capture.
    singles: u8,
    copies: u16,
}

pub struct Duplicates {
    /// A ring, written in order so that a new packet costs no cache miss.
    recent: Vec<Recent>,
    written: usize,
    /// By digest: more of the digest's bits, and below them a place in the ring. It is small enough to stay cached.
    index: Vec<u32>,
    habits: Vec<Habit>,
}

impl Default for Duplicates {
    fn default() -> Self {
        Duplicates {
            recent: vec![Recent::default(); RECENT_PACKETS],
            written: 0,
            index: vec![0; RECENT_PACKETS],
            habits: vec![Habit::default(); RECENT_SENDERS],
        }
    }
}

/// Whether a sender would never send these same bytes twice in a moment. Duplicate ACKs and datagrams without
/// an IP id may well be alike.
fn is_distinctive(packet: &Packet, ip: &Ip) -> bool {
    ip.id != 0
        || match &packet.transport {
            Some(Transport::Tcp(tcp)) => tcp.payload_len > 0 || tcp.has(Flags::SYN | Flags::FIN),
            Some(Transport::Udp(udp)) => udp.uses_port(53),
            Some(Transport::Icmp(icmp)) => !icmp.is_error(),
            None => ip.fragment.is_some(),
        }
}

/// A digest of where on its way a packet was seen.
#[inline(always)]
fn place(packet: &Packet, ip: &Ip, interface: u32) -> u32 {
    let mut hasher = FixedState::default().build_hasher();
    hasher.write_u64(u64::from(interface) << 32 | u64::from(ip.payload_start) << 8 | u64::from(ip.ttl));
    match (&packet.layers[..], packet.data.first_chunk::<14>()) {
        (
            [Layer { proto: Proto::Ethernet, .. }, Layer { proto: Proto::Ipv4 | Proto::Ipv6, .. }, _],
            Some(link),
        ) => hasher.write(link),
        (layers, _) => {
            let is_link = |layer: &&Layer| {
                matches!(
                    layer.proto,
                    Proto::Ethernet | Proto::Vlan | Proto::ServiceVlan | Proto::Sll | Proto::Sll2
                )
            };
            layers.iter().filter(is_link).for_each(|layer| hasher.write(packet.bytes(layer.header())));
        }
    }
    hasher.finish() as u32
}

/// A digest of what stays the same all along a packet's way.
#[inline(always)]
fn digest(packet: &Packet, ip: &Ip, sender: u64) -> u64 {
    let (mut hasher, payload) = (FixedState::with_seed(sender).build_hasher(), packet.ip_payload(ip));
    let piece = ip.fragment.map_or(0, |piece| u64::from(piece.id) << 16 | u64::from(piece.offset_bytes));
    hasher.write_u64(u64::from(ip.id) << 32 | u64::from(ip.payload_len));
    hasher.write_u64(piece);
    match (&packet.transport, payload.first_chunk()) {
        // The card may finish a TCP checksum, which follows these 16 bytes, between two sightings.
        (Some(Transport::Tcp(tcp)), Some(start)) => {
            hasher.write_u128(u128::from_ne_bytes(*start));
            let options = payload.get(FIXED_LEN..payload.len().min(tcp.header_len.into()));
            options
                .filter(|options| !options.is_empty())
                .into_iter()
                .for_each(|options| hasher.write(options));
        }
        _ => hasher.write(&payload[..payload.len().min(HASHED_BYTES)]),
    }
    hasher.finish()
}

impl Duplicates {
    #[inline(always)]
    pub fn check(
        &mut self,
        packet: &Packet,
        (ip, hosts): (&Ip, &Hosts),
        interface: u32,
        at: Moment,
    ) -> Sighting {
        let sender = FixedState::default().hash_one((hosts.0[0], hosts.0[1]));
        let (digest, place, distinctive) =
            (digest(packet, ip, sender), place(packet, ip, interface), is_distinctive(packet, ip));
        let habit = &mut self.habits[sender as usize % RECENT_SENDERS];
        if habit.sender != (sender >> 32) as u32 {
            *habit = Habit { sender: (sender >> 32) as u32, ..Habit::default() };
        }
        let (slot, tag) =
            (&mut self.index[digest as usize % RECENT_PACKETS], (digest >> 32) as usize / RECENT_PACKETS);
        let mut repeat_after = None;
        if *slot as usize / RECENT_PACKETS == tag
            && let recent = &mut self.recent[*slot as usize % RECENT_PACKETS]
            && recent.digest == digest
        {
            let gap = (at.time - recent.at.time).abs();
            let is_habit = habit.singles <= 1 && (distinctive || recent.copies < habit.copies);
            if if place == recent.place { is_habit && gap <= SAME_PLACE } else { gap <= ACROSS_PLACES } {
                recent.copies = recent.copies.saturating_add(1);
                if distinctive {
                    (habit.singles, habit.copies) = (0, recent.copies);
                }
                return Sighting::Copy { of: recent.at.frame };
            }
            repeat_after = Some(gap);
        }
        // Three packets in a row that each came twice are a mirror that was switched on late.
        habit.singles = match (distinctive, repeat_after.is_some_and(|gap| gap <= SAME_PLACE)) {
            (true, true) => habit.singles.saturating_sub(2),
            (true, false) => (habit.singles + 1).min(5),
            (false, _) => habit.singles,
        };
        self.written = (self.written + 1) % RECENT_PACKETS;
        self.recent[self.written] = Recent { digest, at, place, copies: 0 };
        *slot = (tag * RECENT_PACKETS + self.written) as u32;
        repeat_after.map_or(Sighting::First, |after| Sighting::Repeat { after })
    }
}
