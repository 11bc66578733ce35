"""UDP that numbers its packets, from ffmpeg and iperf3, and NTP from chrony."""

import json
import time
from pathlib import Path
from typing import Any

from cases import SCENARIOS, Case, Expectations, Scenario, Stage, around, confirm, never, verdict
from host import Host
from network import Network
from sandbox import WORK, write
from wire import Link

RTP_PORT = 5004
FFMPEG = "ffmpeg -nostdin -hide_banner -loglevel warning"
# Silence in packets of 20 ms, which also keeps the recordings small.
SPEECH = "-re -f lavfi -i anullsrc=r=8000:cl=mono:n=160"
CHRONYD = Path(__file__).resolve().parents[3] / "target/chrony/usr/sbin/chronyd"
UP = "client_to_server"
DOWN = "server_to_client"


def real_time(stage: Stage) -> Stage:
    SCENARIOS[stage.__name__] = Scenario("real_time", stage)
    return stage


def lossy_call(is_captured_at_sender: bool) -> int:
    """ffmpeg sends, and GStreamer receives and reports. Returns how many RTP packets the link dropped."""
    net = Network(Link(loss=0.05))
    caps = "application/x-rtp,media=audio,clock-rate=8000,encoding-name=PCMU"
    net.server.serve(
        f"gst-launch-1.0 rtpsession name=s rtcp-min-interval=500000000 bandwidth=1000000 "
        f"udpsrc port={RTP_PORT} caps={caps} ! s.recv_rtp_sink s.recv_rtp_src ! fakesink async=false "
        f"udpsrc port={RTP_PORT + 1} ! s.recv_rtcp_sink "
        f"s.send_rtcp_src ! udpsink host={net.client.ip4} port=40001 sync=false async=false",
        RTP_PORT,
    )
    # ffmpeg closes its port for RTCP when it ends, and later reports would be refused.
    net.client.firewall("input", "udp dport 40001 drop")
    with (net.client if is_captured_at_sender else net.server).capture(settle_s=1):
        # The sequence numbers wrap during the call.
        target = f"rtp://{net.server.ip4}:{RTP_PORT}?localrtpport=40000"
        net.client.run(f"{FFMPEG} {SPEECH} -t 6 -c:a pcm_mulaw -seq 65400 -f rtp {target}")
    return int(net.wire.dropped_data.value)


@real_time
def rtp_loss_at_receiver() -> Case:
    lost = lossy_call(is_captured_at_sender=False)
    return Case(
        f"ffmpeg sent 300 packets of G.711 to GStreamer, and the link dropped {lost}.",
        verdict("slow", "packet_loss", "path")
        # The loss of the first or the last packet leaves no gap.
        | {f"flows.*.{UP}.{key}": around(lost, 1) for key in ("lost_segments", "delivery.lost_before_capture_point")},
    )


@real_time
def rtp_loss_at_sender() -> Case:
    lost = lossy_call(is_captured_at_sender=True)
    return Case(
        f"The link dropped {lost} of 300 packets after they were captured, which only GStreamer's RTCP reports show.",
        verdict("slow", "packet_loss", "path") | {f"flows.*.{UP}.delivery.lost_after_capture_point": around(lost, 1)},
    )


@real_time
def srtp_opus_and_video() -> Case:
    net = Network()
    # Something must listen, or the server's host would refuse the packets.
    net.server.firewall("input", f"udp dport {RTP_PORT}-{RTP_PORT + 3} drop")
    target = f"[{net.server.ip6}]"
    key = "-srtp_out_suite AES_CM_128_HMAC_SHA1_80 -srtp_out_params " + "A" * 40
    sound = f"-map 0 -t 4 -c:a libopus -ar 48000 {key} -f rtp srtp://{target}:{RTP_PORT}"
    pictures = f"-map 1 -t 4 -c:v libx264 -tune zerolatency -g 25 -f rtp rtp://{target}:{RTP_PORT + 2}?pkt_size=200"
    with net.server.capture():
        net.client.run(f"{FFMPEG} {SPEECH} -re -f lavfi -i smptebars=s=160x120:r=25 {sound} {pictures}")
    return Case(
        "ffmpeg sent Opus inside SRTP, and H.264 with several packets to a picture, over a link that lost nothing.",
        {
            "verdict": "healthy",
            "flows.*.application": {"count": 2, "of": "RTP"},
            f"flows.*.{UP}.lost_segments": {"count": 2, "of": 0},
            f"flows.*.{UP}.delivery.streams.0.clock_rate_hz": {"count": 1, "of": 48000},
            f"flows.*.{UP}.delivery.streams.*.clock_rate_hz": {"count": 1, "of": 90000},
        }
        | never(kind="packet_loss"),
    )


def iperf3(net: Network, captured_at: Host, flags: str) -> Any:
    """Returns the end of the client's report."""
    net.server.serve("iperf3 -s -1", 5201)
    with captured_at.capture():
        report = json.loads(net.client.run(f"iperf3 -J -u -t 2 -b 200k -l 200 --repeating-payload {flags}"))
    confirm("error" not in report, "the link dropped the datagram that opens the test; try again")
    return report["end"]


def as_iperf3_reports(direction: str, received: Any) -> Expectations:
    confirm(received["lost_packets"] > 0, "iperf3 lost nothing")
    return {
        f"flows.*.{direction}.lost_segments": received["lost_packets"],
        f"flows.*.{direction}.delivery.sent": around(received["packets"], 4),
    }


@real_time
def iperf3_loss() -> Case:
    net = Network(Link(loss=0.03))
    received = iperf3(net, net.server, f"-c {net.server.ip4}")["sum_received"]
    return Case(
        f"iperf3's server lost {received['lost_packets']} of {received['packets']} packets.",
        verdict("slow", "packet_loss", "path") | as_iperf3_reports(UP, received),
    )


@real_time
def iperf3_loss_at_sender() -> Case:
    net = Network(Link(loss=0.03))
    received = iperf3(net, net.client, f"-c {net.server.ip4}")["sum_received"]
    return Case(
        f"iperf3's server lost {received['lost_packets']} of {received['packets']} packets, and told the client so.",
        verdict("slow", "packet_loss", "path") | as_iperf3_reports(UP, received),
    )


@real_time
def iperf3_reverse_64_bit() -> Case:
    net = Network(Link(loss=0.03))
    received = iperf3(net, net.client, f"-c {net.server.ip6} -R --udp-counters-64bit")["sum_received"]
    return Case(
        f"With -R and counters of 64 bits, the client lost {received['lost_packets']} of {received['packets']} packets.",
        verdict("slow", "packet_loss", "path") | as_iperf3_reports(DOWN, received),
    )


@real_time
def iperf3_both_ways() -> Case:
    net = Network(Link(loss=0.03))
    end = iperf3(net, net.client, f"-c {net.server.ip4} --bidir")
    up, down = end["sum_received"], end["sum_received_bidir_reverse"]
    return Case(
        f"With --bidir, the server lost {up['lost_packets']} packets and the client {down['lost_packets']}.",
        as_iperf3_reports(UP, up) | as_iperf3_reports(DOWN, down),
    )


def chrony(host: Host, settings: str) -> None:
    """With -x it leaves the machine's clock alone."""
    config = write(f"{host.name}.conf", f"allow all\ncmdport 0\npidfile {WORK}/{host.name}.pid\n{settings}\n")
    host.serve(f"{CHRONYD} -d -x -u root -f {config}", 123)


@real_time
def ntp_one_server_of_three() -> Case:
    net = Network(Link(rtt_ms=40))
    unset, silent = net.add_host("unset", 21), net.add_host("silent", 22)
    chrony(net.server, "local stratum 3")
    chrony(unset, "")
    silent.firewall("input", "udp dport 123 drop")
    servers = " ".join(f"'server {host.ip4} iburst'" for host in (net.server, unset, silent))
    with net.client.capture():
        client = net.client.start(f"{CHRONYD} -d -x -u root 'cmdport 0' 'pidfile {WORK}/client.pid' {servers}")
        client.wait_for(f"Selected source {net.server.ip4}")
        time.sleep(3)
    return Case(
        "chrony asked three servers over a round trip of 40 ms, and selected the first. The second had no time to "
        "give, and the third dropped its requests. All share one clock.",
        {
            "verdict": "healthy",
            "findings.*.kind": {"count": 2, "of": "ntp_failure"},
            "ntp.*.stratum": 3,
            "ntp.*.outcome": "unanswered",
            "ntp.*.delay_ms": around(41, 1),
            "ntp.*.offset_ms": {"min": -1, "max": 1},
        },
    )
