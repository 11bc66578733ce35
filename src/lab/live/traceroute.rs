//! The built-in traceroute: UDP probes with a rising TTL. Each router at which one runs out answers with an ICMP time
//! exceeded, and the server with a port unreachable.

use std::io::{self, IoSliceMut};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, UdpSocket};
use std::os::fd::{AsFd, AsRawFd};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::socket::{ControlMessageOwned, MsgFlags, recvmsg, setsockopt, sockopt};
use socket2::SockRef;

use super::client::Client;
use crate::base::units::TimeDelta;
use crate::lab::outcome::TracedHop;
use crate::lab::plan::Traceroute;

/// The first probe's port, which traceroute programs share because nothing listens there. Each TTL takes the next.
const FIRST_PORT: u16 = 33_434;
const PROBE: [u8; 32] = [b'.'; 32];
/// How long to wait for an answer, besides [`WAITED_ROUND_TRIPS`].
const WAIT: TimeDelta = TimeDelta::millis(500);
/// Enough for the probe, and for an ARP exchange on every link before it.
const WAITED_ROUND_TRIPS: i64 = 3;

/// Probes each TTL up to that of the server. An entry is `None` where no try was answered.
pub(super) fn trace(client: &Client, settings: &Traceroute) -> io::Result<Vec<Option<TracedHop>>> {
    let links = client.testbed.network.topology.path(&client.host).len();
    let mut hops = Vec::new();
    for ttl in 1..=links as u16 {
        let mut hop = None;
        for _ in 0..settings.tries.0 {
            hop = probe(client, ttl)?;
            if hop.is_some() {
                break;
            }
        }
        hops.push(hop);
    }
    Ok(hops)
}

/// Sends one probe, and waits for the ICMP error about it. It has a socket of its own, so no other's answer can come.
fn probe(client: &Client, ttl: u16) -> io::Result<Option<TracedHop>> {
    let socket = client.connect_udp(FIRST_PORT + ttl - 1)?;
    if client.testbed.hosts.ipv6 {
        setsockopt(&socket, sockopt::Ipv6RecvErr, &true)?;
        SockRef::from(&socket).set_unicast_hops_v6(ttl.into())?;
    } else {
        setsockopt(&socket, sockopt::Ipv4RecvErr, &true)?;
        socket.set_ttl(ttl.into())?;
    }
    let wait: Duration = (WAIT + client.path.round_trip() * WAITED_ROUND_TRIPS).to_duration();
    let wait = wait.min(client.testbed.time_left()?);
    let sent_at = Instant::now();
    socket.send(&PROBE)?;
    // A waiting error is reported whatever is asked for.
    if ppoll(&mut [PollFd::new(socket.as_fd(), PollFlags::empty())], Some(wait.into()), None) != Ok(1) {
        return Ok(None);
    }
    let rtt = TimeDelta::from_duration(sent_at.elapsed());
    Ok(sender_of_error(&socket)?.map(|address| TracedHop { address, rtt }))
}

/// Who sent the ICMP error that waits in the socket's error queue; see `IP_RECVERR` in ip(7).
fn sender_of_error(socket: &UdpSocket) -> io::Result<Option<IpAddr>> {
    let mut quoted = PROBE;
    let mut control = nix::cmsg_space!(libc::sock_extended_err, libc::sockaddr_in6);
    let mut buffers = [IoSliceMut::new(&mut quoted)];
    let message =
        recvmsg::<()>(socket.as_raw_fd(), &mut buffers, Some(&mut control), MsgFlags::MSG_ERRQUEUE)?;
    Ok(message.cmsgs()?.find_map(|control| match control {
        ControlMessageOwned::Ipv4RecvErr(_, Some(sender)) => {
            Some(Ipv4Addr::from(u32::from_be(sender.sin_addr.s_addr)).into())
        }
        ControlMessageOwned::Ipv6RecvErr(_, Some(sender)) => {
            Some(Ipv6Addr::from(sender.sin6_addr.s6_addr).into())
        }
        _ => None,
    }))
}
