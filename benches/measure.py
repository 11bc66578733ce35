"""Runs a command and gives its wall time and peak memory."""

import os
import shutil
import signal
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

Command = Sequence[str | Path]
LIMIT_SECONDS = 600
# A child's peak memory starts from its parent's size. GNU time is a parent of 1 MB, where Python is one of 15 MB or more.
GNU_TIME = shutil.which("time")


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        shown = f"{self.seconds * 1000:.0f} ms" if self.seconds < 0.1 else f"{self.seconds:.2f} s"
        return f"{shown}, {self.megabytes:.0f} MB"


class OverTime(subprocess.CalledProcessError):
    """The command was killed at its time limit."""


def run(command: Command, limit_seconds: int = LIMIT_SECONDS, limit_megabytes: int | None = None, folder: str | None = None) -> Cost:
    """Output is thrown away. The command is killed at either limit, and that is an error."""
    with tempfile.NamedTemporaryFile("r") as peak:
        line = [GNU_TIME, "--quiet", "--format=%M", f"--output={peak.name}", *command] if GNU_TIME else list(command)
        if limit_megabytes:
            line = ["sh", "-c", f'ulimit -d {limit_megabytes * 1000}; exec "$@"', "sh", *line]
        started = time.perf_counter()
        # In a group of its own, so that the command is killed along with GNU time.
        child = subprocess.Popen(line, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, cwd=folder, process_group=0)
        timer = threading.Timer(limit_seconds, os.killpg, (child.pid, signal.SIGKILL))
        timer.start()
        try:
            _, status, usage = os.wait4(child.pid, 0)
            seconds = time.perf_counter() - started
        except KeyboardInterrupt:
            os.killpg(child.pid, signal.SIGKILL)
            raise
        finally:
            timer.cancel()
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            raise (OverTime if seconds >= limit_seconds else subprocess.CalledProcessError)(child.returncode, command)
        return Cost(seconds, (int(peak.read()) if GNU_TIME else usage.ru_maxrss) * 1024 / 1e6)


def run_apart(command: Command, limit_seconds: int = LIMIT_SECONDS, limit_megabytes: int | None = None) -> Cost:
    """Runs in an empty folder, which is then deleted with whatever the command wrote there."""
    with tempfile.TemporaryDirectory() as folder:
        return run(command, limit_seconds, limit_megabytes, folder)


def median(costs: Iterable[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs)))


def in_turns(commands: Sequence[Command], rounds: int) -> list[Cost]:
    """The median cost of each. They take turns, so that a busy spell on the machine slows all alike."""
    costs = [[run_apart(command) for command in commands] for _ in range(rounds)]
    return [median(runs) for runs in zip(*costs)]
