//! The fields of the wired link layers and of ARP, and their parts of the summary line.

use super::prelude::*;
use crate::decode::arp::{Arp, REPLY, REQUEST};
use crate::decode::ethernet::is_length;
use crate::decode::layout::{
    ByteRange, MAC_LEN, arp, cisco_hdlc, ethernet, llc, null, pppoe, sll, sll2, vlan,
};
use crate::decode::link::ppp_protocol_start;
use crate::decode::names::{ETHER_TYPES, PPP_PROTOCOLS, SAPS, ValueNames};
use crate::decode::reader::{Reader, be16};
use crate::decode::{Layer, Packet, Proto};
use crate::walker::value;

const ARP_OPCODES: ValueNames = &[(1, "Request"), (2, "Reply"), (3, "Reverse request"), (4, "Reverse reply")];
const HARDWARE_TYPES: ValueNames =
    &[(1, "Ethernet"), (512, "PPP"), (768, "IP tunnel"), (772, "Loopback"), (778, "GRE"), (65534, "None")];
const PACKET_TYPES: ValueNames =
    &[(0, "To this host"), (1, "Broadcast"), (2, "Multicast"), (3, "To another host"), (4, "From this host")];
const FAMILIES: ValueNames =
    &[(2, "IPv4"), (10, "IPv6"), (23, "IPv6"), (24, "IPv6"), (28, "IPv6"), (30, "IPv6")];
const PPPOE_CODES: ValueNames = &[
    (0, "Session data"),
    (0x07, "Offer"),
    (0x09, "Initiation"),
    (0x19, "Request"),
    (0x65, "Confirmation"),
    (0xa7, "Termination"),
];
/// The longest that padding makes a frame: Ethernet's minimum of 60 bytes, and two VLAN tags that were added later.
const MAX_PADDED_FRAME_LEN: usize = 60 + 2 * 4;

fields! {
    LAYERS {
        ETH = field("eth", "Ethernet", Protocol, "Carries a packet across one link, from one network card to the next.");
        VLAN = field("vlan", "VLAN tag", Protocol, "Says which of the virtual networks on a shared link the frame belongs to.");
        SERVICE_VLAN = field("ieee8021ad", "Service VLAN tag", Protocol, "A provider's tag, put outside any that its customer uses.");
        LLC = field("llc", "Logical Link Control", Protocol, "Names the payload on links whose own header does not.");
        SLL = field("sll", "Linux cooked capture", Protocol, "Put by Linux in place of the real link header; it was not on the wire.");
        NULL = field("null", "Loopback", Protocol, "Put by the host before a packet that never left it.");
        PPP = field("ppp", "Point-to-Point Protocol", Protocol, "Carries packets over a link that has only two ends.");
        PPPOE = field("pppoe", "PPP over Ethernet", Protocol, "Carries one subscriber's PPP session across an Ethernet.");
        CHDLC = field("chdlc", "Cisco HDLC", Protocol, "Carries packets over a serial link.");
        ARP = field("arp", "Address Resolution Protocol", Protocol, "Finds the network card that has an IPv4 address on this link.");
    }
    ETHERNET_HEADER {
        DST = field("eth.dst", "Destination", Mac, "The next card to receive the frame: often a router's, not the final host's.").bytes(ethernet::DST).with_alias(&ADDR);
        DST_IG = field("eth.dst.ig", "Group address", Bool, "Set for broadcast and multicast.").bytes(ethernet::DST_FIRST_BYTE).mask(ethernet::GROUP_BIT).nested();
        SRC = field("eth.src", "Source", Mac, "The card that put the frame on this link.").bytes(ethernet::SRC).with_alias(&ADDR);
    }
    VLAN_HEADER {
        PRIORITY = field("vlan.priority", "Priority", Dec, "The class by which switches queue the frame.").bytes(vlan::TAG_CONTROL).mask(vlan::PRIORITY_MASK);
        DEI = field("vlan.dei", "Drop eligible", Bool, "The frame may be dropped first under congestion.").bytes(vlan::TAG_CONTROL).mask(vlan::DROP_ELIGIBLE_BIT);
        VLAN_ID = field("vlan.id", "ID", Dec, "The virtual network's number.").bytes(vlan::TAG_CONTROL).mask(vlan::ID_MASK as u64);
    }
    SERVICE_VLAN_HEADER {
        SERVICE_PRIORITY = field("ieee8021ad.priority", "Priority", Dec, "The class by which switches queue the frame.").bytes(vlan::TAG_CONTROL).mask(vlan::PRIORITY_MASK);
        SERVICE_ID = field("ieee8021ad.id", "ID", Dec, "The provider's number for the customer's network.").bytes(vlan::TAG_CONTROL).mask(vlan::ID_MASK as u64);
        SERVICE_TYPE = field("ieee8021ad.etype", "Type", Hex(4), "Names the protocol in the payload.").bytes(vlan::TYPE_OR_LENGTH).selects_next_layer(ETHER_TYPES);
    }
    LLC_HEADER {
        DSAP = field("llc.dsap", "Destination SAP", Hex(2), "The protocol that should get the payload.").bytes(llc::DSAP).with_names(SAPS);
        SSAP = field("llc.ssap", "Source SAP", Hex(2), "The protocol that sent the payload.").bytes(llc::SSAP).with_names(SAPS);
        CONTROL = field("llc.control", "Control", Hex(4), "The kind of frame; 3 is plain data.").bytes(llc::CONTROL);
        OUI = field("llc.oui", "Organisation", Dec, "Who assigns the type that follows; 0 means an EtherType.").bytes(llc::SNAP_OUI);
        LLC_TYPE = field("llc.type", "Type", Hex(4), "Names the protocol in the payload.").bytes(llc::SNAP_TYPE).selects_next_layer(ETHER_TYPES);
    }
    PPPOE_HEADER {
        PPPOE_CODE = field("pppoe.code", "Code", Hex(2), "A step of discovery, or 0 for a session's PPP data.").bytes(pppoe::CODE).selects_next_layer(PPPOE_CODES);
        SESSION = field("pppoe.session_id", "Session", Hex(4), "Tells this subscriber's session from others.").bytes(pppoe::SESSION_ID);
        PPPOE_LEN = field("pppoe.payload_length", "Payload length", Dec, "Bytes after this header.").bytes(pppoe::PAYLOAD_LEN);
    }
    ARP_HEADER {
        HW_TYPE = field("arp.hw.type", "Hardware type", Dec, "The kind of link address.").bytes(arp::HARDWARE_TYPE).with_names(HARDWARE_TYPES);
        PROTO_TYPE = field("arp.proto.type", "Protocol type", Hex(4), "The kind of network address.").bytes(arp::PROTOCOL_TYPE).with_names(ETHER_TYPES);
        HW_SIZE = field("arp.hw.size", "Hardware size", Dec, "Bytes in a link address.").bytes(arp::HARDWARE_SIZE);
        PROTO_SIZE = field("arp.proto.size", "Protocol size", Dec, "Bytes in a network address.").bytes(arp::PROTOCOL_SIZE);
        OPCODE = field("arp.opcode", "Opcode", Dec, "Whether this asks or answers.").bytes(arp::OPCODE).with_names(ARP_OPCODES);
    }
    ARP_ADDRESSES {
        SENDER_MAC = field("arp.src.hw_mac", "Sender MAC", Mac, "The sender's card; in a reply, the answer.").bytes(arp::SENDER_MAC);
        SENDER_IP = field("arp.src.proto_ipv4", "Sender IP", Ipv4, "The sender's IP address.").bytes(arp::SENDER_IP);
        TARGET_MAC = field("arp.dst.hw_mac", "Target MAC", Mac, "The other host's card; in a request, still unknown.").bytes(arp::TARGET_MAC);
        TARGET_IP = field("arp.dst.proto_ipv4", "Target IP", Ipv4, "The other host's IP address; in a request, the question.").bytes(arp::TARGET_IP);
    }
    OTHER {
        ADDR = field("eth.addr", "Address", Mac, "Either Ethernet address.");
        TYPE = field("eth.type", "Type", Hex(4), "Names the protocol in the payload.").selects_next_layer(ETHER_TYPES);
        LEN = field("eth.len", "Length", Dec, "Up to 1500 this is the payload's length, and LLC follows.").selects_next_layer(&[]);
        PADDING = field("eth.padding", "Padding", Bytes, "Fills the frame to Ethernet's minimum of 60 bytes; it is not payload.");
        TRAILER = field("eth.trailer", "Trailer", Bytes, "Bytes after the packet that it does not count.");
        FCS = field("eth.fcs", "Frame check sequence", Hex(8), "A CRC of the frame; cards usually strip it before capture.");
        VLAN_TYPE = field("vlan.etype", "Type", Hex(4), "Names the protocol in the payload.").selects_next_layer(ETHER_TYPES);
        VLAN_LEN = field("vlan.len", "Length", Dec, "Up to 1500 this is the payload's length, and LLC follows.").selects_next_layer(&[]);
        PACKET_TYPE = field("sll.pkttype", "Packet type", Dec, "Whether the capturing host sent or received the packet.").with_names(PACKET_TYPES);
        SLL_HARDWARE = field("sll.hatype", "Link type", Dec, "The kind of interface.").with_names(HARDWARE_TYPES);
        SLL_SOURCE = field("sll.src.eth", "Source", Mac, "The card that sent the frame.");
        SLL_TYPE = field("sll.etype", "Protocol", Hex(4), "Names the protocol in the payload.").selects_next_layer(ETHER_TYPES);
        IFINDEX = field("sll.ifindex", "Interface index", Dec, "The interface that saw the packet, as `ip link` numbers them.");
        IFNAME = field("sll.ifname", "Interface", Text, "The name of the interface with that index; only a live capture knows it.");
        FAMILY = field("null.family", "Family", Dec, "Names the protocol in the payload.").selects_next_layer(FAMILIES);
        PPP_PROTOCOL = field("ppp.protocol", "Protocol", Hex(4), "Names the protocol in the payload.").selects_next_layer(PPP_PROTOCOLS);
        CHDLC_PROTOCOL = field("chdlc.protocol", "Protocol", Hex(4), "Names the protocol in the payload.").selects_next_layer(ETHER_TYPES);
    }
}

/// Adds the fields of the link or ARP header that `out` starts with.
///
/// `interface_name` is what a live capture knows of the index in a cooked header.
pub(crate) fn walk(out: &mut FieldWriter, layer: &Layer, packet: &Packet, interface_name: Option<&str>) {
    let protocol = match layer.proto {
        Proto::Ethernet => return walk_ethernet(out, layer, packet),
        Proto::Vlan => &VLAN,
        Proto::ServiceVlan => &SERVICE_VLAN,
        Proto::Llc => &LLC,
        Proto::Sll | Proto::Sll2 => &SLL,
        Proto::Null => &NULL,
        Proto::Ppp => &PPP,
        Proto::Pppoe | Proto::PppoeDiscovery => &PPPOE,
        Proto::CiscoHdlc => &CHDLC,
        _ => &ARP,
    };
    let bytes = out.data;
    let header_len = layer.header().len();
    let mut out = out.read_subtree(protocol, 0..header_len, format_args!("{}", protocol.label));
    let out = &mut out.within(0..header_len);
    match layer.proto {
        Proto::Vlan => {
            out.read_fixed(VLAN_HEADER);
            read_type_or_length(out, vlan::TYPE_OR_LENGTH, &VLAN_TYPE, &VLAN_LEN);
        }
        Proto::ServiceVlan => out.read_fixed(SERVICE_VLAN_HEADER),
        Proto::Llc => out.read_fixed(LLC_HEADER),
        Proto::Sll => walk_sll(out),
        Proto::Sll2 => walk_sll2(out, interface_name),
        Proto::Null => {
            // In either byte order, the family is the one byte that is not zero.
            let family_bytes = Reader::within(bytes, null::FAMILY).bytes();
            out.add(&FAMILY, null::FAMILY, family_bytes.iter().copied().max().unwrap_or(0));
        }
        Proto::Ppp => out.read(&PPP_PROTOCOL, ppp_protocol_start(bytes).min(header_len)..header_len),
        Proto::Pppoe | Proto::PppoeDiscovery => out.read_fixed(PPPOE_HEADER),
        Proto::CiscoHdlc => out.read(&CHDLC_PROTOCOL, cisco_hdlc::PROTOCOL),
        Proto::Arp => {
            out.read_fixed(ARP_HEADER);
            if Arp::parse(bytes).is_some() {
                out.read_fixed(ARP_ADDRESSES);
            }
        }
        _ => {}
    }
}

fn walk_ethernet(out: &mut FieldWriter, layer: &Layer, packet: &Packet) {
    let src = value::ColonHex(Reader::within(out.data, ethernet::SRC).bytes());
    let dst = value::ColonHex(Reader::within(out.data, ethernet::DST).bytes());
    let out = &mut out.read_subtree(&ETH, 0..layer.header().len(), format_args!("Ethernet, {src} → {dst}"));
    out.read_fixed(ETHERNET_HEADER);
    read_type_or_length(out, ethernet::TYPE_OR_LENGTH, &TYPE, &LEN);
    let is_outermost = layer.start == 0;
    if is_outermost {
        walk_trailer(out, packet);
    }
}

/// Adds the last field of an Ethernet header or VLAN tag, as an EtherType or as a length, whichever it is.
fn read_type_or_length(
    out: &mut FieldWriter,
    range: ByteRange,
    as_type: &'static Field,
    as_length: &'static Field,
) {
    let field = if be16(out.data, range.start).is_some_and(is_length) { as_length } else { as_type };
    out.read(field, range);
}

/// Adds what follows the packet in the Ethernet frame that `out` holds: padding or a trailer, and then the FCS.
fn walk_trailer(out: &mut FieldWriter, packet: &Packet) {
    // Ethernet states no length, so the packet ends where the shortest layer does.
    let packet_end = packet.layers.iter().map(|layer| layer.end as usize).min().unwrap_or(0);
    let fcs_start = find_fcs(out.data, packet_end);
    let trailer_end = fcs_start.unwrap_or(out.data.len());
    if packet_end < trailer_end {
        let field = if trailer_end <= MAX_PADDED_FRAME_LEN { &PADDING } else { &TRAILER };
        out.read(field, packet_end..trailer_end);
    }
    if let Some(fcs_start) = fcs_start {
        out.read(&FCS, fcs_start..out.data.len());
    }
}

/// Where the frame check sequence starts, if the frame's last bytes lie past `packet_end` and are the CRC of the rest.
fn find_fcs(frame: &[u8], packet_end: usize) -> Option<usize> {
    let (covered, fcs) = frame.split_last_chunk::<{ ethernet::FCS_LEN }>()?;
    if covered.len() < packet_end {
        return None;
    }
    let mut crc = flate2::Crc::new();
    crc.update(covered);
    (*fcs == crc.sum().to_le_bytes()).then_some(covered.len())
}

fn walk_sll(out: &mut FieldWriter) {
    out.read(&PACKET_TYPE, sll::PACKET_TYPE);
    out.read(&SLL_HARDWARE, sll::HARDWARE_TYPE);
    if out.data.get(sll::ADDRESS_LEN) == Some(&[MAC_LEN as u8]) {
        out.read(&SLL_SOURCE, sll::SRC_MAC);
    }
    out.read(&SLL_TYPE, sll::PROTOCOL);
}

fn walk_sll2(out: &mut FieldWriter, interface_name: Option<&str>) {
    out.read(&PACKET_TYPE, sll2::PACKET_TYPE);
    out.read(&SLL_HARDWARE, sll2::HARDWARE_TYPE);
    out.read(&IFINDEX, sll2::INTERFACE_INDEX);
    out.add_derived_if_some(&IFNAME, interface_name);
    if out.data.get(sll2::ADDRESS_LEN) == Some(&[MAC_LEN as u8]) {
        out.read(&SLL_SOURCE, sll2::SRC_MAC);
    }
    out.read(&SLL_TYPE, sll2::PROTOCOL);
}

/// Writes the summary line of an ARP message, such as "Who has 192.0.2.1? Tell 192.0.2.2".
pub(crate) fn describe_arp(info: &mut String, message: &[u8]) -> fmt::Result {
    let Some(Arp { opcode, sender_mac, sender_ip, target_ip }) = Arp::parse(message) else { return Ok(()) };
    let sender_mac = value::ColonHex(&sender_mac);
    match opcode {
        // Announcements and probes are those of address conflict detection (RFC 5227).
        REQUEST if sender_ip == target_ip => write!(info, "Announcement: {sender_ip} is at {sender_mac}"),
        REQUEST if sender_ip.is_unspecified() => write!(info, "Probe: does anyone have {target_ip}?"),
        REQUEST => write!(info, "Who has {target_ip}? Tell {sender_ip}"),
        REPLY => write!(info, "{sender_ip} is at {sender_mac}"),
        _ => write!(info, "Opcode {opcode} from {sender_mac}"),
    }
}
