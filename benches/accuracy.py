#!/usr/bin/env python3
"""Hold the analysis against the truth of seeded random links, from both ends.

    accuracy.py target/release/wirelab [--runs 200] [--first-seed 1] [--keep DIR]

Each run is one real bulk transfer on the lab network. The estimates come from `analyze --json` on each
end's capture alone. Passes when lost segments are within 10% (or one) in 95% of captures at each end.
The least RTT is held against the kernels' own.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def random_plan(seed: int) -> Json:
    rng = random.Random(seed)
    delay_ms = rng.choice([1, 2, 5, 10, 15, 25, 40])
    link: Json = {"seed": seed, "delay": f"{delay_ms}ms", "rate": f"{rng.choice([5, 10, 20, 50, 100])}mbit"}
    faults = {
        "loss": (0.8, f"{rng.choice([0.2, 0.5, 1, 2, 3, 5])}%"),
        "reorder": (0.25, f"{rng.choice([0.5, 1, 3])}%"),
        "duplicate": (0.15, "1%"),
        "jitter": (0.25, f"{delay_ms * rng.choice([0.1, 0.3]):.1f}ms"),
        "queue": (0.3, rng.choice([10, 20, 40])),
    }
    link |= {name: value for name, (chance, value) in faults.items() if rng.random() < chance}
    if "loss" in link and rng.random() < 0.25:
        link["burst"] = rng.choice([2, 4])
    # In half the runs ACKs and handshakes are lost too.
    link["data_only"] = rng.random() < 0.5
    hosts = {
        "congestion": rng.choice(["reno", "cubic", "bbr"]),
        "sack": rng.random() < 0.85,
        "timestamps": rng.random() < 0.8,
        "ipv6": rng.random() < 0.3,
        "offload": rng.random() < 0.15,
    }
    bulk = {"size": f"{rng.choice([400, 700, 1000])}kB", "direction": rng.choice(["up", "down"])}
    return {"link": link, "hosts": hosts, "snap_len": "128B", "steps": [{"bulk": bulk}]}


def record(binary: str, plan: Json, folder: Path) -> Json:
    """Runs the plan, unless `folder` already holds its run, and gives the truth."""
    if not (folder / "truth.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "plan.json").write_text(json.dumps(plan))
        subprocess.run([binary, "lab", "plan", folder / "plan.json", "--out", folder], check=True, capture_output=True)
    return json.loads((folder / "truth.json").read_text())


def is_close(estimate: int, truth: int) -> bool:
    return abs(estimate - truth) <= max(1, truth / 10)


def judge(binary: str, seed: int, root: Path) -> tuple[Counter[str], list[str]]:
    plan, folder = random_plan(seed), root / str(seed)
    truth = record(binary, plan, folder)
    if truth["health"]["relay_dropped"] or truth["health"]["capture_dropped"]:
        return Counter(spoiled=1), []
    direction = plan["steps"][0]["bulk"]["direction"]
    actual = truth["totals"][direction]
    true_rtt_ms = min(socket["min_rtt"] for socket in truth["sockets"]) / 1e6
    counts, misses = Counter(runs=1), []
    ends = ["client", "server"] if direction == "up" else ["server", "client"]
    for end, host in zip(["sender", "receiver"], ends):
        report = subprocess.run([binary, "analyze", "--json", folder / f"{host}.pcapng"], check=True, capture_output=True)
        flow = json.loads(report.stdout)["flows"][0]
        seen = flow["client_to_server" if direction == "up" else "server_to_client"]
        least_ms = flow["rtt_ms"]["min"] or 0
        checks = {
            "lost": (is_close(seen["lost_segments"], actual["dropped"]), seen["lost_segments"], actual["dropped"]),
            "least RTT": (abs(least_ms - true_rtt_ms) <= max(1, true_rtt_ms / 10), least_ms, true_rtt_ms),
        }
        if end == "receiver":
            checks["reordered"] = (is_close(seen["out_of_order"], actual["reordered"]), seen["out_of_order"], actual["reordered"])
        for name, (is_right, estimate, right) in checks.items():
            counts[f"{name} at the {end}"] += is_right
            if not is_right:
                misses.append(f"seed {seed}: {name} at the {end} is {estimate}, truth {right}")
    return counts, misses


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("binary")
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="keep the runs here, and reuse those that are there")
    args = parser.parse_args()

    totals = Counter[str]()
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(3) as pool:
        seeds = range(args.first_seed, args.first_seed + args.runs)
        for counts, misses in pool.map(lambda seed: judge(args.binary, seed, args.keep or Path(scratch)), seeds):
            totals.update(counts)
            for miss in misses:
                print(miss)
    runs, spoiled = totals.pop("runs", 0), totals.pop("spoiled", 0)
    print(f"{runs} runs; {spoiled} left out because the relay or a capture dropped frames")
    for name, right in sorted(totals.items()):
        print(f"{name}: {right} right ({right / runs:.1%})")
    return 0 if runs and all(totals[f"lost at the {end}"] >= 0.95 * runs for end in ("sender", "receiver")) else 1


if __name__ == "__main__":
    sys.exit(main())
