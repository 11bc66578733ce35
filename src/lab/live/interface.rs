//! Interfaces, addresses and routes, set through rtnetlink(7) in the calling thread's network namespace.

use std::fs::File;
use std::io::{self, Read};
use std::net::{IpAddr, UdpSocket};
use std::os::fd::AsRawFd;
use std::thread;
use std::time::Duration;

use nix::net::if_::{InterfaceFlags, if_nametoindex};
use socket2::{Domain, Protocol, Socket, Type};

use super::sys;

// From linux/veth.h, rtnetlink.h and ethtool.h; the libc crate lacks them.
const VETH_INFO_PEER: u16 = 1;
const RTAX_MTU: u16 = 2;
const RTAX_CC_ALGO: u16 = 16;
const ETHTOOL_SRXCSUM: u32 = 0x15;
const ETHTOOL_STXCSUM: u32 = 0x17;
const ETHTOOL_STSO: u32 = 0x1f;
const ETHTOOL_SGSO: u32 = 0x24;
const ETHTOOL_SGRO: u32 = 0x2c;

const MESSAGE_HEADER_LEN: usize = 16;
const CREATE: i32 = libc::NLM_F_CREATE | libc::NLM_F_EXCL;

fn attribute(kind: u16, value: &[u8]) -> Vec<u8> {
    let mut bytes = [&(4 + value.len() as u16).to_ne_bytes(), &kind.to_ne_bytes(), value].concat();
    bytes.resize(bytes.len().next_multiple_of(4), 0);
    bytes
}

fn text_attribute(kind: u16, text: &str) -> Vec<u8> {
    attribute(kind, format!("{text}\0").as_bytes())
}

/// Sends one request and waits for the kernel's verdict.
fn request(kind: u16, flags: i32, parts: &[Vec<u8>]) -> io::Result<()> {
    let body = parts.concat();
    let len = (MESSAGE_HEADER_LEN + body.len()) as u32;
    let flags = (flags | libc::NLM_F_REQUEST | libc::NLM_F_ACK) as u16;
    let mut socket =
        Socket::new(Domain::from(libc::AF_NETLINK), Type::DGRAM, Some(Protocol::from(libc::NETLINK_ROUTE)))?;
    socket.send(
        &[&len.to_ne_bytes()[..], &kind.to_ne_bytes(), &flags.to_ne_bytes(), &[0; 8], &body].concat(),
    )?;
    let mut reply = [0; MESSAGE_HEADER_LEN + 4];
    socket.read_exact(&mut reply)?;
    let [.., a, b, c, d] = reply;
    match i32::from_ne_bytes([a, b, c, d]) {
        0 => Ok(()),
        error => Err(io::Error::from_raw_os_error(-error)),
    }
}

/// `struct ifinfomsg`, turning `flags` on, and the interface's name.
fn link_header(name: &str, flags: i32) -> Vec<u8> {
    [&[0; 8][..], &flags.to_ne_bytes(), &flags.to_ne_bytes(), &text_attribute(libc::IFLA_IFNAME, name)]
        .concat()
}

fn family_and_bytes(address: IpAddr) -> (u8, Vec<u8>) {
    match address {
        IpAddr::V4(address) => (libc::AF_INET as u8, address.octets().to_vec()),
        IpAddr::V6(address) => (libc::AF_INET6 as u8, address.octets().to_vec()),
    }
}

/// Makes `name` here, joined to `peer` in the namespace `there`.
pub fn add_veth(name: &str, peer: &str, peer_mac: [u8; 6], there: &File, mtu: u32) -> io::Result<()> {
    let mtu = attribute(libc::IFLA_MTU, &mtu.to_ne_bytes());
    let place = attribute(libc::IFLA_NET_NS_FD, &there.as_raw_fd().to_ne_bytes());
    let peer = [link_header(peer, 0), mtu.clone(), attribute(libc::IFLA_ADDRESS, &peer_mac), place].concat();
    let data = attribute(libc::IFLA_INFO_DATA, &attribute(VETH_INFO_PEER, &peer));
    let info = attribute(libc::IFLA_LINKINFO, &[text_attribute(libc::IFLA_INFO_KIND, "veth"), data].concat());
    request(libc::RTM_NEWLINK, CREATE, &[link_header(name, 0), mtu, info])
}

/// Without `arp`, IPv6 also keeps from announcing its multicast groups.
pub fn bring_up(name: &str, arp: bool) -> io::Result<()> {
    request(libc::RTM_NEWLINK, 0, &[link_header(name, libc::IFF_UP | if arp { 0 } else { libc::IFF_NOARP })])
}

/// The kernel notices a carrier a moment after both ends are up, and until then drops what is sent.
pub fn await_carrier(name: &str) -> io::Result<()> {
    for _ in 0..5000 {
        let mut all = nix::ifaddrs::getifaddrs()?;
        if all.any(|found| found.interface_name == name && found.flags.contains(InterfaceFlags::IFF_RUNNING))
        {
            // This changes nothing, but waits for the lock under which the kernel is finishing that work.
            return request(libc::RTM_NEWLINK, 0, &[link_header(name, libc::IFF_UP)]);
        }
        thread::sleep(Duration::from_millis(1));
    }
    Err(io::ErrorKind::TimedOut.into())
}

/// Receive offloads are always off, so that a receiver's capture shows what crossed the link.
pub fn set_offloads(name: &str, sending: bool) -> io::Result<()> {
    let socket = UdpSocket::bind("0.0.0.0:0")?;
    [
        (ETHTOOL_STXCSUM, sending),
        (ETHTOOL_STSO, sending),
        (ETHTOOL_SGSO, sending),
        (ETHTOOL_SRXCSUM, false),
        (ETHTOOL_SGRO, false),
    ]
    .into_iter()
    .try_for_each(|(option, on)| sys::set_ethtool(&socket, name, option, on))
}

pub fn add_address(name: &str, address: IpAddr) -> io::Result<()> {
    let (family, bytes) = family_and_bytes(address);
    let prefix_len = if address.is_ipv4() { 24 } else { 64 };
    let header =
        [[family, prefix_len, libc::IFA_F_NODAD as u8, 0], if_nametoindex(name)?.to_ne_bytes()].concat();
    request(libc::RTM_NEWADDR, CREATE, &[header, attribute(libc::IFA_LOCAL, &bytes)])
}

pub fn add_neighbour(name: &str, address: IpAddr, mac: [u8; 6]) -> io::Result<()> {
    let (family, bytes) = family_and_bytes(address);
    let index = if_nametoindex(name)?.to_ne_bytes();
    let header = [&[family, 0, 0, 0][..], &index, &libc::NUD_PERMANENT.to_ne_bytes(), &[0, 0]].concat();
    request(
        libc::RTM_NEWNEIGH,
        CREATE,
        &[header, attribute(libc::NDA_DST, &bytes), attribute(libc::NDA_LLADDR, &mac)],
    )
}

/// A route's congestion control holds for the user's programs too, and needs no leave from the host's list
/// of allowed algorithms.
pub fn add_route(name: &str, to: IpAddr, mtu: u32, congestion: &str) -> io::Result<()> {
    let (family, bytes) = family_and_bytes(to);
    let (table, origin, scope) = (libc::RT_TABLE_MAIN, libc::RTPROT_STATIC, libc::RT_SCOPE_LINK);
    let header =
        vec![family, bytes.len() as u8 * 8, 0, 0, table, origin, scope, libc::RTN_UNICAST, 0, 0, 0, 0];
    let metrics =
        [attribute(RTAX_MTU, &mtu.to_ne_bytes()), text_attribute(RTAX_CC_ALGO, congestion)].concat();
    let device = attribute(libc::RTA_OIF, &if_nametoindex(name)?.to_ne_bytes());
    request(
        libc::RTM_NEWROUTE,
        CREATE,
        &[header, attribute(libc::RTA_DST, &bytes), device, attribute(libc::RTA_METRICS, &metrics)],
    )
}
