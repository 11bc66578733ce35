"""QUIC's transport between real programs: loss, flow control, key updates, migration, and what shows without keys."""

from cases import SCENARIOS, Case, Expectations, Scenario, Stage, around, confirm, verdict
from host import Host
from network import Network
from sandbox import KEYLOG, WORK, write
from scenarios.http3_grpc import RTT_MS, SITE, aioquic_fetch, aioquic_network, gtlsclient, ngtcp2_network
from servers import CERTIFICATE, KEY, make_certificate
from wire import Link

UP = "flows.0.client_to_server"
DOWN = "flows.0.server_to_client"


def recorded(stage: Stage) -> Stage:
    SCENARIOS[stage.__name__] = Scenario("quic", stage)
    return stage


def least_rtt() -> Expectations:
    return {"flows.#": 1, "flows.0.rtt_ms.min": around(RTT_MS + 2, 3)}


def stage_lossy_download(net: Network, captured: Host, site: str) -> Case:
    with captured.capture():
        gtlsclient(net, ["file"], "-q --no-pmtud")
    dropped = net.wire.dropped_data.value
    confirm(dropped >= 4, "too few packets were dropped")
    expect = {f"{DOWN}.lost_segments": around(dropped, 1), f"{DOWN}.recovery.{site}": around(dropped, 1)}
    about = f"The link dropped {dropped} packets with data. Those are nearly all the server's."
    return Case(about, least_rtt() | expect | {f"{DOWN}.limited_by": "loss"} | verdict("slow", "packet_loss", "path"))


def lossy_network() -> Network:
    return ngtcp2_network(Link(rtt_ms=RTT_MS, loss=0.07), {"file": "x" * 120_000})


@recorded
def lossy_download_at_client() -> Case:
    net = lossy_network()
    return stage_lossy_download(net, net.client, "lost_before_capture_point")


@recorded
def lossy_download_at_server_with_offload() -> Case:
    """With checksum offload, the server's capture has its batches before the kernel splits them."""
    net = lossy_network()
    net.server.run("ethtool -K eth0 tx on")
    case = stage_lossy_download(net, net.server, "lost_after_capture_point")
    return Case(case.about, case.expect | {f"{DOWN}.missed_bytes": 0, f"{DOWN}.recovery.lost_before_capture_point": 0})


@recorded
def small_flow_control_window() -> Case:
    net = ngtcp2_network(Link(rtt_ms=RTT_MS), {"file": "x" * 70_000})
    with net.client.capture():
        gtlsclient(net, ["file"], "-q --max-stream-data-bidi-local=6K --max-stream-window=0")
    expect = {f"{DOWN}.lost_segments": 0, f"{DOWN}.limited_by": "receiver", f"{DOWN}.window_max": around(6144, 100)}
    return Case("The client lets 6 KiB be under way.", least_rtt() | expect | verdict("slow", "small_window", "client"))


def stage_move(flags: str, what_happened: str, logged: str) -> Case:
    net = ngtcp2_network(Link(rtt_ms=RTT_MS), {"file": "x" * 5000})
    with net.client.capture():
        output = gtlsclient(net, ["file"], f"--change-local-addr=150ms --delay-stream=500ms {flags}")
    confirm("Changing local address" in output and logged in output, output)
    expect: Expectations = {"flows.0.migrations.#": 1, "tls.#": 1, "tls.0.undecrypted_reason": None}
    expect |= {f"{DOWN}.lost_segments": 0, f"{DOWN}.unique_bytes": {"min": 5000, "max": 5200}}
    return Case(f"{what_happened} Then the client fetched 5,000 bytes.", least_rtt() | expect | {"findings.#": 0})


@recorded
def migration_and_key_update() -> Case:
    return stage_move("--key-update=350ms", "The client moved to another port and updated its keys.", "key update")


@recorded
def nat_rebinding() -> Case:
    return stage_move("--nat-rebinding", "The client's port changed without its knowledge.", "")


@recorded
def chacha20_after_retry() -> Case:
    net = Network(Link(rtt_ms=RTT_MS))
    make_certificate(net.server)
    write("www/file", "x" * 5000)
    (WORK / "saved").mkdir()
    net.server.serve(f"gtlsserver -q -V -d {WORK}/www {net.server.ip4} 443 {KEY} {CERTIFICATE}", 443)
    ciphers = "NORMAL:-VERS-ALL:+VERS-TLS1.3:-CIPHER-ALL:+CHACHA20-POLY1305:%DISABLE_TLS13_COMPAT_MODE"
    with net.client.capture():
        gtlsclient(net, ["file"], f"-q --ciphers={ciphers}")
    expect = {"tls.#": 1, "tls.0.quic.retry": True, "tls.0.sni": "localhost", "tls.0.undecrypted_reason": None}
    expect |= {f"{UP}.lost_segments": 0, f"{UP}.retransmissions": 0}
    expect |= {f"{DOWN}.lost_segments": 0, f"{DOWN}.unique_bytes": {"min": 5000, "max": 5200}}
    return Case("The server sent a Retry, and the client offered only ChaCha20.", least_rtt() | expect)


@recorded
def turns_without_keys() -> Case:
    net = aioquic_network(Link(rtt_ms=RTT_MS))
    with net.client.capture():
        seen = aioquic_fetch(net, "/first /second /slow /third")
    KEYLOG.unlink()
    expect = {"flows.0.turns.count": len(seen), "flows.0.turns.server_ms.max": around(600, 40)}
    expect |= {f"{DOWN}.lost_segments": None, "flows.0.rtt_ms.samples": 0, "unchecked.*.what": "loss"}
    about = f"Of four requests to {SITE}, the third waited 600 ms for the server. The pauses leave no round trip to measure."
    return Case(about, expect | verdict("slow", "slow_server", "server"))


@recorded
def spin_bit_without_keys() -> Case:
    net = aioquic_network(Link(rtt_ms=RTT_MS, loss=0.05))
    with net.client.capture():
        aioquic_fetch(net, "/large")
    KEYLOG.unlink()
    expect = {"flows.0.rtt_ms.samples": {"min": 5, "max": 50}, "flows.0.rtt_ms.p50": around(RTT_MS + 6, 7)}
    return Case("aioquic spins the bit, through a download of 100 kB over a lossy link.", expect)
