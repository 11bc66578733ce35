//! Builds the lab's network: a network namespace for each host and router, and one for the wire.
//!
//! Each interface is one end of a veth pair, whose other end is in the wire. Nothing else joins the namespaces, so
//! every frame passes the relay, and none can leave the lab.
//!
//! ```text
//!   client              wire             router
//!   [eth0] ──veth── [up0] relay [down0] ──veth── [to-client]
//! ```

use std::collections::HashMap;
use std::io;
use std::net::Ipv6Addr;
use std::os::fd::AsFd;

use ipnet::Ipv6Net;

use super::interface::{self, VethPeer};
use super::namespace::{Namespace, sysctl, sysctl_if_present};
use super::{congestion, nat, refused};
use crate::lab::Error;
use crate::lab::link::LinkDirection;
use crate::lab::settings::{BufferSize, HostConfig};
use crate::lab::topology::{InterfaceId, IpVersion, LinkIndex, NodeName, Topology};

// The minimum, initial and maximum sizes of TCP's buffers, as `tcp_rmem` and `tcp_wmem` take them. They are set
// here because a new namespace may inherit the real host's tuning.
const AUTOTUNED_RECEIVE_BUFFER: &str = "4096 131072 33554432";
const AUTOTUNED_SEND_BUFFER: &str = "4096 16384 33554432";

/// The name of the interface in the wire namespace that leads to `interface`.
pub(super) fn wire_device(interface: InterfaceId) -> String {
    format!("{}{}", interface.sends, interface.link)
}

/// The running network. The wire has no addresses and forwards nothing by itself: the relay does that.
pub(crate) struct Network {
    pub topology: Topology,
    pub wire: Namespace,
    namespaces: HashMap<NodeName, Namespace>,
    /// The hosts that get their IPv4 address and routes only from DHCP.
    dhcp_clients: Vec<NodeName>,
}

impl Network {
    /// Builds the network, and leaves this thread in the client's namespace.
    pub(crate) fn build(
        topology: Topology,
        hosts: &HostConfig,
        dhcp_clients: Vec<NodeName>,
    ) -> Result<Network, Error> {
        let new_namespace = || Namespace::create_and_enter().map_err(refused("make a network namespace"));
        let wire = new_namespace()?;
        let mut namespaces = HashMap::new();
        for node in topology.nodes() {
            namespaces.insert(node.clone(), new_namespace()?);
        }
        let network = Network { topology, wire, namespaces, dhcp_clients };
        let topology = &network.topology;

        for (index, host) in topology.hosts.iter().enumerate() {
            let configure = || {
                if !host.is_client() && !host.is_server() {
                    use_own_ports(index)?;
                }
                configure_host(topology, hosts)
            };
            network.node(host).run_inside(configure).map_err(refused("set up a host"))?;
        }
        for router in &topology.routers {
            network
                .node(router)
                .run_inside(|| configure_router(hosts))
                .map_err(refused("set up a router"))?;
        }
        for id in topology.interface_ids() {
            network.attach(id, hosts)?;
        }
        network.start_nat()?;
        network.node(&NodeName::client()).enter().map_err(refused("enter a network namespace"))?;
        congestion::check_available(hosts.congestion).map_err(Error::Failed)?;
        Ok(network)
    }

    /// The namespace of `node`, which must be one of the topology's.
    pub(crate) fn node(&self, node: &NodeName) -> &Namespace {
        &self.namespaces[node]
    }

    pub(crate) fn server(&self) -> &Namespace {
        self.node(&NodeName::server())
    }

    /// The namespace that has `interface`.
    pub(crate) fn owner_of(&self, interface: InterfaceId) -> &Namespace {
        self.node(&self.topology.interface(interface).name.node)
    }

    /// The name that `interface` has in its namespace.
    pub(crate) fn device(&self, interface: InterfaceId) -> String {
        match &self.topology.interface(interface).name.leads_to {
            Some(neighbour) => format!("to-{neighbour}"),
            None => "eth0".to_owned(),
        }
    }

    /// The MTU of all four veth ends of `link`, which is the larger of its interfaces'. Their routes have their own.
    pub(crate) fn device_mtu(&self, link: LinkIndex) -> u32 {
        let [first, second] = &self.topology.links[link].ends;
        first.mtu.max(second.mtu).0 as u32
    }

    /// Whether `interface` leaves segmentation and checksums to its network card. Routers never do.
    pub(crate) fn has_offload(&self, interface: InterfaceId, hosts: &HostConfig) -> bool {
        hosts.offload && !self.topology.interface(interface).is_routers()
    }

    /// Makes `interface`, joins it to the wire, and gives it its addresses and routes.
    fn attach(&self, id: InterfaceId, hosts: &HostConfig) -> Result<(), Error> {
        let namespace = self.owner_of(id);
        let device = self.device(id);
        let wire_device = wire_device(id);
        let add_veth = || {
            let peer = VethPeer {
                name: &device,
                mac: self.topology.interface(id).mac,
                namespace: namespace.as_fd(),
            };
            interface::add_veth(&wire_device, peer, self.device_mtu(id.link))?;
            // libpcap cuts frames to the MTU on an interface that has no offloads.
            interface::set_offloads(&wire_device, self.has_offload(id, hosts))?;
            interface::bring_up(&wire_device)
        };
        self.wire.run_inside(add_veth).map_err(refused("make a veth pair"))?;
        namespace.run_inside(|| self.bring_up(id, hosts)).map_err(refused("set up an interface"))?;
        self.wire
            .run_inside(|| interface::await_carrier(&wire_device))
            .map_err(refused("start a veth pair"))?;

        for version in [IpVersion::V4, IpVersion::V6] {
            if version == IpVersion::V4 || hosts.ipv6 {
                namespace
                    .run_inside(|| self.configure(id, version, hosts))
                    .map_err(refused("add a route"))?;
            }
        }
        Ok(())
    }

    /// Call this in the interface's namespace.
    fn bring_up(&self, id: InterfaceId, hosts: &HostConfig) -> io::Result<()> {
        let device = self.device(id);
        if hosts.ipv6 {
            // Mode 1 makes no link-local address, and so there are no router solicitations.
            sysctl(&format!("ipv6/conf/{device}/addr_gen_mode"), 1)?;
            sysctl(&format!("ipv6/conf/{device}/disable_ipv6"), 0)?;
        }
        interface::set_offloads(&device, self.has_offload(id, hosts))?;
        // With ARP off Linux sends broadcasts to its own MAC address, and DHCP needs them to arrive.
        let has_dhcp =
            self.topology.links[id.link].ends.iter().any(|end| self.dhcp_clients.contains(&end.name.node));
        if hosts.arp || has_dhcp {
            interface::bring_up(&device)?;
        } else {
            interface::bring_up_without_arp(&device)?;
        }
        interface::await_carrier(&device)
    }

    /// Gives an interface its address, neighbour and routes in one version of IP. Call this in its namespace.
    fn configure(&self, id: InterfaceId, version: IpVersion, hosts: &HostConfig) -> io::Result<()> {
        let device = self.device(id);
        let own = self.topology.interface(id);
        let peer = self.topology.interface(id.peer());
        if version == IpVersion::V6 || !self.dhcp_clients.contains(&own.name.node) {
            interface::add_address(&device, own.address(version))?;
            for route in self.topology.routes(id, version) {
                interface::add_route(&device, route, own.mtu)?;
            }
        }
        if !hosts.arp {
            interface::add_neighbour(&device, peer.address(version).addr(), peer.mac)?;
        } else if version == IpVersion::V6 && own.is_routers() {
            // A router looks for the neighbour of a packet that it forwards from a link-local address.
            let [.., last] = own.ipv6.addr().segments();
            let link_local = Ipv6Addr::new(0xfe80, 0, 0, 0, 0, 0, 0, last);
            interface::add_address(&device, Ipv6Net::new_assert(link_local, 64).into())?;
        }
        Ok(())
    }

    fn start_nat(&self) -> Result<(), Error> {
        for router in &self.topology.nat {
            for id in self.topology.interfaces_of(router).filter(|id| id.sends == LinkDirection::Up) {
                self.node(router).run_inside(|| nat::masquerade(&self.device(id))).map_err(nat::refusal)?;
            }
        }
        Ok(())
    }
}

/// The value of `tcp_rmem` or `tcp_wmem` for a buffer of a fixed size, or else `autotuned`.
fn buffer_sizes(fixed: Option<BufferSize>, autotuned: &str) -> String {
    match fixed {
        Some(size) => format!("4096 {0} {0}", size.0),
        None => autotuned.to_owned(),
    }
}

/// Lets the node whose namespace this thread is in send every ICMP error, however quickly they are called for.
fn lift_icmp_rate_limits() -> io::Result<()> {
    sysctl("ipv4/icmp_ratelimit", 0)?;
    sysctl_if_present("ipv6/icmp/ratelimit", 0)
}

/// Configures the network stack of the host whose namespace this thread is in.
fn configure_host(topology: &Topology, hosts: &HostConfig) -> io::Result<()> {
    interface::bring_up("lo")?;
    congestion::set_default(hosts.congestion)?;
    // One connection must not seed the next with its RTT or slow-start threshold.
    sysctl("ipv4/tcp_no_metrics_save", 1)?;
    sysctl("ipv4/tcp_rmem", buffer_sizes(hosts.receive_buffer, AUTOTUNED_RECEIVE_BUFFER))?;
    sysctl("ipv4/tcp_wmem", buffer_sizes(hosts.send_buffer, AUTOTUNED_SEND_BUFFER))?;
    sysctl("ipv4/tcp_sack", u8::from(hosts.sack))?;
    sysctl("ipv4/tcp_timestamps", u8::from(hosts.timestamps))?;
    let has_ecn = topology.links.iter().any(|link| link.settings.up.ecn || link.settings.down.ecn);
    if has_ecn {
        // By default Linux agrees to ECN when asked, and never asks.
        sysctl("ipv4/tcp_ecn", 1)?;
    }
    // The user's programs are not root, but may serve on port 80, and ping.
    sysctl("ipv4/ip_unprivileged_port_start", 0)?;
    sysctl("ipv4/ping_group_range", format!("{0} {0}", nix::unistd::getegid()))?;
    lift_icmp_rate_limits()
}

/// Gives the host at `index` source ports that no other has, below Linux's usual 32768. A port then names one host's
/// connection at the server, even through a NAT.
fn use_own_ports(index: usize) -> io::Result<()> {
    const LOWEST_PORT: usize = 8000;
    const PORTS_PER_HOST: usize = 1400;
    let first = LOWEST_PORT + index * PORTS_PER_HOST;
    sysctl("ipv4/ip_local_port_range", format!("{first} {}", first + PORTS_PER_HOST - 1))
}

/// Makes the namespace that this thread is in a router.
fn configure_router(hosts: &HostConfig) -> io::Result<()> {
    sysctl("ipv4/ip_forward", 1)?;
    if hosts.ipv6 {
        sysctl("ipv6/conf/all/forwarding", 1)?;
    }
    lift_icmp_rate_limits()
}
