//! Asks the kernel for single TCP sockets of this network namespace, as `ss` does (sock_diag(7)).
//!
//! Reading `/proc/net/tcp` takes milliseconds on an idle host, and most of a second on a busy one. An answer here takes
//! microseconds on either.

use std::io;
use std::net::SocketAddr;

use netlink_packet_sock_diag::SockDiagMessage;
use netlink_packet_sock_diag::constants::{AF_INET, AF_INET6, IPPROTO_TCP};
use netlink_packet_sock_diag::inet::{ExtensionFlags, InetRequest, SocketId, StateFlags};
use netlink_sys::protocols::NETLINK_SOCK_DIAG;

use super::sockets::{Inode, Socket};
use crate::base::netlink::Netlink;

/// `INET_DIAG_NOCOOKIE`, which asks for a socket by its ends alone.
const NO_COOKIE: [u8; 8] = [0xff; 8];

/// Every TCP listener, and the connections that have these pairs of ends. One that is bound to an interface is missed.
///
/// It fails if the kernel lacks the `tcp_diag` module.
pub(super) fn tcp_sockets(connections: impl Iterator<Item = [SocketAddr; 2]>) -> io::Result<Vec<Socket>> {
    let netlink = Netlink::open(NETLINK_SOCK_DIAG)?;
    let mut replies = Vec::new();
    for socket_id in [SocketId::new_v4(), SocketId::new_v6()] {
        replies.extend(netlink.dump(request(socket_id, StateFlags::LISTEN))?);
    }
    for [end, peer] in connections {
        let socket_id = SocketId {
            source_address: end.ip(),
            source_port: end.port(),
            destination_address: peer.ip(),
            destination_port: peer.port(),
            interface_id: 0,
            cookie: NO_COOKIE,
        };
        // The kernel looks as it would for a packet, so it finds IPv4-mapped sockets too, or failing all a listener.
        match netlink.get(request(socket_id, StateFlags::all())) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            reply => replies.extend(reply?),
        }
    }
    Ok(replies.into_iter().filter_map(socket_in).collect())
}

fn request(socket_id: SocketId, states: StateFlags) -> SockDiagMessage {
    let family = if socket_id.source_address.is_ipv4() { AF_INET } else { AF_INET6 };
    let extensions = ExtensionFlags::empty();
    SockDiagMessage::InetRequest(InetRequest { family, protocol: IPPROTO_TCP, extensions, states, socket_id })
}

fn socket_in(reply: SockDiagMessage) -> Option<Socket> {
    let SockDiagMessage::InetResponse(response) = reply else { return None };
    let id = &response.header.socket_id;
    Some(Socket {
        end: SocketAddr::new(id.source_address.to_canonical(), id.source_port),
        peer: SocketAddr::new(id.destination_address.to_canonical(), id.destination_port),
        inode: Inode(response.header.inode.into()),
    })
}
