//! The fields of a QUIC packet's header.

use data_encoding::HEXLOWER;
use serde::{Deserialize, Serialize};

use super::frame::RESET_TOKEN_LEN;
use super::frame_fields;
use super::packet::{Packet, PacketType, VERSION_2, VERSION_LEN, VERSIONS};
use crate::decode::reader::Reader;
use crate::proto::message::Dissect;
use crate::proto::{AppProtocol, MessageContext, SummaryRole};
use crate::walker::prelude::*;

/// This much of a connection id tells connections apart, and leaves room for what a packet holds.
const SUMMARY_ID_LEN: usize = 4;
const STATELESS_RESET: &str = "Stateless reset";

fields! {
    OTHER {
        QUIC = field("quic", "QUIC", Protocol, "Reliable, encrypted streams over UDP, with TLS 1.3 built in. HTTP/3 runs on it.");
        PACKET_LENGTH = field("quic.packet_length", "Packet length", Dec, "Bytes in this packet; a datagram may hold several.");
        FORM = field("quic.header_form", "Header form", Dec, "Long during the handshake, short after it.").bytes(0..1).mask(0x80).with_names(&[(0, "Short"), (1, "Long")]);
        FIXED = field("quic.fixed_bit", "Fixed bit", Bool, "Tells QUIC from other protocols on the same port.").bytes(0..1).mask(0x40);
        SPIN = field("quic.spin_bit", "Spin bit", Bool, "Flips once a round trip, if both ends take part.").bytes(0..1).mask(0x20);
        TYPE = field("quic.long.packet_type", "Packet type", Dec, "The stage of the handshake, which decides the keys.").bytes(0..1).mask(0x30).with_names(&[(0, "Initial"), (1, "0-RTT"), (2, "Handshake"), (3, "Retry")]);
        TYPE_2 = field("quic.long.packet_type_v2", "Packet type", Dec, "The stage of the handshake in version 2, which renumbers the types.").bytes(0..1).mask(0x30).with_names(&[(0, "Retry"), (1, "Initial"), (2, "0-RTT"), (3, "Handshake")]);
        VERSION = field("quic.version", "Version", Hex(8), "The version of QUIC.").bytes(1..5).with_names(VERSIONS);
        DCID_LENGTH = field("quic.dcil", "Destination id length", Dec, "Bytes in the destination connection id.");
        DCID = field("quic.dcid", "Destination connection id", Bytes, "Names the connection to its receiver, whatever the addresses.");
        SCID_LENGTH = field("quic.scil", "Source id length", Dec, "Bytes in the source connection id.");
        SCID = field("quic.scid", "Source connection id", Bytes, "What the sender wants to be called.");
        TOKEN_LENGTH = field("quic.token_length", "Token length", Dec, "Bytes in the token.");
        TOKEN = field("quic.token", "Token", Bytes, "Given by the server earlier, to prove the client's address.");
        RETRY_TOKEN = field("quic.retry_token", "Retry token", Bytes, "The client must start again with this, to prove its address.");
        RETRY_TAG = field("quic.retry_integrity_tag", "Retry integrity tag", Bytes, "Shows that the Retry's sender saw the client's Initial.");
        SUPPORTED = field("quic.supported_version", "Supported version", Hex(8), "A version that the server speaks.").with_names(VERSIONS);
        LENGTH = field("quic.length", "Length", Dec, "Bytes in the packet number and the payload.");
        NUMBER = field("quic.packet_number", "Packet number", Dec, "Never used twice, even for data that is sent again.");
        PAYLOAD = field("quic.protected_payload", "Protected payload", Bytes, "The packet number and frames, encrypted.");
        KEY_PHASE = field("quic.key_phase", "Key phase", Bool, "Flips each time that the sender changes to new keys.");
        RESET_TOKEN = field("quic.stateless_reset_token", "Stateless reset token", Bytes, "The sender has forgotten the connection, perhaps because it restarted.");
    }
}

/// A part of a QUIC datagram that a frame of the capture shows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum QuicMessage {
    Packet(PacketMessage),
    /// The decrypted payload of the packet before it.
    Frames {
        is_batched: bool,
    },
}

/// What was known of a packet that its own bytes do not say.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct PacketMessage {
    /// The length of the connection id in a short header.
    pub short_id_len: u8,
    /// Known if the packet was decrypted.
    pub number: Option<u64>,
    pub key_phase: Option<bool>,
    pub is_stateless_reset: bool,
    /// It follows another 1-RTT packet in its frame. The summary line then names only frames that differ.
    pub is_batched: bool,
}

impl Dissect for QuicMessage {
    fn protocol(&self) -> AppProtocol {
        AppProtocol::Quic
    }

    fn walk(&self, out: &mut FieldWriter, _: &MessageContext) {
        match *self {
            QuicMessage::Packet(message) => walk_packet(out, message),
            QuicMessage::Frames { .. } => frame_fields::walk(out),
        }
    }

    fn summarize(&self, bytes: &[u8], info: &mut String) -> fmt::Result {
        match *self {
            QuicMessage::Packet(message) if message.is_batched => {}
            QuicMessage::Packet(message) => summarize_packet(bytes, message, info),
            QuicMessage::Frames { .. } => frame_fields::summarize(bytes, info),
        }
        Ok(())
    }

    fn summary_role(&self) -> SummaryRole {
        match self {
            QuicMessage::Packet(_) | QuicMessage::Frames { is_batched: true } => SummaryRole::Message,
            QuicMessage::Frames { is_batched: false } => SummaryRole::Detail,
        }
    }
}

fn add_unless_empty(out: &mut FieldWriter, field: &'static Field, part: Reader) {
    if !part.is_empty() {
        out.read(field, part.range());
    }
}

fn walk_packet(out: &mut FieldWriter, message: PacketMessage) {
    let len = out.data.len();
    if message.is_stateless_reset {
        let mut out = out.read_subtree(&QUIC, 0..len, format_args!("QUIC {STATELESS_RESET}, {len} bytes"));
        return out.read(&RESET_TOKEN, len.saturating_sub(RESET_TOKEN_LEN)..len);
    }
    let Some(packet) = Packet::parse(out.data, message.short_id_len.into()) else { return };
    let mut out = out.read_subtree(&QUIC, 0..len, format_args!("QUIC {}, {len} bytes", packet.kind.name()));
    out.add_hidden(&PACKET_LENGTH, len);
    match packet.kind {
        PacketType::Short => out.read_fixed(&[&FORM, &FIXED, &SPIN]),
        PacketType::VersionNegotiation | PacketType::UnknownVersion => out.read_fixed(&[&FORM, &VERSION]),
        _ if packet.version == VERSION_2 => out.read_fixed(&[&FORM, &FIXED, &TYPE_2, &VERSION]),
        _ => out.read_fixed(&[&FORM, &FIXED, &TYPE, &VERSION]),
    }
    for (length_field, id_field, id) in
        [(&DCID_LENGTH, &DCID, packet.dcid), (&SCID_LENGTH, &SCID, packet.scid)]
    {
        if packet.kind != PacketType::Short {
            out.read(length_field, id.position() - 1..id.position());
        }
        add_unless_empty(&mut out, id_field, id);
    }
    if packet.kind == PacketType::Initial {
        out.add(&TOKEN_LENGTH, packet.scid.range().end..packet.token.position(), packet.token.bytes().len());
    }
    let token_field = if packet.kind == PacketType::Retry { &RETRY_TOKEN } else { &TOKEN };
    add_unless_empty(&mut out, token_field, packet.token);
    if let Some(length) = packet.length {
        out.add(&LENGTH, length.bytes.range(), length.value);
    }
    out.add_derived_if_some(&KEY_PHASE, message.key_phase);
    out.add_derived_if_some(&NUMBER, message.number);
    let mut rest = packet.rest;
    match packet.kind {
        PacketType::VersionNegotiation => {
            while out.read_next(&SUPPORTED, &mut rest, VERSION_LEN).is_some() {}
        }
        PacketType::Retry => add_unless_empty(&mut out, &RETRY_TAG, rest),
        _ => add_unless_empty(&mut out, &PAYLOAD, rest),
    }
}

/// The packet's type, its destination connection id and its number.
fn summarize_packet(bytes: &[u8], message: PacketMessage, info: &mut String) {
    if message.is_stateless_reset {
        return info.push_str(STATELESS_RESET);
    }
    let Some(packet) = Packet::parse(bytes, message.short_id_len.into()) else { return };
    let is_decrypted_short = packet.kind == PacketType::Short && message.number.is_some();
    info.push_str(if is_decrypted_short { "1-RTT" } else { packet.kind.name() });
    if !packet.dcid.is_empty() && !is_decrypted_short {
        info.push_str(" DCID=");
        let id = packet.dcid.bytes();
        HEXLOWER.encode_append(&id[..id.len().min(SUMMARY_ID_LEN)], info);
        if id.len() > SUMMARY_ID_LEN {
            info.push('…');
        }
    }
    if let Some(number) = message.number {
        info.push_str(" PKN=");
        info.push_str(itoa::Buffer::new().format(number));
    }
}
