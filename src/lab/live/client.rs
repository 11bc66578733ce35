//! A host in the part of a client, for the length of one step.

use std::io;
use std::net::{TcpStream, UdpSocket};

use super::testbed::{Testbed, TrackedStream};
use crate::lab::echo;
use crate::lab::link::Link;
use crate::lab::settings::Congestion;
use crate::lab::topology::NodeName;

/// Opens a step's sockets. Use it only on a thread that is in its host's namespace.
pub(super) struct Client<'a> {
    pub testbed: &'a Testbed,
    pub host: NodeName,
    /// The path to the server, as if it were one link.
    pub path: Link,
    /// The congestion control of its connections, if that is not the hosts' own.
    congestion: Option<Congestion>,
}

impl<'a> Client<'a> {
    pub(super) fn new(testbed: &'a Testbed, host: NodeName, congestion: Option<Congestion>) -> Client<'a> {
        Client { testbed, path: testbed.network.topology.path_as_link(&host), host, congestion }
    }

    /// Opens a TCP connection to `port` on the server.
    pub(super) fn connect_tcp(&self, port: u16) -> io::Result<TrackedStream> {
        let testbed = self.testbed;
        let stream = TcpStream::connect_timeout(&testbed.server_address(port), testbed.time_left()?)?;
        stream.set_nodelay(!testbed.hosts.nagle)?;
        testbed.sockets.track_client(&stream, &self.host, self.congestion)?;
        Ok(TrackedStream { stream })
    }

    /// Opens a UDP socket that sends to `port` on the server.
    pub(super) fn connect_udp(&self, port: u16) -> io::Result<UdpSocket> {
        let socket = UdpSocket::bind(self.testbed.wildcard_address(0))?;
        socket.connect(self.testbed.server_address(port))?;
        self.testbed.sockets.reserve_port(&socket);
        Ok(socket)
    }
}

impl echo::Observer for Client<'_> {
    fn on_tcp_connected(&self, stream: &TcpStream) {
        // A connection that is already gone has no counters to give.
        let _ = self.testbed.sockets.track_client(stream, &self.host, self.congestion);
    }

    fn on_udp_bound(&self, socket: &UdpSocket) {
        self.testbed.sockets.reserve_port(socket);
    }

    fn should_stop(&self) -> bool {
        self.testbed.time_left().is_err()
    }
}
