//! A decoded frame: where its layers lie, and the IP and transport headers that the analysis follows.

use std::ops::Range;

use arrayvec::ArrayVec;

use super::icmp::Icmp;
use super::ip::Ip;
use super::tcp::Tcp;
use super::udp::Udp;

/// The most layers that are decoded: room for two tunnels with VLAN tags, and an ICMP error inside them.
const MAX_LAYERS: usize = 24;

/// A protocol whose header this module decodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Proto {
    Ethernet,
    Vlan,
    /// The provider's outer tag (802.1ad).
    ServiceVlan,
    Llc,
    /// Linux cooked capture, version 1.
    Sll,
    /// Linux cooked capture, version 2.
    Sll2,
    /// Linux's firewall log.
    Nflog,
    /// macOS's header that names the interface and the process.
    Pktap,
    /// BSD loopback.
    Null,
    Ppp,
    Pppoe,
    PppoeDiscovery,
    CiscoHdlc,
    Radiotap,
    /// Per-Packet Information, which some tools put before an 802.11 frame.
    Ppi,
    /// The radio header of older drivers.
    Prism,
    /// The radio header that succeeded Prism's.
    Avs,
    /// IEEE 802.11.
    Wlan,
    /// The body of an 802.11 management frame.
    WlanManagement,
    /// One of the subframes of an 802.11 A-MSDU.
    Subframe,
    /// EAP over LAN (IEEE 802.1X).
    Eapol,
    Mpls,
    Gre,
    Erspan,
    Vxlan,
    Geneve,
    /// GTP-U, the tunnel of mobile networks.
    Gtp,
    Arp,
    Ipv4,
    Ipv6,
    HopByHop,
    /// IPv6's routing header.
    Routing,
    /// IPv6's fragment header.
    Fragment,
    DestinationOptions,
    /// IPsec's authentication header.
    Ah,
    Icmp,
    Icmpv6,
    Tcp,
    Udp,
}

/// What a header says comes after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum NextLayer {
    /// Another header that this module decodes.
    Layer(Proto),
    /// The data that the last layer carries.
    Payload,
    /// Part of an IP datagram, which is decoded once the datagram is reassembled.
    Fragment,
    Encrypted,
    Nothing,
    /// A link type that is not decoded.
    Link(u16),
    /// An EtherType that is not decoded.
    EtherType(u16),
    /// An LLC service access point that is not decoded.
    Sap(u8),
    /// A PPP protocol that is not decoded.
    PppProtocol(u16),
    /// An IP protocol that is not decoded.
    IpProtocol(u8),
}

/// Why decoding stopped inside the last layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DecodeError {
    /// The capture kept too little of the frame.
    Truncated,
    /// The sender broke the protocol's rules, in the way that the text says.
    Malformed(&'static str),
    /// The frame has more layers than a [`Packet`] has room for.
    TooDeep,
}

/// Where a layer lies in its packet: `start <= header_end <= end`. Any of them may be past the captured bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layer {
    pub proto: Proto,
    pub start: u32,
    pub header_end: u32,
    /// The end of the layer's payload.
    pub end: u32,
    /// The layer belongs to the packet that an ICMP error quotes, and so is not traffic of its own.
    pub quoted: bool,
}

impl Layer {
    /// A layer that is not quoted.
    #[inline(always)]
    pub(super) fn new(proto: Proto, header: Range<usize>, end: usize) -> Layer {
        Layer {
            proto,
            start: header.start as u32,
            header_end: header.end as u32,
            end: end as u32,
            quoted: false,
        }
    }

    /// Where the header lies in the packet.
    pub(crate) fn header(&self) -> Range<usize> {
        self.start as usize..self.header_end as usize
    }

    /// Where the payload lies in the packet.
    pub(crate) fn payload(&self) -> Range<usize> {
        self.header_end as usize..self.end as usize
    }

    /// The length of header and payload together, on the wire.
    pub(crate) fn wire_len(&self) -> usize {
        (self.end - self.start) as usize
    }
}

/// The header that an IP packet carries, where it is one that the analysis follows.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Transport<'a> {
    Tcp(Tcp<'a>),
    Udp(Udp<'a>),
    Icmp(Icmp),
}

/// Whether to believe a file or a radiotap header which says that a frame ends in a frame check sequence (FCS).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FcsClaim {
    Believed,
    /// An IP packet runs into the place where the FCS would be.
    Contradicted,
    /// The claim was contradicted, and the frame is being decoded again without it.
    Ignored,
}

/// A decoded frame, or a decoded datagram that was reassembled from fragments.
#[derive(Clone, Debug)]
pub(crate) struct Packet<'a> {
    /// The captured bytes.
    pub data: &'a [u8],
    /// The length before any snap length cut it.
    pub wire_len: usize,
    /// The layers, outermost first.
    pub layers: ArrayVec<Layer, MAX_LAYERS>,
    /// What follows the last layer.
    pub next: NextLayer,
    /// Why the last layer is incomplete, if it is.
    pub error: Option<DecodeError>,
    /// The innermost IP header that an ICMP error does not quote.
    pub ip: Option<Ip>,
    /// The TCP, UDP or ICMP header that `ip` carries.
    pub transport: Option<Transport<'a>>,
    /// The IP header of the packet that an ICMP error quotes.
    pub quoted_ip: Option<Ip>,
    /// An 802.11 header says that the radio is retransmitting the frame.
    pub is_link_retry: bool,
    /// It has an 802.11 header.
    pub is_wlan: bool,
    /// It is 802.11 in a file that calls it Ethernet, as only Windows's pktmon writes.
    pub is_from_pktmon: bool,
    /// Where its subframe starts, if it is in an A-MSDU and is not the first. Otherwise 0.
    pub later_subframe_start: u32,
    /// Where the next subframe of its A-MSDU starts, if there is one.
    pub next_subframe_start: Option<u32>,
    /// Decoding has reached the packet that an ICMP error quotes.
    pub(super) is_in_quotation: bool,
    pub(super) fcs_claim: FcsClaim,
}

impl<'a> Packet<'a> {
    /// A packet of which no layer has been decoded yet.
    pub(super) fn new(data: &'a [u8], wire_len: usize) -> Self {
        Packet {
            data,
            wire_len,
            layers: ArrayVec::new(),
            next: NextLayer::Nothing,
            error: None,
            ip: None,
            transport: None,
            quoted_ip: None,
            is_link_retry: false,
            is_wlan: false,
            is_from_pktmon: false,
            later_subframe_start: 0,
            next_subframe_start: None,
            is_in_quotation: false,
            fcs_claim: FcsClaim::Believed,
        }
    }

    /// The captured part of `range`.
    pub(crate) fn bytes(&self, range: Range<usize>) -> &'a [u8] {
        self.data.get(range.start..range.end.min(self.data.len())).unwrap_or_default()
    }

    /// Where the last layer's payload lies.
    pub(crate) fn payload(&self) -> Range<usize> {
        self.layers.last().map_or(0..self.wire_len, Layer::payload)
    }

    /// Whether it is Ethernet, IP and one more header, with no tag or tunnel. Nearly all packets are.
    #[inline(always)]
    pub(crate) fn is_plain_ethernet(&self) -> bool {
        matches!(
            self.layers[..],
            [Layer { proto: Proto::Ethernet, .. }, Layer { proto: Proto::Ipv4 | Proto::Ipv6, .. }, _]
        )
    }

    /// The outermost layer of `proto`.
    pub(crate) fn find(&self, proto: Proto) -> Option<&Layer> {
        self.layers.iter().find(|layer| layer.proto == proto)
    }

    /// The captured bytes that `ip` carries, after any extension headers.
    pub(crate) fn ip_payload(&self, ip: &Ip) -> &'a [u8] {
        let start = ip.payload_start as usize;
        self.bytes(start..start + ip.payload_len as usize)
    }

    /// The innermost protocol that the headers name, not counting the packet that an ICMP error quotes.
    pub(crate) fn innermost_protocol(&self) -> NextLayer {
        let Some(last_layer) = self.layers.iter().rfind(|layer| !layer.quoted) else { return self.next };
        let names_undecoded_protocol = matches!(
            self.next,
            NextLayer::Link(_)
                | NextLayer::EtherType(_)
                | NextLayer::Sap(_)
                | NextLayer::PppProtocol(_)
                | NextLayer::IpProtocol(_)
        );
        if names_undecoded_protocol && !self.is_in_quotation {
            self.next
        } else if last_layer.proto == Proto::WlanManagement {
            NextLayer::Layer(Proto::Wlan)
        } else {
            NextLayer::Layer(last_layer.proto)
        }
    }

    /// Limits the length that an IP header states, counted from `start`, to what the enclosing layer has available.
    ///
    /// If the stated length would fit but for the frame's supposed FCS, the claim of an FCS is marked as contradicted.
    pub(super) fn clamp_ip_len(&mut self, start: usize, stated_len: usize, available_len: usize) -> usize {
        let overlaps_fcs = stated_len > available_len && start + stated_len <= self.wire_len;
        if overlaps_fcs && !self.is_in_quotation && self.fcs_claim == FcsClaim::Believed {
            self.fcs_claim = FcsClaim::Contradicted;
        }
        stated_len.min(available_len)
    }

    /// The place for the IP header that is being decoded: `quoted_ip` inside an ICMP error, and otherwise `ip`.
    pub(super) fn current_ip_mut(&mut self) -> &mut Option<Ip> {
        if self.is_in_quotation { &mut self.quoted_ip } else { &mut self.ip }
    }

    /// Records a transport header, unless an ICMP error only quotes it.
    pub(super) fn set_transport(&mut self, transport: Transport<'a>) {
        if !self.is_in_quotation {
            self.transport = Some(transport);
        }
    }
}
