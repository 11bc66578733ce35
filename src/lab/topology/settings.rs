//! A network as a plan describes it, and the checks that turn it into a [`Topology`].

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::addresses::{self, MAX_LINKS, Subnet};
use super::{InterfaceId, InterfaceName, LinkName, NodeName, PlacedLink, Topology};
use crate::lab::link::{Link, LinkDirection};
use crate::lab::settings::{HostConfig, Mtu};
use crate::lab::{Error, LinkSettings};

/// The `[network]` of a plan or a lab file. If it is empty, one link joins the client to the server.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct NetworkSettings {
    /// Hosts besides the client and the server, which every network has.
    pub hosts: Vec<NodeName>,
    pub routers: Vec<NodeName>,
    /// The routers that do NAT.
    pub nat: Vec<NodeName>,
    pub links: BTreeMap<LinkName, LinkSettings>,
    /// The link that `[link]` and the flags set. It is the client's by default.
    pub main_link: Option<LinkName>,
    /// Routers' interfaces to capture at.
    pub capture: Vec<InterfaceName>,
    /// Gives a student's copy of the network its own addresses. No file can set it, since lessons and the user's own
    /// programs are told the usual ones.
    #[serde(skip)]
    pub address_seed: Option<u64>,
}

/// A link of the tree, before it has addresses.
struct Branch {
    name: LinkName,
    /// The end further from the server, and then the nearer.
    ends: [NodeName; 2],
}

fn mistake<T>(message: String) -> Result<T, Error> {
    Err(Error::Settings(message))
}

fn listed<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

impl NetworkSettings {
    /// Takes the main link's own settings out of the network, and lays them over `link`. Flags can then be laid over
    /// the result.
    pub(crate) fn take_main_settings(&mut self, link: LinkSettings) -> LinkSettings {
        let main = self.main_name();
        match self.links.get_mut(&main) {
            Some(own) => std::mem::take(own).laid_over(link),
            None => link,
        }
    }

    /// The main link's name as `links` has it, if it does.
    fn main_name(&self) -> LinkName {
        let is_main = |name: &&LinkName| match &self.main_link {
            Some(main) => name.is_same_link(main),
            None => name.other_end(&NodeName::client()).is_some(),
        };
        let name = self.links.keys().find(is_main).or(self.main_link.as_ref());
        name.cloned().unwrap_or_else(direct_link)
    }

    /// Checks the network and lays it out. `main` sets the main link, except where that has settings of its own.
    pub(crate) fn resolve(&self, main: &LinkSettings, host_mtu: Option<Mtu>) -> Result<Topology, Error> {
        let mut network = self.clone();
        if network.links.is_empty() {
            network.links.insert(direct_link(), LinkSettings::default());
        }
        let main = network.take_main_settings(main.clone());
        let main_name = network.main_name();
        let mut links = BTreeMap::new();
        for (name, own) in &network.links {
            let link = match if *name == main_name { main.resolve() } else { own.resolve() } {
                Err(why) if network.links.len() > 1 => return mistake(format!("on the link {name}, {why}")),
                result => result?,
            };
            links.insert(name.clone(), link);
        }
        network.lay_out(links, host_mtu)
    }

    /// The client, the server and the other hosts, each once.
    fn all_hosts(&self) -> Vec<NodeName> {
        let mut hosts = vec![NodeName::client(), NodeName::server()];
        // Listing those two is natural, and changes nothing.
        hosts.extend(self.hosts.iter().filter(|host| !host.is_client() && !host.is_server()).cloned());
        hosts
    }

    fn lay_out(&self, mut links: BTreeMap<LinkName, Link>, host_mtu: Option<Mtu>) -> Result<Topology, Error> {
        let hosts = self.all_hosts();
        let names: Vec<_> = links.keys().cloned().collect();
        self.check_nodes(&hosts, &names)?;
        let branches = grow_tree(&names)?;

        let mut topology =
            Topology { hosts, routers: self.routers.clone(), nat: self.nat.clone(), ..Topology::default() };
        let mut last_number = 0;
        for branch in in_order_of_paths(&branches, &topology.hosts) {
            let Some(settings) = links.remove(&branch.name) else { continue };
            let [_, upper] = &branch.ends;
            let is_behind_nat = path_up(&branches, upper).any(|hop| self.nat.contains(&hop.ends[0]));
            let number = if upper.is_server() {
                0
            } else {
                last_number += 1;
                last_number
            };
            topology.links.push(self.place(branch, settings, Subnet { number, is_behind_nat }, host_mtu));
        }

        if let Some(seed) = self.address_seed {
            addresses::shuffle(&mut topology.links, seed);
        }

        let main_name = self.main_name();
        let Some(main_link) = topology.links.iter().position(|link| link.name == main_name) else {
            return mistake(format!(
                "main_link is {main_name}, which is no link: choose one of {}",
                listed(names)
            ));
        };
        topology.main_link = main_link;
        topology.captured = self.captured_interfaces(&topology)?;
        Ok(topology)
    }

    /// Checks that every name is known, and that each node has as many links as its kind needs.
    fn check_nodes(&self, hosts: &[NodeName], links: &[LinkName]) -> Result<(), Error> {
        if links.len() > MAX_LINKS || hosts.len() + self.routers.len() > MAX_LINKS + 1 {
            let most_nodes = MAX_LINKS + 1;
            return mistake(format!(
                "a network has at most {MAX_LINKS} links and {most_nodes} hosts and routers"
            ));
        }
        let nodes: Vec<_> = hosts.iter().chain(&self.routers).collect();
        for link in links {
            if let Some(unknown) = link.0.iter().find(|end| !nodes.contains(end)) {
                return mistake(format!(
                    "the link {link} leads to {unknown}, which is neither in the network's hosts nor in its routers: \
                     add it to one"
                ));
            }
        }
        for (index, node) in nodes.iter().enumerate() {
            if nodes[..index].contains(node) {
                return mistake(format!("two hosts or routers are called {node}: rename one"));
            }
            let is_router = index >= hosts.len();
            match links.iter().filter(|link| link.other_end(node).is_some()).count() {
                0 => return mistake(format!("{node} has no link: add one to the network's links")),
                1 if is_router => {
                    return mistake(format!("the router {node} has only one link: give it another"));
                }
                2.. if !is_router => {
                    return mistake(format!(
                        "the host {node} has more than one link: join them with a router"
                    ));
                }
                _ => {}
            }
        }
        match self.nat.iter().find(|name| !self.routers.contains(name)) {
            Some(name) => {
                mistake(format!("nat names {name}, but only a router can do NAT: add it to routers"))
            }
            None => Ok(()),
        }
    }

    /// Gives a link its two interfaces. A router is the first of its subnet, and of two alike the lower one is.
    fn place(&self, branch: &Branch, settings: Link, subnet: Subnet, host_mtu: Option<Mtu>) -> PlacedLink {
        let is_router = branch.ends.each_ref().map(|node| self.routers.contains(node));
        let numbers = if is_router == [false, true] { [2, 1] } else { [1, 2] };
        let ends = LinkDirection::BOTH.map(|sends| {
            let end = sends as usize;
            let link_mtu = settings.path(sends).mtu;
            let mtu = if is_router[end] { link_mtu } else { host_mtu.unwrap_or(link_mtu) };
            let leads_to = is_router[end].then(|| branch.ends[sends.reversed() as usize].clone());
            subnet.interface(numbers[end], InterfaceName { node: branch.ends[end].clone(), leads_to }, mtu)
        });
        PlacedLink { name: branch.name.clone(), settings, ends }
    }

    fn captured_interfaces(&self, topology: &Topology) -> Result<Vec<InterfaceId>, Error> {
        let of_hosts = topology.hosts.iter().cloned().map(InterfaceName::of_host);
        let mut captured = Vec::new();
        for name in of_hosts.chain(self.capture.iter().cloned()) {
            let Some(id) = topology.find_interface(&name) else {
                let known = listed(topology.interface_ids().map(|id| &topology.interface(id).name));
                return mistake(format!("there is no interface {name} to capture at: choose from {known}"));
            };
            if !captured.contains(&id) {
                captured.push(id);
            }
        }
        Ok(captured)
    }
}

fn direct_link() -> LinkName {
    LinkName([NodeName::client(), NodeName::server()])
}

/// Finds which end of each link is nearer the server, by growing a tree from there.
fn grow_tree(links: &[LinkName]) -> Result<Vec<Branch>, Error> {
    let mut unplaced: Vec<_> = links.iter().collect();
    let mut reached = vec![NodeName::server()];
    let mut branches = Vec::new();
    while let Some(&first_unplaced) = unplaced.first() {
        let next = reached.iter().find_map(|upper| {
            unplaced.iter().find_map(|&name| Some((name, [name.other_end(upper)?.clone(), upper.clone()])))
        });
        let Some((name, ends)) = next else {
            return mistake(format!(
                "no path leads from the link {first_unplaced} to the server: add a link"
            ));
        };
        if reached.contains(&ends[0]) {
            return mistake(format!(
                "the link {name} closes a loop, and routes here are static: remove a link"
            ));
        }
        reached.push(ends[0].clone());
        unplaced.retain(|&other| other != name);
        branches.push(Branch { name: name.clone(), ends });
    }
    Ok(branches)
}

/// The links from `node` to the server.
fn path_up<'a>(branches: &'a [Branch], node: &NodeName) -> impl Iterator<Item = &'a Branch> + use<'a> {
    let uplink = |node: &NodeName| branches.iter().find(|branch| branch.ends[0] == *node);
    std::iter::successors(uplink(node), move |branch| uplink(&branch.ends[1]))
}

/// The links of each host's path in turn. Those that paths share come more than once.
fn in_order_of_paths<'a>(branches: &'a [Branch], hosts: &[NodeName]) -> Vec<&'a Branch> {
    hosts.iter().flat_map(|host| path_up(branches, host)).collect()
}

impl Topology {
    /// The network of a run that had only a client, a server and `link`.
    pub(crate) fn direct(link: Link, hosts: &HostConfig) -> Result<Topology, Error> {
        let host_mtu = (hosts.client_mtu != link.up.mtu).then_some(hosts.client_mtu);
        NetworkSettings::default().lay_out([(direct_link(), link)].into(), host_mtu)
    }
}
