//! Tests the layout of networks, and the messages for those that cannot be built.

use super::*;
use crate::base::units::TimeDelta;
use crate::lab::quantity::Rate;
use crate::lab::{HostSettings, Plan};

/// A client behind a NAT, and a second host that joins its path at the second router.
const BRANCHED: &str = "
[network]
hosts = ['far']
routers = ['home', 'isp']
nat = ['home']
main_link = 'isp-server'
capture = ['home.isp']

[network.links]
client-home = { delay = '1ms', loss = '10%' }
isp-home = { delay = '2ms', loss = '10%', mtu = 1400 }
far-isp = { delay = '30ms' }
server-isp = { delay = '4ms', rate = '5mbit' }
";

fn resolve(plan: &str) -> Result<Topology, String> {
    let resolved = Plan::from_toml(plan).and_then(|plan| plan.resolve());
    resolved.map(|(network, _)| network).map_err(|error| error.to_string())
}

/// Each route of `node`, as `ip route` would start it.
fn routing_table(network: &Topology, node: &str, version: IpVersion) -> Vec<String> {
    let node = node.parse().unwrap();
    let routes = network.interfaces_of(&node).flat_map(|id| network.routes(id, version));
    routes.filter_map(|route| Some(format!("{} via {}", route.destination, route.gateway?))).collect()
}

#[test]
fn a_plan_without_a_network_has_the_two_hosts_and_their_addresses() {
    let network = resolve("").unwrap();
    let [client, server] = &network.links[0].ends;
    assert_eq!(
        (client.ipv4.to_string(), client.ipv6.to_string()),
        ("192.0.2.1/24".into(), "2001:db8::1/64".into())
    );
    assert_eq!((server.ipv4.addr(), server.ipv6.addr()), (SERVER_IPV4, "2001:db8::2".parse().unwrap()));
    assert_eq!([client.mac, server.mac], [[0, 0, 0x5e, 0, 0x53, 1], [0, 0, 0x5e, 0, 0x53, 2]]);
    assert_eq!(routing_table(&network, "client", IpVersion::V4), [""; 0]);
}

#[test]
fn links_are_numbered_from_the_client_and_are_private_behind_a_nat() {
    let network = resolve(BRANCHED).unwrap();
    let describe = |id| format!("{} {}", network.interface(id).name, network.interface(id).ipv4);
    let expected = [
        "client 192.168.1.2/24",
        "home.client 192.168.1.1/24",
        "home.isp 198.51.100.17/28",
        "isp.home 198.51.100.18/28",
        "isp.server 192.0.2.1/24",
        "server 192.0.2.2/24",
        "far 198.51.100.34/28",
        "isp.far 198.51.100.33/28",
    ];
    assert_eq!(network.interface_ids().map(describe).collect::<Vec<_>>(), expected);
    let captured: Vec<_> =
        network.captured.iter().map(|&id| network.interface(id).name.to_string()).collect();
    assert_eq!(captured, ["client", "server", "far", "home.isp"]);
}

#[test]
fn no_route_leads_in_through_a_nat_except_for_ipv6() {
    let network = resolve(BRANCHED).unwrap();
    assert_eq!(routing_table(&network, "home", IpVersion::V4), ["0.0.0.0/0 via 198.51.100.18"]);
    assert_eq!(routing_table(&network, "isp", IpVersion::V4), [""; 0]);
    assert_eq!(routing_table(&network, "isp", IpVersion::V6), ["2001:db8:1::/64 via 2001:db8:2::1"]);
    assert_eq!(
        routing_table(&network, "server", IpVersion::V4),
        ["198.51.100.16/28 via 192.0.2.1", "198.51.100.32/28 via 192.0.2.1"]
    );
}

#[test]
fn a_path_adds_up_its_delays_and_chances_and_has_its_least_rate_and_mtu() {
    let path = resolve(BRANCHED).unwrap().path_as_link(&NodeName::client());
    assert_eq!(path.round_trip(), TimeDelta::millis(14));
    assert_eq!(
        (path.down.rate, path.down.mtu.0, path.down.loss.to_string()),
        (Rate(5_000_000), 1400, "19%".into())
    );
}

#[test]
fn flags_set_the_main_link_and_no_other() {
    let mut plan = Plan::from_toml(BRANCHED).unwrap();
    plan.apply_flags(&"delay=9ms".parse().unwrap(), &HostSettings::default());
    let (network, _) = plan.resolve().unwrap();
    let delays: Vec<_> = network.links.iter().map(|link| link.settings.up.delay.to_string()).collect();
    assert_eq!(delays, ["1ms", "2ms", "9ms", "30ms"]);
    assert_eq!(network.main_settings().up.rate, Rate(5_000_000));
}

#[test]
fn the_longest_chain_has_an_address_for_every_interface() {
    let chain = |routers: usize| {
        let names: Vec<_> = (1..=routers).map(|number| format!("r{number}")).collect();
        let nodes = [vec!["client".to_owned()], names.clone(), vec!["server".to_owned()]].concat();
        let links: String = nodes.array_windows().map(|[a, b]| format!("links.{a}-{b} = {{}}\n")).collect();
        resolve(&format!("[network]\nrouters = {names:?}\n{links}"))
    };
    let network = chain(15).unwrap();
    let interfaces = || network.interface_ids().map(|id| network.interface(id));
    assert!(interfaces().all(|a| interfaces().filter(|b| a.mac == b.mac || a.ipv4 == b.ipv4).count() == 1));
    assert!(chain(16).unwrap_err().contains("at most 16 links"));
}

#[test]
fn a_mistake_in_a_network_is_named_with_its_remedy() {
    for (right, wrong, expected) in [
        ("far-isp", "fra-isp", "leads to fra, which is neither"),
        ("far-isp", "far_isp", "name a link by its two ends"),
        ("far-isp = {", "far-isp = {}\nhome-isp = {", "closes a loop"),
        ("far-isp = {", "far-isp = {}\nisp-isp = {", "closes a loop"),
        ("far-isp", "far-client", "the host client has more than one link"),
        ("hosts = ['far']", "hosts = ['far', 'near']", "near has no link"),
        ("hosts = ['far']", "hosts = ['far', 'isp']", "the host isp has more than one link"),
        ("nat = ['home']", "nat = ['far']", "only a router can do NAT"),
        ("'isp-server'", "'home-server'", "which is no link"),
        ("'home.isp'", "'home'", "choose from client, home.client, home.isp"),
        ("'30ms'", "'30ms', jitter = '1s'", "on the link far-isp, a jitter"),
        ("[network]", "hosts.offload = true\n[network]", "offload needs the same MTU"),
    ] {
        let message = resolve(&BRANCHED.replace(right, wrong)).unwrap_err();
        assert!(message.contains(expected), "{wrong}: {message}");
    }
    let islands = "[network]\nhosts = ['a', 'b']\nlinks = { client-server = {}, a-b = {} }";
    assert!(resolve(islands).unwrap_err().contains("no path leads from the link a-b"));
}
