//! The header of a packet, which can be read without keys (RFC 9000 section 17).

use crate::decode::names::ValueNames;
use crate::decode::reader::{Reader, be16, be32};
use crate::flow::MAX_CONNECTION_ID_LEN;

/// The version that marks a Version Negotiation packet.
const NO_VERSION: u32 = 0;
const VERSION_1: u32 = 1;
pub(crate) const VERSION_2: u32 = 0x6b33_43cf;
/// The last draft before version 1, which was widely deployed.
pub(crate) const DRAFT_29: u32 = 0xff00_001d;
pub(crate) const VERSIONS: ValueNames =
    &[(0, "Version negotiation"), (1, "1"), (0x6b33_43cf, "2"), (0xff00_001d, "draft 29")];

/// The bit of the first byte that marks a long header.
const LONG_HEADER: u8 = 0x80;
/// The two bits of a long header's first byte that give the packet's type.
const TYPE_BITS: u8 = 0x30;
/// The bit that tells QUIC from other protocols on its port.
const FIXED_BIT: u8 = 0x40;
/// The shortest packet: a first byte, and enough after it for header protection's sample (RFC 9001 section 5.4.2).
pub(super) const MIN_PACKET_LEN: usize = 21;
pub(super) const SPIN_BIT: u8 = 0x20;
const VERSION_AT: usize = 1;
pub(crate) const VERSION_LEN: usize = 4;
const RETRY_TAG_LEN: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PacketType {
    Initial,
    ZeroRtt,
    Handshake,
    Retry,
    VersionNegotiation,
    /// A long header of a version that wirelab does not know.
    UnknownVersion,
    /// A 1-RTT packet, which has a short header.
    Short,
}

impl PacketType {
    /// The type of a long-header packet. Version 2 numbers the types differently (RFC 9369 section 3.2).
    fn of_long_header(first_byte: u8, version: u32) -> PacketType {
        use PacketType::*;
        let number = usize::from((first_byte & TYPE_BITS) >> TYPE_BITS.trailing_zeros());
        match version {
            NO_VERSION => VersionNegotiation,
            VERSION_1 | DRAFT_29 => [Initial, ZeroRtt, Handshake, Retry][number],
            VERSION_2 => [Retry, Initial, ZeroRtt, Handshake][number],
            _ => UnknownVersion,
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            PacketType::Initial => "Initial",
            PacketType::ZeroRtt => "0-RTT",
            PacketType::Handshake => "Handshake",
            PacketType::Retry => "Retry",
            PacketType::VersionNegotiation => "Version Negotiation",
            PacketType::UnknownVersion => "Unknown version",
            PacketType::Short => "Protected payload",
        }
    }
}

/// Reads a variable-length integer, whose top two bits say whether it takes 1, 2, 4 or 8 bytes (RFC 9000 section 16).
pub(crate) fn read_varint(reader: &mut Reader) -> Option<u64> {
    let width = 1 << (reader.bytes().first()? >> 6);
    let value_bits = 8 * width - 2;
    Some(reader.uint(width)? & ((1 << value_bits) - 1))
}

/// Reads bytes that follow their length as a variable-length integer.
pub(crate) fn read_sized<'a>(reader: &mut Reader<'a>) -> Option<Reader<'a>> {
    let len = read_varint(reader)?;
    reader.take(len.try_into().ok()?)
}

fn is_known_version(version: u32) -> bool {
    matches!(version, VERSION_1 | VERSION_2 | DRAFT_29)
}

/// Whether a datagram shows that its flow is QUIC. Only a long header can, by naming a known version.
#[inline]
pub(crate) fn could_start(bytes: &[u8]) -> bool {
    let Some(version) = be32(bytes, VERSION_AT) else { return false };
    if bytes[0] & LONG_HEADER == 0 || !(version == NO_VERSION || is_known_version(version)) {
        return false;
    }
    let Some(packet) = Packet::parse(bytes, 0) else { return false };
    if version != NO_VERSION {
        return true;
    }
    // Four zero bytes are common, so a Version Negotiation packet must also offer a known version.
    let (offered, leftover) = packet.rest.bytes().as_chunks::<VERSION_LEN>();
    let offers_known = offered.iter().any(|&version| is_known_version(u32::from_be_bytes(version)));
    offers_known && leftover.is_empty() && !packet.dcid.is_empty()
}

/// Whether a datagram that was `wire_len` bytes long could be a 1-RTT packet.
#[inline]
pub(crate) fn could_be_short(bytes: &[u8], wire_len: usize) -> bool {
    // TURN's ChannelData starts with the same two bits, and states its length (RFC 8656 section 12.4).
    const CHANNEL_HEADER_LEN: usize = 4;
    let Some(stated_len) = be16(bytes, 2) else { return false };
    let is_channel_data =
        wire_len.abs_diff(CHANNEL_HEADER_LEN + usize::from(stated_len)) < CHANNEL_HEADER_LEN;
    bytes[0] & (LONG_HEADER | FIXED_BIT) == FIXED_BIT && wire_len >= MIN_PACKET_LEN && !is_channel_data
}

/// A long header's Length field.
#[derive(Clone, Copy)]
pub(crate) struct LengthField<'a> {
    pub bytes: Reader<'a>,
    pub value: u64,
}

/// One packet. Parts that its type lacks are empty.
#[derive(Clone, Copy)]
pub(crate) struct Packet<'a> {
    pub kind: PacketType,
    pub version: u32,
    /// The destination connection id.
    pub dcid: Reader<'a>,
    /// The source connection id.
    pub scid: Reader<'a>,
    pub token: Reader<'a>,
    /// The stated length of `rest`. A packet without one runs to the end of its datagram.
    pub length: Option<LengthField<'a>>,
    /// The packet number and payload, a Retry's tag, or the versions on offer.
    pub rest: Reader<'a>,
}

impl<'a> Packet<'a> {
    /// The first packet in `bytes`. A short header does not say how long its connection id is, so the caller must.
    pub(crate) fn parse(bytes: &'a [u8], short_id_len: usize) -> Option<Packet<'a>> {
        let mut reader = Reader::new(bytes);
        let empty = reader.take_up_to(0);
        let first_byte = reader.u8()?;
        if first_byte & LONG_HEADER == 0 {
            let dcid = reader.take(short_id_len)?;
            let kind = PacketType::Short;
            return Some(Packet {
                kind,
                version: NO_VERSION,
                dcid,
                scid: empty,
                token: empty,
                length: None,
                rest: reader,
            });
        }

        let version = reader.u32()?;
        let dcid = reader.length_prefixed(1)?;
        let scid = reader.length_prefixed(1)?;
        if dcid.bytes().len() > MAX_CONNECTION_ID_LEN || scid.bytes().len() > MAX_CONNECTION_ID_LEN {
            return None;
        }
        let kind = PacketType::of_long_header(first_byte, version);
        let token = match kind {
            PacketType::Initial => read_sized(&mut reader)?,
            PacketType::Retry => reader.take(reader.bytes().len().checked_sub(RETRY_TAG_LEN)?)?,
            _ => empty,
        };
        let mut length = None;
        if matches!(kind, PacketType::Initial | PacketType::ZeroRtt | PacketType::Handshake) {
            let length_at = reader.position();
            let value = read_varint(&mut reader)?;
            length = Some(LengthField { bytes: Reader::within(bytes, length_at..reader.position()), value });
            reader = reader.take_up_to(value.try_into().ok()?);
        }
        Some(Packet { kind, version, dcid, scid, token, length, rest: reader })
    }

    /// The whole packet, as far as it was captured.
    pub(crate) fn bytes(&self) -> &'a [u8] {
        &self.rest.whole()[..self.rest.range().end]
    }

    /// The spin bit of a short header.
    pub(crate) fn spin_bit(&self) -> bool {
        self.bytes()[0] & SPIN_BIT != 0
    }

    /// Whether it has fewer bytes than its header states.
    pub(crate) fn is_cut(&self) -> bool {
        self.length.is_some_and(|length| length.value > self.rest.bytes().len() as u64)
    }
}
