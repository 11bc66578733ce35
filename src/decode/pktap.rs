//! macOS's PKTAP header, which says for each frame which interface it crossed and which process it belongs to.

use super::header::{DecodedHeader, LayerBytes};
use super::layout::ByteRange;
use super::layout::pktap::{self, v1, v2};
use super::reader::{c_string, little_endian};
use super::{DecodeError, NextLayer, Packet, Proto, link};
use crate::base::process::Process;
use crate::capture::LinkType;

/// The record type which says that a frame follows.
const RECORD_PACKET: u64 = 1;

/// A PKTAP header of either version, and where its fields lie. A field that it lacks has an empty range.
pub(crate) struct Pktap<'a> {
    bytes: &'a [u8],
    min_len: usize,
    flags: u32,
    pub header_len: ByteRange,
    pub record_type: ByteRange,
    pub link_type: ByteRange,
    pub interface_name: ByteRange,
    pub family: ByteRange,
    pub pid: ByteRange,
    pub process_name: ByteRange,
    pub effective_pid: ByteRange,
    pub effective_name: ByteRange,
}

impl<'a> Pktap<'a> {
    /// `None` if `bytes` end before the flags, which tell the version.
    pub(crate) fn new(bytes: &'a [u8]) -> Option<Pktap<'a>> {
        let flags = little_endian(bytes, pktap::FLAGS)? as u32;
        let name = |start: usize, len: usize| if start == 0 { 0..0 } else { start..start + len };
        if flags & pktap::VERSION_2_BIT == 0 {
            return Some(Pktap {
                bytes,
                min_len: v1::MIN_LEN,
                flags,
                header_len: v1::HEADER_LEN,
                record_type: v1::RECORD_TYPE,
                link_type: v1::LINK_TYPE,
                interface_name: name(v1::INTERFACE_NAME_START, pktap::INTERFACE_NAME_LEN),
                family: v1::FAMILY,
                pid: v1::PID,
                process_name: name(v1::PROCESS_NAME_START, pktap::PROCESS_NAME_LEN),
                effective_pid: v1::EFFECTIVE_PID,
                effective_name: name(v1::EFFECTIVE_NAME_START, pktap::PROCESS_NAME_LEN),
            });
        }
        let name_at = |offset: ByteRange, len| name(bytes[offset.start].into(), len);
        Some(Pktap {
            bytes,
            min_len: v2::MIN_LEN,
            flags,
            header_len: v2::HEADER_LEN,
            record_type: 0..0,
            link_type: v2::LINK_TYPE,
            interface_name: name_at(v2::INTERFACE_NAME_OFFSET, pktap::INTERFACE_NAME_LEN),
            family: v2::FAMILY,
            pid: v2::PID,
            process_name: name_at(v2::PROCESS_NAME_OFFSET, pktap::PROCESS_NAME_LEN),
            effective_pid: v2::EFFECTIVE_PID,
            effective_name: name_at(v2::EFFECTIVE_NAME_OFFSET, pktap::PROCESS_NAME_LEN),
        })
    }

    fn number(&self, field: &ByteRange) -> u64 {
        little_endian(self.bytes, field.clone()).unwrap_or(0)
    }

    /// The name in `field`, without the zero bytes after it.
    pub(crate) fn name(&self, field: &ByteRange) -> &'a [u8] {
        c_string(self.bytes, field.clone())
    }

    /// Whether the capturing host sent the frame.
    pub(crate) fn is_outgoing(&self) -> Option<bool> {
        let direction = self.flags & (pktap::INCOMING_BIT | pktap::OUTGOING_BIT);
        (direction != 0).then_some(direction == pktap::OUTGOING_BIT)
    }

    fn has_frame(&self) -> bool {
        self.record_type.is_empty() || self.number(&self.record_type) == RECORD_PACKET
    }
}

/// Whether a frame of a link type that is for private use starts with a PKTAP header.
pub(super) fn is_in(frame: &[u8]) -> bool {
    let Some(header) = Pktap::new(frame) else { return false };
    let len = header.number(&header.header_len) as usize;
    let has_known_link = LinkType::normalised(header.number(&header.link_type) as u16).name().is_some();
    header.has_frame() && has_known_link && (header.min_len..=u8::MAX.into()).contains(&len)
}

pub(super) fn decode(bytes: LayerBytes) -> Result<DecodedHeader, DecodeError> {
    let header = Pktap::new(bytes.captured).ok_or(bytes.too_short_for(pktap::FLAGS.end))?;
    let len = header.number(&header.header_len) as usize;
    if len < header.min_len {
        return Err(DecodeError::Malformed("the header length is too small"));
    }
    bytes.header(len)?;
    let link_type = LinkType::normalised(header.number(&header.link_type) as u16);
    let next = if header.has_frame() {
        link::first_layer(link_type, &bytes.captured[len..])
    } else {
        NextLayer::Payload
    };
    Ok(DecodedHeader::new(len, next))
}

impl<'a> Packet<'a> {
    /// The frame's PKTAP header, if it has one.
    #[inline(always)]
    pub(crate) fn pktap(&self) -> Option<Pktap<'a>> {
        let layer = self.layers.first().filter(|layer| layer.proto == Proto::Pktap)?;
        Pktap::new(self.bytes(layer.header()))
    }

    /// The process that sent or received the packet, if the capture names one.
    #[inline(always)]
    pub(crate) fn process(&self) -> Option<Process> {
        let header = self.pktap()?;
        // The id is -1 or 0 if the kernel found no socket for the packet.
        let pid = header.number(&header.pid) as i32;
        let name = String::from_utf8_lossy(header.name(&header.process_name));
        (pid > 0).then(|| Process { pid: pid as u32, name: name.into_owned(), container: None })
    }
}
