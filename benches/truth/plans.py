"""What each seed runs: one TCP connection, on a random link, between random hosts."""

import math
import random
from dataclasses import dataclass

from . import Json

# How long a workload should last, so that hundreds of runs take minutes.
TARGET_SECONDS = 3.0


@dataclass(frozen=True)
class Run:
    seed: int
    stack: str
    workload: str
    # In the form that `wirelab lab plan` reads.
    plan: Json


@dataclass(frozen=True)
class Link:
    settings: Json
    rtt_seconds: float
    # A rough guess at what TCP can carry over it, used only to size the workload.
    bytes_per_second: float


def random_link(rng: random.Random, seed: int, workload: str) -> Link:
    delay_ms = rng.choice([1, 2, 5, 10, 15, 25, 40])
    rate_mbit = rng.choice([5, 10, 20, 50, 100])
    mtu = rng.choices([1500, 1280, 1450, 9000], weights=[70, 10, 10, 10])[0]
    settings: Json = {"seed": seed, "delay": f"{delay_ms}ms", "rate": f"{rate_mbit}mbit", "mtu": mtu}
    if rng.random() < 0.25:
        settings["reorder"] = f"{rng.choice([0.5, 1, 3])}%"
    if rng.random() < 0.15:
        settings["duplicate"] = "1%"
    if rng.random() < 0.25:
        settings["jitter"] = f"{delay_ms * rng.choice([0.1, 0.3]):.1f}ms"
    # In half the runs the faults strike ACKs and handshakes too.
    settings["data_only"] = rng.random() < 0.5

    rtt_seconds = 2 * delay_ms / 1000
    bytes_per_second = rate_mbit * 1e6 / 8
    # With the runs that happen to lose nothing, this makes about a quarter lossless.
    if rng.random() < 0.14:
        # No workload can fill a queue this long.
        settings["queue"] = 10_000
        return Link(settings, rtt_seconds, bytes_per_second)

    # Only bulk is sure to overflow a queue, and the thin workloads send too little to meet a rare loss.
    has_random_loss = rng.random() < 0.85 or workload != "bulk"
    is_thin = workload in ("requests", "small writes")
    if has_random_loss:
        loss_percent = rng.choice([1, 2, 3, 5] if is_thin else [0.2, 0.5, 1, 2, 3, 5])
        settings["loss"] = f"{loss_percent}%"
        if rng.random() < 0.25:
            settings["burst"] = rng.choice([2, 4])
        # Reno's rate under random loss, by the formula of Mathis and others.
        reno_rate = 1.22 * mtu / (rtt_seconds * math.sqrt(loss_percent / 100))
        bytes_per_second = min(bytes_per_second, reno_rate)
    if not has_random_loss or rng.random() < 0.25:
        settings["queue"] = rng.choice([10, 20, 40])
    return Link(settings, rtt_seconds, bytes_per_second)


def random_hosts(rng: random.Random) -> Json:
    return {
        "congestion": rng.choice(["reno", "cubic", "bbr"]),
        "sack": rng.random() < 0.85,
        "timestamps": rng.random() < 0.8,
        "ipv6": rng.random() < 0.3,
        "offload": rng.random() < 0.2,
    }


def bulk(rng: random.Random, link: Link, hosts: Json) -> Json:
    """One transfer at full speed. In some, the receiver's buffer or its reading sets the pace."""
    step: Json = {"direction": rng.choice(["up", "down"])}
    bytes_per_second = link.bytes_per_second
    brake = rng.choices(["none", "buffer", "reader"], weights=[70, 15, 15])[0]
    if brake != "none":
        buffer_bytes = rng.choice([32_000, 64_000])
        hosts["receive_buffer"] = f"{buffer_bytes}B"
        # Linux keeps about half of the buffer for its own overhead.
        bytes_per_second = min(bytes_per_second, buffer_bytes / 2 / link.rtt_seconds)
    if brake == "reader":
        bytes_per_second *= rng.choice([0.3, 0.5])
        step["read_rate"] = f"{round(bytes_per_second * 8 / 1000)}kbit"
    size = min(rng.choice([400_000, 700_000, 1_000_000]), bytes_per_second * TARGET_SECONDS)
    step["size"] = f"{round(size)}B"
    return {"bulk": step}


def requests(rng: random.Random, link: Link) -> Json:
    """Requests and answers in turn, with silences that are no part of the RTT."""
    think_ms = rng.choice([0, 0, 5, 20, 60, 150])
    pause_ms = rng.choice([0, 0, 10, 50, 120])
    seconds_each = link.rtt_seconds + (think_ms + pause_ms) / 1000
    count = min(rng.randint(10, 40), max(10, int(TARGET_SECONDS / seconds_each)))
    size = rng.choice([200, 1000, 4000, 15_000, 50_000, 100_000])
    size = min(size, round(link.bytes_per_second * TARGET_SECONDS / count))
    return {"fetch": {"requests": count, "size": f"{size}B", "think": f"{think_ms}ms", "pause": f"{pause_ms}ms"}}


def small_writes(rng: random.Random, hosts: Json) -> Json:
    """Small messages on a schedule, each echoed by the server."""
    hosts["nagle"] = rng.random() < 0.5
    step = {
        "protocol": "tcp",
        "count": rng.randint(100, 200),
        "size": f"{rng.choice([20, 100, 300, 800])}B",
        "interval": f"{rng.choice([2, 5, 10, 20])}ms",
        "nagle": hosts["nagle"],
    }
    return {"echo": step}


def streaming(rng: random.Random, link: Link) -> Json:
    """A sender that writes more slowly than the link could carry."""
    bytes_per_second = min(link.bytes_per_second * rng.choice([0.2, 0.4, 0.7]), 1e6)
    seconds = rng.choice([1.5, 2, 2.5])
    step = {
        "direction": rng.choice(["up", "down"]),
        "write_rate": f"{round(bytes_per_second * 8 / 1000)}kbit",
        "size": f"{round(bytes_per_second * seconds)}B",
    }
    return {"bulk": step}


def random_run(seed: int) -> Run:
    rng = random.Random(seed)
    stack = "smoltcp" if seed % 5 == 0 else "linux"
    workload = rng.choices(["bulk", "requests", "small writes", "streaming"], weights=[40, 20, 20, 20])[0]
    link = random_link(rng, seed, workload)
    hosts = random_hosts(rng)
    if workload == "bulk":
        step = bulk(rng, link, hosts)
    elif workload == "requests":
        step = requests(rng, link)
    elif workload == "small writes":
        step = small_writes(rng, hosts)
    else:
        step = streaming(rng, link)

    time_limit = "10s"
    if stack == "smoltcp":
        # smoltcp has no BBR, offload or switch for SACK.
        hosts["congestion"] = rng.choice(["reno", "cubic"])
        del hosts["offload"]
        del hosts["sack"]
        # Simulated time costs nothing, and smoltcp is slow to repair losses.
        time_limit = "120s"
    plan = {"link": link.settings, "hosts": hosts, "snap_len": "128B", "time_limit": time_limit, "steps": [step]}
    return Run(seed, stack, workload, plan)
