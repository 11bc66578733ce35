"""Runs a command and gives its wall time and peak memory."""

import os
import subprocess
import time
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def run(command: list[str | Path], limit_seconds: int = 600, limit_megabytes: int | None = None) -> Cost:
    """Output is thrown away. The command is killed at either limit, and that is an error."""
    started = time.perf_counter()
    limits = f"ulimit -t {limit_seconds};" + (f"ulimit -d {limit_megabytes * 1000};" if limit_megabytes else "")
    child = subprocess.Popen(["sh", "-c", f'{limits} exec "$@"', "sh", *command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, command)
    return Cost(time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e6)


def in_turns(commands: list[list[str | Path]], rounds: int) -> list[Cost]:
    """The median cost of each. They take turns, so that a busy spell on the machine slows all alike."""
    costs = [[run(command) for command in commands] for _ in range(rounds)]
    return [sorted(runs)[rounds // 2] for runs in zip(*costs)]
