"""Unanswered packets and ICMP errors that are part of how a network works."""

from cases import Case, all_well, confirm, healthy
from clients import curl
from network import Network
from servers import SITE, dnsmasq, nginx, resolver, use_resolvers
from wire import Link


def discover_path_mtu(net: Network, family: str) -> Case:
    nginx(net.server)
    with net.server.capture():
        seen = curl(net.client, f"{family} http://server.example.com/10k")
    resent = net.server.counter("TcpRetransSegs")
    confirm(resent > 0, "no segment was too large")
    return Case(
        f"Captured at the sender. A router said that the path's MTU is 1400, and the server resent {resent} smaller"
        f" segments at once. curl took {seen.total_ms} ms on a 20 ms path.",
        all_well() | {"http.0.outcome": "ok"},
    )


@healthy
def path_mtu_found_ipv4() -> Case:
    return discover_path_mtu(Network(Link(mtu=1400)), "-4")


@healthy
def path_mtu_found_ipv6() -> Case:
    return discover_path_mtu(Network(Link(mtu=1400)), "-6")


@healthy
def parallel_resolvers() -> Case:
    net = Network()
    remote = net.add_host("dns", 53)
    resolver(net.near, net.server)
    resolver(remote, net.server)
    dnsmasq(net.client, f"--all-servers --cache-size=0 --server={net.near.ip4} --server={remote.ip4}")
    use_resolvers("127.0.0.1")
    nginx(net.server)
    with net.client.capture():
        seen = [curl(net.client, f"http://{SITE}/") for _ in range(3)]
    return Case(
        "The client's dnsmasq asks a near and a far resolver at once, and takes the first answer. curl's three lookups"
        f" took at most {max(each.lookup_ms for each in seen)} ms.",
        all_well() | {"dns.*.retries": {"none": {"min": 1, "max": 1e9}}},
    )


@healthy
def dual_stack() -> Case:
    net = Network()
    dns = net.add_host("dns", 53)
    resolver(dns, net.server)
    use_resolvers(dns.ip4)
    nginx(net.server)
    with net.client.capture():
        seen = [curl(net.client, f"{family} https://{SITE}/") for family in ("", "-4", "")]
    return Case(
        "Three runs of curl look a name up and fetch a page with TLS: over IPv6, over IPv4 by choice, and over IPv6."
        f" The slowest took {max(each.total_ms for each in seen)} ms on a 20 ms path.",
        all_well(),
    )


@healthy
def address_probes() -> Case:
    net = Network()
    nginx(net.server)
    net.client.sysctl("net.ipv6.conf.eth0.accept_dad=1 net.ipv6.conf.eth0.dad_transmits=3")
    with net.client.capture():
        net.client.run("ip address add 2001:db8:1::11/64 dev eth0")
        net.client.run("arping -D -c 3 -I eth0 192.0.2.11")
        net.client.run("ip address add 192.0.2.11/24 dev eth0")
        net.client.run("arping -U -c 3 -I eth0 192.0.2.11")
        curl(net.client, "--interface 192.0.2.11 -4 http://server.example.com/")
    return Case(
        "A host takes new addresses. Its ARP probes, IPv6 duplicate address detection and gratuitous ARP rightly get"
        " no reply, and it then fetches a page.",
        all_well(),
    )


@healthy
def traceroutes() -> Case:
    net = Network()
    with net.client.capture():
        outputs = [net.client.run(f"traceroute -n -N 1 -q 2 -m 5 {ip}") for ip in (net.server.ip4, net.server.ip6)]
    confirm("*" not in "".join(outputs), f"a probe was lost: {outputs}")
    return Case(
        "UDP traceroutes over IPv4 and IPv6 reach the server in three hops. It answers 'port unreachable',"
        " as it should.",
        all_well() | {"traceroutes.#": 2},
    )
