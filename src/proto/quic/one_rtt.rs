//! Decrypts one side's 1-RTT packets, through key updates and through batches that hide where a packet ends.
//!
//! A short header has no length, since its packet runs to the end of the datagram. But a capture on a host sees several
//! datagrams as one frame before the kernel splits them (GSO) or after it has joined them (GRO). The end of a packet is
//! then where the header of the next one is found.

use super::packet::{MIN_PACKET_LEN, Packet, PacketType};
use super::protection::{ClearHeader, DecryptedPacket, PayloadKey, Protection};

/// The largest datagram that a batch is searched for, which is the largest jumbo frame of common switches.
const MAX_BATCHED_LEN: usize = 9216;
/// The next packet of a batch has the next number, unless its sender skipped one or two.
const MAX_NUMBER_STEP: u64 = 3;
/// How many key updates the capture may have missed.
const MAX_MISSED_UPDATES: usize = 3;
/// After so many packets in a row that nothing opens, the costly searches stop until one opens again.
const MAX_FAILED_SEARCHES: u8 = 32;
/// One byte in 256 passes for a packet's number, so the ends that are tried for one packet are limited too.
const MAX_ENDS_TRIED: usize = 16;

/// One side's 1-RTT keys.
#[derive(Clone)]
pub(super) struct OneRttKeys {
    current: Protection,
    key_phase: bool,
    /// The key before the last update, for packets that the update overtook.
    previous: Option<Box<PayloadKey>>,
    /// The length of each packet in the last batch.
    batched_len: Option<usize>,
    failed_searches: u8,
}

impl OneRttKeys {
    pub(super) fn new(first: Protection) -> OneRttKeys {
        OneRttKeys { current: first, key_phase: false, previous: None, batched_len: None, failed_searches: 0 }
    }

    /// Decrypts the first packet of `packet`, which runs to the end of its frame.
    pub(super) fn decrypt(&mut self, packet: &Packet, expected_number: u64) -> Option<DecryptedPacket> {
        let header = self.current.clear_header(packet, expected_number)?;
        let decrypted =
            self.decrypt_as_usual(packet, &header).or_else(|| self.search(packet, &header, expected_number));
        self.failed_searches = if decrypted.is_some() { 0 } else { self.failed_searches.saturating_add(1) };
        decrypted
    }

    /// Tries the current key on a packet that is as long as those of the last batch, or else as its frame.
    fn decrypt_as_usual(&self, packet: &Packet, header: &ClearHeader) -> Option<DecryptedPacket> {
        let bytes = packet.bytes();
        let decrypt = |bytes| self.current.payload_key.decrypt(packet.kind, header, bytes);
        if let Some(len) = self.batched_len
            && self.is_next_packet_at(len, packet, header)
            && let Some(decrypted) = decrypt(&bytes[..len])
        {
            return Some(decrypted);
        }
        decrypt(bytes)
    }

    /// Tries the keys that the key phase allows, on each length that the packet may have.
    #[cold]
    fn search(
        &mut self,
        packet: &Packet,
        header: &ClearHeader,
        expected_number: u64,
    ) -> Option<DecryptedPacket> {
        if self.failed_searches > MAX_FAILED_SEARCHES {
            return None;
        }
        let bytes = packet.bytes();
        let possible_ends = MIN_PACKET_LEN..bytes.len().min(MAX_BATCHED_LEN + 1);
        let ends_in_batch = possible_ends.filter(|&end| self.is_next_packet_at(end, packet, header));
        let ends: Vec<usize> = ends_in_batch.take(MAX_ENDS_TRIED).chain([bytes.len()]).collect();
        let decrypt =
            |key: &PayloadKey| ends.iter().find_map(|&end| key.decrypt(packet.kind, header, &bytes[..end]));

        let is_same_phase = header.key_phase() == self.key_phase;
        let known_key = if is_same_phase {
            Some(&self.current.payload_key)
        } else {
            self.previous.as_deref().filter(|_| header.number < expected_number)
        };
        let decrypted =
            known_key.and_then(decrypt).or_else(|| self.follow_updates(header.key_phase(), decrypt))?;
        if decrypted.len < bytes.len() {
            self.batched_len = Some(decrypted.len);
        }
        Some(decrypted)
    }

    /// Moves on to the first later key of `key_phase` with which `decrypt` succeeds.
    fn follow_updates(
        &mut self,
        key_phase: bool,
        decrypt: impl Fn(&PayloadKey) -> Option<DecryptedPacket>,
    ) -> Option<DecryptedPacket> {
        let mut key = self.current.payload_key.clone();
        let mut phase_of_key = self.key_phase;
        for _ in 0..=MAX_MISSED_UPDATES {
            let next_key = key.updated()?;
            let previous_key = std::mem::replace(&mut key, next_key);
            phase_of_key = !phase_of_key;
            if phase_of_key == key_phase
                && let Some(decrypted) = decrypt(&key)
            {
                self.previous = Some(Box::new(previous_key));
                self.current.payload_key = key;
                self.key_phase = key_phase;
                return Some(decrypted);
            }
        }
        None
    }

    /// Whether the bytes from `offset` on look like the packet that follows `packet` in a batch.
    fn is_next_packet_at(&self, offset: usize, packet: &Packet, header: &ClearHeader) -> bool {
        let id = packet.dcid.bytes();
        let Some(next) = packet.bytes().get(offset..).and_then(|rest| Packet::parse(rest, id.len())) else {
            return false;
        };
        match next.kind {
            PacketType::Initial | PacketType::Handshake => true,
            PacketType::Short if next.dcid.bytes() == id => {
                let next_numbers = header.number + 1..=header.number + MAX_NUMBER_STEP;
                self.current
                    .clear_header(&next, header.number)
                    .is_some_and(|next| next_numbers.contains(&next.number))
            }
            _ => false,
        }
    }
}
