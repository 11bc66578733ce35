//! Sets up interfaces, addresses, neighbours and routes in the calling thread's network namespace, as `ip` and
//! `ethtool` would. See rtnetlink(7).

use std::io;
use std::net::{IpAddr, UdpSocket};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::thread;
use std::time::Duration;

use ipnet::IpNet;
use netlink_packet_core::{NLM_F_ACK, NLM_F_CREATE, NLM_F_EXCL};
use netlink_packet_route::RouteNetlinkMessage;
use netlink_packet_route::address::{AddressAttribute, AddressHeaderFlags, AddressMessage};
use netlink_packet_route::link::{
    InfoData, InfoKind, InfoVeth, LinkAttribute, LinkFlags, LinkInfo, LinkMessage,
};
use netlink_packet_route::neighbour::{NeighbourAttribute, NeighbourMessage, NeighbourState};
use netlink_packet_route::route::{
    RouteAttribute, RouteHeader, RouteMessage, RouteMetric, RouteProtocol, RouteScope, RouteType,
};
use netlink_sys::protocols::NETLINK_ROUTE;
use nix::net::if_::{InterfaceFlags, if_nametoindex};

use super::sys;
use crate::base::netlink::Netlink;
use crate::lab::settings::Mtu;
use crate::lab::topology::Route;

// From linux/ethtool.h; the libc crate lacks them.
const ETHTOOL_SRXCSUM: u32 = 0x15;
const ETHTOOL_STXCSUM: u32 = 0x17;
const ETHTOOL_STSO: u32 = 0x1f;
const ETHTOOL_SGSO: u32 = 0x24;
const ETHTOOL_SGRO: u32 = 0x2c;

/// Request flags that create an object, and fail if it exists.
const CREATE: u16 = NLM_F_CREATE | NLM_F_EXCL;
/// Request flags that change an existing object.
const CHANGE: u16 = 0;

// A carrier comes within milliseconds. These allow five seconds, for a busy machine.
const CARRIER_POLL_INTERVAL: Duration = Duration::from_millis(1);
const CARRIER_POLLS: u32 = 5000;

/// Sends one request, and waits for the kernel to acknowledge or refuse it.
fn request(message: RouteNetlinkMessage, flags: u16) -> io::Result<()> {
    Netlink::open(NETLINK_ROUTE)?.change([(message, NLM_F_ACK | flags)])
}

/// A message about the interface `name`, with these further attributes.
fn link_message(name: &str, attributes: impl IntoIterator<Item = LinkAttribute>) -> LinkMessage {
    let mut link = LinkMessage::default();
    link.attributes.push(LinkAttribute::IfName(name.to_owned()));
    link.attributes.extend(attributes);
    link
}

/// The far end of a new veth pair.
pub(crate) struct VethPeer<'a> {
    pub name: &'a str,
    pub mac: [u8; 6],
    /// The network namespace to put it in.
    pub namespace: BorrowedFd<'a>,
}

/// Makes a veth pair, whose near end is `name`. Both ends have the given MTU.
pub(crate) fn add_veth(name: &str, peer: VethPeer, mtu: u32) -> io::Result<()> {
    let peer_attributes = [
        LinkAttribute::Mtu(mtu),
        LinkAttribute::Address(peer.mac.to_vec()),
        LinkAttribute::NetNsFd(peer.namespace.as_raw_fd()),
    ];
    let peer = InfoVeth::Peer(link_message(peer.name, peer_attributes));
    let veth = vec![LinkInfo::Kind(InfoKind::Veth), LinkInfo::Data(InfoData::Veth(peer))];
    let link = link_message(name, [LinkAttribute::Mtu(mtu), LinkAttribute::LinkInfo(veth)]);
    request(RouteNetlinkMessage::NewLink(link), CREATE)
}

/// Turns `flags` on, and leaves the interface's other flags as they are.
fn set_flags(name: &str, flags: LinkFlags) -> io::Result<()> {
    let mut link = link_message(name, []);
    link.header.flags = flags;
    link.header.change_mask = flags;
    request(RouteNetlinkMessage::NewLink(link), CHANGE)
}

pub(crate) fn bring_up(name: &str) -> io::Result<()> {
    set_flags(name, LinkFlags::Up)
}

/// Brings an interface up with ARP and neighbour discovery off. IPv6 then announces no multicast groups either.
pub(crate) fn bring_up_without_arp(name: &str) -> io::Result<()> {
    set_flags(name, LinkFlags::Up | LinkFlags::Noarp)
}

fn has_carrier(name: &str) -> io::Result<bool> {
    let mut interfaces = nix::ifaddrs::getifaddrs()?;
    Ok(interfaces
        .any(|found| found.interface_name == name && found.flags.contains(InterfaceFlags::IFF_RUNNING)))
}

/// Waits until one end of a veth pair can send.
///
/// The kernel notices the carrier a moment after both ends are up, and until then drops what is sent.
pub(crate) fn await_carrier(name: &str) -> io::Result<()> {
    for _ in 0..CARRIER_POLLS {
        if has_carrier(name)? {
            // This changes nothing, but waits for the lock under which the kernel is finishing that work.
            return bring_up(name);
        }
        thread::sleep(CARRIER_POLL_INTERVAL);
    }
    Err(io::ErrorKind::TimedOut.into())
}

/// Turns checksum and segmentation offload for sending on or off.
///
/// Receive offloads are always turned off, so that a receiver's capture shows what crossed the link.
pub(crate) fn set_offloads(name: &str, send_offload: bool) -> io::Result<()> {
    // The socket only tells the kernel which namespace is meant.
    let socket = UdpSocket::bind("0.0.0.0:0")?;
    for command in [ETHTOOL_STXCSUM, ETHTOOL_STSO, ETHTOOL_SGSO] {
        sys::set_ethtool_flag(&socket, name, command, send_offload)?;
    }
    let receive_offload = false;
    for command in [ETHTOOL_SRXCSUM, ETHTOOL_SGRO] {
        sys::set_ethtool_flag(&socket, name, command, receive_offload)?;
    }
    Ok(())
}

/// Gives an interface `address`. It is usable at once, without duplicate address detection.
pub(crate) fn add_address(name: &str, address: IpNet) -> io::Result<()> {
    let mut message = AddressMessage::default();
    message.header.family = address.addr().into();
    message.header.prefix_len = address.prefix_len();
    message.header.flags = AddressHeaderFlags::Nodad;
    message.header.index = if_nametoindex(name)?;
    message.attributes.push(AddressAttribute::Local(address.addr()));
    request(RouteNetlinkMessage::NewAddress(message), CREATE)
}

/// Adds a permanent entry to the ARP or neighbour discovery cache.
pub(crate) fn add_neighbour(name: &str, address: IpAddr, mac: [u8; 6]) -> io::Result<()> {
    let mut message = NeighbourMessage::default();
    message.header.family = address.into();
    message.header.ifindex = if_nametoindex(name)?;
    message.header.state = NeighbourState::Permanent;
    message.attributes.push(NeighbourAttribute::Destination(address.into()));
    message.attributes.push(NeighbourAttribute::LinkLayerAddress(mac.to_vec()));
    request(RouteNetlinkMessage::NewNeighbour(message), CREATE)
}

/// Adds a route through the interface `name`, with its own MTU.
pub(crate) fn add_route(name: &str, Route { destination, gateway }: Route, mtu: Mtu) -> io::Result<()> {
    let mut route = RouteMessage::default();
    route.header.address_family = destination.addr().into();
    route.header.destination_prefix_length = destination.prefix_len();
    route.header.table = RouteHeader::RT_TABLE_MAIN;
    route.header.protocol = RouteProtocol::Static;
    route.header.scope = if gateway.is_some() { RouteScope::Universe } else { RouteScope::Link };
    route.header.kind = RouteType::Unicast;
    route.attributes = vec![
        RouteAttribute::Destination(destination.addr().into()),
        RouteAttribute::Oif(if_nametoindex(name)?),
        RouteAttribute::Metrics(vec![RouteMetric::Mtu(mtu.0 as u32)]),
    ];
    route.attributes.extend(gateway.map(|gateway| RouteAttribute::Gateway(gateway.into())));
    request(RouteNetlinkMessage::NewRoute(route), CREATE)
}
