//! Reads what the kernels know while a run goes on: each TCP sender's congestion window, and each NAT's table.
//!
//! It asks as `ss` and `conntrack` do, so it sees the user's programs as well as the built-in ones.

use std::collections::{HashMap, HashSet};
use std::io;
use std::net::SocketAddr;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use netlink_packet_sock_diag::SockDiagMessage;
use netlink_packet_sock_diag::constants::{AF_INET, AF_INET6, IPPROTO_TCP};
use netlink_packet_sock_diag::inet::nlas::{Nla, TcpInfo};
use netlink_packet_sock_diag::inet::{ExtensionFlags, InetRequest, InetResponse, SocketId, StateFlags};
use netlink_sys::protocols::{NETLINK_NETFILTER, NETLINK_SOCK_DIAG};

use super::nat;
use super::network::Network;
use crate::base::netlink::Netlink;
use crate::base::units::{TimeDelta, Timestamp};
use crate::lab::outcome::{CongestionState, NatMapping, SenderSample, SenderSeries};
use crate::lab::topology::NodeName;

/// A window changes with every round trip, and this is well inside one on a usual link.
const SAMPLE_INTERVAL: Duration = Duration::from_millis(5);
/// Where a reading is slow, as with thousands of connections, the pause after it is this many times as long. Sampling
/// then never takes the relay's core.
const PAUSE_PER_WORK: u32 = 10;
/// Linux forgets a translated flow 10 s after its end at the earliest.
const NAT_INTERVAL: Duration = Duration::from_secs(5);
/// These keep truth.json under about 200 MB.
const MAX_SAMPLES: usize = 500_000;
const MAX_NAT_MAPPINGS: usize = 100_000;
/// The `ssthresh` of a connection that is still in its first slow start: Linux's `TCP_INFINITE_SSTHRESH`.
const INFINITE_SSTHRESH: u32 = 0x7fff_ffff;

/// What the kernels said during a run.
#[derive(Default)]
pub(super) struct Readings {
    pub senders: Vec<SenderSeries>,
    pub nat: Vec<NatMapping>,
    /// Says what is missing, and why.
    pub notices: Vec<String>,
}

/// A thread that takes readings until it is finished.
pub(super) struct Sampler {
    /// Nothing is sent. Dropping it tells the thread to end.
    running: mpsc::Sender<()>,
    thread: JoinHandle<Readings>,
}

impl Sampler {
    pub(super) fn start(network: &Network) -> Sampler {
        let open = |nodes: &[NodeName], protocol| -> io::Result<Vec<_>> {
            let open_in = |node: &NodeName| network.node(node).run_inside(|| Netlink::open(protocol));
            nodes.iter().map(|node| Ok((node.clone(), open_in(node)?))).collect()
        };
        let mut reader = Reader::default();
        match open(&network.topology.hosts, NETLINK_SOCK_DIAG) {
            Ok(hosts) => reader.hosts = hosts,
            Err(error) => reader.give_up_on_windows(&error),
        }
        match open(&network.topology.nat, NETLINK_NETFILTER) {
            Ok(routers) => reader.nat_routers = routers,
            Err(error) => reader.give_up_on_nat(&error),
        }
        let (running, finished) = mpsc::channel();
        Sampler { running, thread: thread::spawn(move || reader.run(&finished)) }
    }

    pub(super) fn finish(self) -> Readings {
        drop(self.running);
        self.thread.join().unwrap_or_default()
    }
}

/// The state of the sampler's thread.
#[derive(Default)]
struct Reader {
    hosts: Vec<(NodeName, Netlink)>,
    nat_routers: Vec<(NodeName, Netlink)>,
    readings: Readings,
    /// Each sender's index in the readings, by its host's index and the kernel's cookie for its socket.
    sender_indices: HashMap<(usize, [u8; 8]), usize>,
    samples_kept: usize,
    known_mappings: HashSet<NatMapping>,
}

impl Reader {
    fn run(mut self, finished: &mpsc::Receiver<()>) -> Readings {
        let mut nat_read_at = Instant::now();
        loop {
            let start = Instant::now();
            if let Err(error) = self.read_windows() {
                self.give_up_on_windows(&error);
            }
            let pause = SAMPLE_INTERVAL.max(start.elapsed() * PAUSE_PER_WORK);
            let is_over = finished.recv_timeout(pause) != Err(RecvTimeoutError::Timeout);
            if is_over || nat_read_at.elapsed() > NAT_INTERVAL {
                nat_read_at = Instant::now();
                if let Err(error) = self.read_nat_tables() {
                    self.give_up_on_nat(&error);
                }
            }
            if is_over {
                return self.readings;
            }
        }
    }

    fn give_up_on_windows(&mut self, error: &io::Error) {
        self.hosts.clear();
        self.readings.notices.push(format!(
            "the kernel would not show its congestion windows ({error}): run `sudo modprobe tcp_diag`"
        ));
    }

    fn give_up_on_nat(&mut self, error: &io::Error) {
        self.nat_routers.clear();
        self.readings.notices.push(format!(
            "the kernel would not show its NAT table ({error}): run `sudo modprobe nf_conntrack_netlink`"
        ));
    }

    fn read_windows(&mut self) -> io::Result<()> {
        for host in 0..self.hosts.len() {
            let (_, sock_diag) = &self.hosts[host];
            for socket in tcp_connections(sock_diag)? {
                self.add_sample(host, &socket);
            }
        }
        if self.samples_kept >= MAX_SAMPLES && !self.hosts.is_empty() {
            self.hosts.clear();
            let notice = format!(
                "congestion windows end after {MAX_SAMPLES} samples: run fewer flows, or for less time"
            );
            self.readings.notices.push(notice);
        }
        Ok(())
    }

    /// Keeps the state of `socket`, if it sends data across the network and has changed.
    fn add_sample(&mut self, host: usize, socket: &InetResponse) {
        let id = &socket.header.socket_id;
        let local = SocketAddr::new(id.source_address.to_canonical(), id.source_port);
        let peer = SocketAddr::new(id.destination_address.to_canonical(), id.destination_port);
        let mut info = None;
        let mut congestion = "";
        for attribute in &socket.nlas {
            match attribute {
                Nla::TcpInfo(found) => info = Some(found),
                Nla::Congestion(name) => congestion = name,
                _ => {}
            }
        }
        let Some(info) = info else { return };
        if info.data_segs_out == 0 || peer.ip().is_loopback() || peer.ip() == local.ip() {
            return;
        }

        let senders = &mut self.readings.senders;
        let index = *self.sender_indices.entry((host, id.cookie)).or_insert_with(|| {
            let (host, _) = &self.hosts[host];
            senders.push(SenderSeries {
                host: host.clone(),
                local,
                peer,
                congestion: String::new(),
                samples: Vec::new(),
            });
            senders.len() - 1
        });
        let sender = &mut senders[index];
        congestion.clone_into(&mut sender.congestion);
        let sample = sample_of(info);
        if sender.samples.last().is_none_or(|last| SenderSample { time: sample.time, ..*last } != sample) {
            sender.samples.push(sample);
            self.samples_kept += 1;
        }
    }

    fn read_nat_tables(&mut self) -> io::Result<()> {
        for (router, netfilter) in &self.nat_routers {
            for mapping in nat::read_table(router, netfilter)? {
                if self.known_mappings.len() < MAX_NAT_MAPPINGS && self.known_mappings.insert(mapping.clone())
                {
                    self.readings.nat.push(mapping);
                }
            }
        }
        Ok(())
    }
}

/// The TCP sockets of a host that may still have data to send.
fn tcp_connections(sock_diag: &Netlink) -> io::Result<Vec<InetResponse>> {
    let mut sockets = Vec::new();
    // A socket that serves both versions of IP is listed as IPv6, even on a network without it.
    for (family, socket_id) in [(AF_INET, SocketId::new_v4()), (AF_INET6, SocketId::new_v6())] {
        let states = StateFlags::ESTABLISHED
            | StateFlags::CLOSE_WAIT
            | StateFlags::FIN_WAIT1
            | StateFlags::CLOSING
            | StateFlags::LAST_ACK;
        let extensions = ExtensionFlags::INFO | ExtensionFlags::CONG;
        let request = InetRequest { family, protocol: IPPROTO_TCP, extensions, states, socket_id };
        for message in sock_diag.dump(SockDiagMessage::InetRequest(request))? {
            if let SockDiagMessage::InetResponse(socket) = message {
                sockets.push(*socket);
            }
        }
    }
    Ok(sockets)
}

fn sample_of(info: &TcpInfo) -> SenderSample {
    SenderSample {
        time: Timestamp::now(),
        cwnd: info.snd_cwnd,
        ssthresh: (info.snd_ssthresh < INFINITE_SSTHRESH).then_some(info.snd_ssthresh),
        smoothed_rtt: TimeDelta::micros(info.rtt.into()),
        mss: info.snd_mss,
        // The numbers of `enum tcp_ca_state` in linux/tcp.h.
        state: match info.ca_state {
            0 => CongestionState::Open,
            1 => CongestionState::Disorder,
            2 => CongestionState::Cwr,
            3 => CongestionState::Recovery,
            _ => CongestionState::Loss,
        },
    }
}
