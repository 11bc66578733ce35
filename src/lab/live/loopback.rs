//! Notices the commonest mistake in a program that was written on one machine: using 127.0.0.1, which in the lab
//! reaches only the host that sends to it.

use std::fs;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use super::dns;
use super::failed;
use super::network::Network;
use super::recorder::Recorder;
use crate::capture::LiveSettings;
use crate::lab::Error;
use crate::lab::link::{LinkDirection, LogEntry, LoggedPacket, LoggedProtocol};
use crate::lab::outcome::HostCapture;
use crate::lab::topology::{NodeName, SERVER_IPV4};

// The columns of the socket tables in /proc/net, and two of their states; see proc_net(5).
const LOCAL_ADDRESS_COLUMN: usize = 1;
const STATE_COLUMN: usize = 3;
const TCP_LISTENING: &str = "0A";
const UDP_UNCONNECTED: &str = "07";

/// Enough of each frame for its headers, and of the traffic to show how it began.
const SNAP_LEN: u32 = 128;
const MAX_CAPTURE_BYTES: usize = 1 << 20;

/// A socket that waits for clients.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Listener {
    protocol: LoggedProtocol,
    address: SocketAddr,
}

impl Listener {
    pub(super) fn is_reachable(&self) -> bool {
        !self.address.ip().to_canonical().is_loopback()
    }

    pub(super) fn explain_unreachable(&self) -> String {
        format!(
            "your server listens on {}, which only its own host can reach, and the client runs on another: bind it to \
             0.0.0.0",
            self.address
        )
    }
}

/// Parses an address as /proc/net writes it: words of 32 bits in the machine's byte order, and a port, all in hex.
fn parse_proc_address(text: &str) -> Option<SocketAddr> {
    const WORD_DIGITS: usize = 8;
    let (words, port) = text.split_once(':')?;
    let mut bytes = Vec::new();
    for start in (0..words.len()).step_by(WORD_DIGITS) {
        bytes.extend(u32::from_str_radix(words.get(start..start + WORD_DIGITS)?, 16).ok()?.to_ne_bytes());
    }
    let ip: IpAddr = match <[u8; 4]>::try_from(&bytes[..]) {
        Ok(ipv4) => Ipv4Addr::from(ipv4).into(),
        Err(_) => Ipv6Addr::from(<[u8; 16]>::try_from(bytes).ok()?).into(),
    };
    Some(SocketAddr::new(ip, u16::from_str_radix(port, 16).ok()?))
}

/// The listening TCP sockets and the unconnected UDP sockets of this thread's namespace.
pub(super) fn listeners() -> Vec<Listener> {
    let tables = [
        ("tcp", LoggedProtocol::Tcp, TCP_LISTENING),
        ("tcp6", LoggedProtocol::Tcp, TCP_LISTENING),
        ("udp", LoggedProtocol::Udp, UDP_UNCONNECTED),
        ("udp6", LoggedProtocol::Udp, UDP_UNCONNECTED),
    ];
    let mut listeners = Vec::new();
    for (table, protocol, state) in tables {
        for row in fs::read_to_string(format!("/proc/thread-self/net/{table}")).unwrap_or_default().lines() {
            let columns: Vec<_> = row.split_whitespace().collect();
            if columns.get(STATE_COLUMN) == Some(&state)
                && let Some(address) = parse_proc_address(columns[LOCAL_ADDRESS_COLUMN])
            {
                listeners.push(Listener { protocol, address });
            }
        }
    }
    listeners
}

/// Watches what the client sends to itself.
pub(super) struct LoopbackWatch {
    recorder: Recorder,
    /// One of the server's listeners, if it started with none that the client can reach.
    pub unreachable_at_start: Option<Listener>,
}

impl LoopbackWatch {
    pub(super) fn start(network: &Network) -> Result<LoopbackWatch, Error> {
        let settings = LiveSettings {
            snap_len: SNAP_LEN,
            buffer_bytes: MAX_CAPTURE_BYTES as u32,
            ..LiveSettings::new("lo")
        };
        let recorder = Recorder::start(network.node(&NodeName::client()), settings, MAX_CAPTURE_BYTES)?;
        Ok(LoopbackWatch { recorder, unreachable_at_start: None })
    }

    /// Asks the watch to end, which takes a moment.
    pub(super) fn stop(&self) {
        self.recorder.stop();
    }

    /// Waits for a watch that has been asked to end, and returns what the user should be told. `log` is that of the client's link.
    pub(super) fn finish(self, network: &Network, log: &[LogEntry]) -> Result<Vec<String>, Error> {
        let sent_up =
            || log.iter().filter(|entry| entry.direction == LinkDirection::Up).map(|entry| &entry.packet);
        let mut notices = Vec::new();

        let at_server =
            network.server().run_inside(|| Ok(listeners())).map_err(failed("list the server's ports"))?;
        let is_sought = |listener: &Listener| {
            let port = (listener.protocol, listener.address.port());
            let is_open =
                |other: &Listener| other.is_reachable() && (other.protocol, other.address.port()) == port;
            !at_server.iter().any(is_open)
                && sent_up().any(|packet| (packet.protocol, packet.destination.port()) == port)
        };
        let is_still_unreachable =
            !at_server.iter().any(|listener| listener.is_reachable() && listener.address.port() != dns::PORT);
        let from_start = self.unreachable_at_start.filter(|_| is_still_unreachable);
        let unreachable = at_server.iter().copied().find(is_sought).or(from_start);
        notices.extend(unreachable.as_ref().map(Listener::explain_unreachable));

        // Programs also use loopback for their own parts, so that alone is no mistake.
        let to_itself = self.recorder.finish()?.frames;
        let has_used_network = sent_up().any(|packet| ![0, dns::PORT].contains(&packet.destination.port()));
        let mistaken = if has_used_network {
            let is_served = |target: &SocketAddr| {
                at_server.iter().any(|listener| listener.address.port() == target.port())
            };
            refused_targets(&to_itself).into_iter().find(is_served)
        } else {
            packets(&to_itself).map(|packet| packet.destination).find(|target| target.port() != 0)
        };
        if let Some(target) = mistaken {
            notices.push(format!(
                "your client talked to {target}, which is its own host, so that never crossed the link: the server is \
                 www.lab.test, or {SERVER_IPV4}"
            ));
        }
        Ok(notices)
    }
}

fn packets(capture: &HostCapture) -> impl Iterator<Item = LoggedPacket> {
    capture.frames().map(|frame| LoggedPacket::read(frame.data))
}

/// Each port at which nothing listened. On loopback the refusal follows at once: a reset for a SYN, or an ICMP error
/// for a datagram.
fn refused_targets(capture: &HostCapture) -> Vec<SocketAddr> {
    let packets: Vec<_> = packets(capture).collect();
    let mut targets = Vec::new();
    for [sent, answer] in packets.array_windows() {
        let is_syn = sent.tcp_flags & LoggedPacket::SYN != 0;
        let is_reset = is_syn && answer.tcp_flags & LoggedPacket::RST != 0;
        let is_unreachable = sent.protocol == LoggedProtocol::Udp && answer.protocol == LoggedProtocol::Icmp;
        if is_reset || is_unreachable {
            targets.push(sent.destination);
        }
    }
    targets
}
