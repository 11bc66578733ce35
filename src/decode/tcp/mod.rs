//! The TCP header (RFC 9293).
//!
//! It is read here and not with etherparse, which drops a header whose options were cut and stops at the first
//! option that it does not know.

mod options;

use std::fmt;

use serde::{Deserialize, Serialize};

pub(crate) use self::options::{MAX_WINDOW_SHIFT, Options, RawOption, Timestamps, option_kind, raw_options};
use super::header::{DecodedHeader, LayerBytes};
pub(crate) use super::layout::tcp::FIXED_LEN;
use super::layout::{ports, tcp as layout};
use super::{DecodeError, NextLayer, Packet, Transport};

/// A sequence number. It wraps, so two of them have a distance but no order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Seq(pub u32);

impl Seq {
    /// How many bytes this is ahead of `other`, the shorter way round. It is negative if this is behind.
    pub(crate) fn since(self, other: Seq) -> i64 {
        i64::from(self.0.wrapping_sub(other.0) as i32)
    }

    /// The sequence number `bytes` further on, or further back if `bytes` is negative.
    pub(crate) fn plus(self, bytes: i64) -> Seq {
        Seq(self.0.wrapping_add(bytes as u32))
    }
}

bitflags::bitflags! {
    /// The control bits of a TCP header.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
    pub(crate) struct Flags: u16 {
        const FIN = 0x001;
        const SYN = 0x002;
        const RST = 0x004;
        const PSH = 0x008;
        const ACK = 0x010;
        const URG = 0x020;
        const ECE = 0x040;
        const CWR = 0x080;
        /// Accurate ECN.
        const AE = 0x100;
    }
}

/// Such as "SYN, ACK".
impl fmt::Display for Flags {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut separator = "";
        for (name, _) in self.iter_names() {
            f.write_str(separator)?;
            f.write_str(name)?;
            separator = ", ";
        }
        Ok(())
    }
}

/// A TCP segment.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tcp<'a> {
    pub src_port: u16,
    pub dst_port: u16,
    pub seq: Seq,
    pub ack: Seq,
    pub flags: Flags,
    /// The receive window as sent, before scaling.
    pub window: u16,
    /// The header's length in bytes, options included.
    pub header_len: u8,
    pub options: Options<'a>,
    /// The captured part of the payload.
    pub payload: &'a [u8],
    /// The payload's length on the wire.
    pub payload_len: u32,
}

impl<'a> Tcp<'a> {
    /// Parses a segment of `wire_len` bytes, header included, of which `captured` is the start.
    #[inline(always)]
    pub(crate) fn parse(captured: &'a [u8], wire_len: usize) -> Result<Tcp<'a>, DecodeError> {
        let bytes = LayerBytes { captured, wire_len };
        let header = bytes.fixed_header::<FIXED_LEN>()?;
        let header_words = header.u8(layout::DATA_OFFSET) >> 4;
        let header_len = usize::from(header_words) * 4;
        if header_len < FIXED_LEN || header_len > wire_len {
            return Err(DecodeError::Malformed("the TCP header length is impossible"));
        }
        let is_truncated = captured.len() < header_len;
        Ok(Tcp {
            src_port: header.u16(ports::SRC),
            dst_port: header.u16(ports::DST),
            seq: Seq(header.u32(layout::SEQ)),
            ack: Seq(header.u32(layout::ACK)),
            flags: Flags::from_bits_truncate(header.u16(layout::FLAGS)),
            window: header.u16(layout::WINDOW),
            header_len: header_len as u8,
            options: Options::parse(bytes.captured_part(FIXED_LEN..header_len), is_truncated),
            payload: bytes.captured_part(header_len..wire_len),
            payload_len: (wire_len - header_len) as u32,
        })
    }

    /// Whether any of `flags` is set.
    pub(crate) fn has(&self, flags: Flags) -> bool {
        self.flags.intersects(flags)
    }

    /// The left and right edges of the D-SACK block, by which the receiver reports data that reached it twice.
    ///
    /// The first block is one if it starts below the cumulative ACK or lies within the second (RFC 2883 section 4).
    pub(crate) fn dsack_block(&self) -> Option<(Seq, Seq)> {
        let mut blocks = self.options.sack_blocks();
        let (left, right) = blocks.next()?;
        let is_below_ack = left.since(self.ack) < 0;
        let is_within_second = blocks.next().is_some_and(|(second_left, second_right)| {
            left.since(second_left) >= 0 && right.since(second_right) <= 0
        });
        (is_below_ack || is_within_second).then_some((left, right))
    }
}

#[inline(always)]
pub(super) fn decode<'a>(
    bytes: LayerBytes<'a>,
    packet: &mut Packet<'a>,
) -> Result<DecodedHeader, DecodeError> {
    match Tcp::parse(bytes.captured, bytes.wire_len) {
        Ok(tcp) => {
            packet.set_transport(Transport::Tcp(tcp));
            Ok(DecodedHeader::new(tcp.header_len.into(), NextLayer::Payload))
        }
        // An ICMP error need quote only eight bytes of the segment.
        Err(_) if packet.is_in_quotation => Ok(DecodedHeader::new(bytes.captured.len(), NextLayer::Nothing)),
        Err(error) => Err(error),
    }
}
