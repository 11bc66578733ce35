//! One DNS query in each link layer and tunnel that wirelab decodes.

use super::links::*;
use super::*;

pub(crate) struct Encapsulation {
    pub link: LinkNumber,
    pub frame: Vec<u8>,
    /// The frame's `frame.protocols`, up to the IP packet that holds the query.
    pub protocols: &'static str,
}

/// The query is for example.com, from 192.0.2.1:4000 to 192.0.2.53:53.
pub(crate) fn encapsulations() -> Vec<Encapsulation> {
    const SNAP: &[u8] = b"\xaa\xaa\x03\0\0\0\x08\x00";
    const SERVICE_TAG: &[u8] = b"\x88\xa8\0\x01";
    const VLAN_TAG: &[u8] = b"\x81\x00\x00\x07";
    const PPPOE_SESSION: &[u8] = b"\x88\x64\x11\0\0\x01";
    const PPP_IPV4: &[u8] = b"\0\x21";
    const TWO_MPLS_LABELS: &[u8] = b"\x88\x47\0\x01\0\x40\0\x02\x01\x40";
    const SLL: &[u8] = b"\0\0\x03\x04\0\x06\0\0\0\0\0\0\0\0\x08\x00";
    const SLL2: &[u8] = b"\x08\x00\0\0\0\0\0\x02\xff\xfe\x04\0\0\0\0\0\0\0\0\0";
    const RADIOTAP_WITH_FCS: &[u8] = b"\0\0\x09\0\x02\0\0\0\x10";
    const GRE_WITH_KEY: &[u8] = b"\x20\0\x08\x00\0\0\0\x05";
    const GRE_WITH_ERSPAN: &[u8] = b"\x10\0\x88\xbe\0\0\0\x01\x10\0\0\x01\0\0\0\0";
    const VXLAN: &[u8] = b"\x08\0\0\0\0\0\x07\0";

    let query = udp_packet("192.0.2.1:4000", "192.0.2.53:53", &dns_query(1, "example.com", TYPE_A));
    let after = |header: &[u8]| [header, &query].concat();
    let length_with = |header: &[u8]| ((header.len() + query.len()) as u16).to_be_bytes();
    let tunnel =
        |protocol, payload: &[u8]| IpFields::new(test_address(8), test_address(9), protocol).packet(payload);

    let ethernet = ethernet_frame(&[ETHERTYPE_IPV4, &query]);
    let tagged = ethernet_frame(&[SERVICE_TAG, VLAN_TAG, VLAN_TAG, VLAN_TAG, ETHERTYPE_IPV4, &query]);
    let padded_llc = ethernet_frame(&[&length_with(SNAP), SNAP, &query, &[0; 9]]);
    let pppoe = ethernet_frame(&[PPPOE_SESSION, &length_with(PPP_IPV4), PPP_IPV4, &query]);
    let qos_data = [&b"\x88\x01"[..], &[0; 24], SNAP, &query].concat();
    let radiotap = [RADIOTAP_WITH_FCS, &qos_data, b"FCS!"].concat();
    let erspan = tunnel(GRE, &[GRE_WITH_ERSPAN, &ethernet].concat());
    let vxlan = udp_packet("192.0.2.8:50000", "192.0.2.9:4789", &[VXLAN, &ethernet].concat());
    let gtp = udp_packet("192.0.2.8:2152", "192.0.2.9:2152", &gtp_message(0xff, 7, &query));
    let pktap = [pktap_header(1, "en0", true, "dig"), ethernet.clone()].concat();
    let prism = [&b"\x44\0\0\0\x0c\0\0\0wlan"[..], &qos_data].concat();
    let avs = [&b"\x80\x21\x10\x01\0\0\0\x08"[..], &qos_data].concat();

    let all = [
        (LinkNumber::ETHERNET, tagged, "eth:ieee8021ad:vlan:vlan:vlan:ip"),
        (LinkNumber::ETHERNET, padded_llc, "eth:llc:ip"),
        (LinkNumber::ETHERNET, pppoe, "eth:pppoe:ppp:ip"),
        (LinkNumber::ETHERNET, ethernet_frame(&[TWO_MPLS_LABELS, &query]), "eth:mpls:mpls:ip"),
        (LinkNumber::LINUX_SLL, after(SLL), "sll:ip"),
        (LinkNumber::LINUX_SLL2, after(SLL2), "sll:ip"),
        (LinkNumber::NULL, after(&[2, 0, 0, 0]), "null:ip"),
        (LinkNumber::LOOP, after(&[0, 0, 0, 2]), "null:ip"),
        (LinkNumber::PPP, after(b"\xff\x03\0\x21"), "ppp:ip"),
        (LinkNumber::IEEE802_11, qos_data, "wlan:llc:ip"),
        (LinkNumber::RADIOTAP, radiotap, "radiotap:wlan:llc:ip"),
        (LinkNumber::RAW, tunnel(IP_IN_IP, &query), "ip:ip"),
        (LinkNumber::RAW, tunnel(GRE, &after(GRE_WITH_KEY)), "ip:gre:ip"),
        (LinkNumber::RAW, erspan, "ip:gre:erspan:eth:ip"),
        (LinkNumber::RAW, vxlan, "ip:udp:vxlan:eth:ip"),
        (LinkNumber::RAW, gtp, "ip:udp:gtp:ip"),
        (LinkNumber::NFLOG, nflog_frame(u16::to_le_bytes, 3, &query), "nflog:ip"),
        (LinkNumber::NFLOG, nflog_frame(u16::to_be_bytes, 3, &query), "nflog:ip"),
        (LinkNumber::PKTAP, pktap, "pktap:eth:ip"),
        (LinkNumber::USER2, after(&pktap_header(12, "pdp_ip0", true, "dig")), "pktap:ip"),
        (LinkNumber::PRISM, prism, "prism:wlan:llc:ip"),
        (LinkNumber::PRISM, avs, "wlancap:wlan:llc:ip"),
        (LinkNumber::ETHERNET, wlan_data(Client, PROTECTED, &with_snap(&query)), "wlan:llc:ip"),
        (LinkNumber::IEEE802_11, a_msdu(Client, 0, &[&query]), "wlan:wlan_aggregate:llc:ip"),
    ];
    all.into_iter().map(|(link, frame, protocols)| Encapsulation { link, frame, protocols }).collect()
}
