"""Web traffic with resets, errors, waits and loose ends, in which nothing is wrong."""

import sys
import time

from cases import Case, all_well, confirm, healthy, outcomes
from clients import curl, curl_all, exchange, send_request
from network import Network
from servers import app, haproxy, nginx
from wire import Link


def health_checks(net: Network, ip: str, option: str) -> None:
    nginx(net.server)
    with net.server.capture():
        balancer = haproxy(net.client, option, f"server web {ip}:80 check inter 1s")
        time.sleep(4.5)
        balancer.interrupt()
    confirm("DOWN" not in balancer.output(), balancer.output())


@healthy
def haproxy_tcp_checks() -> Case:
    net = Network(Link(rtt_ms=2))
    health_checks(net, f"[{net.server.ip6}]", "")
    return Case(
        "HAProxy connects to nginx every second over IPv6, and resets. It held the server to be up.", all_well()
    )


@healthy
def haproxy_http_checks() -> Case:
    net = Network(Link(rtt_ms=2))
    health_checks(net, net.server.ip4, "option httpchk GET /10k")
    return Case(
        "HAProxy asks nginx for a page every second, reads the status, and resets. It held the server to be up.",
        all_well(),
    )


@healthy
def download_interrupted() -> Case:
    net = Network()
    app(net.server)
    with net.client.capture():
        download = net.client.start("curl -s -6 -o /dev/null http://server.example.com:8080/archive")
        time.sleep(0.3)
        download.interrupt()
    return Case(
        "The user pressed Ctrl-C 0.3 s into a download that was flowing. The client's kernel reset what still came.",
        all_well() | {"http.0.outcome": "cancelled"},
    )


@healthy
def closed_with_unread_data() -> Case:
    net = Network()
    nginx(net.server)
    with net.server.capture(), net.client.connect(net.server.ip4, 80) as connection:
        send_request(connection, "GET", "/10k")
        connection.recv(15)
        time.sleep(0.02)
    return Case(
        "Captured on the server. The client read only the status line of a whole response, so its close sent a reset.",
        all_well() | {"http.0.outcome": "ok"},
    )


@healthy
def pages_not_found() -> Case:
    net = Network()
    nginx(net.server)
    with net.client.capture():
        seen = curl_all(net.client, "-6 http://server.example.com/{index.html,favicon.ico,robots.txt,old.css}")
    confirm([each.status for each in seen] == [200, 404, 404, 404], f"curl saw {seen}")
    return Case(
        "nginx promptly answered one request with 200 and three with 404.", all_well() | outcomes("http", "rejected", 3)
    )


@healthy
def long_poll_with_wait() -> Case:
    net = Network()
    app(net.server)
    with net.server.capture():
        curl_all(net.client, "-6 http://server.example.com:8080/v1/kv/config?index=[7-9]&wait=2s")
    return Case(
        "Captured on the server. Three requests in a row say wait=2s, and each is held for that long.",
        all_well() | outcomes("http", "ok", 3),
    )


@healthy
def server_sent_events() -> Case:
    net = Network()
    app(net.server)
    with net.client.capture():
        seen = curl(net.client, "-4 -H 'Accept: text/event-stream' http://server.example.com:8080/prices")
    return Case(
        f"An event stream began after {seen.first_byte_ms} ms, and then had news after 2, 1.2 and 3 s.",
        all_well() | {"http.0.outcome": "ok"},
    )


@healthy
def websocket_chat() -> Case:
    net = Network()
    net.server.serve("websocketd --port 8080 sh -c '(sleep 1.5; echo news; sleep 2; echo news) & cat'", 8080)
    with net.client.capture():
        chat = net.client.start(f"{sys.executable} -u -m websockets ws://{net.server.ip4}:8080/")
        chat.wait_for("Connected")
        chat.type("hello\n", then_wait_s=2.3)
        chat.type("still there?\n", then_wait_s=2)
        chat.finish()
    confirm(chat.output().count("news") == 2, chat.output())
    return Case("A WebSocket's server echoed two messages at once, and pushed two of its own in between.", all_well())


@healthy
def tls_closed_when_idle() -> Case:
    net = Network()
    nginx(net.server, "keepalive_timeout 3s;")
    with net.client.capture():
        client = net.client.start(f"openssl s_client -quiet -connect [{net.server.ip6}]:443")
        client.type("GET / HTTP/1.1\r\nHost: server.example.com\r\n\r\n")
        client.finish()
    confirm("200 OK" in client.output(), client.output())
    return Case("nginx answered at once over TLS 1.3, and sent close_notify after 3 s of idle time.", all_well())


@healthy
def capture_ends_in_request() -> Case:
    net = Network()
    nginx(net.server)
    with net.client.connect(net.server.ip6, 80) as connection, net.client.capture(settle_s=0.01):
        for _ in range(3):
            exchange(connection, "GET", "/")
        send_request(connection, "GET", "/")
    return Case(
        "The capture began after the handshake, and ended within a round trip of the fourth request.",
        all_well() | {"http.2.outcome": "ok", "http.3.outcome": "unknown"},
    )


@healthy
def capture_starts_in_response() -> Case:
    net = Network()
    app(net.server)
    download = net.client.start("curl -s -4 -o /dev/null -o /dev/null http://server.example.com:8080/{archive,home}")
    time.sleep(1.5)
    with net.client.capture():
        confirm(download.finish() == 0, "curl failed")
    return Case(
        "The capture began late in a steady 4 Mbit/s stream, which one more exchange followed. curl got both whole.",
        all_well() | {"capture.lost_segments": 0},
    )


@healthy
def bulk_with_offload() -> Case:
    net = Network()
    peer = net.add_host("peer", 21)
    net.server.run("ethtool -K eth0 tx on tso on")
    net.far.run("ethtool -K to-peer tx on tso on")
    nginx(net.server)
    with net.server.capture():
        seen = curl(peer, "-6 http://server.example.com/4m")
    confirm(net.server.counter("TcpRetransSegs") == 0, "the server resent")
    return Case(
        f"Captured at the sender, with segmentation and checksum offload on. 4 MB crossed a LAN in {seen.total_ms} ms.",
        all_well() | {"http.0.outcome": "ok", "capture.lost_segments": 0},
    )
