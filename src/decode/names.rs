//! What protocol numbers are called. The numbers are IANA's and the IEEE's.

use std::borrow::Cow;
use std::fmt::Arguments;

use super::{NextLayer, Proto, ip};

/// A table of a field's values and their names.
pub(crate) type ValueNames = &'static [(u32, &'static str)];

/// The name that `names` gives to `number`, or else the number in hex.
pub(crate) fn name_or_hex(names: ValueNames, number: impl Into<u64>) -> Cow<'static, str> {
    let number = number.into();
    name_or(names, number, format_args!("{number:#x}"))
}

/// The name that `names` gives to `number`.
pub(crate) fn name_of(names: ValueNames, number: impl Into<u64>) -> Option<&'static str> {
    let number = number.into();
    names.iter().find(|(known, _)| u64::from(*known) == number).map(|(_, name)| *name)
}

#[rustfmt::skip]
pub(crate) const ETHER_TYPES: ValueNames = &[
    (0x0800, "IPv4"), (0x0806, "ARP"), (0x0842, "Wake-on-LAN"), (0x22eb, "ERSPAN"), (0x6558, "Ethernet"),
    (0x8035, "RARP"), (0x809b, "AppleTalk"), (0x8100, "802.1Q VLAN"), (0x8137, "IPX"), (0x86dd, "IPv6"),
    (0x8808, "Flow control"), (0x8809, "LACP"), (0x880b, "PPP"), (0x8847, "MPLS"), (0x8848, "MPLS"),
    (0x8863, "PPPoE discovery"), (0x8864, "PPPoE"), (0x888e, "EAPOL"), (0x8892, "PROFINET"),
    (0x88a8, "802.1ad VLAN"), (0x88be, "ERSPAN"), (0x88cc, "LLDP"), (0x88e5, "MACsec"), (0x88f7, "PTP"),
    (0x8906, "FCoE"), (0x9000, "Loop test"), (0x9100, "Stacked VLAN"),
];

#[rustfmt::skip]
pub(crate) const IP_PROTOCOLS: ValueNames = &[
    (0, "Hop-by-hop options"), (1, "ICMP"), (2, "IGMP"), (4, "IPv4"), (6, "TCP"), (17, "UDP"), (33, "DCCP"),
    (41, "IPv6"), (43, "Routing header"), (44, "Fragment header"), (46, "RSVP"), (47, "GRE"), (50, "ESP"),
    (51, "AH"), (58, "ICMPv6"), (59, "No next header"), (60, "Destination options"), (88, "EIGRP"), (89, "OSPF"),
    (103, "PIM"), (112, "VRRP"), (115, "L2TP"), (132, "SCTP"), (135, "Mobility"), (136, "UDP-Lite"),
    (137, "MPLS"), (143, "Ethernet"),
];

#[rustfmt::skip]
pub(crate) const PPP_PROTOCOLS: ValueNames = &[
    (0x0021, "IPv4"), (0x0057, "IPv6"), (0x00fd, "PPP compressed"), (0x0281, "MPLS"), (0x8021, "IPCP"),
    (0x8057, "IPv6CP"), (0x80fd, "CCP"), (0xc021, "LCP"), (0xc023, "PAP"), (0xc223, "CHAP"),
];

/// LLC's service access points.
pub(crate) const SAPS: ValueNames =
    &[(0x06, "IP"), (0x42, "STP"), (0xaa, "SNAP"), (0xe0, "IPX"), (0xf0, "NetBIOS"), (0xfe, "OSI")];

#[rustfmt::skip]
const TCP_SERVICES: ValueNames = &[
    (7, "Echo"), (20, "FTP data"), (21, "FTP"), (22, "SSH"), (23, "Telnet"), (25, "SMTP"), (53, "DNS"), (80, "HTTP"),
    (88, "Kerberos"), (110, "POP3"), (139, "NetBIOS"), (143, "IMAP"), (179, "BGP"), (389, "LDAP"), (443, "HTTPS"),
    (445, "SMB"), (465, "SMTPS"), (554, "RTSP"), (587, "SMTP"), (636, "LDAPS"), (853, "DoT"), (993, "IMAPS"),
    (995, "POP3S"), (1433, "SQL Server"), (1883, "MQTT"), (2049, "NFS"), (3306, "MySQL"), (3389, "RDP"),
    (5060, "SIP"), (5201, "iperf3"), (5432, "PostgreSQL"), (5672, "AMQP"), (5900, "VNC"),
    (9092, "Kafka"), (11211, "Memcached"), (27017, "MongoDB"),
];

#[rustfmt::skip]
const UDP_SERVICES: ValueNames = &[
    (7, "Echo"), (53, "DNS"), (67, "DHCP"), (68, "DHCP"), (69, "TFTP"), (88, "Kerberos"), (123, "NTP"), (137, "NBNS"),
    (138, "NetBIOS"), (161, "SNMP"), (162, "SNMP"), (443, "QUIC"), (500, "IKE"), (514, "Syslog"), (520, "RIP"),
    (546, "DHCPv6"), (547, "DHCPv6"), (1194, "OpenVPN"), (1812, "RADIUS"), (1900, "SSDP"), (3478, "STUN"),
    (4500, "IPsec"), (5060, "SIP"), (5201, "iperf3"), (5353, "mDNS"), (5355, "LLMNR"), (51820, "WireGuard"),
];

/// The service that usually listens on a port of TCP or UDP. It says nothing of what the bytes are.
pub(crate) fn service(ip_protocol: u8, port: u16) -> Option<&'static str> {
    let services = if ip_protocol == ip::TCP { TCP_SERVICES } else { UDP_SERVICES };
    name_of(services, port)
}

impl Proto {
    /// The short name for a summary line or a table. IPv6's extension headers count as IPv6.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Proto::Ethernet => "Ethernet",
            Proto::Vlan | Proto::ServiceVlan => "VLAN",
            Proto::Llc => "LLC",
            Proto::Sll | Proto::Sll2 => "SLL",
            Proto::Nflog => "NFLOG",
            Proto::Pktap => "PKTAP",
            Proto::Null => "Loopback",
            Proto::Ppp => "PPP",
            Proto::Pppoe | Proto::PppoeDiscovery => "PPPoE",
            Proto::CiscoHdlc => "HDLC",
            Proto::Radiotap => "Radiotap",
            Proto::Ppi => "PPI",
            Proto::Prism => "Prism",
            Proto::Avs => "AVS",
            Proto::Wlan | Proto::WlanManagement => "802.11",
            Proto::Subframe => "A-MSDU",
            Proto::Eapol => "EAPOL",
            Proto::Mpls => "MPLS",
            Proto::Gre => "GRE",
            Proto::Erspan => "ERSPAN",
            Proto::Vxlan => "VXLAN",
            Proto::Geneve => "Geneve",
            Proto::Gtp => "GTP",
            Proto::Arp => "ARP",
            Proto::Ipv4 => "IPv4",
            Proto::Ipv6 | Proto::HopByHop | Proto::Routing | Proto::Fragment | Proto::DestinationOptions => {
                "IPv6"
            }
            Proto::Ah => "AH",
            Proto::Icmp => "ICMP",
            Proto::Icmpv6 => "ICMPv6",
            Proto::Tcp => "TCP",
            Proto::Udp => "UDP",
        }
    }
}

impl NextLayer {
    /// The protocol's name, or its number where it has no name here.
    pub(crate) fn name(self) -> Cow<'static, str> {
        match self {
            NextLayer::Layer(proto) => proto.name().into(),
            NextLayer::Payload | NextLayer::Nothing => "Data".into(),
            NextLayer::Fragment => "Fragment".into(),
            NextLayer::Encrypted => "Encrypted".into(),
            NextLayer::Link(number) => format!("Link type {number}").into(),
            NextLayer::EtherType(number) => {
                name_or(ETHER_TYPES, number, format_args!("EtherType {number:#06x}"))
            }
            NextLayer::Sap(number) => name_or(SAPS, number, format_args!("SAP {number:#04x}")),
            NextLayer::PppProtocol(number) => {
                name_or(PPP_PROTOCOLS, number, format_args!("PPP {number:#06x}"))
            }
            NextLayer::IpProtocol(number) => {
                name_or(IP_PROTOCOLS, number, format_args!("IP protocol {number}"))
            }
        }
    }
}

/// The name that `names` gives to `number`, or else `fallback`.
fn name_or(names: ValueNames, number: impl Into<u64>, fallback: Arguments) -> Cow<'static, str> {
    match name_of(names, number) {
        Some(name) => name.into(),
        None => fallback.to_string().into(),
    }
}
