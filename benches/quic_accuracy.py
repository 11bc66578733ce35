#!/usr/bin/env python3
"""Hold the analysis of QUIC against the truth of seeded random links, from both ends.

    quic_accuracy.py target/release/wirelab [--runs 50] [--first-seed 1] [--keep DIR]

Each seed is one HTTP/3 transfer between real programs on the lab network. The client is ngtcp2's. The server is
ngtcp2's or Caddy, whose quic-go skips packet numbers. Each end's capture is analyzed with the client's key log.

A count of losses is right if it is within 10% or one of the packets that the link dropped on their way to the
receiver. The exit code is 0 if every target at the end of the output is met.
"""

import argparse
import csv
import json
import os
import random
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from truth.recording import LeftOut
from truth.summary import Target

PORT = "4433"
HOST = "www.lab.test"
# A transfer is sized to take about this long.
SECONDS_EACH = 3
TIMEOUT_SECONDS = 120
RECORDINGS_AT_ONCE = 2
# What the two programs may add to a round trip.
HOSTS_MS = 3
DROPPED = {"lost", "queue_full", "aqm"}


@dataclass(frozen=True)
class Run:
    seed: int
    server: str
    is_upload: bool
    size: int
    link_flags: list[str]
    congestion: str


def random_run(seed: int) -> Run:
    draw = random.Random(seed)
    delay_ms = draw.choice([2, 5, 10, 20, 40, 80])
    mbits = draw.choice([2, 5, 10, 20, 50])
    loss = draw.choice([0, 0.2, 0.5, 1, 2, 3, 5, 8])
    flags = [f"--delay={delay_ms}ms", f"--rate={mbits}mbit", f"--loss={loss}%", f"--seed={seed}"]
    flags.append(f"--queue={draw.choice([10, 30, 100, 300])}")
    if loss and draw.random() < 0.3:
        flags.append(f"--burst={draw.choice([2, 3, 5])}")
    if draw.random() < 0.3:
        flags.append(f"--jitter={delay_ms * 250}us")
    if draw.random() < 0.3:
        flags.append(f"--reorder={draw.choice([1, 3, 10])}%")
    if draw.random() < 0.15:
        flags.append("--duplicate=2%")
    # The formula of Mathis and others gives the rate that random loss allows.
    bytes_per_second = mbits * 125_000.0
    if loss:
        bytes_per_second = min(bytes_per_second, 1200 / (delay_ms / 500) / (loss / 100) ** 0.5)
    size = int(min(max(bytes_per_second * SECONDS_EACH, 200_000), 3_000_000))
    server = draw.choice(["ngtcp2", "caddy"])
    # Caddy's file server does not read an upload.
    is_upload = server == "ngtcp2" and draw.random() < 0.4
    return Run(seed, server, is_upload, size, flags, draw.choice(["cubic", "reno", "bbr"]))


def server_command(run: Run, work: Path) -> str:
    key, certificate = work / "key.pem", work / "certificate.pem"
    make_certificate = shlex.split("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1")
    names = ["-subj", f"/CN={HOST}", "-addext", f"subjectAltName=DNS:{HOST}"]
    subprocess.run([*make_certificate, *names, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    if run.server == "ngtcp2":
        options = ["-q", f"--cc={run.congestion}", f"--htdocs={work}"]
        return shlex.join(["gtlsserver", *options, "0.0.0.0", PORT, str(key), str(certificate)])
    settings = work / "Caddyfile"
    site = f'{HOST}:{PORT} {{\ntls "{certificate}" "{key}"\nroot * "{work}"\nfile_server\n}}\n'
    settings.write_text("{\nadmin off\nauto_https disable_redirects\n}\n" + site)
    folders = [f"XDG_DATA_HOME={work}", f"XDG_CONFIG_HOME={work}"]
    return shlex.join(["env", *folders, "caddy", "run", "--config", str(settings)])


def record(run: Run, folder: Path, wirelab: Path) -> None:
    work = folder / "work"
    work.mkdir(parents=True, exist_ok=True)
    (work / "large").write_bytes(bytes(run.size))
    (work / "small").write_bytes(b"ok")
    client = ["gtlsclient", "-q", f"--cc={run.congestion}", "--exit-on-all-streams-close"]
    if run.is_upload:
        client += ["--http-method=POST", f"--data={work / 'large'}"]
    client += [HOST, PORT, f"https://{HOST}:{PORT}/{'small' if run.is_upload else 'large'}"]
    lab = [str(wirelab), "lab", "exec", *run.link_flags, "--force", "--out", str(folder / "run")]
    command = [*lab, "--server", server_command(run, work), "--", "env", f"SSLKEYLOGFILE={folder / 'keys'}", *client]
    try:
        result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise LeftOut(f"not recorded: {error}") from error
    if not (folder / "run/truth.json").exists():
        raise LeftOut(f"not recorded: {' '.join(result.stderr.split())}")


def link_log(folder: Path) -> list[dict[str, str]]:
    """The link's rows for the QUIC datagrams."""
    health = json.loads((folder / "run/truth.json").read_text())["health"]
    if health["relay_dropped"] or health["capture_dropped"] or health["unlogged"]:
        raise LeftOut("spoiled: the relay or a capture dropped frames")
    with open(folder / "run/link.csv", newline="") as log:
        return [row for row in csv.DictReader(log) if PORT in (row["source_port"], row["destination_port"])]


def is_least_rtt(estimate: float | None, rows: list[dict[str, str]]) -> bool:
    """It lies between the quickest round trip that the link allowed, and that of the first packets."""
    delivered = [row for row in rows if row["fate"] == "delivered"]
    delays = [[float(row["delay_ms"]) for row in delivered if row["direction"] == way] for way in ("up", "down")]
    quickest = sum(min(one_way, default=0) for one_way in delays)
    first = sum(max(one_way[:2], default=0) for one_way in delays)
    return estimate is not None and 0.9 * quickest <= estimate <= 1.1 * first + HOSTS_MS


def analyze(folder: Path, end: str, wirelab: Path) -> dict[str, Any]:
    command = [str(wirelab), "analyze", str(folder / f"run/{end}.pcapng"), "--keylog", str(folder / "keys"), "--json"]
    report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    flows: list[dict[str, Any]] = [flow for flow in report["flows"] if flow["application"] in ("QUIC", "HTTP/3")]
    if not flows or not any(handshake["outcome"] == "ok" for handshake in report["tls"]):
        raise LeftOut("the handshake was never completed")
    return flows[0]


def is_close(estimate: int | None, truth: int) -> bool:
    return estimate is not None and abs(estimate - truth) <= max(1, truth / 10)


def score(run: Run, root: Path, wirelab: Path) -> dict[str, list[bool]] | LeftOut:
    """For each figure, whether each end's capture gives it rightly."""
    folder = root / str(run.seed)
    try:
        if not (folder / "run/truth.json").exists():
            record(run, folder, wirelab)
        rows = link_log(folder)
        if not (folder / "keys").exists():
            raise LeftOut("the client logged no keys")
        flows = {end: analyze(folder, end, wirelab) for end in ("client", "server")}
    except LeftOut as reason:
        return reason
    dropped = Counter(row["direction"] for row in rows if row["fate"] in DROPPED)
    directions = [("up", "client_to_server"), ("down", "server_to_client")]
    data, acks = directions if run.is_upload else reversed(directions)
    marks: dict[str, list[bool]] = {"data": [], "acks": [], "rtt": []}
    for end, flow in flows.items():
        where = f"seed {run.seed} ({run.server} {' '.join(run.link_flags)}), at the {end}"
        for figure, (direction, key) in (("data", data), ("acks", acks)):
            marks[figure].append(is_close(flow[key]["lost_segments"], dropped[direction]))
            if not marks[figure][-1]:
                print(f"{where}: {flow[key]['lost_segments']} lost of {figure}, and the link dropped {dropped[direction]}")
        least_rtt = flow["rtt_ms"]["min"]
        marks["rtt"].append(is_least_rtt(least_rtt, rows))
        if not marks["rtt"][-1]:
            print(f"{where}: a least RTT of {least_rtt} ms")
    return marks


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="keep the runs here, and reuse those that are there")
    arguments = parser.parse_args()
    # Debian installs ngtcp2's server there.
    os.environ["PATH"] += os.pathsep + "/usr/sbin"
    runs = [random_run(seed) for seed in range(arguments.first_seed, arguments.first_seed + arguments.runs)]
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(RECORDINGS_AT_ONCE) as pool:
        root = (arguments.keep or Path(scratch)).resolve()
        results = list(pool.map(partial(score, root=root, wirelab=arguments.binary.resolve()), runs))
    for run, result in zip(runs, results):
        if isinstance(result, LeftOut):
            print(f"seed {run.seed} is left out: {result}")
    scores = [result for result in results if not isinstance(result, LeftOut)]

    def right_at_both_ends(figure: str) -> int:
        return sum(all(marks[figure]) for marks in scores)

    targets = [
        Target("runs that could be scored", len(scores), len(runs), 90),
        Target("loss of data right from both ends", right_at_both_ends("data"), len(scores), 95),
        Target("least RTT right from both ends", right_at_both_ends("rtt"), len(scores), 95),
    ]
    print(f"\nLoss in the direction of the ACKs is right from both ends in {right_at_both_ends('acks')} of {len(scores)}.")
    for target in targets:
        print(target)
    return 0 if all(target.is_met for target in targets) else 1


if __name__ == "__main__":
    sys.exit(main())
