//! Three network namespaces, client, wire and server, joined by two veth pairs and to nothing else.

use std::fs::{self, File};
use std::io;
use std::net::IpAddr;

use nix::sched::{CloneFlags, setns, unshare};

use super::{interface, refused};
use crate::lab::settings::{Buffer, Hosts, name_of};
use crate::lab::{Error, Host};

/// Each host's one interface.
pub const HOST_INTERFACE: &str = "eth0";

impl Host {
    fn addresses(self, ipv6: bool) -> impl Iterator<Item = IpAddr> {
        [self.ipv4().into()].into_iter().chain(ipv6.then(|| self.ipv6().into()))
    }

    /// The wire's interface that leads to this host.
    pub(super) fn port(self) -> &'static str {
        self.name()
    }
}

fn sysctl(name: &str, value: impl ToString) -> io::Result<()> {
    fs::write(format!("/proc/sys/net/{name}"), value.to_string())
        .map_err(|error| io::Error::new(error.kind(), format!("{name}: {error}")))
}

/// A network namespace. A socket or thread stays in the one where it was made.
pub struct Namespace(File);

impl Namespace {
    /// Makes one and moves this thread into it.
    fn new() -> io::Result<Namespace> {
        unshare(CloneFlags::CLONE_NEWNET)?;
        match sysctl("ipv6/conf/default/disable_ipv6", 1) {
            // A kernel without IPv6 is as quiet.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            result => result?,
        }
        Namespace::current()
    }

    fn current() -> io::Result<Namespace> {
        File::open("/proc/thread-self/ns/net").map(Namespace)
    }

    pub fn enter(&self) -> io::Result<()> {
        Ok(setns(&self.0, CloneFlags::CLONE_NEWNET)?)
    }

    /// `RetransSegs` of RFC 4022, from a table that has a row of names and a row of values.
    pub fn retransmissions(&self) -> Option<u64> {
        let table = self.visit(|| fs::read_to_string("/proc/thread-self/net/snmp")).ok()?;
        let mut rows = table.lines().filter(|row| row.starts_with("Tcp:")).map(str::split_whitespace);
        rows.next()?.zip(rows.next()?).find(|(name, _)| *name == "RetransSegs")?.1.parse().ok()
    }

    /// Does `work` there, and comes back.
    pub fn visit<T>(&self, work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        let home = Namespace::current()?;
        self.enter()?;
        let result = work();
        home.enter().and(result)
    }
}

pub struct Network {
    pub client: Namespace,
    pub wire: Namespace,
    pub server: Namespace,
    /// Of every interface. Routes give each direction its own.
    pub mtu: u32,
}

impl Network {
    /// Builds the network, and leaves this thread on the client.
    pub fn build(hosts: &Hosts) -> Result<Network, Error> {
        let new = || Namespace::new().map_err(refused("make a network namespace"));
        let mtu = hosts.client_mtu.max(hosts.server_mtu).0 as u32;
        let network = Network { wire: new()?, server: new()?, client: new()?, mtu };
        for (host, peer, mtu) in
            [(Host::Client, Host::Server, hosts.client_mtu), (Host::Server, Host::Client, hosts.server_mtu)]
        {
            let (home, port) = (network.host(host), host.port());
            let plug_in = || {
                interface::add_veth(port, HOST_INTERFACE, host.mac(), &home.0, network.mtu)?;
                // libpcap cuts frames to the MTU on an interface that has no offloads.
                interface::set_offloads(port, hosts.offload)?;
                interface::bring_up(port, true)
            };
            network.wire.visit(plug_in).map_err(refused("make a veth pair"))?;
            home.visit(|| configure(host, peer, hosts)).map_err(refused("set up a host"))?;
            network.wire.visit(|| interface::await_carrier(port)).map_err(refused("start a veth pair"))?;

            let name = name_of(&hosts.congestion);
            let route = |to| interface::add_route(HOST_INTERFACE, to, mtu.0 as u32, &name);
            home.visit(|| peer.addresses(hosts.ipv6).try_for_each(route)).map_err(|error| match error.kind() {
                io::ErrorKind::InvalidInput => Error::Failed(format!(
                    "this kernel has not loaded {name}: run `sudo modprobe tcp_{name}`, or choose --congestion reno"
                )),
                _ => refused("add a route")(error),
            })?;
        }
        Ok(network)
    }

    pub fn host(&self, host: Host) -> &Namespace {
        if host == Host::Client { &self.client } else { &self.server }
    }
}

/// The least, first and greatest size of a TCP buffer.
fn buffer_sizes(fixed: Option<Buffer>, growing: &str) -> String {
    fixed.map_or(growing.to_owned(), |size| format!("4096 {0} {0}", size.0))
}

fn configure(host: Host, peer: Host, hosts: &Hosts) -> io::Result<()> {
    // One connection must not seed the next, nor the real host's tuning any of them.
    sysctl("ipv4/tcp_no_metrics_save", 1)?;
    sysctl("ipv4/tcp_rmem", buffer_sizes(hosts.receive_buffer, "4096 131072 33554432"))?;
    sysctl("ipv4/tcp_wmem", buffer_sizes(hosts.send_buffer, "4096 16384 33554432"))?;
    sysctl("ipv4/tcp_sack", u8::from(hosts.sack))?;
    sysctl("ipv4/tcp_timestamps", u8::from(hosts.timestamps))?;
    // The user's programs have no privilege, but may serve on port 80, and ping.
    sysctl("ipv4/ip_unprivileged_port_start", 0)?;
    sysctl("ipv4/ping_group_range", format!("{0} {0}", nix::unistd::getegid()))?;
    if hosts.ipv6 {
        // No link-local address, and so no router solicitations.
        sysctl(&format!("ipv6/conf/{HOST_INTERFACE}/addr_gen_mode"), 1)?;
        sysctl(&format!("ipv6/conf/{HOST_INTERFACE}/disable_ipv6"), 0)?;
    }
    interface::bring_up("lo", true)?;
    interface::set_offloads(HOST_INTERFACE, hosts.offload)?;
    interface::bring_up(HOST_INTERFACE, hosts.arp)?;
    interface::await_carrier(HOST_INTERFACE)?;
    host.addresses(hosts.ipv6).try_for_each(|address| interface::add_address(HOST_INTERFACE, address))?;
    let mut known = peer.addresses(hosts.ipv6).filter(|_| !hosts.arp);
    known.try_for_each(|address| interface::add_neighbour(HOST_INTERFACE, address, peer.mac()))
}
