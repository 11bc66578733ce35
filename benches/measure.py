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


def median(command: list[str | Path], runs: int) -> Cost:
    return sorted(run(command) for _ in range(runs))[runs // 2]
