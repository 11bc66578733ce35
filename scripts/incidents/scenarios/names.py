"""Names and addresses that resolve slowly, or not at all."""

from threading import Timer

from cases import Case, around, at_fault, confirm, incident, never, outcomes, verdict
from clients import Exit, curl
from network import Network
from servers import SITE, dnsmasq, nginx, resolver, unbound, use_resolvers
from wire import Link


@incident
def dead_first_resolver() -> Case:
    net = Network()
    dead = net.add_host("dns1", 53)
    alive = net.add_host("dns2", 54)
    dead.firewall("input", "udp dport 53 drop")
    resolver(alive, net.server)
    use_resolvers(dead.ip6, alive.ip6, settings="options timeout:2")
    nginx(net.server)
    with net.client.capture():
        seen = curl(net.client, f"http://{SITE}/")
    return Case(
        "Of two IPv6 resolvers, the first drops all queries and the second answers at once. curl's lookup took"
        f" {seen.lookup_ms} ms, for A and AAAA together.",
        verdict("slow")
        | at_fault(dead.ip6, 53)
        | {"http.0.timing_ms.dns": around(seen.lookup_ms, 30)}
        | {"findings.*.cost_ms": {"none": {"min": seen.lookup_ms + 200, "max": 1e9}}}
        | {"findings.0.server.ip": {"none": alive.ip6}},
    )


@incident
def resolver_servfail() -> Case:
    net = Network()
    dns = net.add_host("dns", 53)
    upstream = net.add_host("upstream", 54)
    dnsmasq(upstream, "")
    unbound(dns, upstream)
    use_resolvers(dns.ip4)
    with net.client.capture():
        curl(net.client, f"http://{SITE}./", Exit.NO_SUCH_HOST)
    return Case(
        "Unbound's upstream refuses it, so it answers SERVFAIL. curl could not resolve the name (exit 6).",
        verdict("failing", "dns_failure", "server")
        | at_fault(dns.ip4, 53)
        | {"dns.0.rcode": "SERVFAIL", "dns.0.outcome": "error"}
        | never(blame="path"),
    )


@incident
def slow_resolver() -> Case:
    net = Network()
    dns = net.add_host("dns", 53)
    name_server = resolver(dns, net.server)
    use_resolvers(dns.ip4)
    nginx(net.server)
    with net.client.capture():
        name_server.freeze()
        Timer(1.5, name_server.thaw).start()
        seen = curl(net.client, f"http://{SITE}/")
    return Case(
        f"dnsmasq was stopped for a while, and then answered the first try. curl's lookup took {seen.lookup_ms} ms.",
        verdict("slow", "dns_slow", "server")
        | at_fault(dns.ip4, 53)
        | outcomes("dns", "ok", 2)
        | {"http.0.timing_ms.dns": around(seen.lookup_ms, 30)}
        | never(kind="dns_retry"),
    )


@incident
def long_search_list() -> Case:
    net = Network(Link(rtt_ms=80))
    dns = net.add_host("dns", 53)
    resolver(dns, net.server)
    use_resolvers(dns.ip6, settings="search a.eu.example.com eu.example.com corp.example.com example.com")
    nginx(net.server)
    with net.client.capture():
        seen = curl(net.client, "http://www/")
    return Case(
        "curl asks for the short name www, which exists only in the last of four search domains. On an 80 ms IPv6 path"
        f" the lookup took {seen.lookup_ms} of {seen.total_ms} ms.",
        verdict("slow", "dns_search_list")
        | {"http.0.timing_ms.dns": around(seen.lookup_ms, 20)}
        | never(kind="slow_client", blame="path"),
    )


@incident
def broken_ipv6() -> Case:
    net = Network()
    dns = net.add_host("dns", 53)
    resolver(dns, net.server)
    use_resolvers(dns.ip4)
    nginx(net.server)
    net.far.firewall("forward", "meta nfproto ipv6 drop")
    with net.client.capture():
        seen = [curl(net.client, f"https://{SITE}/") for _ in range(3)]
    connect_ms = [each.connect_ms - each.lookup_ms for each in seen]
    confirm(min(connect_ms) > 200, f"curl saw {seen}")
    return Case(
        "A router drops IPv6. Three runs of curl each fell back to IPv4,"
        f" and took {min(connect_ms)} ms or more to connect.",
        verdict("slow", "ipv6_fallback")
        | {"tls.0.timing_ms.connect": around(connect_ms[0], 15)}
        | never(kind="slow_client", blame="client"),
    )


@incident
def gateway_ignores_arp() -> Case:
    net = Network()
    net.near.run("ip address flush dev lan")
    net.client.run("ip neighbour flush all")
    with net.client.capture():
        seen = curl(net.client, "-4 http://server.example.com/", Exit.CANNOT_CONNECT)
    return Case(
        f"The client's gateway lost its address, so ARP got no reply. curl failed after {seen.total_ms} ms (exit 7).",
        verdict("failing", "arp_unanswered"),
    )


@incident
def neighbour_solicitation_unanswered() -> Case:
    net = Network()
    nginx(net.server)
    with net.client.capture():
        curl(net.client, "-6 http://server.example.com/")
        seen = curl(net.client, "http://[2001:db8:1::99]/", Exit.CANNOT_CONNECT)
    return Case(
        "After a good exchange, curl tries an IPv6 address on its own link that no host has. Three neighbour"
        f" solicitations got no reply, and it failed after {seen.total_ms} ms (exit 7).",
        verdict("failing", "arp_unanswered") | {"http.0.outcome": "ok"},
    )


@incident
def router_finds_no_host() -> Case:
    net = Network()
    with net.client.capture():
        seen = curl(net.client, "http://[2001:db8:2::99]/", Exit.CANNOT_CONNECT)
    return Case(
        "The last router found no such neighbour, and said so by ICMPv6."
        f" curl failed after {seen.total_ms} ms (exit 7).",
        verdict("failing", "unreachable") | never(kind="connection_refused", blame="capture_host"),
    )
