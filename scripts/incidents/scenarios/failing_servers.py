"""Servers that answer with an error, die, or never answer."""

import time
from threading import Timer

from cases import Case, around, at_fault, confirm, incident, never, outcomes, verdict
from clients import Exit, curl, curl_all, exchange, failed_exchange
from network import Network
from servers import app, haproxy, nginx, redis
from wire import Link


@incident
def dead_upstream_502() -> Case:
    net = Network()
    backend = net.add_host("backend", 21)
    nginx(net.server, f"location / {{ proxy_pass http://[{backend.ip6}]:8080; }}")
    with net.server.capture():
        seen = curl_all(net.client, "-6 http://server.example.com/item/[1-3]")
    confirm([each.status for each in seen] == [502] * 3, f"curl saw {seen}")
    return Case(
        "Captured on nginx's host, over IPv6. Nothing listens on its upstream's port, so curl got 502 three times.",
        verdict("failing", "connection_refused", "server")
        | at_fault(backend.ip6, 8080)
        | outcomes("http", "error", 3)
        | never(blame="path"),
    )


@incident
def slow_upstream_504() -> Case:
    net = Network()
    app(net.server)
    nginx(net.server, "location / { proxy_pass http://127.0.0.1:8080; proxy_read_timeout 2s; }")
    with net.client.capture():
        curl(net.client, "-4 http://server.example.com/")
        seen = curl(net.client, "-4 http://server.example.com/export")
    confirm(seen.status == 504, f"curl saw {seen}")
    return Case(
        f"Captured at the client. nginx gave up on its upstream, and curl got 504 after {seen.total_ms} ms.",
        verdict("failing", "server_error", "server")
        | at_fault(net.server.ip4, 80)
        | {"http.0.outcome": "ok", "http.1.outcome": "error", "http.1.timing_ms.total": around(seen.total_ms, 30)}
        | never(blame="path"),
    )


@incident
def one_endpoint_503() -> Case:
    net = Network()
    app(net.server)
    haproxy(
        net.server,
        "use_backend empty if { path_beg /checkout }",
        "server app 127.0.0.1:8080",
        "backend empty",
        "mode http",
    )
    with net.client.capture():
        seen = curl_all(net.client, "-6 http://server.example.com:8000/{home,search,cart,checkout,help}/[1-3]")
    confirm([each.status for each in seen].count(503) == 3, f"curl saw {seen}")
    return Case(
        "HAProxy has no server for /checkout. Of 15 requests over IPv6, those three got 503 and the rest 200.",
        verdict("failing", "server_error", "server")
        | at_fault(net.server.ip6, 8000)
        | outcomes("http", "error", 3)
        | {"http.#": 15, "services.*.failed": 3}
        | never(kind="connection_reset"),
    )


@incident
def killed_in_mid_response() -> Case:
    net = Network()
    server = app(net.server)
    with net.client.capture():
        Timer(0.4, server.kill).start()
        seen = curl(net.client, "-6 http://server.example.com:8080/archive", Exit.PARTIAL_FILE)
    return Case(
        f"The server got SIGKILL, and its kernel sent a FIN. curl had {seen.body_bytes} of 1000000 bytes (exit 18).",
        verdict("failing", "response_truncated", "server")
        | at_fault(net.server.ip6, 8080)
        | {"http.0.outcome": "truncated", "http.0.body_bytes": seen.body_bytes}
        | never(blame="path"),
    )


@incident
def hung_server() -> Case:
    net = Network()
    server = nginx(net.server)
    with net.server.capture("any"):
        curl(net.client, "-6 http://server.example.com/")
        server.freeze()
        seen = curl(net.client, "-6 -m 5 http://server.example.com/", Exit.TIMED_OUT)
    return Case(
        "Captured on the server with -i any. nginx was stopped after one answer. Its kernel acknowledged the next"
        f" request, and curl gave up after {seen.total_ms} ms (exit 28).",
        verdict("failing", "request_unanswered", "server")
        | at_fault(net.server.ip6, 80)
        | {"http.0.outcome": "ok", "http.1.outcome": "unanswered", "http.1.timing_ms.total": around(seen.total_ms, 60)}
        | never(blame="path"),
    )


@incident
def keep_alive_race_at_client() -> Case:
    net = Network(Link(rtt_ms=100))
    nginx(net.server, "keepalive_timeout 2s; location /order { return 201; }")
    with net.client.capture(), net.client.connect(net.server.ip6, 80) as connection:
        exchange(connection, "POST", "/order")
        # The request leaves as nginx closes, and the two cross on the wire.
        time.sleep(1.95)
        error = failed_exchange(connection, "POST", "/order")
    return Case(
        "nginx closed an idle connection after 2 s while the next POST was on its way. The client got the FIN"
        f" ({error}), and then a reset.",
        verdict("failing", "connection_reset")
        | at_fault(net.server.ip6, 80)
        | {"http.0.outcome": "ok", "http.1.outcome": "reset"}
        | never(kind="idle_timeout", blame="path"),
    )


@incident
def redis_killed_in_command() -> Case:
    net = Network()
    server = redis(net.server)
    with net.client.capture():
        cli = net.client.start(f"redis-cli -h {net.server.ip4} -r 2 -i 1 INCR visits")
        time.sleep(0.6)
        server.freeze()
        time.sleep(1)
        server.kill()
        confirm(cli.finish() == 1 and "reset by peer" in cli.output(), "redis-cli saw no reset")
    return Case(
        "Redis answered one INCR, hung, and was killed with the next unread."
        " redis-cli said 'Connection reset by peer'.",
        verdict("failing", "connection_reset", "server")
        | at_fault(net.server.ip4, 6379)
        | {"queries.0.outcome": "ok", "queries.1.outcome": "reset"}
        | never(kind="idle_timeout", blame="path"),
    )


@incident
def tls_to_plain_port() -> Case:
    net = Network()
    nginx(net.server)
    with net.client.capture():
        curl(net.client, "-6 https://server.example.com:80/", Exit.TLS_FAILED)
    return Case(
        "curl sent a ClientHello to nginx's plain port, got an HTTP 400, and failed (exit 35).",
        verdict("failing", "tls_failure") | at_fault(net.server.ip6, 80) | never(kind="malformed", blame="path"),
    )


@incident
def hello_unanswered() -> Case:
    net = Network()
    nginx(net.server).freeze()
    with net.client.capture():
        seen = curl(net.client, "-4 -m 4 https://server.example.com/", Exit.TIMED_OUT)
    return Case(
        f"nginx was stopped. Its kernel acknowledged the ClientHello, and curl gave up after {seen.total_ms} ms.",
        verdict("failing", "tls_failure", "server")
        | at_fault(net.server.ip4, 443)
        | {"tls.0.outcome": "unanswered"}
        | never(kind="packet_loss", blame="client"),
    )


@incident
def tls_name_rejected() -> Case:
    net = Network()
    nginx(net.server, "ssl_reject_handshake on;")
    with net.server.capture():
        curl(net.client, "-4 https://server.example.com/", Exit.TLS_FAILED)
    return Case(
        "Captured on the server."
        " nginx answered the ClientHello with the fatal alert unrecognized_name (curl's exit 35).",
        verdict("failing") | at_fault(net.server.ip4, 443) | {"tls.0.outcome": "error"} | never(blame="path"),
    )
