//! Walks a frame from its first layer to its messages.

use std::ops::Range;

use super::AnnotatedFrame;
use super::protocols::{eapol, frame, gtp, host, icmp, ip, link, process, tcp, tunnel, udp, wlan};
use crate::analysis::Annotations;
use crate::decode::layout::ports;
use crate::decode::reader::be16;
use crate::decode::{Layer, Packet, Proto, decode_datagram, with_decoded};
use crate::proto::dns::{self, DnsMessage};
use crate::proto::quic::verdict_fields;
use crate::proto::{Content, Dissect, Message, MessageContext, http};
use crate::walker::writer::{FieldSink, FieldWriter};

/// What the hex view calls the bytes of an IP datagram that was put together from its fragments.
pub(crate) const DATAGRAM_BUFFER: &str = "Datagram";

/// Gives `sink` every field of a frame that it wants, in the order of the detail tree.
pub(crate) fn dissect(view: AnnotatedFrame, sink: &mut dyn FieldSink) {
    let mut out = FieldWriter::new(sink, view.frame.data);
    frame::walk(&mut out, view);
    process::walk(&mut out, view);
    with_decoded(view.frame, |packet| walk_packet(&mut out, view, packet));
    for subframe in view.packets().skip(1) {
        walk_packet(&mut out, subframe, &subframe.decode());
    }
}

/// Walks one packet of a frame, from the first layer that is its own to its messages.
fn walk_packet(out: &mut FieldWriter, view: AnnotatedFrame, packet: &Packet) {
    // What follows a packet that a firewall's log has cut is padding, and no part of it.
    let out = &mut out.within(0..packet.data.len());
    walk_layers(out, view.annotations, packet);
    match &whole_datagram(view, packet) {
        Some(datagram) => {
            let mut out = out.in_new_buffer(DATAGRAM_BUFFER, datagram.data);
            walk_layers(&mut out, view.annotations, datagram);
            walk_payload(&mut out, view.annotations, datagram);
        }
        None => walk_payload(out, view.annotations, packet),
    }
}

/// The datagram that this frame's fragment completes, decoded.
pub(crate) fn whole_datagram<'a>(view: AnnotatedFrame<'a>, packet: &Packet) -> Option<Packet<'a>> {
    let datagram = view.annotations.datagram.as_ref()?;
    Some(decode_datagram(packet.ip.as_ref()?, &datagram.bytes, datagram.wire_len as usize))
}

/// Whether the sink needs any field of a layer. Wireshark gives the fields of some layers several prefixes.
fn wants_layer(out: &FieldWriter, proto: Proto) -> bool {
    out.wants(frame::filter_name(proto))
        || match proto {
            Proto::Subframe => out.wants("wlan"),
            Proto::Eapol => out.wants("eap") || out.wants("wlan_rsna_eapol"),
            _ => false,
        }
}

/// Walks each header from the link layer to the transport layer.
fn walk_layers(out: &mut FieldWriter, annotations: &Annotations, packet: &Packet) {
    let layers = packet.own_layers();
    let interface_name = annotations.host.as_ref().and_then(|note| note.interface_name.as_deref());
    for (index, layer) in layers.iter().enumerate() {
        if !wants_layer(out, layer.proto) {
            continue;
        }
        // The annotations go to the last header, not counting extension headers, GTP's own messages or a packet that an
        // ICMP error quotes. That is the transport header, or the IP header of a fragment.
        let is_passed_over =
            |inner: &Layer| inner.quoted || frame::is_extension(inner.proto) || inner.proto == Proto::Gtp;
        let is_innermost = layers[index + 1..].iter().all(is_passed_over);
        let annotations = (is_innermost && !layer.quoted).then_some(annotations);
        // The outer Ethernet layer also owns the padding after its payload, and 802.11 its FCS.
        let has_trailer = (layer.proto == Proto::Ethernet && index == 0) || layer.proto == Proto::Wlan;
        let end = if has_trailer { usize::MAX } else { layer.end as usize };
        let out = &mut out.within(layer.start as usize..end);
        match layer.proto {
            Proto::Ipv4 => ip::walk_v4(out, layer, annotations),
            Proto::Ipv6 => ip::walk_v6(out),
            Proto::HopByHop | Proto::Routing | Proto::Fragment | Proto::DestinationOptions | Proto::Ah => {
                ip::walk_extension(out, layer, annotations)
            }
            Proto::Tcp => tcp::walk(out, layer, annotations, packet.ip.as_ref()),
            Proto::Udp => udp::walk(out, annotations, packet.ip.as_ref()),
            Proto::Icmp | Proto::Icmpv6 => icmp::walk(out, layer, annotations, packet.ip.as_ref()),
            Proto::Mpls | Proto::Gre | Proto::Erspan | Proto::Vxlan | Proto::Geneve => {
                tunnel::walk(out, layer)
            }
            Proto::Gtp => gtp::walk(out, layer),
            Proto::Nflog => host::walk_nflog(out, layer),
            Proto::Pktap => host::walk_pktap(out, layer, packet),
            Proto::Radiotap | Proto::Ppi | Proto::Prism | Proto::Avs => wlan::radio::walk(out, layer),
            Proto::Wlan => wlan::walk(out, layer, packet),
            Proto::WlanManagement => wlan::management::walk(out, layer, packet),
            Proto::Subframe => wlan::walk_subframe(out, layer),
            Proto::Eapol => eapol::walk(out, layer),
            _ => link::walk(out, layer, packet, interface_name),
        }
    }
}

/// The DNS message that an ICMP error quotes, which no parser has seen.
fn quoted_dns(packet: &Packet) -> Option<DnsMessage> {
    let layer = packet.layers.last()?;
    if layer.proto != Proto::Udp || !layer.quoted || packet.bytes(layer.payload()).is_empty() {
        return None;
    }
    let header = packet.bytes(layer.header());
    let protocol = dns::protocol_on([be16(header, ports::SRC.start)?, be16(header, ports::DST.start)?])?;
    Some(DnsMessage::quoted(protocol))
}

/// Walks the application messages that the frame completes or, if there are none, its payload as plain data.
fn walk_payload(out: &mut FieldWriter, annotations: &Annotations, packet: &Packet) {
    let mut payload = out.within(packet.payload());
    if let Some(message) = quoted_dns(packet) {
        message.walk(&mut payload, &MessageContext::default());
    } else if annotations.messages.is_empty() {
        frame::walk_data(&mut payload, packet, annotations.flow.and_then(|flow| flow.app));
    } else {
        let plaintext = &annotations.plaintext.bytes;
        // Without plaintext no message lies in it, so the 0 is never used.
        let plaintext_buffer =
            if plaintext.is_empty() { 0 } else { payload.add_buffer("Decrypted", plaintext) };
        for message in &annotations.messages {
            if is_wanted(&payload, message) {
                walk_message(&mut payload, message, annotations, plaintext_buffer);
            }
        }
    }
    if let Some(verdict) = &annotations.quic {
        verdict_fields::walk(&mut payload, verdict);
    }
    if annotations.tcp.is_some() {
        let app = annotations.flow.and_then(|flow| flow.app);
        http::walk_frame_data(&mut payload, app, &annotations.messages, &annotations.plaintext);
    }
    frame::walk_fault(out, packet);
}

/// Whether the sink needs any field of `message`. TCP has fields that list the segments of a reassembled one.
fn is_wanted(out: &FieldWriter, message: &Message) -> bool {
    let prefixes = message.kind.dissector().protocol().description().field_prefixes;
    let is_reassembled = matches!(message.content, Content::Joined { .. });
    prefixes.iter().any(|prefix| out.wants(prefix)) || (is_reassembled && out.wants("tcp"))
}

/// Points a writer at a message's bytes, wherever they are, and has its protocol walk them.
fn walk_message(
    payload: &mut FieldWriter,
    message: &Message,
    annotations: &Annotations,
    plaintext_buffer: usize,
) {
    let plaintext = &annotations.plaintext.bytes;
    let context =
        MessageContext { answered_in: annotations.answered_in, is_decrypted: !plaintext.is_empty() };
    let dissector = message.kind.dissector();
    let widened = |range: &Range<u32>| range.start as usize..range.end as usize;
    match &message.content {
        Content::InPayload(range) => dissector.walk(&mut payload.within(widened(range)), &context),
        Content::InPlaintext(range) => {
            let mut out = payload.in_buffer(plaintext_buffer, plaintext);
            dissector.walk(&mut out.within(widened(range)), &context);
        }
        Content::Joined { bytes, frames } if frames.is_empty() => {
            dissector.walk(&mut payload.in_new_buffer("Decompressed", bytes), &context);
        }
        Content::Joined { bytes, frames } => {
            let mut out = payload.in_new_buffer("Reassembled", bytes);
            if annotations.tcp.is_some() {
                tcp::walk_reassembly(&mut out, frames);
            }
            dissector.walk(&mut out, &context);
        }
    }
}
