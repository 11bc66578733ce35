#!/usr/bin/env python3
"""Stage incidents and healthy runs with real servers and clients, and record each as a test case.

    stage.py [--out tests/cases] [--list] [NAME...]

It needs root. Each scenario runs in namespaces of its own, so it reaches no real network and leaves no process behind.
What a case expects comes from what was staged and what the programs reported. wirelab is never run.
"""

import argparse
import importlib
import pkgutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import sandbox
import scenarios
from cases import SCENARIOS, confirm, save
from wire import worst_lateness_ms

# Scenarios mostly wait, but their timings suffer if many start servers together.
SCENARIOS_AT_ONCE = 3
TIME_LIMIT_S = 150
# Well below the 40 ms of a delayed ACK, which is the shortest delay that a scenario stages.
LATENESS_ALLOWED_MS = 15


def stage_in_sandbox(name: str, out: Path) -> bool:
    command = [sys.executable, __file__, "--in-sandbox", "--out", str(out), name]
    succeeded = sandbox.run(command, TIME_LIMIT_S)
    print(f"{name}: {'recorded' if succeeded else 'FAILED'}", flush=True)
    return succeeded


def stage_here(name: str, out: Path) -> None:
    sandbox.furnish()
    scenario = SCENARIOS[name]
    try:
        case = scenario.stage()
    except (RuntimeError, OSError, subprocess.SubprocessError):
        sandbox.print_logs()
        raise
    confirm(worst_lateness_ms.value < LATENESS_ALLOWED_MS, "the machine was too busy to keep time; try again")
    save(case, out / scenario.folder, name)


def main() -> int:
    for module in pkgutil.iter_modules(scenarios.__path__):
        importlib.import_module(f"scenarios.{module.name}")

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="the scenarios to stage (default: all)")
    parser.add_argument("--out", type=Path, default=Path("tests/cases"), help="where incidents/ and healthy/ go")
    parser.add_argument("--list", action="store_true", help="name the scenarios")
    parser.add_argument("--in-sandbox", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    for name in args.names:
        if name not in SCENARIOS:
            parser.error(f"there is no scenario {name}; --list names them")

    if args.list:
        for name, scenario in SCENARIOS.items():
            print(f"{scenario.folder}/{name}")
        return 0
    if args.in_sandbox:
        stage_here(args.names[0], args.out)
        return 0
    with ThreadPoolExecutor(SCENARIOS_AT_ONCE) as pool:
        results = list(pool.map(partial(stage_in_sandbox, out=args.out.resolve()), args.names or SCENARIOS))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
