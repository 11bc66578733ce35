//! The packets of an RTCP datagram (RFC 3550 section 6), and the counts in its reports.

use std::ops::Range;

use super::packet::{RTCP_TYPES, VERSION, WORD};
use crate::decode::reader::{be16, be32};

pub(super) const SENDER_REPORT: u8 = 200;
pub(super) const RECEIVER_REPORT: u8 = 201;
pub(super) const SOURCE_DESCRIPTION: u8 = 202;
pub(super) const GOODBYE: u8 = 203;
/// The common header and the sender's SSRC, which is also all that SRTCP leaves in the clear.
pub(super) const HEADER_LEN: usize = 8;
const SENDER_INFO_LEN: usize = 20;
pub(super) const BLOCK_LEN: usize = 24;
const COUNT_BITS: u8 = 0x1f;

/// One packet of a datagram.
#[derive(Clone, Debug)]
pub(super) struct Packet<'a> {
    pub kind: u8,
    /// How many report blocks or sources it lists.
    pub count: usize,
    /// Where it lies in the datagram.
    pub range: Range<usize>,
    /// As much of it as was captured.
    pub bytes: &'a [u8],
}

impl<'a> Packet<'a> {
    fn at(datagram: &'a [u8], start: usize) -> Option<Packet<'a>> {
        let rest = datagram.get(start..)?;
        let &[first, kind] = rest.first_chunk()?;
        if first >> 6 != VERSION || !RTCP_TYPES.contains(&kind) {
            return None;
        }
        let len = WORD + WORD * usize::from(be16(rest, 2)?);
        let count = usize::from(first & COUNT_BITS);
        let packet = Packet { kind, count, range: start..start + len, bytes: &rest[..len.min(rest.len())] };
        let has_room = packet.blocks_start().is_none_or(|blocks| blocks + count * BLOCK_LEN <= len);
        has_room.then_some(packet)
    }

    /// Where its report blocks start, if it is a report.
    pub(super) fn blocks_start(&self) -> Option<usize> {
        match self.kind {
            SENDER_REPORT => Some(HEADER_LEN + SENDER_INFO_LEN),
            RECEIVER_REPORT => Some(HEADER_LEN),
            _ => None,
        }
    }

    pub(super) fn sender(&self) -> Option<u32> {
        be32(self.bytes, 4)
    }

    /// The seconds of a sender report's NTP timestamp.
    pub(super) fn wall_clock(&self) -> Option<u32> {
        be32(self.bytes, 8).filter(|_| self.kind == SENDER_REPORT)
    }

    /// How many RTP packets the sender of a sender report has sent.
    pub(super) fn packets_sent(&self) -> Option<u32> {
        be32(self.bytes, 20).filter(|_| self.kind == SENDER_REPORT)
    }

    pub(super) fn blocks(&self) -> impl Iterator<Item = Block> + use<'a> {
        let area = self.blocks_start().and_then(|start| self.bytes.get(start..)).unwrap_or_default();
        area.chunks_exact(BLOCK_LEN).take(self.count).filter_map(Block::parse)
    }
}

/// What a receiver says of one source.
#[derive(Clone, Copy, Debug)]
pub(super) struct Block {
    pub ssrc: u32,
    /// The packets that it lacks in all. Duplicates can make that negative.
    pub lost: i32,
    /// The highest sequence number that it has.
    pub highest: u16,
}

impl Block {
    fn parse(bytes: &[u8]) -> Option<Block> {
        // The count is the low 24 bits, with a sign.
        let lost = (be32(bytes, 4)? << 8) as i32 >> 8;
        Some(Block { ssrc: be32(bytes, 0)?, lost, highest: be16(bytes, 10)? })
    }
}

/// The packets of a datagram, as far as they are well formed.
pub(super) fn packets(datagram: &[u8]) -> impl Iterator<Item = Packet<'_>> {
    std::iter::successors(Packet::at(datagram, 0), |packet| Packet::at(datagram, packet.range.end))
}

/// The report with which a datagram of RTCP or SRTCP starts, if it has one that fits.
pub(super) fn first_report(datagram: &[u8], wire_len: usize) -> Option<Packet<'_>> {
    Packet::at(datagram, 0).filter(|packet| packet.blocks_start().is_some() && packet.range.end <= wire_len)
}

/// Whether the packets fill the datagram exactly (RFC 3550 appendix A.2). Those of SRTCP do not, and are encrypted.
pub(super) fn is_plain(datagram: &[u8], wire_len: usize) -> bool {
    packets(datagram).last().is_some_and(|packet| packet.range.end == wire_len)
}
