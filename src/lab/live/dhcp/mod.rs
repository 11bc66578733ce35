//! DHCP (RFC 2131) on one link: a host without an address leases one from its neighbour, and configures itself from it.

mod message;

use std::hash::{BuildHasher, RandomState};
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::time::Instant;
use std::{io, thread};

use socket2::{Domain, Socket, Type};

use self::message::{Message, MessageType};
use super::client::Client;
use super::interface;
use super::network::Network;
use crate::base::units::TimeDelta;
use crate::lab::echo::is_timeout;
use crate::lab::outcome::Lease;
use crate::lab::plan::Dhcp;
use crate::lab::topology::{InterfaceId, NodeName, Route};

const SERVER_PORT: u16 = 67;
const CLIENT_PORT: u16 = 68;
/// Longer than any run, so nothing is ever renewed.
const LEASE_SECONDS: u32 = 86_400;
/// How long to wait for a reply, beyond the round trip. The RFC's four seconds would only make a lab slow.
const RETRY_AFTER: TimeDelta = TimeDelta::millis(500);
/// The longest message that a client must accept.
const MAX_MESSAGE_LEN: usize = 576;

/// A socket that broadcasts on `device`, whether or not that has an address.
fn open_socket(device: &str, port: u16) -> io::Result<UdpSocket> {
    let socket = Socket::new(Domain::IPV4, Type::DGRAM, None)?;
    socket.bind_device(Some(device.as_bytes()))?;
    socket.set_broadcast(true)?;
    socket.bind(&SocketAddr::from((Ipv4Addr::UNSPECIFIED, port)).into())?;
    Ok(socket.into())
}

fn interface_of(network: &Network, host: &NodeName) -> io::Result<InterfaceId> {
    network.topology.interfaces_of(host).next().ok_or_else(|| io::ErrorKind::NotFound.into())
}

/// Has the neighbour of `host` lease it the address that the network's layout has for it.
pub(super) fn start_server(network: &Network, host: &NodeName) -> io::Result<()> {
    let served = interface_of(network, host)?;
    let own = network.topology.interface(served.peer());
    let lease = Lease {
        address: network.topology.interface(served).ipv4,
        dhcp_server: own.ipv4.addr(),
        router: (!own.name.node.is_server()).then(|| own.ipv4.addr()),
        name_server: network.topology.server().ipv4.addr(),
        seconds: LEASE_SECONDS,
    };
    let open = || open_socket(&network.device(served.peer()), SERVER_PORT);
    let socket = network.owner_of(served.peer()).run_inside(open)?;
    thread::spawn(move || {
        let mut buffer = [0; MAX_MESSAGE_LEN];
        while let Ok(len) = socket.recv(&mut buffer) {
            let Some(asked) = Message::parse(&buffer[..len]) else { continue };
            let kind = match asked.kind {
                MessageType::Discover => MessageType::Offer,
                MessageType::Request => MessageType::Ack,
                MessageType::Offer | MessageType::Ack => continue,
            };
            let reply = Message { kind, lease: Some(lease), ..asked };
            // The client asks again if no reply comes.
            let _ = socket.send_to(&reply.encode(), (Ipv4Addr::BROADCAST, CLIENT_PORT));
        }
    });
    Ok(())
}

/// Leases an address, and gives the host that address and the router that came with it.
pub(super) fn lease_address(client: &Client, settings: &Dhcp) -> io::Result<Lease> {
    let network = &client.testbed.network;
    let id = interface_of(network, &client.host)?;
    let own = network.topology.interface(id);
    let device = network.device(id);
    let socket = open_socket(&device, CLIENT_PORT)?;

    let xid = RandomState::new().hash_one(own.mac) as u32;
    let discover = Message { kind: MessageType::Discover, xid, client_mac: own.mac, lease: None };
    let offer = ask(client, settings, &socket, discover, MessageType::Offer)?;
    let request = Message { kind: MessageType::Request, lease: Some(offer), ..discover };
    let lease = ask(client, settings, &socket, request, MessageType::Ack)?;

    interface::add_address(&device, lease.address.into())?;
    interface::add_route(&device, Route::to_neighbour(lease.dhcp_server.into()), own.mtu)?;
    if let Some(router) = lease.router {
        interface::add_route(&device, Route::default_through(router.into()), own.mtu)?;
    }
    Ok(lease)
}

/// Broadcasts `message` until a reply of the `wanted` type comes, and returns the lease in that.
fn ask(
    client: &Client,
    settings: &Dhcp,
    socket: &UdpSocket,
    message: Message,
    wanted: MessageType,
) -> io::Result<Lease> {
    let mut buffer = [0; MAX_MESSAGE_LEN];
    for _ in 0..settings.tries.0 {
        socket.send_to(&message.encode(), (Ipv4Addr::BROADCAST, SERVER_PORT))?;
        let retry_at = Instant::now() + (RETRY_AFTER + client.path.round_trip()).to_duration();
        while let Some(wait) = retry_at.checked_duration_since(Instant::now()).filter(|wait| !wait.is_zero())
        {
            socket.set_read_timeout(Some(wait.min(client.testbed.time_left()?)))?;
            let reply = match socket.recv(&mut buffer) {
                Ok(len) => Message::parse(&buffer[..len]),
                Err(error) if is_timeout(&error) => None,
                Err(error) => return Err(error),
            };
            if let Some(Message { kind, xid, lease: Some(lease), .. }) = reply
                && (kind, xid) == (wanted, message.xid)
            {
                return Ok(lease);
            }
        }
    }
    Err(io::Error::other("no DHCP server answered: lower the loss, or raise tries"))
}
