"""gRPC between Python's grpcio and itself, and HTTP/3 between ngtcp2, aioquic and Chromium."""

import json
import sys
from pathlib import Path
from typing import Any

from cases import SCENARIOS, Case, Expectations, Scenario, Stage, all_well, around, confirm, never, outcomes, verdict
from host import Host
from network import Network
from sandbox import KEYLOG, WORK, write
from servers import CERTIFICATE, KEY, make_certificate, nginx
from wire import Link

HERE = Path(__file__).parent.parent
GRPC_APP = f"{sys.executable} {HERE}/grpc_app.py"
HTTP3_APP = f"{HERE.parent.parent}/target/aioquic/bin/python {HERE}/http3_app.py"
GRPC_PORT = 50051
SITE = "server.example.com"
RTT_MS = 50
# How far a time may be from the program's own, which includes the program's work.
MARGIN_MS = 40

# What the outcome should be, given the status that the library reported. It cancels a call at its deadline.
GRPC_OUTCOMES = {
    "OK": "ok",
    "NOT_FOUND": "rejected",
    "UNAVAILABLE": "error",
    "UNIMPLEMENTED": "error",
    "CANCELLED": "cancelled",
    "DEADLINE_EXCEEDED": "cancelled",
}


def recorded(stage: Stage) -> Stage:
    SCENARIOS[stage.__name__] = Scenario("http3_grpc", stage)
    return stage


def json_lines(output: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in output.splitlines() if line.startswith("{")]


def exchange(index: int, **values: object) -> Expectations:
    """Two underscores in a name stand for a dot."""
    return {f"http.{index}.{name.replace('__', '.')}": value for name, value in values.items()}


def calls_as_seen(calls: list[dict[str, Any]]) -> Expectations:
    expect: Expectations = {"http.#": len(calls)}
    for index, call in enumerate(calls):
        outcome = GRPC_OUTCOMES[call["code"]]
        expect |= exchange(index, uri=f"/shop.Orders/{call['method']}", outcome=outcome)
        expect |= exchange(index, grpc__response_messages=call["received"])
        if outcome != "cancelled":
            expect |= exchange(index, grpc_status=call["code"])
        if outcome == "ok":
            expect |= exchange(index, grpc__request_messages=call["sent"])
        if index > 0:
            expect |= exchange(index, timing_ms__total=around(call["ms"], MARGIN_MS))
    return expect


def about_calls(calls: list[dict[str, Any]]) -> str:
    return "The client saw " + ", ".join(f"{c['method']} {c['code']} in {c['ms']} ms" for c in calls) + "."


@recorded
def grpc_statuses() -> Case:
    net = Network()
    net.server.serve(f"{GRPC_APP} serve {GRPC_PORT}", GRPC_PORT)
    with net.client.capture():
        calls = json_lines(net.client.run(f"{GRPC_APP} call {net.server.ip4}:{GRPC_PORT} Get Find Pay Nope Report"))
    slow_report = exchange(4, timing_ms__server=around(590, MARGIN_MS)) | {"findings.*.kind": "slow_server"}
    return Case(about_calls(calls), calls_as_seen(calls) | verdict("failing") | slow_report)


@recorded
def grpc_streams() -> Case:
    net = Network()
    net.server.serve(f"{GRPC_APP} serve {GRPC_PORT}", GRPC_PORT)
    with net.server.capture():
        target = f"[{net.server.ip6}]:{GRPC_PORT}"
        calls = json_lines(net.client.run(f"{GRPC_APP} call {target} Get List Upload Chat Watch"))
    return Case(about_calls(calls), calls_as_seen(calls) | all_well())


@recorded
def grpc_deadline() -> Case:
    net = Network()
    net.server.serve(f"{GRPC_APP} serve {GRPC_PORT}", GRPC_PORT)
    with net.client.capture():
        calls = json_lines(net.client.run(f"{GRPC_APP} call {net.server.ip4}:{GRPC_PORT} Get Hang Get"))
    deadline = exchange(1, grpc__timeout_ms=around(400, 15))
    return Case(about_calls(calls), calls_as_seen(calls) | deadline | verdict("slow", "request_unanswered", "server"))


@recorded
def grpc_over_tls() -> Case:
    """grpcio writes no key log, so curl makes the call, through nginx."""
    net = Network()
    net.server.serve(f"{GRPC_APP} serve {GRPC_PORT}", GRPC_PORT)
    nginx(net.server, f"listen 8443 ssl http2; location / {{ grpc_pass 127.0.0.1:{GRPC_PORT}; }}")
    message = write("message", "\0\0\0\0\x04part")
    flags = f"-4 -sik --http2 -H content-type:application/grpc -H te:trailers --data-binary @{message}"
    urls = f"https://{SITE}:8443/shop.Orders/{{Get,Pay}}"
    with net.client.capture():
        output = net.client.run(f"env SSLKEYLOGFILE={KEYLOG} curl {flags} {urls}")
    confirm("grpc-status: 0" in output and "grpc-status: 14" in output, output)
    first = exchange(0, tls=True, grpc_status="OK", grpc__response_messages=1)
    second = exchange(1, grpc_status="UNAVAILABLE", outcome="error")
    return Case("curl saw the statuses 0 and 14.", first | second | verdict("failing", "server_error"))


def aioquic_network(link: Link) -> Network:
    net = Network(link)
    make_certificate(net.server)
    net.server.serve(f"{HTTP3_APP} serve 443 {CERTIFICATE} {KEY}", 443)
    return net


def aioquic_fetch(net: Network, steps: str) -> list[dict[str, Any]]:
    return json_lines(net.client.run(f"{HTTP3_APP} fetch {SITE} 443 {KEYLOG} {steps}"))


def requests_as_seen(requests: list[dict[str, Any]], *wanted_outcomes: str) -> Expectations:
    expect: Expectations = {"http.#": len(requests)}
    for index, (seen, outcome) in enumerate(zip(requests, wanted_outcomes, strict=True)):
        expect |= exchange(index, version="3", host=SITE, stream=seen["stream"], status=seen["status"], outcome=outcome)
        expect |= exchange(index, complete=seen["end"] == "whole")
        if seen["status"]:
            expect |= exchange(index, body_bytes=seen["body_bytes"])
    return expect


def about_requests(requests: list[dict[str, Any]]) -> str:
    return "The client saw " + ", ".join(f"{r['path']} {r['end']} in {r['ms']} ms" for r in requests) + "."


def stage_aioquic_requests(net: Network, captured: Host, network_ms: float) -> Case:
    with captured.capture():
        steps = "/first /a,/b,/c /upload /missing /busy /slow /paused /login?password=hunter2 /shop.Orders/Pay"
        seen = aioquic_fetch(net, steps)
    expect = requests_as_seen(seen, *["ok"] * 5, "rejected", "error", "ok", "ok", "ok", "error")
    expect |= exchange(4, method="POST", uri="/upload", request_body_bytes=5000)
    slow_ms, paused_ms = (request["ms"] - RTT_MS for request in seen[7:9])
    expect |= exchange(7, timing_ms__network=around(network_ms, 10), timing_ms__server=around(slow_ms, MARGIN_MS))
    # A pause counts from when the server had the ACK of all that it had sent.
    expect |= exchange(8, timing_ms__server=around(paused_ms - RTT_MS, MARGIN_MS))
    expect |= exchange(10, grpc_status="UNAVAILABLE", grpc__response_messages=1)
    return Case(about_requests(seen), expect | verdict("failing", "slow_server", "server"))


@recorded
def http3_aioquic_at_client() -> Case:
    net = aioquic_network(Link(rtt_ms=RTT_MS))
    return stage_aioquic_requests(net, net.client, network_ms=RTT_MS)


@recorded
def http3_aioquic_at_server() -> Case:
    net = aioquic_network(Link(rtt_ms=RTT_MS))
    return stage_aioquic_requests(net, net.server, network_ms=0)


@recorded
def http3_aioquic_endings() -> Case:
    net = aioquic_network(Link(rtt_ms=RTT_MS))
    with net.client.capture():
        seen = aioquic_fetch(net, "/first /unwanted /hang /reset /crash")
    expect = requests_as_seen(seen, "ok", "cancelled", "unanswered", "reset", "reset")
    expect |= exchange(1, reset="H3_REQUEST_CANCELLED", timing_ms__total=around(seen[1]["ms"], MARGIN_MS))
    expect |= exchange(2, timing_ms__total=around(seen[2]["ms"], MARGIN_MS)) | exchange(3, reset="H3_INTERNAL_ERROR")
    return Case(about_requests(seen), expect | verdict("failing", "connection_reset", "server"))


@recorded
def http3_aioquic_lossy_requests() -> Case:
    net = aioquic_network(Link(rtt_ms=150, loss=0.12))
    with net.client.capture():
        seen = aioquic_fetch(net, " ".join(f"/{page}/a,/{page}/b" for page in range(8)))
    confirm(max(request["ms"] for request in seen) > 400, "no request met with loss")
    quick_server = {"http.*.timing_ms.server": {"none": {"min": 60, "max": 1e9}}} | never(kind="slow_server")
    known_paths = {"http.*.uri": {"none": None}, "http.*.host": {"count": len(seen), "of": SITE}}
    about = "The server answered at once, and the link lost 12% each way. " + about_requests(seen)
    return Case(about, outcomes("http", "ok", len(seen)) | quick_server | known_paths)


def ngtcp2_network(link: Link, files: dict[str, str]) -> Network:
    net = Network(link)
    make_certificate(net.server)
    for name, text in files.items():
        write(f"www/{name}", text)
    (WORK / "saved").mkdir()
    net.server.serve(f"gtlsserver -q -d {WORK}/www {net.server.ip4} 443 {KEY} {CERTIFICATE}", 443)
    return net


def gtlsclient(net: Network, names: list[str], flags: str = "") -> str:
    """Fetches the files at once, and checks that they came whole."""
    urls = " ".join(f"https://{SITE}/{name}" for name in names)
    flags += f" --no-quic-dump --no-http-dump --exit-on-all-streams-close --download {WORK}/saved"
    output = net.client.run(f"env SSLKEYLOGFILE={KEYLOG} gtlsclient {flags} {net.server.ip4} 443 {urls}")
    for name in names:
        confirm((WORK / "saved" / name).read_text() == (WORK / "www" / name).read_text(), f"{name} differs")
    return output


def numbered_lines(count: int) -> str:
    """Ten bytes to a line, so that a piece out of place shows."""
    return "".join(f"{number:09}\n" for number in range(count))


@recorded
def http3_ngtcp2_lossy_downloads() -> Case:
    files = {"large": numbered_lines(6000), "small": numbered_lines(300)}
    net = ngtcp2_network(Link(rtt_ms=RTT_MS, loss=0.08), files)
    with net.client.capture():
        gtlsclient(net, list(files), "-q")
    expect = outcomes("http", "ok", 2) | never(kind="slow_server")
    for index, (name, text) in enumerate(files.items()):
        expect |= exchange(index, version="3", uri=f"/{name}", status=200, body_bytes=len(text), missing_bytes=0)
        expect |= exchange(index, timing_ms__server=around(0, MARGIN_MS))
    dropped = net.wire.dropped_data.value
    return Case(f"gtlsclient got both files whole, one after the other. The link dropped {dropped} packets.", expect)


@recorded
def http3_ngtcp2_early_data() -> Case:
    net = ngtcp2_network(Link(rtt_ms=RTT_MS), {"page": numbered_lines(50)})
    flags = f"--session-file {WORK}/session --tp-file {WORK}/parameters"
    with net.client.capture():
        gtlsclient(net, ["page"], flags)
        output = gtlsclient(net, ["page"], flags)
    confirm("type=0RTT" in output and "rejected" not in output, "the server took no early data")
    expect = outcomes("http", "ok", 2) | all_well()
    for index, tls_ms in enumerate([RTT_MS, 0]):
        expect |= exchange(index, timing_ms__tls=around(tls_ms, 20), timing_ms__network=around(RTT_MS, 15))
        expect |= exchange(index, timing_ms__total=around(tls_ms + RTT_MS, 25))
    return Case("gtlsclient fetched a page, and then again with 0-RTT.", expect)


@recorded
def http3_ngtcp2_early_data_rejected() -> Case:
    net = ngtcp2_network(Link(rtt_ms=RTT_MS), {"page": numbered_lines(50)})
    flags = f"--session-file {WORK}/session --tp-file {WORK}/parameters"
    gtlsclient(net, ["page"], flags)
    # Another server does not know the first one's tickets.
    net.server = net.add_host("spare", 21)
    net.server.serve(f"gtlsserver -q -d {WORK}/www {net.server.ip4} 443 {KEY} {CERTIFICATE}", 443)
    with net.client.capture():
        output = gtlsclient(net, ["page"], flags)
    confirm("Early data was rejected" in output, "the server took the early data")
    times = exchange(0, timing_ms__tls=around(RTT_MS, 20), timing_ms__server=around(0, 20))
    expect = {"http.#": 1} | exchange(0, uri="/page", outcome="ok", body_bytes=500) | times | all_well()
    return Case("The server rejected gtlsclient's 0-RTT request, which was then sent again.", expect)


@recorded
def http3_chromium() -> Case:
    page = '<link rel="icon" href="data:,"><script src="a.js"></script><script src="b.js"></script><p id="p"></p>'
    files = {"index.html": page, "a.js": "onload = () => p.append(a + b); a = 20;", "b.js": "b = 22;"}
    net = ngtcp2_network(Link(rtt_ms=RTT_MS), files)
    public_key = f"openssl pkey -in {KEY} -pubout -outform der | openssl dgst -sha256 -binary | base64"
    fingerprint = net.server.run(f"sh -c '{public_key}'").strip()
    flags = (
        f"--headless --no-sandbox --disable-gpu --disable-background-networking --user-data-dir={WORK}/chromium"
        f" --origin-to-force-quic-on={SITE}:443 --ignore-certificate-errors-spki-list={fingerprint}"
        f" --host-resolver-rules='MAP {SITE} {net.server.ip4}, MAP * ~NOTFOUND' --ssl-key-log-file={KEYLOG}"
    )
    with net.client.capture():
        output = net.client.run(f"chromium {flags} --dump-dom https://{SITE}/index.html")
    confirm(">42</p>" in output, output)
    expect = outcomes("http", "ok", 3) | exchange(0, version="3", uri="/index.html", body_bytes=len(page))
    expect |= {"http.*.host": {"count": 3, "of": SITE}, "http.*.uri": "/b.js"}
    return Case("Chromium ran a page and its two scripts from gtlsserver.", expect)
