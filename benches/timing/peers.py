"""wirelab beside other programs, and beside its own report."""

import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import measure
from measure import Command

from .bench import Bench, Table
from .captures import Capture
from .commands import COMMANDS

ROUNDS = 7
# For what takes many seconds.
SLOW_ROUNDS = 3
BOTH = ["web", "churn"]
RETRANSMISSIONS = ["-Y", "tcp.analysis.retransmission", "-T", "fields", "-e", "frame.number"]
TREE_FRAMES = 50_000
Line = Callable[[Capture], Command]


class Pair(NamedTuple):
    work: str
    shapes: list[str]
    ours: Line
    # Without one, the other side is wirelab's text report.
    peer: Line | None
    rounds: int = ROUNDS


def nfpcapd(capture: Capture) -> Command:
    """Its command line, once a trial run has shown that its flows hold every packet."""
    command: Command = ["nfpcapd", "-r", capture.path, "-w", "."]
    with tempfile.TemporaryDirectory() as folder:
        measure.run(command, folder=folder)
        summary = subprocess.run(["nfdump", "-R", folder, "-I"], check=True, capture_output=True, text=True).stdout
    packets = int(re.findall(r"^Packets: (\d+)", summary, re.MULTILINE)[0])
    if packets != capture.packets:
        print(f"warning: nfpcapd's flows hold {packets:,} of the {capture.packets:,} packets in {capture.path}", file=sys.stderr)
    return command


def like_tshark(work: str, flags: list[str]) -> Pair:
    return Pair(work, ["web"], lambda c: ["packets", c.path, *flags], lambda c: ["tshark", "-n", "-r", c.path, *flags], SLOW_ROUNDS)


PEERS = [
    Pair("`analyze --table flows`", BOTH, COMMANDS["analyze --table flows"], nfpcapd),
    Pair("`analyze --table flows`", BOTH, COMMANDS["analyze --table flows"], lambda c: ["ndpiReader", "-i", c.path]),
    Pair("`analyze --json`", BOTH, COMMANDS["analyze --json"], lambda c: ["tcptrace", "-n", "-l", "-r", c.path]),
    like_tshark("Frames that are retransmissions", RETRANSMISSIONS),
    Pair("A line per frame", ["web"], COMMANDS["packets"], lambda c: ["tcpdump", "-n", "-r", c.path]),
    like_tshark(f"`packets -V` on {TREE_FRAMES:,} frames", ["-V", "-c", str(TREE_FRAMES)]),
    like_tshark(f"`packets -T json` on {TREE_FRAMES:,} frames", ["-T", "json", "-c", str(TREE_FRAMES)]),
]
BASELINES = [
    Pair("Text report over only reading", BOTH, COMMANDS["analyze"], lambda c: ["tcpdump", "-n", "-r", c.path, "tcp port 1"]),
    Pair("`follow` over the text report", [*BOTH, "keepalive"], COMMANDS["follow"], None),
]
ALONE = [("analyze", "open"), ("analyze --json", "open"), ("analyze --flow", "keepalive"), ("compare", "resolver")]


def print_pairs(bench: Bench, table: Table, pairs: list[Pair], ratio: Callable[[float, float], float]) -> None:
    for pair in pairs:
        for shape in bench.among(pair.shapes) if bench.wants(pair.work) else []:
            capture = bench.large(shape)
            peer = pair.peer(capture) if pair.peer else [bench.binary, *COMMANDS["analyze"](capture)]
            capture.warm()
            theirs, ours = measure.in_turns([peer, [bench.binary, *pair.ours(capture)]], bench.rounds or pair.rounds)
            table.row(f"{pair.work}, `{shape}`", ours, f"{Path(peer[0]).name} {theirs}", f"{ratio(ours.seconds, theirs.seconds):.2f}")


def count_lines(command: Command) -> int:
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        return sum(1 for _ in child.stdout or [])


def print_peers(bench: Bench) -> None:
    print_pairs(bench, Table("Beside peers", "Work", "wirelab", "Peer", "Times as fast"), PEERS, lambda ours, theirs: theirs / ours)
    print_pairs(bench, Table("Over a baseline", "Work", "wirelab", "Baseline", "Times as long"), BASELINES, lambda ours, theirs: ours / theirs)
    table = Table("Where memory matters", "Work", "Packets", "wirelab", "Lines of output")
    for name, shape in ALONE:
        if bench.wants(name) and bench.among([shape]):
            capture = bench.large(shape)
            command = [bench.binary, *COMMANDS[name](capture)]
            lines = count_lines(command)
            (cost,) = measure.in_turns([command], bench.rounds or SLOW_ROUNDS)
            table.row(f"`{name}`, `{shape}`", f"{capture.packets:,}", cost, f"{lines:,}")
