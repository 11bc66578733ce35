#!/usr/bin/env python3
"""Run slowest_services.py on a folder of captures, and hold its result against wirelab's report."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import reference
from reference import Service

JOB = Path(__file__).with_name("slowest_services.py")
PROTOCOLS = {"http", "dns", "tls", "postgresql", "mysql", "redis", "ntp", "websocket"}


def run_job(wirelab: Path, folder: Path, *options: str) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, str(JOB), str(folder), "--wirelab", str(wirelab), "--cores", "2", *options]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def check_figures(wirelab: Path, folder: Path) -> None:
    reference.fill(folder)
    wanted = reference.services(wirelab, folder, PROTOCOLS)
    # The one more leaves room for a service that should not be there.
    job = run_job(wirelab, folder, "--json", "--top", str(len(wanted) + 1))
    if job.returncode != 0:
        sys.exit(f"{job.stderr}error: the job failed")
    lines = job.stdout.splitlines()
    print(*lines[:5], sep="\n", flush=True)
    rows = [json.loads(line) for line in lines]
    reference.compare("Spark", [(Service(row["protocol"], row["ip"], row["port"]), row) for row in rows], wanted)


def check_bad_capture(wirelab: Path, folder: Path) -> None:
    capture = folder / "it's broken.pcap"
    capture.write_text("This is text, and no capture at all.\n")
    message = subprocess.run([wirelab, "analyze", capture], capture_output=True, text=True, check=False).stderr.strip()
    job = run_job(wirelab, folder)
    if job.returncode == 0 or f"{capture}: {message}" not in job.stderr:
        sys.exit(f"{job.stderr}error: the job should have failed with the capture's name and wirelab's message")
    print("A capture that wirelab cannot read fails the job, with its name and wirelab's message.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wirelab", type=Path)
    wirelab = parser.parse_args().wirelab.resolve()
    for check in [check_figures, check_bad_capture]:
        with tempfile.TemporaryDirectory() as folder:
            check(wirelab, Path(folder).resolve())


if __name__ == "__main__":
    main()
