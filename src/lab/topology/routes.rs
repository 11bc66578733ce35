//! The routing table of each node. Routes are static, since a tree has only one way to go.

use std::net::IpAddr;

use ipnet::{IpNet, Ipv4Net, Ipv6Net};

use super::{InterfaceId, IpVersion, LinkIndex, Topology};
use crate::lab::link::LinkDirection;

/// One row of a routing table, for a given interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Route {
    pub destination: IpNet,
    /// The router to hand packets to, or `None` if the destination is on the link itself.
    pub gateway: Option<IpAddr>,
}

impl Route {
    /// The route to one neighbour. It exists to carry an MTU, since that of an interface holds for both directions.
    pub(crate) fn to_neighbour(neighbour: IpAddr) -> Route {
        Route { destination: neighbour.into(), gateway: None }
    }

    pub(crate) fn default_through(gateway: IpAddr) -> Route {
        let everything =
            if gateway.is_ipv4() { Ipv4Net::default().into() } else { Ipv6Net::default().into() };
        Route { destination: everything, gateway: Some(gateway) }
    }
}

impl Topology {
    /// The routes that lead out through the interface `id`.
    pub(crate) fn routes(&self, id: InterfaceId, version: IpVersion) -> Vec<Route> {
        let peer = self.interface(id.peer());
        let neighbour = peer.address(version).addr();
        let mut routes = vec![Route::to_neighbour(neighbour)];
        match id.sends {
            // Nothing lies beyond the server.
            LinkDirection::Up if peer.name.node.is_server() => {}
            LinkDirection::Up => routes.push(Route::default_through(neighbour)),
            LinkDirection::Down => {
                for (index, link) in self.links.iter().enumerate() {
                    if self.is_reached_through(index, id.link, version) {
                        let destination = link.ends[0].address(version).trunc();
                        routes.push(Route { destination, gateway: Some(neighbour) });
                    }
                }
            }
        }
        routes
    }

    /// Whether the subnet of `link` lies below `upper_link`, and no NAT between them hides it.
    fn is_reached_through(&self, link: LinkIndex, upper_link: LinkIndex, version: IpVersion) -> bool {
        for hop in self.path(self.links[link].upper_node()) {
            if version == IpVersion::V4 && self.nat.contains(self.links[hop].lower_node()) {
                return false;
            }
            if hop == upper_link {
                return true;
            }
        }
        false
    }
}
