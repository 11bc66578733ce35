"""Packets that are lost or marked. The causes look alike, and each has a different owner."""

import time
from threading import Timer

from cases import Case, around, at_fault, confirm, incident, never, verdict
from clients import Exit, curl, exchange, failed_exchange, psql
from host import Host
from network import Network
from sandbox import WORK
from servers import nginx, postgres
from wire import Link

FORGET_AFTER_S = 60
IDLE_S = FORGET_AFTER_S + 5


def overflow_accept_queue(net: Network, capturing: Host, family: str) -> str:
    """Returns what happened."""
    server = nginx(net.server, backlog=4)
    with capturing.capture():
        server.freeze()
        Timer(1.6, server.thaw).start()
        clients = []
        for _ in range(12):
            clients.append(net.client.start(f"curl -s -m 20 {family} http://server.example.com/"))
            time.sleep(0.01)
        confirm(all(client.finish() == 0 for client in clients), "a request failed")
    overflows = net.server.counter("TcpExtListenOverflows")
    confirm(overflows > 0, "the queue did not overflow")
    return (
        "nginx, with a backlog of 4, was stopped for 1.6 s while 12 clients connected. All got their page in the end."
        f" The kernel counted {overflows} listen overflows, and the network lost nothing."
    )


@incident
def accept_queue_at_server() -> Case:
    net = Network(Link(rtt_ms=30))
    story = overflow_accept_queue(net, net.server, "-6")
    return Case(
        f"Captured on the server. {story}",
        verdict(None, "accept_queue_full", "server")
        | at_fault(net.server.ip6, 80)
        | {"capture.lost_segments": 0}
        | never(kind="packet_loss", blame="path"),
    )


@incident
def accept_queue_at_client() -> Case:
    net = Network(Link(rtt_ms=30))
    story = overflow_accept_queue(net, net.client, "-4")
    return Case(
        f"Captured at the client, where the cause cannot be proven. {story}",
        verdict("slow") | at_fault(net.server.ip4, 80) | never(blame="path"),
    )


@incident
def own_firewall_drops_syns() -> Case:
    net = Network()
    nginx(net.server)
    net.server.firewall("input", "tcp dport 443 counter drop")
    with net.server.capture():
        curl(net.client, "-4 http://server.example.com/")
        curl(net.client, "-4 -m 5 https://server.example.com/", Exit.TIMED_OUT)
    return Case(
        f"Captured on a server whose own firewall dropped {net.server.firewall_count()} SYNs to port 443, after the"
        " capture saw them. Port 80 worked. curl timed out (exit 28).",
        verdict("failing", "host_drop", "capture_host") | at_fault(net.server.ip4, 443) | never(blame="path"),
    )


@incident
def own_firewall_drops_data() -> Case:
    net = Network()
    nginx(net.server, "dav_methods PUT;")
    net.server.firewall("input", "tcp dport 80 meta length gt 1000 numgen inc mod 25 == 24 counter drop")
    with net.server.capture():
        seen = curl(net.client, f"-6 -H Expect: -T {WORK}/www/1m http://server.example.com/upload")
    confirm(seen.status == 201, f"curl saw {seen}")
    return Case(
        "Captured on a server whose own firewall dropped every 25th segment of an upload,"
        f" {net.server.firewall_count()}"
        f" in all, after the capture saw them. The network lost nothing. 1 MB took {seen.total_ms} ms.",
        verdict("slow", "host_drop", "capture_host") | never(kind="packet_loss", blame="path"),
    )


@incident
def own_firewall_cuts_connection() -> Case:
    net = Network()
    nginx(net.server)
    with net.server.capture(), net.client.connect(net.server.ip4, 80) as connection:
        exchange(connection, "GET", "/")
        time.sleep(0.2)
        net.server.firewall("input", "tcp dport 80 counter drop")
        error = failed_exchange(connection, "GET", "/")
    return Case(
        "Captured on a server whose firewall began to drop port 80 between two requests on one connection. The second"
        f" and its resends reach the capture and are never acknowledged. The client gave up after 10 s ({error}).",
        verdict("failing", "host_drop", "capture_host") | never(kind="idle_timeout", blame="path"),
    )


def forget_idle_connections(router: Host, action: str) -> None:
    router.firewall("forward", f"ct state invalid meta l4proto tcp counter {action}")
    router.sysctl("net.netfilter.nf_conntrack_tcp_loose=0")
    router.sysctl(f"net.netfilter.nf_conntrack_tcp_timeout_established={FORGET_AFTER_S}")


@incident
def idle_connection_forgotten() -> Case:
    net = Network()
    forget_idle_connections(net.far, "drop")
    postgres(net.server)
    client = psql(net.server.ip6, "sslmode=disable tcp_user_timeout=8000")
    with net.client.capture():
        output = net.client.run(f"{client} -c 'SELECT 1' -c '\\! sleep {IDLE_S}' -c 'SELECT 2'", exit_code=2)
        net.client.run(f"{client} -c 'SELECT 2'")
    confirm("timed out" in output, output)
    return Case(
        f"A firewall forgets connections after {FORGET_AFTER_S} s. psql idled for {IDLE_S} s, and its next query was"
        f" dropped {net.far.firewall_count()} times until it timed out. A new connection then worked at once.",
        verdict("failing", "idle_timeout", "path") | never(kind="packet_loss", blame="server"),
    )


@incident
def idle_connection_reset() -> Case:
    net = Network(Link(rtt_ms=40))
    forget_idle_connections(net.near, "reject with tcp reset")
    nginx(net.server, "keepalive_timeout 300s;")
    with net.client.capture(), net.client.connect(net.server.ip4, 80) as connection:
        exchange(connection, "GET", "/")
        time.sleep(IDLE_S)
        error = failed_exchange(connection, "GET", "/")
    confirm(net.near.firewall_count() > 0, "the firewall sent no reset")
    return Case(
        f"The client's gateway forgets connections after {FORGET_AFTER_S} s. It answered a request after {IDLE_S} s of"
        f" idle time with a reset in the server's name ({error}), far sooner than the 40 ms round trip.",
        verdict("failing", "idle_timeout", "path") | {"http.1.outcome": "reset"} | never(blame="server"),
    )


@incident
def ecn_marks_without_loss() -> Case:
    net = Network(Link(rtt_ms=60, rate_mbit=20, mark_after_ms=2))
    net.client.sysctl("net.ipv4.tcp_ecn=1")
    nginx(net.server)
    with net.server.capture():
        seen = curl(net.client, "-6 http://server.example.com/1m")
    confirm(net.wire.marked.value > 0 and net.server.counter("TcpRetransSegs") == 0, "no marks, or resends")
    return Case(
        f"Captured at the sender. A 20 Mbit/s link marked {net.wire.marked.value} packets that queued for over 2 ms,"
        f" and dropped none. 1 MB took {seen.total_ms} ms, of which the link needs 420.",
        verdict("slow", "ecn_congestion", "path")
        | {"capture.lost_segments": 0, "flows.0.server_to_client.limited_by": "ecn"}
        | never(kind="packet_loss", blame="server"),
    )


def download_with_loss(net: Network, capturing: Host, family: str) -> Case:
    nginx(net.server)
    with capturing.capture():
        seen = curl(net.client, f"{family} http://server.example.com/1m")
    dropped = net.wire.dropped_data.value
    return Case(
        f"Captured on the {capturing.name}. The path drops 3% of packets at random, {dropped} of them with data, and"
        f" the server resent {net.server.counter('TcpRetransSegs')}. 1 MB took {seen.total_ms} ms.",
        verdict("slow", "packet_loss", "path")
        | {"http.0.outcome": "ok", "capture.lost_segments": around(dropped, 3)}
        | never(kind="host_drop", blame="server"),
    )


@incident
def random_loss_at_sender() -> Case:
    net = Network(Link(rtt_ms=30, loss=0.03))
    return download_with_loss(net, net.server, "-6")


@incident
def random_loss_at_receiver() -> Case:
    net = Network(Link(rtt_ms=30, loss=0.03))
    return download_with_loss(net, net.client, "-4")


def download_into_black_hole(net: Network, capturing: Host, family: str) -> Case:
    net.far.firewall("output", "icmp type destination-unreachable counter drop")
    net.far.firewall("output", "icmpv6 type packet-too-big counter drop")
    nginx(net.server)
    with capturing.capture():
        curl(net.client, f"{family} http://server.example.com/")
        curl(net.client, f"{family} -m 6 http://server.example.com/10k", Exit.TIMED_OUT)
    return Case(
        f"Captured on the {capturing.name}. The path's MTU is 1400, and its router's {net.far.firewall_count()} ICMP"
        " messages were filtered. A small page worked, and curl gave up on 10 kB after 6 s (exit 28).",
        verdict("failing", "mtu_black_hole", "path") | never(kind="host_drop", blame="server"),
    )


@incident
def black_hole_at_sender() -> Case:
    net = Network(Link(mtu=1400))
    return download_into_black_hole(net, net.server, "-6")


@incident
def black_hole_at_receiver() -> Case:
    net = Network(Link(mtu=1400))
    return download_into_black_hole(net, net.client, "-4")


@incident
def black_hole_outlasted_by_probing() -> Case:
    net = Network(Link(mtu=1400))
    net.far.firewall("output", "icmp type destination-unreachable drop")
    net.server.sysctl("net.ipv4.tcp_mtu_probing=1")
    nginx(net.server)
    with net.client.capture():
        seen = curl(net.client, "-4 http://server.example.com/1m")
    return Case(
        "Captured on the client. The path's MTU is 1400 and ICMP was filtered. nginx answered at once, but curl had the"
        f" first byte only after {seen.first_byte_ms} ms, when the server's kernel tried smaller segments.",
        verdict("slow", "mtu_black_hole", "path")
        | {"http.0.outcome": "ok", "http.0.timing_ms.server": {"none": {"min": 100, "max": 1e9}}}
        | never(kind="slow_server", blame="server"),
    )
