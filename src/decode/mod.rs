//! Decodes one frame into a stack of borrowed headers, with no state and no allocation.
//!
//! Decoding never fails: a [`Packet`] holds every layer that could be read and says why it stopped.
//! Lengths come from headers, so they describe the wire even where a snap length cut the frame.

pub(crate) mod arp;
pub(crate) mod checksum;
pub(crate) mod dhcp;
pub(crate) mod eapol;
pub(crate) mod ethernet;
mod fast_path;
pub(crate) mod gtp;
mod header;
pub(crate) mod icmp;
pub(crate) mod ip;
pub(crate) mod layout;
pub(crate) mod link;
mod link_origin;
pub(crate) mod names;
pub(crate) mod nflog;
mod packet;
pub(crate) mod pktap;
pub(crate) mod radio;
pub(crate) mod reader;
pub(crate) mod tcp;
pub(crate) mod tunnel;
pub(crate) mod udp;
mod virtual_network;
pub(crate) mod wlan;

use std::ops::Range;

pub(crate) use ip::Ip;
pub(crate) use link_origin::{cooked_interface_index, is_cooked_outgoing};
pub(crate) use packet::{DecodeError, Layer, NextLayer, Packet, Proto, Transport};
pub use virtual_network::VirtualNetwork;

use self::header::{DecodedHeader, LayerBytes};
use self::packet::FcsClaim;
use crate::capture::{Frame, LinkType};

/// Decodes a frame. On a hot path, use [`with_decoded`].
pub(crate) fn decode<'a>(frame: &Frame<'a>) -> Packet<'a> {
    with_decoded(frame, Packet::clone)
}

/// Decodes a frame and lends the packet to `read`. A packet is large, and moving it takes longer than decoding it.
#[inline(always)]
pub(crate) fn with_decoded<'a, T>(frame: &Frame<'a>, read: impl FnOnce(&Packet<'a>) -> T) -> T {
    let wire_len = (frame.meta.wire_len as usize).max(frame.data.len());
    let len_without_fcs = wire_len.saturating_sub(frame.meta.fcs_len.into());
    let mut packet = Packet::new(frame.data, wire_len);
    let is_decoded = frame.meta.link == LinkType::ETHERNET && packet.try_fast_path(len_without_fcs);
    if !is_decoded {
        let first = link::first_layer(frame.meta.link, frame.data);
        let mut end = len_without_fcs;
        if frame.meta.link == LinkType::NFLOG
            && let Some(shortened) = nflog::shortened_packet(frame.data)
        {
            // The packet is decoded as if the capture's snap length had cut it.
            packet.data = packet.bytes(0..shortened.logged_end);
            packet.wire_len = wire_len.max(shortened.wire_end);
            end = packet.wire_len;
        }
        packet.decode_layers(first, 0..end);
        // Some tools claim an FCS that they did not keep. IP's own length is more reliable, so decode again without.
        if packet.fcs_claim == FcsClaim::Contradicted {
            packet = Packet { fcs_claim: FcsClaim::Ignored, ..Packet::new(packet.data, packet.wire_len) };
            packet.decode_layers(first, 0..packet.wire_len);
        }
        packet.is_from_pktmon = packet.is_wlan && frame.meta.link == LinkType::ETHERNET;
    }
    read(&packet)
}

/// Decodes the payload of a reassembled datagram. `ip` is the header of any of its fragments.
pub(crate) fn decode_datagram<'a>(ip: &Ip, payload: &'a [u8], wire_len: usize) -> Packet<'a> {
    let wire_len = wire_len.max(payload.len());
    let mut packet = Packet::new(payload, wire_len);
    packet.ip = Some(Ip { fragment: None, payload_start: 0, payload_len: wire_len as u32, ..*ip });
    packet.decode_layers(ip::next_for_protocol(ip.protocol), 0..wire_len);
    packet
}

impl<'a> Packet<'a> {
    /// Decodes one layer after another from the bytes in `range`, starting with `next`.
    fn decode_layers(&mut self, mut next: NextLayer, range: Range<usize>) {
        let Range { mut start, mut end } = range;
        while let NextLayer::Layer(proto) = next {
            if self.layers.is_full() {
                self.error = Some(DecodeError::TooDeep);
                break;
            }
            // Read before decoding, because an ICMP header starts a quotation but is not part of it.
            let quoted = self.is_in_quotation;
            let bytes = LayerBytes { captured: self.bytes(start..end), wire_len: end - start };
            let header = match self.decode_header(proto, bytes, start) {
                Ok(header) => header,
                Err(error) => {
                    self.error = Some(error);
                    DecodedHeader::new(bytes.captured.len(), NextLayer::Nothing)
                }
            };
            if let Some(total_len) = header.total_len {
                end = end.min(start + total_len);
            }
            let header_end = end.min(start + header.len);
            self.layers.push(Layer { quoted, ..Layer::new(proto, start..header_end, end) });
            next = header.next;
            start = header_end;
        }
        self.next = next;
    }

    /// Decodes the header of `proto`, which lies `start` bytes into the packet.
    #[inline(always)]
    fn decode_header(
        &mut self,
        proto: Proto,
        bytes: LayerBytes<'a>,
        start: usize,
    ) -> Result<DecodedHeader, DecodeError> {
        match proto {
            Proto::Ethernet => ethernet::decode(bytes),
            Proto::Vlan | Proto::ServiceVlan => ethernet::decode_vlan(bytes),
            Proto::Llc => ethernet::decode_llc(bytes),
            Proto::Sll => link::decode_sll(bytes),
            Proto::Sll2 => link::decode_sll2(bytes),
            Proto::Null => link::decode_null(bytes),
            Proto::Ppp => link::decode_ppp(bytes),
            Proto::Pppoe | Proto::PppoeDiscovery => link::decode_pppoe(bytes),
            Proto::CiscoHdlc => link::decode_cisco_hdlc(bytes),
            Proto::Nflog => nflog::decode(bytes),
            Proto::Pktap => pktap::decode(bytes),
            Proto::Radiotap => radio::decode_radiotap(bytes, self),
            Proto::Ppi => radio::decode_ppi(bytes, self),
            Proto::Prism | Proto::Avs => radio::decode_prism_or_avs(bytes),
            Proto::Wlan => wlan::decode(bytes, self),
            Proto::WlanManagement => Ok(wlan::management::decode(bytes)),
            Proto::Subframe => wlan::decode_subframe(bytes, start, self),
            Proto::Eapol => eapol::decode(bytes),
            Proto::Mpls => tunnel::decode_mpls(bytes),
            Proto::Gre => tunnel::decode_gre(bytes),
            Proto::Erspan => tunnel::decode_erspan(bytes),
            Proto::Vxlan => tunnel::decode_vxlan(bytes),
            Proto::Geneve => tunnel::decode_geneve(bytes),
            Proto::Gtp => gtp::decode(bytes),
            Proto::Arp => arp::decode(bytes),
            Proto::Ipv4 => ip::decode_v4(bytes, start, self),
            Proto::Ipv6 => ip::decode_v6(bytes, start, self),
            Proto::HopByHop | Proto::Routing | Proto::Fragment | Proto::DestinationOptions | Proto::Ah => {
                ip::decode_extension(proto, bytes, self)
            }
            Proto::Icmp | Proto::Icmpv6 => icmp::decode(proto, bytes, self),
            Proto::Tcp => tcp::decode(bytes, self),
            Proto::Udp => udp::decode(bytes, self),
        }
    }
}
