"""Servers and applications that are slow on a clean path."""

import re
import shlex
from threading import Timer

from cases import Case, Expectations, around, at_fault, confirm, incident, never, verdict
from clients import SSH_OPTIONS, curl, curl_all, psql, timed_ms
from network import Network
from sandbox import write
from servers import SITE, app, haproxy, nginx, postgres, redis, resolver, sshd, use_resolvers
from wire import Link

SLOW_QUERY = "SELECT count(*) FROM pg_sleep(0.9)"
ONE_WARNING: Expectations = {"findings.*.severity": {"count": 1, "of": "warning"}}


def slow_query(net: Network, ip: str, settings: str) -> float:
    """Runs a slow query among quick ones, and returns its time by psql's clock."""
    postgres(net.server)
    with net.client.capture():
        output = net.client.run(f"{psql(ip, settings)} -c '\\timing' -c 'SELECT 1' -c '{SLOW_QUERY}' -c 'SELECT 2'")
    return max(float(ms) for ms in re.findall(r"Time: ([\d.]+) ms", output))


@incident
def slow_postgres_query() -> Case:
    net = Network()
    query_ms = slow_query(net, net.server.ip6, "sslmode=disable")
    return Case(
        f"psql ran three queries over IPv6 on a 20 ms path, and timed the second at {query_ms:.0f} ms.",
        verdict("slow", "slow_server", "server")
        | at_fault(net.server.ip6, 5432)
        | {"flows.*.turns.server_ms.max": around(query_ms - 20, 30)}
        | never(blame="path"),
    )


@incident
def slow_postgres_query_in_tls() -> Case:
    net = Network()
    query_ms = slow_query(net, net.server.ip4, "sslmode=require")
    return Case(
        f"psql started TLS on a 20 ms path, ran three queries, and timed the second at {query_ms:.0f} ms.",
        verdict("slow", "slow_server", "server") | at_fault(net.server.ip4, 5432) | never(blame="client"),
    )


@incident
def slow_ssh_login() -> Case:
    net = Network()
    dns = net.add_host("dns", 53)
    dns.firewall("input", "udp dport 53 drop")
    use_resolvers(dns.ip4, settings="options timeout:3 attempts:1")
    # sshd looks an address up only if /etc/hosts lacks it.
    write("hosts", "127.0.0.1 localhost lab.example.com\n")
    sshd(net.server, "UseDNS yes")
    with net.client.capture():
        login_ms = timed_ms(net.client, f"ssh {SSH_OPTIONS} {net.server.ip4} true")
    confirm(login_ms > 3000, "the login was quick")
    return Case(
        f"Captured at the client. sshd has UseDNS on and a dead resolver, so `ssh true` took {login_ms} ms.",
        verdict("slow", "slow_server", "server") | at_fault(net.server.ip4, 22) | never(blame="path"),
    )


@incident
def chain_to_slow_database() -> Case:
    net = Network()
    backend = net.add_host("backend", 21)
    database = net.add_host("database", 22)
    postgres(database)
    app(backend, "--query-command " + shlex.quote(f"{psql(database.ip4)} -c '{SLOW_QUERY}'"))
    haproxy(net.server, f"server app {backend.ip4}:8080")
    with net.far.capture("lan"):
        seen = curl(net.client, "-4 http://server.example.com:8000/orders")
    return Case(
        "Captured on the switch between HAProxy, an application and PostgreSQL, each on its own host. One query slept"
        f" for 900 ms and the others only waited for it. curl took {seen.total_ms} ms.",
        verdict("slow", "slow_server", "server") | at_fault(database.ip4, 5432) | ONE_WARNING | never(blame="path"),
    )


@incident
def chain_of_proxies() -> Case:
    net = Network()
    backend = net.add_host("backend", 21)
    app(backend)
    haproxy(net.server, f"server app [{backend.ip6}]:8080")
    nginx(net.server, "location / { proxy_pass http://[::1]:8000; }")
    with net.server.capture("any"):
        seen = curl_all(net.client, "-6 http://server.example.com/{home,report,help}")
    return Case(
        "Captured with -i any on a host where nginx calls HAProxy over loopback, which calls an application elsewhere,"
        " all over IPv6. The application slept for 1200 ms on one of three requests,"
        f" which took {seen[1].total_ms} ms.",
        verdict("slow", "slow_server", "server") | at_fault(backend.ip6, 8080) | ONE_WARNING | never(blame="path"),
    )


@incident
def slow_socks_proxy() -> Case:
    net = Network()
    proxy = net.add_host("proxy", 21)
    dns = net.add_host("dns", 53)
    nginx(net.server)
    use_resolvers(dns.ip4)
    name_server = resolver(dns, net.server)
    proxy.serve("microsocks", 1080)
    with net.client.capture():
        name_server.freeze()
        Timer(1.8, name_server.thaw).start()
        seen = curl(net.client, f"--socks5-hostname {proxy.ip4} https://{SITE}/")
    return Case(
        "Captured at the client. A SOCKS5 proxy waited for its own resolver before it granted the connection. curl"
        f" sent its hello at once, and took {seen.total_ms} ms in all.",
        verdict("slow", "slow_server", "server")
        | at_fault(proxy.ip4, 1080)
        | {"tls.*.timing_ms.client": {"none": {"min": 100, "max": 1e9}}}
        | never(kind="slow_client"),
    )


@incident
def pause_in_mid_response() -> Case:
    net = Network()
    app(net.server)
    with net.client.capture():
        seen = curl(net.client, "-4 http://server.example.com:8080/catalog")
    return Case(
        f"The server slept for 1500 ms halfway through a 10 kB body. curl had the first byte after {seen.first_byte_ms}"
        f" ms and the last after {seen.total_ms} ms.",
        verdict("slow", "slow_server", "server")
        | at_fault(net.server.ip4, 8080)
        | {"http.0.outcome": "ok", "http.0.timing_ms.server": around(1500, 50)}
        | never(blame="path"),
    )


@incident
def nagle_stall() -> Case:
    net = Network(Link(rtt_ms=4))
    app(net.server, "--nagle")
    with net.client.capture():
        seen = curl_all(net.client, "-6 http://server.example.com:8080/item/[1-20]")
    stalled = sum(each.total_ms - each.first_byte_ms > 35 for each in seen)
    confirm(stalled > 10, f"curl saw {seen}")
    return Case(
        "Python's http.server writes head and body apart, with Nagle's algorithm on. On a 4 ms path, curl waited"
        f" over 35 ms between the two in {stalled} of 20 exchanges.",
        verdict("slow", "delayed_ack_stall") | never(kind="slow_server", blame="path"),
    )


@incident
def sftp_upload_lockstep() -> Case:
    net = Network(Link(rtt_ms=90))
    sshd(net.server)
    write("file", "x" * 200_000)
    batch = write("batch", "put file copy")
    with net.server.capture():
        total_ms = timed_ms(net.client, f"sftp {SSH_OPTIONS} -R 1 -B 8000 -b {batch} [{net.server.ip6}]")
    return Case(
        "Captured on the server. sftp -R 1 sends one 8 kB block for each 90 ms round trip of an idle gigabit link, so"
        f" a session that uploads 200 kB took {total_ms} ms.",
        verdict("slow", "lockstep") | {"capture.lost_segments": 0} | never(kind="slow_server", blame="path"),
    )


@incident
def redis_read_lockstep() -> Case:
    net = Network(Link(rtt_ms=50))
    redis(net.server)
    net.server.run("redis-cli SETRANGE image 999999 x")
    with net.client.capture():
        cli = net.client.start(f"redis-cli -h {net.server.ip4} -r 60 GETRANGE image 0 16383")
        confirm(cli.finish() == 0, "redis-cli failed")
    return Case(
        "redis-cli reads a 16 kB block 60 times, and asks again when it has the last. The gigabit link is idle, but its"
        " round trip is 50 ms, so 1 MB takes 3 s.",
        verdict("slow", "lockstep")
        | {"flows.0.server_to_client.limited_by": "requests"}
        | never(kind="slow_server", blame="path"),
    )
