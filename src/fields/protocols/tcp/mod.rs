//! The fields of the TCP header.

pub(crate) mod options;

use super::frame::{CHECKSUM_STATUS, checksum_status};
use super::prelude::*;
use super::tcp_analysis;
use super::udp::ports_suffix;
use crate::analysis::{Annotations, TcpAnnotations};
use crate::base::text::counted;
use crate::base::units::FrameNo;
use crate::decode::layout::{ports, tcp as layout};
use crate::decode::reader::be16;
use crate::decode::tcp::{Flags, Seq, Tcp};
use crate::decode::{Ip, Layer, checksum};
use crate::walker::TCP_HEADER_SECTION;

/// Wireshark's value of `tcp.window_size_scalefactor` when the handshake was not seen.
const UNKNOWN_SCALE: i64 = -1;

fields! {
    PORTS {
        SRCPORT = field("tcp.srcport", "Source port", Dec, "The sending program's port.").bytes(ports::SRC).with_alias(&PORT);
        DSTPORT = field("tcp.dstport", "Destination port", Dec, "Chooses the program that gets the stream.").bytes(ports::DST).with_alias(&PORT).selects_next_layer(&[]);
    }
    FLAG_BITS {
        AE = field("tcp.flags.ae", "Accurate ECN", Bool, "Part of a count of congestion marks.").bytes(layout::FLAGS).mask(Flags::AE.bits() as u64);
        CWR = field("tcp.flags.cwr", "CWR", Bool, "The sender has slowed down for a congestion mark.").bytes(layout::FLAGS).mask(Flags::CWR.bits() as u64);
        ECE = field("tcp.flags.ece", "ECE", Bool, "A congestion mark arrived; in a SYN, the host understands them.").bytes(layout::FLAGS).mask(Flags::ECE.bits() as u64);
        URG = field("tcp.flags.urg", "URG", Bool, "The urgent pointer is valid.").bytes(layout::FLAGS).mask(Flags::URG.bits() as u64);
        ACK_BIT = field("tcp.flags.ack", "ACK", Bool, "The acknowledgment number is valid.").bytes(layout::FLAGS).mask(Flags::ACK.bits() as u64);
        PUSH = field("tcp.flags.push", "PSH", Bool, "Hand this to the program now; often the end of a write.").bytes(layout::FLAGS).mask(Flags::PSH.bits() as u64);
        RESET = field("tcp.flags.reset", "RST", Bool, "Refuses or aborts the connection.").bytes(layout::FLAGS).mask(Flags::RST.bits() as u64);
        SYN = field("tcp.flags.syn", "SYN", Bool, "Opens this direction and gives its first sequence number.").bytes(layout::FLAGS).mask(Flags::SYN.bits() as u64);
        FIN = field("tcp.flags.fin", "FIN", Bool, "The sender has no more to send.").bytes(layout::FLAGS).mask(Flags::FIN.bits() as u64);
    }
    OTHER {
        TCP = field("tcp", "TCP", Protocol, "Turns packets into a stream of bytes that arrives whole and in order.");
        PORT = field("tcp.port", "Port", Dec, "Either TCP port.");
        STREAM = field("tcp.stream", "Stream", Dec, "The connection's place among TCP connections, from 0.");
        LEN = field("tcp.len", "Payload length", Dec, "Bytes of the stream in this segment: IP's length less the headers.");
        SEQ = field("tcp.seq", "Sequence number (relative)", Dec, "Where this segment's first byte lies in the stream; the SYN is 0.");
        SEQ_RAW = field("tcp.seq_raw", "Sequence number (raw)", Dec, "The number as sent, counted from a random start.");
        NXTSEQ = field("tcp.nxtseq", "Next sequence number", Dec, "The acknowledgment number that will cover this segment.");
        ACK = field("tcp.ack", "Acknowledgment (relative)", Dec, "The next byte that the sender expects; it has all before it.");
        ACK_RAW = field("tcp.ack_raw", "Acknowledgment (raw)", Dec, "The number as sent, counted from the other side's random start.");
        HDR_LEN = field("tcp.hdr_len", "Header length", Dec, "Bytes of header: 20 and any options. It is sent in units of 4.");
        FLAGS = field("tcp.flags", "Flags", Hex(4), "What the segment does besides carrying data.");
        WINDOW_VALUE = field("tcp.window_size_value", "Window", Dec, "The room in the sender's receive buffer, before scaling.");
        WINDOW = field("tcp.window_size", "Window in bytes", Dec, "How much more the other side may send, scaled if the handshake was seen.");
        SCALE = field("tcp.window_size_scalefactor", "Window scale", Dec, "What the window is multiplied by; -1 if the handshake was not seen.");
        CHECKSUM = field("tcp.checksum", "Checksum", Hex(4), "Guards the segment and its IP addresses.");
        STATUS = field("tcp.checksum.status", "Checksum status", Dec, "Whether the checksum is right.").with_names(CHECKSUM_STATUS);
        URGENT = field("tcp.urgent_pointer", "Urgent pointer", Dec, "Where urgent data ends; almost never used.");
        RELATIVE = field("tcp.time_relative", "Since the connection began", Seconds, "Time since the connection's first frame.");
        DELTA = field("tcp.time_delta", "Since its previous frame", Seconds, "Time since the connection's last frame in either direction.");
        PAYLOAD = field("tcp.payload", "Payload", Bytes, "The bytes of the stream that this segment carries.");
        SEGMENTS = field("tcp.segments", "Reassembled message", Presence, "The message below was put together from several segments.");
        SEGMENT = field("tcp.segment", "Part in frame", Dec, "A frame that holds part of the message.");
        SEGMENT_COUNT = field("tcp.segment.count", "Segments", Dec, "How many segments the message took.");
    }
}

/// Adds the fields of the segment that `out` holds. `annotations` is `None` for a quoted segment.
pub(crate) fn walk(out: &mut FieldWriter, layer: &Layer, annotations: Option<&Annotations>, ip: Option<&Ip>) {
    let segment = out.data;
    let parsed = Tcp::parse(segment, layer.wire_len());
    let flow = annotations.and_then(|annotations| annotations.flow);
    let analysis = annotations.and_then(|annotations| annotations.tcp.as_ref());
    let flags_and_len = fmt::from_fn(|f| match &parsed {
        Ok(tcp) => write!(f, " [{}], {} bytes", tcp.flags, tcp.payload_len),
        Err(_) => Ok(()),
    });
    let title = format_args!("TCP{}{flags_and_len}", ports_suffix(segment));
    let out = &mut out.read_subtree(&TCP, 0..layer.header().len(), title);
    // If only `tcp.analysis.*` is wanted, the header's many fields are skipped.
    if !out.wants(TCP_HEADER_SECTION) {
        if let Some(analysis) = analysis {
            tcp_analysis::walk(out, analysis);
        }
        return;
    }

    out.read_fixed(PORTS);
    let Ok(tcp) = &parsed else {
        // An ICMP error may quote no more than the ports and this.
        out.read(&SEQ, layout::SEQ);
        return;
    };
    out.add_derived_if_some(&STREAM, flow.map(|flow| flow.stream));
    out.add_derived_if_some(&LEN, (!layer.quoted).then_some(tcp.payload_len));
    walk_sequence_numbers(out, tcp, analysis);
    out.add(&HDR_LEN, layout::DATA_OFFSET, tcp.header_len);
    walk_flags(out, tcp);
    walk_window(out, tcp, analysis);
    out.read(&CHECKSUM, layout::CHECKSUM);
    if let Some(ip) = ip
        && (analysis.is_some() || annotations.is_some_and(|annotations| annotations.is_damaged))
        && out.wants_field(&STATUS)
    {
        out.add_derived(&STATUS, checksum_status(checksum::transport(ip, segment)));
    }
    out.read(&URGENT, layout::URGENT_POINTER);
    options::walk(out, tcp, analysis.map_or(Seq(0), |analysis| analysis.ack_base));
    out.add_derived_if_some(&RELATIVE, flow.map(|flow| flow.since_first));
    out.add_derived_if_some(&DELTA, flow.map(|flow| flow.since_previous));
    if let Some(analysis) = analysis {
        tcp_analysis::walk(out, analysis);
    }
    if !tcp.payload.is_empty() {
        out.add_hidden(&PAYLOAD, Value::Bytes(tcp.payload.into()));
    }
}

/// Adds the sequence and acknowledgment numbers. Without `analysis`, the relative numbers are the raw ones.
fn walk_sequence_numbers(out: &mut FieldWriter, tcp: &Tcp, analysis: Option<&TcpAnnotations>) {
    let seq_base = analysis.map_or(0, |analysis| analysis.seq_base.0);
    let relative_seq = tcp.seq.0.wrapping_sub(seq_base);
    out.add(&SEQ, layout::SEQ, relative_seq);
    out.add(&SEQ_RAW, layout::SEQ, tcp.seq.0);
    if analysis.is_some() {
        let syn_or_fin = u32::from(tcp.has(Flags::SYN | Flags::FIN));
        let next_seq = relative_seq.wrapping_add(tcp.payload_len).wrapping_add(syn_or_fin);
        out.add_derived(&NXTSEQ, next_seq);
    }
    let ack_base = match analysis {
        Some(analysis) if tcp.has(Flags::ACK) => analysis.ack_base.0,
        _ => 0,
    };
    out.add(&ACK, layout::ACK, tcp.ack.0.wrapping_sub(ack_base));
    out.add(&ACK_RAW, layout::ACK, tcp.ack.0);
}

fn walk_flags(out: &mut FieldWriter, tcp: &Tcp) {
    // Read again from the header, because `tcp.flags` lacks the reserved bits.
    let bits = be16(out.data, layout::FLAGS.start).unwrap_or(0) & layout::FLAGS_MASK;
    let mut out =
        out.add_subtree(&FLAGS, layout::FLAGS, bits, format_args!("Flags: {} ({bits:#05x})", tcp.flags));
    out.read_fixed(FLAG_BITS);
}

/// Adds the window, both as sent and scaled.
fn walk_window(out: &mut FieldWriter, tcp: &Tcp, analysis: Option<&TcpAnnotations>) {
    out.add(&WINDOW_VALUE, layout::WINDOW, tcp.window);
    let window = u32::from(tcp.window);
    match analysis {
        // The window in a SYN is never scaled (RFC 7323 section 2.2).
        Some(analysis) if !tcp.has(Flags::SYN) => {
            let shift = analysis.window_shift;
            out.add_derived(&WINDOW, window << shift.unwrap_or(0));
            out.add_derived(&SCALE, shift.map_or(UNKNOWN_SCALE, |shift| 1 << shift));
        }
        _ => out.add_derived(&WINDOW, window),
    }
}

/// Adds the list of `frames` from which the message that `out` holds was reassembled.
pub(crate) fn walk_reassembly(out: &mut FieldWriter, frames: &[FrameNo]) {
    let segments = counted(frames.len() as u64, "segment");
    let mut out = out.read_subtree(&SEGMENTS, 0..out.data.len(), format_args!("Reassembled from {segments}"));
    for &frame in frames {
        out.add_derived(&SEGMENT, frame);
    }
    out.add_hidden(&SEGMENT_COUNT, frames.len());
}
