"""WebSocket sessions of Python's websockets library, with permessage-deflate."""

import json
import sys
from pathlib import Path

from cases import Case, Expectations, all_well, at_fault, confirm, healthy, incident, never, verdict
from network import Network
from servers import nginx

APP = f"{sys.executable} {Path(__file__).parent.with_name('websocket_app.py')}"


def network_with_server() -> Network:
    net = Network()
    net.server.serve(f"{APP} serve", 8080)
    return net


def record(net: Network, client: str, authority: str) -> dict[str, int]:
    """What the client's library reported: how many messages it `received`, and the `close_code`."""
    with net.client.capture():
        output = net.client.run(f"{APP} {client} ws://{authority}/live")
    seen: dict[str, int] = json.loads(output.splitlines()[-1])
    return seen


def session(**figures: object) -> Expectations:
    return {f"websockets.0.{key}": value for key, value in figures.items()}


def received(seen: dict[str, int]) -> Expectations:
    return {"websockets.0.server_to_client.messages": seen["received"]}


@healthy
def websocket_echoes() -> Case:
    net = network_with_server()
    seen = record(net, "echoes", f"[{net.server.ip6}]:8080")
    return Case(
        "The server echoed five compressed messages, among them a long one and one in fragments, and answered a ping.",
        all_well()
        | received(seen)
        | session(compressed=True, turns=seen["received"], closed_by="client", close_code=seen["close_code"])
        | {"websockets.0.client_to_server.pings": 1},
    )


@healthy
def websocket_subscription() -> Case:
    net = network_with_server()
    seen = record(net, "subscriber", f"{net.server.ip4}:8080")
    return Case(
        "The client subscribed, and the server pushed a price every 700 ms.",
        all_well() | received(seen) | session(turns=None, outcome="ok"),
    )


@incident
def websocket_slow_answer() -> Case:
    net = network_with_server()
    seen = record(net, "reporter", f"{net.server.ip4}:8080")
    return Case(
        "The server answered four messages at once, and slept for 1200 ms on one.",
        verdict("slow", "slow_server", "server")
        | at_fault(net.server.ip4, 8080)
        | session(turns=seen["received"], longest_wait_ms={"min": 1200, "max": 1300}, outcome="ok"),
    )


@incident
def websocket_handler_fails() -> Case:
    net = network_with_server()
    seen = record(net, "buyer", f"{net.server.ip4}:8080")
    return Case(
        f"The server's handler raised an exception, and the client was given the close code {seen['close_code']}.",
        verdict("failing", "websocket_failure", "server")
        | at_fault(net.server.ip4, 8080)
        | session(closed_by="server", close_code=seen["close_code"], outcome="error"),
    )


@incident
def websocket_ping_times_out() -> Case:
    net = network_with_server()
    record(net, "indexer", f"{net.server.ip4}:8080")
    return Case(
        "The server's event loop was blocked for 4 s, so the client's ping timed out after 1.5 s.",
        verdict("failing", "websocket_failure") | never(blame="client") | session(closed_by="client", outcome="error"),
    )


@incident
def websocket_idles_out_at_proxy() -> Case:
    net = network_with_server()
    upgrade = "proxy_http_version 1.1; proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection upgrade;"
    nginx(net.server, f"location /live {{ proxy_pass http://127.0.0.1:8080; {upgrade} proxy_read_timeout 11s; }}")
    seen = record(net, "idler", net.server.ip4)
    confirm(seen["close_code"] == 1006, f"the client saw {seen}")
    return Case(
        "nginx closed the connection after 11 s without a message, which the client reported as code 1006.",
        verdict("failing", "websocket_failure", "server")
        | at_fault(net.server.ip4, 80)
        | session(closed_by="server", close_code=None, outcome="truncated", duration_s={"min": 10.9, "max": 11.2}),
    )
