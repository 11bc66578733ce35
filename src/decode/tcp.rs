//! The TCP header and its options (RFC 9293).
//!
//! Read here and not with etherparse, which drops a header whose options were cut and stops at the first
//! option that it does not know.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::reader::{be16, be32};
use super::{Fault, Next, Packet, Rest, Step, Transport};

pub const FIXED_LEN: usize = 20;

/// A sequence number. It wraps, so two of them have a distance but no order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seq(pub u32);

impl Seq {
    /// How far this is ahead of `other`, the shorter way round.
    pub fn since(self, other: Seq) -> i64 {
        i64::from(self.0.wrapping_sub(other.0) as i32)
    }

    pub fn plus(self, bytes: i64) -> Seq {
        Seq(self.0.wrapping_add(bytes as u32))
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
    pub struct Flags: u16 {
        const FIN = 0x001;
        const SYN = 0x002;
        const RST = 0x004;
        const PSH = 0x008;
        const ACK = 0x010;
        const URG = 0x020;
        const ECE = 0x040;
        const CWR = 0x080;
        const AE = 0x100;
    }
}

impl std::fmt::Display for Flags {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        for (index, (name, _)) in self.iter_names().enumerate() {
            f.write_str(if index == 0 { "" } else { ", " })?;
            f.write_str(name)?;
        }
        Ok(())
    }
}

pub mod kind {
    pub const END: u8 = 0;
    pub const NOP: u8 = 1;
    pub const MSS: u8 = 2;
    pub const WINDOW_SCALE: u8 = 3;
    pub const SACK_PERMITTED: u8 = 4;
    pub const SACK: u8 = 5;
    pub const TIMESTAMPS: u8 = 8;
}

/// One option of a TCP or IPv4 header; the two share a format.
pub struct RawOption<'a> {
    pub kind: u8,
    /// Where the option lies among the options, kind and length included.
    pub range: Range<usize>,
    pub data: &'a [u8],
}

/// Walks options up to the first that is cut or has an impossible length.
#[inline]
pub fn walk_options(bytes: &[u8]) -> impl Iterator<Item = RawOption<'_>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let (start, kind) = (at, *bytes.get(at)?);
        let (len, data) = match kind {
            kind::END => (bytes.len() - at, &[][..]),
            kind::NOP => (1, &[][..]),
            _ => {
                let len = usize::from(*bytes.get(at + 1)?);
                (len, bytes.get(at + 2..at + len)?)
            }
        };
        at += len;
        Some(RawOption { kind, range: start..at, data })
    })
}

/// The timestamp option (RFC 7323).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timestamps {
    pub value: u32,
    pub echo: u32,
}

/// The options that analysis needs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options<'a> {
    pub mss: Option<u16>,
    pub window_shift: Option<u8>,
    pub sack_permitted: bool,
    pub timestamps: Option<Timestamps>,
    /// Stacks differ in the order of their options.
    pub ends_with_window_scale: bool,
    sack: &'a [u8],
    /// A snap length hid some, so an absent option proves nothing.
    pub cut: bool,
}

impl<'a> Options<'a> {
    #[inline]
    fn parse(bytes: &'a [u8], cut: bool) -> Self {
        let mut options = Options { cut, ..Options::default() };
        // What nearly every segment after the handshake has.
        match *bytes {
            [] => return options,
            [kind::NOP, kind::NOP, kind::TIMESTAMPS, 10, a, b, c, d, e, f, g, h] => {
                let [value, echo] = [[a, b, c, d], [e, f, g, h]].map(u32::from_be_bytes);
                return Options { timestamps: Some(Timestamps { value, echo }), ..options };
            }
            _ => {}
        }
        let mut read = 0;
        for RawOption { kind, data, range } in walk_options(bytes) {
            read = range.end;
            options.ends_with_window_scale = kind == kind::WINDOW_SCALE && !cut;
            match (kind, data.len()) {
                (kind::MSS, 2) => options.mss = be16(data, 0),
                (kind::WINDOW_SCALE, 1) => options.window_shift = Some(data[0].min(14)),
                (kind::SACK_PERMITTED, 0) => options.sack_permitted = true,
                (kind::SACK, _) => options.sack = data,
                (kind::TIMESTAMPS, 8) => {
                    options.timestamps =
                        be32(data, 0).zip(be32(data, 4)).map(|(value, echo)| Timestamps { value, echo });
                }
                _ => {}
            }
        }
        // The first blocks of a cut SACK are the newest, and as good as ever.
        if let (true, Some([kind::SACK, _, blocks @ ..])) = (cut, bytes.get(read..)) {
            options.sack = blocks;
        }
        options
    }

    #[inline]
    pub fn has_sack(&self) -> bool {
        self.sack.len() >= 8
    }

    /// Left and right edges, newest block first (RFC 2018).
    pub fn sack_blocks(&self) -> impl Iterator<Item = (Seq, Seq)> + use<'a> {
        self.sack.chunks_exact(8).filter_map(|block| Some((Seq(be32(block, 0)?), Seq(be32(block, 4)?))))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Tcp<'a> {
    pub src_port: u16,
    pub dst_port: u16,
    pub seq: Seq,
    pub ack: Seq,
    pub flags: Flags,
    /// As sent, before scaling.
    pub window: u16,
    pub header_len: u8,
    pub options: Options<'a>,
    /// The captured part of the `payload_len` bytes that were sent.
    pub payload: &'a [u8],
    pub payload_len: u32,
}

impl<'a> Tcp<'a> {
    /// Without what it borrows from its frame: its payload and its SACK blocks.
    pub fn header(&self) -> Tcp<'static> {
        let Options { mss, window_shift, sack_permitted, timestamps, ends_with_window_scale, cut, .. } =
            self.options;
        let options =
            Options { mss, window_shift, sack_permitted, timestamps, ends_with_window_scale, cut, sack: &[] };
        let Tcp { src_port, dst_port, seq, ack, flags, window, header_len, payload_len, .. } = *self;
        Tcp { src_port, dst_port, seq, ack, flags, window, header_len, payload_len, options, payload: &[] }
    }

    /// `captured` starts at the header of a segment that was `wire_len` bytes long.
    #[inline(always)]
    pub fn parse(captured: &'a [u8], wire_len: usize) -> Result<Tcp<'a>, Fault> {
        let rest = Rest { captured, wire_len };
        let fixed = rest.fixed::<FIXED_LEN>()?;
        let half = |at: usize| u16::from_be_bytes([fixed[at], fixed[at + 1]]);
        let word = |at: usize| u32::from(half(at)) << 16 | u32::from(half(at + 2));
        let header_len = usize::from(fixed[12] >> 4) * 4;
        if header_len < FIXED_LEN || header_len > wire_len {
            return Err(Fault::Malformed("the TCP header length is impossible"));
        }
        Ok(Tcp {
            src_port: half(0),
            dst_port: half(2),
            seq: Seq(word(4)),
            ack: Seq(word(8)),
            flags: Flags::from_bits_truncate(half(12)),
            window: half(14),
            header_len: header_len as u8,
            options: Options::parse(rest.payload(FIXED_LEN, header_len), captured.len() < header_len),
            payload: rest.payload(header_len, wire_len),
            payload_len: (wire_len - header_len) as u32,
        })
    }

    pub fn has(&self, flags: Flags) -> bool {
        self.flags.intersects(flags)
    }

    /// The block by which the receiver reports data that reached it twice (RFC 2883 section 4).
    pub fn duplicate_sack(&self) -> Option<(Seq, Seq)> {
        let mut blocks = self.options.sack_blocks();
        let (left, right) = blocks.next()?;
        let inside_second =
            blocks.next().is_some_and(|(from, to)| left.since(from) >= 0 && right.since(to) <= 0);
        (left.since(self.ack) < 0 || inside_second).then_some((left, right))
    }
}

#[inline(always)]
pub(super) fn step<'a>(rest: Rest<'a>, packet: &mut Packet<'a>) -> Result<Step, Fault> {
    let tcp = match Tcp::parse(rest.captured, rest.wire_len) {
        // An ICMP error need quote only eight bytes.
        Err(_) if packet.quoting => return Ok(Step::new(rest.captured.len(), Next::Nothing)),
        other => other?,
    };
    packet.set_transport(Transport::Tcp(tcp));
    Ok(Step::new(tcp.header_len.into(), Next::Payload))
}
