//! The fields and the summary line of an RTCP datagram.

use serde::{Deserialize, Serialize};

use super::packet::WORD;
use super::rtcp::{self, BLOCK_LEN, GOODBYE, HEADER_LEN, Packet, SENDER_REPORT, SOURCE_DESCRIPTION};
use crate::decode::names::{ValueNames, name_of};
use crate::decode::reader::Reader;
use crate::proto::message::Dissect;
use crate::proto::{AppProtocol, MessageContext};
use crate::walker::prelude::*;

#[rustfmt::skip]
const PACKET_TYPES: ValueNames = &[
    (200, "Sender report"), (201, "Receiver report"), (202, "Source description"), (203, "Goodbye"), (204, "Application"),
    (205, "Transport feedback"), (206, "Payload feedback"), (207, "Extended report"),
];
#[rustfmt::skip]
const ITEM_TYPES: ValueNames = &[
    (0, "End"), (1, "Canonical name"), (2, "Name"), (3, "Email"), (4, "Phone"), (5, "Location"), (6, "Tool"), (7, "Note"),
];

fields! {
    HEADER {
        VERSION = field("rtcp.version", "Version", Dec, "Always 2.").bytes(0..1).mask(0xc0);
        PADDING = field("rtcp.padding", "Padding", Bool, "The packet ends in padding.").bytes(0..1).mask(0x20);
        TYPE = field("rtcp.pt", "Packet type", Dec, "The kind of packet.").bytes(1..2).with_names(PACKET_TYPES);
        LENGTH = field("rtcp.length", "Length", Dec, "The words of four bytes that follow this field.").bytes(2..4);
    }
    SENDER_INFO {
        NTP_SECONDS = field("rtcp.timestamp.ntp.msw", "Wall clock, seconds", Dec, "When the report was sent, in seconds since 1900.").bytes(8..12);
        NTP_FRACTION = field("rtcp.timestamp.ntp.lsw", "Wall clock, fraction", Dec, "The fraction of that second.").bytes(12..16);
        RTP_TIME = field("rtcp.timestamp.rtp", "RTP timestamp", Dec, "The same moment on the stream's own clock.").bytes(16..20);
        PACKETS = field("rtcp.sender.packetcount", "Packets sent", Dec, "The RTP packets sent since the stream began.").bytes(20..24);
        OCTETS = field("rtcp.sender.octetcount", "Bytes sent", Dec, "The payload of those packets.").bytes(24..28);
    }
    BLOCK {
        FRACTION = field("rtcp.ssrc.fraction", "Fraction lost", Dec, "The share lost since the last report, out of 256.").bytes(4..5);
        EXTENDED_HIGHEST = field("rtcp.ssrc.ext_high", "Extended highest number", Dec, "The highest sequence number received, with its wraps.").bytes(8..12);
        HIGHEST = field("rtcp.ssrc.high_seq", "Highest number", Dec, "The highest sequence number received.").bytes(10..12).nested();
        JITTER = field("rtcp.ssrc.jitter", "Jitter", Dec, "The receiver's jitter, in ticks of the stream's clock.").bytes(12..16);
        LAST_REPORT = field("rtcp.ssrc.lsr", "Last sender report", Dec, "The middle of the wall clock in the last sender report received.").bytes(16..20);
        DELAY = field("rtcp.ssrc.dlsr", "Delay since it", Dec, "The time since that report came, in 65,536ths of a second.").bytes(20..24);
    }
    OTHER {
        RTCP = field("rtcp", "RTCP", Protocol, "Lets the ends of an RTP stream tell each other what was sent and what arrived.");
        REPORT_COUNT = field("rtcp.rc", "Report count", Dec, "How many sources it reports on.");
        SOURCE_COUNT = field("rtcp.sc", "Source count", Dec, "How many sources it names.");
        SENDER = field("rtcp.senderssrc", "Sender", Hex(8), "The SSRC of the packet's sender.");
        SOURCE = field("rtcp.ssrc.identifier", "Source", Hex(8), "The SSRC of the stream that is meant.");
        LOST = field("rtcp.ssrc.cum_nr", "Packets lost", Dec, "The packets that the receiver has missed since the stream began.");
        ITEM_TYPE = field("rtcp.sdes.type", "Item", Dec, "What the text says about the source.").with_names(ITEM_TYPES);
        ITEM_TEXT = field("rtcp.sdes.text", "Text", Text, "A name or another description of the source.");
    }
}

/// An RTCP datagram, which may hold several packets.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RtcpMessage {
    /// It can be read past its first header: it is neither encrypted nor cut short.
    pub(super) is_plain: bool,
}

impl RtcpMessage {
    fn packets<'a>(&self, bytes: &'a [u8]) -> impl Iterator<Item = Packet<'a>> {
        let readable = if self.is_plain { bytes.len() } else { HEADER_LEN.min(bytes.len()) };
        rtcp::packets(&bytes[..readable])
    }
}

fn type_name(packet: &Packet) -> &'static str {
    name_of(PACKET_TYPES, packet.kind).unwrap_or("Other")
}

impl Dissect for RtcpMessage {
    fn protocol(&self) -> AppProtocol {
        AppProtocol::Rtcp
    }

    fn walk(&self, out: &mut FieldWriter, _: &MessageContext) {
        for packet in self.packets(out.data) {
            let len = packet.bytes.len();
            let mut out = out.within(packet.range.start..packet.range.start + len);
            let mut out = out.read_subtree(&RTCP, 0..len, format_args!("RTCP {}", type_name(&packet)));
            out.read_fixed(HEADER);
            match packet.kind {
                SOURCE_DESCRIPTION | GOODBYE => walk_sources(&mut out, &packet),
                _ => walk_report(&mut out, &packet),
            }
        }
    }

    fn summarize(&self, bytes: &[u8], info: &mut String) -> fmt::Result {
        let mut separator = "";
        for packet in self.packets(bytes) {
            write!(info, "{separator}{}", type_name(&packet))?;
            if let Some(block) = packet.blocks().next() {
                write!(info, " ({} lost up to Seq={})", block.lost, block.highest)?;
            }
            separator = ", ";
        }
        if !self.is_plain {
            write!(info, "{separator}encrypted or cut short")?;
        }
        Ok(())
    }
}

fn walk_report(out: &mut FieldWriter, packet: &Packet) {
    out.read(&SENDER, WORD..HEADER_LEN);
    let Some(blocks_start) = packet.blocks_start() else { return };
    out.add(&REPORT_COUNT, 0..1, packet.count);
    if packet.kind == SENDER_REPORT {
        out.read_fixed(SENDER_INFO);
    }
    for (start, block) in (blocks_start..).step_by(BLOCK_LEN).zip(packet.blocks()) {
        let mut out = out.within(start..start + BLOCK_LEN);
        out.read(&SOURCE, 0..WORD);
        let mut out = out.children();
        out.add(&LOST, 5..8, i64::from(block.lost));
        out.read_fixed(BLOCK);
    }
}

/// Adds the sources of a goodbye, or those of a source description with their items (RFC 3550 section 6.5).
fn walk_sources(out: &mut FieldWriter, packet: &Packet) {
    out.add(&SOURCE_COUNT, 0..1, packet.count);
    let mut reader = Reader::within(packet.bytes, WORD..packet.bytes.len());
    for _ in 0..packet.count {
        if out.read_next(&SOURCE, &mut reader, WORD).is_none() || packet.kind == GOODBYE {
            continue;
        }
        let mut out = out.children();
        while let Some(1..) = out.read_next(&ITEM_TYPE, &mut reader, 1)
            && let Some(text) = reader.length_prefixed(1)
        {
            out.read(&ITEM_TEXT, text.range());
        }
        // The next source starts at a whole word.
        reader.take_up_to(reader.position().next_multiple_of(WORD) - reader.position());
    }
}
