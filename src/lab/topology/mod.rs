//! The shape of a lab's network: its hosts, routers and links, and their addresses.
//!
//! A network is a tree with the server at its root. Every other node has one *uplink*, which leads towards the server,
//! so there is exactly one path between any two nodes.
//!
//! ```text
//! client ── r1 ── r2 ── server        up is to the right
//!    far ───┘
//! ```

mod addresses;
mod names;
mod routes;
mod settings;

use std::iter;
use std::net::IpAddr;
use std::ops::Range;

use serde::{Deserialize, Serialize};

pub(crate) use self::addresses::{Interface, IpVersion, SERVER_IPV4};
pub(crate) use self::names::{InterfaceName, LinkName, NodeName};
pub(crate) use self::routes::Route;
pub(crate) use self::settings::NetworkSettings;
use super::link::{Link, LinkDirection, LinkPath};
use super::quantity::Probability;

/// Where an Ethernet frame has its source address.
const ETHERNET_SOURCE: Range<usize> = 6..12;

/// A link's place in [`Topology::links`].
pub(crate) type LinkIndex = usize;

/// The link that the client is on.
pub(crate) const CLIENTS_LINK: LinkIndex = 0;

/// An interface, by its link and the way that it sends on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct InterfaceId {
    pub link: LinkIndex,
    pub sends: LinkDirection,
}

impl InterfaceId {
    /// The interface at the other end of the link.
    pub(crate) fn peer(self) -> InterfaceId {
        InterfaceId { sends: self.sends.reversed(), ..self }
    }
}

/// A link with its place in the network.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PlacedLink {
    /// As the plan wrote it.
    pub name: LinkName,
    pub settings: Link,
    /// Indexed by the direction in which each sends, so the one nearer the server is the second.
    pub ends: [Interface; 2],
}

impl PlacedLink {
    /// The node whose uplink this is.
    fn lower_node(&self) -> &NodeName {
        &self.ends[LinkDirection::Up as usize].name.node
    }

    /// The node at the end nearer the server.
    fn upper_node(&self) -> &NodeName {
        &self.ends[LinkDirection::Down as usize].name.node
    }
}

/// A network that has been checked and given its addresses. It is saved in truth.json.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Topology {
    /// The client, the server, and then any others.
    pub hosts: Vec<NodeName>,
    pub routers: Vec<NodeName>,
    /// The routers that translate the IPv4 packets which they send up.
    pub nat: Vec<NodeName>,
    /// First those of the client's path, from the client on.
    pub links: Vec<PlacedLink>,
    /// The link that the link flags set.
    pub main_link: LinkIndex,
    /// The interfaces that are captured. Every host's is.
    pub captured: Vec<InterfaceId>,
}

impl Topology {
    /// Whether there is more to the network than the client, the server and one link.
    pub(crate) fn is_routed(&self) -> bool {
        !self.routers.is_empty()
    }

    /// Whether both have the same nodes, links and captures, whatever the links' settings.
    pub(crate) fn has_shape_of(&self, other: &Topology) -> bool {
        let interface_names = |network: &Topology| {
            network.interface_ids().map(|id| network.interface(id).name.clone()).collect::<Vec<_>>()
        };
        (&self.hosts, &self.routers, &self.nat) == (&other.hosts, &other.routers, &other.nat)
            && (self.main_link, &self.captured) == (other.main_link, &other.captured)
            && interface_names(self) == interface_names(other)
    }

    pub(crate) fn main_settings(&self) -> &Link {
        &self.links[self.main_link].settings
    }

    pub(crate) fn nodes(&self) -> impl Iterator<Item = &NodeName> {
        self.hosts.iter().chain(&self.routers)
    }

    /// The hosts that can take steps, which are all but the server. The client is the first.
    pub(crate) fn clients(&self) -> impl Iterator<Item = &NodeName> {
        self.hosts.iter().filter(|host| !host.is_server())
    }

    pub(crate) fn interface(&self, id: InterfaceId) -> &Interface {
        &self.links[id.link].ends[id.sends as usize]
    }

    pub(crate) fn interface_ids(&self) -> impl Iterator<Item = InterfaceId> + use<> {
        (0..self.links.len()).flat_map(|link| LinkDirection::BOTH.map(|sends| InterfaceId { link, sends }))
    }

    pub(crate) fn interfaces_of(&self, node: &NodeName) -> impl Iterator<Item = InterfaceId> {
        self.interface_ids().filter(move |&id| self.interface(id).name.node == *node)
    }

    pub(crate) fn find_interface(&self, name: &InterfaceName) -> Option<InterfaceId> {
        self.interface_ids().find(|&id| self.interface(id).name == *name)
    }

    /// The way that a frame went which was captured at `interface`. Its Ethernet source tells, whatever it carries.
    pub(crate) fn direction_of(&self, frame: &[u8], interface: InterfaceId) -> LinkDirection {
        let is_own = frame.get(ETHERNET_SOURCE) == Some(&self.interface(interface).mac);
        if is_own { interface.sends } else { interface.sends.reversed() }
    }

    /// The server's one interface.
    pub(crate) fn server(&self) -> &Interface {
        let last_link = self.path(&NodeName::client()).pop().unwrap_or(CLIENTS_LINK);
        &self.links[last_link].ends[LinkDirection::Down as usize]
    }

    /// The interface that has `address`.
    pub(crate) fn owner_of(&self, address: IpAddr) -> Option<&Interface> {
        self.links.iter().flat_map(|link| &link.ends).find(|interface| interface.has_address(address))
    }

    /// The link from `node` towards the server. The server has none.
    fn uplink(&self, node: &NodeName) -> Option<LinkIndex> {
        self.links.iter().position(|link| link.lower_node() == node)
    }

    /// The links from `node` to the server, in that order.
    pub(crate) fn path(&self, node: &NodeName) -> Vec<LinkIndex> {
        let next = |&link: &LinkIndex| self.uplink(self.links[link].upper_node());
        iter::successors(self.uplink(node), next).take(self.links.len()).collect()
    }

    /// The slowest link of the path of `host`. Of several as slow, it is the main one if possible.
    pub(crate) fn bottleneck(&self, host: &NodeName, direction: LinkDirection) -> LinkIndex {
        let rank =
            |&link: &LinkIndex| (self.links[link].settings.path(direction).rate, link != self.main_link);
        self.path(host).into_iter().min_by_key(rank).unwrap_or(self.main_link)
    }

    /// The path from `host` to the server as if it were one link: the delays and the chances add up, and the rest is
    /// the bottleneck's.
    pub(crate) fn path_as_link(&self, host: &NodeName) -> Link {
        let [up, down] = LinkDirection::BOTH.map(|direction| {
            let bottleneck = self.bottleneck(host, direction);
            let mut whole = self.links[bottleneck].settings.path(direction).clone();
            for link in self.path(host).into_iter().filter(|&link| link != bottleneck) {
                add_hop(&mut whole, self.links[link].settings.path(direction));
            }
            whole
        });
        Link { up, down, ..self.links[self.bottleneck(host, LinkDirection::Down)].settings.clone() }
    }
}

/// Makes `whole` stand for itself and `hop` in a row.
fn add_hop(whole: &mut LinkPath, hop: &LinkPath) {
    let either = |a: Probability, b: Probability| Probability(a.0 + b.0 - a.0 * b.0);
    whole.delay.0 += hop.delay.0;
    whole.jitter.0 += hop.jitter.0;
    whole.loss = either(whole.loss, hop.loss);
    whole.reorder = either(whole.reorder, hop.reorder);
    whole.duplicate = either(whole.duplicate, hop.duplicate);
    whole.corrupt = either(whole.corrupt, hop.corrupt);
    whole.mtu = whole.mtu.min(hop.mtu);
}

#[cfg(test)]
mod tests;
