"""Runs a seed's plan, which leaves client.pcapng, server.pcapng and link.csv in the seed's folder."""

import json
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .plans import Run

# Far beyond any plan's own time limit, so only a hung program meets it.
TIMEOUT_SECONDS = 120


class LeftOut(Exception):
    """The run has no truth to hold an analysis against. The message says why."""


@dataclass(frozen=True)
class Programs:
    wirelab: Path
    second_stack: Path


def is_recorded(run: Run, folder: Path) -> bool:
    plan_file = folder / "plan.json"
    return plan_file.exists() and json.loads(plan_file.read_text()) == run.plan


def record(run: Run, folder: Path, programs: Programs) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    # The plan gets its final name last, so that an interrupted run is recorded again.
    pending_plan = folder / "pending.json"
    pending_plan.write_text(json.dumps(run.plan))
    command: list[str | Path]
    if run.stack == "linux":
        command = [programs.wirelab, "lab", "plan", pending_plan, "--out", folder]
    else:
        command = [programs.second_stack, pending_plan, folder]
    try:
        result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise LeftOut(f"not recorded: {error}") from error
    # A step that failed sets the exit code, but the link's log is still true.
    if not (folder / "link.csv").exists():
        raise LeftOut(f"not recorded: {' '.join(result.stderr.split())}")
    pending_plan.rename(folder / "plan.json")


def check_health(run: Run, folder: Path) -> None:
    """Refuses a run in which the machine lost frames that the link's log does not know of."""
    if run.stack != "linux":
        return
    health = json.loads((folder / "truth.json").read_text())["health"]
    if health["relay_dropped"] or health["capture_dropped"] or health["unlogged"]:
        raise LeftOut("spoiled: the relay or a capture dropped frames")
