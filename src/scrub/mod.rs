//! Makes a copy of a frame that can be given to a stranger: its headers with other addresses, and nothing else.
//!
//! The copy is built from a list of what is allowed. `trust` picks the layers that surely are headers, `headers` names
//! the fields to keep of each, and `checksums` fills in new checksums. The copy ends after its last header, as if a snap
//! length had cut it, and keeps its time and its length on the wire.

mod addresses;
mod checksums;
mod header_copy;
mod headers;
mod permutation;
mod pseudonyms;
mod summary;
#[cfg(test)]
mod tests;
mod trust;

use arrayvec::ArrayVec;
use ring::rand::{SecureRandom, SystemRandom};

use self::checksums::{Ends, PendingChecksum};
use self::header_copy::HeaderCopy;
use self::permutation::Key;
use self::pseudonyms::Pseudonyms;
use self::summary::Tally;
use crate::base::units::Timestamp;
use crate::capture::{Frame, FrameMeta, Interface, LinkType, SourceInfo};
use crate::decode::{Layer, NextLayer, Packet, Proto, decode_datagram, with_decoded};

/// A tunnel may split a packet that was a fragment already. The analysis follows no deeper nesting than that.
const MAX_FRAGMENT_DEPTH: u8 = 2;
/// A first fragment does not say how long its datagram is, so it is read as the start of the longest.
const MAX_DATAGRAM_LEN: usize = u16::MAX as usize;
/// The most checksums of one packet that are filled in, which is one for each layer that can be decoded.
const MAX_CHECKSUMS: usize = 24;

/// The system gave no random bytes.
#[derive(Debug, thiserror::Error)]
#[error("the system gave no random bytes for a key. Allow the getrandom system call, or /dev/urandom")]
pub(crate) struct NoRandomKey;

/// Where a packet lies in its frame. A fragment's payload is decoded as a packet of its own.
#[derive(Clone, Copy, Default)]
struct Place {
    start: usize,
    /// The addresses of the fragment that it lies in.
    ends: Option<Ends>,
    /// How many fragments it lies in.
    depth: u8,
}

/// Scrubs the frames of one capture, all with the same key.
pub(crate) struct Scrubber {
    pseudonyms: Pseudonyms,
    /// The copy of the current frame. Its memory is used again for the next.
    copy: Vec<u8>,
    last_time: Option<Timestamp>,
    tally: Tally,
}

impl Scrubber {
    /// A scrubber with a fresh key, which never leaves it.
    pub(crate) fn with_random_key() -> Result<Scrubber, NoRandomKey> {
        let mut key = Key::default();
        SystemRandom::new().fill(&mut key).map_err(|_| NoRandomKey)?;
        Ok(Scrubber::new(key))
    }

    fn new(key: Key) -> Scrubber {
        Scrubber {
            pseudonyms: Pseudonyms::new(key),
            copy: Vec::new(),
            last_time: None,
            tally: Tally::default(),
        }
    }

    /// The copy of `frame`.
    pub(crate) fn scrub(&mut self, frame: &Frame) -> Frame<'_> {
        let mut meta = frame.meta;
        self.copy.clear();
        with_decoded(frame, |packet| {
            if meta.has_crc_error() || packet.has_bad_fcs() {
                // The FCS that showed the damage is not kept.
                meta.set_crc_error();
                self.copy_damaged(packet);
            } else {
                self.copy_intact(packet);
            }
        });
        self.tally.on_frame(frame, self.copy.len());
        // A frame without a time takes the one before it, as it does in the analysis.
        meta.time = meta.time.or(self.last_time);
        self.last_time = meta.time;
        if must_keep_length(&meta) {
            self.copy.resize(frame.data.len(), 0);
        }
        Frame { meta, data: &self.copy, comments: &[], file_offset: None }
    }

    /// The time of the latest copy.
    pub(crate) fn last_time(&self) -> Option<Timestamp> {
        self.last_time
    }

    /// Lines that tell the user what was kept of `source` so far, and what was not.
    pub(crate) fn summary(&self, source: &SourceInfo, output_name: &str) -> String {
        self.tally.describe(&self.pseudonyms, source, output_name)
    }

    fn copy_damaged(&mut self, packet: &Packet) {
        self.tally.damaged_frames += 1;
        self.copy_layers(packet, trust::before_damage(trust::sure_layers(packet)), Place::default());
        if let Some(layer) = packet.find(Proto::Radiotap) {
            headers::flag_bad_fcs(&mut self.header_copy(packet, layer, Place::default()));
        }
    }

    fn copy_intact(&mut self, packet: &Packet) {
        let layers = trust::sure_layers(packet);
        self.tally.on_packet(packet, layers);
        self.copy_layers(packet, layers, Place::default());
        // The place of each subframe of an A-MSDU follows from the one before, so doubt about one ends the copy.
        let is_subframe = |layer: &Layer| layer.proto == Proto::Subframe;
        if !layers.iter().any(is_subframe) {
            return;
        }
        for later in packet.later_subframes() {
            let layers = trust::sure_layers(&later);
            if layers.is_empty() {
                break;
            }
            self.copy_layers(&later, layers, Place::default());
        }
    }

    /// Copies the headers of `layers`, which belong to `packet`.
    fn copy_layers(&mut self, packet: &Packet, layers: &[Layer], place: Place) {
        let mut checksums = ArrayVec::<PendingChecksum, MAX_CHECKSUMS>::new();
        let mut ends = place.ends;
        for layer in layers {
            self.tally.on_header(layer.proto);
            ends = Ends::at(packet, layer, ends);
            let checksum = PendingChecksum::of(packet, layer, ends, &mut self.pseudonyms);
            let mut header = self.header_copy(packet, layer, place);
            headers::copy(&mut header, packet, layer);
            // The analysis blames the path for a segment with a wrong checksum, and can only verify a whole one.
            if !layer.quoted && checksum.as_ref().is_some_and(PendingChecksum::is_of_damaged_segment) {
                header.pad_to(layer.wire_len());
            }
            if let Some(checksum) = checksum {
                // One that finds no room stays zero.
                let _ = checksums.try_push(checksum);
            }
        }
        if packet.next == NextLayer::Fragment && layers.len() == packet.own_layers().len() {
            self.copy_start_of_datagram(packet, place);
        }
        // An outer checksum covers the inner ones.
        for checksum in checksums.into_iter().rev() {
            checksum.write(self.copy.get_mut(place.start..).unwrap_or_default());
        }
    }

    /// Copies the headers in the payload of `fragment`, if it is the first. A later one holds only payload.
    fn copy_start_of_datagram(&mut self, fragment: &Packet, place: Place) {
        let Some(ip) = fragment.quoted_ip.or(fragment.ip) else { return };
        let is_first = ip.fragment.is_some_and(|fragment| fragment.offset_bytes == 0);
        if !is_first || place.depth == MAX_FRAGMENT_DEPTH {
            return;
        }
        let datagram = decode_datagram(&ip, fragment.ip_payload(&ip), MAX_DATAGRAM_LEN);
        let start = place.start + ip.payload_start as usize;
        let inner = Place { start, ends: Some(Ends::of(&ip)), depth: place.depth + 1 };
        self.copy_layers(&datagram, trust::sure_layers(&datagram), inner);
    }

    /// The way into the copy for `layer` and what it carries.
    fn header_copy<'a>(&'a mut self, packet: &Packet<'a>, layer: &Layer, place: Place) -> HeaderCopy<'a> {
        let original = packet.bytes(layer.start as usize..layer.end as usize);
        HeaderCopy::new(original, place.start + layer.start as usize, &mut self.copy, &mut self.pseudonyms)
    }
}

/// Whether a frame's copy is filled up with zeros, in place of being cut.
///
/// pcapng can leave out the time only of a whole frame, and Wireshark finds no packet in an NFLOG frame that is cut.
fn must_keep_length(meta: &FrameMeta) -> bool {
    meta.time.is_none() || meta.link == LinkType::NFLOG
}

/// What a copy's file may say of `source`: the link type of its first interface, which a file without frames needs.
pub(crate) fn nameless(source: &SourceInfo) -> SourceInfo {
    let first =
        source.interfaces.first().map(|first| Interface { name: None, link: first.link, snap_len: None });
    SourceInfo { interfaces: first.into_iter().collect(), ..SourceInfo::default() }
}
