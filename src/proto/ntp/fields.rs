//! The fields and the summary line of an NTP packet, in each of its modes.

use serde::{Deserialize, Serialize};

use super::packet::{self, HEADER_LEN, MODE_CLIENT, MODE_CONTROL, MODE_PRIVATE, NtpTime, TimePacket};
use crate::decode::names::{ValueNames, name_of};
use crate::decode::reader::{Reader, be16};
use crate::proto::message::Dissect;
use crate::proto::{AppProtocol, MessageContext, Reply};
use crate::walker::prelude::*;

#[rustfmt::skip]
const MODES: ValueNames = &[
    (0, "reserved"), (1, "symmetric active"), (2, "symmetric passive"), (3, "client"), (4, "server"), (5, "broadcast"),
    (6, "control"), (7, "private"),
];
const LEAPS: ValueNames = &[
    (0, "No warning"),
    (1, "Last minute has 61 seconds"),
    (2, "Last minute has 59 seconds"),
    (3, "Not synchronized"),
];
#[rustfmt::skip]
const OPCODES: ValueNames = &[
    (1, "Read status"), (2, "Read variables"), (3, "Write variables"), (4, "Read clock variables"),
    (5, "Write clock variables"), (6, "Set trap"), (7, "Trap"), (8, "Configure"), (10, "Read recent clients"),
];
const KEY_ID_LEN: usize = 4;
/// What is left of a packet is a key's id and a digest if it is no longer than this (RFC 7822 section 7.5).
const LONGEST_MAC: usize = 24;
const EXTENSION_HEADER_LEN: usize = 4;

fields! {
    FLAGS {
        ALL_FLAGS = field("ntp.flags", "Flags", Hex(2), "The leap indicator, the version and the mode.").bytes(0..1);
        VERSION = field("ntp.flags.vn", "Version", Dec, "The version of NTP.").bytes(0..1).mask(0x38).nested();
        MODE = field("ntp.flags.mode", "Mode", Dec, "The sender's part, such as client or server.").bytes(0..1).mask(0x07).with_names(MODES).nested();
    }
    LEAP_FLAG {
        LEAP = field("ntp.flags.li", "Leap indicator", Dec, "Warns of a leap second, or says that the clock is not set.").bytes(0..1).mask(0xc0).with_names(LEAPS).nested();
    }
    TIME {
        STRATUM = field("ntp.stratum", "Stratum", Dec, "How many servers lie between the sender and a reference clock, itself included.").bytes(1..2);
        POLL = field("ntp.ppoll", "Polling interval", Dec, "The seconds between requests, as a power of two.").bytes(2..3);
        PRECISION = field("ntp.precision", "Precision", Dec, "The clock's precision in seconds is 2 to the power of this less 256.").bytes(3..4);
        ROOT_DELAY = field("ntp.rootdelay", "Root delay", Dec, "The round trip to the reference clock, in 65,536ths of a second.").bytes(4..8);
        ROOT_DISPERSION = field("ntp.rootdispersion", "Root dispersion", Dec, "The error that has built up on the way from it, in the same unit.").bytes(8..12);
        REFERENCE = field("ntp.refid", "Reference", Bytes, "The sender's own source of time, or the code of a kiss-of-death.").bytes(packet::REFERENCE_ID);
    }
    CONTROL {
        CONTROL_RESPONSE = field("ntp.ctrl.flags2.r", "Response", Dec, "1 for a response, and 0 for a request.").bytes(1..2).mask(0x80);
        CONTROL_ERROR = field("ntp.ctrl.flags2.error", "Error", Dec, "1 if the request failed.").bytes(1..2).mask(0x40);
        CONTROL_MORE = field("ntp.ctrl.flags2.more", "More", Dec, "1 if the response goes on in another packet.").bytes(1..2).mask(0x20);
        OPCODE = field("ntp.ctrl.flags2.opcode", "Operation", Dec, "What ntpq asks of the server.").bytes(1..2).mask(0x1f).with_names(OPCODES);
        CONTROL_SEQUENCE = field("ntp.ctrl.sequence", "Sequence number", Dec, "Pairs a response with its request.").bytes(2..4);
        STATUS = field("ntp.ctrl.status", "Status", Hex(4), "The state of the server, or of one of its sources.").bytes(4..6);
        ASSOCIATION = field("ntp.ctrl.associd", "Association", Dec, "The source that is meant, or 0 for the server itself.").bytes(6..8);
        OFFSET = field("ntp.ctrl.offset", "Offset", Dec, "Where this packet's data lies in the whole response.").bytes(8..10);
        COUNT = field("ntp.ctrl.count", "Count", Dec, "The bytes of data in this packet.").bytes(10..12);
    }
    PRIVATE {
        PRIVATE_RESPONSE = field("ntp.priv.flags.r", "Response", Dec, "1 for a response, and 0 for a request.").bytes(0..1).mask(0x80).nested();
        PRIVATE_MORE = field("ntp.priv.flags.more", "More", Dec, "1 if the response goes on in another packet.").bytes(0..1).mask(0x40).nested();
        PRIVATE_SEQUENCE = field("ntp.priv.seq", "Sequence number", Dec, "This packet's place in the response.").bytes(1..2).mask(0x7f);
        IMPLEMENTATION = field("ntp.priv.impl", "Implementation", Dec, "The program whose request codes are meant.").bytes(2..3);
        REQUEST_CODE = field("ntp.priv.reqcode", "Request code", Dec, "What ntpdc asks of the server; 42 is its list of recent clients.").bytes(3..4);
    }
    OTHER {
        NTP = field("ntp", "NTP", Protocol, "Sets a host's clock from a time server's.");
        REFERENCE_TIME = field("ntp.reftime", "Reference time", Date, "When the sender's clock was last set.");
        ORIGIN = field("ntp.org", "Origin time", Date, "The transmit time of the packet that this one answers.");
        RECEIVE = field("ntp.rec", "Receive time", Date, "When that packet arrived.");
        TRANSMIT = field("ntp.xmt", "Transmit time", Date, "When this packet left. Some clients send random bits instead.");
        EXTENSION_TYPE = field("ntp.ext.type", "Extension", Hex(4), "The kind of an extension field, such as those of Network Time Security.");
        EXTENSION_LEN = field("ntp.ext.length", "Length", Dec, "The bytes of that extension field.").nested();
        KEY_ID = field("ntp.keyid", "Key", Bytes, "Which shared key signed the packet.");
        MAC = field("ntp.mac", "Authentication code", Bytes, "The signature that was made with that key.");
        RESPONSE_IN = field("ntp.response_in", "Response in", Dec, "The frame that answers this request.").set_by_later_frames();
        REQUEST_IN = field("ntp.request_in", "Request in", Dec, "The frame of this answer's request.");
        DELTA_TIME = field("ntp.delta_time", "Time", Seconds, "From the request to this answer.");
    }
}

/// An NTP packet, with the request that it answers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct NtpMessage {
    pub(super) reply: Option<Reply>,
}

fn mode_name(first_byte: u8) -> &'static str {
    name_of(MODES, packet::mode(first_byte)).unwrap_or_default()
}

impl Dissect for NtpMessage {
    fn protocol(&self) -> AppProtocol {
        AppProtocol::Ntp
    }

    fn walk(&self, out: &mut FieldWriter, context: &MessageContext) {
        let bytes = out.data;
        let Some(&first) = bytes.first() else { return };
        let mut out = out.read_subtree(&NTP, 0..bytes.len(), format_args!("NTP, {}", mode_name(first)));
        out.read_fixed(FLAGS);
        match packet::mode(first) {
            MODE_PRIVATE => out.read_fixed(PRIVATE),
            MODE_CONTROL => {
                out.read_fixed(LEAP_FLAG);
                out.read_fixed(CONTROL);
            }
            _ => {
                out.read_fixed(LEAP_FLAG);
                out.read_fixed(TIME);
                walk_times(&mut out);
                walk_trailer(&mut out);
            }
        }
        out.add_derived_if_some(&RESPONSE_IN, context.answered_in);
        if let Some(reply) = self.reply {
            out.add_derived(&REQUEST_IN, reply.to);
            out.add_derived(&DELTA_TIME, reply.after);
        }
    }

    fn summarize(&self, bytes: &[u8], info: &mut String) -> fmt::Result {
        let Some(&first) = bytes.first() else { return Ok(()) };
        write!(info, "Version {}, {}", packet::version(first), mode_name(first))?;
        let Some(packet) = TimePacket::parse(bytes).filter(|packet| packet.mode != MODE_CLIENT) else {
            return Ok(());
        };
        match packet.kiss_code() {
            Some(code) => write!(info, ", kiss-of-death {code}"),
            None if packet.is_synchronized() => write!(info, ", stratum {}", packet.stratum),
            None => info.write_str(", not synchronized"),
        }
    }
}

/// Adds the timestamps that are set.
fn walk_times(out: &mut FieldWriter) {
    let times = [
        (&REFERENCE_TIME, packet::REFERENCE_TIME_AT),
        (&ORIGIN, packet::ORIGIN_AT),
        (&RECEIVE, packet::RECEIVE_AT),
        (&TRANSMIT, packet::TRANSMIT_AT),
    ];
    for (field, start) in times {
        if let Some(time) = NtpTime::at(out.data, start).and_then(NtpTime::timestamp) {
            out.add(field, start..start + size_of::<NtpTime>(), Value::Date(time));
        }
    }
}

/// Adds the extension fields and the signature that may follow the header.
fn walk_trailer(out: &mut FieldWriter) {
    let mut rest = Reader::within(out.data, HEADER_LEN..out.data.len());
    while rest.bytes().len() > LONGEST_MAC {
        let len = be16(rest.bytes(), 2).map_or(0, usize::from);
        let Some(mut extension) = rest.take(len).filter(|_| len >= EXTENSION_HEADER_LEN) else { return };
        out.read_next(&EXTENSION_TYPE, &mut extension, 2);
        out.read_next(&EXTENSION_LEN, &mut extension, 2);
    }
    if out.read_next(&KEY_ID, &mut rest, KEY_ID_LEN).is_some() && !rest.is_empty() {
        out.read(&MAC, rest.range());
    }
}
