//! SSH (RFC 4253): each side's banner, and the key exchange up to the point where encryption starts.
//!
//! No request or answer can be read, so the connection's turns are judged as those of any unread protocol are.

use serde::{Deserialize, Serialize};

use super::message::Dissect;
use super::message_buffer::MessageBuffer;
use super::parser::{Next, Parsed, Reading, StreamContext, StreamParser, StreamProbe};
use super::protocol::ProtocolDescription;
use super::{AppProtocol, MessageContext};
use crate::base::text::bytes;
use crate::decode::names::{ValueNames, name_of};
use crate::decode::reader::{Reader, be32};
use crate::flow::stream::Chunk;
use crate::flow::{Pair, Side};
use crate::walker::prelude::*;

pub(super) const PROTOCOL: ProtocolDescription = ProtocolDescription {
    field_prefixes: &["ssh"],
    fields: &[FIELDS],
    probe_stream: Some(probe),
    ..ProtocolDescription::named("SSH")
};

const BANNER_START: &[u8] = b"SSH-";
/// The banners of version 2. A server that says 1.99 speaks both versions (RFC 4253 section 5.1).
const VERSION_2_BANNERS: [&[u8]; 2] = [b"SSH-2.0-", b"SSH-1.99-"];
const VERSION_1_BANNERS: [&[u8]; 2] = [b"SSH-1.5-", b"SSH-1.3-"];
/// The most text that is searched for a banner. A banner has at most 255 bytes, and a notice before it a few lines.
const MAX_TEXT_BYTES: u64 = 8192;
/// The largest packet that every implementation must take (RFC 4253 section 6.1).
const MAX_PACKET_BYTES: u64 = 35_000;
/// A packet starts with its length, which does not count these bytes.
const LENGTH_LEN: usize = 4;
/// The length of the padding comes between that and the message's code.
const CODE_AT: usize = LENGTH_LEN + 1;
/// The random bytes at the start of a Key Exchange Init.
const COOKIE_LEN: usize = 16;

const KEY_EXCHANGE_INIT: u8 = 20;
/// After this message, all that its sender sends is encrypted.
const NEW_KEYS: u8 = 21;

/// Each method of key exchange has its own names for 30 and 31, and in all of them the first asks and the second replies.
#[rustfmt::skip]
const MESSAGE_CODES: ValueNames = &[
    (1, "Disconnect"), (2, "Ignore"), (3, "Unimplemented"), (4, "Debug"), (20, "Key Exchange Init"), (21, "New Keys"),
    (30, "Key Exchange Request"), (31, "Key Exchange Reply"), (32, "Group Exchange Init"), (33, "Group Exchange Reply"),
    (34, "Group Exchange Request"),
];

fields! {
    PACKET_HEADER {
        PACKET_LENGTH = field("ssh.packet_length", "Packet length", Dec, "Bytes in the packet after this field.").bytes(0..LENGTH_LEN);
        PADDING_LENGTH = field("ssh.padding_length", "Padding length", Dec, "Bytes at the packet's end that only round up its size.").bytes(LENGTH_LEN..CODE_AT);
        MESSAGE_CODE = field("ssh.message_code", "Message", Dec, "The step of the key exchange.").bytes(CODE_AT..CODE_AT + 1).with_names(MESSAGE_CODES);
    }
    OFFERS {
        KEY_EXCHANGES = field("ssh.kex_algorithms", "Key exchanges", Text, "The ways of agreeing on keys that the sender can use, favourite first.");
        HOST_KEYS = field("ssh.server_host_key_algorithms", "Host keys", Text, "The kinds of key with which the server may prove who it is.");
        CLIENT_CIPHERS = field("ssh.encryption_algorithms_client_to_server", "Client's ciphers", Text, "The ciphers offered for what the client sends.");
        SERVER_CIPHERS = field("ssh.encryption_algorithms_server_to_client", "Server's ciphers", Text, "The ciphers offered for what the server sends.");
        CLIENT_MACS = field("ssh.mac_algorithms_client_to_server", "Client's MACs", Text, "The integrity checks offered for what the client sends.");
        SERVER_MACS = field("ssh.mac_algorithms_server_to_client", "Server's MACs", Text, "The integrity checks offered for what the server sends.");
    }
    OTHER {
        SSH = field("ssh", "SSH", Protocol, "Logs in to another host, and encrypts all but its first few messages.");
        BANNER = field("ssh.protocol", "Protocol", Text, "The sender's version of SSH, and then its program.");
        ENCRYPTED = field("ssh.encrypted_packet", "Encrypted data", Bytes, "Packets that only the two ends can read. Their sizes and times stay visible.");
    }
}

fn starts_with_any(line: &[u8], starts: [&[u8]; 2]) -> bool {
    starts.iter().any(|start| line.starts_with(start))
}

fn is_banner(line: &[u8]) -> bool {
    line.starts_with(BANNER_START)
        && (starts_with_any(line, VERSION_2_BANNERS) || starts_with_any(line, VERSION_1_BANNERS))
}

/// Looks for a banner at the start of any segment or, in a connection's first, after lines of text (RFC 4253 section 4.2).
fn probe(probe: &StreamProbe) -> Option<Box<dyn StreamParser>> {
    let has_banner = if probe.is_stream_start && probe.tls_depth == 0 {
        let is_text = |byte: &&u8| !byte.is_ascii_control() || byte.is_ascii_whitespace();
        let text_len = probe.bytes.iter().take(MAX_TEXT_BYTES as usize).take_while(is_text).count();
        probe.bytes[..text_len].split(|&byte| byte == b'\n').any(is_banner)
    } else {
        is_banner(probe.bytes)
    };
    if has_banner {
        return Some(Box::new(SshParser::default()));
    }
    // A declared connection that was joined late is past its key exchange.
    let joined_late = SshParser { stages: Pair([Stage::Encrypted; 2]), ..SshParser::default() };
    if probe.is_declared() && probe.tcp_client.is_none() { Some(Box::new(joined_late)) } else { None }
}

/// How far one side has come.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Stage {
    /// It has sent nothing that this parser has seen.
    #[default]
    Silent,
    /// It has sent this many bytes in lines that were no banner.
    Lines(u64),
    KeyExchange,
    /// The rest is encrypted, or the capture has missed where it starts to be.
    Encrypted,
    /// It sent no banner, so the rest may be anything.
    Foreign,
}

#[derive(Clone, Default)]
struct SshParser {
    stages: Pair<Stage>,
    /// The line or the packet that each side has under way.
    buffers: Pair<MessageBuffer>,
}

impl StreamParser for SshParser {
    fn on_data(
        &mut self,
        from: Side,
        chunk: &mut Chunk,
        cx: &mut StreamContext,
        parsed: &mut Parsed,
    ) -> Next {
        // A client of another protocol has come to the wrong port. Its own parser can say so.
        let is_client = cx.tcp.handshake().client() == Some(from);
        let may_be_banner = chunk.bytes.iter().zip(BANNER_START).all(|(byte, expected)| byte == expected);
        if is_client
            && !may_be_banner
            && self.stages[from] == Stage::Silent
            && self.stages[!from] != Stage::Silent
        {
            return Next::Tunnel;
        }
        parsed.protocol = Some(AppProtocol::Ssh);
        while chunk.wire_len() > 0 {
            self.stages[from] = match self.stages[from] {
                Stage::Silent => Stage::Lines(0),
                Stage::Lines(earlier_bytes) => read_line(&mut self.buffers[from], earlier_bytes, chunk, cx),
                Stage::KeyExchange => read_packet(&mut self.buffers[from], chunk, cx),
                Stage::Encrypted => {
                    show_encrypted(chunk, cx);
                    break;
                }
                Stage::Foreign => break,
            };
        }
        Next::Continue
    }

    fn buffered_bytes(&self) -> usize {
        self.buffers.0.iter().map(|buffer| buffer.bytes.len()).sum()
    }

    fn reading(&self) -> Reading {
        Reading::Nothing
    }
}

/// Consumes `chunk` up to the end of a line, which follows `earlier_bytes` of others.
fn read_line(
    buffer: &mut MessageBuffer,
    earlier_bytes: u64,
    chunk: &mut Chunk,
    cx: &mut StreamContext,
) -> Stage {
    let end = memchr::memchr(b'\n', chunk.bytes);
    buffer.append(chunk, end.map_or(chunk.wire_len(), |end| end as u64 + 1));
    let text_bytes = earlier_bytes + buffer.wire_len;
    if end.is_none() && !buffer.is_cut() && text_bytes <= MAX_TEXT_BYTES {
        return Stage::Lines(earlier_bytes);
    }
    let line = std::mem::take(buffer);
    if !is_banner(&line.bytes) {
        return if line.is_cut() || text_bytes > MAX_TEXT_BYTES {
            Stage::Foreign
        } else {
            Stage::Lines(text_bytes)
        };
    }
    cx.events.add_message(SshMessage::Banner, &line);
    if starts_with_any(&line.bytes, VERSION_2_BANNERS) { Stage::KeyExchange } else { Stage::Encrypted }
}

/// Consumes `chunk` up to the end of a packet's length, or else of the packet.
fn read_packet(buffer: &mut MessageBuffer, chunk: &mut Chunk, cx: &mut StreamContext) -> Stage {
    if !buffer.fill_to(chunk, LENGTH_LEN as u64) {
        return Stage::KeyExchange;
    }
    let len = be32(&buffer.bytes, 0).map(|len| LENGTH_LEN as u64 + u64::from(len));
    if let Some(len @ ..=MAX_PACKET_BYTES) = len
        && !buffer.fill_to(chunk, len)
    {
        return Stage::KeyExchange;
    }
    let packet = std::mem::take(buffer);
    let Some(&code) = packet.bytes.get(CODE_AT) else { return Stage::Encrypted };
    cx.events.add_message(SshMessage::Packet, &packet);
    if code == NEW_KEYS { Stage::Encrypted } else { Stage::KeyExchange }
}

/// Shows `chunk` on the current frame, if that is the one that carried it.
#[inline]
fn show_encrypted(chunk: &Chunk, cx: &mut StreamContext) {
    if let Some(source) = chunk.source
        && cx.events.frame == Some(source.at.frame)
    {
        let range = source.payload_offset..source.payload_offset + chunk.bytes.len();
        cx.events.add_in_payload(SshMessage::Encrypted { wire_len: chunk.wire_len() }, range);
    }
}

/// A part of an SSH connection that a frame shows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum SshMessage {
    /// The line that names the sender's version and program.
    Banner,
    /// A packet in the clear.
    Packet,
    /// One segment's share of the encrypted packets, whose own lengths are encrypted too.
    Encrypted { wire_len: u64 },
}

impl Dissect for SshMessage {
    fn protocol(&self) -> AppProtocol {
        AppProtocol::Ssh
    }

    fn walk(&self, out: &mut FieldWriter, _: &MessageContext) {
        let message = out.data;
        let name = match self {
            SshMessage::Banner => "Banner",
            SshMessage::Packet => packet_name(message),
            SshMessage::Encrypted { .. } => "Encrypted",
        };
        let mut out = out.read_subtree(&SSH, 0..message.len(), format_args!("SSH, {name}"));
        match self {
            SshMessage::Banner => out.read(&BANNER, 0..message.trim_ascii_end().len()),
            SshMessage::Packet => walk_packet(&mut out),
            SshMessage::Encrypted { .. } => out.read(&ENCRYPTED, 0..message.len()),
        }
    }

    fn summarize(&self, message: &[u8], info: &mut String) -> fmt::Result {
        match self {
            SshMessage::Banner => info.write_str(&String::from_utf8_lossy(message.trim_ascii_end())),
            SshMessage::Packet => info.write_str(packet_name(message)),
            SshMessage::Encrypted { wire_len } => write!(info, "Encrypted ({})", bytes(*wire_len)),
        }
    }
}

fn packet_name(packet: &[u8]) -> &'static str {
    packet.get(CODE_AT).and_then(|&code| name_of(MESSAGE_CODES, code)).unwrap_or("Packet")
}

fn walk_packet(out: &mut FieldWriter) {
    let packet = out.data;
    out.read_fixed(PACKET_HEADER);
    if packet.get(CODE_AT) != Some(&KEY_EXCHANGE_INIT) {
        return;
    }
    let mut lists = Reader::within(packet, CODE_AT + 1 + COOKIE_LEN..packet.len());
    for field in OFFERS {
        let Some(list) = lists.length_prefixed(LENGTH_LEN) else { return };
        out.read(field, list.range());
    }
}
