//! How a frame's bytes divide among its headers, its payload and its trailer.

use std::borrow::Cow;
use std::ops::Range;

use super::AnnotatedFrame;
use super::protocols::frame::is_extension;
use crate::decode::{NextLayer, Packet, Proto};
use crate::metrics::capture::TopProtocol;

/// The layer of the textbook stack that a part of a frame belongs to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum StackLayer {
    /// Ethernet and its like, with tags and tunnel headers.
    Link,
    /// IP with its extension headers, and ARP.
    Network,
    /// TCP, UDP and ICMP.
    Transport,
    /// What the innermost header carries.
    #[default]
    Payload,
    /// Padding, or the link's checksum.
    Trailer,
}

impl StackLayer {
    /// The layer that a header of `proto` belongs to.
    pub(crate) fn of(proto: Proto) -> StackLayer {
        match proto {
            Proto::Tcp | Proto::Udp | Proto::Icmp | Proto::Icmpv6 => StackLayer::Transport,
            Proto::Ipv4 | Proto::Ipv6 | Proto::Arp => StackLayer::Network,
            _ if is_extension(proto) => StackLayer::Network,
            _ => StackLayer::Link,
        }
    }

    /// The layer of a frame's or a flow's innermost protocol. One whose header is not decoded counts as payload.
    #[inline]
    pub(crate) fn of_innermost(protocol: TopProtocol) -> StackLayer {
        match protocol {
            TopProtocol::Header(NextLayer::Layer(proto)) => StackLayer::of(proto),
            _ => StackLayer::Payload,
        }
    }
}

/// One header of a frame, or its payload, or its trailer.
#[derive(Clone, Debug)]
pub(crate) struct FramePart {
    /// The name of its protocol, as people write it.
    pub name: Cow<'static, str>,
    /// Where it stands in the stack.
    pub layer: StackLayer,
    /// Its bytes on the wire. A snap length may have kept fewer.
    pub range: Range<usize>,
}

/// The parts of a frame in order. They leave no gap, and add up to the frame's length on the wire.
pub(crate) fn frame_parts(frame: AnnotatedFrame) -> Vec<FramePart> {
    let mut parts: Vec<FramePart> = Vec::new();
    let wire_len = (frame.frame.meta.wire_len as usize).max(frame.frame.data.len());
    for view in frame.packets() {
        let packet = view.decode();
        let padding_start = parts.last().map_or(0, |part| part.range.end);
        let padding = padding_start..packet.later_subframe_start as usize;
        parts.push(FramePart { name: "Padding".into(), layer: StackLayer::Trailer, range: padding });
        for layer in packet.own_layers() {
            let name = layer.proto.name().into();
            parts.push(FramePart { name, layer: StackLayer::of(layer.proto), range: layer.header() });
        }
        let name = payload_name(view, &packet);
        parts.push(FramePart { name, layer: StackLayer::Payload, range: packet.payload() });
    }
    let trailer = parts.last().map_or(0, |part| part.range.end)..wire_len;
    parts.push(FramePart { name: "Trailer".into(), layer: StackLayer::Trailer, range: trailer });
    // A packet that a firewall's log has cut was longer than its frame.
    for part in &mut parts {
        part.range.end = part.range.end.min(wire_len);
    }
    parts.retain(|part| !part.range.is_empty());
    parts
}

/// The flow's application protocol if the payload is its data, and otherwise what the last header says comes next.
fn payload_name(view: AnnotatedFrame, packet: &Packet) -> Cow<'static, str> {
    // An ICMP error belongs to the flow that it is about, but carries none of that flow's data.
    let is_flow_data = packet.next == NextLayer::Payload && packet.quoted_ip.is_none();
    match view.annotations.flow.and_then(|flow| flow.app) {
        Some(app) if is_flow_data => app.name().into(),
        _ => packet.next.name(),
    }
}
