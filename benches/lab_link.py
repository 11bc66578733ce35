#!/usr/bin/env python3
"""Checks that the lab's link gives the round trip and the goodput that it is set to.

Both are measured by the programs at its ends. Run a release build on a quiet machine.

    benches/lab_link.py target/release/wirelab
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

DELAYS_MS = (0.5, 10, 100)
RATES_MBIT = (1, 10, 100, 500)
MAX_RTT_ERROR_MS = 0.3
MAX_GOODPUT_ERROR = 0.02
# A full segment's payload over its frame, with TCP timestamps at an MTU of 1,500.
PAYLOAD_SHARE = 1448 / 1514


def run_step(wirelab: str, link: dict[str, str], step: dict[str, Any]) -> Any:
    """Takes one step over `link`, and gives its result. The lab's warnings go to stderr."""
    with tempfile.TemporaryDirectory() as folder:
        plan = Path(folder, "plan.json")
        plan.write_text(json.dumps({"link": link, "snap_len": 96, "steps": [step]}))
        subprocess.run([wirelab, "lab", "plan", plan, "--out", folder], check=True, stdout=subprocess.DEVNULL)
        truth = json.loads(Path(folder, "truth.json").read_text())
    (kind,) = step
    return truth["steps"][0]["result"][kind]


def rtt_error_ms(wirelab: str, delay_ms: float) -> float:
    echo = {"protocol": "udp", "count": 300, "size": 64, "interval": "5ms"}
    (run,) = run_step(wirelab, {"delay": f"{delay_ms}ms", "rate": "1gbit"}, {"echo": echo})["runs"]
    answered = [message for message in run["messages"] if message["replied"] is not None]
    return statistics.median((message["replied"] - message["sent"]) / 1e6 for message in answered) - 2 * delay_ms


def goodput_share(wirelab: str, rate_mbit: int) -> float:
    result = run_step(wirelab, {"delay": "5ms", "rate": f"{rate_mbit}mbit"}, {"bulk": {"time": "5s"}})
    return float(result["goodput_bps"]) / (rate_mbit * 1e6 * PAYLOAD_SHARE)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("wirelab")
    parser.add_argument("--runs", type=int, default=3, help="of each setting; their median is judged")
    args = parser.parse_args()
    verdicts = []

    def report(label: str, values: list[float], form: str, ideal: float, slack: float) -> None:
        middle = statistics.median(values)
        verdicts.append(abs(middle - ideal) <= slack)
        spread = f"{min(values):{form}} to {max(values):{form}}"
        print(f"  {label:>10}  {middle:{form}}  ({spread})  {'ok' if verdicts[-1] else 'FAILED'}", flush=True)

    print(f"Median round trip above the setting, in ms, by one-way delay (at most {MAX_RTT_ERROR_MS})")
    for delay in DELAYS_MS:
        errors = [rtt_error_ms(args.wirelab, delay) for _ in range(args.runs)]
        report(f"{delay} ms", errors, ".3f", 0, MAX_RTT_ERROR_MS)
    print(f"Goodput of a 5 s download, as a share of the ideal (within {MAX_GOODPUT_ERROR:.0%})")
    for rate in RATES_MBIT:
        shares = [goodput_share(args.wirelab, rate) for _ in range(args.runs)]
        report(f"{rate} Mbit/s", shares, ".1%", 1, MAX_GOODPUT_ERROR)
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
