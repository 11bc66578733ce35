"""Captures of a firewall's log (NFLOG), in which one packet appears once for each rule that it meets."""

from cases import SCENARIOS, Case, Expectations, Scenario, Stage, all_well, confirm, never, outcomes
from clients import curl
from host import Host
from network import Network
from servers import nginx

GROUP = 5
LOG = f"nflog:{GROUP}"


def link_case(stage: Stage) -> Stage:
    SCENARIOS[stage.__name__] = Scenario("links", stage)
    return stage


def log_at(host: Host, hooks: str, options: str = "queue-threshold 1") -> None:
    for hook in hooks.split():
        host.firewall(hook, f"meta l4proto tcp log group {GROUP} prefix {hook} {options}")


def without_resends(net: Network) -> Expectations:
    resent = net.client.counter("TcpRetransSegs") + net.server.counter("TcpRetransSegs")
    confirm(resent == 0, "a segment was resent")
    directions = ("client_to_server", "server_to_client")
    return {f"flows.*.{direction}.retransmissions": {"none": {"min": 1, "max": 1e9}} for direction in directions}


@link_case
def nflog_every_hook() -> Case:
    net = Network()
    nginx(net.server)
    log_at(net.client, "prerouting input output postrouting")
    with net.client.capture(LOG):
        for family in ("-4", "-6"):
            curl(net.client, f"{family} http://server.example.com/10k")
    return Case(
        "The client logged each packet at two hooks. curl fetched a file over IPv4 and over IPv6, and neither kernel"
        " resent a segment.",
        all_well() | without_resends(net) | outcomes("http", "ok", 2) | {"flows.#": 2},
    )


@link_case
def nflog_router_with_nat() -> Case:
    net = Network()
    nginx(net.server)
    net.near.run("nft add table ip nat")
    net.near.run("nft add chain ip nat out '{ type nat hook postrouting priority -50; }'")
    net.near.run("nft add rule ip nat out oifname wan masquerade")
    log_at(net.near, "prerouting forward postrouting")
    with net.near.capture(LOG):
        curl(net.client, "-4 http://server.example.com/10k")
    return Case(
        "A router logged each packet at three hooks, on both sides of its NAT. Neither kernel resent a segment.",
        all_well() | without_resends(net) | outcomes("http", "ok", 1) | {"flows.#": 1},
    )


@link_case
def nflog_short_copies() -> Case:
    net = Network()
    nginx(net.server)
    log_at(net.client, "input output", "queue-threshold 1 snaplen 201")
    with net.client.capture(LOG):
        curl(net.client, "-4 http://server.example.com/10k")
    return Case(
        "The rule logged only the first 201 bytes of each packet. Neither kernel resent a segment.",
        without_resends(net) | never(kind="capture_gap") | {"verdict": "healthy", "findings.*.kind": "snap_length"},
    )


@link_case
def nflog_read_in_batches() -> Case:
    net = Network()
    nginx(net.server)
    log_at(net.client, "input output", "")
    with net.client.capture(LOG, settle_s=1.5):
        seen = [curl(net.client, "-4 http://server.example.com/10k") for _ in range(2)]
    return Case(
        "The rule had no queue threshold, so the kernel held its log back and tcpdump timed each frame as it read it."
        f" curl took at most {max(each.total_ms for each in seen)} ms on a 20 ms path.",
        without_resends(net) | outcomes("http", "ok", 2) | {"findings.*.kind": "late_timestamps"},
    )
