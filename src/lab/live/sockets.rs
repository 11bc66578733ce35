//! Keeps the lab's sockets open after their users have finished with them. TCP's counters can then be read after the
//! last segment, and no UDP port is used twice.

use std::collections::HashMap;
use std::io;
use std::net::{Shutdown, SocketAddr, TcpStream, UdpSocket};

use parking_lot::Mutex;
use socket2::SockRef;

use super::{congestion, sys};
use crate::base::units::TimeDelta;
use crate::lab::outcome::SocketTruth;
use crate::lab::settings::Congestion;
use crate::lab::topology::NodeName;

/// The `tcpi_state` of a socket whose connection is over. Linux keeps TIME-WAIT apart from the socket, so a socket
/// that closed first reports this state too.
const TCP_CLOSE: u8 = 7;

/// A duplicate of a connection's socket. While it exists, dropping the original sends no FIN: that takes a shutdown.
struct TrackedSocket {
    stream: TcpStream,
    host: NodeName,
    // The addresses are read at the start, because a closed socket has no peer.
    local: SocketAddr,
    peer: SocketAddr,
}

/// Turns an IPv4-mapped IPv6 address, as a dual-stack socket reports it, into the IPv4 address on the wire.
fn canonical(address: SocketAddr) -> SocketAddr {
    SocketAddr::new(address.ip().to_canonical(), address.port())
}

/// Converts an RTT from `TCP_INFO`, in which zero or all ones means that there has been no sample.
fn sampled_rtt(micros: u32) -> Option<TimeDelta> {
    match micros {
        0 | u32::MAX => None,
        _ => Some(TimeDelta::micros(micros.into())),
    }
}

impl TrackedSocket {
    fn is_open(&self) -> bool {
        sys::tcp_info(&self.stream).is_ok_and(|info| info.tcpi_state != TCP_CLOSE)
    }

    /// Reads the kernel's counters.
    fn truth(&self) -> io::Result<SocketTruth> {
        let info = sys::tcp_info(&self.stream)?;
        let congestion = SockRef::from(&self.stream).tcp_congestion()?;
        Ok(SocketTruth {
            host: self.host.clone(),
            local: self.local,
            peer: self.peer,
            congestion: String::from_utf8_lossy(&congestion).trim_end_matches('\0').to_owned(),
            mss: info.tcpi_snd_mss,
            path_mtu: Some(info.tcpi_pmtu),
            data_segments_sent: info.tcpi_data_segs_out,
            retransmissions: info.tcpi_total_retrans,
            bytes_retransmitted: info.tcpi_bytes_retrans,
            dsack_duplicates: info.tcpi_dsack_dups,
            bytes_acked: info.tcpi_bytes_acked,
            bytes_received: info.tcpi_bytes_received,
            min_rtt: sampled_rtt(info.tcpi_min_rtt),
            smoothed_rtt: sampled_rtt(info.tcpi_rtt),
            busy: TimeDelta::micros(info.tcpi_busy_time as i64),
            receive_window_limited: TimeDelta::micros(info.tcpi_rwnd_limited as i64),
            send_buffer_limited: TimeDelta::micros(info.tcpi_sndbuf_limited as i64),
        })
    }
}

/// The sockets of the built-in clients and servers, on all hosts.
pub(crate) struct SocketRegistry {
    /// The congestion control of a connection whose step chose none.
    default_congestion: Congestion,
    /// That of the connection which was last made from each client port.
    congestion_by_port: Mutex<HashMap<u16, Congestion>>,
    open: Mutex<Vec<TrackedSocket>>,
    /// The final counters of connections that have closed, in the order in which that was noticed.
    closed: Mutex<Vec<SocketTruth>>,
    /// Duplicates of UDP sockets, kept only to hold their ports.
    reserved: Mutex<Vec<UdpSocket>>,
}

impl SocketRegistry {
    pub(crate) fn new(default_congestion: Congestion) -> SocketRegistry {
        SocketRegistry {
            default_congestion,
            congestion_by_port: Mutex::default(),
            open: Mutex::default(),
            closed: Mutex::default(),
            reserved: Mutex::default(),
        }
    }

    /// Keeps the port of `socket` in use. If a later step got it, the captures would show the two steps as one flow.
    pub(crate) fn reserve_port(&self, socket: &UdpSocket) {
        if let Ok(duplicate) = socket.try_clone() {
            self.reserved.lock().push(duplicate);
        }
    }

    /// Registers the end of a connection that `host` has just made, and gives both ends their congestion control.
    /// The server's end has sent no data yet, whether or not it has been accepted.
    pub(crate) fn track_client(
        &self,
        stream: &TcpStream,
        host: &NodeName,
        chosen: Option<Congestion>,
    ) -> io::Result<()> {
        let algorithm = chosen.unwrap_or(self.default_congestion);
        let port = stream.local_addr()?.port();
        let mut congestion_by_port = self.congestion_by_port.lock();
        congestion_by_port.insert(port, algorithm);
        for accepted in
            self.open.lock().iter().filter(|open| open.host.is_server() && open.peer.port() == port)
        {
            congestion::choose(&accepted.stream, algorithm)?;
        }
        self.track(stream, host.clone(), algorithm)
    }

    /// Registers the end of a connection that the server has just accepted.
    pub(crate) fn track_accepted(&self, stream: &TcpStream) -> io::Result<()> {
        let congestion_by_port = self.congestion_by_port.lock();
        let chosen = congestion_by_port.get(&stream.peer_addr()?.port()).copied();
        self.track(stream, NodeName::server(), chosen.unwrap_or(self.default_congestion))
    }

    /// Keeps a duplicate of `stream` until its connection has closed.
    fn track(&self, stream: &TcpStream, host: NodeName, algorithm: Congestion) -> io::Result<()> {
        congestion::choose(stream, algorithm)?;
        let local = canonical(stream.local_addr()?);
        let peer = canonical(stream.peer_addr()?);
        // A client that makes thousands of connections must not use up our descriptors.
        self.release_closed();
        self.open.lock().push(TrackedSocket { stream: stream.try_clone()?, host, local, peer });
        Ok(())
    }

    /// Saves the counters of each connection that has closed, and closes its socket.
    fn release_closed(&self) {
        for socket in self.open.lock().extract_if(.., |socket| !socket.is_open()) {
            if let Ok(truth) = socket.truth() {
                self.closed.lock().push(truth);
            }
        }
    }

    pub(crate) fn all_closed(&self) -> bool {
        self.release_closed();
        self.open.lock().is_empty()
    }

    /// Shuts down every open connection, which wakes each thread that is blocked on one.
    pub(crate) fn shut_down_all(&self) {
        for socket in self.open.lock().iter() {
            let _ = socket.stream.shutdown(Shutdown::Both);
        }
    }

    /// The counters of every connection: first the closed ones, and then those still open.
    pub(crate) fn take_truth(&self) -> Vec<SocketTruth> {
        let still_open = std::mem::take(&mut *self.open.lock());
        let mut all = std::mem::take(&mut *self.closed.lock());
        all.extend(still_open.iter().filter_map(|socket| socket.truth().ok()));
        all
    }
}
