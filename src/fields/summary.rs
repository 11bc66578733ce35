//! A frame in one line: its addresses, its protocol and what it says.

use std::borrow::Cow;
use std::fmt::{self, Write};

use super::dissect::whole_datagram;
use super::protocols::{eapol, gtp, icmp, link, wlan};
use super::{AnnotatedFrame, StackLayer};
use crate::analysis::Annotations;
use crate::base::text::{printable, write_ip};
use crate::capture::HostNote;
use crate::decode::layout::ports;
use crate::decode::names::service;
use crate::decode::reader::be16;
use crate::decode::tcp::{Flags, Seq, Tcp};
use crate::decode::udp::Udp;
use crate::decode::{DecodeError, NextLayer, Packet, Proto, Transport, ip, with_decoded};
use crate::metrics::capture::TopProtocol;
use crate::proto::http::Privacy;
use crate::proto::{AppProtocol, SummaryRole};
use crate::walker::value::ColonHex;

/// The columns of a frame's summary line. They are safe for a terminal.
#[derive(Clone, Debug, Default)]
pub(crate) struct Summary {
    pub source: String,
    pub destination: String,
    /// The innermost protocol that was recognised.
    pub protocol: Cow<'static, str>,
    /// Where that protocol stands in the stack.
    pub layer: StackLayer,
    pub info: String,
    /// The frame is a TCP segment with the RST flag.
    pub is_reset: bool,
    /// One of the frame's own headers breaks its protocol's rules.
    pub is_malformed: bool,
    /// What is hidden of URLs. A list of packets has `None`, and shows them as they were sent.
    privacy: Option<Privacy>,
}

/// Appends `label` and `number` without `core::fmt`, which would take most of the time of printing a line.
fn push_number(text: &mut String, label: &str, number: impl itoa::Integer) {
    text.push_str(label);
    text.push_str(itoa::Buffer::new().format(number));
}

impl Summary {
    pub(crate) fn of(view: AnnotatedFrame) -> Summary {
        let mut summary = Summary::default();
        summary.fill(view);
        summary
    }

    /// The summary for a report to quote, with what `privacy` hides taken out of its URLs.
    pub(crate) fn for_report(view: AnnotatedFrame, privacy: Privacy) -> Summary {
        let mut summary = Summary { privacy: Some(privacy), ..Summary::default() };
        summary.fill(view);
        summary
    }

    /// Makes it the summary of another frame, reusing its strings.
    pub(crate) fn fill(&mut self, view: AnnotatedFrame) {
        self.source.clear();
        self.destination.clear();
        self.info.clear();
        let _writing_to_a_string_cannot_fail = with_decoded(view.frame, |first| {
            if view.annotations.later_subframe_start == 0 {
                self.write_frame(view, first)
            } else {
                self.write_frame(view, &view.decode())
            }
        });
    }

    /// Describes `packet`, which `view` is about, and then any that follow it in an A-MSDU.
    fn write_frame(&mut self, view: AnnotatedFrame, packet: &Packet) -> fmt::Result {
        if view.annotations.is_damaged {
            self.info.push_str(if packet.is_wlan { "[Bad FCS] " } else { "[CRC error] " });
        }
        // A report names a flow's process once, and not in each line that it quotes.
        if self.privacy.is_none()
            && let Some(process) = packet.process()
        {
            write!(self.info, "[{process}] ")?;
        }
        let reassembled = whole_datagram(view, packet);
        let packet = reassembled.as_ref().unwrap_or(packet);
        self.write_addresses(packet)?;
        self.write_info(view.annotations, packet)?;
        for subframe in view.packets().skip(1) {
            self.add_subframe(subframe);
        }
        if let Some(note) = &view.annotations.host
            && self.privacy.is_none()
        {
            self.write_processes(note)?;
        }
        Ok(())
    }

    /// Ends the line with a live frame's processes, where they push nothing out of a narrow window.
    #[cold]
    fn write_processes(&mut self, note: &HostNote) -> fmt::Result {
        match &note.processes {
            [Some(source), Some(destination)] => {
                write!(self.info, " [{} → {}]", printable(&source.name), printable(&destination.name))
            }
            [Some(process), None] | [None, Some(process)] => {
                write!(self.info, " [{}]", printable(&process.name))
            }
            [None, None] => Ok(()),
        }
    }

    /// Adds the description of a later packet of an A-MSDU. The line names the last protocol that has messages.
    #[cold]
    fn add_subframe(&mut self, view: AnnotatedFrame) {
        let mut own = Summary { privacy: self.privacy, ..Summary::default() };
        own.fill(view);
        self.info.extend([" | ", &own.info]);
        self.is_reset |= own.is_reset;
        self.is_malformed |= own.is_malformed;
        if !view.annotations.messages.is_empty() {
            self.protocol = own.protocol;
            self.layer = own.layer;
        }
    }

    /// Writes the innermost IP addresses or, without IP, the link's.
    fn write_addresses(&mut self, packet: &Packet) -> fmt::Result {
        if let Some(ip) = &packet.ip {
            write_ip(&mut self.source, ip.src)?;
            return write_ip(&mut self.destination, ip.dst);
        }
        let (source, destination) = packet.link_ends();
        write!(self.source, "{}", ColonHex(source))?;
        write!(self.destination, "{}", ColonHex(destination))
    }

    /// Writes the analysis's remarks in brackets, and then the frame's messages or else its innermost header.
    fn write_info(&mut self, annotations: &Annotations, packet: &Packet) -> fmt::Result {
        let innermost = packet.innermost_protocol();
        self.protocol = innermost.name();
        self.layer = StackLayer::of_innermost(TopProtocol::Header(innermost));
        self.is_reset = matches!(&packet.transport, Some(Transport::Tcp(tcp)) if tcp.has(Flags::RST));
        self.is_malformed =
            matches!(packet.error, Some(DecodeError::Malformed(_))) && packet.quoted_ip.is_none();
        if let Some(original) = annotations.copy_of {
            write!(self.info, "[Copy of {original}] ")?;
        }
        let flags = annotations.analysis_flags();
        if !flags.is_empty() {
            for label in flags.labels() {
                write!(self.info, "[{label}] ")?;
            }
        }
        if annotations.messages.is_empty() {
            summarize_header(&mut self.info, annotations, packet)?;
            summarize_fault(&mut self.info, packet)
        } else {
            self.write_messages(annotations, packet.bytes(packet.payload()))
        }
    }

    /// Lists the frame's messages, and names the protocol of the last. TLS is named only if nothing was found in it.
    fn write_messages(&mut self, annotations: &Annotations, payload: &[u8]) -> fmt::Result {
        let info = &mut self.info;
        let list_start = info.len();
        let mut previous_text = 0..0;
        let mut protocol = None;
        for (index, message) in annotations.messages.iter().enumerate() {
            let dissector = message.kind.dissector();
            let role = dissector.summary_role();
            let next_role =
                || annotations.messages.get(index + 1).map(|next| next.kind.dissector().summary_role());
            let is_superseded = match role {
                SummaryRole::Record => next_role() == Some(SummaryRole::Plaintext),
                SummaryRole::Plaintext => {
                    matches!(next_role(), Some(SummaryRole::Message | SummaryRole::Detail))
                }
                SummaryRole::Message | SummaryRole::Detail => false,
            };
            if is_superseded {
                continue;
            }
            if protocol.is_none() || dissector.protocol() != AppProtocol::Tls {
                protocol = Some(dissector.protocol());
            }

            let separator_start = info.len();
            if role == SummaryRole::Detail {
                info.push_str(": ");
            } else if separator_start > list_start {
                info.push_str(", ");
            }
            let text_start = info.len();
            let bytes = message.bytes(payload, &annotations.plaintext.bytes);
            match self.privacy {
                Some(privacy) => dissector.summarize_for_report(bytes, privacy, info)?,
                None => dissector.summarize(bytes, info)?,
            }
            // A message with nothing to say, or with the same to say as the one before, is left out.
            if info.len() == text_start || info[previous_text.clone()] == info[text_start..] {
                info.truncate(separator_start);
            } else {
                previous_text = text_start..info.len();
            }
        }
        if let Some(protocol) = protocol {
            self.protocol = protocol.name().into();
            self.layer = StackLayer::Payload;
        }
        if let Cow::Owned(safe) = printable(info) {
            *info = safe;
        }
        Ok(())
    }
}

/// Describes a frame that completes no message by its innermost header.
fn summarize_header(info: &mut String, annotations: &Annotations, packet: &Packet) -> fmt::Result {
    match &packet.transport {
        Some(Transport::Tcp(tcp)) => return summarize_segment(info, tcp, annotations),
        Some(Transport::Udp(udp)) if packet.innermost_protocol() == NextLayer::Layer(Proto::Udp) => {
            return summarize_datagram(info, udp);
        }
        Some(Transport::Icmp(icmp)) => return icmp::describe(info, icmp, packet, annotations.echo),
        _ => {}
    }
    let len = packet.payload().len();
    if let Some(fragment) = packet.ip.and_then(|ip| ip.fragment) {
        summarize_fragment(info, fragment, packet)
    } else if let Some(arp) = packet.find(Proto::Arp) {
        link::describe_arp(info, packet.bytes(arp.header()))
    } else if let Some(message) = packet.eapol() {
        eapol::describe(info, message)
    } else if let Some(tunnel) = packet.layers.last().filter(|layer| layer.proto == Proto::Gtp) {
        gtp::describe(info, packet.bytes(tunnel.header()))
    } else if packet.innermost_protocol() == NextLayer::Layer(Proto::Wlan)
        && let Some(header) = packet.wlan()
    {
        wlan::describe(info, header, packet)
    } else if packet.error.is_none() {
        write!(info, "{len} bytes")
    } else {
        Ok(())
    }
}

/// Says why decoding stopped early, if it did. An ICMP error quotes only the start of a packet, which is no fault.
fn summarize_fault(info: &mut String, packet: &Packet) -> fmt::Result {
    match packet.error {
        _ if packet.quoted_ip.is_some() => Ok(()),
        Some(DecodeError::Truncated) => info.write_str("[Cut by the snap length]"),
        Some(DecodeError::Malformed(why)) => write!(info, "[Malformed: {why}]"),
        Some(DecodeError::TooDeep) => info.write_str("[Too many layers]"),
        None => Ok(()),
    }
}

fn summarize_segment(info: &mut String, tcp: &Tcp, annotations: &Annotations) -> fmt::Result {
    let tracked = annotations.tcp.unwrap_or_default();
    let relative = |seq: Seq, base: Seq| seq.0.wrapping_sub(base.0);
    push_number(info, "", tcp.src_port);
    push_number(info, " → ", tcp.dst_port);
    if tcp.flags == Flags::ACK {
        // Most segments have only this flag, and a literal is quicker than formatting.
        info.push_str(" [ACK]");
    } else {
        write!(info, " [{}]", tcp.flags)?;
    }
    push_number(info, " Seq=", relative(tcp.seq, tracked.seq_base));
    if tcp.has(Flags::ACK) {
        push_number(info, " Ack=", relative(tcp.ack, tracked.ack_base));
    }
    push_number(info, " Len=", tcp.payload_len);
    // The window in a SYN is never scaled (RFC 7323 section 2.2).
    let window_shift = if tcp.has(Flags::SYN) { 0 } else { tracked.window_shift.unwrap_or(0) };
    push_number(info, " Win=", u32::from(tcp.window) << window_shift);
    if let Some(mss) = tcp.options.mss {
        push_number(info, " MSS=", mss);
    }
    if let Some(shift) = tcp.options.window_shift {
        push_number(info, " WS=", 1u32 << shift);
    }
    for (left, right) in tcp.options.sack_blocks() {
        push_number(info, " SACK=", relative(left, tracked.ack_base));
        push_number(info, "-", relative(right, tracked.ack_base));
    }
    if tcp.payload_len > 0
        && let Some(app) = annotations.flow.and_then(|flow| flow.app)
    {
        info.extend([" (", app.name(), " data)"]);
    }
    Ok(())
}

fn summarize_datagram(info: &mut String, udp: &Udp) -> fmt::Result {
    write!(info, "{} → {} Len={}", udp.src_port, udp.dst_port, udp.payload_len)?;
    if let Some(name) = service(ip::UDP, udp.dst_port).or(service(ip::UDP, udp.src_port)) {
        write!(info, " ({name})")?;
    }
    Ok(())
}

/// Says which bytes of its datagram a fragment holds, and gives the ports if it is the first of a UDP datagram.
fn summarize_fragment(info: &mut String, fragment: ip::Fragment, packet: &Packet) -> fmt::Result {
    let start = usize::from(fragment.offset_bytes);
    let last = start + packet.payload().len().saturating_sub(1);
    write!(info, "Fragment of datagram {:#06x}, bytes {start} to {last}", fragment.id)?;
    let payload = packet.bytes(packet.payload());
    if start == 0
        && packet.ip.is_some_and(|header| header.protocol == ip::UDP)
        && let Some(src_port) = be16(payload, ports::SRC.start)
        && let Some(dst_port) = be16(payload, ports::DST.start)
    {
        write!(info, " (UDP {src_port} → {dst_port})")?;
    }
    Ok(())
}
