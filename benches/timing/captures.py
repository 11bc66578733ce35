"""Generates captures on first use, and holds wirelab's counts against the generator's."""

import functools
import json
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from shapes import LARGE

GENERATOR = Path(__file__).resolve().parent.parent / "make_shape.py"
TOTALS = ["packets", "bytes", "tcp_flows", "udp_flows", "lost_segments"]
LISTS = ["dns", "http", "tls", "queries"]
# Facts that are counted by what an item's line holds.
MARKS = {"dns": {"nxdomain": b'"NXDOMAIN"', "servfail": b'"SERVFAIL"', "unanswered": b'"rcode":null'}, "tls": {"decrypted": b'"decrypted":true'}}
BLOCK_BYTES = 1 << 20


class Capture(NamedTuple):
    shape: str
    path: Path
    # The arguments that name its key log, if it has one.
    keys: list[str | Path]
    # The same traffic at another point, if it has been generated.
    far: Path | None
    packets: int
    seconds: float
    # A flow from the middle, and a connection if there are any.
    flow: int

    def warm(self) -> None:
        """All the captures together may not fit in the page cache."""
        with self.path.open("rb") as file:
            while file.read(BLOCK_BYTES):
                pass


def generate(folder: Path, shape: str, packets: int) -> tuple[Path, dict[str, int]]:
    capture, facts = folder / f"{shape}.pcap", folder / f"{shape}.json"
    if not (facts.exists() and capture.exists()):
        print(f"Generating {capture}", file=sys.stderr)
        folder.mkdir(parents=True, exist_ok=True)
        command: list[str | Path] = [GENERATOR, shape, capture, "--packets", str(packets)]
        facts.write_bytes(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return capture, json.loads(facts.read_text())


def survey(command: list[str | Path]) -> tuple[Counter[str], float, int]:
    """The counts, duration and middle flow of a JSON report. It has an item on each line, so it need not be held in memory."""
    counts, key, seconds, flow, found = Counter[str](), "", 0.0, 0, False
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        for line in child.stdout or []:
            if line.startswith(b'"capture"'):
                totals = json.loads(line.split(b":", 1)[1].rstrip(b",\n"))
                counts.update({name: totals[name] for name in TOTALS})
                seconds, flow = totals["duration_s"], (counts["tcp_flows"] + counts["udp_flows"]) // 2
            elif line.startswith(b'"'):
                key = line.split(b'"')[1].decode()
            elif key == "flows" and not found:
                if counts[key] >= flow and b'"application":"DNS"' not in line:
                    flow, found = json.loads(line.rstrip(b"],\n"))["id"], True
                counts[key] += 1
            elif key in LISTS:
                counts[key] += 1
                for name, mark in MARKS.get(key, {}).items():
                    counts[name] += mark in line
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, command)
    return counts, seconds, flow


@functools.cache
def load(binary: Path, folder: Path, shape: str, packets: int) -> Capture:
    """Large captures are kept in `folder`, and the others in a folder within it for each size."""
    if packets != LARGE[shape]:
        folder /= str(packets)
    path, facts = generate(folder, shape, packets)
    far = generate(folder, "resolver-far", packets)[0] if shape == "resolver" else None
    keys: list[str | Path] = ["--keylog", path.with_suffix(".keys")] if "decrypted" in facts else []
    ours, seconds, flow = survey([binary, "analyze", "--json", path, *keys])
    names = TOTALS + LISTS + [name for marks in MARKS.values() for name in marks]
    if wrong := {name: (ours[name], facts.get(name, 0)) for name in names if ours[name] != facts.get(name, 0)}:
        sys.exit(f"{path}: counts differ from the generator's (ours, theirs): {wrong}")
    return Capture(shape, path, keys, far, facts["packets"], seconds, flow)
