//! The fields and the summary line of an RTP packet.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::packet::{Header, WORD};
use crate::decode::names::{ValueNames, name_of};
use crate::proto::message::Dissect;
use crate::proto::{AppProtocol, MessageContext};
use crate::walker::prelude::*;

/// The static payload types (RFC 3551 section 6).
#[rustfmt::skip]
const PAYLOAD_TYPES: ValueNames = &[
    (0, "G.711 PCMU"), (3, "GSM"), (4, "G.723"), (5, "DVI4"), (6, "DVI4"), (7, "LPC"), (8, "G.711 PCMA"), (9, "G.722"),
    (10, "L16 stereo"), (11, "L16"), (12, "QCELP"), (13, "Comfort noise"), (14, "MPEG audio"), (15, "G.728"), (16, "DVI4"),
    (17, "DVI4"), (18, "G.729"), (25, "CellB"), (26, "JPEG"), (28, "nv"), (31, "H.261"), (32, "MPEG video"),
    (33, "MPEG transport stream"), (34, "H.263"),
];
/// The payload type that telephone events (RFC 4733) have by custom, and the length of one.
const EVENT_TYPE: u8 = 101;
const EVENT_LEN: usize = 4;

fields! {
    HEADER {
        VERSION = field("rtp.version", "Version", Dec, "Always 2.").bytes(0..1).mask(0xc0);
        PADDING = field("rtp.padding", "Padding", Bool, "The packet ends in bytes that are not payload.").bytes(0..1).mask(0x20);
        EXTENSION = field("rtp.ext", "Extension", Bool, "A header extension follows.").bytes(0..1).mask(0x10);
        CSRC_COUNT = field("rtp.cc", "Contributing sources", Dec, "How many sources a mixer has combined.").bytes(0..1).mask(0x0f);
        MARKER = field("rtp.marker", "Marker", Bool, "The first packet of speech after a pause, or the last of a picture.").bytes(1..2).mask(0x80);
        PAYLOAD_TYPE = field("rtp.p_type", "Payload type", Dec, "The codec. Signalling gives the meaning of those from 96 on.").bytes(1..2).mask(0x7f).with_names(PAYLOAD_TYPES);
        SEQUENCE = field("rtp.seq", "Sequence number", Dec, "Rises by one with each packet, so a gap shows a loss.").bytes(2..4);
        TIMESTAMP = field("rtp.timestamp", "Timestamp", Dec, "When its sound or picture was sampled, in ticks of the codec's clock.").bytes(4..8);
        SSRC = field("rtp.ssrc", "Synchronization source", Hex(8), "A random number that names the stream.").bytes(8..12);
    }
    EVENT {
        EVENT_ID = field("rtpevent.event_id", "Event", Dec, "The key: 0 to 9, 10 for * and 11 for #.").bytes(0..1);
        EVENT_END = field("rtpevent.end_of_event", "End of event", Bool, "The key has been let go.").bytes(1..2).mask(0x80);
        EVENT_VOLUME = field("rtpevent.volume", "Volume", Dec, "The tone's power, in decibels below the reference.").bytes(1..2).mask(0x3f);
        EVENT_DURATION = field("rtpevent.duration", "Duration", Dec, "How long the key has been held, in ticks.").bytes(2..4);
    }
    OTHER {
        RTP = field("rtp", "RTP", Protocol, "Carries sound or pictures as they happen, and numbers and times each packet.");
        CSRC = field("rtp.csrc.item", "Contributing source", Hex(8), "One of the sources that a mixer has combined.");
        PROFILE = field("rtp.ext.profile", "Extension profile", Hex(4), "The kind of header extension.");
        EXTENSION_LEN = field("rtp.ext.len", "Extension length", Dec, "Its length in words of four bytes.");
        PAYLOAD = field("rtp.payload", "Payload", Bytes, "The sound or picture, which SRTP encrypts.");
        PADDING_COUNT = field("rtp.padding.count", "Padding count", Dec, "How many bytes are padding, this one included.");
        RTP_EVENT = field("rtpevent", "Telephone event", Protocol, "A key that was pressed during a call, with the payload type 101.");
    }
}

/// An RTP packet, all of which is in its own bytes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RtpMessage {
    /// The capture lacks its end.
    pub(super) is_cut: bool,
}

impl RtpMessage {
    /// Where the payload lies. The count of padding is trusted only if it fits, since SRTP encrypts it.
    fn payload(&self, header: &Header, bytes: &[u8]) -> Range<usize> {
        let start = header.extension.end.min(bytes.len());
        match bytes.last() {
            Some(&padding)
                if header.has_padding && !self.is_cut && usize::from(padding) <= bytes.len() - start =>
            {
                start..bytes.len() - usize::from(padding)
            }
            _ => start..bytes.len(),
        }
    }

    fn is_event(&self, header: &Header, bytes: &[u8]) -> bool {
        header.payload_type == EVENT_TYPE && !self.is_cut && self.payload(header, bytes).len() == EVENT_LEN
    }
}

impl Dissect for RtpMessage {
    fn protocol(&self) -> AppProtocol {
        AppProtocol::Rtp
    }

    fn walk(&self, out: &mut FieldWriter, _: &MessageContext) {
        let bytes = out.data;
        let Some(header) = Header::parse(bytes) else { return };
        let payload = self.payload(&header, bytes);
        let title = format_args!("RTP, SSRC {:#010x}, sequence number {}", header.ssrc, header.sequence);
        let mut rtp = out.read_subtree(&RTP, 0..bytes.len(), title);
        rtp.read_fixed(HEADER);
        for start in header.csrcs.clone().step_by(WORD) {
            rtp.read(&CSRC, start..start + WORD);
        }
        if !header.extension.is_empty() {
            let start = header.extension.start;
            rtp.read(&PROFILE, start..start + 2);
            rtp.read(&EXTENSION_LEN, start + 2..start + WORD);
        }
        if !payload.is_empty() {
            rtp.read(&PAYLOAD, payload.clone());
        }
        if payload.end < bytes.len() {
            rtp.read(&PADDING_COUNT, bytes.len() - 1..bytes.len());
        }
        if self.is_event(&header, bytes) {
            let mut event = out.within(payload);
            event.read_subtree(&RTP_EVENT, 0..EVENT_LEN, format_args!("Telephone event")).read_fixed(EVENT);
        }
    }

    /// The key of a telephone event is left out, since callers type passwords with them.
    fn summarize(&self, bytes: &[u8], info: &mut String) -> fmt::Result {
        let Some(header) = Header::parse(bytes) else { return Ok(()) };
        match name_of(PAYLOAD_TYPES, header.payload_type) {
            Some(name) => write!(info, "PT={name}")?,
            None => write!(info, "PT={}", header.payload_type)?,
        }
        write!(info, ", SSRC={:#010x}, Seq={}, Time={}", header.ssrc, header.sequence, header.timestamp)?;
        if header.has_marker {
            info.push_str(", Mark");
        }
        if self.is_event(&header, bytes) {
            info.push_str(", telephone event");
        }
        Ok(())
    }
}
