"""HTTP/2 inside TLS, with no keys. Settings and window updates pass while a request waits, and look like answers."""

from cases import Case, all_well, at_fault, healthy, incident, never, verdict
from clients import Exit, curl, curl_all
from network import Network
from servers import app, nginx

PORT = 8443
ORIGIN = f"https://server.example.com:{PORT}"


def app_behind_nginx() -> Network:
    net = Network()
    app(net.server)
    proxy = "location / { proxy_pass http://[::1]:8080; proxy_buffering off; }"
    nginx(net.server, f"listen [::]:{PORT} ipv6only=off ssl http2; {proxy}")
    return net


@incident
def http2_slow_first_request() -> Case:
    net = app_behind_nginx()
    with net.client.capture():
        seen = curl(net.client, f"-4 --http2 {ORIGIN}/report")
    return Case(
        f"The application slept for 1200 ms on the connection's only request, which took curl {seen.total_ms} ms.",
        verdict("slow", "slow_server", "server") | at_fault(net.server.ip4, PORT) | never(blame="path"),
    )


@incident
def http2_slow_later_request() -> Case:
    net = app_behind_nginx()
    with net.client.capture():
        seen = curl_all(net.client, f"-6 --http2 {ORIGIN}/{{home,report,help}}")
    return Case(
        f"The application slept for 1200 ms on the second of three requests, which took curl {seen[1].total_ms} ms.",
        verdict("slow", "slow_server", "server") | at_fault(net.server.ip6, PORT) | never(blame="path"),
    )


@incident
def http2_hung_request() -> Case:
    net = app_behind_nginx()
    with net.client.capture():
        seen = curl(net.client, f"-4 --http2 -m 5 {ORIGIN}/export", Exit.TIMED_OUT)
    return Case(
        f"The application never answered, and curl gave up after {seen.total_ms} ms (exit 28).",
        verdict(None, "request_unanswered", "server") | at_fault(net.server.ip4, PORT) | never(blame="path"),
    )


@healthy
def http2_server_sent_events() -> Case:
    net = app_behind_nginx()
    with net.client.capture():
        seen = curl(net.client, f"-6 --http2 {ORIGIN}/prices")
    return Case(
        f"The head came after {seen.first_byte_ms} ms, and four events followed, up to 3 s apart.",
        all_well(),
    )
