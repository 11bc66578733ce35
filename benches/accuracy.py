#!/usr/bin/env python3
"""Hold the analysis against the truth of seeded random connections, from both ends.

    accuracy.py target/release/wirelab [--runs 200] [--first-seed 1] [--keep DIR]

Each seed is one TCP connection over a faulty link: a bulk transfer, requests and answers, small writes or a
stream. Every fifth seed runs smoltcp in simulated time, and the others Linux's TCP on the lab network.

Each end's capture is analyzed whole, and as users would have taken it: joined late, data only, one direction,
joined by GRO, and seen twice. Loss and RTT are then right, unknown or wrong, by the link's log and the frames'
real delays. The exit code is 0 if every target at the end of the output is met.
"""

import argparse
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path

from truth import cases, plans, recording, scoring, summary
from truth.plans import Run
from truth.recording import LeftOut, Programs
from truth.scoring import Score

SECOND_STACK = Path(__file__).resolve().parent.parent / "target/debug/examples/second_stack"
# A recording mostly waits for its link, while scoring keeps a core busy.
RECORDINGS_AT_ONCE = 3
SCORINGS_AT_ONCE = 2


def record(run: Run, root: Path, programs: Programs) -> LeftOut | None:
    folder = root / str(run.seed)
    try:
        if not recording.is_recorded(run, folder):
            recording.record(run, folder, programs)
        recording.check_health(run, folder)
    except LeftOut as reason:
        return reason
    return None


def score(run: Run, root: Path, wirelab: Path) -> Score | LeftOut:
    folder = root / str(run.seed)
    try:
        truth = cases.load_truth(run, folder)
    except LeftOut as reason:
        return reason
    return scoring.score_run(wirelab, run, folder, truth)


def record_all(runs: list[Run], root: Path, programs: Programs) -> list[Run]:
    """Gives the runs that can be scored, and names the others."""
    recorded = []
    with ThreadPoolExecutor(RECORDINGS_AT_ONCE) as pool:
        reasons = pool.map(partial(record, root=root, programs=programs), runs)
        for run, reason in zip(runs, reasons):
            if reason is None:
                recorded.append(run)
            else:
                print(f"seed {run.seed} is left out: {reason}")
    return recorded


def score_all(runs: list[Run], root: Path, wirelab: Path) -> list[Score]:
    """Gives the scores, and prints each miss."""
    scores = []
    with ProcessPoolExecutor(SCORINGS_AT_ONCE) as pool:
        results = pool.map(partial(score, root=root, wirelab=wirelab), runs)
        for run, result in zip(runs, results):
            if isinstance(result, LeftOut):
                print(f"seed {run.seed} is left out: {result}")
                continue
            scores.append(result)
            for miss in result.misses:
                print(miss)
    return scores


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="keep runs, cuts and truth here, and reuse those that are there")
    parser.add_argument("--second-stack", type=Path, default=SECOND_STACK, help="the program that runs smoltcp")
    arguments = parser.parse_args()
    if not arguments.binary.is_file():
        parser.error(f"{arguments.binary} does not exist: run `make build`")
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    programs = Programs(arguments.binary.resolve(), arguments.second_stack.resolve())
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.runs)
    runs = [plans.random_run(seed) for seed in seeds]
    with tempfile.TemporaryDirectory() as scratch:
        root = arguments.keep or Path(scratch)
        # Scoring waits for the last recording, because a busy machine makes the link's relay late.
        recorded = record_all(runs, root, programs)
        scores = score_all(recorded, root, programs.wirelab)

    print(f"\n{len(scores)} runs scored, {len(runs) - len(scores)} left out\n")
    summary.print_table(scores)
    print()
    targets = summary.targets(scores, len(runs))
    for target in targets:
        print(target)
    return 0 if all(target.is_met for target in targets) else 1


if __name__ == "__main__":
    sys.exit(main())
