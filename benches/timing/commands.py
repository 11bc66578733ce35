"""Every command and output, on every shape of traffic."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import measure
import ui
from measure import Command, Cost
from shapes import LARGE

from .bench import Bench, Table
from .captures import Capture

SMALL_PACKETS, SMALL_ROUNDS = 2000, 5
LIMIT_MEGABYTES = 8000
SHAPES_A_TABLE = 5
# Trees are printed for this share of the frames, so that they too grow with the capture.
TREE_SHARE = 0.05
FIELDS = ["-e", "frame.number", "-e", "frame.time_relative", "-e", "ip.src", "-e", "tcp.seq", "-e", "dns.qry.name", "-e", "http.host"]
# Each passes a part of its shape's traffic.
WEB_FILTER, FAILED_HTTP = "tcp.port == 80", "http.response.code == 503"
FILTERS = {
    "resolver": "dns.flags.rcode == 3",
    "keepalive": FAILED_HTTP,
    "open": FAILED_HTTP,
    "tls": FAILED_HTTP,
    "http2": "http2.headers.status == 503",
    "quic": "http3.headers.status == 503",
    "database": 'pgsql.code == "40P01"',
}
UI = "the UI, until it has read the file"
UI_COLUMNS, UI_ROWS = 160, 48
# The UI is asked for its screen after this share of the time so far, which bounds both the error and the load.
UI_POLL_SHARE = 0.02


def on(capture: Capture, command: str, *flags: str) -> Command:
    return [command, capture.path, *flags, *capture.keys]


def passing(capture: Capture) -> list[str]:
    return ["-Y", FILTERS.get(capture.shape, WEB_FILTER)]


def middle_half(capture: Capture) -> list[str]:
    return ["--since", f"{capture.seconds * 0.25:.3f}s", "--until", f"{capture.seconds * 0.75:.3f}s"]


def first_frames(capture: Capture) -> list[str]:
    return ["-c", str(max(round(capture.packets * TREE_SHARE), SMALL_PACKETS))]


# Files go into the empty folder in which each command runs.
COMMANDS: dict[str, Callable[[Capture], Command]] = {
    "analyze": lambda c: on(c, "analyze"),
    "analyze --json": lambda c: on(c, "analyze", "--json"),
    "analyze --table flows": lambda c: on(c, "analyze", "--table", "flows"),
    "analyze --table http": lambda c: on(c, "analyze", "--table", "http"),
    "analyze --html": lambda c: on(c, "analyze", "--html", "report.html"),
    "analyze --flow": lambda c: on(c, "analyze", "--flow", str(c.flow)),
    "analyze -Y": lambda c: on(c, "analyze", *passing(c)),
    "analyze --since --until": lambda c: on(c, "analyze", *middle_half(c)),
    "analyze --every 1s": lambda c: on(c, "analyze", "--every", "1s"),
    "packets": lambda c: on(c, "packets"),
    "packets -Y": lambda c: on(c, "packets", *passing(c)),
    "packets -T fields": lambda c: on(c, "packets", "-T", "fields", *FIELDS),
    "packets -V -c": lambda c: on(c, "packets", "-V", *first_frames(c)),
    "packets -T json -c": lambda c: on(c, "packets", "-T", "json", *first_frames(c)),
    "packets -w -": lambda c: on(c, "packets", "-w", "-"),
    "explain": lambda c: on(c, "explain", str(c.packets * 9 // 10)),
    "follow": lambda c: on(c, "follow", str(c.flow)),
    "compare": lambda c: on(c, "compare", str(c.far)),
    "diff": lambda c: on(c, "diff", str(c.path)),
    "export": lambda c: on(c, "export", "bodies"),
    "scrub -w -": lambda c: ["scrub", c.path, "-w", "-"],
    "worksheet": lambda c: on(c, "worksheet"),
    UI: lambda c: [c.path, *c.keys],
}


def read_in_ui(command: Command, packets: int, limit_seconds: int) -> Cost:
    started = time.perf_counter()
    terminal = ui.Ui(list(map(str, command)), UI_COLUMNS, UI_ROWS)
    try:
        screen = terminal.next_draw()
        while not ("Overview" in screen and "quit" in screen and f"{packets:,}" in screen and not ui.WORK.search(screen)):
            seconds = time.perf_counter() - started
            if seconds > limit_seconds:
                raise measure.OverTime(-signal.SIGKILL, command)
            time.sleep(seconds * UI_POLL_SHARE)
            terminal.drain()
            os.write(terminal.terminal, ui.REDRAW)
            screen = terminal.next_draw()
        return Cost(time.perf_counter() - started, terminal.peak_bytes() / 1e6)
    finally:
        os.kill(terminal.pid, signal.SIGKILL)
        os.waitpid(terminal.pid, 0)
        os.close(terminal.terminal)


def run(bench: Bench, name: str, capture: Capture) -> Cost:
    if name == "compare" and not capture.far:
        # It takes two files. A copy is what a path without loss or delay would give.
        with tempfile.TemporaryDirectory(dir=bench.folder) as folder:
            return run(bench, name, capture._replace(far=Path(shutil.copy(capture.path, folder))))
    command = [bench.binary, *COMMANDS[name](capture)]
    if name == UI:
        return read_in_ui(command, capture.packets, bench.limit_seconds)
    return measure.run_apart(command, bench.limit_seconds, LIMIT_MEGABYTES)


def attempt(bench: Bench, name: str, captures: list[Capture], rounds: int) -> list[Cost] | str:
    """The median cost on each capture, taken in turns, or else how the command failed."""
    for capture in captures:
        capture.warm()
    try:
        costs = [[run(bench, name, capture) for capture in captures] for _ in range(bench.rounds or rounds)]
    except measure.OverTime:
        return f"**over {bench.limit_seconds} s**"
    except subprocess.CalledProcessError as error:
        return f"**failed with {error.returncode}**"
    except (OSError, SystemExit):
        # ui.py gives up in these ways on a UI that has died or stopped drawing.
        if name != UI:
            raise
        return "**failed**"
    return [measure.median(runs) for runs in zip(*costs)]


def label(name: str) -> str:
    return name if name == UI else f"`{name}`"


def print_matrix(bench: Bench, title: str, load: Callable[[str], Capture], rounds: int) -> None:
    shapes = bench.among(LARGE)
    for at in range(0, len(shapes), SHAPES_A_TABLE):
        captures = [load(shape) for shape in shapes[at : at + SHAPES_A_TABLE]]
        table = Table(title, "Command", *(f"`{capture.shape}`, {capture.packets:,}" for capture in captures))
        for name in filter(bench.wants, COMMANDS):
            results = [attempt(bench, name, [capture], rounds) for capture in captures]
            table.row(label(name), *(result if isinstance(result, str) else result[0] for result in results))


def print_large(bench: Bench) -> None:
    print_matrix(bench, "Commands on large captures", bench.large, 1)


def print_small(bench: Bench) -> None:
    print_matrix(bench, "Commands on small captures", lambda shape: bench.capture(shape, SMALL_PACKETS), SMALL_ROUNDS)
