//! The list of what is allowed: for each protocol, the fields that are kept or mapped. Checksums are not among them.

mod host;
mod icmp;
mod ip;
mod link;
mod options;
mod radio;
mod tcp;
mod tunnel;
mod wifi;

pub(super) use self::radio::flag_bad_fcs;
use super::header_copy::HeaderCopy;
use crate::decode::layout::{cisco_hdlc, mpls, ports, pppoe, udp, vlan};
use crate::decode::{Layer, Packet, Proto};

/// Copies the header of `layer`. `whole` spans the header and what it carries.
pub(super) fn copy(whole: &mut HeaderCopy, packet: &Packet, layer: &Layer) {
    // A header that the snap length cut spans all that was captured, so each protocol still names its fields.
    let header_len = layer.header().len();
    let header = &mut whole.part(0..header_len);
    match layer.proto {
        // These four decide for themselves where their copy ends.
        Proto::Tcp => return tcp::copy(header),
        Proto::Icmpv6 => return icmp::copy_v6(whole),
        Proto::Eapol => return wifi::copy_eapol(header),
        Proto::WlanManagement => return wifi::copy_management(header, packet),

        Proto::Ethernet | Proto::Subframe => link::copy_ethernet(header),
        Proto::Vlan | Proto::ServiceVlan => header.keep(0..vlan::TYPE_OR_LENGTH.end),
        Proto::Llc => link::copy_llc(header),
        Proto::Null => link::copy_null(header),
        Proto::Ppp => link::copy_ppp(header),
        Proto::Pppoe | Proto::PppoeDiscovery => header.keep(0..pppoe::LEN),
        Proto::CiscoHdlc => header.keep(0..cisco_hdlc::LEN),
        Proto::Arp => link::copy_arp(header),
        Proto::Sll => host::copy_sll(header),
        Proto::Sll2 => host::copy_sll2(header),
        Proto::Nflog => host::copy_nflog(header),
        Proto::Pktap => host::copy_pktap(header),
        Proto::Radiotap => radio::copy_radiotap(header),
        Proto::Ppi => radio::copy_ppi(header),
        Proto::Prism | Proto::Avs => radio::copy_prism_or_avs(header),
        Proto::Wlan => wifi::copy_mac_header(header),
        Proto::Mpls => header.keep(mpls::ENTRY),
        Proto::Gre => tunnel::copy_gre(header),
        Proto::Erspan => tunnel::copy_erspan(header),
        Proto::Vxlan => tunnel::copy_vxlan(header),
        Proto::Geneve => tunnel::copy_geneve(header),
        Proto::Gtp => tunnel::copy_gtp(header),
        Proto::Ipv4 => ip::copy_v4(header),
        Proto::Ipv6 => ip::copy_v6(header),
        Proto::HopByHop | Proto::DestinationOptions => ip::copy_v6_options(header),
        Proto::Routing => ip::copy_routing(header),
        Proto::Fragment => ip::copy_fragment(header),
        Proto::Ah => ip::copy_ah(header),
        Proto::Icmp => icmp::copy_v4(header),
        Proto::Udp => header.keep(ports::SRC.start..udp::LENGTH.end),
    }
    header.pad_to(header_len);
}
