//! One frame to a stack of borrowed headers. No state, no allocation.
//!
//! Decoding never fails: a [`Packet`] holds every layer that could be read and says why it stopped.
//! Lengths come from headers, so they describe the wire even where a snap length cut the frame.

pub mod arp;
pub mod checksum;
mod common;
pub mod dhcp;
mod ethernet;
pub mod icmp;
pub mod ip;
mod link;
pub mod names;
mod packet;
pub mod reader;
pub mod tcp;
mod tenant;
mod tunnel;
pub mod udp;
mod wlan;

pub use ip::Ip;
pub use packet::{Fault, Layer, Next, Packet, Proto, Transport};
pub use tenant::Tenant;

use self::packet::FrameChecksum;
use crate::capture::{Frame, LinkType};

/// What is left of a frame at the start of a layer.
#[derive(Clone, Copy)]
struct Rest<'a> {
    captured: &'a [u8],
    /// Bytes that the enclosing layer says are left; never fewer than were captured.
    wire_len: usize,
}

impl<'a> Rest<'a> {
    fn header(&self, len: usize) -> Result<&'a [u8], Fault> {
        self.captured.get(..len).ok_or(self.shortfall(len))
    }

    fn fixed<const LEN: usize>(&self) -> Result<&'a [u8; LEN], Fault> {
        self.captured.first_chunk().ok_or(self.shortfall(LEN))
    }

    fn shortfall(&self, needed: usize) -> Fault {
        if needed <= self.wire_len {
            Fault::Truncated
        } else {
            Fault::Malformed("the header runs past its packet")
        }
    }

    /// What follows a header, up to `total_len` from the start of this layer.
    fn payload(&self, header_len: usize, total_len: usize) -> &'a [u8] {
        self.captured.get(header_len..total_len.min(self.captured.len())).unwrap_or_default()
    }
}

/// What a protocol's decoder learned from its header.
struct Step {
    header_len: usize,
    /// Header and payload together, where the header states it.
    total_len: Option<usize>,
    next: Next,
}

impl Step {
    fn new(header_len: usize, next: Next) -> Step {
        Step { header_len, total_len: None, next }
    }
}

pub fn decode<'a>(frame: &Frame<'a>) -> Packet<'a> {
    with_decoded(frame, Packet::clone)
}

/// Lends what [`decode`] gives. A packet is large, and moving it takes longer than decoding it.
#[inline(always)]
pub fn with_decoded<'a, T>(frame: &Frame<'a>, read: impl FnOnce(&Packet<'a>) -> T) -> T {
    let wire_len = (frame.meta.wire_len as usize).max(frame.data.len());
    let end = wire_len.saturating_sub(frame.meta.fcs_len.into());
    let mut packet = Packet::new(frame.data, wire_len);
    if frame.meta.link != LinkType::ETHERNET || packet.take_if_common(end).is_none() {
        let first = link::first_layer(frame.meta.link, frame.data);
        packet.descend(first, end);
        // Some tools claim a frame checksum that they did not keep. IP's own length is the better witness.
        if packet.checksum == FrameChecksum::Contradicted {
            packet = Packet { checksum: FrameChecksum::Absent, ..Packet::new(frame.data, wire_len) };
            packet.descend(first, wire_len);
        }
    }
    read(&packet)
}

/// Decodes the payload of a datagram that was put together from fragments of `ip`.
pub fn decode_datagram<'a>(ip: &Ip, payload: &'a [u8], wire_len: usize) -> Packet<'a> {
    let wire_len = wire_len.max(payload.len());
    let mut packet = Packet::new(payload, wire_len);
    packet.ip = Some(Ip { fragment: None, payload_start: 0, payload_len: wire_len as u32, ..*ip });
    packet.descend(ip::next_for(ip.protocol), wire_len);
    packet
}

impl<'a> Packet<'a> {
    /// Reads each layer from `next` on, in the first `end` bytes.
    fn descend(&mut self, mut next: Next, mut end: usize) {
        let mut start = 0;
        while let Next::Layer(proto) = next {
            if self.layers.is_full() {
                self.fault = Some(Fault::TooDeep);
                break;
            }
            let (rest, quoted) =
                (Rest { captured: self.bytes(start..end), wire_len: end - start }, self.quoting);
            let step = self.step(proto, rest, start).unwrap_or_else(|fault| {
                self.fault = Some(fault);
                Step::new(rest.captured.len(), Next::Nothing)
            });
            end = step.total_len.map_or(end, |total| end.min(start + total));
            let header_end = end.min(start + step.header_len);
            self.layers.push(Layer {
                proto,
                start: start as u32,
                header_end: header_end as u32,
                end: end as u32,
                quoted,
            });
            (next, start) = (step.next, header_end);
        }
        self.next = next;
    }

    #[inline(always)]
    fn step(&mut self, proto: Proto, rest: Rest<'a>, start: usize) -> Result<Step, Fault> {
        match proto {
            Proto::Ethernet => ethernet::frame(rest),
            Proto::Vlan | Proto::ServiceVlan => ethernet::vlan(rest),
            Proto::Llc => ethernet::llc(rest),
            Proto::Sll => link::cooked_v1(rest),
            Proto::Sll2 => link::cooked_v2(rest),
            Proto::Null => link::null(rest),
            Proto::Ppp => link::ppp(rest),
            Proto::Pppoe | Proto::PppoeDiscovery => link::pppoe(rest),
            Proto::CiscoHdlc => link::cisco_hdlc(rest),
            Proto::Radiotap => wlan::radiotap(rest, self),
            Proto::Ppi => wlan::ppi(rest),
            Proto::Wlan => wlan::frame(rest, self),
            Proto::Mpls => tunnel::mpls(rest),
            Proto::Gre => tunnel::gre(rest),
            Proto::Erspan => tunnel::erspan(rest),
            Proto::Vxlan => tunnel::vxlan(rest),
            Proto::Geneve => tunnel::geneve(rest),
            Proto::Arp => arp::step(rest),
            Proto::Ipv4 => ip::v4(rest, start, self),
            Proto::Ipv6 => ip::v6(rest, start, self),
            Proto::HopByHop | Proto::Routing | Proto::Fragment | Proto::DestinationOptions | Proto::Ah => {
                ip::extension(proto, rest, self)
            }
            Proto::Icmp | Proto::Icmpv6 => icmp::step(proto, rest, self),
            Proto::Tcp => tcp::step(rest, self),
            Proto::Udp => udp::step(rest, self),
        }
    }
}
