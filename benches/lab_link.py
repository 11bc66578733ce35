#!/usr/bin/env python3
"""Checks that the lab's link gives the round trip and the goodput that it is set to.

Both are measured by the programs at its ends: over one link, and over three in a row that share the delay and each have
the rate. Run a release build on a quiet machine.

    benches/lab_link.py target/release/wirelab
"""

import argparse
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

HOP_COUNTS = (1, 3)
DELAYS_MS = (0.5, 10, 100)
RATES_MBIT = (1, 10, 100, 500)
MAX_RTT_ERROR_MS = 0.3
MAX_GOODPUT_ERROR = 0.02
MTU = 1500
# A full segment's payload over its frame, with TCP timestamps at an MTU of 1,500.
PAYLOAD_SHARE = 1448 / 1514


def network(hops: int, delay_ms: float, rate_mbit: int) -> dict[str, Any]:
    """A chain of `hops` links whose delays add up to `delay_ms`. Each has the queue that one whole link would."""
    routers = [f"r{number}" for number in range(1, hops)]
    frames_in_round_trip = int(rate_mbit * 1e6 / 8 * 2 * delay_ms / 1e3 / MTU)
    link = {"delay": f"{delay_ms / hops:.6f}ms", "rate": f"{rate_mbit}mbit", "queue": max(frames_in_round_trip, 100)}
    ends = itertools.pairwise(["client", *routers, "server"])
    return {"routers": routers, "links": {f"{near}-{far}": link for near, far in ends}}


def run_step(wirelab: str, network: dict[str, Any], step: dict[str, Any]) -> Any:
    """Takes one step over `network`, and gives its result. The lab's warnings go to stderr."""
    with tempfile.TemporaryDirectory() as folder:
        plan = Path(folder, "plan.json")
        plan.write_text(json.dumps({"network": network, "snap_len": 96, "steps": [step]}))
        subprocess.run([wirelab, "lab", "plan", plan, "--out", folder], check=True, stdout=subprocess.DEVNULL)
        truth = json.loads(Path(folder, "truth.json").read_text())
    (kind,) = step
    return truth["steps"][0]["result"][kind]


def rtt_error_ms(wirelab: str, hops: int, delay_ms: float) -> float:
    echo = {"protocol": "udp", "count": 300, "size": 64, "interval": "5ms"}
    (run,) = run_step(wirelab, network(hops, delay_ms, 1000), {"echo": echo})["runs"]
    answered = [message for message in run["messages"] if message["replied"] is not None]
    return statistics.median((message["replied"] - message["sent"]) / 1e6 for message in answered) - 2 * delay_ms


def goodput_share(wirelab: str, hops: int, rate_mbit: int) -> float:
    result = run_step(wirelab, network(hops, 5, rate_mbit), {"bulk": {"time": "5s"}})
    return float(result["goodput_bps"]) / (rate_mbit * 1e6 * PAYLOAD_SHARE)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("wirelab")
    parser.add_argument("--runs", type=int, default=3, help="of each setting; their median is judged")
    parser.add_argument("--hops", type=int, nargs="+", default=HOP_COUNTS, help="links between client and server")
    args = parser.parse_args()
    verdicts = []

    def report(label: str, values: list[float], form: str, ideal: float, slack: float) -> None:
        middle = statistics.median(values)
        verdicts.append(abs(middle - ideal) <= slack)
        spread = f"{min(values):{form}} to {max(values):{form}}"
        print(f"  {label:>10}  {middle:{form}}  ({spread})  {'ok' if verdicts[-1] else 'FAILED'}", flush=True)

    for hops in args.hops:
        path = "one link" if hops == 1 else f"{hops} links"
        print(f"Median round trip over {path} above the setting, in ms, by one-way delay (at most {MAX_RTT_ERROR_MS})")
        for delay in DELAYS_MS:
            errors = [rtt_error_ms(args.wirelab, hops, delay) for _ in range(args.runs)]
            report(f"{delay} ms", errors, ".3f", 0, MAX_RTT_ERROR_MS)
        print(f"Goodput of a 5 s download over {path}, as a share of the ideal (within {MAX_GOODPUT_ERROR:.0%})")
        for rate in RATES_MBIT:
            shares = [goodput_share(args.wirelab, hops, rate) for _ in range(args.runs)]
            report(f"{rate} Mbit/s", shares, ".1%", 1, MAX_GOODPUT_ERROR)
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
