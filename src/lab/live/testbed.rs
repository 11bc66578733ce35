//! What the built-in clients and servers share: the network, its sockets, and the time that is left.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::network::Network;
use super::relay::RelayControl;
use super::sockets::SocketRegistry;
use super::tls::TlsIdentity;
use crate::base::units::Timestamp;
use crate::lab::echo;
use crate::lab::settings::HostConfig;

/// How long a thread sleeps before it checks again for what it is waiting on.
pub(crate) const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// The running lab network, and the state that its clients and servers share. It lasts as long as the process.
pub(crate) struct Testbed {
    pub hosts: HostConfig,
    pub network: Network,
    pub tls: TlsIdentity,
    pub sockets: SocketRegistry,
    pub relay: RelayControl,
    /// When the plan's time limit runs out.
    pub deadline: Instant,
    /// The time and size of each TCP read that the echo server has made, by the client's port.
    pub echo_server_reads: Mutex<HashMap<u16, Vec<(Timestamp, u32)>>>,
    /// The source port of each datagram that has reached the discard server.
    pub discard_source_ports: Mutex<Vec<u16>>,
}

/// A TCP connection that sends its FIN when dropped, although the [`SocketRegistry`] keeps its socket open.
pub(crate) struct TrackedStream {
    pub stream: TcpStream,
}

impl Drop for TrackedStream {
    fn drop(&mut self) {
        let _ = self.stream.shutdown(Shutdown::Write);
    }
}

/// The echo server's observer.
impl echo::Observer for Testbed {
    fn on_tcp_connected(&self, stream: &TcpStream) {
        // A connection that is already gone has no counters to give.
        let _ = self.sockets.track_accepted(stream);
    }

    fn on_server_read(&self, client: SocketAddr, len: usize) {
        self.echo_server_reads.lock().entry(client.port()).or_default().push((Timestamp::now(), len as u32));
    }
}

impl Testbed {
    /// The time until the plan's limit, which is never zero: once the limit has passed, this is an error.
    pub(crate) fn time_left(&self) -> io::Result<Duration> {
        let left = self.deadline.saturating_duration_since(Instant::now());
        if left.is_zero() {
            return Err(io::Error::other("the time limit ran out: send less, or raise time_limit"));
        }
        Ok(left)
    }

    /// Sleeps for `time`, or fails at the plan's time limit if that comes first.
    pub(crate) fn sleep(&self, time: Duration) -> io::Result<()> {
        thread::sleep(time.min(self.time_left()?));
        self.time_left()?;
        Ok(())
    }

    /// The server's address as the client uses it: IPv6 if the hosts have that, and otherwise IPv4.
    pub(crate) fn server_ip(&self) -> IpAddr {
        let server = self.network.topology.server();
        if self.hosts.ipv6 { server.ipv6.addr().into() } else { server.ipv4.addr().into() }
    }

    pub(crate) fn server_address(&self, port: u16) -> SocketAddr {
        SocketAddr::new(self.server_ip(), port)
    }

    /// The address that binds `port` on all of a host's addresses.
    pub(crate) fn wildcard_address(&self, port: u16) -> SocketAddr {
        if self.hosts.ipv6 {
            (Ipv6Addr::UNSPECIFIED, port).into()
        } else {
            (Ipv4Addr::UNSPECIFIED, port).into()
        }
    }

    /// Applies the hosts' Nagle setting to a connection that the server has accepted, and registers it so that its
    /// counters reach the truth.
    pub(crate) fn track_accepted(&self, stream: TcpStream) -> io::Result<TrackedStream> {
        stream.set_nodelay(!self.hosts.nagle)?;
        self.sockets.track_accepted(&stream)?;
        Ok(TrackedStream { stream })
    }

    /// Listens on `port`, and passes each connection to `serve` on a thread of its own. Call this on the server.
    pub(crate) fn serve_tcp(
        &'static self,
        port: u16,
        serve: fn(&Testbed, &TcpStream) -> io::Result<()>,
    ) -> io::Result<()> {
        let listener = TcpListener::bind(self.wildcard_address(port))?;
        thread::spawn(move || {
            for accepted in listener.incoming() {
                let Ok(connection) = accepted.and_then(|stream| self.track_accepted(stream)) else {
                    thread::sleep(POLL_INTERVAL);
                    continue;
                };
                // Errors are ignored here, because the client sees them at its own end and reports them.
                let _ = thread::Builder::new().spawn(move || {
                    let _ = serve(self, &connection.stream);
                    drop(connection);
                });
            }
        });
        Ok(())
    }
}
